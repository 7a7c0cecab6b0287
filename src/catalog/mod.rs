//! Compiled message types: promotions, distinguished fields and envelopes.

pub(crate) mod layout;
mod message_type;

use std::ops::Index;

use ahash::AHashMap;

use crate::context::Schema;
pub(crate) use message_type::{Binding, Envelope, MessageType, type_name};

/// A message type's place in its [`Catalog`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TypeId(pub u32);

/// Every message type of an app.
#[derive(Debug)]
pub(crate) struct Catalog {
    pub schema: Schema,
    types: Vec<MessageType>,
    /// Several types share a name only if pipelines choose between them.
    by_name: AHashMap<Box<[u8]>, Vec<TypeId>>,
}

impl Catalog {
    pub fn new(schema: Schema, types: Vec<MessageType>) -> Catalog {
        let mut catalog = Catalog {
            schema,
            types,
            by_name: AHashMap::new(),
        };
        for (id, kind) in (0..).map(TypeId).zip(&catalog.types) {
            catalog
                .by_name
                .entry(kind.name.as_bytes().into())
                .or_default()
                .push(id);
        }
        catalog
    }

    pub fn types(&self) -> impl Iterator<Item = (TypeId, &MessageType)> + Clone {
        (0..).map(TypeId).zip(&self.types)
    }

    /// The types called `namespace#root`.
    #[inline]
    pub fn named(&self, name: &[u8]) -> &[TypeId] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }
}

impl Index<TypeId> for Catalog {
    type Output = MessageType;

    #[inline]
    fn index(&self, id: TypeId) -> &MessageType {
        &self.types[id.0 as usize]
    }
}
