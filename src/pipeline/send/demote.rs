//! Demotion: fills a body's empty nodes from its context.

use std::cell::Cell;
use std::fmt::Write;

use ahash::AHashMap;

use super::Sender;
use crate::Error;
use crate::catalog::{MessageType, TypeId, type_name};
use crate::context::{Body, Context, PropertyId, Value};
use crate::xml::{Mode, Output, Plan, Prolog, StartTag, Trie};

thread_local! {
    /// Room for a number or a date as text.
    static TEXT: Cell<String> = const { Cell::new(String::new()) };
}

/// The nodes of one message type that properties can fill.
pub(super) struct Demotion {
    trie: Trie,
    /// The property of each path. None is sensitive, since those cannot be tied to a node.
    properties: Vec<PropertyId>,
}

impl<'a> Sender<'a> {
    /// Copies `body` to `out` with its empty nodes filled. Its type is `kind`, if that fits its root.
    pub(super) fn demote(
        &self,
        (body, context): (&Body<'_>, &Context<'_>),
        kind: Option<TypeId>,
        prolog: Prolog<'_>,
        out: &mut Output<'_>,
    ) -> Result<(), Error> {
        let mut demoter = Demoter {
            sender: self,
            body,
            context,
            kind,
            properties: &[],
            text: TEXT.take(),
            places: None,
            error: None,
        };
        let rewritten = self.rewrite(body, &mut demoter, prolog, out);
        TEXT.set(demoter.text);
        demoter.error.map_or(rewritten.map(drop), Err)
    }

    fn demotion(&self, kind: TypeId) -> &'a Demotion {
        self.outgoing[kind.0 as usize].demotion.get_or_init(|| {
            let (mut trie, mut properties) = (Trie::new(), Vec::new());
            for binding in &self.catalog[kind].bindings {
                if let Some(property) = binding.property() {
                    trie.capture(&binding.path);
                    properties.push(property);
                }
            }
            Demotion { trie, properties }
        })
    }
}

struct Demoter<'d, 'a> {
    sender: &'d Sender<'a>,
    body: &'d Body<'d>,
    context: &'d Context<'d>,
    kind: Option<TypeId>,
    properties: &'a [PropertyId],
    text: String,
    /// The values of `many` properties, by the path and the number of the node that each fills.
    places: Option<AHashMap<(usize, usize), Value<'d>>>,
    error: Option<Error>,
}

impl<'a> Plan<'a> for Demoter<'_, 'a> {
    const MODE: Mode = Mode::Fill;

    fn trie(&mut self, root: &StartTag<'_>) -> Option<&'a Trie> {
        if !self
            .kind
            .is_some_and(|kind| has_root(&self.sender.catalog[kind], root))
        {
            let mut name = Vec::with_capacity(root.namespace().len() + 1 + root.local().len());
            type_name(root.namespace(), root.local(), &mut name);
            self.kind = self.sender.type_named(&name, self.context);
        }
        let demotion = self.sender.demotion(self.kind?);
        self.properties = &demotion.properties;
        Some(&demotion.trie)
    }

    fn value(&mut self, path: usize, nth: usize) -> Option<&str> {
        let property = self.properties[path];
        let mut value = self.context.get(property);
        if value.is_some() && self.sender.catalog.schema[property].many {
            if self.places.is_none() {
                self.places = Some(
                    self.align()
                        .map_err(|error| self.error = Some(error))
                        .unwrap_or_default(),
                );
            }
            value = self
                .places
                .as_ref()
                .and_then(|places| places.get(&(path, nth)).copied());
        }
        value
            .map(|value| lexical(value, &mut self.text))
            .filter(|text| !text.is_empty())
    }

    fn describe(&self, path: usize) -> String {
        self.sender
            .catalog
            .schema
            .key(self.properties[path])
            .to_owned()
    }
}

/// Whether `root` is the root element of the type.
pub(super) fn has_root(kind: &MessageType, root: &StartTag<'_>) -> bool {
    let (namespace, local) = kind.root();
    // Comparing empty slices is slow on some processors, and many types have no namespace.
    let in_namespace = (namespace.is_empty() && root.namespace().is_empty())
        || namespace.as_bytes() == root.namespace();
    in_namespace && local.as_bytes() == root.local()
}

/// The nodes of one `many` property in a body, leaving out those that are `xsi:nil`.
#[derive(Default)]
struct Nodes {
    count: usize,
    /// For each empty one, its place among them all, and its key in [`Demoter::places`].
    empty: Vec<(usize, (usize, usize))>,
}

impl<'d> Demoter<'d, '_> {
    /// Pairs the values of each `many` property with its nodes, in order. That is done only where
    /// it cannot put a value beside the wrong neighbours: if all the nodes are empty, or if there
    /// are as many values as nodes.
    #[cold]
    fn align(&self) -> Result<AHashMap<(usize, usize), Value<'d>>, Error> {
        let schema = &self.sender.catalog.schema;
        let mut counts = vec![0; self.properties.len()];
        let mut nodes: AHashMap<PropertyId, Nodes> = AHashMap::new();
        let trie = self.kind.map(|kind| &self.sender.demotion(kind).trie);
        self.sender.survey(
            self.body,
            self.context,
            |_| trie,
            |_, path, found| {
                let property = self.properties[path];
                if schema[property].many && !found.is_nil() {
                    let nodes = nodes.entry(property).or_default();
                    if found.bytes().is_empty() {
                        nodes.empty.push((nodes.count, (path, counts[path])));
                    }
                    nodes.count += 1;
                }
                counts[path] += 1;
                Ok(())
            },
        )?;
        let mut places = AHashMap::new();
        for (property, Nodes { count, empty }) in nodes {
            let values: Vec<Value<'d>> = self.context.get_all(property).collect();
            if count == values.len() || count == empty.len() {
                places.extend(
                    empty
                        .into_iter()
                        .filter_map(|(place, key)| Some((key, *values.get(place)?))),
                );
            }
        }
        Ok(places)
    }
}

/// A value as a node holds it: in XML Schema's canonical form, except that dates and times are
/// written as BizTalk writes them, with a `Z` and at least seven digits after the second.
pub(super) fn lexical<'v>(value: Value<'v>, text: &'v mut String) -> &'v str {
    let digits = |nanosecond: i32| if nanosecond % 100 == 0 { 7 } else { 9 };
    text.clear();
    let written = match value {
        Value::String(string) => return string,
        Value::Date(date) => write!(text, "{date}Z"),
        Value::Time(time) => write!(text, "{time:.*}Z", digits(time.subsec_nanosecond())),
        Value::DateTime(instant) => {
            write!(text, "{instant:.*}Z", digits(instant.subsec_nanosecond()))
        }
        _ => write!(text, "{value}"),
    };
    written.expect("writing to a string cannot fail");
    text
}
