//! Subscribing, unsubscribing and reloading while workers route.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::thread;

use sortyard::filter::Compare;
use sortyard::router::Stream;
use sortyard::{App, Outcome, Router, Worker};

const ORDER: &[u8] = b"<Order state='WA' qty='7'/>";

/// An app with one send port, which takes every order. `properties` goes into that table.
fn app(port: &str, properties: &str) -> App {
    let text = format!(
        r#"
        [properties]
        {properties}
        [[message]]
        root = "Order"
        promote = {{ State = "@state", Qty = "@qty" }}
        [[message]]
        root = "Batch"
        body = "."
        [[receive]]
        name = "in"
        recoverable = true
        [[send]]
        name = "{port}"
        filter = "exists State"
        "#
    );
    App::parse(&text, "app.toml").unwrap()
}

fn router() -> Router {
    Router::new(app("old", "Qty = 'int'")).unwrap()
}

fn names(outcome: &Outcome<'_>) -> Vec<String> {
    let subscribers = outcome.message().subscribers();
    subscribers.map(|to| to.name().into()).collect()
}

fn route(worker: &mut Worker) -> Vec<String> {
    names(&worker.route(ORDER).unwrap().next().unwrap())
}

#[test]
fn a_failed_change_leaves_nothing_behind() {
    let router = router();
    let kept = router.subscribe("kept", "Qty > 5").unwrap();
    let failed = router.change(|changes| {
        changes.unsubscribe(kept);
        changes.subscribe("new", "true")?;
        changes.subscribe("bad", "Qty > 'x'")
    });
    assert!(failed.unwrap_err().message().contains("Qty is an int"));
    router
        .change(|c| c.subscribe_with("sql", "State == 'wa '", Compare::Sql))
        .unwrap();
    assert_eq!(route(&mut router.worker()), ["old", "kept", "sql"]);
}

#[test]
fn subscriptions_survive_a_reload_with_their_ids() {
    let router = router();
    let mut worker = router.worker();
    let gone = router.subscribe("gone", "true").unwrap();
    let first = router
        .subscribe("first", "Qty > 5 and State like 'W%'")
        .unwrap();
    router.unsubscribe(gone);
    router
        .reload(app("new", "Extra = 'date'\nQty = 'decimal'"))
        .unwrap();
    let second = router.subscribe("second", "Qty < 7.5").unwrap();

    let outcome = worker.route(ORDER).unwrap().next().unwrap();
    let ids: Vec<_> = outcome
        .message()
        .subscribers()
        .map(|to| to.subscription())
        .collect();
    assert_eq!(ids, [None, Some(first), Some(second)]);
    assert!(!router.unsubscribe(gone) && router.unsubscribe(first));
    assert_eq!(route(&mut worker), ["new", "second"]);
}

#[test]
fn a_reload_that_cannot_work_is_refused_with_the_reason() {
    let router = router();
    let id = router.subscribe("big", "Qty > 5").unwrap();
    let error = router
        .reload(app("new", "Qty = 'date'"))
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("big") && error.contains("Qty needs a date"),
        "{error}"
    );
    assert!(router.reload(app("", "Qty = 'int'")).is_err());
    assert_eq!(route(&mut router.worker()), ["old", "big"]);

    router.unsubscribe(id);
    router.reload(app("new", "Qty = 'string'")).unwrap();
    assert_eq!(route(&mut router.worker()), ["new"]);
}

#[test]
fn an_input_ends_under_its_app_but_sees_every_later_change() {
    fn next(stream: &mut Stream<'_>) -> Vec<String> {
        stream.push(ORDER).unwrap();
        names(&stream.next().unwrap().unwrap())
    }
    let router = router();
    let first = router.subscribe("first", "Qty == 7").unwrap();
    let mut worker = router.worker();
    let mut stream = worker.stream().unwrap();
    stream.push(b"<Batch>").unwrap();
    assert_eq!(next(&mut stream), ["old", "first"]);

    router
        .reload(app("new", "Extra = 'date'\nQty = 'decimal'"))
        .unwrap();
    assert_eq!(next(&mut stream), ["old", "first"]);
    router.unsubscribe(first);
    let second = router.subscribe("second", "Qty > 6.5").unwrap();
    assert_eq!(next(&mut stream), ["old", "second"]);

    router.reload(app("newer", "Qty = 'double'")).unwrap();
    router.unsubscribe(second);
    assert_eq!(next(&mut stream), ["old"]);
    drop(stream);
    assert_eq!(route(&mut worker), ["newer"]);
}

#[test]
fn an_idle_worker_keeps_one_old_app_and_none_of_its_added_subscriptions() {
    let router = router();
    let mut idle = router.worker();
    route(&mut idle);
    let subscribe = |n| {
        router
            .subscribe(&"x".repeat(1000), &format!("Qty == {n}"))
            .unwrap()
    };
    let mut apps: Vec<Weak<App>> = Vec::new();
    let kept = allocation_counter::measure(|| {
        let ids: Vec<_> = (0..2000).map(subscribe).collect();
        for _ in 0..3 {
            apps.push(Arc::downgrade(&router.app()));
            router.reload(app("new", "Qty = 'int'")).unwrap();
        }
        assert!(ids.into_iter().all(|id| router.unsubscribe(id)));
    });
    assert!(kept.bytes_current < 1_000_000, "{kept:?}");
    let alive = |apps: &[Weak<App>]| apps.iter().filter(|app| app.strong_count() > 0).count();
    assert_eq!(alive(&apps), 1);
    route(&mut idle);
    assert_eq!(alive(&apps), 0);
}

#[test]
fn no_message_is_lost_or_doubled_by_changes_and_reloads() {
    let router = router();
    let mut id = router.subscribe("0", "Qty == 7").unwrap();
    let (oldest, routed) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        let work = || {
            let mut worker = router.worker();
            while !done.load(SeqCst) {
                let floor = oldest.load(SeqCst);
                let [port, round] = <[String; 2]>::try_from(route(&mut worker)).unwrap();
                assert!(port == "old" || port == "new");
                assert!(round.parse::<usize>().unwrap() >= floor);
                routed.fetch_add(1, SeqCst);
            }
        };
        let workers = [(); 2].map(|()| scope.spawn(work));
        let reloader = scope.spawn(|| {
            for properties in ["Qty = 'decimal'", "A = 'int'\nQty = 'int'"]
                .iter()
                .cycle()
                .take(40)
            {
                router.reload(app("new", properties)).unwrap();
            }
        });
        for round in 1.. {
            let replaced = router.change(|changes| {
                assert!(changes.unsubscribe(id));
                changes.subscribe(&round.to_string(), "Qty == 7")
            });
            id = replaced.unwrap();
            oldest.store(round, SeqCst);
            thread::yield_now();
            let has_failed = workers.iter().any(|worker| worker.is_finished());
            if has_failed || (reloader.is_finished() && routed.load(SeqCst) > 1000) {
                break;
            }
        }
        done.store(true, SeqCst);
    });
}
