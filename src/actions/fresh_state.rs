//! The session's state with fresh reads laid over it, for the plans of actions and their read-back.

use std::collections::BTreeMap;

use futures_util::future::join_all;

use crate::actions::prelude::*;
use crate::client::resources::Reply;
use crate::diagnosis::context::Context;

/// Each is a request to a client. Past this many, the results of the session's own sweep are used.
const MOST_CHECK_READS: usize = 20;
const READS_AT_ONCE: usize = 4;

pub struct FreshState<'a> {
    runner: &'a ActionRunner,
    pub api: Region,
    pub cluster: Cluster,
    pub region: Site,
    pub now: Time,
}

impl ActionRunner {
    pub(super) fn fresh_state(&self, site: &SiteId) -> Result<FreshState<'_>> {
        let observation = self.latest();
        let (cluster, region) = observation.site(site).ok_or_else(|| Refusal(format!("{site} is not known")))?;
        let (cluster, region) = (cluster.clone(), region.clone());
        Ok(FreshState { runner: self, api: self.region(site)?, cluster, region, now: (self.clock)() })
    }

    pub(super) async fn read_health(
        &self,
        site: &SiteId,
        jobs: &BTreeSet<&Key>,
        only: Option<&Text>,
    ) -> Result<FreshState<'_>> {
        let mut state = self.fresh_state(site)?;
        state.read_health(jobs, only).await?;
        Ok(state)
    }
}

impl FreshState<'_> {
    pub fn context(&self) -> Context<'_> {
        Context { now: self.now, cluster: &self.cluster, site: &self.region }
    }

    /// Reads these jobs' allocations, registrations and checks. With `only`, no other allocation's checks are read.
    pub async fn read_health(&mut self, jobs: &BTreeSet<&Key>, only: Option<&Text>) -> Result<()> {
        self.read(jobs.iter().map(|job| Query::JobAllocations((*job).clone())).collect()).await?;
        self.read(self.missing_versions(jobs)).await?;

        let (mut queries, mut datacenters, mut checked) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for allocation in
            jobs.iter().flat_map(|job| self.allocations(job)).filter(|each| only.is_none_or(|id| each.id == *id))
        {
            let declared = self.region.workload.group_of(allocation).map_or(&[][..], |group| &group.services);
            for (home, service) in
                declared.iter().filter_map(|each| self.cluster.home_of(&self.region, allocation, each))
            {
                if home.id == self.region.id {
                    queries.insert(Query::Service(service));
                } else {
                    datacenters.insert(home.id.clone());
                }
            }
            if allocation.is_running()
                && declared.iter().any(|each| each.has_checks && each.provider == Provider::Nomad)
            {
                checked.push((self.health(allocation).is_healthy(), Query::Checks(allocation.id.clone())));
            }
        }
        checked.sort();
        queries.extend(checked.into_iter().take(MOST_CHECK_READS).map(|(_, query)| query));
        for datacenter in datacenters {
            let update = match self.runner.connections.datacenter(&datacenter)?.consistent_catalog().await {
                Ok(read) => Update::Catalog(read.catalog),
                Err(failure) => Update::Failed(Source::Services, failure),
            };
            self.cluster.apply(&datacenter, update, (self.runner.clock)());
        }
        self.read(queries.into_iter().collect()).await?;
        self.cluster.count_health(&self.region.id, jobs.iter().copied(), None, self.now);
        self.catch_up();
        Ok(())
    }

    /// A client that does not answer makes its allocation's health unknown. Any other failure ends the read.
    pub async fn read(&mut self, queries: Vec<Query>) -> Result<()> {
        let api = (&self.api).into();
        for batch in queries.chunks(READS_AT_ONCE) {
            for reply in join_all(batch.iter().map(|query| query.clone().fetch(&api))).await {
                if let Some(failure) = reply.failure().filter(|_| !matches!(reply, Reply::Checks(..))) {
                    return Err(failure.clone().into());
                }
                reply.apply(&mut self.cluster, &self.region.id, (self.runner.clock)());
            }
        }
        self.catch_up();
        Ok(())
    }

    pub fn apply(&mut self, update: Update) {
        self.cluster.apply(&self.region.id, update, (self.runner.clock)());
        self.catch_up();
    }

    fn catch_up(&mut self) {
        self.now = (self.runner.clock)();
        if let Some(region) = self.cluster.sites.get(&self.region.id) {
            self.region = region.clone();
        }
    }

    fn missing_versions(&self, jobs: &BTreeSet<&Key>) -> Vec<Query> {
        let unread = jobs
            .iter()
            .flat_map(|job| self.allocations(job))
            .filter(|each| self.region.workload.spec_of(each).is_none());
        let one_each: BTreeMap<_, _> = unread.map(|each| ((&each.job, each.job_version), &each.id)).collect();
        one_each.into_values().cloned().map(Query::Allocation).collect()
    }

    /// Those that are pending or running, and meant to be.
    fn allocations<'a>(&'a self, job: &Key) -> impl Iterator<Item = &'a Allocation> + use<'a> {
        self.region.workload.of_job(job).filter(|each| each.is_wanted()).map(AsRef::as_ref)
    }

    pub fn health<'a>(&'a self, allocation: &'a Allocation) -> AllocationHealth<'a> {
        self.cluster.health_of(&self.region, allocation, self.now)
    }
}
