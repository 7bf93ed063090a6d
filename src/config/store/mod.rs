//! Small files on this machine. Those in the state directory describe a cluster, so only their owner may read them.

use std::fs::{DirBuilder, File};
use std::io;
use std::io::{Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::cluster::{Time, decode};

mod journal;
mod mutes;

pub use self::journal::{JournalFile, SharedItems};
pub use self::mutes::MuteFile;

/// Several times a system's whole bundle of CA certificates.
const LARGEST_TEXT: u64 = 4 << 20;

/// A config, token, certificate or other small file. The path may name a device or a pipe that never ends.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(LARGEST_TEXT + 1).read_to_end(&mut bytes)? as u64 > LARGEST_TEXT {
        return Err(io::Error::other("it is past the limit of 4 MiB"));
    }
    Ok(decode(&bytes))
}

pub fn make_directory(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)
}

/// With mode 0600, and in the same directory, so that it can be renamed.
pub fn partial_file_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let directory = path.parent().filter(|directory| !directory.as_os_str().is_empty()).unwrap_or(Path::new("."));
    make_directory(directory)?;
    tempfile::Builder::new().prefix(".nomadscope-").suffix(".partial").tempfile_in(directory)
}

/// Writes a new file in `saved/`, named after what it holds and when.
pub fn save(state: &Path, name: &str, extension: &str, at: Time, text: &str) -> io::Result<PathBuf> {
    let directory = state.join("saved");
    make_directory(&directory)?;
    let path = directory.join(format!("{name}-{}.{extension}", at.format("%Y%m%dT%H%M%S%.3fZ")));
    File::options().write(true).create_new(true).mode(0o600).open(&path)?.write_all(text.as_bytes())?;
    Ok(path)
}
