//! Document and envelope schemas as message types, and the .NET names that refer to them.

use ahash::{AHashMap, AHashSet};
use roxmltree::Node;

use super::discover::Artefacts;
use super::properties::{Properties, is_property_schema};
use super::{Notes, listing, unsupported};
use crate::app::xsd::source::Source;
use crate::app::xsd::{self, Element, Lookup, Schema, Schemas, Selected};
use crate::app::{Field, Located, MessageType, Problem, Promotion};
use crate::context::Type;
use crate::xml::Path;

/// The .NET types that stand for a message of any type.
const UNTYPED: [&str; 2] = ["System.Xml.XmlDocument", "Microsoft.XLANGs.BaseTypes.Any"];

/// The message types of an import.
pub(super) struct Messages<'s> {
    schemas: &'s Schemas,
    types: Vec<MessageType>,
    /// For each schema, its roots and their places in `types`.
    roots: Vec<Vec<(Element<'s>, usize)>>,
    by_root_name: AHashMap<&'s str, Vec<Schema<'s>>>,
}

/// What a .NET name stands for.
pub(super) enum Named<'m> {
    Any,
    /// One type, or every root of a schema that has several.
    Types(Vec<&'m MessageType>),
}

impl<'s> Messages<'s> {
    pub fn read(artefacts: &'s Artefacts, properties: &mut Properties, notes: &mut Notes) -> Self {
        let schemas = &artefacts.schemas;
        let mut messages = Messages {
            schemas,
            types: Vec::new(),
            roots: Vec::new(),
            by_root_name: AHashMap::new(),
        };
        let mut by_declaration = AHashMap::new();
        let mut by_root = AHashMap::<String, Vec<_>>::new();
        for schema in schemas.iter() {
            report_links(schema, notes);
            let roots = if is_property_schema(schema) {
                Vec::new()
            } else {
                schema.roots()
            };
            let mut placed = Vec::new();
            for &root in &roots {
                let name = type_name(root);
                let rivals = by_root.entry(name.clone()).or_default();
                // A file reached only through an import gives way to one that was asked for.
                if schema.index() >= artefacts.chosen_schemas && !rivals.is_empty() {
                    continue;
                }
                // A root is met again in each schema that includes its file.
                let place = *by_declaration
                    .entry((root.id(), root.namespace()))
                    .or_insert_with(|| {
                        let mut message = RootReader {
                            schema,
                            root,
                            properties,
                            notes,
                        }
                        .read(name);
                        let suffix = if roots.len() > 1 {
                            format!("+{}", root.name())
                        } else {
                            String::new()
                        };
                        message.name = schema.type_name().map(|name| format!("{name}{suffix}"));
                        rivals.push((
                            messages.types.len(),
                            format!("{}{suffix}", schema.path().display()),
                        ));
                        messages.types.push(message);
                        messages.types.len() - 1
                    });
                placed.push((root, place));
                messages
                    .by_root_name
                    .entry(root.name())
                    .or_default()
                    .push(schema);
            }
            if is_envelope(schema)
                && placed
                    .iter()
                    .all(|&(_, place)| messages.types[place].body.is_none())
            {
                notes.warn(
                    schema.origin(),
                    "this envelope schema has no body_xpath, so its messages are not split",
                );
            }
            messages.roots.push(placed);
        }
        // Types that share a root need names that differ, for pipelines to list them by.
        let mut taken = AHashSet::new();
        for rivals in by_root.into_values().filter(|rivals| rivals.len() > 1) {
            for (place, path) in rivals {
                let name = &mut messages.types[place].name;
                *name = name
                    .take()
                    .filter(|name| taken.insert(name.clone()))
                    .or(Some(path));
            }
        }
        messages
    }

