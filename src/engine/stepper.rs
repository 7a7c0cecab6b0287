//! Runs single steps against the table, and keeps what they leave to be told and published.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use jiff::Timestamp;
use uuid::Uuid;

use super::table::{self, Timer};
use super::transaction::{Keys, Transaction};
use super::{Shared, Suspension};
use crate::orchestration::{
    Change, CorrelationKey, Effects, Fate, Instance, Offer, Orchestrations, Program, Release,
    Scratch, Store, Turn, hops,
};
use crate::os::lock;
use crate::{Error, ErrorKind, Message};

/// A loop that sends two messages for each would fill the memory long before its hop limit. So one
/// call may offer only this many times the limit in messages that have made [`DEEP`] hops or more.
const DEEP_MESSAGES_PER_HOP: u64 = 1000;
const DEEP: u32 = 5;

pub(super) struct Stepper {
    shared: Arc<Shared>,
    offer: Offer,
    scratch: Scratch,
    keys: Keys,
    pub deep_messages: u64,
    /// What this thread has taken on. It outlasts a panic in the caller's handler.
    pub duties: Duties,
}

#[derive(Default)]
pub(super) struct Duties {
    /// To be told, each with its message's place in the order of holding.
    pub suspensions: VecDeque<(u64, Suspension)>,
    /// The instances whose outboxes this thread must empty.
    pub outboxes: VecDeque<Uuid>,
    /// Timers to run, the earliest last.
    pub timers: Vec<Timer>,
}

impl Stepper {
    pub fn new(shared: Arc<Shared>) -> Stepper {
        Stepper {
            shared,
            offer: Offer::default(),
            scratch: Scratch::default(),
            keys: Keys::default(),
            deep_messages: 0,
            duties: Duties::default(),
        }
    }

    /// Offers `message` to one orchestration.
    #[inline]
    pub fn deliver(
        &mut self,
        orchestrations: &Orchestrations,
        name: &str,
        message: &Message<'_>,
        now: Timestamp,
    ) -> Fate {
        let program = orchestrations.program(name);
        let (program, converted) = match program.and_then(|it| Ok((it, self.admit(it, message)?))) {
            Ok(admitted) => admitted,
            Err(error) => {
                let suspension = Suspension::new(name, Some(message), error.clone());
                self.duties.suspensions.push_back((0, suspension));
                return Fate::Suspended(error);
            }
        };
        let message = converted.as_ref().unwrap_or(message);
        program.offer(message, &mut self.offer);
        self.keys.wanted.clear();
        self.keys.wanted.extend(self.offer.keys());
        loop {
            let mut transaction = Transaction::begin(&self.shared.table, &mut self.keys);
            let turn = Turn {
                now,
                store: &mut transaction,
                scratch: &mut self.scratch,
            };
            // The only error is that the step gave way to another.
            let Ok(mut effects) = program.deliver(message, &self.offer, turn) else {
                continue;
            };
            let mut home = None;
            if let Change::Start(instance) = &effects.change {
                let key = effects.claimed.first().copied();
                let key = *home.insert(key.unwrap_or_else(|| table::address(instance)));
                match transaction.is_taken(key) {
                    Ok(false) => {}
                    Ok(true) => {
                        let text = format!("a message with this id has already started {name}");
                        let error = Error::new(ErrorKind::Rejected, text);
                        effects = Effects::only(Fate::Suspended(error));
                    }
                    Err(_) => continue,
                }
            }
            return self
                .duties
                .commit(transaction, effects, name, Some(message), home);
        }
    }

