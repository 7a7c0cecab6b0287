//! Paths in, values out: the scanner on its own, with no routing.

use std::borrow::Borrow;
use std::io::{BufReader, Read};
use std::ops::Range;

use super::stream::scan_stream;
use super::{
    Decoder, EndTag, Error, Flow, Found, Limits, Path, Scanner, Sink, StartTag, StreamError, Text,
    Trie, Visitor, Walk, Want, chars, to_utf8_in,
};

/// Finds the values of many paths in one pass, checking the whole document as it goes.
///
/// Make one for each thread and reuse it: once warm, it allocates nothing for a slice or for
/// pushed chunks. It keeps the values and nothing else; where even those are too many, use an
/// [`XPath`](super::XPath).
///
/// ```
/// use sortyard::xml::{Extractor, Path};
///
/// let paths: [Path; 2] = ["@total".parse()?, "Item/Sku".parse()?];
/// let mut extractor = Extractor::new(&paths);
/// let xml = b"<Order total='9.50'><Item><Sku>A&amp;1</Sku></Item><Item><Sku>B</Sku></Item></Order>";
/// let values = extractor.extract(xml)?;
/// assert_eq!(values.first(0), Some("9.50"));
/// assert_eq!(values.all(1).collect::<Vec<_>>(), ["A&1", "B"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Extractor {
    scanner: Scanner,
    decoder: Decoder,
    /// A slice that was in another encoding.
    utf8: Vec<u8>,
    collector: Collector,
    /// Chunks have been pushed, and this is how that has gone.
    pushed: Option<Result<Flow, Error>>,
}

struct Collector {
    trie: Trie,
    walk: Walk,
    store: Store,
}

#[derive(Debug, Default)]
struct Store {
    entries: Vec<Entry>,
    /// For each path, the index of its first entry.
    first: Vec<Option<usize>>,
    /// How many paths have no value yet.
    missing: usize,
    copies: Vec<u8>,
    /// The input outlives the scan, so verbatim values need no copy.
    borrow: bool,
    stop_early: bool,
    error: Option<Error>,
}

#[derive(Debug)]
struct Entry {
    path: usize,
    range: Range<usize>,
    borrowed: bool,
    nil: bool,
}

/// The values found in one document. Paths go by their index in the list given to the extractor.
#[derive(Clone, Copy, Debug)]
pub struct Values<'a> {
    input: &'a [u8],
    store: &'a Store,
}

/// One of the [`Values`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Value<'a> {
    /// The index of the path that selected it.
    pub path: usize,
    /// An attribute's value, a text node, or all the text inside an element.
    pub text: &'a str,
    /// Whether it is that of an element marked `xsi:nil`.
    pub nil: bool,
}

impl Extractor {
    /// An extractor of these paths, with the default limits.
    pub fn new(paths: impl IntoIterator<Item = impl Borrow<Path>>) -> Extractor {
        Extractor::with_scanner(paths, Scanner::new(Limits::default()))
    }

    /// An extractor that has this scanner's limits and vector instructions.
    pub fn with_scanner(
        paths: impl IntoIterator<Item = impl Borrow<Path>>,
        mut scanner: Scanner,
    ) -> Extractor {
        let mut trie = Trie::new();
        for path in paths {
            trie.capture(path.borrow());
        }
        scanner.hear_anywhere(trie.anywhere());
        let store = Store {
            first: vec![None; trie.paths()],
            ..Store::default()
        };
        let walk = Walk::new(scanner.limits().value);
        Extractor {
            scanner,
            decoder: Decoder::new(),
            utf8: Vec::new(),
            collector: Collector { trie, walk, store },
            pushed: None,
        }
    }

    /// Stops reading once every path has a value. Only for trusted input: the rest of the
    /// document is not checked, and further values in it are not found.
    pub fn stop_early(mut self, stop: bool) -> Extractor {
        self.collector.store.stop_early = stop;
        self
    }

    /// Reads a whole document. Values that need no decoding are borrowed from it.
    pub fn extract<'a>(&'a mut self, xml: &'a [u8]) -> Result<Values<'a>, Error> {
        self.begin(true);
        let input = to_utf8_in(xml, &mut self.utf8)?;
        self.scanner.scan(input, &mut self.collector)?;
        self.collector.store.values(input)
    }

