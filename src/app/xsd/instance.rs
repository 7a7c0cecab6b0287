//! A sample instance of a schema.

use std::path::Path;

use super::content::MAX_DERIVATION;
use super::model::{Id, Site, TypeRef};
use super::sample::sample;
use super::writer::{Writer, XSI, escaped};
use super::{Compositor, Content, Element, Particle, Schema, Schemas, SimpleType, Wildcard, XS};
use crate::app::{LoadError, Origin, Problem, Severity};
use crate::xml::Place;

/// Past this much work or nesting, only what the schema requires is written.
const OPTIONAL_STEPS: usize = 5_000;
const OPTIONAL_NESTING: usize = 24;
/// Past these, the schema is refused.
const MAX_STEPS: usize = 1_000_000;
const MAX_NESTING: usize = 200;
const MAX_BYTES: usize = 64 << 20;

/// A sample document that fits the schema in the file `schema`.
///
/// It holds each optional element and attribute once, and the first branch of each choice. `root`
/// names the global element to start from; by default it is the schema's root reference, or else the
/// first that no other element refers to.
///
/// ```
/// let xml = sortyard::app::sample_instance("examples/biztalk/Schemas/Order.xsd", None)?;
/// assert!(xml.contains("<Country>"));
/// # Ok::<(), sortyard::app::LoadError>(())
/// ```
pub fn sample_instance(schema: impl AsRef<Path>, root: Option<&str>) -> Result<String, LoadError> {
    let schemas = Schemas::open(schema.as_ref())?;
    Ok(instance(schemas.first(), schemas.first().root(root)?)?)
}

pub(crate) fn instance<'s>(schema: Schema<'s>, root: Element<'s>) -> Result<String, Problem> {
    let mut generator = Generator {
        schema,
        writer: Writer::default(),
        open: Vec::new(),
        depth: 0,
        steps: 0,
    };
    generator.element(root)?;
    Ok(generator.writer.finish(root)? + "\n")
}

struct Generator<'s> {
    schema: Schema<'s>,
    writer: Writer<'s>,
    /// The elements and groups being written. A smallest instance never has one inside itself.
    open: Vec<Id>,
    depth: usize,
    steps: usize,
}

impl<'s> Generator<'s> {
    fn particle(&mut self, particle: Particle<'s>) -> Result<(), Problem> {
        let wanted = self.steps < OPTIONAL_STEPS && self.open.len() < OPTIONAL_NESTING;
        match particle.occurs().min {
            0 if wanted && !matches!(particle, Particle::Any(_)) => {
                let _ = self.attempt(|generator| generator.once(particle));
                Ok(())
            }
            count => (0..count).try_for_each(|_| self.once(particle)),
        }
    }

    fn once(&mut self, particle: Particle<'s>) -> Result<(), Problem> {
        match particle {
            Particle::Element(element) => self.element(element),
            Particle::Any(wildcard) => {
                self.inside(wildcard.site.id(), wildcard.site.origin(), |it| {
                    it.any(wildcard)
                })
            }
            Particle::Group(group) => self.inside(group.id(), group.origin(), |generator| {
                let particles = group.particles()?;
                if group.compositor() == Compositor::Choice && !particles.is_empty() {
                    generator.first_of(particles, group.origin(), Self::particle)
                } else {
                    particles
                        .into_iter()
                        .try_for_each(|particle| generator.particle(particle))
                }
            }),
        }
    }

