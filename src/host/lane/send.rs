//! Sends one port's messages, tries again, and in the end suspends them.

use std::borrow::Cow;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;
use tracing::{debug, warn};

use super::orchestrate::{LOOP_BACKLOG, LOOP_FORKS};
use super::{Lane, WINDOW};
use crate::app::{Destination, SendFormat};
use crate::context::{Context, Role, system};
use crate::host::routing::Form;
use crate::host::setup::{Outlet, Way};
use crate::host::spool::{LARGE, Spool};
use crate::host::store::{
    Delivery, Depth, Entry, Queue, Record, State, Step, Stored, Update, View,
};
use crate::host::{
    Outgoing, Response, SendError, address, blocking_if, derive_id, from_now, guarded, lock,
};
use crate::router::failed;
use crate::{Body, Error, ErrorKind, Message};

/// The kind of what is suspended because its port is stopped.
const STOPPED: &str = "stopped";

/// The `progress` of a delivery that has moved on to the backup address.
const AT_BACKUP: u64 = 1;

/// The code that BizTalk gives a failed transmission.
const SEND_FAILURE: &str = "0xc0c0167a";

/// How long a message waits for an address of a dynamic port before it makes room for others.
const SLOT_PATIENCE: Duration = Duration::from_millis(250);

/// A port with fewer deliveries waiting than this holds no other back.
const BACKLOG: u64 = 256;

pub(super) async fn run(lane: &Lane, port: &str) -> Option<()> {
    let Some(outlet) = lane.setup.outlets.get(port) else {
        let reason = format!("the app has no send port {port}");
        return lane
            .settle_each(|it| it.delivery.suspended(ErrorKind::UnknownPort, &reason))
            .await;
    };
    if !outlet.port.enabled {
        let reason = "the port is stopped; it sends this message once it has `enabled = true`";
        return lane
            .settle_each(|it| it.delivery.suspended(STOPPED, reason))
            .await;
    }
    resume_stopped(lane).await?;
    if outlet.is_serial() {
        return one_at_a_time(lane, outlet).await;
    }
    let window = Arc::new(Semaphore::new((WINDOW + Stored::MAX_WEIGHT) as usize));
    many_at_a_time(lane, outlet, &window).await;
    let _ = window.acquire_many(WINDOW + Stored::MAX_WEIGHT).await;
    None
}

async fn resume_stopped(lane: &Lane) -> Option<()> {
    let mut after = 0;
    while lane
        .hub
        .store
        .depths()
        .get(&lane.queue)
        .is_some_and(|depth| depth.suspended > 0)
    {
        let browse = || {
            lane.hub.store.browse(View::Suspended {
                queue: lane.queue.clone(),
                after,
            })
        };
        let page = lane.persist(browse).await?;
        let Some(last) = page.last() else { break };
        after = last.key;
        let stopped = page.iter().filter(|stored| stored.delivery.kind == STOPPED);
        let updates = stopped
            .map(|it| it.update(it.delivery.to(State::Waiting, "")))
            .collect();
        lane.settle(Step {
            updates,
            ..Step::default()
        })
        .await?;
    }
    Some(())
}

async fn many_at_a_time(lane: &Lane, outlet: &Outlet, window: &Arc<Semaphore>) -> Option<()> {
    let shared = Arc::new((lane.clone(), outlet.port.name.value.clone()));
    loop {
        // Waiting for a quarter of the window makes for few, large reads of the store.
        let room = window.acquire_many(WINDOW / 4 + Stored::MAX_WEIGHT);
        drop(lane.stop.run_until_cancelled(room).await?);
        let budget = window.available_permits() as u32 - Stored::MAX_WEIGHT;
        let taken = take_in_turn(lane, outlet, budget).await?;
        for stored in taken {
            let permit = Arc::clone(window)
                .acquire_many_owned(stored.weight())
                .await
                .ok()?;
            let shared = Arc::clone(&shared);
            tokio::spawn(async move {
                let (lane, port) = &*shared;
                let outlet = &lane.setup.outlets[port.as_str()];
                Sending {
                    lane,
                    outlet,
                    stored: &stored,
                }
                .deliver()
                .await;
                drop(permit);
            });
        }
    }
}

async fn one_at_a_time(lane: &Lane, outlet: &Outlet) -> Option<()> {
    const HALT_CHECK: Duration = Duration::from_millis(50);
    loop {
        if lane.hub.is_halted(outlet) {
            warn!(
                port = *outlet.port.name,
                "halted until its suspended message is resumed or terminated"
            );
            while lane.hub.is_halted(outlet) {
                lane.pause(HALT_CHECK).await?;
            }
            // The message that was resumed must go before those that were taken with it.
            lane.persist(|| lane.hub.store.release(&lane.queue)).await?;
        }
        let taken = take_in_turn(lane, outlet, WINDOW / 16).await?;
        for stored in &taken {
            if !(Sending {
                lane,
                outlet,
                stored,
            })
            .deliver()
            .await?
                && outlet.halts()
            {
                lane.persist(|| lane.hub.store.release(&lane.queue)).await?;
                break;
            }
        }
    }
}

