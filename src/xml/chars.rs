//! XML's classes of characters, and references to characters.

use xmlparser::XmlCharExt;

pub(crate) const BOM: &[u8] = b"\xEF\xBB\xBF";

#[inline]
pub(super) const fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

/// Whether an ASCII byte may begin a prefix or a local name.
#[inline(always)]
pub(super) fn starts_name(byte: u8) -> bool {
    NAME_RANKS[usize::from(byte)] == 2
}

/// Whether an ASCII byte may be in a prefix or a local name.
#[inline(always)]
pub(super) fn continues_name(byte: u8) -> bool {
    NAME_RANKS[usize::from(byte)] != 0
}

const NAME_RANKS: [u8; 256] = {
    let mut ranks = [0; 256];
    let mut byte = 0;
    while byte < 128 {
        ranks[byte] = match byte as u8 {
            b'A'..=b'Z' | b'a'..=b'z' | b'_' => 2,
            b'0'..=b'9' | b'-' | b'.' => 1,
            _ => 0,
        };
        byte += 1;
    }
    ranks
};

#[inline]
pub(super) fn is_legal(c: char) -> bool {
    c.is_xml_char()
}

/// The length of the longest start of `bytes` that is whole UTF-8 characters which XML allows.
pub(crate) fn legal_len(bytes: &[u8]) -> usize {
    let ascii = len_until(bytes, |byte| is_control(byte) | !byte.is_ascii());
    if ascii == bytes.len() {
        return ascii;
    }
    let rest = &bytes[ascii..];
    ascii + legal_utf8_len(&rest[..len_until(rest, is_control)])
}

/// [`legal_len`] for bytes known to hold no control character.
pub(crate) fn legal_utf8_len(bytes: &[u8]) -> usize {
    let valid =
        simdutf8::compat::from_utf8(bytes).map_or_else(|error| error.valid_up_to(), str::len);
    // All that UTF-8 can say and XML cannot, above the controls, is U+FFFE and U+FFFF.
    memchr::memchr_iter(0xEF, &bytes[..valid])
        .find(|&at| bytes[at + 1] == 0xBF && bytes[at + 2] >= 0xBE)
        .unwrap_or(valid)
}

#[inline]
fn is_control(byte: u8) -> bool {
    (byte < b' ') & (byte != b'\t') & (byte != b'\n') & (byte != b'\r')
}

/// The index of the first byte that `stops`, or the length. Whole blocks are tested without a
/// branch, which the compiler turns into vector code.
#[inline]
fn len_until(bytes: &[u8], stops: impl Fn(u8) -> bool) -> usize {
    let (blocks, _) = bytes.as_chunks::<16>();
    let clean = 16
        * blocks
            .iter()
            .take_while(|block| !block.iter().fold(false, |any, &byte| any | stops(byte)))
            .count();
    clean
        + bytes[clean..]
            .iter()
            .take_while(|&&byte| !stops(byte))
            .count()
}

/// The character meant by what stands between `&` and `;`, if that is a predefined entity or the
/// number of a legal character.
#[inline]
pub(super) fn referent(body: &[u8]) -> Option<char> {
    let (digits, radix) = match body {
        b"amp" => return Some('&'),
        b"lt" => return Some('<'),
        b"gt" => return Some('>'),
        b"quot" => return Some('"'),
        b"apos" => return Some('\''),
        [b'#', b'x', digits @ ..] => (digits, 16),
        [b'#', digits @ ..] => (digits, 10),
        _ => return None,
    };
    let number = digits.iter().try_fold(0u32, |number, &digit| {
        number
            .checked_mul(radix)?
            .checked_add(char::from(digit).to_digit(radix)?)
    })?;
    char::from_u32(number).filter(|&c| is_legal(c))
}

/// An attribute's value: `raw` itself if it needs no change, else built in `scratch`.
/// Returns whether it was built. `raw` has been checked.
#[inline]
pub(super) fn normalize(raw: &[u8], scratch: &mut String) -> bool {
    let plain_len = |bytes| len_until(bytes, |byte| (byte < b' ') | (byte == b'&'));
    if plain_len(raw) == raw.len() {
        return false;
    }
    scratch.clear();
    let mut rest = as_str(raw);
    loop {
        let (plain, tail) = rest.split_at(plain_len(rest.as_bytes()));
        scratch.push_str(plain);
        let (c, len) = match tail.as_bytes() {
            [] => return true,
            [b'&', body @ ..] => {
                let len = body.iter().take_while(|&&byte| byte != b';').count();
                (
                    referent(&body[..len]).expect("the reference was checked"),
                    len + 2,
                )
            }
            [b'\r', b'\n', ..] => (' ', 2),
            _ => (' ', 1),
        };
        scratch.push(c);
        rest = &tail[len..];
    }
}

/// Bytes that the scanner has checked, as text.
#[inline]
pub(super) fn as_str(checked: &[u8]) -> &str {
    simdutf8::basic::from_utf8(checked).expect("the scanner reports only whole UTF-8 characters")
}
