//! Records what the scanner reports, and works out the same from a roxmltree tree.
//!
//! The fuzz target shares this file.

use std::collections::BTreeMap;
use std::ops::Range;

use sortyard::xml::{
    EndTag, Error, ErrorKind, Flow, Level, Limits, Position, Scanner, StartTag, Text, Visitor, Want,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Start {
        namespace: String,
        local: String,
        /// Namespace, local name and value.
        attributes: Vec<[String; 3]>,
        depth: usize,
        offset: u64,
    },
    Text(String),
    End {
        depth: usize,
        offset: u64,
    },
}

/// What a visitor wants, as a function of an element's name, so that the tree can follow it too.
#[derive(Clone, Copy, Debug)]
pub enum Interest {
    All,
    RootOnly,
    Mixed(u8),
}

impl Interest {
    /// Whether the element's end, text and children are wanted.
    fn of(self, local: &[u8], depth: usize) -> [bool; 3] {
        match self {
            Self::All => [true; 3],
            Self::RootOnly => [false; 3],
            Self::Mixed(seed) => {
                let bits = local
                    .iter()
                    .fold(seed, |bits, byte| bits.wrapping_mul(31).wrapping_add(*byte));
                [bits & 1 != 0, bits & 2 != 0, bits & 12 != 0 || depth == 1]
            }
        }
    }
}

/// All that one scan gave.
#[derive(Debug, PartialEq)]
pub struct Record {
    pub events: Vec<Event>,
    pub inherited: Vec<BTreeMap<String, String>>,
    pub asides: Vec<Range<u64>>,
    pub positions: Vec<Position>,
    pub result: Result<(), Error>,
}

struct Recorder<'a> {
    xml: &'a [u8],
    interest: Interest,
    record: Record,
    /// What the scanner promised before this chunk.
    settled: u64,
}

fn string(bytes: &[u8]) -> String {
    String::from_utf8(bytes.to_vec()).expect("reported bytes are UTF-8")
}

fn add_text(events: &mut Vec<Event>, piece: &str) {
    match events.last_mut() {
        Some(Event::Text(text)) => text.push_str(piece),
        _ if piece.is_empty() => {}
        _ => events.push(Event::Text(piece.to_owned())),
    }
}

impl Recorder<'_> {
    fn source(&self, range: Range<u64>) -> &[u8] {
        assert!(range.start >= self.settled);
        &self.xml[range.start as usize..range.end as usize]
    }

    fn checked(&self, text: Text<'_>) -> String {
        if let Some(offset) = text.offset() {
            assert_eq!(
                self.source(offset..offset + text.bytes().len() as u64),
                text.bytes()
            );
        }
        text.as_str().to_owned()
    }
}

impl Visitor for Recorder<'_> {
    fn start(&mut self, tag: &StartTag<'_>) -> Want {
        let source = self.source(tag.range());
        assert!(source[1..].starts_with(tag.name()) && source.ends_with(b">"));
        assert_eq!(tag.is_empty(), source.ends_with(b"/>"));
        let colon: &[u8] = if tag.prefix().is_empty() { b"" } else { b":" };
        assert_eq!([tag.prefix(), colon, tag.local()].concat(), tag.name());

        let attributes: Vec<_> = tag
            .attributes()
            .map(|attribute| {
                assert_eq!(self.source(attribute.value_range()), attribute.raw());
                [
                    string(attribute.namespace()),
                    string(attribute.local()),
                    self.checked(attribute.value(&mut String::new())),
                ]
            })
            .collect();
        assert_eq!(tag.has_attributes(), !attributes.is_empty());
        let inherited: BTreeMap<_, _> = tag
            .inherited_namespaces()
            .map(|(prefix, uri)| (string(prefix), string(uri)))
            .collect();
        assert_eq!(inherited.len(), tag.inherited_namespaces().count());

        self.record.inherited.push(inherited);
        self.record.positions.push(tag.position());
        self.record.events.push(Event::Start {
            namespace: string(tag.namespace()),
            local: string(tag.local()),
            attributes,
            depth: tag.depth(),
            offset: tag.range().start,
        });
        let wanted = self.interest.of(tag.local(), tag.depth());
        let wants = [Want::END, Want::TEXT, Want::CHILDREN]
            .into_iter()
            .zip(wanted);
        wants.fold(
            Want::NOTHING,
            |all, (want, wanted)| if wanted { all | want } else { all },
        )
    }

    fn text(&mut self, text: Text<'_>) {
        let piece = self.checked(text);
        assert!(!piece.is_empty());
        add_text(&mut self.record.events, &piece);
    }

    fn end(&mut self, tag: &EndTag<'_>) -> Flow {
        let source = self.source(tag.range());
        assert!(source.is_empty() || (source.starts_with(b"</") && source.ends_with(b">")));
        self.record.positions.push(tag.position());
        self.record.events.push(Event::End {
            depth: tag.depth(),
            offset: tag.range().end,
        });
        Flow::Continue
    }

    fn aside(&mut self, range: Range<u64>) {
        let source = self.source(range.clone());
        assert!(
            (source.starts_with(b"<!--") && source.ends_with(b"-->"))
                || (source.starts_with(b"<?") && source.ends_with(b"?>"))
        );
        self.record.asides.push(range);
    }
}

