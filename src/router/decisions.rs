//! Remembers the index's answers for a small app.
//!
//! The constants in the filters cut each property's values into classes that no filter can tell
//! apart. Two contexts whose values fall in the same classes have the same subscribers, so with few
//! classes the index need be asked only once for each combination. It stays the only judge of what
//! a filter means.

use std::cmp::Ordering;
use std::sync::Arc;

use super::outcome::Matched;
use super::subscriptions::Target;
use crate::context::{Context, Role, Stored, Type, Value};
use crate::filter::{Compare, Constant, Op};
use crate::index::{Index, Matcher};

const MOST_SUBSCRIPTIONS: usize = 256;
const MOST_COMBINATIONS: usize = 16 << 10;
const MOST_CONSTANTS: usize = 100;
/// An answer has a bit for each subscriber below this, and this bit once it is known.
const KNOWN: u32 = 63;

/// The classes of one version of the index.
pub(crate) struct Classes {
    version: u64,
    /// By property id, for those that a filter tests.
    properties: Vec<Option<Box<Axis>>>,
    combinations: usize,
}

/// The classes of one property. Class 0 is for no value.
struct Axis {
    /// Sorted and distinct.
    constants: Vec<Constant>,
    /// Whether the values between two constants are a class of their own.
    ordered: bool,
    /// Whether values that equal no constant may still differ, as under `like`.
    open: bool,
    /// What its class is multiplied by in a combination's number.
    stride: usize,
    /// One more than the place of a string constant, at or after its [`hash`].
    table: [u8; 256],
}

/// Cheap rather than good: a table holds few constants, and they come from the app, not from senders.
#[inline(always)]
fn hash(text: &[u8]) -> u8 {
    let byte = |at: usize| u32::from(text.get(at).copied().unwrap_or(0));
    let sample = byte(0)
        | byte(text.len() / 2) << 8
        | byte(text.len().wrapping_sub(1)) << 16
        | (text.len() as u32) << 24;
    (sample.wrapping_mul(0x9E37_79B1) >> 24) as u8
}

impl Axis {
    fn count(&self) -> usize {
        2 + self.constants.len() * (1 + usize::from(self.ordered))
    }

    #[inline(always)]
    fn of_text(&self, text: &[u8]) -> Option<usize> {
        let mut at = hash(text);
        loop {
            let place = usize::from(self.table[usize::from(at)]);
            match self.constants.get(place.wrapping_sub(1)) {
                Some(Constant::Text(known))
                    if known.len() == text.len()
                        && (text.is_empty() || known.as_bytes() == text) =>
                {
                    return Some(place + 1);
                }
                Some(_) => at = at.wrapping_add(1),
                None => return (!self.open).then_some(1),
            }
        }
    }

    #[inline(always)]
    fn of_scalar(&self, value: &Value<'_>) -> Option<usize> {
        let (mut low, mut high) = (0, self.constants.len());
        while low < high {
            let middle = low.midpoint(high);
            match self.constants[middle].value().partial_cmp(value)? {
                Ordering::Equal => return Some(2 + middle),
                order => {
                    (low, high) = std::hint::select_unpredictable(
                        order.is_lt(),
                        (middle + 1, high),
                        (low, middle),
                    )
                }
            }
        }
        let gap = std::hint::select_unpredictable(
            self.ordered && low > 0,
            1 + self.constants.len() + low,
            1,
        );
        (!self.open).then_some(gap)
    }
}

