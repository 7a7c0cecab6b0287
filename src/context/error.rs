//! Why a context refused a value.

use std::fmt;

use super::{NameError, PropertyId, Schema, ValueError};

/// Why a context refused a value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ContextError {
    /// The name does not pick out one property.
    Name(NameError),
    /// The value does not fit the property's type.
    BadValue {
        /// The property's key.
        property: String,
        /// What is wrong with the value.
        error: ValueError,
    },
    /// The string is too long to promote.
    TooLong {
        /// The property's key.
        property: String,
        /// The string's length in characters.
        length: usize,
        /// The most that is allowed.
        limit: usize,
    },
    /// The property can only be written.
    Unpromotable {
        /// The property's key.
        property: String,
        /// Why.
        reason: &'static str,
    },
    /// The property takes one value and was given several.
    NotMany {
        /// The property's key.
        property: String,
    },
    /// The property belongs on a part, not on the message.
    PartProperty {
        /// The property's key.
        property: String,
    },
}

impl ContextError {
    #[cold]
    pub(crate) fn bad_value(schema: &Schema, id: PropertyId, error: ValueError) -> Self {
        let error = if schema[id].sensitive {
            error.redacted()
        } else {
            error
        };
        ContextError::BadValue {
            property: schema.key(id).into(),
            error,
        }
    }
}

impl From<NameError> for ContextError {
    fn from(error: NameError) -> Self {
        ContextError::Name(error)
    }
}

impl fmt::Display for ContextError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ContextError::Name(error) => error.fmt(f),
            ContextError::BadValue { property, error } => write!(f, "{property}: {error}"),
            ContextError::TooLong {
                property,
                length,
                limit,
            } => write!(
                f,
                "{property} has {length} characters and a promoted value may have {limit}; raise \
                 `limits.promoted`, or make it a distinguished field if nothing routes on it"
            ),
            ContextError::Unpromotable { property, reason } => {
                write!(f, "{property} cannot be promoted: {reason}")
            }
            ContextError::NotMany { property } => {
                write!(
                    f,
                    "{property} takes one value; declare it with `many = true` to give it several"
                )
            }
            ContextError::PartProperty { property } => {
                write!(
                    f,
                    "{property} belongs to a message part; set it on the part"
                )
            }
        }
    }
}

impl std::error::Error for ContextError {}
