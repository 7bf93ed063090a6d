//! Promote and fail a job's deployment.

use super::last_instance;
use crate::actions::planned_step::{PlannedStep, Progress};
use crate::actions::{ActionRunner, Refusal, Result, require};
use crate::api::nomad::Region;
use crate::api::writes;
use crate::model::{Deployment, DeploymentStatus, Key, SiteId};

async fn active(region: &Region, job: &Key) -> Result<Deployment> {
    region
        .latest_deployment(job)
        .await?
        .filter(Deployment::is_active)
        .ok_or_else(|| Refusal(format!("{job} has no deployment under way")))
}

/// A newer deployment is what follows a failed one that reverts.
fn verified(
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

pub async fn promote(runner: &ActionRunner, site: &SiteId, job: &Key) -> Result<PlannedStep> {
    let region = runner.region(site)?;
    let deployment = active(&region, job).await?;
    require!(deployment.awaits_promotion, "the deployment of {job} has no canaries to promote");
    require!(deployment.canaries_healthy, "not all canaries of {job} are healthy");
    let state = runner.read_health(site, &[job].into(), None).await?;
    let (canaries, older): (Vec<_>, Vec<_>) = state.serving(job).into_iter().partition(|each| each.canary);
    let impact = format!(
        "{} stay, and {} are replaced.",
        state.tally(&canaries, "canary allocation"),
        state.tally(&older, "older one")
    );
    let draft =
        PlannedStep::new(site, format!("promote version {} of {job}", deployment.job_version), &job.name, impact);
    Ok(verified(draft.sending(writes::promote(site, &deployment)), region, deployment, |now, newer| {
        !newer && !now.awaits_promotion
    }))
}

pub async fn fail(runner: &ActionRunner, site: &SiteId, job: &Key) -> Result<PlannedStep> {
    let region = runner.region(site)?;
    let deployment = active(&region, job).await?;
    let state = runner.read_health(site, &[job].into(), None).await?;
    let (canaries, staying): (Vec<_>, Vec<_>) = state.serving(job).into_iter().partition(|each| each.canary);
    let alone = canaries.iter().filter(|canary| !staying.iter().any(|other| other.group == canary.group));
    let then =
        if deployment.reverts { "the job reverts to its last stable version" } else { "the job stays on this version" };
    let impact =
        format!("The rollout and its canaries stop, and {then}. {} remain.", state.tally(&staying, "instance"));
    let draft = PlannedStep::new(
        site,
        format!("fail the deployment of version {} of {job}", deployment.job_version),
        &job.name,
        impact,
    );
    let draft =
        draft.sending(writes::fail(site, &deployment)).warning(alone.map(|canary| last_instance(job, &canary.group)));
    Ok(verified(draft, region, deployment, |now, newer| newer || now.status == DeploymentStatus::Failed))
}
