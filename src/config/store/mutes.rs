//! `mutes.json`, which every console of the user shares.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::cluster::{Mute, Text, Time, seconds};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Document {
    version: u32,
    #[serde(default)]
    mutes: Vec<Stored>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    finding: Text,
    until: Text,
    reason: Text,
    by: Text,
}

#[derive(Clone)]
pub struct MuteFile {
    directory: PathBuf,
    user: Text,
}

impl MuteFile {
    pub fn new(directory: &Path, user: Text) -> Self {
        Self { directory: directory.into(), user }
    }

    fn path(&self) -> PathBuf {
        self.directory.join("mutes.json")
    }

    pub fn read(&self) -> io::Result<Vec<Mute>> {
        let unreadable =
            |why: &dyn fmt::Display| io::Error::other(format!("{} cannot be read: {why}", self.path().display()));
        let text = match super::read_text(&self.path()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            read => read.map_err(|error| unreadable(&error))?,
        };
        let value: serde_json::Value = serde_json::from_str(&text).map_err(|error| unreadable(&error))?;
        if value["version"].as_u64() > Some(VERSION.into()) {
            return Err(unreadable(&"it is from a newer nomadscope"));
        }
        let mute = |Stored { finding, until, reason, by }| {
            let until = Time::parse(&until).ok_or_else(|| unreadable(&format!("{until:?} is not a time")))?;
            Ok(Mute { finding, until, reason, by })
        };
        serde_json::from_value::<Document>(value)
            .map_err(|error| unreadable(&error))?
            .mutes
            .into_iter()
            .map(mute)
            .collect()
    }

    /// A span of zero ends the mutes of these ids. Returns all that are in force. A file that cannot be read is left alone.
    pub fn set(&self, ids: &[Text], span: Duration, reason: &str, now: Time) -> io::Result<Vec<Mute>> {
        super::make_directory(&self.directory)?;
        let lock = File::open(&self.directory)?;
        lock.lock()?;
        let mut mutes = self.read()?;
        mutes.retain(|mute| !ids.contains(&mute.finding));
        let until = now + span.min(seconds(366 * 86_400));
        mutes.extend(ids.iter().collect::<BTreeSet<_>>().into_iter().map(|id| Mute {
            finding: id.clone(),
            until,
            reason: reason.into(),
            by: self.user.clone(),
        }));
        mutes.retain(|mute| now < mute.until);
        let stored = mutes.iter().cloned().map(|Mute { finding, until, reason, by }| Stored {
            finding,
            until: until.to_string().into(),
            reason,
            by,
        });
        let mut file = tempfile::NamedTempFile::new_in(&self.directory)?;
        writeln!(file, "{}", serde_json::to_string_pretty(&Document { version: VERSION, mutes: stored.collect() })?)?;
        file.as_file().sync_all()?;
        file.persist(self.path())?;
        Ok(mutes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::START;

    #[test]
    fn version_1_opens_and_a_newer_or_broken_file_is_left_alone() {
        let directory = tempfile::tempdir().unwrap();
        let file = MuteFile::new(directory.path(), "ops".into());
        std::fs::write(file.path(), include_str!("../../../tests/samples/mutes-v1.json")).unwrap();
        let sample =
            Mute { finding: "3fa2c1d9".into(), until: START + seconds(7200), reason: "INC-7".into(), by: "ops".into() };
        assert_eq!(file.set(&["0badcafe".into()], seconds(60), "noisy", START).unwrap()[0], sample);
        assert_eq!(file.set(&["0badcafe".into()], Duration::ZERO, "", START).unwrap(), [sample]);
        for (content, words) in [("{\"version\": 2, \"mutes\": {}}", "newer"), ("{\"version\": 1, \"mu", "EOF")] {
            std::fs::write(file.path(), content).unwrap();
            assert!(file.set(&["a".into()], seconds(1), "", START).unwrap_err().to_string().contains(words));
            assert_eq!(std::fs::read_to_string(file.path()).unwrap(), content);
        }
    }
}
