//! Whether a version of a job is good, bad, or yet to show which. Muted findings count as any other.

use super::answer::Answer;
use super::health::{counts, findings_about};
use crate::diagnosis::jobs::runs::{Outcome, Run, latest_runs};
use crate::diagnosis::observation::Observation;
use crate::diagnosis::prelude::*;
use crate::diagnosis::rules::{
    alloc_stuck_pending, deployment_stuck, placement_blocked, task_restart_loop, template_failing,
};

/// How long each allocation must have run, after a deployment has judged it and where none does.
const RUNS_AFTER_DEPLOYMENT: Duration = seconds(10);
const RUNS_WITHOUT_DEPLOYMENT: Duration = seconds(30);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rollout {
    UnderWay(String),
    /// Something cannot be read now.
    Unknown(String),
    /// The token no longer reads it, so waiting does not help.
    Denied(String),
    Healthy(String),
    /// It may yet go on, but not by itself or not soon.
    Stalled(String),
    Failed(String),
}

pub struct Release<'a> {
    pub observation: &'a Observation,
    pub cx: Context<'a>,
    pub job: &'a Key,
    /// With none, only the job's health counts, and not how its deployments went.
    pub version: Option<u64>,
}

impl<'a> Release<'a> {
    pub fn state(&self) -> Rollout {
        let workload = &self.cx.site.workload;
        let Some(job) = workload.jobs.get(self.job) else {
            return Rollout::Failed("Nomad no longer lists the job".into());
        };
        match self.version {
            _ if job.stopped => Rollout::Failed("the job is stopped".into()),
            Some(version) if job.needs_spec() && self.current() < Some(version) => {
                Rollout::UnderWay(format!("version {version} has yet to show"))
            }
            _ if job.is_parent => self.of_parent(job),
            _ if job.kind.is_batch() => self.of_batch(job),
            _ => self.of_deployment().unwrap_or_else(|| self.of_allocations()),
        }
    }

    fn current(&self) -> Option<u64> {
        self.cx.site.workload.current_spec(self.job).map(|spec| spec.version)
    }

    fn with_cause(&self, words: &str) -> String {
        let answer = Answer::about(self.observation, &self.cx.site.id, &ObjectRef::job(self.job));
        let cause = answer.and_then(|mut answer| answer.chain.steps.pop()).map(|(_, step)| step.summary);
        cause.filter(|cause| cause != words).map_or(words.to_owned(), |cause| format!("{words}; {cause}"))
    }

    /// Its next run may be weeks away, so only one that this version has already had can speak against it.
    fn of_parent(&self, job: &Job) -> Rollout {
        let runs = latest_runs(&self.cx, self.job);
        // A periodic run's time is cut to the second.
        match runs.iter().find(|run| run.is_finished() && run.launched() + seconds(1) > job.submitted) {
            Some(run) if run.outcome == Outcome::Failed => {
                Rollout::Failed(self.with_cause(&format!("its run {} has failed", run.job.key.name)))
            }
            Some(_) => Rollout::Healthy("its latest run has succeeded".into()),
            None => Rollout::Healthy("it is registered, and no run of this version has ended".into()),
        }
    }

    fn of_batch(&self, job: &'a Job) -> Rollout {
        match Run::of(&self.cx, job).outcome {
            _ if self.cx.site.workload.is_being_scheduled(self.job) => {
                Rollout::UnderWay("it is being scheduled".into())
            }
            Outcome::Succeeded => Rollout::Healthy("it has done its work".into()),
            Outcome::Failed => Rollout::Failed(self.with_cause("it has failed")),
            Outcome::Running => Rollout::UnderWay("it has yet to end".into()),
            Outcome::Unplaced => Rollout::UnderWay("it waits to be placed".into()),
            Outcome::Unknown => Rollout::Unknown("it has ended, and Nomad lists none of its allocations".into()),
        }
    }

