//! Checks bytes as XML and reports the wanted paths, in chunks of any size.

mod path;

pub use path::{NameTest, Path, PathError, Predicate, Query, Step, Target};
