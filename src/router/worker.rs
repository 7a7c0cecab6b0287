//! One thread's scratch space, and the second phase of routing: contexts, the hook and matching.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use uuid::Uuid;

use super::compile::Inlet;
use super::outcome::{Matched, Outcome, Published};
use super::receive::Options;
use super::subscriptions::Matching;
use super::tray::{Given, Lender, Listing, Row, Tray};
use super::{Compiled, Router, failed};
use crate::catalog::Catalog;
use crate::context::{Context, Message, PropertyId, Role, Slot, Span, Stored, Value, system};
use crate::pipeline::{Disassembler, Format, Keep, Layers, Note, Place, Receiver, Typing};
use crate::{Error, ErrorKind};

/// Routes inputs one at a time. Make one for each thread with [`Router::worker`], and keep it.
///
/// The messages that it hands out borrow it and the input, and nothing is allocated for them.
pub struct Worker {
    router: Router,

    app: Arc<Compiled>,
    matching: Matching,
    disassembler: Disassembler,
    layers: Layers,
    tray: Tray,
    /// What the hook and failure reports edit.
    draft: Context<'static>,
    /// The latest interchange id that this worker made.
    last_id: u128,
    input: Progress,
    pub(super) read_buffer: Vec<u8>,
}

/// How far the current input has come.
#[derive(Default)]
struct Progress {
    inlet: usize,
    interchange: u128,
    /// The place of the latest message.
    index: u64,
    skip: u64,
    /// Whether a failure of the whole input is always an outcome, and never an error.
    failure_as_outcome: bool,
    failure_told: bool,
}

/// A random id stepped on by a large odd number gives ids as distinct as random ones, for free.
fn step_id(id: u128, stride: u128, steps: u64) -> u128 {
    let bytes = id
        .wrapping_add(stride.wrapping_mul(steps.into()))
        .to_be_bytes();
    uuid::Builder::from_random_bytes(bytes)
        .into_uuid()
        .as_u128()
}

const INPUT_STRIDE: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;
const MESSAGE_STRIDE: u128 = 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;

impl Worker {
    pub(super) fn new(router: Router) -> Worker {
        let (matching, app) = Matching::new(&router.shared);
        Worker {
            matching,
            disassembler: Disassembler::new(app.app.limits, router.level),
            layers: Layers::default(),
            tray: Tray::default(),
            draft: Context::new(&app.catalog.schema),
            last_id: Uuid::new_v4().as_u128(),
            input: Progress::default(),
            read_buffer: Vec::new(),
            app,
            router,
        }
    }

    /// Matches a finished message, such as one from a builder, on its context as it stands. No
    /// pipeline or hook runs.
    ///
    /// Besides its subscribers, it goes to the send port that a promoted `BTS.SPTransportID` names.
    pub fn publish<'a>(&'a mut self, message: &Message<'a>) -> Result<Outcome<'a>, Error> {
        self.refresh();
        self.tray.clear();
        let message = message.to_schema(&self.app.catalog.schema)?;
        let (context, Tray { matched, names, .. }) = (message.context(), &mut self.tray);
        self.matching.list(context, matched, names);
        let addressee = context
            .promoted()
            .find(|&(id, _)| id == system::SP_TRANSPORT_ID);
        if let Some(port) = addressee.and_then(|(_, name)| self.app.send_port(name.as_str()?)) {
            let at = matched
                .partition_point(|other| matches!(*other, Matched::App(other) if other < port));
            if !matches!(matched.get(at), Some(&Matched::App(same)) if same == port) {
                matched.insert(at, Matched::App(port));
            }
        }
        let published = Published {
            message,
            app: Cow::Borrowed(&self.app),
            matched: Cow::Borrowed(matched),
            names: Cow::Borrowed(names),
            failed_message: None,
            refusal: None,
        };
        Ok(if matched.is_empty() {
            Outcome::Unrouted(published)
        } else {
            Outcome::Routed(published)
        })
    }

    /// Takes up the router's app, if it has been replaced.
    #[inline]
    fn refresh(&mut self) {
        if self.matching.is_stale() {
            *self = Worker::new(self.router.clone());
        }
    }

