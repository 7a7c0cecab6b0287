//! Follows a document's elements through a trie.

use super::trie::{NodeId, ROOT, Rare, Trie};
use crate::xml::{Attribute, StartTag, Want};

/// Where in a [`Trie`] each open element is. Reusable, with any trie, after [`reset`](Self::reset).
///
/// It may be shown more elements than it asked for, and ignores them.
#[derive(Debug, Default)]
pub(crate) struct Cursor {
    /// The open elements whose children or text can still match.
    frames: Vec<Frame>,
    /// Their nodes, frame after frame.
    active: Vec<Active>,
    /// How many children have reached each positional predicate.
    counts: Vec<u64>,
    /// The nodes of the element just entered.
    entered: Vec<NodeId>,
    /// The depth of the innermost open element that it has heard of; `None` before the root.
    depth: Option<usize>,
    /// In a direct trie, in place of frames: the nodes of the latest element and its ancestors, for as
    /// far down as they have one.
    line: Vec<NodeId>,
    root_depth: usize,
    scratch: String,
}

#[derive(Clone, Copy, Debug)]
struct Frame {
    depth: usize,
    /// Where its share of `Cursor::active` and `Cursor::counts` begins.
    active: usize,
    counts: usize,
    want: Want,
    /// How many of its nodes persist.
    persistent: usize,
    /// What to hear of a descendant that is only in those nodes, unless it needs a frame too.
    passing: Option<Want>,
}

#[derive(Clone, Copy, Debug)]
struct Active {
    node: NodeId,
    counts: usize,
}

impl Cursor {
    /// Takes the next element to be the root.
    #[inline]
    pub(crate) fn reset(&mut self) {
        self.frames.clear();
        self.active.clear();
        self.counts.clear();
        self.line.clear();
        self.depth = None;
    }

    /// Moves into an element, and says what must be heard of it to go on matching.
    #[inline(always)]
    pub(crate) fn enter(&mut self, trie: &Trie, tag: &StartTag<'_>) -> Want {
        self.entered.clear();
        if !trie.is_direct {
            return self.enter_several(trie, tag);
        }
        let Some(node) = self.descend(trie, tag) else {
            return Want::NOTHING;
        };
        self.entered.push(node);
        trie.node(node).children.sieve()
    }

    /// [`enter`](Self::enter) for a direct trie, which gives the element's one node rather than
    /// noting it. It does not need to hear of ends.
    #[inline(always)]
    pub(super) fn descend(&mut self, trie: &Trie, tag: &StartTag<'_>) -> Option<NodeId> {
        let node = match self.depth {
            None => {
                self.depth = Some(tag.depth());
                self.root_depth = tag.depth();
                ROOT
            }
            Some(_) => {
                let ancestors = tag.depth().wrapping_sub(self.root_depth);
                self.line.truncate(ancestors);
                let &parent = self.line.get(ancestors.wrapping_sub(1))?;
                trie.node(parent)
                    .children
                    .find_only(tag.local(), || tag.namespace())?
            }
        };
        self.line.push(node);
        Some(node)
    }

    /// Notes the node that [`descend`](Self::descend) gave.
    #[inline]
    pub(super) fn note(&mut self, node: NodeId) {
        self.entered.clear();
        self.entered.push(node);
    }

    /// [`enter`](Self::enter) where an element can be in any number of nodes.
    fn enter_several(&mut self, trie: &Trie, tag: &StartTag<'_>) -> Want {
        if self.depth.replace(tag.depth()).is_none() {
            if let Some(document) = trie.document {
                self.entered.push(document);
                let descendants = trie.node(document).rare.as_ref();
                self.entered
                    .extend(descendants.and_then(|rare| rare.descendants));
                self.open(trie, tag.depth() - 1);
                // There is no text outside the root element.
                self.frames[0].want = Want::CHILDREN;
                self.entered.clear();
            }
            self.entered.push(ROOT);
        }
        let mut want = Want::NOTHING;
        if let Some(&parent) = self.frames.last() {
            // Elements between the two, if any, were only in the nodes that persist.
            let is_child = parent.depth + 1 == tag.depth();
            if is_child && parent.want.intersects(Want::TEXT) {
                // The parent's text resumes only after this child's end.
                want = Want::END;
            }
            for index in parent.active..self.active.len() {
                let from = self.active[index];
                if is_child || trie.node(from.node).persists() {
                    self.step(trie, from, parent, tag);
                }
            }
            if let Some(passing) = parent.passing
                && self.entered.len() == parent.persistent
            {
                return want | passing;
            }
        }
        if self.entered.is_empty() {
            return want;
        }
        if self.entered[0] == ROOT
            && let Some(rare) = &trie.node(ROOT).rare
        {
            self.entered.extend(rare.descendants);
        }
        want | self.open(trie, tag.depth())
    }

    /// Moves out of the element at this depth.
    #[inline]
    pub(crate) fn leave(&mut self, depth: usize) {
        self.depth = Some(depth - 1);
        if let Some(frame) = self.frames.pop_if(|frame| frame.depth == depth) {
            self.active.truncate(frame.active);
            self.counts.truncate(frame.counts);
        }
    }

    /// The nodes of the element just entered.
    #[inline]
    pub(super) fn entered(&self) -> &[NodeId] {
        &self.entered
    }

