//! Reading the XML that BizTalk's tools write, where what is unset may be absent, empty or nil.

use std::str::FromStr;

use roxmltree::{Document, Node};

use super::Notes;
use crate::app::xsd::source::Source;
use crate::app::{Located, Origin, Problem};

/// An element of a binding file, pipeline or orchestration.
#[derive(Clone, Copy)]
pub(super) struct Tag<'a> {
    pub source: &'a Source,
    pub node: Node<'a, 'a>,
}

impl<'a> Tag<'a> {
    pub fn root(source: &'a Source) -> Self {
        Tag {
            source,
            node: source.root(),
        }
    }

    pub fn origin(self) -> Origin {
        self.source.at(self.node)
    }

    pub fn children(self, name: &'a str) -> impl Iterator<Item = Tag<'a>> {
        self.node
            .children()
            .filter(move |node| node.has_tag_name(name))
            .map(move |node| Tag { node, ..self })
    }

    pub fn descendants(self, name: &'a str) -> impl Iterator<Item = Tag<'a>> {
        self.node
            .descendants()
            .filter(move |node| node.has_tag_name(name))
            .map(move |node| Tag { node, ..self })
    }

    pub fn child(self, name: &'a str) -> Option<Tag<'a>> {
        self.children(name).next()
    }

    /// The elements called `item` in the child called `list`.
    pub fn list(self, list: &'a str, item: &'a str) -> impl Iterator<Item = Tag<'a>> {
        self.children(list)
            .flat_map(move |list| list.children(item))
    }

    /// The `Name` attribute; empty if there is none.
    pub fn name(self) -> &'a str {
        self.node.attribute("Name").unwrap_or("")
    }

    /// The `Name` of the child `child`, which refers to something.
    pub fn reference(self, child: &'a str) -> Option<Located> {
        self.source
            .attribute(self.child(child)?.node, "Name")
            .filter(|name| !name.is_empty())
    }

    /// The trimmed text of a child, unless it is blank.
    pub fn text(self, child: &'a str) -> Option<Located> {
        let child = self.child(child)?;
        Some(Located::new(text(child.node), child.origin()))
            .filter(|text: &Located| !text.is_empty())
    }

    pub fn flag(self, child: &'a str, notes: &mut Notes) -> Option<bool> {
        flag(&self.text(child)?, notes)
    }

    pub fn number<T: FromStr>(self, child: &'a str, notes: &mut Notes) -> Option<T> {
        number(&self.text(child)?, notes)
    }

    /// Reads the document that this element holds, as escaped text or as children.
    pub fn embedded<T>(self, read: impl FnOnce(Node) -> T) -> Result<Option<T>, Problem> {
        embedded(self.node, read).map_err(|error| {
            let name = self.node.tag_name().name();
            self.source.error(
                self.node,
                format!("the XML inside <{name}> is not well-formed: {error}"),
            )
        })
    }
}

pub(super) fn embedded<T>(
    holder: Node,
    read: impl FnOnce(Node) -> T,
) -> Result<Option<T>, roxmltree::Error> {
    if holder.first_element_child().is_some() {
        return Ok(Some(read(holder)));
    }
    // It is text already, so the encoding that it declares means nothing.
    match text(holder).trim_start_matches('\u{feff}') {
        "" => Ok(None),
        text => Ok(Some(read(Document::parse(text)?.root()))),
    }
}

/// The text of an element, trimmed.
pub(super) fn text(node: Node) -> String {
    let text: String = node
        .children()
        .filter(Node::is_text)
        .filter_map(|piece| piece.text())
        .collect();
    text.trim().to_owned()
}

/// A truth value as .NET or COM writes it.
pub(super) fn flag(text: &Located, notes: &mut Notes) -> Option<bool> {
    let value = match text.to_ascii_lowercase().as_str() {
        "true" | "1" | "-1" => Ok(true),
        "false" | "0" => Ok(false),
        _ => Err(text.error(format!(
            "`{text}` is neither true nor false, so the default is used"
        ))),
    };
    notes.tolerate(value)
}

pub(super) fn number<T: FromStr>(text: &Located, notes: &mut Notes) -> Option<T> {
    let invalid = |_| {
        text.error(format!(
            "`{text}` is not a number in range, so the default is used"
        ))
    };
    notes.tolerate(text.parse().map_err(invalid))
}

/// The settings of an adapter or a pipeline component.
#[derive(Clone, Default)]
pub(super) struct Settings(Vec<(String, Located)>);

impl Settings {
    /// Sets a value, in place of any earlier one.
    pub fn set(&mut self, name: &str, value: Located) {
        self.0.push((name.to_owned(), value));
    }

    /// Sets a value for each child of `bag`, such as `<FileMask vt="8">*.xml</FileMask>`.
    pub fn set_all(&mut self, bag: Node, at: &Origin) {
        for setting in bag.children().filter(Node::is_element) {
            self.set(
                setting.tag_name().name(),
                Located::new(text(setting), at.clone()),
            );
        }
    }

    /// A value, unless it is blank.
    pub fn get(&self, name: &str) -> Option<&Located> {
        let (_, value) = self
            .0
            .iter()
            .rfind(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(value).filter(|value| !value.is_empty())
    }

    pub fn flag(&self, name: &str, notes: &mut Notes) -> Option<bool> {
        flag(self.get(name)?, notes)
    }

    pub fn number<T: FromStr>(&self, name: &str, notes: &mut Notes) -> Option<T> {
        number(self.get(name)?, notes)
    }
}