/// Scans `xml` whole, or in chunks of the given sizes over and over.
pub fn record(scanner: &mut Scanner, xml: &[u8], interest: Interest, sizes: &[usize]) -> Record {
    let record = Record {
        events: vec![],
        inherited: vec![],
        asides: vec![],
        positions: vec![],
        result: Ok(()),
    };
    let mut recorder = Recorder {
        xml,
        interest,
        record,
        settled: 0,
    };
    let result = if sizes.is_empty() {
        scanner.scan(xml, &mut recorder)
    } else {
        scanner.reset();
        let mut rest = xml;
        for &size in sizes.iter().cycle() {
            let (chunk, after) = rest.split_at(size.min(rest.len()));
            rest = after;
            if scanner.push(chunk, &mut recorder).is_err() || rest.is_empty() {
                break;
            }
            recorder.settled = scanner.settled();
        }
        scanner.finish(&mut recorder)
    };
    Record {
        result,
        ..recorder.record
    }
}

/// A scanner at each level, kept from one document to the next as a user would.
pub struct Scanners(Vec<(Level, Scanner)>);

impl Scanners {
    pub fn new(limits: Limits) -> Self {
        Self(
            Level::available()
                .map(|level| (level, Scanner::with_level(limits, level)))
                .collect(),
        )
    }

    /// What every level gives, whole and in each way of chunking. Panics if any differs.
    pub fn agreed(&mut self, xml: &[u8], interest: Interest, chunkings: &[&[usize]]) -> Record {
        let expected = record(&mut self.0[0].1, xml, interest, &[]);
        for (level, scanner) in &mut self.0 {
            for sizes in [&[][..]].iter().chain(chunkings) {
                let found = record(scanner, xml, interest, sizes);
                assert!(
                    found == expected,
                    "{level} in chunks of {sizes:?} differs with {interest:?} on {:?}\nfound {found:?}\nexpected {expected:?}",
                    String::from_utf8_lossy(xml)
                );
            }
        }
        let error = expected.result.as_ref().err().map(Error::position);
        let mut counted = (Position::default(), false);
        for position in expected.positions.iter().chain(&error) {
            assert_eq!(*position, count_up_to(xml, position.offset, &mut counted));
        }
        expected
    }
}

/// Moves a position, and whether it follows a CR, on to `offset`.
fn count_up_to(xml: &[u8], offset: u64, (position, after_cr): &mut (Position, bool)) -> Position {
    let mut bytes = &xml[position.offset as usize..offset as usize];
    if position.offset == 0 {
        bytes = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes);
    }
    for c in String::from_utf8_lossy(bytes).chars() {
        match c {
            '\n' if *after_cr => {}
            '\n' | '\r' => (position.line, position.column) = (position.line + 1, 1),
            _ => position.column += 1,
        }
        *after_cr = c == '\r';
    }
    position.offset = offset;
    *position
}

/// Parts of the messages for faults that roxmltree lets pass.
const MISSED_BY_TREE: &[&str] = &[
    "XML declaration",
    "is not the number of a character",
    "bound to an empty namespace",
    "the prefix `xmlns`",
    "the attribute `xmlns` is given twice",
    "the attribute `xmlns:xml` is given twice",
    "processing instruction",
    "found ':'",
];

/// Whether `text` has something that roxmltree gets wrong.
fn is_misread_by_tree(text: &str) -> bool {
    let before =
        |part: &str, next: &[char]| text.split(part).skip(1).any(|rest| rest.starts_with(next));
    // It takes `p:xmlns` for a declaration, knows the XML declaration only by a plain space, and
    // leaves a lone CR as it is beside a reference.
    before(":xmlns", &['=', ' ', '\t', '\r', '\n'])
        || before("<?xml", &['\t', '\r', '\n'])
        || text.contains("\r&")
        || text
            .split(";\r")
            .skip(1)
            .any(|rest| !rest.starts_with('\n'))
}

