//! A recording is a run of chunks, each of which can be found, checked and read by itself.

use std::io::BufWriter;

use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::entry::Entry;
use super::file::RecordingFile;
use super::v1;
use crate::history::prelude::*;

pub const MAGIC: &[u8; 6] = b"NMDSCP";
const VERSION: u16 = 3;
const LONGEST_HEADER: u64 = 21;
/// Packed or unpacked. A list of 50,000 allocations unpacks to about a tenth of it.
const LARGEST_CHUNK: u32 = 1 << 30;
/// How much is searched for a header at a time.
const WINDOW: u64 = 1 << 16;

#[derive(Clone, Copy)]
pub struct Chunk {
    /// Of its last step.
    pub time: Time,
    /// Of its header.
    pub offset: u64,
    /// It begins with a keyframe that has the session's past, so nothing before it need be played.
    pub is_keyframe: bool,
    start: u64,
    length: u32,
}

pub fn encode(entries: Vec<Entry>, time: Time) -> io::Result<Vec<u8>> {
    let kind = [u8::from(matches!(entries.first(), Some(Entry::Keyframe { .. })))];
    let mut packer = BufWriter::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for line in entries.into_iter().filter_map(v1::Line::store) {
        serde_json::to_writer(&mut packer, &line)?;
        packer.write_all(b"\n")?;
    }
    let body = packer.into_inner()?.finish()?;
    let length = u32::try_from(body.len()).map_err(io::Error::other)?;
    Ok([&MAGIC[..], &VERSION.to_be_bytes(), &kind, &time.millis().to_be_bytes(), &length.to_be_bytes(), &body].concat())
}

pub fn is_recording(file: &dyn RecordingFile) -> io::Result<bool> {
    Ok(file.window(0, MAGIC.len() as u64)? == MAGIC)
}

impl Chunk {
    /// The one whose header is at `offset`, if all of it is there.
    pub fn at(file: &dyn RecordingFile, offset: u64) -> io::Result<Option<Self>> {
        let header = file.window(offset, LONGEST_HEADER).unwrap_or_default();
        let Some((version, rest)) = header.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk) else {
            return Ok(None);
        };
        let (is_keyframe, rest) = match (u16::from_be_bytes(*version), rest) {
            (1, _) => (false, rest),
            (2..=VERSION, [kind, rest @ ..]) => (*kind == 1, rest),
            (0..=VERSION, _) => return Ok(None),
            (version, _) => {
                return Err(io::Error::other(format!(
                    "this is a version {version} recording, and this nomadscope reads up to version {VERSION}: upgrade it"
                )));
            }
        };
        let chunk = rest.split_first_chunk().and_then(|(time, rest)| {
            let (length, body) = rest.split_first_chunk()?;
            let (time, start) =
                (Time::from_millis(i64::from_be_bytes(*time)), offset + (header.len() - body.len()) as u64);
            Some(Self { time, offset, is_keyframe, start, length: u32::from_be_bytes(*length) })
        });
        Ok(chunk.filter(|chunk| chunk.length <= LARGEST_CHUNK && chunk.end() <= file.size()))
    }

    pub fn end(self) -> u64 {
        self.start + u64::from(self.length)
    }

    /// `None` if it fails gzip's checksum, which is as if it had never been written.
    pub fn entries(self, file: &dyn RecordingFile) -> Option<Vec<Entry>> {
        let body = file.window(self.start, self.length.into()).ok()?;
        let lines = BufReader::new(GzDecoder::new(&body[..]).take(LARGEST_CHUNK.into())).split(b'\n');
        let mut entries = Vec::new();
        for line in lines {
            entries.extend(serde_json::from_slice::<v1::Line>(&line.ok()?).ok()?.load());
        }
        Some(entries)
    }
}

/// The places in one window where a chunk may begin.
fn headers(file: &dyn RecordingFile, from: u64, to: u64) -> Option<Vec<u64>> {
    let window = file.window(from, to - from + MAGIC.len() as u64 - 1).ok()?;
    Some(memchr::memmem::find_iter(&window, MAGIC).map(|found| from + found as u64).collect())
}

/// The next place after `offset` where a chunk may begin.
pub fn next_header(file: &dyn RecordingFile, offset: u64) -> Option<u64> {
    let starts =
        std::iter::successors(Some(offset + 1), |from| Some(from + WINDOW)).take_while(|from| *from < file.size());
    starts.map_while(|from| headers(file, from, from + WINDOW)).flatten().next()
}

/// The whole chunks that begin before `offset`, the last one first.
pub fn chunks_before(file: &dyn RecordingFile, offset: u64) -> impl Iterator<Item = Chunk> {
    let ends = std::iter::successors(Some(offset), |to| to.checked_sub(WINDOW));
    let places =
        ends.map_while(|to| headers(file, to.saturating_sub(WINDOW), to)).flat_map(|found| found.into_iter().rev());
    places.filter_map(|place| Chunk::at(file, place).ok().flatten())
}

/// The first whole chunk at or after `offset`.
pub fn chunk_from(file: &dyn RecordingFile, offset: u64) -> Option<Chunk> {
    std::iter::successors(Some(offset), |place| next_header(file, *place))
        .find_map(|place| Chunk::at(file, place).ok().flatten())
}

/// The keyframes that end by `time`, the last one first. Of the rest of the file it reads only a few samples.
pub fn keyframes_until(file: &dyn RecordingFile, time: Time) -> impl Iterator<Item = Chunk> {
    let (mut low, mut high) = (0, file.size());
    let is_past_end = chunks_before(file, high).next().is_none_or(|last| last.time <= time);
    while !is_past_end && high - low > 4 * WINDOW {
        let middle = low.midpoint(high);
        match chunk_from(file, middle).filter(|chunk| chunk.time <= time && chunk.offset < high) {
            Some(chunk) => low = chunk.offset,
            None => high = middle,
        }
    }
    chunks_before(file, high).filter(move |chunk| chunk.is_keyframe && chunk.time <= time)
}
