//! A message in the form that a store keeps.
//!
//! Contexts are JSON, with each property under its namespace and name and each value in its XML
//! Schema form, so that they outlive any change to the app.

use std::borrow::Cow;
use std::io;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::context::{self, Body, Context, ContextError, Message, Parts, Role, Schema, system};
use crate::host::spool::Spool;
use crate::{Error, ErrorKind};

#[derive(Clone, Debug)]
pub(in crate::host) struct Record {
    pub id: Uuid,
    /// The part of the context that tracking keeps after delivery. It has nothing sensitive.
    pub tracked: String,
    /// The rest of the context, and the list of parts.
    pub rest: String,
    /// The parts' bytes, one after another. `None` if they were not read or are not kept.
    pub content: Option<Body<'static>>,
}

#[derive(Serialize, Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

type Pairs<'a> = Vec<(Text<'a>, Text<'a>)>;

/// Names and values, by namespace.
type Properties<'a> = Vec<(Text<'a>, Pairs<'a>)>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Sheet<'a> {
    #[serde(borrow, skip_serializing_if = "Vec::is_empty")]
    promoted: Properties<'a>,
    #[serde(borrow, skip_serializing_if = "Vec::is_empty")]
    written: Properties<'a>,
    #[serde(borrow, skip_serializing_if = "Vec::is_empty")]
    fields: Pairs<'a>,
    /// Each part's name, length and properties, the body first; none if there is only a plain body.
    #[serde(borrow, skip_serializing_if = "Vec::is_empty")]
    parts: Vec<(Text<'a>, u64, Properties<'a>)>,
}

impl Record {
    pub fn new(message: &Message<'_>) -> io::Result<Record> {
        let (mut tracked, mut rest) = (Sheet::default(), Sheet::default());
        for entry in message.context().entries() {
            let list = match entry.id {
                _ if entry.promoted => &mut tracked.promoted,
                system::INTERCHANGE_ID | system::RECEIVED_FILE_NAME => &mut tracked.written,
                _ => &mut rest.written,
            };
            add(list, entry);
        }
        let fields = message.context().fields();
        rest.fields
            .extend(fields.map(|(name, value)| (Text(name.into()), Text(value.into()))));

        let mut parts = message.parts().enumerate();
        let is_plain = parts.all(|(at, part)| at == 0 && part.entries().next().is_none());
        let content = if is_plain && message.body().is_verbatim() {
            message.body().to_static()
        } else {
            let mut joined = Spool::default();
            for part in message.parts() {
                if !is_plain {
                    let mut properties = Vec::new();
                    part.entries().for_each(|entry| add(&mut properties, entry));
                    rest.parts
                        .push((Text(part.name().into()), part.body().len(), properties));
                }
                part.body().write_to(&mut joined)?;
            }
            joined.finish()?
        };
        Ok(Record {
            id: message.id(),
            tracked: serde_json::to_string(&tracked)?,
            rest: serde_json::to_string(&rest)?,
            content: Some(content),
        })
    }

    /// The bytes that it holds.
    pub fn size(&self) -> u64 {
        (self.tracked.len() + self.rest.len()) as u64 + self.content.as_ref().map_or(0, Body::len)
    }

    /// The message under today's properties, without those that are no longer declared.
    pub fn message(&self, schema: &Schema) -> Result<Message<'static>, Error> {
        let (tracked, rest) = (sheet(&self.tracked)?, sheet(&self.rest)?);
        let mut context = Context::new(schema);
        fill(&mut context, &tracked)?;
        fill(&mut context, &rest)?;
        self.with_content(context, &rest)
    }

    /// As [`Record::message`], but a value that does not fit is left out, and bytes that are missing
    /// fail only when they are read.
    pub fn salvage(&self, schema: &Schema) -> Message<'static> {
        let whole =
            sheet(&self.rest).and_then(|rest| self.with_content(self.context(schema), &rest));
        whole.unwrap_or_else(|_| Message::shared(self.id, self.context(schema), Body::default()))
    }

    fn with_content(
        &self,
        context: Context<'static>,
        rest: &Sheet<'_>,
    ) -> Result<Message<'static>, Error> {
        let missing = || Error::new(ErrorKind::Io, "the message's bytes are not in the store");
        let content = self.content.as_ref().ok_or_else(missing)?;

        let (mut body, mut parts, mut start) = (content.clone(), Parts::default(), 0_u64);
        for (at, (name, length, properties)) in rest.parts.iter().enumerate() {
            let range = start..start.saturating_add(*length);
            start = range.end;
            let bytes = content.slice(range).ok_or_else(missing)?;
            match at {
                0 => body = bytes,
                _ => parts.set(&name.0, bytes),
            }
            let mut own = Context::new(context.schema());
            push_all(&mut own, properties, Role::Written)?;
            if let Some(place) = parts.properties(&name.0) {
                *place = Some(own);
            }
        }
        Ok(Message::with_parts(self.id, context, body, parts))
    }

    /// As much of the context as today's properties can hold, for operators to see.
    pub fn context(&self, schema: &Schema) -> Context<'static> {
        let mut context = Context::new(schema);
        for sheet in [&self.tracked, &self.rest]
            .into_iter()
            .flat_map(|text| sheet(text))
        {
            let _ = fill(&mut context, &sheet);
        }
        context
    }
}

fn add<'a>(list: &mut Properties<'a>, entry: context::Entry<'a>) {
    let namespace = entry.property.namespace.as_str();
    let at = list.iter().position(|(known, _)| known.0 == namespace);
    let at = at.unwrap_or_else(|| {
        list.push((Text(namespace.into()), Vec::new()));
        list.len() - 1
    });
    let value = entry.value;
    let text = value
        .as_str()
        .map_or_else(|| value.to_string().into(), Cow::from);
    list[at]
        .1
        .push((Text(entry.property.name.as_str().into()), Text(text)));
}