/// Panics unless roxmltree gives the same verdict on `xml`, and the same events.
pub fn compare_with_tree(xml: &[u8], interest: Interest, record: &Record) {
    let Ok(text) = str::from_utf8(xml) else {
        return assert!(record.result.is_err(), "accepted bad UTF-8: {xml:?}");
    };
    let options = roxmltree::ParsingOptions {
        allow_dtd: true,
        ..Default::default()
    };
    let is_refused = |kind| {
        record
            .result
            .as_ref()
            .is_err_and(|error| error.kind() == kind)
    };
    // The two read DTDs to different depths, and the W3C suite judges those.
    let hangs_on_dtd =
        text.contains("<!DOCTYPE") && (record.result.is_err() || text.contains("<!NOTATION"));
    if is_refused(ErrorKind::Limit) || hangs_on_dtd || is_misread_by_tree(text) {
        return;
    }
    match (
        &record.result,
        roxmltree::Document::parse_with_options(text, options),
    ) {
        (Ok(()), Ok(tree)) => {
            let mut events = Vec::new();
            let mut inherited = record.inherited.iter();
            visit(
                tree.root_element(),
                1,
                interest,
                &mut events,
                &mut inherited,
            );
            assert_eq!(record.events, events, "on {text:?}");
        }
        (Ok(()), Err(roxmltree::Error::UnknownNamespace(prefix, _))) if prefix == "xml" => {}
        (Ok(()), Err(_)) if text.contains("<!ELEMENT") => {}
        (Ok(()), Err(error)) => panic!("accepted {text:?}, but roxmltree says: {error}"),
        (Err(error), Ok(_)) => {
            let known = MISSED_BY_TREE
                .iter()
                .any(|part| error.message().contains(part));
            assert!(
                known,
                "roxmltree accepts {text:?}, but the scanner says: {error}"
            );
        }
        (Err(_), Err(_)) => {}
    }
}

fn visit<'a>(
    node: roxmltree::Node<'_, '_>,
    depth: usize,
    interest: Interest,
    events: &mut Vec<Event>,
    inherited: &mut impl Iterator<Item = &'a BTreeMap<String, String>>,
) {
    let name = node.tag_name();
    let attributes = node
        .attributes()
        .map(|a| [a.namespace().unwrap_or(""), a.name(), a.value()].map(str::to_owned));
    events.push(Event::Start {
        namespace: name.namespace().unwrap_or("").to_owned(),
        local: name.name().to_owned(),
        attributes: attributes.collect(),
        depth,
        offset: node.range().start as u64,
    });

    // The tree does not say who declared what: all that is reported must be in scope at the parent
    // and here, and what is in scope at both but not reported must be declared again.
    let reported = inherited.next().cloned().unwrap_or_default();
    let scope = |node: roxmltree::Node<'_, '_>| -> Vec<(String, String)> {
        node.namespaces()
            .map(|n| (n.name().unwrap_or("").to_owned(), n.uri().to_owned()))
            .collect()
    };
    let (here, outer) = (scope(node), node.parent().map(scope).unwrap_or_default());
    for binding in reported
        .clone()
        .into_iter()
        .filter(|(prefix, _)| prefix != "xml")
    {
        assert!(
            here.contains(&binding) && outer.contains(&binding),
            "{binding:?} is not inherited"
        );
    }
    for (prefix, _) in outer
        .iter()
        .filter(|(prefix, uri)| !uri.is_empty() && !reported.contains_key(prefix))
    {
        let declaration = if prefix.is_empty() {
            "xmlns".to_owned()
        } else {
            format!("xmlns:{prefix}")
        };
        let tag_end = node
            .first_child()
            .map_or(node.range().end, |child| child.range().start);
        assert!(
            node.document().input_text()[node.range().start..tag_end].contains(&declaration),
            "{prefix} is lost"
        );
    }

    let [end, text, children] = interest.of(name.name().as_bytes(), depth);
    for child in node.children() {
        if child.is_element() && children {
            visit(child, depth + 1, interest, events, inherited);
        } else if child.is_text() && text {
            add_text(events, child.text().unwrap_or(""));
        }
    }
    if end || text || children {
        events.push(Event::End {
            depth,
            offset: node.range().end as u64,
        });
    }
}
