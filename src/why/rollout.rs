//! Whether a job's rollout or a node's drain has ended, and how.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::answer::Answer;
use super::health::{self, TargetHealth, findings_about};
use crate::analysis::context::Context;
use crate::engine::Observation;
use crate::model::{
    Allocation, DeploymentStatus, DesiredStatus, Finding, Key, ObjectRef, Severity, SiteId, Text, Time, counted,
    seconds,
};
use crate::rules::{
    alloc_stuck_pending, deployment_stuck, drain_stuck, placement_blocked, system_job_missing, task_restart_loop,
    template_failing,
};

/// Nomad takes a moment between two steps of its work, so an ending counts only once it has lasted this long.
const LASTS_FOR: Duration = seconds(3);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rollout {
    UnderWay(String),
    Healthy(String),
    /// It may yet go on, but not by itself or not soon.
    Stalled(String),
    Failed(String),
}

pub struct RolloutWatch {
    site: SiteId,
    object: ObjectRef,
    /// The job's version that is being rolled out.
    version: u64,
    has_seen_drain: bool,
    ended_at: Option<Time>,
}

impl RolloutWatch {
    pub fn new(site: &SiteId, object: &ObjectRef, version: u64) -> Self {
        Self { site: site.clone(), object: object.clone(), version, has_seen_drain: false, ended_at: None }
    }

    pub fn update(&mut self, observation: &Observation) -> Rollout {
        let (now, state) = (observation.now, self.state(observation));
        let (Rollout::Healthy(words) | Rollout::Stalled(words) | Rollout::Failed(words)) = &state else {
            self.ended_at = None;
            return state;
        };
        if now.since(*self.ended_at.get_or_insert(now)) < LASTS_FOR { Rollout::UnderWay(words.clone()) } else { state }
    }

    fn state(&mut self, observation: &Observation) -> Rollout {
        let Some((cluster, site)) = observation.site(&self.site) else {
            return Rollout::UnderWay("its region is not known".into());
        };
        if let Err(why) = site.require_core_current(observation.now) {
            return Rollout::UnderWay(format!("{} cannot be read: {why}", site.id));
        }
        let cx = Context { now: observation.now, cluster, site };
        match self.object.clone() {
            ObjectRef::Job(job) => of_job(observation, &cx, &job, self.version),
            ObjectRef::Node(id) => self.of_drain(observation, &cx, &id),
            _ => Rollout::Failed("only a job or a node can be followed".into()),
        }
    }

    fn of_drain(&mut self, observation: &Observation, cx: &Context, id: &Text) -> Rollout {
        let workload = &cx.site.workload;
        let Some(node) = workload.nodes.get(id) else {
            return Rollout::Failed("Nomad no longer lists the node".into());
        };
        self.has_seen_drain |= !node.eligible;
        if node.eligible {
            return if self.has_seen_drain {
                Rollout::Failed("the drain was cancelled".into())
            } else {
                Rollout::UnderWay("the drain has yet to show".into())
            };
        }
        let was_moved = |each: &Allocation| {
            each.desired != DesiredStatus::Run && Some(each.modified + seconds(2)) >= node.drain_began
        };
        let moved: BTreeSet<&Key> = workload.on_node(id).filter(|each| was_moved(each)).map(|each| &each.job).collect();
        let long_running =
            moved.into_iter().filter(|job| workload.jobs.get(job).is_some_and(|job| job.is_long_running()));
        let mut waiting = None;
        for job in long_running {
            match of_job(observation, cx, job, u64::MAX) {
                Rollout::Healthy(_) => {}
                Rollout::UnderWay(words) => waiting = Some(format!("{job}: {words}")),
                Rollout::Stalled(why) | Rollout::Failed(why) => return Rollout::Stalled(format!("{job}: {why}")),
            }
        }
        let stuck = findings_about(observation, cx, &self.object)
            .into_iter()
            .find(|each| each.rule == drain_stuck::RULE.id && each.is_confirmed());
        let left = workload.on_node(id).filter(|each| !each.is_terminal()).count();
        match (stuck, waiting) {
            (Some(finding), _) => Rollout::Stalled(finding.diagnosis.summary.clone()),
            _ if node.draining || left > 0 => {
                Rollout::UnderWay(format!("{} still has {}", node.name, counted(left, "allocation")))
            }
            (_, Some(words)) => Rollout::UnderWay(words),
            _ => Rollout::Healthy(format!("{} is empty, and what moved is healthy", node.name)),
        }
    }
}

