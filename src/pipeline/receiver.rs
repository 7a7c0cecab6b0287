//! A compiled receive pipeline, and how it finds a message's type.

use ahash::AHashMap;

use super::flat::FlatFormats;
use crate::catalog::{Catalog, TypeId};
use crate::context::nearest;
use crate::{Error, ErrorKind};

/// How a receive location reads its input.
#[derive(Debug, Default)]
pub(crate) struct Receiver {
    pub format: Format,
    pub mode: Mode,
    /// The types that the pipeline lists, by name. They win over others of the same name.
    pub listed: AHashMap<Box<[u8]>, TypeId>,
    /// Whether it lists documents, and so accepts no type that it does not list.
    pub closed: bool,
    /// The envelopes that it lists, outermost first.
    pub envelopes: Vec<TypeId>,
    /// Why it cannot be used, if it cannot.
    pub unsupported: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) enum Format {
    #[default]
    Xml,
    PassThrough,
    Flat(FlatFormats),
}

/// The settings that a starting context may override.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mode {
    pub recoverable: bool,
    pub trusted: bool,
    pub allow_unknown: bool,
    /// Takes an envelope's promotions but leaves it in one piece.
    pub unsplit: bool,
}

impl Receiver {
    /// The accepted type called `name`, for a message inside the envelope `outer`.
    #[inline]
    pub fn find(&self, catalog: &Catalog, name: &[u8], outer: Option<TypeId>) -> Option<TypeId> {
        let rank = |id| self.envelopes.iter().position(|&listed| listed == id);
        if let Some(&id) = self.listed.get(name) {
            let in_order = rank(id).is_none() || rank(id) >= outer.and_then(rank);
            return in_order.then_some(id);
        }
        match *catalog.named(name) {
            [id] if !self.closed
                && (self.envelopes.is_empty() || catalog[id].envelope.is_none()) =>
            {
                Some(id)
            }
            _ => None,
        }
    }

    /// Whether `id` is the header of some flat file that it takes.
    pub fn has_header(&self, id: TypeId) -> bool {
        matches!(&self.format, Format::Flat(formats) if formats.headers().any(|header| header == id))
    }

    /// Whether [`Receiver::find`] failed because it could not choose between types.
    pub fn is_ambiguous(&self, catalog: &Catalog, name: &[u8]) -> bool {
        !self.closed && catalog.named(name).len() > 1
    }

    /// Says why [`Receiver::find`] found nothing.
    #[cold]
    pub fn unknown(&self, catalog: &Catalog, name: &str) -> Error {
        let message = match catalog.named(name.as_bytes()) {
            _ if self.listed.contains_key(name.as_bytes()) => {
                format!(
                    "the envelope {name} is nested in another order than this port's pipeline lists"
                )
            }
            same if self.is_ambiguous(catalog, name.as_bytes()) => {
                let origins: Vec<&str> =
                    same.iter().map(|&id| catalog[id].origin.as_str()).collect();
                format!(
                    "the type {name} is declared in {}; list one in this port's pipeline",
                    origins.join(" and ")
                )
            }
            [_, ..] => {
                format!("the type {name} is not among those that this port's pipeline lists")
            }
            [] => match nearest_type(catalog, name) {
                Some(known) => {
                    format!("unknown message type {name}; the nearest known type is {known}")
                }
                None => format!(
                    "unknown message type {name}; declare it with [[message]], or set `allow_unknown = true` at the top of the app file"
                ),
            },
        };
        Error::new(ErrorKind::UnknownType, message)
    }
}

/// Prefers the same root in another namespace, then a misspelt root, then any type.
fn nearest_type<'c>(catalog: &'c Catalog, name: &str) -> Option<&'c str> {
    let (namespace, root) = name.rsplit_once('#').unwrap_or(("", name));
    let roots = catalog.types().map(|(_, kind)| kind.root().1);
    let root = roots
        .clone()
        .find(|&known| known == root)
        .or_else(|| nearest(root, roots));
    // Unlike an edit distance, this stays cheap however long the sender's namespace is.
    let shared = |other: &str| {
        namespace
            .bytes()
            .zip(other.bytes())
            .take_while(|(a, b)| a == b)
            .count()
    };
    let kinds = catalog
        .types()
        .map(|(_, kind)| kind)
        .filter(|kind| root.is_none_or(|root| kind.root().1 == root));
    kinds
        .min_by_key(|kind| std::cmp::Reverse(shared(kind.root().0)))
        .map(|kind| kind.name.as_str())
}
