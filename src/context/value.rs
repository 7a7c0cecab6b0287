//! The types a property can have, and their values.

use std::cmp::Ordering;
use std::fmt;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use rust_decimal::Decimal;
use serde::Deserialize;

use super::lexical;

/// The type of a property.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    /// Text, with its spaces kept.
    #[default]
    String,
    /// `true` or `false`, also written `1` and `0`.
    Bool,
    /// A signed 64-bit integer.
    Int,
    /// An exact decimal of up to 28 digits.
    Decimal,
    /// A 64-bit floating-point number.
    Double,
    /// A calendar day. A zone after it is ignored.
    Date,
    /// A time of day in UTC.
    Time,
    /// An instant.
    DateTime,
}

impl Type {
    /// Reads `text` in XML Schema's lexical form. `zone` places a datetime that has none.
    ///
    /// ```
    /// use sortyard::context::Type;
    ///
    /// let total = Type::Decimal.parse(" +012.50 ", &jiff::tz::TimeZone::UTC)?;
    /// assert_eq!(total.to_string(), "12.5");
    /// # Ok::<(), sortyard::context::ValueError>(())
    /// ```
    pub fn parse<'a>(self, text: &'a str, zone: &TimeZone) -> Result<Value<'a>, ValueError> {
        match self {
            Type::String => Ok(Value::String(text)),
            _ => self.parse_scalar(text.as_bytes(), zone),
        }
    }

    /// As [`Type::parse`], for every type that does not borrow its text.
    pub(crate) fn parse_scalar(
        self,
        text: &[u8],
        zone: &TimeZone,
    ) -> Result<Value<'static>, ValueError> {
        self.with_scalar(text, zone, |value| value)
    }

    /// As [`Type::parse_scalar`], for a caller that puts the value somewhere at once.
    #[inline(always)]
    pub(crate) fn with_scalar<T>(
        self,
        text: &[u8],
        zone: &TimeZone,
        take: impl FnOnce(Value<'static>) -> T,
    ) -> Result<T, ValueError> {
        let text = text.trim_ascii();
        let value = match self {
            Type::String => None,
            Type::Bool => lexical::boolean(text).map(Value::Bool).map(take),
            Type::Int => lexical::int(text).map(Value::Int).map(take),
            Type::Decimal => lexical::decimal(text).map(Value::Decimal).map(take),
            Type::Double => lexical::double(text).map(Value::Double).map(take),
            Type::Date => lexical::date(text).map(Value::Date).map(take),
            Type::Time => lexical::time(text).map(Value::Time).map(take),
            Type::DateTime => lexical::datetime(text, zone).map(Value::DateTime).map(take),
        };
        value.ok_or_else(|| ValueError::new(self, &String::from_utf8_lossy(text)))
    }

    /// The type with its article and an example, for error messages.
    pub(crate) fn described(self) -> &'static str {
        match self {
            Type::String => "a string",
            Type::Bool => "a bool (true, false, 1 or 0)",
            Type::Int => "an int (a whole number that fits in 64 bits, such as -42)",
            Type::Decimal => "a decimal (up to 28 digits with an optional point, such as 1234.50)",
            Type::Double => "a double (such as 1.5, 2E-3 or INF)",
            Type::Date => "a date (such as 2031-04-09)",
            Type::Time => "a time (such as 08:15:02)",
            Type::DateTime => "a datetime (such as 2031-04-09T08:15:02Z)",
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Type::String => "string",
            Type::Bool => "bool",
            Type::Int => "int",
            Type::Decimal => "decimal",
            Type::Double => "double",
            Type::Date => "date",
            Type::Time => "time",
            Type::DateTime => "datetime",
        })
    }
}

/// A property's value. It displays in XML Schema's canonical form.
///
/// Values of different types are unequal and unordered.
#[derive(Clone, Copy, Debug, PartialEq)]
// No larger, and copied in whole words: a narrow tag makes each copy wait for the stores before it.
#[repr(u64)]
pub enum Value<'a> {
    /// Text.
    String(&'a str),
    /// A truth value.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// An exact decimal.
    Decimal(Decimal),
    /// A floating-point number.
    Double(f64),
    /// A calendar day.
    Date(Date),
    /// A time of day in UTC.
    Time(Time),
    /// An instant, as its date and time in UTC. Unlike `jiff::Timestamp`, this reaches the end of
    /// the year 9999, which .NET systems send to mean "never".
    DateTime(DateTime),
}

