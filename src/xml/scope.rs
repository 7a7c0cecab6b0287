//! The namespace bindings in scope: a stack, with hash chains to find a prefix at once.

use std::ops::Range;

pub(super) const XML_URI: &[u8] = b"http://www.w3.org/XML/1998/namespace";
pub(super) const XMLNS_URI: &[u8] = b"http://www.w3.org/2000/xmlns/";

/// An index into the stack.
pub(super) type BindingId = usize;

/// The binding of no prefix to no namespace. It also ends every chain.
pub(super) const NO_NAMESPACE: BindingId = 0;
/// That one and `xml` are never declared and never leave.
const BUILT_IN: usize = 2;

/// The longest prefix that is its own key.
pub(super) const SHORT_PREFIX: usize = 16;

/// A short prefix padded with zeros, or a long one's hash with bits that no UTF-8 has.
pub(super) type Key = u128;

struct Binding {
    key: Key,
    /// Where the prefix starts in `Scope::text`. The URI follows it.
    start: usize,
    uri: Range<usize>,
    /// What this one displaced at the head of its chain, or as the default namespace.
    next: BindingId,
    /// Where it belongs in `Scope::known`.
    slot: usize,
}

/// A bound prefix and its colon, to compare with the start of a name.
#[derive(Clone, Copy)]
struct Known {
    text: Key,
    mask: Key,
}

impl Known {
    /// No UTF-8 is like this.
    const NONE: Self = Self {
        text: Key::MAX,
        mask: Key::MAX,
    };

    /// The slot of a prefix, from the two bytes before the colon in a start tag.
    #[inline(always)]
    fn slot(ending: [u8; 2]) -> usize {
        (u32::from(u16::from_le_bytes(ending)).wrapping_mul(0x9E37_79B1) >> 26) as usize
    }
}

pub(super) struct Scope {
    bindings: Vec<Binding>,
    text: Vec<u8>,
    chains: Box<[BindingId; 256]>,
    default: BindingId,
    /// Some of the prefixes in scope, for a check with no search.
    known: [Known; 64],
    /// Seeded, so that a sender cannot choose prefixes that share a chain.
    hasher: ahash::RandomState,
    multiplier: u64,
}

impl Scope {
    pub fn new() -> Self {
        let hasher = ahash::RandomState::new();
        let mut scope = Self {
            bindings: Vec::new(),
            text: Vec::new(),
            chains: Box::new([NO_NAMESPACE; 256]),
            default: NO_NAMESPACE,
            known: [Known::NONE; _],
            multiplier: hasher.hash_one(0u8) | 1,
            hasher,
        };
        scope.bind(b"", b"");
        scope.bind(b"xml", XML_URI);
        scope
    }

    /// How many declarations are in scope.
    #[inline]
    pub fn len(&self) -> usize {
        self.bindings.len() - BUILT_IN
    }

