//! Finds the conditions that an event must meet for a group to hold, in forms that can be filed.

use std::ops::Range;

use super::Shared;
use super::attribute::Attribute;
use super::bucket::EVERYTHING;
use super::datum::{Datum, Short};
use super::estimate::Estimator;
use super::like;
use super::program::{Demand, Group, Program, Step};
use super::screen::ones;
use super::token::{LONGEST_AFFIX, LONGEST_GRAM, Probe, RANGE_LEVELS};
use crate::context::{Type, Value};
use crate::filter::Order;

/// A place where a group can be filed.
#[derive(Clone, Copy)]
pub(super) struct Anchor {
    pub attribute: Attribute,
    pub probe: Probe,
    pub token: u64,
    pub range: (u64, u64),
}

/// Something that every event that matches a group has in common.
#[derive(Clone)]
pub(super) struct Condition {
    /// Such an event reaches at least one of these.
    pub anchors: Range<usize>,
    /// The estimated share of events that meet the condition.
    pub share: f32,
    /// What filing under it would cost, on the scale of `share`.
    pub cost: f32,
    /// The same condition or a weaker one, for a row's checks.
    pub hint: Option<(Attribute, Hint)>,
}

#[derive(Clone, Copy)]
pub(super) enum Hint {
    Present,
    Equal { token: u64 },
    Within { range: (u64, u64) },
}

/// The share of events taken to have a property at all.
const PRESENT: f32 = 0.9;
/// The least cost of filing under a range.
const RANGE: f32 = 0.5;
/// The most stretches of a pattern that are looked at for grams.
const STRETCHES: usize = 4;

/// The ends of a range, both included. `None` is no end.
type Ends<'a> = (Option<Datum<'a>>, Option<Datum<'a>>);

#[derive(Default)]
pub(super) struct Conditions {
    pub all: Vec<Condition>,
    pub anchors: Vec<Anchor>,
}

pub(super) struct Finder<'a> {
    pub shared: &'a Shared,
    pub estimator: &'a mut Estimator,
    pub found: &'a mut Conditions,
}

