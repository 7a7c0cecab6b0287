//! A filter as a few machine words. The program has the last word on every match, and it is all
//! that the index keeps of the filter.
//!
//! A program is a run of groups, any of which may hold. A group is its length and a run of steps,
//! all of which must hold. A step is a header and an operand. An `or` inside an `and` stays one
//! step whose operand is a program, so a program is never larger than its filter.

use std::hint::select_unpredictable;

use super::attribute::Attribute;
use super::datum::{self, Datum, Short};
use super::event::{Event, Held};
use super::like;
use crate::context::{Schema, Type};
use crate::filter::{self, Clause, Compare, Constant, Expr, Op, Order, Shape, Test};

#[derive(Clone, Copy)]
pub(super) struct Program<'a>(pub &'a [u64]);

#[derive(Clone, Copy)]
pub(super) struct Group<'a>(&'a [u64]);

/// The header's bits: opcode (4), negated (1), quick (1), spare (2), attribute (24), operand's length (32).
#[derive(Clone, Copy)]
pub(super) struct Step<'a> {
    header: u64,
    /// The header and the operand.
    words: &'a [u64],
}

/// What a step asks of a value.
#[derive(Clone, Copy)]
pub(super) enum Demand<'a> {
    Exists,
    Equal(Datum<'a>),
    Order(Order, Datum<'a>),
    Between(Datum<'a>, Datum<'a>),
    /// Sorted, with no repeats.
    In(List<'a>),
    Like(&'a [u8]),
    Mask(u64),
    /// An `or`, which has no attribute and is never negated.
    Any(Program<'a>),
}

/// A count, each item's place and length, and the items.
#[derive(Clone, Copy)]
pub(super) struct List<'a>(&'a [u64]);

const ORDERS: [Order; 4] = [Order::Less, Order::AtMost, Order::Greater, Order::AtLeast];
// The opcodes below these are places in `ORDERS`.
const EQUAL: u64 = 4;
const EXISTS: u64 = 5;
/// `between` with two bounds of eight bytes, which needs no list.
const SPAN: u64 = 6;
const BETWEEN: u64 = 7;
const IN: u64 = 8;
const LIKE: u64 = 9;
const MASK: u64 = 10;
const ANY: u64 = 11;
const NEGATED: u64 = 16;
/// Marks a step that [`Step::holds_quickly`] can decide.
const QUICK: u64 = 32;

impl<'a> Program<'a> {
    #[inline]
    pub fn groups(self) -> impl Iterator<Item = Group<'a>> {
        let mut words = self.0;
        std::iter::from_fn(move || {
            let len = *words.split_off_first()? as usize;
            words.split_off(..len).map(Group)
        })
    }

    /// The program without its first group, if `skips`.
    #[inline]
    pub fn skipping_first(self, skips: bool) -> Program<'a> {
        let first = self.0.first().map_or(0, |&len| 1 + len as usize);
        Program(&self.0[select_unpredictable(skips, first, 0)..])
    }

    #[inline(always)]
    pub fn holds(self, event: &Event) -> bool {
        for group in self.groups() {
            let mut all = true;
            for step in group.steps() {
                // A candidate mostly matches, so a quick step is not worth a branch to skip it.
                if step.header & QUICK != 0 {
                    all &= step.holds_quickly(event);
                } else {
                    all = all && step.holds(event);
                }
            }
            if all {
                return true;
            }
        }
        false
    }

    pub fn for_each_attribute(self, visit: &mut impl FnMut(Attribute)) {
        for step in self.groups().flat_map(Group::steps) {
            match step.demand() {
                Demand::Any(program) => program.for_each_attribute(visit),
                _ => visit(step.attribute()),
            }
        }
    }

    /// An expression that means the same as the one compiled.
    pub fn decompile(self, schema: &Schema) -> Expr {
        let all =
            |group: Group<'_>| Expr::all(group.steps().map(|s| s.decompile(schema)).collect());
        Expr::any(self.groups().map(all).collect())
    }
}

impl<'a> Group<'a> {
    #[inline]
    pub fn steps(self) -> impl Iterator<Item = Step<'a>> {
        let mut words = self.0;
        std::iter::from_fn(move || {
            let header = *words.first()?;
            let words = words.split_off(..1 + ((header >> 32) as usize).div_ceil(8))?;
            Some(Step { header, words })
        })
    }
}

impl<'a> Step<'a> {
    #[inline]
    pub fn attribute(self) -> Attribute {
        Attribute(self.header as u32 >> 8)
    }

    #[inline]
    pub fn negated(self) -> bool {
        self.header & NEGATED != 0
    }

    #[inline]
    fn len(self) -> usize {
        (self.header >> 32) as usize
    }

