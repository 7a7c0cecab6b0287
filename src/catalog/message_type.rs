//! One compiled message type.

use std::sync::Arc;

use super::layout::Layout;
use crate::context::{PropertyId, Role, Schema, Type};
use crate::xml::{Path, Trie};

/// Writes a message type's name: `namespace#root`, or the bare root if it has no namespace.
#[inline]
pub(crate) fn type_name(namespace: &[u8], root: &[u8], name: &mut Vec<u8>) {
    name.clear();
    if !namespace.is_empty() {
        name.extend_from_slice(namespace);
        name.push(b'#');
    }
    name.extend_from_slice(root);
}

/// A kind of document or envelope, with the trie that finds its values.
#[derive(Debug)]
pub(crate) struct MessageType {
    /// The value of `BTS.MessageType`.
    pub name: String,
    /// Where it is declared, for error messages.
    pub origin: String,
    /// The first `read` are taken from a body. The rest are system properties, which are only demoted.
    pub bindings: Vec<Binding>,
    pub read: usize,
    /// Path `i` is that of binding `i`, for those that are read. An envelope's body comes last.
    pub trie: Trie,
    pub envelope: Option<Envelope>,
    /// Its flat form, if its schema gives it one.
    pub layout: Option<Arc<Layout>>,
    /// Why its messages cannot be routed, if they cannot.
    pub unsupported: Option<String>,
}

/// Ties a node of the body to a property or a distinguished field.
#[derive(Clone, Debug)]
pub(crate) struct Binding {
    /// From the root.
    pub path: Path,
    /// A property's id, or for [`Role::Distinguished`] a field's.
    pub id: u32,
    pub role: Role,
    pub kind: Type,
    pub many: bool,
    /// What an empty node stands for. It is known to fit `kind`.
    pub default: Option<String>,
}

/// What makes a message type an envelope.
#[derive(Clone, Debug)]
pub(crate) struct Envelope {
    /// From the root, the element whose children are messages.
    pub body: Path,
}

impl MessageType {
    pub fn new(
        name: String,
        origin: String,
        mut bindings: Vec<Binding>,
        envelope: Option<Envelope>,
        schema: &Schema,
    ) -> MessageType {
        let reserved = |binding: &Binding| binding.property().is_some_and(|id| schema[id].reserved);
        bindings.sort_by_key(reserved);
        let read = bindings.partition_point(|binding| !reserved(binding));
        let mut trie = Trie::new();
        for binding in &bindings[..read] {
            trie.capture(&binding.path);
        }
        if let Some(envelope) = &envelope {
            trie.watch(&envelope.body);
        }
        MessageType {
            name,
            origin,
            bindings,
            read,
            trie,
            envelope,
            unsupported: None,
            layout: None,
        }
    }

    /// The root element's namespace and local name.
    pub fn root(&self) -> (&str, &str) {
        self.name.rsplit_once('#').unwrap_or(("", &self.name))
    }

    /// Whether one of an envelope's own paths may lead into the messages that it holds.
    pub fn reads_into_body(&self) -> bool {
        let Some(Envelope { body }) = &self.envelope else {
            return false;
        };
        self.bindings[..self.read]
            .iter()
            .any(|Binding { path, .. }| {
                let on_the_way = path
                    .steps()
                    .iter()
                    .zip(body.steps())
                    .all(|(a, b)| a.name.local() == b.name.local());
                on_the_way
                    && (path.steps().len() > body.steps().len()
                        || *path.target() == crate::xml::Target::Element)
            })
    }
}

impl Binding {
    pub fn property(&self) -> Option<PropertyId> {
        (self.role != Role::Distinguished).then_some(PropertyId(self.id))
    }

    /// The name of the property or field.
    pub fn key<'s>(&self, schema: &'s Schema) -> &'s str {
        self.property()
            .map_or_else(|| schema.field_name(self.id), |id| schema.key(id))
    }
}
