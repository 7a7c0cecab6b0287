//! The message builder.

use std::fmt;
use std::sync::Arc;

use super::{Compiled, Router};
use crate::context::{
    Base, Body, Context, ContextError, Key, Message, Part, PropertyId, Role, Value, system,
};
use crate::pipeline::send::{Change, Draft};
use crate::xml::Path;
use crate::{Error, ErrorKind};

impl Router {
    /// Starts a new message with the body and parts of `message`, and as yet none of its context.
    pub fn edit<'m>(&self, message: &'m Message<'m>) -> MessageBuilder<'m> {
        let typed = message.context().is_promoted(system::MESSAGE_TYPE);
        let mut builder = self.new_message(message.body().clone());
        (builder.source, builder.draft.typed) = (Some(message), typed);
        builder.draft.parts = message.attached().clone();
        builder
    }

    /// Starts a new message with this XML as its body.
    pub fn new_message<'b>(&self, body: impl Into<Body<'b>>) -> MessageBuilder<'static> {
        let compiled = self.compiled();
        let draft = Draft::new(&compiled.catalog.schema, body.into().to_static(), true);
        MessageBuilder {
            compiled,
            source: None,
            draft,
            error: None,
        }
    }
}

/// Makes a new message, whose body and context agree.
///
/// Setting a property or field that stands for a node sets that node too, and setting a node
/// updates the context. All other bytes are kept. No node is ever created. Copied values yield to
/// the body's and to those set here. [`build`](Self::build) gives the first error of any step.
///
/// ```
/// use sortyard::app::{App, MessageType};
///
/// let order = MessageType::new("Order").promote("State", "To/@state").distinguish("To/Zip");
/// let router = sortyard::Router::new(App::new().message(order))?;
/// let old = router.new_message("<Order><To state='WA'><Zip/></To><Qty>1</Qty></Order>").build()?;
///
/// let new = router
///     .edit(&old)
///     .copy_context()
///     .promote("State", "OR")
///     .set_field("To.Zip", "97201")
///     .set("Qty", "2")
///     .part("label", &b"%PDF"[..])
///     .build()?;
/// assert_eq!(&*new.body().bytes()?, b"<Order><To state='OR'><Zip>97201</Zip></To><Qty>2</Qty></Order>");
/// assert_eq!(new.context().field("To.Zip"), Some("97201"));
/// assert_eq!(old.context().get("State").unwrap().to_string(), "WA");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "nothing is made until `build` is called"]
pub struct MessageBuilder<'m> {
    compiled: Arc<Compiled>,
    source: Option<&'m Message<'m>>,
    draft: Draft,
    error: Option<Error>,
}

