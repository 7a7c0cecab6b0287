//! What a type lets an element hold, with all that it inherits.

use ahash::AHashSet;

use super::model::{Site, TypeRef};
use super::{Attribute, Particle, SimpleType};
use crate::app::Problem;

/// The longest chain of types derived from each other. A longer one is taken for a circle.
pub(super) const MAX_DERIVATION: usize = 256;

/// What an element holds.
#[derive(Clone, Default)]
pub(crate) struct Content<'s> {
    /// In schema order, those of base types first.
    pub attributes: Vec<Attribute<'s>>,
    /// To be read as a sequence: the group of each base type that it extends, then its own.
    pub particles: Vec<Particle<'s>>,
    /// The type of its text, if it holds text and no elements. An element with no type has `anyType`.
    pub value: Option<SimpleType<'s>>,
    /// Whether it may hold text between its elements.
    pub mixed: bool,
    /// Whether it has `xs:anyAttribute`.
    pub any_attribute: bool,
}

impl<'s> Content<'s> {
    pub(super) fn of(mut kind: TypeRef<'s>) -> Result<Self, Problem> {
        let mut content = Content::default();
        // The elements that hold each type's particles and attributes, the most derived first.
        let mut bodies = Vec::new();
        loop {
            let complex = match kind {
                TypeRef::Defined(site) if site.kind() == "complexType" => site,
                TypeRef::BuiltIn("anyType") if !bodies.is_empty() => break,
                simple => {
                    content.value = Some(SimpleType::of(simple)?);
                    break;
                }
            };
            if bodies.len() == MAX_DERIVATION {
                return Err(complex.error("this type is derived from itself"));
            }
            let wrapper = complex.child(&["simpleContent", "complexContent"]);
            content.mixed |=
                complex.flag("mixed") || wrapper.is_some_and(|site| site.flag("mixed"));
            let derivation = wrapper.and_then(|site| site.child(&["extension", "restriction"]));
            bodies.push(derivation.unwrap_or(complex));
            match derivation
                .map(|site| site.type_in("base"))
                .transpose()?
                .flatten()
            {
                Some(base) => kind = base,
                None => break,
            }
        }
        for body in bodies.into_iter().rev() {
            if body.kind() == "restriction" {
                content.particles.clear();
                content.any_attribute = false;
                if let Some(value) = &mut content.value {
                    value.restrict(body);
                }
            }
            content.particles.extend(body.particles()?);
            content.add_attributes(body)?;
        }
        Ok(content)
    }

    fn add_attributes(&mut self, body: Site<'s>) -> Result<(), Problem> {
        let inherited = self.attributes.len();
        let mut seen_groups = AHashSet::new();
        let mut open = vec![body.children()];
        while let Some(children) = open.last_mut() {
            let Some(site) = children.next() else {
                open.pop();
                continue;
            };
            match site.kind() {
                "anyAttribute" => self.any_attribute = true,
                "attributeGroup" => {
                    let group = site.declaration()?;
                    if seen_groups.insert(group.id()) {
                        open.push(group.children());
                    }
                }
                "attribute" => {
                    let new = Attribute::at(site)?;
                    let same = |old: &&mut Attribute| {
                        (old.name(), old.namespace()) == (new.name(), new.namespace())
                    };
                    match self.attributes[..inherited].iter_mut().find(same) {
                        Some(old) => *old = new,
                        None => self.attributes.push(new),
                    }
                }
                _ => {}
            }
        }
        self.attributes
            .retain(|attribute| attribute.site.attribute("use") != Some("prohibited"));
        Ok(())
    }
}
