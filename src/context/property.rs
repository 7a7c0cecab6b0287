//! The definition of one property.

use serde::Deserialize;

use super::Type;

/// A property's place in its [`Schema`](super::Schema). Ids are dense and start at zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PropertyId(pub(crate) u32);

impl PropertyId {
    /// The id as a place in an array with an item for each property.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a property belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Base {
    /// It stands for a node of the body.
    #[default]
    Data,
    /// It belongs to the message as a whole, and code or a port may be its only source.
    Context,
    /// It belongs to one part of a message, and never routes.
    Part,
}

/// A named, typed value that a context can hold. Its namespace and name identify it.
///
/// ```
/// use sortyard::context::{Property, Type};
///
/// let sku = Property::new("Sku", Type::String).many();
/// assert!(sku.many);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Property {
    /// The property schema's target namespace; empty for a property of the app file.
    pub namespace: String,
    /// The name within that namespace.
    pub name: String,
    /// The .NET namespace by which filters know it: `BTS` for `BTS.MessageType`.
    pub qualifier: Option<String>,
    /// The type of its values.
    pub kind: Type,
    /// Whether a message may hold several values.
    pub many: bool,
    /// What it belongs to.
    pub base: Base,
    /// A sensitive property can be written but not promoted, and no report shows its value.
    pub sensitive: bool,
    /// Set by the engine or a port, so never taken from a body, where a sender could forge it.
    pub(crate) reserved: bool,
}

impl Property {
    /// A single-valued property with no namespace.
    pub fn new(name: impl Into<String>, kind: Type) -> Self {
        Property {
            namespace: String::new(),
            name: name.into(),
            qualifier: None,
            kind,
            many: false,
            base: Base::Data,
            sensitive: false,
            reserved: false,
        }
    }

    /// Lets a message hold several values.
    pub fn many(self) -> Self {
        Property { many: true, ..self }
    }

    /// Sets what the property belongs to.
    pub fn base(self, base: Base) -> Self {
        Property { base, ..self }
    }

    /// Hides the property's values from reports.
    pub fn sensitive(self) -> Self {
        Property {
            sensitive: true,
            ..self
        }
    }

    /// `namespace#name`, which is never ambiguous.
    pub fn full_name(&self) -> String {
        format!("{}#{}", self.namespace, self.name)
    }

    /// Why the property cannot be promoted, if it cannot.
    pub(crate) fn unpromotable(&self) -> Option<&'static str> {
        if self.sensitive {
            Some("it is sensitive, and promoted values are shown to operators")
        } else if self.base == Base::Part {
            Some("it belongs to a message part, and only the message's own context routes")
        } else {
            None
        }
    }
}
