//! XML Schema's lexical forms. The value libraries' own parsers follow other grammars: they take
//! `1_000`, `infinity` and `20240102`, and refuse `24:00:00` and a zone after a date.

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};
use rust_decimal::Decimal;

pub(super) fn boolean(text: &[u8]) -> Option<bool> {
    // .NET writes `True` and `False`.
    if text == b"1" || text.eq_ignore_ascii_case(b"true") {
        Some(true)
    } else if text == b"0" || text.eq_ignore_ascii_case(b"false") {
        Some(false)
    } else {
        None
    }
}

pub(super) fn int(text: &[u8]) -> Option<i64> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// Gives `None` rather than round.
#[inline(always)]
pub(super) fn decimal(text: &[u8]) -> Option<Decimal> {
    let (negative, digits) = match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] | rest => (false, rest),
    };
    if digits.len() <= 18 {
        short_decimal(negative, digits)
    } else {
        long_decimal(negative, digits)
    }
}

fn long_decimal(negative: bool, digits: &[u8]) -> Option<Decimal> {
    let (whole, mut fraction) = match digits.iter().position(|&byte| byte == b'.') {
        Some(point) => (&digits[..point], &digits[point + 1..]),
        None => (digits, &[][..]),
    };
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    while let [rest @ .., b'0'] = fraction {
        fraction = rest;
    }
    let mut mantissa = 0_i128;
    for &byte in whole.iter().chain(fraction) {
        if !byte.is_ascii_digit() || mantissa >> 96 != 0 {
            return None;
        }
        mantissa = mantissa * 10 + i128::from(byte - b'0');
    }
    let signed = if negative { -mantissa } else { mantissa };
    Decimal::try_from_i128_with_scale(signed, fraction.len().try_into().ok()?).ok()
}

/// As [`decimal`], in one pass, for few enough digits to fit a word.
#[inline(always)]
fn short_decimal(negative: bool, digits: &[u8]) -> Option<Decimal> {
    let (mut mantissa, mut point) = (0_u64, None);
    for (at, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => mantissa = mantissa * 10 + u64::from(byte - b'0'),
            b'.' if point.is_none() => point = Some(at),
            _ => return None,
        }
    }
    if digits.len() == usize::from(point.is_some()) {
        return None;
    }
    let mut scale = point.map_or(0, |point| digits.len() - point - 1) as u32;
    while scale > 0 && mantissa % 10 == 0 {
        (mantissa, scale) = (mantissa / 10, scale - 1);
    }
    Some(Decimal::from_parts(
        mantissa as u32,
        (mantissa >> 32) as u32,
        0,
        negative,
        scale,
    ))
}

pub(super) fn double(text: &[u8]) -> Option<f64> {
    match text {
        b"INF" | b"+INF" => Some(f64::INFINITY),
        b"-INF" => Some(f64::NEG_INFINITY),
        b"NaN" => Some(f64::NAN),
        [.., b'0'..=b'9' | b'.'] => str::from_utf8(text).ok()?.parse().ok(),
        _ => None,
    }
}

pub(super) fn write_double(value: f64, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    if value.is_infinite() {
        return f.write_str(if value < 0.0 { "-INF" } else { "INF" });
    }
    let text = format!("{value:E}");
    match text.split_once('E') {
        Some((mantissa, exponent)) if !mantissa.contains('.') => {
            write!(f, "{mantissa}.0E{exponent}")
        }
        _ => f.write_str(&text),
    }
}

pub(super) fn date(text: &[u8]) -> Option<Date> {
    let mut cursor = Cursor(text);
    let date = cursor.date()?;
    cursor.zone_at_end()?;
    Some(date)
}

pub(super) fn time(text: &[u8]) -> Option<Time> {
    let mut cursor = Cursor(text);
    let since_midnight = cursor.time()?;
    let offset = cursor.zone_at_end()?.unwrap_or_default();
    Some(Time::midnight().wrapping_add(since_midnight - offset))
}

/// A bare date stands for its midnight, and a space may stand for the `T`, as databases write it.
pub(super) fn datetime(text: &[u8], zone: &TimeZone) -> Option<DateTime> {
    let mut cursor = Cursor(text);
    let mut local = DateTime::from(cursor.date()?);
    if cursor.skip(b'T').or_else(|| cursor.skip(b' ')).is_some() {
        local = local.saturating_add(cursor.time()?);
    }
    let offset = cursor.zone_at_end()?.unwrap_or_else(|| {
        let (AmbiguousOffset::Unambiguous { offset }
        | AmbiguousOffset::Gap { before: offset, .. }
        | AmbiguousOffset::Fold { before: offset, .. }) =
            zone.to_ambiguous_timestamp(local).offset();
        SignedDuration::from_secs(offset.seconds().into())
    });
    Some(if offset.is_zero() {
        local
    } else {
        local.saturating_sub(offset)
    })
}

struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    fn skip(&mut self, byte: u8) -> Option<()> {
        self.0 = self.0.strip_prefix(&[byte])?;
        Some(())
    }

    fn number(&mut self, width: usize, max: i16) -> Option<i16> {
        let (digits, rest) = self.0.split_at_checked(width)?;
        self.0 = rest;
        digits
            .iter()
            .try_fold(0, |sum, byte| {
                byte.is_ascii_digit()
                    .then(|| sum * 10 + i16::from(byte - b'0'))
            })
            .filter(|&number| number <= max)
    }

    fn pair_after(&mut self, separator: u8, max: i16) -> Option<i8> {
        self.skip(separator)?;
        self.number(2, max)?.try_into().ok()
    }

    fn date(&mut self) -> Option<Date> {
        Date::new(
            self.number(4, 9999)?,
            self.pair_after(b'-', 12)?,
            self.pair_after(b'-', 31)?,
        )
        .ok()
    }

    /// The time since midnight, which `24:00:00` makes a whole day.
    fn time(&mut self) -> Option<SignedDuration> {
        let hours = i64::from(self.number(2, 24)?);
        let minutes = i64::from(self.pair_after(b':', 59)?);
        let seconds = i64::from(self.pair_after(b':', 59)?);
        let mut nanoseconds = 0;
        if self.skip(b'.').is_some() {
            let count = self
                .0
                .iter()
                .take_while(|byte| byte.is_ascii_digit())
                .count();
            let (digits, rest) = self.0.split_at(count);
            digits.first()?;
            self.0 = rest;
            let padded = digits.iter().chain(std::iter::repeat(&b'0')).take(9);
            nanoseconds = padded.fold(0, |sum, byte| sum * 10 + i32::from(byte - b'0'));
        }
        Some(SignedDuration::new(
            hours * 3600 + minutes * 60 + seconds,
            nanoseconds,
        ))
        .filter(|&time| time <= SignedDuration::from_hours(24))
    }

    /// The outer `None` is a fault; the inner one means that the text ends with no zone.
    fn zone_at_end(mut self) -> Option<Option<SignedDuration>> {
        let sign = match self.0 {
            [] => return Some(None),
            [b'Z'] => return Some(Some(SignedDuration::ZERO)),
            [b'+', _, _, _, _, _] => 1,
            [b'-', _, _, _, _, _] => -1,
            _ => return None,
        };
        self.0 = &self.0[1..];
        let minutes = i64::from(self.number(2, 14)?) * 60 + i64::from(self.pair_after(b':', 59)?);
        Some(Some(SignedDuration::from_mins(sign * minutes)))
    }
}
