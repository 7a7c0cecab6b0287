//! Seeded runs that shuffle arrivals, threads, failures and time-outs, and account for every message.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use sortyard::app::MessageType;
use sortyard::engine::Event;
use sortyard::orchestration::{Definition, Next, Registry};
use sortyard::{Engine, Outcome};

use crate::support::{app, at, body, convoy, of, script, value, xml};

const MESSAGES: u64 = 600;

/// A message's `n` is its number. Its `d` picks the one subscriber that it is meant for.
fn engine() -> Engine {
    let kind = |root, d| format!("\"BTS.MessageType == '{root}' and Amount == {d}\"");
    let sequential = format!(
        "start = {}\nfollow = {}\nuntil = {}\ncount = 4\ntimeout = '20s'",
        kind("Open", 0),
        kind("Item", 0),
        kind("Close", 0)
    );
    let each = ["Open", "Item", "Close"]
        .map(|root| kind(root, 1))
        .join(", ");
    let convoys = convoy("sequential", &sequential)
        + &convoy("parallel", &format!("each = [{each}]\ntimeout = '30s'"));
    let mut app = app(&convoys);
    app.messages.extend(["Start", "More"].map(|root| {
        MessageType::new(root)
            .promote("Key", "@k")
            .promote("N", "@n")
    }));

    // It holds some messages, answers others at once, and fails on a few.
    let definition = Definition::new("coded")
        .correlation("key", ["Key"])
        .receive(of("Start").activating().following("key"))
        .receive(of("More").following("key"));
    let coded = script(definition, |_, message, step| {
        let mut done = Vec::new();
        match message.map(|it| (it, value(it, "N").parse::<u64>().unwrap() % 40)) {
            Some((_, 0)) => return Err("refused".into()),
            Some((_, 1)) => return Ok(Next::abandon("unwanted")),
            Some((_, 2..20)) => step.hold(),
            Some((message, _)) => done.push(message.to_static()),
            None => done = step.release()?,
        }
        for it in done {
            step.send(&xml(
                step,
                format!("<Out k='{}' n='{}'/>", value(&it, "Key"), value(&it, "N")),
            ));
        }
        Ok(match message {
            Some(_) => Next::wait(["Start", "More"]).within(Duration::from_secs(15)),
            None => Next::finish(),
        })
    });
    Engine::new(app, &Registry::new().with(coded)).unwrap()
}

/// Each attribute `name` in `xml`.
fn attributes(xml: &str, name: &str) -> Vec<u64> {
    let lead = format!(" {name}='");
    let values = xml.split(&lead).skip(1);
    values
        .map(|rest| rest[..rest.find('\'').unwrap()].parse().unwrap())
        .collect()
}

/// The fates that each message has met. One that is resumed is struck out first.
#[derive(Default)]
struct Ledger(Mutex<BTreeMap<u64, Vec<&'static str>>>);

impl Ledger {
    fn note(&self, event: &Event) {
        let (message, fate) = match event {
            Event::Outcome(Outcome::Routed(it)) if it.subscribers().eq(["out"]) => {
                (&**it, "consumed")
            }
            Event::Outcome(Outcome::Routed(_)) => return,
            Event::Outcome(Outcome::Unrouted(it)) => (&**it, "unrouted"),
            Event::Outcome(Outcome::Failed(failure)) => panic!("{failure}"),
            Event::Suspended(suspension) => match &suspension.message {
                Some(message) => (message, "suspended"),
                None => return,
            },
        };
        let xml = body(message);
        let key: u64 = value(message, "Key").parse().unwrap();
        assert!(
            attributes(&xml, "k").iter().all(|&own: &u64| own == key),
            "{xml}"
        );
        for number in attributes(&xml, "n") {
            self.0.lock().unwrap().entry(number).or_default().push(fate);
        }
    }

    fn strike(&self, number: u64) {
        let struck = self.0.lock().unwrap().remove(&number);
        assert_eq!(struck, Some(vec!["suspended"]));
    }
}

/// Runs one seed, and gives each message's one fate.
fn simulate(seed: u64, threads: usize) -> Vec<&'static str> {
    let mut rng = Rng::with_seed(seed);
    let keys = rng.u64(2..12);
    let mut message = |n| {
        let root = rng
            .choice(["Open", "Item", "Item", "Close", "Start", "More"])
            .unwrap();
        format!(
            "<{root} k='{}' n='{n}' d='{}'/>",
            rng.u64(..keys),
            rng.u8(..2)
        )
    };
    let mut inputs: Vec<_> = (0..MESSAGES).map(&mut message).collect();
    rng.shuffle(&mut inputs);

    let (engine, ledger, clock) = (engine(), Ledger::default(), AtomicU64::new(0));
    let work = |inputs: &[String], mut rng: Rng| {
        let (mut worker, mut suspended) = (engine.worker(), Vec::new());
        for xml in inputs {
            let retry = (rng.u8(..8) == 0).then(|| suspended.pop()).flatten();
            let mut note = |event: Event| {
                ledger.note(&event);
                if let Event::Suspended(suspension) = event {
                    suspended.push(suspension);
                }
            };
            let now = at(clock.fetch_add(rng.u64(..2), Ordering::Relaxed));
            worker.route(xml.as_bytes(), now, &mut note).unwrap();
            match (retry, rng.u8(..4)) {
                (Some(suspension), choice) => match (&suspension.instance, &suspension.message) {
                    (Some(instance), _) if choice > 0 => _ = worker.terminate(instance, &mut note),
                    (_, Some(message)) => {
                        ledger.strike(value(message, "N").parse().unwrap());
                        worker.resume(&suspension, now, &mut note);
                    }
                    _ => {}
                },
                (None, 0) => worker.expire(now, &mut note),
                (None, 1) => thread::yield_now(),
                (None, _) => {}
            }
        }
    };
    thread::scope(|scope| {
        for inputs in inputs.chunks(inputs.len().div_ceil(threads)) {
            let rng = rng.fork();
            scope.spawn(move || work(inputs, rng));
        }
    });
    engine.worker().close(at(0), |event| ledger.note(&event));
    assert!(engine.instances().is_empty() && engine.next_deadline().is_none());

    let mut ledger = ledger.0.into_inner().unwrap();
    let fate = |number| match ledger.remove(&number).unwrap_or_default()[..] {
        [fate] => fate,
        ref fates => panic!("seed {seed}, {threads} threads: message {number} was {fates:?}"),
    };
    (0..MESSAGES).map(fate).collect()
}

#[test]
fn every_message_is_consumed_once_or_suspended() {
    let seeds = std::env::var("SORTYARD_SEEDS").map_or(24, |seeds| seeds.parse().unwrap());
    let mut totals = BTreeMap::<_, u64>::new();
    for seed in 0..seeds {
        for fate in simulate(seed, 1 + seed as usize % 4) {
            *totals.entry(fate).or_default() += 1;
        }
    }
    // The runs prove little unless they are rich in each fate.
    assert!(
        totals.len() == 3 && totals.values().all(|&count| count > seeds * MESSAGES / 10),
        "{totals:?}"
    );
}

#[test]
fn one_thread_repeats_itself_exactly() {
    assert_eq!(simulate(7, 1), simulate(7, 1));
}
