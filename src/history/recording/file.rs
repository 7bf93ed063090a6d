//! The bytes of a recording, on this machine or in an allocation.

use std::os::unix::fs::FileExt;

use crate::history::prelude::*;

pub trait RecordingFile: Send + Sync {
    fn size(&self) -> u64;

    /// Fails unless it fills the buffer.
    fn fill(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;

    /// Up to `length` bytes, and fewer at the end.
    fn window(&self, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes =
            vec![0; usize::try_from(self.size().saturating_sub(offset).min(length)).map_err(io::Error::other)?];
        self.fill(&mut bytes, offset)?;
        Ok(bytes)
    }
}

impl RecordingFile for File {
    fn size(&self) -> u64 {
        self.metadata().map_or(0, |facts| facts.len())
    }

    fn fill(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }
}
