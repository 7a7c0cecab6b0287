//! One thread's way into an engine.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;

use super::stepper::Stepper;
use super::table;
use super::{Event, Shared, Suspension};
use crate::context::{Value, system};
use crate::orchestration::{Fate, Instance, Orchestrations, unclaimed};
use crate::os::lock;
use crate::{Error, ErrorKind, Message, Outcome, Published, router};

/// Routes inputs and runs the steps that they cause. Make one for each thread with
/// [`Engine::worker`](super::Engine::worker), and keep it.
///
/// Each call takes the time and a handler, which is given each [`Event`] with no lock held. When it
/// returns, all that its steps sent has been published, and so on in turn. The exception is an
/// instance whose earlier messages another thread is still publishing: to keep them in order, that
/// thread publishes the new ones too.
pub struct Worker {
    inbound: router::Worker,
    dispatcher: Dispatcher,
}

struct Dispatcher {
    /// Matches what instances send.
    outbound: router::Worker,
    settler: Settler,
}

/// Turns what the router has matched into what has been taken.
struct Settler {
    shared: Arc<Shared>,
    /// Those of the latest version of the app that this worker has seen.
    orchestrations: Orchestrations,
    stepper: Stepper,
    /// Matches failed messages.
    reporter: router::Worker,
    /// For the current message, each orchestration's place among its subscribers, and its fate there.
    fates: Vec<(usize, Fate)>,
}

impl Worker {
    pub(super) fn new(shared: Arc<Shared>) -> Worker {
        Worker {
            inbound: shared.router.worker(),
            dispatcher: Dispatcher {
                outbound: shared.router.worker(),
                settler: Settler {
                    orchestrations: Orchestrations::new(&shared.router, &shared.registry),
                    stepper: Stepper::new(Arc::clone(&shared)),
                    reporter: shared.router.worker(),
                    fates: Vec::new(),
                    shared,
                },
            },
        }
    }

