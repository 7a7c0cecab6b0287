//! Text, references, comments, CDATA sections and processing instructions.
//!
//! All but references are read in pieces, so none is ever held whole.

use std::ops::Range;

use super::Document;
use crate::xml::input::{Halt, Input, Step, show};
use crate::xml::{ErrorKind, Text, Visitor, Want, chars};

/// Markup that holds any amount of free text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Section {
    Comment,
    Cdata,
    Instruction,
}

impl Section {
    pub fn name(self) -> &'static str {
        match self {
            Self::Comment => "a comment",
            Self::Cdata => "a CDATA section",
            Self::Instruction => "a processing instruction",
        }
    }

    /// What the text cannot hold.
    fn stop(self) -> &'static [u8] {
        match self {
            Self::Comment => b"--",
            Self::Cdata => b"]]>",
            Self::Instruction => b"?>",
        }
    }
}

impl Document {
    pub(super) fn begin(
        &mut self,
        section: Section,
        input: &Input<'_>,
        opening: Range<usize>,
    ) -> usize {
        self.section = Some(section);
        self.section_start = input.offset(opening.start);
        opening.end
    }

    /// Where the open comment or processing instruction began, if it is to be reported.
    pub fn open_aside(&self) -> Option<u64> {
        (self.section? != Section::Cdata && self.wants_text()).then_some(self.section_start)
    }

    pub(super) fn section(
        &mut self,
        section: Section,
        input: &Input<'_>,
        at: usize,
        visitor: &mut dyn Visitor,
    ) -> Step {
        let stop = section.stop();
        let end = memchr::memchr_iter(stop[0], &input.bytes[at..])
            .map(|found| at + found)
            .find(|&found| !matches!(input.has(found, stop), Ok(false)))
            .unwrap_or(input.bytes.len());
        if end > at {
            let wanted = section == Section::Cdata && self.wants_text();
            return characters(input, at, end, wanted.then_some(visitor));
        }
        input.has(at, stop)?;
        let mut end = at + stop.len();
        if section == Section::Comment {
            if input.byte(end)? != b'>' {
                return Err(input.ill_formed(at, "a comment cannot hold `--`"));
            }
            end += 1;
        }
        if let Some(start) = self.open_aside() {
            visitor.aside(start..input.offset(end));
        }
        self.section = None;
        Ok(end)
    }

    /// Reads `<?target`.
    pub(super) fn instruction(&mut self, input: &Input<'_>, at: usize) -> Step {
        let end = self.colonless_name(input, at + 2, at + 2)?;
        if input.bytes[at + 2..end].eq_ignore_ascii_case(b"xml") {
            return Err(input.ill_formed(
                at,
                "an XML declaration must be `<?xml version=\"1.0\" ...?>`, with nothing before it, not even white space",
            ));
        }
        if !chars::is_space(input.byte(end)?) && !input.has(end, b"?>")? {
            return Err(input.unexpected(
                end,
                "a space or `?>` after the name of a processing instruction",
            ));
        }
        Ok(self.begin(Section::Instruction, input, at..end))
    }

    pub(super) fn text(&mut self, input: &Input<'_>, at: usize, visitor: &mut dyn Visitor) -> Step {
        let end = memchr::memchr3_iter(b'<', b'&', b']', &input.bytes[at..])
            .map(|found| at + found)
            .find(|&found| {
                input.bytes[found] != b']' || !matches!(input.has(found, b"]]>"), Ok(false))
            })
            .unwrap_or(input.bytes.len());
        if end == at {
            input.has(at, b"]]>")?;
            return Err(input.ill_formed(at, "text cannot hold `]]>`; write `]]&gt;`"));
        }
        characters(input, at, end, self.wants_text().then_some(visitor))
    }

    pub(super) fn text_reference(
        &mut self,
        input: &Input<'_>,
        at: usize,
        visitor: &mut dyn Visitor,
    ) -> Step {
        let (c, end) = self.reference(input, at)?;
        if self.wants_text() {
            visitor.text(Text::decoded(c.encode_utf8(&mut [0; 4])));
        }
        Ok(end)
    }

    /// Reads from `&` to `;`.
    pub(super) fn reference(&self, input: &Input<'_>, at: usize) -> Step<(char, usize)> {
        let start = at + 1;
        let numeric = input.byte(start)? == b'#';
        let end = self.name_characters(input, start, start + usize::from(numeric))?;
        let body = &input.bytes[start..end];
        if body.is_empty() || input.byte(end)? != b';' {
            return Err(input.ill_formed(at, "`&` must begin a reference that ends with `;`; write `&amp;` for the character itself"));
        }
        if let Some(c) = chars::referent(body) {
            return Ok((c, end + 1));
        }
        if numeric {
            return Err(input.ill_formed(
                at,
                format!(
                    "`&{};` is not the number of a character that XML allows",
                    show(body)
                ),
            ));
        }
        self.colonless_name(input, start, start)?;
        let (kind, why) = if self.external_dtd && !self.standalone {
            (
                ErrorKind::Unsupported,
                "could come only from the external DTD, which is never read",
            )
        } else {
            (ErrorKind::IllFormed, "is not defined in XML")
        };
        Err(input.fault(
            kind,
            at,
            format!(
                "the entity `&{};` {why}; write the character itself or its number, as in `&#160;`",
                show(body)
            ),
        ))
    }

    fn wants_text(&self) -> bool {
        self.nest.top().want.intersects(Want::TEXT)
    }
}

/// Reads as many legal characters of `at..end` as there are, and reports them to the `listener`.
fn characters(
    input: &Input<'_>,
    at: usize,
    end: usize,
    listener: Option<&mut dyn Visitor>,
) -> Step {
    let mut end = at + chars::legal_len(&input.bytes[at..end]);
    if end == at {
        return Err(input.unexpected(at, "text"));
    }
    let Some(visitor) = listener else {
        return Ok(end);
    };
    // What a CR means depends on the byte after it.
    if end == input.bytes.len() && !input.last && input.bytes[end - 1] == b'\r' {
        end -= 1;
        if end == at {
            return Err(Halt::Short);
        }
    }
    let mut start = at;
    for cr in memchr::memchr_iter(b'\r', &input.bytes[at..end]).map(|found| at + found) {
        if start < cr {
            visitor.text(Text::verbatim(input, start..cr));
        }
        if input.bytes.get(cr + 1) != Some(&b'\n') {
            visitor.text(Text::decoded("\n"));
        }
        start = cr + 1;
    }
    if start < end {
        visitor.text(Text::verbatim(input, start..end));
    }
    Ok(end)
}
