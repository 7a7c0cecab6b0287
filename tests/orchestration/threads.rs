//! Races between threads.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Barrier, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use sortyard::Engine;
use sortyard::orchestration::{Definition, Next, Registry};

use crate::support::{Log, app, at, convoy, keyed, of, script, value, xml};

/// Routes each list of inputs on a thread of its own, and gives all the lines in order.
fn race(engine: &Engine, inputs: &[Vec<String>], in_step: bool) -> Vec<String> {
    let (log, barrier) = (Mutex::new(Log::default()), Barrier::new(inputs.len()));
    thread::scope(|scope| {
        for inputs in inputs {
            scope.spawn(|| {
                let mut worker = engine.worker();
                for xml in inputs.iter() {
                    if in_step {
                        barrier.wait();
                    }
                    let note = |event: sortyard::engine::Event| log.lock().unwrap().note(event);
                    worker.route(xml.as_bytes(), at(0), note).unwrap();
                }
            });
        }
    });
    log.into_inner().unwrap().take()
}

fn numbered(root: &str, count: usize) -> Vec<String> {
    (0..count)
        .map(|key| format!("<{root} k='{key}'/>"))
        .collect()
}

#[test]
fn first_and_second_messages_on_two_threads_make_one_instance() {
    let parallel = r#"each = ["BTS.MessageType == 'Open'", "BTS.MessageType == 'Item'"]"#;
    for keys in [parallel, "start = 'exists Key'\ncount = 2"] {
        let engine = Engine::new(app(&convoy("c", keys)), &Registry::new()).unwrap();
        let lines = race(
            &engine,
            &[numbered("Open", 1000), numbered("Item", 1000)],
            true,
        );
        assert_eq!(
            lines
                .iter()
                .filter(|line| line.ends_with("</Batch> -> out"))
                .count(),
            1000
        );
        assert!(lines.len() == 3000 && engine.instances().is_empty());
    }
}

#[test]
fn a_follower_waits_for_a_first_step_that_is_under_way() {
    let (started, has_started) = mpsc::channel();
    let slow = script(keyed("o"), move |_, _, step| {
        if step.receive() == Some("Open") {
            started.send(())?;
            thread::sleep(Duration::from_millis(50));
        }
        Ok(Next::wait(["Item"]))
    });
    let engine = Engine::new(app(""), &Registry::new().with(slow)).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| race(&engine, &[numbered("Open", 1)], false));
        has_started.recv().unwrap();
        assert_eq!(
            race(&engine, &[numbered("Item", 1)], false),
            ["<Item k='0'/> -> o"]
        );
    });
}

#[test]
fn different_instances_run_at_the_same_time() {
    // Neither step can end until the other has begun.
    let meeting = Barrier::new(2);
    let meet = script(keyed("o"), move |_, _, _| {
        meeting.wait();
        Ok(Next::finish())
    });
    let engine = Engine::new(app(""), &Registry::new().with(meet)).unwrap();
    let keys = numbered("Open", 600);
    assert_eq!(
        race(&engine, &[keys[..300].into(), keys[300..].into()], false).len(),
        600
    );
}

#[test]
fn one_instance_takes_a_message_at_a_time_and_its_sends_stay_in_order() {
    static IS_INSIDE: AtomicBool = AtomicBool::new(false);
    let counter = script(keyed("o"), |count, _, step| {
        assert!(!IS_INSIDE.swap(true, Ordering::SeqCst));
        step.send(&xml(step, format!("<Out n='{count}'/>")));
        *count += 1;
        IS_INSIDE.store(false, Ordering::SeqCst);
        Ok(Next::wait(["Item"]))
    });
    let engine = Engine::new(app(""), &Registry::new().with(counter)).unwrap();
    race(&engine, &[numbered("Open", 1)], false);
    let lines = race(&engine, &vec![vec!["<Item k='0'/>".into(); 1000]; 3], false);
    let sent = lines
        .into_iter()
        .filter(|line| !line.starts_with("<Item k='0'/> -> o"));
    assert!(sent.eq((1..=3000).map(|n| format!("<Out n='{n}'/> -> out"))));
}

#[test]
fn steps_that_want_each_other_s_keys_do_not_deadlock() {
    // `Open` has the key and claims the number; `Close` has the number and claims the key.
    let definition = Definition::new("o")
        .correlation("key", ["Key"])
        .correlation("number", ["N"])
        .receive(of("Open").activating().initialising("key"))
        .receive(of("Close").activating().initialising("number"))
        .receive(of("Item").following("key"))
        .receive(of("Out").following("number"));
    let crossing = script(definition, |_, message, step| {
        let (set, property) = match step.receive() {
            Some("Open") => ("number", "N"),
            _ => ("key", "Key"),
        };
        step.assign(set, [(property, &value(message.unwrap(), property))])?;
        thread::yield_now();
        Ok(Next::wait(["Item", "Out"]))
    });
    let engine = Engine::new(app(""), &Registry::new().with(crossing)).unwrap();
    let inputs = ["Open", "Close"].map(|root| {
        (0..500)
            .map(|n| format!("<{root} k='{n}' n='{n}'/>"))
            .collect()
    });
    let lines = race(&engine, &inputs, true);
    assert_eq!(
        lines
            .iter()
            .filter(|line| line.contains("a second instance"))
            .count(),
        500
    );
    assert_eq!(engine.instances().len(), 500);
}
