//! Quick promotion: makes a node of a schema a property or a distinguished field.

use std::path::{Path, PathBuf};

use encoding_rs::{UTF_8, UTF_16LE};
use xmlparser::XmlCharExt;

use super::annotate::{Annotator, empty_property_schema, xpath};
use super::messages::{is_distinguished, prefix_namespaces};
use super::project::Project;
use super::properties::{Properties, is_property_schema};
use super::splice::{encode, encoding_of, save};
use super::{Notes, listing};
use crate::app::xsd::source::{self, Locator, Source, file_error, identity, windows_path};
use crate::app::xsd::{Element, Lookup, Schema, Schemas, Selected};
use crate::app::{LoadError, Located, Problem, Severity};
use crate::context::{NameError, Property, Type};
use crate::xml::{self, NameTest, Predicate, Target};

const DEFAULT_PROPERTY_SCHEMA: &str = "PropertySchema.xsd";

/// Annotates a schema file as BizTalk's editor does, keeping its encoding and all its other bytes.
///
/// By default the node is promoted to a property of its own name and type, which is added to the
/// property schema that the schema imports, or else to the `PropertySchema.xsd` beside it or in its
/// project. A property schema that has to be created is added to the `.btproj` that lists the schema.
///
/// ```
/// use sortyard::app::QuickPromotion;
/// # let folder = tempfile::tempdir()?;
/// # let schema = folder.path().join("Invoice.xsd");
/// # std::fs::copy("examples/biztalk/Schemas/Invoice.xsd", &schema)?;
///
/// let promoted = QuickPromotion::new(&schema, "Supplier").apply()?;
/// assert_eq!(promoted.property.unwrap().name, "Supplier");
/// assert_eq!(promoted.changed.len(), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QuickPromotion {
    /// The schema's file.
    pub schema: PathBuf,
    /// The node, such as `Customer/State` or `/Order/@id`. A name needs its prefix only to tell it
    /// from another.
    pub path: String,
    /// An existing property to promote to, named as in a filter.
    pub existing: Option<String>,
    /// The name of the new property, if not the node's.
    pub name: Option<String>,
    /// The property schema's file, if not the default.
    pub property_schema: Option<PathBuf>,
    /// Makes the node a distinguished field. It is then promoted too only if a property is named.
    pub distinguished: bool,
}

/// What a [`QuickPromotion`] did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Promoted {
    /// The node's path, as the schema now has it.
    pub xpath: String,
    /// The property that the node gives its value to.
    pub property: Option<Property>,
    /// The name of the distinguished field.
    pub field: Option<String>,
    /// The files written; none if the schema had it all already.
    pub changed: Vec<PathBuf>,
}

/// A property to promote to, and what it takes to have it.
struct Destination {
    property: Property,
    /// How `b:imports` refers to its schema.
    location: String,
    /// The property schema with the property added, if it is new.
    rewritten: Option<(PathBuf, Vec<u8>)>,
}

impl QuickPromotion {
    /// Promotes the node at `path` in the file `schema`.
    pub fn new(schema: impl Into<PathBuf>, path: impl Into<String>) -> Self {
        let (schema, path) = (schema.into(), path.into());
        QuickPromotion {
            schema,
            path,
            existing: None,
            name: None,
            property_schema: None,
            distinguished: false,
        }
    }

