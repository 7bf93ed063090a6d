//! What the actions on a job and on its deployment share.

use super::planned_step::{PlannedStep, Progress};
use crate::actions::prelude::*;
use crate::client::api::nomad::History;
use crate::diagnosis::placement::prediction::Deploy;

pub async fn current_spec(region: &Region, job: &Key) -> Result<Spec> {
    region.job(job).await?.rows.pop().ok_or_else(|| Refusal(format!("there is no job {job}")))
}

/// A rollout of `spec`, which copies a version in `history`, as the job's version number `version`.
pub fn deploy(history: &History, spec: Spec, version: u64) -> Deploy {
    let pairs = spec.groups.iter().flat_map(|group| history.0.iter().map(|from| (group.name.clone(), from.number)));
    let in_place = pairs.filter(|(group, from)| history.updates_in_place(*from, spec.version, group)).collect();
    Deploy { spec: Arc::new(spec), version, in_place }
}

/// Before Nomad 1.10, the servers may want the submitter's Vault token for a job that uses Vault.
pub async fn vault_refusal(region: &Region, history: &History, spec: &Spec) -> Option<Failure> {
    let uses_vault = spec.groups.iter().any(|group| group.dependencies.contains(&Dependency::Vault));
    let failure = region.plan(&spec.job.key, history.job(spec.version).filter(|_| uses_vault)?).await.err()?;
    (failure.kind == FailureKind::Rejected).then_some(failure)
}

pub async fn require_accepted(region: &Region, history: &History, spec: &Spec) -> Result<()> {
    let Some(why) = vault_refusal(region, history, spec).await else { return Ok(()) };
    Err(Refusal(format!(
        "Nomad does not accept version {} from this console, which sends no Vault token; use `nomad job revert` with VAULT_TOKEN set ({why})",
        spec.version
    )))
}

/// What becomes of the files of an allocation of this group when it is replaced. `job` is as Nomad stores it.
pub fn fate_of_local_files(job: &Value, group: &str) -> &'static str {
    let groups = job["TaskGroups"].as_array().into_iter().flatten();
    let disk = groups.filter(|each| each["Name"] == group).map(|each| &each["EphemeralDisk"]).next();
    match disk.map(|disk| (disk["Migrate"] == true, disk["Sticky"] == true)) {
        Some((true, _)) => {
            "Nomad tries to move local/ and alloc/data to the replacement, and other local files are lost"
        }
        Some((_, true)) => {
            "local/ and alloc/data are kept only if the replacement gets the same node, and other local files are lost"
        }
        _ => "its local files are lost",
    }
}

/// What scaling does besides changing a count.
pub fn side_effects_of_scaling(spec: &Spec, group: &Group) -> String {
    let tag = spec.version_tag.as_ref().map(|tag| format!(" The version tag {tag} is copied to the new version."));
    let cooldown = group.is_autoscaled.then_some(" The autoscaler's cooldown for this group starts again.");
    tag.unwrap_or_default() + cooldown.unwrap_or_default()
}

/// Nomad refuses to scale during one.
pub async fn require_no_deployment(region: &Region, job: &Key) -> Result<()> {
    require!(
        !region.latest_deployment(job).await?.is_some_and(|each| each.is_active()),
        "{job} has a deployment under way"
    );
    Ok(())
}

pub async fn active_deployment(region: &Region, job: &Key) -> Result<Deployment> {
    region
        .latest_deployment(job)
        .await?
        .filter(Deployment::is_active)
        .ok_or_else(|| Refusal(format!("{job} has no deployment under way")))
}

/// A newer deployment is what follows a failed one that reverts.
pub fn verified_by_deployment(
    draft: PlannedStep,
    region: Region,
    deployment: Deployment,
    has_happened: fn(&Deployment, bool) -> bool,
) -> PlannedStep {
    draft.verified_by((region, deployment), move |(region, old), _| async move {
        let latest = region.latest_deployment(&old.job).await?.unwrap_or_default();
        Ok(Progress::when(
            has_happened(&latest, latest.id != old.id),
            format!("deployment {}: {}", latest.id.short(), latest.description),
        ))
    })
}

/// As `act` takes it, whatever other namespaces hold.
pub fn job_argument(job: &Key) -> String {
    format!("{}/{}", job.namespace, job.name)
}

impl ActionRunner {
    /// As the leader has it, which the session may not have seen yet. 0 for anything but a job.
    pub async fn current_version(&self, site: &SiteId, object: &ObjectRef) -> Result<u64> {
        let ObjectRef::Job(job) = object else { return Ok(0) };
        Ok(current_spec(&self.region(site)?, job).await?.version)
    }
}
