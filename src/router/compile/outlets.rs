//! Compiles send pipelines and the outgoing forms of envelopes.

use ahash::AHashMap;

use super::types::find_type;
use super::{Problems, flat};
use crate::app::{self, App, ProcessingInstructions, SendPipeline, SendPort};
use crate::catalog::{Catalog, MessageType};
use crate::context::Context;
use crate::pipeline::send::{Assembler, Outgoing, SendFormat, Template};
use crate::xml::{Framing, Instructions};

/// The ways out.
pub(crate) struct Outlets {
    /// In the catalog's order.
    pub outgoing: Vec<Outgoing>,
    /// By the port's name.
    pub assemblers: AHashMap<String, Assembler>,
}

impl Outlets {
    pub(super) fn compile(app: &App, catalog: &Catalog, problems: &mut Problems) -> Outlets {
        let kinds = catalog.types().zip(&app.messages);
        let templates: Vec<_> = kinds
            .map(|((_, kind), message)| template(app, catalog, kind, message, problems))
            .collect();
        let assemblers = app.send_ports.iter().map(|port| {
            (
                port.name.value.clone(),
                assembler(app, catalog, &templates, port, problems),
            )
        });
        Outlets {
            assemblers: assemblers.collect(),
            outgoing: templates.into_iter().map(Outgoing::new).collect(),
        }
    }
}

fn template(
    app: &App,
    catalog: &Catalog,
    kind: &MessageType,
    message: &app::MessageType,
    problems: &mut Problems,
) -> Option<Template> {
    kind.envelope.as_ref()?;
    if let Some(text) = &message.template {
        return problems
            .note(Template::given(text, kind, app.limits).map_err(|problem| text.error(problem)));
    }
    // The catalog keeps system properties last, but a header has its nodes in the order declared.
    let declared: Vec<_> = message
        .promotions
        .iter()
        .map(|promotion| catalog.schema.find(&promotion.property).ok())
        .collect();
    let mut bindings: Vec<usize> = (0..kind.bindings.len())
        .filter(|&at| kind.bindings[at].property().is_some())
        .collect();
    bindings.sort_by_cached_key(|&at| {
        declared
            .iter()
            .position(|&id| id == kind.bindings[at].property())
    });
    Some(Template::generated(kind, bindings))
}

fn assembler(
    app: &App,
    catalog: &Catalog,
    templates: &[Option<Template>],
    port: &SendPort,
    problems: &mut Problems,
) -> Assembler {
    let pipeline = &port.pipeline;
    let mut assembler = Assembler {
        format: match &pipeline.format {
            app::SendFormat::FlatFile(file) => {
                SendFormat::Flat(flat::schemas(app, catalog, port, file, problems))
            }
            app::SendFormat::Xml => SendFormat::Xml,
            app::SendFormat::PassThrough => SendFormat::PassThrough,
        },
        documents: pipeline
            .documents
            .iter()
            .filter_map(|name| problems.note(find_type(app, catalog, name)))
            .collect(),
        envelopes: Vec::new(),
        framing: framing(pipeline, problems),
        unsupported: pipeline
            .unsupported
            .first()
            .map(|problem| problem.message.clone()),
    };
    for name in &pipeline.envelopes {
        let Some(id) = problems.note(find_type(app, catalog, name)) else {
            continue;
        };
        let kind = &catalog[id];
        if app.messages[id.0 as usize].body.is_none() {
            problems.0.push(name.error(format!(
                "{} has no `body`, so it is not an envelope",
                kind.name
            )));
        }
        if let Some(template) = &templates[id.0 as usize] {
            problems.note(
                template
                    .text(kind, &Context::new(&catalog.schema))
                    .map_err(|problem| name.error(problem)),
            );
        }
        assembler.envelopes.push(id);
    }
    let has_options = !pipeline.envelopes.is_empty() || assembler.framing != Framing::default();
    if matches!(assembler.format, SendFormat::PassThrough) && has_options {
        problems.0.push(port.name.error(format!(
            "{} is a pass-through port, which changes nothing; give it `pipeline = \"xml\"`, or drop its envelope, \
             declaration, BOM, charset and instruction settings",
            port.name
        )));
    }
    assembler
}

fn framing(pipeline: &SendPipeline, problems: &mut Problems) -> Framing {
    let label = match &pipeline.format {
        app::SendFormat::FlatFile(file) => pipeline.charset.as_ref().or(file.charset.as_ref()),
        _ => pipeline.charset.as_ref(),
    };
    let charset = flat::charset(label, problems);
    let (instructions, text) = match &pipeline.instructions {
        ProcessingInstructions::Keep => (Instructions::Keep, None),
        ProcessingInstructions::Append(text) => {
            (Instructions::Append(text.value.clone()), Some(text))
        }
        ProcessingInstructions::Replace(text) => {
            (Instructions::Replace(text.value.clone()), Some(text))
        }
    };
    if let (Err(problem), Some(text)) = (instructions.check(), text) {
        problems.0.push(text.error(problem));
    }
    Framing {
        declaration: pipeline.declaration,
        bom: pipeline.bom,
        charset,
        instructions,
    }
}
