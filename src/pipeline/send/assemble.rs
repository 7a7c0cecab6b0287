//! Send pipelines.

use std::borrow::Cow;
use std::io::Write;

use super::{FlatSchemas, Sender};
use crate::catalog::TypeId;
use crate::context::{Context, Message, Role, Value, system};
use crate::xml::{Charset, Framing, Instructions, Output, Prolog};
use crate::{Error, ErrorKind};

/// One send port's compiled pipeline.
#[derive(Default)]
pub(crate) struct Assembler {
    pub format: SendFormat,
    /// If it has any, the only known types that it writes.
    pub documents: Vec<TypeId>,
    /// The envelopes around each message, outermost first.
    pub envelopes: Vec<TypeId>,
    pub framing: Framing,
    /// Why it cannot be used, if it cannot.
    pub unsupported: Option<String>,
}

/// What a send port writes. A format other than XML starts from [`Sender::demoted`].
#[derive(Default)]
pub(crate) enum SendFormat {
    #[default]
    Xml,
    PassThrough,
    Flat(FlatSchemas),
}

impl Sender<'_> {
    /// Writes the message's body as the port's pipeline has it.
    pub fn assemble(
        &self,
        port: &Assembler,
        message: &Message<'_>,
        out: &mut dyn Write,
    ) -> Result<(), Error> {
        if let Some(reason) = &port.unsupported {
            return Err(Error::new(ErrorKind::Unsupported, reason));
        }
        match &port.format {
            SendFormat::Flat(schemas) => self.assemble_flat(schemas, &port.framing, message, out),
            SendFormat::Xml => self.assemble_xml(port, message, out),
            SendFormat::PassThrough => Ok(message.body().write_to(out)?),
        }
    }

    /// Writes the message's body as UTF-8 XML with its empty nodes filled.
    pub(super) fn demoted(
        &self,
        message: &Message<'_>,
        prolog: Prolog<'_>,
        out: &mut Output<'_>,
    ) -> Result<(), Error> {
        self.demote(
            (message.body(), &*self.context_of(message)?),
            None,
            prolog,
            out,
        )
    }

    /// The message's context with this app's property ids, in case the app has been reloaded.
    pub fn context_of<'m>(&self, message: &'m Message<'_>) -> Result<Cow<'m, Context<'m>>, Error> {
        let (context, schema) = (message.context(), &self.catalog.schema);
        Ok(if context.schema().is(schema) {
            Cow::Borrowed(context)
        } else {
            Cow::Owned(context.to_schema(schema)?)
        })
    }

    fn assemble_xml(
        &self,
        port: &Assembler,
        message: &Message<'_>,
        out: &mut dyn Write,
    ) -> Result<(), Error> {
        let overrides = Overrides::of(message.context());
        let framing = overrides.framing(&port.framing)?;
        let envelopes = match overrides.envelopes {
            None => Cow::Borrowed(&port.envelopes),
            Some(names) => {
                let names = names.split('|').filter(|name| !name.trim().is_empty());
                Cow::Owned(
                    names
                        .map(|name| self.type_of_spec(name))
                        .collect::<Result<_, _>>()?,
                )
            }
        };
        let context = &*self.context_of(message)?;
        let name = self.root_name(message)?;
        let kind = match &name {
            Some(name) => self.type_for(port, name, context)?,
            None => None,
        };
        if kind.is_none() {
            if overrides.allow_unknown == Some(false) {
                let what = name.map_or("is not XML".into(), |name| {
                    format!("has the unknown type {name}")
                });
                let text = format!(
                    "the message {what}, and its XMLNORM.AllowUnrecognizedMessage is false"
                );
                return Err(Error::new(ErrorKind::UnknownType, text));
            }
            // A receiver that was promised an envelope or a character set gets it wherever it can.
            let promised = !envelopes.is_empty()
                || port.framing.charset.is_some()
                || overrides.charset.is_some();
            if name.is_none() || !promised {
                return Ok(message.body().write_to(out)?);
            }
        }
        let (prolog, out) = (
            Prolog::framed(&framing),
            &mut Output::new(out, framing.charset.unwrap_or_default()),
        );
        let demote = |prolog, out: &mut Output<'_>| {
            self.demote((message.body(), context), kind, prolog, out)
        };
        if envelopes.is_empty() {
            demote(prolog, out)
        } else {
            self.enclose(&envelopes, context, prolog, out, demote)
        }
    }

    /// The type that the port takes a message called `name` to have, if the app knows any.
    fn type_for(
        &self,
        port: &Assembler,
        name: &str,
        context: &Context<'_>,
    ) -> Result<Option<TypeId>, Error> {
        let kind = self.type_named(name.as_bytes(), context);
        if kind.is_none_or(|kind| port.documents.is_empty() || port.documents.contains(&kind)) {
            return Ok(kind);
        }
        let listed = port
            .documents
            .iter()
            .find(|&&listed| self.catalog[listed].name == name);
        listed.map(|&listed| Some(listed)).ok_or_else(|| {
            let text =
                format!("the type {name} is not among those that this port's pipeline lists");
            Error::new(ErrorKind::UnknownType, text)
        })
    }

    /// The body's message type, or `None` if it is not well-formed XML.
    pub(super) fn root_name<'m>(
        &self,
        message: &'m Message<'_>,
    ) -> Result<Option<Cow<'m, str>>, Error> {
        // Failed messages, and those from a pass-through port, have no promoted type.
        let context = message.context();
        let key = (system::MESSAGE_TYPE.0, Role::Promoted);
        if let Some(slot) = context
            .slots
            .iter()
            .find(|slot| (slot.id, slot.role) == key)
        {
            let name = slot.value.value(&context.text, context.input);
            return Ok(name.as_str().map(Cow::Borrowed));
        }
        match self.survey(
            message.body(),
            &*self.context_of(message)?,
            |_| None,
            |_, _, _| Ok(()),
        ) {
            Ok(surveyed) => Ok(Some(surveyed.name.into())),
            Err(error) if error.kind() == ErrorKind::Io => Err(error),
            Err(_) => Ok(None),
        }
    }
}

