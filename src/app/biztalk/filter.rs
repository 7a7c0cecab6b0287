//! BizTalk's filters, an OR of ANDs, as text in the filter language.

use jiff::civil::{DateTime, Time};
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use roxmltree::Node;
use rust_decimal::{Decimal, RoundingStrategy};

use super::Notes;
use super::node::Tag;
use super::properties::Properties;
use super::transports::http_address;
use crate::app::{Located, Origin, Problem};
use crate::context::Type;
use crate::filter::{quote_name, quote_value};

/// The operators in the order of their codes in a binding file, with their names in an orchestration.
pub(super) const OPERATORS: [(&str, &str); 8] = [
    ("==", "Equals"),
    ("<", "LessThan"),
    ("<=", "LessThanEqualTo"),
    (">", "GreaterThan"),
    (">=", "GreaterThanEqualTo"),
    ("!=", "NotEquals"),
    ("exists", "Exists"),
    ("&", "BitwiseAnd"),
];

/// One test of a filter.
pub(super) struct Statement {
    pub property: String,
    pub operator: &'static str,
    pub value: Option<String>,
}

impl Statement {
    pub fn equals(property: &str, value: &str) -> Statement {
        Statement {
            property: property.to_owned(),
            operator: "==",
            value: Some(value.to_owned()),
        }
    }
}

/// The filter of a send port or group, which `owner` describes. One with no statement is none.
pub(super) fn of_binding(
    port: Tag,
    owner: &str,
    properties: &mut Properties,
    notes: &mut Notes,
) -> Result<Option<Located>, Problem> {
    let Some(holder) = port.child("Filter") else {
        return Ok(None);
    };
    let groups = holder
        .embedded(groups)
        .map_err(|problem| problem.message)
        .and_then(Option::transpose);
    let text = groups.and_then(|groups| {
        translate(
            &groups.unwrap_or_default(),
            &holder.origin(),
            properties,
            notes,
        )
    });
    match text {
        Ok(text) => {
            Ok(Some(Located::new(text, holder.origin())).filter(|text: &Located| !text.is_empty()))
        }
        Err(reason) => Err(holder.source.error(
            holder.node,
            format!("the filter of {owner} cannot be read: {reason}"),
        )),
    }
}

fn groups(root: Node) -> Result<Vec<Vec<Statement>>, String> {
    let elements = |parent: Node<'_, '_>, name: &str| -> Result<(), String> {
        match parent
            .children()
            .find(|child| child.is_element() && !child.has_tag_name(name))
        {
            Some(other) => Err(format!(
                "it has <{}> where <{name}> belongs",
                other.tag_name().name()
            )),
            None => Ok(()),
        }
    };
    let filter = root
        .first_element_child()
        .filter(|child| child.has_tag_name("Filter"))
        .unwrap_or(root);
    elements(filter, "Group")?;
    let read = |group: Node| {
        elements(group, "Statement")?;
        group
            .children()
            .filter(Node::is_element)
            .map(statement)
            .collect()
    };
    filter
        .children()
        .filter(Node::is_element)
        .map(read)
        .collect()
}

fn statement(node: Node) -> Result<Statement, String> {
    let property = node.attribute("Property").unwrap_or("").trim();
    let code = node.attribute("Operator").unwrap_or("").trim();
    let operator = code
        .parse()
        .ok()
        .and_then(|code: usize| OPERATORS.get(code));
    let (operator, _) =
        operator.ok_or_else(|| format!("`{code}` is not the code of an operator"))?;
    Ok(Statement {
        property: property.to_owned(),
        operator,
        value: node.attribute("Value").map(str::to_owned),
    })
}

/// The text of a filter; empty if no group has a statement.
pub(super) fn translate(
    groups: &[Vec<Statement>],
    at: &Origin,
    properties: &mut Properties,
    notes: &mut Notes,
) -> Result<String, String> {
    let groups: Vec<_> = groups.iter().filter(|group| !group.is_empty()).collect();
    let mut texts = Vec::new();
    for group in &groups {
        let tests = group
            .iter()
            .map(|statement| test(statement, at, properties, notes));
        let text = tests.collect::<Result<Vec<_>, _>>()?.join(" and ");
        texts.push(if groups.len() > 1 && group.len() > 1 {
            format!("({text})")
        } else {
            text
        });
    }
    Ok(texts.join(" or "))
}

fn test(
    statement: &Statement,
    at: &Origin,
    properties: &mut Properties,
    notes: &mut Notes,
) -> Result<String, String> {
    let Statement {
        property,
        operator,
        value,
    } = statement;
    if property.is_empty() {
        return Err("a statement names no property".to_owned());
    }
    let (name, kind) = properties.resolve(property, at, notes)?;
    let name = quote_name(&name);
    if *operator == "exists" {
        return Ok(format!("exists {name}"));
    }
    let value = value
        .as_ref()
        .ok_or_else(|| format!("`{property}` is compared with nothing"))?;
    if kind == Type::String && (value.contains("${") || value.contains("$(")) {
        notes.warn(
            at.clone(),
            format!("`{value}` looks like a placeholder, but is compared as it stands"),
        );
    } else if kind == Type::String && value.starts_with(' ') && !value.trim().is_empty() {
        notes.warn(
            at.clone(),
            format!("`{value}` starts with a space, which a value must have too in order to match"),
        );
    }
    let value = if property.ends_with(".InboundTransportLocation") {
        &http_address(value)
    } else {
        value
    };
    let constant =
        constant(value, kind).map_err(|reason| format!("in the test of `{property}`, {reason}"))?;
    Ok(format!("{name} {operator} {constant}"))
}

