//! Runs orchestrations and convoys against the store.
//!
//! One lane runs all their steps in the order that the messages were stored, so the first and
//! second messages of a convoy cannot race. Each round of steps is one commit.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use ahash::{AHashMap, AHashSet};
use jiff::Timestamp;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use uuid::Uuid;

use super::{Lane, STORE_PAUSE, WINDOW};
use crate::context::Schema;
use crate::host::routing::Offer;
use crate::host::store::{
    Delivery, Entry, InstanceChange, Instances, Queue, Record, State, Step, Stored, View,
};
use crate::host::{blocking, derive_id};
use crate::orchestration::{
    self, Change, CorrelationKey, Effects, Fate, Instance, Release, unclaimed,
};
use crate::{Body, ErrorKind, Message};

/// The `progress` by which an operator asks for the instance that failed on a message to be ended.
pub(in crate::host) const TERMINATE: u64 = 1;

/// The hop limit ends a chain, but a loop that multiplies would fill the disk first. It shows as a
/// message that follows from this many forks...
pub(super) const LOOP_FORKS: u32 = 12;

/// ...once this many wait for the orchestrations, and from then on until none does.
pub(super) const LOOP_BACKLOG: u64 = 4000;

/// How late a time-out may be.
const TIMER_CHECK: Duration = Duration::from_millis(100);

pub(super) async fn run(lane: &Lane) -> Option<()> {
    let check = if lane.setup.orchestrations.is_empty() {
        10 * TIMER_CHECK
    } else {
        TIMER_CHECK
    };
    // After a round that did something, more time-outs may be due already.
    let (mut wait, mut is_flooded) = (Duration::ZERO, false);
    loop {
        let (taken, own) = (lane.take_within(WINDOW, wait).await?, lane.clone());
        let backlog = lane
            .hub
            .store
            .depths()
            .get(&lane.queue)
            .map_or(0, |it| it.waiting);
        if taken.is_empty() && backlog > 0 {
            // A message has just come, and may be in time for a deadline that has just passed.
            continue;
        }
        is_flooded = backlog > if is_flooded { 0 } else { LOOP_BACKLOG };
        match blocking(move || Round::new(&own).run(&taken, is_flooded)).await {
            Ok(step) if step.updates.is_empty() && step.instances.is_empty() => wait = check,
            Ok(step) => {
                lane.settle(step).await?;
                wait = Duration::ZERO;
            }
            Err(error) => {
                lane.hub.report("the store", Some(error));
                lane.pause(STORE_PAUSE).await?;
                lane.persist(|| lane.hub.store.release(&lane.queue)).await?;
            }
        }
    }
}

/// Steps that are yet to be committed, and the store as it will be after them.
struct Round<'a> {
    lane: &'a Lane,
    schema: Schema,
    step: Step,
    /// The forks that led to the message at hand.
    forks: u32,
    keys: AHashMap<CorrelationKey, Option<Uuid>>,
    instances: AHashMap<Uuid, Option<Instance>>,
    /// What instances hold: what they took in this round, after what was read from the store.
    held: AHashMap<Uuid, Vec<Held>>,
    /// The instances for which the store has nothing more than `held` does.
    read: AHashSet<Uuid>,
}

enum Held {
    Stored(Box<Stored>),
    /// By its place among the step's entries.
    New(usize),
}

