//! The .NET names that a `.btproj` gives its files.

use std::path::PathBuf;

use roxmltree::Node;

use super::Notes;
use super::node::{Tag, text};
use crate::app::xsd::source::{Locator, Source};

/// A schema, pipeline or orchestration that a project lists.
pub(super) struct Item {
    pub path: PathBuf,
    pub type_name: String,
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
        let stem = || identifier(&path.file_stem().unwrap_or_default().to_string_lossy());
        let type_name = format!(
            "{namespace}.{}",
            setting(node, "TypeName").unwrap_or_else(stem)
        );
        items.push(Item {
            path,
            type_name: type_name.trim_start_matches('.').to_owned(),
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

/// The name that Visual Studio makes from a file's or folder's.
fn identifier(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric(), "_")
}
