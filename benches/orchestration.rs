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
use sortyard::context::system;
use sortyard::engine::{Event, Worker};
use sortyard::filter::Filter;
use sortyard::index::Index;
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
        .message(MessageType::new("Close").promote("Id", "@id"))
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

/// Runs the rounds, and prints each case's median against the first's.
fn table<const N: usize>(names: [&str; N], mut round: impl FnMut(i64) -> [f64; N]) {
    let rounds: Vec<_> = (0..ROUNDS as i64).map(&mut round).collect();
    let median = |case: usize| {
        let mut times: Vec<_> = rounds.iter().map(|round| round[case]).collect();
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    };
    for (case, name) in names.iter().enumerate() {
        let (time, ratio) = (median(case), median(case) / median(0));
        println!("{name:<48}{time:>6.0} ns  {ratio:.2}x");
    }
    println!();
}

fn main() {
    let wanted = std::env::args().find_map(|argument| argument.parse().ok());
    let open: usize = wanted.unwrap_or(1_000_000).max(MESSAGES);
    let mut rng = Rng::with_seed(7);
    let mut orders = Stock::new((0..64).map(|_| messages::order(&mut rng)));
    let [mut openers, mut closers] =
        ["Open", "Close"].map(|root| Stock::new([format!("<{root} id=\"PO-\"/>")].into_iter()));
    let mut all: Vec<_> = (0..open).collect();
    rng.shuffle(&mut all);
    let mut draws = all.chunks_exact(MESSAGES).cycle();
    let mut draw = || draws.next().unwrap();
    let measured = |what: &str, fill: &mut dyn FnMut()| {
        let before = resident();
        fill();
        if let Some((before, after)) = before.zip(resident()) {
            println!(
                "{open} {what}: {:.0} resident bytes each",
                (after - before) / open as f64
            );
        }
    };

    let router = Router::new(app().send(SendPort::new("out").filter(IS_ORDER))).unwrap();
    let mut worker = router.worker();
    let mut plain = |xml: &[u8]| assert!(worker.route(xml).unwrap().all(|it| it.is_routed()));

    let mut account = Engine::new(app(), &Registry::new().with(Account))
        .unwrap()
        .worker();
    measured("instances", &mut || {
        _ = openers.time(&all, correlate(&mut account, KEEP))
    });
    let names = [
        "plain route",
        "the instance waits on",
        "the instance waits on, with a new deadline",
        "the instance ends",
    ];
    table(names, |round| {
        let ended = draw();
        let times = [
            orders.time(draw(), &mut plain),
            orders.time(draw(), correlate(&mut account, KEEP)),
            orders.time(draw(), correlate(&mut account, RENEW + round)),
            orders.time(ended, correlate(&mut account, END)),
        ];
        openers.time(ended, correlate(&mut account, KEEP));
        times
    });

    // The other way to find an instance: a subscription for each in the predicate index.
    let (schema, mut finder) = (router.schema(), router.worker());
    let (index, id) = (Index::new(&schema), schema.find("Id").unwrap());
    let subscribe = |numbers: &[usize]| {
        for number in numbers {
            let digits: String = format!("{number:08X}").chars().rev().collect();
            let text = format!("PO-{digits}");
            let values = [
                (system::MESSAGE_TYPE, "urn:shop:po#Order".into()),
                (id, (&text).into()),
            ];
            index.subscribe_once(Filter::all_equal(&schema, values).unwrap(), *number);
        }
    };
    measured("subscriptions", &mut || subscribe(&all));
    let mut matcher = index.matcher();
    table(
        ["plain route", "only claiming a subscription, with no step"],
        |_| {
            let claimed = draw();
            let claim = |xml: &[u8]| {
                let (outcome, mut found) = (finder.route(xml).unwrap().next().unwrap(), 0);
                matcher.deliver(outcome.message().context(), |_, _| found += 1);
                assert_eq!(found, 1);
            };
            let times = [orders.time(draw(), &mut plain), orders.time(claimed, claim)];
            subscribe(claimed);
            times
        },
    );

    let convoy = Convoy::new("gather", ["Id"], "Batch")
        .start(IS_OPEN)
        .follow(IS_ORDER);
    let convoys = app()
        .convoy(convoy.until("BTS.MessageType == 'Close'").timeout(HOUR))
        .send(SendPort::new("out").filter("BTS.MessageType == 'Batch'"));
    let mut convoy = Engine::new(convoys, &Registry::new()).unwrap().worker();
    measured("convoys of one small message", &mut || {
        _ = openers.time(&all, correlate(&mut convoy, KEEP))
    });
    let names = [
        "plain route",
        "a convoy holds it, as others complete",
        "a convoy of three completes, and is published",
    ];
    table(names, |_| {
        let completed = draw();
        let times = [
            orders.time(draw(), &mut plain),
            orders.time(completed, correlate(&mut convoy, KEEP)),
            closers.time(completed, correlate(&mut convoy, KEEP)),
        ];
        openers.time(completed, correlate(&mut convoy, KEEP));
        times
    });

    let mut kept = Vec::new();
    let mut keep = |xml: &[u8]| {
        let outcome = finder.route(xml).unwrap().next().unwrap();
        kept.push(Message::to_static(outcome.message()));
    };
    let names = [
        "plain route",
        "plain route that keeps a copy, in new memory",
        "a convoy holds it, in new memory",
    ];
    table(names, |_| {
        [
            orders.time(draw(), &mut plain),
            orders.time(draw(), &mut keep),
            orders.time(draw(), correlate(&mut convoy, KEEP)),
        ]
    });
    // Freeing millions of instances one by one would take longer than the rest.
    std::process::exit(0);
}
