//! Why one clause fails.

use std::fmt;

use serde::Serialize;

use super::evaluate::Evaluator;
use super::{Clause, Compare, Constant, Op, quote_value};
use crate::context::{Entry, PropertyId, Value, system};
use crate::xml::Path;

/// One clause that failed. It displays as `clause: detail`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Miss {
    /// The clause, with any `not` around it moved inside and a long list cut short.
    pub clause: String,
    /// The key of the property that it tests; `None` for `false`.
    pub property: Option<String>,
    /// The kind of failure.
    pub reason: Reason,
    /// The values found, in canonical form: the property's own, or for
    /// [`Reason::OtherNamespace`] those in the other namespace.
    pub actual: Vec<String>,
    /// The reason and the values, as a sentence.
    pub detail: String,
    #[serde(skip)]
    pub(super) cost: u32,
}

/// The ways in which a clause fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reason {
    /// The value does not pass.
    Different,
    /// The value would pass but for its case or the white space around it.
    CaseOrSpaces,
    /// The value is the empty string.
    Empty,
    /// The message has no such value.
    Absent,
    /// The value is written but not promoted, so it does not route.
    NotPromoted,
    /// The property is absent, but one of the same name is promoted under another namespace, or
    /// the body has its node in another.
    OtherNamespace,
    /// The clause is `not exists`, and the property has a value.
    Present,
    /// The clause is `false`.
    Never,
}

/// Why a body gives a property no value.
pub(crate) enum Absence {
    /// Its path selects nothing.
    NoNode(Path),
    /// Its node is `xsi:nil`, or empty where that is no value.
    Blank(Path),
    /// Its path selects nothing, but the `loose` one, which ignores namespaces, has `values`.
    OtherNamespace {
        path: Path,
        loose: Path,
        values: Vec<String>,
    },
}

/// Looks up the reason, if it is known.
pub(super) type Absences<'a> = &'a dyn Fn(PropertyId) -> Option<&'a Absence>;

// What a failure adds to the distance. A slip hides a value that would pass.
const SLIP: u32 = 1;
const WRONG: u32 = 4;
const MISSING: u32 = 5;
const OTHER_TYPE: u32 = 12;
const HOPELESS: u32 = 1000;

impl Miss {
    pub(super) fn never() -> Miss {
        Miss {
            clause: "false".into(),
            property: None,
            reason: Reason::Never,
            actual: Vec::new(),
            detail: "no message matches this".into(),
            cost: HOPELESS,
        }
    }

    /// `clause` must have failed.
    pub(super) fn diagnose(
        evaluator: Evaluator<'_>,
        clause: Clause<'_>,
        absences: Absences<'_>,
    ) -> Miss {
        let schema = &evaluator.filter.schema;
        let case = Case {
            evaluator,
            clause,
            key: schema.key(clause.test.property),
        };
        let promoted: Vec<_> = evaluator.promoted(clause.test.property).collect();
        if promoted.is_empty() {
            case.unpromoted(absences)
        } else {
            case.promoted(&promoted)
        }
    }
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", visible(&self.clause), self.detail)
    }
}

struct Case<'a> {
    evaluator: Evaluator<'a>,
    clause: Clause<'a>,
    key: &'a str,
}

