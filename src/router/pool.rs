//! Worker threads that share a bounded queue of inputs.

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use bytes::Bytes;
use crossbeam::channel::{self, Receiver, Sender};

use super::{Outcome, Router, Worker};
use crate::context::{Body, Context};
use crate::os::lock;
use crate::{Error, ErrorKind};

/// Inputs are queued in runs of about this many bytes, so that small ones share one hand-over.
const RUN_BYTES: u64 = 256 << 10;
const RUN_INPUTS: usize = 256;

/// How many outcomes an ordered pool's thread copies while it waits for its turn.
const MOST_HELD: usize = 1024;

/// One input for a [`Pool`]: bytes or a file, and optionally a port and a starting context.
#[derive(Debug)]
pub struct Input {
    body: Body<'static>,
    origin: Option<Box<(Option<String>, Option<Context<'static>>)>>,
}

impl Input {
    /// Names the receive port.
    pub fn port(mut self, name: impl Into<String>) -> Input {
        self.origin.get_or_insert_default().0 = Some(name.into());
        self
    }

    /// Gives each message these values.
    pub fn context(mut self, context: Context<'static>) -> Input {
        self.origin.get_or_insert_default().1 = Some(context);
        self
    }
}

impl From<Body<'static>> for Input {
    fn from(body: Body<'static>) -> Input {
        Input { body, origin: None }
    }
}

macro_rules! input_from {
    ($($bytes:ty),*) => {$(
        impl From<$bytes> for Input {
            fn from(bytes: $bytes) -> Input {
                Body::from(bytes).into()
            }
        }
    )*};
}

input_from!(Bytes, Vec<u8>, String, &'static [u8], &'static str);

/// The settings of a [`Pool`], from [`Router::pool`].
#[derive(Debug)]
#[must_use]
pub struct PoolBuilder {
    router: Router,
    threads: usize,
    capacity: usize,
    ordered: bool,
}

impl PoolBuilder {
    pub(super) fn new(router: Router) -> PoolBuilder {
        let threads = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        PoolBuilder {
            router,
            threads,
            capacity: 64,
            ordered: false,
        }
    }

    /// Sets the number of threads; by default, one for each core.
    pub fn threads(self, threads: usize) -> Self {
        PoolBuilder {
            threads: threads.max(1),
            ..self
        }
    }

    /// Sets how many submissions may wait before [`Pool::submit`] blocks; 64 by default.
    pub fn capacity(self, capacity: usize) -> Self {
        PoolBuilder { capacity, ..self }
    }

    /// Makes the callback run for one outcome at a time, in the order of submission.
    pub fn ordered(self) -> Self {
        PoolBuilder {
            ordered: true,
            ..self
        }
    }

    /// Starts the threads. They call `callback` with each input's number, counted from zero, and
    /// each of its outcomes. An input that fails as a whole is an [`Outcome::Failed`] with its
    /// bytes; an error means a wrong port, an I/O fault or a hook that panicked.
    pub fn start(
        self,
        callback: impl Fn(u64, Result<Outcome<'_>, Error>) + Send + Sync + 'static,
    ) -> Pool {
        let (sender, receiver) = channel::bounded(self.capacity);
        let shared = Arc::new(Shared {
            callback: Box::new(callback),
            turn: self.ordered.then(Turn::default),
            panicked: Mutex::default(),
        });
        let spawn = |_| {
            let (router, receiver, shared) =
                (self.router.clone(), receiver.clone(), Arc::clone(&shared));
            thread::spawn(move || work(&router, &receiver, &shared))
        };
        let threads = (0..self.threads).map(spawn).collect();
        Pool {
            queue: Some(Mutex::new(Queue {
                sender,
                submitted: 0,
            })),
            threads,
            shared,
        }
    }
}

/// Threads that route what is submitted, with back-pressure. Dropping it waits for them to finish.
///
/// ```
/// # use sortyard::app::{App, MessageType, SendPort};
/// # let app = App::new().message(MessageType::new("Ping")).send(SendPort::new("all").filter("true"));
/// # let router = sortyard::Router::new(app)?;
/// let (sender, results) = std::sync::mpsc::channel();
/// let pool = router.pool().threads(2).ordered().start(move |number, outcome| {
///     sender.send((number, outcome.is_ok_and(|outcome| outcome.is_routed()))).unwrap();
/// });
/// pool.submit_all(["<Ping/>", "<Ping>"]);
/// assert!(pool.finish().panicked.is_empty());
/// assert!(results.iter().eq([(0, true), (1, false)]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Pool {
    /// Dropping it tells the threads to stop.
    queue: Option<Mutex<Queue>>,
    threads: Vec<JoinHandle<()>>,
    shared: Arc<Shared>,
}

/// What a [`Pool`] did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolReport {
    /// How many inputs were submitted.
    pub inputs: u64,
    /// The input's number for each call of the callback that panicked. The pool went on.
    pub panicked: Vec<u64>,
}

/// Numbering and queueing are one step, so the queue is in order and the earliest run is always
/// with a thread: an ordered pool cannot deadlock.
struct Queue {
    sender: Sender<Run>,
    submitted: u64,
}

/// Consecutive inputs and the first one's number.
type Run = (u64, Vec<Input>);

