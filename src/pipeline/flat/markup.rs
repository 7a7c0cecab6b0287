//! Writes a document's records and fields as XML.

use std::ops::Range;

use crate::catalog::layout::{Layout, NodeId};
use crate::xml::{Place, escape};

/// The tags of one layout.
#[derive(Debug)]
pub(super) struct Markup(Vec<Tags>);

#[derive(Debug)]
struct Tags {
    /// A start tag, or all of an attribute up to its value.
    open: Tag,
    close: Tag,
    role: Role,
}

/// Text that is copied as one block of fixed size if it fits, which takes no call.
#[derive(Debug)]
struct Tag {
    text: String,
    block: [u8; 32],
}

impl Tag {
    fn new(text: String) -> Tag {
        Tag {
            block: std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0)),
            text,
        }
    }

    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>) {
        if self.text.len() > self.block.len() {
            return out.extend_from_slice(self.text.as_bytes());
        }
        let end = out.len() + self.text.len();
        out.extend_from_slice(&self.block);
        out.truncate(end);
    }
}

#[derive(Clone, Copy, Debug)]
enum Role {
    Record {
        last_attribute: NodeId,
        omit_empty: bool,
    },
    Element,
    /// An element that has this place among its siblings, wherever it is in the text.
    Ranked(usize),
    Attribute,
}

impl Markup {
    /// As BizTalk does, it gives each element a default namespace and no prefix.
    pub fn new(layout: &Layout) -> Markup {
        let tags = |id: NodeId| {
            let node = &layout[id];
            let (name, mut uri) = (&node.name, Vec::new());
            escape(&node.namespace, Place::Attribute, &mut uri)
                .expect("the namespace was read from XML");
            let uri = String::from_utf8_lossy(&uri);
            let inherited = if id == Layout::ROOT {
                ""
            } else {
                &layout[layout.owner(id)].namespace
            };
            let (open, close) = match (node.is_attribute(), node.namespace.as_str()) {
                (true, "") => (format!(" {name}=\""), "\"".into()),
                (true, roxmltree::NS_XML_URI) => (format!(" xml:{name}=\""), "\"".into()),
                (true, _) => (
                    format!(" xmlns:a{id}=\"{uri}\" a{id}:{name}=\""),
                    "\"".into(),
                ),
                (false, own) if own == inherited => (format!("<{name}>"), format!("</{name}>")),
                (false, _) => (format!("<{name} xmlns=\"{uri}\">"), format!("</{name}>")),
            };
            let options = &layout.options;
            let role = match node.rank {
                _ if node.is_attribute() => Role::Attribute,
                _ if node.field().is_none() => Role::Record {
                    last_attribute: node
                        .children
                        .iter()
                        .copied()
                        .rfind(|&child| layout[child].is_attribute())
                        .unwrap_or(0),
                    omit_empty: id != Layout::ROOT
                        && (options.omit_empty_required
                            || options.omit_empty_optional && node.occurs.min == 0),
                },
                Some(rank) => Role::Ranked(rank),
                None => Role::Element,
            };
            Tags {
                open: Tag::new(open),
                close: Tag::new(close),
                role,
            }
        };
        Markup((0..layout.nodes.len()).map(tags).collect())
    }
}

/// The XML of one document, as far as it has been read.
#[derive(Debug, Default)]
pub(super) struct Xml {
    bytes: Vec<u8>,
    /// How much of `bytes` has been taken. Those before it are dropped at the next taking.
    taken: usize,
    open: Vec<Open>,
    /// The rank and length of each ranked element in the innermost record.
    ranked: Vec<(usize, usize)>,
    latest: NodeId,
}

#[derive(Debug)]
struct Open {
    record: NodeId,
    /// From the `<` of its start tag to the `>`, as lengths from the start of `bytes`.
    tag: Range<isize>,
}

