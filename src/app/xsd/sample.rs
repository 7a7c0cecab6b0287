//! A sample text for a simple type.

use regex_syntax::hir::{Class, Hir, HirKind};
use rust_decimal::Decimal;

use super::SimpleType;
use crate::app::Problem;

/// The longest sample, and the most work that a pattern may take.
const MAX_LENGTH: usize = 100_000;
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
            let (min, max) = lengths(&kind);
            let mut texts = patterns.iter().flat_map(|pattern| matching(pattern, min));
            texts.find(|text| (min..=max).contains(&text.chars().count()) && in_range(&kind, text))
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

/// Texts that match an XML Schema pattern, of at least `length` characters if it allows.
fn matching(pattern: &str, length: usize) -> Vec<String> {
    let Ok(hir) = regex_syntax::parse(&translate(pattern)) else {
        return Vec::new();
    };
    let texts = ["A1a", "0", "9"].into_iter().filter_map(|liked| {
        let mut shortest = Matcher {
            text: String::new(),
            liked,
            spare: 0,
            work: 0,
        };
        shortest.write(&hir)?;
        let spare = length.max(1).saturating_sub(shortest.text.chars().count());
        let mut padded = Matcher {
            text: String::new(),
            liked,
            spare,
            work: 0,
        };
        padded.write(&hir)?;
        Some([padded.text, shortest.text])
    });
    texts.flatten().collect()
}

/// Rewrites what XML Schema's patterns have and Rust's lack, or read differently.
fn translate(pattern: &str) -> String {
    let pattern = pattern
        .replace(r"\p{IsBasicLatin}", "[ -~]")
        .replace(r"\p{IsLatin-1Supplement}", "[\u{a0}-\u{ff}]");
    let (mut out, mut classes) = (String::new(), 0_usize);
    let mut chars = pattern.chars().peekable();
    while let Some(c) = chars.next() {
        match (c, chars.peek().copied()) {
            ('\\', Some(escaped)) => {
                chars.next();
                match escaped {
                    'i' => out += "[A-Za-z_:]",
                    'I' => out += "[^A-Za-z_:]",
                    'c' => out += r"[A-Za-z0-9_:.\-]",
                    'C' => out += r"[^A-Za-z0-9_:.\-]",
                    _ => out.extend(['\\', escaped]),
                }
            }
            ('-', Some('[')) if classes > 0 => out += "--",
            ('^', _) if classes > 0 => out.push(c),
            ('^' | '$' | '&' | '~', _) => out.extend(['\\', c]),
            _ => {
                classes = (classes + usize::from(c == '[')).saturating_sub(usize::from(c == ']'));
                out.push(c);
            }
        }
    }
    out
}

struct Matcher<'a> {
    text: String,
    /// The characters to take from a class, if it has one of them.
    liked: &'a str,
    /// How many characters to add by repeating more than is required.
    spare: usize,
    work: usize,
}

impl Matcher<'_> {
    fn write(&mut self, hir: &Hir) -> Option<()> {
        self.work += 1;
        if self.work > MAX_LENGTH || self.text.len() > MAX_LENGTH {
            return None;
        }
        match hir.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(literal) => self.text += str::from_utf8(&literal.0).ok()?,
            HirKind::Class(Class::Bytes(_)) => return None,
            HirKind::Class(Class::Unicode(class)) => {
                let has = |c: &char| {
                    class
                        .iter()
                        .any(|range| (range.start()..=range.end()).contains(c))
                };
                let starts = class
                    .iter()
                    .map(|range| range.start())
                    .filter(|c| !c.is_control());
                let c = self
                    .liked
                    .chars()
                    .chain('!'..='~')
                    .find(has)
                    .or(starts.min())?;
                self.text.push(c);
            }
            HirKind::Capture(capture) => self.write(&capture.sub)?,
            HirKind::Concat(parts) => parts.iter().try_for_each(|part| self.write(part))?,
            HirKind::Alternation(options) => self.write(options.first()?)?,
            HirKind::Repetition(repetition) => {
                (0..repetition.min).try_for_each(|_| self.write(&repetition.sub))?;
                for _ in repetition.min..repetition.max.unwrap_or(u32::MAX) {
                    if self.spare == 0 {
                        break;
                    }
                    let (before, spare) = (self.text.len(), std::mem::take(&mut self.spare));
                    self.write(&repetition.sub)?;
                    self.spare = spare.saturating_sub(self.text[before..].chars().count());
                    if self.text.len() == before {
                        break;
                    }
                }
            }
        }
        Some(())
    }
}
