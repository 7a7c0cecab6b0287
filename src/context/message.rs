//! The immutable message.

use std::fmt;
use std::sync::Arc;

use uuid::Uuid;

use super::part::{Part, Parts};
use super::{Body, Context, ContextError, Schema, Value, system};

/// A body and its context. It never changes, and is cheap to clone.
///
/// A message from a worker borrows the worker and the input; [`Message::to_static`] gives one that
/// can be kept.
#[derive(Clone)]
pub struct Message<'a>(Holding<'a>);

#[derive(Clone)]
#[expect(
    clippy::large_enum_variant,
    reason = "a box would allocate for every message"
)]
enum Holding<'a> {
    /// Holds only borrows, so making one allocates nothing.
    Lent(Contents<'a>),
    Shared(Arc<Contents<'static>>),
}

#[derive(Clone)]
struct Contents<'a> {
    id: Uuid,
    context: Context<'a>,
    body: Body<'a>,
    parts: Parts,
}

impl<'a> Message<'a> {
    #[inline(always)]
    pub(crate) fn lent(id: Uuid, context: Context<'a>, body: Body<'a>) -> Self {
        let parts = Parts::default();
        Message(Holding::Lent(Contents {
            id,
            context,
            body,
            parts,
        }))
    }

    pub(crate) fn shared(id: Uuid, context: Context<'static>, body: Body<'static>) -> Self {
        Message::with_parts(id, context, body, Parts::default())
    }

    pub(crate) fn with_parts(
        id: Uuid,
        context: Context<'static>,
        body: Body<'static>,
        parts: Parts,
    ) -> Self {
        Message(Holding::Shared(Arc::new(Contents {
            id,
            context,
            body,
            parts,
        })))
    }

    /// What it has besides its context and its body's bytes.
    pub(crate) fn attached(&self) -> &Parts {
        &self.contents().parts
    }

    /// The message's unique id.
    pub fn id(&self) -> Uuid {
        self.contents().id
    }

    /// Its properties and distinguished fields.
    pub fn context(&self) -> &Context<'a> {
        &self.contents().context
    }

    /// Its bytes.
    pub fn body(&self) -> &Body<'a> {
        &self.contents().body
    }

    /// Its parts, the body first. Only the body is typed, promoted from and assembled.
    pub fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        self.attached().iter(self.body())
    }

    /// The part of this name. The body's is [`Part::BODY`].
    pub fn part(&self, name: &str) -> Option<Part<'_>> {
        self.parts().find(|part| part.name() == name)
    }

    /// `namespace#root`, or `None` if the body was not read as XML.
    pub fn message_type(&self) -> Option<&str> {
        self.context().get(system::MESSAGE_TYPE)?.as_str()
    }

    /// The id that all messages from one input share.
    pub fn interchange(&self) -> Option<&str> {
        self.context().get(system::INTERCHANGE_ID)?.as_str()
    }

    /// The message's place in its input, counted from 1.
    pub fn index(&self) -> u64 {
        match self.context().get(system::INTERCHANGE_SEQUENCE_NUMBER) {
            Some(Value::Int(index)) => index.unsigned_abs(),
            _ => 1,
        }
    }

    /// The same message, borrowing nothing.
    pub fn to_static(&self) -> Message<'static> {
        match &self.0 {
            Holding::Lent(lent) => {
                Message::shared(lent.id, lent.context.to_static(), lent.body.to_static())
            }
            Holding::Shared(shared) => Message(Holding::Shared(Arc::clone(shared))),
        }
    }

    /// The same message with its context under `schema`, which mostly it already is.
    pub(crate) fn to_schema(&self, schema: &Schema) -> Result<Message<'a>, ContextError> {
        let Contents {
            id,
            context,
            body,
            parts,
        } = self.contents();
        if context.schema().is(schema) {
            return Ok(self.clone());
        }
        Ok(Message::with_parts(
            *id,
            context.to_schema(schema)?,
            body.to_static(),
            parts.clone(),
        ))
    }

    fn contents(&self) -> &Contents<'a> {
        match &self.0 {
            Holding::Lent(contents) => contents,
            Holding::Shared(contents) => contents,
        }
    }
}

/// A message in the space of one pointer, for keeping many.
pub(crate) struct Kept(Arc<Contents<'static>>);

impl Kept {
    pub fn new(message: &Message<'_>) -> Kept {
        match message.to_static().0 {
            Holding::Shared(contents) => Kept(contents),
            Holding::Lent(contents) => Kept(Arc::new(contents)),
        }
    }

    pub fn message(&self) -> Message<'static> {
        Message(Holding::Shared(Arc::clone(&self.0)))
    }
}

impl fmt::Debug for Message<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Contents {
            id, context, body, ..
        } = self.contents();
        f.debug_struct("Message")
            .field("id", id)
            .field("context", context)
            .field("body", body)
            .finish()
    }
}
