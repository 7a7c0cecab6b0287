//! Captures the values that paths select.

use std::ops::Range;

use super::cursor::{Cursor, nil_mark};
use super::trie::{NodeId, Trie};
use crate::xml::{EndTag, Error, ErrorKind, Flow, Position, StartTag, Text, Want};

/// Hears what a [`Walk`] finds. Paths go by their numbers in the [`Trie`].
pub(crate) trait Sink {
    /// An element begins that a watched path selects.
    fn element(&mut self, _path: usize, _tag: &StartTag<'_>) -> Flow {
        Flow::Continue
    }

    /// A value of a captured path is complete.
    fn value(&mut self, path: usize, found: &Found<'_>) -> Flow;

    /// A value of this path is longer than the limit. The walk stops the scan.
    fn fail(&mut self, path: usize, error: Error);
}

/// The whole value of one element, attribute or text node.
pub(crate) struct Found<'a> {
    bytes: &'a [u8],
    offset: Option<u64>,
    nil: bool,
    tag: Tag<'a>,
}

#[derive(Clone, Copy)]
enum Tag<'a> {
    Start(&'a StartTag<'a>),
    End(&'a EndTag<'a>),
}

impl Tag<'_> {
    fn position(self) -> Position {
        match self {
            Tag::Start(tag) => tag.position(),
            Tag::End(tag) => tag.position(),
        }
    }
}

impl<'a> Found<'a> {
    /// The value, which is valid UTF-8. An element's is all the text inside it, at any depth.
    #[inline]
    pub(crate) fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Whether it is that of an element marked `xsi:nil`.
    #[inline]
    pub(crate) fn is_nil(&self) -> bool {
        self.nil
    }

    /// Where these very bytes stand in the UTF-8 form of the document, unless they had to be
    /// decoded or joined.
    #[inline]
    pub(crate) fn offset(&self) -> Option<u64> {
        self.offset
    }

    /// Where the tag is that completed the value: an element's end tag, an attribute's start tag,
    /// or the tag after a text node.
    pub(crate) fn position(&self) -> Position {
        self.tag.position()
    }
}

/// Scratch space that takes one document through a [`Trie`] and gives its values to a [`Sink`].
///
/// Forward a visitor's events to it; it ignores any that it did not ask for. Once it has seen
/// the likes of a document it allocates nothing.
#[derive(Debug)]
pub(crate) struct Walk {
    cursor: Cursor,
    /// The open elements whose values are wanted, outermost first.
    captures: Vec<Capture>,
    /// Where each text node wanted since the last tag begins in the buffer. Comments divide them.
    text_nodes: Vec<usize>,
    in_text_node: bool,
    buffer: Buffer,
    scratch: String,
}

/// How far [`Walk::approach`] got with a tag.
pub(crate) enum Approach {
    /// There is nothing for a sink, and this is what is wanted of the element.
    Passed(Want),
    /// [`Walk::arrive`] must do the rest.
    Halted(Halt),
}

/// The element's node, if the cursor has moved to it yet.
pub(crate) struct Halt(Option<NodeId>);

#[derive(Debug)]
struct Capture {
    node: NodeId,
    nil: bool,
    depth: usize,
    /// Where its text begins in the buffer.
    start: usize,
}

/// The text of the outermost capture so far, of which every other's is a part.
#[derive(Debug, Default)]
struct Buffer {
    bytes: Vec<u8>,
    /// From this index on, the bytes stand as they are in the document, and end at `verbatim_end`.
    verbatim: usize,
    verbatim_end: u64,
    limit: usize,
    /// Reported at the next tag, which unlike a piece of text is the same at any chunk split.
    overflowed: bool,
}

impl Walk {
    /// A walk that refuses a value of more than `limit` bytes.
    pub(crate) fn new(limit: usize) -> Walk {
        Walk {
            cursor: Cursor::default(),
            captures: Vec::new(),
            text_nodes: Vec::new(),
            in_text_node: false,
            buffer: Buffer {
                limit,
                ..Buffer::default()
            },
            scratch: String::new(),
        }
    }

    /// Takes the next element, at whatever depth, to be the root.
    #[inline]
    pub(crate) fn reset(&mut self) {
        self.cursor.reset();
        self.captures.clear();
        self.text_nodes.clear();
        self.in_text_node = false;
        self.buffer.clear();
    }

