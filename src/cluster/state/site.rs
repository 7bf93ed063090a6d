//! One region or datacenter, and how far what we hold of it can be trusted.

use std::sync::Arc;
use std::time::Duration;

use super::continuity::Continuity;
use super::coverage::Coverage;
use super::effects::{Effects, Scope};
use super::log_facts::LogFacts;
use super::raft::Raft;
use super::recent_events::RecentEvents;
use super::registry::Registry;
use super::trend::{Sample, Trend};
use super::workload::Workload;
use super::{Freshness, Heartbeats, Map, TimelineEntry, Unreadable};
use crate::cluster::state::latency::Latency;
use crate::cluster::{
    CatalogNode, ChangeKind, ChangeLog, ChangeRecord, CheckResult, Failure, HealthCounts, Key, Mode, Provider, Query,
    SiteId, Source, Text, Time, seconds,
};

/// How long the outcome of a single read is remembered.
const READS_KEPT: Duration = seconds(600);
/// In nodes.
const LARGE_REGION: usize = 200;
const RENAMINGS_KEPT: usize = 8;
const NODE_CHANGES_KEPT: usize = 3;

/// When a node's name or address changed, what it was, and what it became.
pub type Renaming = (Time, Text, Text);

#[derive(Clone, Debug)]
pub struct Read {
    pub at: Time,
    pub failure: Option<Failure>,
}

/// The latest reply of a resource that has no table of its own.
#[derive(Clone)]
pub struct KeptReply {
    pub at: Time,
    pub reply: Arc<dyn std::any::Any + Send + Sync>,
    /// It is kept for as long as this allocation runs.
    pub allocation: Option<Text>,
}

#[derive(Clone)]
pub struct Site {
    pub id: SiteId,
    /// As in `Cluster::addresses`.
    pub address: Option<Text>,
    pub coverage: Coverage,
    pub raft: Raft,
    pub registry: Registry,
    /// Empty in a Consul datacenter.
    pub workload: Workload,
    /// Empty in a Nomad region.
    pub catalog_nodes: imbl::OrdMap<Text, CatalogNode>,
    /// The agents in its gossip pool, dead ones too. Empty unless it is the entry point's own datacenter.
    pub gossiping: Arc<std::collections::BTreeSet<Text>>,
    /// Whether we see all of the site. If not, absence proves nothing.
    pub visibility: Result<(), Unreadable>,
    pub reads: Map<Query, Read>,
    pub continuity: Continuity,
    /// Set if the site is known only from agent logs. Its tables then hold just what those imply.
    pub logs: Option<LogFacts>,
    pub trend: Trend,
    pub latency: Latency,
    /// Allocations that exist, although the list leaves them out.
    pub unlisted_allocations: imbl::HashSet<Text>,
    /// By node, the latest few.
    pub renamings: Map<Text, Vec<Renaming>>,
    /// By node: the latest few changes of its size or attributes that this console saw.
    pub node_changes: Map<Text, Vec<(Time, Text)>>,
    pub changes: ChangeLog,
    /// By allocation, with the time of the read.
    pub checks: Map<Text, (Time, Arc<[CheckResult]>)>,
    /// As of the engine's last step. Jobs that want nothing are left out.
    pub job_health: Map<Key, HealthCounts>,
    /// For each service and system job, as of that step: the sorted ids of its allocations that are unhealthy or unknown.
    pub not_healthy: Map<Key, Arc<[Text]>>,
    pub recent_events: RecentEvents,
    /// The nodes that are on screen.
    pub focus: Vec<Text>,
    pub heartbeats: Map<Text, Heartbeats>,
    pub replies: Map<Query, KeptReply>,
}

impl Site {
    pub fn at(id: SiteId, address: Option<&Text>) -> Self {
        Self { address: address.cloned(), ..Self::new(id) }
    }

    pub fn new(id: SiteId) -> Self {
        Self {
            address: None,
            coverage: Coverage::new(id.provider),
            id,
            raft: Raft::default(),
            registry: Registry::default(),
            workload: Workload::default(),
            catalog_nodes: imbl::OrdMap::new(),
            gossiping: Arc::default(),
            visibility: Err(Unreadable::NotYetRead),
            reads: Map::default(),
            continuity: Continuity::default(),
            logs: None,
            trend: Trend::default(),
            latency: Latency::default(),
            unlisted_allocations: imbl::HashSet::new(),
            renamings: Map::default(),
            node_changes: Map::default(),
            changes: ChangeLog::default(),
            checks: Map::default(),
            job_health: Map::default(),
            not_healthy: Map::default(),
            recent_events: RecentEvents::default(),
            focus: Vec::new(),
            heartbeats: Map::default(),
            replies: Map::default(),
        }
    }

    /// Whether all of `sources` can be trusted now.
    pub fn require_current(&self, sources: &[Source], now: Time) -> Result<(), Unreadable> {
        for source in sources.iter().filter(|source| self.coverage.sources().any(|own| own == **source)) {
            self.coverage.check(Source::Leadership, now)?;
            if !matches!(source, Source::Leadership | Source::Servers) && self.raft.leader.is_none() {
                return Err(Unreadable::NoLeader);
            }
            self.coverage.check(*source, now)?;
        }
        Ok(())
    }

    pub fn require_core_current(&self, now: Time) -> Result<(), Unreadable> {
        self.require_current(Source::core(self.id.provider), now)?;
        match self.registry.unread().next() {
            Some(service) => Err(self.why_unread(&Query::Service(service.clone()))),
            None => Ok(()),
        }
    }

