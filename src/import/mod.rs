//! Turns debug bundles and agent logs into inputs for the engine, and tells them from recordings.

pub mod agent_log;
pub mod bundle;
pub mod limit;

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

pub use self::agent_log::{AgentLogs, LogReport};
use self::limit::LARGEST_INPUT;
use crate::model::Tunings;
use crate::recording::format;
use crate::recording::reader::Recording;

/// Opens a recording, a debug bundle or an agent's log, by what it holds. Logs, a bundle's too, go into `logs`.
pub fn open(path: &Path, tunings: &Tunings, logs: &mut AgentLogs) -> io::Result<Option<Recording>> {
    let named = |error: io::Error| io::Error::other(format!("{}: {error}", path.display()));
    identify(path, tunings, logs).map_err(named)
}

pub fn identify(path: &Path, tunings: &Tunings, logs: &mut AgentLogs) -> io::Result<Option<Recording>> {
    if path.is_dir() {
        return bundle::Bundle::in_directory(path)?.play(tunings, logs).map(Some);
    }
    let (mut start, mut content) = (Vec::new(), unpacked(path)?);
    content.by_ref().take(512).read_to_end(&mut start)?;
    let whole = io::Cursor::new(start.clone()).chain(content);
    if start.starts_with(format::MAGIC) {
        let mut file = File::open(path)?;
        if !format::is_recording(&file)? {
            file = tempfile::tempfile()?;
            io::copy(&mut whole.take(LARGEST_INPUT), &mut file)?;
        }
        Recording::of(file).map(Some)
    } else if start.get(257..262) == Some(b"ustar") {
        bundle::Bundle::in_archive(whole)?.play(tunings, logs).map(Some)
    } else {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_log = logs.read(name.trim_end_matches(".gz").trim_end_matches(".log"), whole)?;
        is_log.then_some(None).ok_or_else(|| {
            io::Error::other("this is not a recording, a `nomad operator debug` bundle or a Nomad agent's log")
        })
    }
}

pub fn unpacked(path: &Path) -> io::Result<Box<dyn Read>> {
    let mut file = BufReader::new(File::open(path)?);
    let is_packed = file.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    Ok(if is_packed { Box::new(flate2::bufread::MultiGzDecoder::new(file)) } else { Box::new(file) })
}
