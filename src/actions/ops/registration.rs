//! Put a registration back, or remove one so that it stays gone.

use super::job::require_no_deployment;
use super::{current_spec, side_effects_of_scaling};
use crate::actions::planned_step::{PlannedStep, Progress};
use crate::actions::{ActionRunner, Refusal, Result, require};
use crate::api::nomad::PlannedUpdates;
use crate::api::writes;
use crate::model::{Allocation, Health, JobType, Key, Registration, SiteId, Text, counted};

/// Scales a group to the count that it has. The in-place update makes every client register again.
pub async fn reregister(runner: &ActionRunner, site: &SiteId, job: &Key, id: &Text) -> Result<PlannedStep> {
    let region = runner.region(site)?;
    let spec = current_spec(&region, job).await?;
    require!(
        spec.job.kind == JobType::Service && !spec.job.stopped,
        "only a running service job can be scaled to its own count"
    );
    require_no_deployment(&region, job).await?;
    let mut live = region.job_allocations(job).await?.rows;
    live.retain(Allocation::is_wanted);
    require!(
        live.iter().all(|each| each.job_version == Some(spec.version)),
        "a new version would push on the stalled rollout of {job}"
    );
    let at_count = spec
        .groups
        .iter()
        .all(|group| live.iter().filter(|each| each.group == group.name).count() as u64 == group.count);
    require!(at_count, "{job} does not run at its count, so scaling would also place or stop allocations");
    let nodes = region.nodes().await?.rows;
    let is_settled = |id: &Text| nodes.iter().any(|node| node.id == *id && node.is_ready() && !node.draining);
    require!(
        live.iter().all(|each| is_settled(&each.node)),
        "a node of {job} is down or draining, so an update could move allocations"
    );
    let group = live.iter().find(|each| each.id == *id).and_then(|allocation| spec.group(&allocation.group));
    let group = group.ok_or_else(|| Refusal(format!("{} no longer runs", id.short())))?;
    let unpredictable =
        |failure| Refusal(format!("whether that would replace allocations cannot be predicted: {failure}"));
    let planned = region.plan_new_version(job).await.map_err(unpredictable)?;
    let in_place = planned.values().map(|updates| updates.in_place_update).fold(0, u64::saturating_add);
    require!(
        !planned.values().any(PlannedUpdates::replaces_any),
        "a new version of {job} would replace allocations that no longer fit their nodes"
    );
    require!(
        in_place == live.len() as u64,
        "Nomad's plan does not show that every allocation of {job} would be updated in place"
    );
    let impact = format!(
        "No task restarts: Nomad's plan updates all {} in place. Scaling to the same count makes job version {} and a deployment.{}",
        counted(live.len(), "allocation"),
        spec.version.saturating_add(1),
        side_effects_of_scaling(&spec, group)
    );
    Ok(PlannedStep::new(site, format!("register the services of {job} again"), &job.name, impact)
        .sending(writes::scale(site, &spec, &group.name, group.count))
        .verified_by((region, id.clone(), spec.version), |(region, id, before), _| async move {
            let allocation = region.allocation(&id).await?.0.rows.pop().unwrap_or_default();
            let updated = allocation.is_serving() && allocation.job_version > Some(before);
            Ok(Progress::when(
                updated,
                format!("{} {} the new version", id.short(), if updated { "runs" } else { "does not yet run" }),
            ))
        }))
}

fn removal<'a>(
    site: &SiteId,
    entry: &Registration,
    all: impl Iterator<Item = &'a Registration>,
    how: &str,
) -> PlannedStep {
    let is_usable = |each: &Registration| each.port != 0 && each.health <= Health::Warning;
    let left =
        all.filter(|each| each.service == entry.service && !each.is_same_entry(entry) && is_usable(each)).count();
    let impact = format!("{how} {} is left with {}.", entry.service, counted(left, "other usable instance"));
    let last =
        (left == 0 && is_usable(entry)).then(|| format!("This is the last instance that {} lists.", entry.service));
    let draft =
        PlannedStep::new(site, format!("remove {} at {}", entry.id, entry.endpoint()), &entry.service.name, impact);
    draft.warning(last).resting_on(entry.modify_index)
}

fn gone(is_gone: bool) -> Progress {
    Progress::when(is_gone, if is_gone { "the entry is gone" } else { "the entry is listed" }.into())
}

/// From Nomad's registry.
pub async fn delete(runner: &ActionRunner, site: &SiteId, service: &Key, id: &Text) -> Result<PlannedStep> {
    let region = runner.region(site)?;
    let all = region.service(service).await?.rows;
    let entry =
        all.iter().find(|entry| entry.id == *id).ok_or_else(|| Refusal(format!("{service} no longer lists {id}")))?;
    Ok(removal(site, entry, all.iter(), "No task is touched.")
        .sending(writes::delete_registration(site, entry))
        .verified_by((region, service.clone(), id.clone()), |(region, service, id), _| async move {
            Ok(gone(region.service(&service).await?.rows.iter().all(|entry| entry.id != id)))
        }))
}

/// From Consul: at the agent that owns it, which would otherwise put it back.
pub async fn deregister(runner: &ActionRunner, site: &SiteId, node: &Text, id: &Text) -> Result<PlannedStep> {
    require!(!id.is_empty(), "the entry has no id, and a removal without one would delete its whole node");
    let datacenter = runner.connections.datacenter(site)?;
    let connection = &datacenter.transport.connection;
    require!(
        connection.namespace.is_none() && connection.partition.is_none(),
        "entries in a Consul namespace or partition are not removed here"
    );
    let catalog = datacenter.consistent_catalog().await?.catalog;
    let entry = catalog.registrations.iter().find(|entry| entry.id == *id && entry.node == *node);
    let (entry, owner) = entry
        .zip(catalog.nodes.iter().find(|each| each.name == *node))
        .ok_or_else(|| Refusal(format!("{node} no longer has {id}")))?;
    let all = catalog.registrations.iter();
    let draft = if owner.agent_alive == Some(true) {
        let unreachable =
            |why| Refusal(format!("the agent on {node} owns it, but {why}; add its address with --consul-address"));
        let (agent, has_it) = datacenter.agent_of(owner, id).await.map_err(unreachable)?;
        require!(
            has_it != Some(false),
            "the agent on {node} does not have it, and removes it from the catalog by itself within two minutes"
        );
        removal(site, entry, all, &format!("The request and the token go to the agent on {node}."))
            .sending(writes::deregister_at_agent(site, entry, agent))
    } else {
        let returns =
            owner.agent_alive.map(|_| format!("If the agent on {node} returns, it registers this entry again."));
        removal(site, entry, all, &format!("{node} has no live agent, so it goes from the catalog."))
            .sending(writes::deregister_in_catalog(site, entry))
            .warning(returns)
    };
    Ok(draft.verified_by((datacenter, entry.clone()), |(datacenter, entry), _| async move {
        Ok(gone(
            !datacenter
                .consistent_catalog()
                .await?
                .catalog
                .registrations
                .iter()
                .any(|other| other.is_same_entry(&entry)),
        ))
    }))
}
