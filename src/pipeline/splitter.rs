//! Follows the scanner through an XML input: types each message, collects its values and splits
//! envelopes, all in the one pass.

use super::collector::Collector;
use super::inherited::{Copied, Copies, Inherited};
use super::notes::{Notes, Opened, Place, Typing};
use super::receiver::{Mode, Receiver};
use crate::catalog::{Catalog, MessageType, TypeId, type_name};
use crate::context::{Schema, Span};
use crate::xml::{
    self, Approach, EndTag, Flow, Found, Halt, Limits, Sink, StartTag, Text, Trie, Visitor, Walk,
    Want,
};
use crate::{Error, ErrorKind};

/// What the splitter keeps between chunks, and reuses between inputs.
#[derive(Debug)]
pub(super) struct Splitter {
    /// The first `open` are the open envelopes, outermost first, and perhaps one document.
    frames: Vec<Frame>,
    open: usize,
    /// Those open envelopes that have paths into the messages that they hold.
    onlookers: Vec<usize>,
    inherited: Inherited,
    copies: Copies,
    /// How many values the next record inherits, as far as is known.
    heritage: u64,
    /// How many children of envelopes have begun, at any depth.
    children: u64,
    /// The name of the latest message's type.
    name: Vec<u8>,
    /// The type found for that name, which the next record most likely has too.
    known: Option<TypeId>,
    limits: Limits,
    /// What fails the whole input.
    pub error: Option<Error>,
}

/// One open envelope or document.
#[derive(Debug)]
struct Frame {
    walk: Walk,
    findings: Findings,
    kind: Option<TypeId>,
    depth: usize,
    start: u64,
    seam: u64,
}

#[derive(Debug, Default)]
struct Findings {
    collector: Collector,
    /// Whether this is an envelope that is being split.
    splits: bool,
    has_body: bool,
    /// Whether its body has text other than white space before any child.
    has_text: bool,
    /// The depth of its body element, while that is open.
    body: Option<usize>,
    /// Its `Open` note, once a message inside it has begun.
    opened: Option<Opened>,
    /// How many values it had then, and [`Splitter::children`] at that time.
    bequeathed: (u64, u64),
    /// Whether a value has turned up since then.
    late: bool,
    error: Option<Error>,
}

impl Splitter {
    pub fn new(limits: Limits) -> Splitter {
        Splitter {
            frames: Vec::new(),
            open: 0,
            onlookers: Vec::new(),
            inherited: Inherited::default(),
            copies: Copies::new(limits.tag),
            heritage: 0,
            children: 0,
            name: Vec::new(),
            known: None,
            limits,
            error: None,
        }
    }

    #[inline]
    pub fn reset(&mut self) {
        self.onlookers.clear();
        self.inherited.invalidate();
        (self.copies, self.heritage) = (Copies::new(self.limits.tag), 0);
        self.name.clear();
        (self.open, self.known, self.error) = (0, None, None);
    }

    /// The root's type, once it is known.
    pub fn root_type(&self) -> Option<TypeId> {
        self.frames.first().filter(|_| !self.name.is_empty())?.kind
    }

    /// Notes a root that is a document. That waits for the end of the input, which may yet be
    /// ill-formed, and its bytes are all `length` of them.
    #[inline]
    pub fn finish(&mut self, notes: &mut Notes, length: u64) {
        if let Some(root) = self.frames.first().filter(|root| !root.findings.splits) {
            let typing = typing(root.kind, &self.name, notes);
            notes.message(Place::new(typing, 0..length), &root.findings.collector);
        }
    }
}

#[inline]
fn typing(kind: Option<TypeId>, name: &[u8], notes: &mut Notes) -> Typing {
    kind.map_or_else(
        || Typing::Unknown(Span::append(&mut notes.page.text, super::checked_str(name))),
        Typing::Known,
    )
}

/// The splitter at work on one chunk.
pub(super) struct Pass<'a> {
    splitter: &'a mut Splitter,
    notes: &'a mut Notes,
    rules: Rules<'a>,
    /// A short cut for start tags: [`Pass::open_document`], or nothing.
    document: Option<&'a Trie>,
}

#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    pub catalog: &'a Catalog,
    pub receiver: &'a Receiver,
    pub mode: Mode,
    /// Whether the input stays in memory, so that values can point into it.
    pub borrow: bool,
}

