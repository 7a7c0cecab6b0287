//! Recognises tags, delimiters and fields in as much of the text as has arrived.
//!
//! Every answer depends only on the bytes of the input. One that would need bytes which have not
//! arrived is [`Halt::Short`], so chunks never change a result.

use std::cell::Cell;
use std::ops::Range;

use crate::catalog::layout::{Delimiter, Field, Layout, NodeId, Order};
use crate::xml::Charset;

/// How many bytes a choice between records may look at before it is made.
pub(super) const LOOK_AHEAD: usize = 64 << 10;

const WIDEST_BLANK: usize = 1024;

/// Why a step could not be taken.
#[derive(Clone, Copy, Debug)]
pub(super) enum Halt {
    Short,
    Miss(Miss),
}

/// A place where the text does not fit the layout.
#[derive(Clone, Copy, Debug)]
pub(super) struct Miss {
    pub at: usize,
    pub node: NodeId,
    pub why: Why,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Why {
    Tag,
    /// The delimiter at this step of the program.
    Delimiter(usize),
    /// The text ended where a line should be.
    Absent,
    /// A positional field had only this much of its gap and width.
    Narrow(usize),
    Unclosed,
    AfterWrap,
    TooLong,
    /// There is text where the node should end.
    Surplus,
    Ambiguous,
}

pub(super) fn miss<T>(at: usize, node: NodeId, why: Why) -> Result<T, Halt> {
    Err(Halt::Miss(Miss { at, node, why }))
}

/// A field as it stands in the text.
pub(super) struct Raw {
    /// Its padding included, its wrap characters not.
    pub range: Range<usize>,
    /// Where the text goes on.
    pub end: usize,
    pub wrapped: bool,
    /// Whether it holds an escape, a doubled wrap character or a CR.
    pub encoded: bool,
    /// Whether it holds a byte that is not printable ASCII.
    pub unusual: bool,
}

pub(super) struct Text<'a> {
    pub bytes: &'a [u8],
    /// The offset of `bytes` in the input.
    pub base: u64,
    /// Whether the input ends with `bytes`.
    pub last: bool,
    /// Whether the input is one document and no more, so that blank lines at its end are its own.
    pub exact: bool,
    /// Whether tabs are delimiters, so that a line of them is a record and not blank.
    pub tabs_delimit: bool,
    /// The most bytes in a field.
    pub limit: usize,
    /// The encoding that the file came in.
    pub charset: Charset,
    /// The last run of blanks that was measured, so that a long one is crossed only once.
    pub blanks: Cell<(usize, usize)>,
}

pub(super) fn is_blank(byte: u8) -> bool {
    // 0x1A is the end-of-file mark of DOS.
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | 0x1A)
}

