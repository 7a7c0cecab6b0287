//! Races the predicate index against the `a-tree` crate on the mixed workload.
//!
//! `index [FILTERS]`; the default is 10,000. Both get their events ready made.

#[allow(dead_code)]
#[path = "../../../support/mixed.rs"]
mod mixed;

use std::hint::black_box;
use std::time::{Duration, Instant};

use a_tree::{ATree, AttributeDefinition};
use sortyard::context::Type;
use sortyard::filter::{Compare, Filter};
use sortyard::index::Index;

use mixed::{Group, Mixed, Op, PROPERTIES, Test};

/// A filter in `a-tree`'s language, which has no `between`.
fn expression(filter: &[Group]) -> String {
    let test = |test: &Test| {
        let (name, kind, count) = PROPERTIES[test.property];
        let quote = if kind == Type::String { "'" } else { "" };
        let compare = |symbol, value| {
            let value = mixed::spell(test.property, value);
            format!("{name} {symbol} {quote}{value}{quote}")
        };
        match test.op {
            Op::Equal(value) => compare("=", value),
            Op::NotEqual(value) => compare("<>", value),
            Op::Range(0, high) => compare("<=", high),
            Op::Range(low, high) if high == count - 1 => compare(">=", low),
            Op::Range(low, high) => format!("{} and {}", compare(">=", low), compare("<=", high)),
            Op::Exists => format!("{name} is not null"),
        }
    };
    let group =
        |group: &Group| format!("({})", Vec::from_iter(group.iter().map(test)).join(" and "));
    Vec::from_iter(filter.iter().map(group)).join(" or ")
}

fn tree_event(tree: &ATree<usize>, event: &mixed::Event) -> a_tree::Event {
    let mut builder = tree.make_event();
    for (property, (name, kind, _)) in PROPERTIES.into_iter().enumerate() {
        let added = match (event[property], kind) {
            (None, _) => builder.with_undefined(name),
            (Some(value), Type::String) => {
                builder.with_string(name, &mixed::spell(property, value))
            }
            (Some(value), Type::Decimal) => builder.with_float(name, value.into(), 2),
            (Some(value), _) => builder.with_integer(name, value.into()),
        };
        added.unwrap();
    }
    builder.build().unwrap()
}

/// The time for one event, in the best of five passes over `events`.
fn best<E>(events: &[E], mut find: impl FnMut(&E)) -> Duration {
    let pass = |_| {
        let start = Instant::now();
        events.iter().for_each(&mut find);
        start.elapsed() / events.len() as u32
    };
    (0..5).map(pass).min().unwrap()
}

fn main() {
    let size = std::env::args()
        .nth(1)
        .map_or(10_000, |size| size.parse().expect("a number"));
    let mut mixed = Mixed::new(size);
    let definitions = PROPERTIES.map(|(name, kind, _)| match kind {
        Type::String => AttributeDefinition::string(name),
        Type::Decimal => AttributeDefinition::float(name),
        _ => AttributeDefinition::integer(name),
    });
    let (mut tree, index) = (ATree::new(&definitions).unwrap(), Index::new(&mixed.schema));
    for subscriber in 0..size {
        let filter = mixed.filter();
        tree.insert(&subscriber, &expression(&filter)).unwrap();
        let parsed = Filter::parse(&mixed::text(&filter), &mixed.schema, Compare::Exact);
        index.subscribe(parsed.unwrap(), subscriber);
    }
    let events = Vec::from_iter((0..10_000).map(|_| mixed.event()));
    let contexts = Vec::from_iter(events.iter().map(|event| mixed.context(event)));
    let tree_events = Vec::from_iter(events[..300].iter().map(|event| tree_event(&tree, event)));

    let mut matcher = index.matcher();
    for (context, event) in contexts.iter().zip(&tree_events) {
        let mut ours = Vec::new();
        matcher.for_each_match(context, |_, &subscriber| ours.push(subscriber));
        let mut theirs = Vec::from_iter(tree.search(event).unwrap().matches().iter().map(|&&s| s));
        theirs.sort_unstable();
        theirs.dedup();
        assert_eq!(ours, theirs);
    }
    let ours = best(&contexts, |context| {
        matcher.for_each_match(context, |id, _| _ = black_box(id))
    });
    let theirs = best(&tree_events, |event| _ = black_box(tree.search(event)));
    let ratio = theirs.div_duration_f64(ours);
    println!("{size} filters: sortyard {ours:.2?}, a-tree {theirs:.2?} an event: {ratio:.0}x");
}
