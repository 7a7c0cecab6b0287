//! The set of properties that an app knows, and how names resolve to them.

use std::fmt;
use std::ops::Index;
use std::sync::Arc;

use ahash::AHashMap;
use jiff::tz::TimeZone;

use super::{Property, PropertyId, system};

/// The properties and distinguished fields that contexts and filters can name. Cheap to clone.
///
/// ```
/// use sortyard::context::{Property, Schema, Type};
///
/// let schema = Schema::new([Property::new("Total", Type::Decimal)])?;
/// let total = schema.find("Total")?;
/// assert_eq!(schema[total].kind, Type::Decimal);
/// assert!(schema.find("BTS.MessageType").is_ok());
/// # Ok::<(), sortyard::context::NameError>(())
/// ```
#[derive(Clone)]
pub struct Schema(Arc<Compiled>);

struct Compiled {
    declared: SchemaBuilder,
    keys: Vec<String>,
}

impl Schema {
    /// The system properties and `properties`.
    pub fn new(properties: impl IntoIterator<Item = Property>) -> Result<Schema, NameError> {
        let mut builder = Schema::builder();
        for property in properties {
            builder.add(property)?;
        }
        Ok(builder.build())
    }

    /// Starts from the system properties.
    pub fn builder() -> SchemaBuilder {
        let mut builder = SchemaBuilder {
            properties: Vec::new(),
            by_name: AHashMap::new(),
            fields: Vec::new(),
            field_ids: AHashMap::new(),
            max_promoted: 256,
            zone: TimeZone::UTC,
        };
        for property in system::properties() {
            builder.push(property);
        }
        builder
    }

    /// Resolves `Name`, `Qualifier.Name` or `namespace#Name`.
    pub fn find(&self, name: &str) -> Result<PropertyId, NameError> {
        self.0.declared.find(name)
    }

    /// Looks a property up by its identity.
    pub fn get(&self, namespace: &str, name: &str) -> Option<PropertyId> {
        self.0.declared.get(namespace, name)
    }

    /// The property's name as a filter would write it, or `namespace#name` if that is ambiguous.
    pub fn key(&self, id: PropertyId) -> &str {
        &self.0.keys[id.index()]
    }

    /// Every property, system properties first.
    pub fn properties(&self) -> impl ExactSizeIterator<Item = (PropertyId, &Property)> {
        let properties = self.0.declared.properties.iter().enumerate();
        properties.map(|(index, property)| (PropertyId(index as u32), property))
    }

    /// The zone of a datetime that names none.
    pub fn zone(&self) -> &TimeZone {
        &self.0.declared.zone
    }

    pub(crate) fn max_promoted(&self) -> usize {
        self.0.declared.max_promoted
    }

    pub(crate) fn field_id(&self, name: &str) -> Option<u32> {
        self.0.declared.field_ids.get(name).copied()
    }

    pub(crate) fn field_name(&self, id: u32) -> &str {
        &self.0.declared.fields[id as usize]
    }

    /// Whether the two are clones of one schema, so that their ids agree.
    pub(crate) fn is(&self, other: &Schema) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Index<PropertyId> for Schema {
    type Output = Property;

    fn index(&self, id: PropertyId) -> &Property {
        &self.0.declared[id]
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let own = self.properties().filter(|(id, _)| !id.is_system());
        f.debug_map()
            .entries(own.map(|(id, property)| (self.key(id), property.kind)))
            .finish()
    }
}

/// Collects the properties of a [`Schema`].
#[derive(Clone, Debug)]
pub struct SchemaBuilder {
    properties: Vec<Property>,
    by_name: AHashMap<String, Vec<PropertyId>>,
    fields: Vec<String>,
    field_ids: AHashMap<String, u32>,
    max_promoted: usize,
    zone: TimeZone,
}

impl SchemaBuilder {
    /// Adds a property. No two may share a namespace and name.
    pub fn add(&mut self, property: Property) -> Result<PropertyId, NameError> {
        match self.get(&property.namespace, &property.name) {
            Some(_) => Err(NameError::Duplicate {
                name: property.full_name(),
            }),
            None => Ok(self.push(property)),
        }
    }