impl Text<'_> {
    #[inline]
    fn byte(&self, at: usize) -> Result<Option<u8>, Halt> {
        match self.bytes.get(at) {
            None if !self.last => Err(Halt::Short),
            byte => Ok(byte.copied()),
        }
    }

    /// Where `literal` ends, if it stands at `at`.
    #[inline]
    pub fn literal(&self, at: usize, literal: &[u8]) -> Result<Option<usize>, Halt> {
        for (at, &wanted) in (at..).zip(literal) {
            if self.byte(at)? != Some(wanted) {
                return Ok(None);
            }
        }
        Ok(Some(at + literal.len()))
    }

    #[inline]
    fn character(&self, at: usize, c: Option<char>) -> Result<Option<usize>, Halt> {
        c.map_or(Ok(None), |c| {
            self.literal(at, c.encode_utf8(&mut [0; 4]).as_bytes())
        })
    }

    #[inline]
    pub fn line_end(&self, at: usize) -> Result<Option<usize>, Halt> {
        Ok(match self.byte(at)? {
            Some(b'\r') if self.byte(at + 1)? == Some(b'\n') => Some(at + 2),
            Some(b'\r' | b'\n') => Some(at + 1),
            _ => None,
        })
    }

    /// Where the line at `at` ends, if it has nothing but spaces.
    #[inline]
    pub fn blank_line(&self, at: usize) -> Result<Option<usize>, Halt> {
        let spaces = self.bytes[at..]
            .iter()
            .take(WIDEST_BLANK)
            .take_while(|&&byte| byte == b' ');
        self.line_end(at + spaces.count())
    }

    /// Where `delimiter` ends, if it stands at `at`. The input's last line end may be missing.
    #[inline]
    pub fn delimiter(&self, start: usize, delimiter: &Delimiter) -> Result<Option<usize>, Halt> {
        if !delimiter.any_line_end {
            return self.literal(start, &delimiter.pattern);
        }
        let mut at = start;
        for &wanted in &delimiter.pattern {
            let end = match wanted {
                b'\n' if at > start && self.byte(at)?.is_none() => Some(at),
                b'\n' => self.line_end(at)?,
                _ => self.literal(at, &[wanted])?,
            };
            let Some(end) = end else { return Ok(None) };
            at = end;
        }
        Ok(Some(at))
    }

    /// Whether the input ends at `at`.
    pub fn is_end(&self, at: usize) -> Result<bool, Halt> {
        Ok(self.byte(at)?.is_none())
    }

    /// Whether nothing but blank lines is left.
    #[inline]
    pub fn is_over(&self, at: usize) -> Result<bool, Halt> {
        let is_blank = |byte| is_blank(byte) && !(byte == b'\t' && self.tabs_delimit);
        match self.byte(at)? {
            None => Ok(true),
            Some(byte) if self.exact || !is_blank(byte) => Ok(false),
            Some(_) => {
                let (start, mut end) = self.blanks.get();
                if !(start..=end).contains(&at) {
                    end = at;
                }
                end += self.bytes[end..]
                    .iter()
                    .take_while(|&&byte| is_blank(byte))
                    .count();
                self.blanks.set((at, end));
                Ok(end - at <= LOOK_AHEAD && self.is_end(end)?)
            }
        }
    }

    /// Whether a node with these `stops` ends at `at`.
    #[inline]
    pub fn ends(&self, at: usize, stops: &[Delimiter]) -> Result<bool, Halt> {
        let Some(byte) = self.byte(at)? else {
            return Ok(true);
        };
        let line_end = matches!(byte, b'\r' | b'\n');
        for stop in stops {
            if (stop.pattern[0] == byte || line_end) && self.delimiter(at, stop)?.is_some() {
                return Ok(true);
            }
        }
        Ok(line_end && self.is_over(at)?)
    }

    /// If the tag of `id` is at `at`: where the record's children begin, and whether the tag is
    /// closed off, so that it cannot be the start of a longer word.
    pub fn tag(
        &self,
        at: usize,
        layout: &Layout,
        id: NodeId,
    ) -> Result<Option<(usize, bool)>, Halt> {
        let record = layout.record(id);
        let tag = record.tag.as_bytes();
        let closed = !record.tag.ends_with(char::is_alphanumeric);
        if record.positional {
            let (start, short) =
                self.advance(at, record.tag_offset, layout, &layout.stops[id], &mut false)?;
            return Ok(self
                .literal(start, tag)?
                .filter(|_| short == 0)
                .map(|_| (at, closed)));
        }
        let Some(end) = self.literal(at, tag)? else {
            return Ok(None);
        };
        Ok(
            match record
                .delimiter
                .as_ref()
                .filter(|_| record.order == Order::Prefix)
            {
                None => Some((end, closed)),
                Some(next) => (self.delimiter(end, next)?.is_some()
                    || self.ends(end, &layout.stops[id])?)
                .then_some((end, true)),
            },
        )
    }

    /// A delimited field.
    #[inline]
    pub fn field(
        &self,
        start: usize,
        layout: &Layout,
        id: NodeId,
        escape: Option<char>,
    ) -> Result<Raw, Halt> {
        let (field, stops) = (layout.field(id), &layout.stops[id]);
        if field.wrap.is_some() {
            let opening = self.past_padding(start, id, field, stops)?;
            if let Some(inside) = self.character(opening, field.wrap)? {
                return self.wrapped(opening..inside, layout, id, escape);
            }
        }
        let (mut at, mut encoded, mut unusual) = (start, false, false);
        loop {
            let rest = &self.bytes[at..];
            at += rest
                .iter()
                .position(|&byte| layout.notable[usize::from(byte)])
                .unwrap_or(rest.len());
            self.within_limit(start, at, id)?;
            if self.ends(at, stops)? {
                return Ok(Raw {
                    range: start..at,
                    end: at,
                    wrapped: false,
                    encoded,
                    unusual,
                });
            }
            unusual = true;
            at = match self.character(at, escape)? {
                Some(escaped) => {
                    encoded = true;
                    self.past_escaped(escaped)?
                }
                None => at + 1,
            };
        }
    }

    fn wrapped(
        &self,
        opening: Range<usize>,
        layout: &Layout,
        id: NodeId,
        escape: Option<char>,
    ) -> Result<Raw, Halt> {
        let (field, stops) = (layout.field(id), &layout.stops[id]);
        let escape = escape.filter(|_| escape != field.wrap);
        let wrap = self.bytes[opening.start];
        let (mut at, mut encoded, mut unusual) = (opening.end, false, false);
        loop {
            let rest = &self.bytes[at..];
            at += rest
                .iter()
                .position(|&byte| byte == wrap || layout.notable[usize::from(byte)])
                .unwrap_or(rest.len());
            self.within_limit(opening.end, at, id)?;
            let Some(byte) = self.byte(at)? else {
                return miss(opening.start, id, Why::Unclosed);
            };
            if let Some(after) = self.character(at, field.wrap)? {
                let Some(doubled) = self.character(after, field.wrap)? else {
                    let end = self.past_padding(after, id, field, stops)?;
                    if !self.ends(end, stops)? {
                        return miss(opening.start, id, Why::AfterWrap);
                    }
                    return Ok(Raw {
                        range: opening.end..at,
                        end,
                        wrapped: true,
                        encoded,
                        unusual,
                    });
                };
                (at, encoded) = (doubled, true);
            } else if let Some(escaped) = self.character(at, escape)? {
                (at, encoded, unusual) = (self.past_escaped(escaped)?, true, true);
            } else {
                (at, encoded, unusual) = (at + 1, encoded || byte == b'\r', true);
            }
        }
    }

    /// No later byte of a character can begin a delimiter, so skipping the first is enough.
    fn past_escaped(&self, at: usize) -> Result<usize, Halt> {
        Ok(self.line_end(at)?.unwrap_or(self.bytes.len().min(at + 1)))
    }

    /// Skips the spaces and padding that may stand outside wrap characters.
    fn past_padding(
        &self,
        start: usize,
        id: NodeId,
        field: &Field,
        stops: &[Delimiter],
    ) -> Result<usize, Halt> {
        let mut at = start;
        while let Some(next) = self
            .literal(at, b" ")?
            .or(self.character(at, field.padding.pad)?)
            && !self.ends(at, stops)?
        {
            at = next;
            self.within_limit(start, at, id)?;
        }
        Ok(at)
    }

    #[inline]
    fn within_limit(&self, start: usize, at: usize, id: NodeId) -> Result<(), Halt> {
        if at - start > self.limit {
            miss(start, id, Why::TooLong)
        } else {
            Ok(())
        }
    }

    /// A positional field. When positions count bytes, a character that would straddle its end goes
    /// to the next field, along with the `slack` that it leaves.
    pub fn column(
        &self,
        at: usize,
        layout: &Layout,
        id: NodeId,
        slack: &mut usize,
        may_be_short: bool,
    ) -> Result<Raw, Halt> {
        let (field, stops) = (layout.field(id), &layout.stops[id]);
        let mut unusual = false;
        let (start, left) = match field.offset {
            0 => (at, *slack),
            offset => self.advance(at, offset + *slack, layout, stops, &mut false)?,
        };
        let (end, left) = self.advance(start, field.width + left, layout, stops, &mut unusual)?;
        self.within_limit(start, end, id)?;
        if left > 0 && !may_be_short && self.ends(end, stops)? {
            return miss(
                end,
                id,
                Why::Narrow((field.offset + field.width).saturating_sub(left)),
            );
        }
        *slack = left;
        Ok(Raw {
            range: start..end,
            end,
            wrapped: false,
            encoded: false,
            unusual,
        })
    }

    /// Moves over up to `count` positions, and says how many were left.
    #[inline]
    pub fn advance(
        &self,
        mut at: usize,
        mut count: usize,
        layout: &Layout,
        stops: &[Delimiter],
        unusual: &mut bool,
    ) -> Result<(usize, usize), Halt> {
        let wide = layout.options.by_byte && self.charset.is_utf16();
        while count > 0 {
            let plain = self.bytes[at..].iter().take(if wide { 0 } else { count });
            let plain = plain
                .take_while(|&&byte| !layout.notable[usize::from(byte)])
                .count();
            (at, count) = (at + plain, count - plain);
            if count == 0 || self.ends(at, stops)? {
                break;
            }
            let mut end = at + 1;
            while self.bytes[at] >= 0xC0
                && end < at + 4
                && self.byte(end)?.is_some_and(|byte| byte & 0xC0 == 0x80)
            {
                end += 1;
            }
            let c = str::from_utf8(&self.bytes[at..end])
                .ok()
                .and_then(|text| text.chars().next());
            let positions = c
                .filter(|_| layout.options.by_byte)
                .map_or(1, |c| self.charset.width(c));
            if positions > count {
                break;
            }
            (at, count, *unusual) = (end, count - positions, true);
        }
        Ok((at, count))
    }
}

