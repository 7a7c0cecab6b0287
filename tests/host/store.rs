//! The embedded store's own promises: its format, its lock and its space.

use std::fs;

use rusqlite::Connection;
use sortyard::host::{SendError, State};

use crate::support::{CONVOY, Site, eventually, order, payment, sorted};

const PORTS: &str = r#"
receive = [{ name = "in" }]
send = [
    { name = "a", filter = "Id > 100", to = "test:a", retries = 0 },
    { name = "b", filter = "Id > 100", to = "test:b", retries = 0 },
]
"#;

pub fn size(site: &Site) -> u64 {
    let files = walkdir::WalkDir::new(site.path(".sortyard"))
        .into_iter()
        .flatten();
    files
        .filter_map(|file| file.metadata().ok())
        .filter(|it| it.is_file())
        .map(|it| it.len())
        .sum()
}

/// The dump is of a store as version 1 left it, and must never be made again.
#[test]
fn a_store_of_version_1_carries_on() {
    let site = Site::sqlite();
    fs::create_dir(site.path(".sortyard")).unwrap();
    Connection::open(site.path(".sortyard/messages.db"))
        .unwrap()
        .execute_batch(include_str!("store-v1.sql"))
        .unwrap();

    let host = site.start(&format!(
        r#"
        properties.Added = "date"
        receive = [{{ name = "in" }}]
        send = [{{ name = "out", filter = "BTS.MessageType == 'Pair' or State == 'OR'", to = "test:out" }}]
        {CONVOY}"#
    ));
    assert_eq!(
        host.track("Id == 1")[0]
            .legs
            .iter()
            .map(|it| it.state)
            .collect::<Vec<_>>(),
        [State::Held]
    );
    assert_eq!(
        host.track("State == 'NY'")[0].legs.last().unwrap().state,
        State::Delivered
    );
    assert_eq!(host.kinds(), ["ill-formed"]);
    assert_eq!(host.body(&host.suspended()[0]).unwrap(), b"<Order");
    let again = sortyard::host::Input::new(order(1)).key("first");
    assert!(
        crate::support::run(host.host.inbox("in").submit(again))
            .unwrap()
            .repeat
    );

    host.publish(payment(1));
    host.idle();
    let pair = format!("<Pair id=\"1\">{}{}</Pair>", order(1), payment(1));
    assert_eq!(
        sorted(site.sink.arrived("out")),
        ["<Order id='2' state='OR'/>".into(), pair]
    );
    assert!(
        site.sink
            .tries()
            .iter()
            .any(|it| it.message.context().get("State") == Some("OR".into()))
    );
}

#[test]
fn a_newer_or_foreign_store_is_refused_untouched() {
    for (change, reason) in [
        ("user_version = 2", "version 2"),
        ("application_id = 7", "other program"),
    ] {
        let site = Site::sqlite();
        site.start(PORTS).stop();
        let path = site.path(".sortyard/messages.db");
        Connection::open(&path)
            .unwrap()
            .execute_batch(&format!("PRAGMA {change}"))
            .unwrap();
        site.put(
            ".sortyard/bodies/00000000-0000-0000-0000-000000000000",
            "theirs",
        );
        let before = fs::read(&path).unwrap();
        assert!(site.refusal(PORTS).contains(reason));
        assert!(
            fs::read(&path).unwrap() == before && site.contents(".sortyard/bodies") == ["theirs"]
        );
    }
}

#[test]
fn a_second_host_is_refused_until_the_first_has_stopped() {
    let site = Site::sqlite();
    let first = site.start(PORTS);
    assert!(site.refusal(PORTS).contains("another host"));
    first.stop();
    site.start(PORTS);
}

#[test]
fn a_body_is_stored_once_and_its_space_given_back() {
    let site = Site::sqlite();
    site.sink.fail(|_| Some(SendError::passing("down")));
    let host = site.start(PORTS);
    let large = format!("<Order id='101'>{}</Order>", "x".repeat(1 << 20));
    host.publish(&large);
    (0..50).for_each(|_| {
        drop(host.publish(format!("<Order id='102'>{}</Order>", "y".repeat(200_000))))
    });
    assert_eq!(host.suspended().len(), 102);
    host.stop();
    assert!(site.contents(".sortyard/bodies") == [large]);
    assert!(
        (11_000_000..12_000_000).contains(&size(&site)),
        "{}",
        size(&site)
    );

    site.put(
        ".sortyard/bodies/00000000-0000-0000-0000-000000000000",
        "left by a crash",
    );
    site.sink.mend();
    let host = site.start(PORTS);
    host.resume();
    assert!(site.files(".sortyard/bodies").is_empty());
    eventually(|| site.path(".sortyard/messages.db").metadata().unwrap().len() < 2_000_000);
}

#[test]
fn a_missing_body_fails_only_its_own_message() {
    let site = Site::sqlite();
    site.sink.fail(|_| Some(SendError::passing("down")));
    let host = site.start(PORTS);
    host.publish(format!("<Order id='101'>{}</Order>", "x".repeat(1 << 20)));
    host.publish(order(102));
    host.idle();
    fs::remove_dir_all(site.path(".sortyard/bodies")).unwrap();
    site.sink.mend();
    host.resume();
    assert_eq!(
        (host.kinds(), site.sink.arrived("a")),
        (vec!["io".to_owned(); 2], vec![order(102)])
    );
}
