//! The one editor behind `set`, demotion and the message builder.

use std::io::BufRead;

use super::pass::{Pass, State};
use super::splice::Splice;
use super::{Output, Prolog};
use crate::xml::stream::decode_chunks;
use crate::xml::{Decoder, Flow, Limits, Scanner, StartTag, StreamError, Trie, Want, to_utf8_in};

/// What happens to a selected node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Whatever it holds gives way to the value, and an `xsi:nil` mark turns false.
    /// Only for a trie of one path.
    Replace,
    /// It gets the value only if it has no text or child element, and is not `xsi:nil`.
    Fill,
}

/// Says what to change. The trie's paths must all be captured ones.
pub(crate) trait Plan<'t> {
    const MODE: Mode;

    /// The paths to follow in a document with this root, if any.
    fn trie(&mut self, root: &StartTag<'_>) -> Option<&'t Trie>;

    /// [`Trie::anywhere`], which is needed before the root is known.
    fn anywhere(&self) -> Want {
        Want::NOTHING
    }

    /// The value for the `nth` node, from 0, that a path selects; `None` leaves the node alone.
    fn value(&mut self, path: usize, nth: usize) -> Option<&str>;

    /// What an error calls the value of a path.
    fn describe(&self, path: usize) -> String;
}

/// Checks a document and copies it, changed by a [`Plan`], in flat memory. Reusable.
pub(crate) struct Editor {
    scanner: Scanner,
    decoder: Decoder,
    /// Input that a later tag may still change.
    held: Vec<u8>,
    state: State,
}

impl Editor {
    pub(crate) fn new(limits: Limits) -> Editor {
        Editor {
            scanner: Scanner::new(limits),
            decoder: Decoder::new(),
            held: Vec::new(),
            state: State::default(),
        }
    }

    pub(crate) fn limits(&self) -> &Limits {
        self.scanner.limits()
    }

    /// Returns how many nodes got a value. After an error the output is incomplete.
    pub(crate) fn edit<'t>(
        &mut self,
        input: impl BufRead,
        plan: &mut impl Plan<'t>,
        prolog: Prolog<'_>,
        out: &mut Output<'_>,
    ) -> Result<u64, StreamError> {
        let Editor {
            scanner,
            decoder,
            held,
            state,
        } = self;
        scanner.reset();
        scanner.hear_anywhere(plan.anywhere());
        held.clear();
        state.reset(scanner.limits());
        let (mut trie, mut at) = (None, 0);
        let mut feed = |chunk: &[u8], last: bool| {
            let end = at + held.len() as u64;
            let mut pass = Pass::new(Splice::new(held, chunk, at, out), state, plan, prolog);
            pass.trie = trie;
            if last {
                let scanned = scanner.finish(&mut pass);
                pass.verdict(scanned)?;
                pass.splice.copy(end)?;
            } else {
                let scanned = scanner.push(chunk, &mut pass);
                pass.verdict(scanned)?;
                pass.flush(scanner.settled(), scanner.consumed())?;
            }
            let (held_left, chunk_left) = pass.splice.left();
            (trie, at) = (pass.trie, pass.splice.at());
            held.drain(..held.len() - held_left);
            held.extend_from_slice(&chunk[chunk.len() - chunk_left..]);
            Ok(Flow::Continue)
        };
        decode_chunks(input, decoder, |chunk| feed(chunk, false))?;
        feed(&[], true)?;
        Ok(state.changes)
    }

    /// As [`edit`](Self::edit), but quicker for a short document that is at hand in one piece.
    pub(crate) fn edit_whole<'t>(
        &mut self,
        input: &[u8],
        plan: &mut impl Plan<'t>,
        prolog: Prolog<'_>,
        out: &mut Output<'_>,
    ) -> Result<u64, StreamError> {
        let input = to_utf8_in(input, &mut self.held)?;
        self.scanner.hear_anywhere(plan.anywhere());
        self.state.reset(self.scanner.limits());
        let splice = Splice::new(&[], input, 0, out);
        let mut pass = Pass::new(splice, &mut self.state, plan, prolog);
        let scanned = self.scanner.scan(input, &mut pass);
        pass.verdict(scanned)?;
        pass.splice.copy(input.len() as u64)?;
        Ok(self.state.changes)
    }
}