    /// Reads a document from a stream of any length.
    pub fn read(&mut self, reader: impl Read) -> Result<Values<'_>, StreamError> {
        self.begin(false);
        let input = BufReader::with_capacity(64 << 10, reader);
        scan_stream(
            input,
            &mut self.decoder,
            &mut self.scanner,
            &mut self.collector,
        )?;
        Ok(self.collector.store.values(&[])?)
    }

    /// Reads the next chunk of a document. After [`Flow::Stop`] or an error, more are ignored.
    pub fn push(&mut self, chunk: &[u8]) -> Result<Flow, Error> {
        match &self.pushed {
            None => self.begin(false),
            Some(Ok(Flow::Continue)) => {}
            Some(ended) => return ended.clone(),
        }
        let outcome = self.decoder.push(chunk).and_then(|utf8| {
            let flow = self.scanner.push(utf8, &mut self.collector)?;
            self.collector.store.values(&[]).map(|_| flow)
        });
        self.pushed.insert(outcome).clone()
    }

    /// Ends the document that was pushed. The next chunk begins another.
    pub fn finish(&mut self) -> Result<Values<'_>, Error> {
        let outcome = self.push(&[]);
        self.pushed = None;
        if outcome? == Flow::Continue {
            let rest = self.decoder.finish()?;
            self.scanner.push(rest, &mut self.collector)?;
        }
        self.scanner.finish(&mut self.collector)?;
        self.collector.store.values(&[])
    }

    fn begin(&mut self, borrow: bool) {
        if !borrow {
            self.scanner.reset();
            self.decoder.reset();
        }
        self.pushed = None;
        self.collector.walk.reset();
        let store = &mut self.collector.store;
        for entry in store.entries.drain(..) {
            store.first[entry.path] = None;
        }
        store.missing = store.first.len();
        store.copies.clear();
        store.borrow = borrow;
        store.error = None;
    }
}

impl Visitor for Collector {
    #[inline]
    fn start(&mut self, tag: &StartTag<'_>) -> Want {
        self.walk.start(&self.trie, tag, &mut self.store)
    }

    #[inline]
    fn text(&mut self, text: Text<'_>) {
        self.walk.text(text);
    }

    #[inline]
    fn end(&mut self, tag: &EndTag<'_>) -> Flow {
        self.walk.end(&self.trie, tag, &mut self.store)
    }

    fn aside(&mut self, _: Range<u64>) {
        self.walk.aside();
    }
}

impl Store {
    fn values<'a>(&'a self, input: &'a [u8]) -> Result<Values<'a>, Error> {
        match &self.error {
            Some(error) => Err(error.clone()),
            None => Ok(Values { input, store: self }),
        }
    }
}

impl Sink for Store {
    #[inline]
    fn value(&mut self, path: usize, found: &Found<'_>) -> Flow {
        let offset = found.offset().filter(|_| self.borrow);
        let start = offset.map_or(self.copies.len(), |offset| offset as usize);
        if offset.is_none() {
            self.copies.extend_from_slice(found.bytes());
        }
        if self.first[path].is_none() {
            self.first[path] = Some(self.entries.len());
            self.missing -= 1;
        }
        self.entries.push(Entry {
            path,
            range: start..start + found.bytes().len(),
            borrowed: offset.is_some(),
            nil: found.is_nil(),
        });
        if self.stop_early && self.missing == 0 {
            Flow::Stop
        } else {
            Flow::Continue
        }
    }

    fn fail(&mut self, _: usize, error: Error) {
        self.error = Some(error);
    }
}

impl<'a> Values<'a> {
    /// The first value of a path, if it has any.
    pub fn first(self, path: usize) -> Option<&'a str> {
        let index = (*self.store.first.get(path)?)?;
        Some(self.text(&self.store.entries[index]))
    }

    /// Every value of a path.
    pub fn all(self, path: usize) -> impl Iterator<Item = &'a str> {
        let entries = self.store.entries.iter();
        entries
            .filter(move |entry| entry.path == path)
            .map(move |entry| self.text(entry))
    }

    /// The values of all the paths, in the order in which they were completed: an element's comes
    /// after any from inside it.
    pub fn iter(self) -> impl ExactSizeIterator<Item = Value<'a>> {
        self.store.entries.iter().map(move |entry| Value {
            path: entry.path,
            text: self.text(entry),
            nil: entry.nil,
        })
    }

    fn text(self, entry: &Entry) -> &'a str {
        let bytes = if entry.borrowed {
            self.input
        } else {
            &self.store.copies
        };
        chars::as_str(&bytes[entry.range.clone()])
    }
}
