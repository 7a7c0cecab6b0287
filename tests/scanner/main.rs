//! The scanner and the decoder, through their public interface.

mod conformance;
mod constructs;
mod encodings;
mod generate;
mod limits;
mod random;
mod twin;

use std::path::PathBuf;

/// A folder of the corpus named by `SORTYARD_CORPUS`.
fn corpus(folder: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("SORTYARD_CORPUS").expect("SORTYARD_CORPUS names the corpus"))
        .join(folder)
}
