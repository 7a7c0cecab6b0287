//! The second pass: goes from mark to mark, and never looks at the text between.

use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::Range;

use super::simd::Simd;
use super::tag::{self, AttributeList, Repeats};
use super::window::{Window, array};
use crate::xml::event::Name;
use crate::xml::input::Input;
use crate::xml::nest::Frame;
use crate::xml::plain::Stage;
use crate::xml::scope::Scope;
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

/// The state of a document, taken apart so that what changes with each tag stays in registers.
pub(super) struct Walk<'a, S> {
    pub simd: S,
    pub window: &'a Window,
    /// The index of the next mark.
    pub next: usize,
    pub frames: &'a mut [Frame],
    pub depth: usize,
    pub stage: &'a mut Stage,
    pub scope: &'a mut Scope,
    pub repeats: &'a mut Repeats,
    pub limits: &'a Limits,
    pub input: &'a Input<'a>,
    pub visitor: &'a mut dyn Visitor,
}

impl<S: Simd> Walk<'_, S> {
    /// Reads from `at`, which is inside the root or at its start tag.
    #[inline(always)]
    pub fn run(&mut self, at: usize) -> ControlFlow<Exit, std::convert::Infallible> {
        if self.frames[self.depth].want.intersects(Want::TEXT) {
            self.text(at)?;
        }
        loop {
            let at = self.window.mark(self.next);
            self.next += 1;
            let bytes = self.window.at(at);
            if bytes.starts_with(b"</") {
                self.end_tag(at)?;
            } else if bytes[0] == b'<' && chars::starts_name(bytes[1]) {
                self.start_tag(at)?;
            } else {
                self.other(at)?;
            }
        }
    }

    #[inline(always)]
    fn end_tag(&mut self, at: usize) -> ControlFlow<Exit> {
        let frame = &self.frames[self.depth];
        let (name, len) = (&self.window.at(at)[2..], frame.name_len);
        if len >= 64
            || name[len] != b'>'
            || !tag::same_name(self.simd, array(name), &frame.name, len)
        {
            return self.give_up(at);
        }
        self.depth -= 1;
        if frame.want == Want::NOTHING {
            return Continue(());
        }
        self.close(frame.want, frame.outer_bindings, at..at + len + 3)
    }

    #[inline(always)]
    fn start_tag(&mut self, at: usize) -> ControlFlow<Exit> {
        let window = self.window;
        let name: &[u8; 128] = array(&window.at(at)[1..]);
        // Only the plain routine adds frames, and never past the limit on depth.
        let Some([parent, frame]) = self
            .frames
            .get_mut(self.depth..)
            .and_then(|rest| rest.first_chunk_mut())
        else {
            return Break(Exit::Plain(at));
        };
        let Some((len, colons)) = tag::name(self.simd, array(name), &mut frame.name) else {
            return Break(Exit::Plain(at));
        };
        frame.name_len = len;
        frame.want = Want::NOTHING;
        let interest = parent.want;

        let mut local = 0;
        if colons != 0 {
            let Some(prefix) = tag::prefix_len(name, colons) else {
                return self.give_up(at);
            };
            local = prefix + 1;
        }
        let heard = |interest: Want| {
            interest.intersects(Want::child_like(
                name[local],
                name[(len + 63) % 64],
                len - local,
            ))
        };

        // Most tags are a name and no more, that nobody wants.
        let mut close = at + 1 + len;
        let mut empty = false;
        let mut outer_bindings = None;
        if name[len] != b'>' {
            let before = self.scope.len();
            let Some(found) = self.attributes(close) else {
                self.scope.truncate(before);
                return self.give_up(at);
            };
            close = found;
            empty = window.at(close)[0] == b'/';
            outer_bindings = (self.scope.len() != before).then_some(before);
        }
        let mut binding = None;
        if local != 0 {
            binding = tag::binding(self.scope, name, local - 1);
            if binding.is_none() {
                self.scope.truncate(outer_bindings.unwrap_or(usize::MAX));
                return Break(Exit::Plain(at));
            }
        }
        if outer_bindings.is_none()
            && (interest == Want::NOTHING || !(interest.intersects(Want::TEXT) | heard(interest)))
        {
            self.depth += usize::from(!empty);
            return Continue(());
        }

        let outer_bindings = outer_bindings.unwrap_or(self.scope.len());
        let end = close + 1 + usize::from(empty);
        let mut want = Want::SCOPE;
        if heard(interest) {
            *self.stage = Stage::Root;
            let start = window.start + at + 1;
            want |= self.visitor.start(&StartTag {
                input: self.input,
                scope: self.scope,
                name: Name {
                    start,
                    local: start + local,
                    end: start + len,
                },
                end: window.start + end,
                binding: binding.unwrap_or(self.scope.default()),
                outer_bindings,
                depth: self.depth + 1,
            });
            if want.intersects(Want::STOP) {
                return Break(Exit::Stop);
            }
        }
        if empty {
            return self.close(want, outer_bindings, end..end);
        }
        self.depth += 1;
        let frame = &mut self.frames[self.depth];
        (frame.want, frame.outer_bindings) = (want, outer_bindings);
        if want.intersects(Want::TEXT) {
            self.text(end)
        } else {
            Continue(())
        }
    }

    /// Reads from the end of a name to the `>` or `/>`, and passes the marks on the way.
    #[inline(always)]
    fn attributes(&mut self, from: usize) -> Option<usize> {
        let window = self.window;
        if window.at(from).starts_with(b"/>") {
            return Some(from);
        }
        let list = AttributeList {
            simd: self.simd,
            window,
            repeats: self.repeats,
            scope: self.scope,
            limits: self.limits,
        };
        let close = list.read(from)?;
        while window.mark(self.next) <= close {
            let bytes = window.at(window.mark(self.next));
            if bytes[0] != b']' && !is_reference(bytes) {
                return None;
            }
            self.next += 1;
        }
        Some(close)
    }

    /// Ends an element that somebody has an interest in. The depth is already its parent's.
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
            depth: self.depth + 1,
        };
        if want.is_heard() && self.visitor.end(&tag) == Flow::Stop {
            return Break(Exit::Stop);
        }
        self.scope.truncate(outer_bindings);
        if self.depth == 0 {
            return Break(Exit::Plain(span.end));
        }
        if self.frames[self.depth].want.intersects(Want::TEXT) {
            self.text(span.end)
        } else {
            Continue(())
        }
    }

    /// Reports the wanted text at `start`, if it runs up to a tag with nothing to decode.
    #[inline(always)]
    fn text(&mut self, start: usize) -> ControlFlow<Exit> {
        let window = self.window;
        let end = window.mark(self.next);
        if window.at(end)[0] != b'<' || window.at(end)[1] == b'!' {
            return Break(Exit::Plain(start));
        }
        let mut at = start;
        while at < end {
            let first_cr = self.simd.find(window.block(at), b'\r').trailing_zeros() as usize;
            if first_cr < (end - at).min(64) {
                return Break(Exit::Plain(start));
            }
            at += 64;
        }
        if start < end {
            self.visitor.text(Text::verbatim(
                self.input,
                window.start + start..window.start + end,
            ));
        }
        Continue(())
    }

    /// Any mark but a usual tag, in an element whose text is not wanted.
    #[inline(always)]
    fn other(&mut self, at: usize) -> ControlFlow<Exit> {
        let bytes = self.window.at(at);
        if bytes.starts_with(b"<!--") {
            self.section(at, 4, b'-')
        } else if is_reference(bytes)
            || (bytes[0] == b']' && at + 2 < self.window.len && !bytes.starts_with(b"]]>"))
        {
            Continue(())
        } else if bytes.starts_with(b"<![CDATA[") {
            self.section(at, 9, b']')
        } else if at == self.window.len {
            Break(Exit::Done)
        } else {
            self.give_up(at)
        }
    }

    /// Passes a comment or CDATA section, in which the first two `closers` together come before `>`.
    #[inline(always)]
    fn section(&mut self, start: usize, opening: usize, closer: u8) -> ControlFlow<Exit> {
        let window = self.window;
        let mut at = start + opening;
        while at < window.len {
            let closers = self.simd.find(window.block(at), closer);
            let pairs = closers & closers >> 1;
            if pairs == 0 {
                at += 63;
                continue;
            }
            let last = at + pairs.trailing_zeros() as usize + 2;
            if last >= window.len {
                break;
            }
            if window.at(last)[0] != b'>' {
                return Break(Exit::Plain(start));
            }
            while window.mark(self.next) < last {
                self.next += 1;
            }
            return Continue(());
        }
        Break(Exit::Cut(start))
    }

    #[inline(always)]
    fn give_up(&self, at: usize) -> ControlFlow<Exit> {
        Break(if is_last_markup(self.window, at) {
            Exit::Cut(at)
        } else {
            Exit::Plain(at)
        })
    }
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
        && (body.starts_with(b"amp;")
            || body
                .iter()
                .position(|&byte| byte == b';')
                .is_some_and(|len| chars::referent(&body[..len]).is_some()))
}