    pub fn freshness(&self, now: Time) -> Freshness {
        let core = Source::core(self.id.provider);
        let problem = core.iter().find_map(|source| self.coverage.check(*source, now).err());
        let oldest = core.iter().map(|source| self.coverage.current_at(*source)).min().flatten();
        match (problem, oldest, self.raft.leaderless_since) {
            (Some(Unreadable::NotYetRead), ..) => Freshness::Loading,
            (Some(_), None, _) if Source::TABLES.iter().any(|table| self.coverage.was_read(*table)) => {
                Freshness::PartlyRead
            }
            (Some(_), None, _) => Freshness::Unread,
            (Some(_), Some(at), _) => Freshness::Old(now.since(at)),
            (None, _, Some(since)) => Freshness::Follower(now.since(since)),
            _ if self.registry.unread().next().is_some() => Freshness::Loading,
            _ if self.coverage.mode == Mode::Polling => Freshness::Polled,
            _ => Freshness::Live,
        }
    }

    /// Too large to go through every node on each change.
    pub fn is_large(&self) -> bool {
        self.logs.is_none() && self.workload.nodes.len() > LARGE_REGION
    }

    /// Nodes that are up, and all nodes.
    pub fn node_counts(&self) -> (usize, usize) {
        let agents = self.catalog_nodes.values().filter(|node| node.agent_alive != Some(false)).count();
        (self.workload.ready_nodes() + agents, self.workload.nodes.len() + self.catalog_nodes.len())
    }

    /// Every source has answered or failed, or the site as a whole is out of reach.
    pub fn has_settled(&self, now: Time) -> bool {
        let tested = self.visibility != Err(Unreadable::NotYetRead) || !self.coverage.was_read(Source::Services);
        (self.coverage.has_settled() && tested)
            || matches!(self.coverage.check(Source::Leadership, now), Err(Unreadable::Failed(_)))
    }

    /// Why something that is wanted is not here.
    pub fn why_unread(&self, query: &Query) -> Unreadable {
        self.reads.get(query).and_then(|read| read.failure.clone()).map_or(Unreadable::NotYetRead, Unreadable::Failed)
    }

    pub fn read_since(&self, query: &Query, since: Time) -> bool {
        self.reads.get(query).is_some_and(|read| read.failure.is_none() && read.at >= since)
    }

    /// If the node falls silent or is heard again, the rules of its jobs run again.
    pub fn update_heartbeats(&mut self, node: &Text, effects: &mut Effects, update: impl FnOnce(&mut Heartbeats)) {
        let heartbeats = self.heartbeats.or_default(node);
        let was_silent = heartbeats.silent_since().is_some();
        update(heartbeats);
        if was_silent != heartbeats.silent_since().is_some() {
            effects.nodes = true;
            effects.scopes.extend(self.workload.on_node(node).map(|each| Scope::Job(each.job.clone())));
        }
    }

    pub fn heartbeats(&self, node: &Text) -> Heartbeats {
        self.heartbeats.get(node).copied().unwrap_or_default()
    }

    pub(super) fn sample(&mut self, now: Time) {
        if self.freshness(now) == Freshness::Loading {
            return;
        }
        let nodes = if self.id.provider == Provider::Nomad { Source::Nodes } else { Source::Services };
        let sample = Sample {
            leaderless: self.raft.leaderless_since.is_some(),
            elected: self.raft.elections.last().is_some_and(|election| now.since(election.at) < seconds(2)),
            ready_nodes: self.require_current(&[nodes], now).ok().map(|()| self.node_counts().0),
            running: self.require_current(&[Source::Allocations], now).ok().map(|()| self.workload.running),
        };
        self.trend.record(sample, now);
    }

    pub(super) fn note_identities(&mut self, renamed: Vec<(Text, Text, Text)>, at: Time) {
        for (id, before, after) in renamed {
            let changes = self.renamings.or_default(&id);
            changes.push((at, before, after));
            changes.drain(..changes.len().saturating_sub(RENAMINGS_KEPT));
        }
    }

    pub(super) fn note_changes(&mut self, at: Time, effects: &mut Effects) {
        for (id, change) in std::mem::take(&mut effects.node_changes) {
            let Some(node) = self.workload.nodes.get(&id) else { continue };
            effects.changes.push(ChangeRecord::of_node(at, ChangeKind::Node, node, &change));
            let changes = self.node_changes.or_default(&id);
            changes.push((at, change));
            changes.drain(..changes.len().saturating_sub(NODE_CHANGES_KEPT));
        }
        for record in std::mem::take(&mut effects.changes) {
            effects.timeline_entries.extend(TimelineEntry::of_change(&record, at));
            // Each run of a periodic or parameterized job is a job of its own, and no change.
            if record.version.is_none()
                || self.workload.jobs.get(&record.subject).is_none_or(|job| job.parent.is_none())
            {
                self.changes.add(record);
            }
        }
    }

    pub(super) fn forget_old_reads(&mut self, now: Time) {
        self.workload.sudden_restarts.retain(|_, at| now.since(*at) < READS_KEPT);
        self.workload.crashes.retain(|_, at| now.since(*at) < READS_KEPT);
        self.workload.count_template_keys();
        let workload = &self.workload;
        self.node_changes.retain(|id, _| workload.nodes.get(id).is_some());
        self.heartbeats.retain(|id, _| workload.nodes.get(id).is_some());
        self.renamings.retain(|id, _| workload.nodes.get(id).is_some());
        let is_running = |id: &Text| workload.allocations.get(id).is_some_and(|allocation| !allocation.is_terminal());
        self.checks.retain(|id, _| is_running(id));
        self.reads.retain(|_, read| now.since(read.at) < READS_KEPT);
        self.replies.retain(|query, kept| kept.allocation.as_ref().map_or(self.reads.contains_key(query), is_running));
        self.unlisted_allocations.retain(|id| self.reads.contains_key(&Query::Allocation(id.clone())));
    }
}
