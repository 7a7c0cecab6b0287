//! .NET's custom date and time patterns, such as `ddMMyyyy`, read and written as ISO 8601.

use std::io::Write;

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const DAYS: [&str; 7] = [
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
];
const HALVES: [&str; 2] = ["AM", "PM"];

/// The last year that two digits stand for, as in the .NET Framework.
const LAST_SHORT_YEAR: i32 = 2029;

/// What a formatted field is in XML.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DateKind {
    Date,
    Time,
    DateTime,
}

/// How a field writes a date or a time.
#[derive(Clone, Debug)]
pub(crate) struct DateFormat {
    pub pattern: String,
    pub kind: DateKind,
    items: Vec<Item>,
}

#[derive(Clone, Copy, Debug)]
enum Item {
    Literal(char),
    /// A letter of the pattern, and how often it is repeated.
    Part(u8, usize),
}

impl DateFormat {
    /// With no `kind`, the pattern's own parts decide it.
    pub fn new(pattern: &str, kind: Option<DateKind>) -> Result<DateFormat, String> {
        let mut items = Vec::new();
        let mut chars = pattern.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                'd' | 'M' | 'y' | 'H' | 'h' | 'm' | 's' | 'f' | 'F' | 't' | 'z' | 'K' => {
                    let count = 1 + std::iter::from_fn(|| chars.next_if_eq(&c)).count();
                    let longest = match c {
                        'f' | 'F' => 7,
                        'd' | 'M' | 'y' => 4,
                        'z' => 3,
                        'K' => 1,
                        _ => 2,
                    };
                    if count > longest {
                        return Err(format!("`{c}` can stand at most {longest} times in a row"));
                    }
                    items.push(Item::Part(c as u8, count));
                }
                '\'' | '"' => items.extend(
                    chars
                        .by_ref()
                        .take_while(|&next| next != c)
                        .map(Item::Literal),
                ),
                '\\' => items.extend(chars.next().map(Item::Literal)),
                '%' => {}
                'T' | 'Z' => items.push(Item::Literal(c)),
                _ if c.is_ascii_alphabetic() => {
                    return Err(format!(
                        "`{c}` is not supported; use d, M, y, H, h, m, s, f, F, t, z and K, and put other letters in quotes"
                    ));
                }
                _ => items.push(Item::Literal(c)),
            }
        }
        let has = |letters: &[u8]| {
            items
                .iter()
                .any(|item| matches!(item, Item::Part(c, _) if letters.contains(c)))
        };
        let kind = kind.unwrap_or(match (has(b"dMy"), has(b"Hhms")) {
            (true, true) => DateKind::DateTime,
            (false, true) => DateKind::Time,
            _ => DateKind::Date,
        });
        Ok(DateFormat {
            pattern: pattern.into(),
            kind,
            items,
        })
    }

    /// Appends the ISO 8601 form of `text`, unless it does not fit the pattern or the calendar.
    pub fn read(&self, mut text: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let text = &mut text;
        let (mut year, mut month, mut day) = (1, 1, 1);
        let (mut hour, mut minute, mut second, mut nanosecond) = (0, 0, 0, 0);
        let (mut weekday, mut half, mut zone) = (None, None, None);
        for (index, &item) in self.items.iter().enumerate() {
            match item {
                Item::Literal('.') if self.fraction_follows(index) && !text.starts_with(b".") => {}
                Item::Literal(c) => {
                    *text = text.strip_prefix(c.encode_utf8(&mut [0; 4]).as_bytes())?
                }
                Item::Part(b'y', count @ ..=2) => {
                    year = LAST_SHORT_YEAR - (LAST_SHORT_YEAR - number(text, count, 2)?) % 100
                }
                Item::Part(b'y', count) => year = number(text, count, 4)?,
                Item::Part(b'M', count @ 3..) => month = name(text, &MONTHS, count)? + 1,
                Item::Part(b'M', count) => month = number(text, count, 2)?,
                Item::Part(b'd', count @ 3..) => weekday = Some(name(text, &DAYS, count)?),
                Item::Part(b'd', count) => day = number(text, count, 2)?,
                Item::Part(b'H', count) => hour = number(text, count, 2)?,
                Item::Part(b'h', count) => {
                    hour = number(text, count, 2).filter(|&hour| hour <= 12)? % 12
                }
                Item::Part(b'm', count) => minute = number(text, count, 2)?,
                Item::Part(b's', count) => second = number(text, count, 2)?,
                Item::Part(b't', count) => half = Some(name(text, &HALVES, count)?),
                Item::Part(letter @ (b'f' | b'F'), count) => {
                    let before = text.len();
                    let digits = number(text, if letter == b'f' { count } else { 0 }, count)?;
                    nanosecond = digits * 10_i32.pow(9 - (before - text.len()) as u32);
                }
                Item::Part(b'K', _) if text.starts_with(b"Z") => {
                    (zone, *text) = (Some(0), &text[1..])
                }
                Item::Part(b'K', _) if !matches!(text, [b'+' | b'-', ..]) => {}
                Item::Part(letter, count) => {
                    zone = Some(offset(text, if letter == b'K' { 3 } else { count })?)
                }
            }
        }
        if half == Some(1) && hour < 12 {
            hour += 12;
        }
        let date = Date::new(year as i16, month as i8, day as i8).ok()?;
        let time = Time::new(hour as i8, minute as i8, second as i8, nanosecond).ok()?;
        let other_day =
            weekday.is_some_and(|day| day != i32::from(date.weekday().to_monday_zero_offset()));
        if !text.is_empty() || year == 0 || other_day {
            return None;
        }
        match self.kind {
            DateKind::Date => write!(out, "{date}"),
            DateKind::Time => write!(out, "{time}"),
            DateKind::DateTime => write!(out, "{date}T{time}"),
        }
        .ok()?;
        zone.map_or(Some(()), |minutes| write_offset(minutes, b'K', 3, out))
    }

    /// Appends `iso` in this format, unless it is no ISO 8601 date or time, or would not read back
    /// with the same year, hour or zone. The clock is written as it stands, in whatever zone it has.
    pub fn write(&self, iso: &str, out: &mut Vec<u8>) -> Option<()> {
        let (when, zone) = parse_iso(iso.trim())?;
        let minutes = zone.map(|zone| zone.seconds() / 60);
        let year = i32::from(when.year());
        let is_half = |item: &Item| matches!(item, Item::Part(b't', _));
        for (index, &item) in self.items.iter().enumerate() {
            let (letter, count) = match item {
                Item::Literal(c) => {
                    out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
                    continue;
                }
                Item::Part(letter, count) => (letter, count),
            };
            let named = |names: &[&'static str], which: i8| cut(names[which as usize], count);
            let digits = match (letter, count) {
                (b'y', ..=2) => (LAST_SHORT_YEAR - 99..=LAST_SHORT_YEAR)
                    .contains(&year)
                    .then_some(Ok(year % 100))?,
                (b'y', _) => Ok(year),
                (b'M', 3..) => Err(named(&MONTHS, when.month() - 1)),
                (b'M', _) => Ok(when.month().into()),
                (b'd', 3..) => Err(named(&DAYS, when.weekday().to_monday_zero_offset())),
                (b'd', _) => Ok(when.day().into()),
                (b'H', _) => Ok(when.hour().into()),
                (b'h', _) if when.hour() >= 12 && !self.items.iter().any(is_half) => return None,
                (b'h', _) => Ok(i32::from(when.hour() + 11) % 12 + 1),
                (b'm', _) => Ok(when.minute().into()),
                (b's', _) => Ok(when.second().into()),
                (b't', _) => Err(named(&HALVES, when.hour() / 12)),
                (b'f' | b'F', _) => Ok(when.subsec_nanosecond() / 10_i32.pow(9 - count as u32)),
                (b'K', _) if minutes.is_none() => continue,
                _ => {
                    write_offset(
                        minutes.unwrap_or(0),
                        letter,
                        if letter == b'K' { 3 } else { count },
                        out,
                    )?;
                    continue;
                }
            };
            let start = out.len();
            match digits {
                Ok(number) => write!(out, "{number:0count$}").ok()?,
                Err(name) => out.extend_from_slice(name.as_bytes()),
            }
            if letter == b'F' {
                while out.len() > start && out.pop_if(|digit| *digit == b'0').is_some() {}
                if out.len() == start && index > 0 {
                    out.pop_if(|point| *point == b'.');
                }
            }
        }
        Some(())
    }

    /// Whether a fraction that may be left out, with its point, comes after this item.
    fn fraction_follows(&self, index: usize) -> bool {
        matches!(self.items.get(index + 1), Some(Item::Part(b'F', _)))
    }
}

