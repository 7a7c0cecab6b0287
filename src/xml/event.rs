//! What a visitor is shown: tags, attributes and text. All of it has been checked.

use std::ops::Range;

use super::Position;
use super::chars;
use super::input::Input;
use super::scope::{BindingId, NO_NAMESPACE, Scope};

/// Where a qualified name is in the input.
#[derive(Clone, Copy, Debug)]
pub(super) struct Name {
    pub start: usize,
    /// After the colon, or `start` if there is none.
    pub local: usize,
    pub end: usize,
}

impl Name {
    #[inline]
    pub fn whole(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.start..self.end]
    }

    #[inline]
    pub fn prefix(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.start..self.start.max(self.local - 1)]
    }

    #[inline]
    pub fn local(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.local..self.end]
    }

    /// The prefix that an attribute of this name declares: empty for the default namespace.
    #[inline]
    pub fn declared_prefix(self, bytes: &[u8]) -> Option<&[u8]> {
        match self.whole(bytes).strip_prefix(b"xmlns")? {
            [] => Some(&[]),
            [b':', prefix @ ..] => Some(prefix),
            _ => None,
        }
    }
}

/// Where an attribute is in the input.
#[derive(Clone, Debug)]
pub(super) struct RawAttribute {
    pub name: Name,
    pub value: Range<usize>,
    /// The value is known to need no decoding.
    pub verbatim: bool,
}

/// A start tag or an empty-element tag. Names and namespaces are valid UTF-8.
pub struct StartTag<'a> {
    pub(super) input: &'a Input<'a>,
    pub(super) scope: &'a Scope,
    pub(super) name: Name,
    /// After the `>`.
    pub(super) end: usize,
    /// Without the namespace declarations. Copying a slice out of the vector would have to wait for
    /// the store that has just set its length.
    pub(super) attributes: &'a Vec<RawAttribute>,
    /// Where the end tag is, if it has been checked and only verbatim text comes before it.
    pub(super) leaf_end: Option<usize>,
    pub(super) binding: BindingId,
    pub(super) outer_bindings: usize,
    pub(super) depth: usize,
}

impl<'a> StartTag<'a> {
    /// The name without its prefix.
    #[inline]
    pub fn local(&self) -> &'a [u8] {
        self.name.local(self.input.bytes)
    }

    /// The prefix, or nothing.
    #[inline]
    pub fn prefix(&self) -> &'a [u8] {
        self.name.prefix(self.input.bytes)
    }

    /// The name as written.
    #[inline]
    pub fn name(&self) -> &'a [u8] {
        self.name.whole(self.input.bytes)
    }

    /// The namespace, or nothing.
    #[inline]
    pub fn namespace(&self) -> &'a [u8] {
        self.scope.uri(self.binding)
    }

    /// The default namespace, if an `xmlns=` is in scope, even an empty one.
    pub(crate) fn default_namespace(&self) -> Option<&'a [u8]> {
        let binding = self.scope.default();
        (binding != NO_NAMESPACE).then(|| self.scope.uri(binding))
    }

    /// How deep the element is. The root is at 1.
    #[inline]
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Whether it is written as `<a/>`.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.input.bytes[self.end - 2] == b'/'
    }

    /// The offsets of the tag, from `<` to `>`, in the whole document.
    #[inline]
    pub fn range(&self) -> Range<u64> {
        self.input.offset(self.name.start - 1)..self.input.offset(self.end)
    }

    /// Where the tag begins.
    pub fn position(&self) -> Position {
        self.input.position(self.name.start - 1)
    }

    /// Whether it has an attribute other than a namespace declaration.
    #[inline]
    pub fn has_attributes(&self) -> bool {
        !self.attributes.is_empty()
    }

    /// The attributes in the order written, without namespace declarations.
    #[inline]
    pub fn attributes(&self) -> Attributes<'a> {
        Attributes {
            input: self.input,
            scope: self.scope,
            raw: self.attributes.iter(),
        }
    }

    /// The element's whole text and its end, if they happen to be known already. A visitor that
    /// takes them from here saves two calls, but must be ready to get them the usual way.
    #[inline]
    pub(super) fn leaf(&self) -> Option<(Text<'a>, EndTag<'a>)> {
        let (input, at) = (self.input, self.leaf_end?);
        let span = at..at + self.name.end - self.name.start + "</>".len();
        Some((
            Text::verbatim(input, self.end..at),
            EndTag {
                input,
                span,
                depth: self.depth,
            },
        ))
    }

    /// The prefixes that the tag itself binds. The default namespace has an empty one.
    #[inline]
    pub fn declared_prefixes(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.scope.prefixes_after(self.outer_bindings)
    }

    /// The `(prefix, namespace)` bindings that the element has from its ancestors: each prefix once,
    /// and none that the tag declares itself. The default namespace has an empty prefix.
    ///
    /// These are the declarations to add so that the element can stand alone.
    pub fn inherited_namespaces(&self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> + use<'a> {
        self.scope.unshadowed(self.outer_bindings)
    }
}

