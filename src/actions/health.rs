//! Health from fresh reads, for the plans of actions and their read-back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;

use super::{ActionRunner, Refusal, Result};
use crate::actions::Intent;
use crate::actions::planned_step::Progress;
use crate::api::nomad::Region;
use crate::model::{
    Allocation, ClientStatus, DesiredStatus, Key, Provider, Query, SiteId, Source, Text, Time, Update, brief, counted,
    seconds,
};
use crate::resources::Reply;
use crate::state::{AllocationHealth, Cluster, Problem, Site, UnknownReason};

/// Each is a request to a client. Past this many, the results of the session's own sweep are used.
const MOST_CHECK_READS: usize = 20;
/// A client reports a change of a task's state within about this time.
const REPORTING_DELAY: Duration = seconds(2);

/// The session's state, with some jobs read again from the leader.
pub struct FreshState {
    cluster: Cluster,
    region: Site,
    now: Time,
}

impl ActionRunner {
    /// Reads these jobs' allocations, registrations and checks. With `only`, no other allocation's checks are read.
    pub(super) async fn read_health(
        &self,
        site: &SiteId,
        jobs: &BTreeSet<&Key>,
        only: Option<&Text>,
    ) -> Result<FreshState> {
        let unknown = || Refusal(format!("{site} is not known"));
        let (region, cluster) = (self.region(site)?, self.latest().site(site).ok_or_else(unknown)?.0.clone());
        let mut state =
            FreshState { region: cluster.sites.get(site).ok_or_else(unknown)?.clone(), cluster, now: (self.clock)() };
        state.read(self, &region, jobs.iter().map(|job| Query::JobAllocations((*job).clone())).collect()).await?;
        state.read(self, &region, state.missing_versions(jobs)).await?;

        let (mut queries, mut datacenters, mut checked) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for allocation in
            jobs.iter().flat_map(|job| state.allocations(job)).filter(|each| only.is_none_or(|id| each.id == *id))
        {
            let declared = state.region.workload.group_of(allocation).map_or(&[][..], |group| &group.services);
            for (home, service) in
                declared.iter().filter_map(|each| state.cluster.home_of(&state.region, allocation, each))
            {
                if home.id == *site {
                    queries.insert(Query::Service(service));
                } else {
                    datacenters.insert(home.id.clone());
                }
            }
            if allocation.is_running()
                && declared.iter().any(|each| each.has_checks && each.provider == Provider::Nomad)
            {
                checked.push((state.health(allocation).is_healthy(), Query::Checks(allocation.id.clone())));
            }
        }
        checked.sort();
        queries.extend(checked.into_iter().take(MOST_CHECK_READS).map(|(_, query)| query));
        for datacenter in datacenters {
            let update = match self.connections.datacenter(&datacenter)?.consistent_catalog().await {
                Ok(read) => Update::Catalog(read.catalog),
                Err(failure) => Update::Failed(Source::Services, failure),
            };
            state.cluster.apply(&datacenter, update, (self.clock)());
        }
        state.read(self, &region, queries.into_iter().collect()).await?;
        Ok(state)
    }
}

impl FreshState {
    /// A client that does not answer makes its allocation's health unknown. Any other failure ends the read.
    async fn read(&mut self, runner: &ActionRunner, region: &Region, queries: Vec<Query>) -> Result<()> {
        let api = region.into();
        for batch in queries.chunks(4) {
            for reply in join_all(batch.iter().map(|query| query.clone().fetch(&api))).await {
                if let Some(failure) = reply.failure().filter(|_| !matches!(reply, Reply::Checks(..))) {
                    return Err(failure.clone().into());
                }
                reply.apply(&mut self.cluster, &self.region.id, (runner.clock)());
            }
        }
        self.now = (runner.clock)();
        if let Some(region) = self.cluster.sites.get(&self.region.id) {
            self.region = region.clone();
        }
        Ok(())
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
    pub fn allocations<'a>(&'a self, job: &Key) -> impl Iterator<Item = &'a Allocation> + use<'a> {
        self.region.workload.of_job(job).filter(|each| each.is_wanted()).map(AsRef::as_ref)
    }

    pub fn health<'a>(&'a self, allocation: &'a Allocation) -> AllocationHealth<'a> {
        self.cluster.health_of(&self.region, allocation, self.now)
    }

    /// Those that are healthy, or not known to be otherwise.
    pub fn serving(&self, job: &Key) -> Vec<&Allocation> {
        self.allocations(job).filter(|each| self.health(each).problem().is_none()).collect()
    }

