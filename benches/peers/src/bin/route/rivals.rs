//! Each peer finding the wanted values, in the fastest way found for it.
//!
//! They are told each message's paths beforehand and, but for roxmltree, compare names as written,
//! so they neither work out a type nor resolve a prefix. Each reads its message to the end.

use peers::pugixml;
use quick_xml::XmlVersion;
use quick_xml::events::Event;
use simdxml::XmlIndex;
use simdxml::index::TagType;

use crate::workload::{Message, Name, PATHS, Workload};

/// Goes once through a workload, and checks what it finds.
pub type Job<'a> = Box<dyn FnMut() + 'a>;

/// Walks pugixml's tree from child to child.
pub fn pugixml(workload: &Workload) -> Job<'_> {
    with_pugixml(workload, pugixml::Path::new, pugixml::Document::select)
}

pub fn pugixml_xpath(workload: &Workload) -> Job<'_> {
    with_pugixml(workload, pugixml::Query::new, pugixml::Document::evaluate)
}

fn with_pugixml<'a, P: 'a>(
    workload: &'a Workload,
    compile: impl Fn(&[String]) -> P,
    select: impl for<'d> Fn(&'d pugixml::Document, &P) -> Option<&'d [u8]> + 'a,
) -> Job<'a> {
    let paths = Compiled::<Vec<_>>::new(workload, |message| {
        message.written.iter().map(|path| compile(path)).collect()
    });
    let mut document = pugixml::Document::default();
    Box::new(move || {
        for (message, paths) in paths.iter() {
            assert!(document.load(message.xml.as_bytes()));
            for (path, value) in paths.iter().zip(&message.values) {
                assert_eq!(select(&document, path), Some(value.as_bytes()));
            }
        }
    })
}

/// Something made once for each distinct list of paths, as a user would.
struct Compiled<'a, T>(Vec<(&'a Message, usize)>, Vec<T>);

impl<'a, T> Compiled<'a, T> {
    fn new(workload: &'a Workload, compile: impl Fn(&'a Message) -> T) -> Self {
        let mut distinct: Vec<&Message> = Vec::new();
        let index = |message: &'a Message| {
            let known = distinct
                .iter()
                .position(|known| known.written == message.written);
            let index = known.unwrap_or(distinct.len());
            distinct.extend(known.is_none().then_some(message));
            (message, index)
        };
        let messages = workload.messages().map(index).collect();
        Self(messages, distinct.into_iter().map(compile).collect())
    }

    fn iter(&self) -> impl Iterator<Item = (&'a Message, &T)> {
        self.0
            .iter()
            .map(|&(message, index)| (message, &self.1[index]))
    }
}

/// Those of the `live` paths, as bits, whose step at `depth` is `name`.
fn following(paths: &[Vec<String>], live: u8, depth: usize, is_name: impl Fn(&str) -> bool) -> u8 {
    bits(live)
        .filter(|&n| paths[n].get(depth).is_some_and(|step| is_name(step)))
        .fold(0, |all, n| all | 1 << n)
}

fn bits(set: u8) -> impl Iterator<Item = usize> {
    (0..PATHS).filter(move |n| set >> n & 1 != 0)
}

pub fn quick_xml(workload: &Workload) -> Job<'_> {
    let paths = Compiled::new(workload, |message| &message.written);
    let mut open: Vec<u8> = Vec::new();
    let mut text = String::new();
    Box::new(move || {
        for (message, paths) in paths.iter() {
            let mut reader = quick_xml::Reader::from_str(&message.xml);
            let mut found = 0;
            loop {
                let (tag, empty) = match reader.read_event().unwrap() {
                    Event::Start(tag) => (tag, false),
                    Event::Empty(tag) => (tag, true),
                    Event::End(_) => {
                        open.pop();
                        continue;
                    }
                    Event::Eof => break,
                    _ => continue,
                };
                let depth = open.len();
                let mut live = match open.last() {
                    None => (1 << paths.len()) - 1,
                    Some(&live) => following(paths, live, depth - 1, |step| step == tag.name().0),
                };
                let mut wants_text = None;
                for n in bits(live) {
                    match paths[n].get(depth).map(|step| step.strip_prefix('@')) {
                        Some(None) => continue,
                        Some(Some(name)) => {
                            if let Some(attribute) = tag.try_get_attribute(name).unwrap() {
                                assert_eq!(
                                    attribute.normalized_value(XmlVersion::Implicit1_0).unwrap(),
                                    message.values[n]
                                );
                                found += 1;
                            }
                        }
                        None => wants_text = Some(n),
                    }
                    live ^= 1 << n;
                }
                if let Some(n) = wants_text {
                    text.clear();
                    text += &quick_xml::escape::unescape(
                        &reader.read_text(tag.name()).unwrap().into_inner(),
                    )
                    .unwrap();
                    assert_eq!(text, message.values[n]);
                    found += 1;
                } else if !empty && live == 0 {
                    reader.read_to_end(tag.name()).unwrap();
                } else if !empty {
                    open.push(live);
                }
            }
            assert_eq!(found, paths.len());
        }
    })
}

/// One pass over simdxml's index. Its lazy parse is not used: that drops the ancestors by which a
/// path is told from others that end alike.
pub fn simdxml(workload: &Workload) -> Job<'_> {
    let paths = Compiled::new(workload, |message| &message.written);
    Box::new(move || {
        for (message, paths) in paths.iter() {
            let index = simdxml::parse(message.xml.as_bytes()).unwrap();
            let mut open = [0; 256];
            let mut found = 0;
            for tag in 0..index.tag_count() {
                if !matches!(index.tag_type(tag), TagType::Open | TagType::SelfClose) {
                    continue;
                }
                let depth = usize::from(index.depth(tag));
                open[depth] = match depth {
                    0 => (1 << paths.len()) - 1,
                    _ => following(paths, open[depth - 1], depth - 1, |step| {
                        index.tag_name_eq(tag, step)
                    }),
                };
                for n in bits(open[depth]) {
                    let value = match paths[n].get(depth) {
                        Some(step) => step
                            .strip_prefix('@')
                            .and_then(|name| index.get_attribute(tag, name)),
                        None => index.direct_text_first(tag),
                    };
                    if let Some(value) = value {
                        assert_eq!(XmlIndex::decode_entities(value), message.values[n]);
                        found += 1;
                    }
                }
                if found == paths.len() {
                    break;
                }
            }
            assert_eq!(found, paths.len());
        }
    })
}

pub fn roxmltree(workload: &Workload) -> Job<'_> {
    fn select<'a>(node: roxmltree::Node<'a, '_>, path: &[Name]) -> Option<&'a str> {
        let Some(((namespace, local), rest)) = path.split_first() else {
            return node.text();
        };
        if let Some(name) = local.strip_prefix('@') {
            return node.attribute(name);
        }
        let named = |child: &roxmltree::Node<'_, '_>| {
            child.tag_name().name() == local
                && child.tag_name().namespace().unwrap_or("") == namespace
        };
        node.children()
            .filter(named)
            .find_map(|child| select(child, rest))
    }
    Box::new(move || {
        for app in &workload.apps {
            for message in &app.messages {
                let tree = crate::workload::parse(&message.xml);
                for (path, value) in app.types[message.kind].paths.iter().zip(&message.values) {
                    assert_eq!(select(tree.root_element(), path), Some(value.as_str()));
                }
            }
        }
    })
}