    #[inline]
    pub fn demand(self) -> Demand<'a> {
        let operand = Datum::new(&self.words[1..], self.len());
        let words = operand.words;
        match self.header & 15 {
            EQUAL => Demand::Equal(operand),
            EXISTS => Demand::Exists,
            SPAN => Demand::Between(Datum::new(words, 8), Datum::new(&words[1..], 8)),
            BETWEEN => Demand::Between(List(words).get(0), List(words).get(1)),
            IN => Demand::In(List(words)),
            LIKE => Demand::Like(operand.bytes()),
            MASK => Demand::Mask(words[0]),
            ANY => Demand::Any(Program(words)),
            order => Demand::Order(ORDERS[order as usize & 3], operand),
        }
    }

    /// Compares a single value with a constant, with no branch on the operator or the result.
    #[inline(always)]
    fn holds_quickly(self, event: &Event) -> bool {
        // For each opcode up to `SPAN`, whether it takes a value below, at and above the constant.
        const TAKES: [u8; 8] = [0b001, 0b011, 0b100, 0b110, 0b010, 0b111, 0b110, 0];
        let join = |high: u64, low: u64| {
            u128::from(u64::from_be(high)) << 64 | u128::from(u64::from_be(low))
        };
        let (opcode, len) = (self.header & 7, self.len());
        let word = |at: usize| {
            let word = self.words[(at + 1).min(self.words.len() - 1)];
            select_unpredictable(8 * at < len, word, 0)
        };
        let (held, is_present) = event.latest(self.attribute());
        let value = join(held.start.words[0], held.start.words[1]);
        let is_span = opcode == SPAN;
        let constant = join(word(0), select_unpredictable(is_span, 0, word(1)));
        let top = select_unpredictable(is_span, join(word(1), 0), u128::MAX);
        let side = u8::from(value >= constant) + u8::from(value > constant);
        let mut passes = (TAKES[opcode as usize] >> side & 1 == 1)
            & (value <= top)
            & ((opcode != EQUAL) | (held.start.len == len));
        if len > Short::MOST && passes && is_present {
            let rest = event.datum(held).words[2..].iter().zip(&self.words[3..]);
            passes = rest.fold(0, |differs, (a, b)| differs | (a ^ b)) == 0;
        }
        ((passes & is_present) != self.negated()) & (is_present | (opcode == EXISTS))
    }

    #[inline(never)]
    fn holds(self, event: &Event) -> bool {
        let demand = self.demand();
        if let Demand::Any(program) = demand {
            return program.holds(event);
        }
        let mut values = event.values(self.attribute()).peekable();
        if values.peek().is_none() {
            return self.negated() && matches!(demand, Demand::Exists);
        }
        values.any(|held| demand.passes(held, event.datum(held))) != self.negated()
    }

    fn decompile(self, schema: &Schema) -> Expr {
        let property = self.attribute().property();
        let constant = |datum: Datum<'_>| Constant::from(datum.value(schema[property].kind));
        let op = match self.demand() {
            Demand::Any(program) => return program.decompile(schema),
            Demand::Exists => Op::Exists,
            Demand::Equal(datum) => Op::Equal(constant(datum)),
            Demand::Order(order, datum) => Op::Order(order, constant(datum)),
            Demand::Between(low, high) => Op::Between(constant(low), constant(high)),
            Demand::In(list) => Op::In(list.iter().map(constant).collect()),
            Demand::Like(pattern) => Op::Like(like::decode(pattern)),
            Demand::Mask(mask) => Op::Mask(mask.cast_signed()),
        };
        let test = Expr::Test(Test { property, op });
        if self.negated() { test.negated() } else { test }
    }
}

impl Demand<'_> {
    #[inline]
    fn passes(self, held: &Held, value: Datum<'_>) -> bool {
        match self {
            Demand::Exists | Demand::Any(_) => true,
            Demand::Equal(constant) => value.equals(constant),
            Demand::Order(order, limit) => order.accepts(value.compare(limit)) && !held.is_nan,
            Demand::Between(low, high) => value.compare(low).is_ge() && value.compare(high).is_le(),
            Demand::In(list) => list.contains(value),
            Demand::Like(pattern) => like::matches(pattern, value.bytes()),
            Demand::Mask(mask) => datum::bits(value) & mask != 0,
        }
    }
}

impl<'a> List<'a> {
    pub fn iter(self) -> impl Iterator<Item = Datum<'a>> {
        self.places().iter().map(move |&place| self.at(place))
    }

    fn get(self, index: usize) -> Datum<'a> {
        self.at(self.places()[index])
    }

    fn contains(self, value: Datum<'_>) -> bool {
        let order = |&place: &u64| self.at(place).compare(value);
        self.places().binary_search_by(order).is_ok()
    }

    fn places(self) -> &'a [u64] {
        &self.0[1..=self.0[0] as usize]
    }

    fn at(self, place: u64) -> Datum<'a> {
        Datum::new(&self.0[place as u32 as usize..], (place >> 32) as usize)
    }
}