    /// Routes a whole input. An error means that it failed as a whole, and nothing happened.
    #[inline]
    pub fn route(
        &mut self,
        xml: &[u8],
        now: Timestamp,
        mut handle: impl FnMut(Event<'_>),
    ) -> Result<(), Error> {
        for outcome in self.inbound.route(xml)? {
            self.dispatcher.dispatch(outcome, now, &mut handle);
        }
        Ok(())
    }

    /// Takes an outcome from any worker, stream or pool of the engine's router the rest of the way.
    /// That is how to name a port or to read a large input.
    #[inline]
    pub fn dispatch(
        &mut self,
        outcome: Outcome<'_>,
        now: Timestamp,
        mut handle: impl FnMut(Event<'_>),
    ) {
        self.dispatcher.dispatch(outcome, now, &mut handle);
    }

    /// Publishes a finished message on its context as it stands. This also resumes an unrouted one.
    pub fn publish(
        &mut self,
        message: &Message<'_>,
        now: Timestamp,
        mut handle: impl FnMut(Event<'_>),
    ) -> Result<(), Error> {
        let outcome = self.inbound.publish(message)?;
        self.dispatcher.dispatch(outcome, now, &mut handle);
        Ok(())
    }

    /// Runs the time-outs that are due at `now`, the earliest first.
    pub fn expire(&mut self, now: Timestamp, mut handle: impl FnMut(Event<'_>)) {
        self.dispatcher.catch_up(now, &mut handle);
        loop {
            let Settler {
                shared,
                orchestrations,
                stepper,
                ..
            } = &mut self.dispatcher.settler;
            if stepper.duties.timers.is_empty() {
                stepper.duties.timers = shared.table.take_due(now);
            }
            let Some((_, home)) = stepper.duties.timers.pop() else {
                return;
            };
            stepper.time_out(orchestrations, home, None, now);
            self.dispatcher.drain(now, &mut handle);
        }
    }

    /// Offers a suspended message to its orchestration again, or tries a failed time-out again.
    /// Other subscribers get no second copy. If it fails again, that is a new suspension.
    pub fn resume(
        &mut self,
        suspension: &Suspension,
        now: Timestamp,
        mut handle: impl FnMut(Event<'_>),
    ) {
        self.dispatcher.catch_up(now, &mut handle);
        let Settler {
            orchestrations,
            stepper,
            ..
        } = &mut self.dispatcher.settler;
        let name = &suspension.orchestration;
        match (&suspension.message, &suspension.instance) {
            (Some(message), _) => {
                let fate = stepper.deliver(orchestrations, name, message, now);
                if let Some(error) = unclaimed([&fate], false) {
                    handle(Event::Suspended(Suspension::new(
                        name,
                        Some(message),
                        error,
                    )));
                }
            }
            (None, Some(instance)) => {
                stepper.time_out(
                    orchestrations,
                    table::address(instance),
                    Some(instance.id()),
                    now,
                );
            }
            // The instance has ended, and left nothing to resume.
            (None, None) => {}
        }
        self.dispatcher.drain(now, &mut handle);
    }

    /// Ends an instance without running its code, and says whether it was still running. There is
    /// a suspension for each message that it held, or if there are none, one for itself.
    pub fn terminate(&mut self, instance: &Instance, mut handle: impl FnMut(Event<'_>)) -> bool {
        let settler = &mut self.dispatcher.settler;
        let was_running =
            settler
                .stepper
                .terminate(&settler.orchestrations, instance, "terminated");
        settler.tell(&mut handle);
        was_running
    }

    /// Terminates every instance, as when there is no more input. Their messages are suspended in
    /// the order that they arrived.
    pub fn close(&mut self, now: Timestamp, mut handle: impl FnMut(Event<'_>)) {
        self.dispatcher.catch_up(now, &mut handle);
        let Settler {
            shared,
            orchestrations,
            stepper,
            ..
        } = &mut self.dispatcher.settler;
        for instance in shared.table.instances() {
            stepper.terminate(orchestrations, &instance, "still open at the end");
        }
        let suspensions = stepper.duties.suspensions.make_contiguous();
        suspensions.sort_by_cached_key(|&(arrival, _)| arrival);
        self.dispatcher.settler.tell(&mut handle);
    }
}

impl Dispatcher {
    #[inline]
    fn dispatch(
        &mut self,
        outcome: Outcome<'_>,
        now: Timestamp,
        handle: &mut dyn FnMut(Event<'_>),
    ) {
        self.settler.stepper.deep_messages = 0;
        self.settler.settle(outcome, now, handle);
        self.drain(now, handle);
    }

    /// Publishes what steps have sent, and what that makes others send.
    #[inline]
    fn drain(&mut self, now: Timestamp, handle: &mut dyn FnMut(Event<'_>)) {
        let settler = &mut self.settler;
        settler.tell(handle);
        while let Some(&sender) = settler.stepper.duties.outboxes.front() {
            let Some(message) = settler.shared.table.collect(sender) else {
                settler.stepper.duties.outboxes.pop_front();
                continue;
            };
            match self.outbound.publish(&message) {
                Ok(outcome) => settler.settle(outcome, now, handle),
                Err(error) => {
                    let name = message
                        .context()
                        .get(system::SENDER)
                        .and_then(Value::as_str);
                    let suspension =
                        Suspension::new(name.unwrap_or_default(), Some(&message), error);
                    handle(Event::Suspended(suspension));
                }
            }
        }
    }

    /// Takes up the current app, and does what workers that were dropped in a panic had left to do.
    fn catch_up(&mut self, now: Timestamp, handle: &mut dyn FnMut(Event<'_>)) {
        self.settler.refresh();
        let Settler {
            shared, stepper, ..
        } = &mut self.settler;
        stepper.deep_messages = 0;
        stepper.duties.adopt(&mut lock(&shared.orphans));
        self.drain(now, handle);
    }
}

impl Settler {
    fn refresh(&mut self) {
        let Shared {
            router, registry, ..
        } = &*self.shared;
        if !self.orchestrations.are_of(&router.compiled()) {
            self.orchestrations = Orchestrations::new(router, registry);
        }
    }

    /// Offers a message to the orchestrations among its subscribers, and tells what became of it.
    #[inline]
    fn settle(
        &mut self,
        mut outcome: Outcome<'_>,
        now: Timestamp,
        handle: &mut dyn FnMut(Event<'_>),
    ) {
        if self.offer(&mut outcome, now) {
            self.report_failure(&mut outcome, now);
        }
        handle(Event::Outcome(outcome));
        self.tell(handle);
    }

    /// Leaves in `outcome` the subscribers that take it, and says whether that made it unrouted.
    #[inline]
    fn offer(&mut self, outcome: &mut Outcome<'_>, now: Timestamp) -> bool {
        let Some(message) = outcome.delivery() else {
            return false;
        };
        let earlier = self.stepper.duties.suspensions.len();
        self.fates.clear();
        for (at, subscriber) in message.subscribers().enumerate() {
            if subscriber.is_orchestration() {
                if !self.orchestrations.are_of(message.app()) {
                    self.refresh();
                }
                let fate =
                    self.stepper
                        .deliver(&self.orchestrations, subscriber.name(), message, now);
                self.fates.push((at, fate));
            }
        }
        let mut fates = self.fates.iter();
        if fates.all(|(_, fate)| matches!(fate, Fate::Consumed | Fate::Held)) {
            return false;
        }
        let (was_routed, reason) = (outcome.is_routed(), self.refusal(message, earlier));
        let declined = self.fates.iter().filter(|(_, fate)| !fate.is_taken());
        outcome.withdraw(declined.map(|&(at, _)| at), reason);
        was_routed && !outcome.is_routed()
    }

    /// Why nobody takes `message`, if nobody does. A stray that a port takes is suspended instead.
    #[cold]
    fn refusal(&mut self, message: &Published<'_>, earlier: usize) -> Option<Error> {
        let suspensions = &mut self.stepper.duties.suspensions;
        let has_others = message.subscribers().len() > self.fates.len();
        if let ([(_, fate)], false) = (&mut self.fates[..], has_others)
            && let Fate::Suspended(error) = fate
            && error.kind() == ErrorKind::NoSubscriber
        {
            // Its only subscriber has no place for it, which is told once, as being unrouted.
            *fate = Fate::Declined(error.clone());
            suspensions.truncate(earlier);
        }
        let reason = unclaimed(self.fates.iter().map(|(_, fate)| fate), has_others);
        if !has_others || reason.is_none() {
            return reason;
        }
        for (at, fate) in &self.fates {
            if let (Fate::Stray(error), Some(name)) = (fate, message.subscribers().nth(*at)) {
                let suspension = Suspension::new(name.name(), Some(message), error.clone());
                suspensions.push_back((u64::MAX, suspension));
            }
        }
        None
    }

    /// Publishes the failed message of one that has turned out unrouted, if its port wants that.
    #[cold]
    fn report_failure(&mut self, outcome: &mut Outcome<'_>, now: Timestamp) {
        let Some(failed) = outcome.message().failed_message_for_refusal() else {
            return;
        };
        if let Ok(Outcome::Routed(failed)) = self.reporter.publish(&failed) {
            outcome.set_failed_message(failed.to_static());
            self.offer(outcome, now);
        }
    }

    #[inline]
    fn tell(&mut self, handle: &mut dyn FnMut(Event<'_>)) {
        while let Some((_, suspension)) = self.stepper.duties.suspensions.pop_front() {
            handle(Event::Suspended(suspension));
        }
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").finish_non_exhaustive()
    }
}
