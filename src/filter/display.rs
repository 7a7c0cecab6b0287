//! Writes filters as text that parses back.

use std::fmt;

use super::{Constant, Expr, Filter, Op, Test, lex};
use crate::context::{Schema, Value};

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
        write_expr(f, &self.schema, &self.expr)
    }
}

impl fmt::Debug for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Filter({self}, {:?})", self.compare)
    }
}

fn write_expr(f: &mut fmt::Formatter<'_>, schema: &Schema, expr: &Expr) -> fmt::Result {
    let (lead, parts, joint) = match expr {
        Expr::Always(truth) => return write!(f, "{truth}"),
        Expr::Test(test) => return f.write_str(&test.spelling(schema, false, usize::MAX)),
        Expr::Not(inner) => match &**inner {
            Expr::Test(test) => return f.write_str(&test.spelling(schema, true, usize::MAX)),
            inner => ("not ", std::slice::from_ref(inner), ""),
        },
        Expr::And(parts) => ("", &parts[..], " and "),
        Expr::Or(parts) => ("", &parts[..], " or "),
    };
    for (index, part) in parts.iter().enumerate() {
        f.write_str(if index == 0 { lead } else { joint })?;
        // Brackets appear only where the source needed them, so the text nests no deeper.
        let bracketed = match part {
            Expr::Or(_) => true,
            Expr::And(_) => !matches!(expr, Expr::Or(_)),
            _ => false,
        };
        f.write_str(if bracketed { "(" } else { "" })?;
        write_expr(f, schema, part)?;
        f.write_str(if bracketed { ")" } else { "" })?;
    }
    Ok(())
}

impl Test {
    /// The test as text, with at most `listed` of the values after `in`.
    pub(super) fn spelling(&self, schema: &Schema, negated: bool, listed: usize) -> String {
        let name = quote_name(schema.key(self.property));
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