    /// The captured paths that select the element just entered.
    #[inline]
    pub(crate) fn element_paths(&self, trie: &Trie) -> impl Iterator<Item = usize> {
        let nodes = self.entered.iter();
        nodes.flat_map(|&node| trie.node(node).captured.iter().copied())
    }

    /// Calls `found` with each selected attribute of the element just entered, in the order
    /// written, and the paths that select it. Several calls in a row can be for one attribute.
    #[inline]
    pub(crate) fn attributes<'a>(
        &self,
        trie: &Trie,
        tag: &StartTag<'a>,
        mut found: impl FnMut(&Attribute<'a>, &[usize]),
    ) {
        let tests = || self.entered.iter().map(|&node| &trie.node(node).attributes);
        if tests().all(|names| names.is_empty()) {
            return;
        }
        for attribute in tag.attributes() {
            for names in tests() {
                names.find(
                    attribute.local(),
                    || attribute.namespace(),
                    |end| found(&attribute, &trie.node(end).captured),
                );
            }
        }
    }

    /// Whether a path selects the text nodes of the innermost open element.
    #[inline]
    pub(crate) fn selects_text(&self) -> bool {
        self.frames.last().is_some_and(|frame| {
            frame.want.intersects(Want::TEXT) && Some(frame.depth) == self.depth
        })
    }

    /// Those paths, provided that [`selects_text`](Self::selects_text) holds.
    pub(super) fn text_paths(&self, trie: &Trie) -> impl Iterator<Item = usize> {
        let first = self.frames.last().map_or(0, |frame| frame.active);
        self.active[first..]
            .iter()
            .filter_map(|active| trie.node(active.node).rare.as_ref()?.text)
            .flat_map(|end| trie.node(end).captured.iter().copied())
    }

    /// Adds the nodes that the element reaches from one of its parent's.
    #[inline]
    fn step(&mut self, trie: &Trie, from: Active, parent: Frame, tag: &StartTag<'_>) {
        let node = trie.node(from.node);
        if node.persists() {
            self.entered.push(from.node);
        }
        let mut next = self.entered.len();
        let found = |child| self.entered.push(child);
        node.children.find(tag.local(), || tag.namespace(), found);
        while let Some(&reached) = self.entered.get(next) {
            next += 1;
            if let Some(rare) = &trie.node(reached).rare {
                self.filter(trie, rare, from, parent, tag);
            }
        }
    }

    /// Follows the edges that consume no element: predicates that hold, and `//`.
    fn filter(&mut self, trie: &Trie, at: &Rare, from: Active, parent: Frame, tag: &StartTag<'_>) {
        if let Some(node) = at.descendants {
            // In `//a//b`, an `a` inside another finds this node active already.
            let inherited = &self.active[parent.active..];
            if inherited.iter().all(|active| active.node != node) {
                self.entered.push(node);
            }
        }
        if let Some(counter) = at.counter {
            let count = &mut self.counts[from.counts + counter];
            *count += 1;
            self.entered
                .extend(at.positions.get(&count.to_le_bytes()).copied().flatten());
        }
        if at.tests.is_empty() {
            return;
        }
        let first = self.entered.len();
        for attribute in tag.attributes() {
            let passed = |present| {
                let equal = trie.node(present).rare.as_ref().and_then(|rare| {
                    *rare
                        .values
                        .get(attribute.value(&mut self.scratch).bytes())?
                });
                for node in [Some(present), equal].into_iter().flatten() {
                    // Several attributes can pass `[@*]`.
                    if !self.entered[first..].contains(&node) {
                        self.entered.push(node);
                    }
                }
            };
            at.tests
                .find(attribute.local(), || attribute.namespace(), passed);
        }
    }

    /// Keeps those of the entered nodes that lead further down.
    #[inline]
    fn open(&mut self, trie: &Trie, depth: usize) -> Want {
        let mut frame = Frame {
            depth,
            active: self.active.len(),
            counts: self.counts.len(),
            want: Want::NOTHING,
            persistent: 0,
            passing: Some(Want::NOTHING),
        };
        for &id in &self.entered {
            let node = trie.node(id);
            let mut want = node.children.sieve();
            if let Some(rare) = &node.rare {
                if rare.text.is_some() {
                    want |= Want::TEXT | Want::CHILDREN;
                }
                if rare.persists {
                    frame.persistent += 1;
                    if rare.text.is_some() || node.counters > 0 {
                        want |= Want::CHILDREN;
                        frame.passing = None;
                    } else if !node.attributes.is_empty() {
                        want |= Want::CHILDREN;
                        frame.passing = frame.passing.and(Some(Want::CHILDREN.waiving_end()));
                    }
                    want |= Want::END;
                }
            }
            if want != Want::NOTHING {
                frame.want |= want;
                let counts = self.counts.len();
                self.active.push(Active { node: id, counts });
                if node.counters > 0 {
                    self.counts.resize(counts + node.counters, 0);
                }
            }
        }
        if frame.want != Want::NOTHING {
            self.frames.push(frame);
        }
        frame.want
    }
}

/// The `xsi:nil` attribute of an element, if it says that the element has no value.
#[inline]
pub(crate) fn nil_mark<'a>(tag: &StartTag<'a>, scratch: &mut String) -> Option<Attribute<'a>> {
    tag.attributes().find(|attribute| {
        attribute.local() == b"nil"
            && attribute.namespace() == b"http://www.w3.org/2001/XMLSchema-instance"
            && matches!(
                attribute.value(scratch).bytes().trim_ascii(),
                b"true" | b"1"
            )
    })
}
