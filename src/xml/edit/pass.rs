//! Turns the scanner's events into splices.

use std::ops::Range;

use super::splice::Splice;
use super::{Mode, Place, Plan, Prolog, escape};
use crate::xml::select::{Cursor, nil_mark};
use crate::xml::{
    EndTag, Error, ErrorKind, Flow, Limits, Position, StartTag, StreamError, Text, Trie, Visitor,
    Want, chars,
};

const PROLOG: &str = "what comes before the root element";

/// What lasts from one chunk to the next.
#[derive(Default)]
pub(super) struct State {
    cursor: Cursor,
    /// The most input that may be held back.
    most_held: usize,
    in_root: bool,
    dropping: Dropping,
    /// How many nodes each path has selected.
    counts: Vec<usize>,
    /// The paths that select the innermost open element, as long as it is empty.
    candidates: Vec<usize>,
    pub(super) changes: u64,
    escaped: Vec<u8>,
    scratch: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Dropping {
    #[default]
    Nothing,
    /// All until the end tag of the current element.
    Content,
    /// All until the next tag, comment or processing instruction.
    Text,
    /// As `Text`, if any text comes before then.
    MaybeText,
}

impl State {
    pub(super) fn reset(&mut self, limits: &Limits) {
        self.cursor.reset();
        self.candidates.clear();
        (self.most_held, self.changes) = (limits.tag, 0);
        self.in_root = false;
        self.dropping = Dropping::Nothing;
    }

    /// Escapes the value that the first of these paths to have one gives its latest node.
    fn prepare<'t, P: Plan<'t>>(
        escaped: &mut Vec<u8>,
        counts: &[usize],
        plan: &mut P,
        paths: &[usize],
        place: Place,
    ) -> Result<bool, StreamError> {
        for &path in paths {
            if let Some(value) = plan.value(path, counts[path] - 1) {
                escaped.clear();
                return match escape(value, place, escaped) {
                    Ok(()) => Ok(true),
                    Err(character) => Err(StreamError::Character {
                        character,
                        value: plan.describe(path),
                    }),
                };
            }
        }
        Ok(false)
    }
}

/// The editor at work on one chunk.
pub(super) struct Pass<'a, 'w, 't, P> {
    pub(super) splice: Splice<'a, 'w>,
    state: &'a mut State,
    plan: &'a mut P,
    pub(super) trie: Option<&'t Trie>,
    prolog: Prolog<'a>,
    error: Option<StreamError>,
}

