//! A recording in an allocation, read block by block through Nomad's file API by a thread that may wait.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use tokio::runtime::Handle;

use crate::cli::runtime::prelude::*;
use crate::client::api::Result;
use crate::client::api::nomad::Region;
use crate::history::recording::RecordingFile;

const BLOCK: u64 = 256 << 10;
const BLOCKS_KEPT: usize = 128;

pub struct RemoteFile {
    region: Region,
    allocation: Text,
    path: Text,
    /// When it was opened. What is appended later is not read.
    size: u64,
    runtime: Handle,
    /// Each with its offset, the latest first.
    blocks: Mutex<VecDeque<(u64, Arc<[u8]>)>>,
    failure: Mutex<Option<Failure>>,
}

impl RemoteFile {
    pub async fn open(region: Region, allocation: Text, path: Text) -> Result<Self> {
        let (size, (blocks, failure)) = (region.file_size(&allocation, &path).await? as u64, Default::default());
        Ok(Self { region, allocation, path, size, runtime: Handle::current(), blocks, failure })
    }

    /// The reader takes a read that failed for damage, so the cause is kept here.
    pub fn failure(&self) -> Option<Failure> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn block(&self, offset: u64) -> io::Result<Arc<[u8]>> {
        let mut blocks = self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, block)) = blocks.iter().find(|(own, _)| *own == offset) {
            return Ok(Arc::clone(block));
        }
        let length = usize::try_from(BLOCK.min(self.size - offset)).map_err(io::Error::other)?;
        let (region, allocation, path) = (self.region.clone(), self.allocation.clone(), self.path.clone());
        let (sender, reply) = std::sync::mpsc::channel();
        self.runtime.spawn(async move { sender.send(region.file_part(&allocation, &path, offset, length).await) });
        let fetched = reply.recv().map_err(io::Error::other)?.inspect_err(|failure| {
            *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(failure.clone());
        });
        let block: Arc<[u8]> = fetched.map_err(io::Error::other)?.into();
        blocks.push_front((offset, Arc::clone(&block)));
        blocks.truncate(BLOCKS_KEPT);
        Ok(block)
    }
}

impl RecordingFile for RemoteFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn fill(&self, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
        while !buffer.is_empty() {
            if offset >= self.size {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let block = self.block(offset - offset % BLOCK)?;
            offset +=
                io::Write::write(&mut buffer, &block[usize::try_from(offset % BLOCK).map_err(io::Error::other)?..])?
                    as u64;
        }
        Ok(())
    }
}
