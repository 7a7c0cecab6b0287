//! The layouts of one kind of file, and what follows from having them together.

use std::sync::Arc;

use crate::catalog::layout::{Column, Delimiter, Layout, NodeId, Order};

/// One of the parts of a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Part {
    Header,
    #[default]
    Document,
    Trailer,
}

/// A header, then any number of documents, then a trailer.
#[derive(Debug)]
pub(super) struct Grammar {
    pub header: Option<Arc<Layout>>,
    pub document: Arc<Layout>,
    pub trailer: Option<Arc<Layout>>,
    /// Whether the input is just one document, cut from a file that has been read before.
    pub exact: bool,
    /// Whether an untagged last line that fits both layouts is the trailer. It is not if the trailer
    /// has fewer fields, since then any record would pass for one and a cut file would lose it.
    pub trailer_first: bool,
    /// Whether what follows a document can outrank a further record of it.
    pub outranks: bool,
    pub skips_blanks: bool,
    /// Whether a tab separates the fields of a document.
    pub tabs_delimit: bool,
    pub restart: Restart,
    /// How the document's row is read with vectors, if it can be.
    pub rows: Option<RowPlan>,
}

#[derive(Debug)]
pub(super) struct RowPlan {
    /// Those that are wanted or must be checked.
    pub columns: Vec<Column>,
    /// Those of them in which more than the length can be wrong.
    pub typed: Vec<Column>,
    /// The tags, each with its offset, that may make a line something other than a row.
    pub rivals: Vec<(usize, Vec<u8>)>,
}

/// What a reader wants of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    Nothing,
    Text,
    Typed,
}

/// Where the next document can begin after one that has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Restart {
    NextLine,
    /// At the next line that looks like the start of one.
    NextStart,
    /// Nowhere, since its first record repeats: what is left would be only the rest of it.
    Never,
}

impl Grammar {
    pub fn new(
        header: Option<Arc<Layout>>,
        document: Arc<Layout>,
        trailer: Option<Arc<Layout>>,
        need: impl Fn(NodeId) -> Need,
    ) -> Grammar {
        let trailer_first = trailer.as_ref().is_some_and(|trailer| {
            restart(trailer) == Restart::NextLine
                && last_line_fields(trailer) >= last_line_fields(&document)
        });
        let rows = document.row.as_ref().and_then(|row| {
            let own = row
                .branch
                .iter()
                .flat_map(|_| &document.nodes[..row.record]);
            let others = own.chain(trailer.iter().flat_map(|trailer| &trailer.nodes));
            let mut rivals = Vec::new();
            for record in others.filter_map(|node| node.record()) {
                if !record.tag.is_empty() {
                    rivals.push((record.tag_offset, record.tag.clone().into_bytes()));
                } else if record.order == Order::Prefix {
                    // A tag inside it could be anywhere in the line.
                    return None;
                }
            }
            let columns = |least| {
                row.columns
                    .iter()
                    .copied()
                    .filter(|column| need(column.field) >= least || !column.plain)
                    .collect()
            };
            Some(RowPlan {
                columns: columns(Need::Text),
                typed: columns(Need::Typed),
                rivals,
            })
        });
        Grammar {
            exact: false,
            outranks: trailer_first
                || trailer
                    .iter()
                    .chain([&document])
                    .any(|layout| layout.program.tag_first),
            trailer_first,
            skips_blanks: !document.can_be_blank(Layout::ROOT),
            tabs_delimit: document
                .nodes
                .iter()
                .filter_map(|node| node.record()?.delimiter.as_ref())
                .any(|delimiter| delimiter.text.contains('\t')),
            restart: restart(&document),
            rows,
            header,
            document,
            trailer,
        }
    }

    /// The grammar of one document, all of whose fields are wanted.
    pub fn alone(layout: Arc<Layout>) -> Grammar {
        Grammar {
            exact: true,
            outranks: false,
            skips_blanks: false,
            ..Grammar::new(None, layout, None, |_| Need::Text)
        }
    }

    pub fn layout(&self, part: Part) -> &Layout {
        match (part, &self.header, &self.trailer) {
            (Part::Header, Some(layout), _) | (Part::Trailer, _, Some(layout)) => layout,
            _ => &self.document,
        }
    }
}

/// The delimiter that comes before each document but the first.
pub(super) fn boundary(layout: &Layout) -> Option<&Delimiter> {
    layout
        .separator
        .as_ref()
        .or(layout.root().delimiter.as_ref())
}

/// The root's children, if each takes a line of its own.
fn lines(layout: &Layout) -> Option<Vec<NodeId>> {
    (boundary(layout) == layout.root().delimiter.as_ref()).then(|| layout.members(Layout::ROOT))
}

fn restart(layout: &Layout) -> Restart {
    let repeats = |id| {
        layout
            .ancestors(id)
            .chain([id])
            .any(|id| layout[id].occurs.repeats())
    };
    match lines(layout).as_deref() {
        Some(&[first, ..]) if repeats(first) && layout.root().tag.is_empty() => Restart::Never,
        Some(&[only])
            if !repeats(only) && !layout[only].record().is_some_and(|line| line.holds_lines()) =>
        {
            Restart::NextLine
        }
        Some(_) => Restart::NextStart,
        None => Restart::NextLine,
    }
}

fn last_line_fields(layout: &Layout) -> usize {
    let last = lines(layout)
        .and_then(|lines| lines.last().copied())
        .unwrap_or(Layout::ROOT);
    layout.nodes[last..]
        .iter()
        .filter(|node| node.field().is_some())
        .count()
}
