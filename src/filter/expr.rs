//! A filter's syntax tree.

use std::cmp::Ordering;

use super::pattern::Pattern;
use crate::context::{PropertyId, Value};

/// `P != x`, `not in`, `not like` and `not between` are a `Not` around the positive test.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Expr {
    Always(bool),
    Test(Test),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
}

impl Expr {
    pub fn all(parts: Vec<Expr>) -> Expr {
        Expr::joined(parts, true, Expr::And)
    }

    pub fn any(parts: Vec<Expr>) -> Expr {
        Expr::joined(parts, false, Expr::Or)
    }

    fn joined(mut parts: Vec<Expr>, if_none: bool, join: fn(Vec<Expr>) -> Expr) -> Expr {
        match parts.len() {
            0 | 1 => parts.pop().unwrap_or(Expr::Always(if_none)),
            _ => join(parts),
        }
    }

    pub fn negated(self) -> Expr {
        Expr::Not(Box::new(self))
    }

    /// The expression, or its negation, with `not` pushed down to the tests. De Morgan's laws hold
    /// in three-valued logic too, so from here on only "holds" and "does not" remain.
    pub fn shape(&self, negated: bool) -> Shape<'_> {
        match (self, negated) {
            (Expr::Always(truth), _) => Shape::Always(*truth != negated),
            (Expr::Test(test), _) => Shape::Clause(Clause { test, negated }),
            (Expr::Not(inner), _) => inner.shape(!negated),
            (Expr::And(parts), false) | (Expr::Or(parts), true) => {
                Shape::All(Parts(parts, negated))
            }
            (Expr::Or(parts), false) | (Expr::And(parts), true) => {
                Shape::Any(Parts(parts, negated))
            }
        }
    }

    pub fn for_each_test<'a>(&'a self, visit: &mut impl FnMut(&'a Test)) {
        match self {
            Expr::Always(_) => {}
            Expr::Test(test) => visit(test),
            Expr::Not(inner) => inner.for_each_test(visit),
            Expr::And(parts) | Expr::Or(parts) => {
                parts.iter().for_each(|part| part.for_each_test(visit));
            }
        }
    }
}

/// See [`Expr::shape`].
#[derive(Clone, Copy)]
pub(crate) enum Shape<'a> {
    Always(bool),
    Clause(Clause<'a>),
    All(Parts<'a>),
    Any(Parts<'a>),
}

#[derive(Clone, Copy)]
pub(crate) struct Parts<'a>(&'a [Expr], bool);

impl<'a> Parts<'a> {
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Shape<'a>> {
        self.0.iter().map(move |part| part.shape(self.1))
    }
}

/// A test that some value must pass, or if negated, that none may.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Clause<'a> {
    pub test: &'a Test,
    pub negated: bool,
}

impl Clause<'_> {
    /// Whether this is `not exists`, the one clause that holds for a property with no value.
    pub fn wants_absence(self) -> bool {
        self.negated && self.test.op == Op::Exists
    }
}

/// A test of one property. Its constants have the property's type, and none is NaN.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Test {
    pub property: PropertyId,
    pub op: Op,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Op {
    Exists,
    Equal(Constant),
    In(Vec<Constant>),
    Order(Order, Constant),
    Between(Constant, Constant),
    Like(Pattern),
    Mask(i64),
}

impl Op {
    /// The only values that pass, for `==` and `in`.
    pub fn choices(&self) -> Option<&[Constant]> {
        match self {
            Op::Equal(constant) => Some(std::slice::from_ref(constant)),
            Op::In(constants) => Some(constants),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Order {
    /// Whether a value that compares so with the constant passes.
    pub fn accepts(self, ordering: Ordering) -> bool {
        match self {
            Order::Less => ordering.is_lt(),
            Order::AtMost => ordering.is_le(),
            Order::Greater => ordering.is_gt(),
            Order::AtLeast => ordering.is_ge(),
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Order::Less => "<",
            Order::AtMost => "<=",
            Order::Greater => ">",
            Order::AtLeast => ">=",
        }
    }
}

/// A value that owns its text.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Constant {
    Text(Box<str>),
    Scalar(Value<'static>),
}

impl Constant {
    pub fn value(&self) -> Value<'_> {
        match self {
            Constant::Text(text) => Value::String(text),
            Constant::Scalar(value) => *value,
        }
    }
}

impl From<Value<'_>> for Constant {
    fn from(value: Value<'_>) -> Self {
        value
            .scalar()
            .map_or_else(|text| Constant::Text(text.into()), Constant::Scalar)
    }
}