impl<'a> Case<'a> {
    fn promoted(&self, values: &[Value<'_>]) -> Miss {
        let Clause { test, negated } = self.clause;
        let key = self.key;
        let is = format!("{key} {}", state(values));
        let passes = |value: Value<'_>, compare| test.op.passes(value, compare);
        let (reason, cost, detail) = if self.clause.wants_absence() {
            (Reason::Present, WRONG, is)
        } else if negated && values.len() > 1 {
            let compare = self.evaluator.filter.compare;
            let excluded = values.iter().filter(|&&value| passes(value, compare));
            let excluded = list(&excluded.copied().collect::<Vec<_>>());
            let detail = format!("{is}, and none may be {excluded}");
            (Reason::Different, WRONG, detail)
        } else if let Some(slip) = values.iter().find_map(|value| self.slip(value.as_str()?)) {
            let detail = format!("{is}, which would match but for {slip}");
            (Reason::CaseOrSpaces, SLIP, detail)
        } else if values == [Value::String("")] {
            (Reason::Empty, WRONG, format!("{key} is empty"))
        } else if test.property == system::MESSAGE_TYPE && !negated {
            if self.names_root_of(values[0]) {
                let detail = format!("{is}: the same root element in another namespace");
                (Reason::Different, SLIP, detail)
            } else {
                (Reason::Different, OTHER_TYPE, is)
            }
        } else if self.orders_digits_as_text(values[0]) {
            let detail = format!(
                "{is}, and strings are ordered letter by letter; declare {key} as a number"
            );
            (Reason::Different, WRONG, detail)
        } else {
            (Reason::Different, WRONG, is)
        };
        self.miss(reason, cost, values, detail)
    }

    fn unpromoted(&self, absences: Absences<'_>) -> Miss {
        let Evaluator { filter, context } = self.evaluator;
        let (key, property) = (self.key, self.clause.test.property);
        let name = &filter.schema[property].name;
        let values_of = |entry: Entry<'_>| -> Vec<Value<'a>> {
            let values = context.get_all(entry.id);
            values.filter(|_| !entry.property.sensitive).collect()
        };

        let own = self.evaluator.locate(property);
        if let Some(written) = context.entries().find(|entry| Some(entry.id) == own) {
            let values = values_of(written);
            let mut detail = format!("{key} is written but not promoted");
            let (cost, outlook) = self.outlook(&values);
            if !values.is_empty() {
                detail += &format!("; it {}, which {outlook}", state(&values));
            }
            return self.miss(Reason::NotPromoted, cost, &values, detail);
        }

        let namesakes = context.entries().filter(|entry| {
            entry.promoted
                && entry.property.name == *name
                && entry.property.namespace != filter.schema[property].namespace
        });
        if let Some(namesake) = namesakes.min_by_key(|&entry| self.outlook(&values_of(entry)).0) {
            let values = values_of(namesake);
            let (cost, outlook) = self.outlook(&values);
            let detail = format!(
                "{key} is absent, but {}, in another namespace, {}, which {outlook}",
                namesake.key,
                state(&values)
            );
            return self.miss(Reason::OtherNamespace, cost, &values, detail);
        }

        let mut detail = format!("{key} is absent");
        match absences(property) {
            Some(Absence::NoNode(path)) => detail += &format!(" ({path} selects nothing)"),
            Some(Absence::Blank(path)) => detail += &format!(" ({path} is empty or nil)"),
            Some(Absence::OtherNamespace {
                path,
                loose,
                values,
            }) => {
                let (kind, zone) = (filter.schema[property].kind, filter.schema.zone());
                let values = values
                    .iter()
                    .map(|text| kind.parse(text, zone).unwrap_or(text.into()));
                let values: Vec<_> = values.collect();
                let (cost, outlook) = self.outlook(&values);
                detail += &format!(
                    " ({path} selects nothing), but {loose}, in another namespace, {}, which {outlook}",
                    state(&values)
                );
                return self.miss(Reason::OtherNamespace, cost, &values, detail);
            }
            None => {}
        }
        let mut fields = context.fields().map(|(field, _)| field);
        if let Some(field) = fields.find(|field| field.rsplit('.').next() == Some(name)) {
            detail += &format!("; {field} is only a distinguished field, and those never route");
        } else if self.clause.negated {
            detail += ", and an absent property fails `!=` and `not` too";
        }
        let cost = match property {
            system::MESSAGE_TYPE => OTHER_TYPE,
            _ => MISSING,
        };
        self.miss(Reason::Absent, cost, &[], detail)
    }

    /// How the clause would fare if `values` were the property's promoted values.
    fn outlook(&self, values: &[Value<'_>]) -> (u32, &'static str) {
        let Clause { test, negated } = self.clause;
        let compare = self.evaluator.filter.compare;
        if values.iter().any(|&value| test.op.passes(value, compare)) != negated {
            (SLIP, "would match")
        } else {
            (MISSING, "would not match either")
        }
    }

    /// What small difference keeps `text` from passing, if that is all.
    fn slip(&self, text: &str) -> Option<&'static str> {
        let op = &self.clause.test.op;
        if self.clause.negated || matches!(op, Op::Order(..) | Op::Between(..)) {
            return None;
        }
        let passes = |text: &str, compare| op.passes(text.into(), compare);
        let padded = self
            .constants()
            .filter(|&constant| constant != constant.trim());
        let padded: Vec<_> = padded.map(|constant| constant.trim().into()).collect();
        let passes_trimmed = |compare: Compare| {
            let equals = |&constant| compare.order(text.trim().into(), constant);
            passes(text.trim(), compare) || padded.iter().filter_map(equals).any(|o| o.is_eq())
        };
        if passes_trimmed(self.evaluator.filter.compare) {
            Some("white space")
        } else if text == text.trim() && passes(text, Compare::Sql) {
            Some("case")
        } else {
            passes_trimmed(Compare::Sql).then_some("case and white space")
        }
    }

    fn names_root_of(&self, message_type: Value<'_>) -> bool {
        let root = message_type.as_str().and_then(|t| t.rsplit('#').next());
        self.constants().any(|t| t.rsplit('#').next() == root)
    }

    fn orders_digits_as_text(&self, value: Value<'_>) -> bool {
        let number = |value: Value<'_>| {
            let number = value.as_str()?.trim().parse().ok()?;
            Some(Constant::Scalar(Value::Double(number)))
        };
        let as_numbers = || {
            let op = match &self.clause.test.op {
                Op::Order(order, limit) => Op::Order(*order, number(limit.value())?),
                Op::Between(low, high) => Op::Between(number(low.value())?, number(high.value())?),
                _ => return None,
            };
            Some(op.passes(number(value)?.value(), Compare::Exact))
        };
        as_numbers() == Some(!self.clause.negated)
    }

