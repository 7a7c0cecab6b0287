//! What a step reads from a store, and what it asks the store to change.

use std::io;

use uuid::Uuid;

use super::{CorrelationKey, Instance};
use crate::{Error, Message};

/// Where instances are kept. A step only reads it.
///
/// An error ends the step with no effects, and the step can be run again. Steps that read the same
/// key or instance must take turns, or else the later one must be run again when its commit fails.
pub trait Store {
    /// The instance that has `key`.
    fn find(&mut self, key: CorrelationKey) -> io::Result<Option<Instance>>;

    /// The messages that `instance` holds, in the order that it took them.
    fn held(&mut self, instance: &Instance) -> io::Result<Vec<Message<'static>>>;

    /// Whether another instance has `key`, which this step means to claim.
    fn is_taken(&mut self, key: CorrelationKey) -> io::Result<bool> {
        Ok(self.find(key)?.is_some())
    }
}

/// All that one step does, to be committed together or not at all.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Effects {
    /// The instance whose step it was, if any ran.
    pub instance: Option<Uuid>,
    /// What becomes of the message, or of the time-out.
    pub fate: Fate,
    /// What becomes of the instance's record.
    pub change: Change,
    /// Keys that lead to the instance from now on.
    pub claimed: Vec<CorrelationKey>,
    /// Keys that no longer do.
    pub freed: Vec<CorrelationKey>,
    /// What becomes of all the messages that the instance held before this step, if it lets go.
    pub release: Option<Release>,
    /// Messages to publish, in this order. Their ids follow from the step's cause.
    pub sent: Vec<Message<'static>>,
}

impl Effects {
    /// Effects that change nothing but the message's fate.
    pub(crate) fn only(fate: Fate) -> Effects {
        Effects {
            instance: None,
            fate,
            change: Change::None,
            claimed: Vec::new(),
            freed: Vec::new(),
            release: None,
            sent: Vec::new(),
        }
    }
}

/// What becomes of the message that an orchestration is offered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// An instance has dealt with it.
    Consumed,
    /// The store keeps it for the instance, after any others, until a [`Release`].
    Held,
    /// It was for this orchestration, which could not deal with it. Delivering it again resumes it.
    Suspended(Error),
    /// No instance waits for it, so this orchestration is not one of its subscribers.
    Declined(Error),
    /// As `Declined`, but a send port's copy does not excuse it.
    Stray(Error),
}

impl Fate {
    /// Whether the orchestration answers for the message from now on.
    pub fn is_taken(&self) -> bool {
        !matches!(self, Fate::Declined(_) | Fate::Stray(_))
    }
}

/// Why a message must be suspended, given its fate with each orchestration that it was offered to
/// and whether it has any subscriber besides those. `None` means that it need not be.
pub fn unclaimed<'a>(
    fates: impl IntoIterator<Item = &'a Fate>,
    has_other_subscribers: bool,
) -> Option<Error> {
    let mut reasons = Vec::new();
    for fate in fates {
        match fate {
            Fate::Declined(_) if has_other_subscribers => {}
            Fate::Declined(reason) | Fate::Stray(reason) => reasons.push(reason),
            _ => return None,
        }
    }
    let kind = reasons.first()?.kind();
    let reasons: Vec<_> = reasons.into_iter().map(Error::message).collect();
    Some(Error::new(kind, reasons.join("; ")))
}

/// What becomes of an instance's record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Nothing, or the instance started and ended in one step.
    None,
    /// It is new.
    Start(Instance),
    /// This replaces it.
    Update(Instance),
    /// It goes.
    End,
}

/// What becomes of the messages that an instance held.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Release {
    /// The instance has dealt with them.
    Consumed,
    /// It ended without doing so.
    Suspended(Error),
}
