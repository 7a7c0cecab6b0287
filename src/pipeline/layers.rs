//! The second phase of receiving: lays a message's values over those of its envelopes and its port.

use std::ops::Range;

use super::collector::Collected;
use super::notes::Page;
use crate::catalog::TypeId;
use crate::context::{Context, PropertyId, Role, Slot, Span, Stored, Value};

/// A stack of contexts: the port's, then one for each open envelope.
#[derive(Debug, Default)]
pub(crate) struct Layers {
    slots: Vec<Slot>,
    /// Where each layer after the first starts in `slots`, and how long `text` was below it.
    starts: Vec<(usize, usize)>,
    /// The strings of all layers, then of the messages made since the last [`Layers::reclaim`].
    pub text: String,
    /// How much of `text` the layers need.
    needed: usize,
    /// Scratch space by [`key`], all `None` between calls.
    marks: Vec<Mark>,
    /// The [`bit`] of everything in any layer, which rules out most clashes at once.
    sieve: u128,
    /// The latest type's name, which the next message most likely has too.
    type_name: Option<(TypeId, Span)>,
}

impl Layers {
    #[inline]
    pub fn reset(&mut self) {
        self.slots.clear();
        self.starts.clear();
        self.text.clear();
        (self.sieve, self.type_name) = (0, None);
        self.needed = 0;
    }

    /// Adds a value to the port's layer.
    #[inline]
    pub fn add(&mut self, property: PropertyId, role: Role, value: Value<'_>) {
        let slot = Slot {
            id: property.0,
            role,
            value: Stored::new(value, &mut self.text),
        };
        self.sieve |= bit(&slot);
        self.slots.push(slot);
        self.needed = self.text.len();
    }

    /// Adds the `wanted` properties of a context to the port's layer. Its distinguished fields
    /// belong to another body, and are left out.
    #[inline]
    pub fn extend(&mut self, context: &Context<'_>, wanted: impl Fn(PropertyId) -> bool) {
        for slot in context.slots.iter() {
            if let Some(id) = slot.property().filter(|&id| wanted(id)) {
                self.add(id, slot.role, context.value(slot));
            }
        }
    }

    /// Enters an envelope.
    pub fn open(&mut self, page: &Page, values: Range<usize>, scratch: &mut Vec<Slot>) {
        let (start, below) = (scratch.len(), self.needed);
        self.overlay(page, values, scratch);
        self.starts.push((self.slots.len(), below));
        self.sieve = scratch[start..]
            .iter()
            .fold(self.sieve, |sieve, slot| sieve | bit(slot));
        self.slots.extend(scratch.drain(start..));
        self.needed = self.text.len();
    }

    /// Leaves the innermost envelope.
    pub fn close(&mut self) {
        if let Some((start, needed)) = self.starts.pop() {
            self.slots.truncate(start);
            (self.needed, self.type_name) = (needed, None);
        }
    }

    /// Leaves every envelope.
    pub fn close_all(&mut self) {
        while !self.starts.is_empty() {
            self.close();
        }
    }

    /// Where `name`, which is that of the type `id`, is in the text. The first type in each layer is
    /// kept there for its siblings.
    #[inline(always)]
    pub fn type_name(&mut self, id: TypeId, name: &str) -> Span {
        match self.type_name {
            Some((known, span)) if known == id => span,
            None if self.text.len() == self.needed => {
                let span = Span::append(&mut self.text, name);
                (self.needed, self.type_name) = (span.end, Some((id, span)));
                span
            }
            _ => Span::append(&mut self.text, name),
        }
    }

    /// Frees the strings of the messages made so far.
    #[inline]
    pub fn reclaim(&mut self) {
        self.text.truncate(self.needed);
    }

    /// Appends to `out` the context of a message with these `values` of its own.
    #[inline]
    pub fn overlay(&mut self, page: &Page, values: Range<usize>, out: &mut Vec<Slot>) {
        let own = &page.values[values];
        let inherited = &self.slots[self.starts.last().map_or(0, |&(start, _)| start)..];
        let inherited_start = out.len();
        out.extend_from_slice(inherited);
        if own.iter().all(|value| self.sieve & bit(&value.slot) == 0) {
            own.iter()
                .for_each(|value| adopt(value, page, &mut self.text, out));
            return;
        }
        // A mark for each inherited property finds a clash without a search.
        let mut clash = false;
        for slot in inherited {
            *mark(&mut self.marks, slot) = Mark::Inherited;
        }
        for value in own {
            let mark = mark(&mut self.marks, &value.slot);
            if *mark == Mark::Inherited && !value.fallback {
                (*mark, clash) = (Mark::Replaced, true);
            }
        }
        if clash {
            out.truncate(inherited_start);
            out.extend(
                inherited
                    .iter()
                    .filter(|slot| self.marks[key(slot)] == Mark::Inherited),
            );
        }
        for value in own {
            if self.marks[key(&value.slot)] == Mark::Inherited {
                continue;
            }
            adopt(value, page, &mut self.text, out);
        }
        for slot in inherited {
            self.marks[key(slot)] = Mark::None;
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mark {
    None,
    Inherited,
    Replaced,
}

/// Appends a value from a page, with its text.
#[inline(always)]
fn adopt(value: &Collected, page: &Page, text: &mut String, out: &mut Vec<Slot>) {
    out.push(value.slot);
    if let Some(Slot {
        value: Stored::Text(span),
        ..
    }) = out.last_mut()
    {
        *span = Span::append(text, &page.text[span.range()]);
    }
}

#[inline(always)]
fn bit(slot: &Slot) -> u128 {
    1 << (slot.id % u128::BITS)
}

/// Numbers properties and fields in one sequence.
#[inline]
fn key(slot: &Slot) -> usize {
    (slot.id as usize) << 1 | usize::from(slot.role == Role::Distinguished)
}

#[inline]
fn mark<'m>(marks: &'m mut Vec<Mark>, slot: &Slot) -> &'m mut Mark {
    if marks.len() <= key(slot) {
        marks.resize(key(slot) + 1, Mark::None);
    }
    &mut marks[key(slot)]
}
