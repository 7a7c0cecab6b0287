//! What a schema says about the node that a path selects.

use std::collections::hash_map::Entry;

use ahash::AHashMap;

use super::model::Id;
use super::{Compositor, Element, Particle, SimpleType};
use crate::app::{Problem, Severity};
use crate::xml::{NameTest, Path, Predicate, Target};

/// How deep groups may nest inside one element. Deeper ones are taken for a circle.
pub(super) const MAX_GROUP_DEPTH: usize = 128;

/// An element that its parent may hold, whatever groups lie between them.
#[derive(Clone, Copy)]
pub(crate) struct Child<'s> {
    pub element: Element<'s>,
    pub required: bool,
    pub repeats: bool,
}

/// The children that an element may have.
#[derive(Clone, Default)]
pub(crate) struct Children<'s> {
    /// Each name once, in schema order.
    pub named: Vec<Child<'s>>,
    /// Whether `xs:any` admits others.
    pub open: bool,
}

impl<'s> Children<'s> {
    pub fn of(particles: &[Particle<'s>]) -> Result<Self, Problem> {
        Children::flatten(particles, false, 0, &mut AHashMap::new())
    }

    fn flatten(
        particles: &[Particle<'s>],
        choice: bool,
        depth: usize,
        known: &mut AHashMap<Id, Children<'s>>,
    ) -> Result<Self, Problem> {
        let mut all = Children::default();
        let mut places = AHashMap::new();
        for &particle in particles {
            let inner = match particle {
                Particle::Any(_) => Children {
                    named: Vec::new(),
                    open: true,
                },
                Particle::Element(element) => Children {
                    named: vec![Child {
                        element,
                        required: true,
                        repeats: false,
                    }],
                    open: false,
                },
                Particle::Group(group) if depth == MAX_GROUP_DEPTH => {
                    return Err(Problem::new(
                        Severity::Error,
                        "this group holds itself",
                        group.origin(),
                    ));
                }
                Particle::Group(group) => {
                    if !known.contains_key(&group.id()) {
                        let choice = group.compositor() == Compositor::Choice;
                        let inner =
                            Children::flatten(&group.particles()?, choice, depth + 1, known)?;
                        known.insert(group.id(), inner);
                    }
                    known[&group.id()].clone()
                }
            };
            all.open |= inner.open;
            for mut child in inner.named {
                child.required &= particle.occurs().min > 0 && !(choice && particles.len() > 1);
                child.repeats |= particle.occurs().repeats();
                match places.entry((child.element.namespace(), child.element.name())) {
                    Entry::Vacant(place) => {
                        place.insert(all.named.len());
                        all.named.push(child);
                    }
                    Entry::Occupied(place) => {
                        let earlier = &mut all.named[*place.get()];
                        earlier.repeats |= child.repeats || !choice;
                        earlier.required |= child.required;
                    }
                }
            }
        }
        Ok(all)
    }
}

/// The outcome of following a path through a schema.
pub(crate) enum Lookup<'s> {
    Found(Box<Selected<'s>>),
    /// The path leads into `xs:any`, or an element with no type, where anything may be.
    Open,
    /// The schema has no such node. The text says which step fails and what is there instead.
    Missing(String),
}

/// An element or attribute that a path selects.
pub(crate) struct Selected<'s> {
    /// The elements on the way, below the root.
    pub elements: Vec<Element<'s>>,
    /// The place of each among its siblings in the schema.
    pub order: Vec<usize>,
    /// For an attribute, its namespace and name.
    pub attribute: Option<(&'s str, &'s str)>,
    /// The first element on the way that may repeat, and whose step has no predicate to pick one.
    pub repeating: Option<Element<'s>>,
    /// `None` if the node holds elements or nothing.
    pub value: Option<SimpleType<'s>>,
    pub default: Option<&'s str>,
}

impl<'s> Element<'s> {
    /// Follows a path that is relative to this element.
    pub fn find(self, path: &Path) -> Result<Lookup<'s>, Problem> {
        self.find_by(path, |test, namespace, name| test.matches(namespace, name))
    }

    /// As [`Element::find`], with another test of whether a step accepts a namespace and name.
    pub fn find_by(
        self,
        path: &Path,
        accepts: fn(&NameTest, &str, &str) -> bool,
    ) -> Result<Lookup<'s>, Problem> {
        let (mut elements, mut order, mut repeating) = (Vec::new(), Vec::new(), None);
        let (mut element, mut content) = (self, self.content()?);
        let untyped = |value: &Option<SimpleType>| {
            value.as_ref().is_some_and(|value| value.base == "anyType")
        };
        for step in path.steps() {
            let children = Children::of(&content.particles)?;
            let names = children
                .named
                .iter()
                .map(|child| (child.element.namespace(), child.element.name()));
            let Some(place) = names
                .clone()
                .position(|(namespace, name)| accepts(&step.name, namespace, name))
            else {
                let open = children.open || untyped(&content.value);
                return Ok(if open {
                    Lookup::Open
                } else {
                    missing(element, "element", &step.name, names)
                });
            };
            element = children.named[place].element;
            let picks_one = step
                .predicates
                .iter()
                .any(|test| !matches!(test, Predicate::Attribute(_, None)));
            if children.named[place].repeats && !picks_one {
                repeating.get_or_insert(element);
            }
            elements.push(element);
            order.push(place);
            content = element.content()?;
        }
        let (attribute, value, default) = match path.target() {
            Target::Attribute(test) => {
                let names = content
                    .attributes
                    .iter()
                    .map(|attribute| (attribute.namespace(), attribute.name()));
                let Some(place) = names
                    .clone()
                    .position(|(namespace, name)| accepts(test, namespace, name))
                else {
                    let open = content.any_attribute || untyped(&content.value);
                    return Ok(if open {
                        Lookup::Open
                    } else {
                        missing(element, "attribute", test, names)
                    });
                };
                let attribute = content.attributes[place];
                (
                    Some((attribute.namespace(), attribute.name())),
                    Some(attribute.value()?),
                    attribute.default(),
                )
            }
            _ => (None, content.value, element.default()),
        };
        Ok(Lookup::Found(Box::new(Selected {
            elements,
            order,
            attribute,
            repeating,
            value,
            default,
        })))
    }
}

fn missing<'s>(
    parent: Element,
    kind: &str,
    wanted: &NameTest,
    names: impl Iterator<Item = (&'s str, &'s str)> + Clone,
) -> Lookup<'s> {
    let local = wanted.local().unwrap_or("*");
    let instead = match names.clone().find(|&(_, name)| name == local) {
        Some(("", _)) => " in that namespace: there it has none".to_owned(),
        Some((namespace, _)) => format!(" in that namespace: there it is in `{namespace}`"),
        None => match crate::context::nearest(local, names.map(|(_, name)| name)) {
            Some(nearest) => format!("; the nearest is `{nearest}`"),
            None => String::new(),
        },
    };
    Lookup::Missing(format!(
        "the schema gives `{}` no {kind} `{local}`{instead}",
        parent.name()
    ))
}
