//! Runs the app's convoys across all inputs.
//!
//! Threads route in any order, but only set aside what a convoy may want. That comes here in input
//! order, so the result is the same at any thread count.

use std::collections::HashMap;

use sortyard::context::system;
use sortyard::engine::{Engine, Event, Suspension, Worker};
use sortyard::orchestration::Timestamp;
use sortyard::{Message, Outcome};
use uuid::Uuid;

use super::clerk::{Clerk, Sheet, is_for_convoy};
use crate::report::{Record, Status};

/// Time stands still, so that a slow machine does not time a convoy out.
const NOW: Timestamp = Timestamp::UNIX_EPOCH;

pub struct Convoys<'a> {
    worker: Worker,
    log: Log<'a>,
}

/// Reports the engine's events.
struct Log<'a> {
    clerk: &'a Clerk<'a>,
    /// Its tally runs on to the end, since a message that was routed may yet be suspended.
    sheet: Sheet,
    /// The input behind each interchange id.
    sources: HashMap<String, String>,
    /// How many envelopes each convoy has published.
    envelopes: HashMap<String, u64>,
    /// The number of each envelope that another convoy has taken.
    numbers: HashMap<Uuid, u64>,
    /// How a message that a convoy took is counted, if not as routed; `None` once it is suspended.
    counted: HashMap<Uuid, Option<Status>>,
}

impl<'a> Convoys<'a> {
    pub fn new(engine: &Engine, clerk: &'a Clerk<'a>) -> Convoys<'a> {
        Convoys {
            worker: engine.worker(),
            log: Log {
                clerk,
                sheet: Sheet::default(),
                sources: HashMap::new(),
                envelopes: HashMap::new(),
                numbers: HashMap::new(),
                counted: HashMap::new(),
            },
        }
    }

    /// Deals with what `sheet` has set aside, and puts the lines where they belong among its own.
    pub fn complete(&mut self, sheet: &mut Sheet) {
        if sheet.deferred.is_empty() {
            return;
        }
        let (log, mut copied) = (&mut self.log, 0);
        for deferred in sheet.deferred.drain(..) {
            log.sheet.lines.extend(&sheet.lines[copied..deferred.place]);
            copied = deferred.place;
            let interchange = deferred.outcome.message().interchange().unwrap_or_default();
            if !log.sources.contains_key(interchange) {
                log.sources.insert(interchange.into(), deferred.source);
            }
            (self.worker).dispatch(deferred.outcome, NOW, |event| log.event(event));
        }
        log.sheet.lines.extend(&sheet.lines[copied..]);
        sheet.lines = std::mem::take(&mut log.sheet.lines);
    }

    /// Reports the messages of the convoys that are still open, and gives the totals of all that
    /// came this way.
    pub fn close(mut self) -> Sheet {
        self.worker.close(NOW, |event| self.log.event(event));
        self.log.sheet
    }
}

impl Log<'_> {
    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Outcome(outcome) => self.outcome(&outcome),
            Event::Suspended(suspension) => self.suspension(&suspension),
        }
    }

    fn outcome(&mut self, outcome: &Outcome<'_>) {
        let message = outcome.message();
        let is_taken = is_for_convoy(outcome);
        let (source, index) = match sender(message) {
            Some(convoy) => {
                let number = self.envelopes.entry(convoy.into()).or_default();
                *number += 1;
                self.numbers
                    .extend(is_taken.then_some((message.id(), *number)));
                (convoy, *number)
            }
            None => (input(&self.sources, message), message.index()),
        };
        let record = Record::new(source, outcome).with_index(index);
        let status = self.clerk.deliver(record, outcome, &mut self.sheet);
        if is_taken && status != Status::Routed {
            // One that could not be written has gone to the suspended files already.
            let counted = Some(status).filter(|_| !outcome.is_routed());
            self.counted.insert(message.id(), counted);
        }
    }

    fn suspension(&mut self, suspension: &Suspension) {
        // A convoy always holds a message, so there is no suspension without one.
        let Some(message) = &suspension.message else {
            return;
        };
        let source = sender(message).unwrap_or_else(|| input(&self.sources, message));
        let index = self.numbers.get(&message.id()).copied();
        let record = Record::suspended(source, message, &suspension.error)
            .with_index(index.unwrap_or(message.index()));
        let counted = self.counted.insert(message.id(), None);
        let counted = counted.unwrap_or(Some(Status::Routed));
        self.clerk
            .suspend(record, message, counted, &mut self.sheet);
    }
}

/// The convoy that published `message`, if one did.
fn sender<'m>(message: &'m Message<'_>) -> Option<&'m str> {
    let mut promoted = message.context().promoted();
    promoted.find(|&(id, _)| id == system::SENDER)?.1.as_str()
}

fn input<'s>(sources: &'s HashMap<String, String>, message: &Message<'_>) -> &'s str {
    let source = message.interchange().and_then(|id| sources.get(id));
    source.map_or("", String::as_str)
}
