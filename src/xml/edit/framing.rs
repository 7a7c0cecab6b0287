//! What stands before the root element on the way out.

use super::Charset;
use super::markup::Markup;
use crate::xml::declaration::{self, Declaration};
use crate::xml::{Extractor, Path};

/// How a document is introduced and encoded when it is sent. The default changes nothing.
///
/// Whatever is asked for, the output can be read: UTF-16 always has a byte order mark, a
/// character set outside Unicode always has a declaration and never a mark, and a declaration
/// always names the character set in use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Framing {
    /// Whether to write a new XML declaration or none; `None` keeps the document's own, if any.
    pub declaration: Option<bool>,
    /// Whether to write a byte order mark; `None` keeps the document's own, if any.
    pub bom: Option<bool>,
    /// The character set; `None` is UTF-8.
    pub charset: Option<Charset>,
    /// What becomes of the processing instructions before the root element.
    pub instructions: Instructions,
}

/// What becomes of the processing instructions before the root element.
///
/// New ones are given as they are to be written, such as `<?xml-stylesheet href="a.xsl"?>`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Instructions {
    /// They stay.
    #[default]
    Keep,
    /// They stay, and these follow them.
    Append(String),
    /// These take their place.
    Replace(String),
}

impl Instructions {
    /// Checks that the text to add is well-formed processing instructions and nothing else.
    pub fn check(&self) -> Result<(), String> {
        let (Instructions::Append(text) | Instructions::Replace(text)) = self else {
            return Ok(());
        };
        let only_instructions = items(text).all(|item| {
            let declares = declaration::begins(item.as_bytes()) == Some(true);
            item.trim_ascii().is_empty() || (item.starts_with("<?") && !declares)
        });
        let mut scanner = Extractor::new(std::iter::empty::<Path>());
        if only_instructions && scanner.extract(format!("{text}<a/>").as_bytes()).is_ok() {
            return Ok(());
        }
        Err(format!(
            "'{text}' is not a list of processing instructions, \
             such as <?xml-stylesheet href=\"a.xsl\"?>"
        ))
    }
}

/// What the editor is to make of the bytes before the root element.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Prolog<'a> {
    Keep,
    /// Its instructions must have been checked.
    Frame(&'a Framing),
    /// The document goes inside another, so it loses its byte order mark, declaration and DOCTYPE.
    Embed {
        /// A default namespace is in scope there, which the document must not take on.
        shield: bool,
    },
    /// This byte order mark and declaration take the place of those that the decoder left.
    Restore(&'a str),
}

impl<'a> Prolog<'a> {
    pub(crate) fn framed(framing: &'a Framing) -> Self {
        if *framing == Framing::default() {
            Prolog::Keep
        } else {
            Prolog::Frame(framing)
        }
    }

    /// Appends what is to stand for `prolog`, which is well-formed.
    pub(super) fn rewrite(self, prolog: &str, out: &mut Vec<u8>) {
        let unmarked = prolog.strip_prefix('\u{feff}');
        let text = unmarked.unwrap_or(prolog);
        let declared = declaration::begins(text.as_bytes()) == Some(true);
        let own = items(text).next().filter(|_| declared);
        let rest = &text[own.map_or(0, str::len)..];
        let mut write = |text: &str| out.extend_from_slice(text.as_bytes());
        match self {
            Prolog::Keep => write(prolog),
            Prolog::Restore(head) => [head, rest].into_iter().for_each(write),
            Prolog::Embed { .. } => items(rest)
                .filter(|item| item.starts_with("<?") || item.starts_with("<!--"))
                .for_each(write),
            Prolog::Frame(framing) => framing.write(unmarked.is_some(), own, rest, write),
        }
    }
}

impl Framing {
    fn write(&self, had_bom: bool, own: Option<&str>, mut rest: &str, mut write: impl FnMut(&str)) {
        let charset = self.charset.unwrap_or_default();
        if charset.is_utf16() || (charset.is_unicode() && self.bom.unwrap_or(had_bom)) {
            write("\u{feff}");
        }
        let declare = self.declaration.unwrap_or(own.is_some()) || !charset.is_unicode();
        match own {
            _ if !declare => rest = rest.trim_ascii_start(),
            Some(own) if self.declaration.is_none() && charset == Charset::UTF_8 => write(own),
            _ => {
                let own = own.and_then(|own| Declaration::parse(own.as_bytes()));
                write("<?xml version=\"1.0\" encoding=\"");
                write(charset.name());
                if own.is_some_and(|own| own.standalone) {
                    write("\" standalone=\"yes");
                }
                write("\"?>");
            }
        }
        let (keep, added) = match &self.instructions {
            Instructions::Keep => (true, ""),
            Instructions::Append(text) => (true, text.as_str()),
            Instructions::Replace(text) => (false, text.as_str()),
        };
        items(rest)
            .filter(|item| keep || !item.starts_with("<?"))
            .chain([added])
            .for_each(write);
    }
}

/// Cuts a prolog into its declarations, comments, processing instructions and runs of white space.
/// A DOCTYPE is one item, internal subset and all.
fn items(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let length = if rest.starts_with('<') {
            let (mut markup, mut in_subset) = (Markup::Text, false);
            let end = rest.find(|c| {
                let before = markup;
                markup = before.after(c);
                match (before, c) {
                    (Markup::Declaration(None), '[') => in_subset = true,
                    (Markup::Text, ']') => in_subset = false,
                    _ => {}
                }
                c == '>' && markup == Markup::Text && !in_subset
            });
            end.map(|end| end + 1)
        } else {
            rest.find('<')
        };
        let item;
        (item, rest) = rest.split_at(length.unwrap_or(rest.len()));
        (!item.is_empty()).then_some(item)
    })
}