    /// Sets how many characters a promoted string may have; 256 by default.
    pub fn max_promoted(&mut self, characters: usize) -> &mut Self {
        self.max_promoted = characters;
        self
    }

    /// Sets the zone of datetimes that name none; UTC by default.
    pub fn zone(&mut self, zone: TimeZone) -> &mut Self {
        self.zone = zone;
        self
    }

    /// Finishes the schema.
    pub fn build(self) -> Schema {
        let keys = (0..self.properties.len())
            .map(|index| self.key(PropertyId(index as u32)))
            .collect();
        Schema(Arc::new(Compiled {
            declared: self,
            keys,
        }))
    }

    /// Declares a distinguished field. Message types that use one name share its id.
    pub(crate) fn add_field(&mut self, name: &str) -> u32 {
        *self.field_ids.entry(name.into()).or_insert_with(|| {
            self.fields.push(name.into());
            self.fields.len() as u32 - 1
        })
    }

    pub(crate) fn get(&self, namespace: &str, name: &str) -> Option<PropertyId> {
        self.named(name).find(|&id| self[id].namespace == namespace)
    }

    pub(crate) fn find(&self, name: &str) -> Result<PropertyId, NameError> {
        let mut candidates = self.candidates(name);
        let name = || name.to_owned();
        match (candidates.next(), candidates.next()) {
            (Some(id), None) => Ok(id),
            (Some(_), Some(_)) => {
                let candidates = self
                    .candidates(&name())
                    .map(|id| self[id].full_name())
                    .collect();
                Err(NameError::Ambiguous {
                    name: name(),
                    candidates,
                })
            }
            _ if self.field_ids.contains_key(&name()) => {
                Err(NameError::Distinguished { name: name() })
            }
            _ => Err(NameError::Unknown {
                nearest: self.nearest(&name()),
                name: name(),
            }),
        }
    }

    /// The properties that `name` fits best.
    pub(crate) fn candidates<'a>(&'a self, name: &'a str) -> impl Iterator<Item = PropertyId> {
        // A name may hold dots itself, so each dot is a possible end of the qualifier.
        let cuts = name.match_indices(['.', '#']).map(|(at, _)| at + 1);
        let fits = std::iter::once(0).chain(cuts).flat_map(move |cut| {
            self.named(&name[cut..])
                .filter_map(move |id| Some((self.fit(id, &name[..cut])?, id)))
        });
        let best = fits.clone().map(|(fit, _)| fit).min();
        fits.filter(move |&(fit, _)| Some(fit) == best)
            .map(|(_, id)| id)
    }

    /// How well the text before a property's own name fits it; lower is better.
    fn fit(&self, id: PropertyId, lead: &str) -> Option<u8> {
        let Property {
            namespace,
            qualifier,
            ..
        } = &self[id];
        if let Some(wanted) = lead.strip_suffix('#') {
            return (wanted == namespace).then_some(0);
        }
        match (lead.strip_suffix('.'), qualifier) {
            (None, _) if namespace.is_empty() => Some(0),
            (None, _) => (!id.is_system()).then_some(1),
            (Some(wanted), Some(qualifier)) => (wanted == qualifier).then_some(0),
            // With no project file the qualifier is unknown, so any fits that is not a system one.
            (Some(wanted), None) => {
                (!namespace.is_empty() && !system::is_qualifier(wanted)).then_some(1)
            }
        }
    }

    fn named(&self, name: &str) -> impl Iterator<Item = PropertyId> + Clone + use<'_> {
        self.by_name.get(name).into_iter().flatten().copied()
    }

    fn key(&self, id: PropertyId) -> String {
        let property = &self[id];
        let short = match &property.qualifier {
            Some(qualifier) => format!("{qualifier}.{}", property.name),
            None => property.name.clone(),
        };
        if self.candidates(&short).eq([id]) {
            short
        } else {
            property.full_name()
        }
    }

    fn nearest(&self, name: &str) -> Option<String> {
        let own_name = name.rsplit(['.', '#']).next().unwrap_or(name);
        let names = self
            .properties
            .iter()
            .map(|property| property.name.as_str());
        let id = self.named(nearest(own_name, names)?).last()?;
        Some(self.key(id))
    }

    fn push(&mut self, property: Property) -> PropertyId {
        let id = PropertyId(self.properties.len() as u32);
        self.by_name
            .entry(property.name.clone())
            .or_default()
            .push(id);
        self.properties.push(property);
        id
    }
}