    /// Resolves `Type`, `Type+Root` or `Type.Root`, each perhaps followed by its assembly.
    /// `namespace` is the schema's target namespace, where the referring file records it.
    pub fn named(&self, name: &str, namespace: Option<&str>) -> Result<Named<'_>, String> {
        let name = name.split(',').next().unwrap_or(name).trim();
        if UNTYPED.contains(&name) {
            return Ok(Named::Any);
        }
        let types = |(schema, root): (Schema, Option<&str>)| -> Vec<&MessageType> {
            let roots = self.roots[schema.index()].iter().filter(|(element, _)| {
                let renamed = element.annotations().get("recordInfo", "rootTypeName");
                root.is_none_or(|root| element.name() == root || renamed == Some(root))
            });
            roots.map(|&(_, place)| &self.types[place]).collect()
        };
        for mut candidates in self.candidates(name, namespace) {
            candidates.retain(|&candidate| !types(candidate).is_empty());
            for likely in [namespace.unwrap_or(""), &conventional_namespace(name)] {
                if !likely.is_empty()
                    && candidates
                        .iter()
                        .any(|(schema, _)| schema.namespace() == likely)
                {
                    candidates.retain(|(schema, _)| schema.namespace() == likely);
                }
            }
            match candidates[..] {
                [] => {}
                [only] => return Ok(Named::Types(types(only))),
                _ => {
                    let paths =
                        listing(candidates.iter().map(|(schema, _)| schema.path().display()));
                    return Err(format!(
                        "the schema `{name}` may be any of {paths}; import the .btproj that names them"
                    ));
                }
            }
        }
        Err(format!(
            "the schema `{name}` is not among the imported files"
        ))
    }

    /// The schemas and roots that a name may mean, from the surest kind of evidence to the least sure.
    fn candidates<'n>(
        &self,
        name: &'n str,
        namespace: Option<&str>,
    ) -> Vec<Vec<(Schema<'s>, Option<&'n str>)>> {
        let nested = name.split_once('+').or(name.rsplit_once('.'));
        let (whole, root) = name
            .split_once('+')
            .map_or((name, None), |(whole, root)| (whole, Some(root)));
        let by_name = |name, root| {
            self.schemas
                .named(name)
                .into_iter()
                .map(move |schema| (schema, root))
        };
        let named = by_name(whole, root).chain(
            nested
                .into_iter()
                .flat_map(|(outer, root)| by_name(outer, Some(root))),
        );
        let mut named: Vec<_> = named.collect();
        named.dedup_by_key(|(schema, _)| schema.index());
        let (declared, by_file) = named
            .into_iter()
            .partition(|(schema, _)| schema.type_name().is_some());

        let unnamed = |schema: &Schema| schema.type_name().is_none();
        let namespace = namespace.map_or_else(|| conventional_namespace(whole), str::to_owned);
        let by_namespace = self
            .schemas
            .in_namespace(&namespace)
            .filter(unnamed)
            .map(|schema| (schema, root));
        let last = nested.map_or(name, |(_, last)| last);
        let by_root = self
            .by_root_name
            .get(last)
            .into_iter()
            .flatten()
            .copied()
            .filter(unnamed);
        vec![
            declared,
            by_file,
            by_namespace.collect(),
            by_root.map(|schema| (schema, Some(last))).collect(),
        ]
    }

    pub fn into_types(self) -> Vec<MessageType> {
        self.types
    }
}

/// The target namespace that Visual Studio gives a new schema.
fn conventional_namespace(type_name: &str) -> String {
    format!("http://{type_name}")
}

fn type_name(root: Element) -> String {
    match root.namespace() {
        "" => root.name().to_owned(),
        namespace => format!("{namespace}#{}", root.name()),
    }
}

fn is_envelope(schema: Schema) -> bool {
    schema
        .info("is_envelope")
        .is_some_and(|value| ["yes", "true"].contains(&value.to_lowercase().as_str()))
}

fn report_links(schema: Schema, notes: &mut Notes) {
    for link in schema
        .links()
        .filter(|&link| schema.linked(link).is_empty())
    {
        match link.attribute("schemaLocation") {
            Some(_) if link.attribute("namespace") == Some(roxmltree::NS_XML_URI) => {}
            Some(url) if url.contains("://") => {
                notes.warn(
                    link.origin(),
                    format!("`{url}` is not fetched; put a copy of it in the project"),
                );
            }
            Some(location) => notes.warn(
                link.origin(),
                format!("the schema `{location}` is not among the imported files"),
            ),
            None => {}
        }
    }
}

