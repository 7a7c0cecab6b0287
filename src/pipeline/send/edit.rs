//! Makes a new message, with a context that agrees with its body.

use ahash::{AHashMap, AHashSet};
use uuid::Uuid;

use super::Sender;
use super::demote::lexical;
use super::passes::spooled;
use crate::catalog::{Binding, MessageType, TypeId};
use crate::context::{
    Base, Body, Context, Message, Parts, PropertyId, Role, Schema, Slot, Stored, suggestion, system,
};
use crate::pipeline::collector::{Collected, Collector};
use crate::xml::{Path, Prolog, Set, Trie};
use crate::{Error, ErrorKind};

/// A message in the making.
pub(crate) struct Draft {
    pub body: Body<'static>,
    /// Whether the body is to be read as XML.
    pub typed: bool,
    pub parts: Parts,
    /// Values from other messages. The body's and those in `own` win over them.
    copied: Context<'static>,
    /// The values that were written and promoted.
    pub own: Context<'static>,
    /// What is to be done to the body, in order.
    pub changes: Vec<Change>,
}

/// Something that was asked for and may concern the body.
pub(crate) enum Change {
    /// The property was set or removed in [`Draft::own`].
    Property(PropertyId),
    /// A distinguished field's name and value.
    Field(String, String),
    Path(Path, String),
}

/// Tells apart a property and a field of the same number.
type Key = (u32, bool);

fn key(id: u32, role: Role) -> Key {
    (id, role == Role::Distinguished)
}

impl Draft {
    pub fn new(schema: &Schema, body: Body<'static>, typed: bool) -> Draft {
        let (copied, own) = (Context::new(schema), Context::new(schema));
        Draft {
            body,
            typed,
            parts: Parts::default(),
            copied,
            own,
            changes: Vec::new(),
        }
    }

    /// Copies every property, and the fields that `source` has from its envelopes.
    pub fn copy_context(&mut self, sender: &Sender<'_>, source: &Message<'_>) -> Result<(), Error> {
        let context = sender.context_of(source)?;
        let kind = source
            .message_type()
            .and_then(|name| sender.type_named(name.as_bytes(), &context));
        let bindings = kind.map_or(&[][..], |kind| &sender.catalog[kind].bindings);
        let bound: AHashSet<Key> = bindings
            .iter()
            .map(|binding| key(binding.id, binding.role))
            .collect();
        self.copy(&context, |slot| {
            slot.role != Role::Distinguished || !bound.contains(&key(slot.id, slot.role))
        });
        Ok(())
    }

    /// Copies the chosen values, which replace earlier copies and arrive written.
    pub fn copy(&mut self, source: &Context<'_>, chosen: impl Fn(&Slot) -> bool) {
        let slots = source
            .slots
            .iter()
            .filter(|slot| chosen(slot) && slot.property() != Some(system::MESSAGE_TYPE));
        forget(
            &mut self.copied,
            &slots.clone().map(|slot| key(slot.id, slot.role)).collect(),
        );
        for slot in slots {
            let role = if slot.role == Role::Promoted {
                Role::Written
            } else {
                slot.role
            };
            add(
                &mut self.copied,
                Slot { role, ..*slot },
                &source.text,
                source.input,
            );
        }
    }