    fn deployments(&self) -> impl Iterator<Item = &'a Arc<Deployment>> {
        // A version that Nomad made by rolling back stands for the one that failed.
        let version_of = |each: &Deployment| each.job_version.saturating_add(each.was_rolled_back().into());
        let all = self.cx.site.workload.deployments.of_job(self.job).iter();
        all.filter(move |each| self.version.is_some_and(|version| version_of(each) >= version))
    }

    fn findings(&self) -> Vec<&'a Arc<Finding>> {
        findings_about(self.observation, &self.cx, &ObjectRef::job(self.job))
    }

    /// The allocations of the current version that the finding names.
    fn named_by(&self, finding: &'a Finding) -> impl Iterator<Item = &'a Allocation> {
        let (workload, current) = (&self.cx.site.workload, self.current());
        let named = finding.signal.related.iter().chain([&finding.signal.subject]);
        let ids = named.filter_map(ObjectRef::allocation_id);
        ids.filter_map(|id: &Text| workload.allocations.get(id))
            .map(AsRef::as_ref)
            .filter(move |each| each.job_version == current)
    }

    /// `None` once no deployment or finding stands in the way.
    fn of_deployment(&self) -> Option<Rollout> {
        if let Some(failed) = self.deployments().find(|each| each.status == DeploymentStatus::Failed) {
            let words = format!("version {}: {}", failed.job_version, failed.description);
            return Some(Rollout::Failed(self.with_cause(&words)));
        }
        // A crash of the version that is being replaced is no reason to give up on the new one.
        let stalls = |finding: &&'a Arc<Finding>| {
            let has_crashed = |each: &Allocation| each.tasks().iter().any(|task| task.crashes().next().is_some());
            let is_about_release = match finding.rule {
                rule if rule == task_restart_loop::RULE.id => self.named_by(finding).any(has_crashed),
                rule if rule == template_failing::RULE.id || rule == alloc_stuck_pending::RULE.id => {
                    self.named_by(finding).next().is_some()
                }
                rule if rule == deployment_stuck::RULE.id => self.version.is_some(),
                // Nomad will not fill the place by itself.
                _ if matches!(finding.signal.subject, ObjectRef::Group(..)) => {
                    finding.signal.is_cause || finding.signal.repair.is_some()
                }
                rule => rule == placement_blocked::RULE.id,
            };
            finding.is_confirmed() && finding.signal.severity > Severity::Info && is_about_release
        };
        if let Some(finding) = self.findings().into_iter().find(stalls) {
            return Some(Rollout::Stalled(self.with_cause(&finding.summary())));
        }
        let active = self.deployments().find(|each| each.is_active())?;
        Some(match () {
            () if active.status == DeploymentStatus::Paused => Rollout::Stalled("its deployment is paused".into()),
            () if self.cx.site.workload.is_ready_for_promotion(active) => {
                Rollout::Stalled("its canaries are healthy, and await promotion".into())
            }
            () => Rollout::UnderWay(format!(
                "version {}: {} of {} placed, {} healthy",
                active.job_version, active.placed, active.desired, active.healthy
            )),
        })
    }

    fn of_allocations(&self) -> Rollout {
        let Context { cluster, site, now } = self.cx;
        let (workload, current) = (&site.workload, self.current());
        let health = site.job_health.get(self.job).copied().unwrap_or_default();
        let words = format!("{} of {} healthy", health.healthy + health.unknown, health.wanted);
        let is_changing = |each: &Arc<Allocation>| {
            !each.is_terminal() && (!each.is_wanted() || (self.version.is_some() && each.job_version != current))
        };
        if health.is_short() || workload.is_being_scheduled(self.job) || workload.of_job(self.job).any(is_changing) {
            return Rollout::UnderWay(format!("{} of {} healthy", health.healthy, health.wanted));
        }
        let wants_some =
            workload.current_spec(self.job).is_some_and(|spec| spec.groups.iter().any(|group| group.count > 0));
        if health.wanted == 0 && wants_some {
            return Rollout::UnderWay("no node is known to fit this system job".into());
        }
        let wanted = || workload.of_job(self.job).filter(|each| each.is_wanted());
        for allocation in wanted().filter(|_| health.unknown > 0) {
            let AllocationHealth::Unknown(why) = cluster.health_of(site, allocation, now) else { continue };
            // Where Consul cannot be read, Nomad's own verdict on the checks stands in.
            let is_of_consul = !matches!(&why, UnknownReason::Unread(query) if !matches!(query, Query::Node(_)));
            if !is_of_consul || allocation.deployment_healthy != Some(true) {
                return Rollout::Unknown(format!(
                    "the health of {} is not known: {}",
                    allocation.name,
                    why.reason(site)
                ));
            }
        }
        // A finding stays for a while after the allocations that it was about were replaced.
        let is_open = |finding: &&'a Arc<Finding>| counts(finding) && self.named_by(finding).any(Allocation::is_wanted);
        match self.findings().into_iter().find(is_open) {
            Some(finding) if finding.rule == task_restart_loop::RULE.id => {
                return Rollout::UnderWay(format!("{words}; waiting to see that it no longer crashes"));
            }
            Some(finding) => return Rollout::UnderWay(format!("{words}, but {}", finding.signal.summary)),
            None => {}
        }
        let is_judged = self.version.is_none() || self.deployments().any(|each| Some(each.job_version) == current);
        let needed = |each: &Allocation| match workload.group_of(each).filter(|_| !is_judged) {
            Some(group) => group.update.min_healthy_time.max(RUNS_WITHOUT_DEPLOYMENT),
            None => RUNS_AFTER_DEPLOYMENT,
        };
        match wanted().find(|each| now.since(last_start(each)) < needed(each)) {
            Some(young) => {
                Rollout::UnderWay(format!("{words}; waiting until each has run for {}", brief(needed(young))))
            }
            None => Rollout::Healthy(words),
        }
    }
}

/// Where task states were not read, the last change of any kind stands in.
fn last_start(allocation: &Allocation) -> Time {
    allocation.tasks().iter().filter_map(|task| task.started).max().unwrap_or(allocation.modified)
}