impl Pass<'_> {
    /// Opens a frame for the root or for a child of an envelope's body.
    fn begin(&mut self, tag: &StartTag<'_>) -> Result<(), Error> {
        let Rules {
            catalog,
            receiver,
            mode,
            ..
        } = self.rules;
        let splitter = &mut *self.splitter;
        let mut outer = None;
        if let Some(envelope) = splitter.frames[..splitter.open].last_mut() {
            let findings = &mut envelope.findings;
            outer = envelope.kind;
            if findings.opened.is_none() {
                findings.opened = Some(self.notes.open(&findings.collector));
                let values = findings.collector.values.len() as u64;
                findings.bequeathed = (values, splitter.children);
                splitter.heritage += values;
                if outer.is_some_and(|id| catalog[id].reads_into_body()) {
                    splitter.onlookers.push(splitter.open - 1);
                }
            }
            splitter.inherited.update(tag, &mut splitter.copies)?;
            splitter.children += 1;
            let copied = Copied::Values(splitter.heritage);
            splitter
                .copies
                .add(copied, tag.range().end, || tag.position())?;
        }
        type_name(tag.namespace(), tag.local(), &mut splitter.name);
        let kind = match splitter.known {
            Some(id) if catalog[id].name.as_bytes() == splitter.name => Some(id),
            _ => receiver.find(catalog, &splitter.name, outer),
        };
        if kind.is_none() {
            let copied = Copied::TypeName(splitter.name.len());
            splitter
                .copies
                .add(copied, tag.range().end, || tag.position())?;
        }
        splitter.known = kind.filter(|&id| catalog[id].envelope.is_none());

        if splitter.open == splitter.frames.len() {
            let walk = Walk::new(splitter.limits.value);
            splitter.frames.push(Frame {
                walk,
                findings: Findings::default(),
                kind,
                depth: 0,
                start: 0,
                seam: 0,
            });
        }
        let frame = &mut splitter.frames[splitter.open];
        splitter.open += 1;
        frame.walk.reset();
        (frame.kind, frame.depth, frame.start) = (kind, tag.depth(), tag.range().start);
        frame.seam = frame.start + 1 + tag.name().len() as u64;
        let findings = &mut frame.findings;
        findings
            .collector
            .begin(kind.map_or(0, |id| catalog[id].read));
        findings.splits = !mode.unsplit && kind.is_some_and(|id| catalog[id].envelope.is_some());
        (findings.has_body, findings.has_text, findings.late) = (false, false, false);
        (findings.body, findings.opened, findings.error) = (None, None, None);
        if kind.is_none() && (!mode.allow_unknown || receiver.is_ambiguous(catalog, &splitter.name))
        {
            let error = receiver.unknown(catalog, super::checked_str(&splitter.name));
            findings.error = Some(error.at(tag.position()));
        } else if let Some(reason) = kind.and_then(|id| catalog[id].unsupported.as_ref()) {
            findings.error = Some(Error::new(ErrorKind::Unsupported, reason).at(tag.position()));
        }
        Ok(())
    }

    /// Closes the innermost frame at its end tag.
    fn conclude(&mut self, tag: &EndTag<'_>) -> Flow {
        self.document = None;
        let index = self.splitter.open - 1;
        let frame = &mut self.splitter.frames[index];
        let findings = &mut frame.findings;
        if findings.splits
            && (!findings.has_body || findings.has_text && findings.opened.is_none())
            && let (Some(id), None) = (frame.kind, &findings.error)
        {
            let error = missing_body(&self.rules.catalog[id], findings.has_body);
            findings.error = Some(error.at(tag.position()));
            if self.review(index) == Flow::Stop {
                return Flow::Stop;
            }
        }
        let splitter = &mut *self.splitter;
        splitter.open = index;
        let Frame {
            findings,
            kind,
            start,
            seam,
            ..
        } = &mut splitter.frames[index];
        if let Some(opened) = findings.opened {
            let (values, children) = findings.bequeathed;
            splitter.heritage -= values;
            if findings.late {
                let late = findings.collector.values.len() as u64 - values;
                let copied = Copied::Values(late.saturating_mul(splitter.children - children));
                if let Err(error) = splitter
                    .copies
                    .add(copied, tag.range().end, || tag.position())
                {
                    splitter.error = Some(error);
                    return Flow::Stop;
                }
                self.notes.amend(opened, &findings.collector);
            }
            self.notes.close();
            splitter.onlookers.pop_if(|&mut onlooker| onlooker == index);
            splitter.inherited.invalidate();
        } else if index > 0 && (findings.error.is_some() || !findings.splits) {
            let place = Place {
                typing: typing(*kind, &splitter.name, self.notes),
                range: *start..tag.range().end,
                seam: *seam,
                addition: self
                    .notes
                    .addition(splitter.inherited.version, &splitter.inherited.text),
            };
            match findings.error.take() {
                Some(error) => self.notes.failed(place, error),
                None => self.notes.message(place, &findings.collector),
            }
        }
        Flow::Continue
    }

    /// Decides whether the scan goes on, after an event that frame `index` has heard.
    #[inline]
    fn review(&mut self, index: usize) -> Flow {
        let Mode {
            recoverable,
            trusted,
            ..
        } = self.rules.mode;
        let findings = &mut self.splitter.frames[index].findings;
        if findings.error.is_some() {
            self.document = None;
            // A record fails alone only if nothing inside it has been noted.
            if recoverable && index > 0 && findings.opened.is_none() {
                findings.body = None;
                return Flow::Continue;
            }
            self.splitter.error = findings.error.take();
            return Flow::Stop;
        }
        if trusted && index == 0 && !findings.splits && findings.collector.is_complete() {
            return Flow::Stop;
        }
        Flow::Continue
    }

    /// Lets frame `index` hear an event, unless it has failed or has no type.
    #[inline(always)]
    fn tell<T>(
        &mut self,
        index: usize,
        event: impl FnOnce(&mut Walk, &mut FrameSink<'_>) -> T,
    ) -> Option<T> {
        let Frame {
            walk,
            findings,
            kind,
            ..
        } = &mut self.splitter.frames[index];
        let Rules {
            catalog,
            mode,
            borrow,
            ..
        } = self.rules;
        let kind = &catalog[kind.filter(|_| findings.error.is_none())?];
        let mut sink = FrameSink {
            schema: &catalog.schema,
            kind,
            findings,
            borrow,
            recoverable: mode.recoverable,
        };
        Some(event(walk, &mut sink))
    }

    #[inline(always)]
    fn start_in(&mut self, index: usize, tag: &StartTag<'_>) -> Want {
        let want = self.tell(index, |walk, sink| walk.start(&sink.kind.trie, tag, sink));
        self.reviewed(index, want)
    }

    #[inline(always)]
    fn reviewed(&mut self, index: usize, want: Option<Want>) -> Want {
        match (self.review(index), want) {
            (Flow::Stop, _) => Want::STOP,
            (_, Some(want)) if !want.intersects(Want::STOP) => want,
            _ => Want::NOTHING,
        }
    }

    #[inline(always)]
    fn end_in(&mut self, index: usize, tag: &EndTag<'_>) -> Flow {
        self.tell(index, |walk, sink| walk.end(&sink.kind.trie, tag, sink));
        self.review(index)
    }

    #[cold]
    fn start_in_onlookers(&mut self, tag: &StartTag<'_>) -> Want {
        let mut want = Want::NOTHING;
        for at in 0..self.outer_onlookers() {
            want |= self.start_in(self.splitter.onlookers[at], tag);
            if want.intersects(Want::STOP) {
                break;
            }
        }
        want
    }

    #[cold]
    fn end_in_onlookers(&mut self, tag: &EndTag<'_>) -> Flow {
        let stopped = (0..self.outer_onlookers())
            .any(|at| self.end_in(self.splitter.onlookers[at], tag) == Flow::Stop);
        if stopped { Flow::Stop } else { Flow::Continue }
    }

    /// How many onlookers are not the innermost frame, which hears everything anyway.
    fn outer_onlookers(&self) -> usize {
        self.splitter
            .onlookers
            .partition_point(|&index| index + 1 < self.splitter.open)
    }
}

