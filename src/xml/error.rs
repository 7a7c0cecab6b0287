//! What the scanner says about input that it refuses.

use std::fmt;

use super::Position;

/// Why a document was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ErrorKind {
    /// It is not well-formed XML 1.0 with namespaces.
    IllFormed,
    /// It needs something that is never provided, such as an entity declared in a DTD.
    Unsupported,
    /// It passes one of the [`Limits`](super::Limits).
    Limit,
}

/// A fault in a document, and where it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    position: Position,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>, position: Position) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            position,
        }))
    }

    /// The class of the fault.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What is wrong, without the position.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where the fault is.
    pub fn position(&self) -> Position {
        self.0.position
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.position(), self.message())
    }
}

impl std::error::Error for Error {}
