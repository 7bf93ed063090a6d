//! Raft snapshots of Nomad and Consul: save, verify and restore.

mod archive;
mod save;
mod sidecar;

use std::path::{Path, PathBuf};

pub use self::archive::Contents;
pub(super) use self::save::save;
pub use self::sidecar::Sidecar;
use super::{ActionRunner, Refusal, Result, require};
use crate::cluster::{Member, Provider, Release, SiteId, Time};

/// Checks the file's inner checksums, and that its sidecar, if it has one, is its own. Needs no cluster.
pub fn verify(path: &Path) -> Result<(Contents, Option<Sidecar>)> {
    let contents = archive::read(path)
        .map_err(|problem| Refusal(format!("{} is not a complete snapshot: {problem}", path.display())))?;
    let sidecar = Sidecar::read(path)?;
    let is_own = sidecar.as_ref().is_none_or(|sidecar| sidecar.sha256 == contents.sha256);
    require!(is_own, "{} describes another file than {}", Sidecar::path(path).display(), path.display());
    Ok((contents, sidecar))
}

/// Names come from the cluster, so they are kept from steering the path.
pub fn file_name(site: &SiteId, at: Time) -> String {
    let plain = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    format!(
        "{}-{}-{}-{}.snap",
        plain(&site.cluster),
        site.provider.program(),
        plain(&site.name),
        at.format("%Y%m%dT%H%M%S%.3fZ")
    )
}

impl ActionRunner {
    /// For a snapshot that the user gave no name.
    pub fn snapshot_path(&self, site: &SiteId) -> PathBuf {
        self.snapshot_directory.join(file_name(site, (self.clock)()))
    }
}

/// From 1.4 to 1.8, Nomad keeps the keys for variables and identities beside Raft, where no snapshot has them.
pub fn keys_are_files(site: &SiteId, members: &[Member]) -> bool {
    let mut releases =
        members.iter().filter(|each| each.site == site.name).filter_map(|each| Release::parse(&each.version));
    site.provider == Provider::Nomad
        && releases.any(|release| (Release([1, 4, 0])..Release([1, 9, 0])).contains(&release))
}