impl Classes {
    /// `None` if there would be too many. Nothing may change `index` meanwhile.
    pub fn new(index: &Index<Target>) -> Option<Classes> {
        if index.len() > MOST_SUBSCRIPTIONS {
            return None;
        }
        let schema = index.schema();
        let mut properties: Vec<Option<Box<Axis>>> = Vec::new();
        let mut many = false;
        index.for_each(|_, filter, _| {
            filter.expr.for_each_test(&mut |test| {
                let (place, property) = (test.property.index(), &schema[test.property]);
                properties.resize_with(properties.len().max(place + 1), || None);
                let new = || {
                    Box::new(Axis {
                        constants: Vec::new(),
                        ordered: false,
                        open: false,
                        stride: 0,
                        table: [0; _],
                    })
                };
                let axis = properties[place].get_or_insert_with(new);
                match &test.op {
                    Op::Exists => return,
                    Op::Equal(constant) | Op::Order(_, constant) => {
                        axis.constants.push(constant.clone())
                    }
                    Op::In(constants) => axis.constants.extend_from_slice(constants),
                    Op::Between(low, high) => axis.constants.extend([low.clone(), high.clone()]),
                    Op::Like(_) | Op::Mask(_) => axis.open = true,
                }
                let orders = matches!(test.op, Op::Order(..) | Op::Between(..));
                match property.kind {
                    Type::String => axis.open |= orders || filter.compare() == Compare::Sql,
                    // NaN is outside every order.
                    Type::Double => axis.open = true,
                    _ => axis.ordered |= orders,
                }
            });
            many |= filter.properties().iter().any(|&id| schema[id].many);
        });
        let mut combinations = 1;
        for axis in properties.iter_mut().flatten() {
            axis.constants
                .sort_by(|a, b| a.value().partial_cmp(&b.value()).unwrap_or(Ordering::Equal));
            axis.constants.dedup();
            axis.stride = combinations;
            combinations *= axis.count();
            if many
                || axis.constants.len() > MOST_CONSTANTS
                || combinations > MOST_COMBINATIONS
                || (axis.open && axis.constants.is_empty())
            {
                return None;
            }
            for (place, constant) in (1..).zip(&axis.constants) {
                if let Constant::Text(text) = constant {
                    let mut places = (0..=u8::MAX)
                        .map(|step| usize::from(hash(text.as_bytes()).wrapping_add(step)));
                    let free = places.find(|&at| axis.table[at] == 0)?;
                    axis.table[free] = place;
                }
            }
        }
        Some(Classes {
            version: index.matcher().version(),
            properties,
            combinations,
        })
    }

    /// The number of the combination that `context` has.
    #[inline(always)]
    fn combination(&self, context: &Context<'_>) -> Option<usize> {
        let mut number = 0;
        for slot in context.slots.iter() {
            if let (Some(Some(axis)), Role::Promoted) =
                (self.properties.get(slot.id as usize), slot.role)
            {
                let class = match &slot.value {
                    Stored::Input(span) => axis.of_text(&context.input[span.range()]),
                    Stored::Text(span) => axis.of_text(&context.text.as_bytes()[span.range()]),
                    Stored::Scalar(value) => axis.of_scalar(value),
                };
                number += class? * axis.stride;
            }
        }
        Some(number)
    }
}

/// One worker's answers, by combination.
pub(super) struct Decisions {
    classes: Option<Arc<Classes>>,
    answers: Vec<u64>,
}

impl Decisions {
    pub fn new(classes: Option<Arc<Classes>>) -> Decisions {
        Decisions {
            answers: vec![0; classes.as_ref().map_or(0, |classes| classes.combinations)],
            classes,
        }
    }

    /// Appends the subscribers of `context`, which has the index's schema, to `matched`. `ask` has
    /// the index do so.
    #[inline(always)]
    pub fn list(
        &mut self,
        matcher: &mut Matcher<Target>,
        context: &Context<'_>,
        matched: &mut Vec<Matched>,
        ask: impl FnOnce(&mut Matcher<Target>, &mut Vec<Matched>),
    ) {
        let current = |matcher: &Matcher<Target>| {
            self.classes
                .as_ref()
                .filter(|classes| classes.version == matcher.version())
        };
        let answer = current(matcher)
            .and_then(|classes| self.answers.get_mut(classes.combination(context)?));
        if let Some(&known @ 1..) = answer.as_deref() {
            let mut left = known ^ 1 << KNOWN;
            while left != 0 {
                matched.push(Matched::App(left.trailing_zeros()));
                left &= left - 1;
            }
            return;
        }
        let start = matched.len();
        ask(matcher, matched);
        if let Some(answer) = answer.filter(|_| current(matcher).is_some()) {
            let bits = matched[start..]
                .iter()
                .try_fold(0, |bits: u64, matched| match *matched {
                    Matched::App(place @ ..KNOWN) if bits >> place == 0 => Some(bits | 1 << place),
                    _ => None,
                });
            *answer = bits.map_or(0, |bits| bits | 1 << KNOWN);
        }
    }
}