/// XML Schema allows a zone on a bare date and a time with no date, and `jiff` does not.
fn parse_iso(text: &str) -> Option<(DateTime, Option<Offset>)> {
    let whole = match (text.as_bytes().get(2), text.split_at_checked(10)) {
        (Some(b':'), _) => format!("0001-01-01T{text}"),
        (_, Some((date, zone))) if !zone.starts_with(['T', ' ']) => {
            format!("{date}T00:00:00{zone}")
        }
        _ => text.to_owned(),
    };
    let pieces = Pieces::parse(&whole)
        .ok()
        .filter(|pieces| pieces.date().year() > 0)?;
    Some((
        pieces.date().to_datetime(pieces.time()?),
        pieces.to_numeric_offset(),
    ))
}

/// A name in full for four letters of the pattern, and otherwise as many of its letters.
fn cut(name: &str, count: usize) -> &str {
    if count == 4 { name } else { &name[..count] }
}

fn name(text: &mut &[u8], names: &[&str], count: usize) -> Option<i32> {
    (0..).zip(names).find_map(|(index, name)| {
        let name = cut(name, count).as_bytes();
        let (start, rest) = text.split_at_checked(name.len())?;
        start.eq_ignore_ascii_case(name).then(|| {
            *text = rest;
            index
        })
    })
}