    fn element(&mut self, element: Element<'s>) -> Result<(), Problem> {
        self.inside(element.id(), element.origin(), |generator| {
            if element.declaration.flag("abstract") {
                let stands_in = |site: &Site<'s>| {
                    let head = site
                        .attribute("substitutionGroup")
                        .and_then(|name| site.resolve("element", name).ok());
                    head.is_some_and(|head| head.id() == element.id())
                };
                let substitutes = generator
                    .globals("element")
                    .filter(stands_in)
                    .map(Element::global)
                    .collect();
                return generator.first_of(substitutes, element.origin(), Self::element);
            }
            match element.kind()? {
                TypeRef::Defined(base) if base.flag("abstract") => {
                    let concrete = |site: &Site<'s>| !site.flag("abstract") && derives(*site, base);
                    let types = generator.globals("complexType").filter(concrete).collect();
                    generator.first_of(types, element.origin(), |generator, site| {
                        generator.write(element, Content::of(TypeRef::Defined(site))?, Some(site))
                    })
                }
                kind => generator.write(element, Content::of(kind)?, None),
            }
        })
    }

    fn write(
        &mut self,
        element: Element<'s>,
        content: Content<'s>,
        xsi_type: Option<Site<'s>>,
    ) -> Result<(), Problem> {
        self.new_line();
        let name = self.writer.start(element.namespace(), element.name());
        if let Some(site) = xsi_type {
            let type_name = self.writer.name(site.namespace, site.name());
            self.writer.attribute(XSI, "type", &type_name);
        }
        for attribute in content.attributes {
            let value = attribute.value().and_then(|kind| {
                self.value(
                    attribute.default(),
                    &kind,
                    attribute.name(),
                    attribute.origin(),
                )
            });
            if attribute.is_required() || value.is_ok() && attribute.declaration.is_some() {
                self.writer
                    .attribute(attribute.namespace(), attribute.name(), &value?);
            }
        }
        self.writer.text.push('>');
        if let Some(kind) = &content.value {
            let value = self.value(element.default(), kind, element.name(), element.origin())?;
            self.writer.text += &escaped(&value, Place::Content);
        } else {
            let empty = self.writer.text.len();
            self.depth += 1;
            let written = content
                .particles
                .into_iter()
                .try_for_each(|particle| self.particle(particle));
            self.depth -= 1;
            written?;
            if self.writer.text.len() > empty {
                self.new_line();
            }
        }
        self.writer.text += &format!("</{name}>");
        Ok(())
    }

    fn value(
        &mut self,
        default: Option<&str>,
        kind: &SimpleType,
        name: &str,
        at: Origin,
    ) -> Result<String, Problem> {
        self.steps += 1;
        match default {
            Some(value) => Ok(value.to_owned()),
            None => sample(kind, name, self.steps)?.ok_or_else(|| {
                error(
                    format!(
                        "no value was found that fits all the facets of `{name}`; give it a default"
                    ),
                    at,
                )
            }),
        }
    }

    fn any(&mut self, Wildcard { site, .. }: Wildcard<'s>) -> Result<(), Problem> {
        let listed = site
            .attribute("namespace")
            .unwrap_or("##any")
            .split_ascii_whitespace()
            .map(|word| match word {
                "##targetNamespace" => site.namespace,
                "##local" => "",
                other => other,
            });
        let admitted = |global: &Site| {
            listed.clone().any(|word| match word {
                "##any" => true,
                "##other" => ![site.namespace, ""].contains(&global.namespace),
                namespace => global.namespace == namespace,
            })
        };
        let strict = !matches!(site.attribute("processContents"), Some("skip" | "lax"));
        let declared = self
            .globals("element")
            .filter(|global| strict && admitted(global))
            .map(Element::global);
        if self
            .first_of(declared.collect(), site.origin(), Self::element)
            .is_ok()
        {
            return Ok(());
        }
        self.new_line();
        self.writer.start(
            listed
                .clone()
                .find(|word| !word.starts_with("##"))
                .unwrap_or("urn:sample"),
            "AnyElement",
        );
        if strict {
            // A strict wildcard takes an undeclared element only if that names its own type.
            let type_name = self.writer.name(XS, "anyType");
            self.writer.attribute(XSI, "type", &type_name);
        }
        self.writer.text += "/>";
        Ok(())
    }

    fn globals(&self, kind: &'static str) -> impl Iterator<Item = Site<'s>> + use<'s> {
        self.schema
            .files()
            .flat_map(Site::children)
            .filter(move |site| site.kind() == kind)
    }

    /// Writes the first of `options` that can be written.
    fn first_of<T>(
        &mut self,
        options: Vec<T>,
        at: Origin,
        write: impl Fn(&mut Self, T) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let mut outcome = Err(error("the schema declares nothing that can stand here", at));
        for option in options {
            outcome = self.attempt(|generator| write(generator, option));
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// Takes back what was written if it fails.
    fn attempt(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let before = self.writer.text.len();
        write(self).inspect_err(|_| self.writer.text.truncate(before))
    }

    fn inside(
        &mut self,
        id: Id,
        at: Origin,
        write: impl FnOnce(&mut Self) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        self.steps += 1;
        if self.steps > MAX_STEPS
            || self.writer.text.len() > MAX_BYTES
            || self.open.len() > MAX_NESTING
        {
            return Err(error(
                "the smallest instance of this schema is too large or too deep to write",
                at,
            ));
        }
        if self.open.contains(&id) {
            return Err(error(
                "this must hold itself, so the schema has no instance",
                at,
            ));
        }
        self.open.push(id);
        let outcome = write(self);
        self.open.pop();
        outcome
    }

    fn new_line(&mut self) {
        if !self.writer.text.is_empty() {
            self.writer.text.push('\n');
            self.writer.text += &"  ".repeat(self.depth);
        }
    }
}

fn derives(derived: Site, base: Site) -> bool {
    let bases = std::iter::successors(Some(derived), |site| {
        let derivation = site
            .child(&["simpleContent", "complexContent"])?
            .child(&["extension", "restriction"])?;
        derivation
            .resolve("type", derivation.attribute("base")?)
            .ok()
    });
    bases
        .take(MAX_DERIVATION)
        .any(|site| site.id() == base.id())
}

fn error(message: impl std::fmt::Display, at: Origin) -> Problem {
    Problem::new(Severity::Error, message, at)
}
