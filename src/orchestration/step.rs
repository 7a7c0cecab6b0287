//! What an orchestration's code can see and do during one step.

use std::fmt;
use std::io;

use jiff::Timestamp;
use uuid::Uuid;

use super::codec::Reader;
use super::correlation::SetValues;
use super::instance::{Record, Set};
use super::send::{Draft, Sending};
use super::{Instance, Store};
use crate::context::{Context, PropertyId, Schema, Value};
use crate::router::{Compiled, Plan};
use crate::{Error, ErrorKind, Message, Router};

/// One reaction of one instance. Nothing that it does takes effect unless the whole step succeeds.
pub struct Step<'a> {
    pub(super) router: &'a Router,
    pub(super) app: &'a Compiled,
    pub(super) plan: &'a Plan,
    pub(super) store: &'a mut dyn Store,
    pub(super) now: Timestamp,
    pub(super) id: Uuid,
    pub(super) before: Option<(&'a Instance, Record<'a>)>,
    /// The message and the place of the receive that took it, unless this is a time-out.
    pub(super) received: Option<(&'a Message<'a>, usize)>,
    /// The sets that this step has initialised, in their stored form.
    pub(super) new_sets: &'a mut Vec<u8>,
    pub(super) drafts: Vec<Draft>,
    pub(super) holding: Holding,
    pub(super) has_released: bool,
    /// The first mistake in a send, which fails the step.
    pub(super) mistake: Option<Error>,
    pub(super) store_error: Option<io::Error>,
}

/// Whether a step keeps its own message.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holding {
    No,
    Yes,
    Released,
}

impl<'a> Step<'a> {
    /// The instance's id. It is unique, so it makes a good correlation token.
    pub fn instance(&self) -> Uuid {
        self.id
    }

    /// The time that the step was given.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The deadline of the wait that this step ends, if it had one.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.before?.1.deadline
    }

    /// The name of the receive that took the message; `None` in a time-out.
    pub fn receive(&self) -> Option<&'a str> {
        Some(&self.plan.receives[self.received?.1].name)
    }

    /// Whether the message matches the filter of the named receive, whichever one took it.
    pub fn matches(&self, receive: &str) -> bool {
        let mut named = self.plan.receives.iter().filter(|it| it.name == receive);
        self.received
            .is_some_and(|(message, _)| named.any(|it| it.matches(message.context())))
    }

    /// The router, which builds, edits and wraps messages.
    pub fn router(&self) -> &'a Router {
        self.router
    }

    /// Publishes `message` when the step is over, under a new id.
    ///
    /// Its written properties stay written, so they do not route, unless it initialises or follows
    /// a set. If it has been published before, only its type and its body's promotions stay promoted.
    pub fn send(&mut self, message: &Message<'_>) -> Sending<'_, 'a> {
        Sending::new(self, message)
    }

    /// Initialises `set` with a value for each of its properties. Text is read as the property's type.
    pub fn assign<'v, K: AsRef<str>>(
        &mut self,
        set: &str,
        values: impl IntoIterator<Item = (K, impl Into<Value<'v>>)>,
    ) -> Result<(), Error> {
        let at = self.find_set(set)?;
        let mut context = Context::new(self.schema());
        for (property, value) in values {
            context.promote(property.as_ref(), value)?;
        }
        let own = &self.plan.sets[at].properties;
        match context
            .entries()
            .find(|entry| own.iter().all(|&(id, _)| id != entry.id))
        {
            Some(entry) => Err(mistake(format!("{} is not in the set `{set}`", entry.key))),
            None => self.initialise(at, &context),
        }
    }

    /// The value that `set` holds for `property`, once it is initialised.
    pub fn value(&self, set: &str, property: &str) -> Option<Value<'_>> {
        self.set_value(self.set(set)?, self.schema().find(property).ok()?)
    }

    /// Keeps this step's message in the store, so that the state need not. It comes back from
    /// [`Step::release`], and is suspended if the instance ends without that.
    pub fn hold(&mut self) {
        if self.received.is_some() && self.holding == Holding::No {
            self.holding = Holding::Yes;
        }
    }

    /// How many messages the instance holds.
    pub fn held(&self) -> usize {
        let earlier = self.before.filter(|_| !self.has_released);
        earlier.map_or(0, |(_, record)| record.held as usize)
            + usize::from(self.holding == Holding::Yes)
    }

    /// Gives back the messages that the instance holds, in order of arrival. They are consumed,
    /// unless the step fails or abandons the instance.
    pub fn release(&mut self) -> Result<Vec<Message<'static>>, Error> {
        let mut messages = Vec::new();
        if let Some((instance, record)) = self.before
            && record.held > 0
            && !self.has_released
        {
            let held = self.store.held(instance).map_err(|error| {
                let told = Error::new(ErrorKind::Io, &error);
                self.store_error = Some(error);
                told
            })?;
            for message in held {
                messages.push(message.to_schema(self.schema())?);
            }
            self.has_released = true;
        }
        if self.holding == Holding::Yes {
            messages.extend(self.received.map(|(message, _)| message.to_static()));
            self.holding = Holding::Released;
        }
        Ok(messages)
    }

    pub(super) fn schema(&self) -> &'a Schema {
        &self.app.catalog.schema
    }

    pub(super) fn find_set(&self, name: &str) -> Result<usize, Error> {
        self.plan.set(name).map_err(mistake)
    }

    /// Every set that is initialised, oldest first.
    pub(super) fn sets(&self) -> impl Iterator<Item = Set<'_>> {
        let old = self.before.map(|(_, record)| record.sets);
        let new = Reader(self.new_sets).items(Set::read);
        old.unwrap_or_default().items(Set::read).chain(new)
    }

    pub(super) fn set(&self, name: &str) -> Option<SetValues<'_>> {
        let set = self.sets().find(|set| set.name == name.as_bytes())?;
        Some(set.values)
    }

    pub(super) fn set_value<'v>(&self, values: SetValues<'v>, id: PropertyId) -> Option<Value<'v>> {
        let property = &self.schema()[id];
        let wanted = property.full_name();
        let (_, text) = values.iter().find(|&(name, _)| name == wanted)?;
        property.kind.parse(text, self.schema().zone()).ok()
    }

    /// Gives the set at `at` the values that `context` has, promoted or written.
    pub(super) fn initialise(&mut self, at: usize, context: &Context<'_>) -> Result<(), Error> {
        let set = &self.plan.sets[at];
        if let Some(values) = self.set(&set.name) {
            return Err(mistake(format!(
                "the set `{}` is initialised once, and already has {values}; follow it instead",
                set.name
            )));
        }
        let mut values = Vec::with_capacity(64);
        SetValues::write(set, |id| context.get(id), &mut values).map_err(|missing| {
            let text = format!(
                "the set `{}` cannot be initialised: there is no value for {}",
                set.name,
                self.schema().key(missing)
            );
            Error::new(ErrorKind::BadValue, text)
        })?;
        let set = Set {
            name: set.name.as_bytes(),
            has_key: false,
            values: SetValues(&values),
        };
        set.write(self.new_sets);
        Ok(())
    }
}

/// The orchestration's code asked for something that its definition does not allow.
pub(super) fn mistake(text: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Rejected, text)
}

impl fmt::Debug for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Step")
            .field("instance", &self.id)
            .field("receive", &self.receive())
            .finish_non_exhaustive()
    }
}
