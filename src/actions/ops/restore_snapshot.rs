//! Restores a Raft snapshot. The servers would accept another region's without a warning.

use std::path::Path;

use crate::actions::ops::prelude::*;
use crate::actions::snapshot::{Contents, Sidecar, keys_are_files, verify};
use crate::client::guard::Body;

pub static DEFINITION: Definition = Definition::DEFAULTS;

#[derive(Clone, Debug)]
pub struct RestoreSnapshot {
    pub path: PathBuf,
    pub backup: PathBuf,
    pub rebuilt: bool,
}

#[async_trait]
impl Action for RestoreSnapshot {
    fn permission(&self) -> Permission<'_> {
        Permission::Management
    }

    /// A snapshot is for when the region is broken, so it makes its own checks.
    fn needs(&self, _: Provider) -> &'static [Source] {
        &[]
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let site = &intent.site;
        let (path, backup, rebuilt) = (self.path.as_path(), self.backup.as_path(), self.rebuilt);
        let file = path.to_owned();
        let (contents, sidecar) =
            tokio::task::spawn_blocking(move || verify(&file)).await.map_err(|error| Refusal(error.to_string()))??;
        let transport = runner.connections.transport(site)?;
        let mut members = transport.members().await?;
        if members.iter().all(|member| member.site != site.name) {
            // A Consul client knows the servers of no other datacenter.
            let peers = transport.autopilot(&site.name).await?;
            members.extend(peers.into_iter().map(|peer| Member {
                site: site.name.clone(),
                id: peer.id,
                ..Member::default()
            }));
        }
        let is_same_raft = require_own(site, &contents, sidecar.as_ref(), &members)?;
        require!(
            is_same_raft || rebuilt,
            "none of the snapshot's servers is in {site}, so it is another cluster's; if {site} was rebuilt from nothing, add --rebuilt"
        );
        require!(
            transport.leadership(&site.name).await?.leader.is_some(),
            "{site} has no leader, and only a leader can restore"
        );

        let (before, taken_at) = (marker(runner, site).await?, contents.index);
        let mut impact =
            format!("The whole state of {site} becomes that of index {taken_at}. The present state is saved first.");
        let mut warnings = Vec::new();
        if site.provider == Provider::Nomad {
            let mut newer = runner.region(site)?.in_all_namespaces().jobs().await?.rows;
            newer.retain(|job| !job.is_dead() && (job.spec_index > taken_at || !is_same_raft));
            impact =
                format!("{impact} Changed since then, and so rolled back or stopped: {}.", counted(newer.len(), "job"));
            warnings.extend(
                (!newer.is_empty())
                    .then(|| format!("This rolls back or stops {}.", listed(newer.iter().map(|job| &job.key), 10))),
            );
        }
        warnings.extend(
            sidecar.as_ref().filter(|sidecar| sidecar.stale).map(|_| "The snapshot was a stale read.".to_owned()),
        );
        let lacks_keys = keys_are_files(site, &members);
        warnings.extend((lacks_keys && !is_same_raft).then(|| {
        "The snapshot holds no encryption keys. Unless the servers have the old ones in their keystore directory, they can then read no variable and place no allocation.".to_owned()
    }));
        let origin = sidecar.map_or("no sidecar".into(), |sidecar| sidecar.origin());
        Ok(PlannedStep::new(site, format!("restore {} ({origin}) into {site}", path.display()), &site.name, impact)
        .saving(backup.into(), false)
        .sending(request(site, path, &contents.sha256))
        .warning(warnings)
        .taking_up_to(seconds(60))
        .verified_by((runner.clone(), site.clone(), backup.to_owned()), move |(runner, site, backup), _| async move {
            let now = marker(&runner, &site).await?;
            // Where nothing had changed since the snapshot, the index has nowhere to go.
            let restored = now != before || (is_same_raft && before <= taken_at);
            if restored && lacks_keys && let Some(failure) = runner.region(&site)?.keyring_failure().await {
                return Ok(Progress::Failed(format!(
                    "the state is restored, but the servers lack its keys ({failure}); copy the old keystore directory to each and restart it, or restore {}",
                    backup.display()
                )));
            }
            Ok(Progress::when(
                restored,
                format!("the index of its data was {before} and is {now}; the state before is in {}", backup.display()),
            ))
        }))
    }
}

/// The index at which Nomad's jobs or Consul's keys last changed. A restore sets it back to the snapshot's.
async fn marker(runner: &ActionRunner, site: &SiteId) -> Result<u64> {
    Ok(match site.provider {
        Provider::Nomad => runner.region(site)?.jobs_index().await?,
        Provider::Consul => runner.connections.datacenter(site)?.keys_index().await?,
    })
}

/// Refuses a snapshot that is known to be another site's. Returns whether any of its servers is still in this one.
fn require_own(site: &SiteId, contents: &Contents, sidecar: Option<&Sidecar>, members: &[Member]) -> Result<bool> {
    let mut shared: BTreeMap<&Text, usize> = BTreeMap::new();
    for member in members.iter().filter(|member| contents.server_ids.contains(&member.id)) {
        *shared.entry(&member.site).or_default() += 1;
    }
    let own = shared.remove(&site.name).unwrap_or(0);
    if let Some(sidecar) = sidecar {
        // The same servers under another cluster name are the same cluster, reached without its config.
        let is_ours = sidecar.provider == site.provider.program()
            && sidecar.region == site.name
            && (sidecar.cluster == site.cluster || own > 0);
        require!(
            is_ours,
            "the snapshot is of {}, not of {site} in cluster {}; --cluster and --region choose where to restore",
            sidecar.origin(),
            site.cluster
        );
    }
    // A server that was moved shows in two regions, so the count decides.
    let other = shared.iter().find(|(_, count)| **count > own || (**count == own && sidecar.is_none()));
    require!(
        other.is_none(),
        "the snapshot's servers are those of {}, not of {site}",
        other.map_or("", |(name, _)| name)
    );
    Ok(own > 0)
}

fn request(site: &SiteId, file: &Path, sha256: &str) -> Write {
    let path = crate::client::api::snapshot::path(site.provider).split('/').collect::<Vec<_>>();
    Write {
        body: Body::File(file.into(), sha256.into()),
        time_limit: seconds(600),
        ..writes::put(site, &path, None, Value::Null)
    }
}
