//! A million correlation keys, each a message type and a unique id, against a plain `ahash` map.

use std::cell::{LazyCell, RefCell};
use std::hint::black_box;

use ahash::AHashMap;
use criterion::{Bencher, Criterion};
use sortyard::context::{Context, Property, PropertyId, Schema, Type, system};
use sortyard::filter::Filter;
use sortyard::index::Index;

use crate::{finder, time};

const KEYS: u32 = 1_000_000;
const TYPES: [&str; 3] = [
    "urn:shop:po#Payment",
    "urn:shop:po#Receipt",
    "urn:shop:po#Reply",
];

struct Keys {
    schema: Schema,
    property: PropertyId,
    index: Index<u32>,
    map: RefCell<AHashMap<String, u32>>,
    /// A message for one key in four, in random order, with its id and its subscriber.
    messages: Vec<(Context<'static>, String, u32)>,
}

impl Keys {
    fn new() -> Keys {
        let schema = Schema::new([Property::new("OrderId", Type::String)]).unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        let ids = (0..KEYS).map(|_| uuid::Uuid::from_u128(rng.u128(..)).to_string());
        let mut ids: Vec<_> = ids.zip(0..).collect();
        let mut keys = Keys {
            property: schema.find("OrderId").unwrap(),
            index: Index::new(&schema),
            map: RefCell::new(ids.iter().cloned().collect()),
            messages: Vec::new(),
            schema,
        };
        for (id, subscriber) in &ids {
            keys.subscribe(id, *subscriber);
        }
        rng.shuffle(&mut ids);
        let (mut context, mut messages) = (Context::new(&keys.schema), Vec::new());
        for (id, subscriber) in &ids[..ids.len() / 4] {
            context.clear();
            let kind = TYPES[*subscriber as usize % 3];
            context.promote(system::MESSAGE_TYPE, kind).unwrap();
            context.promote(keys.property, id).unwrap();
            messages.push((context.to_static(), id.clone(), *subscriber));
        }
        keys.messages = messages;
        let mut find = finder(keys.index.matcher());
        for (context, _, subscriber) in &keys.messages {
            let mut found = Vec::new();
            find(context, &mut found);
            assert_eq!(found, [*subscriber]);
        }
        keys
    }

    fn subscribe(&self, id: &str, subscriber: u32) {
        let kind = (system::MESSAGE_TYPE, TYPES[subscriber as usize % 3].into());
        let filter = Filter::all_equal(&self.schema, [kind, (self.property, id.into())]);
        self.index.subscribe_once(filter.unwrap(), subscriber);
    }

    /// Starts each look-up only when the last has ended, as a worker does between two messages.
    fn time_in_turn(
        &self,
        bencher: &mut Bencher<'_>,
        mut find: impl FnMut(&Context<'_>, &mut Vec<u32>),
    ) {
        let (mut at, mut found) = (fastrand::usize(..self.messages.len()), Vec::new());
        let zero = black_box(0);
        bencher.iter(|| {
            found.clear();
            find(&self.messages[at].0, &mut found);
            at = (at + 1 + (found[0] & zero) as usize) % self.messages.len();
        });
    }

    fn id<'a>(&self, context: &'a Context<'_>) -> &'a str {
        context.get(self.property).unwrap().as_str().unwrap()
    }
}

pub fn keys(criterion: &mut Criterion) {
    let keys = LazyCell::new(Keys::new);
    let mut group = criterion.benchmark_group("keys");
    group.bench_function("match/index", |bencher| {
        let mut find = finder(keys.index.matcher());
        time(bencher, &keys.messages, |(context, ..), found| {
            find(context, found)
        });
    });
    group.bench_function("match/ahash", |bencher| {
        let map = keys.map.borrow();
        time(bencher, &keys.messages, |(context, ..), found| {
            found.push(map[keys.id(context)])
        });
    });
    // With the id at hand and nothing else to do, the processor overlaps successive look-ups.
    group.bench_function("match/ahash, bare id", |bencher| {
        let map = keys.map.borrow();
        time(bencher, &keys.messages, |(_, id, _), found| {
            found.push(map[id])
        });
    });
    group.bench_function("in turn/index", |bencher| {
        let mut find = finder(keys.index.matcher());
        keys.time_in_turn(bencher, |context, found| find(context, found));
    });
    group.bench_function("in turn/ahash", |bencher| {
        let map = keys.map.borrow();
        keys.time_in_turn(bencher, |context, found| found.push(map[keys.id(context)]));
    });
    group.bench_function("renew/index", |bencher| {
        let mut matcher = keys.index.matcher();
        time(bencher, &keys.messages, |(context, ..), found| {
            matcher.deliver(context, |_, &subscriber| found.push(subscriber));
            keys.subscribe(keys.id(context), found[0]);
        });
    });
    group.bench_function("renew/ahash", |bencher| {
        let mut map = keys.map.borrow_mut();
        time(bencher, &keys.messages, |(context, ..), found| {
            let id = keys.id(context);
            found.push(map[id]);
            map.remove(id);
            map.insert(id.into(), found[0]);
        });
    });
}
