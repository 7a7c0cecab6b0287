//! The second pass: goes from mark to mark, and never looks at the text between.

use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::Range;

use super::name;
use super::qualified::Qualified;
use super::repeats::Repeats;
use super::simd::Simd;
use super::stack::Stack;
use super::window::{Marks, Window, array};
use crate::xml::event::{Name, RawAttribute};
use crate::xml::input::Input;
use crate::xml::nest::Frame;
use crate::xml::plain::Stage;
use crate::xml::scope::{BindingId, Scope};
use crate::xml::{EndTag, Flow, Limits, StartTag, Text, Visitor, Want, chars};

/// Why a walk ended. Indices are the window's.
pub(super) enum Exit {
    /// All of the window is read.
    Done,
    /// The item here may go on past the window.
    Cut(usize),
    /// What is here is for the plain routine.
    Plain(usize),
    /// The visitor has heard enough.
    Stop,
}

/// A start tag that has been checked.
#[derive(Clone, Copy)]
struct Tag {
    at: usize,
    /// The length of the name, and where in it the local name is.
    len: usize,
    local: usize,
    /// The index of the `>` or `/>`.
    close: usize,
    binding: BindingId,
}

/// One walk over a window, with the parts of the document's state that it changes.
pub(super) struct Walk<'a, S> {
    pub simd: S,
    pub window: &'a Window,
    pub marks: Marks<'a>,
    pub stack: Stack<'a>,
    pub stage: &'a mut Stage,
    pub scope: &'a mut Scope,
    pub repeats: &'a mut Repeats,
    pub attributes: &'a mut Vec<RawAttribute>,
    pub limits: &'a Limits,
    pub anywhere: Want,
    pub input: &'a Input<'a>,
    pub visitor: &'a mut dyn Visitor,
}

