//! Gets and sets values by path in a document of any size.

mod get;
mod spill;

use std::io::{self, BufRead, Read, Write};
use std::str::FromStr;

use encoding_rs::Encoding;

use self::get::{Getter, Printer};
use super::declaration::{self, Declaration};
use super::edit::{Charset, Editor, Output, Place, Prolog, Set, escape};
use super::path::Function;
use super::stream::scan_stream;
use super::{Decoder, Limits, Path, PathError, Scanner, StreamError, Trie};

/// A [`Path`], alone or inside `count()` or `string()`, ready to run on documents of any size.
///
/// The input is a slice or any buffered reader, in any encoding. It is read once, and checked to
/// its end.
///
/// ```
/// use sortyard::xml::XPath;
///
/// let xml = "<Cart><Item qty='1'>A</Item><!-- gift --><Item qty='2'>B</Item></Cart>".as_bytes();
/// assert_eq!("Item".parse::<XPath>()?.get(xml)?, ["A", "B"]);
/// assert_eq!("count(//@qty)".parse::<XPath>()?.get(xml)?, ["2"]);
///
/// let mut changed = Vec::new();
/// "Item[@qty='2']".parse::<XPath>()?.set(xml, "R&D", &mut changed)?;
/// assert_eq!(changed, b"<Cart><Item qty='1'>A</Item><!-- gift --><Item qty='2'>R&amp;D</Item></Cart>");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct XPath {
    path: Path,
    function: Option<Function>,
    trie: Trie,
    limits: Limits,
}

impl XPath {
    /// Reads an expression. `namespaces` gives the URI of a prefix.
    pub fn parse<'n>(
        text: &str,
        namespaces: impl Fn(&str) -> Option<&'n str>,
    ) -> Result<XPath, PathError> {
        let (function, path) = Function::parse(text, &namespaces)?;
        Ok(XPath {
            function,
            ..XPath::from(path)
        })
    }

    /// Sets the limits that documents are held to.
    pub fn with_limits(self, limits: Limits) -> XPath {
        XPath { limits, ..self }
    }

    /// The path, unless it is inside a function.
    pub fn as_path(&self) -> Option<&Path> {
        self.function.is_none().then_some(&self.path)
    }

    /// The value of each node selected, in document order; for a function, its one result.
    pub fn get(&self, input: impl BufRead) -> Result<Vec<String>, StreamError> {
        let mut list = List::default();
        self.run(input, &mut list)?;
        Ok(list.values)
    }

    /// Writes what [`get`](Self::get) would return, as UTF-8 with `terminator` after each value,
    /// in flat memory. Returns how many nodes the path selects.
    ///
    /// Values are written as they are found, so some may be written before an error, and the last
    /// of those may be cut short.
    pub fn print(
        &self,
        input: impl BufRead,
        terminator: u8,
        out: impl Write,
    ) -> Result<u64, StreamError> {
        self.run(input, &mut Terminated { out, terminator })
    }

    /// Copies the document to `out` with `value` as the text of each node that the path selects,
    /// in flat memory, and returns how many there were. A function around the path is ignored.
    ///
    /// An element loses whatever it held, and is no longer `xsi:nil`. No node is created. All other
    /// bytes, and the encoding, stay as they are. After an error the output is incomplete.
    pub fn set(
        &self,
        mut input: impl BufRead,
        value: &str,
        mut out: impl Write,
    ) -> Result<u64, StreamError> {
        // Refused before any output, and even if nothing is selected.
        escape(value, Place::Content, &mut Vec::new()).map_err(|character| {
            let value = format!("the value for {}", self.path);
            StreamError::Character { character, value }
        })?;
        let mut head = Vec::new();
        let read = input.by_ref().take(16 << 10).read_to_end(&mut head);
        read.map_err(StreamError::Read)?;
        let original = Original::of(&head)?;
        let (prolog, mut output) = match &original {
            None => (Prolog::Keep, Output::new(&mut out, Charset::UTF_8)),
            Some(original) => (
                Prolog::Restore(&original.head),
                Output::new(&mut out, original.charset).with_values_in(original.declared),
            ),
        };
        let values = [value];
        let plan = &mut Set::new(&self.path, &self.trie, &values);
        Editor::new(self.limits).edit(head.chain(input), plan, prolog, &mut output)
    }

    fn run(&self, input: impl BufRead, printer: &mut impl Printer) -> Result<u64, StreamError> {
        let most = match self.function {
            None => u64::MAX,
            Some(Function::String) => 1,
            Some(Function::Count) => 0,
        };
        let mut scanner = Scanner::new(self.limits);
        scanner.hear_anywhere(self.trie.anywhere());
        let mut getter = Getter::new(&self.trie, most, printer);
        let scanned = scan_stream(input, &mut Decoder::new(), &mut scanner, &mut getter);
        if scanned.is_err() {
            getter.break_off();
        }
        let count = getter.count;
        getter.error.map(StreamError::Write).map_or(scanned, Err)?;
        let ended = match self.function {
            Some(Function::Count) => printer
                .piece(count.to_string().as_bytes())
                .and_then(|()| printer.end_value()),
            Some(Function::String) if count == 0 => printer.end_value(),
            _ => Ok(()),
        };
        ended.map(|()| count).map_err(StreamError::Write)
    }
}