    /// Stops a loop that multiplies, and gives the message under the program's schema if it is not.
    #[inline]
    fn admit<'m>(
        &mut self,
        program: &Program,
        message: &Message<'m>,
    ) -> Result<Option<Message<'m>>, Error> {
        self.deep_messages += u64::from(hops(message) >= DEEP);
        let most = DEEP_MESSAGES_PER_HOP * u64::from(program.hop_limit());
        if self.deep_messages > most {
            let text = format!(
                "one message has led to over {most} others, each through {DEEP} steps or more, which \
                 looks like a loop; narrow the filters that bring them back, or raise `limits.hops`"
            );
            return Err(Error::new(ErrorKind::Limit, text));
        }
        Ok(match message.context().schema().is(program.schema()) {
            true => None,
            false => Some(message.to_schema(program.schema())?),
        })
    }

    /// Runs the time-out of the instance at `key`, if that is due. One that has failed is tried
    /// again only if it is that of the instance `retry`.
    pub fn time_out(
        &mut self,
        orchestrations: &Orchestrations,
        key: CorrelationKey,
        retry: Option<Uuid>,
        now: Timestamp,
    ) {
        self.on_instance(key, |instance, store| {
            let is_meant = retry.map_or(!instance.is_suspended(), |id| id == instance.id());
            is_meant.then(|| orchestrations.time_out(instance, now, store))
        });
    }

    /// Ends `instance` if it is still running, and says whether it was.
    pub fn terminate(
        &mut self,
        orchestrations: &Orchestrations,
        instance: &Instance,
        why: &str,
    ) -> bool {
        let reason = |it: &Instance| Error::new(ErrorKind::Abandoned, format!("{why}: {it}"));
        self.on_instance(table::address(instance), |current, _| {
            (current.id() == instance.id()).then(|| {
                let mut effects = orchestrations.terminate(current);
                match &mut effects.release {
                    Some(release) => *release = Release::Suspended(reason(current)),
                    None => effects.fate = Fate::Suspended(reason(current)),
                }
                Ok(effects)
            })
        })
    }

    /// Commits what `step` makes of the instance at `key`, and says whether that was anything.
    fn on_instance(
        &mut self,
        key: CorrelationKey,
        step: impl Fn(&Instance, &mut Transaction<'_>) -> Option<io::Result<Effects>>,
    ) -> bool {
        self.keys.wanted.clear();
        self.keys.wanted.push(key);
        loop {
            let mut transaction = Transaction::begin(&self.shared.table, &mut self.keys);
            let Some(instance) = transaction.instance(key).cloned() else {
                return false;
            };
            match step(&instance, &mut transaction) {
                None => return false,
                Some(Ok(effects)) => {
                    let name = instance.orchestration();
                    self.duties.commit(transaction, effects, name, None, None);
                    return true;
                }
                Some(Err(_gave_way)) => {}
            }
        }
    }
}

impl Duties {
    #[inline]
    fn commit(
        &mut self,
        transaction: Transaction<'_>,
        mut effects: Effects,
        name: &str,
        message: Option<&Message<'_>>,
        new_home: Option<CorrelationKey>,
    ) -> Fate {
        let committed = transaction.commit(&mut effects, message, new_home);
        self.outboxes.extend(committed.outbox);
        if let Some(Release::Suspended(error)) = &effects.release {
            for (number, message) in committed.released {
                let suspension = Suspension::new(name, Some(&message.message()), error.clone());
                self.suspensions.push_back((number, suspension));
            }
        }
        if let Fate::Suspended(error) = &effects.fate {
            let mut suspension = Suspension::new(name, message, error.clone());
            if let Change::Update(instance) = effects.change {
                suspension.instance = Some(instance);
            }
            self.suspensions.push_back((u64::MAX, suspension));
        }
        effects.fate
    }

    /// Takes on the duties of `other`.
    pub fn adopt(&mut self, other: &mut Duties) {
        self.suspensions.append(&mut other.suspensions);
        self.outboxes.append(&mut other.outboxes);
    }
}

impl Drop for Stepper {
    fn drop(&mut self) {
        let timers = self.duties.timers.drain(..);
        timers.for_each(|timer| self.shared.table.put_back(timer));
        lock(&self.shared.orphans).adopt(&mut self.duties);
    }
}