impl MessageBuilder<'_> {
    /// Copies the whole context of the message being edited. Its properties arrive written; the
    /// type and what the body promotes are worked out afresh.
    pub fn copy_context(self) -> Self {
        match self.source {
            Some(source) => self.copy_context_from(source),
            None => self,
        }
    }

    /// As [`copy_context`](Self::copy_context), from any message.
    pub fn copy_context_from(self, source: &Message<'_>) -> Self {
        self.step(|compiled, draft| compiled.sending(|sender| draft.copy_context(sender, source)))
    }

    /// Copies one property of the message being edited, if it has it. It arrives written.
    pub fn copy(self, property: impl Key) -> Self {
        match self.source {
            Some(source) => self.copy_from(source, property),
            None => self,
        }
    }

    /// As [`copy`](Self::copy), from any message.
    pub fn copy_from(self, source: &Message<'_>, property: impl Key) -> Self {
        self.step(|compiled, draft| {
            let id = resolve(compiled, property)?;
            let context = compiled.sending(|sender| sender.context_of(source))?;
            draft.copy(&context, |slot| slot.property() == Some(id));
            Ok(())
        })
    }

    /// Sets a value that travels with the message but does not route.
    pub fn write<'v>(self, property: impl Key, value: impl Into<Value<'v>>) -> Self {
        self.write_all(property, [value])
    }

    /// Sets a value that routes.
    pub fn promote<'v>(self, property: impl Key, value: impl Into<Value<'v>>) -> Self {
        self.promote_all(property, [value])
    }

    /// As [`write`](Self::write), for a `many` property. If it has nodes, give a value for each.
    pub fn write_all<'v>(
        self,
        property: impl Key,
        values: impl IntoIterator<Item: Into<Value<'v>>>,
    ) -> Self {
        self.change(property, |own, id| own.write_all(id, values))
    }

    /// As [`promote`](Self::promote), for a `many` property. If it has nodes, give a value for each.
    pub fn promote_all<'v>(
        self,
        property: impl Key,
        values: impl IntoIterator<Item: Into<Value<'v>>>,
    ) -> Self {
        self.change(property, |own, id| own.promote_all(id, values))
    }

    /// Leaves a property out of the context, and empties any node that it stands for.
    pub fn remove(self, property: impl Key) -> Self {
        self.change(property, |own, id| own.remove(id))
    }

    /// Sets a distinguished field, named as `Record.Field`, and its node.
    pub fn set_field(mut self, field: &str, value: &str) -> Self {
        self.draft
            .changes
            .push(Change::Field(field.into(), value.into()));
        self
    }

    /// Sets the text of each node that a path selects; there must be one. The path may use the
    /// app's prefixes.
    pub fn set(self, path: &str, value: &str) -> Self {
        self.step(|compiled, draft| {
            let parsed = Path::parse(path, |prefix| {
                compiled.app.namespaces.get(prefix).map(String::as_str)
            });
            let parsed = parsed.map_err(|error| {
                Error::new(ErrorKind::BadValue, format!("in the path {path}: {error}"))
            })?;
            draft.changes.push(Change::Path(parsed, value.into()));
            Ok(())
        })
    }

    /// Gives the message other XML as its body. All changes apply to that, whenever they were asked.
    pub fn body<'b>(mut self, xml: impl Into<Body<'b>>) -> Self {
        (self.draft.body, self.draft.typed) = (xml.into().to_static(), true);
        self
    }

    /// Takes the body to be any bytes, as a pass-through port does: the message has no type.
    pub fn untyped(mut self) -> Self {
        self.draft.typed = false;
        self
    }

    /// Adds a named part, or gives a part new bytes. Only the body is ever read.
    pub fn part<'b>(mut self, name: &str, bytes: impl Into<Body<'b>>) -> Self {
        if name == Part::BODY {
            return self.body(bytes);
        }
        self.draft.parts.set(name, bytes.into().to_static());
        self
    }

    /// Removes a part other than the body.
    pub fn remove_part(self, name: &str) -> Self {
        self.step(|_, draft| {
            let missing = || {
                Error::new(
                    ErrorKind::BadValue,
                    format!("the message has no part {name} that can be removed"),
                )
            };
            draft.parts.remove(name).then_some(()).ok_or_else(missing)
        })
    }

    /// Sets a property whose base is [`Base::Part`] on one part, which may be [`Part::BODY`].
    pub fn write_part<'v>(
        self,
        part: &str,
        property: impl Key,
        value: impl Into<Value<'v>>,
    ) -> Self {
        self.step(|compiled, draft| {
            let (schema, id) = (&compiled.catalog.schema, resolve(compiled, property)?);
            if schema[id].base != Base::Part {
                let text = format!(
                    "{} belongs to the whole message; declare it with `base = \"part\"`",
                    schema.key(id)
                );
                return Err(Error::new(ErrorKind::BadValue, text));
            }
            let properties = draft.parts.properties(part);
            let properties = properties.ok_or_else(|| {
                Error::new(
                    ErrorKind::BadValue,
                    format!("the message has no part {part}"),
                )
            })?;
            let properties = properties.get_or_insert_with(|| Context::new(schema));
            if !properties.schema().is(schema) {
                *properties = properties.to_schema(schema)?;
            }
            Ok(properties.replace(id, Role::Written, [value.into()].into_iter())?)
        })
    }

    /// Makes the message, with a new id. A large body that was changed is kept in a temporary file.
    pub fn build(self) -> Result<Message<'static>, Error> {
        match self.error {
            Some(error) => Err(error),
            None => self.compiled.sending(|sender| self.draft.finish(sender)),
        }
    }

    fn change(
        self,
        property: impl Key,
        set: impl FnOnce(&mut Context<'static>, PropertyId) -> Result<(), ContextError>,
    ) -> Self {
        self.step(|compiled, draft| {
            let id = resolve(compiled, property)?;
            if id == system::MESSAGE_TYPE {
                return Err(Error::new(
                    ErrorKind::BadValue,
                    "BTS.MessageType follows from the body and cannot be set",
                ));
            }
            set(&mut draft.own, id)?;
            draft
                .changes
                .retain(|change| !matches!(change, Change::Property(earlier) if *earlier == id));
            draft.changes.push(Change::Property(id));
            Ok(())
        })
    }

    fn step(mut self, step: impl FnOnce(&Compiled, &mut Draft) -> Result<(), Error>) -> Self {
        if self.error.is_none() {
            self.error = step(&self.compiled, &mut self.draft).err();
        }
        self
    }
}

fn resolve(compiled: &Compiled, property: impl Key) -> Result<PropertyId, ContextError> {
    Ok(property.resolve(&compiled.catalog.schema)?)
}

impl fmt::Debug for MessageBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MessageBuilder")
            .field("body", &self.draft.body)
            .field("error", &self.error)
            .finish_non_exhaustive()
    }
}
