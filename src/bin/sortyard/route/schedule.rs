//! Spreads inputs, and the records of a large one, over threads, and keeps the report in order.
//!
//! Each job sends its sheets down a short channel of its own, and those channels are read in the
//! order of the jobs. A thread that gets ahead blocks, so memory stays flat.

use std::io;
use std::ops::ControlFlow;
use std::thread;

use crossbeam::channel::{self, Receiver, Sender};
use sortyard::Outcome;
use sortyard::context::Value;

use super::clerk::{Clerk, Sheet};
use crate::arrival;
use crate::inputs::Input;
use crate::report::no_messages;

/// The most inputs in one job.
const JOB_INPUTS: usize = 64;
/// How many records of a large input go to another thread at a time.
const BATCH: usize = 256;
/// Fewer go if copying their contexts takes this many bytes.
const BATCH_BYTES: usize = 1 << 20;

/// The next stretch of a job's report, or a promise of it from another thread.
enum Piece {
    Ready(Sheet),
    Promised(Receiver<Sheet>),
}

/// Records of one input for another thread to deal with.
struct Batch {
    source: String,
    outcomes: Vec<Outcome<'static>>,
    reply: Sender<Sheet>,
}

/// Routes `inputs` and gives `print` the report in order. An error from it ends the work.
pub fn run<'a>(
    inputs: &[Input],
    threads: usize,
    receiver: &(impl Fn() -> arrival::Receiver<'a> + Sync),
    clerk: &Clerk<'_>,
    print: &mut dyn FnMut(Sheet) -> io::Result<()>,
) -> io::Result<()> {
    let mut print = |piece| match piece {
        Piece::Ready(sheet) => print(sheet),
        Piece::Promised(sheet) => print(sheet.recv().map_err(io::Error::other)?),
    };
    if threads == 1 || inputs.len() <= 1 && !clerk.is_slow() {
        let mut printed = Ok(());
        let mut send = |piece| {
            printed = print(piece);
            if printed.is_ok() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        let _ = Job {
            clerk,
            batches: None,
            sheet: Sheet::default(),
            send: &mut send,
        }
        .run(&mut receiver(), inputs);
        return printed;
    }

    let (jobs, waiting_jobs) = channel::unbounded::<(&[Input], Sender<Piece>)>();
    let (batches, waiting_batches) = channel::bounded::<Batch>(threads);
    let batches = clerk.is_slow().then_some(batches);
    thread::scope(|scope| {
        for _ in 0..threads.min(inputs.len()) {
            let (waiting_jobs, batches) = (waiting_jobs.clone(), batches.clone());
            scope.spawn(move || {
                let mut receiver = receiver();
                for (inputs, pieces) in waiting_jobs {
                    let mut send = |piece| {
                        pieces
                            .send(piece)
                            .map_or(ControlFlow::Break(()), ControlFlow::Continue)
                    };
                    let job = Job {
                        clerk,
                        batches: batches.as_ref(),
                        sheet: Sheet::default(),
                        send: &mut send,
                    };
                    if job.run(&mut receiver, inputs).is_break() {
                        return;
                    }
                }
            });
        }
        for _ in 0..batches.map_or(0, |_| threads) {
            scope.spawn(|| waiting_batches.iter().for_each(|batch| batch.run(clerk)));
        }

        // Only a few jobs are out at a time, so finished reports cannot pile up behind a slow one.
        let mut pending = inputs
            .chunks((inputs.len() / threads / 8).clamp(1, JOB_INPUTS))
            .map(move |inputs| {
                let (sender, pieces) = channel::bounded(2 * threads);
                jobs.send((inputs, sender))
                    .map(|()| pieces)
                    .map_err(|_| io::Error::other("a thread has failed"))
            });
        let mut out: std::collections::VecDeque<_> = pending.by_ref().take(4 * threads).collect();
        while let Some(pieces) = out.pop_front() {
            pieces?.into_iter().try_for_each(&mut print)?;
            out.extend(pending.next());
        }
        Ok(())
    })
}

/// Roughly how much memory a copy takes.
fn size_of_context(outcome: &Outcome<'_>) -> usize {
    let context = outcome.message().context();
    let properties = context.entries().map(|entry| entry.value.as_str());
    let texts = properties.chain(context.fields().map(|(_, text)| Some(text)));
    texts
        .map(|text| size_of::<Value<'_>>() + text.map_or(0, str::len))
        .sum()
}

impl Batch {
    fn run(self, clerk: &Clerk<'_>) {
        let mut sheet = Sheet::default();
        self.outcomes
            .iter()
            .for_each(|outcome| clerk.outcome(&self.source, outcome, &mut sheet));
        // Nobody is left to tell if the printing has stopped.
        let _ = self.reply.send(sheet);
    }
}

/// Consecutive inputs on one thread.
struct Job<'a> {
    clerk: &'a Clerk<'a>,
    batches: Option<&'a Sender<Batch>>,
    sheet: Sheet,
    send: &'a mut dyn FnMut(Piece) -> ControlFlow<()>,
}

impl Job<'_> {
    fn run(mut self, receiver: &mut arrival::Receiver<'_>, inputs: &[Input]) -> ControlFlow<()> {
        inputs
            .iter()
            .try_for_each(|input| self.input(receiver, input))?;
        self.send_sheet()
    }

    fn input(&mut self, receiver: &mut arrival::Receiver<'_>, input: &Input) -> ControlFlow<()> {
        let source = input.name();
        let (mut count, mut batch, mut flow) = (0, Vec::new(), ControlFlow::Continue(()));
        let mut bytes = 0;
        let routed = receiver.route(input, |outcome| {
            count += 1;
            if count > BATCH && self.batches.is_some() {
                batch.push(outcome.to_static());
                bytes += size_of_context(&outcome);
                if batch.len() == BATCH || bytes >= BATCH_BYTES {
                    bytes = 0;
                    flow = self.hand_over(&source, &mut batch);
                }
            } else {
                self.clerk.outcome(&source, &outcome, &mut self.sheet);
                if self.sheet.is_full() {
                    flow = self.send_sheet();
                }
            }
            flow
        });
        flow?;
        self.hand_over(&source, &mut batch)?;
        match routed {
            Err(error) => self.clerk.error(&source, &error, &mut self.sheet),
            Ok(()) if count == 0 => self.sheet.notes.push(no_messages(&source)),
            Ok(()) => {}
        }
        ControlFlow::Continue(())
    }

    fn hand_over(&mut self, source: &str, outcomes: &mut Vec<Outcome<'static>>) -> ControlFlow<()> {
        let Some(batches) = self.batches.filter(|_| !outcomes.is_empty()) else {
            return ControlFlow::Continue(());
        };
        if !self.sheet.is_empty() {
            self.send_sheet()?;
        }
        let (reply, promise) = channel::bounded(1);
        let batch = Batch {
            source: source.into(),
            outcomes: std::mem::replace(outcomes, Vec::with_capacity(BATCH)),
            reply,
        };
        batches.send(batch).map_or(ControlFlow::Break(()), |()| {
            (self.send)(Piece::Promised(promise))
        })
    }

    fn send_sheet(&mut self) -> ControlFlow<()> {
        (self.send)(Piece::Ready(std::mem::take(&mut self.sheet)))
    }
}