fn number(text: &mut &[u8], fewest: usize, most: usize) -> Option<i32> {
    let count = text
        .iter()
        .take(most)
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    let (digits, rest) = text.split_at(count);
    *text = rest;
    (count >= fewest).then(|| {
        digits
            .iter()
            .fold(0, |sum, digit| sum * 10 + i32::from(digit - b'0'))
    })
}

/// Reads a zone's offset as minutes.
fn offset(text: &mut &[u8], count: usize) -> Option<i32> {
    let sign = match text.split_off_first()? {
        b'+' => 1,
        b'-' => -1,
        _ => return None,
    };
    let mut minutes = number(text, count.min(2), 2)? * 60;
    if count == 3 {
        *text = text.strip_prefix(b":").unwrap_or(text);
        minutes += number(text, 2, 2).filter(|&minutes| minutes < 60)?;
    }
    (minutes <= 14 * 60).then_some(sign * minutes)
}

fn write_offset(minutes: i32, letter: u8, count: usize, out: &mut Vec<u8>) -> Option<()> {
    let (sign, hours, rest) = (
        if minutes < 0 { '-' } else { '+' },
        minutes.abs() / 60,
        minutes.abs() % 60,
    );
    match count {
        _ if letter == b'K' && minutes == 0 => write!(out, "Z"),
        3 => write!(out, "{sign}{hours:02}:{rest:02}"),
        _ if rest > 0 => return None,
        _ => write!(out, "{sign}{hours:0count$}"),
    }
    .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(pattern: &str, text: &str) -> Option<String> {
        let mut out = Vec::new();
        DateFormat::new(pattern, None)
            .unwrap()
            .read(text.as_bytes(), &mut out)?;
        String::from_utf8(out).ok()
    }

    fn write(pattern: &str, iso: &str) -> Option<String> {
        let mut out = Vec::new();
        DateFormat::new(pattern, None)
            .unwrap()
            .write(iso, &mut out)?;
        String::from_utf8(out).ok()
    }

    #[test]
    fn patterns_read_and_write_alike() {
        for (pattern, text, iso) in [
            ("ddMMyyyy", "09042031", "2031-04-09"),
            ("d/M/yy", "9/4/29", "2029-04-09"),
            ("yyMMdd", "300409", "1930-04-09"),
            ("HHmm", "0815", "08:15:00"),
            ("h:mm tt", "12:05 AM", "00:05:00"),
            ("hh:mm t", "01:05 P", "13:05:00"),
            ("ddd, dd MMM yyyy", "Wed, 09 Apr 2031", "2031-04-09"),
            (
                "dddd d 'of' MMMM yyyy",
                "Friday 9 of May 2031",
                "2031-05-09",
            ),
            (
                "yyyyMMddHHmmssfff",
                "20310409081502120",
                "2031-04-09T08:15:02.12",
            ),
            ("HH:mm:ss.FFF", "08:15:00", "08:15:00"),
            ("HH:mm:ss.FFF", "08:15:00.5", "08:15:00.5"),
            (
                "yyyy-MM-ddTHH:mmzzz",
                "2031-04-09T08:15-05:30",
                "2031-04-09T08:15:00-05:30",
            ),
            ("yyyyMMddK", "20310409Z", "2031-04-09Z"),
            ("yyyyMMddK", "20310409", "2031-04-09"),
            ("M", "7", "0001-07-01"),
            ("HH\\hmm", "08h15", "08:15:00"),
        ] {
            assert_eq!(read(pattern, text).as_deref(), Some(iso), "{pattern}");
            assert_eq!(write(pattern, iso).as_deref(), Some(text), "{pattern}");
        }
    }

    #[test]
    fn what_does_not_fit_is_refused() {
        for (pattern, text) in [
            ("ddMMyyyy", "30022031"),
            ("ddMMyyyy", "9042031"),
            ("ddMMyyyy", "090420311"),
            ("ddMMyyyy", "00000000"),
            ("HHmm", "2460"),
            ("ddd yyyyMMdd", "Thu 20310409"),
        ] {
            assert_eq!(read(pattern, text), None, "{pattern} {text}");
        }
        assert_eq!(write("yyMMdd", "2031-04-09"), None);
        assert_eq!(write("yyyyMMdd", "09/04/2031"), None);
        assert!(DateFormat::new("YYYYDDD", None).is_err());
    }
}
