//! Makes a capture's own reads in rounds, within limits on their rate and on connections.

use std::collections::VecDeque;

use futures_util::future::join_all;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use super::reads::{self, Read};
use super::selection::Selection;
use crate::client::api::SiteApi;
use crate::client::api::consul::Datacenter;
use crate::client::api::nomad::Region;
use crate::client::lookup::Connections;
use crate::history::prelude::*;

/// Between two reads of one site.
const INTERVAL: Duration = Duration::from_millis(20);
const READS_PER_SITE: usize = 4;
/// An agent allows one client 100 connections, and the console's own feeds take up to 60.
const READS_AT_ONCE: usize = 12;
const LOGS_AT_ONCE: usize = 16;
const LONGEST_ROUND: Duration = seconds(25);
/// Past this many, a region's allocations are listed once, and without their task states.
const SMALL_REGION: usize = 3000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Round {
    First,
    /// All but the agents' earlier logs.
    Last,
    /// Only use, checks and metrics.
    Sample,
}

/// The agents whose logs have been asked for.
#[derive(Default)]
struct Followed {
    agents: HashSet<(SiteId, AgentRef)>,
    tasks: JoinSet<()>,
}

pub struct Sweep {
    connections: Connections,
    with_logs: bool,
    permits: Semaphore,
    followed: Mutex<Followed>,
}

impl Sweep {
    pub fn new(connections: Connections, with_logs: bool) -> Self {
        Self { connections, with_logs, permits: Semaphore::new(READS_AT_ONCE), followed: Mutex::default() }
    }

    /// `named` are read before any other suspect.
    pub async fn run(&self, round: Round, observation: &Observation, named: &[(SiteId, ObjectRef)]) {
        let (mut sites, mut agents) = (Vec::new(), Vec::new());
        for (cluster, site) in observation.sites() {
            let Ok(transport) = self.connections.transport(&site.id) else { continue };
            let api = SiteApi { transport, name: site.id.name.clone(), consistent: false };
            let selection = Selection::of(observation, cluster, site, named);
            let is_troubled = observation.all_findings().any(|finding| finding.site == site.id);
            let ranked = selection.agents.iter().enumerate();
            agents.extend(
                ranked.map(|(rank, agent)| ((!is_troubled, rank), site.id.clone(), api.clone(), agent.clone())),
            );
            let is_readable = site.coverage.check(Source::Leadership, observation.now).is_ok();
            let work = self.work(round, is_readable, &api, site, &selection);
            sites.push(self.read_site(api, work));
        }
        agents.sort_by_key(|(rank, ..)| *rank);
        for (_, site, api, agent) in agents.into_iter().filter(|_| self.with_logs) {
            self.follow_log(site, api, agent);
        }
        let _ = timeout(LONGEST_ROUND, join_all(sites)).await;
    }

    /// Where the entry point has no way to a site, only its agents are asked.
    fn work(
        &self,
        round: Round,
        is_readable: bool,
        api: &SiteApi,
        site: &Site,
        selection: &Selection,
    ) -> VecDeque<Vec<Read>> {
        let (region, in_full) = (Region::from(api), round != Round::Sample);
        let is_nomad = site.id.provider == Provider::Nomad;
        let mut work = VecDeque::new();
        if is_readable && in_full && is_nomad {
            let is_small = site.workload.allocations.len() <= SMALL_REGION;
            work.extend(reads::region_lists(&region, is_small));
            work.extend(selection.jobs.iter().map(|job| reads::job(&region, site, job)));
        } else if is_readable && in_full {
            work.extend(reads::datacenter_lists(&Datacenter::from(api)));
        }
        work.extend(selection.agents.iter().flat_map(|agent| reads::agent(api, agent, in_full)));
        let past_logs = selection.agents.iter().filter_map(|agent| site.past_log(agent));
        let past_logs = past_logs.filter(|_| self.with_logs && round == Round::First).take(LOGS_AT_ONCE);
        work.extend(past_logs.map(|query| vec![Read::Query(query)]));
        for allocation in selection.allocations.iter().filter(|_| is_readable) {
            let node = site.workload.nodes.get(&allocation.node);
            let is_reachable =
                node.is_some_and(|node| node.is_ready() && site.heartbeats(&node.id).silent_since().is_none());
            let mut own = Vec::from_iter(in_full.then(|| Read::AllocationWithSecrets(allocation.id.clone())));
            if is_reachable {
                own.extend(reads::allocation_sample(&region, allocation));
            }
            if is_reachable && in_full {
                own.extend(reads::allocation_files(site, allocation, self.with_logs));
            }
            work.push_back(own);
        }
        work
    }

    async fn read_site(&self, api: SiteApi, work: VecDeque<Vec<Read>>) {
        let (work, next_at) = (Mutex::new(work), Mutex::new(Instant::now()));
        let queue = || work.lock().unwrap_or_else(PoisonError::into_inner);
        let turn = || {
            let mut next_at = next_at.lock().unwrap_or_else(PoisonError::into_inner);
            *next_at = (*next_at + INTERVAL).max(Instant::now());
            sleep_until(*next_at)
        };
        let worker = || async {
            while let Some(reads) = { queue().pop_front() } {
                let mut reads = VecDeque::from(reads);
                while let Some(next) = reads.pop_front() {
                    turn().await;
                    let _permit = self.permits.acquire().await;
                    match Box::pin(reads::make(&api, next)).await.map_err(|failure| failure.kind) {
                        Ok(more) => reads.extend(more),
                        Err(FailureKind::Throttled) => return queue().clear(),
                        Err(FailureKind::Denied | FailureKind::NotFound | FailureKind::Rejected) => {}
                        Err(_) => break,
                    }
                }
            }
        };
        join_all((0..READS_PER_SITE).map(|_| worker())).await;
    }

    fn follow_log(&self, site: SiteId, api: SiteApi, agent: AgentRef) {
        let Followed { agents, tasks } = &mut *self.followed.lock().unwrap_or_else(PoisonError::into_inner);
        while tasks.try_join_next().is_some() {}
        if tasks.len() < LOGS_AT_ONCE && agents.insert((site, agent.clone())) {
            tasks.spawn(async move {
                let Ok(mut log) = api.monitor(&agent, "info").await else { return };
                while log.next().await.is_ok() {}
            });
        }
    }
}
