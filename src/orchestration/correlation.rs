//! The values of a correlation set, and the key that leads from them to an instance.

use std::fmt;
use std::hash::Hasher;

use siphasher::sip128::{Hasher128, SipHasher13};
use uuid::Uuid;

use super::codec::{Reader, put};
use crate::context::{PropertyId, Value};
use crate::filter::quote_value;
use crate::router::SetPlan;

/// Stands for one orchestration, one of its sets and that set's values. At most one instance has
/// it. It displays as 32 hexadecimal digits.
///
/// It depends only on names and canonical values, so it is the same in every process and every
/// version of an app. It is a hash, but the values themselves are compared before a delivery.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CorrelationKey([u8; 16]);

impl CorrelationKey {
    pub(super) fn new(orchestration: &[u8], set: &[u8], values: SetValues<'_>) -> CorrelationKey {
        CorrelationKey(digest(&[orchestration, set, values.0]))
    }

    /// Its stored form.
    pub fn to_bytes(self) -> [u8; 16] {
        self.0
    }

    /// The key that [`CorrelationKey::to_bytes`] gave `bytes` for.
    pub fn from_bytes(bytes: [u8; 16]) -> CorrelationKey {
        CorrelationKey(bytes)
    }
}

impl fmt::Display for CorrelationKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl fmt::Debug for CorrelationKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A hash that is part of the stored format, and so must never change.
#[inline]
fn digest(parts: &[&[u8]]) -> [u8; 16] {
    let mut hasher = SipHasher13::new();
    for part in parts {
        hasher.write(&(part.len() as u32).to_le_bytes());
        hasher.write(part);
    }
    hasher.finish128().as_bytes()
}

/// An id that follows from its causes, so that a step which is run again gives the same one.
pub(super) fn derive_id(causes: &[&[u8]]) -> Uuid {
    uuid::Builder::from_custom_bytes(digest(causes)).into_uuid()
}

/// A set's values as they are stored: each property's full name, then its canonical text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SetValues<'a>(pub &'a [u8]);

impl<'a> SetValues<'a> {
    /// Appends the stored form to `out`, or names the first property that has no value.
    pub fn write<'v>(
        set: &SetPlan,
        value_of: impl Fn(PropertyId) -> Option<Value<'v>>,
        out: &mut Vec<u8>,
    ) -> Result<(), PropertyId> {
        for (id, name) in &set.properties {
            put(out, name.as_bytes());
            match value_of(*id).ok_or(*id)? {
                Value::String(text) => put(out, text.as_bytes()),
                // Zero has two signs, which are equal, and adding zero leaves one.
                Value::Double(number) => {
                    put(out, Value::Double(number + 0.0).to_string().as_bytes())
                }
                other => put(out, other.to_string().as_bytes()),
            }
        }
        Ok(())
    }

    pub fn is_whole(self) -> bool {
        Reader(self.0).is_all(|reader| pair(reader).map(drop))
    }

    /// Each property's full name and its value.
    pub fn iter(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        Reader(self.0).items(pair)
    }
}

fn pair<'a>(reader: &mut Reader<'a>) -> Option<(&'a str, &'a str)> {
    Some((reader.text()?, reader.text()?))
}

impl fmt::Display for SetValues<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, (property, text)) in self.iter().enumerate() {
            let joint = if at == 0 { "" } else { " and " };
            let name = property.rsplit('#').next().unwrap_or(property);
            write!(f, "{joint}{name} == {}", quote_value(text.into()))?;
        }
        Ok(())
    }
}
