//! The files of a set of schemas, and which of them each one can see.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use ahash::{AHashMap, AHashSet};
use roxmltree::NodeId;

use super::model::Site;
use super::source::{self, Locator, Source, identity};
use super::{Annotations, Element, XS};
use crate::app::{Origin, Problem};

/// Schema files that may refer to each other.
#[derive(Default)]
pub(crate) struct Schemas {
    files: Vec<File>,
    by_path: AHashMap<PathBuf, usize>,
    by_namespace: AHashMap<String, Vec<usize>>,
    by_type_name: AHashMap<String, Vec<usize>>,
    by_stem: AHashMap<String, Vec<usize>>,
}

struct File {
    source: Source,
    type_name: Option<String>,
    /// The top-level declarations, by name.
    globals: AHashMap<String, Vec<NodeId>>,
    /// The `xs:annotation` children of `xs:schema`, which are asked for once for each root.
    annotations: Vec<NodeId>,
    /// The files found at the locations that this one names.
    located: AHashMap<String, usize>,
    /// This file and all that it imports or includes.
    visible: OnceCell<Vec<Visible>>,
}

/// A file as another sees it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Visible {
    index: usize,
    /// An included file with no namespace takes that of the file that includes it.
    namespace: String,
    /// Whether the way to it is by includes alone.
    included: bool,
}

impl File {
    fn namespace(&self) -> Option<&str> {
        self.source.root().attribute("targetNamespace")
    }
}

impl Schemas {
    /// The schema at `path`, which is [`Schemas::first`], and those that it needs.
    pub fn open(path: &Path) -> Result<Schemas, Problem> {
        let mut schemas = Schemas::default();
        schemas.add(Source::read(path)?)?;
        schemas.follow_locations()?;
        if schemas
            .iter()
            .any(|schema| schema.links().any(|link| schema.linked(link).is_empty()))
        {
            schemas.add_siblings();
        }
        Ok(schemas)
    }

    /// Adds the schemas in the folder of the first, where those that it names by .NET type or by
    /// namespace alone most likely are.
    pub fn add_siblings(&mut self) {
        let path = self.first().path().to_owned();
        let folder = fs::read_dir(path.with_file_name("."))
            .into_iter()
            .flatten()
            .flatten();
        let mut siblings: Vec<PathBuf> = folder
            .map(|entry| path.with_file_name(entry.file_name()))
            .collect();
        siblings.retain(|file| {
            file.extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("xsd"))
        });
        siblings.sort();
        for sibling in siblings {
            // A broken neighbour is no fault of this schema; a name that stays unresolved is reported.
            let _ = Source::read(&sibling).and_then(|source| self.add(source));
        }
        let _ = self.follow_locations();
    }

    /// Adds a file, unless it is there already, and gives its [`Schema::index`].
    pub fn add(&mut self, source: Source) -> Result<usize, Problem> {
        let root = source.root();
        if !root.has_tag_name((XS, "schema")) {
            let message = format!(
                "this is not an XML schema: its root is `{}`",
                root.tag_name().name()
            );
            return Err(source.error(root, message));
        }
        let index = *self
            .by_path
            .entry(identity(source.path()))
            .or_insert(self.files.len());
        if index < self.files.len() {
            return Ok(index);
        }
        let mut globals = AHashMap::<_, Vec<_>>::new();
        let redefined = root
            .children()
            .filter(|node| node.has_tag_name((XS, "redefine")));
        for node in root
            .children()
            .chain(redefined.flat_map(|node| node.children()))
        {
            if let Some(name) = node.attribute("name") {
                globals
                    .entry(name.trim().to_owned())
                    .or_default()
                    .push(node.id());
            }
        }
        let annotations = root
            .children()
            .filter(|node| node.has_tag_name((XS, "annotation")))
            .map(|node| node.id())
            .collect();
        let stem = source::stem_key(source.path());
        let file = File {
            source,
            type_name: None,
            globals,
            annotations,
            located: AHashMap::new(),
            visible: OnceCell::new(),
        };
        self.by_namespace
            .entry(file.namespace().unwrap_or("").to_owned())
            .or_default()
            .push(index);
        self.by_stem.entry(stem).or_default().push(index);
        self.files.push(file);
        Ok(index)
    }

    /// Adds every file that an import or include names by its path. Call it after the last `add`.
    pub fn follow_locations(&mut self) -> Result<(), Problem> {
        let mut locator = Locator::default();
        let mut index = 0;
        while index < self.files.len() {
            let schema = self.get(index);
            let property_schemas = schema.annotations().nested("imports", "namespace");
            let locations = (schema
                .links()
                .filter_map(|link| link.attribute("schemaLocation")))
            .chain(property_schemas.filter_map(|(_, node)| node.attribute("location")));
            let found: Vec<(String, PathBuf)> = locations
                .filter_map(|location| {
                    Some((location.to_owned(), locator.find(schema.path(), location)?))
                })
                .collect();
            for (location, path) in found {
                let target = match self.by_path.get(&identity(&path)) {
                    Some(&target) => target,
                    None => self.add(Source::read(&path)?)?,
                };
                self.files[index].located.insert(location, target);
            }
            self.files[index].visible.take();
            index += 1;
        }
        Ok(())
    }

    /// Gives the file at `path`, if it is in the set, the .NET type name that a project declares.
    pub fn set_type_name(&mut self, path: &Path, name: String) {
        if let Some(&index) = self.by_path.get(&identity(path)) {
            self.by_type_name
                .entry(name.clone())
                .or_default()
                .push(index);
            self.files[index].type_name = Some(name);
        }
    }

    /// The schemas that a .NET type name may mean: those declared under it, or else those that no
    /// project names and whose file is called as its last part.
    pub fn named(&self, type_name: &str) -> Vec<Schema<'_>> {
        if let Some(declared) = self.by_type_name.get(type_name) {
            return declared.iter().map(|&index| self.get(index)).collect();
        }
        let last = source::type_name_key(type_name);
        let by_stem = self
            .by_stem
            .get(&last)
            .into_iter()
            .flatten()
            .map(|&index| self.get(index));
        by_stem
            .filter(|schema| schema.type_name().is_none())
            .collect()
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = Schema<'_>> {
        self.by_namespace
            .get(namespace)
            .into_iter()
            .flatten()
            .map(|&index| self.get(index))
    }

    pub fn first(&self) -> Schema<'_> {
        self.get(0)
    }

    pub fn get(&self, index: usize) -> Schema<'_> {
        Schema { set: self, index }
    }

    pub fn iter(&self) -> impl Iterator<Item = Schema<'_>> {
        (0..self.files.len()).map(|index| self.get(index))
    }
}

