//! A recording is a run of chunks, each of which can be found, checked and read by itself.

use std::io::BufWriter;

use flate2::bufread::GzDecoder;
use rayon::prelude::*;

use super::entry::Entry;
use super::file::RecordingFile;
use super::v1;
use crate::history::prelude::*;

pub const MAGIC: &[u8; 6] = b"NMDSCP";
const VERSION: u16 = 3;
const LONGEST_HEADER: u64 = 21;
/// Packed or unpacked. A keyframe of 50,000 allocations unpacks to about 30 MB.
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
    /// It holds nothing but a keyframe, which only repeats what the chunk before it leads to.
    pub is_repetition: bool,
    pub version: u16,
    start: u64,
    length: u32,
}

pub fn encode(mut entries: Vec<Entry>, time: Time) -> io::Result<Vec<u8>> {
    let kind = [match entries.first() {
        Some(Entry::Keyframe { seamless, .. }) => 1 + u8::from(*seamless),
        _ => 0,
    }];
    let rows = v1::rows::take(&mut entries).map_err(io::Error::other)?;
    let lines = packed(|packer| {
        entries.into_iter().filter_map(v1::Line::store).try_for_each(|line| {
            serde_json::to_writer(&mut *packer, &line)?;
            packer.write_all(b"\n")
        })
    })?;
    let rows = rows.map(|rows| packed(|packer| packer.write_all(&rows))).transpose()?.unwrap_or_default();
    let body = [&u32::try_from(lines.len()).map_err(io::Error::other)?.to_be_bytes()[..], &lines, &rows].concat();
    let length = u32::try_from(body.len()).map_err(io::Error::other)?;
    Ok([&MAGIC[..], &VERSION.to_be_bytes(), &kind, &time.millis().to_be_bytes(), &length.to_be_bytes(), &body].concat())
}

fn packed(write: impl FnOnce(&mut BufWriter<zstd::Encoder<Vec<u8>>>) -> io::Result<()>) -> io::Result<Vec<u8>> {
    let mut encoder = zstd::Encoder::new(Vec::new(), zstd::DEFAULT_COMPRESSION_LEVEL)?;
    encoder.include_checksum(true)?;
    let mut packer = BufWriter::new(encoder);
    write(&mut packer)?;
    packer.into_inner().map_err(io::IntoInnerError::into_error)?.finish()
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
        let version = u16::from_be_bytes(*version);
        let (kind, rest) = match (version, rest) {
            (1, _) => (0, rest),
            (2..=VERSION, [kind, rest @ ..]) => (*kind, rest),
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
            Some(Self {
                time,
                offset,
                is_keyframe: matches!(kind, 1 | 2),
                is_repetition: kind == 2,
                version,
                start,
                length: u32::from_be_bytes(*length),
            })
        });
        Ok(chunk.filter(|chunk| chunk.length <= LARGEST_CHUNK && chunk.end() <= file.size()))
    }

    pub fn end(self) -> u64 {
        self.start + u64::from(self.length)
    }

    pub fn body(self, file: &dyn RecordingFile) -> Option<Vec<u8>> {
        file.window(self.start, self.length.into()).ok()
    }

    /// `None` if the body fails a checksum, which is as if it had never been written.
    pub fn decode(self, body: &[u8]) -> Option<Vec<Entry>> {
        if self.version < 3 {
            return lines(unpacked(GzDecoder::new(body))?);
        }
        let (length, frames) = body.split_first_chunk()?;
        let (json, rows) = frames.split_at_checked(usize::try_from(u32::from_be_bytes(*length)).ok()?)?;
        let frame = |packed| unpacked(zstd::Decoder::with_buffer(packed).ok()?);
        // The rows are unpacked on the thread that applies them, whose allocator can then use their room again.
        let mut entries = None;
        let rows = rayon::in_place_scope(|scope| {
            scope.spawn(|_| entries = frame(json).and_then(lines));
            if rows.is_empty() {
                Some(v1::rows::Rows::default())
            } else {
                v1::rows::unpack(&frame(rows)?, self.is_keyframe)
            }
        });
        let mut entries = entries?;
        rows?.put_back(&mut entries)?;
        Some(entries)
    }
}

fn unpacked(decoder: impl Read) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    decoder.take(LARGEST_CHUNK.into()).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

fn lines(bytes: Vec<u8>) -> Option<Vec<Entry>> {
    let text = String::from_utf8(bytes).ok()?;
    let loaded = text.par_lines().map(|line| serde_json::from_str(line).ok().map(v1::Line::load));
    Some(loaded.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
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