/// Takes deliveries, and lets ports of higher priority that are working through a backlog go first.
///
/// The wait is bounded, so a port is slowed but never starved.
async fn take_in_turn(lane: &Lane, outlet: &Outlet, budget: u32) -> Option<Vec<Stored>> {
    const CHECK: Duration = Duration::from_millis(10);
    const MOST_CHECKS: u32 = 100;
    let goes_first = |(queue, depth): (&Queue, &Depth)| match queue {
        Queue::Send(port) if depth.waiting > BACKLOG => {
            lane.setup.outlets.get(port).is_some_and(|other| {
                other.port.priority < outlet.port.priority
                    && other.port.enabled
                    && !lane.hub.is_halted(other)
                    && other.pace.is_moving()
            })
        }
        _ => false,
    };
    let taken = lane.take(budget).await?;
    for _ in 0..MOST_CHECKS {
        if !lane.hub.store.depths().iter().any(goes_first) {
            break;
        }
        lane.pause(CHECK).await?;
    }
    Some(taken)
}

/// The wait after `failures` failed tries: 1, 5, 25 and 125 seconds, and then 5 minutes.
fn back_off(destination: &Destination, failures: u32) -> Duration {
    let growing = || Duration::from_secs(5_u64.saturating_pow(failures - 1).min(300));
    destination.retry_interval.unwrap_or_else(growing)
}

/// One delivery, while a lane holds it.
struct Sending<'a> {
    lane: &'a Lane,
    outlet: &'a Outlet,
    stored: &'a Stored,
}

/// What a try leads to.
enum Next {
    Settle(Step),
    Retry(Duration),
}

