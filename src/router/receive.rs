//! The ways to give a worker its input.

use std::borrow::Cow;
use std::io::{self, Read};

use bytes::Bytes;
use uuid::Uuid;

use super::tray::{Given, Lender, Row};
use super::{Outcome, Worker};
use crate::Error;
use crate::context::{Body, Context, Source};
use crate::pipeline::Keep;

/// How many bytes are read at a time.
const CHUNK: usize = 64 << 10;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Options<'a> {
    pub port: Option<&'a str>,
    pub location: Option<&'a str>,
    pub context: Option<&'a Context<'a>>,
    pub interchange: Option<Uuid>,
    pub skip: u64,
    pub discard_bodies: bool,
    pub failure_as_outcome: bool,
}

impl Worker {
    /// Routes a whole input. An envelope gives many outcomes; an error means that the input failed
    /// as a whole and gave none.
    #[inline]
    pub fn route<'a>(&'a mut self, xml: &'a [u8]) -> Result<Outcomes<'a>, Error> {
        self.receive().route(xml)
    }

    /// As [`Worker::route`], but a message that is kept shares the bytes instead of copying them.
    pub fn route_bytes<'a>(&'a mut self, xml: &'a Bytes) -> Result<Outcomes<'a>, Error> {
        self.receive().route_bytes(xml)
    }

    /// Routes an input of any size in flat memory. See [`Reading`].
    pub fn route_reader<R: Read>(&mut self, reader: R) -> Result<Reading<'_, R>, Error> {
        self.receive().route_reader(reader)
    }

    /// Routes an input that the caller pushes in chunks. See [`Stream`].
    pub fn stream(&mut self) -> Result<Stream<'_>, Error> {
        self.receive().stream()
    }

    /// Routes an input with a named port, a starting context or other options.
    ///
    /// ```
    /// # use sortyard::app::{App, ReceivePort, SendPort};
    /// let app = App::new()
    ///     .receive(ReceivePort::new("scans").pass_through())
    ///     .send(SendPort::new("acme").filter("BTS.SourceParty == 'Acme'"));
    /// let router = sortyard::Router::new(app)?;
    /// let mut start = router.context();
    /// start.promote("BTS.SourceParty", "Acme")?;
    ///
    /// let mut worker = router.worker();
    /// let mut outcomes = worker.receive().port("scans").context(&start).route(b"%PDF-1.7")?;
    /// assert!(outcomes.next().unwrap().is_routed());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn receive<'o>(&mut self) -> Receive<'_, 'o> {
        Receive {
            worker: self,
            options: Options::default(),
        }
    }
}

/// The options for one input, from [`Worker::receive`].
#[derive(Debug)]
#[must_use]
pub struct Receive<'w, 'o> {
    worker: &'w mut Worker,
    pub(super) options: Options<'o>,
}

impl<'w, 'o> Receive<'w, 'o> {
    /// Names the receive port. It must be named if the app has several.
    pub fn port(mut self, name: &'o str) -> Self {
        self.options.port = Some(name);
        self
    }

    /// Names one of the port's locations.
    pub fn location(mut self, name: &'o str) -> Self {
        self.options.location = Some(name);
        self
    }

    /// Gives each message these values. They win over the port's and lose to the body's.
    pub fn context(mut self, context: &'o Context<'o>) -> Self {
        self.options.context = Some(context);
        self
    }

    /// Sets the interchange id. Message ids follow from it and each message's index, so the same
    /// input gives the same ids again.
    pub fn interchange(mut self, id: Uuid) -> Self {
        self.options.interchange = Some(id);
        self
    }

    /// Passes over the first `messages` of the input, which were handed out before it broke.
    pub fn skip(mut self, messages: u64) -> Self {
        self.options.skip = messages;
        self
    }

    /// Keeps no bytes of a reader or a stream, which then needs no temporary file for them.
    pub fn discard_bodies(mut self) -> Self {
        self.options.discard_bodies = true;
        self
    }

    /// Gives a failure of the whole input as [`Outcome::Failed`], with its bytes, instead of as an
    /// error. A caller that suspends inputs needs this.
    pub fn failure_as_outcome(mut self) -> Self {
        self.options.failure_as_outcome = true;
        self
    }

