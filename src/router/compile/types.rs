//! Compiles properties and message types into a catalog.

use ahash::AHashMap;
use jiff::tz::TimeZone;

use super::Problems;
use crate::app::{self, App, Field, Located, Problem};
use crate::catalog::{Binding, Catalog, Envelope, MessageType, TypeId, type_name};
use crate::context::{
    NameError, Property, PropertyId, Role, Schema, SchemaBuilder, Type, suggestion, system,
};
use crate::xml::{NameTest, Path, Step, Target};

pub(super) fn compile(app: &App, problems: &mut Problems) -> Catalog {
    let schema = compile_schema(app, problems);
    let types = app
        .messages
        .iter()
        .map(|message| compile_type(app, message, &schema, problems))
        .collect();
    Catalog::new(schema, types)
}

fn compile_schema(app: &App, problems: &mut Problems) -> Schema {
    let mut schema = Schema::builder();
    if let Some(characters) = app.max_promoted {
        schema.max_promoted(characters);
    }
    if let Some(name) = &app.timezone {
        let unknown = |_| {
            name.error(format!(
                "unknown time zone {name}; give an IANA name such as Europe/Oslo"
            ))
        };
        schema.zone(
            problems
                .note(TimeZone::get(name).map_err(unknown))
                .unwrap_or(TimeZone::UTC),
        );
    }
    for property in &app.properties {
        problems.note(
            schema
                .add(property.value.clone())
                .map_err(|error| property.error(error)),
        );
    }
    for promotion in app.messages.iter().flat_map(|message| &message.promotions) {
        declare_if_new(&mut schema, &promotion.property);
    }
    for field in app.messages.iter().flat_map(|message| &message.fields) {
        if let Ok(path) = parse_path(app, &field.path) {
            schema.add_field(&field_name(field, &path));
        }
    }
    schema.build()
}

/// A promoted name that is not declared is a string, unless it claims to be a system property.
fn declare_if_new(schema: &mut SchemaBuilder, name: &str) {
    let system = name
        .split_once('.')
        .is_some_and(|(qualifier, _)| system::is_qualifier(qualifier));
    if !system && !name.is_empty() && schema.candidates(name).next().is_none() {
        let (namespace, name) = name.rsplit_once('#').unwrap_or(("", name));
        let added = schema.add(Property {
            namespace: namespace.into(),
            ..Property::new(name, Type::String)
        });
        debug_assert!(
            !matches!(added, Err(NameError::Duplicate { .. })),
            "no property has the name"
        );
    }
}

fn compile_type(
    app: &App,
    message: &app::MessageType,
    schema: &Schema,
    problems: &mut Problems,
) -> MessageType {
    let root = problems.note(root_name(app, &message.root));
    let name = root.clone().unwrap_or_else(|| message.root.value.clone());
    let path = |text: &Located| {
        let path = parse_path(app, text)?;
        if !path.is_plain() {
            return Err(text.error("only named child steps and a final @attribute can be used here, not //, * or text()"));
        }
        let (namespace, local) = name.rsplit_once('#').unwrap_or(("", &name));
        path.relative_to(namespace, local).ok_or_else(|| {
            text.error(format!(
                "this path can never match: it does not start at the root of {name}"
            ))
        })
    };

    let mut bindings = Vec::new();
    let mut first_paths: AHashMap<(u32, bool), Path> = AHashMap::new();
    let promotions = message
        .promotions
        .iter()
        .map(|promotion| (Some(&promotion.property), &promotion.field));
    for (property, field) in promotions.chain(message.fields.iter().map(|field| (None, field))) {
        let binding = path(&field.path).and_then(|path| bind(schema, property, field, path));
        let Some(binding) = problems.note(binding) else {
            continue;
        };
        match first_paths.insert((binding.id, property.is_some()), binding.path.clone()) {
            Some(first) if first == binding.path => {}
            Some(first) if !binding.many => problems.0.push(field.path.error(format!(
                "{} takes one value, and {first} already gives it one in this message type{}",
                binding.key(schema),
                property.map_or(
                    "; give one a name of its own: { path = \"...\", name = \"...\" }",
                    |_| ""
                )
            ))),
            _ => bindings.push(binding),
        }
    }

    let body = message.body.as_ref().and_then(|text| {
        problems.note(path(text).and_then(|body| match body.target() {
            Target::Element => Ok(body),
            _ => Err(text.error("an envelope's body is an element, not an attribute")),
        }))
    });
    if let (None, Some(template)) = (&message.body, &message.template) {
        problems.0.push(template.error(format!(
            "{name} has a template but no `body`, so it is not an envelope"
        )));
    }
    let unsupported = message
        .unsupported
        .first()
        .map(|problem| format!("{} ({})", problem.message, problem.origin));
    MessageType {
        unsupported,
        layout: message.flat.clone().and_then(Result::ok),
        ..MessageType::new(
            name,
            message.root.origin.to_string(),
            bindings,
            body.map(|body| Envelope { body }),
            schema,
        )
    }
}

