//! Look-up tables for the edges of the trie.

use ahash::AHashMap;

use crate::xml::{NameTest, Want};

/// Up to this many keys, comparing each is quicker than hashing one.
const FEW: usize = 8;

/// A map from bytes that costs nothing while empty and stays constant-time when large.
#[derive(Clone, Debug)]
pub(super) enum Table<T> {
    Few(Vec<(Box<[u8]>, T)>),
    Many(Box<AHashMap<Box<[u8]>, T>>),
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table::Few(Vec::new())
    }
}

impl<T> Table<T> {
    #[inline(always)]
    pub(super) fn get(&self, key: &[u8]) -> Option<&T> {
        let entries = match self {
            Table::Few(entries) => entries,
            Table::Many(map) => return get_hashed(map, key),
        };
        // An adapter would not be inlined here.
        for (known, value) in entries {
            if same(known, key) {
                return Some(value);
            }
        }
        None
    }

    pub(super) fn is_empty(&self) -> bool {
        matches!(self, Table::Few(entries) if entries.is_empty())
    }

    pub(super) fn slot(&mut self, key: &[u8]) -> &mut T
    where
        T: Default,
    {
        if let Table::Few(entries) = self
            && entries.len() > FEW
        {
            *self = Table::Many(Box::new(entries.drain(..).collect()));
        }
        match self {
            Table::Few(entries) => {
                let index = entries.iter().position(|e| *e.0 == *key);
                let index = index.unwrap_or_else(|| {
                    entries.reserve_exact(1);
                    entries.push((key.into(), T::default()));
                    entries.len() - 1
                });
                &mut entries[index].1
            }
            Table::Many(map) => map.entry(key.into()).or_default(),
        }
    }
}

#[inline(never)]
fn get_hashed<'t, T>(map: &'t AHashMap<Box<[u8]>, T>, key: &[u8]) -> Option<&'t T> {
    map.get(key)
}

/// `a == b`, without a call for the lengths that names have.
#[inline(always)]
fn same(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    a.len() == b.len()
        && match a.len() {
            0 => true,
            1..4 => ends::<1>(a, b) && a[a.len() / 2] == b[a.len() / 2],
            4..8 => ends::<4>(a, b),
            8..16 => ends::<8>(a, b),
            16..=32 => ends::<16>(a, b),
            33..=64 => ends::<32>(a, b),
            _ => a == b,
        }
}

/// A map from name tests, searched by name. One name can pass up to four of them.
#[derive(Clone, Debug)]
pub(super) struct Names<T> {
    /// Stands for every local name that could pass; most others are turned away by this alone.
    sieve: Want,
    by_local: Table<Namespaces<T>>,
    any_local: Option<Box<Namespaces<T>>>,
}

#[derive(Clone, Debug)]
struct Namespaces<T> {
    any: Option<T>,
    by_uri: Table<Option<T>>,
}

impl<T> Default for Names<T> {
    fn default() -> Self {
        Names {
            sieve: Want::NOTHING,
            by_local: Table::default(),
            any_local: None,
        }
    }
}

impl<T> Default for Namespaces<T> {
    fn default() -> Self {
        Namespaces {
            any: None,
            by_uri: Table::default(),
        }
    }
}

impl<T: Copy> Names<T> {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.sieve == Want::NOTHING
    }

    /// What to ask of the scanner so as to hear of every child that could pass.
    #[inline]
    pub(super) fn sieve(&self) -> Want {
        self.sieve
    }

    pub(super) fn slot(&mut self, test: &NameTest) -> &mut Option<T> {
        let namespaces = match test.local() {
            Some(local) => {
                self.sieve |= Want::child(local.as_bytes());
                self.by_local.slot(local.as_bytes())
            }
            None => {
                self.sieve = Want::CHILDREN;
                self.any_local.get_or_insert_default()
            }
        };
        match test.namespace() {
            Some(uri) => namespaces.by_uri.slot(uri.as_bytes()),
            None => &mut namespaces.any,
        }
    }

    /// Whether a name that passes this test of the map's can pass no other.
    pub(super) fn is_unambiguous(&self, test: &NameTest) -> bool {
        let namespaces = test
            .local()
            .and_then(|local| self.by_local.get(local.as_bytes()));
        namespaces
            .is_some_and(|namespaces| namespaces.any.is_none() || namespaces.by_uri.is_empty())
    }

    /// The test that the name passes, given that all [are unambiguous](Self::is_unambiguous).
    #[inline(always)]
    pub(super) fn find_only<'n>(
        &self,
        local: &[u8],
        namespace: impl Fn() -> &'n [u8],
    ) -> Option<T> {
        let namespaces = self.by_local.get(local)?;
        match namespaces.any {
            None => *namespaces.by_uri.get(namespace())?,
            any => any,
        }
    }

    /// Calls `found` for each test that the name passes. The namespace is asked for only if needed.
    #[inline]
    pub(super) fn find<'n>(
        &self,
        local: &[u8],
        namespace: impl Fn() -> &'n [u8],
        mut found: impl FnMut(T),
    ) {
        if !self.sieve.intersects(Want::child(local)) {
            return;
        }
        let mut search = |namespaces: &Namespaces<T>| {
            if let Some(value) = namespaces.any {
                found(value);
            }
            if !namespaces.by_uri.is_empty()
                && let Some(&Some(value)) = namespaces.by_uri.get(namespace())
            {
                found(value);
            }
        };
        if let Some(namespaces) = self.by_local.get(local) {
            search(namespaces);
        }
        if let Some(namespaces) = &self.any_local {
            search(namespaces);
        }
    }
}
