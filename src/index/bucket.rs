//! The rows filed under one key: a lone record, a leaf, or a tree of leaves.
//!
//! Rows are sorted by the rough width of their range and then by its low end, and a branch knows
//! how far the ranges under each child reach. So the ranges around a value lie together in a few
//! leaves, and a search visits only those. A row with no range spans everything.
//!
//! Nodes never change: the writer copies the path down to a row.

use super::memory::{Kind, Link};
use super::screen::{CHECKS, COLUMNS, Check, NO_CHECK, WIDTH};

/// Unit tests and fuzzers use tiny nodes, so that a few rows make a tree.
const TINY: bool = cfg!(any(test, fuzzing));
/// The most rows in a leaf. A bucket with this many is crowded.
pub(super) const LEAF: usize = if TINY { 2 } else { 192 };
/// The most children of a branch, and the rows at which a leaf of ranges below one is split.
const FANOUT: usize = if TINY { 3 } else { WIDTH };

/// Ranges of one class differ in width by up to this many bits.
const WIDTH_BITS: u32 = 4;

pub(super) const EVERYTHING: (u64, u64) = (0, u64::MAX);

/// Where a range sorts: by its class of width, and then by its place.
fn rank((low, high): (u64, u64)) -> u128 {
    let (class, place) = match (low, high) {
        (0, _) => (0, high),
        (_, u64::MAX) => (1, low),
        _ => (2 + (high - low).max(1).ilog2() / WIDTH_BITS, low),
    };
    u128::from(class) << 64 | u128::from(place)
}

type Order = (u128, Link);

/// One group of one subscription, filed under one key.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub record: Link,
    pub range: (u64, u64),
    pub checks: [Check; CHECKS],
}

impl Row {
    fn order(&self) -> Order {
        (rank(self.range), self.record)
    }

    pub fn is_bare(&self) -> bool {
        self.range == EVERYTHING && self.checks == [NO_CHECK; CHECKS]
    }
}

/// A leaf or a branch. Its first word holds its length in words and its number of links.
///
/// Then come a leaf's checks, column by column; the links; their ranges, unless a leaf has none;
/// and in a branch, where the first row under each child sorts.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    words: &'a [u64],
    is_leaf: bool,
}

fn column_words(rows: usize) -> usize {
    (rows * COLUMNS).div_ceil(4)
}

impl<'a> Node<'a> {
    /// # Safety
    /// The link is to a leaf or a branch, and is live for `'a`.
    #[inline]
    pub unsafe fn at(link: Link) -> Self {
        Node {
            // SAFETY: the caller's promise.
            words: unsafe { link.words() },
            is_leaf: link.kind() == Kind::Leaf,
        }
    }

    #[inline]
    pub fn len(self) -> usize {
        (self.words[0] >> 32) as usize
    }

    /// A leaf's checks, and whatever follows them.
    #[inline]
    pub fn columns(self) -> &'a [u16] {
        bytemuck::cast_slice(&self.words[1..])
    }

    #[inline]
    pub fn links(self) -> &'a [u64] {
        self.array(0)
    }

    /// The low ends and the high ends.
    #[inline]
    pub fn ranges(self) -> (&'a [u64], &'a [u64]) {
        (self.array(1), self.array(2))
    }

    /// One of the arrays with a word for each link, or nothing if the node lacks it.
    #[inline]
    fn array(self, index: usize) -> &'a [u64] {
        let columns = if self.is_leaf {
            column_words(self.len())
        } else {
            0
        };
        let start = 1 + columns + index * self.len();
        self.words
            .get(start..start + self.len())
            .unwrap_or_default()
    }

    fn rows(self) -> impl Iterator<Item = Row> {
        let (columns, links, (lows, highs)) = (self.columns(), self.links(), self.ranges());
        (0..links.len()).map(move |at| {
            let cell = |column: usize| columns[column * links.len() + at];
            Row {
                record: Link(links[at]),
                range: lows.get(at).map_or(EVERYTHING, |&low| (low, highs[at])),
                checks: std::array::from_fn(|check| [0, 1, 2].map(|part| cell(3 * check + part))),
            }
        })
    }

    fn children(self) -> Vec<Child> {
        let [links, lows, highs, classes, places, records] =
            std::array::from_fn(|at| self.array(at));
        let child = |at: usize| Child {
            link: Link(links[at]),
            reach: (lows[at], highs[at]),
            first: (
                u128::from(classes[at]) << 64 | u128::from(places[at]),
                Link(records[at]),
            ),
        };
        (0..self.len()).map(child).collect()
    }
}