    /// `2 healthy instances`, with those of unknown health apart.
    pub fn tally(&self, serving: &[&Allocation], noun: &str) -> String {
        let healthy = serving.iter().filter(|each| self.health(each).is_healthy()).count();
        match serving.len() - healthy {
            0 => counted(healthy, &format!("healthy {noun}")),
            unknown => format!("{} and {unknown} of unknown health", counted(healthy, &format!("healthy {noun}"))),
        }
    }
}

/// Waits for one allocation to be healthy, and to stay so for its group's `min_healthy_time`.
#[derive(Clone)]
pub struct HealthGate {
    runner: ActionRunner,
    site: SiteId,
    job: Key,
    hold: Duration,
    deadline: Duration,
    /// Why its checks in Consul cannot be read, if it has some.
    unwatched: Option<&'static str>,
    healthy_since: Arc<Mutex<Option<Time>>>,
}

impl HealthGate {
    /// Refuses one of several steps if its end cannot be told.
    pub async fn new(runner: &ActionRunner, intent: &Intent, allocation: &Allocation) -> Result<Self> {
        let site = &intent.site;
        let state = runner.read_health(site, &[&allocation.job].into(), Some(&allocation.id)).await?;
        let unread = || Refusal(format!("the job version that {} runs cannot be read", allocation.id.short()));
        let group = state.region.workload.group_of(allocation).ok_or_else(unread)?;
        let unwatched = group.services.iter().filter(|each| each.has_checks).find_map(|declared| {
            match state.cluster.registry_for(&state.region, allocation, declared, state.now) {
                Err(UnknownReason::NotWatched(why)) => Some(why),
                _ => None,
            }
        });
        if let Some(why) = unwatched.filter(|_| intent.is_one_of_several) {
            return Err(Refusal(format!(
                "each allocation must be healthy before the next is taken, and the checks of {} cannot be read ({why})",
                allocation.name
            )));
        }
        // Until a check has run once more, its result may be from before the action.
        let check_period = group.services.iter().map(|each| each.check_period).max().unwrap_or_default();
        let hold = group.update.min_healthy_time.max(check_period).max(REPORTING_DELAY);
        let stopping = group.shutdown_delay.saturating_add(group.stopping_time);
        let deadline = group.update.healthy_deadline.saturating_add(stopping).saturating_add(hold);
        Ok(Self {
            runner: runner.clone(),
            site: site.clone(),
            job: allocation.job.clone(),
            hold,
            deadline,
            unwatched,
            healthy_since: Arc::default(),
        })
    }

    /// The group's `healthy_deadline`, with the time to stop and the time to stay healthy.
    pub fn deadline(&self) -> Duration {
        self.deadline
    }

    /// For the plan.
    pub fn promise(&self) -> String {
        match self.unwatched {
            Some(why) => format!("It counts as done once it runs; its checks are not read ({why})."),
            None => format!("It counts as done once it has been healthy for {}.", brief(self.hold)),
        }
    }

    /// `subject` names the allocation in what is reported.
    pub async fn progress(&self, id: &Text, subject: &str) -> Result<Progress> {
        let state = self.runner.read_health(&self.site, &[&self.job].into(), Some(id)).await?;
        let Some(allocation) = state.region.workload.allocations.get(id) else {
            return Ok(Progress::Failed(format!("{subject} no longer exists")));
        };
        let mut healthy_since = self.healthy_since.lock().unwrap_or_else(PoisonError::into_inner);
        let since = healthy_since.take().unwrap_or(state.now);
        let word = match state.health(allocation) {
            AllocationHealth::Healthy => "is healthy",
            AllocationHealth::Unknown(UnknownReason::NotWatched(_)) => "runs; Consul was not read",
            AllocationHealth::Unknown(why) => {
                return Err(Refusal(format!("the health of {subject} is unknown: {}", why.reason(&state.region))));
            }
            AllocationHealth::Unhealthy(Problem::Stopped)
                if allocation.status == ClientStatus::Complete && allocation.desired == DesiredStatus::Run =>
            {
                return Ok(Progress::Reached(format!("{subject} has run to its end"), None));
            }
            AllocationHealth::Unhealthy(problem) if !allocation.is_wanted() => {
                return Ok(Progress::Failed(format!("{subject} is {}: {problem}", allocation.status)));
            }
            AllocationHealth::Unhealthy(problem) => {
                return Ok(Progress::Waiting(format!("{subject} is not healthy: {problem}")));
            }
        };
        *healthy_since = Some(since);
        Ok(if state.now.since(since) >= self.hold {
            Progress::Reached(format!("{subject} {word}"), None)
        } else {
            Progress::Holding(format!("{subject} {word}, and must stay so for {}", brief(self.hold)))
        })
    }
}
