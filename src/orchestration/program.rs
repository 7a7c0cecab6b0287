//! One orchestration's plan and code: finds the instance that a message is for, and runs a step.

use std::any::Any;
use std::io;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use jiff::Timestamp;
use uuid::Uuid;

use super::codec::Reader;
use super::correlation::{SetValues, derive_id};
use super::instance::{Record, Set, Standing};
use super::next::Course;
use super::registry::Code;
use super::step::{Holding, mistake};
use super::{Change, CorrelationKey, Effects, Fate, Instance, Release, Step, Store, send};
use crate::context::{Schema, Value, system};
use crate::router::{Compiled, Plan};
use crate::{Error, ErrorKind, Message, Router};

/// An orchestration under one version of an app.
pub(crate) struct Program {
    pub(super) router: Router,
    pub(super) app: Arc<Compiled>,
    /// The place of its plan in the app.
    pub(super) at: usize,
    pub(super) code: Arc<dyn Code>,
    /// A convoy's envelope often fits its own filters, but is never meant for it.
    pub(super) is_convoy: bool,
}

/// The ways in which one message could reach an instance. Its memory is reused.
#[derive(Default)]
pub(crate) struct Offer {
    /// Through the receives that follow.
    followed: Vec<Lead>,
    /// The first receive that the message activates, and the keys that a new instance would claim.
    activates: Option<usize>,
    claims: Vec<Lead>,
    values: Vec<u8>,
}

struct Lead {
    receive: usize,
    set: usize,
    key: CorrelationKey,
    values: Range<usize>,
}

impl Offer {
    /// The keys under which the message could find or start an instance; some may repeat.
    pub fn keys(&self) -> impl Iterator<Item = CorrelationKey> {
        self.followed.iter().chain(&self.claims).map(|it| it.key)
    }

    fn values(&self, lead: &Lead) -> SetValues<'_> {
        SetValues(&self.values[lead.values.clone()])
    }
}

/// The buffers of a step, for reuse.
#[derive(Default)]
pub(crate) struct Scratch {
    new_sets: Vec<u8>,
    sets: Vec<u8>,
    state: Vec<u8>,
    record: Vec<u8>,
}

/// What a step is given besides its cause.
pub(crate) struct Turn<'a> {
    pub now: Timestamp,
    pub store: &'a mut dyn Store,
    pub scratch: &'a mut Scratch,
}

/// How many orchestration steps led to `message`.
pub(crate) fn hops(message: &Message<'_>) -> u32 {
    match message.context().get(system::HOPS) {
        Some(Value::Int(hops)) => hops.clamp(0, u32::MAX.into()) as u32,
        _ => 0,
    }
}

impl Program {
    fn plan(&self) -> &Plan {
        &self.app.plans[self.at]
    }

    pub fn name(&self) -> &str {
        &self.plan().name
    }

    pub fn schema(&self) -> &Schema {
        &self.app.catalog.schema
    }

    pub fn hop_limit(&self) -> u32 {
        self.app.app.hop_limit()
    }

    /// Fills in `offer` for a message that has the app's schema.
    pub fn offer(&self, message: &Message<'_>, offer: &mut Offer) {
        offer.followed.clear();
        offer.claims.clear();
        offer.values.clear();
        offer.activates = None;
        if self.is_own_envelope(message) {
            return;
        }
        let (plan, context) = (self.plan(), message.context());
        for (at, receive) in plan.receives.iter().enumerate() {
            if !receive.matches(context) {
                continue;
            }
            let mut lead = |set: usize, must_route: bool| {
                let (start, set_plan) = (offer.values.len(), &plan.sets[set]);
                let value = |id| {
                    context
                        .get(id)
                        .filter(|_| !must_route || context.is_promoted(id))
                };
                SetValues::write(set_plan, value, &mut offer.values).ok()?;
                let values = SetValues(&offer.values[start..]);
                Some(Lead {
                    receive: at,
                    set,
                    key: CorrelationKey::new(
                        plan.name.as_bytes(),
                        set_plan.name.as_bytes(),
                        values,
                    ),
                    values: start..offer.values.len(),
                })
            };
            (offer.followed).extend(receive.follows.and_then(|set| lead(set, true)));
            if receive.activates && offer.activates.is_none() {
                offer.activates = Some(at);
                let sets = receive.follows.iter().chain(&receive.initialises);
                let keyed = sets.filter(|&&set| plan.sets[set].is_followed);
                offer
                    .claims
                    .extend(keyed.filter_map(|&set| lead(set, false)));
            }
        }
    }