impl Sending<'_> {
    /// Says whether it arrived. A serial port keeps the message between tries, so that none overtakes it.
    async fn deliver(&self) -> Option<bool> {
        let (lane, stored) = (self.lane, self.stored);
        let mut delivery = stored.delivery.clone();
        loop {
            match self.try_once(&mut delivery).await? {
                Next::Settle(step) => {
                    let arrived = step.updates[0].delivery.state == State::Delivered;
                    return lane.settle(step).await.map(|()| arrived);
                }
                Next::Retry(wait) if self.outlet.is_serial() => {
                    let update = Update {
                        keep_lease: true,
                        ..stored.update(delivery.clone())
                    };
                    lane.settle(update.into()).await?;
                    lane.pause(wait).await?;
                }
                Next::Retry(wait) => {
                    delivery.due = Some(from_now(wait));
                    return lane
                        .settle(stored.update(delivery).into())
                        .await
                        .map(|()| false);
                }
            }
        }
    }

    async fn try_once(&self, delivery: &mut Delivery) -> Option<Next> {
        let (lane, outlet) = (self.lane, self.outlet);
        let message = match self.stored.record.message(&lane.setup.router.schema()) {
            Ok(message) => message,
            Err(error) => {
                return Some(Next::Settle(
                    self.stored
                        .update(delivery.suspended(error.kind(), error))
                        .into(),
                ));
            }
        };
        let (way, address) = match self.way(delivery, message.context()) {
            Ok(found) => found,
            Err(error) => return Some(self.give_up(delivery, &message, error.kind(), &error, "")),
        };
        let is_given = matches!(address, Cow::Owned(_));
        let shown = if is_given {
            address::shown(&address).into()
        } else {
            Cow::from(&way.shown)
        };

        let slot = lane.stop.run_until_cancelled(way.slots.acquire());
        let slot = match is_given {
            true => tokio::time::timeout(SLOT_PATIENCE, slot).await.ok(),
            false => Some(slot.await),
        };
        let Some(slot) = slot else {
            return Some(Next::Retry(SLOT_PATIENCE));
        };
        let _slot = slot?;
        if let Some(rest) =
            lock(&way.resting).and_then(|it| it.checked_duration_since(Instant::now()))
        {
            return Some(Next::Retry(rest));
        }

        let sent = match self.assemble(&message).await {
            Ok(body) => {
                self.transmit(way, &address, &message, &body, delivery)
                    .await?
            }
            Err(error) if error.kind() == ErrorKind::Io => Err(SendError::passing(error)),
            Err(error) => {
                return Some(self.give_up(delivery, &message, error.kind(), &error, &shown));
            }
        };
        let error = match sent.and_then(|response| Ok(self.response(&message, response)?)) {
            Ok(response) => {
                debug!(id = %message.id(), port = *outlet.port.name, "delivered");
                outlet.delivered.inc();

                let mut done = delivery.to(State::Delivered, shown);
                done.mark = String::new();
                let entries = response.into_iter().collect();
                return Some(Next::Settle(Step {
                    entries,
                    ..self.stored.update(done).into()
                }));
            }
            Err(error) => error,
        };

        if let Some(wait) = error.wait {
            *lock(&way.resting) = Some(Instant::now() + wait);
        }
        *delivery = delivery.to(State::Waiting, format!("{shown}: {error}"));
        delivery.attempts = delivery.attempts.saturating_add(1);
        let wait = if !error.permanent && delivery.attempts <= way.destination.retries {
            back_off(&way.destination, delivery.attempts).max(error.wait.unwrap_or_default())
        } else if outlet.backup.is_some() && delivery.progress != AT_BACKUP {
            (delivery.progress, delivery.attempts) = (AT_BACKUP, 0);
            Duration::ZERO
        } else {
            let kind = if error.permanent {
                "refused"
            } else {
                "unreachable"
            };
            return Some(self.give_up(
                delivery,
                &message,
                kind,
                &Error::new(ErrorKind::Io, &delivery.note),
                &shown,
            ));
        };
        outlet.retried.inc();
        warn!(id = %message.id(), port = *outlet.port.name, reason = delivery.note, ?wait, "will try again");
        Some(Next::Retry(wait))
    }

    /// Where the message goes on this try. The address is owned if the message gave it.
    fn way(
        &self,
        delivery: &Delivery,
        context: &Context<'_>,
    ) -> Result<(&Way, Cow<'_, str>), Error> {
        let Outlet {
            ways, backup, port, ..
        } = self.outlet;
        let backup = backup.as_ref().filter(|_| delivery.progress == AT_BACKUP);
        if let Some(way) = backup.or(ways.first().filter(|_| !port.dynamic)) {
            return Ok((way, way.address.as_str().into()));
        }
        let text = |id| context.get(id).and_then(|value| value.as_str());
        let refuse = |reason| Error::new(ErrorKind::Rejected, reason);
        let given = text(system::OUTBOUND_TRANSPORT_LOCATION).ok_or_else(|| {
            refuse(
                "the port is dynamic, and the message has no BTS.OutboundTransportLocation"
                    .to_owned(),
            )
        })?;
        let given = match (address::split(given), text(system::OUTBOUND_TRANSPORT_TYPE)) {
            (None, Some(transport)) => format!("{transport}:{given}"),
            _ => given.to_owned(),
        };
        match ways
            .iter()
            .find(|way| address::is_under(&given, &way.address))
        {
            Some(way) => Ok((way, given.into())),
            None => Err(refuse(format!(
                "the port's `allow` does not cover {}",
                address::shown(&given)
            ))),
        }
    }

    async fn assemble(&self, message: &Message<'static>) -> Result<Body<'static>, Error> {
        let port = &self.outlet.port;
        let encoder = self
            .lane
            .hub
            .extensions
            .encoders
            .get(port.name.as_str())
            .cloned();
        let is_verbatim = matches!(port.pipeline.format, SendFormat::PassThrough)
            && port.pipeline.envelopes.is_empty();
        if is_verbatim && encoder.is_none() {
            return Ok(message.body().clone());
        }
        let slow = encoder.is_some() || message.body().len() > LARGE;
        let (router, name, message) = (
            self.lane.setup.router.clone(),
            self.outlet.queue.clone(),
            message.clone(),
        );
        blocking_if(slow, move || {
            let mut out = Spool::default();
            router.assemble(name.parts().1, &message, &mut out)?;
            let body = out.finish()?;
            match encoder {
                Some(encoder) => encoder.run(message.context(), &body),
                None => Ok(body),
            }
        })
        .await
    }

    async fn transmit(
        &self,
        way: &Way,
        address: &str,
        message: &Message<'static>,
        body: &Body<'static>,
        delivery: &mut Delivery,
    ) -> Option<Result<Option<Response>, SendError>> {
        let outgoing = Outgoing {
            hub: &self.lane.hub,
            stored: self.stored,
            delivery: Mutex::new(delivery.clone()),
            message,
            body,
            address,
            port: &self.outlet.port,
            destination: &way.destination,
        };
        self.outlet.pace.begin();
        let mut sending = way.transport.send(&outgoing);
        let sending = std::future::poll_fn(|task| {
            let polled = guarded(|| Ok(sending.as_mut().poll(task)));
            polled.unwrap_or_else(|panic| Poll::Ready(Err(SendError::permanent(panic))))
        });
        let limit = match way.destination.timeout {
            // Writing a file cannot be interrupted, so a second try would race the first.
            _ if way.is_file => Duration::MAX,
            Some(limit) => limit,
            None => Duration::from_secs(30 + (body.len() >> 20)),
        };
        let sent = self
            .lane
            .hub
            .abandon
            .run_until_cancelled(pin!(tokio::time::timeout(limit, sending)))
            .await?;
        self.outlet.pace.end(matches!(sent, Ok(Ok(_))));
        delivery.mark = outgoing.last_checkpoint();
        Some(
            sent.unwrap_or_else(|_| Err(SendError::passing(format!("no answer within {limit:?}")))),
        )
    }

    /// The entry that publishes a two-way port's response, addressed to the caller if there is one.
    fn response(
        &self,
        request: &Message<'static>,
        response: Option<Response>,
    ) -> std::io::Result<Option<Entry>> {
        let port = &self.outlet.port;
        if !port.two_way {
            return Ok(None);
        }
        let Response {
            body,
            content_type,
            status,
        } = response.unwrap_or_default();
        let (asked, mut context) = (request.context(), self.lane.setup.router.context());
        if let Some(token) = asked.get(system::EPM_RR_CORRELATION_TOKEN) {
            context.set(system::EPM_RR_CORRELATION_TOKEN, Role::Promoted, token);
            context.set(system::ROUTE_DIRECT_TO_TP, Role::Promoted, true.into());
        } else if body.is_empty() {
            return Ok(None);
        }
        let hops = crate::orchestration::hops(request).saturating_add(1);
        let values = [
            (
                system::SP_NAME,
                Role::Promoted,
                Some(port.name.as_str().into()),
            ),
            (
                system::CORRELATION_TOKEN,
                Role::Promoted,
                asked.get(system::CORRELATION_TOKEN),
            ),
            (
                system::CONTENT_TYPE,
                Role::Written,
                content_type.as_ref().map(Into::into),
            ),
            (
                system::RESPONSE_STATUS_CODE,
                Role::Written,
                status.map(|it| u32::from(it).into()),
            ),
            (system::HOPS, Role::Written, Some(hops.into())),
        ];
        for (id, role, value) in values {
            value
                .into_iter()
                .for_each(|value| context.set(id, role, value));
        }
        let is_opaque = body.is_empty() || matches!(port.pipeline.format, SendFormat::PassThrough);
        let form = if is_opaque { Form::Ready } else { Form::Xml };
        let mut delivery = form.waiting_on(&Queue::Publish(port.name.as_str().into()));
        let backlog = self
            .lane
            .hub
            .store
            .depths()
            .get(&self.outlet.queue)
            .map_or(0, |it| it.waiting);
        if hops >= self.lane.setup.app.hop_limit() || (hops >= LOOP_FORKS && backlog > LOOP_BACKLOG)
        {
            let reason = "responses keep coming back to a two-way port; narrow its filter, or raise `limits.hops`";
            delivery = delivery.suspended(ErrorKind::Limit, reason);
        }
        let id = derive_id(&[b"response", request.id().as_bytes(), port.name.as_bytes()]);
        let record = Record::new(&Message::shared(id, context, body))?;
        Ok(Some(Entry {
            record,
            deliveries: vec![delivery],
        }))
    }

    /// Publishes the failed message if the port asks for that and one subscribes, or else suspends.
    fn give_up(
        &self,
        delivery: &Delivery,
        message: &Message<'static>,
        kind: impl std::fmt::Display,
        error: &Error,
        address: &str,
    ) -> Next {
        let (outlet, own) = (self.outlet, message.context());
        let mut failed = delivery.suspended(kind, error);
        failed.resumable = !outlet.port.ordered || outlet.halts();
        if outlet.port.two_way {
            self.lane.hub.disappoint(
                own,
                format!("the send port {} could not deliver it", outlet.port.name),
            );
        }
        let mut entries = Vec::new();
        // A failed message that fails in turn is suspended, or two ports could pass it round for ever.
        if outlet.port.route_failed && !outlet.halts() && !own.is_promoted(system::ERROR_TYPE) {
            let mut context = own.clone();
            failed::report_failure(&mut context, message.id(), error, SEND_FAILURE);
            let values = [
                (
                    system::ERROR_SEND_PORT_NAME,
                    Some(outlet.port.name.as_str()),
                ),
                (
                    system::ERROR_OUTBOUND_TRANSPORT_LOCATION,
                    Some(address).filter(|it| !it.is_empty()),
                ),
                (system::ERROR_MESSAGE_TYPE, message.message_type()),
            ];
            for (id, value) in values {
                value
                    .into_iter()
                    .for_each(|value| context.set(id, Role::Promoted, value.into()));
            }
            entries.extend(self.lane.setup.report(message, context).ok().flatten());
        }
        if !entries.is_empty() {
            failed.state = State::Reported;
        }
        Next::Settle(Step {
            entries,
            ..self.stored.update(failed).into()
        })
    }
}