/// The namespaces that the prefix of a promotion's `name` may stand for, the likeliest first.
pub(super) fn prefix_namespaces<'s>(
    file: Schema<'s>,
    property: Node<'s, 's>,
    prefix: &str,
) -> Vec<&'s str> {
    let mut imports = file
        .annotations()
        .nested("imports", "namespace")
        .map(|(_, node)| node);
    let import = imports.find(|node| node.attribute("prefix").unwrap_or("") == prefix);
    let located = import
        .and_then(|node| node.attribute("location"))
        .map(|location| file.at_location(location));
    let bound = property.lookup_namespace_uri(Some(prefix).filter(|prefix| !prefix.is_empty()));
    let stated = import
        .and_then(|node| node.attribute("uri"))
        .into_iter()
        .chain(bound);
    stated
        .chain(located.into_iter().flatten().map(Schema::namespace))
        .collect()
}

pub(super) fn is_distinguished(property: Node) -> bool {
    matches!(
        property.attribute("distinguished"),
        Some("true" | "True" | "1")
    )
}

struct RootReader<'a, 's> {
    schema: Schema<'s>,
    root: Element<'s>,
    properties: &'a mut Properties,
    notes: &'a mut Notes,
}

/// A path in an annotation, and what the schema has there.
struct Annotated<'s> {
    relative: Path,
    node: Option<Selected<'s>>,
}