impl<S: Simd> Walk<'_, S> {
    /// Reads from `at`, which is inside the root or at its start tag.
    #[inline(always)]
    pub fn run(&mut self, at: usize) -> ControlFlow<Exit, std::convert::Infallible> {
        if self.stack.top().want.intersects(Want::TEXT) {
            self.text(at)?;
        }
        loop {
            // The root's tag and the one after wanted text would only pause the hot loop.
            if !self
                .stack
                .top()
                .want
                .intersects(Want::TEXT | Want::DOCUMENT)
            {
                self.simd.enter(
                    #[inline(always)]
                    || self.pass_unwanted(),
                );
            }
            let Some(at) = self.marks.next() else {
                return Break(Exit::Done);
            };
            match *self.window.at(at) {
                [b'<', b'/', ..] => self.end_tag(at)?,
                [b'<', first, ..] if name::may_start(first) => {
                    let outer_bindings = self.scope.len();
                    let Some(tag) = self.start_tag(at) else {
                        self.scope.truncate(outer_bindings);
                        return Break(self.give_up(at));
                    };
                    self.open(tag, outer_bindings)?;
                }
                _ => self.other(at)?,
            }
        }
    }

    /// Checks any start tag that the kernel can, and puts its name in the spare frame.
    #[inline(always)]
    fn start_tag(&mut self, at: usize) -> Option<Tag> {
        let Self {
            simd,
            window,
            limits,
            ..
        } = *self;
        let name: &[u8; 128] = array(&window.at(at)[1..]);
        // Only the plain routine adds frames, and never past the limit on depth.
        let (_, frame) = self.stack.top_and_spare()?;
        let ends = name::copy_and_delimit(simd, array(name), &mut frame.name, 64);
        let (local, len) = name::divide(name, ends)?;
        frame.name_len = len;

        self.attributes.clear();
        let mut close = at + 1 + len;
        if !ends_tag(window, close) {
            let list = Qualified {
                simd,
                window,
                repeats: self.repeats,
                scope: self.scope,
                limits,
                found: self.attributes,
            };
            close = simd
                .enter(
                    #[inline(always)]
                    || list.read(close),
                )
                .filter(|&close| ends_tag(window, close))?;
            while self.marks.peek().is_some_and(|mark| mark < close) {
                let bytes = window.at(self.marks.next()?);
                if bytes[0] != b']' && !is_reference(bytes) {
                    return None;
                }
            }
        }
        let mut binding = self.scope.default();
        if local != 0 {
            binding = name::binding(self.scope, name, local - 1)?;
            if !self.scope.knows(array(window.at(at)), local - 1) {
                self.scope.remember(binding);
            }
        }
        Some(Tag {
            at,
            len,
            local,
            close,
            binding,
        })
    }

    /// Begins the element in the spare frame, and reports it if it is wanted.
    #[inline(always)]
    fn open(
        &mut self,
        Tag {
            at,
            len,
            local,
            close,
            binding,
        }: Tag,
        outer_bindings: usize,
    ) -> ControlFlow<Exit> {
        let window = self.window;
        let name: &[u8; 128] = array(&window.at(at)[1..]);
        let interest = self.stack.top().want;
        let empty = window.at(close)[0] == b'/';
        let end = close + 1 + usize::from(empty);

        let leaf_end = if empty { None } else { self.leaf_end(end) };

        let mut want = Want::NOTHING;
        if is_heard(interest | self.anywhere, name, local, len) {
            *self.stage = Stage::Root;
            let start = window.start + at + 1;
            want = self.visitor.start(&StartTag {
                input: self.input,
                scope: self.scope,
                name: Name {
                    start,
                    local: start + local,
                    end: start + len,
                },
                end: window.start + end,
                attributes: self.attributes,
                leaf_end: leaf_end.map(|at| window.start + at),
                binding,
                outer_bindings,
                depth: self.stack.depth() + 1,
            });
            if want.intersects(Want::STOP) {
                return Break(Exit::Stop);
            }
        }
        if self.scope.len() != outer_bindings || interest.intersects(Want::TEXT | Want::DOCUMENT) {
            want |= Want::SCOPE;
        }
        if empty {
            return self.close(want, outer_bindings, end..end);
        }
        if let Some(at) = leaf_end {
            self.marks.next();
            if want.intersects(Want::TEXT) {
                self.report_text(end..at);
            }
            return self.close(want, outer_bindings, at..at + len + 3);
        }
        if let Some((_, frame)) = self.stack.top_and_spare() {
            (frame.want, frame.outer_bindings) = (want, outer_bindings);
        }
        self.stack.push();
        if want.intersects(Want::TEXT) {
            self.text(end)
        } else {
            Continue(())
        }
    }

    /// Where the spare frame's end tag is, if only verbatim text is between `start` and there.
    #[inline(always)]
    fn leaf_end(&mut self, start: usize) -> Option<usize> {
        let at = self.marks.peek()?;
        let (bytes, (_, frame)) = (self.window.at(at), self.stack.top_and_spare()?);
        (bytes.starts_with(b"</") && closes(self.simd, bytes, frame, 64) && !self.has_cr(start..at))
            .then_some(at)
    }

    #[inline(always)]
    fn end_tag(&mut self, at: usize) -> ControlFlow<Exit> {
        if !closes(self.simd, self.window.at(at), self.stack.top(), 64) {
            return Break(self.give_up(at));
        }
        let frame = self.stack.top();
        let (want, outer_bindings, end) =
            (frame.want, frame.outer_bindings, at + frame.name_len + 3);
        self.stack.pop();
        self.close(want, outer_bindings, at..end)
    }

    /// Ends an element whose frame is off the stack.
    #[inline(always)]
    fn close(
        &mut self,
        want: Want,
        outer_bindings: usize,
        span: Range<usize>,
    ) -> ControlFlow<Exit> {
        let start = self.window.start;
        let tag = EndTag {
            input: self.input,
            span: start + span.start..start + span.end,
            depth: self.stack.depth() + 1,
        };
        if want.is_heard() && self.visitor.end(&tag) == Flow::Stop {
            return Break(Exit::Stop);
        }
        if !want.intersects(Want::SCOPE) {
            return Continue(());
        }
        self.scope.truncate(outer_bindings);
        let outer = self.stack.top().want;
        if outer.intersects(Want::DOCUMENT) {
            return Break(Exit::Plain(span.end));
        }
        if outer.intersects(Want::TEXT) {
            self.text(span.end)
        } else {
            Continue(())
        }
    }

    /// Reports the wanted text at `start`, if it runs up to a tag with nothing to decode.
    #[inline(always)]
    fn text(&mut self, start: usize) -> ControlFlow<Exit> {
        let window = self.window;
        let end = self.marks.peek().unwrap_or(window.len);
        if window.at(end)[0] != b'<' || window.at(end)[1] == b'!' || self.has_cr(start..end) {
            return Break(Exit::Plain(start));
        }
        self.report_text(start..end);
        Continue(())
    }

    #[inline(always)]
    fn has_cr(&self, range: Range<usize>) -> bool {
        self.window.any(
            range,
            #[inline(always)]
            |block| self.simd.find(block, b'\r'),
        )
    }

    #[inline(always)]
    fn report_text(&mut self, Range { start, end }: Range<usize>) {
        if start < end {
            self.visitor.text(Text::verbatim(
                self.input,
                self.window.start + start..self.window.start + end,
            ));
        }
    }

    /// Any mark but a usual tag, in an element whose text is not wanted.
    #[inline(always)]
    fn other(&mut self, at: usize) -> ControlFlow<Exit> {
        let window = self.window;
        let bytes = window.at(at);
        if is_reference(bytes)
            || (bytes[0] == b']' && at + 2 < window.len && !bytes.starts_with(b"]]>"))
        {
            return Continue(());
        }
        let (opening, closer) = match *bytes {
            [b'<', b'!', b'-', b'-', ..] => (4, b'-'),
            _ if bytes.starts_with(b"<![CDATA[") => (9, b']'),
            _ => return Break(self.give_up(at)),
        };
        match section_end(self.simd, window, at + opening, closer) {
            Some(last) if window.at(last)[0] == b'>' => {
                self.marks.skip_to(last);
                Continue(())
            }
            Some(_) => Break(Exit::Plain(at)),
            None => Break(Exit::Cut(at)),
        }
    }

    #[inline(always)]
    fn give_up(&self, at: usize) -> Exit {
        if is_last_markup(self.window, at) {
            Exit::Cut(at)
        } else {
            Exit::Plain(at)
        }
    }
}