impl<'a> Value<'a> {
    /// The value's type.
    pub fn kind(self) -> Type {
        match self {
            Value::String(_) => Type::String,
            Value::Bool(_) => Type::Bool,
            Value::Int(_) => Type::Int,
            Value::Decimal(_) => Type::Decimal,
            Value::Double(_) => Type::Double,
            Value::Date(_) => Type::Date,
            Value::Time(_) => Type::Time,
            Value::DateTime(_) => Type::DateTime,
        }
    }

    /// The text, if this is a string.
    pub fn as_str(self) -> Option<&'a str> {
        match self {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    /// The value freed of its borrow, or the text that it borrows.
    #[inline(always)]
    pub(crate) fn scalar(self) -> Result<Value<'static>, &'a str> {
        Ok(match self {
            Value::String(text) => return Err(text),
            Value::Bool(value) => Value::Bool(value),
            Value::Int(value) => Value::Int(value),
            Value::Decimal(value) => Value::Decimal(value),
            Value::Double(value) => Value::Double(value),
            Value::Date(value) => Value::Date(value),
            Value::Time(value) => Value::Time(value),
            Value::DateTime(value) => Value::DateTime(value),
        })
    }

    /// The same value as a `kind`: text is parsed, and a whole number widens.
    pub(crate) fn convert(self, kind: Type, zone: &TimeZone) -> Result<Value<'a>, ValueError> {
        match (self, kind) {
            _ if self.kind() == kind => Ok(self),
            (Value::String(text), _) => kind.parse(text, zone),
            (Value::Int(value), Type::Decimal) => Ok(Value::Decimal(value.into())),
            (Value::Int(value), Type::Double) => Ok(Value::Double(value as f64)),
            _ => Err(ValueError {
                expected: kind,
                found: format!("the {} {self}", self.kind()),
            }),
        }
    }
}

impl PartialOrd for Value<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Value::String(a), Value::String(b)) => a.partial_cmp(b),
            (Value::Bool(a), Value::Bool(b)) => a.partial_cmp(b),
            (Value::Int(a), Value::Int(b)) => a.partial_cmp(b),
            (Value::Decimal(a), Value::Decimal(b)) => a.partial_cmp(b),
            (Value::Double(a), Value::Double(b)) => a.partial_cmp(b),
            (Value::Date(a), Value::Date(b)) => a.partial_cmp(b),
            (Value::Time(a), Value::Time(b)) => a.partial_cmp(b),
            (Value::DateTime(a), Value::DateTime(b)) => a.partial_cmp(b),
            _ => None,
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::String(text) => f.write_str(text),
            Value::Bool(value) => write!(f, "{value}"),
            Value::Int(value) => write!(f, "{value}"),
            Value::Decimal(value) => write!(f, "{}", value.normalize()),
            Value::Double(value) => lexical::write_double(*value, f),
            Value::Date(value) => write!(f, "{value}"),
            Value::Time(value) => write!(f, "{value}Z"),
            Value::DateTime(value) => write!(f, "{value}Z"),
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl<'a> From<$source> for Value<'a> {
            fn from(value: $source) -> Self {
                Value::$variant(value.into())
            }
        }
    )*};
}

value_from!(&'a str => String, bool => Bool, i32 => Int, u32 => Int, i64 => Int, Decimal => Decimal,
    f64 => Double, Date => Date, Time => Time, DateTime => DateTime);

impl<'a> From<&'a String> for Value<'a> {
    fn from(text: &'a String) -> Self {
        Value::String(text)
    }
}

/// Text or a value that does not fit the type asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueError {
    expected: Type,
    found: String,
}

impl ValueError {
    #[cold]
    fn new(expected: Type, text: &str) -> Self {
        let shown: String = text.chars().take(60).collect();
        let cut = if shown.len() < text.len() { "..." } else { "" };
        ValueError {
            expected,
            found: format!("{shown:?}{cut}"),
        }
    }

