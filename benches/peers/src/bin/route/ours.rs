//! sortyard on a workload: five promoted paths for each type, 100 subscriptions, every check on.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use sortyard::app::{self, SendPort};
use sortyard::context::{Property, Type};
use sortyard::xml::{EndTag, Flow, Level, Limits, Scanner, StartTag, Text, Visitor, Want};
use sortyard::{Outcome, Router, Worker};

use crate::rivals::Job;
use crate::workload::{App, Message, Name, PATHS, Workload};

const SUBSCRIPTIONS: usize = 100;

/// A router, and how many subscribers each of its messages must get.
pub struct Routed {
    router: Router,
    messages: Vec<(&'static [u8], usize)>,
}

/// A type, and tests of the values on its paths.
struct Subscription {
    kind: usize,
    equals: Option<(usize, String)>,
    above: Option<(usize, f64)>,
}

impl Subscription {
    fn takes(&self, message: &Message) -> bool {
        message.kind == self.kind
            && self
                .equals
                .as_ref()
                .is_none_or(|(path, value)| message.values.get(*path) == Some(value))
            && self
                .above
                .is_none_or(|(path, floor)| message.values[path].parse::<f64>().unwrap() > floor)
    }
}

pub fn compile(workload: &'static Workload) -> Vec<Routed> {
    workload.apps.iter().map(compile_app).collect()
}

fn compile_app(source: &'static App) -> Routed {
    // A path whose values are all amounts is promoted as a decimal.
    let is_amount = |value: &str| {
        value.contains('.') && value.parse::<f64>().is_ok() && !value.contains(char::is_alphabetic)
    };
    let decimal: Vec<Vec<bool>> = (source.types.iter().enumerate())
        .map(|(kind, known)| {
            let of_kind = || {
                source
                    .messages
                    .iter()
                    .filter(|message| message.kind == kind)
            };
            (0..known.paths.len())
                .map(|path| of_kind().all(|message| is_amount(&message.values[path])))
                .collect()
        })
        .collect();
    let property = |kind: usize, path: usize| {
        format!(
            "{}{path}",
            if decimal[kind][path] {
                "Amount"
            } else {
                "Text"
            }
        )
    };

    let mut app = app::App::new();
    for path in 0..PATHS {
        app = app.property(Property::new(format!("Text{path}"), Type::String));
        app = app.property(Property::new(format!("Amount{path}"), Type::Decimal));
    }
    let mut namespaces = Vec::new();
    let mut step = |(namespace, local): &Name| {
        if namespace.is_empty() {
            return local.clone();
        }
        if !namespaces.contains(namespace) {
            namespaces.push(namespace.clone());
        }
        format!(
            "n{}:{local}",
            namespaces
                .iter()
                .position(|known| known == namespace)
                .unwrap()
        )
    };
    for (kind, known) in source.types.iter().enumerate() {
        let mut message = app::MessageType::new(step(&known.root));
        for (path, steps) in known.paths.iter().enumerate() {
            message = message.promote(
                property(kind, path),
                steps.iter().map(&mut step).collect::<Vec<_>>().join("/"),
            );
        }
        app = app.message(message);
    }
    for (index, namespace) in namespaces.iter().enumerate() {
        app = app.namespace(format!("n{index}"), namespace);
    }

    let subscriptions = subscriptions(source, &decimal);
    for (
        index,
        Subscription {
            kind,
            equals,
            above,
        },
    ) in subscriptions.iter().enumerate()
    {
        let (namespace, local) = &source.types[*kind].root;
        let mut filter = format!(
            "BTS.MessageType == '{namespace}{}{local}'",
            if namespace.is_empty() { "" } else { "#" }
        );
        if let Some((path, value)) = equals {
            filter += &format!(" and Text{path} == '{}'", value.replace('\'', "''"));
        }
        if let Some((path, floor)) = above {
            filter += &format!(" and {} > {floor}", property(*kind, *path));
        }
        app = app.send(SendPort::new(index.to_string()).filter(filter));
    }

    let router = Router::new(app).unwrap_or_else(|error| panic!("{error}"));
    let mut worker = router.worker();
    let check = |message: &'static Message| {
        let outcome = worker
            .route(message.xml.as_bytes())
            .unwrap()
            .next()
            .unwrap();
        for (path, value) in message.values.iter().enumerate() {
            let id = router.schema().find(&property(message.kind, path)).unwrap();
            let found = outcome.message().context().get(id).unwrap().to_string();
            assert!(
                found == *value
                    || (decimal[message.kind][path] && found.parse::<f64>() == value.parse()),
                "{found} is not {value}"
            );
        }
        let expected: Vec<_> = (0..SUBSCRIPTIONS)
            .filter(|&index| subscriptions[index].takes(message))
            .collect();
        assert!(
            outcome
                .message()
                .subscribers()
                .map(|port| port.name().parse::<usize>().unwrap())
                .eq(expected.iter().copied())
        );
        (message.xml.as_bytes(), expected.len())
    };
    Routed {
        messages: source.messages.iter().map(check).collect(),
        router,
    }
}