    /// As [`Visitor::start`](crate::xml::Visitor::start).
    #[inline]
    pub(crate) fn start(&mut self, trie: &Trie, tag: &StartTag<'_>, sink: &mut impl Sink) -> Want {
        match self.approach(trie, tag) {
            Approach::Passed(want) => want,
            Approach::Halted(halt) => self.arrive(trie, halt, tag, sink),
        }
    }

    /// The first half of [`start`](Self::start), which needs no sink and is all that most tags take.
    #[inline(always)]
    pub(crate) fn approach(&mut self, trie: &Trie, tag: &StartTag<'_>) -> Approach {
        if !trie.is_direct || !self.captures.is_empty() {
            return Approach::Halted(Halt(None));
        }
        match self.cursor.descend(trie, tag) {
            None => Approach::Passed(Want::NOTHING),
            Some(node) if trie.node(node).is_passage() => {
                Approach::Passed(trie.node(node).children.sieve().waiving_end())
            }
            node => Approach::Halted(Halt(node)),
        }
    }

    /// The second half.
    #[inline]
    pub(crate) fn arrive(
        &mut self,
        trie: &Trie,
        Halt(node): Halt,
        tag: &StartTag<'_>,
        sink: &mut impl Sink,
    ) -> Want {
        let (mut want, only);
        if let Some(node) = node {
            (want, only) = (trie.node(node).children.sieve().waiving_end(), Some(node));
        } else {
            if self.settle(trie, Tag::Start(tag), sink) == Flow::Stop {
                return Want::STOP;
            }
            want = self.cursor.enter(trie, tag);
            only = <[_; 1]>::try_from(self.cursor.entered())
                .ok()
                .map(|[only]| only);
        }
        let flow = match only {
            Some(only)
                if trie.node(only).attributes.is_empty() && trie.node(only).watched.is_empty() =>
            {
                self.capture(trie, only, tag, want, sink)
            }
            _ => {
                node.inspect(|&node| self.cursor.note(node));
                self.matched(trie, tag, sink)
            }
        };
        if flow == Flow::Stop {
            return Want::STOP;
        }
        if !self.captures.is_empty() {
            want |= Want::TEXT | Want::CHILDREN;
        }
        want
    }

    /// As [`Visitor::text`](crate::xml::Visitor::text).
    #[inline]
    pub(crate) fn text(&mut self, text: Text<'_>) {
        if self.cursor.selects_text() {
            if !self.in_text_node && !self.buffer.overflowed {
                self.in_text_node = true;
                self.text_nodes.push(self.buffer.bytes.len());
            }
        } else if self.captures.is_empty() {
            return;
        }
        self.buffer.push(text);
    }

    /// As [`Visitor::aside`](crate::xml::Visitor::aside). Only paths with `text()` need it.
    pub(crate) fn aside(&mut self) {
        self.in_text_node = false;
    }

    /// As [`Visitor::end`](crate::xml::Visitor::end).
    #[inline]
    pub(crate) fn end(&mut self, trie: &Trie, tag: &EndTag<'_>, sink: &mut impl Sink) -> Flow {
        if self.settle(trie, Tag::End(tag), sink) == Flow::Stop {
            return Flow::Stop;
        }
        self.cursor.leave(tag.depth());
        while let Some(capture) = self.captures.pop_if(|open| open.depth == tag.depth()) {
            let range = capture.start..self.buffer.bytes.len();
            let found = self.buffer.found(range, capture.nil, Tag::End(tag));
            let paths = trie.node(capture.node).captured.iter().copied();
            if deliver(paths, &found, sink) == Flow::Stop {
                return Flow::Stop;
            }
            if self.captures.is_empty() {
                self.buffer.clear();
            }
        }
        Flow::Continue
    }

    /// Deals with an element that is in one node, whose value alone can be wanted.
    #[inline(always)]
    fn capture(
        &mut self,
        trie: &Trie,
        node: NodeId,
        tag: &StartTag<'_>,
        want: Want,
        sink: &mut impl Sink,
    ) -> Flow {
        let paths = &trie.node(node).captured;
        if paths.is_empty() {
            return Flow::Continue;
        }
        let nil = nil_mark(tag, &mut self.scratch).is_some();
        if let Some((text, end)) = tag.leaf()
            && want == Want::NOTHING
            && self.captures.is_empty()
            && text.bytes().len() <= self.buffer.limit
        {
            let (bytes, tag) = (text.bytes(), Tag::End(&end));
            let offset = text.offset().filter(|_| !bytes.is_empty());
            return deliver(
                paths.iter().copied(),
                &Found {
                    bytes,
                    offset,
                    nil,
                    tag,
                },
                sink,
            );
        }
        self.captures.push(Capture {
            node,
            nil,
            depth: tag.depth(),
            start: self.buffer.bytes.len(),
        });
        Flow::Continue
    }

