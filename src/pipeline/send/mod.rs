//! The way out: demotion, wrapping, and new messages made from old ones.

mod assemble;
mod demote;
mod edit;
mod flat;
mod passes;
mod template;
mod wrap;

use std::sync::OnceLock;

use crate::Error;
use crate::catalog::{Catalog, TypeId};
use crate::xml::Limits;
pub(crate) use assemble::{Assembler, SendFormat};
use demote::Demotion;
pub(crate) use edit::{Change, Draft};
pub(crate) use flat::FlatSchemas;
pub(crate) use template::Template;

/// What the way out needs to know of one message type.
pub(crate) struct Outgoing {
    /// Compiled on first use, since most types of a large app are never sent.
    demotion: OnceLock<Demotion>,
    /// An envelope's outgoing form.
    template: Option<Template>,
}

impl Outgoing {
    pub fn new(template: Option<Template>) -> Outgoing {
        Outgoing {
            demotion: OnceLock::new(),
            template,
        }
    }
}

/// An app's message types, as the way out sees them.
#[derive(Clone, Copy)]
pub(crate) struct Sender<'a> {
    pub catalog: &'a Catalog,
    /// In the catalog's order.
    pub outgoing: &'a [Outgoing],
    pub limits: Limits,
    /// Finds the type that a user means by a name.
    pub find: &'a dyn Fn(&str) -> Result<TypeId, Error>,
}
