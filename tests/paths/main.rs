//! Paths: extraction, queries and setting, each against a tree.

#[cfg(feature = "cli")]
mod command;
mod extract;
mod generate;
mod tree;
mod xpath;

use sortyard::xml::Path;

fn path(text: &str) -> Path {
    text.parse().unwrap()
}

fn utf16(text: &str) -> Vec<u8> {
    let units = "\u{feff}".encode_utf16().chain(text.encode_utf16());
    units.flat_map(u16::to_le_bytes).collect()
}