    fn is_own_envelope(&self, message: &Message<'_>) -> bool {
        self.is_convoy
            && message.context().is_promoted(system::SENDER)
            && message.context().get(system::SENDER) == Some(self.name().into())
    }

    /// Gives the message to the instance that waits for it, or else starts one.
    pub fn deliver(
        &self,
        message: &Message<'_>,
        offer: &Offer,
        turn: Turn<'_>,
    ) -> io::Result<Effects> {
        let (plan, name) = (self.plan(), self.name());
        let suspend = |kind, text| Ok(Effects::only(Fate::Suspended(Error::new(kind, text))));
        let mut busy = None;
        for lead in &offer.followed {
            let Some(instance) = turn.store.find(lead.key)? else {
                continue;
            };
            let record = instance.record();
            if record.set(&plan.sets[lead.set].name) != Some(offer.values(lead)) {
                continue;
            }
            let is_retry =
                record.standing == Standing::FailedOnMessage && record.last_cause == message.id();
            if record.standing != Standing::Waiting && !is_retry {
                let text = format!("{instance}; resume what it failed on, then this message");
                return suspend(ErrorKind::Rejected, text);
            }
            if record.waits_on(&plan.receives[lead.receive].name) {
                return self.run(Some(&instance), Some((message, lead.receive)), turn);
            }
            busy = Some(instance);
        }
        if let Some(receive) = offer.activates {
            for lead in &offer.claims {
                if let Some(instance) = turn.store.find(lead.key)? {
                    let text = format!("the message would start a second instance, but {instance}");
                    return suspend(ErrorKind::NoSubscriber, text);
                }
            }
            let mut properties = plan.initialised(&plan.receives[receive]);
            if let Some(id) = properties.find(|&id| message.context().get(id).is_none()) {
                let key = self.schema().key(id);
                let text =
                    format!("the message would start {name}, but has no {key} to correlate on");
                return suspend(ErrorKind::NoSubscriber, text);
            }
            return self.run(None, Some((message, receive)), turn);
        }

        let reason = match (busy, offer.followed.first()) {
            (Some(instance), _) => format!("{instance}, not for this message"),
            (None, Some(lead)) => format!("no instance of {name} waits for {}", offer.values(lead)),
            (None, None) if self.is_own_envelope(message) => {
                format!("{name} does not take its own envelope, and nothing else subscribes to it")
            }
            (None, None) => format!("the message fits no receive of {name}"),
        };
        let reason = Error::new(ErrorKind::NoSubscriber, reason);
        let mut receives = offer.followed.iter().map(|it| &plan.receives[it.receive]);
        Ok(Effects::only(match receives.any(|it| it.suspends_strays) {
            true => Fate::Stray(reason),
            false => Fate::Declined(reason),
        }))
    }

    /// Runs the instance's time-out if that is due, or is the step that it failed on.
    pub fn time_out(&self, instance: &Instance, turn: Turn<'_>) -> io::Result<Effects> {
        if instance.deadline().is_some_and(|it| it <= turn.now) || instance.failed_in_time_out() {
            return self.run(Some(instance), None, turn);
        }
        let reason = format!("no time-out is due: {instance}");
        Ok(Effects::only(Fate::Declined(mistake(reason))))
    }

