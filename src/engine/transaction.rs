//! One step's hold on the table: locks its keys, answers its reads and commits its effects.

use std::io;

use uuid::Uuid;

use super::table::{Content, Held, Table};
use crate::Message;
use crate::orchestration::{Change, CorrelationKey, Effects, Fate, Instance, Store};

/// The keys of a transaction. Their memory is reused.
#[derive(Default)]
pub(super) struct Keys {
    pub wanted: Vec<CorrelationKey>,
    /// Each with what it held when it was locked.
    locked: Vec<(CorrelationKey, Content)>,
}

/// Dropping it unlocks its keys.
pub(super) struct Transaction<'a> {
    table: &'a Table,
    keys: &'a mut Keys,
}

/// What a commit leaves for its thread to do.
#[derive(Default)]
pub(super) struct Committed {
    /// The messages that the instance has let go of.
    pub released: Vec<Held>,
    /// The instance, if this thread must now publish what it sends.
    pub outbox: Option<Uuid>,
}

impl<'a> Transaction<'a> {
    /// Locks the wanted keys and the homes that they lead to, waiting for other steps to end.
    #[inline]
    pub fn begin(table: &'a Table, keys: &'a mut Keys) -> Transaction<'a> {
        let mut transaction = Transaction { table, keys };
        while let Err(contested) = transaction.lock_wanted() {
            transaction.unlock();
            table.wait_for(contested);
        }
        transaction
    }

    #[inline]
    fn lock_wanted(&mut self) -> Result<(), CorrelationKey> {
        for at in 0..self.keys.wanted.len() {
            let key = self.keys.wanted[at];
            if let &Content::Alias(home) = self.lock(key).map_err(|_| key)? {
                self.lock(home).map_err(|_| home)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn lock(&mut self, key: CorrelationKey) -> Result<&Content, Content> {
        let locked = &mut self.keys.locked;
        let at = locked.iter().position(|(other, _)| *other == key);
        if at.is_none() {
            locked.push((key, self.table.try_lock(key)?));
        }
        Ok(&locked[at.unwrap_or(locked.len() - 1)].1)
    }

    fn unlock(&mut self) {
        for (key, _) in self.keys.locked.drain(..) {
            self.table.unlock(key, |_| None);
        }
    }

    fn content(&self, key: CorrelationKey) -> Option<&Content> {
        let mut locked = self.keys.locked.iter();
        locked.find_map(|(other, content)| (*other == key).then_some(content))
    }

    /// The instance that a locked key leads to.
    #[inline]
    pub fn instance(&self, key: CorrelationKey) -> Option<&Instance> {
        match self.content(key)? {
            // Its instance may have ended before the home was locked, and another moved in.
            &Content::Alias(home) => (self.content(home)?.instance())
                .filter(|instance| instance.keys().any(|own| own == key)),
            content => content.instance(),
        }
    }

    /// The place among the locked keys of the home of the instance `id`.
    fn home(&self, id: Uuid) -> usize {
        let is_home = |content: &Content| content.instance().is_some_and(|it| it.id() == id);
        let at = self.keys.locked.iter().position(|(_, it)| is_home(it));
        at.expect("a step runs only on an instance that it has locked")
    }

    /// Applies the effects of a step on `message`. A new instance goes to `new_home`, which must
    /// have passed [`Store::is_taken`].
    #[inline]
    pub fn commit(
        self,
        effects: &mut Effects,
        message: Option<&Message<'_>>,
        new_home: Option<CorrelationKey>,
    ) -> Committed {
        let (table, mut committed) = (self.table, Committed::default());
        let Some(id) = effects.instance else {
            return committed;
        };
        // Posting before the unlock keeps an instance's messages in the order of its steps.
        if !effects.sent.is_empty() && table.post(id, std::mem::take(&mut effects.sent)) {
            committed.outbox = Some(id);
        }
        let (at, after) = match &effects.change {
            Change::None => return committed,
            Change::Start(instance) => {
                let mut locked = self.keys.locked.iter();
                let at = locked.position(|&(key, _)| Some(key) == new_home);
                (at.expect("a new home is locked"), Some(instance))
            }
            Change::Update(instance) => (self.home(id), Some(instance)),
            Change::End => (self.home(id), None),
        };
        let (home, before) = self.keys.locked.swap_remove(at);
        for &key in effects.claimed.iter().filter(|&&key| key != home) {
            table.change(key, |slot| slot.content = Content::Alias(home));
        }
        for &key in effects.freed.iter().filter(|&&key| key != home) {
            table.change(key, |slot| slot.content = Content::Empty);
        }
        let held = message.filter(|_| effects.fate == Fate::Held);
        let held = held.map(|message| table.arrival(message));
        let deadline = after.and_then(Instance::deadline);
        // A time-out has used up its timer, whatever the new deadline is.
        let is_new = deadline.is_some()
            && (message.is_none() || deadline != before.instance().and_then(Instance::deadline));
        table.unlock(home, |slot| {
            slot.content = after.cloned().map_or(Content::Empty, Content::Home);
            if effects.release.is_some() {
                committed.released = std::mem::take(&mut slot.held);
            }
            slot.held.extend(held);
            deadline.filter(|_| is_new)
        });
        committed
    }
}

impl Store for Transaction<'_> {
    #[inline]
    fn find(&mut self, key: CorrelationKey) -> io::Result<Option<Instance>> {
        Ok(self.instance(key).cloned())
    }

    fn held(&mut self, instance: &Instance) -> io::Result<Vec<Message<'static>>> {
        let (home, _) = self.keys.locked[self.home(instance.id())];
        let copy = |held: &Held| held.1.message();
        Ok((self.table).change(home, |slot| slot.held.iter().map(copy).collect()))
    }

    /// A key that turns up only during the step may be locked by another, which may yet claim it.
    /// Waiting could deadlock, so this step gives way, to be run again with that key locked first.
    fn is_taken(&mut self, key: CorrelationKey) -> io::Result<bool> {
        let was_wanted = self.keys.wanted.contains(&key);
        match self.lock(key) {
            Ok(Content::Empty) => Ok(false),
            Ok(Content::Home(_)) => Ok(true),
            Ok(Content::Alias(_)) if was_wanted => Ok(self.instance(key).is_some()),
            _ => {
                self.keys.wanted.push(key);
                Err(io::ErrorKind::WouldBlock.into())
            }
        }
    }
}

impl Drop for Transaction<'_> {
    #[inline]
    fn drop(&mut self) {
        self.unlock();
    }
}
