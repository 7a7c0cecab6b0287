//! The rows filed under one key: a lone record, a leaf, or a tree of leaves.
//!
//! Rows are sorted by the low end of their range, and a branch knows the highest end under each
//! child, so a search visits only leaves that hold a range around its value. A row with no range
//! spans everything. Nodes never change: the writer copies the path down to a row.

use super::memory::{Kind, Link};
use super::screen::{CHECKS, COLUMNS, Check, NO_CHECK, WIDTH};

/// Unit tests and fuzzers use tiny nodes, so that a few rows make a tree.
const TINY: bool = cfg!(any(test, fuzzing));
/// The most rows in a leaf with no ranges. A bucket with this many is crowded.
const LEAF: usize = if TINY { 2 } else { 128 };
/// The most rows in a leaf with ranges, and the most children of a branch.
const FANOUT: usize = if TINY { 3 } else { WIDTH };

pub(super) const EVERYTHING: (u64, u64) = (0, u64::MAX);

/// One group of one subscription, filed under one key.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub record: Link,
    pub range: (u64, u64),
    pub checks: [Check; CHECKS],
}

impl Row {
    fn order(&self) -> (u64, Link) {
        (self.range.0, self.record)
    }

    pub fn is_bare(&self) -> bool {
        self.range == EVERYTHING && self.checks == [NO_CHECK; CHECKS]
    }
}

/// A leaf or a branch. Its first word holds its length in words and its number of links.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    /// A leaf's checks, column by column.
    pub columns: &'a [u16],
    pub links: &'a [u64],
    /// Each link's range; both are empty in a leaf with no ranges.
    pub lows: &'a [u64],
    pub highs: &'a [u64],
    /// In a branch, the record of the first row under each child.
    firsts: &'a [u64],
}

fn column_words(rows: usize) -> usize {
    (rows * COLUMNS).div_ceil(4)
}

impl<'a> Node<'a> {
    /// # Safety
    /// The link is to a leaf or a branch, and is live for `'a`.
    #[inline]
    pub unsafe fn at(link: Link) -> Self {
        // SAFETY: the caller's promise.
        let words = unsafe { link.words() };
        let len = (words[0] >> 32) as usize;
        let is_leaf = link.kind() == Kind::Leaf;
        let (columns, rest) = words[1..].split_at(if is_leaf { column_words(len) } else { 0 });
        let (links, rest) = rest.split_at(len);
        let (lows, rest) = rest.split_at(len.min(rest.len()));
        let (highs, firsts) = rest.split_at(lows.len());
        Node {
            columns: bytemuck::cast_slice(columns),
            links,
            lows,
            highs,
            firsts,
        }
    }

    fn row(self, index: usize) -> Row {
        let cell = |column: usize| self.columns[column * self.links.len() + index];
        let range = self.lows.get(index).map(|&low| (low, self.highs[index]));
        Row {
            record: Link(self.links[index]),
            range: range.unwrap_or(EVERYTHING),
            checks: std::array::from_fn(|check| [0, 1, 2].map(|part| cell(3 * check + part))),
        }
    }

    fn children(self) -> Vec<Child> {
        let child = |index: usize| Child {
            link: Link(self.links[index]),
            first: (self.lows[index], Link(self.firsts[index])),
            high: self.highs[index],
        };
        (0..self.links.len()).map(child).collect()
    }
}

/// A subtree, as its parent knows it.
#[derive(Clone, Copy)]
struct Child {
    link: Link,
    first: (u64, Link),
    high: u64,
}

/// The subtrees that take the place of one that has changed: none, one or two.
type Replacement = [Option<Child>; 2];

/// # Safety
/// The link is [`Link::NONE`] or live.
pub(super) unsafe fn is_crowded(bucket: Link) -> bool {
    match bucket.kind() {
        Kind::Record => false,
        // SAFETY: the caller's promise.
        Kind::Leaf => unsafe { Node::at(bucket) }.links.len() >= LEAF,
        Kind::Branch | Kind::Hub => true,
    }
}

/// Frees a bucket's nodes, but not its records.
///
/// # Safety
/// The link is [`Link::NONE`] or a live bucket, and nobody will follow it again.
pub(super) unsafe fn free(bucket: Link) {
    // SAFETY: a node owns the nodes below it, so the caller's promise covers them.
    unsafe {
        match bucket.kind() {
            Kind::Record => return,
            Kind::Leaf => {}
            Kind::Branch => Node::at(bucket).links.iter().for_each(|&c| free(Link(c))),
            Kind::Hub => free(Link(bucket.hub().rows.load(super::sync::Ordering::Relaxed))),
        }
        bucket.free();
    }
}

/// Makes changed copies of buckets.
#[derive(Default)]
pub(super) struct Editor {
    rows: Vec<Row>,
    /// The nodes that the copies leave out, for the caller to retire.
    pub replaced: Vec<Link>,
}

impl Editor {
    /// # Safety
    /// The link is [`Link::NONE`] or a live bucket other than a hub.
    pub unsafe fn insert(&mut self, bucket: Link, row: Row) -> Link {
        if bucket == Link::NONE && row.is_bare() {
            return row.record;
        }
        // SAFETY: the caller's promise.
        match unsafe { self.insert_below(bucket, row) } {
            [Some(left), Some(right)] => branch(&[left, right]).link,
            [only, _] => only.map_or(Link::NONE, |child| child.link),
        }
    }

