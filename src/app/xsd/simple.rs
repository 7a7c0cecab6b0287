//! The types of text.

use super::content::MAX_DERIVATION;
use super::model::{Site, TypeRef};
use crate::app::Problem;
use crate::context::Type;

/// A built-in type and the restrictions laid on it.
#[derive(Clone)]
pub(crate) struct SimpleType<'s> {
    /// The built-in type's local name, such as `int`. A list or a union has `anySimpleType`.
    pub base: &'s str,
    /// The `xs:restriction` elements, the most derived first.
    restrictions: Vec<Site<'s>>,
    /// The `xs:list` or `xs:union` that it is built on.
    variety: Option<Site<'s>>,
}

impl<'s> SimpleType<'s> {
    pub(super) fn of(mut kind: TypeRef<'s>) -> Result<Self, Problem> {
        let mut simple = SimpleType {
            base: "anySimpleType",
            restrictions: Vec::new(),
            variety: None,
        };
        loop {
            let site = match kind {
                TypeRef::BuiltIn(base) => return Ok(SimpleType { base, ..simple }),
                TypeRef::Defined(site) => site,
            };
            if simple.restrictions.len() == MAX_DERIVATION {
                return Err(site.error("this type is derived from itself"));
            }
            let Some(restriction) = site.child(&["restriction"]) else {
                return Ok(SimpleType {
                    variety: site.child(&["list", "union"]),
                    ..simple
                });
            };
            simple.restrictions.push(restriction);
            kind = restriction
                .type_in("base")?
                .ok_or_else(|| restriction.error("this restriction has no base"))?;
        }
    }

    pub(super) fn restrict(&mut self, restriction: Site<'s>) {
        self.restrictions.insert(0, restriction);
    }

    pub fn is_number(&self) -> bool {
        matches!(
            self.property_type(),
            Type::Int | Type::Decimal | Type::Double
        )
    }

    /// The type of a property that holds such a text.
    pub fn property_type(&self) -> Type {
        match self.base {
            "boolean" => Type::Bool,
            "byte" | "short" | "int" | "long" | "unsignedByte" | "unsignedShort"
            | "unsignedInt" => Type::Int,
            "decimal" | "integer" | "unsignedLong" => Type::Decimal,
            "positiveInteger" | "negativeInteger" | "nonPositiveInteger" | "nonNegativeInteger" => {
                Type::Decimal
            }
            "float" | "double" => Type::Double,
            "date" => Type::Date,
            "time" => Type::Time,
            "dateTime" => Type::DateTime,
            _ => Type::String,
        }
    }

    /// The value in force of a facet, such as `maxLength`.
    pub fn facet(&self, name: &str) -> Option<&'s str> {
        self.facets(name).next()?.first().copied()
    }

    /// The values of a facet in each restriction that has it, the most derived first. A text must
    /// fit one `enumeration` or `pattern` out of each list.
    pub fn facets(&self, name: &str) -> impl Iterator<Item = Vec<&'s str>> {
        let values = move |restriction: &Site<'s>| -> Vec<&'s str> {
            let facets = restriction.children().filter(|facet| facet.kind() == name);
            facets
                .filter_map(|facet| facet.attribute("value"))
                .collect()
        };
        self.restrictions
            .iter()
            .map(values)
            .filter(|values| !values.is_empty())
    }

    /// For a list, the type of its items.
    pub fn item(&self) -> Result<Option<SimpleType<'s>>, Problem> {
        let list = self.variety.filter(|site| site.kind() == "list");
        list.map(|site| site.type_in("itemType"))
            .transpose()?
            .flatten()
            .map(SimpleType::of)
            .transpose()
    }

    /// For a union, the types that it joins.
    pub fn members(&self) -> Result<Vec<SimpleType<'s>>, Problem> {
        let Some(union) = self.variety.filter(|site| site.kind() == "union") else {
            return Ok(Vec::new());
        };
        let named = union
            .attribute("memberTypes")
            .unwrap_or("")
            .split_ascii_whitespace();
        let inline = union.children().filter(|site| site.kind() == "simpleType");
        let members = named
            .map(|name| union.resolve_type(name))
            .chain(inline.map(|site| Ok(TypeRef::Defined(site))));
        members.map(|member| SimpleType::of(member?)).collect()
    }
}
