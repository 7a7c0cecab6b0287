//! An XML file kept together with its tree, and the files that it names.

use std::ffi::OsString;
use std::fmt::Display;
use std::fs;
use std::path::{Component, Path, PathBuf};

use ahash::AHashMap;
use roxmltree::{Document, Node, ParsingOptions};
use xmlparser::{EntityDefinition, Token, Tokenizer};

use crate::app::{Located, Origin, Problem, Severity};
use crate::xml;

const MAX_ENTITY_BYTES: usize = 64 << 20;

self_cell::self_cell!(
    struct Parsed {
        owner: Origin,
        #[covariant]
        dependent: Document,
    }
);

/// A parsed XML file, whose nodes can be pointed at in errors.
pub(crate) struct Source(Parsed);

impl Source {
    pub fn read(path: &Path) -> Result<Source, Problem> {
        Source::parse(path, decode(path, &read(path)?)?)
    }

    /// `text` is already decoded, so whatever encoding it declares is ignored.
    pub fn parse(path: &Path, text: String) -> Result<Source, Problem> {
        Source::of(Origin::file(path, text))
    }

    /// Parses the text of a whole file.
    pub fn of(file: Origin) -> Result<Source, Problem> {
        let parsed = Parsed::try_new(file, |origin| {
            let text = origin.text();
            if most_entity_bytes(text) > MAX_ENTITY_BYTES {
                let message =
                    "this file's entities could expand to over 64 MiB; write their text in place";
                return Err(Problem::new(Severity::Error, message, origin.clone()));
            }
            let options = ParsingOptions {
                allow_dtd: true,
                ..ParsingOptions::default()
            };
            Document::parse_with_options(text, options).map_err(|error| {
                let lines_before = text
                    .split_inclusive('\n')
                    .take(error.pos().row as usize - 1);
                let line = lines_before.map(str::len).sum();
                let column = text[line..]
                    .char_indices()
                    .nth(error.pos().col as usize - 1);
                let at = column.map_or(text.len(), |(offset, _)| line + offset);
                Problem::new(
                    Severity::Error,
                    format!("this file is not well-formed XML: {error}"),
                    origin.at(at..at),
                )
            })
        });
        parsed.map(Source)
    }

    pub fn root(&self) -> Node<'_, '_> {
        self.0.borrow_dependent().root_element()
    }

    pub fn origin(&self) -> &Origin {
        self.0.borrow_owner()
    }

    pub fn path(&self) -> &Path {
        self.origin().path().unwrap_or(Path::new(""))
    }

    /// The name in the start tag of `node`.
    pub fn at(&self, node: Node) -> Origin {
        let range = node.range();
        let tag = &self.origin().text()[range.clone()];
        let name = tag
            .find(|c: char| c.is_ascii_whitespace() || c == '>' || c == '/')
            .unwrap_or(tag.len());
        self.origin().at(range.start..range.start + name)
    }

    /// The value of an attribute, with its place.
    pub fn attribute(&self, node: Node, name: &str) -> Option<Located> {
        let attribute = node.attribute_node(name)?;
        Some(Located::new(
            attribute.value(),
            self.origin().at(attribute.range()),
        ))
    }

    pub fn error(&self, node: Node, message: impl Display) -> Problem {
        Problem::new(Severity::Error, message, self.at(node))
    }
}

/// A bound on the text that the references to a file's own entities stand for.
fn most_entity_bytes(text: &str) -> usize {
    // The parser follows at most this many references for each that the document makes.
    const NESTED: usize = 256;
    let tokens = Tokenizer::from(text).map_while(Result::ok);
    let prolog = tokens.take_while(|token| !matches!(token, Token::ElementStart { .. }));
    let values = prolog.filter_map(|token| match token {
        Token::EntityDeclaration {
            definition: EntityDefinition::EntityValue(value),
            ..
        } => Some(value.as_str()),
        _ => None,
    });
    let (longest, each) = values.fold((0, 1), |(longest, each), value| {
        (
            value.len().max(longest),
            if value.contains('&') { NESTED } else { each },
        )
    });
    let references = memchr::memchr_iter(b'&', text.as_bytes()).count();
    references.saturating_mul(each).saturating_mul(longest)
}