impl Xml {
    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.open.clear();
        self.ranked.clear();
        self.taken = 0;
    }

    pub fn len(&self) -> usize {
        self.bytes.len() - self.taken
    }

    #[inline]
    pub fn open(&mut self, markup: &Markup, record: NodeId) {
        let start = self.bytes.len().cast_signed();
        markup.0[record].open.write(&mut self.bytes);
        self.open.push(Open {
            record,
            tag: start..self.bytes.len().cast_signed() - 1,
        });
        self.latest = record;
    }

    #[inline]
    pub fn close(&mut self, markup: &Markup, record: NodeId) {
        self.ranked.clear();
        match self.open.pop() {
            Some(open) if self.may_vanish(markup, &open, self.bytes.len()) => {
                self.bytes.truncate(open.tag.start.cast_unsigned())
            }
            _ => markup.0[record].close.write(&mut self.bytes),
        }
    }

    /// As [`Xml::field`] for an element in its place, whose value needs no escape and is the first
    /// `length` of `text`. Says whether `field` is such an element.
    #[inline(always)]
    pub fn plain_element(
        &mut self,
        markup: &Markup,
        field: NodeId,
        text: &[u8],
        length: usize,
    ) -> bool {
        let (
            Tags {
                open,
                close,
                role: Role::Element,
            },
            Some(block),
        ) = (&markup.0[field], text.first_chunk::<32>())
        else {
            return false;
        };
        if length > block.len() {
            return false;
        }
        open.write(&mut self.bytes);
        let end = self.bytes.len() + length;
        self.bytes.extend_from_slice(block);
        self.bytes.truncate(end);
        close.write(&mut self.bytes);
        self.latest = field;
        true
    }

    /// `value` must be text that XML can hold.
    #[inline]
    pub fn field(&mut self, markup: &Markup, field: NodeId, value: &[u8]) {
        let (Tags { open, close, role }, start) = (&markup.0[field], self.bytes.len());
        open.write(&mut self.bytes);
        if value
            .iter()
            .fold(false, |any, &byte| any | MAY_NEED_ESCAPE[usize::from(byte)])
        {
            let place = if matches!(role, Role::Attribute) {
                Place::Attribute
            } else {
                Place::Content
            };
            escape(crate::pipeline::checked_str(value), place, &mut self.bytes)
                .expect("the parser checked the value");
        } else {
            self.bytes.extend_from_slice(value);
        }
        close.write(&mut self.bytes);
        self.latest = field;
        let length = self.bytes.len() - start;
        let place = match (*role, self.open.last_mut()) {
            (Role::Attribute, Some(Open { tag, .. })) => {
                tag.end += length.cast_signed();
                tag.end.cast_unsigned() - length
            }
            (Role::Ranked(rank), _) => {
                self.ranked.push((rank, length));
                start
                    - self
                        .ranked
                        .iter()
                        .filter(|other| other.0 > rank)
                        .map(|other| other.1)
                        .sum::<usize>()
            }
            _ => return,
        };
        self.bytes[place..].rotate_right(length);
    }

    /// Whether a record is to be left out if its content ends at `end`.
    #[inline]
    fn may_vanish(&self, markup: &Markup, open: &Open, end: usize) -> bool {
        let tags = &markup.0[open.record];
        matches!(
            tags.role,
            Role::Record {
                omit_empty: true,
                ..
            }
        ) && open.tag.start + tags.open.text.len().cast_signed() == end.cast_signed()
    }

    /// The bytes not yet taken that nothing further in the text can change.
    #[inline]
    pub fn take(&mut self, markup: &Markup) -> &[u8] {
        if self.taken > 0 {
            self.bytes.drain(..self.taken);
            let shift = self.taken.cast_signed();
            self.open
                .iter_mut()
                .for_each(|open| open.tag = open.tag.start - shift..open.tag.end - shift);
        }
        self.taken = self.bytes.len() - self.ranked.iter().map(|ranked| ranked.1).sum::<usize>();
        for open in self.open.iter().rev() {
            let awaits_attribute = matches!(markup.0[open.record].role, Role::Record { last_attribute, .. } if self.latest < last_attribute);
            if awaits_attribute || self.may_vanish(markup, open, self.taken) {
                self.taken = open.tag.start.cast_unsigned();
            }
        }
        &self.bytes[..self.taken]
    }
}

const MAY_NEED_ESCAPE: [bool; 256] = {
    let mut table = [false; 256];
    let mut special = b"&<>\"'\t\r\n".as_slice();
    while let [byte, rest @ ..] = special {
        (table[*byte as usize], special) = (true, rest);
    }
    table
};
