//! Sets of messages, each with five values to find, chosen by a rule rather than by hand.

use std::collections::HashMap;
use std::fs;

pub const PATHS: usize = 5;

/// A namespace and a local name. An attribute's local name begins with `@`.
pub type Name = (String, String);

pub struct Workload {
    pub name: String,
    /// Usually one. Messages with one root but too little else in common need an app each.
    pub apps: Vec<App>,
}

#[derive(Default)]
pub struct App {
    pub types: Vec<MessageType>,
    pub messages: Vec<Message>,
}

pub struct MessageType {
    pub root: Name,
    /// Steps from below the root.
    pub paths: Vec<Vec<Name>>,
}

pub struct Message {
    pub xml: String,
    /// An index into the app's types.
    pub kind: usize,
    /// The type's paths, with the prefixes that this message uses.
    pub written: Vec<Vec<String>>,
    pub values: Vec<String>,
}

impl Workload {
    pub fn messages(&self) -> impl Iterator<Item = &Message> {
        self.apps.iter().flat_map(|app| &app.messages)
    }

    /// The real families under `SORTYARD_CORPUS`, if that is set, and then the generated sets.
    pub fn all(wanted: impl Fn(&str) -> bool) -> Vec<Self> {
        let sorted = |folder: &std::path::Path| {
            let mut paths: Vec<_> = fs::read_dir(folder)
                .unwrap()
                .map(|entry| entry.unwrap().path())
                .collect();
            paths.sort();
            paths
        };
        let corpus = std::env::var_os("SORTYARD_CORPUS")
            .map(|corpus| sorted(&std::path::Path::new(&corpus).join("messages")));
        let real = corpus
            .into_iter()
            .flatten()
            .filter(|family| family.is_dir())
            .map(|family| {
                // Not every peer reads other encodings.
                let read = |path: &std::path::PathBuf| {
                    String::from_utf8(fs::read(path).unwrap()).unwrap_or_else(|error| {
                        String::from_utf8(sortyard::xml::to_utf8(error.as_bytes()).unwrap().into())
                            .unwrap()
                    })
                };
                (
                    family.file_name().unwrap().display().to_string(),
                    sorted(&family).iter().map(read).collect(),
                )
            });
        let generated = peers::messages::sets()
            .into_iter()
            .map(|(name, documents)| (name.to_owned(), documents));
        real.chain(generated)
            .filter(|(name, _)| wanted(name))
            .map(|(name, documents)| Self::new(name, documents))
            .collect()
    }

    /// Gives each type five paths, evenly spaced among those with one value in every message of it.
    fn new(name: String, documents: Vec<String>) -> Self {
        let mut apps: Vec<App> = Vec::new();
        for xml in documents {
            let (root, leaves) = single_leaves(&xml);
            let paths: Vec<_> = leaves.into_iter().map(|leaf| leaf.path).collect();
            let fits = |app: &App| {
                let known = app.types.iter().find(|known| known.root == root);
                known.is_none_or(|known| {
                    known
                        .paths
                        .iter()
                        .filter(|path| paths.contains(path))
                        .count()
                        >= PATHS
                })
            };
            let index = apps.iter().position(fits).unwrap_or(apps.len());
            apps.resize_with(apps.len().max(index + 1), App::default);
            let app = &mut apps[index];
            let kind = app
                .types
                .iter()
                .position(|known| known.root == root)
                .unwrap_or(app.types.len());
            match app.types.get_mut(kind) {
                Some(known) => known.paths.retain(|path| paths.contains(path)),
                None => app.types.push(MessageType { root, paths }),
            }
            app.messages.push(Message {
                xml,
                kind,
                written: Vec::new(),
                values: Vec::new(),
            });
        }
        for app in &mut apps {
            for known in app
                .types
                .iter_mut()
                .filter(|known| known.paths.len() > PATHS)
            {
                known.paths = (0..PATHS)
                    .map(|n| known.paths[n * (known.paths.len() - 1) / (PATHS - 1)].clone())
                    .collect();
            }
            for message in &mut app.messages {
                let leaves = single_leaves(&message.xml).1;
                let leaf =
                    |path: &Vec<Name>| leaves.iter().find(|leaf| leaf.path == *path).unwrap();
                (message.written, message.values) = app.types[message.kind]
                    .paths
                    .iter()
                    .map(leaf)
                    .map(|leaf| (leaf.written.clone(), leaf.value.clone()))
                    .unzip();
            }
        }
        Self { name, apps }
    }
}

#[derive(Clone, Default)]
struct Leaf {
    path: Vec<Name>,
    written: Vec<String>,
    value: String,
}

/// The root's name, and the paths that occur once and hold a short value on one line.
fn single_leaves(xml: &str) -> (Name, Vec<Leaf>) {
    let tree = parse(xml);
    let mut leaves = Vec::new();
    collect(tree.root_element(), &Leaf::default(), &mut leaves);
    // Peers go by names as written, so a path must be single both ways.
    let (mut by_name, mut as_written) = (HashMap::new(), HashMap::new());
    for leaf in &leaves {
        *by_name.entry(leaf.path.clone()).or_insert(0) += 1;
        *as_written.entry(leaf.written.clone()).or_insert(0) += 1;
    }
    leaves.retain(|leaf| {
        let usable = (1..=100).contains(&leaf.value.len())
            && leaf.value.trim() == leaf.value
            && !leaf.value.contains('\n');
        usable && by_name[&leaf.path] == 1 && as_written[&leaf.written] == 1
    });
    (name_of(tree.root_element()), leaves)
}

fn name_of(node: roxmltree::Node<'_, '_>) -> Name {
    (
        node.tag_name().namespace().unwrap_or("").to_owned(),
        node.tag_name().name().to_owned(),
    )
}

fn collect(node: roxmltree::Node<'_, '_>, here: &Leaf, leaves: &mut Vec<Leaf>) {
    let below = |name: Name, written: &str, value: &str| Leaf {
        path: [&here.path[..], &[name]].concat(),
        written: [&here.written[..], &[written.to_owned()]].concat(),
        value: value.to_owned(),
    };
    for attribute in node
        .attributes()
        .filter(|attribute| attribute.namespace().is_none())
    {
        let name = format!("@{}", attribute.name());
        leaves.push(below(
            (String::new(), name.clone()),
            &name,
            attribute.value(),
        ));
    }
    for child in node.children().filter(|child| child.is_element()) {
        let source = &child.document().input_text()[child.range()];
        let written = source[1..]
            .split([' ', '\t', '\r', '\n', '/', '>'])
            .next()
            .unwrap();
        let value = child
            .text()
            .filter(|_| child.children().count() == 1 && !source.contains("<!"));
        let leaf = below(name_of(child), written, value.unwrap_or(""));
        leaves.push(leaf.clone());
        collect(child, &leaf, leaves);
    }
}

pub fn parse(xml: &str) -> roxmltree::Document<'_> {
    let options = roxmltree::ParsingOptions {
        allow_dtd: true,
        ..Default::default()
    };
    roxmltree::Document::parse_with_options(xml, options).unwrap()
}
