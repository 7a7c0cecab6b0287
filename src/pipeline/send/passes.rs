//! Reads and rewrites a message's body, wherever its bytes are, in flat memory.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Write};

use super::Sender;
use crate::catalog::{TypeId, type_name};
use crate::context::{Body, Context, system};
use crate::pipeline::spool::Spool;
use crate::xml::{
    self, Decoder, Editor, EndTag, Flow, Found, Output, Plan, Prolog, Scanner, Sink, StartTag,
    StreamError, Text, Trie, Visitor, Walk, Want, scan_stream,
};
use crate::{Error, ErrorKind};

/// A body up to this long is read in one piece, and a longer one in pieces of this size.
const PIECE: usize = 128 << 10;

thread_local! {
    /// Making an editor costs more than editing a small message.
    static EDITOR: Cell<Option<Box<Editor>>> = const { Cell::new(None) };
}

/// What a survey learns besides values.
pub(super) struct Surveyed {
    /// The value of `BTS.MessageType`.
    pub name: String,
    pub kind: Option<TypeId>,
    /// Whether the body is in another encoding than UTF-8, or says so.
    pub foreign: bool,
}

impl<'a> Sender<'a> {
    /// Copies `body` to `out`, changed by `plan`. Returns how many nodes got a value.
    pub(super) fn rewrite<'t>(
        &self,
        body: &Body<'_>,
        plan: &mut impl Plan<'t>,
        prolog: Prolog<'_>,
        out: &mut Output<'_>,
    ) -> Result<u64, Error> {
        let spare = EDITOR
            .take()
            .filter(|editor| *editor.limits() == self.limits);
        let mut editor = spare.unwrap_or_else(|| Box::new(Editor::new(self.limits)));
        let changes = if body.stored_len() <= PIECE as u64 {
            editor.edit_whole(&body.bytes()?, plan, prolog, out)
        } else {
            editor.edit(buffered(body), plan, prolog, out)
        };
        EDITOR.set(Some(editor));
        Ok(changes?)
    }

    /// Checks `body`, and gives `each` the values of the paths that `trie` picks for its type.
    pub(super) fn survey(
        &self,
        body: &Body<'_>,
        context: &Context<'_>,
        mut trie: impl FnMut(TypeId) -> Option<&'a Trie>,
        each: impl FnMut(TypeId, usize, &Found<'_>) -> Result<(), Error>,
    ) -> Result<Surveyed, Error> {
        let mut name = Vec::new();
        let mut survey = Survey {
            walk: Walk::new(self.limits.value),
            root: |tag: &StartTag<'_>| {
                type_name(tag.namespace(), tag.local(), &mut name);
                self.type_named(&name, context)
                    .map(|kind| (kind, trie(kind)))
            },
            trie: None,
            findings: Findings {
                each,
                kind: None,
                error: None,
            },
        };
        let mut decoder = Decoder::new();
        let scanned = scan_stream(
            buffered(body),
            &mut decoder,
            &mut Scanner::new(self.limits),
            &mut survey,
        );
        let Findings { kind, error, .. } = survey.findings;
        error.map_or(scanned.map_err(Error::from), Err)?;
        let name = crate::pipeline::checked_str(&name).to_owned();
        Ok(Surveyed {
            name,
            kind,
            foreign: decoder.is_rewritten(),
        })
    }

    /// The type called `name`. Among several, it is the one that `XMLNORM.DocumentSpecName` names,
    /// or else the first that has the most of its properties in the context.
    #[inline]
    pub(super) fn type_named(&self, name: &[u8], context: &Context<'_>) -> Option<TypeId> {
        let candidates = self.catalog.named(name);
        if let [] | [_] = candidates {
            return candidates.first().copied();
        }
        let spec = context
            .get(system::DOCUMENT_SPEC_NAME)
            .and_then(|value| value.as_str());
        let named = spec
            .and_then(|spec| self.type_of_spec(spec).ok())
            .filter(|id| candidates.contains(id));
        let present = |id: &TypeId| {
            let properties = self.catalog[*id]
                .bindings
                .iter()
                .filter_map(|binding| binding.property());
            properties
                .filter(|&property| context.get(property).is_some())
                .count()
        };
        named.or_else(|| candidates.iter().copied().rev().max_by_key(present))
    }

    /// The type that a context names, perhaps as .NET does, with its assembly after a comma.
    pub(super) fn type_of_spec(&self, spec: &str) -> Result<TypeId, Error> {
        (self.find)(spec.trim()).or_else(|error| match spec.split_once(',') {
            Some((name, _assembly)) => (self.find)(name.trim()),
            None => Err(error),
        })
    }
}

