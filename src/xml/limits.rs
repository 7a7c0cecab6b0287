//! Bounds on everything that a document can make grow.

/// Bounds on what one document may ask of the scanner. A document's own size is not bounded.
///
/// Each is the largest amount that is still accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Elements nested in one another. Default: 1,024.
    pub depth: usize,
    /// Attributes on one element, namespace declarations included. Default: 1,024.
    pub attributes: usize,
    /// Namespace declarations on all the open elements together. Default: 4,096.
    pub namespaces: usize,
    /// Bytes in a name, with its prefix. Default: 1 KiB.
    pub name: usize,
    /// Bytes in one tag, from `<` to `>`, and in all the namespace declarations in scope together.
    /// Default: 16 MiB.
    pub tag: usize,
    /// Bytes in one captured value. The scanner keeps no values, so this binds whoever does.
    /// Default: 16 MiB.
    pub value: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            depth: 1024,
            attributes: 1024,
            namespaces: 4096,
            name: 1 << 10,
            tag: 16 << 20,
            value: 16 << 20,
        }
    }
}