    /// The same error without the offending text, for a sensitive property.
    pub(crate) fn redacted(self) -> Self {
        ValueError {
            found: "the value".into(),
            ..self
        }
    }
}

impl fmt::Display for ValueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is not {}", self.found, self.expected.described())
    }
}

impl std::error::Error for ValueError {}

#[cfg(test)]
mod tests {
    use super::*;

    fn canonical(kind: Type, text: &str) -> Option<String> {
        kind.parse(text, &TimeZone::UTC)
            .ok()
            .map(|value| value.to_string())
    }

    #[test]
    fn lexical_forms_become_canonical() {
        for (kind, text, expected) in [
            (Type::String, " a ", " a "),
            (Type::Bool, "1", "true"),
            (Type::Bool, "\n False ", "false"),
            (Type::Int, "+007", "7"),
            (Type::Int, "-9223372036854775808", "-9223372036854775808"),
            (Type::Decimal, "+012.50", "12.5"),
            (Type::Decimal, "-.5", "-0.5"),
            (Type::Decimal, "-0.00", "0"),
            (Type::Decimal, "100.", "100"),
            (Type::Decimal, "9007199254740993", "9007199254740993"),
            (
                Type::Decimal,
                "1.5000000000000000000000000000000000000000000",
                "1.5",
            ),
            (Type::Double, "100", "1.0E2"),
            (Type::Double, "-1.25e-3", "-1.25E-3"),
            (Type::Double, "-INF", "-INF"),
            (Type::Double, "NaN", "NaN"),
            (Type::Date, "2024-02-29+14:00", "2024-02-29"),
            (Type::Time, "01:30:00.50+02:00", "23:30:00.5Z"),
            (Type::Time, "24:00:00", "00:00:00Z"),
            (
                Type::DateTime,
                "2024-12-31T24:00:00",
                "2025-01-01T00:00:00Z",
            ),
            (
                Type::DateTime,
                "2024-03-01T00:30:00.1234567891+01:00",
                "2024-02-29T23:30:00.123456789Z",
            ),
            (Type::DateTime, "2024-03-01", "2024-03-01T00:00:00Z"),
            (
                Type::DateTime,
                "2024-03-01 08:00:00",
                "2024-03-01T08:00:00Z",
            ),
            (
                Type::DateTime,
                "9999-12-31T23:59:59.9999999",
                "9999-12-31T23:59:59.9999999Z",
            ),
        ] {
            assert_eq!(canonical(kind, text).as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn doubtful_forms_are_refused() {
        for (kind, texts) in [
            (Type::Bool, &["", "yes", "2"][..]),
            (
                Type::Int,
                &["", "1.0", "1_000", "9223372036854775808", "- 1"],
            ),
            (
                Type::Decimal,
                &[
                    "",
                    ".",
                    "-",
                    "1,5",
                    "1_0",
                    "1e3",
                    "1.2.3",
                    "0.12345678901234567890123456789",
                ],
            ),
            (Type::Double, &["", "infinity", "nan", "1e", "0x10"]),
            (
                Type::Date,
                &[
                    "2023-02-29",
                    "01/02/2024",
                    "2024-1-2",
                    "2024-01-02T00:00:00",
                    "2024-01-02+15:00",
                ],
            ),
            (
                Type::Time,
                &["8:15:00", "24:00:01", "12:00:00.", "12:60:00"],
            ),
            (
                Type::DateTime,
                &["2024-01-02T", "20240102T081500", "2024-01-02T08:15:00Zx"],
            ),
        ] {
            for text in texts {
                assert_eq!(canonical(kind, text), None, "{kind} {text:?}");
            }
        }
    }

    #[test]
    fn the_zone_places_only_datetimes_that_have_none() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let read = |text| Type::DateTime.parse(text, &zone).unwrap().to_string();
        assert_eq!(read("2024-01-10T12:00:00"), "2024-01-10T11:00:00Z");
        assert_eq!(read("2024-07-10T12:00:00"), "2024-07-10T10:00:00Z");
        assert_eq!(read("2024-07-10T12:00:00Z"), "2024-07-10T12:00:00Z");
    }
}