/// Each names a type and a value. Up to two for each message take that value from a message, and
/// the rest ask for one that never comes. Three in ten also test an amount, if the type has one.
fn subscriptions(source: &App, decimal: &[Vec<bool>]) -> Vec<Subscription> {
    let mut rng = Rng::with_seed(2);
    let subscription = |index: usize| {
        let message = &source.messages[index % source.messages.len()];
        let paths = |amounts: bool| -> Vec<_> {
            (0..message.values.len())
                .filter(|&path| decimal[message.kind][path] == amounts)
                .collect()
        };
        // A value that most messages share, such as a version, would send each to most ports.
        let shared_by = |&path: &usize| {
            source
                .messages
                .iter()
                .filter(|other| other.values.get(path) == Some(&message.values[path]))
                .count()
        };
        let path = (0..2)
            .filter_map(|_| rng.choice(paths(false)))
            .min_by_key(shared_by);
        let equals = match path {
            _ if index >= 2 * source.messages.len() => {
                Some((path.unwrap_or(0), format!("other {index}")))
            }
            path => path.map(|path| (path, message.values[path].clone())),
        };
        let above = rng
            .choice(paths(true))
            .filter(|_| index % 10 < 3)
            .map(|path| (path, f64::from(rng.u16(..5000))));
        Subscription {
            kind: message.kind,
            equals,
            above,
        }
    };
    (0..SUBSCRIPTIONS).map(subscription).collect()
}

fn subscribers(outcome: &Outcome<'_>) -> usize {
    assert!(!matches!(outcome, Outcome::Failed(_)));
    outcome.message().subscribers().len()
}

/// A job that gives each message to its app's worker.
fn each<'a>(
    apps: &'a [Routed],
    level: Level,
    route: impl Fn(&mut Worker, &[u8]) -> usize + 'a,
) -> Job<'a> {
    let mut workers: Vec<_> = apps
        .iter()
        .map(|app| app.router.clone().with_level(level).worker())
        .collect();
    Box::new(move || {
        for (app, worker) in apps.iter().zip(&mut workers) {
            for &(xml, expected) in &app.messages {
                assert_eq!(route(worker, xml), expected);
            }
        }
    })
}

pub fn route(apps: &[Routed], level: Level) -> Job<'_> {
    each(apps, level, |worker, xml| {
        worker
            .route(xml)
            .unwrap()
            .map(|outcome| subscribers(&outcome))
            .sum()
    })
}

/// From a reader, which is read 64 KB at a time, with the body not kept.
pub fn reader(apps: &[Routed], level: Level) -> Job<'_> {
    each(apps, level, |worker, xml| {
        let mut reading = worker.receive().discard_bodies().route_reader(xml).unwrap();
        let mut count = 0;
        while let Some(outcome) = reading.next().unwrap() {
            count += subscribers(&outcome);
        }
        count
    })
}

/// Sends the workload `rounds` times through a pool, whose starting and stopping count too.
pub fn pool(apps: &[Routed], threads: usize, rounds: usize) -> Job<'_> {
    Box::new(move || {
        for app in apps {
            let done = Arc::new(AtomicUsize::new(0));
            let (expected, count): (Vec<_>, _) = (
                app.messages.iter().map(|message| message.1).collect(),
                Arc::clone(&done),
            );
            let pool = app
                .router
                .pool()
                .threads(threads)
                .start(move |number, outcome| {
                    assert_eq!(
                        subscribers(&outcome.unwrap()),
                        expected[number as usize % expected.len()]
                    );
                    // Counting every message would time the sharing of this counter.
                    if number % 1024 == 0 {
                        count.fetch_add(1, Ordering::Relaxed);
                    }
                });
            pool.submit_all((0..rounds).flat_map(|_| app.messages.iter().map(|message| message.0)));
            let report = pool.finish();
            assert_eq!(
                (done.load(Ordering::Relaxed) as u64, &report.panicked[..]),
                (report.inputs.div_ceil(1024), &[][..])
            );
        }
    })
}

/// The scanner's share: every check, and nothing extracted.
pub fn check(workload: &Workload, level: Level) -> Job<'_> {
    struct Nothing;

    impl Visitor for Nothing {
        fn start(&mut self, _: &StartTag<'_>) -> Want {
            Want::NOTHING
        }

        fn text(&mut self, _: Text<'_>) {}

        fn end(&mut self, _: &EndTag<'_>) -> Flow {
            Flow::Continue
        }
    }

    let mut scanner = Scanner::with_level(Limits::default(), level);
    Box::new(move || {
        workload
            .messages()
            .for_each(|message| scanner.scan(message.xml.as_bytes(), &mut Nothing).unwrap())
    })
}
