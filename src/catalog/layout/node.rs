//! The records, fields and groups that a layout is made of.

use super::DateFormat;

/// A node's index in its layout. Nodes are numbered in text order, each before its descendants.
pub(crate) type NodeId = usize;

/// How often a node occurs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Occurs {
    pub min: u64,
    /// `u64::MAX` if there is no bound.
    pub max: u64,
}

impl Occurs {
    pub const ONCE: Occurs = Occurs { min: 1, max: 1 };

    pub fn repeats(self) -> bool {
        self.max > 1
    }
}

/// A record, field or group as the schema describes it.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// Its name in XML; empty for a group.
    pub name: String,
    pub namespace: String,
    pub occurs: Occurs,
    pub kind: Kind,
    /// Its place among its siblings in XML, where that differs from their order in the text.
    pub rank: Option<usize>,
    pub parent: Option<NodeId>,
    pub children: Vec<NodeId>,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Field(Field),
    Record(Record),
    Sequence,
    Choice,
}

impl Node {
    pub fn field(&self) -> Option<&Field> {
        match &self.kind {
            Kind::Field(field) => Some(field),
            _ => None,
        }
    }

    pub fn record(&self) -> Option<&Record> {
        match &self.kind {
            Kind::Record(record) => Some(record),
            _ => None,
        }
    }

    pub fn is_group(&self) -> bool {
        matches!(self.kind, Kind::Sequence | Kind::Choice)
    }

    pub fn is_attribute(&self) -> bool {
        self.field().is_some_and(|field| field.attribute)
    }

    pub fn is_tagged(&self) -> bool {
        self.record().is_some_and(|record| !record.tag.is_empty())
    }
}

/// Where a record's delimiter stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Order {
    Prefix,
    #[default]
    Infix,
    Postfix,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    pub positional: bool,
    /// Empty if it has none.
    pub tag: String,
    pub tag_offset: usize,
    /// Stands between the children. In a positional record, it is text that no field may hold.
    pub delimiter: Option<Delimiter>,
    pub order: Order,
    /// Stands between the occurrences of one child.
    pub repeating: Option<Delimiter>,
    pub escape: Option<char>,
    /// Whether an empty child is written with no delimiter when a full one follows it.
    pub drops_inner: bool,
    /// Whether empty children at the end are written with no delimiter.
    pub drops_trailing: bool,
}

impl Record {
    /// Whether its children are lines.
    pub fn holds_lines(&self) -> bool {
        self.delimiter.as_ref().is_some_and(Delimiter::is_line_end)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Field {
    pub attribute: bool,
    /// In a positional record, the gap before it.
    pub offset: usize,
    /// In a positional record its width, and otherwise the least that it is padded to.
    pub width: usize,
    pub padding: Padding,
    pub wrap: Option<char>,
    pub date: Option<DateFormat>,
    /// What is written when the XML gives no value.
    pub default: Option<String>,
    /// Whether an empty value is left out of the XML.
    pub omit_empty: bool,
}

impl Field {
    /// Whether trimming could take digits of its date, as the `0` of `09042031`.
    pub fn pads_date_with_digit(&self) -> bool {
        self.date.is_some() && self.padding.pad.is_some_and(|pad| pad.is_ascii_digit())
    }
}

/// What fills a field that its value does not.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Padding {
    /// With none, nothing is trimmed, and output is filled with spaces.
    pub pad: Option<char>,
    pub right_justified: bool,
    /// Whether the value is a number, so that `000` padded with zeros is 0 and not nothing.
    pub numeric: bool,
}

impl Padding {
    /// The `length` bytes of `text` that are furthest from its padding.
    pub fn keep(self, text: &[u8], length: usize) -> &[u8] {
        match self.right_justified {
            true => &text[text.len() - length..],
            false => &text[..length],
        }
    }

    /// `text` without its padding.
    #[inline(always)]
    pub fn trim(self, text: &[u8]) -> &[u8] {
        let Some(pad) = self.pad else { return text };
        let mut bytes = [0; 4];
        let kept = match *pad.encode_utf8(&mut bytes).as_bytes() {
            [pad] if self.right_justified => &text[run(text, pad)..],
            [pad] => &text[..text.len() - run_back(text, pad)],
            ref pad => {
                let mut kept = text;
                while let Some(rest) = match self.right_justified {
                    true => kept.strip_prefix(pad),
                    false => kept.strip_suffix(pad),
                } {
                    kept = rest;
                }
                kept
            }
        };
        if kept.is_empty() && self.numeric && pad == '0' {
            &text[..text.len().min(1)]
        } else {
            kept
        }
    }
}

/// How many of `pad` begin `text`. Whole words are tested, since a loop's length is hard to predict.
#[inline(always)]
fn run(text: &[u8], pad: u8) -> usize {
    let (words, rest) = text.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let other = u64::from_le_bytes(*word) ^ u64::from_le_bytes([pad; 8]);
        if other != 0 {
            return index * 8 + other.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + rest.iter().take_while(|&&byte| byte == pad).count()
}

/// How many of `pad` end `text`.
#[inline(always)]
fn run_back(text: &[u8], pad: u8) -> usize {
    if text.last() != Some(&pad) {
        return 0;
    }
    let (rest, words) = text.as_rchunks::<8>();
    for (index, word) in words.iter().rev().enumerate() {
        let other = u64::from_le_bytes(*word) ^ u64::from_le_bytes([pad; 8]);
        if other != 0 {
            return index * 8 + other.leading_zeros() as usize / 8;
        }
    }
    words.len() * 8 + rest.iter().rev().take_while(|&&byte| byte == pad).count()
}

/// Text that separates or ends the children of a record. Never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Delimiter {
    /// As it is written.
    pub text: String,
    /// As it is read.
    pub pattern: Vec<u8>,
    /// Whether a line feed in the pattern stands for CR LF, LF or CR.
    pub any_line_end: bool,
}

impl Delimiter {
    pub fn new(text: String) -> Delimiter {
        let pattern = text.replace("\r\n", "\n").replace('\r', "\n").into_bytes();
        Delimiter {
            any_line_end: pattern.contains(&b'\n'),
            pattern,
            text,
        }
    }

    /// Makes it match its own text alone.
    pub fn make_exact(&mut self) {
        self.pattern = self.text.clone().into_bytes();
        self.any_line_end = false;
    }

    pub fn is_line_end(&self) -> bool {
        self.any_line_end && self.pattern == b"\n"
    }

    pub fn breaks_line(&self) -> bool {
        self.text.contains(['\r', '\n'])
    }
}
