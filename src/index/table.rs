//! A hash table from keys to links, which one writer changes in place while others read.
//!
//! It keeps only 38 bits of a key, so two keys may share a link, and a reader that races with the
//! writer may get the link of another key. Either way it only meets more candidates than it needs.

use std::{ptr, slice};

use super::memory::{Link, prefetch};
use super::sync::{AtomicU32, AtomicU64, Ordering};

/// Each shard grows and shrinks alone, so no change moves the whole table.
const SHARDS: usize = if cfg!(sortyard_loom) { 1 } else { 64 };
const SLOTS: usize = 5;

/// One cache line of slots. A tag of zero marks a free one.
#[derive(Default)]
#[repr(C, align(64))]
pub(super) struct Line {
    tags: [AtomicU32; SLOTS],
    /// How many keys found this line full and went on. Counting them spares the table tombstones.
    passed: AtomicU32,
    links: [AtomicU64; SLOTS],
}

/// Each shard's address, with the logarithm of its number of lines in the low six bits.
pub(super) struct Table([AtomicU64; SHARDS]);

/// The lines of a shard that has been replaced. Readers may still be in them.
pub(super) struct OldShard(u64);

/// The writer's count of the keys in each shard.
pub(super) struct Loads([usize; SHARDS]);

impl Default for Loads {
    fn default() -> Self {
        Loads([0; SHARDS])
    }
}

#[inline]
fn split(key: u64) -> (usize, u32) {
    ((key >> 58) as usize % SHARDS, ((key >> 26) as u32).max(1))
}

fn allocate(lines: Box<[Line]>) -> u64 {
    let size = u64::from(lines.len().ilog2());
    Box::into_raw(lines).expose_provenance() as u64 | size
}

#[inline]
fn lines_of(shard: u64) -> *mut [Line] {
    let start = ptr::with_exposed_provenance_mut((shard & !63) as usize);
    ptr::slice_from_raw_parts_mut(start, 1 << (shard & 63))
}

impl OldShard {
    /// # Safety
    /// No reader is in the shard.
    pub unsafe fn free(self) {
        // SAFETY: it is the box that `allocate` leaked, and this was its only owner.
        drop(unsafe { Box::from_raw(lines_of(self.0)) });
    }
}

impl Line {
    /// The slot with `tag`, or [`SLOTS`].
    #[inline]
    fn slot(&self, tag: u32) -> usize {
        let is = |slot: usize| u32::from(self.tags[slot].load(Ordering::Relaxed) == tag) << slot;
        let found = (0..SLOTS).fold(1 << SLOTS, |bits, slot| bits | is(slot));
        found.trailing_zeros() as usize
    }
}

/// The lines that `tag` may be in, in the order that they are tried.
#[inline]
fn path(lines: &[Line], tag: u32) -> impl Iterator<Item = &Line> {
    (0..lines.len()).map(move |step| &lines[(tag as usize).wrapping_add(step) & (lines.len() - 1)])
}

fn place(lines: &[Line], tag: u32, link: u64) {
    for line in path(lines, tag) {
        let slot = line.slot(0);
        if slot < SLOTS {
            line.links[slot].store(link, Ordering::Release);
            line.tags[slot].store(tag, Ordering::Relaxed);
            return;
        }
        let passed = line.passed.load(Ordering::Relaxed);
        line.passed.store(passed + 1, Ordering::Relaxed);
    }
    unreachable!("a shard grows before it is full");
}

fn entries(lines: &[Line]) -> impl Iterator<Item = (u32, u64)> {
    let slots = lines
        .iter()
        .flat_map(|line| line.tags.iter().zip(&line.links));
    let entries =
        slots.map(|(tag, link)| (tag.load(Ordering::Relaxed), link.load(Ordering::Relaxed)));
    entries.filter(|&(tag, _)| tag != 0)
}

impl Table {
    pub fn new() -> Table {
        let shard = |_| AtomicU64::new(allocate(Box::new([Line::default()])));
        Table(std::array::from_fn(shard))
    }

    /// # Safety
    /// The caller is the writer, or holds a pin while it uses the result.
    #[inline]
    unsafe fn lines(&self, shard: usize) -> &[Line] {
        let lines = lines_of(self.0[shard].load(Ordering::Acquire));
        // SAFETY: a replaced shard is freed only by the writer, once every pin on it has ended.
        unsafe { slice::from_raw_parts(lines.cast(), lines.len()) }
    }