fn field_name(field: &Field, path: &Path) -> String {
    field.name.clone().unwrap_or_else(|| path.field_name())
}

fn bind(
    schema: &Schema,
    property: Option<&Located>,
    field: &Field,
    path: Path,
) -> Result<Binding, Problem> {
    let default = field.default.clone();
    let Some(name) = property else {
        let id = schema
            .field_id(&field_name(field, &path))
            .filter(|_| path != Path::default());
        let id = id.ok_or_else(|| {
            field
                .path
                .error("a distinguished field must lie below the root")
        })?;
        return Ok(Binding {
            path,
            id,
            role: Role::Distinguished,
            kind: Type::String,
            many: false,
            default,
        });
    };
    let id @ PropertyId(number) = schema.find(name).map_err(|error| name.error(error))?;
    let Property {
        kind,
        many,
        reserved,
        ..
    } = schema[id];
    if let Some(reason) = schema[id].unpromotable() {
        return Err(name.error(format!("{name} cannot be promoted: {reason}")));
    }
    if let Some(default) = default.as_ref().filter(|_| !reserved) {
        let unfit = |error| {
            field
                .path
                .error(format!("the default of {name} is wrong: {error}"))
        };
        kind.parse(default, schema.zone()).map_err(unfit)?;
    }
    Ok(Binding {
        path,
        id: number,
        role: Role::Promoted,
        kind,
        many,
        default,
    })
}

pub(super) fn parse_path(app: &App, text: &Located) -> Result<Path, Problem> {
    Path::parse(text, |prefix| {
        app.namespaces.get(prefix).map(String::as_str)
    })
    .map_err(|error| text.error_at(error.span(), &error))
}

/// The message type that `prefix:Name`, `namespace#Name` or `Name` stands for.
pub(super) fn root_name(app: &App, root: &Located) -> Result<String, Problem> {
    let (namespace, local) = match (root.rsplit_once('#'), root.split_once(':')) {
        (Some(expanded), _) => expanded,
        (None, Some((prefix, local))) => match app.namespaces.get(prefix) {
            Some(namespace) => (namespace.as_str(), local),
            None => {
                let message =
                    format!("the prefix {prefix} is not declared; add it under [namespaces]");
                return Err(root.error_at(0..prefix.len(), message));
            }
        },
        (None, None) => ("", root.as_str()),
    };
    let element = Path::new([Step::child(NameTest::new("", local))], Target::Element);
    if !local.parse().is_ok_and(|path: Path| path == element) {
        return Err(
            root.error("a root is one element name: `prefix:Name`, `namespace#Name` or `Name`")
        );
    }
    let mut name = Vec::new();
    type_name(namespace.as_bytes(), local.as_bytes(), &mut name);
    Ok(String::from_utf8_lossy(&name).into_owned())
}

/// The one type that a pipeline or port means by a type's own name or its root.
pub(crate) fn find_type(app: &App, catalog: &Catalog, wanted: &Located) -> Result<TypeId, Problem> {
    if let Some(at) = app
        .messages
        .iter()
        .position(|message| message.name.as_ref() == Some(&wanted.value))
    {
        return Ok(TypeId(at as u32));
    }
    let name = root_name(app, wanted)?;
    match *catalog.named(name.as_bytes()) {
        [id] => Ok(id),
        [first, second, ..] => Err(wanted.error(format!(
            "{name} is declared in both {} and {}; give the one that you mean a `name` and use that",
            catalog[first].origin, catalog[second].origin
        ))),
        [] => {
            let hint = suggestion(&name, catalog.types().map(|(_, kind)| kind.name.as_str()));
            Err(wanted.error(format!("there is no message type {name}{hint}")))
        }
    }
}