impl<'a> Pass<'a> {
    pub fn new(splitter: &'a mut Splitter, notes: &'a mut Notes, rules: Rules<'a>) -> Self {
        Pass {
            splitter,
            notes,
            rules,
            document: None,
        }
    }

    /// The paths of the innermost frame, if that is a document which no other frame looks into.
    #[inline]
    fn open_document(&self) -> Option<&'a Trie> {
        let frame = self.splitter.frames[..self.splitter.open].last()?;
        let alone = !frame.findings.splits && self.splitter.onlookers.is_empty();
        Some(
            &self.rules.catalog[frame
                .kind
                .filter(|_| alone && frame.findings.error.is_none())?]
            .trie,
        )
    }

    /// The rest of a start tag in [`Pass::document`].
    #[inline(never)]
    fn arrive(&mut self, halt: Halt, tag: &StartTag<'_>) -> Want {
        let index = self.splitter.open - 1;
        let want = self.tell(index, |walk, sink| {
            walk.arrive(&sink.kind.trie, halt, tag, sink)
        });
        self.reviewed(index, want)
    }

    #[inline(never)]
    fn start_anywhere(&mut self, tag: &StartTag<'_>) -> Want {
        let mut want = Want::NOTHING;
        let innermost = self.splitter.frames[..self.splitter.open].last();
        if innermost.is_none_or(|frame| frame.findings.body == Some(tag.depth() - 1)) {
            if let Err(error) = self.begin(tag) {
                self.splitter.error = Some(error);
                return Want::STOP;
            }
            want = Want::END;
        }
        if !self.splitter.onlookers.is_empty() {
            want |= self.start_in_onlookers(tag);
            if want.intersects(Want::STOP) {
                return Want::STOP;
            }
        }
        let index = self.splitter.open - 1;
        want |= self.start_in(index, tag);
        if self.splitter.frames[index].findings.body == Some(tag.depth()) {
            self.splitter.inherited.invalidate();
            want |= Want::CHILDREN | Want::TEXT;
        }
        want
    }
}