    pub fn finish(mut self, sender: &Sender<'_>) -> Result<Message<'static>, Error> {
        let mut touched = AHashSet::new();
        for change in &self.changes {
            match change {
                Change::Property(id) => drop(touched.insert(key(id.0, Role::Written))),
                Change::Field(..) | Change::Path(..) => self.typed = true,
            }
        }
        let mut context = std::mem::replace(&mut self.copied, Context::new(&sender.catalog.schema));
        forget(&mut context, &touched);
        for slot in self.own.slots.iter() {
            add(&mut context, *slot, &self.own.text, self.own.input);
        }
        if self.typed {
            self.change_body(sender, &mut context)?;
            self.read_body(sender, &touched, &mut context)?;
        }
        Ok(Message::with_parts(
            Uuid::new_v4(),
            context,
            self.body,
            self.parts,
        ))
    }

    /// Applies the changes, and takes from the context what the body now answers for.
    fn change_body(
        &mut self,
        sender: &Sender<'_>,
        context: &mut Context<'static>,
    ) -> Result<(), Error> {
        if self.changes.is_empty() {
            return Ok(());
        }
        let mut in_body = AHashSet::new();
        let before = sender.survey(
            &self.body,
            context,
            |kind| Some(&sender.catalog[kind].trie),
            |kind, path, found| {
                let binding = &sender.catalog[kind].bindings[path];
                in_body.extend((!found.bytes().is_empty()).then(|| key(binding.id, binding.role)));
                Ok(())
            },
        )?;
        let bindings = before
            .kind
            .map_or(&[][..], |kind| &sender.catalog[kind].bindings);
        for change in std::mem::take(&mut self.changes) {
            match change {
                Change::Property(id) => {
                    let had_value = in_body.contains(&key(id.0, Role::Written));
                    if self.set_property(sender, id, bindings, had_value)? {
                        in_body.insert(key(id.0, Role::Written));
                    }
                }
                Change::Field(name, value) => {
                    let path = field_path(&sender.catalog.schema, &before.name, bindings, &name)?;
                    self.set_existing(sender, path, &value)?;
                }
                Change::Path(path, value) => self.set_existing(sender, &path, &value)?,
            }
        }
        forget(context, &in_body);
        Ok(())
    }

    /// Puts a property's own values into its nodes, and says whether they are to be read from there.
    fn set_property(
        &mut self,
        sender: &Sender<'_>,
        id: PropertyId,
        bindings: &[Binding],
        had_value: bool,
    ) -> Result<bool, Error> {
        let schema = &sender.catalog.schema;
        let (name, property) = (schema.key(id), &schema[id]);
        let paths: Vec<&Path> = bindings
            .iter()
            .filter(|b| b.property() == Some(id))
            .map(|b| &b.path)
            .collect();
        let values: Vec<String> = self
            .own
            .get_all(id)
            .map(|value| lexical(value, &mut String::new()).to_owned())
            .collect();
        let path = match paths[..] {
            _ if values.is_empty() => {
                for path in paths.iter().filter(|_| had_value) {
                    self.set(sender, path, &[""])?;
                }
                return Ok(false);
            }
            [] => return Ok(false),
            [path] => path,
            _ => {
                return Err(bad_value(format!(
                    "{name} comes from several paths of the body; set each by its path"
                )));
            }
        };
        match self.set(sender, path, &values)? {
            0 if property.base != Base::Data => Ok(false),
            0 => Err(bad_value(format!(
                "{name} stands for {path}, which the body lacks; no node is ever created"
            ))),
            nodes if property.many && nodes != values.len() as u64 => {
                let given = values.len();
                Err(bad_value(format!(
                    "{name} was given {given} values, but the body has {nodes} of {path}"
                )))
            }
            _ => Ok(!property.reserved),
        }
    }

    fn set_existing(&mut self, sender: &Sender<'_>, path: &Path, value: &str) -> Result<(), Error> {
        match self.set(sender, path, &[value])? {
            0 => Err(bad_value(format!(
                "{path} selects nothing in the body; no node is ever created"
            ))),
            _ => Ok(()),
        }
    }

    fn set(
        &mut self,
        sender: &Sender<'_>,
        path: &Path,
        values: &[impl AsRef<str>],
    ) -> Result<u64, Error> {
        let (mut trie, mut nodes) = (Trie::new(), 0);
        trie.capture(path);
        self.body = spooled(|out| {
            nodes = sender.rewrite(
                &self.body,
                &mut Set::new(path, &trie, values),
                Prolog::Keep,
                out,
            )?;
            Ok(())
        })?;
        Ok(nodes)
    }

    /// Works out the type, the promotions and the fields, as receiving the body would.
    fn read_body(
        &mut self,
        sender: &Sender<'_>,
        touched: &AHashSet<Key>,
        context: &mut Context<'static>,
    ) -> Result<(), Error> {
        let catalog = sender.catalog;
        let mut collector: Option<Collector> = None;
        let trie = |kind: TypeId| Some(&catalog[kind].trie);
        let surveyed = sender.survey(&self.body, context, trie, |kind, path, found| {
            let kind: &MessageType = &catalog[kind];
            let collector = collector.get_or_insert_with(|| {
                let mut collector = Collector::default();
                collector.begin(kind.read);
                collector
            });
            collector.add(
                &catalog.schema,
                kind,
                path,
                (!found.is_nil()).then(|| found.bytes()),
                None,
            )
        })?;
        if surveyed.foreign {
            let nothing = Context::new(&catalog.schema);
            self.body =
                spooled(|out| sender.demote((&self.body, &nothing), None, Prolog::Keep, out))?;
        }
        context.set(
            system::MESSAGE_TYPE,
            Role::Promoted,
            surveyed.name.as_str().into(),
        );

        let Collector { values, text, .. } = collector.unwrap_or_default();
        let key_of = |slot: &Slot| key(slot.id, slot.role);
        // An empty node yields to a value in the context, unless that is what the node stands for.
        let prevails = |value: &&Collected| {
            let copied = value.slot.property().and_then(|id| context.get(id));
            !value.fallback || copied == Some(value.slot.value.value(&text, &[]))
        };
        let replaced = values
            .iter()
            .filter(prevails)
            .map(|value| key_of(&value.slot))
            .collect();
        forget(context, &replaced);
        let kept: AHashSet<Key> = context.slots.iter().map(key_of).collect();
        let own: AHashMap<Key, Role> = self
            .own
            .slots
            .iter()
            .map(|slot| (key_of(slot), slot.role))
            .collect();
        for Collected { slot, fallback } in values {
            let removed = touched.contains(&key_of(&slot)) && !own.contains_key(&key_of(&slot));
            if !(kept.contains(&key_of(&slot)) || (removed && fallback)) {
                let role = own.get(&key_of(&slot)).copied().unwrap_or(slot.role);
                add(context, Slot { role, ..slot }, &text, &[]);
            }
        }
        Ok(())
    }
}

fn field_path<'b>(
    schema: &Schema,
    kind: &str,
    bindings: &'b [Binding],
    name: &str,
) -> Result<&'b Path, Error> {
    let fields = bindings
        .iter()
        .filter(|binding| binding.role == Role::Distinguished);
    let field = fields.clone().find(|binding| binding.key(schema) == name);
    field.map(|binding| &binding.path).ok_or_else(|| {
        let hint = suggestion(name, fields.map(|binding| binding.key(schema)));
        bad_value(format!("{kind} has no distinguished field {name}{hint}"))
    })
}

/// Appends a slot whose strings lie in another context's `text` and `input`.
fn add(context: &mut Context<'static>, slot: Slot, text: &str, input: &[u8]) {
    let value = Stored::new(slot.value.value(text, input), context.text.to_mut());
    context.slots.to_mut().push(Slot { value, ..slot });
}

fn forget(context: &mut Context<'static>, keys: &AHashSet<Key>) {
    context
        .slots
        .to_mut()
        .retain(|slot| !keys.contains(&key(slot.id, slot.role)));
}

fn bad_value(message: String) -> Error {
    Error::new(ErrorKind::BadValue, message)
}
