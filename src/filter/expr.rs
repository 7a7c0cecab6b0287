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
    pub fn negated(self) -> Expr {
        Expr::Not(Box::new(self))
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
