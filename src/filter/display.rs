//! Writes filters as text that parses back.

use std::fmt;

use super::{Clause, Constant, Expr, Filter, Op, Test, lex};
use crate::context::{PropertyId, Schema, Value};

const KEYWORDS: [&str; 10] = [
    "and", "or", "not", "exists", "true", "false", "in", "between", "like", "escape",
];

/// A property's name as a filter writes it: in double quotes, unless it is a plain word.
///
/// ```
/// use sortyard::filter::quote_name;
///
/// assert_eq!(quote_name("BTS.MessageType"), "BTS.MessageType");
/// assert_eq!(quote_name("urn:shop#Total"), "\"urn:shop#Total\"");
/// ```
pub fn quote_name(name: &str) -> String {
    let is_word = name.starts_with(lex::starts_word) && name.chars().all(lex::continues_word);
    if is_word && !KEYWORDS.iter().any(|word| word.eq_ignore_ascii_case(name)) {
        name.into()
    } else {
        format!("\"{}\"", name.replace('"', "\"\""))
    }
}

/// A value as a filter writes it. Whatever a string holds, it stays one string.
///
/// ```
/// use sortyard::filter::quote_value;
///
/// assert_eq!(quote_value("O'Neil".into()), "'O''Neil'");
/// assert_eq!(quote_value(42.into()), "42");
/// ```
pub fn quote_value(value: Value<'_>) -> String {
    match value {
        Value::String(text) => format!("'{}'", text.replace('\'', "''")),
        Value::Date(_) | Value::Time(_) | Value::DateTime(_) => format!("'{value}'"),
        Value::Double(number) if number == 0.0 || (1e-6..1e15).contains(&number.abs()) => {
            number.to_string()
        }
        _ => value.to_string(),
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&spelling(&self.expr, &|id| self.schema.key(id).into()))
    }
}

impl fmt::Debug for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Filter({self}, {:?})", self.compare)
    }
}

/// The expression as text, with each property under the name that `key` gives it.
pub(super) fn spelling(expr: &Expr, key: &dyn Fn(PropertyId) -> String) -> String {
    let whole = |test: &Test, negated| test.spelling(&key(test.property), negated, usize::MAX);
    // Brackets appear only where the source needed them, so the text nests no deeper.
    let operand = |part: &Expr| match (expr, part) {
        (Expr::Or(_), Expr::And(_)) => spelling(part, key),
        (_, Expr::And(_) | Expr::Or(_)) => format!("({})", spelling(part, key)),
        _ => spelling(part, key),
    };
    let joined = |parts: &[Expr], joint| parts.iter().map(operand).collect::<Vec<_>>().join(joint);
    match expr {
        Expr::Always(truth) => truth.to_string(),
        Expr::Test(test) => whole(test, false),
        Expr::Not(inner) => match &**inner {
            Expr::Test(test) => whole(test, true),
            inner => format!("not {}", operand(inner)),
        },
        Expr::And(parts) => joined(parts, " and "),
        Expr::Or(parts) => joined(parts, " or "),
    }
}

impl Clause<'_> {
    /// The clause for a report, where a long list would bury the point.
    pub(super) fn summary(self, schema: &Schema) -> String {
        let key = schema.key(self.test.property);
        self.test.spelling(key, self.negated, 8)
    }
}

impl Test {
    /// The test as text, with at most `listed` of the values after `in`.
    fn spelling(&self, key: &str, negated: bool, listed: usize) -> String {
        let name = quote_name(key);
        let not = if negated { "not " } else { "" };
        let quote = |constant: &Constant| quote_value(constant.value());
        match &self.op {
            Op::Exists => format!("{not}exists {name}"),
            Op::Equal(constant) if negated => format!("{name} != {}", quote(constant)),
            Op::Equal(constant) => format!("{name} == {}", quote(constant)),
            Op::In(constants) => {
                let mut list: Vec<_> = constants.iter().take(listed).map(quote).collect();
                if constants.len() > listed {
                    list.push(format!("and {} more", constants.len() - listed));
                }
                format!("{name} {not}in ({})", list.join(", "))
            }
            Op::Order(order, constant) => {
                format!("{not}{name} {} {}", order.symbol(), quote(constant))
            }
            Op::Between(low, high) => {
                format!("{name} {not}between {} and {}", quote(low), quote(high))
            }
            Op::Like(pattern) => {
                let (text, escape) = pattern.spelling();
                let escape = escape.map_or(String::new(), |letter| format!(" escape '{letter}'"));
                format!("{name} {not}like {}{escape}", quote_value((&text).into()))
            }
            Op::Mask(mask) => format!("{not}{name} & {mask}"),
        }
    }
}
