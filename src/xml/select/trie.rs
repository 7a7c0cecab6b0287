//! Many paths compiled into one automaton.
//!
//! Paths share nodes for as long as they share steps. An element's name leads from its parent's
//! nodes to its own; each predicate it passes leads on from there, and so does `//`, to a node
//! that stays active in the whole subtree.

use super::table::{Names, Table};
use crate::xml::{Path, Predicate, Target, Want};

pub(super) type NodeId = u32;

/// Where relative paths start: the root element enters it, whatever its name.
pub(super) const ROOT: NodeId = 0;

/// A set of paths, compiled. Paths are numbered from 0 in the order they are added.
#[derive(Clone, Debug)]
pub(crate) struct Trie {
    nodes: Vec<Node>,
    /// Where absolute paths start: the root element's parent.
    pub(super) document: Option<NodeId>,
    /// No element can be in two nodes, and no node has [`Rare`] edges. Most apps' tries are so.
    pub(super) is_direct: bool,
    paths: usize,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Node {
    pub(super) children: Names<NodeId>,
    pub(super) attributes: Names<NodeId>,
    /// The paths that end here and want a value.
    pub(super) captured: Vec<usize>,
    /// The paths that end here and want only the start tag.
    pub(super) watched: Vec<usize>,
    /// How many counters an element in this node needs for the positions of its children.
    pub(super) counters: usize,
    pub(super) rare: Option<Box<Rare>>,
}

/// The edges that most nodes lack.
#[derive(Clone, Debug, Default)]
pub(super) struct Rare {
    /// Set on the node that `//` leads to.
    pub(super) persists: bool,
    pub(super) descendants: Option<NodeId>,
    pub(super) text: Option<NodeId>,
    /// Which of the parent's counters counts the elements that get here.
    pub(super) counter: Option<usize>,
    pub(super) positions: Table<Option<NodeId>>,
    /// `[@name]`. From the node it leads to, `values` leads on for `[@name='value']`.
    pub(super) tests: Names<NodeId>,
    pub(super) values: Table<Option<NodeId>>,
}

impl Node {
    /// Whether `//` leads here, so that it stays active in a whole subtree.
    #[inline]
    pub(super) fn persists(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| rare.persists)
    }

    /// Whether an element here matters only for its children.
    #[inline(always)]
    pub(super) fn is_passage(&self) -> bool {
        self.captured.is_empty() && self.watched.is_empty() && self.attributes.is_empty()
    }

    fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }
}

impl Default for Trie {
    fn default() -> Trie {
        Trie::new()
    }
}

impl Trie {
    /// A trie with no paths.
    pub(crate) fn new() -> Trie {
        Trie {
            nodes: vec![Node::default()],
            document: None,
            is_direct: true,
            paths: 0,
        }
    }

    /// Adds a path whose values are wanted, and returns its number.
    pub(crate) fn capture(&mut self, path: &Path) -> usize {
        let (end, number) = self.insert(path);
        end.captured.push(number);
        number
    }

    /// Adds a path to elements of which only the start tag is wanted, and returns its number.
    pub(crate) fn watch(&mut self, path: &Path) -> usize {
        let (end, number) = self.insert(path);
        end.watched.push(number);
        number
    }

    /// How many paths there are.
    pub(crate) fn paths(&self) -> usize {
        self.paths
    }

    /// Whether a cursor can follow it without hearing where elements end.
    #[inline]
    pub(crate) fn is_direct(&self) -> bool {
        self.is_direct
    }

    /// The names that can follow a `//`. The scanner that drives a cursor through this trie must
    /// [hear them anywhere](crate::xml::Scanner::hear_anywhere).
    pub(crate) fn anywhere(&self) -> Want {
        let searches = self.nodes.iter().filter(|node| node.persists());
        searches.fold(Want::NOTHING, |names, node| names | node.children.sieve())
    }

    #[inline]
    pub(super) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    fn insert(&mut self, path: &Path) -> (&mut Node, usize) {
        let mut at = match self.document {
            _ if !path.is_absolute() => ROOT,
            Some(document) => document,
            None => {
                let document = self.add_node();
                *self.document.insert(document)
            }
        };
        for step in path.steps() {
            let parent = self.descend(at, step.descendant);
            at = self.follow(parent, |node| node.children.slot(&step.name));
            self.is_direct &= !step.descendant
                && step.predicates.is_empty()
                && self.node(parent).children.is_unambiguous(&step.name);
            for predicate in &step.predicates {
                at = self.filter(parent, at, predicate);
            }
        }
        at = self.descend(at, path.has_deep_target());
        at = match path.target() {
            Target::Element => at,
            Target::Attribute(name) => self.follow(at, |node| node.attributes.slot(name)),
            Target::Text => self.follow(at, |node| &mut node.rare().text),
        };
        self.is_direct &= !path.is_absolute()
            && !path.has_deep_target()
            && !matches!(path.target(), Target::Text);
        self.paths += 1;
        (&mut self.nodes[at as usize], self.paths - 1)
    }

    fn descend(&mut self, from: NodeId, descendant: bool) -> NodeId {
        if !descendant {
            return from;
        }
        let to = self.follow(from, |node| &mut node.rare().descendants);
        self.nodes[to as usize].rare().persists = true;
        to
    }

    fn filter(&mut self, parent: NodeId, from: NodeId, predicate: &Predicate) -> NodeId {
        match predicate {
            Predicate::Position(position) => {
                if self.nodes[from as usize].rare().counter.is_none() {
                    let counter = self.nodes[parent as usize].counters;
                    self.nodes[parent as usize].counters += 1;
                    self.nodes[from as usize].rare().counter = Some(counter);
                }
                let key = position.get().to_le_bytes();
                self.follow(from, |node| node.rare().positions.slot(&key))
            }
            Predicate::Attribute(name, value) => {
                let present = self.follow(from, |node| node.rare().tests.slot(name));
                value.as_ref().map_or(present, |value| {
                    self.follow(present, |node| node.rare().values.slot(value.as_bytes()))
                })
            }
        }
    }

    /// Where an edge leads, after making a node for it if it is new.
    fn follow(&mut self, from: NodeId, edge: impl Fn(&mut Node) -> &mut Option<NodeId>) -> NodeId {
        if let Some(to) = *edge(&mut self.nodes[from as usize]) {
            return to;
        }
        let to = self.add_node();
        *edge(&mut self.nodes[from as usize]).insert(to)
    }

    fn add_node(&mut self) -> NodeId {
        self.nodes.push(Node::default());
        NodeId::try_from(self.nodes.len() - 1).expect("2^32 nodes would not fit in memory")
    }
}