/// An error about a whole file.
pub(crate) fn file_error(path: &Path, message: impl Display) -> Problem {
    Problem::new(Severity::Error, message, Origin::file(path, ""))
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Problem> {
    fs::read(path).map_err(|error| file_error(path, format!("cannot read this file: {error}")))
}

/// The text of an XML file, without its byte order mark.
pub(crate) fn decode(path: &Path, bytes: &[u8]) -> Result<String, Problem> {
    let bytes = xml::to_utf8(bytes).map_err(|error| file_error(path, error))?;
    let text = str::from_utf8(&bytes).map_err(|error| {
        file_error(
            path,
            format!("this file is not UTF-8 and declares no other encoding: {error}"),
        )
    })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Finds files as Windows would: either slash separates, and case matters only if two names differ
/// in nothing else.
#[derive(Default)]
pub(crate) struct Locator {
    /// The names in each folder that has been searched, by their lower case.
    folders: AHashMap<PathBuf, AHashMap<String, OsString>>,
}

impl Locator {
    /// The file at `location`, as written in the file `from`.
    pub fn find(&mut self, from: &Path, location: &str) -> Option<PathBuf> {
        let mut path = from.parent()?.to_owned();
        for part in unescaped(location.trim()).split(['/', '\\']) {
            match part {
                "" | "." => {}
                ".." if matches!(path.components().next_back(), Some(Component::Normal(_))) => {
                    path.pop();
                }
                _ if path.join(part).exists() => path.push(part),
                _ => {
                    let names = self.folders.entry(path.clone()).or_insert_with(|| {
                        let entries = fs::read_dir(path.join(".")).into_iter().flatten().flatten();
                        let mut names: Vec<OsString> =
                            entries.map(|entry| entry.file_name()).collect();
                        names.sort();
                        names
                            .into_iter()
                            .map(|name| (name.to_string_lossy().to_lowercase(), name))
                            .collect()
                    });
                    path.push(names.get(&part.to_lowercase())?);
                }
            }
        }
        path.is_file().then_some(path)
    }
}

/// The path of `file` from the folder of the file `from`, as Windows writes it.
pub(crate) fn windows_path(from: &Path, file: &Path) -> String {
    let [from, to] = [from, file].map(|path| identity(&path.with_file_name(".")));
    let pairs = from.components().zip(to.components());
    let shared = pairs.take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let parts = up
        .chain(to.components().skip(shared))
        .chain(file.components().next_back());
    let parts: Vec<_> = parts
        .map(|part| part.as_os_str().to_string_lossy())
        .collect();
    parts.join("\\")
}

/// Undoes `%20` and the like, by which URLs and project files write spaces and punctuation.
fn unescaped(location: &str) -> String {
    let mut pieces = location.split('%');
    let start = pieces.next().unwrap_or("").to_owned();
    pieces.fold(start, |text, piece| {
        match piece.get(..2).map(|code| u8::from_str_radix(code, 16)) {
            Some(Ok(byte)) if byte.is_ascii() => {
                format!("{text}{}{}", char::from(byte), &piece[2..])
            }
            _ => format!("{text}%{piece}"),
        }
    })
}

/// The same for every way of naming one file.
pub(crate) fn identity(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// A file's name, in a form that equals the [`type_name_key`] of the .NET type named after it.
pub(crate) fn stem_key(path: &Path) -> String {
    letters(&path.file_stem().unwrap_or_default().to_string_lossy())
}

/// The last part of a .NET type name, without the punctuation that stands for a file name's dots and spaces.
pub(crate) fn type_name_key(type_name: &str) -> String {
    letters(type_name.rsplit('.').next().unwrap_or(type_name))
}

fn letters(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}