fn buffered<'b>(body: &'b Body<'_>) -> Box<dyn BufRead + 'b> {
    match body.as_slice() {
        Some(slice) => Box::new(slice),
        None => Box::new(BufReader::with_capacity(
            body.stored_len().clamp(1, PIECE as u64) as usize,
            body.reader(),
        )),
    }
}

/// A body of what `write` writes: in memory if it is short, else in a temporary file.
pub(super) fn spooled(
    write: impl FnOnce(&mut Output<'_>) -> Result<(), Error>,
) -> Result<Body<'static>, Error> {
    let mut sink = Spooling {
        spool: Spool::default(),
        length: 0,
    };
    write(&mut Output::new(&mut sink, xml::Charset::UTF_8))?;
    sink.flush()?;
    Ok(Body::new(sink.spool.source(), 0..sink.length).to_static())
}

struct Spooling {
    spool: Spool,
    length: u64,
}

impl Write for Spooling {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.length += bytes.len() as u64;
        self.spool.push(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.spool.flush()
    }
}

struct Survey<'t, R, E> {
    walk: Walk,
    root: R,
    trie: Option<&'t Trie>,
    findings: Findings<E>,
}

struct Findings<E> {
    each: E,
    kind: Option<TypeId>,
    error: Option<Error>,
}

impl<'t, R, E> Visitor for Survey<'t, R, E>
where
    R: FnMut(&StartTag<'_>) -> Option<(TypeId, Option<&'t Trie>)>,
    Findings<E>: Sink,
{
    fn start(&mut self, tag: &StartTag<'_>) -> Want {
        if tag.depth() == 1
            && let Some((kind, trie)) = (self.root)(tag)
        {
            (self.findings.kind, self.trie) = (Some(kind), trie);
        }
        self.trie.map_or(Want::NOTHING, |trie| {
            self.walk.start(trie, tag, &mut self.findings)
        })
    }

    fn text(&mut self, text: Text<'_>) {
        self.walk.text(text);
    }

    fn end(&mut self, tag: &EndTag<'_>) -> Flow {
        self.trie.map_or(Flow::Continue, |trie| {
            self.walk.end(trie, tag, &mut self.findings)
        })
    }
}

impl<E: FnMut(TypeId, usize, &Found<'_>) -> Result<(), Error>> Sink for Findings<E> {
    fn value(&mut self, path: usize, found: &Found<'_>) -> Flow {
        let error = self
            .kind
            .and_then(|kind| (self.each)(kind, path, found).err());
        self.error = error.map(|error| error.at(found.position()));
        if self.error.is_some() {
            Flow::Stop
        } else {
            Flow::Continue
        }
    }

    fn fail(&mut self, _: usize, error: xml::Error) {
        self.error = Some(error.into());
    }
}

impl From<StreamError> for Error {
    fn from(error: StreamError) -> Error {
        match error {
            StreamError::Xml(error) => error.into(),
            StreamError::Read(_) | StreamError::Write(_) => Error::new(ErrorKind::Io, error),
            StreamError::Character { .. } | StreamError::Unmappable { .. } => {
                Error::new(ErrorKind::BadValue, error)
            }
        }
    }
}
