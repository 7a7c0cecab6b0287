//! Start tags, end tags and the names in them.

use std::ops::Range;

use xmlparser::XmlCharExt;

use super::{Document, Stage};
use crate::xml::event::{Name, RawAttribute};
use crate::xml::input::{Halt, Input, Step, show};
use crate::xml::scope::{BindingId, Scope};
use crate::xml::{EndTag, Flow, StartTag, Visitor, Want, chars};

impl Document {
    pub(super) fn start_tag(
        &mut self,
        input: &Input<'_>,
        at: usize,
        visitor: &mut dyn Visitor,
    ) -> Step {
        if self.nest.depth == 0 && self.stage == Stage::Root {
            return Err(input.ill_formed(
                at,
                "a document has one root element, and this comes after its end",
            ));
        }
        let name = self.qualified_name(input, at + 1)?;
        if self.nest.depth >= self.limits.depth {
            return Err(input.over_limit(
                at,
                "the depth of nested elements",
                "depth",
                self.limits.depth,
            ));
        }
        let end = self.attribute_list(input, name.end)?;

        // The tag is whole, so from here on it cannot be asked for again.
        let outer_bindings = self.scope.len();
        self.declare_namespaces(input)?;
        let binding = self.resolve(input, name)?.unwrap_or(self.scope.default());
        self.check_attribute_names(input)?;

        let mut want = Want::NOTHING;
        let depth = self.nest.depth + 1;
        if (self.nest.top().want | self.anywhere).intersects(Want::child(name.local(input.bytes))) {
            self.attributes
                .retain(|attribute| attribute.name.declared_prefix(input.bytes).is_none());
            want = visitor.start(&StartTag {
                attributes: &self.attributes,
                leaf_end: None,
                input,
                scope: &self.scope,
                name,
                end,
                binding,
                outer_bindings,
                depth,
            });
            if want.intersects(Want::STOP) {
                return Err(Halt::Stop);
            }
        }
        self.stage = Stage::Root;
        self.nest
            .push(name.whole(input.bytes), want | Want::SCOPE, outer_bindings);
        if input.bytes[end - 2] == b'/' {
            self.close(input, end..end, visitor)
        } else {
            Ok(end)
        }
    }

    pub(super) fn end_tag(
        &mut self,
        input: &Input<'_>,
        at: usize,
        visitor: &mut dyn Visitor,
    ) -> Step {
        let name = self.qualified_name(input, at + 2)?;
        let found = name.whole(input.bytes);
        if self.nest.depth == 0 {
            return Err(input.ill_formed(
                at,
                format!("`</{}>` closes nothing: no element is open", show(found)),
            ));
        }
        if found != self.nest.name() {
            return Err(input.ill_formed(
                at,
                format!(
                    "expected `</{}>`, found `</{}>`",
                    show(self.nest.name()),
                    show(found)
                ),
            ));
        }
        let close = input.skip_spaces(name.end);
        if input.byte(close)? != b'>' {
            return Err(input.unexpected(close, "`>` to finish the end tag"));
        }
        self.close(input, at..close + 1, visitor)
    }

    fn close(&mut self, input: &Input<'_>, span: Range<usize>, visitor: &mut dyn Visitor) -> Step {
        let (frame, end) = (self.nest.top(), span.end);
        if frame.want.is_heard()
            && visitor.end(&EndTag {
                input,
                span,
                depth: self.nest.depth,
            }) == Flow::Stop
        {
            return Err(Halt::Stop);
        }
        if frame.want.intersects(Want::SCOPE) {
            self.scope.truncate(frame.outer_bindings);
        }
        self.nest.pop();
        Ok(end)
    }

    /// Reads from the end of an element's name to the end of its tag.
    fn attribute_list(&mut self, input: &Input<'_>, mut at: usize) -> Step {
        self.attributes.clear();
        loop {
            let start = input.skip_spaces(at);
            match input.byte(start)? {
                b'>' => return Ok(start + 1),
                b'/' if input.byte(start + 1)? == b'>' => return Ok(start + 2),
                b'/' => return Err(input.unexpected(start + 1, "`>` after `/`")),
                _ if start == at => return Err(input.unexpected(at, "a space, `>` or `/>`")),
                _ => {}
            }
            let name = self.qualified_name(input, start)?;
            if self.attributes.len() >= self.limits.attributes {
                return Err(input.over_limit(
                    start,
                    "the number of attributes on an element",
                    "attributes",
                    self.limits.attributes,
                ));
            }
            let equals = input.skip_spaces(name.end);
            if input.byte(equals)? != b'=' {
                return Err(input.unexpected(equals, "`=` after the name of an attribute"));
            }
            let value = self.attribute_value(input, input.skip_spaces(equals + 1))?;
            at = value.end + 1;
            self.attributes.push(RawAttribute {
                name,
                value,
                verbatim: false,
            });
        }
    }

