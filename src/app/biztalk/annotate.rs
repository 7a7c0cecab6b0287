//! Writes annotations as BizTalk's schema editor does.

use roxmltree::Node;
use uuid::Uuid;

use super::splice::{Splice, nest, tag};
use crate::app::xsd::source::Source;
use crate::app::xsd::{BIZTALK, Element, Selected, XS};
use crate::xml::{Path, Predicate};

/// The text of a property schema with no properties.
pub(super) fn empty_property_schema(namespace: &str, encoding: &str, newline: &str) -> String {
    let attributes = [
        ("xmlns", namespace),
        ("xmlns:b", BIZTALK),
        ("targetNamespace", namespace),
        ("xmlns:xs", XS),
    ];
    let info = tag("b:schemaInfo", &[("schema_type", "property")], false);
    let mut lines = vec![
        format!("<?xml version=\"1.0\" encoding=\"{encoding}\"?>"),
        tag("xs:schema", &attributes, true),
    ];
    let annotation = nest(&["xs:annotation".into(), "xs:appinfo".into()], vec![info]);
    lines.extend(
        annotation
            .iter()
            .map(|line| format!("  {}", line.replace('\t', "  "))),
    );
    lines.push("</xs:schema>".to_owned());
    lines.join(newline)
}

/// The path of `node` in the form that BizTalk requires, with the positions that `path` gives.
pub(super) fn xpath(root: Element, node: &Selected, path: &Path) -> String {
    let step = |axis: &str, namespace: &str, name: &str| {
        let quote = if namespace.contains('\'') { '"' } else { '\'' };
        format!("/{axis}*[local-name()='{name}' and namespace-uri()={quote}{namespace}{quote}]")
    };
    let mut text = step("", root.namespace(), root.name());
    for (element, written) in node.elements.iter().zip(path.steps()) {
        text += &step("", element.namespace(), element.name());
        if let [Predicate::Position(position)] = written.predicates[..] {
            text += &format!("[position()='{position}']");
        }
    }
    text.extend(
        node.attribute
            .map(|(namespace, name)| step("@", namespace, name)),
    );
    text
}

/// Changes to one schema.
pub(super) struct Annotator<'s> {
    pub splice: Splice<'s>,
    schema: Node<'s, 's>,
    /// The prefixes of XML Schema and of BizTalk's annotations, with their colons.
    xs: &'s str,
    b: String,
}

impl<'s> Annotator<'s> {
    pub fn new(source: &'s Source) -> Self {
        let (mut splice, schema) = (Splice::new(source), source.root());
        let xs = splice.name(schema).trim_end_matches("schema");
        let b = prefix_of(schema, BIZTALK)
            .map(str::to_owned)
            .unwrap_or_else(|| {
                let prefix = free_prefix(
                    schema,
                    ["b".to_owned()]
                        .into_iter()
                        .chain((1..).map(|n| format!("b{n}"))),
                );
                splice.add_attribute(schema, &format!("xmlns:{prefix}"), BIZTALK);
                prefix
            });
        Annotator {
            splice,
            schema,
            xs,
            b: b + ":",
        }
    }

    /// Imports a property schema, and gives the prefix of its namespace.
    pub fn import(&mut self, namespace: &str, location: &str) -> String {
        let prefix =
            prefix_of(self.schema, namespace).filter(|prefix| !is_imported(self.schema, prefix));
        let prefix = prefix.map(str::to_owned).unwrap_or_else(|| {
            let prefix = free_prefix(self.schema, (0..).map(|n| format!("ns{n}")));
            self.splice
                .add_attribute(self.schema, &format!("xmlns:{prefix}"), namespace);
            prefix
        });
        let import = tag(
            &format!("{}namespace", self.b),
            &[
                ("prefix", &prefix),
                ("uri", namespace),
                ("location", location),
            ],
            false,
        );
        self.annotate(self.schema, "imports", vec![import]);
        prefix
    }

    /// Adds a `b:property` with each set of attributes to a root element.
    pub fn promote(&mut self, root: Node, properties: &[[(&str, &str); 2]]) {
        let name = format!("{}property", self.b);
        self.annotate(
            root,
            "properties",
            properties
                .iter()
                .map(|attributes| tag(&name, attributes, false))
                .collect(),
        );
    }

    /// Adds a property of a built-in type to a property schema.
    pub fn declare(&mut self, name: &str, built_in: &str) {
        let Annotator { xs, b, .. } = &*self;
        let info = tag(
            &format!("{b}fieldInfo"),
            &[("propertyGuid", &Uuid::new_v4().to_string())],
            false,
        );
        let mut lines = nest(
            &["element", "annotation", "appinfo"].map(|name| format!("{xs}{name}")),
            vec![info],
        );
        lines[0] = tag(
            &format!("{xs}element"),
            &[("name", name), ("type", &format!("{xs}{built_in}"))],
            true,
        );
        self.splice
            .add_children(self.schema, self.schema.last_element_child(), &lines);
    }

    /// Puts `lines` in `xs:annotation/xs:appinfo/b:{holder}` of `owner`, adding what is missing of that.
    fn annotate(&mut self, owner: Node, holder: &str, lines: Vec<String>) {
        let wanted = [(XS, "annotation"), (XS, "appinfo"), (BIZTALK, holder)];
        let (mut parents, mut found) = (vec![owner], 0);
        for name in wanted {
            let children: Vec<Node> = parents
                .iter()
                .flat_map(Node::children)
                .filter(|node| node.has_tag_name(name))
                .collect();
            if children.is_empty() {
                break;
            }
            (parents, found) = (children, found + 1);
        }
        let names = [
            format!("{}annotation", self.xs),
            format!("{}appinfo", self.xs),
            format!("{}{holder}", self.b),
        ];
        let parent = parents[0];
        // An annotation comes first in its owner, though after a schema's imports.
        let is_link = |node: &Node| {
            ["import", "include", "redefine"]
                .iter()
                .any(|name| node.has_tag_name((XS, *name)))
        };
        let after = if found == 0 {
            parent.children().rfind(is_link)
        } else {
            parent.last_element_child()
        };
        self.splice
            .add_children(parent, after, &nest(&names[found..], lines));
    }
}

fn prefix_of<'s>(schema: Node<'s, 's>, namespace: &str) -> Option<&'s str> {
    schema
        .namespaces()
        .filter(|binding| binding.uri() == namespace)
        .find_map(|binding| binding.name())
}

fn is_imported(schema: Node, prefix: &str) -> bool {
    schema.descendants().any(|node| {
        node.has_tag_name((BIZTALK, "namespace")) && node.attribute("prefix") == Some(prefix)
    })
}

fn free_prefix(schema: Node, mut endless: impl Iterator<Item = String>) -> String {
    let is_bound = |prefix: &str| {
        schema
            .descendants()
            .any(|node| node.lookup_namespace_uri(Some(prefix)).is_some())
    };
    endless
        .find(|prefix| !is_bound(prefix) && !is_imported(schema, prefix))
        .unwrap_or_default()
}
