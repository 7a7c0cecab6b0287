//! Values as byte strings that sort as the values do, so that the index knows only one type.

use std::cmp::Ordering;

use jiff::SignedDuration;
use jiff::civil::{Date, Time};
use rust_decimal::Decimal;

use crate::context::{Type, Value};

/// An encoded value: `len` bytes, padded with zeros to whole words.
///
/// A string is its UTF-8. Any other value is 8 bytes, or 16 if it has very many digits.
#[derive(Clone, Copy, Debug)]
pub(super) struct Datum<'a> {
    pub words: &'a [u64],
    pub len: usize,
}

impl<'a> Datum<'a> {
    /// The datum of `len` bytes at the start of `words`.
    #[inline]
    pub fn new(words: &'a [u64], len: usize) -> Self {
        let words = &words[..len.div_ceil(8)];
        Datum { words, len }
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        &bytemuck::cast_slice(self.words)[..self.len]
    }

    /// Eight bytes as a number that sorts as they do; zero past the end.
    #[inline]
    pub fn word(self, index: usize) -> u64 {
        self.words.get(index).map_or(0, |&word| u64::from_be(word))
    }

    #[inline]
    pub fn equals(self, other: Datum<'_>) -> bool {
        self.len == other.len && self.words.iter().zip(other.words).all(|(a, b)| a == b)
    }

    #[inline]
    pub fn compare(self, other: Datum<'_>) -> Ordering {
        match self.words.iter().zip(other.words).find(|(a, b)| a != b) {
            Some((&a, &b)) => u64::from_be(a).cmp(&u64::from_be(b)),
            None => self.len.cmp(&other.len),
        }
    }

    /// The inverse of [`push_value`].
    pub fn value(self, kind: Type) -> Value<'a> {
        let (head, tail) = ((self.word(0) ^ SIGN).cast_signed(), self.word(1));
        match kind {
            Type::String => Value::String(str::from_utf8(self.bytes()).expect("it was a string")),
            Type::Bool => Value::Bool(head != 0),
            Type::Int => Value::Int(head),
            Type::Decimal => Value::Decimal(decimal_of(i128::from(head) << 64 | i128::from(tail))),
            Type::Double => {
                Value::Double(f64::from_bits(head.unsigned_abs()).copysign(head as f64))
            }
            Type::Date => Value::Date(date_of(head)),
            Type::Time => Value::Time(time_of(head)),
            Type::DateTime => {
                let microseconds = head & ((1 << DAY_BITS) - 1);
                let time = time_of(microseconds * 1000 + tail.cast_signed());
                Value::DateTime(date_of(head >> DAY_BITS).to_datetime(time))
            }
        }
    }
}

const SIGN: u64 = 1 << 63;
/// Enough bits for the microseconds of a day.
const DAY_BITS: u32 = 37;
/// A decimal's first word holds its exponent and this many digits; the second, the other twelve.
const HEAD_DIGITS: u32 = 17;
const DIGIT_BITS: u32 = 57;

/// A datum of up to sixteen bytes, or the start of a longer one, held without a pointer.
#[derive(Clone, Copy, Default)]
pub(super) struct Short {
    pub words: [u64; 2],
    pub len: usize,
}

impl Short {
    pub const MOST: usize = 16;

    /// The string of `len` bytes at the start of `bytes`, which may go on past it.
    #[inline]
    pub fn of_bytes(bytes: &[u8], len: usize) -> Short {
        const MASKS: &[u8] = [[0xFF; Short::MOST], [0; Short::MOST]].as_flattened();
        let kept = len.min(Short::MOST);
        let mut padded = [0; Short::MOST];
        // Lengths vary from message to message, so reading too much and masking beats branching.
        match (
            bytes.first_chunk(),
            MASKS[Short::MOST - kept..].first_chunk(),
        ) {
            (Some(&bytes), Some(&mask)) => {
                padded = (u128::from_ne_bytes(bytes) & u128::from_ne_bytes(mask)).to_ne_bytes();
            }
            _ => padded[..kept].copy_from_slice(&bytes[..kept]),
        }
        let words = bytemuck::cast(padded);
        Short { words, len }
    }

    /// NaN sorts above infinity.
    #[inline(always)]
    pub fn of_value(value: &Value<'_>) -> Short {
        let (head, tail) = match *value {
            Value::String(text) => return Short::of_bytes(text.as_bytes(), text.len()),
            Value::Bool(truth) => (truth.into(), 0),
            Value::Int(number) => (number, 0),
            Value::Decimal(number) => {
                let key = decimal_key(number);
                ((key >> 64) as i64, key as u64)
            }
            Value::Double(number) if number.is_nan() => (i64::MAX, 0),
            Value::Double(number) => {
                let size = number.abs().to_bits().cast_signed();
                (if number < 0.0 { -size } else { size }, 0)
            }
            Value::Date(date) => (date_key(date), 0),
            Value::Time(time) => (time_key(time), 0),
            Value::DateTime(instant) => {
                let (day, time) = (date_key(instant.date()), time_key(instant.time()));
                (day << DAY_BITS | (time / 1000), (time % 1000) as u64)
            }
        };
        Short {
            words: [(head.cast_unsigned() ^ SIGN).to_be(), tail.to_be()],
            len: if tail == 0 { 8 } else { 16 },
        }
    }
}