    fn attribute_value(&self, input: &Input<'_>, open: usize) -> Step<Range<usize>> {
        let quote = input.byte(open)?;
        if !matches!(quote, b'"' | b'\'') {
            return Err(input.unexpected(open, "a quote to begin the value of an attribute"));
        }
        let mut at = open + 1;
        loop {
            let rest = &input.bytes[at..];
            at += chars::legal_len(
                &rest[..memchr::memchr3(quote, b'<', b'&', rest).unwrap_or(rest.len())],
            );
            match input.byte(at)? {
                byte if byte == quote => return Ok(open + 1..at),
                b'&' => at = self.reference(input, at)?.1,
                b'<' => {
                    return Err(input.ill_formed(at, "an attribute's value cannot hold `<`; write `&lt;`, or look for a missing quote"));
                }
                _ => return Err(input.unexpected(at, "text")),
            }
        }
    }

    fn declare_namespaces(&mut self, input: &Input<'_>) -> Step<()> {
        for RawAttribute { name, value, .. } in &self.attributes {
            let Some(prefix) = name.declared_prefix(input.bytes) else {
                continue;
            };
            let raw = &input.bytes[value.clone()];
            let uri = if chars::normalize(raw, &mut self.scratch) {
                self.scratch.as_bytes()
            } else {
                raw
            };
            if let Some(objection) = Scope::objection(prefix, uri) {
                return Err(input.ill_formed(name.start, objection));
            }
            if self.scope.len() >= self.limits.namespaces {
                let what = "the number of namespace declarations in scope";
                return Err(input.over_limit(
                    name.start,
                    what,
                    "namespaces",
                    self.limits.namespaces,
                ));
            }
            if self.scope.bytes() + prefix.len() + uri.len() > self.limits.tag {
                let what = "the length in bytes of the namespace declarations in scope";
                return Err(input.over_limit(name.start, what, "tag", self.limits.tag));
            }
            self.scope.bind(prefix, uri);
        }
        Ok(())
    }

    /// The binding of the name's prefix, if it has one.
    fn resolve(&self, input: &Input<'_>, name: Name) -> Step<Option<BindingId>> {
        match name.prefix(input.bytes) {
            [] => Ok(None),
            prefix => self.scope.find(prefix).map(Some).ok_or_else(|| {
                let prefix = show(prefix);
                input.ill_formed(name.start, format!("the prefix `{prefix}` is not declared; add `xmlns:{prefix}=\"...\"` here or on an ancestor"))
            }),
        }
    }

    /// Checks that each prefix is bound and that no two attributes have one namespace and local name.
    fn check_attribute_names(&mut self, input: &Input<'_>) -> Step<()> {
        self.names.clear();
        for &RawAttribute { name, .. } in &self.attributes {
            let declares = name.declared_prefix(input.bytes).is_some();
            self.names.push((
                name,
                if declares {
                    None
                } else {
                    self.resolve(input, name)?
                },
            ));
        }
        // A declaration goes by its whole name, which no other attribute's local name can be.
        let identity = |&(name, binding): &(Name, Option<BindingId>)| match binding {
            None => (name.whole(input.bytes), &[][..]),
            Some(binding) => (name.local(input.bytes), self.scope.uri(binding)),
        };
        self.names
            .sort_unstable_by_key(|entry| (identity(entry), entry.0.start));
        let repeats = self
            .names
            .windows(2)
            .filter(|pair| identity(&pair[0]) == identity(&pair[1]));
        match repeats.map(|pair| pair[1].0).min_by_key(|name| name.start) {
            Some(name) => Err(input.ill_formed(
                name.start,
                format!(
                    "the attribute `{}` is given twice",
                    show(name.whole(input.bytes))
                ),
            )),
            None => Ok(()),
        }
    }

    pub(super) fn qualified_name(&self, input: &Input<'_>, start: usize) -> Step<Name> {
        let mut name = Name {
            start,
            local: start,
            end: self.colonless_name(input, start, start)?,
        };
        if input.bytes[name.end] == b':' {
            name.local = name.end + 1;
            name.end = self.colonless_name(input, start, name.local)?;
            if input.bytes[name.end] == b':' {
                return Err(input.ill_formed(name.end, "a name cannot hold two colons"));
            }
        }
        Ok(name)
    }

    /// Reads a prefix or local name at `at`, as part of a name that began at `start`.
    #[inline]
    pub(super) fn colonless_name(&self, input: &Input<'_>, start: usize, at: usize) -> Step {
        let first = input.byte(at)?;
        if !chars::starts_name(first) && (first.is_ascii() || !input.char(at)?.is_xml_name_start())
        {
            let before = input.bytes[at - 1];
            return Err(input.unexpected(
                at,
                if before == b'<' {
                    "a name after `<` (in text, write `&lt;`)"
                } else {
                    "a name"
                },
            ));
        }
        self.name_characters(input, start, at)
    }

    /// Reads name characters other than the colon. There is a byte at the index returned.
    #[inline]
    pub(super) fn name_characters(&self, input: &Input<'_>, start: usize, mut at: usize) -> Step {
        loop {
            at += input.bytes[at..]
                .iter()
                .take(self.limits.name.saturating_add(1))
                .take_while(|&&byte| chars::continues_name(byte))
                .count();
            if at - start > self.limits.name {
                return Err(input.over_limit(
                    start,
                    "the length of a name in bytes",
                    "name",
                    self.limits.name,
                ));
            }
            if input.byte(at)?.is_ascii() {
                return Ok(at);
            }
            match input.char(at)? {
                c if c.is_xml_name() => at += c.len_utf8(),
                _ => return Ok(at),
            }
        }
    }
}
