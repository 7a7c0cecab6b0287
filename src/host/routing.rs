//! Turns what the router decides into entries for the store.

use std::io;
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::builder::PipelineStep;
use super::setup::Setup;
use super::store::{Delivery, Entry, Queue, Record, State};
use crate::app::ReceiveFormat;
use crate::context::{Context, Role, Value, system};
use crate::router::{Inlets, failed};
use crate::{Body, Error, ErrorKind, Message, Outcome, Published};

/// What bytes on a receive or publish queue are, and so how they are to be routed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    /// An input as it came, for its port's decoder and pipeline.
    Input,
    /// One message, for its port's pipeline.
    Record,
    /// For the plain XML pipeline: a response, or what a flat file was turned into.
    Xml,
    /// A finished message, which is matched on its context.
    Ready,
}

impl Form {
    const MARKS: [(Form, &str); 4] = [
        (Form::Input, "input"),
        (Form::Record, "record"),
        (Form::Xml, "xml"),
        (Form::Ready, "ready"),
    ];

    pub fn of(delivery: &Delivery) -> Form {
        let known = Form::MARKS.iter().find(|(_, mark)| *mark == delivery.mark);
        known.map_or(Form::Input, |&(form, _)| form)
    }

    pub fn waiting_on(self, queue: &Queue) -> Delivery {
        let known = Form::MARKS.iter().find(|(form, _)| *form == self);
        Delivery {
            mark: known.expect("every form is listed").1.into(),
            ..Delivery::waiting(queue.clone())
        }
    }
}

/// The mark of a delivery to the orchestrations.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Offer {
    /// Those that may want the message.
    pub to: Vec<String>,
    /// Whether it has other subscribers too.
    pub shared: bool,
    /// Whether it has been offered before.
    pub again: bool,
    /// Whether it only stands for an instance's time-out, which failed.
    pub time_out: bool,
    /// How many of the steps that led to it each sent several messages back to orchestrations.
    pub forks: u32,
}

impl Offer {
    pub fn of(delivery: &Delivery) -> Offer {
        serde_json::from_str(&delivery.mark).unwrap_or_default()
    }

    pub fn mark(&self) -> String {
        serde_json::to_string(self).expect("it holds only strings and flags")
    }
}

/// Bytes to be put through a pipeline.
pub(super) struct Arrival<'a> {
    /// Where what fails is suspended. It also names the receive port.
    pub queue: &'a Queue,
    pub location: Option<&'a str>,
    pub form: Form,
    pub decoder: Option<&'a PipelineStep>,
    pub body: &'a Body<'static>,
    pub context: &'a Context<'static>,
    pub interchange: Uuid,
    /// How many of its messages were published before.
    pub skip: u64,
    /// The message that it was, whose id and place its first message keeps.
    pub former: Option<&'a Message<'static>>,
}

/// What became of one message.
pub(super) struct Routed {
    pub id: Uuid,
    /// Its place in its input.
    pub index: u64,
    pub entries: Vec<Entry>,
    /// Why it reached none of its own subscribers, if it did not.
    pub fault: Option<Error>,
    /// Whether the input as a whole failed.
    pub broken: bool,
}

impl Routed {
    pub fn is_suspended(&self) -> bool {
        let mut deliveries = self.entries.iter().flat_map(|entry| &entry.deliveries);
        deliveries.any(|delivery| delivery.state == State::Suspended)
    }
}

/// How much may go into one step, so that memory stays flat however large a batch is.
#[derive(Default)]
pub(super) struct Load {
    entries: usize,
    bytes: u64,
}

impl Load {
    /// Counts `entries`, and says whether the step is now full.
    pub fn add(&mut self, entries: &[Entry]) -> bool {
        self.entries += entries.len();
        self.bytes += entries.iter().map(|entry| entry.record.size()).sum::<u64>();
        self.entries >= 1000 || self.bytes >= 4 << 20
    }
}

