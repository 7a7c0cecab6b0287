//! The XML declaration, which both the decoder and the scanner read.

use std::borrow::Cow;
use std::ops::Range;

use xmlparser::{Token, Tokenizer};

use super::chars;

/// What matters of `<?xml ...?>`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Declaration {
    pub len: usize,
    /// Where the encoding's name is.
    pub label: Option<Range<usize>>,
    pub standalone: bool,
}

impl Declaration {
    /// Reads a well-formed declaration that is the whole of `bytes`.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        if let Some(usual) = usual(bytes) {
            return Some(usual);
        }
        let mut text = Cow::Borrowed(str::from_utf8(bytes).ok()?);
        if !text.starts_with("<?xml ") {
            // The tokenizer knows a declaration only by a plain space here.
            let rest = text
                .strip_prefix("<?xml")?
                .strip_prefix(['\t', '\n', '\r'])?;
            text = Cow::Owned(format!("<?xml {rest}"));
        }
        let Token::Declaration {
            version,
            encoding,
            standalone,
            span,
        } = Tokenizer::from(&*text).next()?.ok()?
        else {
            return None;
        };
        // The tokenizer lets these two pass.
        let named =
            encoding.is_none_or(|label| label.starts_with(|c: char| c.is_ascii_alphabetic()));
        (version.len() > "1.".len() && named).then(|| Self {
            len: span.end(),
            label: encoding.map(|label| label.range()),
            standalone: standalone == Some(true),
        })
    }
}

/// Whether `bytes` begin with a declaration, or `None` if they are too few to tell.
#[inline]
pub(super) fn begins(bytes: &[u8]) -> Option<bool> {
    match bytes.get(5) {
        Some(&after) => Some(bytes.starts_with(b"<?xml") && chars::is_space(after)),
        None => (!b"<?xml".starts_with(bytes)).then_some(false),
    }
}

/// Reads a declaration that is spelt as nearly every program spells it, in a few word comparisons.
#[inline(always)]
pub(super) fn usual(bytes: &[u8]) -> Option<Declaration> {
    match bytes.get("<?xml version=".len())? {
        b'"' => usual_in::<b'"'>(bytes),
        _ => usual_in::<b'\''>(bytes),
    }
}

#[inline(always)]
fn usual_in<const QUOTE: u8>(bytes: &[u8]) -> Option<Declaration> {
    let mut rest = bytes
        .strip_prefix(b"<?xml version=")?
        .strip_prefix(&[QUOTE, b'1', b'.', b'0', QUOTE])?;
    let mut label = None;
    if let Some([first, name @ ..]) = rest.strip_prefix(b" encoding=") {
        let len = match name {
            [b'U', b'T', b'F', b'-', b'8', end, ..] | [b'u', b't', b'f', b'-', b'8', end, ..]
                if *end == QUOTE =>
            {
                5
            }
            _ => name
                .iter()
                .take(40)
                .take_while(|&&byte| chars::continues_name(byte))
                .count(),
        };
        if *first != QUOTE || name.get(len) != Some(&QUOTE) || !name[0].is_ascii_alphabetic() {
            return None;
        }
        let start = bytes.len() - name.len();
        label = Some(start..start + len);
        rest = &name[len + 1..];
    }
    let mut standalone = false;
    if let Some(value) = rest.strip_prefix(b" standalone=") {
        let yes = value.strip_prefix(&[QUOTE, b'y', b'e', b's', QUOTE]);
        standalone = yes.is_some();
        rest = yes.or_else(|| value.strip_prefix(&[QUOTE, b'n', b'o', QUOTE]))?;
    }
    rest = rest
        .strip_prefix(b"?>")
        .or_else(|| rest.strip_prefix(b" ?>"))?;
    Some(Declaration {
        len: bytes.len() - rest.len(),
        label,
        standalone,
    })
}