    /// The strings that the clause asks the property to equal.
    fn constants(&self) -> impl Iterator<Item = &'a str> {
        let constants = self.clause.test.op.choices().unwrap_or_default().iter();
        constants.filter_map(|constant| constant.value().as_str())
    }

    fn miss(&self, reason: Reason, cost: u32, values: &[Value<'_>], detail: String) -> Miss {
        Miss {
            clause: self.clause.summary(&self.evaluator.filter.schema),
            property: Some(self.key.into()),
            reason,
            actual: values.iter().map(Value::to_string).collect(),
            detail,
            cost,
        }
    }
}

fn state(values: &[Value<'_>]) -> String {
    let verb = if values.len() == 1 { "is" } else { "has" };
    format!("{verb} {}", list(values))
}

fn list(values: &[Value<'_>]) -> String {
    const VALUES: usize = 6;
    const LETTERS: usize = 256;
    let shown = values.iter().take(VALUES).map(|&value| {
        let quoted = quote_value(value);
        match quoted.char_indices().nth(LETTERS + 2) {
            Some((cut, _)) => visible(&quoted[..cut]) + "...",
            None => visible(&quoted),
        }
    });
    let mut text = shown.collect::<Vec<_>>().join(", ");
    if values.len() > VALUES {
        text += &format!(" and {} more", values.len() - VALUES);
    }
    text
}

/// Spells out what the eye would miss or a terminal would obey, such as a no-break space.
fn visible(text: &str) -> String {
    let mut shown = String::new();
    for letter in text.chars() {
        if letter.is_alphanumeric() || matches!(letter, '\'' | '"' | '\\') {
            shown.push(letter);
        } else {
            shown.extend(letter.escape_debug());
        }
    }
    shown
}
