//! The context: the values that travel with a message.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use super::{Base, ContextError, NameError, Property, PropertyId, Schema, Type, Value};

/// Where a string lies in the input or in a context's own text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    /// Adds `addition` to `text` and gives its place there.
    #[inline]
    pub fn append(text: &mut String, addition: &str) -> Span {
        let start = text.len();
        text.push_str(addition);
        Span {
            start,
            end: text.len(),
        }
    }

    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }
}

/// A value with no lifetime, so that a worker can reuse the vector that holds it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stored {
    /// A string that stands verbatim in the checked input.
    Input(Span),
    /// A string in the context's own text.
    Text(Span),
    Scalar(Value<'static>),
}

impl Stored {
    #[inline(always)]
    pub fn new(value: Value<'_>, text: &mut String) -> Stored {
        value.scalar().map_or_else(
            |string| Stored::Text(Span::append(text, string)),
            Stored::Scalar,
        )
    }

    #[inline]
    pub fn value<'a>(self, text: &'a str, input: &'a [u8]) -> Value<'a> {
        match self {
            Stored::Input(span) => Value::String(
                str::from_utf8(&input[span.range()]).expect("the scanner checked the input"),
            ),
            Stored::Text(span) => Value::String(&text[span.range()]),
            Stored::Scalar(value) => value,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Promoted,
    Written,
    Distinguished,
}

/// One value. A `many` property has a slot for each of its values, in order but not always adjacent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Slot {
    /// A property's id, or for [`Role::Distinguished`] a field's.
    pub id: u32,
    pub role: Role,
    pub value: Stored,
}

impl Slot {
    pub fn property(&self) -> Option<PropertyId> {
        (self.role != Role::Distinguished).then_some(PropertyId(self.id))
    }
}

/// A property's name, or its id to save the look-up.
pub trait Key {
    /// Finds the property in `schema`.
    fn resolve(&self, schema: &Schema) -> Result<PropertyId, NameError>;
}

impl Key for PropertyId {
    fn resolve(&self, _: &Schema) -> Result<PropertyId, NameError> {
        Ok(*self)
    }
}

impl<T: AsRef<str> + ?Sized> Key for &T {
    fn resolve(&self, schema: &Schema) -> Result<PropertyId, NameError> {
        schema.find(self.as_ref())
    }
}

/// The properties and distinguished fields of one message. Only promoted values route.
///
/// ```
/// use sortyard::context::{Context, Property, Schema, Type};
///
/// let schema = Schema::new([Property::new("Total", Type::Decimal)])?;
/// let mut context = Context::new(&schema);
/// context.promote("Total", "120.50")?;
/// assert!(context.is_promoted("Total"));
///
/// context.write("Total", 99)?; // it travels on, but no longer routes
/// assert!(!context.is_promoted("Total"));
/// assert_eq!(context.get("Total").unwrap().to_string(), "99");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Context<'a> {
    pub(crate) schema: Cow<'a, Schema>,
    pub(crate) slots: Cow<'a, [Slot]>,
    pub(crate) text: Cow<'a, str>,
    pub(crate) input: &'a [u8],
}

impl<'a> Context<'a> {
    /// An empty context.
    pub fn new(schema: &Schema) -> Self {
        Context {
            schema: Cow::Owned(schema.clone()),
            slots: Cow::default(),
            text: Cow::default(),
            input: &[],
        }
    }

