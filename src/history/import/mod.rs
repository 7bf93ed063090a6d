//! Tells recordings, captures, debug bundles and agents' logs apart, and reads the last two.

mod agent_log;
mod archive;
mod bundle;
mod limit;

pub use self::agent_log::{AgentLogs, LogReport};
use self::archive::{Visit, each_in_folder, each_in_tar, unpacked};
use self::bundle::Bundle;
use crate::history::capture::{self, Capture};
use crate::history::import::limit::LARGEST_INPUT;
use crate::history::prelude::*;
use crate::history::recording::format;
use crate::history::recording::reader::Recording;

pub enum Past {
    Recorded(Recording),
    Captured(Capture),
}

/// Opens a recording, a capture, a debug bundle or agents' logs, by what it holds. Logs, a bundle's too, go into `logs`.
pub fn open(path: &Path, logs: &mut AgentLogs) -> io::Result<Option<Past>> {
    let named = |error: io::Error| io::Error::other(format!("{}: {error}", path.display()));
    identify(path, logs).map_err(named)
}

fn identify(path: &Path, logs: &mut AgentLogs) -> io::Result<Option<Past>> {
    if path.is_dir() {
        return bundle_or_logs(|visit| each_in_folder(path, visit), logs);
    }
    let (mut start, mut content) = (Vec::new(), unpacked(File::open(path)?)?);
    content.by_ref().take(512).read_to_end(&mut start)?;
    let whole = io::Cursor::new(start.clone()).chain(content);
    if start.starts_with(format::MAGIC) {
        let mut file = File::open(path)?;
        if !format::is_recording(&file)? {
            file = tempfile::tempfile()?;
            io::copy(&mut whole.take(LARGEST_INPUT), &mut file)?;
        }
        Recording::of(file).map(|recording| Some(Past::Recorded(recording)))
    } else if start.starts_with(capture::format::MAGIC) {
        capture::format::read(whole).map(|capture| Some(Past::Captured(capture)))
    } else if start.get(257..262) == Some(b"ustar") {
        bundle_or_logs(|visit| each_in_tar(path, whole, visit), logs)
    } else if logs.read(path, whole)? {
        Ok(None)
    } else {
        let why = "this is not a recording, a capture, a `nomad operator debug` bundle or an agent's log: its first megabyte has no log line";
        Err(io::Error::other(why))
    }
}

/// Files that are neither part of a bundle nor a log are passed over.
fn bundle_or_logs(each_file: impl FnOnce(Visit) -> io::Result<()>, logs: &mut AgentLogs) -> io::Result<Option<Past>> {
    let (mut bundle, before) = (Bundle::default(), logs.lines());
    each_file(&mut |path, written, content| {
        let is_profile = path.extension().is_some_and(|extension| extension == "prof");
        if !bundle.add(path, written, content)? && !is_profile {
            logs.read(path, unpacked(content)?)?;
        }
        Ok(())
    })?;
    match bundle.into_capture()? {
        None if logs.lines() == before => Err(io::Error::other(
            "it holds no agent's log, and is not a `nomad operator debug` bundle: it has no cluster/agent-self.json",
        )),
        capture => Ok(capture.map(Past::Captured)),
    }
}
