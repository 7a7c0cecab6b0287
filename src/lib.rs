//! Routes XML messages by their content.

pub mod xml;
