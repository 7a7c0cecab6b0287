//! The slow, obvious twin: paths evaluated on a roxmltree document.

use roxmltree::{Attribute, Document, Node};
use sortyard::xml::{NameTest, Path, Predicate, Step, Target};

/// An element or a text node, or one attribute of an element.
#[derive(Clone, Copy)]
pub struct Selected<'a> {
    pub node: Node<'a, 'a>,
    pub attribute: Option<Attribute<'a, 'a>>,
}

impl Selected<'_> {
    pub fn value(&self) -> String {
        match self.attribute {
            Some(attribute) => attribute.value().to_owned(),
            None => {
                let texts = self.node.descendants().filter(Node::is_text);
                texts.filter_map(|node| node.text()).collect()
            }
        }
    }
}

/// What the path selects, in document order.
pub fn select<'a>(path: &Path, document: &'a Document<'a>) -> Vec<Selected<'a>> {
    let mut nodes = vec![match path.is_absolute() {
        true => document.root(),
        false => document.root_element(),
    }];
    for step in path.steps() {
        let parents = widen(nodes, step.descendant);
        nodes = parents.iter().flat_map(|&p| children(p, step)).collect();
    }
    let mut selected = Vec::new();
    for node in widen(nodes, path.has_deep_target()) {
        let mut add = |node, attribute| selected.push(Selected { node, attribute });
        match path.target() {
            Target::Element => add(node, None),
            Target::Attribute(name) => attributes(node, name).for_each(|a| add(node, Some(a))),
            Target::Text => {
                // roxmltree makes a node of an empty CDATA section; XPath does not.
                let has_text = |child: &Node| child.is_text() && child.text() != Some("");
                node.children().filter(has_text).for_each(|t| add(t, None));
            }
        }
    }
    selected.sort_by_key(|found| found.node.id().get());
    selected
}

pub fn values(path: &Path, document: &Document<'_>) -> Vec<String> {
    select(path, document).iter().map(Selected::value).collect()
}

/// All that a document says, one line a node, as it should be after setting `path` to `value`.
pub fn outline(document: &Document<'_>, set: Option<(&Path, &str)>) -> Vec<String> {
    let selected = set.map_or(Vec::new(), |(path, _)| select(path, document));
    let mut lines = Vec::new();
    describe(
        document.root(),
        &selected,
        set.map_or("", |s| s.1),
        &mut lines,
    );
    lines
}

fn describe(node: Node<'_, '_>, selected: &[Selected<'_>], value: &str, lines: &mut Vec<String>) {
    let is_set = |attribute: Option<Attribute>| {
        (selected.iter()).any(|s| s.node == node && s.attribute == attribute)
    };
    let text = |text: &str| (!text.is_empty()).then(|| format!("text {text:?}"));
    if node.is_text() {
        lines.extend(text(if is_set(None) {
            value
        } else {
            node.text().unwrap()
        }));
        return;
    }
    let name = (node.node_type(), node.tag_name(), node.pi());
    let comment = node.text().filter(|_| node.is_comment());
    lines.push(format!("{name:?} {comment:?}"));
    for attribute in node.attributes() {
        let now = if is_set(Some(attribute)) {
            value
        } else {
            attribute.value()
        };
        let name = (attribute.namespace(), attribute.name());
        let nil = name == (Some("http://www.w3.org/2001/XMLSchema-instance"), "nil");
        let cleared = nil && is_set(None) && matches!(now.trim_ascii(), "true" | "1");
        lines.push(format!(
            "@{name:?} {:?}",
            if cleared { "false" } else { now }
        ));
    }
    if is_set(None) {
        lines.extend(text(value));
    } else {
        for child in node.children() {
            describe(child, selected, value, lines);
        }
    }
    lines.push("end".to_owned());
}

fn widen<'a>(mut nodes: Vec<Node<'a, 'a>>, descendants: bool) -> Vec<Node<'a, 'a>> {
    if descendants {
        nodes = nodes.iter().flat_map(Node::descendants).collect();
        nodes.sort_by_key(|node| node.id().get());
        nodes.dedup();
    }
    nodes
}

fn children<'a>(parent: Node<'a, 'a>, step: &Step) -> Vec<Node<'a, 'a>> {
    let named = |child: &Node| {
        let name = child.tag_name();
        child.is_element() && (step.name).matches(name.namespace().unwrap_or(""), name.name())
    };
    let mut nodes: Vec<Node> = parent.children().filter(named).collect();
    for predicate in &step.predicates {
        match predicate {
            Predicate::Position(n) => {
                nodes = Vec::from_iter(nodes.get(n.get() as usize - 1).copied())
            }
            Predicate::Attribute(name, value) => nodes.retain(|&node| {
                attributes(node, name).any(|a| value.as_ref().is_none_or(|v| v == a.value()))
            }),
        }
    }
    nodes
}

fn attributes<'a>(node: Node<'a, 'a>, name: &NameTest) -> impl Iterator<Item = Attribute<'a, 'a>> {
    node.attributes()
        .filter(|a| name.matches(a.namespace().unwrap_or(""), a.name()))
}