    /// Starts on an input, under the app that is current now.
    #[inline]
    pub(super) fn begin(&mut self, options: &Options<'_>, keep: Keep) -> Result<(), Error> {
        self.refresh();
        self.last_id = self.last_id.wrapping_add(INPUT_STRIDE);
        self.input = Progress {
            inlet: self.app.inlets.find(options.port, options.location)?,
            interchange: options
                .interchange
                .map_or(step_id(self.last_id, 0, 0), |id| id.as_u128()),
            skip: options.skip,
            failure_as_outcome: options.failure_as_outcome,
            ..Progress::default()
        };
        self.tray.clear();
        self.layers.reset();

        let Inlet {
            receiver,
            context: port,
            ..
        } = &self.app.inlets.all[self.input.inlet];
        let mut mode = receiver.mode;
        if let Some(start) = options.context {
            let schema = &self.app.catalog.schema;
            let moved = if start.schema().is(schema) {
                None
            } else {
                Some(start.to_schema(schema)?)
            };
            let start = moved.as_ref().unwrap_or(start);
            let flag = |id, unset| {
                start
                    .get(id)
                    .map_or(unset, |value| value == Value::Bool(true))
            };
            mode.allow_unknown = flag(system::ALLOW_UNRECOGNIZED_MESSAGE, mode.allow_unknown);
            mode.unsplit = flag(system::PROMOTE_PROPERTIES_ONLY, mode.unsplit);
            let typed = !matches!(receiver.format, Format::PassThrough);
            self.layers.extend(start, |id| match id {
                system::INTERCHANGE_ID | system::INTERCHANGE_SEQUENCE_NUMBER => false,
                system::MESSAGE_TYPE | system::SOURCE_CHARSET => !typed,
                _ => true,
            });
            self.layers.extend(port, |id| start.get(id).is_none());
        } else {
            self.layers.extend(port, |_| true);
        }
        let mut text = Uuid::encode_buffer();
        let text: &str = Uuid::from_u128(self.input.interchange)
            .hyphenated()
            .encode_lower(&mut text);
        self.layers
            .add(system::INTERCHANGE_ID, Role::Written, text.into());
        self.disassembler.begin(receiver, mode, keep);
        Ok(())
    }

    /// The first phase and the pipeline that it is to follow.
    #[inline]
    pub(super) fn disassembler(&mut self) -> (&mut Disassembler, (&Catalog, &Receiver)) {
        (
            &mut self.disassembler,
            (
                &self.app.catalog,
                &self.app.inlets.all[self.input.inlet].receiver,
            ),
        )
    }

    /// Empties the tray, once the caller has seen what is in it.
    #[inline]
    pub(super) fn clear_tray(&mut self) {
        self.tray.clear();
        self.layers.reclaim();
    }

