//! Why a filter does not match a context.

use std::fmt;

use super::evaluate::Evaluator;
use super::miss::Absences;
use super::{Filter, Miss, Shape};
use crate::context::Context;

/// Which clauses of a filter failed for one context, and why. It never holds a sensitive value.
///
/// It displays a line for each failed clause, with the alternatives of an `or` nearest first.
///
/// ```
/// use sortyard::context::{Context, Property, Schema, Type};
/// use sortyard::filter::{Compare, Filter, Reason};
///
/// let schema = Schema::new([Property::new("Total", Type::Decimal)])?;
/// let filter = Filter::parse("Total > 100", &schema, Compare::Exact)?;
/// let mut context = Context::new(&schema);
/// context.promote("Total", "99.50")?;
///
/// let explanation = filter.explain(&context);
/// assert_eq!(explanation.to_string(), "Total > 100: Total is 99.5");
/// assert_eq!(explanation.misses()[0].reason, Reason::Different);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Explanation(Findings);

/// How one `and` fared.
#[derive(Clone, Debug, Default)]
struct Findings {
    failures: Vec<Failure>,
    /// What it would take to mend the failures, by the nearest alternative of each `or`.
    cost: u32,
    /// How many clauses held along the same way.
    held: u32,
}

#[derive(Clone, Debug)]
enum Failure {
    Clause(Miss),
    /// Every alternative of an `or`, nearest first.
    Alternatives(Vec<Findings>),
}

/// The most alternatives of one `or` that are displayed.
const SHOWN: usize = 5;

impl Filter {
    /// Says which clauses fail for `context`, and why.
    pub fn explain(&self, context: &Context<'_>) -> Explanation {
        self.explain_with(context, &|_| None)
    }

    /// As [`Filter::explain`], by one who can tell why a body gave a property no value.
    pub(crate) fn explain_with(
        &self,
        context: &Context<'_>,
        absences: Absences<'_>,
    ) -> Explanation {
        let shape = self.expr.shape(false);
        Explanation(Findings::of(self.evaluator(context), absences, shape))
    }
}

impl Explanation {
    /// Whether the filter matches, so that there is nothing to explain.
    pub fn is_match(&self) -> bool {
        self.0.failures.is_empty()
    }

    /// Zero for a match, and smaller the nearer the miss. Sort by it; its scale means nothing.
    ///
    /// A value that is there but for a slip (case, spaces, a namespace, not being promoted) is
    /// nearest, and another message type is farthest. Among equals, more clauses that hold is nearer.
    pub fn distance(&self) -> u32 {
        self.0.distance()
    }

    /// The clauses to mend for a match, taking the nearest alternative of each `or`.
    pub fn misses(&self) -> Vec<&Miss> {
        self.0.misses(1)
    }

    /// The failed clauses of every alternative, in the order displayed.
    pub fn all_misses(&self) -> Vec<&Miss> {
        self.0.misses(usize::MAX)
    }
}

impl Findings {
    fn of(evaluator: Evaluator<'_>, absences: Absences<'_>, shape: Shape<'_>) -> Findings {
        let mut findings = Findings::default();
        findings.add(evaluator, absences, shape);
        findings
    }

    fn add(&mut self, evaluator: Evaluator<'_>, absences: Absences<'_>, shape: Shape<'_>) {
        match shape {
            Shape::Always(true) => {}
            Shape::Always(false) => self.fail(Miss::never()),
            Shape::Clause(clause) if evaluator.test(clause.test) == Some(!clause.negated) => {
                self.held += 1;
            }
            Shape::Clause(clause) => self.fail(Miss::diagnose(evaluator, clause, absences)),
            Shape::All(parts) => parts
                .iter()
                .for_each(|part| self.add(evaluator, absences, part)),
            Shape::Any(parts) => {
                let alternatives = parts
                    .iter()
                    .map(|part| Findings::of(evaluator, absences, part));
                let mut alternatives: Vec<_> = alternatives.collect();
                alternatives.sort_by_key(Findings::distance);
                let nearest = &alternatives[0];
                self.held += nearest.held;
                self.cost = self.cost.saturating_add(nearest.cost);
                if !nearest.failures.is_empty() {
                    self.failures.push(Failure::Alternatives(alternatives));
                }
            }
        }
    }

    fn fail(&mut self, miss: Miss) {
        self.cost = self.cost.saturating_add(miss.cost);
        self.failures.push(Failure::Clause(miss));
    }

    fn distance(&self) -> u32 {
        const HELD: u32 = 16;
        let credit = self.held.min(HELD - 1);
        self.cost.saturating_mul(HELD).saturating_sub(credit)
    }

    fn misses(&self, followed: usize) -> Vec<&Miss> {
        let mut misses = Vec::new();
        for failure in &self.failures {
            match failure {
                Failure::Clause(miss) => misses.push(miss),
                Failure::Alternatives(alternatives) => {
                    let alternatives = alternatives.iter().take(followed);
                    misses.extend(alternatives.flat_map(|findings| findings.misses(followed)));
                }
            }
        }
        misses
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for failure in &self.failures {
            match failure {
                Failure::Clause(miss) => lines.push(miss.to_string()),
                Failure::Alternatives(alternatives) => {
                    for (index, findings) in alternatives.iter().take(SHOWN).enumerate() {
                        let lead = if index == 0 { "either" } else { "or" };
                        let leads = std::iter::once(lead).chain(std::iter::repeat(""));
                        let own = leads.zip(findings.lines());
                        lines.extend(own.map(|(lead, line)| format!("{lead:>6} {line}")));
                    }
                    if alternatives.len() > SHOWN {
                        let more = alternatives.len() - SHOWN;
                        lines.push(format!("    or {more} more, none nearer"));
                    }
                }
            }
        }
        lines
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_match() {
            return f.write_str("the filter matches");
        }
        f.write_str(&self.0.lines().join("\n"))
    }
}
