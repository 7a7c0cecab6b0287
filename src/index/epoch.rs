//! Tells the writer when no reader can still see something that it has withdrawn.
//!
//! `crossbeam::epoch` would make readers advance a shared counter and run destructors. Here a
//! reader writes only its own cache line, and the writer does all the rest.

use std::sync::Arc;

use crossbeam::utils::CachePadded;

use super::sync::{AtomicU64, Mutex, Ordering, fence, lock};

/// What a reader announces between messages. An idle reader holds nothing back.
const IDLE: u64 = u64::MAX;

type Announcement = Arc<CachePadded<AtomicU64>>;

#[derive(Default)]
pub(super) struct Epochs {
    current: AtomicU64,
    readers: CachePadded<Mutex<Vec<Announcement>>>,
}

pub(super) struct Reader(Announcement);

/// While this lives, nothing that its reader can reach is freed.
pub(super) struct Pin<'a>(&'a AtomicU64);

impl Epochs {
    pub fn reader(&self) -> Reader {
        let announcement = Arc::new(CachePadded::new(AtomicU64::new(IDLE)));
        let mut readers = lock(&self.readers);
        readers.retain(|reader| Arc::strong_count(reader) > 1);
        readers.push(announcement.clone());
        Reader(announcement)
    }

    /// The stamp for something that the writer withdraws now.
    pub fn stamp(&self) -> u64 {
        self.current.load(Ordering::Relaxed)
    }

    /// Starts a new epoch. No reader sees what was withdrawn with a stamp below the result.
    ///
    /// Only the writer calls this.
    pub fn advance(&self) -> u64 {
        let next = self.stamp() + 1;
        self.current.store(next, Ordering::Release);
        // Pairs with the fence in `pin`. If that one comes first, the announcement is seen below;
        // if this one does, the reader sees every withdrawal so far.
        fence(Ordering::SeqCst);
        let readers = lock(&self.readers);
        let announced = readers.iter().map(|reader| reader.load(Ordering::Acquire));
        announced.fold(next, u64::min)
    }
}

impl Reader {
    #[inline]
    pub fn pin(&mut self, epochs: &Epochs) -> Pin<'_> {
        // Release, because the writer may see this in place of the end of the last pin.
        let epoch = epochs.current.load(Ordering::Acquire);
        self.0.store(epoch, Ordering::Release);
        fence(Ordering::SeqCst);
        Pin(&self.0)
    }
}

impl Drop for Pin<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.store(IDLE, Ordering::Release);
    }
}
