//! Finds the artefacts among a project's files, by what they hold.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use ahash::{AHashMap, AHashSet};
use walkdir::{DirEntry, WalkDir};

use super::{Notes, project};
use crate::app::xsd::source::{self, Source, file_error, identity};
use crate::app::xsd::{Schemas, XS};
use crate::app::{Located, Origin, Problem};

/// How much of a file is read to tell what it is, since a project's folder may hold huge messages.
const HEAD_BYTES: u64 = 64 << 10;
const DESIGNER_START: &str = "#if __DESIGNER_DATA";

/// The files of a project, parsed.
#[derive(Default)]
pub(super) struct Artefacts {
    pub schemas: Schemas,
    /// How many of `schemas` were asked for. The rest were reached through imports.
    pub chosen_schemas: usize,
    pub bindings: Vec<BindingFile>,
    pub pipelines: Vec<PipelineFile>,
    pub orchestrations: Vec<Source>,
}

pub(super) struct BindingFile {
    pub source: Source,
    /// Whether it was named itself, and not just found in a folder.
    pub picked: bool,
}

pub(super) struct PipelineFile {
    pub source: Source,
    pub type_name: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Schema,
    Binding,
    Pipeline,
    Orchestration,
    Project,
    Map,
}

impl Artefacts {
    pub fn gather(paths: &[Located<PathBuf>], notes: &mut Notes) -> Artefacts {
        let mut search = Search {
            found: Artefacts::default(),
            seen: AHashSet::new(),
            items: Vec::new(),
            notes,
        };
        // Files come first, so that one that is also in a folder counts as picked.
        let (folders, files): (Vec<_>, Vec<_>) = paths.iter().partition(|path| path.is_dir());
        for path in files {
            if !path.exists() {
                search
                    .notes
                    .push(path.error(format!("there is no file or folder `{}`", path.display())));
            } else if !search.visit(path, true) {
                let kinds =
                    "a schema, a binding file, a pipeline, an orchestration or a project file";
                search
                    .notes
                    .push(path.error(format!("`{}` is not {kinds}", path.display())));
            }
        }
        for folder in folders {
            if !search.walk(folder) {
                let message = format!(
                    "`{}` holds no sortyard.toml to load and no BizTalk artefacts",
                    folder.display()
                );
                search.notes.push(folder.error(message));
            }
        }
        search.finish()
    }
}

struct Search<'n> {
    found: Artefacts,
    seen: AHashSet<PathBuf>,
    /// What project files list.
    items: Vec<project::Item>,
    notes: &'n mut Notes,
}

