//! BizTalk's notes in `xs:appinfo`.

use roxmltree::Node;

use super::BIZTALK;
use super::model::Site;
use super::source::Source;
use crate::app::Located;

/// The BizTalk annotations that bear on one node. Where two set the same thing, the first holds.
///
/// They are known by their namespace, since the prefix varies and other namespaces reuse the names.
#[derive(Clone)]
pub(crate) struct Annotations<'s>(Vec<(&'s Source, Node<'s, 's>)>);

impl<'s> Annotations<'s> {
    pub(super) fn of(sites: impl IntoIterator<Item = Site<'s>>) -> Self {
        let mut sites: Vec<Site> = sites.into_iter().collect();
        sites.dedup_by_key(|site| site.id());
        let annotations = sites
            .into_iter()
            .flat_map(Site::children)
            .filter(|site| site.kind() == "annotation");
        Annotations::within(annotations)
    }

    /// Those in some `xs:annotation` elements.
    pub(super) fn within(annotations: impl Iterator<Item = Site<'s>>) -> Self {
        let infos = annotations
            .flat_map(Site::children)
            .filter(|site| site.kind() == "appinfo");
        let notes = infos.flat_map(|info| {
            info.node
                .children()
                .map(move |node| (info.file.source(), node))
        });
        Annotations(
            notes
                .filter(|(_, node)| node.tag_name().namespace() == Some(BIZTALK))
                .collect(),
        )
    }

    /// The annotations of one kind, such as `recordInfo`, each with its file.
    pub fn all(&self, kind: &str) -> impl Iterator<Item = (&'s Source, Node<'s, 's>)> {
        self.0
            .iter()
            .copied()
            .filter(move |(_, node)| node.tag_name().name() == kind)
    }

    /// The children called `name` of the annotations of one kind.
    pub fn nested(
        self,
        kind: &str,
        name: &str,
    ) -> impl Iterator<Item = (&'s Source, Node<'s, 's>)> {
        let parents = self
            .0
            .into_iter()
            .filter(move |(_, node)| node.tag_name().name() == kind);
        let children =
            parents.flat_map(|(source, parent)| parent.children().map(move |node| (source, node)));
        children.filter(move |(_, node)| node.has_tag_name((BIZTALK, name)))
    }

    /// A setting, as in `get("recordInfo", "structure")`.
    pub fn get(&self, kind: &str, name: &str) -> Option<&'s str> {
        self.all(kind).find_map(|(_, node)| node.attribute(name))
    }

    /// As [`Annotations::get`], with the place for an error about it.
    pub fn located(&self, kind: &str, name: &str) -> Option<Located> {
        self.all(kind)
            .find_map(|(source, node)| source.attribute(node, name))
    }
}
