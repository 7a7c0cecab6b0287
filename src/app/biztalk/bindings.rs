//! Merges binding files into one set of ports.

use std::collections::BTreeMap;

use ahash::AHashMap;
use roxmltree::Node;

use super::Notes;
use super::discover::BindingFile;
use super::node::{self, Tag};
use crate::app::Problem;

/// What two exports of one port may differ in, though the port behaves the same.
const INCIDENTAL: [&str; 20] = [
    "AnalyticsEnabled",
    "ApplicationName",
    "AssemblyQualifiedName",
    "BindingOption",
    "Capabilities",
    "ConfigurationClsid",
    "Description",
    "FromTime",
    "FullyQualifiedName",
    "Host",
    "ReceiveHandler",
    "ReceiveLocationEndDate",
    "ReceiveLocationFromTime",
    "ReceiveLocationStartDate",
    "ReceiveLocationToTime",
    "SendHandler",
    "State",
    "ToTime",
    "Tracking",
    "TrackingOption",
];

/// Settings lie no deeper than this in a port, counting the documents that it embeds.
const MAX_DEPTH: usize = 16;

/// What the binding files define, each thing once.
#[derive(Default)]
pub(super) struct Bindings<'a> {
    definitions: Vec<Tag<'a>>,
    by_name: AHashMap<(&'a str, &'a str), Tag<'a>>,
}

impl<'a> Bindings<'a> {
    pub fn merge(files: &'a [BindingFile], notes: &mut Notes) -> Self {
        let mut picked = Bindings::default();
        let mut all = Bindings::default();
        // The picked files come first.
        for file in files {
            let root = Tag::root(&file.source);
            if let Some(rival) = definitions(root)
                .find_map(|new| picked.rival(new))
                .filter(|_| !file.picked)
            {
                let path = rival.0.source.path().display();
                notes.warn(
                    root.origin(),
                    format!(
                        "this file was skipped, as `import` names {path}, which it contradicts"
                    ),
                );
                continue;
            }
            report_file(root, notes);
            // One error for a pair of files says all that is needed.
            if let Some(conflict) = definitions(root)
                .filter_map(|new| all.add(new).err())
                .reduce(|first, _| first)
            {
                notes.push(conflict);
            }
            if file.picked {
                picked.by_name.clone_from(&all.by_name);
            }
        }
        all
    }

    /// The definitions of one kind, such as `SendPort`.
    pub fn all(&self, kind: &'a str) -> impl Iterator<Item = Tag<'a>> {
        self.definitions
            .iter()
            .copied()
            .filter(move |tag| tag.node.has_tag_name(kind))
    }

    pub fn get<'k>(&'k self, kind: &'k str, name: &'k str) -> Option<Tag<'k>> {
        let by_name: &AHashMap<(&str, &str), Tag> = &self.by_name;
        by_name.get(&(kind, name)).copied()
    }

    fn add(&mut self, new: Tag<'a>) -> Result<(), Problem> {
        if let Some((old, setting)) = self.rival(new) {
            let kind = match new.node.tag_name().name() {
                "SendPort" => "send port",
                "ReceivePort" => "receive port",
                "DistributionList" => "send port group",
                _ => "orchestration",
            };
            let remedy = if old.source.path() == new.source.path() {
                "keep one of them"
            } else {
                "pick one file with `import` in a sortyard.toml, as in import = [\".\", \"the binding file\"]"
            };
            let (name, here, there) = (new.name(), new.origin(), old.origin());
            let message = format!(
                "the {kind} `{name}` is defined at {there} and at {here}, which differ in {setting}; {remedy}"
            );
            return Err(new.source.error(new.node, message));
        }
        self.by_name.entry(key(new)).or_insert_with(|| {
            self.definitions.push(new);
            new
        });
        Ok(())
    }

    /// An earlier, different definition of the same thing, and a setting that they differ in.
    fn rival(&self, new: Tag<'a>) -> Option<(Tag<'a>, String)> {
        let old = *self.by_name.get(&key(new))?;
        let [ours, theirs] = [old, new].map(|tag| {
            let mut settings = BTreeMap::new();
            flatten(tag.node, "", 0, &mut settings);
            settings
        });
        let setting = ours
            .keys()
            .chain(theirs.keys())
            .find(|&key| ours.get(key) != theirs.get(key))?;
        Some((old, setting.trim_start_matches('/').to_owned()))
    }
}

fn key(tag: Tag<'_>) -> (&str, &str) {
    (tag.node.tag_name().name(), tag.name())
}

fn definitions(root: Tag<'_>) -> impl Iterator<Item = Tag<'_>> {
    let services = root
        .list("ModuleRefCollection", "ModuleRef")
        .flat_map(|module| module.list("Services", "Service"));
    root.list("ReceivePortCollection", "ReceivePort")
        .chain(root.list("SendPortCollection", "SendPort"))
        .chain(root.list("DistributionListCollection", "DistributionList"))
        .chain(services.filter(|service| !service.name().is_empty()))
}

/// Notes what a file holds apart from its ports.
fn report_file(root: Tag, notes: &mut Notes) {
    let comments = root.node.descendants().filter(Node::is_comment);
    let mut directives = comments.filter(|comment| {
        let word = comment
            .text()
            .and_then(|text| text.split_whitespace().next())
            .unwrap_or("");
        [
            "#if", "#ifdef", "#ifndef", "ifdef", "ifndef", "#foreach", "#include",
        ]
        .contains(&word)
    });
    if let Some(directive) = directives.next() {
        let message = "this file is a template whose directives are not run: every branch is read; import its output instead";
        notes.warn(root.source.origin().at(directive.range()), message);
    }
    if let Some(party) = root
        .child("PartyCollection")
        .and_then(|parties| parties.node.first_element_child())
    {
        notes.unsupported(
            root.source.at(party),
            "parties and their agreements are not imported",
        );
    }
}

/// Every value under `node`, by its path. What is blank or false is left out, as old exports do.
fn flatten(node: Node, path: &str, depth: usize, settings: &mut BTreeMap<String, String>) {
    if depth == MAX_DEPTH {
        return;
    }
    let attributes = node
        .attributes()
        .filter(|it| it.namespace().is_none() && !INCIDENTAL.contains(&it.name()));
    settings.extend(attributes.map(|it| (format!("{path}/@{}", it.name()), it.value().to_owned())));
    let text = node::text(node);
    let is_document = text.starts_with('<')
        && node.first_element_child().is_none()
        && node::embedded(node, |root| flatten(root, path, depth + 1, settings)).is_ok();
    if !is_document && !text.is_empty() && text != "false" {
        settings.insert(path.to_owned(), text);
    }
    let mut counts = AHashMap::<&str, usize>::new();
    for child in node
        .children()
        .filter(|child| child.is_element() && !INCIDENTAL.contains(&child.tag_name().name()))
    {
        let name = child.tag_name().name();
        let count = *counts
            .entry(name)
            .and_modify(|count| *count += 1)
            .or_insert(1);
        let place = match child.attribute("Name") {
            Some(own) if matches!(name, "ReceiveLocation" | "Port" | "SendPortRef") => {
                format!("[{own}]")
            }
            _ if count > 1 => format!("[{count}]"),
            _ => String::new(),
        };
        flatten(child, &format!("{path}/{name}{place}"), depth + 1, settings);
    }
}
