//! Compiles the flat-file settings of ports.

use super::Problems;
use super::types::{find_type, root_name};
use crate::app::{
    App, FlatFile, Located, MessageType, Origin, Problem, ProcessingInstructions, SendPort,
    Severity,
};
use crate::catalog::Catalog;
use crate::context::nearest;
use crate::pipeline::flat::{FlatFormat, FlatType};
use crate::pipeline::send::FlatSchemas;
use crate::xml::Charset;

/// Lets a message type that is declared by hand add its promotions to the flat-file schema of the same root.
pub(super) fn merge_declared_types(app: &mut App) {
    let is_schema = |message: &MessageType| {
        message.root.origin.path().is_some_and(|path| {
            path.extension()
                .is_some_and(|end| end.eq_ignore_ascii_case("xsd"))
        })
    };
    let mut at = 0;
    while let Some(message) = app.messages.get(at) {
        let by_hand = message.flat.is_none()
            && message.name.is_none()
            && message.body.is_none()
            && !is_schema(message);
        let root = root_name(app, &message.root).ok().filter(|_| by_hand);
        let is_its_schema =
            |other: &MessageType| other.flat.is_some() && Some(&other.root.value) == root.as_ref();
        if root.is_none() || !app.messages.iter().any(is_its_schema) {
            at += 1;
            continue;
        }
        let declared = app.messages.remove(at);
        for schema in app.messages.iter_mut().filter(|other| is_its_schema(other)) {
            schema.promotions.extend_from_slice(&declared.promotions);
            schema.fields.extend_from_slice(&declared.fields);
        }
    }
}

/// The type that `name` stands for, with its layout.
fn flat_type(app: &App, catalog: &Catalog, name: &Located) -> Result<FlatType, Problem> {
    let id = find_type(app, catalog, name)?;
    let layout = app.messages[id.0 as usize].flat.clone().unwrap_or_else(|| {
        Err(name.error(format!(
            "{} has no flat-file schema; name an XSD whose `b:schemaInfo` has standard=\"Flat File\"",
            catalog[id].name
        )))
    });
    Ok(FlatType {
        id,
        layout: layout?,
    })
}

pub(super) fn charset(label: Option<&Located>, problems: &mut Problems) -> Option<Charset> {
    label.and_then(|label| problems.note(label.parse().map_err(|error| label.error(error))))
}

/// The header, document and trailer, where they are named and sound.
fn parts(
    app: &App,
    catalog: &Catalog,
    file: &FlatFile,
    problems: &mut Problems,
) -> [Option<FlatType>; 3] {
    [&file.header, &file.document, &file.trailer].map(|name| {
        name.as_ref()
            .and_then(|name| problems.note(flat_type(app, catalog, name)))
    })
}

pub(super) fn format(
    app: &App,
    catalog: &Catalog,
    file: &FlatFile,
    problems: &mut Problems,
) -> Option<FlatFormat> {
    let [header, document, trailer] = parts(app, catalog, file, problems);
    if file.document.is_none() {
        let origin = file
            .header
            .as_ref()
            .or(file.trailer.as_ref())
            .map_or(Origin::default(), |name| name.origin.clone());
        problems.0.push(Problem::new(
            Severity::Error,
            "a receive port's `flat_file` needs a `document` schema",
            origin,
        ));
    }
    for kind in header.iter().chain(&document) {
        check_paths(app, catalog, kind, problems);
    }
    let charset = charset(file.charset.as_ref(), problems);
    Some(FlatFormat::new(
        catalog,
        (header, document?, trailer),
        file.preserve_header,
        charset,
    ))
}

/// The XML of a flat file holds only what its schema declares, so a path to anything else is a mistake.
/// One in the schema itself has had its warning at import.
fn check_paths(
    app: &App,
    catalog: &Catalog,
    FlatType { id, layout }: &FlatType,
    problems: &mut Problems,
) {
    let (message, kind) = (&app.messages[id.0 as usize], &catalog[*id]);
    let fields = message
        .promotions
        .iter()
        .map(|promotion| &promotion.field)
        .chain(&message.fields);
    for field in fields.filter(|field| field.path.origin.path() != message.root.origin.path()) {
        let (namespace, root) = kind.root();
        let path = super::types::parse_path(app, &field.path)
            .ok()
            .and_then(|path| path.relative_to(namespace, root));
        let Some(path) =
            path.filter(|path| layout.select(path).is_some_and(|fields| fields.is_empty()))
        else {
            continue;
        };
        let fields = || (0..layout.nodes.len()).filter(|&id| layout[id].field().is_some());
        let whole_name = path.field_name();
        let own_name = whole_name.rsplit('.').next().unwrap_or_default();
        let near = nearest(own_name, fields().map(|id| layout[id].name.as_str()));
        let hint = fields()
            .find(|&id| Some(layout[id].name.as_str()) == near)
            .map(|id| match &layout[id].namespace {
                none if none.is_empty() => format!("; did you mean {}?", layout.path_of(id)),
                namespace => format!(
                    "; it has {}, in the namespace {namespace}",
                    layout.path_of(id)
                ),
            });
        let message = format!(
            "this path can never match: the flat-file schema of {} has no such field",
            kind.name
        );
        problems
            .0
            .push(field.path.error(message + &hint.unwrap_or_default()));
    }
}

pub(super) fn schemas(
    app: &App,
    catalog: &Catalog,
    port: &SendPort,
    file: &FlatFile,
    problems: &mut Problems,
) -> FlatSchemas {
    let pipeline = &port.pipeline;
    let frames_xml = pipeline.declaration.is_some()
        || !matches!(pipeline.instructions, ProcessingInstructions::Keep);
    if frames_xml || !pipeline.envelopes.is_empty() || file.preserve_header {
        problems.0.push(port.name.error(format!(
            "{} writes flat files, so it takes no `envelope`, `declaration` or instructions; and `preserve_header` \
             belongs on the receive port",
            port.name
        )));
    }
    let [header, document, trailer] =
        parts(app, catalog, file, problems).map(|part| part.map(|part| part.id));
    FlatSchemas {
        header,
        document,
        trailer,
    }
}