impl<'s> RootReader<'_, 's> {
    fn read(mut self, name: String) -> MessageType {
        let mut message = MessageType::new(Located::new(name, self.root.origin()));
        message.flat = crate::app::flat::flat_form(self.schema, self.root);
        if let Some(Err(problem)) = &message.flat {
            self.notes
                .unsupported(problem.origin.clone(), &problem.message);
        }
        let annotations = self.root.annotations();
        let enveloping = is_envelope(self.schema) || is_envelope(self.root.declaration.file);
        message.body = annotations
            .located("recordInfo", "body_xpath")
            .filter(|path| enveloping && !path.trim().is_empty());
        // A body path that is wrong is an error when the app is compiled.
        let body = message
            .body
            .as_ref()
            .and_then(|path| Some(self.follow(path, self.relative(&path.parse().ok()?)?)));
        let body_order = body
            .as_ref()
            .and_then(|body| Some(&body.node.as_ref()?.order));

        let mut promoted = Vec::new();
        let (mut seen, mut field_names) = (AHashSet::new(), AHashSet::new());
        for (source, property) in annotations.nested("properties", "property") {
            let Some((path, annotated)) =
                self.annotated(source, property, &mut message.unsupported)
            else {
                continue;
            };
            let node = annotated.node.as_ref();
            let after_body = node
                .zip(body_order)
                .is_some_and(|(node, body)| node.order > *body && !node.order.starts_with(body));
            let mut field = Field {
                path,
                default: node.and_then(|node| node.default).map(str::to_owned),
                name: None,
                after_body,
            };
            if is_distinguished(property)
                && seen.insert((String::new(), annotated.relative.clone()))
            {
                let name = annotated.relative.field_name();
                if !name.is_empty() && field_names.insert(name) {
                    message.fields.push(field.clone());
                } else {
                    let reason = "this field is not read: it is the root itself, or another field has the same name";
                    self.notes.unsupported(field.path.origin.clone(), reason);
                }
            }
            let Some(name) = source.attribute(property, "name") else {
                continue;
            };
            let Some((name, kind)) = self.property(&name, property, node) else {
                continue;
            };
            if let Some(Err(error)) = field
                .default
                .as_ref()
                .map(|text| kind.parse(text, &jiff::tz::TimeZone::UTC))
            {
                self.notes.warn(
                    name.origin.clone(),
                    format!("the default of this node is not used: {error}"),
                );
                field.default = None;
            }
            if seen.insert((name.value.clone(), annotated.relative.clone())) {
                message.promotions.push(Promotion {
                    property: name,
                    field,
                });
                promoted.push(annotated.relative);
            }
        }
        if let Some(Annotated {
            relative,
            node: Some(_),
        }) = &body
        {
            let template = xsd::template(self.root, relative, &promoted.iter().collect::<Vec<_>>());
            message.template = self
                .notes
                .tolerate(template)
                .map(|xml| Located::new(xml, self.root.origin()));
        }
        message
    }

    fn annotated(
        &mut self,
        source: &Source,
        property: Node,
        lacking: &mut Vec<Problem>,
    ) -> Option<(Located, Annotated<'s>)> {
        let Some(text) = source.attribute(property, "xpath") else {
            self.notes.warn(
                source.at(property),
                "this promotion has no xpath, so it gives no value",
            );
            return None;
        };
        let path = match text.parse::<Path>() {
            Ok(path) if path.is_plain() => path,
            other => {
                let reason = other.map_or_else(
                    |error| error.to_string(),
                    |_| "it has `//`, `*` or `text()`".to_owned(),
                );
                // Without a promoted value a message could go the wrong way; a field does not route.
                match property.attribute("name") {
                    Some(name) => lacking.push(unsupported(
                        text.origin,
                        format!("the path that promotes `{name}` cannot be used: {reason}"),
                    )),
                    None => self
                        .notes
                        .unsupported(text.origin, format!("this field is not read: {reason}")),
                }
                return None;
            }
        };
        let Some(relative) = self.relative(&path) else {
            let message = format!(
                "this path can never match, as it does not start at the root `{}`",
                type_name(self.root)
            );
            self.notes.warn(text.origin, message);
            return None;
        };
        let name = relative.field_name();
        let annotated = self.follow(&text, relative);
        if let Some(element) = annotated.node.as_ref().and_then(|node| node.repeating) {
            let message = format!(
                "the schema lets `{}` repeat, and a message that has `{name}` twice fails",
                element.name()
            );
            self.notes.warn(text.origin.clone(), message);
        }
        Some((text, annotated))
    }

    fn relative(&self, path: &Path) -> Option<Path> {
        path.relative_to(self.root.namespace(), self.root.name())
    }

    /// A path that the schema lacks is still used, since messages are not validated.
    fn follow(&mut self, text: &Located, relative: Path) -> Annotated<'s> {
        let node = match self.notes.tolerate(self.root.find(&relative)) {
            Some(Lookup::Found(node)) => Some(*node),
            Some(Lookup::Missing(reason)) => {
                self.notes.warn(
                    text.origin.clone(),
                    format!("this path matches no valid message: {reason}"),
                );
                None
            }
            Some(Lookup::Open) | None => None,
        };
        Annotated { relative, node }
    }

    /// The full name and the type of the property that a promotion names.
    fn property(
        &mut self,
        name: &Located,
        annotation: Node<'s, 's>,
        node: Option<&Selected>,
    ) -> Option<(Located, Type)> {
        let (prefix, local) = name.split_once(':').unwrap_or(("", name));
        let namespaces = prefix_namespaces(self.root.declaration.file, annotation, prefix);
        let Some(likeliest) = namespaces.first() else {
            self.notes.push(name.error(format!(
                "the prefix of `{name}` is declared neither in b:imports nor by xmlns"
            )));
            return None;
        };
        let property = match namespaces
            .iter()
            .find(|namespace| self.properties.get(namespace, local).is_some())
        {
            Some(namespace) => self.properties.get(namespace, local)?,
            None => {
                let kind = node
                    .and_then(|node| node.value.as_ref())
                    .map_or(Type::String, |value| value.property_type());
                self.properties
                    .assume(likeliest, local, kind, name.origin.clone(), self.notes)
            }
        };
        Some((
            Located::new(property.full_name(), name.origin.clone()),
            property.kind,
        ))
    }
}
