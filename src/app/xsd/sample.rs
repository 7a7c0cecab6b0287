//! A sample text for a simple type.

use jiff::tz::TimeZone;
use rust_decimal::Decimal;

use super::SimpleType;
use super::pattern::{MAX_LENGTH, is_match, matching};
use crate::app::Problem;
use crate::context::Type;

/// How deep lists and unions may nest, and how many types one sample may try.
const MAX_TYPES: usize = 64;

/// A text that fits `kind`, if one is found. Free text is the node's `name`; `serial` keeps ids apart.
pub(super) fn sample(
    kind: &SimpleType,
    name: &str,
    serial: usize,
) -> Result<Option<String>, Problem> {
    let mut untried = vec![(kind.clone(), 1)];
    for _ in 0..MAX_TYPES {
        let Some((kind, items)) = untried.pop() else {
            break;
        };
        let text = if let Some(values) = kind.facets("enumeration").next() {
            Some(values[0].to_owned())
        } else if let Some(patterns) = kind.facets("pattern").next() {
            patterned(&kind, &patterns, name, serial)
        } else if let Some(item) = kind.item()? {
            untried.push((item, length_near(&kind, 1)));
            continue;
        } else if let members @ [_, ..] = &kind.members()?[..] {
            untried.extend(members.iter().rev().map(|member| (member.clone(), items)));
            continue;
        } else {
            atomic(&kind, name, serial)
        };
        if let Some(text) = text.filter(|text| text.len().saturating_mul(items) <= 4 * MAX_LENGTH) {
            return Ok(Some(vec![text; items].join(" ")));
        }
    }
    Ok(None)
}

fn patterned(kind: &SimpleType, patterns: &[&str], name: &str, serial: usize) -> Option<String> {
    // A pattern such as `.*Z` only narrows a form that the type fixes, and cannot give a text alone.
    let has_form = matches!(
        kind.property_type(),
        Type::Date | Type::Time | Type::DateTime
    );
    if has_form
        || kind.base == "duration"
        || kind.base.starts_with('g')
        || kind.base.ends_with("Binary")
    {
        let usual = atomic(kind, name, serial).unwrap_or_default();
        let zones = ["", "Z", "+01:00", ".000", ".000Z"];
        let mut texts = zones
            .iter()
            .map(|zone| format!("{}{zone}", usual.trim_end_matches('Z')));
        let fits = |text: &String| patterns.iter().any(|pattern| is_match(pattern, text));
        if let Some(text) = texts.find(|text| fits(text) && is_of_type(kind, text)) {
            return Some(text);
        }
    }
    let (min, max) = lengths(kind);
    let mut texts = patterns.iter().flat_map(|pattern| matching(pattern, min));
    texts.find(|text| {
        (min..=max).contains(&text.chars().count())
            && is_of_type(kind, text)
            && in_range(kind, text)
    })
}

/// Whether `text` can be read as the built-in type, for those that a property can have.
fn is_of_type(kind: &SimpleType, text: &str) -> bool {
    match kind.base {
        "byte" => text.parse::<i8>().is_ok(),
        "unsignedByte" => text.parse::<u8>().is_ok(),
        "short" => text.parse::<i16>().is_ok(),
        "unsignedShort" => text.parse::<u16>().is_ok(),
        "int" => text.parse::<i32>().is_ok(),
        "unsignedInt" => text.parse::<u32>().is_ok(),
        _ => kind.property_type().parse(text, &TimeZone::UTC).is_ok(),
    }
}

fn atomic(kind: &SimpleType, name: &str, serial: usize) -> Option<String> {
    let sized = |text: &str| {
        let length = length_near(kind, text.chars().count());
        Some(
            text.chars()
                .chain(std::iter::repeat('x'))
                .take(length)
                .collect(),
        )
    };
    match kind.base {
        "boolean" => Some("true".to_owned()),
        "dateTime" => moment(kind, "2031-04-09T08:15:02Z"),
        "date" => moment(kind, "2031-04-09"),
        "time" => moment(kind, "08:15:02"),
        "gYear" => moment(kind, "2031"),
        "gYearMonth" => moment(kind, "2031-04"),
        "gMonth" => moment(kind, "--04"),
        "gMonthDay" => moment(kind, "--04-09"),
        "gDay" => moment(kind, "---09"),
        "duration" => moment(kind, "P1D"),
        "hexBinary" => Some("00".repeat(length_near(kind, 1))),
        "base64Binary" => {
            let bytes = length_near(kind, 3);
            Some("AAAA".repeat(bytes / 3) + ["", "AA==", "AAA="][bytes % 3])
        }
        "language" => sized("en"),
        "anyURI" => sized("urn:sample"),
        "ID" => sized(&format!("id{serial}")),
        // These must name something that is declared elsewhere, so they are left out where they may be.
        "IDREF" | "IDREFS" | "ENTITY" | "ENTITIES" | "NOTATION" => None,
        _ if kind.is_number() => number(kind),
        _ => sized(name),
    }
}

