//! Finds filters that no message can match.

use std::cmp::Ordering;
use std::fmt;

use super::{Clause, Compare, Filter, Op, Order, Shape};
use crate::context::{PropertyId, Type, Value};

/// Why no message can match a filter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NeverMatches {
    reasons: Vec<String>,
}

impl fmt::Display for NeverMatches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reasons.join("; "))
    }
}

impl std::error::Error for NeverMatches {}

impl Filter {
    /// Looks for a proof that no message can match: clauses that contradict each other, or that
    /// need a property for which `is_promoted` is false.
    ///
    /// An error is certain. `Ok` only means that no proof was found in a bounded search.
    ///
    /// ```
    /// # use sortyard::context::{Property, Schema, Type};
    /// # use sortyard::filter::{Compare, Filter};
    /// let schema = Schema::new([Property::new("Total", Type::Decimal)])?;
    /// let filter = Filter::parse("Total > 100 and Total < 50", &schema, Compare::Exact)?;
    /// assert_eq!(
    ///     filter.can_match(|_| true).unwrap_err().to_string(),
    ///     "`Total > 100` and `Total < 50` cannot both hold"
    /// );
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn can_match(&self, is_promoted: impl Fn(PropertyId) -> bool) -> Result<(), NeverMatches> {
        let mut search = Search {
            filter: self,
            is_promoted: &is_promoted,
            steps: 200_000,
            reasons: Vec::new(),
        };
        if search.refutes(self.expr.shape(false), Vec::new(), Vec::new(), 0) {
            Err(NeverMatches {
                reasons: search.reasons,
            })
        } else {
            Ok(())
        }
    }
}

/// The most reasons that are given, where each alternative has its own.
const REASONS: usize = 4;
/// The most `or`s that the search takes an alternative of at once.
const CHOICES: usize = 32;

struct Search<'a> {
    filter: &'a Filter,
    is_promoted: &'a dyn Fn(PropertyId) -> bool,
    /// The work left before the search gives up, since the question is NP-hard.
    steps: usize,
    reasons: Vec<String>,
}

impl<'a> Search<'a> {
    /// Whether `shape`, all of `clauses` and one alternative of each of `choices` cannot all hold.
    fn refutes(
        &mut self,
        shape: Shape<'a>,
        mut clauses: Vec<Clause<'a>>,
        mut choices: Vec<Shape<'a>>,
        depth: usize,
    ) -> bool {
        let mut pending = vec![shape];
        while let Some(shape) = pending.pop() {
            match shape {
                Shape::Always(true) => {}
                Shape::Always(false) => return self.because("`false` never holds".into()),
                Shape::Clause(clause) => clauses.push(clause),
                Shape::All(parts) => pending.extend(parts.iter().rev()),
                Shape::Any(_) => choices.push(shape),
            }
        }
        if depth > CHOICES || !self.spend(clauses.len() + choices.len()) {
            return false;
        }
        clauses.sort_by_key(|clause| clause.test.property);
        let mut by_property = clauses.chunk_by(|a, b| a.test.property == b.test.property);
        if let Some(reason) = by_property.find_map(|clauses| self.objection(clauses)) {
            return self.because(reason);
        }
        let Some(Shape::Any(parts)) = choices.pop() else {
            return false;
        };
        let mut alternatives = parts.iter();
        alternatives.all(|part| self.refutes(part, clauses.clone(), choices.clone(), depth + 1))
    }

    fn because(&mut self, reason: String) -> bool {
        if self.reasons.len() < REASONS && !self.reasons.contains(&reason) {
            self.reasons.push(reason);
        }
        true
    }

    fn spend(&mut self, steps: usize) -> bool {
        self.steps = self.steps.saturating_sub(steps);
        self.steps > 0
    }