    /// The schema that names and ids refer to.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The property's value, promoted or written; for a `many` property, the first.
    pub fn get(&self, key: impl Key) -> Option<Value<'_>> {
        self.slots_of(key).next().map(|slot| self.value(slot))
    }

    /// All the property's values, in the order that they were found.
    pub fn get_all(&self, key: impl Key) -> impl Iterator<Item = Value<'_>> {
        self.slots_of(key).map(|slot| self.value(slot))
    }

    /// Whether the property has a value that routes.
    pub fn is_promoted(&self, key: impl Key) -> bool {
        self.slots_of(key).any(|slot| slot.role == Role::Promoted)
    }

    /// A distinguished field, named as `Record.Field`.
    pub fn field(&self, name: &str) -> Option<&str> {
        self.fields()
            .find(|&(field, _)| field == name)
            .map(|(_, value)| value)
    }

    /// The name and value of each distinguished field.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        let fields = self
            .slots
            .iter()
            .filter(|slot| slot.role == Role::Distinguished);
        fields
            .filter_map(|slot| Some((self.schema.field_name(slot.id), self.value(slot).as_str()?)))
    }

    /// Every property value, sensitive ones included. A `many` property appears once per value.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.slots.iter().filter_map(|slot| {
            let id = slot.property()?;
            Some(Entry {
                id,
                key: self.schema.key(id),
                property: &self.schema[id],
                value: self.value(slot),
                promoted: slot.role == Role::Promoted,
            })
        })
    }

    /// The values that route. A `many` property appears once per value.
    #[inline]
    pub fn promoted(&self) -> impl Iterator<Item = (PropertyId, Value<'_>)> + Clone {
        let promoted = self.slots.iter().filter(|slot| slot.role == Role::Promoted);
        promoted.map(|slot| (PropertyId(slot.id), self.value(slot)))
    }

    /// Sets a value that routes. Text is read as the property's type.
    pub fn promote<'v>(
        &mut self,
        key: impl Key,
        value: impl Into<Value<'v>>,
    ) -> Result<(), ContextError> {
        self.promote_all(key, [value])
    }

    /// Sets a value that travels with the message but does not route, even if the old one did.
    pub fn write<'v>(
        &mut self,
        key: impl Key,
        value: impl Into<Value<'v>>,
    ) -> Result<(), ContextError> {
        self.write_all(key, [value])
    }

    /// As [`Context::promote`], with any number of values. None at all removes the property.
    pub fn promote_all<'v>(
        &mut self,
        key: impl Key,
        values: impl IntoIterator<Item: Into<Value<'v>>>,
    ) -> Result<(), ContextError> {
        self.replace(
            key.resolve(&self.schema)?,
            Role::Promoted,
            values.into_iter().map(Into::into),
        )
    }

    /// As [`Context::write`], with any number of values. None at all, as in `None`, removes the
    /// property.
    pub fn write_all<'v>(
        &mut self,
        key: impl Key,
        values: impl IntoIterator<Item: Into<Value<'v>>>,
    ) -> Result<(), ContextError> {
        let id = key.resolve(&self.schema)?;
        if self.schema[id].base == Base::Part {
            return Err(ContextError::PartProperty {
                property: self.schema.key(id).into(),
            });
        }
        self.replace(id, Role::Written, values.into_iter().map(Into::into))
    }

    /// Removes the property's values.
    pub fn remove(&mut self, key: impl Key) -> Result<(), ContextError> {
        self.replace(
            key.resolve(&self.schema)?,
            Role::Written,
            std::iter::empty(),
        )
    }

    /// Removes everything, keeping the memory.
    pub fn clear(&mut self) {
        self.slots.to_mut().clear();
        self.text.to_mut().clear();
    }

    /// A copy that borrows nothing.
    pub fn to_static(&self) -> Context<'static> {
        let mut copy = Context::new(&self.schema);
        copy.copy_from(self);
        copy
    }

    /// A context over a worker's memory, with strings in `text` and in the checked `input`.
    #[inline]
    pub(crate) fn lent(
        schema: &'a Schema,
        slots: &'a [Slot],
        text: &'a str,
        input: &'a [u8],
    ) -> Self {
        Context {
            schema: Cow::Borrowed(schema),
            slots: slots.into(),
            text: text.into(),
            input,
        }
    }

    /// Becomes a copy of a context with the same schema, reusing its own memory.
    pub(crate) fn copy_from(&mut self, other: &Context<'_>) {
        self.clear();
        other.copy_into(self.slots.to_mut(), self.text.to_mut());
    }

    /// Appends its values to `slots`, and their strings to `text`.
    pub(crate) fn copy_into(&self, slots: &mut Vec<Slot>, text: &mut String) {
        let strings = self.slots.iter().map(|slot| match slot.value {
            Stored::Input(span) | Stored::Text(span) => span.range().len(),
            Stored::Scalar(_) => 0,
        });
        text.reserve(strings.sum());
        slots.extend(self.slots.iter().map(|slot| Slot {
            value: Stored::new(self.value(slot), text),
            ..*slot
        }));
    }

    /// A copy under another schema, such as that of a reloaded app, without the properties and
    /// fields that it lacks. A value that does not fit its new definition is an error.
    pub fn to_schema(&self, schema: &Schema) -> Result<Context<'static>, ContextError> {
        let mut copy = Context::new(schema);
        for entry in self.entries() {
            if let Some(id) = schema.get(&entry.property.namespace, &entry.property.name) {
                let role = if entry.promoted {
                    Role::Promoted
                } else {
                    Role::Written
                };
                if !schema[id].many && entry.property.many && copy.get(id).is_some() {
                    let property = schema.key(id).into();
                    return Err(ContextError::NotMany { property });
                }
                let text = entry.value.to_string();
                // The engine's own values have no length limit, and their definitions never change.
                let value = if schema[id].reserved {
                    entry.value
                } else {
                    copy.checked(id, role, Value::String(&text))?
                };
                copy.push(id, role, value);
            }
        }
        for (name, value) in self.fields() {
            if let Some(id) = schema.field_id(name) {
                copy.set_field(id, value);
            }
        }
        Ok(copy)
    }

    /// Sets a value with no check: the engine's own values are well typed and have no length limit.
    pub(crate) fn set(&mut self, id: PropertyId, role: Role, value: Value<'_>) {
        self.slots
            .to_mut()
            .retain(|slot| slot.property() != Some(id));
        self.push(id, role, value);
    }

    /// Adds a value with no check, after any that the property has.
    pub(crate) fn push(&mut self, id: PropertyId, role: Role, value: Value<'_>) {
        let value = Stored::new(value, self.text.to_mut());
        self.slots.to_mut().push(Slot {
            id: id.0,
            role,
            value,
        });
    }

    pub(crate) fn set_field(&mut self, id: u32, value: &str) {
        let value = Stored::new(value.into(), self.text.to_mut());
        let slots = self.slots.to_mut();
        slots.retain(|slot| (slot.id, slot.role) != (id, Role::Distinguished));
        slots.push(Slot {
            id,
            role: Role::Distinguished,
            value,
        });
    }

    /// Turns every promoted value into a written one.
    pub(crate) fn unpromote_all(&mut self) {
        for slot in self
            .slots
            .to_mut()
            .iter_mut()
            .filter(|slot| slot.role == Role::Promoted)
        {
            slot.role = Role::Written;
        }
    }

    /// Replaces the property's values, or on an error leaves them as they were.
    pub(crate) fn replace<'v>(
        &mut self,
        id: PropertyId,
        role: Role,
        values: impl Iterator<Item = Value<'v>>,
    ) -> Result<(), ContextError> {
        let old = self.slots.len();
        let added = values.enumerate().try_for_each(|(index, value)| {
            if index > 0 && !self.schema[id].many {
                return Err(ContextError::NotMany {
                    property: self.schema.key(id).into(),
                });
            }
            let value = self.checked(id, role, value)?;
            self.push(id, role, value);
            Ok(())
        });
        let slots = self.slots.to_mut();
        match added {
            Ok(()) => slots
                .extract_if(..old, |slot| slot.property() == Some(id))
                .for_each(drop),
            Err(_) => slots.truncate(old),
        }
        added
    }

    fn checked<'v>(
        &self,
        id: PropertyId,
        role: Role,
        value: Value<'v>,
    ) -> Result<Value<'v>, ContextError> {
        let property = &self.schema[id];
        let value = value
            .convert(property.kind, self.schema.zone())
            .map_err(|error| ContextError::bad_value(&self.schema, id, error))?;
        if role == Role::Promoted {
            if let Some(reason) = property.unpromotable() {
                return Err(ContextError::Unpromotable {
                    property: self.schema.key(id).into(),
                    reason,
                });
            }
            if let Value::String(text) = value {
                self.schema.check_length(id, text.as_bytes())?;
            }
        }
        Ok(value)
    }

    fn slots_of(&self, key: impl Key) -> impl Iterator<Item = &Slot> {
        let id = key.resolve(&self.schema).ok();
        self.slots
            .iter()
            .filter(move |slot| id.is_some() && slot.property() == id)
    }

    #[inline]
    pub(crate) fn value(&self, slot: &Slot) -> Value<'_> {
        slot.value.value(&self.text, self.input)
    }
}

