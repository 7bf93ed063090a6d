//! A recording is a run of chunks, each of which can be found, checked and read by itself.

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;

use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::entry::Entry;
use super::v1;
use crate::model::Time;

pub const MAGIC: &[u8; 6] = b"NMDSCP";
const VERSION: u16 = 1;
const HEADER: usize = 20;
/// Packed or unpacked. A list of 50,000 allocations unpacks to about a tenth of it.
const LARGEST_CHUNK: u32 = 1 << 30;

#[derive(Clone, Copy)]
pub struct Chunk {
    /// Of its last step.
    pub time: Time,
    start: u64,
    length: u32,
}

pub fn encode(entries: Vec<Entry>, time: Time) -> io::Result<Vec<u8>> {
    let mut packer = BufWriter::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for line in entries.into_iter().filter_map(v1::Line::store) {
        serde_json::to_writer(&mut packer, &line)?;
        packer.write_all(b"\n")?;
    }
    let body = packer.into_inner()?.finish()?;
    let length = u32::try_from(body.len()).map_err(io::Error::other)?;
    Ok([&MAGIC[..], &VERSION.to_be_bytes(), &time.millis().to_be_bytes(), &length.to_be_bytes(), &body].concat())
}

pub fn is_recording(file: &File) -> io::Result<bool> {
    let mut start = [0; MAGIC.len()];
    Ok(file.read_at(&mut start, 0)? == start.len() && start == *MAGIC)
}

impl Chunk {
    /// The one whose header is at `offset`, if all of it is there.
    pub fn at(file: &File, offset: u64) -> io::Result<Option<Self>> {
        let mut header = [0; HEADER];
        if file.read_exact_at(&mut header, offset).is_err() || !header.starts_with(MAGIC) {
            return Ok(None);
        }
        let [_, _, _, _, _, _, high, low, time @ .., l0, l1, l2, l3] = header;
        let version = u16::from_be_bytes([high, low]);
        if version > VERSION {
            return Err(io::Error::other(format!(
                "this is a version {version} recording, and this nomadscope reads version {VERSION}: upgrade it"
            )));
        }
        let chunk = Self {
            time: Time::from_millis(i64::from_be_bytes(time)),
            start: offset + HEADER as u64,
            length: u32::from_be_bytes([l0, l1, l2, l3]),
        };
        Ok((chunk.length <= LARGEST_CHUNK && chunk.end() <= file.metadata()?.len()).then_some(chunk))
    }

    pub fn end(self) -> u64 {
        self.start + u64::from(self.length)
    }

    /// `None` if it fails gzip's checksum, which is as if it had never been written.
    pub fn entries(self, file: &File) -> Option<Vec<Entry>> {
        let mut body = vec![0; self.length as usize];
        file.read_exact_at(&mut body, self.start).ok()?;
        let lines = BufReader::new(GzDecoder::new(&body[..]).take(LARGEST_CHUNK.into())).split(b'\n');
        let mut entries = Vec::new();
        for line in lines {
            entries.extend(serde_json::from_slice::<v1::Line>(&line.ok()?).ok()?.load());
        }
        Some(entries)
    }
}

/// The next place after `offset` where a chunk may begin.
pub fn next_header(file: &File, mut offset: u64) -> Option<u64> {
    let (mut window, wanted) = (vec![0; 1 << 16], [&MAGIC[..], &VERSION.to_be_bytes()].concat());
    loop {
        let count = file.read_at(&mut window, offset + 1).ok().filter(|count| *count >= wanted.len())?;
        if let Some(found) = memchr::memmem::find(&window[..count], &wanted) {
            return Some(offset + 1 + found as u64);
        }
        offset += (count + 1 - wanted.len()) as u64;
    }
}