/// With `u64::MAX` as the version, only the job's health counts, and not how its deployments went.
fn of_job(observation: &Observation, cx: &Context, key: &Key, version: u64) -> Rollout {
    let (workload, object, is_rollout) = (&cx.site.workload, ObjectRef::job(key), version < u64::MAX);
    let Some(job) = workload.jobs.get(key) else { return Rollout::Failed("Nomad no longer lists the job".into()) };
    let current = workload.current_spec(key).map(|spec| spec.version);
    if is_rollout && current < Some(version) && (job.needs_spec() || version > 0) {
        return Rollout::UnderWay(format!("version {version} has yet to show"));
    }
    let with_cause = |words: &str| {
        let answer = Answer::about(observation, &cx.site.id, &object);
        let cause = answer
            .and_then(|mut answer| answer.chain.steps.pop())
            .map(|(_, step)| step.summary)
            .filter(|cause| cause != words);
        cause.map_or(words.to_owned(), |cause| format!("{words}; {cause}"))
    };
    let (state, words) = health::of(cx, &object);
    if !job.is_long_running() {
        return match state {
            TargetHealth::Down => Rollout::Failed(with_cause(&words)),
            TargetHealth::Degraded => Rollout::UnderWay(words),
            _ => Rollout::Healthy(words),
        };
    }
    let deployments = || workload.deployments.of_job(key).iter().filter(|each| each.job_version >= version);
    if let Some(failed) = deployments().find(|each| each.status == DeploymentStatus::Failed) {
        return Rollout::Failed(with_cause(&format!("version {}: {}", failed.job_version, failed.description)));
    }
    let is_new = |id: &Text| workload.allocations.get(id).is_some_and(|each| each.job_version == current);
    // A crash of the version that is being replaced is no reason to give up on the new one.
    let stalls = |finding: &&&Arc<Finding>| {
        let named = || {
            finding.diagnosis.related.iter().chain([&finding.diagnosis.subject]).filter_map(ObjectRef::allocation_id)
        };
        let of_tasks = [task_restart_loop::RULE.id, template_failing::RULE.id, alloc_stuck_pending::RULE.id]
            .contains(&finding.rule);
        let of_placement = [placement_blocked::RULE.id, system_job_missing::RULE.id].contains(&finding.rule)
            || (is_rollout && finding.rule == deployment_stuck::RULE.id);
        finding.is_confirmed()
            && finding.diagnosis.severity > Severity::Info
            && (of_placement || (of_tasks && named().any(is_new)))
    };
    let about = findings_about(observation, cx, &object);
    let has_crashed = |id: &Text| {
        workload.allocations.get(id).is_some_and(|each| each.tasks().iter().any(|task| task.crashes().next().is_some()))
    };
    // The finding stays for a while after the allocations that crashed were replaced.
    let (of_predecessors, own): (Vec<&&Arc<Finding>>, Vec<_>) = about.iter().filter(stalls).partition(|each| {
        each.rule == task_restart_loop::RULE.id
            && !each.diagnosis.related.iter().filter_map(ObjectRef::allocation_id).any(has_crashed)
    });
    if let Some(finding) = own.first() {
        return Rollout::Stalled(with_cause(&finding.diagnosis.summary));
    }
    if let Some(active) = deployments().find(|each| each.is_active()) {
        return match () {
            () if active.status == DeploymentStatus::Paused => Rollout::Stalled("its deployment is paused".into()),
            () if active.awaits_promotion && active.canaries_healthy => {
                Rollout::Stalled("its canaries are healthy, and await promotion".into())
            }
            () => Rollout::UnderWay(format!(
                "version {}: {} of {} placed, {} healthy",
                active.job_version, active.placed, active.desired, active.healthy
            )),
        };
    }
    let counts = cx.site.job_health.get(key).copied().unwrap_or_default();
    let is_scheduling = workload
        .evaluations
        .of_job(key)
        .iter()
        .any(|each| !each.is_finished() && !each.is_blocked() && each.not_before.is_none());
    let is_changing =
        |each: &Allocation| !each.is_terminal() && (!each.is_wanted() || (is_rollout && each.job_version != current));
    // Where Consul is not watched, Nomad's own verdict on the checks stands in.
    let is_vouched_for =
        || workload.of_job(key).filter(|each| each.is_wanted()).all(|each| each.deployment_healthy == Some(true));
    if counts.is_short()
        || is_scheduling
        || workload.of_job(key).any(|each| is_changing(each))
        || (counts.unknown > 0 && !is_vouched_for())
    {
        return Rollout::UnderWay(words);
    }
    if !of_predecessors.is_empty() {
        return Rollout::UnderWay(format!("{words}; waiting to see that it no longer crashes"));
    }
    Rollout::Healthy(words)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Provider;
    use crate::testing::{TestCluster, east};

    #[test]
    fn a_drain_stalls_on_a_crash_of_the_replacement_and_not_on_those_that_it_was_to_end() {
        for crashes_again in [false, true] {
            let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
            (0..5).for_each(|_| _ = cluster.crash(0, "Exit Code: 1").pass(20));
            cluster.nodes[0].eligible = false;
            let mut watch = RolloutWatch::new(&east(), &ObjectRef::node(&cluster.nodes[0]), 0);
            cluster.replace(0, 1);
            let mut after = |cluster: &mut TestCluster, count| {
                (0..count).map(|_| watch.update(&cluster.pass(1).observation())).last().unwrap()
            };
            let early = after(&mut cluster, 20);
            assert!(matches!(&early, Rollout::UnderWay(words) if words.ends_with("no longer crashes")), "{early:?}");
            if crashes_again {
                cluster.crash(2, "Exit Code: 1");
            }
            match after(&mut cluster, 60) {
                Rollout::Stalled(_) if crashes_again => {}
                Rollout::Healthy(_) if !crashes_again => {}
                other => panic!("{other:?}"),
            }
        }
    }
}