type Callback = dyn Fn(u64, Result<Outcome<'_>, Error>) + Send + Sync;

struct Shared {
    callback: Box<Callback>,
    turn: Option<Turn>,
    panicked: Mutex<Vec<u64>>,
}

impl Pool {
    /// Queues an input and returns its number, waiting while the queue is full.
    pub fn submit(&self, input: impl Into<Input>) -> u64 {
        self.enqueue(vec![input.into()])
    }

    /// Queues each input. For small ones this is much faster than one at a time.
    pub fn submit_all(&self, inputs: impl IntoIterator<Item: Into<Input>>) {
        let (mut run, mut bytes) = (Vec::new(), 0);
        for input in inputs.into_iter().map(Into::into) {
            bytes += input.body.len();
            run.push(input);
            if bytes >= RUN_BYTES || run.len() >= RUN_INPUTS {
                let next = Vec::with_capacity(run.len());
                self.enqueue(std::mem::replace(&mut run, next));
                bytes = 0;
            }
        }
        if !run.is_empty() {
            self.enqueue(run);
        }
    }

    /// Waits until all that was submitted has been routed.
    pub fn finish(mut self) -> PoolReport {
        let inputs = self.stop();
        let mut panicked = std::mem::take(&mut *lock(&self.shared.panicked));
        panicked.sort_unstable();
        PoolReport { inputs, panicked }
    }

    fn enqueue(&self, run: Vec<Input>) -> u64 {
        let queue = self
            .queue
            .as_ref()
            .expect("the queue goes only with the pool");
        let mut queue = lock(queue);
        let first = queue.submitted;
        queue.submitted += run.len() as u64;
        queue
            .sender
            .send((first, run))
            .expect("the threads catch every panic");
        first
    }

    fn stop(&mut self) -> u64 {
        let submitted = self.queue.take().map(|queue| {
            queue
                .into_inner()
                .unwrap_or_else(PoisonError::into_inner)
                .submitted
        });
        // A thread fails only by a panic, and they catch those.
        self.threads
            .drain(..)
            .for_each(|thread| drop(thread.join()));
        submitted.unwrap_or(0)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.stop();
    }
}

fn work(router: &Router, runs: &Receiver<Run>, shared: &Shared) {
    let mut worker = router.worker();
    let mut held = Vec::new();
    for (first, inputs) in runs {
        let mut courier = Courier {
            shared,
            first,
            held: &mut held,
            has_turn: shared.turn.is_none(),
        };
        for (number, input) in (first..).zip(&inputs) {
            let routed = catch_unwind(AssertUnwindSafe(|| {
                route(&mut worker, input, number, &mut courier)
            }));
            let routed = routed.unwrap_or_else(|_| {
                worker = router.worker();
                Err(Error::new(
                    ErrorKind::Rejected,
                    "the hook panicked; the rest of this input was not routed",
                ))
            });
            if let Err(error) = routed {
                courier.deliver(number, Err(error));
            }
        }
        if let Some(turn) = &shared.turn {
            courier.take_turn();
            turn.pass_to(first + inputs.len() as u64);
        }
    }
}

fn route(
    worker: &mut Worker,
    input: &Input,
    number: u64,
    courier: &mut Courier<'_>,
) -> Result<(), Error> {
    let mut receive = worker.receive().failure_as_outcome();
    if let Some((port, context)) = input.origin.as_deref() {
        receive.options.port = port.as_deref();
        receive.options.context = context.as_ref();
    }
    let mut reading = receive.route_body(&input.body)?;
    while let Some(outcome) = reading.next()? {
        courier.deliver(number, Ok(outcome));
    }
    Ok(())
}

/// Takes one run's outcomes to the callback, holding them back while it is another run's turn.
struct Courier<'a> {
    shared: &'a Shared,
    first: u64,
    held: &'a mut Vec<(u64, Result<Outcome<'static>, Error>)>,
    has_turn: bool,
}

impl Courier<'_> {
    fn deliver(&mut self, number: u64, outcome: Result<Outcome<'_>, Error>) {
        if !self.has_turn {
            let ready = self
                .shared
                .turn
                .as_ref()
                .is_some_and(|turn| turn.is(self.first));
            if !ready && self.held.len() < MOST_HELD {
                return self
                    .held
                    .push((number, outcome.map(|outcome| outcome.to_static())));
            }
            self.take_turn();
        }
        self.shared.call(number, outcome);
    }

    fn take_turn(&mut self) {
        if let (false, Some(turn)) = (self.has_turn, &self.shared.turn) {
            turn.wait_for(self.first);
            self.has_turn = true;
            self.held
                .drain(..)
                .for_each(|(number, outcome)| self.shared.call(number, outcome));
        }
    }
}

impl Shared {
    fn call(&self, number: u64, outcome: Result<Outcome<'_>, Error>) {
        if catch_unwind(AssertUnwindSafe(|| (self.callback)(number, outcome))).is_err() {
            lock(&self.panicked).push(number);
        }
    }
}

/// The number of the first input whose outcomes have not all been delivered.
#[derive(Default)]
struct Turn {
    next: AtomicU64,
    lock: Mutex<()>,
    passed: Condvar,
}

impl Turn {
    fn is(&self, number: u64) -> bool {
        self.next.load(Ordering::Acquire) == number
    }

    fn wait_for(&self, number: u64) {
        let guard = lock(&self.lock);
        drop(self.passed.wait_while(guard, |()| !self.is(number)));
    }

    fn pass_to(&self, number: u64) {
        let _guard = self.lock.lock();
        self.next.store(number, Ordering::Release);
        self.passed.notify_all();
    }
}