    #[inline]
    pub fn prefetch(&self, key: u64) {
        let (shard, tag) = split(key);
        let lines = lines_of(self.0[shard].load(Ordering::Relaxed));
        prefetch(
            lines
                .cast::<Line>()
                .wrapping_add(tag as usize & (lines.len() - 1)),
        );
    }

    /// # Safety
    /// The caller is the writer, or holds a pin.
    #[inline]
    pub unsafe fn get(&self, key: u64) -> Link {
        let (shard, tag) = split(key);
        // SAFETY: the caller's promise.
        for line in path(unsafe { self.lines(shard) }, tag) {
            // Whether a key is there is a coin toss, so it is settled without a branch.
            let slot = line.slot(tag);
            let link = line.links[slot.min(SLOTS - 1)].load(Ordering::Acquire);
            let found = u64::from(slot < SLOTS).wrapping_neg();
            if u64::from(line.passed.load(Ordering::Relaxed)) & !found == 0 {
                return Link(link & found);
            }
        }
        Link::NONE
    }

    /// Adds, replaces or, given [`Link::NONE`], removes the link for `key`.
    ///
    /// # Safety
    /// The caller is the writer, and `loads` is this table's.
    pub unsafe fn set(&self, loads: &mut Loads, key: u64, link: Link) -> Option<OldShard> {
        let (shard, tag) = split(key);
        // SAFETY: the caller's promise.
        let lines = unsafe { self.lines(shard) };
        let load = &mut loads.0[shard];
        let mut found = None;
        for (step, line) in path(lines, tag).enumerate() {
            found = Some((step, line, line.slot(tag))).filter(|&(.., slot)| slot < SLOTS);
            if found.is_some() || line.passed.load(Ordering::Relaxed) == 0 {
                break;
            }
        }
        match found {
            None if link == Link::NONE => {}
            None => {
                place(lines, tag, link.0);
                *load += 1;
            }
            Some((steps, line, slot)) => {
                line.links[slot].store(link.0, Ordering::Release);
                if link == Link::NONE {
                    line.tags[slot].store(0, Ordering::Relaxed);
                    for line in path(lines, tag).take(steps) {
                        let passed = line.passed.load(Ordering::Relaxed);
                        line.passed.store(passed - 1, Ordering::Relaxed);
                    }
                    *load -= 1;
                }
            }
        }
        let size = match *load {
            load if load > 3 * lines.len() => 2 * lines.len(),
            load if load < lines.len() / 2 => lines.len() / 2,
            _ => return None,
        };
        let resized: Box<[Line]> = (0..size).map(|_| Line::default()).collect();
        entries(lines).for_each(|(tag, link)| place(&resized, tag, link));
        let old = self.0[shard].load(Ordering::Relaxed);
        self.0[shard].store(allocate(resized), Ordering::Release);
        Some(OldShard(old))
    }

    /// # Safety
    /// The caller is the writer.
    pub unsafe fn links(&self) -> impl Iterator<Item = Link> {
        // SAFETY: the caller's promise.
        let shards = (0..SHARDS).map(|shard| unsafe { self.lines(shard) });
        shards.flat_map(entries).map(|(_, link)| Link(link))
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        for shard in &self.0 {
            // SAFETY: `&mut self` excludes readers.
            unsafe { OldShard(shard.load(Ordering::Relaxed)).free() };
        }
    }
}

#[cfg(all(test, not(sortyard_loom)))]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn behaves_as_a_map_while_it_grows_and_shrinks() {
        let mut random = fastrand::Rng::with_seed(1);
        let (table, mut loads, mut model) = (Table::new(), Loads::default(), HashMap::new());
        for round in 0..60_000 {
            // One shard, and few home lines, so that keys are pushed far from home.
            let key = (random.u64(1..200) << 12 | random.u64(..4)) << 26;
            let removes = random.u8(..100) < if round / 10_000 % 2 == 0 { 20 } else { 97 };
            let link = Link(if removes { 0 } else { random.u64(1..) });
            // SAFETY: this thread is the writer, and there are no readers.
            unsafe {
                assert_eq!(table.get(key), model.insert(key, link).unwrap_or_default());
                if let Some(old) = table.set(&mut loads, key, link) {
                    old.free();
                }
            }
        }
        model.retain(|_, link| *link != Link::NONE);
        // SAFETY: as above.
        assert_eq!(unsafe { table.links() }.count(), model.len());
    }
}