    /// Changes the files. On an error other than a failure to write, nothing has changed.
    pub fn apply(&self) -> Result<Promoted, LoadError> {
        let mut schemas = Schemas::open(&self.schema)?;
        let project = Project::of(&self.schema);
        for item in project.iter().flat_map(|project| &project.items) {
            // What is not a sound schema is no fault of this one.
            let _ = Source::read(&item.path).and_then(|source| schemas.add(source));
            schemas.set_type_name(&item.path, item.type_name.clone());
        }
        schemas.add_siblings();
        if let Some(path) = self.property_schema.as_ref().filter(|path| path.exists()) {
            schemas.add(Source::read(path)?)?;
        }
        let schema = schemas.first();
        let (root, node, path) = self.select(schema)?;
        let xpath = xpath(root, &node, &path);
        let canonical: Option<xml::Path> = xpath.parse().ok();
        let is_this_node = |annotation: roxmltree::Node| {
            annotation
                .attribute("xpath")
                .and_then(|text| text.parse().ok())
                == canonical
        };
        let annotations: Vec<_> = root
            .annotations()
            .nested("properties", "property")
            .collect();

        let mut annotator = Annotator::new(schema.source());
        let (mut added, mut files, mut property) = (Vec::new(), Vec::new(), None);
        let qualified: String;
        if !self.distinguished || self.existing.is_some() || self.name.is_some() {
            let destination = self.destination(&schemas, root, &node)?;
            let Property {
                namespace, name, ..
            } = &destination.property;
            let earlier = annotations.iter().find(|(_, annotation)| {
                let named = annotation
                    .attribute("name")
                    .and_then(|name| name.split_once(':'));
                named.is_some_and(|(prefix, local)| {
                    local == name
                        && prefix_namespaces(schema, *annotation, prefix).contains(&&**namespace)
                })
            });
            match earlier {
                Some(&(_, annotation)) if is_this_node(annotation) => {}
                Some(&(source, annotation)) => {
                    let message = format!(
                        "another node of `{}` is promoted to `{name}`; give this one a property with --name",
                        root.name()
                    );
                    return Err(source.error(annotation, message).into());
                }
                None => {
                    let mut imports = schema
                        .annotations()
                        .nested("imports", "namespace")
                        .map(|(_, node)| node);
                    let imported = imports
                        .find(|node| node.attribute("uri") == Some(namespace))
                        .and_then(|node| node.attribute("prefix"));
                    let prefix = imported.map_or_else(
                        || annotator.import(namespace, &destination.location),
                        str::to_owned,
                    );
                    qualified = format!("{prefix}:{name}");
                    added.push([("name", qualified.as_str()), ("xpath", &xpath)]);
                }
            }
            property = Some(destination.property);
            let created = destination
                .rewritten
                .as_ref()
                .filter(|(path, _)| !path.exists());
            let listed = match (&project, created) {
                (Some(project), Some((path, _))) => project.listing(path)?,
                _ => None,
            };
            files.extend(destination.rewritten.into_iter().chain(listed));
        }
        if self.distinguished
            && !annotations
                .iter()
                .any(|&(_, annotation)| is_distinguished(annotation) && is_this_node(annotation))
        {
            added.push([("distinguished", "true"), ("xpath", &xpath)]);
        }
        if !added.is_empty() {
            annotator.promote(root.declaration.node, &added);
            files.push((
                self.schema.clone(),
                annotator.splice.apply(&source::read(&self.schema)?)?,
            ));
        }
        save(&files)?;
        let changed = files.into_iter().map(|(path, _)| path).collect();
        Ok(Promoted {
            field: self.distinguished.then(|| path.field_name()),
            xpath,
            property,
            changed,
        })
    }

