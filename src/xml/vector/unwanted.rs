//! The walk's hot loop. It takes the usual tags that nobody wants to hear of, in a function so small
//! that what it needs stays in registers, and pauses for anything else.

use super::simd::{Simd, rarely};
use super::walk::{Walk, closes, is_heard, section_end};
use super::window::array;
use super::{attributes, name};
use crate::xml::chars;

impl<S: Simd> Walk<'_, S> {
    /// The hot loop takes names shorter than this.
    const SHORT_NAME: usize = if S::WIDTH < 32 { 32 } else { S::WIDTH };

    /// Leaves the next mark at the first item that it cannot deal with.
    #[inline(always)]
    pub fn pass_unwanted(&mut self) {
        let Self { simd, window, .. } = *self;
        let (scope, repeats) = (&*self.scope, &mut *self.repeats);
        let (mut marks, mut stack) = (self.marks.clone(), self.stack.lend());
        while let Some(at) = marks.peek() {
            let bytes = window.at(at);
            if bytes.starts_with(b"</") {
                if !stack.top().want.ends_silently()
                    || !closes(simd, bytes, stack.top(), Self::SHORT_NAME)
                {
                    break;
                }
                stack.pop();
                marks.next();
                continue;
            }
            if bytes[0] != b'<' || !chars::starts_name(bytes[1]) {
                rarely();
                if bytes.starts_with(b"&amp;") {
                    marks.next();
                } else if bytes.starts_with(b"<!--")
                    && let Some(last) = section_end(simd, window, at + 4, b'-')
                    && window.at(last)[0] == b'>'
                {
                    marks.skip_to(last);
                } else {
                    break;
                }
                continue;
            }

            let Some((parent, frame)) = stack.top_and_spare() else {
                break;
            };
            let name: &[u8; 128] = array(&bytes[1..]);
            let ends = name::copy_and_delimit(simd, array(name), &mut frame.name, Self::SHORT_NAME);
            let mut len = ends.trailing_zeros() as usize;
            if name[len] == b':' {
                let prefix = len;
                len = name::second_end(ends, Self::SHORT_NAME);
                if !chars::starts_name(name[prefix + 1])
                    || !scope.knows(array(bytes), prefix)
                    || is_heard(parent.want | self.anywhere, name, prefix + 1, len)
                {
                    break;
                }
            } else if is_heard(parent.want | self.anywhere, name, 0, len) {
                break;
            }
            frame.name_len = len;

            let mut after = marks.clone();
            after.next();
            if name[len] != b'>' {
                let Some(close) = attributes::usual(simd, window, repeats, at + 1 + len) else {
                    break;
                };
                if after.peek().is_none_or(|mark| mark <= close) {
                    rarely();
                    while after
                        .peek()
                        .is_some_and(|mark| mark < close && window.at(mark).starts_with(b"&amp;"))
                    {
                        after.next();
                    }
                    if after.peek().is_none_or(|mark| mark <= close) {
                        break;
                    }
                }
                if window.at(close).starts_with(b"/>") {
                    marks = after;
                    continue;
                }
                if window.at(close)[0] != b'>' {
                    break;
                }
            }
            marks = after;
            // An element that holds only text need never be on the stack.
            if marks
                .peek()
                .map(|mark| window.at(mark))
                .is_none_or(|next| !next.starts_with(b"</"))
            {
                stack.push();
            } else if marks
                .peek()
                .is_some_and(|mark| closes(simd, window.at(mark), frame, Self::SHORT_NAME))
            {
                marks.next();
            } else {
                stack.push();
                break;
            }
        }
        self.marks = marks;
        let place = stack.place();
        self.stack.go_to(place);
    }
}
