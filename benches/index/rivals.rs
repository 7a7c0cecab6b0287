//! What a careful engineer would write for the mixed workload alone, with no changes to allow for.
//!
//! Both rivals turn an event into twelve integers, so that every test is one subtraction and
//! comparison, and both know each test's true selectivity, which the index has to guess.

use ahash::AHashMap;
use sortyard::context::{Context, PropertyId, Schema, Type, Value};

use crate::mixed::{self, Group, Op, PROPERTIES};

const ABSENT: u32 = u32::MAX;
/// A string that no filter names.
const UNKNOWN: u32 = u32::MAX - 1;

type Values = [u32; 16];

#[derive(Clone, Copy)]
struct Test {
    property: u8,
    low: u32,
    span: u32,
}

impl Test {
    /// Holds for the unused last value, which is zero.
    const TRUE: Test = Test {
        property: 15,
        low: 0,
        span: 0,
    };

    #[inline]
    fn holds(self, values: &Values) -> bool {
        let value = values[usize::from(self.property & 15)];
        (value.wrapping_sub(self.low) <= self.span) & (value != ABSENT)
    }
}

/// A group in one cache line or little more, its most selective test first.
struct Row<const TESTS: usize> {
    tests: [Test; TESTS],
    subscriber: u32,
}

impl<const TESTS: usize> Row<TESTS> {
    fn new(subscriber: usize, mut group: Group) -> Self {
        group.sort_by(|a, b| a.chance.total_cmp(&b.chance));
        let mut tests = [Test::TRUE; TESTS];
        for (place, test) in tests.iter_mut().zip(group) {
            let (low, span) = match test.op {
                Op::Equal(value) => (value, 0),
                Op::NotEqual(value) => (value + 1, u32::MAX - 1),
                Op::Range(low, high) => (low, high - low),
                Op::Exists => (0, u32::MAX),
            };
            *place = Test {
                property: test.property as u8,
                low,
                span,
            };
        }
        Row {
            tests,
            subscriber: subscriber as u32,
        }
    }
}

#[inline]
fn scan<const TESTS: usize>(rows: &[Row<TESTS>], values: &Values, found: &mut Vec<u32>) {
    for row in rows {
        if row.tests.iter().all(|test| test.holds(values)) {
            found.push(row.subscriber);
        }
    }
}

/// Reads the properties that some filter names.
struct Reader {
    first: PropertyId,
    places: Vec<Option<u8>>,
    strings: [AHashMap<Box<str>, u32>; 6],
}

impl Reader {
    fn new(schema: &Schema, filters: &[Vec<Group>]) -> Reader {
        let mut reader = Reader {
            first: schema.find(PROPERTIES[0].0).unwrap(),
            places: vec![None; PROPERTIES.len()],
            strings: Default::default(),
        };
        for test in filters.iter().flatten().flatten() {
            reader.places[test.property] = Some(test.property as u8);
            if let (Op::Equal(value) | Op::NotEqual(value), Type::String) =
                (test.op, PROPERTIES[test.property].1)
            {
                reader.strings[test.property]
                    .insert(mixed::spell(test.property, value).into(), value);
            }
        }
        reader
    }

    #[inline]
    fn read(&self, context: &Context<'_>) -> Values {
        let mut values = [ABSENT; 16];
        values[15] = 0;
        for (id, value) in context.promoted() {
            let Some(place) = self.places[id.index() - self.first.index()] else {
                continue;
            };
            values[usize::from(place & 15)] = match value {
                Value::String(text) => *self.strings[usize::from(place)]
                    .get(text)
                    .unwrap_or(&UNKNOWN),
                Value::Int(number) => number as u32,
                Value::Decimal(number) => {
                    number.mantissa() as u32 * [100, 10, 1][number.scale() as usize]
                }
                _ => unreachable!(),
            };
        }
        values
    }
}

/// Tries every group.
pub struct Linear {
    reader: Reader,
    rows: Vec<Row<5>>,
}

impl Linear {
    pub fn new(schema: &Schema, filters: &[Vec<Group>]) -> Linear {
        Linear {
            reader: Reader::new(schema, filters),
            rows: groups(filters)
                .map(|(subscriber, group)| Row::new(subscriber, group))
                .collect(),
        }
    }

    pub fn find(&self, context: &Context<'_>, found: &mut Vec<u32>) {
        scan(&self.rows, &self.reader.read(context), found);
        found.dedup();
    }
}

/// Files each group under its most selective equality, and tries the rest of the group inline.
pub struct Baseline {
    reader: Reader,
    buckets: AHashMap<u64, Vec<Row<4>>>,
    rest: Vec<Row<5>>,
}

impl Baseline {
    pub fn new(schema: &Schema, filters: &[Vec<Group>]) -> Baseline {
        let mut baseline = Baseline {
            reader: Reader::new(schema, filters),
            buckets: AHashMap::new(),
            rest: Vec::new(),
        };
        for (subscriber, mut group) in groups(filters) {
            let equalities = group
                .iter()
                .enumerate()
                .filter_map(|(at, test)| match test.op {
                    Op::Equal(value) => Some((test.chance, at, key(test.property, value))),
                    _ => None,
                });
            if let Some((_, at, key)) = equalities.min_by(|a, b| a.0.total_cmp(&b.0)) {
                group.swap_remove(at);
                baseline
                    .buckets
                    .entry(key)
                    .or_default()
                    .push(Row::new(subscriber, group));
            } else {
                baseline.rest.push(Row::new(subscriber, group));
            }
        }
        baseline
    }

    pub fn find(&self, context: &Context<'_>, found: &mut Vec<u32>) {
        let values = self.reader.read(context);
        // All the look-ups come first, so that their cache misses overlap.
        let buckets: [_; 12] = std::array::from_fn(|at| self.buckets.get(&key(at, values[at])));
        for rows in buckets.into_iter().flatten() {
            scan(rows, &values, found);
        }
        scan(&self.rest, &values, found);
        found.sort_unstable();
        found.dedup();
    }
}

fn key(property: usize, value: u32) -> u64 {
    (property as u64) << 32 | u64::from(value)
}

fn groups(filters: &[Vec<Group>]) -> impl Iterator<Item = (usize, Group)> {
    let numbered = filters.iter().enumerate();
    numbered.flat_map(|(subscriber, groups)| {
        groups.iter().map(move |group| (subscriber, group.clone()))
    })
}
