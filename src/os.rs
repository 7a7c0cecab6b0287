//! What several modules need from the system: locks and temporary files.

use std::fs::File;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex and ignores poisoning. It is for those that guard nothing which a panic could
/// leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A private file with no name, which the system removes when its last handle closes.
pub(crate) fn temporary_file() -> io::Result<File> {
    tempfile::tempfile().map_err(|error| {
        let folder = tempfile::env::temp_dir();
        let message = format!(
            "cannot make a temporary file in {} (TMPDIR picks the folder): {error}",
            folder.display()
        );
        io::Error::new(error.kind(), message)
    })
}
