//! The flat-file send pipeline: demotes a header, the message and a trailer, and writes them as text.

use std::io::Write;

use super::Sender;
use crate::catalog::TypeId;
use crate::catalog::layout::Layout;
use crate::context::{Body, Context, Message, PropertyId, Value, system};
use crate::pipeline::flat::{FlatOutput, blank_document};
use crate::xml::{Charset, Framing, Output, Prolog};
use crate::{Error, ErrorKind};

/// The schemas that a flat-file send port names.
pub(crate) struct FlatSchemas {
    pub header: Option<TypeId>,
    pub document: Option<TypeId>,
    pub trailer: Option<TypeId>,
}

impl<'a> Sender<'a> {
    pub(super) fn assemble_flat(
        &self,
        port: &FlatSchemas,
        framing: &Framing,
        message: &Message<'_>,
        out: &mut dyn Write,
    ) -> Result<(), Error> {
        let context = &*self.context_of(message)?;
        let text = |id: PropertyId| {
            context
                .get(id)
                .and_then(Value::as_str)
                .filter(|text| !text.is_empty())
        };
        let named = |id, own: Option<TypeId>| {
            text(id).map_or(Ok(own), |spec| self.type_of_spec(spec).map(Some))
        };
        let Some(name) = self.root_name(message)? else {
            // A record that failed as text goes on as that text.
            return Ok(message.body().write_to(out)?);
        };
        let document = named(system::DOCUMENT_SPEC_NAME, port.document)?
            .or_else(|| self.flat_type_named(&name));
        let document = document.ok_or_else(|| no_schema(&name))?;

        let target = text(system::TARGET_CHARSET)
            .map(str::parse::<Charset>)
            .transpose();
        let target = target.map_err(|error| {
            Error::new(
                ErrorKind::BadValue,
                format!("XMLNORM.TargetCharset: {error}"),
            )
        })?;
        let source = || text(system::SOURCE_CHARSET)?.parse().ok();
        let charset = target
            .or(framing.charset)
            .or(self.layout(document)?.options.charset)
            .or_else(source);
        let mut out = FlatOutput::new(
            out,
            charset.unwrap_or_default(),
            framing.bom == Some(true),
            self.limits,
        );

        if let Some(preserved) = text(system::FLAT_FILE_HEADER_DOCUMENT).map(Body::from) {
            let name = self
                .survey(&preserved, context, |_| None, |_, _, _| Ok(()))?
                .name;
            let own = port.header.filter(|&id| self.catalog[id].name == name);
            let header = own
                .or_else(|| self.flat_type_named(&name))
                .ok_or_else(|| no_schema(&name))?;
            self.flat_part(header, Some(&preserved), context, &mut out)?;
        } else if let Some(header) = named(system::HEADER_SPEC_NAME, port.header)? {
            self.flat_part(header, None, context, &mut out)?;
        }
        self.flat_part(document, Some(message.body()), context, &mut out)?;
        match named(system::TRAILER_SPEC_NAME, port.trailer)? {
            Some(trailer) => self.flat_part(trailer, None, context, &mut out),
            None => Ok(()),
        }
    }

    /// Writes `body`, or with none a document made of demoted values and the schema's defaults.
    fn flat_part(
        &self,
        id: TypeId,
        body: Option<&Body<'_>>,
        context: &Context<'_>,
        out: &mut FlatOutput<'_>,
    ) -> Result<(), Error> {
        let layout = self.layout(id)?;
        let blank = || {
            let bound = self.catalog[id].bindings.iter().filter(|binding| {
                binding
                    .property()
                    .is_some_and(|id| context.get(id).is_some())
            });
            let fields: Vec<_> = bound
                .filter_map(|binding| layout.select(&binding.path))
                .flatten()
                .collect();
            Body::from(blank_document(layout, &fields))
        };
        out.part(layout, body.is_none(), |xml| {
            let body = body.cloned().unwrap_or_else(blank);
            self.demote(
                (&body, context),
                Some(id),
                Prolog::Keep,
                &mut Output::new(xml, Charset::UTF_8),
            )
        })
    }

    fn flat_type_named(&self, name: &str) -> Option<TypeId> {
        self.catalog
            .named(name.as_bytes())
            .iter()
            .copied()
            .find(|&id| self.catalog[id].layout.is_some())
    }

    fn layout(&self, id: TypeId) -> Result<&'a Layout, Error> {
        let kind = &self.catalog[id];
        kind.layout.as_deref().ok_or_else(|| no_schema(&kind.name))
    }
}

fn no_schema(name: &str) -> Error {
    let message = format!(
        "{name} has no usable flat-file schema; name its XSD in the port's `flat_file`, or import it"
    );
    Error::new(ErrorKind::UnknownType, message)
}