impl Index<PropertyId> for SchemaBuilder {
    type Output = Property;

    fn index(&self, id: PropertyId) -> &Property {
        &self.properties[id.index()]
    }
}

/// The candidate that `name` most likely misspells, if any is close.
pub(crate) fn nearest<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let name = name.to_lowercase();
    let tolerance = name.len().div_ceil(3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= tolerance)
        .map(|candidate| {
            (
                strsim::osa_distance(&name, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|&(distance, _)| distance <= tolerance)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// The end of an error message that offers the [`nearest`] candidate, or nothing.
pub(crate) fn suggestion<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, candidates).map_or_else(String::new, |known| format!("; did you mean {known}?"))
}

/// A name that does not pick out exactly one property.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NameError {
    /// No property has the name.
    Unknown {
        /// The name asked for.
        name: String,
        /// A property with a similar name.
        nearest: Option<String>,
    },
    /// Several properties have the name.
    Ambiguous {
        /// The name asked for.
        name: String,
        /// Their full names.
        candidates: Vec<String>,
    },
    /// The name is that of a distinguished field.
    Distinguished {
        /// The field's name.
        name: String,
    },
    /// The property is declared twice.
    Duplicate {
        /// Its full name.
        name: String,
    },
}

impl fmt::Display for NameError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            NameError::Unknown {
                name,
                nearest: Some(nearest),
            } => {
                write!(f, "there is no property {name}; did you mean {nearest}?")
            }
            NameError::Unknown {
                name,
                nearest: None,
            } => {
                write!(
                    f,
                    "there is no property {name}; promote it from a message type or declare it"
                )
            }
            NameError::Ambiguous { name, candidates } => {
                write!(
                    f,
                    "{name} is ambiguous; write one of \"{}\"",
                    candidates.join("\", \"")
                )
            }
            NameError::Distinguished { name } => write!(
                f,
                "{name} is a distinguished field, and those are only written to the context, so they \
                 never route; promote its path to a property instead"
            ),
            NameError::Duplicate { name } => {
                write!(
                    f,
                    "the property {} is declared twice",
                    name.trim_start_matches('#')
                )
            }
        }
    }
}

impl std::error::Error for NameError {}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::Type;

    fn imported(namespace: &str, qualifier: Option<&str>, name: &str) -> Property {
        Property {
            namespace: namespace.into(),
            qualifier: qualifier.map(String::from),
            ..Property::new(name, Type::String)
        }
    }

    #[test]
    fn names_resolve_by_the_most_exact_form() {
        let schema = Schema::new([
            Property::new("Depot", Type::String),
            imported("urn:a", Some("Acme.Props"), "Depot"),
            imported("urn:a", None, "Zone"),
            imported("urn:b", None, "Zone"),
            imported("urn:b", None, "Bay.No"),
            imported("urn:b", None, "Unit"),
        ])
        .unwrap();
        let key = |name| schema.find(name).map(|id| schema.key(id));
        assert_eq!(key("Depot"), Ok("Depot"));
        assert_eq!(key("urn:a#Depot"), Ok("Acme.Props.Depot"));
        assert_eq!(key("urn:b#Zone"), Ok("urn:b#Zone"));
        assert_eq!(key("Any.Thing.Bay.No"), Ok("Bay.No"));
        assert!(matches!(key("Acme.Zone"), Err(NameError::Ambiguous { .. })));
        assert!(matches!(key("Other.Depot"), Err(NameError::Unknown { .. })));
        assert!(matches!(key("BTS.Unit"), Err(NameError::Unknown { .. })));
    }

    #[test]
    fn a_miss_names_its_likely_cause() {
        let mut builder = Schema::builder();
        builder.add(Property::new("Total", Type::Decimal)).unwrap();
        builder.add_field("Customer.Zip");
        let schema = builder.build();
        let error = |name| schema.find(name).unwrap_err().to_string();
        assert!(error("totla").ends_with("did you mean Total?"));
        assert!(error("InterchangeID").ends_with("did you mean BTS.InterchangeID?"));
        assert!(error("Customer.Zip").contains("distinguished field"));
    }
}