fn lengths(kind: &SimpleType) -> (usize, usize) {
    let facet = |name| {
        kind.facet("length")
            .or(kind.facet(name))?
            .trim()
            .parse::<usize>()
            .ok()
    };
    (
        facet("minLength").unwrap_or(0).min(MAX_LENGTH),
        facet("maxLength").unwrap_or(usize::MAX),
    )
}

fn length_near(kind: &SimpleType, wanted: usize) -> usize {
    let (min, max) = lengths(kind);
    wanted.min(max).max(min)
}

fn decimal(text: &str) -> Option<Decimal> {
    text.trim()
        .parse()
        .or_else(|_| Decimal::from_scientific(text.trim()))
        .ok()
}

fn number(kind: &SimpleType) -> Option<String> {
    let bound = |names: [&str; 2]| {
        names
            .into_iter()
            .find_map(|name| decimal(kind.facet(name)?))
    };
    let (low, high) = (
        bound(["minInclusive", "minExclusive"]),
        bound(["maxInclusive", "maxExclusive"]),
    );
    let middle = low
        .zip(high)
        .map(|(low, high)| low / Decimal::TWO + high / Decimal::TWO);
    let near_bounds = [
        low,
        low.and_then(|it| it.checked_add(Decimal::ONE)),
        high,
        high.and_then(|it| it.checked_sub(Decimal::ONE)),
    ];
    let negative = matches!(kind.base, "negativeInteger" | "nonPositiveInteger");
    let plain = if negative {
        Decimal::NEGATIVE_ONE
    } else {
        Decimal::ONE
    };
    let candidates = [Some(plain)]
        .into_iter()
        .chain(near_bounds)
        .chain([middle])
        .flatten();
    candidates
        .map(|number| number.normalize().to_string())
        .find(|text| in_range(kind, text))
}

/// Whether `text` keeps to the bounds of a numeric type. Any text does for other types.
fn in_range(kind: &SimpleType, text: &str) -> bool {
    if !kind.is_number() {
        return true;
    }
    let Some(number) = decimal(text) else {
        return false;
    };
    let holds = |name, test: fn(&Decimal, &Decimal) -> bool| {
        kind.facet(name)
            .and_then(decimal)
            .is_none_or(|bound| test(&number, &bound))
    };
    let digits = number
        .normalize()
        .mantissa()
        .unsigned_abs()
        .to_string()
        .len();
    let at_most = |name, count: usize| {
        kind.facet(name)
            .and_then(decimal)
            .is_none_or(|most| most >= count.into())
    };
    holds("minInclusive", Decimal::ge)
        && holds("minExclusive", Decimal::gt)
        && holds("maxInclusive", Decimal::le)
        && holds("maxExclusive", Decimal::lt)
        && at_most("totalDigits", digits)
        && at_most("fractionDigits", number.normalize().scale() as usize)
        && (kind.base != "positiveInteger" || number > Decimal::ZERO)
}

/// A date or time. Those of one form are ordered as their texts are.
fn moment(kind: &SimpleType, usual: &str) -> Option<String> {
    let (low, high) = (kind.facet("minExclusive"), kind.facet("maxExclusive"));
    let moved = |text: &str, years: i32| {
        Some(format!(
            "{:04}{}",
            text.get(..4)?.parse::<i32>().ok()? + years,
            &usual[4.min(usual.len())..]
        ))
    };
    let candidates = [
        kind.facet("minInclusive"),
        kind.facet("maxInclusive"),
        Some(usual),
    ]
    .map(|it| it.map(str::to_owned));
    let beyond = [
        low.and_then(|low| moved(low, 1)),
        high.and_then(|high| moved(high, -1)),
    ];
    let mut candidates = candidates.into_iter().chain(beyond).flatten();
    candidates.find(|text| {
        low.is_none_or(|low| low < text.as_str()) && high.is_none_or(|high| text.as_str() < high)
    })
}