/// Appends the value's words, and gives its length in bytes.
pub(super) fn push_value(words: &mut Vec<u64>, value: Value<'_>) -> usize {
    if let Value::String(text) = value {
        return push_bytes(words, text.as_bytes());
    }
    let short = Short::of_value(&value);
    words.extend(Datum::new(&short.words, short.len).words);
    short.len
}

/// As [`push_value`], for the bytes of a string.
#[inline]
pub(super) fn push_bytes(words: &mut Vec<u64>, bytes: &[u8]) -> usize {
    let (whole, rest) = bytes.as_chunks();
    words.extend(whole.iter().map(|&chunk| u64::from_ne_bytes(chunk)));
    if !rest.is_empty() {
        let last = match bytes.last_chunk() {
            Some(&last) => u64::from_le_bytes(last) >> (64 - 8 * rest.len()),
            None => rest
                .iter()
                .rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        words.push(last.to_le());
    }
    bytes.len()
}

/// The bits of the int that `datum` encodes.
#[inline]
pub(super) fn bits(datum: Datum<'_>) -> u64 {
    datum.word(0) ^ SIGN
}

const POWERS: [u64; 18] = {
    let mut powers = [1; 18];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// Scientific notation, so that 12.5 and 12.50 come out the same.
#[inline(always)]
fn decimal_key(number: Decimal) -> i128 {
    let power = |exponent: u32| POWERS[exponent as usize];
    let size = number.mantissa().unsigned_abs();
    let (digits, head, tail) = if size == 0 {
        return 0;
    } else if size < power(HEAD_DIGITS).into() {
        let digits = (size as u64).ilog10() + 1;
        (digits, size as u64 * power(HEAD_DIGITS - digits), 0)
    } else {
        long_digits(size)
    };
    let exponent = u64::from(digits + 28 - number.scale());
    let key = i128::from(exponent << DIGIT_BITS | head) << 64 | i128::from(tail);
    if number.is_sign_negative() { -key } else { key }
}

/// How many digits `size` has, and the first and the last of them.
#[cold]
fn long_digits(size: u128) -> (u32, u64, u64) {
    let digits = size.ilog10() + 1;
    let cut = u128::from(POWERS[(digits - HEAD_DIGITS) as usize]);
    let tail = (size % cut) as u64 * POWERS[29 - digits as usize];
    (digits, (size / cut) as u64, tail)
}

fn decimal_of(key: i128) -> Decimal {
    let (head, tail) = (key.abs() >> 64, key.abs() & i128::from(u64::MAX));
    let mut digits = (head & ((1 << DIGIT_BITS) - 1)) * 10_i128.pow(29 - HEAD_DIGITS) + tail;
    let mut scale = 29 + 28 - (head >> DIGIT_BITS) as u32;
    while scale > 0 && digits % 10 == 0 {
        (digits, scale) = (digits / 10, scale - 1);
    }
    Decimal::from_i128_with_scale(digits * key.signum(), scale)
}

fn date_key(date: Date) -> i64 {
    i64::from(date.year()) << 9 | i64::from(date.month()) << 5 | i64::from(date.day())
}

fn date_of(key: i64) -> Date {
    jiff::civil::date((key >> 9) as i16, (key >> 5 & 15) as i8, (key & 31) as i8)
}

fn time_key(time: Time) -> i64 {
    time.duration_since(Time::midnight()).as_nanos() as i64
}

fn time_of(key: i64) -> Time {
    Time::midnight().wrapping_add(SignedDuration::from_nanos(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draw<'a>(random: &mut fastrand::Rng, kind: Type, text: &'a str) -> Value<'a> {
        let date = jiff::civil::date(random.i16(-2..2) * 4999, random.i8(1..3), random.i8(27..29));
        let time = time_of(random.i64(-1500..1500));
        match kind {
            Type::String => Value::String(&text[random.usize(..3)..random.usize(3..text.len())]),
            Type::Int => Value::Int(random.i64(..) >> random.u32(..64)),
            Type::Decimal => {
                let digits = random.i128(1 - (1 << 96)..1 << 96) >> random.u32(..97);
                Value::Decimal(Decimal::from_i128_with_scale(digits, random.u32(..=28)))
            }
            Type::Double => Value::Double(f64::from(random.i8(-3..3)) * 1e-320),
            _ => Value::DateTime(date.to_datetime(time)),
        }
    }

    #[test]
    fn data_sort_as_their_values_and_decode_to_them() {
        let mut random = fastrand::Rng::with_seed(1);
        let text = "aab\0\0aaaa\0b\0\0\0\0\0\0\0\0ab";
        for kind in [
            Type::String,
            Type::Int,
            Type::Decimal,
            Type::Double,
            Type::DateTime,
        ] {
            for _ in 0..5000 {
                let (a, b) = (draw(&mut random, kind, text), draw(&mut random, kind, text));
                let (mut left, mut right) = (Vec::new(), Vec::new());
                let lens = (push_value(&mut left, a), push_value(&mut right, b));
                let (left, right) = (Datum::new(&left, lens.0), Datum::new(&right, lens.1));
                assert_eq!(Some(left.compare(right)), a.partial_cmp(&b), "{a} {b}");
                assert_eq!(left.equals(right), a == b, "{a} {b}");
                assert_eq!(left.value(kind), a);
            }
        }
    }
}
