//! A context as reports show it.

use serde::ser::{Serialize, SerializeMap, SerializeStruct, Serializer};

use super::{Context, Value};

/// A string in canonical form.
impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Value::String(text) => serializer.serialize_str(text),
            _ => serializer.collect_str(self),
        }
    }
}

/// Three maps: `promoted`, `written` and `distinguished`. A `many` property's value is an array,
/// and sensitive properties are left out.
impl Serialize for Context<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut maps = serializer.serialize_struct("Context", 3)?;
        maps.serialize_field(
            "promoted",
            &Properties {
                context: self,
                promoted: true,
            },
        )?;
        maps.serialize_field(
            "written",
            &Properties {
                context: self,
                promoted: false,
            },
        )?;
        maps.serialize_field("distinguished", &Fields(self))?;
        maps.end()
    }
}

struct Properties<'a> {
    context: &'a Context<'a>,
    promoted: bool,
}

impl Serialize for Properties<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        let mut listed = Vec::new();
        for entry in self.context.entries() {
            if entry.promoted != self.promoted || entry.property.sensitive {
                continue;
            }
            if let Some(masked) = entry.masked() {
                map.serialize_entry(entry.key, &masked)?;
            } else if !entry.property.many {
                map.serialize_entry(entry.key, &entry.value)?;
            } else if !listed.contains(&entry.id) {
                listed.push(entry.id);
                map.serialize_entry(
                    entry.key,
                    &self.context.get_all(entry.id).collect::<Vec<_>>(),
                )?;
            }
        }
        map.end()
    }
}

struct Fields<'a>(&'a Context<'a>);

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.fields())
    }
}
