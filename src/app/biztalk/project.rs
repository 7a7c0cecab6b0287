//! The .NET names that a `.btproj` gives its files.

use std::fs;
use std::path::{Path, PathBuf};

use roxmltree::{Node, NodeId};

use super::Notes;
use super::node::{Tag, text};
use super::splice::{Splice, tag};
use crate::app::Problem;
use crate::app::xsd::escaped;
use crate::app::xsd::source::{self, Locator, Source, identity, windows_path};
use crate::xml::Place;

/// A schema, pipeline or orchestration that a project lists.
pub(super) struct Item {
    pub path: PathBuf,
    pub type_name: String,
    node: NodeId,
}

/// The project file that lists a schema.
pub(super) struct Project {
    source: Source,
    pub items: Vec<Item>,
    /// The place of that schema among the items.
    schema: usize,
}

impl Project {
    /// The nearest `.btproj` that lists `schema`, in its folder or one above.
    pub fn of(schema: &Path) -> Option<Project> {
        let schema = identity(schema);
        let projects_in = |folder: &Path| {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
            paths.retain(|path| {
                path.extension()
                    .is_some_and(|it| it.eq_ignore_ascii_case("btproj"))
            });
            paths.sort();
            paths
        };
        let mut paths = schema.ancestors().skip(1).flat_map(projects_in);
        paths.find_map(|path| {
            let source = Source::read(&path).ok()?;
            let items = items(&source, &mut Notes::default());
            let schema = items
                .iter()
                .position(|item| identity(&item.path) == schema)?;
            Some(Project {
                source,
                items,
                schema,
            })
        })
    }

    /// The project file's path and bytes with `file` listed after the schema, in a .NET namespace
    /// of its own. `None` if the project is of the form that BizTalk had before 2009.
    pub fn listing(&self, file: &Path) -> Result<Option<(PathBuf, Vec<u8>)>, Problem> {
        let (schema, path) = (&self.items[self.schema], self.source.path());
        let item = self.source.root().document().get_node(schema.node);
        let item = item.filter(|item| item.has_tag_name("Schema"));
        let Some((item, group)) = item.and_then(|item| Some((item, item.parent()?))) else {
            return Ok(None);
        };
        let name = type_name_for(file);
        let outer = schema
            .type_name
            .rfind('.')
            .map_or("", |at| &schema.type_name[..=at]);
        let include: String = (windows_path(path, file).chars())
            .map(|c| match "%$@';?*".contains(c) {
                true => format!("%{:02X}", u32::from(c)),
                false => c.to_string(),
            })
            .collect();
        let lines = [
            tag("Schema", &[("Include", &include)], true),
            format!("\t<TypeName>{name}</TypeName>"),
            format!(
                "\t<Namespace>{}{name}</Namespace>",
                escaped(outer, Place::Content)
            ),
            "</Schema>".to_owned(),
        ];
        let mut splice = Splice::new(&self.source);
        splice.add_children(group, Some(item), &lines);
        Ok(Some((path.to_owned(), splice.apply(&source::read(path)?)?)))
    }
}

pub(super) fn items(source: &Source, notes: &mut Notes) -> Vec<Item> {
    let root_namespace = Tag::root(source)
        .descendants("RootNamespace")
        .next()
        .map(|tag| text(tag.node));
    let (mut items, mut locator) = (Vec::new(), Locator::default());
    for node in source.root().descendants() {
        let include = match node.tag_name().name() {
            "Schema" | "Pipeline" | "XLang" => node.attribute("Include"),
            // Before BizTalk 2009, a project was not an MSBuild file.
            "File" if node.has_attribute("TypeName") => node.attribute("RelPath"),
            _ => None,
        };
        let Some(include) = include else { continue };
        let Some(path) = locator.find(source.path(), include) else {
            notes.warn(
                source.at(node),
                format!("the project lists `{include}`, which is not there"),
            );
            continue;
        };
        let namespace = setting(node, "Namespace").unwrap_or_else(|| {
            let folders = include
                .rsplit_once(['/', '\\'])
                .into_iter()
                .flat_map(|(folder, _)| folder.split(['/', '\\']));
            let folders = folders
                .filter(|folder| !folder.starts_with('.'))
                .map(identifier);
            root_namespace
                .clone()
                .into_iter()
                .chain(folders)
                .collect::<Vec<_>>()
                .join(".")
        });
        let type_name = format!(
            "{namespace}.{}",
            setting(node, "TypeName").unwrap_or_else(|| type_name_for(&path))
        );
        items.push(Item {
            path,
            type_name: type_name.trim_start_matches('.').to_owned(),
            node: node.id(),
        });
    }
    items
}

fn setting(item: Node, name: &str) -> Option<String> {
    let child = || {
        item.children()
            .find(|child| child.has_tag_name(name))
            .map(text)
    };
    item.attribute(name)
        .map(str::to_owned)
        .or_else(child)
        .filter(|value| !value.is_empty())
}

fn type_name_for(file: &Path) -> String {
    identifier(&file.file_stem().unwrap_or_default().to_string_lossy())
}

/// The name that Visual Studio makes from a file's or folder's.
fn identifier(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric(), "_")
}
