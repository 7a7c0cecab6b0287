//! A handle to a message's bytes.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use bytes::Bytes;

/// What holds the input that a body is a range of.
#[derive(Clone, Default)]
pub(crate) enum Source<'a> {
    /// The caller chose not to keep the bytes.
    #[default]
    Discarded,
    Slice(&'a [u8]),
    Shared(Cow<'a, Bytes>),
    File(Cow<'a, Arc<File>>),
}

impl Source<'_> {
    #[inline]
    pub fn as_slice(&self) -> Option<&[u8]> {
        match self {
            Source::Slice(slice) => Some(slice),
            Source::Shared(bytes) => Some(bytes),
            Source::Discarded | Source::File(_) => None,
        }
    }

    fn borrowed(&self) -> Source<'_> {
        match self {
            Source::Discarded => Source::Discarded,
            Source::Slice(slice) => Source::Slice(slice),
            Source::Shared(bytes) => Source::Shared(Cow::Borrowed(bytes)),
            Source::File(file) => Source::File(Cow::Borrowed(file)),
        }
    }
}

/// Makes a message's bytes from text of another form, each time that they are read.
pub(crate) trait Render: Send + Sync + RefUnwindSafe {
    /// Gives `out` the bytes for `text`, a piece at a time.
    fn write(&self, text: &[u8], out: &mut dyn FnMut(&[u8]) -> io::Result<()>) -> io::Result<()>;
    fn reader<'a>(&'a self, text: Box<dyn Read + 'a>) -> Box<dyn Read + 'a>;
}

/// A message's bytes: a range of a slice, of shared [`Bytes`] or of a file.
///
/// A record split from an envelope also has the namespace declarations that it inherited. They are
/// put in only as the bytes are read. A flat-file message holds its text, and its XML is made
/// whenever it is read.
///
/// ```
/// let body = sortyard::Body::from("<Ping/>");
/// assert_eq!(body.bytes()?.as_ref(), b"<Ping/>");
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Body<'a> {
    source: Source<'a>,
    range: Range<u64>,
    /// The offset in the source before which `addition` goes.
    seam: u64,
    addition: Cow<'a, str>,
    renderer: Option<Cow<'a, Arc<dyn Render>>>,
}

impl<'a> Body<'a> {
    #[inline]
    pub(crate) fn new(source: Source<'a>, range: Range<u64>) -> Self {
        Body {
            source,
            seam: range.end,
            range,
            addition: Cow::default(),
            renderer: None,
        }
    }

    #[inline]
    pub(crate) fn with_addition(self, seam: u64, addition: &'a str) -> Self {
        if addition.is_empty() {
            self
        } else {
            Body {
                seam,
                addition: addition.into(),
                ..self
            }
        }
    }

    #[inline(always)]
    pub(crate) fn rendered(
        source: Source<'a>,
        range: Range<u64>,
        renderer: Option<&'a Arc<dyn Render>>,
    ) -> Self {
        Body {
            source,
            seam: range.end,
            range,
            addition: Cow::default(),
            renderer: renderer.map(Cow::Borrowed),
        }
    }

    /// The whole of an open file, which must not change while the body is in use.
    pub fn from_file(file: File) -> io::Result<Self> {
        let length = file.metadata()?.len();
        Ok(Body::new(
            Source::File(Cow::Owned(Arc::new(file))),
            0..length,
        ))
    }

    /// The number of bytes. For a flat-file message that takes making its XML, and is 0 if its text
    /// cannot be read.
    pub fn len(&self) -> u64 {
        if self.renderer.is_none() {
            return self.stored_len();
        }
        let mut length = 0;
        let counted = self.render(&mut |piece| {
            length += piece.len() as u64;
            Ok(())
        });
        counted.map_or(0, |()| length)
    }

    /// As [`Body::len`], but for a flat-file message that of its text, which costs nothing.
    pub(crate) fn stored_len(&self) -> u64 {
        self.range.end - self.range.start + self.addition.len() as u64
    }

    /// Whether there are no bytes.
    pub fn is_empty(&self) -> bool {
        self.renderer.is_none() && self.stored_len() == 0
    }

    /// The bytes, if they lie in memory in one piece.
    pub fn as_slice(&self) -> Option<&[u8]> {
        self.in_memory(self.range.clone())
            .filter(|_| self.is_verbatim())
    }

    /// The bytes in one piece, which are copied only if they must be joined or read from a file.
    pub fn bytes(&self) -> io::Result<Cow<'_, [u8]>> {
        if let Some(slice) = self.as_slice() {
            return Ok(slice.into());
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(usize::try_from(self.stored_len()).unwrap_or(usize::MAX))?;
        self.write_to(&mut bytes)?;
        Ok(bytes.into())
    }