    /// The root that the path starts from, the node, and the path relative to that root.
    fn select<'s>(
        &self,
        schema: Schema<'s>,
    ) -> Result<(Element<'s>, Selected<'s>, xml::Path), Problem> {
        let refuse = |message: String| {
            file_error(
                &self.schema,
                format!("`{}` cannot be promoted: {message}", self.path),
            )
        };
        if is_property_schema(schema) {
            return Err(refuse(
                "this is a property schema; name the schema of a message".to_owned(),
            ));
        }
        let prefixes = |prefix: &str| schema.source().root().lookup_namespace_uri(Some(prefix));
        let path = xml::Path::parse(&self.path, prefixes).map_err(|error| {
            Located::<String>::from(self.path.as_str()).error_at(error.span(), &error)
        })?;
        if !path.is_plain()
            || !path
                .steps()
                .iter()
                .all(|step| matches!(step.predicates[..], [] | [Predicate::Position(_)]))
        {
            return Err(refuse(
                "the path must be child steps, perhaps ending in an attribute".to_owned(),
            ));
        }

        let (mut found, mut reasons) = (Vec::new(), Vec::new());
        let first = path.steps().first().map(|step| &step.name);
        let roots = schema.roots();
        for &root in &roots {
            let names_root = first.is_some_and(|test| loosely(test, root.namespace(), root.name()));
            let below = names_root
                .then(|| xml::Path::new(path.steps()[1..].to_vec(), path.target().clone()));
            for relative in (!path.is_absolute())
                .then(|| path.clone())
                .into_iter()
                .chain(below)
            {
                let lookup = match root.find(&relative)? {
                    exact @ Lookup::Found(_) => exact,
                    _ => root.find_by(&relative, loosely)?,
                };
                match lookup {
                    Lookup::Found(node) => found.push((root, *node, relative)),
                    Lookup::Missing(reason) => reasons.push((names_root, reason)),
                    Lookup::Open => reasons.push((
                        names_root,
                        "the schema lets anything stand there, and gives it no type".to_owned(),
                    )),
                }
            }
        }
        // A global element that is named alone is more likely meant as a child than as a whole message.
        let is_root = |relative: &xml::Path| {
            relative.steps().is_empty() && *relative.target() == Target::Element
        };
        if found.iter().any(|(.., relative)| !is_root(relative)) {
            found.retain(|(.., relative)| !is_root(relative));
        }
        if found.len() > 1 {
            let roots = listing(found.iter().map(|(root, ..)| format!("/{}", root.name())));
            return Err(refuse(format!(
                "several roots have such a node; start the path with one of {roots}"
            )));
        }
        let Some((root, node, relative)) = found.pop() else {
            let likeliest = reasons
                .iter()
                .rfind(|(names_root, _)| *names_root)
                .or(reasons.first());
            let roots = || {
                format!(
                    "the schema's roots are: {}",
                    listing(roots.iter().map(|root| root.name()))
                )
            };
            return Err(refuse(
                likeliest.map_or_else(roots, |(_, reason)| reason.clone()),
            ));
        };
        if let Some(element) = node.repeating {
            let message = format!(
                "`{}` cannot be promoted: `{}` can repeat, and a property or field has one value",
                self.path,
                element.name()
            );
            return Err(Problem::new(Severity::Error, message, element.origin()));
        }
        if node.value.is_none() {
            return Err(refuse(
                "it is a record, with no text of its own; name one of its fields".to_owned(),
            ));
        }
        if root.declaration.file.index() != schema.index() {
            return Err(refuse(format!(
                "its root is declared in {}; promote it there",
                root.declaration.file.path().display()
            )));
        }
        Ok((root, node, relative))
    }

    fn destination(
        &self,
        schemas: &Schemas,
        root: Element,
        node: &Selected,
    ) -> Result<Destination, Problem> {
        let refuse = |message: String| file_error(&self.schema, message);
        let properties = Properties::read(schemas, &[], &mut Notes::default());
        let (kind, built_in) = match &node.value {
            Some(value) if !value.base.starts_with("any") || value.base == "anyURI" => {
                (value.property_type(), value.base)
            }
            _ => (Type::String, "string"),
        };
        let destination = match &self.existing {
            Some(name) => {
                let property = properties
                    .find(name)
                    .map_err(|error| match error {
                        NameError::Unknown { nearest: None, .. } => refuse(format!(
                            "no property schema beside this schema or in its project has `{name}`; name one with --property-schema"
                        )),
                        error => refuse(error.to_string()),
                    })?
                    .clone();
                let file = schemas
                    .in_namespace(&property.namespace)
                    .find(|&schema| is_property_schema(schema));
                let built_in = || {
                    let (qualifier, short) = (
                        property.qualifier.as_deref().unwrap_or(""),
                        property.namespace.rsplit('/').next(),
                    );
                    format!("{qualifier}.bts_{}", short.unwrap_or("").replace('-', "_"))
                };
                Destination {
                    location: file.map_or_else(built_in, |file| self.location_of(file.path())),
                    property,
                    rewritten: None,
                }
            }
            None => {
                let own = node
                    .attribute
                    .map_or(node.elements.last().unwrap_or(&root).name(), |(_, name)| {
                        name
                    });
                let name = self.name.as_deref().unwrap_or(own);
                if !name.starts_with(|c: char| c.is_xml_name_start())
                    || !name.chars().all(|c| c.is_xml_name() && c != ':')
                {
                    return Err(refuse(format!(
                        "`{name}` cannot be a property's name, which must be an XML name with no prefix"
                    )));
                }
                self.new_property(schemas, &properties, Property::new(name, kind), built_in)?
            }
        };
        let Property {
            name, kind: wanted, ..
        } = &destination.property;
        if let Some(reason) = destination.property.unpromotable() {
            return Err(refuse(format!("`{name}` cannot be promoted: {reason}")));
        }
        if *wanted != kind {
            return Err(refuse(format!(
                "the property `{name}` has the type {wanted}, and the node {kind}; give it a new property with --name"
            )));
        }
        Ok(destination)
    }

    /// Adds `property` to the property schema, unless that has one of its name.
    fn new_property(
        &self,
        schemas: &Schemas,
        known: &Properties,
        mut property: Property,
        built_in: &str,
    ) -> Result<Destination, Problem> {
        let schema = schemas.first();
        let is_the_projects = |file: &Schema| {
            let name = file.path().file_name();
            file.type_name().is_some()
                && is_property_schema(*file)
                && name.is_some_and(|name| name.eq_ignore_ascii_case(DEFAULT_PROPERTY_SCHEMA))
        };
        let imports = schema.annotations().nested("imports", "namespace");
        let imported = imports
            .filter_map(|(_, node)| node.attribute("location"))
            .flat_map(|location| schema.at_location(location));
        let path = (self.property_schema.clone())
            .or_else(|| {
                imported
                    .filter(|&file| is_property_schema(file))
                    .map(|file| file.path().to_owned())
                    .next()
            })
            .or_else(|| Locator::default().find(&self.schema, DEFAULT_PROPERTY_SCHEMA))
            .or_else(|| Some(schemas.iter().find(is_the_projects)?.path().to_owned()))
            .unwrap_or_else(|| self.schema.with_file_name(DEFAULT_PROPERTY_SCHEMA));
        let bytes = if path.exists() {
            source::read(&path)?
        } else {
            self.new_property_schema(schemas, &path)?
        };
        let mut own = Schemas::default();
        own.add(Source::parse(&path, source::decode(&path, &bytes)?)?)?;
        if !is_property_schema(own.first()) {
            return Err(file_error(
                &path,
                "this is not a property schema; name one with --property-schema",
            ));
        }
        property.namespace = own.first().namespace().to_owned();
        let location = self.location_of(&path);
        if let Some(existing) = known.get(&property.namespace, &property.name) {
            return Ok(Destination {
                property: existing.clone(),
                location,
                rewritten: None,
            });
        }
        let mut annotator = Annotator::new(own.first().source());
        annotator.declare(&property.name, built_in);
        let bytes = annotator.splice.apply(&bytes)?;
        Ok(Destination {
            property,
            location,
            rewritten: Some((path, bytes)),
        })
    }

    /// An empty property schema, named and saved in the manner of the schema that will import it.
    fn new_property_schema(&self, schemas: &Schemas, path: &Path) -> Result<Vec<u8>, Problem> {
        let schema = schemas.first();
        // A new file there would take over the promotions that point at the lost one.
        let location = self.location_of(path);
        let plain = |text: &str| {
            text.replace('/', "\\")
                .trim_start_matches(".\\")
                .to_lowercase()
        };
        for (source, import) in schema.annotations().nested("imports", "namespace") {
            if import.attribute("location").map(plain) == Some(plain(&location)) {
                let message = format!(
                    "the property schema {location} is imported but missing; restore it, or name another with --property-schema"
                );
                return Err(source.error(import, message));
            }
        }
        let word = |name: Option<&std::ffi::OsStr>| {
            name.unwrap_or_default()
                .to_string_lossy()
                .replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_")
        };
        let dotted = schema
            .namespace()
            .strip_prefix("http://")
            .filter(|rest| !rest.contains('/'));
        let project = dotted
            .and_then(|name| name.rsplit_once('.'))
            .map(|(project, _)| project.to_owned());
        let project = project
            .unwrap_or_else(|| word(identity(&self.schema).parent().and_then(Path::file_name)));
        let mut namespace = format!("https://{project}.{}", word(path.file_stem()));
        // Two property schemas in one namespace would share their properties.
        while schemas.in_namespace(&namespace).next().is_some() {
            namespace.push('_');
        }
        let newline = if schema.source().origin().text().contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        Ok(if encoding_of(&source::read(&self.schema)?) == UTF_16LE {
            encode(
                &format!(
                    "\u{feff}{}",
                    empty_property_schema(&namespace, "utf-16", newline)
                ),
                UTF_16LE,
            )
        } else {
            encode(&empty_property_schema(&namespace, "utf-8", newline), UTF_8)
        })
    }

    /// How the schema refers to a file.
    fn location_of(&self, file: &Path) -> String {
        match windows_path(&self.schema, file) {
            path if path.starts_with("..\\") => path,
            path => format!(".\\{path}"),
        }
    }
}

/// A name with no prefix fits an element in any namespace.
fn loosely(test: &NameTest, namespace: &str, name: &str) -> bool {
    test.matches(namespace, name) || test.namespace() == Some("") && test.local() == Some(name)
}
