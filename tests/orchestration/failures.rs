//! Errors, panics and loops in the user's code.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use sortyard::ErrorKind;
use sortyard::engine::Event;
use sortyard::orchestration::{Definition, Next, Registry};

use crate::support::{Rig, assert_has, at, keyed, of, script, value, xml};

/// Counts its items and sends the count for each. Until it is mended, `n='1'` is an error and
/// `n='2'` a panic.
fn counter() -> (Rig, Arc<AtomicBool>) {
    let mended = Arc::new(AtomicBool::new(false));
    let is_mended = Arc::clone(&mended);
    let rig = Rig::with(script(keyed("o"), move |count, message, step| {
        *count += 1;
        step.send(&xml(step, format!("<Out n='{count}'/>")));
        match (
            &*value(message.unwrap(), "N"),
            is_mended.load(Ordering::Relaxed),
        ) {
            ("1", false) => Err("out of stock".into()),
            ("2", false) => panic!("index {count} is out of range"),
            _ => Ok(Next::wait(["Item"])),
        }
    }));
    (rig, mended)
}

#[test]
fn a_failure_undoes_the_step_and_suspends_only_its_instance() {
    for (n, reason) in [
        (1, "out of stock"),
        (2, "it panicked: index 2 is out of range"),
    ] {
        let (mut rig, mended) = counter();
        rig.route("<Open k='a'/>");
        rig.route("<Open k='b'/>");
        let item = format!("<Item k='a' n='{n}'/>");
        assert_eq!(
            rig.route(&item),
            [
                format!("{item} -> o"),
                format!("{item} suspended: o failed: {reason}")
            ]
        );
        assert!(
            rig.log.suspensions[0]
                .instance
                .as_ref()
                .unwrap()
                .is_suspended()
        );
        assert_eq!(rig.route("<Item k='b'/>")[1], "<Out n='2'/> -> out");
        assert_has(
            &rig.route("<Item k='a'/>")[1],
            "with Key == 'a' is suspended",
        );

        assert_has(&rig.resume(0)[0], reason);
        mended.store(true, Ordering::Relaxed);
        assert_has(&rig.resume(1)[0], "resume what it failed on");
        assert_eq!(rig.resume(0), ["<Out n='2'/> -> out"]);
        assert_eq!(rig.resume(1), ["<Out n='3'/> -> out"]);
    }
}

#[test]
fn a_first_step_that_fails_leaves_only_its_message() {
    let (mut rig, mended) = counter();
    assert_has(&rig.route("<Open k='a' n='1'/>")[1], "out of stock");
    assert!(rig.engine.instances().is_empty());
    mended.store(true, Ordering::Relaxed);
    assert_eq!(rig.resume(0), ["<Out n='1'/> -> out"]);
}

#[test]
fn terminating_frees_the_key() {
    let (mut rig, _) = counter();
    rig.route("<Open k='a'/>");
    rig.route("<Item k='a' n='1'/>");
    let instance = rig.log.suspensions[0].instance.clone().unwrap();
    assert!(rig.worker.terminate(&instance, |event| rig.log.note(event)));
    assert_has(
        &rig.log.take()[0],
        "terminated: the instance of o with Key == 'a'",
    );
    assert_eq!(rig.route("<Open k='a'/>")[0], "<Open k='a'/> -> o");
    assert!(
        !rig.worker
            .terminate(&instance, |_| panic!("the new instance is another"))
    );
}

#[test]
fn a_wait_that_nothing_could_end_is_refused() {
    let cases: [(&[&str], &str); 4] = [
        (&[], "waits for nothing"),
        (&["Itme"], "did you mean Item?"),
        (&["Open"], "follows no set"),
        (&["Out"], "whose set `n` is not initialised"),
    ];
    for (receives, reason) in cases {
        let definition = keyed("o")
            .correlation("n", ["N"])
            .receive(of("Out").following("n"));
        let mut rig = Rig::with(script(definition, move |_, _, _| Ok(Next::wait(receives))));
        assert_has(&rig.route("<Open k='a'/>")[1], reason);
    }
}

#[test]
fn finishing_with_messages_held_suspends_them() {
    let mut rig = Rig::with(script(keyed("o"), |_, _, step| {
        step.hold();
        Ok(if step.held() < 2 {
            Next::wait(["Item"])
        } else {
            Next::finish()
        })
    }));
    rig.route("<Open k='a'/>");
    let lines = rig.route("<Item k='a'/>");
    assert_has(
        &lines[1],
        "<Open k='a'/> suspended: o gave up for Key == 'a': it finished without",
    );
    assert_has(&lines[2], "<Item k='a'/> suspended");
}

fn echo(copies: usize, limits: &str) -> Rig {
    let definition = Definition::new("echo").receive(of("Item").activating());
    let echo = script(definition, move |_, message, step| {
        for _ in 0..copies {
            step.send(message.unwrap());
        }
        Ok(Next::finish())
    });
    Rig::new(limits, Registry::new().with(echo))
}

#[test]
fn the_hop_limit_stops_a_message_that_republishes_itself() {
    for (limits, hops) in [("", 100), ("[limits]\nhops = 7", 7)] {
        let mut rig = echo(1, limits);
        assert_has(rig.route("<Item/>").pop().unwrap(), "raise `limits.hops`");
        assert_eq!(rig.log.outcomes.len(), hops + 1);
        assert!(
            rig.log
                .suspensions
                .iter()
                .map(|it| it.error.kind())
                .eq([ErrorKind::Limit])
        );
    }
}

#[test]
fn a_loop_that_multiplies_is_stopped_long_before_its_hop_limit() {
    let (mut rig, mut published, mut suspended) = (echo(2, "[limits]\nhops = 30"), 0, 0);
    let count = |event: Event| match event {
        Event::Outcome(_) => published += 1,
        Event::Suspended(_) => suspended += 1,
    };
    rig.worker.route(b"<Item/>", at(0), count).unwrap();
    // Each message that was consumed sent two.
    assert!(published < 70_000 && published == 2 * (published - suspended) + 1);
}

#[test]
fn what_was_sent_outlasts_a_handler_that_panics() {
    let (mut rig, _) = counter();
    let mut worker = rig.engine.worker();
    let route = move || worker.route(b"<Open k='a'/>", at(0), |_| panic!("the handler fails"));
    assert!(catch_unwind(AssertUnwindSafe(route)).is_err());
    assert_eq!(rig.advance_to(0), ["<Out n='1'/> -> out"]);
    assert_eq!(rig.route("<Item k='a'/>")[1], "<Out n='2'/> -> out");
}