fn sheet(text: &str) -> Result<Sheet<'_>, Error> {
    // The parser's own message could quote a sensitive value.
    serde_json::from_str(text).map_err(|_| {
        Error::new(
            ErrorKind::Io,
            "the message's context is damaged in the store",
        )
    })
}

fn fill(context: &mut Context<'_>, sheet: &Sheet<'_>) -> Result<(), ContextError> {
    for (name, value) in &sheet.fields {
        if let Some(id) = context.schema().field_id(&name.0) {
            context.set_field(id, &value.0);
        }
    }
    let promoted = push_all(context, &sheet.promoted, Role::Promoted);
    promoted.and(push_all(context, &sheet.written, Role::Written))
}

/// Adds every value that fits its property, and tells of one that does not.
fn push_all(
    context: &mut Context<'_>,
    list: &Properties<'_>,
    role: Role,
) -> Result<(), ContextError> {
    let mut result = Ok(());
    for (namespace, pairs) in list {
        for (name, text) in pairs {
            let schema = context.schema();
            let Some(id) = schema.get(&namespace.0, &name.0) else {
                continue;
            };
            let role = schema[id].unpromotable().map_or(role, |_| Role::Written);
            match schema[id].kind.parse(&text.0, schema.zone()) {
                Ok(_) if !schema[id].many && context.get(id).is_some() => {
                    result = Err(ContextError::NotMany {
                        property: schema.key(id).into(),
                    });
                }
                Ok(value) => context.push(id, role, value),
                Err(error) => result = Err(ContextError::bad_value(schema, id, error)),
            }
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::{Base, Property, Type};

    fn schema(properties: &[(&str, Type)]) -> Schema {
        let declared = properties
            .iter()
            .map(|&(name, kind)| Property::new(name, kind).many());
        let others = [
            Property::new("Secret", Type::String).sensitive(),
            Property::new("Mime", Type::String).base(Base::Part),
        ];
        Schema::new(declared.chain(others)).unwrap()
    }

    fn record(context: Context<'static>, parts: Parts) -> Record {
        Record::new(&Message::with_parts(
            Uuid::nil(),
            context,
            "<a/>".into(),
            parts,
        ))
        .unwrap()
    }

    #[test]
    fn every_type_survives_properties_declared_in_another_order() {
        let values = [
            ("S", Type::String, " a\"\\\n\u{1F69A} "),
            ("B", Type::Bool, "true"),
            ("I", Type::Int, "-9007199254740993"),
            ("M", Type::Decimal, "12.5"),
            ("F", Type::Double, "-INF"),
            ("G", Type::Double, "0.1"),
            ("D", Type::Date, "2031-04-09"),
            ("T", Type::Time, "08:15:02.25+02:00"),
            ("W", Type::DateTime, "9999-12-31T23:59:59.9999999Z"),
        ];
        let mut declared: Vec<_> = values.iter().map(|&(name, kind, _)| (name, kind)).collect();
        let mut context = Context::new(&schema(&declared));
        for (name, _, text) in values {
            context.promote_all(name, [text, text]).unwrap();
        }
        context.write("Secret", "hunter2").unwrap();
        let record = record(context.clone(), Parts::default());
        assert!(!record.tracked.contains("hunter2"));

        declared.reverse();
        let message = record.message(&schema(&declared)).unwrap();
        assert_eq!(format!("{:?}", message.context()), format!("{context:?}"));
        assert_eq!(message.context().get("Secret"), Some("hunter2".into()));
    }

    #[test]
    fn a_value_that_no_longer_fits_is_an_error_but_the_rest_can_be_seen() {
        let mut context = Context::new(&schema(&[("A", Type::String), ("B", Type::String)]));
        context.promote("A", "one").unwrap();
        context.promote("B", "2").unwrap();
        let record = record(context, Parts::default());
        let changed = schema(&[("A", Type::Int), ("B", Type::Int)]);
        assert_eq!(
            record.message(&changed).unwrap_err().kind(),
            ErrorKind::BadValue
        );
        assert_eq!(record.context(&changed).get("B"), Some(2.into()));
    }

    #[test]
    fn several_values_do_not_fit_a_property_that_now_takes_one() {
        let mut context = Context::new(&schema(&[("A", Type::Int)]));
        context.promote_all("A", [1, 2]).unwrap();
        let record = record(context, Parts::default());
        let changed = Schema::new([Property::new("A", Type::Int)]).unwrap();
        assert!(record.message(&changed).is_err());
        assert_eq!(record.context(&changed).get_all("A").count(), 1);
    }

    #[test]
    fn parts_keep_their_bytes_and_properties() {
        let schema = schema(&[]);
        let (mut parts, mut own) = (Parts::default(), Context::new(&schema));
        parts.set("scan", "%PDF".into());
        own.push(
            schema.find("Mime").unwrap(),
            Role::Written,
            "application/pdf".into(),
        );
        *parts.properties("scan").unwrap() = Some(own);

        let message = record(Context::new(&schema), parts)
            .message(&schema)
            .unwrap();
        assert_eq!(*message.body().bytes().unwrap(), *b"<a/>");
        let scan = message.part("scan").unwrap();
        assert_eq!(*scan.body().bytes().unwrap(), *b"%PDF");
        assert_eq!(scan.get("Mime"), Some("application/pdf".into()));
    }
}
