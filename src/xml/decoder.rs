//! Decides a document's encoding and brings it to UTF-8 for the scanner.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::{DecoderResult, Encoding, UTF_8};

use super::declaration::{self, Declaration};
use super::position::Cursor;
use super::vector::Vectors;
use super::{Error, ErrorKind, Level, chars};

/// How far into a document the end of its XML declaration is looked for.
const LONGEST_DECLARATION: usize = 4096;

/// Brings a document to UTF-8, in chunks of any size.
///
/// The encoding is that of the byte order mark, else the one declared, else UTF-8; nothing is
/// guessed. `utf-16` declared on 8-bit bytes, as .NET writes it, means UTF-8.
///
/// UTF-8 that does not declare itself otherwise passes through untouched and unchecked, since the
/// scanner checks it. Anything else is rewritten, with no byte order mark and with its declaration
/// corrected. Bytes that are not valid in their encoding are an error, never U+FFFD.
///
/// ```
/// let mut decoder = sortyard::xml::Decoder::new();
/// let mut utf8 = decoder.push(b"<?xml version='1.0' encoding='latin1'?><C>\xC5")?.to_vec();
/// utf8.extend(decoder.push(b"re</C>")?);
/// utf8.extend(decoder.finish()?);
/// assert_eq!(utf8, "<?xml version='1.0' encoding='UTF-8'?><C>Åre</C>".as_bytes());
/// # Ok::<(), sortyard::xml::Error>(())
/// ```
#[derive(Default)]
pub struct Decoder {
    state: State,
    /// The first bytes, while they are too few to decide on.
    head: Vec<u8>,
    out: Vec<u8>,
}

#[derive(Default)]
enum State {
    #[default]
    Undecided,
    Untouched,
    Rewriting(Rewriter),
}

impl Decoder {
    /// A decoder at the start of a document.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes it ready for another document, keeping its buffers.
    pub fn reset(&mut self) {
        self.state = State::Undecided;
        self.head.clear();
    }

    /// Makes it ready for text that is not XML, and is known to be in `encoding`.
    pub(crate) fn reset_to(&mut self, encoding: &'static Encoding) {
        self.reset();
        self.state = if encoding == UTF_8 {
            State::Untouched
        } else {
            State::Rewriting(Rewriter {
                corrected: true,
                named_in: "the schema's `codepage`",
                ..Rewriter::new(encoding, &mut self.out)
            })
        };
    }

    /// The UTF-8 for the next chunk. The first bytes are held back until the encoding is known.
    ///
    /// All that comes before a bad byte is returned; the call after that gives the error.
    #[inline]
    pub fn push<'a>(&'a mut self, chunk: &'a [u8]) -> Result<&'a [u8], Error> {
        self.decode(chunk, false)
    }

    /// Ends the document, and returns whatever was held back.
    pub fn finish(&mut self) -> Result<&[u8], Error> {
        self.decode(&[], true)
    }

    /// Whether the output differs from the input. Settled once any output has been returned.
    pub fn is_rewritten(&self) -> bool {
        matches!(self.state, State::Rewriting(_))
    }

    /// The name of the document's own encoding. Settled once any output has been returned.
    pub fn encoding(&self) -> &'static str {
        match &self.state {
            State::Rewriting(rewriter) => rewriter.decoder.encoding().name(),
            _ => UTF_8.name(),
        }
    }

    fn decode<'a>(&'a mut self, mut chunk: &'a [u8], last: bool) -> Result<&'a [u8], Error> {
        if let State::Undecided = self.state {
            let held = !self.head.is_empty();
            if held {
                self.head.extend_from_slice(chunk);
            }
            match decide(if held { &self.head } else { chunk }, last)? {
                Verdict::Wait if held => return Ok(&[]),
                Verdict::Wait => {
                    self.head.extend_from_slice(chunk);
                    return Ok(&[]);
                }
                Verdict::Untouched => self.state = State::Untouched,
                Verdict::Rewrite(encoding) => {
                    self.state = State::Rewriting(Rewriter::new(encoding, &mut self.out))
                }
            }
            if held {
                chunk = &self.head;
            }
        }
        match &mut self.state {
            State::Rewriting(rewriter) => rewriter.rewrite(chunk, last, &mut self.out),
            _ => Ok(chunk),
        }
    }
}

/// A whole document as UTF-8, by the rules of [`Decoder`]. Borrows if it already is.
pub fn to_utf8(bytes: &[u8]) -> Result<Cow<'_, [u8]>, Error> {
    let mut buffer = Vec::new();
    Ok(if rewrite_whole(bytes, &mut buffer)? {
        Cow::Owned(buffer)
    } else {
        Cow::Borrowed(bytes)
    })
}

/// As [`to_utf8`], but a document that must be rewritten goes to `buffer`, replacing what it held.
#[inline]
pub fn to_utf8_in<'a>(bytes: &'a [u8], buffer: &'a mut Vec<u8>) -> Result<&'a [u8], Error> {
    Ok(if rewrite_whole(bytes, buffer)? {
        buffer
    } else {
        bytes
    })
}

/// Returns whether there was anything to rewrite.
fn rewrite_whole(bytes: &[u8], out: &mut Vec<u8>) -> Result<bool, Error> {
    let Verdict::Rewrite(encoding) = decide(bytes, true)? else {
        return Ok(false);
    };
    Rewriter::new(encoding, out).rewrite(bytes, true, out)?;
    Ok(true)
}