/// The `XMLNORM` properties by which one message overrides its port's settings.
#[derive(Default)]
struct Overrides<'c> {
    charset: Option<&'c str>,
    source_charset: Option<&'c str>,
    declaration: Option<bool>,
    envelopes: Option<&'c str>,
    allow_unknown: Option<bool>,
    instruction_option: Option<i64>,
    instructions: &'c str,
}

impl<'c> Overrides<'c> {
    fn of(context: &'c Context<'_>) -> Self {
        let mut overrides = Overrides::default();
        let set = context
            .slots
            .iter()
            .filter_map(|slot| Some((slot.property()?, slot)));
        for (id, slot) in set {
            let value = || slot.value.value(&context.text, context.input);
            let flag = || Some(value() == Value::Bool(true));
            match id {
                system::TARGET_CHARSET => {
                    overrides.charset = value().as_str().filter(|label| !label.is_empty())
                }
                system::SOURCE_CHARSET => overrides.source_charset = value().as_str(),
                system::ADD_XML_DECLARATION => overrides.declaration = flag(),
                system::ENVELOPE_SPEC_NAME => overrides.envelopes = value().as_str(),
                system::ALLOW_UNRECOGNIZED_MESSAGE => overrides.allow_unknown = flag(),
                system::PROCESSING_INSTRUCTION => {
                    overrides.instructions = value().as_str().unwrap_or_default()
                }
                system::PROCESSING_INSTRUCTION_OPTION => {
                    if let Value::Int(option) = value() {
                        overrides.instruction_option = Some(option);
                    }
                }
                _ => {}
            }
        }
        overrides
    }

    fn framing(&self, port: &Framing) -> Result<Framing, Error> {
        let bad = |property: &str, problem: String| {
            Error::new(
                ErrorKind::BadValue,
                format!("XMLNORM.{property}: {problem}"),
            )
        };
        let declaration = self.declaration.or(port.declaration);
        let target = self.charset.map(str::parse::<Charset>).transpose();
        let target = target.map_err(|error| bad("TargetCharset", error.to_string()))?;
        // Going back to the sender's character set takes a declaration, which is never added unasked.
        let source = self
            .source_charset
            .filter(|_| declaration == Some(true))
            .and_then(|label| label.parse().ok());
        let instructions = match self.instruction_option {
            None => port.instructions.clone(),
            Some(0) => Instructions::Append(self.instructions.into()),
            Some(1) => Instructions::Replace(self.instructions.into()),
            Some(2) => Instructions::Replace(String::new()),
            Some(other) => {
                let problem = format!("{other} is not 0 (append), 1 (replace) or 2 (remove)");
                return Err(bad("ProcessingInstructionOption", problem));
            }
        };
        if self.instruction_option.is_some() {
            instructions
                .check()
                .map_err(|problem| bad("ProcessingInstruction", problem))?;
        }
        Ok(Framing {
            declaration,
            bom: port.bom,
            charset: target.or(port.charset).or(source),
            instructions,
        })
    }
}