impl Schema {
    /// Checks the UTF-8 `text` against the limit for promoted strings.
    #[inline]
    pub(crate) fn check_length(&self, id: PropertyId, text: &[u8]) -> Result<(), ContextError> {
        let limit = self.max_promoted();
        if text.len() <= limit || self[id].kind != Type::String {
            return Ok(());
        }
        match String::from_utf8_lossy(text).chars().count() {
            length if length > limit => Err(ContextError::TooLong {
                property: self.key(id).into(),
                length,
                limit,
            }),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Context<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.entries())
            .entries(self.fields())
            .finish()
    }
}

/// One value of one property in a [`Context`].
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Entry<'a> {
    /// The property's id.
    pub id: PropertyId,
    /// Its name as a filter would write it.
    pub key: &'a str,
    /// Its definition.
    pub property: &'a Property,
    /// The value.
    pub value: Value<'a>,
    /// Whether the value routes.
    pub promoted: bool,
}

impl Entry<'_> {
    /// What a report shows in place of the value, if that is an address that may hold a secret.
    pub(crate) fn masked(&self) -> Option<String> {
        let address = self
            .value
            .as_str()
            .filter(|_| self.id == super::system::OUTBOUND_TRANSPORT_LOCATION)?;
        address
            .contains("://")
            .then(|| super::shown_address(address))
    }
}

