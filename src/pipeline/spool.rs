//! Keeps the bytes of an input that cannot be read twice.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::sync::Arc;

use crate::context::Source;
use crate::os::temporary_file;

/// More bytes than this go to a temporary file.
const BUDGET: usize = 1 << 20;

#[derive(Debug, Default)]
pub(super) struct Spool {
    /// What has not gone to the file.
    buffer: Vec<u8>,
    /// Shared with the bodies that outlive the input.
    file: Option<Arc<File>>,
}

impl Spool {
    #[inline]
    pub fn reset(&mut self) {
        self.buffer.clear();
        self.file = None;
    }

    pub fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.buffer.extend_from_slice(bytes);
        if self.file.is_none() && self.buffer.len() > BUDGET {
            self.file = Some(Arc::new(temporary_file()?));
        }
        if self.buffer.len() >= BUDGET / 16 {
            self.flush()
        } else {
            Ok(())
        }
    }

    /// Makes [`Spool::source`] cover all that was pushed.
    #[inline]
    pub fn flush(&mut self) -> io::Result<()> {
        if let Some(mut file) = self.file.as_deref().filter(|_| !self.buffer.is_empty()) {
            // On Windows, reading a body moves the cursor.
            file.seek(SeekFrom::End(0))?;
            file.write_all(&self.buffer)?;
            self.buffer.clear();
        }
        Ok(())
    }

    pub fn source(&self) -> Source<'_> {
        self.file
            .as_ref()
            .map_or(Source::Slice(&self.buffer), |file| {
                Source::File(Cow::Borrowed(file))
            })
    }
}