/// Appends the program for `expr` to `words`.
pub(super) fn compile(words: &mut Vec<u64>, expr: &Expr, schema: &Schema, compare: Compare) {
    let mut compiler = Compiler {
        words,
        schema,
        compare,
    };
    compiler.groups(expr.shape(false));
}

struct Compiler<'a> {
    words: &'a mut Vec<u64>,
    schema: &'a Schema,
    compare: Compare,
}

impl Compiler<'_> {
    fn groups(&mut self, shape: Shape<'_>) {
        match shape {
            Shape::Always(false) => {}
            Shape::Any(parts) => parts.iter().for_each(|part| self.groups(part)),
            _ => {
                let start = self.reserve();
                self.steps(shape);
                self.words[start] = (self.words.len() - start - 1) as u64;
            }
        }
    }

    fn steps(&mut self, shape: Shape<'_>) {
        match shape {
            Shape::Always(true) => {}
            Shape::All(parts) => parts.iter().for_each(|part| self.steps(part)),
            Shape::Clause(clause) => self.clause(clause),
            Shape::Always(false) | Shape::Any(_) => {
                let start = self.reserve();
                self.groups(shape);
                self.words[start] = ANY | high_half(8 * (self.words.len() - start - 1));
            }
        }
    }

    fn clause(&mut self, Clause { test, negated }: Clause<'_>) {
        let folds = self.compare == Compare::Sql && self.schema[test.property].kind == Type::String;
        let start = self.reserve();
        let (opcode, len) = match &test.op {
            Op::Exists => (EXISTS, 0),
            Op::Equal(constant) => (EQUAL, push(self.words, constant, folds)),
            Op::Order(order, limit) => (*order as u64, push(self.words, limit, folds)),
            Op::Between(low, high) => {
                if [low, high].map(|bound| push(self.words, bound, folds)) == [8, 8] {
                    (SPAN, 16)
                } else {
                    self.words.truncate(start + 1);
                    (BETWEEN, self.list(&[low, high], folds))
                }
            }
            Op::In(constants) => {
                let compare = self.compare;
                let order = |a: &Constant, b: &Constant| {
                    let order = compare.order(a.value(), b.value());
                    order.expect("constants have one type, and none is NaN")
                };
                let mut sorted: Vec<_> = constants.iter().collect();
                sorted.sort_by(|a, b| order(a, b));
                sorted.dedup_by(|a, b| order(a, b).is_eq());
                (IN, self.list(&sorted, folds))
            }
            Op::Like(pattern) => {
                let folded = folds.then(|| pattern.folded());
                let bytes = like::encode(folded.as_ref().unwrap_or(pattern));
                (LIKE, datum::push_bytes(self.words, &bytes))
            }
            Op::Mask(mask) => {
                self.words.push(mask.cast_unsigned());
                (MASK, 8)
            }
        };
        let attribute = u64::from(Attribute::new(test.property, folds).0);
        let negated = if negated { NEGATED } else { 0 };
        let property = &self.schema[test.property];
        let is_quick = match opcode {
            EXISTS => true,
            EQUAL => !property.many,
            // The order of long strings and of NaN needs more than two words.
            ..=SPAN => !property.many && !matches!(property.kind, Type::String | Type::Double),
            _ => false,
        };
        let quick = if is_quick { QUICK } else { 0 };
        self.words[start] = opcode | negated | quick | attribute << 8 | high_half(len);
    }

    fn list(&mut self, constants: &[&Constant], folds: bool) -> usize {
        let start = self.words.len();
        self.words.push(constants.len() as u64);
        self.words.resize(start + 1 + constants.len(), 0);
        for (index, constant) in constants.iter().enumerate() {
            let place = (self.words.len() - start) as u64;
            self.words[start + 1 + index] = place | high_half(push(self.words, constant, folds));
        }
        8 * (self.words.len() - start)
    }

    fn reserve(&mut self) -> usize {
        self.words.push(0);
        self.words.len() - 1
    }
}

fn push(words: &mut Vec<u64>, constant: &Constant, folds: bool) -> usize {
    match constant {
        Constant::Text(text) if folds => {
            datum::push_bytes(words, filter::folded(text).collect::<String>().as_bytes())
        }
        _ => datum::push_value(words, constant.value()),
    }
}

fn high_half(len: usize) -> u64 {
    u64::from(u32::try_from(len).expect("a filter is under 4 GiB")) << 32
}
