//! `FILE.json` beside a snapshot: where and when it was taken, which the file itself does not say.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::actions::prelude::*;
use crate::config::store::read_text;

pub const VERSION: u32 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sidecar {
    pub version: u32,
    pub cluster: Text,
    pub provider: Text,
    pub region: Text,
    pub index: u64,
    pub saved_at: Text,
    /// Taken from a server that may have been behind.
    pub stale: bool,
    pub sha256: String,
}

impl Sidecar {
    pub fn path(snapshot: &Path) -> PathBuf {
        snapshot.with_added_extension("json")
    }

    pub(super) fn read(snapshot: &Path) -> Result<Option<Self>> {
        let path = Self::path(snapshot);
        let unreadable = |error: &dyn std::fmt::Display| Refusal(format!("{} cannot be read: {error}", path.display()));
        let text = match read_text(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|error| unreadable(&error))?,
        };
        let sidecar: Self = serde_json::from_str(&text).map_err(|error| unreadable(&error))?;
        require!(
            sidecar.version <= VERSION,
            "{} is of version {}, which needs a newer nomadscope",
            path.display(),
            sidecar.version
        );
        Ok(Some(sidecar))
    }

    pub fn origin(&self) -> String {
        let stale = if self.stale { ", a STALE read" } else { "" };
        format!("{} {} of cluster {}, saved {}{stale}", self.provider, self.region, self.cluster, self.saved_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_released_version_opens() {
        let sidecar =
            Sidecar::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/sidecar-v1")).unwrap().unwrap();
        assert_eq!(
            (sidecar.origin().as_str(), sidecar.index),
            ("nomad east of cluster prod, saved 2026-01-05T17:02:10Z, a STALE read", 4711)
        );
    }
}