impl fmt::Debug for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let role = if self.promoted { "promoted" } else { "written" };
        if self.property.sensitive {
            write!(f, "{} ({role}, sensitive)", self.key)
        } else if let Some(masked) = self.masked() {
            write!(f, "{} = {masked:?} ({role})", self.key)
        } else {
            write!(f, "{} = {:?} ({role})", self.key, self.value)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn context() -> Context<'static> {
        Context::new(
            &Schema::new([
                Property::new("Note", Type::String),
                Property::new("Sku", Type::Int).many(),
                Property::new("Pin", Type::Int).sensitive(),
                Property::new("Page", Type::Int).base(Base::Part),
            ])
            .unwrap(),
        )
    }

    #[test]
    fn writing_nothing_deletes() {
        let mut context = context();
        context.promote("Note", "a").unwrap();
        context.write_all("Note", None::<&str>).unwrap();
        assert_eq!(context.get("Note"), None);
    }

    #[test]
    fn a_refused_value_leaves_the_old_ones() {
        let mut context = context();
        context.promote_all("Sku", [1, 2]).unwrap();
        assert!(context.promote_all("Sku", ["3", "four"]).is_err());
        assert_eq!(
            context.get_all("Sku").collect::<Vec<_>>(),
            [Value::Int(1), Value::Int(2)]
        );
        assert!(matches!(
            context.promote_all("Note", ["a", "b"]),
            Err(ContextError::NotMany { .. })
        ));
    }

    #[test]
    fn the_length_limit_counts_characters_and_spares_written_values() {
        let mut context = context();
        context.promote("Note", &"é".repeat(256)).unwrap();
        let long = "é".repeat(257);
        let expected = ContextError::TooLong {
            property: "Note".into(),
            length: 257,
            limit: 256,
        };
        assert_eq!(context.promote("Note", &long), Err(expected));
        context.write("Note", &long).unwrap();
    }

    #[test]
    fn sensitive_values_are_neither_promoted_nor_shown() {
        let mut context = context();
        assert!(matches!(
            context.promote("Pin", 4711),
            Err(ContextError::Unpromotable { .. })
        ));
        assert!(
            !context
                .write("Pin", "47x11")
                .unwrap_err()
                .to_string()
                .contains("47x11")
        );
        context.write("Pin", 4711).unwrap();
        assert_eq!(format!("{context:?}"), "[Pin (written, sensitive)]");
    }

    #[test]
    fn part_properties_stay_off_the_message() {
        assert!(context().write("Page", 1).is_err());
        assert!(context().promote("Page", 1).is_err());
    }

    #[test]
    fn values_follow_their_names_into_another_schema() {
        let mut context = context();
        context.promote_all("Sku", [1, 2]).unwrap();
        context.write("Note", "gone").unwrap();
        let schema = Schema::new([Property::new("Sku", Type::String).many()]).unwrap();
        let moved = context.to_schema(&schema).unwrap();
        assert_eq!(
            moved.promoted().map(|(_, value)| value).collect::<Vec<_>>(),
            ["1".into(), "2".into()]
        );
        assert_eq!(moved.entries().count(), 2);

        let single = Schema::new([Property::new("Sku", Type::Int)]).unwrap();
        let property = "Sku".into();
        assert_eq!(
            context.to_schema(&single).unwrap_err(),
            ContextError::NotMany { property }
        );
    }

    #[test]
    fn the_engines_values_move_to_another_schema_whatever_their_length() {
        let (id, long) = (crate::context::system::MESSAGE_TYPE, "n".repeat(300));
        let mut context = context();
        context.set(id, Role::Promoted, (&long).into());
        let moved = context.to_schema(&Schema::new([]).unwrap()).unwrap();
        assert!(moved.promoted().eq([(id, (&long).into())]));
    }
}
