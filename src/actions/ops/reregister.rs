//! Has a job's allocations register their services again, with no restart.

use crate::actions::jobs::{require_no_deployment, side_effects_of_scaling};
use crate::actions::ops::prelude::*;
use crate::client::api::nomad::PlannedUpdates;

pub static DEFINITION: Definition = Definition { repairs, ..Definition::DEFAULTS };

/// Scales a group to the count that it has. The in-place update makes every client register again.
#[derive(Clone, Debug)]
pub struct Reregister {
    job: Key,
    id: Text,
}

#[async_trait]
impl Action for Reregister {
    fn permission(&self) -> Permission<'_> {
        Permission::Namespace(&self.job, &["submit-job", "scale-job"])
    }

    fn remedy(&self) -> Option<Remedy> {
        Some(Remedy::Reregister)
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let site = &intent.site;
        let Reregister { job, id } = self;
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
            "a new version would resume the stalled rollout of {job}"
        );
        let mut groups = spec.groups.iter();
        let at_count =
            groups.all(|group| live.iter().filter(|each| each.group == group.name).count() as u64 == group.count);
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
        let draft = PlannedStep::new(site, format!("register the services of {job} again"), &job.name, impact)
            .sending(writes::scale(site, &spec, &group.name, group.count));
        let updated = deploy(&region.job_history(job).await?.1, spec.clone(), spec.version.saturating_add(1));
        Ok(live
            .iter()
            .fold(draft, |draft, each| draft.making(Change::Readmit(job.clone(), each.id.clone())))
            .making(Change::Deploy(updated))
            .verified_by((region, id.clone(), spec.version), |(region, id, before), _| async move {
                let allocation = region.allocation(&id).await?.0.rows.pop().unwrap_or_default();
                let updated = allocation.is_serving() && allocation.job_version > Some(before);
                Ok(Progress::when(
                    updated,
                    format!("{} {} the new version", id.short(), if updated { "runs" } else { "does not yet run" }),
                ))
            }))
    }
}

fn repairs(menu: &mut Menu, remedy: Remedy) {
    if let Some(allocation) = menu.allocation().filter(|_| remedy == Remedy::Reregister) {
        menu.add(
            "register again, with no restart",
            Reregister { job: allocation.job.clone(), id: allocation.id.clone() },
        );
    }
}