/// The attributes of a [`StartTag`].
#[derive(Clone)]
pub struct Attributes<'a> {
    input: &'a Input<'a>,
    scope: &'a Scope,
    raw: std::slice::Iter<'a, RawAttribute>,
}

impl<'a> Iterator for Attributes<'a> {
    type Item = Attribute<'a>;

    #[inline]
    fn next(&mut self) -> Option<Attribute<'a>> {
        Some(Attribute {
            input: self.input,
            scope: self.scope,
            raw: self.raw.next()?,
        })
    }
}

/// One attribute of a [`StartTag`].
#[derive(Clone)]
pub struct Attribute<'a> {
    input: &'a Input<'a>,
    scope: &'a Scope,
    raw: &'a RawAttribute,
}

impl<'a> Attribute<'a> {
    /// The name without its prefix.
    #[inline]
    pub fn local(&self) -> &'a [u8] {
        self.raw.name.local(self.input.bytes)
    }

    /// The namespace, or nothing. An attribute with no prefix has none.
    #[inline]
    pub fn namespace(&self) -> &'a [u8] {
        match self.raw.name.prefix(self.input.bytes) {
            [] => &[],
            prefix => self
                .scope
                .uri(self.scope.find(prefix).unwrap_or(NO_NAMESPACE)),
        }
    }

    /// What stands between the quotes.
    #[inline]
    pub fn raw(&self) -> &'a [u8] {
        &self.input.bytes[self.raw.value.clone()]
    }

    /// The offsets of [`raw`](Self::raw) in the whole document.
    #[inline]
    pub fn value_range(&self) -> Range<u64> {
        self.input.offset(self.raw.value.start)..self.input.offset(self.raw.value.end)
    }

    /// The value, with references decoded and each tab and line end turned into a space.
    /// `scratch` is overwritten only if that changes something.
    #[inline]
    pub fn value<'s>(&self, scratch: &'s mut String) -> Text<'s>
    where
        'a: 's,
    {
        if !self.raw.verbatim && chars::normalize(self.raw(), scratch) {
            Text::decoded(scratch)
        } else {
            Text::verbatim(self.input, self.raw.value.clone())
        }
    }
}

/// The end of an element.
pub struct EndTag<'a> {
    pub(super) input: &'a Input<'a>,
    pub(super) span: Range<usize>,
    pub(super) depth: usize,
}

impl EndTag<'_> {
    /// How deep the element is. The root is at 1.
    #[inline]
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// The offsets of the end tag in the whole document. For `<a/>` it is empty, after the `>`.
    #[inline]
    pub fn range(&self) -> Range<u64> {
        self.input.offset(self.span.start)..self.input.offset(self.span.end)
    }

    /// Where [`range`](Self::range) begins.
    pub fn position(&self) -> Position {
        self.input.position(self.span.start)
    }
}

/// Whole characters of text, with references, CDATA sections and line ends already dealt with.
#[derive(Clone, Copy, Debug)]
pub struct Text<'a> {
    bytes: &'a [u8],
    offset: Option<u64>,
}

impl<'a> Text<'a> {
    #[inline]
    pub(super) fn verbatim(input: &Input<'a>, span: Range<usize>) -> Self {
        Self {
            offset: Some(input.offset(span.start)),
            bytes: &input.bytes[span],
        }
    }

    #[inline]
    pub(super) fn decoded(text: &'a str) -> Self {
        Self {
            bytes: text.as_bytes(),
            offset: None,
        }
    }

    /// The text, which is valid UTF-8.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The text. Costs a pass over it, which [`bytes`](Self::bytes) does not.
    #[inline]
    pub fn as_str(&self) -> &'a str {
        chars::as_str(self.bytes)
    }

    /// Where these very bytes stand in the whole document, unless they had to be decoded.
    #[inline]
    pub fn offset(&self) -> Option<u64> {
        self.offset
    }
}