/// A constant as .NET would read it for a property of this type.
fn constant(text: &str, kind: Type) -> Result<String, String> {
    let trimmed = text.trim();
    let lexical = match kind {
        Type::String => return Ok(quote_value(text.into())),
        Type::Bool => trimmed.to_ascii_lowercase(),
        Type::Int => match trimmed.parse::<Decimal>() {
            Ok(number) => number
                .round_dp_with_strategy(0, RoundingStrategy::MidpointAwayFromZero)
                .to_string(),
            Err(_) => trimmed.to_owned(),
        },
        Type::Date | Type::Time | Type::DateTime
            if kind.parse(trimmed, &TimeZone::UTC).is_err() =>
        {
            dotnet_moment(trimmed, kind)?.unwrap_or_else(|| trimmed.to_owned())
        }
        _ => trimmed.to_owned(),
    };
    let value = kind
        .parse(&lexical, &TimeZone::UTC)
        .map_err(|error| error.to_string())?;
    // A datetime stays as text, so that one with no zone is placed in the app's.
    Ok(quote_value(if kind == Type::DateTime {
        lexical.as_str().into()
    } else {
        value
    }))
}

/// Rewrites a date or time from one of .NET's common formats into XML Schema's.
fn dotnet_moment(text: &str, kind: Type) -> Result<Option<String>, String> {
    const DATES: [&str; 9] = [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%m/%d/%Y",
        "%d/%m/%Y",
        "%d.%m.%Y",
        "%B %d, %Y",
        "%A, %B %d, %Y",
        "%d %B %Y",
        "%d %b %Y",
    ];
    const TIMES: [&str; 6] = [
        "",
        "T%H:%M:%S%.f",
        " %H:%M:%S%.f",
        " %H:%M",
        " %I:%M:%S %p",
        " %I:%M %p",
    ];
    let dates = DATES.iter().chain((kind == Type::Time).then_some(&""));
    let formats = dates.flat_map(|date| TIMES.map(|time| format!("{date}{time}")));
    let readings = formats.filter_map(|format| {
        let parsed = strtime::parse(format.trim(), text).ok()?;
        let time = parsed.to_time().unwrap_or(Time::midnight());
        if kind == Type::Time {
            return Some(time.to_string());
        }
        // A year of two digits could be of either century.
        let date = parsed.to_date().ok().filter(|date| date.year() > 99)?;
        match kind {
            Type::Date => (time == Time::midnight()).then(|| date.to_string()),
            _ => Some(DateTime::from_parts(date, time).to_string()),
        }
    });
    let mut readings: Vec<String> = readings.collect();
    readings.dedup();
    match &readings[..] {
        [first, second, ..] => Err(format!(
            "`{text}` is {first} or {second}, depending on the server's culture; write it so"
        )),
        _ => Ok(readings.pop()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constants_are_read_as_dotnet_reads_them() {
        for (text, kind, expected) in [
            ("O'Neil ", Type::String, "'O''Neil '"),
            ("True", Type::Bool, "true"),
            ("9.5", Type::Int, "10"),
            ("-9.5", Type::Int, "-10"),
            (" 12.50", Type::Decimal, "12.5"),
            ("4/19/2031", Type::Date, "'2031-04-19'"),
            ("19/4/2031 8:15 PM", Type::DateTime, "'2031-04-19T20:15:00'"),
            ("4/4/2031", Type::DateTime, "'2031-04-04T00:00:00'"),
            ("April 9, 2031", Type::Date, "'2031-04-09'"),
            (
                "2031/04/09 08:15:02",
                Type::DateTime,
                "'2031-04-09T08:15:02'",
            ),
            (
                "2031-04-09T08:15:02+02:00",
                Type::DateTime,
                "'2031-04-09T08:15:02+02:00'",
            ),
            ("8:15 PM", Type::Time, "'20:15:00Z'"),
        ] {
            assert_eq!(constant(text, kind).as_deref(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn a_doubtful_constant_is_refused() {
        assert!(
            constant("1/2/2031", Type::Date)
                .unwrap_err()
                .contains("2031-01-02 or 2031-02-01")
        );
        for (text, kind) in [
            ("4/19/31", Type::Date),
            ("1,5", Type::Decimal),
            ("yes", Type::Bool),
            ("", Type::Int),
        ] {
            assert!(constant(text, kind).is_err(), "{text}");
        }
    }
}
