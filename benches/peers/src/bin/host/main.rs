//! Races the durable host against bare SQLite and RabbitMQ, on 2 KB orders.
//!
//! Every acknowledgement follows an `fsync`. Name the rows to run, or none for all but `backlog`.
//! RabbitMQ's row needs `rabbitmq.sh` around the command.

mod library;
mod ports;
mod rabbitmq;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use sortyard::App;
use tempfile::TempDir;

const SIZE: usize = 2048;

/// Messages that have been published and not yet acknowledged, for the library and for RabbitMQ.
const IN_FLIGHT: usize = 256;

const OPENING: &str = "<Order xmlns=\"urn:shop:po\" n=\"";

/// One row's messages, and when each was sent and arrived.
struct Traffic {
    orders: Vec<String>,
    start: Instant,
    next: AtomicUsize,
    arrivals: AtomicUsize,
    /// Nanoseconds from `start`.
    times: Vec<[AtomicU64; 2]>,
}

impl Traffic {
    fn new(count: usize) -> Arc<Traffic> {
        let mut rng = fastrand::Rng::with_seed(8);
        let order = |_| loop {
            let order = peers::messages::order(&mut rng);
            let (_, rest) = order.split_once("\"urn:shop:po\"").unwrap();
            let (head, tail) = rest.split_once("  <Items>").unwrap();
            let line = "<Tag kind=\"promotion\">spring</Tag>";
            if let Some(room) = SIZE.checked_sub(OPENING.len() + 9 + rest.len()) {
                let padding = line.repeat(room / line.len()) + &" ".repeat(room % line.len());
                break format!("{head}{padding}  <Items>{tail}");
            }
        };
        Arc::new(Traffic {
            orders: (0..1000).map(order).collect(),
            start: Instant::now(),
            next: AtomicUsize::new(0),
            arrivals: AtomicUsize::new(0),
            times: (0..count).map(|_| Default::default()).collect(),
        })
    }

    /// The next message to send, which counts as sent now.
    fn send(&self) -> Option<(usize, String)> {
        let number = self.next.fetch_add(1, Relaxed);
        self.times.get(number)?[0].store(self.now(), Relaxed);
        Some((
            number,
            format!("{OPENING}{number:08}\"{}", self.orders[number % 1000]),
        ))
    }

    /// Checks a message that has arrived, and gives its number.
    fn arrive(&self, body: &[u8]) -> usize {
        let (number, rest) = str::from_utf8(&body[OPENING.len()..])
            .unwrap()
            .split_once('"')
            .unwrap();
        let number: usize = number.parse().unwrap();
        assert_eq!(rest, self.orders[number % 1000]);
        assert_eq!(
            self.times[number][1].swap(self.now(), Relaxed),
            0,
            "a repeat"
        );
        self.arrivals.fetch_add(1, Relaxed);
        number
    }

    fn is_done(&self) -> bool {
        self.arrivals.load(Relaxed) == self.times.len()
    }

    fn now(&self) -> u64 {
        self.start.elapsed().as_nanos() as u64
    }

    /// Messages a second, from the first send until now.
    fn rate(&self) -> f64 {
        self.times.len() as f64 * 1e9 / (self.now() - self.times[0][0].load(Relaxed)) as f64
    }

    fn row(&self) -> String {
        assert!(self.is_done(), "a message is lost");
        let rate = self.rate();
        let mut waits: Vec<_> = self
            .times
            .iter()
            .map(|[sent, came]| came.load(Relaxed) - sent.load(Relaxed))
            .collect();
        waits.sort_unstable();
        let [p50, p99] = [50, 99].map(|part| Duration::from_nanos(waits[waits.len() * part / 100]));
        format!("{rate:8.0}/s  p50 {p50:.1?}  p99 {p99:.1?}")
    }
}

/// Orders from two states go west, and the others east.
fn app(folder: &TempDir, from: &str, to: &str) -> App {
    let text = format!(
        r#"
        namespaces.po = "urn:shop:po"
        properties.Total = "decimal"
        message = [{{ root = "po:Order", promote = {{ State = "po:Customer/po:State", Total = "po:Total" }} }}]
        receive = [{{ name = "orders", {from} }}]
        send = [
            {{ name = "west", filter = "State in ('WA', 'OR')", {to} }},
            {{ name = "east", filter = "not State in ('WA', 'OR')", {to} }},
        ]
        "#
    );
    App::parse(&text, folder.path().join("sortyard.toml")).unwrap()
}

/// Inserts the bodies into one table, with the host's page size and durability, and never reads them.
fn bare_sqlite(count: usize, batch: usize) -> String {
    let (folder, traffic) = (TempDir::new().unwrap(), Traffic::new(count));
    let mut connection = Connection::open(folder.path().join("bare.db")).unwrap();
    let setup = "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
                 CREATE TABLE message (key INTEGER PRIMARY KEY, body BLOB)";
    connection.execute_batch(setup).unwrap();
    for _ in 0..count.div_ceil(batch) {
        let transaction = connection.transaction().unwrap();
        let mut insert = transaction
            .prepare_cached("INSERT INTO message (body) VALUES (?1)")
            .unwrap();
        for (_, body) in std::iter::from_fn(|| traffic.send()).take(batch) {
            insert.execute([body.as_bytes()]).unwrap();
        }
        drop(insert);
        transaction.commit().unwrap();
    }
    let rate = traffic.rate();
    let rows: i64 = connection
        .query_row("SELECT count(*) FROM message", [], |row| row.get(0))
        .unwrap();
    assert_eq!(rows as usize, count);
    format!("{rate:8.0}/s")
}

fn main() {
    let named: Vec<String> = std::env::args().skip(1).collect();
    let wants =
        |row: &str| named.iter().any(|name| name == row) || (named.is_empty() && row != "backlog");
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let show = |name: &str, row: String| println!("{name:<34}{row}");
    if wants("sqlite") {
        show("bare SQLite, 64 a commit", bare_sqlite(100_000, 64));
        show("bare SQLite, 256 a commit", bare_sqlite(100_000, IN_FLIGHT));
    }
    if wants("library") {
        show(
            "library, 256 in flight",
            runtime.block_on(library::relay(100_000, IN_FLIGHT)),
        );
        show(
            "library, 1 in flight",
            runtime.block_on(library::relay(1000, 1)),
        );
    }
    if let (true, Ok(port)) = (wants("rabbitmq"), std::env::var("RABBITMQ_PORT")) {
        show(
            "RabbitMQ, 256 in flight",
            runtime.block_on(rabbitmq::relay(40_000, port.parse().unwrap())),
        );
    }
    if wants("http") {
        show(
            "HTTP to HTTP, 64 in flight",
            runtime.block_on(ports::http(20_000, 64)),
        );
        show(
            "HTTP to HTTP, 1 in flight",
            runtime.block_on(ports::http(500, 1)),
        );
    }
    if wants("file") {
        show(
            "file to file, 64 in flight",
            runtime.block_on(ports::files(4000, 64)),
        );
        show(
            "file to file, 1 in flight",
            runtime.block_on(ports::files(200, 1)),
        );
    }
    if wants("backlog") {
        runtime.block_on(library::backlog(|waiting, rate| {
            show(
                &format!("publishing behind {waiting}"),
                format!("{rate:8.0}/s"),
            )
        }));
    }
}
