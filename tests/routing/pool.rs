//! The worker pool.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use sortyard::router::Input;
use sortyard::{ErrorKind, Router};

use crate::support::*;

fn app() -> Router {
    router(
        r#"message = [{ root = "B", body = "." }, { root = "R", promote.K = "@k" }]
        send = [{ name = "all", filter = "true" }]"#,
    )
}

fn batch(number: usize) -> String {
    format!(
        "<B>{}</B>",
        "<R/>".repeat(if number % 97 == 5 { 1500 } else { number % 3 })
    )
}

#[test]
fn every_outcome_arrives_once_and_in_order_if_asked() {
    for ordered in [false, true] {
        let (sender, seen) = mpsc::channel();
        let builder = app().pool().threads(3).capacity(2);
        let builder = if ordered { builder.ordered() } else { builder };
        let pool = builder.start(move |number, outcome| {
            sender
                .send((number, outcome.unwrap().message().index()))
                .unwrap()
        });
        assert!((0..100).all(|number| pool.submit(batch(number)) == number as u64));
        pool.submit_all((100..1000).map(batch));
        assert_eq!(pool.finish().inputs, 1000);

        let mut seen: Vec<_> = seen.iter().collect();
        if !ordered {
            seen.sort();
        }
        let records = |number| {
            (1..=batch(number).matches("<R/>").count())
                .map(move |index| (number as u64, index as u64))
        };
        assert!(seen.into_iter().eq((0..1000).flat_map(records)));
    }
}

#[test]
fn a_panic_loses_no_other_outcome() {
    let router = app().with_hook(|context, _| match context.get("K") {
        Some(_) => panic!("in the hook"),
        None => Ok(()),
    });
    let (sender, seen) = mpsc::channel();
    let pool = router
        .pool()
        .threads(2)
        .ordered()
        .start(move |number, outcome| {
            let outcome = outcome
                .map(|outcome| outcome.message().index())
                .map_err(|error| error.kind());
            assert!((number, outcome) != (0, Ok(1)), "in the callback");
            sender.send((number, outcome)).unwrap();
        });
    pool.submit_all([
        Input::from("<B><R/><R/></B>"),
        "<R k=''/>".into(),
        Input::from("<R/>").port("none"),
        "<R/>".into(),
    ]);
    assert_eq!(pool.finish().panicked, [0]);
    assert!(seen.iter().eq([
        (0, Ok(2)),
        (1, Err(ErrorKind::Rejected)),
        (2, Err(ErrorKind::UnknownPort)),
        (3, Ok(1))
    ]));
}

#[test]
fn submitting_waits_for_a_slow_callback() {
    let done = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&done);
    let pool = app().pool().threads(1).capacity(2).start(move |_, _| {
        std::thread::sleep(std::time::Duration::from_millis(1));
        counter.fetch_add(1, Ordering::SeqCst);
    });
    for submitted in 1..=50 {
        pool.submit("<R/>");
        assert!(submitted - done.load(Ordering::SeqCst) <= 3);
    }
}
