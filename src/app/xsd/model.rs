//! Elements, attributes and the groups that arrange them.

use std::fmt::Display;

use roxmltree::{Node, NodeId};

use super::{Annotations, Content, Schema, SimpleType, XS};
use crate::app::{Origin, Problem};

/// Tells one declaration from every other in its set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Id(usize, NodeId);

/// An element of a schema file, such as `xs:sequence`.
#[derive(Clone, Copy)]
pub(crate) struct Site<'s> {
    /// The schema that the walk began at. Names resolve among the files that it can see.
    pub(super) scope: Schema<'s>,
    pub file: Schema<'s>,
    /// The target namespace in force.
    pub(super) namespace: &'s str,
    pub node: Node<'s, 's>,
}

/// What a type's name stands for.
pub(super) enum TypeRef<'s> {
    BuiltIn(&'s str),
    Defined(Site<'s>),
}

impl<'s> Site<'s> {
    pub fn kind(self) -> &'s str {
        self.node.tag_name().name()
    }

    pub fn attribute(self, name: &str) -> Option<&'s str> {
        self.node.attribute(name)
    }

    pub fn origin(self) -> Origin {
        self.file.source().at(self.node)
    }

    pub(super) fn id(self) -> Id {
        Id(self.file.index(), self.node.id())
    }

    pub(super) fn name(self) -> &'s str {
        self.attribute("name").unwrap_or("").trim()
    }

    pub(super) fn flag(self, name: &str) -> bool {
        matches!(self.attribute(name).map(str::trim), Some("true" | "1"))
    }

    pub(super) fn children(self) -> impl Iterator<Item = Site<'s>> {
        let children = self
            .node
            .children()
            .filter(|node| node.tag_name().namespace() == Some(XS));
        children.map(move |node| Site { node, ..self })
    }

    pub(super) fn child(self, kinds: &[&str]) -> Option<Site<'s>> {
        self.children().find(|child| kinds.contains(&child.kind()))
    }

    pub(super) fn error(self, message: impl Display) -> Problem {
        self.file.source().error(self.node, message)
    }

    /// The namespace and local part of a qualified name written here.
    pub(super) fn expand(self, name: &'s str) -> Result<(&'s str, &'s str), Problem> {
        let name = name.trim();
        match name.split_once(':') {
            Some(("xml", local)) => Ok((roxmltree::NS_XML_URI, local)),
            Some((prefix, local)) => match self.node.lookup_namespace_uri(Some(prefix)) {
                Some(namespace) => Ok((namespace, local)),
                None => Err(self.error(format!("the prefix of `{name}` is not declared"))),
            },
            None => match self
                .node
                .lookup_namespace_uri(None)
                .filter(|namespace| !namespace.is_empty())
            {
                Some(namespace) => Ok((namespace, name)),
                None if self.file.namespace().is_empty() => Ok((self.namespace, name)),
                None => Ok(("", name)),
            },
        }
    }

    /// The top-level declaration that `name` refers to.
    pub(super) fn resolve(self, kind: &str, name: &'s str) -> Result<Site<'s>, Problem> {
        let (namespace, local) = self.expand(name)?;
        // Inside `xs:redefine`, a declaration's own name means the one that it replaces.
        let redefining = self.node.ancestors().find(|node| {
            node.parent()
                .is_some_and(|up| up.has_tag_name((XS, "redefine")))
        });
        let found = self
            .scope
            .globals(kind, namespace, local)
            .find(|site| Some(site.node) != redefining);
        found.ok_or_else(|| {
            self.error(format!(
                "the {kind} `{local}` in the namespace `{namespace}` is not declared here or in an imported schema \
                 that could be found; a schema is never fetched from a URL, so put a copy beside this one"
            ))
        })
    }

    pub(super) fn resolve_type(self, name: &'s str) -> Result<TypeRef<'s>, Problem> {
        match self.expand(name)? {
            (XS, local) => Ok(TypeRef::BuiltIn(local)),
            _ => self.resolve("type", name).map(TypeRef::Defined),
        }
    }

    /// The type that the attribute `key` names, or else the one defined inline.
    pub(super) fn type_in(self, key: &str) -> Result<Option<TypeRef<'s>>, Problem> {
        match self.attribute(key) {
            Some(name) => self.resolve_type(name).map(Some),
            None => Ok(self
                .child(&["complexType", "simpleType"])
                .map(TypeRef::Defined)),
        }
    }

    /// This declaration, or the one that its `ref` names.
    pub(super) fn declaration(self) -> Result<Site<'s>, Problem> {
        self.attribute("ref")
            .map_or(Ok(self), |name| self.resolve(self.kind(), name))
    }

    /// The namespace of the element or attribute declared here.
    fn declared_namespace(self, default_form: &str) -> &'s str {
        let schema = self.node.document().root_element();
        let form = self.attribute("form").or(schema.attribute(default_form));
        if self.node.parent() == Some(schema) || form == Some("qualified") {
            self.namespace
        } else {
            ""
        }
    }

    fn occurs(self) -> Result<Occurs, Problem> {
        let bound = |name| match self.attribute(name).map(str::trim) {
            None => Ok(1),
            Some(digits)
                if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) =>
            {
                Ok(digits.parse().unwrap_or(u32::MAX))
            }
            Some(other) => Err(self.error(format!("{name} must be a whole number, not `{other}`"))),
        };
        let unbounded = self.attribute("maxOccurs").map(str::trim) == Some("unbounded");
        Ok(Occurs {
            min: bound("minOccurs")?,
            max: if unbounded {
                None
            } else {
                Some(bound("maxOccurs")?)
            },
        })
    }

    /// The particles directly inside this element, but for those that may not occur at all.
    pub(super) fn particles(self) -> Result<Vec<Particle<'s>>, Problem> {
        let mut particles = Vec::new();
        for site in self.children() {
            let particle = match site.kind() {
                "element" => Particle::Element(Element {
                    site,
                    declaration: site.declaration()?,
                    occurs: site.occurs()?,
                }),
                "any" => Particle::Any(Wildcard {
                    site,
                    occurs: site.occurs()?,
                }),
                "sequence" | "choice" | "all" => Particle::Group(Group {
                    site,
                    model: site,
                    occurs: site.occurs()?,
                }),
                "group" => match site.declaration()?.child(&["sequence", "choice", "all"]) {
                    Some(model) => Particle::Group(Group {
                        site,
                        model,
                        occurs: site.occurs()?,
                    }),
                    None => continue,
                },
                _ => continue,
            };
            if particle.occurs().max != Some(0) {
                particles.push(particle);
            }
        }
        Ok(particles)
    }
}