    #[inline(never)]
    fn matched(&mut self, trie: &Trie, tag: &StartTag<'_>, sink: &mut impl Sink) -> Flow {
        let mut flow = Flow::Continue;
        self.cursor.attributes(trie, tag, |attribute, paths| {
            let (Flow::Continue, Some(&first)) = (flow, paths.first()) else {
                return;
            };
            let value = attribute.value(&mut self.scratch);
            let found = Found {
                bytes: value.bytes(),
                offset: value.offset(),
                nil: false,
                tag: Tag::Start(tag),
            };
            flow = if found.bytes.len() > self.buffer.limit {
                self.buffer.refuse(first, found.tag, sink)
            } else {
                deliver(paths.iter().copied(), &found, sink)
            };
        });
        for &id in self.cursor.entered() {
            let node = trie.node(id);
            for &path in &node.watched {
                if flow == Flow::Continue {
                    flow = sink.element(path, tag);
                }
            }
            if !node.captured.is_empty() {
                self.captures.push(Capture {
                    node: id,
                    nil: nil_mark(tag, &mut self.scratch).is_some(),
                    depth: tag.depth(),
                    start: self.buffer.bytes.len(),
                });
            }
        }
        flow
    }

    /// Deals with what the text since the last tag has left to do.
    #[inline]
    fn settle(&mut self, trie: &Trie, tag: Tag<'_>, sink: &mut impl Sink) -> Flow {
        if self.text_nodes.is_empty() && !self.buffer.overflowed {
            return Flow::Continue;
        }
        self.settle_text(trie, tag, sink)
    }

    #[cold]
    fn settle_text(&mut self, trie: &Trie, tag: Tag<'_>, sink: &mut impl Sink) -> Flow {
        if self.buffer.overflowed {
            let outermost = self.captures.first();
            let path = outermost.map(|capture| trie.node(capture.node).captured[0]);
            let path = path.or_else(|| self.cursor.text_paths(trie).next());
            return self.buffer.refuse(path.unwrap_or_default(), tag, sink);
        }
        self.text_nodes.push(self.buffer.bytes.len());
        for bounds in self.text_nodes.windows(2) {
            let found = self.buffer.found(bounds[0]..bounds[1], false, tag);
            if deliver(self.cursor.text_paths(trie), &found, sink) == Flow::Stop {
                return Flow::Stop;
            }
        }
        self.text_nodes.clear();
        self.in_text_node = false;
        if self.captures.is_empty() {
            self.buffer.clear();
        }
        Flow::Continue
    }
}

#[inline]
fn deliver(paths: impl Iterator<Item = usize>, found: &Found<'_>, sink: &mut impl Sink) -> Flow {
    for path in paths {
        if sink.value(path, found) == Flow::Stop {
            return Flow::Stop;
        }
    }
    Flow::Continue
}

impl Buffer {
    #[inline]
    fn clear(&mut self) {
        self.bytes.clear();
        self.verbatim = 0;
        self.overflowed = false;
    }

    #[inline]
    fn push(&mut self, text: Text<'_>) {
        let (before, piece) = (self.bytes.len(), text.bytes());
        if piece.len() > self.limit - before {
            self.overflowed = true;
            return;
        }
        self.bytes.extend_from_slice(piece);
        match text.offset() {
            Some(offset) => {
                if offset != self.verbatim_end {
                    self.verbatim = before;
                }
                self.verbatim_end = offset + piece.len() as u64;
            }
            None => self.verbatim = self.bytes.len(),
        }
    }

    #[inline]
    fn found<'a>(&'a self, range: Range<usize>, nil: bool, tag: Tag<'a>) -> Found<'a> {
        let verbatim = !range.is_empty() && range.start >= self.verbatim;
        Found {
            offset: verbatim.then(|| self.verbatim_end - (self.bytes.len() - range.start) as u64),
            bytes: &self.bytes[range],
            nil,
            tag,
        }
    }

    #[cold]
    fn refuse(&self, path: usize, tag: Tag<'_>, sink: &mut impl Sink) -> Flow {
        let message = format!(
            "the length of a value is over the limit of {}; raise `limits.value` to allow it",
            self.limit
        );
        sink.fail(path, Error::new(ErrorKind::Limit, message, tag.position()));
        Flow::Stop
    }
}