impl Visitor for Pass<'_> {
    #[inline]
    fn start(&mut self, tag: &StartTag<'_>) -> Want {
        if let Some(trie) = self.document
            && let Some(frame) = self
                .splitter
                .frames
                .get_mut(self.splitter.open.wrapping_sub(1))
        {
            return match frame.walk.approach(trie, tag) {
                Approach::Passed(want) => want,
                Approach::Halted(halt) => self.arrive(halt, tag),
            };
        }
        let want = self.start_anywhere(tag);
        self.document = self.open_document();
        want
    }

    #[inline]
    fn text(&mut self, text: Text<'_>) {
        for at in 0..self.outer_onlookers() {
            self.splitter.frames[self.splitter.onlookers[at]]
                .walk
                .text(text);
        }
        self.tell(
            self.splitter.open - 1,
            |walk, FrameSink { findings, .. }| {
                if findings.body.is_some() && findings.opened.is_none() {
                    findings.has_text |= !text.bytes().trim_ascii().is_empty();
                }
                walk.text(text);
            },
        );
    }

    #[inline]
    fn end(&mut self, tag: &EndTag<'_>) -> Flow {
        let index = self.splitter.open - 1;
        if (!self.splitter.onlookers.is_empty() && self.end_in_onlookers(tag) == Flow::Stop)
            || self.end_in(index, tag) == Flow::Stop
        {
            return Flow::Stop;
        }
        let frame = &mut self.splitter.frames[index];
        frame.findings.body.take_if(|depth| *depth == tag.depth());
        if frame.depth == tag.depth() {
            self.conclude(tag)
        } else {
            Flow::Continue
        }
    }
}

/// Takes what one frame's walk finds.
struct FrameSink<'a> {
    schema: &'a Schema,
    kind: &'a MessageType,
    findings: &'a mut Findings,
    borrow: bool,
    recoverable: bool,
}

impl Sink for FrameSink<'_> {
    fn element(&mut self, _: usize, tag: &StartTag<'_>) -> Flow {
        if self.findings.splits {
            self.findings.has_body = true;
            self.findings.body = Some(tag.depth());
        }
        Flow::Continue
    }

    #[inline]
    fn value(&mut self, path: usize, found: &Found<'_>) -> Flow {
        self.findings.late = self.findings.opened.is_some();
        let added = if self.findings.late && self.recoverable {
            Err(too_late(self.schema, self.kind, path))
        } else {
            let text = (!found.is_nil()).then(|| found.bytes());
            let offset = found
                .offset()
                .filter(|_| self.borrow)
                .map(|offset| offset as usize);
            self.findings
                .collector
                .add(self.schema, self.kind, path, text, offset)
        };
        self.findings.error = added.err().map(|error| error.at(found.position()));
        if self.findings.error.is_some() {
            Flow::Stop
        } else {
            Flow::Continue
        }
    }

    fn fail(&mut self, path: usize, error: xml::Error) {
        let message = format!(
            "{}: {}",
            self.kind.bindings[path].key(self.schema),
            error.message()
        );
        self.findings.error = Some(Error::new(ErrorKind::Limit, message).at(error.position()));
    }
}

#[cold]
fn too_late(schema: &Schema, kind: &MessageType, path: usize) -> Error {
    let binding = &kind.bindings[path];
    let message = format!(
        "{} ({}) comes after records of the envelope {}, which a recoverable port has already handed out; \
         put it before the body, or set `recoverable = false`",
        binding.key(schema),
        binding.path,
        kind.name
    );
    Error::new(ErrorKind::Unsupported, message)
}

/// A body of text alone is not an empty one: to give no messages for it would lose that text.
#[cold]
fn missing_body(kind: &MessageType, holds_text: bool) -> Error {
    let body = kind
        .envelope
        .as_ref()
        .map(|envelope| envelope.body.to_string())
        .unwrap_or_default();
    let name = &kind.name;
    let message = if holds_text {
        format!(
            "the body {body} of the envelope {name} holds text but no element; send its messages as \
             elements, not escaped or in CDATA"
        )
    } else {
        format!("the envelope {name} has no body element {body}; check its name and namespace")
    };
    Error::new(ErrorKind::MissingBody, message)
}