    /// Streams the bytes. Reading fails if the body was discarded.
    pub fn reader(&self) -> impl Read + '_ {
        let piece = |range| Piece { body: self, range };
        let stored = piece(self.range.start..self.seam)
            .chain(self.addition.as_bytes())
            .chain(piece(self.seam..self.range.end));
        match &self.renderer {
            None => Reader::Stored(stored),
            Some(renderer) => Reader::Rendered(renderer.reader(Box::new(stored))),
        }
    }

    /// Writes the bytes to `out`, in flat memory.
    pub fn write_to(&self, out: &mut (impl Write + ?Sized)) -> io::Result<()> {
        if self.renderer.is_some() {
            return self.render(&mut |piece| out.write_all(piece));
        }
        match (
            self.in_memory(self.range.start..self.seam),
            self.in_memory(self.seam..self.range.end),
        ) {
            (Some(head), Some(tail)) => [head, self.addition.as_bytes(), tail]
                .iter()
                .try_for_each(|piece| out.write_all(piece)),
            _ => {
                let capacity = self.stored_len().min(64 << 10) as usize;
                io::copy(
                    &mut io::BufReader::with_capacity(capacity, self.reader()),
                    out,
                )
                .map(drop)
            }
        }
    }

    /// A body that borrows nothing. Only a plain slice is copied; `Bytes` and files are shared.
    pub fn to_static(&self) -> Body<'static> {
        let renderer = self.renderer.as_deref().cloned().map(Cow::Owned);
        let source = match &self.source {
            Source::Discarded => Source::Discarded,
            Source::Shared(bytes) => Source::Shared(Cow::Owned(Bytes::clone(bytes))),
            Source::File(file) => Source::File(Cow::Owned(Arc::clone(file))),
            Source::Slice(slice) => {
                let [head, tail] = [self.range.start..self.seam, self.seam..self.range.end]
                    .map(|range| &slice[range.start as usize..range.end as usize]);
                return Body {
                    renderer,
                    ..[head, self.addition.as_bytes(), tail].concat().into()
                };
            }
        };
        Body {
            source,
            range: self.range.clone(),
            seam: self.seam,
            addition: self.addition.to_string().into(),
            renderer,
        }
    }

    /// What holds the bytes, if offsets in the body are offsets in that too.
    pub(crate) fn aligned_source(&self) -> Option<Source<'_>> {
        let aligned = self.range.start == 0 && self.is_verbatim();
        aligned
            .then(|| self.source.borrowed())
            .or(self.as_slice().map(Source::Slice))
    }

    pub(crate) fn is_verbatim(&self) -> bool {
        self.addition.is_empty() && self.renderer.is_none()
    }

    fn render(&self, out: &mut dyn FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        if let (Some(renderer), Some(text)) = (&self.renderer, self.in_memory(self.range.clone())) {
            return renderer.write(text, out);
        }
        let mut piece = [0; 4 << 10];
        if let (Some(renderer), Some(text)) = (
            &self.renderer,
            piece.get_mut(..self.stored_len().try_into().unwrap_or(usize::MAX)),
        ) {
            Piece {
                body: self,
                range: self.range.clone(),
            }
            .read_exact(text)?;
            return renderer.write(text, out);
        }
        let mut reader = self.reader();
        loop {
            match reader.read(&mut piece)? {
                0 => return Ok(()),
                count => out(&piece[..count])?,
            }
        }
    }

    fn in_memory(&self, range: Range<u64>) -> Option<&[u8]> {
        Some(&self.source.as_slice()?[range.start as usize..range.end as usize])
    }
}

#[cfg(feature = "host")]
impl<'a> Body<'a> {
    /// Whether reading it may wait for a disk.
    pub(crate) fn is_in_file(&self) -> bool {
        matches!(self.source, Source::File(_))
    }

    /// A range of a verbatim body, if it has that many bytes.
    pub(crate) fn slice(&self, range: Range<u64>) -> Option<Body<'a>> {
        let start = self.range.start;
        (self.is_verbatim() && range.end <= self.stored_len())
            .then(|| Body::new(self.source.clone(), start + range.start..start + range.end))
    }
}

enum Reader<'a, R> {
    Stored(R),
    Rendered(Box<dyn Read + 'a>),
}

impl<R: Read> Read for Reader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Reader::Stored(reader) => reader.read(buffer),
            Reader::Rendered(reader) => reader.read(buffer),
        }
    }
}

/// Reads one range of a body's source.
struct Piece<'a> {
    body: &'a Body<'a>,
    range: Range<u64>,
}

impl Read for Piece<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.range.end - self.range.start).min(buffer.len() as u64) as usize;
        let count = match (&self.body.source, self.body.in_memory(self.range.clone())) {
            (_, Some(mut slice)) => slice.read(buffer)?,
            (Source::File(_), _) if wanted == 0 => 0,
            (Source::File(file), _) => {
                match read_at(file, &mut buffer[..wanted], self.range.start)? {
                    0 => {
                        return Err(io::Error::new(
                            io::ErrorKind::UnexpectedEof,
                            "the message's file has shrunk",
                        ));
                    }
                    count => count,
                }
            }
            _ => {
                return Err(io::Error::other(
                    "the body was discarded; receive the input with its bodies kept",
                ));
            }
        };
        self.range.start += count as u64;
        Ok(count)
    }
}

/// Reads at an offset, so that threads can share the file.
fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_at(file, buffer, offset);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_read(file, buffer, offset);
}

impl<'a> From<&'a [u8]> for Body<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Body::new(Source::Slice(bytes), 0..bytes.len() as u64)
    }
}

impl<'a> From<&'a str> for Body<'a> {
    fn from(text: &'a str) -> Self {
        text.as_bytes().into()
    }
}

impl From<Bytes> for Body<'_> {
    fn from(bytes: Bytes) -> Self {
        let length = bytes.len() as u64;
        Body::new(Source::Shared(Cow::Owned(bytes)), 0..length)
    }
}

impl From<Vec<u8>> for Body<'_> {
    fn from(bytes: Vec<u8>) -> Self {
        Bytes::from(bytes).into()
    }
}

impl From<String> for Body<'_> {
    fn from(text: String) -> Self {
        Bytes::from(text).into()
    }
}

impl fmt::Debug for Body<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Body({} bytes)", self.len())
    }
}
