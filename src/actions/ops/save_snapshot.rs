//! Saves a Raft snapshot. `snapshot save` has its own command line.

use crate::actions::intent::Kind;
use crate::actions::ops::prelude::*;
use crate::actions::snapshot::{Sidecar, keys_are_files};

pub static DEFINITION: Definition = Definition::DEFAULTS;

#[derive(Clone, Debug)]
pub struct SaveSnapshot {
    pub path: PathBuf,
    pub stale: bool,
}

#[async_trait]
impl Action for SaveSnapshot {
    fn permission(&self) -> Permission<'_> {
        Permission::SnapshotSave
    }

    /// A snapshot is for when the region is broken, so it makes its own checks.
    fn needs(&self, _: Provider) -> &'static [Source] {
        &[]
    }

    fn kind(&self) -> Kind {
        Kind::Save
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let site = &intent.site;
        let (path, stale) = (self.path.as_path(), self.stale);
        for path in [path, &Sidecar::path(path)] {
            require!(path.symlink_metadata().is_err(), "{} exists, and is never overwritten", path.display());
        }
        if !stale {
            let leader = runner.connections.transport(site)?.leadership(&site.name).await?.leader;
            require!(leader.is_some(), "{site} has no leader; --stale saves what one server holds");
        }
        let lacks_keys = keys_are_files(site, &runner.connections.transport(site)?.members().await.unwrap_or_default());
        let secrets = if lacks_keys { "tokens" } else { "tokens and keys" };
        let impact = format!("Nothing changes in the cluster. The file holds its {secrets}, and only you can read it.");
        let keys = lacks_keys.then(|| {
        "Before Nomad 1.9 a snapshot holds no encryption keys. To restore it on new servers, also copy a server's keystore directory.".to_owned()
    });
        let behind = stale.then(|| format!("This is a stale read: the server of {site} may be behind."));
        Ok(PlannedStep::new(site, format!("save a snapshot of {site}"), &site.name, impact)
            .saving(path.into(), stale)
            .warning(behind)
            .warning(keys))
    }
}
