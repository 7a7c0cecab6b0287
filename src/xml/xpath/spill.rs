//! A buffer that moves to a private temporary file as it grows.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};

use crate::os::temporary_file;

/// How much is kept in memory.
const BUDGET: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Spill {
    file: Option<File>,
    /// How many of the bytes are in the file. The rest are in `tail`.
    spilled: u64,
    tail: Vec<u8>,
}

/// Reads a [`Spill`] back.
pub(super) trait Replay: BufRead + Seek {}

impl<T: BufRead + Seek> Replay for T {}

impl Spill {
    pub(super) fn len(&self) -> u64 {
        self.spilled + self.tail.len() as u64
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.tail.len() >= BUDGET {
            self.spill()?;
        }
        self.tail.extend_from_slice(bytes);
        Ok(())
    }

    /// Overwrites bytes that one call appended.
    pub(super) fn patch(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        match offset.checked_sub(self.spilled) {
            Some(at) => (&mut self.tail[at as usize..]).write_all(bytes),
            None => self.file_at(offset)?.write_all(bytes),
        }
    }

    pub(super) fn replay(&mut self) -> io::Result<Box<dyn Replay + '_>> {
        if self.spilled == 0 {
            return Ok(Box::new(io::Cursor::new(&self.tail)));
        }
        self.spill()?;
        Ok(Box::new(BufReader::with_capacity(
            64 << 10,
            self.file_at(0)?,
        )))
    }

    pub(super) fn clear(&mut self) {
        self.spilled = 0;
        self.tail.clear();
    }

    fn spill(&mut self) -> io::Result<()> {
        let tail = std::mem::take(&mut self.tail);
        self.file_at(self.spilled)?.write_all(&tail)?;
        self.spilled += tail.len() as u64;
        self.tail = tail;
        self.tail.clear();
        Ok(())
    }

    fn file_at(&mut self, offset: u64) -> io::Result<&mut File> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(temporary_file()?),
        };
        file.seek(SeekFrom::Start(offset))?;
        Ok(file)
    }
}

pub(super) fn read_u64(from: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    from.read_exact(&mut bytes)?;
    Ok(u64::from_le_bytes(bytes))
}