    fn run(
        &self,
        instance: Option<&Instance>,
        received: Option<(&Message<'_>, usize)>,
        turn: Turn<'_>,
    ) -> io::Result<Effects> {
        let before = instance.map(|instance| (instance, instance.record()));
        let (cause, hops) = match (received, before) {
            (Some((message, _)), _) => (message.id(), hops(message)),
            (None, Some((_, record))) => (record.time_out_id(), record.hops),
            (None, None) => unreachable!("only an instance times out"),
        };
        let id = match before {
            Some((_, record)) => record.id,
            None => derive_id(&[self.name().as_bytes(), cause.as_bytes()]),
        };
        let Scratch {
            new_sets,
            sets,
            state,
            record,
        } = turn.scratch;
        new_sets.clear();
        let mut step = Step {
            router: &self.router,
            app: &self.app,
            plan: self.plan(),
            store: turn.store,
            now: turn.now,
            id,
            before,
            received,
            new_sets,
            drafts: Vec::new(),
            holding: Holding::No,
            has_released: false,
            mistake: None,
            store_error: None,
        };
        let result = self.react(&mut step, hops, state).and_then(|course| {
            self.conclude(&mut step, course, (cause, hops), state, [sets, record])
        });
        if let Some(error) = step.store_error {
            return Err(error);
        }
        Ok(result.unwrap_or_else(|error| {
            let text = format!("{} failed: {error}", self.name());
            let cause = received.map(|_| cause);
            let suspended = before.map(|(_, before)| before.failed(cause).write(record));
            Effects {
                instance: Some(id),
                change: suspended.map_or(Change::None, Change::Update),
                ..Effects::only(Fate::Suspended(Error::new(error.kind(), text)))
            }
        }))
    }

    /// Runs the user's code, which leaves its new state in `state`.
    fn react(&self, step: &mut Step<'_>, hops: u32, state: &mut Vec<u8>) -> Result<Course, Error> {
        if hops >= self.hop_limit() {
            let text = format!(
                "{hops} steps in a row led to this one, which looks like a loop; narrow the filters \
                 that bring the message back, or raise `limits.hops`"
            );
            return Err(Error::new(ErrorKind::Limit, text));
        }
        if let Some((message, receive)) = step.received {
            let receive = &self.plan().receives[receive];
            let followed = receive.follows.filter(|_| step.before.is_none());
            for &set in followed.iter().chain(&receive.initialises) {
                step.initialise(set, message.context())?;
            }
        }
        state.clear();
        let next = catch_unwind(AssertUnwindSafe(|| self.code.run(step, state)));
        let next = next.map_err(|payload| mistake(format!("it panicked: {}", said(&*payload))))?;
        match (step.mistake.take(), next) {
            (Some(error), _) => Err(error),
            (None, Ok(next)) => Ok(next.0),
            (None, Err(error)) => Err(error.downcast().map_or_else(mistake, |own| *own)),
        }
    }

    /// Gathers the effects of a step whose code has succeeded.
    fn conclude(
        &self,
        step: &mut Step<'_>,
        course: Course,
        (cause, hops): (Uuid, u32),
        state: &[u8],
        [sets, buffer]: [&mut Vec<u8>; 2],
    ) -> Result<Effects, Error> {
        let mut effects = Effects::only(Fate::Consumed);
        effects.instance = Some(step.id);
        effects.release = step.has_released.then_some(Release::Consumed);
        match course {
            Course::Wait(waits, deadline) => {
                let deadline = deadline.resolve(step.now);
                self.check_wait(step, Reader(&waits), deadline)?;
                effects.claimed = self.claim(step, sets)?;
                let record = Record {
                    standing: Standing::Waiting,
                    id: step.id,
                    last_cause: cause,
                    deadline,
                    held: u32::try_from(step.held()).unwrap_or(u32::MAX),
                    // A time-out that is due at once is a hop. A later one breaks the chain.
                    hops: deadline
                        .filter(|&it| it <= step.now)
                        .map_or(0, |_| hops + 1),
                    orchestration: self.name().as_bytes(),
                    waits: Reader(&waits),
                    sets: Reader(sets),
                    state,
                };
                effects.change = match step.before {
                    Some(_) => Change::Update(record.write(buffer)),
                    None => Change::Start(record.write(buffer)),
                };
                if step.holding == Holding::Yes {
                    effects.fate = Fate::Held;
                }
            }
            Course::Finish => self.end(step, None, &mut effects),
            Course::Abandon(reason) => self.end(step, Some(&reason), &mut effects),
        }
        if !step.drafts.is_empty() {
            let drafts = std::mem::take(&mut step.drafts);
            effects.sent = send::finish(drafts, self.name(), (step.id, cause), hops + 1);
        }
        Ok(effects)
    }

    /// Refuses a wait that nothing could end.
    fn check_wait(
        &self,
        step: &Step<'_>,
        waits: Reader<'_>,
        deadline: Option<Timestamp>,
    ) -> Result<(), Error> {
        if waits.0.is_empty() && deadline.is_none() {
            return Err(mistake(
                "it waits for nothing, with no time-out; finish instead",
            ));
        }
        let plan = self.plan();
        for name in waits.items(Reader::text) {
            let fault = match plan.receives[plan.receive(name).map_err(mistake)?].follows {
                Some(set) if step.set(&plan.sets[set].name).is_some() => continue,
                Some(set) => format!("whose set `{}` is not initialised", plan.sets[set].name),
                None => "which follows no set".into(),
            };
            return Err(mistake(format!(
                "it waits on the receive `{name}`, {fault}"
            )));
        }
        Ok(())
    }

    /// Writes the instance's sets to `out`, and gives the keys that it does not have yet.
    fn claim(&self, step: &mut Step<'_>, out: &mut Vec<u8>) -> Result<Vec<CorrelationKey>, Error> {
        let mut claimed = Vec::new();
        out.clear();
        for set in step.sets() {
            let mut plans = self.plan().sets.iter();
            let has_key =
                set.has_key || plans.any(|it| it.is_followed && it.name.as_bytes() == set.name);
            if has_key && !set.has_key {
                claimed.push(CorrelationKey::new(
                    self.name().as_bytes(),
                    set.name,
                    set.values,
                ));
            }
            Set { has_key, ..set }.write(out);
        }
        for &key in &claimed {
            let is_taken = step.store.is_taken(key).unwrap_or_else(|error| {
                step.store_error = Some(error);
                false
            });
            let has = |set: &Set<'_>| {
                CorrelationKey::new(self.name().as_bytes(), set.name, set.values) == key
            };
            if is_taken && let Some(Set { values, .. }) = step.sets().find(has) {
                let text = format!(
                    "another instance already has {values}, and a reply can reach only one"
                );
                return Err(Error::new(ErrorKind::BadValue, text));
            }
        }
        Ok(claimed)
    }

    fn end(&self, step: &Step<'_>, abandoned: Option<&str>, effects: &mut Effects) {
        let reason = || {
            let sets = step.sets().map(|set| format!(" for {}", set.values));
            let sets: String = sets.collect();
            let why = abandoned.unwrap_or("it finished without releasing the message");
            Error::new(
                ErrorKind::Abandoned,
                format!("{} gave up{sets}: {why}", self.name()),
            )
        };
        let held = step.before.map_or(0, |(_, record)| record.held);
        if held > 0 && (abandoned.is_some() || !step.has_released) {
            effects.release = Some(Release::Suspended(reason()));
        }
        let is_told = step.received.is_none() && held > 0;
        if step.holding == Holding::Yes || abandoned.is_some() && !is_told {
            effects.fate = Fate::Suspended(reason());
        }
        if let Some((_, record)) = step.before {
            effects.change = Change::End;
            effects.freed = record.keys().collect();
        }
    }
}

/// The message of a panic.
fn said(payload: &(dyn Any + Send)) -> &str {
    let owned = || payload.downcast_ref::<String>().map(String::as_str);
    let text = payload.downcast_ref::<&str>().copied().or_else(owned);
    text.unwrap_or("no message was given")
}