impl Setup {
    /// Gives `each` the messages of an input in order. An error is the host's own, not the input's.
    pub fn unpack(
        &self,
        arrival: &Arrival<'_>,
        mut each: impl FnMut(Routed) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let decoded = match arrival
            .decoder
            .map(|step| step.run(arrival.context, arrival.body))
        {
            Some(Err(error)) => {
                let _ = each(self.undecodable(arrival, error)?);
                return Ok(());
            }
            decoded => decoded.transpose()?,
        };
        self.with_worker(|worker| {
            let mut receive = worker
                .receive()
                .context(arrival.context)
                .failure_as_outcome();
            receive = receive.interchange(arrival.interchange).skip(arrival.skip);
            receive = match (arrival.form, arrival.location) {
                (Form::Xml, _) => receive.port(Inlets::NO_PORT),
                (_, Some(location)) => receive.port(arrival.queue.parts().1).location(location),
                (_, None) => receive.port(arrival.queue.parts().1),
            };
            let mut reading = receive.route_body(decoded.as_ref().unwrap_or(arrival.body))?;
            while let Some(outcome) = reading.next()? {
                if each(self.routed(&outcome, arrival)?).is_break() {
                    break;
                }
            }
            Ok(())
        })
    }

    /// The entry for a finished message: with its subscribers, or else suspended on `queue`.
    pub fn publish(&self, message: &Message<'_>, queue: &Queue) -> io::Result<Routed> {
        let (mut deliveries, fault) = match self.subscribers(message) {
            Ok(deliveries) if deliveries.is_empty() => (deliveries, Some(failed::no_subscriber())),
            Ok(deliveries) => (deliveries, None),
            Err(error) => (Vec::new(), Some(error)),
        };
        deliveries.extend(
            fault
                .iter()
                .map(|it| Form::Ready.waiting_on(queue).suspended(it.kind(), it)),
        );
        let entries = vec![Entry {
            record: Record::new(message)?,
            deliveries,
        }];
        Ok(Routed {
            id: message.id(),
            index: 1,
            entries,
            fault,
            broken: false,
        })
    }

    /// A waiting delivery for each subscriber of a finished message.
    pub fn subscribers(&self, message: &Message<'_>) -> Result<Vec<Delivery>, Error> {
        self.with_worker(|worker| Ok(self.deliveries(worker.publish(message)?.message())))
    }

    fn deliveries(&self, message: &Published<'_>) -> Vec<Delivery> {
        let (mut deliveries, mut offer) = (Vec::new(), Offer::default());
        for subscriber in message.subscribers() {
            match self.outlets.get(subscriber.name()) {
                Some(outlet) => deliveries.push(Delivery::waiting(outlet.queue.clone())),
                None => offer.to.push(subscriber.name().into()),
            }
        }
        let context = message.context();
        if context.is_promoted(system::ROUTE_DIRECT_TO_TP)
            && context.get(system::ROUTE_DIRECT_TO_TP) == Some(Value::Bool(true))
            && context.is_promoted(system::EPM_RR_CORRELATION_TOKEN)
        {
            deliveries.push(Delivery::waiting(Queue::Reply));
        }
        if !offer.to.is_empty() {
            offer.shared = !deliveries.is_empty();
            deliveries.push(Delivery {
                mark: offer.mark(),
                ..Delivery::waiting(Queue::Orchestrations)
            });
        }
        deliveries
    }

    fn routed(&self, outcome: &Outcome<'_>, arrival: &Arrival<'_>) -> Result<Routed, Error> {
        let message = outcome.message();
        let record = |message: &Message<'_>| match arrival.former.filter(|_| message.index() == 1) {
            Some(former) => Record::new(&in_place_of(former, message)),
            None => Record::new(message),
        };
        let (mut own, mut form) = (record(message)?, arrival.form);
        let mut routed = Routed {
            id: own.id,
            index: message.index(),
            entries: Vec::new(),
            fault: None,
            broken: false,
        };
        let fault = match outcome {
            Outcome::Failed(failure) if failure.error().kind() == ErrorKind::Io => {
                return Err(failure.error().clone());
            }
            Outcome::Failed(failure) => {
                routed.broken = failure.is_whole_input();
                match form {
                    _ if routed.broken => own.content = Some(arrival.body.clone()),
                    Form::Input => form = Form::Record,
                    _ => {}
                }
                failure.error().clone()
            }
            _ => {
                let deliveries = self.deliveries(message);
                if !deliveries.is_empty() {
                    routed.entries.push(Entry {
                        record: own,
                        deliveries,
                    });
                    return Ok(routed);
                }
                if form == Form::Input {
                    form = if self.converts(arrival) {
                        Form::Xml
                    } else {
                        Form::Record
                    };
                }
                failed::no_subscriber()
            }
        };