enum Verdict {
    Wait,
    Untouched,
    Rewrite(&'static Encoding),
}

#[inline]
fn decide(head: &[u8], last: bool) -> Result<Verdict, Error> {
    let is_utf8 = |label: Range<usize>| matches!(&head[label], b"UTF-8" | b"utf-8");
    match declaration::usual(head) {
        Some(usual) if usual.label.clone().is_none_or(is_utf8) => Ok(Verdict::Untouched),
        _ => decide_slowly(head, last),
    }
}

fn decide_slowly(head: &[u8], last: bool) -> Result<Verdict, Error> {
    let bom = match Encoding::for_bom(head) {
        Some((encoding, _)) if encoding != UTF_8 => return Ok(Verdict::Rewrite(encoding)),
        Some((_, len)) => len,
        None if head.len() < chars::BOM.len() && !last => return Ok(Verdict::Wait),
        None => 0,
    };
    let text = &head[bom..];
    let label = match find_label(text, last)? {
        Label::Wait => return Ok(Verdict::Wait),
        Label::Absent => return Ok(Verdict::Untouched),
        Label::At(label) => label,
    };
    match Encoding::for_label_no_replacement(&text[label.clone()]) {
        Some(encoding) if encoding == UTF_8 => Ok(Verdict::Untouched),
        _ if bom > 0 => Ok(Verdict::Rewrite(UTF_8)),
        Some(encoding) => Ok(Verdict::Rewrite(encoding.output_encoding())),
        None => {
            let mut cursor = Cursor::default();
            cursor.advance(&text[..label.start], None);
            let message = format!(
                "the encoding `{}` is not supported; save the file as UTF-8",
                chars::as_str(&text[label])
            );
            Err(Error::new(ErrorKind::Unsupported, message, cursor.position))
        }
    }
}

enum Label {
    Wait,
    /// Or the declaration is ill-formed, which is for the scanner to say.
    Absent,
    At(Range<usize>),
}

fn find_label(text: &[u8], last: bool) -> Result<Label, Error> {
    let undecided = if last { Label::Absent } else { Label::Wait };
    match declaration::begins(text) {
        None => return Ok(undecided),
        Some(false) => return Ok(Label::Absent),
        Some(true) => {}
    }
    match memchr::memchr(b'>', &text[..text.len().min(LONGEST_DECLARATION)]) {
        Some(end) => Ok(Declaration::parse(&text[..=end])
            .and_then(|found| found.label)
            .map_or(Label::Absent, Label::At)),
        None if text.len() < LONGEST_DECLARATION => Ok(undecided),
        None => {
            let message =
                format!("the XML declaration does not end within {LONGEST_DECLARATION} bytes");
            Err(Error::new(
                ErrorKind::Limit,
                message,
                Cursor::default().position,
            ))
        }
    }
}

/// Decodes into a buffer that the caller keeps for it from one chunk to the next.
struct Rewriter {
    decoder: encoding_rs::Decoder,
    /// The declaration has been dealt with, so the buffer's contents have been handed out.
    corrected: bool,
    /// At the start of the buffer.
    cursor: Cursor,
    /// A bad byte follows what is in the buffer.
    malformed: bool,
    /// Where a user would name another encoding.
    named_in: &'static str,
    ended: bool,
}

impl Rewriter {
    fn new(encoding: &'static Encoding, out: &mut Vec<u8>) -> Self {
        out.clear();
        let decoder = encoding.new_decoder_with_bom_removal();
        Self {
            decoder,
            corrected: false,
            cursor: Cursor::default(),
            malformed: false,
            named_in: "the XML declaration",
            ended: false,
        }
    }

    fn rewrite<'a>(
        &mut self,
        chunk: &[u8],
        last: bool,
        out: &'a mut Vec<u8>,
    ) -> Result<&'a [u8], Error> {
        if self.malformed {
            return Err(self.bad_bytes(out));
        }
        if self.corrected {
            self.cursor.advance(out, Vectors::new(Level::best()));
            out.clear();
        }
        if !self.ended {
            self.append(chunk, last, out);
            self.ended = last;
        }
        if !self.corrected {
            match find_label(out, last || self.malformed)? {
                Label::Wait => return Ok(&[]),
                Label::Absent => {}
                Label::At(label) => drop(out.splice(label, *b"UTF-8")),
            }
            self.corrected = true;
        }
        if self.malformed && last {
            Err(self.bad_bytes(out))
        } else {
            Ok(out)
        }
    }

    fn append(&mut self, mut chunk: &[u8], last: bool, out: &mut Vec<u8>) {
        if self.decoder.encoding().is_single_byte() && chunk.is_ascii() {
            // Many systems declare ASCII or Latin-1 for bytes that need only a copy.
            return out.extend_from_slice(chunk);
        }
        loop {
            // Room for the usual case; the worst is three times as much, and takes more rounds.
            let start = out.len();
            out.resize(start + chunk.len() + 16, 0);
            let (result, read, written) =
                self.decoder
                    .decode_to_utf8_without_replacement(chunk, &mut out[start..], last);
            out.truncate(start + written);
            chunk = &chunk[read..];
            if result != DecoderResult::OutputFull {
                self.malformed = result != DecoderResult::InputEmpty;
                return;
            }
        }
    }

    fn bad_bytes(&self, before: &[u8]) -> Error {
        let mut cursor = self.cursor;
        cursor.advance(before, None);
        let name = self.decoder.encoding().name();
        let message = format!(
            "the bytes here are not valid {name}; save the file as UTF-8, or name its true encoding in {}",
            self.named_in
        );
        Error::new(ErrorKind::IllFormed, message, cursor.position)
    }
}