/// A subtree, as its parent knows it.
#[derive(Clone, Copy)]
struct Child {
    link: Link,
    reach: (u64, u64),
    first: Order,
}

/// The subtrees that take the place of one that has changed: none, one or two.
type Replacement = [Option<Child>; 2];

/// The number of rows in a bucket, or `usize::MAX` if it is more than a leaf.
///
/// # Safety
/// The link is [`Link::NONE`] or live.
pub(super) unsafe fn size(bucket: Link) -> usize {
    match bucket.kind() {
        Kind::Record => usize::from(bucket != Link::NONE),
        // SAFETY: the caller's promise.
        Kind::Leaf => unsafe { Node::at(bucket) }.len(),
        Kind::Branch | Kind::Hub => usize::MAX,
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
            Kind::Branch => Node::at(bucket).links().iter().for_each(|&c| free(Link(c))),
            Kind::Hub => free(Link(bucket.hub().rows.load(super::sync::Ordering::Relaxed))),
        }
        bucket.free();
    }
}

/// Makes changed copies of buckets.
#[derive(Default)]
pub(super) struct Editor {
    rows: Vec<Row>,
    /// The bucket being changed.
    top: Link,
    /// The nodes that the copies leave out, for the caller to retire.
    pub replaced: Vec<Link>,
}

impl Editor {
    /// # Safety
    /// The link is [`Link::NONE`] or a live bucket other than a hub.
    pub unsafe fn insert(&mut self, bucket: Link, row: Row) -> Link {
        self.top = bucket;
        if bucket == Link::NONE && row.is_bare() {
            return row.record;
        }
        // SAFETY: the caller's promise.
        match unsafe { self.insert_below(bucket, row) } {
            [Some(left), Some(right)] => branch(&[left, right]).link,
            [only, _] => only.map_or(Link::NONE, |child| child.link),
        }
    }

    /// Removes one row of `record` with this range. There must be one.
    ///
    /// # Safety
    /// The link is a live bucket other than a hub.
    pub unsafe fn remove(&mut self, bucket: Link, range: (u64, u64), record: Link) -> Link {
        self.top = bucket;
        if bucket == record {
            return Link::NONE;
        }
        // SAFETY: the caller's promise.
        let rest = unsafe { self.remove_below(bucket, (rank(range), record)) };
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

    unsafe fn remove_below(&mut self, node: Link, wanted: Order) -> Option<Replacement> {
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
            self.rows.extend(unsafe { Node::at(node) }.rows());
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
        let most = if ranged && old != self.top {
            FANOUT
        } else {
            LEAF
        };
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
        reach: reach(rows.iter().map(|row| row.range)),
    }
}

fn branch(children: &[Child]) -> Child {
    let mut words = node_words(children.len(), 6 * children.len());
    words.extend(children.iter().map(|child| child.link.0));
    words.extend(children.iter().map(|child| child.reach.0));
    words.extend(children.iter().map(|child| child.reach.1));
    words.extend(children.iter().map(|child| (child.first.0 >> 64) as u64));
    words.extend(children.iter().map(|child| child.first.0 as u64));
    words.extend(children.iter().map(|child| child.first.1.0));
    Child {
        link: Link::node(words.into(), Kind::Branch),
        reach: reach(children.iter().map(|child| child.reach)),
        first: children[0].first,
    }
}

fn reach(ranges: impl Iterator<Item = (u64, u64)>) -> (u64, u64) {
    ranges.fold((u64::MAX, 0), |all, one| {
        (all.0.min(one.0), all.1.max(one.1))
    })
}
