//! How many allocations of a group, a job or a region are healthy, and how many should be.

use std::collections::HashSet;

use rayon::prelude::*;

use super::health::AllocationHealth;
use super::{Changed, Cluster, Site, in_parallel};
use crate::cluster::state::health_counts::{HealthCounts, JobHealth};
use crate::cluster::{Allocation, ClientStatus, Group, JobType, Key, Node, SiteId, Spec, Text, Time};

/// A group of a service or system job.
pub struct GroupHealth<'a> {
    pub group: &'a Group,
    pub wanted: usize,
    /// Those that are pending or running, and meant to be.
    pub allocations: Vec<(&'a Allocation, AllocationHealth<'a>)>,
    /// The same for canaries that await promotion. They come on top of the count.
    pub canaries: Vec<(&'a Allocation, AllocationHealth<'a>)>,
    /// The nodes where a system job should run, and does not.
    pub uncovered: Vec<&'a Node>,
}

impl GroupHealth<'_> {
    pub fn counts(&self) -> HealthCounts {
        let healthy = self.allocations.iter().filter(|(_, health)| health.is_healthy()).count().min(self.wanted);
        let unknown = self.allocations.iter().filter(|(_, health)| matches!(health, AllocationHealth::Unknown(_)));
        HealthCounts { healthy, unknown: unknown.count().min(self.wanted - healthy), wanted: self.wanted }
    }

    /// It is known that nothing serves, not even a canary.
    pub fn is_down(&self) -> bool {
        self.wanted > 0 && self.allocations.iter().chain(&self.canaries).all(|(_, health)| health.problem().is_some())
    }
}

impl Cluster {
    pub fn group_health<'a>(&'a self, region: &'a Site, spec: &Spec, group: &'a Group, now: Time) -> GroupHealth<'a> {
        self.group_health_given(region, spec, group, now, |_| false)
    }

    /// The same, and quicker, for a rule: the engine has counted the job since it last changed.
    pub fn counted_group_health<'a>(
        &'a self,
        region: &'a Site,
        spec: &Spec,
        group: &'a Group,
        now: Time,
    ) -> GroupHealth<'a> {
        let unwell = region.not_healthy.get(&spec.job.key);
        self.group_health_given(region, spec, group, now, |each| {
            unwell.is_some_and(|ids| ids.binary_search(&each.id).is_err())
        })
    }

    /// `health_of`, and quicker, where the job was counted since it last changed.
    pub fn counted_health_of<'a>(
        &'a self,
        region: &'a Site,
        allocation: &'a Allocation,
        now: Time,
    ) -> AllocationHealth<'a> {
        if region.was_counted_healthy(allocation) {
            AllocationHealth::Healthy
        } else {
            self.health_of(region, allocation, now)
        }
    }

    fn group_health_given<'a>(
        &'a self,
        region: &'a Site,
        spec: &Spec,
        group: &'a Group,
        now: Time,
        is_healthy: impl Fn(&Allocation) -> bool,
    ) -> GroupHealth<'a> {
        let (workload, job) = (&region.workload, &spec.job.key);
        let own = || workload.of_job(job).filter(|each| each.group == group.name);
        let has_canaries =
            workload.latest_deployment(job).is_some_and(|each| each.is_active() && each.awaits_promotion);
        let is_system = spec.job.kind == JobType::System;
        let mut paused: Vec<&Text> = Vec::new();
        let (canaries, allocations): (Vec<_>, Vec<_>) = own()
            .filter(|each| each.is_wanted())
            .filter(|each| {
                let is_paused = !is_healthy(each) && each.is_paused();
                paused.extend(is_paused.then_some(&each.node));
                !is_paused
            })
            .map(|each| {
                (&**each, if is_healthy(each) { AllocationHealth::Healthy } else { self.health_of(region, each, now) })
            })
            .partition(|(each, _)| each.canary && has_canaries && !is_system);
        let mut health = GroupHealth {
            group,
            wanted: usize::try_from(group.count).unwrap_or(usize::MAX).saturating_sub(paused.len()),
            allocations,
            canaries,
            uncovered: Vec::new(),
        };
        if is_system && group.count > 0 {
            let covered: HashSet<&Text> = health.allocations.iter().map(|(each, _)| &each.node).chain(paused).collect();
            let failed =
                own().filter(|each| each.status == ClientStatus::Failed && each.job_version == Some(spec.version));
            let failed_on: HashSet<&Text> = failed.map(|each| &each.node).collect();
            let rest = workload.nodes.iter().filter(|node| !covered.contains(&node.id));
            health.uncovered = rest
                .filter(|node| spec.belongs_on(group, node, failed_on.contains(&node.id)))
                .map(AsRef::as_ref)
                .collect();
            health.wanted = health.allocations.len() + health.uncovered.len();
        }
        health
    }

    /// With the allocations that are not known to be healthy, unless none was judged.
    ///
    /// A batch job has no count to keep up, so what it runs counts as both healthy and wanted.
    fn job_health(
        &self,
        region: &Site,
        key: &Key,
        changed: Option<&Changed>,
        now: Time,
    ) -> (HealthCounts, Option<Vec<Text>>) {
        let workload = &region.workload;
        let placed = || workload.of_job(key).filter(|each| each.is_wanted());
        if workload.jobs.get(key).is_some_and(|job| !job.is_long_running()) {
            let running = placed().filter(|each| each.is_running()).count();
            return (HealthCounts { healthy: running, unknown: 0, wanted: running }, None);
        }
        let Some(spec) = workload.current_spec(key) else {
            return (HealthCounts { healthy: 0, unknown: placed().count(), wanted: placed().count() }, None);
        };
        // Time alone makes no healthy allocation unhealthy.
        let counted = region.not_healthy.get(key).zip(changed.filter(|changed| !changed.has_whole_job(key)));
        let stays_healthy = |each: &Allocation| {
            counted.is_some_and(|(unwell, changed)| {
                unwell.binary_search(&each.id).is_err() && !changed.has_allocation(&each.id)
            })
        };
        let groups: Vec<GroupHealth> =
            spec.groups.iter().map(|group| self.group_health_given(region, spec, group, now, stays_healthy)).collect();
        let all = groups.iter().flat_map(|group| group.allocations.iter().chain(&group.canaries));
        let mut not_healthy: Vec<Text> =
            all.filter(|(_, health)| !health.is_healthy()).map(|(each, _)| each.id.clone()).collect();
        not_healthy
            .extend(placed().filter(|each| !stays_healthy(each) && each.is_paused()).map(|each| each.id.clone()));
        not_healthy.sort_unstable();
        (groups.iter().map(GroupHealth::counts).sum(), Some(not_healthy))
    }

    /// Brings `Site::job_health` and `Site::not_healthy` up to date. With no `changed`, every allocation is judged.
    pub fn count_health<'a>(
        &mut self,
        id: &SiteId,
        jobs: impl Iterator<Item = &'a Key>,
        changed: Option<&Changed>,
        now: Time,
    ) {
        let Some(region) = self.sites.get(id) else { return };
        let changed: Vec<_> = in_parallel(jobs.collect())
            .filter_map(|job| {
                let (counts, not_healthy) = self.job_health(region, job, changed, now);
                let is_new = region.job_health.get(job).copied().unwrap_or_default() != counts
                    || region.not_healthy.get(job).map(|ids| &**ids) != not_healthy.as_deref();
                is_new.then(|| JobHealth { job: job.clone(), counts, not_healthy: not_healthy.map(Into::into) })
            })
            .collect();
        self.sites.get_mut(id).into_iter().for_each(|region| region.set_health(&changed));
    }
}

