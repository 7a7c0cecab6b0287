//! The named parts of a message.

use std::sync::Arc;

use super::{Body, Context, Entry, Key, Value};

/// One part of a [`Message`](super::Message): its body, or bytes that travel beside it unread.
#[derive(Clone, Copy, Debug)]
pub struct Part<'a> {
    name: &'a str,
    body: &'a Body<'a>,
    properties: Option<&'a Context<'a>>,
}

impl<'a> Part<'a> {
    /// The name of the part that is the message's body.
    pub const BODY: &'static str = "body";

    /// Its name, which no other part of the message has.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// Its bytes.
    pub fn body(&self) -> &'a Body<'a> {
        self.body
    }

    /// The value of one of its own properties: those whose base is [`Base::Part`](super::Base).
    pub fn get(&self, key: impl Key) -> Option<Value<'a>> {
        self.properties?.get(key)
    }

    /// Its own properties, sensitive ones included.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'a>> + use<'a> {
        self.properties.into_iter().flat_map(Context::entries)
    }
}

/// A message's further parts, and the properties of every part. Most messages have neither.
#[derive(Clone, Default)]
pub(crate) struct Parts(Option<Arc<List>>);

#[derive(Clone, Default)]
struct List {
    body_properties: Option<Context<'static>>,
    others: Vec<Other>,
}

#[derive(Clone)]
struct Other {
    name: String,
    body: Body<'static>,
    properties: Option<Context<'static>>,
}

impl Parts {
    pub(super) fn iter<'a>(&'a self, body: &'a Body<'a>) -> impl Iterator<Item = Part<'a>> {
        let list = self.0.as_deref();
        let first = Part {
            name: Part::BODY,
            body,
            properties: list.and_then(|list| list.body_properties.as_ref()),
        };
        let others = list.into_iter().flat_map(|list| &list.others);
        std::iter::once(first).chain(others.map(|other| Part {
            name: &other.name,
            body: &other.body,
            properties: other.properties.as_ref(),
        }))
    }

    /// Adds a part other than the body, or gives one new bytes.
    pub(crate) fn set(&mut self, name: &str, body: Body<'static>) {
        let others = &mut self.list().others;
        match others.iter_mut().find(|other| other.name == name) {
            Some(other) => other.body = body,
            None => others.push(Other {
                name: name.to_owned(),
                body,
                properties: None,
            }),
        }
    }

    /// Removes a part other than the body, and says whether there was one.
    pub(crate) fn remove(&mut self, name: &str) -> bool {
        let others = &mut self.list().others;
        let named = others.extract_if(.., |other| other.name == name);
        named.count() > 0
    }

    /// Where a part keeps its properties, if there is such a part.
    pub(crate) fn properties(&mut self, name: &str) -> Option<&mut Option<Context<'static>>> {
        let list = self.list();
        if name == Part::BODY {
            return Some(&mut list.body_properties);
        }
        let other = list.others.iter_mut().find(|other| other.name == name)?;
        Some(&mut other.properties)
    }

    fn list(&mut self) -> &mut List {
        Arc::make_mut(self.0.get_or_insert_default())
    }
}
