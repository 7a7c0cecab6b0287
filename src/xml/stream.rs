//! What reading a document from a stream, and writing one, have in common.

use std::fmt;
use std::io::{self, BufRead};

use super::{Decoder, Error, Flow, Scanner, Visitor};

/// Why a document could not be read from a stream, or written to one.
#[derive(Debug)]
#[non_exhaustive]
pub enum StreamError {
    /// The document is at fault.
    Xml(Error),
    /// The input could not be read.
    Read(io::Error),
    /// The output could not be written.
    Write(io::Error),
    /// A value to be written holds a character that XML does not allow, even as a reference.
    Character {
        /// The character.
        character: char,
        /// What the value is, or where it was to go.
        value: String,
    },
    /// The output's character set lacks a character, in a place where XML allows no reference.
    Unmappable {
        /// The character.
        character: char,
        /// The name of the character set.
        charset: &'static str,
        /// The kind of place, such as "a comment".
        place: &'static str,
    },
}

impl From<Error> for StreamError {
    fn from(error: Error) -> StreamError {
        StreamError::Xml(error)
    }
}

impl fmt::Display for StreamError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            StreamError::Xml(error) => error.fmt(f),
            StreamError::Read(error) => write!(f, "cannot read the document: {error}"),
            StreamError::Write(error) => write!(f, "cannot write the output: {error}"),
            StreamError::Character { character, value } => write!(
                f,
                "{value} holds the character U+{:04X}, which XML does not allow",
                u32::from(*character)
            ),
            StreamError::Unmappable {
                character,
                charset,
                place,
            } => write!(
                f,
                "{charset} has no `{character}` (U+{:04X}), and {place} cannot hold a character \
                 reference; write UTF-8 instead",
                u32::from(*character)
            ),
        }
    }
}

impl std::error::Error for StreamError {}

/// The most that is decoded at once, so that a huge slice costs no more memory than a file.
const CHUNK: usize = 256 << 10;

/// Scans a whole document in any encoding.
pub(crate) fn scan_stream(
    input: impl BufRead,
    decoder: &mut Decoder,
    scanner: &mut Scanner,
    visitor: &mut impl Visitor,
) -> Result<(), StreamError> {
    scanner.reset();
    decode_chunks(input, decoder, |chunk| Ok(scanner.push(chunk, visitor)?))?;
    Ok(scanner.finish(visitor)?)
}

/// Gives `each` the input as UTF-8, a chunk at a time, until it ends or `each` says to stop.
pub(super) fn decode_chunks(
    mut input: impl BufRead,
    decoder: &mut Decoder,
    mut each: impl FnMut(&[u8]) -> Result<Flow, StreamError>,
) -> Result<(), StreamError> {
    decoder.reset();
    loop {
        let chunk = match input.fill_buf() {
            Ok([]) => return each(decoder.finish()?).map(drop),
            Ok(chunk) => &chunk[..chunk.len().min(CHUNK)],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(StreamError::Read(error)),
        };
        let (length, flow) = (chunk.len(), each(decoder.push(chunk)?)?);
        input.consume(length);
        if flow == Flow::Stop {
            return Ok(());
        }
    }
}
