//! Adds elements and attributes to an XML file, keeping its encoding and every other byte.

use std::fs;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use roxmltree::Node;

use crate::app::Problem;
use crate::app::xsd::escaped;
use crate::app::xsd::source::{self, Source, file_error, identity};
use crate::xml::{Decoder, Place};

/// Changes to one file, all placed by the file as it was read.
pub(super) struct Splice<'s> {
    source: &'s Source,
    edits: Vec<(Range<usize>, String)>,
}

/// An empty element with attributes, or with `open` its start tag.
pub(super) fn tag(name: &str, attributes: &[(&str, &str)], open: bool) -> String {
    let attributes: String = attributes
        .iter()
        .map(|(name, value)| attribute(name, value))
        .collect();
    format!("<{name}{attributes}{}>", if open { "" } else { " /" })
}

fn attribute(name: &str, value: &str) -> String {
    // BizTalk's paths are full of apostrophes, which its editor leaves as they are.
    let pieces: Vec<String> = value
        .split('\'')
        .map(|piece| escaped(piece, Place::Attribute))
        .collect();
    format!(" {name}=\"{}\"", pieces.join("'"))
}

/// `lines` inside each of `names`, the outermost first. A tab stands for one level of indentation.
pub(super) fn nest(names: &[String], lines: Vec<String>) -> Vec<String> {
    names.iter().rfold(lines, |lines, name| {
        let inner = lines.into_iter().map(|line| format!("\t{line}"));
        [format!("<{name}>")]
            .into_iter()
            .chain(inner)
            .chain([format!("</{name}>")])
            .collect()
    })
}

impl<'s> Splice<'s> {
    pub fn new(source: &'s Source) -> Self {
        Splice {
            source,
            edits: Vec::new(),
        }
    }

    /// The name of an element as the file writes it.
    pub fn name(&self, node: Node) -> &'s str {
        let tag = &self.text()[node.range().start + 1..];
        tag.split(|c: char| c.is_ascii_whitespace() || c == '>' || c == '/')
            .next()
            .unwrap_or(tag)
    }

    pub fn add_attribute(&mut self, node: Node, name: &str, value: &str) {
        let at = node.range().start + 1 + self.name(node).len();
        self.edits.push((at..at, attribute(name, value)));
    }

    /// Puts `lines` in `parent`, after its child `after` or else before all its children.
    pub fn add_children(&mut self, parent: Node, after: Option<Node>, lines: &[String]) {
        let text = self.text();
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let outer = self.indentation(parent);
        let unit = self
            .source
            .root()
            .first_element_child()
            .map(|child| self.indentation(child));
        let unit = unit.filter(|unit| !unit.is_empty()).unwrap_or("  ");
        let added: String = lines
            .iter()
            .map(|line| format!("{newline}{outer}{unit}{}", line.replace('\t', unit)))
            .collect();

        let whole = parent.range();
        let edit = match (after, parent.first_child()) {
            (Some(sibling), _) => (sibling.range().end..sibling.range().end, added),
            (None, Some(first)) => (first.range().start..first.range().start, added),
            (None, None) if text[whole.clone()].ends_with("/>") => {
                let attributes_end = text[..whole.end - 2].trim_end().len();
                (
                    attributes_end..whole.end,
                    format!(">{added}{newline}{outer}</{}>", self.name(parent)),
                )
            }
            (None, None) => {
                let end_tag = text[..whole.end].rfind('<').unwrap_or(whole.end);
                (end_tag..end_tag, format!("{added}{newline}{outer}"))
            }
        };
        self.edits.push(edit);
    }

    /// The file's new bytes, given those that it was read from.
    pub fn apply(mut self, original: &[u8]) -> Result<Vec<u8>, Problem> {
        let encoding = encoding_of(original);
        let mut bytes = original.to_vec();
        let mut text = self.text().to_owned();
        // Decoding may have changed the start of the file, so places are counted back from its end.
        self.edits.sort_by_key(|(range, _)| range.start);
        for (range, new) in self.edits.iter().rev() {
            let [start, end] = [range.start, range.end].map(|at| {
                bytes
                    .len()
                    .saturating_sub(encode(&text[at..], encoding).len())
            });
            bytes.splice(start..end, encode(new, encoding));
            text.replace_range(range.clone(), new);
        }
        let path = self.source.path();
        if source::decode(path, &bytes)? != text {
            return Err(file_error(
                path,
                format!(
                    "the change cannot be written in {}; save the file as UTF-8",
                    encoding.name()
                ),
            ));
        }
        Source::parse(path, text).map(|_| bytes)
    }

    fn indentation(&self, node: Node) -> &'s str {
        let line = self.text()[..node.range().start]
            .rsplit(['\n', '\r'])
            .next()
            .unwrap_or("");
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    fn text(&self) -> &'s str {
        self.source.origin().text()
    }
}

pub(super) fn encoding_of(bytes: &[u8]) -> &'static Encoding {
    let mut decoder = Decoder::new();
    let _ = decoder.push(bytes);
    Encoding::for_label(decoder.encoding().as_bytes()).unwrap_or(UTF_8)
}

pub(super) fn encode(text: &str, encoding: &'static Encoding) -> Vec<u8> {
    match encoding {
        _ if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => encoding.encode(text).0.into_owned(),
    }
}

/// Writes the files in order, each whole or not at all. If one is read-only, none is written.
pub(super) fn save(files: &[(PathBuf, Vec<u8>)]) -> Result<(), Problem> {
    if let Some((path, _)) = files
        .iter()
        .find(|(path, _)| fs::metadata(path).is_ok_and(|it| it.permissions().readonly()))
    {
        return Err(file_error(
            path,
            "this file is read-only, so nothing was changed",
        ));
    }
    let write = |path: &Path, bytes: &[u8]| -> io::Result<()> {
        let Ok(metadata) = fs::metadata(path) else {
            return fs::File::create_new(path)?.write_all(bytes);
        };
        let path = identity(path);
        let mut file = tempfile::NamedTempFile::new_in(path.with_file_name("."))?;
        file.write_all(bytes)?;
        file.as_file().set_permissions(metadata.permissions())?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    files.iter().try_for_each(|(path, bytes)| {
        write(path, bytes)
            .map_err(|error| file_error(path, format!("cannot write this file: {error}")))
    })
}
