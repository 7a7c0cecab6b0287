//! The plan that overwrites the nodes of one path.

use super::{Mode, Plan};
use crate::xml::{Path, StartTag, Trie, Want};

/// Gives the nodes of a path their values in turn. The last value serves for all further nodes.
pub(crate) struct Set<'t, V> {
    path: &'t Path,
    trie: &'t Trie,
    values: &'t [V],
}

impl<'t, V> Set<'t, V> {
    /// `trie` holds just `path`.
    pub(crate) fn new(path: &'t Path, trie: &'t Trie, values: &'t [V]) -> Self {
        Set { path, trie, values }
    }
}

impl<'t, V: AsRef<str>> Plan<'t> for Set<'t, V> {
    const MODE: Mode = Mode::Replace;

    fn trie(&mut self, _: &StartTag<'_>) -> Option<&'t Trie> {
        Some(self.trie)
    }

    fn anywhere(&self) -> Want {
        self.trie.anywhere()
    }

    fn value(&mut self, _: usize, nth: usize) -> Option<&str> {
        self.values.get(nth).or(self.values.last()).map(V::as_ref)
    }

    fn describe(&self, _: usize) -> String {
        format!("the value for {}", self.path)
    }
}