impl Finder<'_> {
    /// Adds the conditions of `group`.
    pub fn group(&mut self, group: Group<'_>) {
        // `P >= a and P < b` is one narrow range, not two wide ones.
        let mut ranges: [Option<(Attribute, Ends<'_>)>; 8] = [None; 8];
        for step in group.steps() {
            let attribute = step.attribute();
            match (ends(step), step.negated()) {
                (Some(ends), false) => {
                    let is_single = !self.shared.schema[attribute.property()].many;
                    let mut places = ranges.iter_mut().filter(|_| is_single);
                    match places.find(|place| place.is_none_or(|(other, _)| other == attribute)) {
                        Some(Some((_, known))) => *known = overlap(*known, ends),
                        Some(free) => *free = Some((attribute, ends)),
                        None => self.within(attribute, ends),
                    }
                }
                (Some(ends), true) => self.outside(attribute, ends),
                (None, _) => self.step(step),
            }
        }
        for (attribute, ends) in ranges.into_iter().flatten() {
            self.within(attribute, ends);
        }
    }

    fn step(&mut self, step: Step<'_>) {
        let (attribute, start) = (step.attribute(), self.found.anchors.len());
        match (step.demand(), step.negated()) {
            (Demand::Any(program), _) => self.alternatives(program),
            (Demand::Exists, true) => {}
            (Demand::Equal(value), false) => {
                let share = self.equal(attribute, value);
                let token = self.found.anchors[start].token;
                self.close(start, share, Some((attribute, Hint::Equal { token })));
            }
            (Demand::In(list), false) => {
                let share = list.iter().map(|value| self.equal(attribute, value)).sum();
                self.close(start, share, None);
            }
            (Demand::Like(pattern), false) => self.pattern(attribute, pattern),
            (Demand::Mask(mask), false) => {
                for place in ones(mask) {
                    self.anchor(attribute, Probe::Bit { place }, &[]);
                }
                self.close(
                    start,
                    PRESENT * (1.0 - 0.75_f32.powi(mask.count_ones() as i32)),
                    None,
                );
            }
            _ => self.present(attribute),
        }
    }

    /// An `or` holds only if the best condition of one of its groups does.
    fn alternatives(&mut self, program: Program<'_>) {
        let first = self.found.all.len();
        for group in program.groups() {
            let own = self.found.all.len();
            self.group(group);
            let conditions = self.found.all.drain(own..);
            match conditions.min_by(|a, b| a.cost.total_cmp(&b.cost)) {
                Some(best) => self.found.all.push(best),
                None => return self.found.all.truncate(first),
            }
        }
        let (start, mut share, mut cost) = (self.found.anchors.len(), 0.0, 0.0_f32);
        for best in self.found.all.drain(first..) {
            self.found.anchors.extend_from_within(best.anchors);
            share += best.share;
            cost = cost.max(best.cost);
        }
        self.close(start, share, None).cost = cost + share / 10.0;
    }

    fn present(&mut self, attribute: Attribute) {
        let start = self.found.anchors.len();
        self.anchor(attribute, Probe::Present, &[]);
        self.close(start, PRESENT, Some((attribute, Hint::Present)));
    }

    fn equal(&mut self, attribute: Attribute, value: Datum<'_>) -> f32 {
        let start = Short::of_bytes(bytemuck::cast_slice(value.words), value.len);
        let rest = value.words.get(2..).unwrap_or_default();
        let token = self.shared.tokens.equal(attribute, start, rest);
        self.push(attribute, Probe::Equal, token, EVERYTHING);
        self.estimator.mention(attribute, token)
    }

    fn pattern(&mut self, attribute: Attribute, pattern: &[u8]) {
        let before = self.found.all.len();
        let mut stretches = pattern.split(|&byte| byte == like::ANY || byte == like::ONE);
        let prefix = stretches.next().unwrap_or_default();
        let suffix = stretches.next_back().unwrap_or_default();
        let len = prefix.len().min(LONGEST_AFFIX);
        self.rarest(attribute, Probe::Prefix { len }, &prefix[..len], len);
        let len = suffix.len().min(LONGEST_AFFIX);
        self.rarest(
            attribute,
            Probe::Suffix { len },
            &suffix[suffix.len() - len..],
            len,
        );
        for stretch in stretches.filter(|s| !s.is_empty()).take(STRETCHES) {
            let len = stretch.len().min(LONGEST_GRAM);
            // Grams from all along a long stretch tell it from others, but a few are enough.
            for part in stretch.rchunks(2 * LONGEST_GRAM).take(STRETCHES) {
                self.rarest(attribute, Probe::Gram { len }, part, len);
            }
        }
        if self.found.all.len() == before {
            self.present(attribute);
        }
    }

    /// Adds a condition on the least mentioned run of `len` bytes in `bytes`, if there is one.
    fn rarest(&mut self, attribute: Attribute, probe: Probe, bytes: &[u8], len: usize) {
        if len == 0 {
            return;
        }
        let runs = bytes.windows(len).map(|run| {
            let token = self.shared.tokens.other(attribute, probe, run);
            (self.estimator.mention(attribute, token), token)
        });
        if let Some((share, token)) = runs.min_by(|a, b| a.0.total_cmp(&b.0)) {
            let start = self.found.anchors.len();
            self.push(attribute, probe, token, EVERYTHING);
            // A short run is common in values, however seldom filters name it.
            self.close(start, share.max(0.2_f32.powi(len as i32)), None);
        }
    }

    fn within(&mut self, attribute: Attribute, ends: Ends<'_>) {
        let start = self.found.anchors.len();
        self.cover(attribute, 0, ends);
        let range = words(ends, 0);
        let share = self.estimator.range(attribute, range);
        // Ranges cannot be filed further, and a tree costs several look-ups, so they come after any
        // token that is at all telling. But even a wide one beats mere presence.
        let hint = Some((attribute, Hint::Within { range }));
        self.close(start, share, hint).cost = RANGE + share / 10.0;
    }

    /// If no value lies in the range, then some value lies below it or above it, or is NaN.
    fn outside(&mut self, attribute: Attribute, (low, high): Ends<'_>) {
        let start = self.found.anchors.len();
        for side in [(None, low), (high, None)] {
            if side.0.or(side.1).is_some() {
                self.cover(attribute, 0, side);
            }
        }
        if self.shared.schema[attribute.property()].kind == Type::Double {
            let nan = Short::of_value(&Value::Double(f64::NAN));
            self.equal(attribute, Datum::new(&nan.words, nan.len));
        }
        self.close(start, PRESENT - 0.01, Some((attribute, Hint::Present)));
    }

    /// Adds anchors for the values within `ends` that share their first `level` words with them.
    ///
    /// An end that is longer than this word gets an anchor of its own one level down, so that
    /// strings with a long common start are still told apart.
    fn cover(&mut self, attribute: Attribute, level: usize, ends: Ends<'_>) {
        let (mut low, mut high) = words(ends, level);
        let goes_on = |end: &Datum<'_>| end.words.len().min(RANGE_LEVELS) > level + 1;
        let deeper = (ends.0.filter(goes_on), ends.1.filter(goes_on));
        if low > high {
            return;
        }
        if low == high && deeper.0.or(deeper.1).is_some() {
            return self.cover(attribute, level + 1, deeper);
        }
        if deeper.0.is_some() {
            self.cover(attribute, level + 1, (deeper.0, None));
            low += 1;
        }
        if deeper.1.is_some() {
            self.cover(attribute, level + 1, (None, deeper.1));
            high -= 1;
        }
        if let Some(end) = ends.0.or(ends.1).filter(|_| low <= high) {
            let token = self.shared.tokens.range(attribute, level, end);
            self.push(attribute, Probe::Range { level }, token, (low, high));
        }
    }

    fn anchor(&mut self, attribute: Attribute, probe: Probe, bytes: &[u8]) {
        let token = self.shared.tokens.other(attribute, probe, bytes);
        self.push(attribute, probe, token, EVERYTHING);
    }

    fn push(&mut self, attribute: Attribute, probe: Probe, token: u64, range: (u64, u64)) {
        self.found.anchors.push(Anchor {
            attribute,
            probe,
            token,
            range,
        });
    }

    /// Makes a condition of the anchors from `start` on.
    fn close(
        &mut self,
        start: usize,
        share: f32,
        hint: Option<(Attribute, Hint)>,
    ) -> &mut Condition {
        let at = self.found.all.len();
        self.found.all.push(Condition {
            anchors: start..self.found.anchors.len(),
            share,
            cost: share,
            hint,
        });
        &mut self.found.all[at]
    }
}

/// The range that the step tests for, before any negation.
fn ends(step: Step<'_>) -> Option<Ends<'_>> {
    match step.demand() {
        Demand::Order(Order::Less | Order::AtMost, high) => Some((None, Some(high))),
        Demand::Order(Order::Greater | Order::AtLeast, low) => Some((Some(low), None)),
        Demand::Between(low, high) => Some((Some(low), Some(high))),
        _ => None,
    }
}

fn overlap<'a>(a: Ends<'a>, b: Ends<'a>) -> Ends<'a> {
    let low = a.0.into_iter().chain(b.0).max_by(|a, b| a.compare(*b));
    let high = a.1.into_iter().chain(b.1).min_by(|a, b| a.compare(*b));
    (low, high)
}

fn words((low, high): Ends<'_>, level: usize) -> (u64, u64) {
    let word = |end: Datum<'_>| end.word(level);
    (low.map_or(0, word), high.map_or(u64::MAX, word))
}
