//! The plain routine: reads any one item of a document, a byte at a time.
//!
//! It is the whole scanner on a processor with no vector kernel, it takes over wherever the kernel
//! meets something unusual, and it alone produces errors. An item is either read whole or leaves no
//! trace, so one that is cut off by the end of a chunk can be read again with more bytes.

mod content;
mod prolog;
mod tag;

use super::chars;
use super::event::{Name, RawAttribute};
use super::input::{Halt, Input, Step, show};
use super::nest::Nest;
use super::scope::{BindingId, Scope};
use super::{Error, ErrorKind, Limits, Visitor, Want};
use content::Section;

/// How far a document has got, apart from its open elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// A byte order mark may come.
    Start,
    /// The XML declaration may come.
    Declaration,
    /// A DOCTYPE may come.
    Prolog,
    /// Between the brackets of the DOCTYPE.
    Subset,
    AfterDoctype,
    /// The root has begun, and has ended if no element is open.
    Root,
}

/// All that is remembered of a document between two items.
pub(super) struct Document {
    pub limits: Limits,
    /// The names that are heard whatever their parent wants.
    pub anywhere: Want,
    pub stage: Stage,
    pub nest: Nest,
    pub scope: Scope,
    /// The comment, CDATA section or processing instruction that is open.
    section: Option<Section>,
    /// The offset at which it began.
    section_start: u64,
    standalone: bool,
    /// An entity that is not known here may be declared in a DTD that is not read.
    external_dtd: bool,
    /// Those of the latest start tag.
    pub attributes: Vec<RawAttribute>,
    /// Their names and namespaces, to sort.
    names: Vec<(Name, Option<BindingId>)>,
    scratch: String,
}

impl Document {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            anywhere: Want::NOTHING,
            stage: Stage::Start,
            nest: Nest::new(),
            scope: Scope::new(),
            section: None,
            section_start: 0,
            standalone: false,
            external_dtd: false,
            attributes: Vec::new(),
            names: Vec::new(),
            scratch: String::new(),
        }
    }

    pub fn reset(&mut self) {
        self.stage = Stage::Start;
        self.nest.clear();
        self.scope.truncate(0);
        self.section = None;
        self.standalone = false;
        self.external_dtd = false;
    }

    /// Whether `at` is between items inside the root, or at what looks like the root's start tag.
    #[inline]
    pub fn is_at_content(&self, input: &Input<'_>, at: usize) -> bool {
        let at_root = || {
            matches!(self.stage, Stage::Prolog | Stage::AfterDoctype)
                && matches!(input.bytes[at..], [b'<', first, ..] if chars::starts_name(first))
        };
        self.section.is_none() && (self.nest.depth > 0 || at_root())
    }

    /// Reads the item at `at`, or some of it if it is text of any kind. There must be a byte there.
    pub fn step(&mut self, input: &Input<'_>, at: usize, visitor: &mut dyn Visitor) -> Step {
        if let Some(section) = self.section {
            return self.section(section, input, at, visitor);
        }
        let inside = self.nest.depth > 0;
        match (self.stage, input.bytes[at]) {
            (Stage::Start | Stage::Declaration, _) => self.beginning(input, at),
            (_, b'<') => self.markup(input, at, visitor),
            (_, b'&') if inside => self.text_reference(input, at, visitor),
            _ if inside => self.text(input, at, visitor),
            (_, byte) if chars::is_space(byte) => Ok(input.skip_spaces(at)),
            (Stage::Subset, _) => self.subset_item(input, at),
            (Stage::Root, _) => Err(input.unexpected(at, "nothing more after the root element")),
            _ => Err(input.unexpected(at, "`<` to begin an XML document")),
        }
    }

    fn markup(&mut self, input: &Input<'_>, at: usize, visitor: &mut dyn Visitor) -> Step {
        match input.byte(at + 1)? {
            b'?' => self.instruction(input, at),
            b'!' if input.has(at, b"<!--")? => Ok(self.begin(Section::Comment, input, at..at + 4)),
            _ if self.stage == Stage::Subset => self.subset_item(input, at),
            b'!' if self.nest.depth > 0 && input.has(at, b"<![CDATA[")? => Ok(self.begin(Section::Cdata, input, at..at + 9)),
            b'!' if input.has(at, b"<!DOCTYPE")? => self.bounded(input, at, |this, input| this.doctype(input, at)),
            b'!' => Err(input.ill_formed(
                at,
                "`<!` must begin a comment `<!--`, a `<!DOCTYPE` before the root element, or a `<![CDATA[` inside it",
            )),
            b'/' => self.bounded(input, at, |this, input| this.end_tag(input, at, visitor)),
            _ => self.bounded(input, at, |this, input| this.start_tag(input, at, visitor)),
        }
    }

    /// Lets `read` see no more than a tag may take, so that the limit trips whatever the chunks.
    #[inline]
    fn bounded(
        &mut self,
        input: &Input<'_>,
        at: usize,
        read: impl FnOnce(&mut Self, &Input<'_>) -> Step,
    ) -> Step {
        let end = input
            .bytes
            .len()
            .min(at.saturating_add(self.limits.tag.max(2)));
        match read(
            self,
            &Input {
                bytes: &input.bytes[..end],
                last: false,
                ..*input
            },
        ) {
            Err(Halt::Short) if end < input.bytes.len() => {
                Err(input.over_limit(at, "the length of a tag in bytes", "tag", self.limits.tag))
            }
            Err(Halt::Short) => Err(Halt::OpenTag),
            step => step,
        }
    }

    /// Checks that the document may end here, where `input` is read up to `at`.
    #[inline]
    pub fn end(&self, input: &Input<'_>, at: usize) -> Result<(), Error> {
        if at == input.bytes.len()
            && self.stage == Stage::Root
            && self.nest.depth == 0
            && self.section.is_none()
        {
            return Ok(());
        }
        Err(self.cut_off(input, at))
    }

    #[cold]
    fn cut_off(&self, input: &Input<'_>, at: usize) -> Error {
        let inside = |what: &str| format!("the input ends inside {what}; it may have been cut off");
        let message = match (self.section, input.bytes.get(at)) {
            (Some(section), _) => inside(section.name()),
            (None, Some(b'<')) => inside("a tag"),
            (None, Some(b'&')) => inside("a reference"),
            (None, Some(0x80..)) => inside("a UTF-8 character"),
            _ if self.nest.depth > 0 => {
                inside(&format!("the element `{}`", show(self.nest.name())))
            }
            _ if self.stage == Stage::Subset => inside("the DOCTYPE"),
            _ if input.offset(input.bytes.len()) == 0 => "the input is empty".to_owned(),
            _ => "the input has no root element".to_owned(),
        };
        Error::new(
            ErrorKind::IllFormed,
            message,
            input.position(input.bytes.len()),
        )
    }
}