impl Site {
    pub fn set_health(&mut self, jobs: &[JobHealth]) {
        for JobHealth { job, counts, not_healthy } in jobs.iter().cloned() {
            if counts == HealthCounts::default() {
                self.job_health.remove(&job);
            } else {
                self.job_health.insert(job.clone(), counts);
            }
            match not_healthy {
                Some(ids) => self.not_healthy.insert(job, ids),
                None => self.not_healthy.remove(&job),
            };
        }
    }

    /// A site that holds nothing else, to compare a later one with.
    pub fn with_health_only(&self) -> Self {
        Self {
            job_health: self.job_health.clone(),
            not_healthy: self.not_healthy.clone(),
            ..Self::new(self.id.clone())
        }
    }

    /// What `set_health` takes to bring `earlier` up to date.
    pub fn health_since(&self, earlier: &Self) -> Vec<JobHealth> {
        let mut jobs: HashSet<&Key> = self.job_health.differences(&earlier.job_health).collect();
        jobs.extend(self.not_healthy.differences(&earlier.not_healthy));
        let health = |job: &Key| JobHealth {
            job: job.clone(),
            counts: self.job_health.get(job).copied().unwrap_or_default(),
            not_healthy: self.not_healthy.get(job).cloned(),
        };
        jobs.into_iter().map(health).collect()
    }

    /// Whether the engine's last step found the allocation healthy.
    pub fn was_counted_healthy(&self, allocation: &Allocation) -> bool {
        allocation.is_wanted()
            && self.not_healthy.get(&allocation.job).is_some_and(|ids| ids.binary_search(&allocation.id).is_err())
    }

    /// A bounded number of the allocations that are not healthy, of the jobs that are short.
    pub fn some_unhealthy(&self) -> impl Iterator<Item = &Allocation> {
        const MOST: usize = 200;
        let short = self.job_health.iter().filter(|(_, counts)| counts.is_short());
        let ids = short.filter_map(|(job, _)| self.not_healthy.get(job)).flat_map(|ids| ids.iter());
        ids.take(MOST).filter_map(|id| self.workload.allocations.get(id)).map(AsRef::as_ref)
    }

    pub fn health(&self) -> HealthCounts {
        self.job_health.values().copied().sum()
    }
}
