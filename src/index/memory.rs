//! The allocations that readers share, and the one-word links between them.
//!
//! A link is *live* from its allocation until it is freed. The writer frees an allocation only
//! after withdrawing every link to it and seeing each reader pass the epoch of the withdrawal. So
//! a link is live if the writer has not withdrawn it, or if a reader found it under its current pin.

use std::alloc::{self, Layout};
use std::marker::PhantomData;
use std::{ptr, slice};

use super::SubscriptionId;
use super::program::Program;
use super::sync::{AtomicU64, Ordering};

/// An address with its [`Kind`] in the low bits, or zero for nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Link(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Record,
    Leaf,
    Branch,
    Hub,
}

impl Link {
    pub const NONE: Link = Link(0);

    fn new<P>(address: *mut P, kind: Kind) -> Link {
        Link(address.expose_provenance() as u64 | kind as u64)
    }

    #[inline]
    fn address<P>(self) -> *mut P {
        ptr::with_exposed_provenance_mut((self.0 & !7) as usize)
    }

    /// [`Link::NONE`] counts as a record.
    #[inline]
    pub fn kind(self) -> Kind {
        [Kind::Record, Kind::Leaf, Kind::Branch, Kind::Hub][self.0 as usize & 3]
    }

    /// A link to a record can say that it stands for a group other than the first. The first has
    /// rows of its own, so whoever follows this link need not try it.
    pub fn starting_later(self, is_later: bool) -> Link {
        Link(self.0 | u64::from(is_later) << 2)
    }

    #[inline]
    pub fn starts_later(self) -> bool {
        self.0 & 4 != 0
    }

    /// Asks for the first `lines` cache lines.
    #[inline]
    pub fn prefetch(self, lines: usize) {
        for line in 0..lines {
            prefetch(self.address::<u8>().wrapping_add(64 * line));
        }
    }

    /// A leaf or branch. The low half of the first word must be the number of words.
    pub fn node(words: Box<[u64]>, kind: Kind) -> Link {
        assert_eq!(words[0] as u32 as usize, words.len());
        Link::new(Box::into_raw(words).cast::<u64>(), kind)
    }

    /// # Safety
    /// The link is to a leaf or a branch, and is live for `'a`.
    #[inline]
    pub unsafe fn words<'a>(self) -> &'a [u64] {
        let start = self.address::<u64>();
        // SAFETY: `Link::node` made the allocation, whose first word gives its length, and nothing
        // writes to it afterwards.
        unsafe { slice::from_raw_parts(start, *start as u32 as usize) }
    }

    /// # Safety
    /// The link is to a hub, and is live for `'a`.
    #[inline]
    pub unsafe fn hub<'a>(self) -> &'a Hub {
        // SAFETY: `Hub::allocate` made the allocation, and all its fields are atomic.
        unsafe { &*self.address() }
    }

    /// Frees a leaf, a branch or a hub, but nothing that it links to.
    ///
    /// # Safety
    /// The link is live and no record, and nobody will follow it again.
    pub unsafe fn free(self) {
        // SAFETY: each is the box that its constructor leaked.
        unsafe {
            if self.kind() == Kind::Hub {
                drop(Box::from_raw(self.address::<Hub>()));
            } else {
                let words =
                    ptr::slice_from_raw_parts_mut(self.address::<u64>(), self.words().len());
                drop(Box::from_raw(words));
            }
        }
    }
}

#[inline]
pub(super) fn prefetch<P>(address: *const P) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 has it.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and changes no register or memory.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// A crowded bucket, whose later groups are filed again under a further key.
pub(super) struct Hub {
    /// The bucket's own rows.
    pub rows: AtomicU64,
    /// A bit for each class of token that leads on from here.
    pub classes: AtomicU64,
    /// How many groups are filed through here. Only the writer looks.
    pub users: AtomicU64,
}

impl Hub {
    pub fn allocate(rows: Link) -> Link {
        let hub = Hub {
            rows: AtomicU64::new(rows.0),
            classes: AtomicU64::new(0),
            users: AtomicU64::new(0),
        };
        Link::new(Box::into_raw(Box::new(hub)), Kind::Hub)
    }
}

