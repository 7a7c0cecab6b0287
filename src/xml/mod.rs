//! Checks bytes as XML and reports the wanted paths, in chunks of any size.

mod chars;
mod declaration;
mod decoder;
mod error;
mod event;
mod input;
mod level;
mod limits;
mod nest;
mod path;
mod plain;
mod position;
mod scanner;
mod scope;
mod visitor;

pub use decoder::{Decoder, to_utf8, to_utf8_in};
pub use error::{Error, ErrorKind};
pub use event::{Attribute, Attributes, EndTag, StartTag, Text};
pub use level::Level;
pub use limits::Limits;
pub use path::{NameTest, Path, PathError, Predicate, Query, Step, Target};
pub use position::Position;
pub use scanner::Scanner;
pub use visitor::{Flow, Visitor, Want};