/// One schema file.
#[derive(Clone, Copy)]
pub(crate) struct Schema<'s> {
    set: &'s Schemas,
    index: usize,
}

impl<'s> Schema<'s> {
    /// Its place in its set.
    pub fn index(self) -> usize {
        self.index
    }

    pub fn source(self) -> &'s Source {
        &self.file().source
    }

    pub fn path(self) -> &'s Path {
        self.source().path()
    }

    pub fn origin(self) -> Origin {
        self.site().origin()
    }

    /// The target namespace; empty if there is none.
    pub fn namespace(self) -> &'s str {
        self.file().namespace().unwrap_or("")
    }

    /// The .NET type name, if a project file gives one.
    pub fn type_name(self) -> Option<&'s str> {
        self.file().type_name.as_deref()
    }

    /// The annotations on `xs:schema`.
    pub fn annotations(self) -> Annotations<'s> {
        let site = self.site();
        let ids = self.file().annotations.iter();
        let nodes = ids.filter_map(|&id| site.node.document().get_node(id));
        Annotations::within(nodes.map(|node| Site { node, ..site }))
    }

    /// An attribute of `b:schemaInfo`.
    pub fn info(self, name: &str) -> Option<&'s str> {
        self.annotations().get("schemaInfo", name)
    }

    /// The global elements, those of included files too.
    pub fn elements(self) -> impl Iterator<Item = Element<'s>> {
        let included = self
            .files()
            .zip(self.visible())
            .filter(|(_, seen)| seen.included);
        included
            .flat_map(|(file, _)| file.children())
            .filter(|site| site.kind() == "element")
            .map(Element::global)
    }

    /// The global elements that can be a message's root: the one that `root_reference` picks, or all.
    pub fn roots(self) -> Vec<Element<'s>> {
        let reference = self.info("root_reference");
        match self
            .elements()
            .find(|element| Some(element.name()) == reference)
        {
            Some(root) => vec![root],
            None => self.elements().collect(),
        }
    }

    /// The global element called `name`, or by default the root that no other element refers to.
    pub fn root(self, name: Option<&str>) -> Result<Element<'s>, Problem> {
        let found = match name {
            Some(name) => self.elements().find(|element| element.name() == name),
            None => {
                let references = self
                    .source()
                    .root()
                    .descendants()
                    .filter_map(|node| node.attribute("ref"));
                let referred: AHashSet<&str> = references
                    .filter_map(|name| name.rsplit(':').next())
                    .collect();
                let roots = self.roots().into_iter();
                roots.min_by_key(|root| {
                    (
                        root.declaration.flag("abstract"),
                        referred.contains(root.name()),
                    )
                })
            }
        };
        found.ok_or_else(|| {
            let names: Vec<&str> = self.elements().map(Element::name).collect();
            self.site().error(match name {
                Some(name) if !names.is_empty() => {
                    format!(
                        "this schema has no global element `{name}`; it has {}",
                        names.join(", ")
                    )
                }
                _ => "this schema declares no global element, so no document can start from it"
                    .to_owned(),
            })
        })
    }

    /// The schemas at a location written in this file: a path or a .NET type name.
    pub fn at_location(self, location: &str) -> Vec<Schema<'s>> {
        match self.file().located.get(location) {
            Some(&index) => vec![self.set.get(index)],
            None => self.set.named(location),
        }
    }

    /// The `xs:import`, `xs:include` and `xs:redefine` elements.
    pub fn links(self) -> impl Iterator<Item = Site<'s>> {
        self.site()
            .children()
            .filter(|site| matches!(site.kind(), "import" | "include" | "redefine"))
    }

    /// What a link leads to. An import whose location gives nothing falls back on its namespace.
    pub fn linked(self, link: Site<'s>) -> Vec<Schema<'s>> {
        self.linked_if(link, |_| true)
    }

    /// As [`Schema::linked`], but falls back only on a namespace that is `wanted`.
    fn linked_if(self, link: Site<'s>, wanted: impl FnOnce(&'s str) -> bool) -> Vec<Schema<'s>> {
        let mut found = link
            .attribute("schemaLocation")
            .map_or(Vec::new(), |location| self.at_location(location));
        if link.kind() == "import" {
            let namespace = link.attribute("namespace").unwrap_or("");
            found.retain(|schema| schema.namespace() == namespace);
            if found.is_empty() && wanted(namespace) {
                found.extend(self.set.in_namespace(namespace));
            }
        }
        found
    }

    /// The `xs:schema` element of this file and of each that it can see, nearest first.
    pub(super) fn files(self) -> impl Iterator<Item = Site<'s>> {
        self.visible().iter().map(
            move |Visible {
                      index, namespace, ..
                  }| {
                let file = self.set.get(*index);
                Site {
                    scope: self,
                    file,
                    namespace,
                    node: file.source().root(),
                }
            },
        )
    }

    /// The top-level declarations of a kind and name that this file can see, nearest first.
    pub(super) fn globals(
        self,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> impl Iterator<Item = Site<'s>> {
        self.files()
            .filter(move |root| root.namespace == namespace)
            .flat_map(move |root| {
                let ids = root.file.file().globals.get(name).into_iter().flatten();
                let sites = ids.filter_map(move |&id| {
                    Some(Site {
                        node: root.node.document().get_node(id)?,
                        ..root
                    })
                });
                sites.filter(move |site| {
                    site.kind() == kind || kind == "type" && site.kind().ends_with("Type")
                })
            })
    }

    fn visible(self) -> &'s [Visible] {
        self.file().visible.get_or_init(|| {
            let mut visible = vec![Visible {
                index: self.index,
                namespace: self.namespace().to_owned(),
                included: true,
            }];
            let mut seen: AHashSet<_> = visible.iter().cloned().collect();
            let mut whole_namespaces = AHashSet::new();
            let mut next = 0;
            while let Some(from) = visible.get(next).cloned() {
                let schema = self.set.get(from.index);
                for link in schema.links() {
                    let includes = link.kind() != "import";
                    let inherited = if includes {
                        from.namespace.as_str()
                    } else {
                        ""
                    };
                    let linked = schema.linked_if(link, |it| whole_namespaces.insert(it));
                    let targets = linked.into_iter().map(|to| Visible {
                        index: to.index,
                        namespace: to.file().namespace().unwrap_or(inherited).to_owned(),
                        included: from.included && includes,
                    });
                    visible.extend(targets.filter(|target| seen.insert(target.clone())));
                }
                next += 1;
            }
            visible
        })
    }

    fn site(self) -> Site<'s> {
        Site {
            scope: self,
            file: self,
            namespace: self.namespace(),
            node: self.source().root(),
        }
    }

    fn file(self) -> &'s File {
        &self.set.files[self.index]
    }
}