impl<'a, 'w, 't, P: Plan<'t>> Pass<'a, 'w, 't, P> {
    pub(super) fn new(
        splice: Splice<'a, 'w>,
        state: &'a mut State,
        plan: &'a mut P,
        prolog: Prolog<'a>,
    ) -> Self {
        Pass {
            splice,
            state,
            plan,
            trie: None,
            prolog,
            error: None,
        }
    }

    /// Takes in the scanner's result. An error of the editor's own came before any in that.
    pub(super) fn verdict<T>(&mut self, scanned: Result<T, Error>) -> Result<(), StreamError> {
        match self.error.take() {
            Some(error) => Err(error),
            None => Ok(scanned.map(drop)?),
        }
    }

    /// Lets go of the input that no later tag can change. A comment or processing instruction is
    /// under way if `settled` is short of `consumed`.
    pub(super) fn flush(&mut self, settled: u64, consumed: u64) -> Result<(), StreamError> {
        if !self.state.in_root && !matches!(self.prolog, Prolog::Keep) {
            return self.check_held(consumed, PROLOG);
        }
        if settled < consumed {
            self.end_text(settled);
        }
        match self.state.dropping {
            Dropping::Nothing => {}
            Dropping::MaybeText => {
                return self.check_held(consumed, "a run of empty CDATA sections");
            }
            Dropping::Content | Dropping::Text => drop(self.splice.take(consumed)),
        }
        self.splice.copy(consumed)
    }

    fn check_held(&self, end: u64, what: &str) -> Result<(), StreamError> {
        if end - self.splice.at() <= self.state.most_held as u64 {
            return Ok(());
        }
        let message = format!(
            "{what} is over the limit of {}; raise `limits.tag` to allow it",
            self.state.most_held
        );
        Err(Error::new(ErrorKind::Limit, message, Position::default()).into())
    }

    fn open_root(&mut self, tag: &StartTag<'_>) -> Result<(), StreamError> {
        self.state.in_root = true;
        self.trie = self.plan.trie(tag);
        self.state.counts.clear();
        (self.state.counts).resize(self.trie.map_or(0, Trie::paths), 0);
        if matches!(self.prolog, Prolog::Keep) {
            return Ok(());
        }
        self.check_held(tag.range().start, PROLOG)?;
        let prolog = self.splice.take(tag.range().start).concat();
        self.state.escaped.clear();
        (self.prolog).rewrite(chars::as_str(&prolog), &mut self.state.escaped);
        self.splice.out.write(&self.state.escaped)?;
        if matches!(self.prolog, Prolog::Embed { shield: true })
            && tag.default_namespace().is_none()
        {
            (self.splice).copy(tag.range().start + 1 + tag.name().len() as u64)?;
            self.splice.out.write(b" xmlns=\"\"")?;
        }
        Ok(())
    }

    #[inline]
    fn open(&mut self, tag: &StartTag<'_>) -> Result<Want, StreamError> {
        if !self.state.in_root {
            self.open_root(tag)?;
        }
        // A search for descendants also hears those of an element that is being replaced.
        let Some(trie) = self
            .trie
            .filter(|_| self.state.dropping != Dropping::Content)
        else {
            return Ok(Want::NOTHING);
        };
        self.end_text(tag.range().start);
        let mut want = self.state.cursor.enter(trie, tag);
        if P::MODE == Mode::Fill && trie.is_direct() {
            want = want.waiving_end();
        }
        if tag.has_attributes() {
            self.attributes(trie, tag)?;
        }

        let state = &mut *self.state;
        state.candidates.clear();
        let paths = state.cursor.element_paths(trie);
        paths.for_each(|path| state.candidates.push(path));
        if state.candidates.is_empty() {
            if !tag.is_empty() {
                self.begin_text(tag.range().end)?;
            }
            return Ok(want);
        }
        for &path in &state.candidates {
            state.counts[path] += 1;
        }
        let nil = nil_mark(tag, &mut state.scratch);
        if P::MODE == Mode::Replace {
            return self.replace(tag, nil.map(|nil| nil.value_range()), want);
        }
        let has_text = tag.leaf().is_some_and(|(text, _)| !text.bytes().is_empty());
        if has_text || nil.is_some() {
            state.candidates.clear();
        } else if !tag.is_empty() {
            return Ok(want | Want::TEXT | Want::CHILDREN);
        } else if self.prepare_content()? {
            self.open_up(tag)?;
        }
        Ok(want)
    }

    #[inline]
    fn attributes(&mut self, trie: &Trie, tag: &StartTag<'_>) -> Result<(), StreamError> {
        let (state, splice, plan) = (&mut *self.state, &mut self.splice, &mut *self.plan);
        let mut result = Ok(());
        let mut done = 0;
        state.cursor.attributes(trie, tag, |attribute, paths| {
            for &path in paths {
                state.counts[path] += 1;
            }
            let range = attribute.value_range();
            let kept = P::MODE == Mode::Fill && !range.is_empty();
            if kept || range.start == done || result.is_err() {
                return;
            }
            let escaped = &mut state.escaped;
            let prepared = State::prepare(escaped, &state.counts, plan, paths, Place::Attribute);
            result = prepared.and_then(|has_value| {
                if has_value {
                    (done, state.changes) = (range.start, state.changes + 1);
                    splice.copy(range.start)?;
                    splice.take(range.end);
                    splice.out.write_value(escaped)?;
                }
                Ok(())
            });
        });
        result
    }

    fn replace(
        &mut self,
        tag: &StartTag<'_>,
        nil: Option<Range<u64>>,
        otherwise: Want,
    ) -> Result<Want, StreamError> {
        if !self.prepare_content()? {
            return Ok(otherwise);
        }
        if let Some(nil) = nil {
            self.splice.copy(nil.start)?;
            self.splice.take(nil.end);
            self.splice.out.write(b"false")?;
        }
        if tag.is_empty() {
            self.open_up(tag)?;
        } else {
            self.insert(tag.range().end)?;
            self.state.dropping = Dropping::Content;
        }
        Ok(Want::END)
    }

    /// Uses up the candidates, and says whether one had a value.
    fn prepare_content(&mut self) -> Result<bool, StreamError> {
        let state = &mut *self.state;
        let (escaped, paths) = (&mut state.escaped, &state.candidates);
        let has_value = State::prepare(escaped, &state.counts, self.plan, paths, Place::Content)?;
        state.candidates.clear();
        state.changes += u64::from(has_value);
        Ok(has_value)
    }

    fn insert(&mut self, at: u64) -> Result<(), StreamError> {
        self.splice.copy(at)?;
        self.splice.out.write_value(&self.state.escaped)
    }

    /// Turns `<a/>` into `<a>value</a>`.
    fn open_up(&mut self, tag: &StartTag<'_>) -> Result<(), StreamError> {
        if self.state.escaped.is_empty() {
            return Ok(());
        }
        let slash = tag.range().end - 2;
        self.splice.copy(slash)?;
        self.splice.take(slash + 1);
        self.state.escaped.insert(0, b'>');
        self.state.escaped.extend_from_slice(b"</");
        self.splice.out.write_value(&self.state.escaped)?;
        self.splice.out.write(tag.name())
    }

    fn close(&mut self, tag: &EndTag<'_>) -> Result<(), StreamError> {
        let range = tag.range();
        if let Dropping::Content | Dropping::Text = std::mem::take(&mut self.state.dropping) {
            self.splice.take(range.start);
        }
        if !self.state.candidates.is_empty() && self.prepare_content()? {
            self.insert(range.start)?;
        }
        self.state.cursor.leave(tag.depth());
        self.begin_text(range.end)
    }

    /// A text node may begin at this offset.
    #[inline]
    fn begin_text(&mut self, at: u64) -> Result<(), StreamError> {
        if P::MODE == Mode::Replace && self.state.cursor.selects_text() {
            self.state.dropping = Dropping::MaybeText;
            return self.splice.copy(at);
        }
        Ok(())
    }

    #[inline]
    fn end_text(&mut self, at: u64) {
        match self.state.dropping {
            Dropping::Nothing | Dropping::Content => return,
            Dropping::MaybeText => {}
            Dropping::Text => drop(self.splice.take(at)),
        }
        self.state.dropping = Dropping::Nothing;
    }

    fn replace_text(&mut self) -> Result<(), StreamError> {
        self.state.dropping = Dropping::Text;
        self.state.counts[0] += 1;
        self.state.candidates.push(0);
        if self.prepare_content()? {
            self.splice.out.write_value(&self.state.escaped)?;
        }
        Ok(())
    }

    /// Runs a step unless an earlier one failed, and keeps its error for the end of the chunk.
    #[inline]
    fn attempt<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T, StreamError>) -> Option<T> {
        if self.error.is_some() {
            return None;
        }
        step(self).map_err(|error| self.error = Some(error)).ok()
    }
}

impl<'t, P: Plan<'t>> Visitor for Pass<'_, '_, 't, P> {
    fn start(&mut self, tag: &StartTag<'_>) -> Want {
        self.attempt(|pass| pass.open(tag)).unwrap_or(Want::STOP)
    }

    fn text(&mut self, _: Text<'_>) {
        self.state.candidates.clear();
        if self.state.dropping == Dropping::MaybeText {
            self.attempt(Self::replace_text);
        }
    }

    fn end(&mut self, tag: &EndTag<'_>) -> Flow {
        let closed = self.attempt(|pass| pass.close(tag));
        closed.map_or(Flow::Stop, |()| Flow::Continue)
    }

    fn aside(&mut self, range: Range<u64>) {
        self.end_text(range.start);
        self.attempt(|pass| pass.begin_text(range.end));
    }
}
