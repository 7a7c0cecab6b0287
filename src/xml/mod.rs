//! Checks bytes as XML and reports the wanted paths, in chunks of any size.

mod chars;
mod declaration;
mod decoder;
mod edit;
mod error;
mod event;
mod extract;
mod input;
mod level;
mod limits;
mod nest;
mod path;
mod plain;
mod position;
mod scanner;
mod scope;
mod select;
mod stream;
mod vector;
mod visitor;
mod xpath;

pub(crate) use chars::{BOM, legal_len, legal_utf8_len};
pub use decoder::{Decoder, to_utf8, to_utf8_in};
pub use edit::{Charset, UnknownCharset};
pub(crate) use edit::{
    Editor, Framing, Instructions, Mode, Output, Place, Plan, Prolog, Set, escape,
};
pub use error::{Error, ErrorKind};
pub use event::{Attribute, Attributes, EndTag, StartTag, Text};
pub use extract::{Extractor, Value, Values};
pub use level::Level;
pub use limits::Limits;
pub(crate) use path::XML_NAMESPACE;
pub use path::{NameTest, Path, PathError, Predicate, Step, Target};
pub(crate) use position::Cursor;
pub use position::Position;
pub use scanner::Scanner;
pub(crate) use select::{Approach, Found, Halt, Sink, Trie, Walk};
pub use stream::StreamError;
pub(crate) use stream::scan_stream;
pub(crate) use vector::{Block, Job, Simd, Vectors};
pub use visitor::{Flow, Visitor, Want};
pub use xpath::XPath;
