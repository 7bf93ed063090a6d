//! What `check --wait` waits for: the release of each job that a target stands for, or else the target's health.

use super::answer::{Answer, providers};
use super::health::TargetHealth;
use super::release::Rollout;
use super::rollout::RolloutWatch;
use super::scope::TargetRef;
use crate::diagnosis::observation::Observation;
use crate::diagnosis::prelude::*;

pub struct Gate {
    target: TargetRef,
    /// The one that the target was named by.
    deployment: Option<Text>,
    releases: Vec<(SiteId, Key, RolloutWatch)>,
}

impl Gate {
    /// Each job is held to the version that it has now, or to that of the deployment whose id was `typed`.
    pub fn new(observation: &Observation, target: &TargetRef, typed: &str) -> Self {
        let mut gate = Self { target: target.clone(), deployment: None, releases: Vec::new() };
        let Some((cluster, site)) = observation.site(&target.0) else { return gate };
        let jobs = match &target.1 {
            ObjectRef::Job(job) => [(&site.id, job)].into(),
            ObjectRef::Service(service) => providers(&Context { now: observation.now, cluster, site }, service),
            _ => [].into(),
        };
        for (id, job) in jobs {
            let Some(workload) = cluster.sites.get(id).map(|region| &region.workload) else { continue };
            let start = typed.trim().to_lowercase();
            let named =
                workload.deployments.of_job(job).iter().find(|each| start.len() >= 8 && each.id.starts_with(&start));
            let version = named.map(|each| each.job_version).or(workload.current_spec(job).map(|spec| spec.version));
            gate.deployment = named.map(|each| each.id.clone());
            gate.releases.push((
                id.clone(),
                job.clone(),
                RolloutWatch::new(id, &ObjectRef::job(job), version.unwrap_or(0)),
            ));
        }
        gate
    }

    pub fn jobs(&self) -> impl Iterator<Item = (SiteId, Key)> {
        self.releases.iter().map(|(site, job, _)| (site.clone(), job.clone()))
    }

    /// One state for each release, or the one of a target that has none.
    pub fn update(&mut self, observation: &Observation) -> Vec<Rollout> {
        let (site, object) = &self.target;
        let named = self.deployment.as_ref().and_then(|id| observation.site(site)?.1.workload.deployments.get(id));
        if let Some(ended) = named.filter(|each| each.status == DeploymentStatus::Cancelled) {
            return vec![Rollout::Failed(format!("version {}: {}", ended.job_version, ended.description))];
        }
        if !self.releases.is_empty() {
            return self.releases.iter_mut().map(|(.., watch)| watch.update(observation)).collect();
        }
        vec![match Answer::about(observation, site, object) {
            None => Rollout::Healthy("the finding has cleared".into()),
            Some(answer) => match answer.health {
                TargetHealth::Healthy => Rollout::Healthy(answer.target.summary),
                TargetHealth::Unknown => Rollout::Unknown(answer.target.summary),
                _ => Rollout::UnderWay(format!("{} is not healthy", answer.target.name)),
            },
        }]
    }
}
