//! Files in the state directory. They describe a cluster, so only their owner may read them.

use std::fs::{DirBuilder, File};
use std::io;
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::model::Time;

mod mutes;

pub use self::mutes::MuteFile;
pub fn make_directory(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)
}

/// Writes a new file in `saved/`, named after what it holds and when.
pub fn save(state: &Path, name: &str, extension: &str, at: Time, text: &str) -> io::Result<PathBuf> {
    let directory = state.join("saved");
    make_directory(&directory)?;
    let path = directory.join(format!("{name}-{}.{extension}", at.format("%Y%m%dT%H%M%S%.3fZ")));
    File::options().write(true).create_new(true).mode(0o600).open(&path)?.write_all(text.as_bytes())?;
    Ok(path)
}
