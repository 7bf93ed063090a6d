//! Where recordings go, and how much of them is kept.

use std::fmt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::time::SystemTime;

use crate::history::prelude::*;

const SUBDIRECTORY: &str = "recordings";
const DIRECTORY_BYTES: u64 = 512 << 20;
const DIRECTORY_AGE: Duration = Duration::from_hours(7 * 24);
const SEGMENT: (u64, Duration) = (64 << 20, Duration::from_hours(6));
const NAMED_FILE_BYTES: u64 = 256 << 20;

pub enum Destination {
    /// A directory that every console shares. Each writes files of its own.
    Directory(PathBuf),
    /// One file. When it is full it becomes `FILE.1`.
    File(PathBuf),
    /// A file with no name, for a session that is played faster than time.
    Temporary,
}

impl Destination {
    pub fn in_state_directory(state: &Path) -> Self {
        Self::Directory(state.join(SUBDIRECTORY))
    }

    /// Newest first.
    pub fn all_in_state_directory(state: &Path) -> Vec<PathBuf> {
        recordings(&state.join(SUBDIRECTORY)).into_iter().map(|(_, _, path)| path).collect()
    }

    pub fn is_full(&self, bytes: u64, age: Duration) -> bool {
        match self {
            Self::Directory(_) => bytes > SEGMENT.0 || age > SEGMENT.1,
            Self::File(_) => bytes > NAMED_FILE_BYTES,
            Self::Temporary => false,
        }
    }

    /// The file stays locked while it is written, so that no other console writes or prunes it.
    pub fn open(&self, now: Time) -> io::Result<File> {
        let path = match self {
            Self::Directory(directory) => {
                crate::config::store::make_directory(directory)?;
                prune(directory);
                directory.join(format!("{}-{:04x}.rec", now.format("%Y%m%dT%H%M%SZ"), fastrand::u16(..)))
            }
            Self::File(path) => path.clone(),
            Self::Temporary => return tempfile::tempfile(),
        };
        let refuse = |why: &dyn fmt::Display| io::Error::other(format!("cannot record to {}: {why}", path.display()));
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&path)
            .map_err(|error| refuse(&error))?;
        if matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock)) {
            return Err(refuse(&"another console is recording to it"));
        }
        let facts = file.metadata()?;
        if facts.len() > 0 && !super::format::is_recording(&file)? {
            return Err(refuse(&"it exists, and is not a recording"));
        }
        super::format::Chunk::at(&file, 0).map_err(|error| refuse(&error))?;
        if facts.len() > NAMED_FILE_BYTES {
            std::fs::rename(&path, path.with_added_extension("1"))?;
            return self.open(now);
        }
        if facts.is_file() {
            file.set_permissions(std::fs::Permissions::from_mode(0o600))?;
        }
        Ok(file)
    }
}

/// When each was last written, and its size. Newest first.
fn recordings(directory: &Path) -> Vec<(SystemTime, u64, PathBuf)> {
    let paths = std::fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    let described = |path: PathBuf| {
        let facts = path.metadata().ok()?;
        Some((facts.modified().ok()?, facts.len(), path))
    };
    let mut found: Vec<_> =
        paths.filter(|path| path.extension() == Some("rec".as_ref())).filter_map(described).collect();
    found.sort_by(|a, b| b.cmp(a));
    found
}

fn prune(directory: &Path) {
    let mut total = SEGMENT.0;
    for (written, size, path) in recordings(directory) {
        total += size;
        let is_surplus = total > DIRECTORY_BYTES || written.elapsed().is_ok_and(|age| age > DIRECTORY_AGE);
        if is_surplus && File::open(&path).is_ok_and(|file| file.try_lock().is_ok()) {
            let _ = std::fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_old_and_the_surplus_go_but_not_what_another_console_writes() {
        let directory = tempfile::tempdir().unwrap();
        let make = |name: &str, megabytes: u64, hours: u64| {
            let file = File::create(directory.path().join(name)).unwrap();
            file.set_len(megabytes << 20).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_hours(hours)).unwrap();
            file
        };
        let _files =
            [make("new.rec", 300, 1), make("surplus.rec", 300, 2), make("old.rec", 0, 200), make("notes.txt", 0, 200)];
        let busy = make("busy.rec", 300, 3);
        busy.lock().unwrap();
        prune(directory.path());
        let left = ["new.rec", "surplus.rec", "old.rec", "notes.txt", "busy.rec"]
            .map(|name| directory.path().join(name).exists());
        assert_eq!(left, [true, false, false, true, true]);
    }
}
