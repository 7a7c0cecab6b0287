//! The "mixed" workload: twelve properties, and filters of one or two groups of two to five tests.

use std::fmt::Write;

use fastrand::Rng;
use sortyard::context::{Context, Property, Schema, Type};

/// Each property's name, type and number of values. Strings follow Zipf's law, numbers are uniform,
/// and a decimal counts hundredths.
pub const PROPERTIES: [(&str, Type, u32); 12] = [
    ("Kind", Type::String, 20),
    ("Country", Type::String, 100),
    ("Depot", Type::String, 1000),
    ("City", Type::String, 5000),
    ("Sku", Type::String, 20_000),
    ("Customer", Type::String, 100_000),
    ("Priority", Type::Int, 10),
    ("Lines", Type::Int, 100),
    ("Qty", Type::Int, 1000),
    ("Account", Type::Int, 100_000),
    ("Weight", Type::Decimal, 10_000),
    ("Total", Type::Decimal, 1_000_000),
];
/// The share of events that have any one property.
const PRESENT: f64 = 0.95;
const MATCHES: f64 = 4.0;

/// Values are numbered from zero.
#[derive(Clone, Copy)]
pub enum Op {
    Equal(u32),
    NotEqual(u32),
    Range(u32, u32),
    Exists,
}

#[derive(Clone, Copy)]
pub struct Test {
    pub property: usize,
    pub op: Op,
    /// The share of events that pass.
    pub chance: f64,
}

pub type Group = Vec<Test>;
pub type Event = [Option<u32>; 12];

pub struct Mixed {
    pub schema: Schema,
    rng: Rng,
    /// For each string property, the share of events with a value up to each.
    cumulative: Vec<Vec<f64>>,
    /// The greatest chance that a group may have.
    cap: f64,
}

impl Mixed {
    /// A workload in which an event matches about four of `size` filters, or if they are few, a
    /// share of them.
    pub fn new(size: usize) -> Mixed {
        let zipf = |&(_, _, count): &(_, _, u32)| {
            let total: f64 = (1..=count).map(|rank| 1.0 / f64::from(rank)).sum();
            let sums = (1..=count).scan(0.0, |sum, rank| {
                *sum += 1.0 / f64::from(rank) / total;
                Some(*sum)
            });
            sums.collect()
        };
        let properties = PROPERTIES.map(|(name, kind, _)| Property::new(name, kind));
        let mut mixed = Mixed {
            schema: Schema::new(properties).unwrap(),
            rng: Rng::with_seed(size as u64),
            cumulative: PROPERTIES[..6].iter().map(zipf).collect(),
            cap: (MATCHES / size as f64).min(1.0),
        };
        for _ in 0..6 {
            let sample = (0..3000).map(|_| chance(&mixed.group())).sum::<f64>() / 3000.0;
            mixed.cap = (mixed.cap * MATCHES / (1.5 * size as f64 * sample)).min(1.0);
        }
        mixed
    }

    pub fn filter(&mut self) -> Vec<Group> {
        (0..self.rng.usize(1..=2)).map(|_| self.group()).collect()
    }

    pub fn event(&mut self) -> Event {
        std::array::from_fn(|property| (self.rng.f64() < PRESENT).then(|| self.value(property)))
    }

    pub fn context(&self, event: &Event) -> Context<'static> {
        let mut context = Context::new(&self.schema);
        for (property, value) in event.iter().enumerate() {
            let text = value.map(|value| spell(property, value));
            context.promote_all(PROPERTIES[property].0, &text).unwrap();
        }
        context.to_static()
    }

    /// Draws the operators once, so that their mix holds, and the rest until the group is rare
    /// enough. Only operators that can never be, such as two `exists`, are drawn again.
    fn group(&mut self) -> Group {
        loop {
            let kinds: Vec<_> = (0..self.rng.usize(2..=5))
                .map(|_| self.rng.u8(..100))
                .collect();
            for _ in 0..30 {
                let mut group = Group::with_capacity(kinds.len());
                while let Some(&kind) = kinds.get(group.len()) {
                    let test = self.test(kind);
                    if group.iter().all(|other| other.property != test.property) {
                        group.push(test);
                    }
                }
                if chance(&group) <= self.cap {
                    return group;
                }
            }
        }
    }

    fn test(&mut self, kind: u8) -> Test {
        let is_range = (70..90).contains(&kind);
        let property = self.rng.usize(if is_range { 6..12 } else { 0..12 });
        let (count, value) = (PROPERTIES[property].2, self.value(property));
        let share = self.share(property, value);
        let (op, share) = match kind {
            ..70 => (Op::Equal(value), share),
            70..90 => {
                // Widths are spread over all orders of magnitude, and a third have one end only.
                let width = (f64::from(count).powf(self.rng.f64()) as u32).clamp(2, count - 1);
                let low = match self.rng.u8(..6) {
                    0 => 0,
                    1 => count - width,
                    _ => self.rng.u32(..=count - width),
                };
                (Op::Range(low, low + width - 1), share * f64::from(width))
            }
            90..95 => (Op::NotEqual(value), 1.0 - share),
            _ => (Op::Exists, 1.0),
        };
        let chance = share * PRESENT;
        Test {
            property,
            op,
            chance,
        }
    }

    fn value(&mut self, property: usize) -> u32 {
        let (count, point) = (PROPERTIES[property].2, self.rng.f64());
        match self.cumulative.get(property) {
            Some(sums) => (sums.partition_point(|&sum| sum < point) as u32).min(count - 1),
            None => self.rng.u32(..count),
        }
    }

    fn share(&self, property: usize, value: u32) -> f64 {
        match self.cumulative.get(property) {
            Some(sums) => sums[0] / f64::from(value + 1),
            None => 1.0 / f64::from(PROPERTIES[property].2),
        }
    }
}

fn chance(group: &Group) -> f64 {
    group.iter().map(|test| test.chance).product()
}

/// A value as text.
pub fn spell(property: usize, value: u32) -> String {
    match PROPERTIES[property] {
        (name, Type::String, _) => format!("{}-{value}", name.to_lowercase()),
        (_, Type::Decimal, _) => format!("{}.{:02}", value / 100, value % 100),
        _ => value.to_string(),
    }
}

/// A filter as text.
pub fn text(filter: &[Group]) -> String {
    let mut text = String::new();
    for (at, test) in filter.iter().flat_map(|group| group.iter().enumerate()) {
        let (name, kind, count) = PROPERTIES[test.property];
        let quote = if kind == Type::String { "'" } else { "" };
        let value = |value| format!("{quote}{}{quote}", spell(test.property, value));
        if !text.is_empty() {
            text += if at == 0 { " or " } else { " and " };
        }
        let _ = match test.op {
            Op::Equal(v) => write!(text, "{name} == {}", value(v)),
            Op::NotEqual(v) => write!(text, "{name} != {}", value(v)),
            Op::Range(0, high) => write!(text, "{name} <= {}", value(high)),
            Op::Range(low, high) if high == count - 1 => write!(text, "{name} >= {}", value(low)),
            Op::Range(low, high) => {
                write!(text, "{name} between {} and {}", value(low), value(high))
            }
            Op::Exists => write!(text, "exists {name}"),
        };
    }
    text
}