impl Search<'_> {
    /// Returns whether the folder holds any artefact.
    fn walk(&mut self, folder: &Path) -> bool {
        let wanted = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy().to_lowercase();
            let build_output = entry.file_type().is_dir() && (name == "bin" || name == "obj");
            entry.depth() == 0 || !(build_output || name.starts_with('.'))
        };
        let mut any = false;
        for entry in WalkDir::new(folder)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(wanted)
        {
            match entry {
                Ok(entry) if entry.file_type().is_file() => any |= self.visit(entry.path(), false),
                Ok(_) => {}
                Err(error) => {
                    let at = Origin::file(error.path().unwrap_or(folder), "");
                    self.notes.warn(
                        at,
                        format!("this was skipped, as it cannot be read: {error}"),
                    );
                }
            }
        }
        any
    }

    /// Returns whether the file is an artefact, sound or not.
    fn visit(&mut self, path: &Path, picked: bool) -> bool {
        let identity = identity(path);
        if self.seen.contains(&identity) {
            return true;
        }
        let outcome = self.read(path, picked);
        let is_artefact = self.notes.keep(outcome).unwrap_or(true);
        if is_artefact {
            self.seen.insert(identity);
        }
        is_artefact
    }

    fn read(&mut self, path: &Path, picked: bool) -> Result<bool, Problem> {
        let unreadable = |error| file_error(path, format!("cannot read this file: {error}"));
        let mut file = File::open(path).map_err(unreadable)?;
        let mut bytes = Vec::new();
        file.by_ref()
            .take(HEAD_BYTES)
            .read_to_end(&mut bytes)
            .map_err(unreadable)?;
        if bytes.is_empty()
            && path
                .extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("xml"))
        {
            self.notes.warn(
                Origin::file(path, ""),
                "this file is empty; if it should hold bindings, export them again",
            );
        }
        let by_content = recognise(&bytes);
        let Some(kind) = by_content.or_else(|| expected_by_name(path)) else {
            return Ok(false);
        };
        if kind == Kind::Map {
            self.notes
                .unsupported(Origin::file(path, ""), "maps are not run");
            return Ok(true);
        }
        file.read_to_end(&mut bytes).map_err(unreadable)?;
        let text = source::decode(path, &bytes)?;
        let source = Source::of(match kind {
            Kind::Orchestration => Origin::file(path, designer_xml(&text)),
            Kind::Binding => Origin::confidential(path, text),
            _ => Origin::file(path, text),
        })?;
        let root = source.root();
        let name = root.tag_name().name();
        match kind {
            Kind::Schema if root.has_tag_name((XS, "schema")) => {
                self.found.schemas.add(source)?;
            }
            Kind::Binding => self.found.bindings.push(BindingFile { source, picked }),
            Kind::Pipeline if name == "Document" => self.found.pipelines.push(PipelineFile {
                source,
                type_name: None,
            }),
            Kind::Orchestration if name == "MetaModel" => self.found.orchestrations.push(source),
            Kind::Project => self.items.extend(project::items(&source, self.notes)),
            _ => {
                if expected_by_name(path).is_some() {
                    self.notes.warn(
                        source.at(root),
                        "this file was skipped, as it is not what its extension says",
                    );
                }
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn finish(mut self) -> Artefacts {
        let items = std::mem::take(&mut self.items);
        for item in &items {
            self.visit(&item.path, false);
        }
        self.found.chosen_schemas = self.found.schemas.iter().count();
        let followed = self.found.schemas.follow_locations();
        self.notes.keep(followed);
        let mut type_names = AHashMap::new();
        for item in items {
            type_names.entry(identity(&item.path)).or_insert_with(|| {
                self.found
                    .schemas
                    .set_type_name(&item.path, item.type_name.clone());
                item.type_name
            });
        }
        for pipeline in &mut self.found.pipelines {
            pipeline.type_name = type_names.remove(&identity(pipeline.source.path()));
        }
        self.found
    }
}

/// What the start of a file says that it is. This forgives what the parser will not, so that a
/// damaged artefact is reported and not passed over.
fn recognise(head: &[u8]) -> Option<Kind> {
    // Every name looked for is ASCII, which in UTF-16 differs only by its zero bytes.
    let ascii = head.iter().filter(|byte| (1..0x80).contains(*byte));
    let head: String = ascii.map(|&byte| char::from(byte)).collect();
    let mut rest = head.trim_start();
    if rest.starts_with(DESIGNER_START) {
        return Some(Kind::Orchestration);
    }
    while let Some((_, end)) = [("<?", "?>"), ("<!--", "-->"), ("<!", ">")]
        .iter()
        .find(|(start, _)| rest.starts_with(start))
    {
        rest = rest
            .split_once(end)?
            .1
            .trim_start_matches(|c: char| c.is_whitespace() || c == ']' || c == '>');
    }
    let tag = rest.strip_prefix('<')?.split('>').next()?;
    match tag
        .split(|c: char| c.is_whitespace() || c == '/')
        .next()?
        .rsplit(':')
        .next()?
    {
        "schema" if tag.contains(XS) => Some(Kind::Schema),
        "BindingInfo" => Some(Kind::Binding),
        "Document" if tag.contains("PolicyFilePath") => Some(Kind::Pipeline),
        "Project" | "VisualStudioProject"
            if ["<Schema ", "<Pipeline ", "<XLang ", "<BIZTALK"]
                .iter()
                .any(|it| rest.contains(it)) =>
        {
            Some(Kind::Project)
        }
        "mapsource" => Some(Kind::Map),
        _ => None,
    }
}

fn expected_by_name(path: &Path) -> Option<Kind> {
    match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
        "xsd" => Some(Kind::Schema),
        "btp" => Some(Kind::Pipeline),
        "odx" => Some(Kind::Orchestration),
        "btproj" => Some(Kind::Project),
        _ => None,
    }
}

/// The XML between an orchestration's directives, on the lines where the file has it.
fn designer_xml(text: &str) -> String {
    let end = text.find("#endif // __DESIGNER_DATA").unwrap_or(text.len());
    let mut start = text[..end].find('<').unwrap_or(end);
    if text[start..].starts_with("<?xml") {
        start += text[start..end].find("?>").map_or(0, |at| at + 2);
    }
    "\n".repeat(text[..start].matches('\n').count()) + &text[start..end]
}
