//! What instances cost, and that it is given back.

use std::time::Duration;

use sortyard::engine::Event;
use sortyard::orchestration::Next;

use crate::support::{Rig, at, keyed, script};

fn waiter() -> Rig {
    Rig::with(script(keyed("order-settlement"), |_, _, step| {
        Ok(match step.receive() {
            Some("Close") => Next::finish(),
            _ => Next::wait(["Item", "Close"]).within(Duration::from_secs(3600)),
        })
    }))
}

fn send(rig: &mut Rig, root: &str, key: u64, second: u64) {
    let xml = format!("<{root} k='{key:036}'/>");
    let check = |event: Event| assert!(matches!(event, Event::Outcome(it) if it.is_routed()));
    rig.worker.route(xml.as_bytes(), at(second), check).unwrap();
}

#[test]
fn an_instance_takes_under_500_bytes() {
    // Just past a doubling of the tables, where they are emptiest.
    const COUNT: u64 = 15_500;
    let mut rig = waiter();
    let used = allocation_counter::measure(|| {
        for (second, root) in (0..).zip(["Open", "Item", "Item"]) {
            (0..COUNT).for_each(|key| send(&mut rig, root, key, second));
        }
    });
    assert!(
        used.bytes_current < 500 * COUNT as i64,
        "{}",
        used.bytes_current / COUNT as i64
    );
}

#[test]
fn instances_that_end_and_deadlines_that_move_leave_nothing_behind() {
    let mut rig = waiter();
    send(&mut rig, "Open", 0, 0);
    let mut churn = |keys: std::ops::Range<u64>| {
        for key in keys {
            send(&mut rig, "Open", key, key);
            send(&mut rig, "Item", 0, key);
            send(&mut rig, "Close", key, key);
        }
    };
    churn(1..2000);
    let growth = allocation_counter::measure(|| churn(2000..10_000)).bytes_current;
    assert!(growth < 8000, "{growth}");
}