/// Appends the value that the `encoded` text of a field stands for. A line break in it becomes a
/// line feed, whichever kind the file has.
pub(super) fn decode(
    raw: &[u8],
    field: &Field,
    wrapped: bool,
    escape: Option<char>,
    out: &mut Vec<u8>,
) {
    let (mut wrap_bytes, mut escape_bytes) = ([0; 4], [0; 4]);
    let wrap = field
        .wrap
        .filter(|_| wrapped)
        .map(|c| c.encode_utf8(&mut wrap_bytes).as_bytes());
    let escape = escape.map(|c| c.encode_utf8(&mut escape_bytes).as_bytes());
    let mut rest = trim(raw, field, wrapped);
    let trimmed_end = rest.as_ptr_range().end != raw.as_ptr_range().end;
    while !rest.is_empty() {
        if let Some(escaped) = wrap
            .into_iter()
            .chain(escape)
            .find_map(|mark| rest.strip_prefix(mark))
        {
            rest = escaped;
            if let Some(pad) = field.padding.pad.filter(|_| rest.is_empty() && trimmed_end) {
                out.extend_from_slice(pad.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
        if rest.starts_with(b"\r\n") {
            rest = &rest[1..];
        }
        out.extend(rest.split_off_first());
    }
}

/// Wrap characters protect padding too, unless the field is padded inside them.
#[inline]
pub(super) fn trim<'t>(raw: &'t [u8], field: &Field, wrapped: bool) -> &'t [u8] {
    if wrapped && field.width == 0 {
        raw
    } else {
        field.padding.trim(raw)
    }
}