/// How often a particle may occur; no `max` means without bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Occurs {
    pub min: u32,
    pub max: Option<u32>,
}

impl Occurs {
    pub fn repeats(self) -> bool {
        self.max.is_none_or(|max| max > 1)
    }
}

/// One part of an element's content.
#[derive(Clone, Copy)]
pub(crate) enum Particle<'s> {
    Element(Element<'s>),
    Group(Group<'s>),
    Any(Wildcard<'s>),
}

impl Particle<'_> {
    pub fn occurs(self) -> Occurs {
        match self {
            Particle::Element(Element { occurs, .. })
            | Particle::Group(Group { occurs, .. })
            | Particle::Any(Wildcard { occurs, .. }) => occurs,
        }
    }
}

/// An element at one place where it is used.
#[derive(Clone, Copy)]
pub(crate) struct Element<'s> {
    pub(super) site: Site<'s>,
    /// Differs from `site` for a `ref`.
    pub declaration: Site<'s>,
    pub occurs: Occurs,
}

impl<'s> Element<'s> {
    pub(super) fn global(site: Site<'s>) -> Self {
        Element {
            site,
            declaration: site,
            occurs: Occurs {
                min: 1,
                max: Some(1),
            },
        }
    }

    /// The same for every use of one declaration.
    pub fn id(self) -> Id {
        self.declaration.id()
    }