    /// As [`Worker::route`].
    #[inline]
    pub fn route(self, xml: &'w [u8]) -> Result<Outcomes<'w>, Error> {
        self.route_whole(Given {
            source: Source::Slice(xml),
            whole: xml,
        })
    }

    /// As [`Worker::route_bytes`].
    pub fn route_bytes(self, xml: &'w Bytes) -> Result<Outcomes<'w>, Error> {
        self.route_whole(Given {
            source: Source::Shared(Cow::Borrowed(xml)),
            whole: xml,
        })
    }

    /// As [`Worker::route_reader`].
    pub fn route_reader<R: Read>(self, reader: R) -> Result<Reading<'w, R>, Error> {
        Ok(Reading {
            stream: self.stream()?,
            reader,
        })
    }

    /// As [`Worker::route_reader`], for bytes that can be read again, such as [`Body::from_file`].
    /// Its messages' bodies are ranges of it, so nothing is copied.
    pub fn route_body(self, body: &'w Body<'_>) -> Result<Reading<'w, impl Read + 'w>, Error> {
        let stream = match (body.aligned_source(), body.as_slice()) {
            (Some(source), Some(whole)) => self.scan_whole(Given { source, whole })?,
            (Some(source), None) => self.start(Given { source, whole: &[] }, Keep::Rewritten)?,
            (None, _) => self.stream()?,
        };
        Ok(Reading {
            stream,
            reader: body.reader(),
        })
    }

    /// As [`Worker::stream`].
    pub fn stream(self) -> Result<Stream<'w>, Error> {
        self.start(Given::default(), Keep::Everything)
    }

    #[inline]
    fn start(self, given: Given<'w>, keep: Keep) -> Result<Stream<'w>, Error> {
        self.worker.begin(
            &self.options,
            match (self.options.discard_bodies, keep) {
                (false, _) => keep,
                (true, Keep::Rewritten) => Keep::Given,
                (true, _) => Keep::Nothing,
            },
        )?;
        Ok(Stream {
            worker: self.worker,
            given,
            state: State::Open,
        })
    }

    #[inline]
    fn scan_whole(self, given: Given<'w>) -> Result<Stream<'w>, Error> {
        let whole = given.whole;
        let mut stream = self.start(given, Keep::Nothing)?;
        let (disassembler, pipeline) = stream.worker.disassembler();
        disassembler.whole(pipeline, whole);
        stream.state = State::Finished;
        Ok(stream)
    }

    #[inline]
    fn route_whole(self, given: Given<'w>) -> Result<Outcomes<'w>, Error> {
        let Receive { worker, options } = self;
        worker.begin(&options, Keep::Nothing)?;
        let (disassembler, pipeline) = worker.disassembler();
        disassembler.whole(pipeline, given.whole);
        while worker.advance(&given)? {}
        let lender = worker.lender();
        Ok(Outcomes {
            rows: lender.tray.rows.iter(),
            lender,
            given,
        })
    }
}

/// The outcomes of one input, in its order.
#[must_use]
pub struct Outcomes<'a> {
    rows: std::slice::Iter<'a, Row>,
    lender: Lender<'a>,
    given: Given<'a>,
}

impl<'a> Iterator for Outcomes<'a> {
    type Item = Outcome<'a>;

    #[inline]
    fn next(&mut self) -> Option<Outcome<'a>> {
        Some(self.lender.outcome(self.rows.next()?, &self.given))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.rows.size_hint()
    }
}

impl ExactSizeIterator for Outcomes<'_> {}

impl std::fmt::Debug for Outcomes<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list()
            .entries(
                self.rows
                    .clone()
                    .map(|row| self.lender.outcome(row, &self.given)),
            )
            .finish()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Open,
    /// All input has been given.
    Finished,
    /// An error has been returned, and there is no more to come.
    Failed,
}

/// An input that arrives in chunks of any size.
///
/// Outcomes come once the input is known to be whole; on a recoverable port, as each record is.
/// Until then notes and bytes past a small budget wait in private temporary files.
///
/// ```
/// # use sortyard::app::{App, MessageType, SendPort};
/// # let app = App::new().message(MessageType::new("Ping")).send(SendPort::new("all").filter("true"));
/// # let mut worker = sortyard::Router::new(app)?.worker();
/// let mut stream = worker.stream()?;
/// stream.push(b"<Pi")?;
/// stream.push(b"ng/>")?;
/// stream.finish()?;
/// while let Some(outcome) = stream.next()? {
///     assert!(outcome.is_routed());
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Stream<'w> {
    worker: &'w mut Worker,
    given: Given<'w>,
    state: State,
}

