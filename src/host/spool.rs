//! Collects bytes of any length in flat memory.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use crate::Body;
use crate::os::temporary_file;

/// A body longer than this lives in a file, and is worked on off the async threads.
pub(super) const LARGE: u64 = 256 << 10;

/// Bytes in memory, or past [`LARGE`] in a private file with no name.
#[derive(Debug, Default)]
pub(super) struct Spool {
    buffer: Vec<u8>,
    file: Option<BufWriter<File>>,
}

impl Spool {
    pub fn finish(self) -> io::Result<Body<'static>> {
        match self.file {
            Some(file) => Body::from_file(file.into_inner()?),
            None => Ok(self.buffer.into()),
        }
    }

    /// As `write_all`, but leaves the async threads for whatever touches the disk.
    pub async fn push(mut self, bytes: bytes::Bytes) -> io::Result<Spool> {
        let in_memory = self.file.is_none() && (self.buffer.len() + bytes.len()) as u64 <= LARGE;
        super::blocking_if(!in_memory, move || self.write_all(&bytes).map(|()| self)).await
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.file.is_none() && (self.buffer.len() + bytes.len()) as u64 > LARGE {
            let mut file = BufWriter::with_capacity(64 << 10, temporary_file()?);
            file.write_all(&std::mem::take(&mut self.buffer))?;
            self.file = Some(file);
        }
        match &mut self.file {
            Some(file) => file.write(bytes),
            None => self.buffer.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The whole of a file: in memory if it is small.
pub(super) fn read(file: File) -> io::Result<Body<'static>> {
    let body = Body::from_file(file)?;
    Ok(match body.len() {
        ..=LARGE => body.bytes()?.into_owned().into(),
        _ => body,
    })
}