    pub fn name(self) -> &'s str {
        self.declaration.name()
    }

    /// The namespace that it has in a document; empty if it is unqualified.
    pub fn namespace(self) -> &'s str {
        self.declaration.declared_namespace("elementFormDefault")
    }

    pub fn origin(self) -> Origin {
        self.site.origin()
    }

    pub fn fixed(self) -> Option<&'s str> {
        self.declaration.attribute("fixed")
    }

    /// The value that it has when empty: its fixed value, or its default.
    pub fn default(self) -> Option<&'s str> {
        self.fixed().or(self.declaration.attribute("default"))
    }

    /// Those of the use, then of the declaration, then of its type.
    pub fn annotations(self) -> Annotations<'s> {
        let defined = match self.declaration.type_in("type") {
            Ok(Some(TypeRef::Defined(site))) => Some(site),
            _ => None,
        };
        Annotations::of([self.site, self.declaration].into_iter().chain(defined))
    }

    /// What it holds, one level deep.
    pub fn content(self) -> Result<Content<'s>, Problem> {
        Content::of(self.kind()?)
    }

    pub(super) fn kind(self) -> Result<TypeRef<'s>, Problem> {
        // An element with no type has that of the element it may stand in for.
        let mut declaration = self.declaration;
        for _ in 0..super::content::MAX_DERIVATION {
            match (
                declaration.type_in("type")?,
                declaration.attribute("substitutionGroup"),
            ) {
                (Some(kind), _) => return Ok(kind),
                (None, Some(head)) => declaration = declaration.resolve("element", head)?,
                (None, None) => return Ok(TypeRef::BuiltIn("anyType")),
            }
        }
        Err(self
            .declaration
            .error("this element is in its own substitution group"))
    }
}

/// How a group arranges its particles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compositor {
    Sequence,
    Choice,
    All,
}

/// A sequence, choice or `all`, written in place or named by a `ref`.
#[derive(Clone, Copy)]
pub(crate) struct Group<'s> {
    site: Site<'s>,
    model: Site<'s>,
    pub occurs: Occurs,
}

impl<'s> Group<'s> {
    /// The same for every use of one named group. A faulty schema can make a group hold itself.
    pub fn id(self) -> Id {
        self.model.id()
    }

    pub fn compositor(self) -> Compositor {
        match self.model.kind() {
            "sequence" => Compositor::Sequence,
            "choice" => Compositor::Choice,
            _ => Compositor::All,
        }
    }

    pub fn particles(self) -> Result<Vec<Particle<'s>>, Problem> {
        self.model.particles()
    }

    pub fn origin(self) -> Origin {
        self.site.origin()
    }

    /// Those of the use, then of the definition.
    pub fn annotations(self) -> Annotations<'s> {
        Annotations::of([self.site, self.model])
    }
}

/// `xs:any`.
#[derive(Clone, Copy)]
pub(crate) struct Wildcard<'s> {
    pub site: Site<'s>,
    pub occurs: Occurs,
}

/// An attribute at one place where it is used.
#[derive(Clone, Copy)]
pub(crate) struct Attribute<'s> {
    pub(super) site: Site<'s>,
    /// `None` for one of XML's own, such as `xml:lang`, whose schema is not at hand.
    pub(super) declaration: Option<Site<'s>>,
}

impl<'s> Attribute<'s> {
    pub(super) fn at(site: Site<'s>) -> Result<Self, Problem> {
        let built_in = site
            .attribute("ref")
            .is_some_and(|name| name.starts_with("xml:"));
        let declaration = if built_in {
            site.declaration().ok()
        } else {
            Some(site.declaration()?)
        };
        Ok(Attribute { site, declaration })
    }

    pub fn name(self) -> &'s str {
        self.declaration.map_or_else(
            || {
                self.site
                    .attribute("ref")
                    .unwrap_or("")
                    .trim_start_matches("xml:")
            },
            Site::name,
        )
    }

    /// The namespace that it has in a document; empty if it is unqualified.
    pub fn namespace(self) -> &'s str {
        self.declaration.map_or(roxmltree::NS_XML_URI, |site| {
            site.declared_namespace("attributeFormDefault")
        })
    }

    pub fn origin(self) -> Origin {
        self.site.origin()
    }

    pub fn is_required(self) -> bool {
        self.site.attribute("use") == Some("required")
    }

    pub fn fixed(self) -> Option<&'s str> {
        self.setting("fixed")
    }

    /// Its fixed value, or its default.
    pub fn default(self) -> Option<&'s str> {
        self.fixed().or(self.setting("default"))
    }

    /// Those of the use, then of the declaration.
    pub fn annotations(self) -> Annotations<'s> {
        Annotations::of([self.site].into_iter().chain(self.declaration))
    }

    pub fn value(self) -> Result<SimpleType<'s>, Problem> {
        let kind = self
            .declaration
            .map(|site| site.type_in("type"))
            .transpose()?
            .flatten();
        SimpleType::of(kind.unwrap_or(TypeRef::BuiltIn("anySimpleType")))
    }

    fn setting(self, name: &str) -> Option<&'s str> {
        self.site
            .attribute(name)
            .or_else(|| self.declaration?.attribute(name))
    }
}
