//! The plain evaluator: the meaning of a filter, against which the index is tested.

use std::cmp::Ordering;

use super::text::folded;
use super::{Compare, Constant, Expr, Filter, Op, Test};
use crate::context::{Context, PropertyId, Schema, Value};

/// A filter and a context, brought together.
#[derive(Clone, Copy)]
pub(super) struct Evaluator<'a> {
    pub filter: &'a Filter,
    pub context: &'a Context<'a>,
}

impl Filter {
    pub(super) fn evaluator<'a>(&'a self, context: &'a Context<'a>) -> Evaluator<'a> {
        Evaluator {
            filter: self,
            context,
        }
    }
}

impl<'a> Evaluator<'a> {
    /// SQL's three-valued logic; `None` is unknown.
    pub fn truth(self, expr: &Expr) -> Option<bool> {
        match expr {
            Expr::Always(truth) => Some(*truth),
            Expr::Test(test) => self.test(test),
            Expr::Not(inner) => self.truth(inner).map(|truth| !truth),
            Expr::And(parts) => self.decided_by(false, parts),
            Expr::Or(parts) => self.decided_by(true, parts),
        }
    }

    /// The context's id for one of the filter's properties. The two may have different schemas.
    pub fn locate(self, property: PropertyId) -> Option<PropertyId> {
        counterpart(property, &self.filter.schema, self.context.schema())
    }

    pub fn promoted(self, property: PropertyId) -> impl Iterator<Item = Value<'a>> {
        let wanted = self.locate(property);
        let promoted = self.context.promoted();
        promoted.filter_map(move |(id, value)| (Some(id) == wanted).then_some(value))
    }

    fn decided_by(self, decisive: bool, parts: &[Expr]) -> Option<bool> {
        let mut result = Some(!decisive);
        for part in parts {
            match self.truth(part) {
                Some(truth) if truth == decisive => return Some(decisive),
                Some(_) => {}
                None => result = None,
            }
        }
        result
    }

    pub fn test(self, test: &Test) -> Option<bool> {
        let mut values = self.promoted(test.property).peekable();
        if values.peek().is_none() && test.op != Op::Exists {
            return None;
        }
        Some(values.any(|value| test.op.passes(value, self.filter.compare)))
    }
}

/// The property of `to` with the same namespace, name and type as `property` of `from`.
pub(crate) fn counterpart(property: PropertyId, from: &Schema, to: &Schema) -> Option<PropertyId> {
    if from.is(to) {
        return Some(property);
    }
    let wanted = &from[property];
    let id = to.get(&wanted.namespace, &wanted.name)?;
    (to[id].kind == wanted.kind).then_some(id)
}

impl Op {
    pub(super) fn passes(&self, value: Value<'_>, compare: Compare) -> bool {
        let order = |constant: &Constant| compare.order(value, constant.value());
        let equals = |constant: &Constant| order(constant) == Some(Ordering::Equal);
        match self {
            Op::Exists => true,
            Op::Equal(constant) => equals(constant),
            Op::In(constants) => constants.iter().any(equals),
            Op::Order(wanted, constant) => order(constant).is_some_and(|o| wanted.accepts(o)),
            Op::Between(low, high) => {
                order(low).is_some_and(Ordering::is_ge) && order(high).is_some_and(Ordering::is_le)
            }
            Op::Like(pattern) => value.as_str().is_some_and(|text| match compare {
                Compare::Exact => pattern.matches(text.chars()),
                Compare::Sql => pattern.folded().matches(folded(text)),
            }),
            Op::Mask(mask) => matches!(value, Value::Int(bits) if bits & mask != 0),
        }
    }
}

impl Compare {
    pub(crate) fn order(self, left: Value<'_>, right: Value<'_>) -> Option<Ordering> {
        match (self, left, right) {
            (Compare::Sql, Value::String(left), Value::String(right)) => {
                Some(folded(left).cmp(folded(right)))
            }
            _ => left.partial_cmp(&right),
        }
    }
}