    /// Removes one row of `record` whose range starts at `low`. There must be one.
    ///
    /// # Safety
    /// The link is a live bucket other than a hub.
    pub unsafe fn remove(&mut self, bucket: Link, low: u64, record: Link) -> Link {
        if bucket == record {
            return Link::NONE;
        }
        // SAFETY: the caller's promise.
        let rest = unsafe { self.remove_below(bucket, (low, record)) };
        let [rest, _] = rest.expect("a record's notes say where its rows are");
        rest.map_or(Link::NONE, |child| child.link)
    }

    unsafe fn insert_below(&mut self, node: Link, row: Row) -> Replacement {
        if node.kind() != Kind::Branch {
            // SAFETY: the node is as live as its bucket.
            unsafe { self.read(node) };
            let at = self.rows.partition_point(|old| old.order() < row.order());
            self.rows.insert(at, row);
            return self.write(node);
        }
        // SAFETY: the node and its children are as live as their bucket.
        unsafe {
            let children = Node::at(node).children();
            let at = children[1..].partition_point(|child| child.first <= row.order());
            let changed = self.insert_below(children[at].link, row);
            self.rewrite(node, children, at, changed)
        }
    }

    unsafe fn remove_below(&mut self, node: Link, wanted: (u64, Link)) -> Option<Replacement> {
        if node.kind() != Kind::Branch {
            // SAFETY: the node is as live as its bucket.
            unsafe { self.read(node) };
            let at = self.rows.binary_search_by_key(&wanted, Row::order).ok()?;
            self.rows.remove(at);
            return Some(self.write(node));
        }
        // SAFETY: the node and its children are as live as their bucket.
        unsafe {
            // Equal rows may span children, but then the last of those starts with one.
            let children = Node::at(node).children();
            let at = children[1..].partition_point(|child| child.first <= wanted);
            let changed = self.remove_below(children[at].link, wanted)?;
            Some(self.rewrite(node, children, at, changed))
        }
    }

    unsafe fn read(&mut self, node: Link) {
        self.rows.clear();
        if node.kind() == Kind::Leaf {
            // SAFETY: the node is as live as its bucket.
            let leaf = unsafe { Node::at(node) };
            self.rows
                .extend((0..leaf.links.len()).map(|at| leaf.row(at)));
        } else if node != Link::NONE {
            self.rows.push(Row {
                record: node,
                range: EVERYTHING,
                checks: [NO_CHECK; CHECKS],
            });
        }
    }

    fn write(&mut self, old: Link) -> Replacement {
        self.replaced
            .extend(Some(old).filter(|old| old.kind() == Kind::Leaf));
        let ranged = self.rows.iter().any(|row| row.range != EVERYTHING);
        let most = if ranged { FANOUT } else { LEAF };
        halves(&self.rows, most).map(|rows| rows.map(|rows| leaf(rows, ranged)))
    }

    fn rewrite(
        &mut self,
        old: Link,
        mut children: Vec<Child>,
        at: usize,
        changed: Replacement,
    ) -> Replacement {
        self.replaced.push(old);
        children.splice(at..=at, changed.into_iter().flatten());
        match children[..] {
            [only] => [Some(only), None],
            _ => halves(&children, FANOUT).map(|children| children.map(branch)),
        }
    }
}

fn halves<I>(items: &[I], most: usize) -> [Option<&[I]>; 2] {
    let cut = items.len() / if items.len() > most { 2 } else { 1 };
    let (left, right) = items.split_at(cut);
    [left, right].map(|half| Some(half).filter(|half| !half.is_empty()))
}

fn node_words(len: usize, words: usize) -> Vec<u64> {
    let mut node = Vec::with_capacity(1 + words);
    node.push((len as u64) << 32 | (1 + words as u64));
    node
}

fn leaf(rows: &[Row], ranged: bool) -> Child {
    let (len, cells) = (rows.len(), column_words(rows.len()));
    let mut words = node_words(len, cells + len * if ranged { 3 } else { 1 });
    words.resize(1 + cells, 0);
    let columns: &mut [u16] = bytemuck::cast_slice_mut(&mut words[1..]);
    for (index, column) in columns.chunks_exact_mut(len).take(COLUMNS).enumerate() {
        for (cell, row) in column.iter_mut().zip(rows) {
            *cell = row.checks.as_flattened()[index];
        }
    }
    words.extend(rows.iter().map(|row| row.record.0));
    if ranged {
        words.extend(rows.iter().map(|row| row.range.0));
        words.extend(rows.iter().map(|row| row.range.1));
    }
    Child {
        link: Link::node(words.into(), Kind::Leaf),
        first: rows[0].order(),
        high: rows.iter().fold(0, |high, row| high.max(row.range.1)),
    }
}

fn branch(children: &[Child]) -> Child {
    let mut words = node_words(children.len(), 4 * children.len());
    words.extend(children.iter().map(|child| child.link.0));
    words.extend(children.iter().map(|child| child.first.0));
    words.extend(children.iter().map(|child| child.high));
    words.extend(children.iter().map(|child| child.first.1.0));
    Child {
        link: Link::node(words.into(), Kind::Branch),
        first: children[0].first,
        high: children.iter().fold(0, |high, child| high.max(child.high)),
    }
}
