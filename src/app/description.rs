//! An app and its message types.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::{
    Activation, Convoy, Definition, Hosting, Located, Problem, ReceivePort, SendGroup, SendPort,
};
use crate::context::Property;
use crate::xml::Limits;

/// All that an app file or a BizTalk project says, unchecked. `Router::new` compiles it.
///
/// It is also the builder: whatever a file can say, code can set here.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct App {
    /// The folder at which relative addresses start.
    pub folder: PathBuf,
    /// The prefixes that roots and paths use.
    pub namespaces: BTreeMap<String, String>,
    /// The property schema. A promoted name that is not listed is a string.
    pub properties: Vec<Located<Property>>,
    /// The message types.
    pub messages: Vec<MessageType>,
    /// The ways in.
    pub receive_ports: Vec<ReceivePort>,
    /// The ways out, each with its subscription.
    pub send_ports: Vec<SendPort>,
    /// Subscriptions that deliver to several send ports.
    pub send_groups: Vec<SendGroup>,
    /// The activating receives of imported orchestrations.
    pub activations: Vec<Activation>,
    /// Subscribers that gather related messages into one envelope.
    pub convoys: Vec<Convoy>,
    /// The orchestrations written in Rust, as their registry declares them.
    pub orchestrations: Vec<Definition>,
    /// Routes a message of unknown type on `BTS.MessageType` and port properties, instead of failing it.
    pub allow_unknown: bool,
    /// As a receive pipeline's `trusted`, for all of them.
    pub trusted: bool,
    /// The IANA zone of datetimes that name none; UTC by default.
    pub timezone: Option<Located>,
    /// The most characters in a promoted string; 256 by default.
    pub max_promoted: Option<usize>,
    /// How deep a filter may nest; 64 by default.
    pub max_filter_nesting: Option<usize>,
    /// How many orchestration steps in a row a message may lead to; 100 by default.
    pub max_hops: Option<u32>,
    /// Bounds on what a document may hold.
    pub limits: Limits,
    /// What only a host uses.
    pub hosting: Hosting,
    /// What loading found doubtful or unsupported, apart from what ports list themselves.
    pub notes: Vec<Problem>,
}

impl App {
    /// An app with nothing in it.
    pub fn new() -> App {
        App::default()
    }

    /// Binds a prefix for use in roots and paths.
    pub fn namespace(mut self, prefix: impl Into<String>, uri: impl Into<String>) -> App {
        self.namespaces.insert(prefix.into(), uri.into());
        self
    }

    /// Declares a property.
    pub fn property(mut self, property: Property) -> App {
        self.properties.push(property.into());
        self
    }

    /// Adds a message type.
    pub fn message(mut self, message: MessageType) -> App {
        self.messages.push(message);
        self
    }

    /// Adds a receive port.
    pub fn receive(mut self, port: ReceivePort) -> App {
        self.receive_ports.push(port);
        self
    }

    /// Adds a send port.
    pub fn send(mut self, port: SendPort) -> App {
        self.send_ports.push(port);
        self
    }

    /// Adds a convoy.
    pub fn convoy(mut self, convoy: Convoy) -> App {
        self.convoys.push(convoy);
        self
    }

    /// How many steps in a row may lead to a message.
    pub(crate) fn hop_limit(&self) -> u32 {
        self.max_hops.unwrap_or(100)
    }

    /// The activations of imported orchestrations whose place nothing has taken.
    pub fn unimplemented(&self) -> impl Iterator<Item = &Activation> {
        let convoys = self.convoys.iter().map(|convoy| convoy.name.as_str());
        let names = convoys.chain(self.orchestrations.iter().map(Definition::name));
        let names: BTreeSet<_> = names.collect();
        (self.activations.iter()).filter(move |it| !names.contains(it.orchestration.as_str()))
    }
}

/// A kind of document or envelope, known by its root element.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MessageType {
    /// The root, as `prefix:Name`, `namespace#Name` or, with no namespace, `Name`.
    pub root: Located,
    /// A name that tells this type from another with the same root. Pipelines may use it in place
    /// of the root.
    pub name: Option<String>,
    /// The nodes whose values route.
    pub promotions: Vec<Promotion>,
    /// The distinguished fields.
    pub fields: Vec<Field>,
    /// For an envelope, the path of the element whose children are messages.
    pub body: Option<Located>,
    /// For an envelope, the XML of its outgoing form.
    pub template: Option<Located>,
    /// Its flat form, if it comes from a flat-file schema.
    pub(crate) flat: Option<super::flat::FlatForm>,
    /// Promotions that it needs and lacks. With any, every message of this type fails.
    pub unsupported: Vec<Problem>,
}

impl MessageType {
    /// A document with nothing promoted.
    pub fn new(root: impl Into<Located>) -> MessageType {
        MessageType {
            root: root.into(),
            ..MessageType::default()
        }
    }

    /// Promotes the node at `path` to `property`.
    pub fn promote(
        mut self,
        property: impl Into<Located>,
        path: impl Into<Located>,
    ) -> MessageType {
        self.promotions.push(Promotion {
            property: property.into(),
            field: Field::new(path),
        });
        self
    }

    /// Makes the node at `path` a distinguished field.
    pub fn distinguish(mut self, path: impl Into<Located>) -> MessageType {
        self.fields.push(Field::new(path));
        self
    }

    /// Makes this an envelope: each child of the element at `path` is a message.
    pub fn body(self, path: impl Into<Located>) -> MessageType {
        MessageType {
            body: Some(path.into()),
            ..self
        }
    }
}

/// A node of a message that gives a property its value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Promotion {
    /// The property, named as in a filter.
    pub property: Located,
    /// The node.
    pub field: Field,
}

/// A node of a message whose value goes into the context.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Field {
    /// Its path.
    pub path: Located,
    /// The value that it has when it is empty.
    pub default: Option<String>,
    /// What a distinguished field is read as, if not as the names in its path.
    pub name: Option<String>,
    /// Whether an envelope's schema puts it after the body.
    pub after_body: bool,
}

impl Field {
    /// The node at `path`, with no default.
    pub fn new(path: impl Into<Located>) -> Field {
        Field {
            path: path.into(),
            ..Field::default()
        }
    }
}
