//! Why a message failed.

use std::{fmt, io};

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::context::ContextError;
use crate::xml::{self, Position};

/// The class of an [`Error`]. It displays as in the command's JSON: `ill-formed`, `bad-value`...
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is not well-formed.
    IllFormed,
    /// The input or its port needs something that is not provided.
    Unsupported,
    /// The root element is not that of a type which the port accepts.
    UnknownType,
    /// A value does not fit its property, or occurs more often than it may.
    BadValue,
    /// Something is longer, deeper or more numerous than a limit allows.
    Limit,
    /// An envelope lacks its body element, or has only text in it.
    MissingBody,
    /// No subscription matches.
    NoSubscriber,
    /// The user's own code refused the message, or panicked.
    Rejected,
    /// An instance ended without dealing with the message, as a convoy does when it times out.
    Abandoned,
    /// The call names no port or a wrong one.
    UnknownPort,
    /// Reading the input or writing a temporary file failed.
    Io,
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            ErrorKind::IllFormed => "ill-formed",
            ErrorKind::Unsupported => "unsupported",
            ErrorKind::UnknownType => "unknown-type",
            ErrorKind::BadValue => "bad-value",
            ErrorKind::Limit => "limit",
            ErrorKind::MissingBody => "missing-body",
            ErrorKind::NoSubscriber => "no-subscriber",
            ErrorKind::Rejected => "rejected",
            ErrorKind::Abandoned => "abandoned",
            ErrorKind::UnknownPort => "unknown-port",
            ErrorKind::Io => "io",
        })
    }
}

/// What went wrong with an input or one of its records, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    position: Option<Position>,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Error {
        Error(Box::new(Details {
            kind,
            message: message.to_string(),
            position: None,
        }))
    }

    pub(crate) fn at(mut self, position: Position) -> Error {
        self.0.position = Some(position);
        self
    }

    /// The class of the fault.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What is wrong and how to mend it, without the position.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where in the input the fault is, if it is in the input.
    pub fn position(&self) -> Option<Position> {
        self.0.position
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Position { line, column, .. }) = self.position() {
            write!(f, "line {line}, column {column}: ")?;
        }
        f.write_str(self.message())
    }
}

impl std::error::Error for Error {}

/// Its `kind` and `message`, and its `line` and `column` if it has a position.
impl Serialize for Error {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("kind", &self.kind().to_string())?;
        map.serialize_entry("message", self.message())?;
        if let Some(Position { line, column, .. }) = self.position() {
            map.serialize_entry("line", &line)?;
            map.serialize_entry("column", &column)?;
        }
        map.end()
    }
}

impl From<xml::Error> for Error {
    fn from(error: xml::Error) -> Error {
        let kind = match error.kind() {
            xml::ErrorKind::IllFormed => ErrorKind::IllFormed,
            xml::ErrorKind::Unsupported => ErrorKind::Unsupported,
            xml::ErrorKind::Limit => ErrorKind::Limit,
        };
        Error::new(kind, error.message()).at(error.position())
    }
}

impl From<ContextError> for Error {
    fn from(error: ContextError) -> Error {
        let kind = match error {
            ContextError::TooLong { .. } => ErrorKind::Limit,
            _ => ErrorKind::BadValue,
        };
        Error::new(kind, error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Error {
        Error::new(ErrorKind::Io, error)
    }
}