    #[inline]
    pub(super) fn lender(&self) -> Lender<'_> {
        Lender {
            app: &self.app,
            tray: &self.tray,
            text: &self.layers.text,
            disassembler: &self.disassembler,
        }
    }

    /// Puts the next message in the tray, if one may be handed out now.
    #[inline]
    pub(super) fn advance(&mut self, given: &Given<'_>) -> Result<bool, Error> {
        while let Some(note) = self.next_note(given)? {
            let (place, values, error) = match note {
                Note::Open { values } => {
                    self.layers
                        .open(self.disassembler.page(), values, &mut self.tray.slots);
                    continue;
                }
                Note::Close => {
                    self.layers.close();
                    continue;
                }
                Note::Message { place, values } => (place, values, None),
                Note::Failed { place, error } => (place, 0..0, Some(error)),
            };
            self.input.index += 1;
            if self.input.index > self.input.skip {
                self.add_row(place.typing, Some(place), values, error, given);
                return Ok(true);
            }
        }
        match self.disassembler.error() {
            Some(error) if !self.input.failure_told => self.fail_input(error.clone(), given),
            _ => Ok(false),
        }
    }

    #[inline(always)]
    fn next_note(&mut self, given: &Given<'_>) -> Result<Option<Note>, Error> {
        loop {
            if let Some(note) = self.disassembler.next()? {
                return Ok(Some(note));
            }
            let (disassembler, pipeline) = self.disassembler();
            if !disassembler.read_again(pipeline, &given.source) {
                return Ok(None);
            }
        }
    }

    /// Tells of a failure of the whole input. As an outcome it has to wait for the last byte.
    #[cold]
    fn fail_input(&mut self, error: Error, given: &Given<'_>) -> Result<bool, Error> {
        let as_outcome = self.input.failure_as_outcome || self.input.index > 0;
        if as_outcome || self.app.inlets.all[self.input.inlet].route_failed {
            if !self.disassembler.is_finished() {
                return Ok(false);
            }
            self.layers.close_all();
            self.input.index = self.input.index.max(self.input.skip) + 1;
            let typing = self
                .disassembler
                .root_type()
                .map_or(Typing::Untyped, Typing::Known);
            self.add_row(typing, None, 0..0, Some(error.clone()), given);
            if as_outcome
                || self
                    .tray
                    .rows
                    .last()
                    .is_some_and(|row| row.failed_message.is_some())
            {
                self.input.failure_told = true;
                return Ok(true);
            }
        }
        self.input.failure_told = true;
        Err(error)
    }

    #[inline]
    fn add_row(
        &mut self,
        typing: Typing,
        place: Option<Place>,
        values: Range<usize>,
        error: Option<Error>,
        given: &Given<'_>,
    ) {
        let id = Uuid::from_u128(step_id(
            self.input.interchange,
            MESSAGE_STRIDE,
            self.input.index,
        ));
        let slots = self.lay_out(typing, values);
        let plain = error.is_none() && self.router.hook.is_none();
        let matched = if plain {
            self.find_subscribers(slots.clone(), given)
        } else {
            0..0
        };
        let routed = !matched.is_empty();
        self.tray.rows.push(Row {
            id,
            place,
            listing: Listing { slots, matched },
            error,
            failed_message: None,
        });
        if !routed {
            self.complete_row(given);
        }
    }

    /// Runs the hook for the latest row, and makes its failed message if it needs one.
    fn complete_row(&mut self, given: &Given<'_>) {
        let Some(mut row) = self.tray.rows.pop() else {
            return;
        };
        if row.error.is_none() && self.router.hook.is_some() {
            row.error = self.run_hook(&mut row, given).err();
            if row.error.is_none() {
                row.listing.matched = self.find_subscribers(row.listing.slots.clone(), given);
            }
        }
        if row.listing.matched.is_empty() && self.app.inlets.all[self.input.inlet].route_failed {
            row.failed_message = self.publish_failed(&row, given);
        }
        self.tray.rows.push(row);
    }

    /// Puts a message's whole context in the tray.
    #[inline]
    fn lay_out(&mut self, typing: Typing, values: Range<usize>) -> Range<usize> {
        let (page, slots) = (self.disassembler.page(), &mut self.tray.slots);
        let start = slots.len();
        let name = match typing {
            Typing::Known(id) | Typing::Flat(id) => {
                Some(self.layers.type_name(id, &self.app.catalog[id].name))
            }
            Typing::Unknown(name) => Some(Span::append(
                &mut self.layers.text,
                &page.text[name.range()],
            )),
            Typing::Untyped => None,
        };
        self.layers.overlay(page, values, slots);
        let slot = |PropertyId(id), role, value| Slot { id, role, value };
        if let Some(name) = name {
            slots.push(slot(
                system::MESSAGE_TYPE,
                Role::Promoted,
                Stored::Text(name),
            ));
        }
        let index = Stored::Scalar(Value::Int(self.input.index as i64));
        slots.push(slot(
            system::INTERCHANGE_SEQUENCE_NUMBER,
            Role::Promoted,
            index,
        ));
        if let Some(charset) = self.disassembler.source_charset() {
            let charset = Stored::Text(Span::append(&mut self.layers.text, charset));
            slots.push(slot(system::SOURCE_CHARSET, Role::Written, charset));
        }
        start..slots.len()
    }

    #[inline]
    fn find_subscribers(&mut self, slots: Range<usize>, given: &Given<'_>) -> Range<usize> {
        let Tray {
            slots: all_slots,
            matched,
            names,
            ..
        } = &mut self.tray;
        let input = self.disassembler.text(given.whole);
        let context = Context::lent(
            &self.app.catalog.schema,
            &all_slots[slots],
            &self.layers.text,
            input,
        );
        self.matching.list(&context, matched, names)
    }

    fn run_hook(&mut self, row: &mut Row, given: &Given<'_>) -> Result<(), Error> {
        let (router, draft, lender) = self.draft_from(row, given);
        let Some(hook) = &router.hook else {
            return Ok(());
        };
        let result = hook(draft, &lender.body(row.place.as_ref(), given));
        let schema = &self.app.catalog.schema;
        if !self.draft.schema().is(schema) {
            let foreign = std::mem::replace(&mut self.draft, Context::new(schema));
            self.draft = foreign.to_schema(schema)?;
        }
        result.map_err(|error| Error::new(ErrorKind::Rejected, error))?;
        self.tray.slots.truncate(row.listing.slots.start);
        row.listing.slots = self.keep_draft();
        Ok(())
    }

    /// Publishes the failed message for a row that failed or has no subscriber, if anyone wants it.
    #[cold]
    fn publish_failed(&mut self, row: &Row, given: &Given<'_>) -> Option<Box<Listing>> {
        self.draft_from(row, given);
        let error = row.error.clone().unwrap_or_else(failed::no_subscriber);
        failed::report_receive_failure(&mut self.draft, row.id, &error);
        let slots = self.keep_draft();
        let matched = self.find_subscribers(slots.clone(), given);
        (!matched.is_empty()).then(|| Box::new(Listing { slots, matched }))
    }

    /// Copies a row's context into the draft, and lends that beside what the hook also needs.
    fn draft_from(
        &mut self,
        row: &Row,
        given: &Given<'_>,
    ) -> (&Router, &mut Context<'static>, Lender<'_>) {
        let lender = Lender {
            app: &self.app,
            tray: &self.tray,
            text: &self.layers.text,
            disassembler: &self.disassembler,
        };
        self.draft
            .copy_from(&lender.context(row.listing.slots.clone(), given));
        (&self.router, &mut self.draft, lender)
    }

    fn keep_draft(&mut self) -> Range<usize> {
        let start = self.tray.slots.len();
        self.draft
            .copy_into(&mut self.tray.slots, &mut self.layers.text);
        start..self.tray.slots.len()
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").finish_non_exhaustive()
    }
}
