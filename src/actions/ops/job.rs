//! Scale, evaluate, stop and revert.

use std::collections::BTreeMap;

use super::{current_spec, last_instance, remaining, side_effects_of_scaling};
use crate::actions::planned_step::{PlannedStep, Progress};
use crate::actions::{ActionRunner, Refusal, Result, require};
use crate::api::nomad::Region;
use crate::api::writes;
use crate::model::{JobType, Key, SiteId, Text, counted, listed, seconds};

/// Nomad refuses to scale during one.
pub async fn require_no_deployment(region: &Region, job: &Key) -> Result<()> {
    require!(
        !region.latest_deployment(job).await?.is_some_and(|each| each.is_active()),
        "{job} has a deployment under way"
    );
    Ok(())
}

pub async fn scale(
    runner: &ActionRunner,
    site: &SiteId,
    job: &Key,
    group: Option<&Text>,
    count: u64,
) -> Result<PlannedStep> {
    let region = runner.region(site)?;
    let spec = current_spec(&region, job).await?;
    require!(
        spec.job.kind == JobType::Service && !spec.job.stopped,
        "only a service job that is not stopped is scaled here"
    );
    let chosen = group.map_or_else(|| spec.groups.first().filter(|_| spec.groups.len() == 1), |name| spec.group(name));
    let group = chosen.ok_or_else(|| {
        Refusal(format!("name one group of {job}: {}", listed(spec.groups.iter().map(|each| &each.name), 10)))
    })?;
    require!(group.count != count, "{job}.{} already has the count {count}", group.name);
    require_no_deployment(&region, job).await?;
    let title = format!("scale {job}.{} from {} to {count}", group.name, group.count);
    let change = if count > group.count { "placed" } else { "stopped" };
    let mut impact = format!(
        "{} are {change}, {count} remain, and the job gets a new version.{}",
        count.abs_diff(group.count),
        side_effects_of_scaling(&spec, group)
    );
    let planned = region.plan_new_version(job).await.unwrap_or_else(|failure| {
impact = format!("{impact} Nomad also replaces any allocation that no longer fits its node, which could not be checked: {failure}.");
BTreeMap::new()
});
    let unfit = planned.iter().filter(|(name, updates)| updates.replaces_any() && (count > 0 || **name != group.name));
    let unfit = unfit.map(|(name, _)| {
        format!(
            "Nomad also replaces allocations of {job}.{name} that no longer fit their nodes or run an older version."
        )
    });
    Ok(PlannedStep::new(site, title, &job.name, impact)
        .sending(writes::scale(site, &spec, &group.name, count))
        .warning((count == 0).then(|| last_instance(job, &group.name)))
        .warning(unfit)
        .taking_up_to(seconds(120))
        .verified_by((region, job.clone(), group.name.clone()), move |(region, job, group), _| async move {
            let running = region
                .job_allocations(&job)
                .await?
                .rows
                .iter()
                .filter(|each| each.group == group && each.is_running())
                .count();
            let is_set = current_spec(&region, &job).await?.group(&group).is_some_and(|group| group.count == count);
            Ok(Progress::when(
                is_set && running as u64 == count,
                format!("{running} of {count} run; their checks are not awaited"),
            ))
        }))
}

pub async fn evaluate(runner: &ActionRunner, site: &SiteId, job: &Key) -> Result<PlannedStep> {
    let region = runner.region(site)?;
    let spec = current_spec(&region, job).await?;
    require!(!spec.job.is_parent, "{job} only launches other jobs, and is not scheduled itself");
    let impact = "The scheduler places what is missing, and carries on any rollout that had stalled.".into();
    Ok(PlannedStep::new(site, format!("evaluate {job}"), &job.name, impact)
        .sending(writes::evaluate(site, job))
        .resting_on(spec.job.spec_index)
        .verified_by(region, |region, reply| async move {
            let id = reply["EvalID"].as_str().ok_or_else(|| Refusal("the reply named no evaluation".into()))?;
            let evaluation = region.evaluation(id).await?.unwrap_or_default();
            Ok(Progress::when(
                evaluation.is_finished(),
                format!("evaluation {} is {}", evaluation.id.short(), evaluation.status),
            ))
        }))
}

pub async fn stop(runner: &ActionRunner, site: &SiteId, job: &Key) -> Result<PlannedStep> {
    let region = runner.region(site)?;
    let spec = current_spec(&region, job).await?;
    require!(!spec.job.stopped, "{job} is already stopped");
    let allocations = region.job_allocations(job).await?.rows;
    let (_, warnings) = remaining(runner, site, &allocations).await?;
    let running = counted(allocations.iter().filter(|each| each.is_running()).count(), "running allocation");
    Ok(PlannedStep::new(
        site,
        format!("stop {job}"),
        &job.name,
        format!("All of its {running} stop. The job is kept, and can be reverted."),
    )
    .sending(writes::stop(site, job))
    .warning(warnings)
    .resting_on(spec.job.spec_index)
    .taking_up_to(seconds(120))
    .verified_by((region, job.clone()), |(region, job), _| async move {
        let running = region.job_allocations(&job).await?.rows.iter().filter(|each| each.is_running()).count();
        let stopped = current_spec(&region, &job).await?.job.stopped;
        Ok(Progress::when(stopped && running == 0, format!("{running} still run")))
    }))
}

pub async fn revert(runner: &ActionRunner, site: &SiteId, job: &Key, version: u64) -> Result<PlannedStep> {
    let region = runner.region(site)?;
    let spec = current_spec(&region, job).await?;
    let mut earlier = region.job_versions(job).await?;
    earlier.retain(|each| each.version != spec.version);
    let kept = if earlier.is_empty() { "none".into() } else { listed(earlier.iter().map(|each| each.version), 10) };
    let old = earlier.iter().find(|each| each.version == version);
    let old = old.ok_or_else(|| Refusal(format!("{job} has no earlier version {version}; Nomad keeps {kept}")))?;
    let state = runner.read_health(site, &[job].into(), None).await?;
    let healthy = state.serving(job);
    let is_emptied = |group: &&crate::model::Group| {
        let count = healthy.iter().filter(|each| each.group == group.name).count();
        // One that runs that version already is updated in place.
        let is_replaced = healthy.iter().any(|each| each.group == group.name && each.job_version != Some(version));
        (count == 1 && is_replaced)
            || (count > 0 && (old.job.stopped || old.group(&group.name).is_none_or(|then| then.count == 0)))
    };
    let impact = format!(
        "The version of {} is rolled out over {}, by the job's own update rules.",
        old.job.submitted,
        state.tally(&healthy, "instance")
    );
    Ok(PlannedStep::new(site, format!("revert {job} from version {} to {version}", spec.version), &job.name, impact)
        .sending(writes::revert(site, &spec, version))
        .warning(spec.groups.iter().filter(is_emptied).map(|group| last_instance(job, &group.name)))
        .verified_by((region, job.clone(), spec.version), |(region, job, before), _| async move {
            let current = current_spec(&region, &job).await?.version;
            Ok(Progress::when(current > before, format!("the job is at version {current}; its rollout is not awaited")))
        }))
}
