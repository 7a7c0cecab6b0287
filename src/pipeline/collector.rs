//! Types and checks the values of one message as they are found.

use crate::catalog::{Binding, MessageType};
use crate::context::{ContextError, PropertyId, Role, Schema, Slot, Span, Stored, Type};
use crate::{Error, ErrorKind};

/// A value from a body.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Collected {
    pub slot: Slot,
    /// It stands in for an empty node, so a value from the port or an envelope wins over it.
    pub fallback: bool,
}

/// The values of one message or envelope so far.
#[derive(Debug, Default)]
pub(super) struct Collector {
    pub values: Vec<Collected>,
    pub text: String,
    /// For each binding, the latest message in which its node occurred.
    seen: Vec<u64>,
    message: u64,
    /// How many bindings may yet get a value.
    outstanding: usize,
}

impl Collector {
    /// Starts on a message with this many bindings.
    #[inline]
    pub fn begin(&mut self, bindings: usize) {
        self.values.clear();
        self.text.clear();
        self.message += 1;
        if self.seen.len() < bindings {
            self.seen.resize(bindings, 0);
        }
        self.outstanding = bindings;
    }

    /// Whether nothing further in the message can add a value.
    pub fn is_complete(&self) -> bool {
        self.outstanding == 0
    }

    /// Takes the UTF-8 `text` of binding `index`'s node; `None` is `xsi:nil`. If `offset` gives its
    /// place in an input that stays in memory, a string is not copied.
    #[inline(always)]
    pub fn add(
        &mut self,
        schema: &Schema,
        kind: &MessageType,
        index: usize,
        text: Option<&[u8]>,
        offset: Option<usize>,
    ) -> Result<(), Error> {
        self.add_to(None, (schema, kind), index, text, offset)
    }

    /// As [`Collector::add`], but the value may go straight to other `values`. Its text stays here.
    #[inline(always)]
    pub fn add_to(
        &mut self,
        values: Option<&mut Vec<Collected>>,
        (schema, kind): (&Schema, &MessageType),
        index: usize,
        text: Option<&[u8]>,
        offset: Option<usize>,
    ) -> Result<(), Error> {
        let binding = &kind.bindings[index];
        if !binding.many {
            if std::mem::replace(&mut self.seen[index], self.message) == self.message {
                return Err(repeated(schema, binding));
            }
            self.outstanding -= 1;
        }
        let Some(text) = text else { return Ok(()) };
        let fallback = if binding.kind == Type::String {
            text
        } else {
            text.trim_ascii()
        }
        .is_empty();
        let (text, offset) = match &binding.default {
            Some(default) if fallback => (default.as_bytes(), None),
            None if fallback && binding.kind != Type::String => return Ok(()),
            _ => (text, offset),
        };
        // Each kind is pushed where it is made: passing a value through memory stalls the processor.
        let (id, values) = (PropertyId(binding.id), values.unwrap_or(&mut self.values));
        let collected = |value| Collected {
            slot: Slot {
                id: binding.id,
                role: binding.role,
                value,
            },
            fallback,
        };
        if binding.kind != Type::String {
            return binding
                .kind
                .with_scalar(
                    text,
                    schema.zone(),
                    #[inline(always)]
                    |value| values.push(collected(Stored::Scalar(value))),
                )
                .map_err(|error| ContextError::bad_value(schema, id, error).into());
        }
        if binding.role == Role::Promoted {
            schema.check_length(id, text)?;
        }
        match offset {
            Some(start) => values.push(collected(Stored::Input(Span {
                start,
                end: start + text.len(),
            }))),
            None => values.push(collected(Stored::Text(Span::append(
                &mut self.text,
                super::checked_str(text),
            )))),
        }
        Ok(())
    }
}

#[cold]
fn repeated(schema: &Schema, binding: &Binding) -> Error {
    let (path, key) = (&binding.path, binding.key(schema));
    let or_many = match binding.role {
        Role::Distinguished => String::new(),
        _ => format!(", or declare {key} with `many = true`"),
    };
    Error::new(
        ErrorKind::BadValue,
        format!(
            "{path} occurs more than once, but {key} takes one value; pick one with [1] in the path{or_many}"
        ),
    )
}
