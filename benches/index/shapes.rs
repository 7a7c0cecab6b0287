//! Workloads of one shape each, at two sizes. A shape that fell back to a scan would take ten times
//! as long at the larger.

use std::cell::LazyCell;
use std::time::Instant;

use criterion::{BenchmarkId, Criterion};
use fastrand::Rng;
use sortyard::context::{Context, Property, Schema, Type};
use sortyard::filter::{Compare, Filter};
use sortyard::index::Index;

use crate::{finder, time};

/// The generators get the number of filters, and keep the matches of an event about the same.
struct Shape {
    name: &'static str,
    size: u64,
    compare: Compare,
    filter: fn(&mut Rng, u64) -> String,
    /// `Name=value` pairs, joined by `;`. The values of a `many` property are joined by `|`.
    event: fn(&mut Rng, u64) -> String,
}

const fn shape(
    name: &'static str,
    filter: fn(&mut Rng, u64) -> String,
    event: fn(&mut Rng, u64) -> String,
) -> Shape {
    Shape {
        name,
        size: 100_000,
        compare: Compare::Exact,
        filter,
        event,
    }
}

fn joined(count: usize, joint: &str, item: impl FnMut(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(joint)
}

fn instant(second: u64) -> jiff::Timestamp {
    jiff::Timestamp::from_second(1_900_000_000 + second as i64).unwrap()
}

#[rustfmt::skip]
const SHAPES: [Shape; 17] = [
    shape("ranges",
        |r, n| { let low = r.u64(..n * 100); format!("D >= {low}.5 and D < {}", low + r.u64(1..800)) },
        |r, n| format!("D={}.25", r.u64(..n * 100))),
    shape("thresholds",
        |r, n| if r.bool() { format!("I > {}", r.u64(..n)) } else { format!("I < -{}", r.u64(..n)) },
        |r, _| format!("I={}", r.i64(-16..16))),
    shape("time windows",
        |r, n| { let at = r.u64(..n * 60); format!("When between '{}' and '{}'", instant(at), instant(at + 240)) },
        |r, n| format!("When={}", instant(r.u64(..n * 60)))),
    shape("string ranges",
        |r, n| { let low = r.u64(..n); format!("S between 'urn:shop:order:{low:08}' and 'urn:shop:order:{:08}'", low + 3) },
        |r, n| format!("S=urn:shop:order:{:08}", r.u64(..n))),
    shape("boxes",
        |r, n| joined(2, " and ", |at| { let low = r.u64(..n.isqrt() * 50); format!("P{at} between {low} and {}", low + 99) }),
        |r, n| joined(2, ";", |at| format!("P{at}={}", r.u64(..n.isqrt() * 50)))),
    shape("prefixes",
        |r, n| format!("S like 'eu/orders/{}/%'", r.u64(..n / 4)),
        |r, n| format!("S=eu/orders/{}/line/{}", r.u64(..n / 4), r.u8(..))),
    shape("infixes",
        |r, n| format!("S like '%x{}y%'", r.u64(..n / 2)),
        |r, n| format!("S=ref-x{}y-x{}y-end", r.u64(..n / 2), r.u64(..n / 2))),
    shape("one hot value",
        |r, n| format!("I == {} and S == 'hot'", r.u64(..n / 4)),
        |r, n| format!("S=hot;I={}", r.u64(..n / 4))),
    shape("hot value and !=",
        |r, n| { let low = r.u64(..n); format!("S == 'hot' and P0 != {low} and I between {low} and {}", low + 3) },
        |r, n| format!("S=hot;P0=1;I={}", r.u64(..n))),
    shape("few values each",
        |r, n| joined(n.ilog10() as usize, " and ", |at| format!("P{at} == {}", r.u8(..8))),
        |r, _| joined(6, ";", |at| format!("P{at}={}", r.u8(..8)))),
    Shape { size: 1000, ..shape("lists of 1000",
        |r, n| format!("I in ({})", joined(1000, ",", |_| r.u64(..n * 250).to_string())),
        |r, n| format!("I={}", r.u64(..n * 250))) },
    shape("5000 properties",
        |r, n| format!("P{} == {} and P{} != 0", r.u16(..5000), r.u64(..n / 1000), r.u16(..50)),
        |r, n| joined(70, ";", |at| format!("P{}={}", if at < 50 { at } else { r.usize(50..5000) }, r.u64(..n / 1000)))),
    shape("10000 matches",
        |r, n| format!("I == {} and D > {}", r.u64(..n / 10_000), r.u8(..100)),
        |r, n| format!("I={};D=100", r.u64(..n / 10_000))),
    shape("masks",
        |r, n| format!("I & {} and S == '{}'", 1_u64 << r.u8(..32), r.u64(..n / 64)),
        |r, n| format!("I={};S={}", 1_u64 << r.u8(..32) | 1 << r.u8(..32), r.u64(..n / 64))),
    shape("nested or",
        |r, n| joined(6, " and ", |at| format!("(P{at} == {} or P{at} < 0)", if at == 3 { r.u64(..n / 4) } else { 1 })),
        |r, n| joined(6, ";", |at| format!("P{at}={}", if at == 3 { r.u64(..n / 4) } else { 1 }))),
    shape("many values",
        |r, n| format!("Ss == 'sku-{}' and Ss != 'sku-{}'", r.u64(..n * 5), r.u64(..n * 5)),
        |r, n| format!("Ss={}", joined(20, "|", |_| format!("sku-{}", r.u64(..n * 5))))),
    Shape { compare: Compare::Sql, ..shape("sql",
        |r, n| format!("S == 'Depot {}' and exists I", r.u64(..n / 4)),
        |r, n| format!("S=DEPOT {}  ;I=1", r.u64(..n / 4))) },
];

fn schema() -> Schema {
    let named = [
        Property::new("S", Type::String),
        Property::new("Ss", Type::String).many(),
        Property::new("I", Type::Int),
        Property::new("D", Type::Decimal),
        Property::new("When", Type::DateTime),
    ];
    let numbered = (0..5000).map(|at| Property::new(format!("P{at}"), Type::Int));
    Schema::new(named.into_iter().chain(numbered)).unwrap()
}

fn prepare(shape: &Shape, size: u64) -> (Index<u32>, Vec<Context<'static>>) {
    let (schema, mut rng) = (schema(), Rng::with_seed(size));
    let event = |_| {
        let mut context = Context::new(&schema);
        for pair in (shape.event)(&mut rng, size).split(';') {
            let (name, values) = pair.split_once('=').unwrap();
            context.promote_all(name, values.split('|')).unwrap();
        }
        context
    };
    let events: Vec<_> = (0..8192).map(event).collect();
    let filter =
        |_| Filter::parse(&(shape.filter)(&mut rng, size), &schema, shape.compare).unwrap();
    let filters: Vec<_> = (0..size).map(filter).collect();
    let expected = |event| {
        (0..)
            .zip(&filters)
            .filter(move |(_, f)| f.matches(event))
            .map(|(at, _)| at)
    };
    let expected: Vec<Vec<u32>> = events[..3]
        .iter()
        .map(|event| expected(event).collect())
        .collect();

    let (index, start) = (Index::new(&schema), Instant::now());
    index.load(filters.into_iter().zip(0..));
    let took = start.elapsed();
    let (mut find, mut matches) = (finder(index.matcher()), 0);
    for (at, event) in events[..200].iter().enumerate() {
        let mut found = Vec::new();
        find(event, &mut found);
        assert!(expected.get(at).is_none_or(|expected| found == *expected));
        matches += found.len();
    }
    println!(
        "\nloaded in {took:.2?}; {:.1} matches an event",
        matches as f64 / 200.0
    );
    (index, events)
}

pub fn shapes(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("shapes");
    for shape in &SHAPES {
        for size in [shape.size / 10, shape.size] {
            let prepared = LazyCell::new(|| prepare(shape, size));
            group.bench_function(BenchmarkId::new(shape.name, size), |bencher| {
                time(bencher, &prepared.1, finder(prepared.0.matcher()));
            });
        }
    }
}
