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

/// Reads the declarations that nearly every program writes, in a few word comparisons.
/// They all mean UTF-8.
#[inline]
pub(super) fn usual(bytes: &[u8]) -> Option<Declaration> {
    let mut rest = bytes.strip_prefix(b"<?xml version=\"1.0\"")?;
    let mut label = None;
    if let Some(after) = rest
        .strip_prefix(b" encoding=\"UTF-8\"")
        .or_else(|| rest.strip_prefix(b" encoding=\"utf-8\""))
    {
        let quote = bytes.len() - after.len() - 1;
        label = Some(quote - "UTF-8".len()..quote);
        rest = after;
    }
    let standalone = rest.strip_prefix(b" standalone=\"yes\"");
    rest = standalone
        .or_else(|| rest.strip_prefix(b" standalone=\"no\""))
        .unwrap_or(rest);
    rest = rest
        .strip_prefix(b"?>")
        .or_else(|| rest.strip_prefix(b" ?>"))?;
    Some(Declaration {
        len: bytes.len() - rest.len(),
        label,
        standalone: standalone.is_some(),
    })
}
