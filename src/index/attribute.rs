//! What the index wants to know about each property of an event.

use super::screen::LANES;
use super::sync::{AtomicU64, Ordering};
use super::token::Probe;
use crate::context::{PropertyId, Schema};

/// A property as a filter sees it: as it stands, or folded for `compare = "sql"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Attribute(pub u32);

impl Attribute {
    #[inline]
    pub fn new(property: PropertyId, folded: bool) -> Attribute {
        Attribute(property.0 * 2 + u32::from(folded))
    }

    /// How many attributes `schema` gives.
    pub fn count(schema: &Schema) -> usize {
        let count = 2 * schema.properties().len();
        assert!(count <= 1 << 24, "an index takes up to 2^23 properties");
        count
    }

    pub fn property(self) -> PropertyId {
        PropertyId(self.0 / 2)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One attribute's wants. Only the writer changes them, and only adds to them until the last
/// subscription that names the attribute is gone.
///
/// Relaxed order is enough: a reader loads its version first, and the wants of every subscription
/// in that version were stored before it was published.
#[derive(Default)]
pub(super) struct Wants {
    flags: AtomicU64,
    /// The point near which order codes are finest.
    origin: AtomicU64,
    /// The lengths of prefixes in use, modulo 64, or for an int the bits.
    starts: AtomicU64,
    /// The lengths of suffixes in use, modulo 64.
    ends: AtomicU64,
}

/// The part of [`Wants`] that every event needs.
#[derive(Clone, Copy)]
pub(super) struct Flags(u64);

const NAMED: u64 = 1;
const EQUAL: u64 = 1 << 1;
const PRESENT: u64 = 1 << 2;
const BITS: u64 = 1 << 3;
const AFFIXES: u64 = 1 << 4;
// These are the places of fields a byte wide.
const RANGE_LEVELS: u32 = 8;
const GRAM_LENGTHS: u32 = 16;
const HASH_LANE: u32 = 24;
const ORDER_LANE: u32 = 32;

impl Flags {
    #[inline]
    fn byte(self, place: u32) -> u8 {
        (self.0 >> place) as u8
    }

    /// Whether any subscription names the attribute.
    #[inline]
    pub fn is_named(self) -> bool {
        self.0 != 0
    }

    #[inline]
    pub fn equal(self) -> bool {
        self.0 & EQUAL != 0
    }

    /// Whether the value's hash is needed, as a token or as a code.
    #[inline]
    pub fn is_hashed(self) -> bool {
        self.0 & (EQUAL | 0xFF << HASH_LANE) != 0
    }

    pub fn present(self) -> bool {
        self.0 & PRESENT != 0
    }

    pub fn bits(self) -> bool {
        self.0 & BITS != 0
    }

    /// Whether any probe is wanted besides equality and a range on the first word.
    #[inline]
    pub fn has_rare_probes(self) -> bool {
        self.0 & (PRESENT | BITS | AFFIXES | 0xFE << RANGE_LEVELS | 0xFF << GRAM_LENGTHS) != 0
    }

    #[inline]
    pub fn range_levels(self) -> u64 {
        self.byte(RANGE_LEVELS).into()
    }

    pub fn gram_lengths(self) -> u64 {
        u64::from(self.byte(GRAM_LENGTHS)) << 1
    }

    /// Zero if there is none.
    #[inline]
    pub fn hash_lane(self) -> usize {
        self.byte(HASH_LANE).into()
    }

    /// Zero if there is none.
    #[inline]
    pub fn order_lane(self) -> usize {
        self.byte(ORDER_LANE).into()
    }
}

impl Wants {
    #[inline]
    pub fn flags(&self) -> Flags {
        Flags(self.flags.load(Ordering::Relaxed))
    }

    #[inline]
    pub fn origin(&self) -> u64 {
        self.origin.load(Ordering::Relaxed)
    }

    pub fn starts(&self) -> u64 {
        self.starts.load(Ordering::Relaxed)
    }

    pub fn ends(&self) -> u64 {
        self.ends.load(Ordering::Relaxed)
    }

    pub fn name(&self) {
        add(&self.flags, NAMED);
    }

    pub fn enable(&self, probe: Probe) {
        let (flag, detail) = match probe {
            Probe::Equal => (EQUAL, None),
            Probe::Present => (PRESENT, None),
            Probe::Range { level } => (1 << RANGE_LEVELS << level, None),
            Probe::Gram { len } => (1 << GRAM_LENGTHS << (len - 1), None),
            Probe::Bit { place } => (BITS, Some((&self.starts, place))),
            Probe::Prefix { len } => (AFFIXES, Some((&self.starts, len % 64))),
            Probe::Suffix { len } => (AFFIXES, Some((&self.ends, len % 64))),
        };
        add(&self.flags, flag);
        if let Some((bits, place)) = detail {
            add(bits, 1 << place);
        }
    }

    /// The attribute's lane for hash codes, which it gets at the first call.
    pub fn hash_lane(&self, tenants: &mut Tenants) -> u16 {
        self.lane(HASH_LANE, tenants)
    }

    /// The attribute's lane for order codes. The first call sets their origin.
    pub fn order_lane(&self, tenants: &mut Tenants, origin: u64) -> u16 {
        if self.flags().order_lane() == 0 {
            self.origin.store(origin, Ordering::Relaxed);
        }
        self.lane(ORDER_LANE, tenants)
    }

    fn lane(&self, place: u32, Tenants(tenants): &mut Tenants) -> u16 {
        if self.flags().byte(place) == 0 {
            let lane = (1..LANES).min_by_key(|&lane| tenants[lane]).unwrap_or(1);
            tenants[lane] += 1;
            add(&self.flags, (lane as u64) << place);
        }
        self.flags().byte(place).into()
    }

    pub fn reset(&self, Tenants(tenants): &mut Tenants) {
        for lane in [self.flags().hash_lane(), self.flags().order_lane()] {
            tenants[lane] -= u32::from(lane != 0);
        }
        for bits in [&self.flags, &self.starts, &self.ends] {
            bits.store(0, Ordering::Relaxed);
        }
    }
}

/// How many attributes share each lane.
pub(super) struct Tenants([u32; LANES]);

impl Default for Tenants {
    fn default() -> Self {
        Tenants([0; LANES])
    }
}

/// Stores only on a change, so that readers keep their copy of the cache line.
pub(super) fn add(bits: &AtomicU64, added: u64) {
    let old = bits.load(Ordering::Relaxed);
    if old | added != old {
        bits.store(old | added, Ordering::Relaxed);
    }
}
