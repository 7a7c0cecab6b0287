//! XML schemas with BizTalk's annotations, resolved across imports and includes.
//!
//! [`Schemas`] owns the files; everything else is a cheap view into them. A view resolves one level
//! when asked, so a recursive or hugely repetitive schema costs only what is visited. Code that
//! walks a whole tree must bound its own depth and size: `id` tells when it meets a node again.

mod annotations;
mod content;
mod find;
mod instance;
mod model;
mod pattern;
mod sample;
mod set;
mod simple;
pub(crate) mod source;
mod template;
#[cfg(test)]
pub(crate) mod tests;
mod writer;

pub(crate) use annotations::Annotations;
pub(crate) use content::Content;
pub(crate) use find::{Lookup, Selected};
pub(crate) use instance::instance;
pub use instance::sample_instance;
pub(crate) use model::{Attribute, Compositor, Element, Occurs, Particle, Wildcard};
pub(crate) use set::{Schema, Schemas};
pub(crate) use simple::SimpleType;
pub(crate) use template::template;
pub(crate) use writer::escaped;

/// The namespace of XML Schema.
pub(crate) const XS: &str = "http://www.w3.org/2001/XMLSchema";
/// The namespace of BizTalk's annotations.
pub(crate) const BIZTALK: &str = "http://schemas.microsoft.com/BizTalk/2003";