        let mut delivery = form
            .waiting_on(arrival.queue)
            .suspended(fault.kind(), &fault);
        delivery.progress = if routed.broken { routed.index - 1 } else { 0 };
        // The caller of a two-way port has been told, and will not be there for a response.
        delivery.resumable = arrival
            .context
            .get(system::EPM_RR_CORRELATION_TOKEN)
            .is_none();
        let report = outcome.delivery();
        if report.is_some() {
            delivery.state = State::Reported;
        }
        routed.entries.push(Entry {
            record: own,
            deliveries: vec![delivery],
        });
        if let Some(report) = report {
            routed.entries.push(Entry {
                record: record(report)?,
                deliveries: self.deliveries(report),
            });
        }
        Ok(Routed {
            fault: Some(fault),
            ..routed
        })
    }

    /// Whether the arrival's pipeline gives messages that it could not read itself.
    fn converts(&self, arrival: &Arrival<'_>) -> bool {
        self.receive_port(arrival.queue.parts().1)
            .is_some_and(|port| {
                let location = port
                    .locations
                    .iter()
                    .find(|it| Some(it.name.as_str()) == arrival.location);
                let pipeline = location
                    .and_then(|it| it.pipeline.as_ref())
                    .unwrap_or(&port.pipeline);
                !matches!(
                    pipeline.format,
                    ReceiveFormat::Xml | ReceiveFormat::PassThrough
                )
            })
    }

    fn undecodable(&self, arrival: &Arrival<'_>, error: Error) -> Result<Routed, Error> {
        if error.kind() == ErrorKind::Io {
            return Err(error);
        }
        let (id, message) = (arrival.interchange, arrival.whole());
        let mut delivery = Form::Input
            .waiting_on(arrival.queue)
            .suspended(error.kind(), &error);
        delivery.progress = arrival.skip;
        let mut report = None;
        if self
            .receive_port(arrival.queue.parts().1)
            .is_some_and(|port| port.route_failed)
        {
            let mut context = message.context().clone();
            failed::report_receive_failure(&mut context, id, &error);
            report = self.report(&message, context)?;
        }
        if report.is_some() {
            delivery.state = State::Reported;
        }
        let own = Entry {
            record: Record::new(&message)?,
            deliveries: vec![delivery],
        };
        let entries = [own].into_iter().chain(report).collect();
        Ok(Routed {
            id,
            index: arrival.skip + 1,
            entries,
            fault: Some(error),
            broken: true,
        })
    }

    /// The entry for the failed message that `context` makes of `message`, if any subscribes.
    pub fn report(
        &self,
        message: &Message<'static>,
        context: Context<'static>,
    ) -> Result<Option<Entry>, Error> {
        let (body, parts) = (message.body().clone(), message.attached().clone());
        let report = Message::with_parts(message.id(), context, body, parts);
        let deliveries = self.subscribers(&report)?;
        Ok(match deliveries.is_empty() {
            true => None,
            false => Some(Entry {
                record: Record::new(&report)?,
                deliveries,
            }),
        })
    }
}

impl Arrival<'_> {
    /// The input as it came, with all that is needed to unpack it later.
    pub fn whole(&self) -> Message<'static> {
        let mut context = self.context.clone();
        let interchange = self.interchange.to_string();
        context.set(system::INTERCHANGE_ID, Role::Written, (&interchange).into());
        context.set(
            system::RECEIVE_PORT_NAME,
            Role::Promoted,
            self.queue.parts().1.into(),
        );
        if let Some(location) = self.location {
            context.set(
                system::RECEIVE_LOCATION_NAME,
                Role::Written,
                location.into(),
            );
        }
        Message::shared(self.interchange, context, self.body.clone())
    }
}

/// `message` with the id, interchange and place of `former`.
fn in_place_of(former: &Message<'static>, message: &Message<'_>) -> Message<'static> {
    let mut context = message.context().to_static();
    for entry in former.context().entries() {
        if [system::INTERCHANGE_ID, system::INTERCHANGE_SEQUENCE_NUMBER].contains(&entry.id) {
            let role = if entry.promoted {
                Role::Promoted
            } else {
                Role::Written
            };
            context.set(entry.id, role, entry.value);
        }
    }
    Message::shared(former.id(), context, message.body().to_static())
}