impl Stream<'_> {
    /// Takes the next bytes. A fault in them is told by [`Stream::next`]; an error here is one of
    /// the temporary files, or that the stream is finished.
    pub fn push(&mut self, chunk: &[u8]) -> Result<(), Error> {
        match self.state {
            State::Open => {
                let (disassembler, pipeline) = self.worker.disassembler();
                let pushed = disassembler.push(pipeline, chunk);
                self.check(pushed)
            }
            State::Finished => {
                Err(io::Error::other("bytes were pushed after the stream was finished").into())
            }
            State::Failed => Ok(()),
        }
    }

    /// Says that the input has ended.
    pub fn finish(&mut self) -> Result<(), Error> {
        if self.state != State::Open {
            return Ok(());
        }
        self.state = State::Finished;
        let (disassembler, pipeline) = self.worker.disassembler();
        let finished = disassembler.finish(pipeline);
        self.check(finished)
    }

    /// The next outcome, or `None` if there is none yet or none left. An error means that the
    /// input failed as a whole.
    #[expect(
        clippy::should_implement_trait,
        reason = "the outcome borrows the stream"
    )]
    #[inline]
    pub fn next(&mut self) -> Result<Option<Outcome<'_>>, Error> {
        Ok(if self.advance()? {
            self.current()
        } else {
            None
        })
    }

    #[inline]
    fn advance(&mut self) -> Result<bool, Error> {
        if self.state == State::Failed {
            return Ok(false);
        }
        self.worker.clear_tray();
        let advanced = self.worker.advance(&self.given);
        self.check(advanced)
    }

    #[inline(always)]
    fn current(&self) -> Option<Outcome<'_>> {
        let lender = self.worker.lender();
        Some(lender.outcome(lender.tray.rows.last()?, &self.given))
    }

    #[inline]
    fn check<T>(&mut self, result: Result<T, impl Into<Error>>) -> Result<T, Error> {
        result.map_err(|error| {
            self.state = State::Failed;
            error.into()
        })
    }
}

impl Drop for Stream<'_> {
    fn drop(&mut self) {
        self.worker.disassembler().0.release();
    }
}

/// An input that is read as its outcomes are asked for. It behaves as a [`Stream`] does.
///
/// ```
/// # use sortyard::app::{App, MessageType, SendPort};
/// # let app = App::new().message(MessageType::new("Ping")).send(SendPort::new("all").filter("true"));
/// # let mut worker = sortyard::Router::new(app)?.worker();
/// # let pipe = &b"<Ping/>"[..];
/// let mut reading = worker.route_reader(pipe)?;
/// while let Some(outcome) = reading.next()? {
///     outcome.message().body().write_to(&mut std::io::stdout())?;
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Reading<'w, R> {
    stream: Stream<'w>,
    reader: R,
}

impl<'w, R: Read> Reading<'w, R> {
    /// Wraps the reader, for example to show progress. It must still give the same bytes.
    pub fn map_reader<T: Read>(self, wrap: impl FnOnce(R) -> T) -> Reading<'w, T> {
        Reading {
            stream: self.stream,
            reader: wrap(self.reader),
        }
    }

    /// The next outcome, or `None` at the end. An error means that the input failed as a whole.
    #[expect(
        clippy::should_implement_trait,
        reason = "the outcome borrows the reading"
    )]
    #[inline]
    pub fn next(&mut self) -> Result<Option<Outcome<'_>>, Error> {
        while !self.stream.advance()? {
            if self.stream.state != State::Open {
                return Ok(None);
            }
            self.read()?;
        }
        Ok(self.stream.current())
    }

    fn read(&mut self) -> Result<(), Error> {
        let mut buffer = std::mem::take(&mut self.stream.worker.read_buffer);
        buffer.resize(CHUNK, 0);
        let taken = match self.reader.read(&mut buffer) {
            Ok(0) => self.stream.finish(),
            Ok(count) => self.stream.push(&buffer[..count]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(()),
            Err(error) => self.stream.check(Err(error)),
        };
        self.stream.worker.read_buffer = buffer;
        taken
    }
}