/// Whether `bytes` begin with the end tag of `frame`, and its name is no longer than `longest`.
#[inline(always)]
pub(super) fn closes<S: Simd>(simd: S, bytes: &[u8; 256], frame: &Frame, longest: usize) -> bool {
    let name = &bytes[2..];
    frame.name_len <= name::common_len(simd, array(name), &frame.name, longest)
        && name[frame.name_len] == b'>'
}

#[inline(always)]
fn ends_tag(window: &Window, at: usize) -> bool {
    matches!(window.at(at), [b'>', ..] | [b'/', b'>', ..])
}

/// Whether a parent with this `interest` is to hear of a child of this name.
#[inline(always)]
pub(super) fn is_heard(interest: Want, name: &[u8; 128], local: usize, len: usize) -> bool {
    interest != Want::NOTHING
        && interest.intersects(Want::child_like(
            name[local % 128],
            name[(len + 127) % 128],
            len.wrapping_sub(local),
        ))
}

/// The index after the first two `closer`s together from `at`, if that is in the window.
#[inline(always)]
pub(super) fn section_end<S: Simd>(
    simd: S,
    window: &Window,
    mut at: usize,
    closer: u8,
) -> Option<usize> {
    while at < window.len {
        let closers = simd.find(window.block(at), closer);
        let pairs = closers & closers >> 1;
        if pairs != 0 {
            return Some(at + pairs.trailing_zeros() as usize + 2)
                .filter(|&last| last < window.len);
        }
        at += 63;
    }
    None
}

#[cold]
fn is_last_markup(window: &Window, at: usize) -> bool {
    memchr::memchr(b'<', window.slice(at + 1, window.len)).is_none()
}

/// Whether `bytes` begin with a good reference of a usual length.
#[inline(always)]
fn is_reference(bytes: &[u8; 256]) -> bool {
    let body = &bytes[1..12];
    bytes[0] == b'&'
        && body
            .iter()
            .position(|&byte| byte == b';')
            .is_some_and(|len| chars::referent(&body[..len]).is_some())
}
