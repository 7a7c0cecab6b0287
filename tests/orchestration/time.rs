//! Time-outs, on a clock that the test turns.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sortyard::orchestration::{Definition, Next};

use crate::support::{Rig, assert_has, at, keyed, of, script, value, xml};

const MINUTE: Duration = Duration::from_secs(60);

#[test]
fn time_outs_run_once_each_and_earliest_first() {
    let mut rig = Rig::with(script(keyed("o"), |_, message, step| {
        let Some(message) = message else {
            let key = step.value("key", "Key").unwrap().to_string();
            step.send(&xml(step, format!("<Out k='{key}'/>")));
            return Ok(Next::finish());
        };
        Ok(Next::wait(["Item"]).until(at(value(message, "N").parse()?)))
    }));
    for (key, due) in [("a", 30), ("b", 10), ("c", 20), ("d", 5)] {
        rig.route(&format!("<Open k='{key}' n='{due}'/>"));
    }
    // A new wait replaces the deadline, even with one that it had before.
    for due in [90, 5, 90] {
        rig.route(&format!("<Item k='d' n='{due}'/>"));
    }
    assert_eq!(rig.engine.next_deadline(), Some(at(10)));
    assert!(rig.advance_to(9).is_empty());
    assert_eq!(
        rig.advance_to(30),
        ["b", "c", "a"].map(|key| format!("<Out k='{key}'/> -> out"))
    );
    assert_eq!(rig.advance_to(999), ["<Out k='d'/> -> out"]);
    assert_eq!(rig.engine.next_deadline(), None);
}

#[test]
fn an_instance_may_poll_for_ever() {
    let definition = Definition::new("poll").receive(of("Open").activating());
    let mut rig = Rig::with(script(definition, |_, _, step| {
        step.send(&xml(step, "<Out/>"));
        Ok(Next::sleep(MINUTE))
    }));
    rig.route("<Open/>");
    let mut ids = std::collections::HashSet::new();
    for minute in 1..300 {
        assert_eq!(rig.advance_to(60 * minute), ["<Out/> -> out"]);
        assert!(ids.insert(rig.last().id()));
    }
}

#[test]
fn time_outs_that_are_due_at_once_count_as_hops() {
    let mut rig = Rig::with(script(keyed("o"), |_, _, _| {
        Ok(Next::sleep(Duration::ZERO))
    }));
    rig.route("<Open k='a'/>");
    assert_has(&rig.advance_to(0)[0], "looks like a loop");
    assert!(rig.advance_to(1).is_empty());
}

#[test]
fn the_shortest_and_longest_waits_are_kept() {
    for (wait, steps) in [(Duration::from_nanos(1), 1), (Duration::MAX, 0)] {
        let mut rig = Rig::with(script(keyed("o"), move |_, message, step| {
            if message.is_none() {
                step.send(&xml(step, "<Out/>"));
            }
            Ok(Next::sleep(wait))
        }));
        assert_eq!(rig.route("<Open k='a'/>").len(), 1);
        assert_eq!(rig.advance_to(1).len(), steps);
        assert!(rig.engine.next_deadline().unwrap() > at(1));
    }
}

#[test]
fn a_failed_time_out_waits_to_be_resumed() {
    static MENDED: AtomicBool = AtomicBool::new(false);
    let mut rig = Rig::with(script(keyed("o"), |_, message, step| match message {
        Some(_) => Ok(Next::wait(["Item"]).within(MINUTE)),
        None if MENDED.load(Ordering::Relaxed) => {
            step.send(&xml(step, "<Out/>"));
            Ok(Next::finish())
        }
        None => Err("no luck".into()),
    }));
    rig.route("<Open k='a'/>");
    assert_eq!(rig.advance_to(60), [" suspended: o failed: no luck"]);
    MENDED.store(true, Ordering::Relaxed);
    assert!(rig.advance_to(999).is_empty());
    assert_has(&rig.route("<Item k='a'/>")[1], "is suspended");
    assert_eq!(rig.resume(0), ["<Out/> -> out"]);
}
