//! Routes what was stored unrouted: large batches, responses, and whatever an operator resumes.

use std::ops::ControlFlow;

use tokio::runtime::Handle;
use uuid::Uuid;

use super::{Lane, WINDOW};
use crate::context::system;
use crate::host::blocking;
use crate::host::routing::{Arrival, Form, Load, Routed};
use crate::host::store::{Delivery, State, Step, Stored, Update};
use crate::{Error, Message};

pub(super) async fn run(lane: &Lane) -> Option<()> {
    loop {
        let (taken, lane) = (lane.take(WINDOW).await?, lane.clone());
        blocking(move || {
            let mut unpacker = Unpacker {
                lane: &lane,
                step: Step::default(),
                load: Load::default(),
            };
            taken
                .iter()
                .try_for_each(|stored| unpacker.unpack(stored))?;
            unpacker.flush()
        })
        .await?;
    }
}

struct Unpacker<'a> {
    lane: &'a Lane,
    step: Step,
    load: Load,
}

impl Unpacker<'_> {
    fn unpack(&mut self, stored: &Stored) -> Option<()> {
        let (mut delivery, mut stopped) = (stored.delivery.clone(), false);
        let lane = self.lane;
        let result = stored
            .record
            .message(&lane.setup.router.schema())
            .and_then(|message| {
                route(lane, stored, &message, |routed| {
                    if let Some(fault) = &routed.fault {
                        lane.hub.disappoint(message.context(), fault);
                    }
                    let is_full = self.load.add(&routed.entries);
                    self.step.entries.extend(routed.entries);
                    delivery.progress = routed.index;
                    if is_full && Form::of(&delivery) != Form::Ready {
                        // The messages so far and their number go in together, so a restart repeats none.
                        self.step.updates.push(Update {
                            keep_lease: true,
                            ..stored.update(delivery.clone())
                        });
                        stopped =
                            !routed.broken && (self.flush().is_none() || lane.stop.is_cancelled());
                    }
                    if stopped {
                        ControlFlow::Break(())
                    } else {
                        ControlFlow::Continue(())
                    }
                })
            });
        if stopped {
            return None;
        }
        self.step.updates.push(stored.update(match result {
            Ok(()) => Delivery::to(&delivery, State::Routed, ""),
            Err(error) => delivery.suspended(error.kind(), error),
        }));
        Some(())
    }

    fn flush(&mut self) -> Option<()> {
        self.load = Load::default();
        match std::mem::take(&mut self.step) {
            step if step.updates.is_empty() => Some(()),
            step => Handle::current().block_on(self.lane.settle(step)),
        }
    }
}

fn route(
    lane: &Lane,
    stored: &Stored,
    message: &Message<'static>,
    mut each: impl FnMut(Routed) -> ControlFlow<()>,
) -> Result<(), Error> {
    let (form, port) = (Form::of(&stored.delivery), lane.queue.parts().1);
    if form == Form::Ready {
        let _ = each(lane.setup.publish(message, &lane.queue)?);
        return Ok(());
    }
    let context = message.context();
    // A location that the app no longer has gives way to the port's own pipeline.
    let location = context
        .get(system::RECEIVE_LOCATION_NAME)
        .and_then(|name| name.as_str())
        .filter(|&name| {
            let port = lane.setup.receive_port(port);
            port.is_some_and(|port| port.locations.iter().any(|location| location.name == name))
        });
    let is_input = form == Form::Input;
    let interchange = message
        .interchange()
        .and_then(|id| Uuid::try_parse(id).ok());
    let arrival = Arrival {
        queue: &lane.queue,
        location,
        form,
        decoder: lane.hub.extensions.decoders.get(port).filter(|_| is_input),
        body: message.body(),
        context,
        interchange: interchange.filter(|_| is_input).unwrap_or(message.id()),
        skip: stored.delivery.progress,
        former: (!is_input).then_some(message),
    };
    lane.setup.unpack(&arrival, each)
}