impl From<Path> for XPath {
    fn from(path: Path) -> XPath {
        let mut trie = Trie::new();
        trie.capture(&path);
        XPath {
            path,
            function: None,
            trie,
            limits: Limits::default(),
        }
    }
}

impl FromStr for XPath {
    type Err = PathError;

    fn from_str(text: &str) -> Result<XPath, PathError> {
        XPath::parse(text, |_| None)
    }
}

/// What the decoder changes in a document that it rewrites, so that it can be put back.
struct Original {
    /// The byte order mark and the declaration, whichever it has.
    head: String,
    charset: Charset,
    /// Narrower than `charset` where the label is ISO-8859-1 or US-ASCII.
    declared: Charset,
}

impl Original {
    fn of(bytes: &[u8]) -> Result<Option<Original>, StreamError> {
        let mut decoder = Decoder::new();
        decoder.push(bytes)?;
        let encoding = Encoding::for_label(decoder.encoding().as_bytes());
        let encoding = encoding.filter(|_| decoder.is_rewritten());
        // A document in ISO-2022-JP, which cannot be written, comes out as UTF-8 and says so.
        let Some((encoding, charset)) = encoding.and_then(|e| Some((e, Charset::of(e)?))) else {
            return Ok(None);
        };
        let text = encoding.decode_without_bom_handling(bytes).0;
        let unmarked = text.strip_prefix('\u{feff}').unwrap_or(&text);
        let declares = declaration::begins(unmarked.as_bytes()) == Some(true);
        let end = unmarked
            .find('>')
            .filter(|_| declares)
            .map_or(0, |at| at + 1);
        let label = Declaration::parse(&unmarked.as_bytes()[..end]).and_then(|own| own.label);
        let declared = label.and_then(|label| unmarked[label].parse().ok());
        Ok(Some(Original {
            head: text[..text.len() - unmarked.len() + end].to_owned(),
            charset,
            declared: declared
                .filter(|_| !charset.is_unicode())
                .unwrap_or(charset),
        }))
    }
}

struct Terminated<W> {
    out: W,
    terminator: u8,
}

impl<W: Write> Printer for Terminated<W> {
    #[inline]
    fn piece(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.out.write_all(bytes)
    }

    #[inline]
    fn end_value(&mut self) -> io::Result<()> {
        self.out.write_all(&[self.terminator])
    }
}

#[derive(Default)]
struct List {
    values: Vec<String>,
    next: Vec<u8>,
}

impl Printer for List {
    fn piece(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.next.write_all(bytes)
    }

    fn end_value(&mut self) -> io::Result<()> {
        let value = String::from_utf8(std::mem::take(&mut self.next));
        self.values.push(value.map_err(io::Error::other)?);
        Ok(())
    }
}
