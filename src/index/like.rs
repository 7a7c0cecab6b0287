//! `like` patterns as bytes.

use memchr::memmem;

use crate::filter::{Pattern, Piece};

// Neither byte occurs in UTF-8, so the wildcards need no escape.
pub(super) const ANY: u8 = 0xFF;
pub(super) const ONE: u8 = 0xFE;

pub(super) fn encode(pattern: &Pattern) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(pattern.0.len());
    for piece in &pattern.0 {
        match piece {
            Piece::Literal(letter) => bytes.extend(letter.encode_utf8(&mut [0; 4]).as_bytes()),
            Piece::One => bytes.push(ONE),
            Piece::Any => bytes.push(ANY),
        }
    }
    bytes
}

pub(super) fn decode(bytes: &[u8]) -> Pattern {
    let wildcard = |&byte| if byte == ANY { Piece::Any } else { Piece::One };
    let pieces = bytes.utf8_chunks().flat_map(|chunk| {
        let literals = chunk.valid().chars().map(Piece::Literal);
        literals.chain(chunk.invalid().iter().map(wildcard))
    });
    Pattern(pieces.collect())
}

/// Places each stretch between two `%` as early as it fits, which leaves most room for the rest.
pub(super) fn matches(pattern: &[u8], text: &[u8]) -> bool {
    let mut stretches = pattern.split(|&byte| byte == ANY);
    let Some(mut text) = stretches.next().and_then(|first| strip(first, text)) else {
        return false;
    };
    let Some(last) = stretches.next_back() else {
        return text.is_empty();
    };
    for stretch in stretches {
        let rest = if stretch.contains(&ONE) {
            tails(text).find_map(|tail| strip(stretch, tail))
        } else {
            memmem::find(text, stretch).map(|at| &text[at + stretch.len()..])
        };
        let Some(rest) = rest else { return false };
        text = rest;
    }
    if last.contains(&ONE) {
        tails(text).any(|tail| strip(last, tail) == Some(&[]))
    } else {
        text.ends_with(last)
    }
}

/// What follows `stretch` in `text`, if `text` starts with it.
fn strip<'a>(stretch: &[u8], text: &'a [u8]) -> Option<&'a [u8]> {
    stretch.iter().try_fold(text, |text, &wanted| {
        let (&first, rest) = text.split_first()?;
        match wanted {
            ONE => Some(tails(rest).next().unwrap_or_default()),
            _ => (first == wanted).then_some(rest),
        }
    })
}

/// The text from each character on.
fn tails(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let starts = (0..text.len()).filter(|&at| text[at] & 0xC0 != 0x80);
    starts.map(|at| &text[at..])
}