    /// Why the clauses, which test one property, cannot all hold.
    fn objection(&mut self, clauses: &[Clause<'a>]) -> Option<String> {
        let (schema, id) = (&self.filter.schema, clauses[0].test.property);
        let key = schema.key(id);
        let quote = |clause: &Clause<'_>| format!("`{}`", clause.summary(schema));
        let needs_value = clauses.iter().find(|clause| !clause.wants_absence())?;
        if !(self.is_promoted)(id) {
            let clause = quote(needs_value);
            return Some(format!("{clause} cannot hold, as nothing promotes {key}"));
        }
        if !self.conflict(clauses) {
            return None;
        }
        // Drop each clause that the conflict does not need.
        let mut needed = clauses.to_vec();
        for index in (0..needed.len()).rev() {
            let clause = needed.remove(index);
            if needed.is_empty() || !self.conflict(&needed) {
                needed.insert(index, clause);
            }
        }
        let is_choice = |clause: &Clause<'_>| !clause.negated && clause.test.op.choices().is_some();
        let hint = if needed.iter().all(is_choice) {
            format!(", as {key} has one value; did you mean `or`?")
        } else {
            String::new()
        };
        Some(match &needed.iter().map(quote).collect::<Vec<_>>()[..] {
            [only] => format!("no value passes {only}"),
            [first, second] => format!("{first} and {second} cannot both hold{hint}"),
            all => format!("{} cannot all hold", all.join(", ")),
        })
    }

    fn conflict(&mut self, clauses: &[Clause<'a>]) -> bool {
        if clauses.iter().any(|clause| clause.wants_absence()) {
            return !clauses.iter().all(|clause| clause.wants_absence());
        }
        if !self.filter.schema[clauses[0].test.property].many {
            return self.no_value_passes(clauses);
        }
        // Each positive clause may be met by a value of its own, but all values face the negated.
        let (negated, positive): (Vec<_>, Vec<_>) = clauses.iter().partition(|c| c.negated);
        (!negated.is_empty() && self.no_value_passes(&negated))
            || positive
                .into_iter()
                .any(|clause| self.no_value_passes(&[&negated[..], &[clause]].concat()))
    }

    fn no_value_passes(&mut self, clauses: &[Clause<'a>]) -> bool {
        if !self.spend(clauses.len() * clauses.len()) {
            return false;
        }
        let compare = self.filter.compare;
        let kind = self.filter.schema[clauses[0].test.property].kind;
        let positive = clauses.iter().filter(|clause| !clause.negated);
        let positive = positive.map(|clause| &clause.test.op);
        let choices = positive.filter_map(Op::choices);
        let candidates = match choices.min_by_key(|choices| choices.len()) {
            Some(choices) => Some(choices.iter().map(|constant| constant.value()).collect()),
            None if kind == Type::Bool => Some(vec![false.into(), true.into()]),
            None => within_bounds(clauses, kind, compare),
        };
        let Some(candidates) = candidates else {
            return opposed(clauses, compare);
        };
        let size = |clause: &Clause<'_>| clause.test.op.choices().map_or(1, <[_]>::len);
        // Comparing with one item of a list is far less work than a step elsewhere.
        let work = clauses.iter().map(size).sum::<usize>().div_ceil(64);
        candidates.into_iter().all(|value| {
            let fails = |c: &Clause<'_>| c.test.op.passes(value, compare) == c.negated;
            self.spend(work) && clauses.iter().any(fails)
        })
    }
}

/// Every value between the clauses' lower and upper bounds, if those are few.
fn within_bounds<'a>(
    clauses: &[Clause<'a>],
    kind: Type,
    compare: Compare,
) -> Option<Vec<Value<'a>>> {
    let (mut lows, mut highs) = (Vec::new(), Vec::new());
    for clause in clauses {
        match (&clause.test.op, clause.negated) {
            (Op::Between(low, high), false) => {
                lows.push(low.value());
                highs.push(high.value());
            }
            (Op::Order(order, limit), negated) => {
                let is_upper = matches!(order, Order::Less | Order::AtMost) != negated;
                if is_upper { &mut highs } else { &mut lows }.push(limit.value());
            }
            _ => {}
        }
    }
    let order = |a: &Value<'_>, b: &Value<'_>| compare.order(*a, *b).unwrap_or(Ordering::Equal);
    let low = lows.into_iter().max_by(order)?;
    let high = highs.into_iter().min_by(order)?;
    let mut values = match (low, high) {
        _ if order(&low, &high).is_ge() => vec![low],
        (Value::Int(low), Value::Int(high)) if high.abs_diff(low) < 16 => {
            (low..=high).map(Value::Int).collect()
        }
        (Value::Date(first), Value::Date(last)) if first.tomorrow().ok() == Some(last) => {
            vec![low, high]
        }
        _ => return None,
    };
    // NaN lies within no bounds, and so passes every negated one.
    values.extend((kind == Type::Double).then_some(Value::Double(f64::NAN)));
    Some(values)
}

/// Whether some clause rules out another, whatever the value.
fn opposed(clauses: &[Clause<'_>], compare: Compare) -> bool {
    let cleared = clauses.iter().fold(0, |bits, clause| match clause.test.op {
        Op::Mask(mask) if clause.negated => bits | mask,
        _ => bits,
    });
    let prefix = |clause: &Clause<'_>| -> Vec<char> {
        match (&clause.test.op, clause.negated, compare) {
            (Op::Like(pattern), false, Compare::Exact) => pattern.prefix().collect(),
            (Op::Like(pattern), false, Compare::Sql) => pattern.folded().prefix().collect(),
            _ => Vec::new(),
        }
    };
    let prefixes: Vec<_> = clauses.iter().map(prefix).collect();
    let longest = prefixes.iter().max_by_key(|prefix| prefix.len());
    longest.is_some_and(|longest| prefixes.iter().any(|prefix| !longest.starts_with(prefix)))
        || clauses
            .iter()
            .filter(|clause| !clause.negated)
            .any(|clause| {
                matches!(clause.test.op, Op::Mask(mask) if mask & !cleared == 0)
                    || clauses.iter().any(|c| c.negated && c.test == clause.test)
            })
}