    /// How many bytes their prefixes and URIs take.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.text.len() - (b"xml".len() + XML_URI.len())
    }

    /// Why `prefix` (empty for the default namespace) may not be bound to `uri`, if it may not.
    #[inline]
    pub fn objection(prefix: &[u8], uri: &[u8]) -> Option<&'static str> {
        if prefix == b"xmlns" || uri == XMLNS_URI {
            Some("the prefix `xmlns` and its namespace cannot be declared")
        } else if (prefix == b"xml") != (uri == XML_URI) {
            Some(
                "the prefix `xml` and the namespace http://www.w3.org/XML/1998/namespace can be bound only to each other",
            )
        } else if uri.is_empty() && !prefix.is_empty() {
            Some("a prefix cannot be bound to an empty namespace")
        } else {
            None
        }
    }

    pub fn bind(&mut self, prefix: &[u8], uri: &[u8]) {
        self.bind_key(self.key(prefix), prefix, uri);
    }

    #[inline]
    pub fn bind_key(&mut self, key: Key, prefix: &[u8], uri: &[u8]) {
        let id = self.bindings.len();
        let next = std::mem::replace(self.head(key), id);
        let start = self.text.len();
        self.text.extend_from_slice(prefix);
        self.text.extend_from_slice(uri);
        self.bindings.push(Binding {
            key,
            start,
            uri: start + prefix.len()..self.text.len(),
            next,
            slot: Known::slot(match *prefix {
                [.., a, b] => [a, b],
                _ => [b'<', key as u8],
            }),
        });
        self.remember(id);
    }

    /// Drops all but the first `len` declarations.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        while self.len() > len
            && let Some(binding) = self.bindings.pop()
        {
            *self.head(binding.key) = binding.next;
            self.text.truncate(binding.start);
            self.known[binding.slot] = Known::NONE;
        }
    }

    /// Whether the start tag at `tag`, whose prefix is `len` long, surely has a bound prefix.
    #[inline(always)]
    pub fn knows(&self, tag: &[u8; 128], len: usize) -> bool {
        let before = len.wrapping_sub(1) % 64;
        let known = &self.known[Known::slot([tag[before], tag[before + 1]])];
        let (words, _) = tag[1..].as_chunks();
        let matches = |half: usize| {
            u64::from_le_bytes(words[half]) & (known.mask >> (64 * half)) as u64
                == (known.text >> (64 * half)) as u64
        };
        matches(0) && (len < 8 || matches(1))
    }

    /// Makes [`knows`](Self::knows) true of a binding, if its prefix is short.
    #[inline]
    pub fn remember(&mut self, id: BindingId) {
        let binding = &self.bindings[id];
        let len = binding.uri.start - binding.start;
        if (1..SHORT_PREFIX).contains(&len) {
            let (mask, prefix) = (Self::key_mask(len + 1), Self::key_mask(len));
            self.known[binding.slot] = Known {
                text: binding.key | Key::from_le_bytes([b':'; _]) & (mask ^ prefix),
                mask,
            };
        }
    }

    /// The bits of a key that a short prefix of this length takes.
    #[inline(always)]
    pub fn key_mask(len: usize) -> Key {
        const ONES_THEN_ZEROS: [[u8; SHORT_PREFIX]; 2] = [[0xFF; _], [0; _]];
        let bytes = &ONES_THEN_ZEROS.as_flattened()[SHORT_PREFIX - len..];
        Key::from_le_bytes(*bytes.first_chunk().expect("there are zeros enough"))
    }

    /// The prefixes of the declarations after the first `len`.
    pub fn prefixes_after(&self, len: usize) -> impl Iterator<Item = &[u8]> {
        self.bindings[BUILT_IN + len..]
            .iter()
            .map(|binding| self.prefix(binding))
    }

    /// The binding of elements with no prefix.
    #[inline]
    pub fn default(&self) -> BindingId {
        self.default
    }

    /// The binding of a prefix that is not empty.
    pub fn find(&self, prefix: &[u8]) -> Option<BindingId> {
        let key = self.key(prefix);
        self.search(key, |binding| {
            prefix.len() <= SHORT_PREFIX || self.prefix(binding) == prefix
        })
    }

    /// The binding of a prefix that is its own key.
    #[inline(always)]
    pub fn find_short(&self, key: Key) -> Option<BindingId> {
        self.search(key, |_| true)
    }

    #[inline(always)]
    fn search(&self, key: Key, confirm: impl Fn(&Binding) -> bool) -> Option<BindingId> {
        let mut id = self.chains[self.chain(key)];
        while id != NO_NAMESPACE {
            let binding = self.bindings.get(id)?;
            if binding.key == key && confirm(binding) {
                return Some(id);
            }
            id = binding.next;
        }
        None
    }

    #[inline]
    pub fn uri(&self, id: BindingId) -> &[u8] {
        &self.text[self.bindings[id].uri.clone()]
    }

    /// Those of the first `len` declarations that still bind a prefix to a namespace.
    pub fn unshadowed(&self, len: usize) -> impl Iterator<Item = (&[u8], &[u8])> {
        (BUILT_IN..BUILT_IN + len).filter_map(|id| {
            let (prefix, uri) = (self.prefix(&self.bindings[id]), self.uri(id));
            let current = if prefix.is_empty() {
                Some(self.default)
            } else {
                self.find(prefix)
            };
            (current == Some(id) && !uri.is_empty()).then_some((prefix, uri))
        })
    }

    fn prefix(&self, binding: &Binding) -> &[u8] {
        &self.text[binding.start..binding.uri.start]
    }

    fn key(&self, prefix: &[u8]) -> Key {
        if prefix.len() > SHORT_PREFIX {
            return Key::MAX << 64 | Key::from(self.hasher.hash_one(prefix));
        }
        prefix
            .iter()
            .rev()
            .fold(0, |key, &byte| key << 8 | Key::from(byte))
    }

    #[inline(always)]
    fn chain(&self, key: Key) -> usize {
        let folded = (key as u64).wrapping_add(((key >> 64) as u64).wrapping_mul(self.multiplier));
        (folded.wrapping_mul(self.multiplier) >> 56) as usize
    }

    #[inline]
    fn head(&mut self, key: Key) -> &mut BindingId {
        if key == 0 {
            &mut self.default
        } else {
            &mut self.chains[self.chain(key)]
        }
    }
}
