//! What a correlated message costs with a million instances open, against a plain route.
//!
//! The cases take turns in short rounds, so that a noisy machine moves them alike. An argument
//! sets another number of instances.

#[path = "support/messages.rs"]
#[expect(dead_code, reason = "only the orders are needed here")]
mod messages;

use std::time::{Duration, Instant};

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use sortyard::app::{Convoy, MessageType, SendPort};
use sortyard::engine::{Event, Worker};
use sortyard::orchestration::{
    BoxError, Definition, Next, Orchestration, Receive, Registry, Step, Timestamp,
};
use sortyard::{App, Engine, Message, Router};

const ROUNDS: usize = 21;
const MESSAGES: usize = 5000;
const HOUR: Duration = Duration::from_secs(3600);
const IS_ORDER: &str = "BTS.MessageType == 'urn:shop:po#Order'";
const IS_OPEN: &str = "BTS.MessageType == 'Open'";

/// Counts the orders of one account. The time of a step tells it what to do next.
struct Account;

#[derive(Default, Serialize, Deserialize)]
struct Tally {
    orders: u32,
}

const KEEP: i64 = 0;
const END: i64 = 1;
/// This second or any later one.
const RENEW: i64 = 2;

impl Orchestration for Account {
    type State = Tally;

    fn definition(&self) -> Definition {
        Definition::new("account")
            .correlation("id", ["Id"])
            .receive(
                Receive::new("open", IS_OPEN)
                    .activating()
                    .initialising("id"),
            )
            .receive(Receive::new("order", IS_ORDER).following("id"))
    }

    fn on_message(
        &self,
        tally: &mut Tally,
        _: &Message,
        step: &mut Step,
    ) -> Result<Next, BoxError> {
        tally.orders += 1;
        Ok(match (step.now().as_second(), step.deadline()) {
            (END, _) => Next::finish(),
            (KEEP, Some(deadline)) => Next::wait(["order"]).until(deadline),
            _ => Next::wait(["order"]).within(HOUR),
        })
    }
}

fn app() -> App {
    App::new()
        .namespace("po", "urn:shop:po")
        .message(MessageType::new("po:Order").promote("Id", "@id"))
        .message(MessageType::new("Open").promote("Id", "@id"))
        .message(MessageType::new("Batch").body("."))
}

/// Messages whose id is rewritten in place, so that they stay in cache and the instances do not.
struct Stock(Vec<(Vec<u8>, usize)>);

impl Stock {
    fn new(texts: impl Iterator<Item = String>) -> Stock {
        let blank = |mut text: String| {
            let start = text.find("\"PO-").expect("it has an id") + 4;
            let end = start + text[start..].find('"').expect("the id ends");
            text.replace_range(start..end, "00000000");
            (text.into_bytes(), start)
        };
        Stock(texts.map(blank).collect())
    }

    /// Nanoseconds for each of `ids`.
    fn time(&mut self, ids: &[usize], mut route: impl FnMut(&[u8])) -> f64 {
        let (start, count) = (Instant::now(), self.0.len());
        for (turn, &id) in ids.iter().enumerate() {
            let (xml, at) = &mut self.0[turn % count];
            for (place, digit) in xml[*at..*at + 8].iter_mut().enumerate() {
                *digit = b"0123456789ABCDEF"[id >> (4 * place) & 15];
            }
            route(xml);
        }
        start.elapsed().as_nanos() as f64 / ids.len() as f64
    }
}

/// Routes a message that an instance must take.
fn correlate(worker: &mut Worker, second: i64) -> impl FnMut(&[u8]) {
    let now = Timestamp::from_second(second).unwrap();
    move |xml| {
        let check = |event: Event| assert!(matches!(event, Event::Outcome(it) if it.is_routed()));
        worker.route(xml, now, check).unwrap();
    }
}

/// The process's resident bytes, where Linux tells them.
fn resident() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find(|line| line.starts_with("VmRSS:"))?;
    Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? * 1024.0)
}

fn main() {
    let wanted = std::env::args().find_map(|argument| argument.parse().ok());
    let open: usize = wanted.unwrap_or(1_000_000).max(MESSAGES);
    let mut rng = Rng::with_seed(7);
    let mut orders = Stock::new((0..64).map(|_| messages::order(&mut rng)));
    let mut openers = Stock::new(std::iter::once("<Open id=\"PO-\"/>".into()));
    let mut all: Vec<_> = (0..open).collect();
    rng.shuffle(&mut all);

    let plain = Router::new(app().send(SendPort::new("out").filter(IS_ORDER))).unwrap();
    let accounts = Engine::new(app(), &Registry::new().with(Account)).unwrap();
    let convoy = Convoy::new("gather", ["Id"], "Batch")
        .start(IS_OPEN)
        .follow(IS_ORDER);
    let convoys = app().convoy(convoy.count(1000).timeout(HOUR));
    let convoys = Engine::new(convoys, &Registry::new()).unwrap();
    let (mut plain, mut account, mut convoy) =
        (plain.worker(), accounts.worker(), convoys.worker());

    let before = resident();
    openers.time(&all, correlate(&mut account, KEEP));
    if let Some((before, after)) = before.zip(resident()) {
        let bytes = (after - before) / open as f64;
        println!("{open} open instances: {bytes:.0} resident bytes each, state included\n");
    }
    openers.time(&all, correlate(&mut convoy, KEEP));

    let names = [
        "plain route",
        "instance waits on",
        "instance waits on, with a new deadline",
        "instance ends",
        "convoy holds a copy of the message",
    ];
    let mut times = names.map(|_| Vec::new());
    let mut draws = all.chunks_exact(MESSAGES).cycle();
    for round in 0..ROUNDS {
        let [a, b, c, d] = [(); 4].map(|()| draws.next().unwrap());
        let route = |xml: &[u8]| assert!(plain.route(xml).unwrap().all(|it| it.is_routed()));
        let round = [
            orders.time(a, route),
            orders.time(a, correlate(&mut account, KEEP)),
            orders.time(b, correlate(&mut account, RENEW + round as i64)),
            orders.time(c, correlate(&mut account, END)),
            orders.time(d, correlate(&mut convoy, KEEP)),
        ];
        openers.time(c, correlate(&mut account, KEEP));
        times
            .iter_mut()
            .zip(round)
            .for_each(|(all, time)| all.push(time));
    }
    let medians = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    for (name, time) in names.iter().zip(medians) {
        println!("{name:<40}{time:>6.0} ns  {:.2}x", time / medians[0]);
    }
    // Freeing a million instances one by one would take longer than the rest.
    std::process::exit(0);
}
