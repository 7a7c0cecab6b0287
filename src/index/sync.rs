//! The atomics of the index, which `--cfg sortyard_loom` swaps for those of the model checker.

#[cfg(all(test, sortyard_loom))]
use loom::sync as chosen;
#[cfg(not(all(test, sortyard_loom)))]
use std::sync as chosen;

pub(super) use chosen::atomic::{AtomicU32, AtomicU64, Ordering, fence};
pub(super) use chosen::{Mutex, MutexGuard};

/// Locks `mutex`. A batch that panics undoes itself, so poison means nothing here.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poison| poison.into_inner())
}
