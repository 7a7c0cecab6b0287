//! Feeds whole documents and chunks to the vector kernel and the plain routine.

use std::cell::Cell;

use super::input::{Halt, Input, TagEnd};
use super::plain::Document;
use super::position::Cursor;
use super::vector::{Kernel, Vectors};
use super::{Error, Flow, Level, Limits, Visitor, Want};

/// Checks UTF-8 bytes as XML, and reports to a [`Visitor`] the parts that it asks for.
///
/// One scanner reads any number of documents in turn, and allocates nothing once it has seen the
/// likes of them. Events, errors and positions are the same however a document is cut into chunks,
/// except that text may come in different pieces.
///
/// ```
/// use sortyard::xml::{EndTag, Flow, Limits, Scanner, StartTag, Text, Visitor, Want};
///
/// struct Skus(String);
///
/// impl Visitor for Skus {
///     fn start(&mut self, tag: &StartTag<'_>) -> Want {
///         if tag.local() == b"Sku" { Want::TEXT } else { Want::CHILDREN }
///     }
///     fn text(&mut self, text: Text<'_>) {
///         self.0.push_str(text.as_str());
///     }
///     fn end(&mut self, _: &EndTag<'_>) -> Flow {
///         Flow::Continue
///     }
/// }
///
/// let mut scanner = Scanner::new(Limits::default());
/// let mut skus = Skus(String::new());
/// scanner.scan(b"<Cart><Sku>A&amp;B</Sku><Qty>2</Qty></Cart>", &mut skus)?;
/// assert_eq!(skus.0, "A&B");
///
/// let error = scanner.scan(b"<Cart><Qty>2</Cart>", &mut skus).unwrap_err();
/// assert_eq!(error.to_string(), "line 1, column 13: expected `</Qty>`, found `</Cart>`");
/// # Ok::<(), sortyard::xml::Error>(())
/// ```
pub struct Scanner {
    reader: Reader,
    /// The start of an item that the last chunk cut off.
    carry: Vec<u8>,
    /// Set if that item is a tag: the search for its end, which has been through `carry`.
    open_tag: Option<TagEnd>,
    /// How the document ended early, if it did.
    outcome: Option<Result<Flow, Error>>,
}

/// Reads one stretch of bytes after another.
struct Reader {
    document: Document,
    vectors: Option<Vectors>,
    kernel: Option<Kernel>,
    /// The offset of the first byte not yet read.
    offset: u64,
    cursor: Cell<Cursor>,
}

impl Scanner {
    /// A scanner that uses the best vector instructions of this processor.
    pub fn new(limits: Limits) -> Self {
        Self::with_level(limits, Level::best())
    }

    /// A scanner that uses the given instructions, or none if this processor lacks them.
    pub fn with_level(limits: Limits, level: Level) -> Self {
        let vectors = Vectors::new(level);
        let kernel = vectors.and_then(|vectors| Kernel::new(vectors, &limits));
        let reader = Reader {
            document: Document::new(limits),
            vectors,
            kernel,
            offset: 0,
            cursor: Cell::default(),
        };
        Self {
            reader,
            carry: Vec::new(),
            open_tag: None,
            outcome: None,
        }
    }

    /// The limits it was made with.
    pub fn limits(&self) -> &Limits {
        &self.reader.document.limits
    }

    /// From now on, reports elements with these [child](Want::child) names at any depth, even
    /// inside elements that wanted nothing. So a search need not hear of all that it passes.
    pub(super) fn hear_anywhere(&mut self, names: Want) {
        self.reader.document.anywhere = names;
    }

    /// An offset before which no event still to come from [`push`](Self::push) can start.
    pub fn settled(&self) -> u64 {
        self.reader
            .document
            .open_aside()
            .unwrap_or(self.reader.offset)
    }

    /// The offset of the first pushed byte that is still to be read.
    pub(super) fn consumed(&self) -> u64 {
        self.reader.offset
    }

    /// Reads a whole document, dropping any that was under way.
    pub fn scan(&mut self, xml: &[u8], visitor: &mut impl Visitor) -> Result<(), Error> {
        self.reset();
        self.reader.read_last(xml, visitor)
    }

    /// Makes it ready for the first chunk of a document.
    pub fn reset(&mut self) {
        self.reader.document.reset();
        self.reader.offset = 0;
        self.reader.cursor.take();
        self.carry.clear();
        self.outcome = None;
    }

    /// Reads the next chunk. After an error or a stop it gives the same answer until it is reset.
    pub fn push(&mut self, chunk: &[u8], visitor: &mut impl Visitor) -> Result<Flow, Error> {
        if let Some(outcome) = &self.outcome {
            return outcome.clone();
        }
        let outcome = self.feed(chunk, visitor);
        if outcome != Ok(Flow::Continue) {
            self.outcome = Some(outcome.clone());
        }
        outcome
    }