/// What a record holds before its words.
pub(super) struct Head<T> {
    /// The first version that has the subscription.
    serial: u64,
    /// The first version that no longer has it.
    end: AtomicU64,
    slot: u32,
    words: u32,
    /// The program's length, doubled, plus one for a one-shot subscription.
    form: u32,
    payload: T,
}

/// One subscription, in one allocation: its head, its program and the writer's notes.
pub(super) struct Record<'a, T> {
    head: &'a Head<T>,
    words: &'a [u64],
}

impl<'a, T> Record<'a, T> {
    /// `words` starts with a program of `program` words.
    pub fn allocate(
        id: SubscriptionId,
        once: bool,
        payload: T,
        words: &[u64],
        program: usize,
    ) -> Link {
        let narrow = |len: usize| u32::try_from(len).expect("a filter is under 4 GiB");
        let head = Head {
            serial: id.serial,
            end: AtomicU64::new(u64::MAX),
            slot: id.slot,
            words: narrow(words.len()),
            form: narrow(program * 2 + usize::from(once)),
            payload,
        };
        let layout = Self::layout(words.len());
        // SAFETY: the layout is not empty, and has room for the head and then the words.
        unsafe {
            let start = alloc::alloc(layout).cast::<Head<T>>();
            if start.is_null() {
                alloc::handle_alloc_error(layout);
            }
            start.write(head);
            ptr::copy_nonoverlapping(words.as_ptr(), start.add(1).cast(), words.len());
            Link::new(start, Kind::Record)
        }
    }

    /// # Safety
    /// The link is to a record with a `T`, and is live for `'a`.
    #[inline]
    pub unsafe fn at(link: Link) -> Self {
        let start = link.address::<Head<T>>();
        // SAFETY: `allocate` wrote the head and the words, and only the atomic `end` changes.
        unsafe {
            let head = &*start;
            let words = slice::from_raw_parts(start.add(1).cast(), head.words as usize);
            Record { head, words }
        }
    }

    /// The head holds an `AtomicU64`, so its size and alignment suit the words after it.
    fn layout(words: usize) -> Layout {
        let size = size_of::<Head<T>>() + 8 * words;
        Layout::from_size_align(size, align_of::<Head<T>>()).expect("the words are in memory")
    }

    #[inline]
    pub fn id(&self) -> SubscriptionId {
        SubscriptionId {
            serial: self.head.serial,
            slot: self.head.slot,
        }
    }

    #[inline]
    pub fn is_in(&self, version: u64) -> bool {
        self.head.serial <= version && version < self.head.end.load(Ordering::Relaxed)
    }

    /// Publishing a version makes this visible to its readers.
    pub fn end_at(&self, version: u64) {
        self.head.end.store(version, Ordering::Relaxed);
    }

    pub fn is_once(&self) -> bool {
        self.head.form & 1 == 1
    }

    pub fn payload(&self) -> &'a T {
        &self.head.payload
    }

    #[inline]
    pub fn program(&self) -> Program<'a> {
        Program(&self.words[..self.head.form as usize / 2])
    }

    /// The words after the program.
    pub fn notes(&self) -> &'a [u64] {
        &self.words[self.head.form as usize / 2..]
    }
}

/// A record that nobody else can reach. Dropping it drops the payload.
pub(super) struct Orphan<T>(Link, PhantomData<T>);

impl<T> Orphan<T> {
    /// # Safety
    /// The link is a live one to a record with a `T`, and nobody will follow it again.
    pub unsafe fn new(link: Link) -> Self {
        Orphan(link, PhantomData)
    }
}

impl<T> Drop for Orphan<T> {
    fn drop(&mut self) {
        let start = self.0.address::<Head<T>>();
        // SAFETY: this is the only owner of what `Record::allocate` made with this layout.
        unsafe {
            let head = start.read();
            alloc::dealloc(start.cast(), Record::<T>::layout(head.words as usize));
        }
    }
}