impl<'a> Round<'a> {
    fn new(lane: &'a Lane) -> Round<'a> {
        Round {
            lane,
            schema: lane.setup.router.schema(),
            step: Step::default(),
            forks: 0,
            keys: AHashMap::new(),
            instances: AHashMap::new(),
            held: AHashMap::new(),
            read: AHashSet::new(),
        }
    }

    fn run(mut self, taken: &[Stored], is_flooded: bool) -> io::Result<Step> {
        let orchestrations = &self.lane.setup.orchestrations;
        // A message that was stored before a deadline is in time, however late it is taken up.
        let until = taken
            .first()
            .map_or_else(Timestamp::now, |first| first.delivery.time);
        for instance in self.load(Instances::Due(until))? {
            self.time_out(&instance, None)?;
        }

        let offers: Vec<_> = taken
            .iter()
            .map(|it| (it, Offer::of(&it.delivery), it.record.message(&self.schema)))
            .collect();
        let mut keys = Vec::new();
        for (_, offer, message) in &offers {
            for (name, message) in offer
                .to
                .iter()
                .flat_map(|name| Some(name).zip(message.as_ref().ok()))
            {
                keys.extend(orchestrations.keys(name, message));
            }
        }
        self.look_up(&keys)?;
        self.read_ahead()?;

        for (stored, offer, message) in offers {
            let delivery = &stored.delivery;
            self.forks = offer.forks + u32::from(offer.to.len() > 1);
            let instance = delivery
                .instance
                .map(|id| self.instance(id))
                .transpose()?
                .flatten();
            let failed_here = |it: &Instance| match offer.time_out {
                true => it.failed_in_time_out(),
                false => it.is_suspended() && it.last_cause() == stored.record.id,
            };
            match (instance.filter(failed_here), message) {
                (instance, _) if delivery.progress == TERMINATE => {
                    if let Some(instance) = instance {
                        self.apply(
                            instance.orchestration(),
                            orchestrations.terminate(&instance),
                        )?;
                    }
                    self.step
                        .updates
                        .push(stored.update(delivery.to(State::Terminated, &delivery.note)));
                }
                (Some(instance), _) if offer.time_out => self.time_out(&instance, Some(stored))?,
                (None, _) if offer.time_out => self
                    .step
                    .updates
                    .push(stored.update(delivery.to(State::Delivered, ""))),
                (_, Err(error)) => self
                    .step
                    .updates
                    .push(stored.update(delivery.suspended(error.kind(), error))),
                _ if offer.forks >= LOOP_FORKS && is_flooded => {
                    let reason = "messages multiply as they come back to orchestrations, which looks like a loop; \
                                  narrow the filters that bring them back";
                    let mark = Offer { forks: 0, ..offer }.mark();
                    self.step.updates.push(stored.update(Delivery {
                        mark,
                        ..delivery.suspended(ErrorKind::Limit, reason)
                    }));
                }
                // Nobody has had it yet, so whoever subscribes today may.
                (None, Ok(message)) if offer.again && !offer.shared => {
                    self.publish(&message, offer.to.first().map_or("", String::as_str))?;
                    self.step
                        .updates
                        .push(stored.update(delivery.to(State::Routed, "")));
                }
                (_, Ok(message)) => self.offer(stored, &offer, &message)?,
            }
        }
        Ok(self.step)
    }

    fn offer(
        &mut self,
        stored: &Stored,
        offer: &Offer,
        message: &Message<'static>,
    ) -> io::Result<()> {
        let (lane, delivery) = (self.lane, &stored.delivery);
        let (mut fates, mut consumers, mut is_kept) = (Vec::new(), Vec::new(), false);
        for name in &offer.to {
            let effects =
                lane.setup
                    .orchestrations
                    .deliver(name, message, Timestamp::now(), self)?;
            let instance = effects.instance;
            let fate = self.apply(name, effects)?;
            let kept = match &fate {
                Fate::Held => Some(delivery.to(State::Held, name)),
                Fate::Suspended(error) => {
                    lane.hub.disappoint(
                        message.context(),
                        format!("the orchestration {name} failed"),
                    );
                    Some(delivery.suspended(error.kind(), format!("{name}: {error}")))
                }
                Fate::Consumed => {
                    consumers.push(name.as_str());
                    None
                }
                Fate::Declined(_) | Fate::Stray(_) => None,
            };
            fates.push(fate);
            let Some(kept) = kept else { continue };
            let shared = offer.shared || offer.to.len() > 1;
            let own = Offer {
                to: vec![name.clone()],
                shared,
                again: true,
                ..Offer::default()
            };
            let kept = Delivery {
                instance,
                mark: own.mark(),
                ..kept
            };
            let holder = instance.filter(|_| kept.state == State::Held);
            // A message has one delivery on this queue, so a second keeper needs a copy.
            let held = if std::mem::replace(&mut is_kept, true) {
                self.step.entries.push(Entry {
                    record: stored.record.clone(),
                    deliveries: vec![kept],
                });
                Held::New(self.step.entries.len() - 1)
            } else {
                self.step.updates.push(stored.update(kept.clone()));
                Held::Stored(Box::new(Stored {
                    delivery: kept,
                    ..stored.clone()
                }))
            };
            if let Some(holder) = holder {
                self.held.entry(holder).or_default().push(held);
            }
        }
        if !is_kept {
            let fate = match unclaimed(&fates, offer.shared && !offer.again) {
                Some(error) => {
                    lane.hub.disappoint(message.context(), &error);
                    let mark = Offer {
                        again: true,
                        ..offer.clone()
                    }
                    .mark();
                    let mut failed = Delivery {
                        mark,
                        instance: None,
                        ..delivery.suspended(error.kind(), &error)
                    };
                    if let Some(report) =
                        lane.setup.router.compiled().failed_message(message, &error)
                        && let Ok(Some(entry)) =
                            lane.setup.report(message, report.context().clone())
                    {
                        self.step.entries.push(entry);
                        failed.state = State::Reported;
                    }
                    failed
                }
                None if consumers.is_empty() => {
                    delivery.to(State::Delivered, "no instance waited for it")
                }
                None => delivery.to(State::Delivered, consumers.join(", ")),
            };
            self.step.updates.push(stored.update(fate));
        }
        Ok(())
    }

    /// Runs a time-out. One that fails is suspended as an empty message, `stand_in` on a second try.
    fn time_out(&mut self, instance: &Instance, stand_in: Option<&Stored>) -> io::Result<()> {
        let (lane, name) = (self.lane, instance.orchestration());
        let effects = lane
            .setup
            .orchestrations
            .time_out(instance, Timestamp::now(), self)?;
        let delivery = Delivery {
            instance: Some(instance.id()),
            mark: Offer {
                time_out: true,
                ..Offer::default()
            }
            .mark(),
            ..Delivery::waiting(lane.queue.clone())
        };
        let delivery = match self.apply(name, effects)? {
            Fate::Suspended(error) => {
                delivery.suspended(error.kind(), format!("{name}, in a time-out: {error}"))
            }
            _ => delivery.to(State::Delivered, name),
        };
        match stand_in {
            Some(stored) => self.step.updates.push(stored.update(delivery)),
            None if delivery.state == State::Suspended => {
                let id = derive_id(&[b"time-out", instance.last_cause().as_bytes()]);
                let empty =
                    Message::shared(id, lane.setup.router.context(), Body::from(Vec::new()));
                self.step.entries.push(Entry {
                    record: Record::new(&empty)?,
                    deliveries: vec![delivery],
                });
            }
            None => {}
        }
        Ok(())
    }

    /// Adds all of a step's effects but the fate of its cause, which it gives back.
    fn apply(&mut self, name: &str, effects: Effects) -> io::Result<Fate> {
        let first = self.step.entries.len();
        for message in &effects.sent {
            self.publish(message, name)?;
        }
        let sent = self.step.entries[first..]
            .iter_mut()
            .flat_map(|entry| &mut entry.deliveries);
        let returning: Vec<_> = sent
            .filter(|it| it.queue == Queue::Orchestrations)
            .collect();
        let forks = self.forks + u32::from(returning.len() > 1);
        for delivery in returning {
            delivery.mark = Offer {
                forks,
                ..Offer::of(delivery)
            }
            .mark();
        }
        let Some(id) = effects.instance else {
            return Ok(effects.fate);
        };
        if let Some(release) = &effects.release {
            self.read_held(id)?;
            let released = |held: &Delivery| match release {
                Release::Consumed => held.to(State::Delivered, name),
                Release::Suspended(error) => Delivery {
                    instance: None,
                    ..held.suspended(error.kind(), error)
                },
            };
            for held in self.held.remove(&id).unwrap_or_default() {
                match held {
                    Held::Stored(stored) => self
                        .step
                        .updates
                        .push(stored.update(released(&stored.delivery))),
                    Held::New(at) => self.step.entries[at]
                        .deliveries
                        .iter_mut()
                        .for_each(|it| *it = released(it)),
                }
            }
        }
        let instance = match effects.change {
            Change::None => return Ok(effects.fate),
            Change::Start(instance) => {
                self.read.insert(id);
                Some(instance)
            }
            Change::Update(instance) => Some(instance),
            Change::End => None,
        };
        self.keys
            .extend(effects.freed.iter().map(|&key| (key, None)));
        self.keys
            .extend(effects.claimed.iter().map(|&key| (key, Some(id))));
        self.step.instances.push(InstanceChange {
            id,
            state: instance.as_ref().map(|it| it.as_bytes().to_vec()),
            deadline: instance.as_ref().and_then(Instance::deadline),
            claimed: effects.claimed.iter().map(|key| key.to_bytes()).collect(),
            freed: effects.freed.iter().map(|key| key.to_bytes()).collect(),
        });
        self.instances.insert(id, instance);
        Ok(effects.fate)
    }

    fn publish(&mut self, message: &Message<'_>, sender: &str) -> io::Result<()> {
        let routed = self
            .lane
            .setup
            .publish(message, &Queue::Publish(sender.into()))?;
        if let Some(fault) = &routed.fault {
            self.lane.hub.disappoint(message.context(), fault);
        }
        self.step.entries.extend(routed.entries);
        Ok(())
    }

    fn load(&self, which: Instances) -> io::Result<Vec<Instance>> {
        let states = Handle::current().block_on(self.lane.hub.store.instances(which))?;
        states
            .iter()
            .map(|state| Instance::from_bytes(state))
            .collect()
    }

    /// Reads the instances of those keys that this round has not met, in one call.
    fn look_up(&mut self, keys: &[CorrelationKey]) -> io::Result<()> {
        let unknown: AHashSet<_> = keys
            .iter()
            .copied()
            .filter(|key| !self.keys.contains_key(key))
            .collect();
        if unknown.is_empty() {
            return Ok(());
        }
        self.keys.extend(unknown.iter().map(|&key| (key, None)));
        for instance in self.load(Instances::Keyed(
            unknown.iter().map(|key| key.to_bytes()).collect(),
        ))? {
            let own = instance.keys().filter(|key| unknown.contains(key));
            self.keys.extend(own.map(|key| (key, Some(instance.id()))));
            self.instances
                .entry(instance.id())
                .or_insert(Some(instance));
        }
        Ok(())
    }

    fn instance(&mut self, id: Uuid) -> io::Result<Option<Instance>> {
        match self.instances.get(&id) {
            Some(known) => Ok(known.clone()),
            None => Ok(self.load(Instances::One(id))?.pop()),
        }
    }

    /// Reads what the round's small convoys hold, many at a time. Asked for one by one, as each
    /// completes, every read would wait for a commit of its own.
    fn read_ahead(&mut self) -> io::Result<()> {
        const MOST_BYTES: u64 = 8 << 20;
        let is_small =
            |it: &&Instance| (1..=3).contains(&it.held()) && !self.read.contains(&it.id());
        let ids: Vec<_> = self
            .instances
            .values()
            .flatten()
            .filter(is_small)
            .map(Instance::id)
            .collect();
        let mut bytes = 0;
        for ids in ids.chunks(32) {
            let reads = ids.iter().map(|&id| {
                let store = Arc::clone(&self.lane.hub.store);
                async move { (id, store.browse(View::Held(id)).await) }
            });
            for (id, stored) in Handle::current().block_on(JoinSet::from_iter(reads).join_all()) {
                let stored = stored?;
                bytes += stored.iter().map(|it| it.record.size()).sum::<u64>();
                self.note_held(id, stored);
            }
            if bytes > MOST_BYTES {
                break;
            }
        }
        Ok(())
    }

    fn note_held(&mut self, instance: Uuid, stored: Vec<Stored>) {
        self.read.insert(instance);
        let earlier = stored.into_iter().map(|it| Held::Stored(Box::new(it)));
        self.held.entry(instance).or_default().splice(..0, earlier);
    }

    fn read_held(&mut self, instance: Uuid) -> io::Result<()> {
        if !self.read.contains(&instance) {
            let stored =
                Handle::current().block_on(self.lane.hub.store.browse(View::Held(instance)))?;
            self.note_held(instance, stored);
        }
        Ok(())
    }
}

impl orchestration::Store for Round<'_> {
    fn find(&mut self, key: CorrelationKey) -> io::Result<Option<Instance>> {
        self.look_up(&[key])?;
        self.keys[&key].map_or(Ok(None), |id| self.instance(id))
    }

    fn held(&mut self, instance: &Instance) -> io::Result<Vec<Message<'static>>> {
        self.read_held(instance.id())?;
        let records = self
            .held
            .get(&instance.id())
            .into_iter()
            .flatten()
            .map(|held| match held {
                Held::Stored(stored) => &stored.record,
                Held::New(at) => &self.step.entries[*at].record,
            });
        // A value that no longer fits its property is left out, or it would hold up every instance.
        Ok(records.map(|record| record.salvage(&self.schema)).collect())
    }
}