    /// Ends the document, checking that it is whole, and resets the scanner.
    pub fn finish(&mut self, visitor: &mut impl Visitor) -> Result<(), Error> {
        let result = match self.outcome.take() {
            Some(outcome) => outcome.map(drop),
            None => self.reader.read_last(&self.carry, visitor),
        };
        self.reset();
        result
    }

    fn feed(&mut self, mut chunk: &[u8], visitor: &mut dyn Visitor) -> Result<Flow, Error> {
        while !chunk.is_empty() {
            let (read, halt);
            if self.carry.is_empty() {
                (read, halt) = self.reader.read_some(chunk, visitor);
                if matches!(halt, Halt::Short | Halt::OpenTag) {
                    self.carry.extend_from_slice(&chunk[read..]);
                }
                chunk = &[];
            } else {
                let Some(taken) = self.top_up(chunk) else {
                    break;
                };
                (read, halt) = self.reader.read_some(&self.carry, visitor);
                let unread = self.carry.len() - read;
                if unread <= taken {
                    // All that is left came from the chunk, so read it there.
                    chunk = &chunk[taken - unread..];
                    self.carry.clear();
                } else {
                    chunk = &chunk[taken..];
                    self.carry.drain(..read);
                }
            }
            self.open_tag = None;
            match halt {
                Halt::Fault(error) => return Err(error),
                Halt::Stop => return Ok(Flow::Stop),
                Halt::OpenTag if !self.carry.is_empty() => {
                    let mut search = TagEnd::default();
                    self.open_tag = search.find(&self.carry[1..]).is_none().then_some(search);
                }
                Halt::OpenTag | Halt::Short => {}
            }
        }
        Ok(Flow::Continue)
    }

    /// Moves the start of `chunk` to the carry and says how much, or moves it all and says that
    /// reading again would be in vain. So a long tag is read twice, not once for every chunk.
    fn top_up(&mut self, chunk: &[u8]) -> Option<usize> {
        let wanted = match &mut self.open_tag {
            None => Some(chunk.len().min(self.carry.len().max(16))),
            Some(search) => {
                let past_limit = self
                    .reader
                    .document
                    .limits
                    .tag
                    .saturating_sub(self.carry.len())
                    .saturating_add(1);
                search
                    .find(&chunk[..chunk.len().min(past_limit)])
                    .or((chunk.len() >= past_limit).then_some(past_limit))
            }
        };
        self.carry
            .extend_from_slice(&chunk[..wanted.unwrap_or(chunk.len())]);
        wanted
    }
}

impl Reader {
    /// Reads what it can of `bytes`, of which more may follow. Returns how much, and why no more.
    fn read_some(&mut self, bytes: &[u8], visitor: &mut dyn Visitor) -> (usize, Halt) {
        let input = Input {
            bytes,
            base: self.offset,
            last: false,
            cursor: &self.cursor,
            vectors: self.vectors,
        };
        let (read, halt) = read(&mut self.document, self.kernel.as_mut(), &input, visitor);
        if matches!(halt, Halt::Short | Halt::OpenTag) {
            // These bytes will be gone when a later position is asked for.
            self.offset = input.position(read).offset;
        }
        (read, halt)
    }

    fn read_last(&mut self, bytes: &[u8], visitor: &mut dyn Visitor) -> Result<(), Error> {
        let input = Input {
            bytes,
            base: self.offset,
            last: true,
            cursor: &self.cursor,
            vectors: self.vectors,
        };
        match read(&mut self.document, self.kernel.as_mut(), &input, visitor) {
            (read, Halt::Short | Halt::OpenTag) => self.document.end(&input, read),
            (_, Halt::Stop) => Ok(()),
            (_, Halt::Fault(error)) => Err(error),
        }
    }
}

/// Lets the kernel read all it can, and the plain routine each item that the kernel leaves.
fn read(
    document: &mut Document,
    mut kernel: Option<&mut Kernel>,
    input: &Input<'_>,
    visitor: &mut dyn Visitor,
) -> (usize, Halt) {
    if let Some(kernel) = &mut kernel {
        kernel.forget();
    }
    let mut at = 0;
    while at < input.bytes.len() {
        if let Some(kernel) = &mut kernel
            && document.is_at_content(input, at)
        {
            match kernel.read(document, input, at, visitor) {
                Ok(next) if next == input.bytes.len() => return (next, Halt::Short),
                Ok(next) => at = next,
                Err(halt) => return (at, halt),
            }
        }
        match document.step(input, at, visitor) {
            Ok(next) => at = next,
            Err(halt) => return (at, halt),
        }
    }
    (at, Halt::Short)
}
