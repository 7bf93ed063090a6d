//! One region or datacenter, and how updates change it.

use std::time::Duration;

use super::raft::Raft;
use super::registry::Registry;
use super::sight::Sight;
use super::workload::Workload;
use super::{Blind, Currency, Effects, Moment, Unit};
use crate::model::{
    Answer, Catalog, CatalogNode, Change, Failure, Listing, Mode, SiteId, Source, Text, Time, Update, Want, seconds,
};

/// How long the outcome of a single read is remembered.
const READS_KEPT: Duration = seconds(600);

#[derive(Clone, Debug)]
pub struct Read {
    pub at: Time,
    pub failure: Option<Failure>,
    /// The object exists, although the list leaves it out.
    pub unlisted: bool,
}

#[derive(Clone)]
pub struct Site {
    pub id: SiteId,
    pub sight: Sight,
    pub raft: Raft,
    pub registry: Registry,
    /// Empty in a Consul datacenter.
    pub workload: Workload,
    /// Empty in a Nomad region.
    pub catalog_nodes: imbl::OrdMap<Text, CatalogNode>,
    /// Whether we see all of the site. If not, absence proves nothing.
    pub whole_view: Result<(), Blind>,
    pub reads: imbl::HashMap<Want, Read>,
}

impl Site {
    pub fn new(id: SiteId) -> Self {
        Self {
            sight: Sight::new(id.provider),
            id,
            raft: Raft::default(),
            registry: Registry::default(),
            workload: Workload::default(),
            catalog_nodes: imbl::OrdMap::new(),
            whole_view: Err(Blind::NotYetRead),
            reads: imbl::HashMap::new(),
        }
    }

    /// Whether all of `sources` can be trusted now.
    pub fn sees(&self, sources: &[Source], now: Time) -> Result<(), Blind> {
        for source in sources.iter().filter(|source| self.sight.sources().any(|own| own == **source)) {
            self.sight.check(Source::Leadership, now)?;
            if *source != Source::Leadership && self.raft.leader.is_none() {
                return Err(Blind::NoLeader);
            }
            self.sight.check(*source, now)?;
        }
        Ok(())
    }

    pub fn sees_core(&self, now: Time) -> Result<(), Blind> {
        self.sees(Source::core(self.id.provider), now)?;
        match self.registry.unread().next() {
            Some(service) => Err(self.why_unread(&Want::Service(service.clone()))),
            None => Ok(()),
        }
    }

    pub fn currency(&self, now: Time) -> Currency {
        let core = Source::core(self.id.provider);
        let problem = core.iter().find_map(|source| self.sight.check(*source, now).err());
        let oldest = core.iter().map(|source| self.sight.current_at(*source)).min().flatten();
        match (problem, oldest, self.raft.leaderless_since) {
            (Some(Blind::NotYetRead), ..) => Currency::Loading,
            (Some(_), None, _) => Currency::Unread,
            (Some(_), Some(at), _) => Currency::Old(now.since(at)),
            (None, _, Some(since)) => Currency::Follower(now.since(since)),
            _ if self.registry.unread().next().is_some() => Currency::Loading,
            _ if self.sight.mode == Mode::Polling => Currency::Polled,
            _ => Currency::Live,
        }
    }

    /// Nodes that are up, and all nodes.
    pub fn node_counts(&self) -> (usize, usize) {
        let agents = self.catalog_nodes.values().filter(|node| node.agent_alive != Some(false)).count();
        (self.workload.ready_nodes() + agents, self.workload.nodes.len() + self.catalog_nodes.len())
    }

    /// Every source has answered or failed, or the site as a whole is out of reach.
    pub fn has_settled(&self, now: Time) -> bool {
        let tested = self.whole_view != Err(Blind::NotYetRead) || !self.sight.was_read(Source::Services);
        (self.sight.has_settled() && tested)
            || matches!(self.sight.check(Source::Leadership, now), Err(Blind::Failed(_)))
    }

    /// Why something that is wanted is not here.
    pub fn why_unread(&self, want: &Want) -> Blind {
        self.reads.get(want).and_then(|read| read.failure.clone()).map_or(Blind::NotYetRead, Blind::Failed)
    }

    pub fn read_since(&self, want: &Want, since: Time) -> bool {
        self.reads.get(want).is_some_and(|read| read.failure.is_none() && read.at >= since)
    }

    pub fn has_unlisted(&self, allocation: &Text) -> bool {
        self.reads.get(&Want::Allocation(allocation.clone())).is_some_and(|read| read.unlisted)
    }

    pub(super) fn forget_old_reads(&mut self, now: Time) {
        self.reads.retain(|_, read| now.since(read.at) < READS_KEPT);
    }

    pub(super) fn apply(&mut self, update: Update, at: Time, effects: &mut Effects) {
        if !matches!(update, Update::Events(..) | Update::Answered(..)) {
            effects.units.insert(Unit::Site);
        }
        let workload = &mut self.workload;
        let source = match update {
            Update::Leadership(leadership) => {
                self.raft.observe_leadership(leadership, at, effects);
                Source::Leadership
            }
            Update::Autopilot(servers) => {
                self.raft.observe_health(servers, at, effects);
                Source::Autopilot
            }
            Update::Following(mode) => {
                if mode == Mode::Polling {
                    // With no events to weigh them against, each list is the truth, whatever its index.
                    workload.forget_indexes();
                }
                self.sight.mode = mode;
                Source::Changes
            }
            Update::Nodes(listing) => {
                let edits = workload.nodes.replace(listing);
                workload.nodes_edited(edits, effects);
                Source::Nodes
            }
            Update::Jobs(listing) => {
                let edits = workload.jobs.replace(listing);
                workload.jobs_edited(edits, effects);
                Source::Jobs
            }
            Update::Allocations(listing) => {
                let edits = workload.allocations.replace(listing);
                workload.allocations_edited(edits, effects);
                Source::Allocations
            }
            Update::Evaluations(listing) => {
                workload.evaluations.replace(listing);
                Source::Evaluations
            }
            Update::Deployments(listing) => {
                workload.deployments.replace(listing);
                Source::Deployments
            }
            Update::ServiceNames(names) => {
                self.registry.list_names(names, self.sight.mode, at, effects);
                Source::Services
            }
            Update::Events(index, changes) => {
                for change in changes {
                    self.change(index, change, at, effects);
                }
                Source::Changes
            }
            Update::Catalog(catalog) => {
                self.set_catalog(catalog, at, effects);
                Source::Services
            }
            Update::Resync => {
                workload.forget_indexes();
                self.registry.forget_indexes();
                return self.sight.await_lists();
            }
            Update::Visibility(limit) => return self.whole_view = limit.map_err(Blind::Failed),
            Update::Answered(want, outcome) => return self.answer(want, outcome, at, effects),
            Update::Failed(source, failure) => return self.sight.failed(source, failure),
        };
        self.sight.succeeded(source, at);
    }

    fn change(&mut self, index: u64, change: Change, at: Time, effects: &mut Effects) {
        let workload = &mut self.workload;
        match change {
            Change::Node(node) => {
                let edit = workload.nodes.set(index, &node.id.clone(), Some(*node));
                workload.nodes_edited(edit, effects);
            }
            Change::NodeRemoved(id) => {
                let edit = workload.nodes.set(index, &id, None);
                workload.nodes_edited(edit, effects);
            }
            Change::Job(spec) => workload.set_job(index, &spec.job.key.clone(), Some(*spec), effects),
            Change::JobDeregistered(job) => {
                workload.touch_job(&job, effects);
                workload.deregistered.insert(job, at);
            }
            Change::JobRemoved(job) => {
                workload.set_job(index, &job, None, effects);
                workload.set_job_allocations(&job, Listing { index, rows: Vec::new() }, effects);
            }
            Change::Allocation(allocation) => {
                let edit = workload.allocations.set(index, &allocation.id.clone(), Some(*allocation));
                workload.allocations_edited(edit, effects);
            }
            Change::Evaluation(evaluation) => {
                let id = evaluation.id.clone();
                workload.evaluations.set(index, &id, Some(evaluation).filter(|each| !each.is_finished()));
            }
            Change::Deployment(deployment) => {
                // Events that the stream replays before the first list are old, and carry no time of their own.
                let is_news = self.sight.check(Source::Deployments, at).is_ok();
                let changed = workload.set_deployment(index, deployment).filter(|_| is_news);
                effects.moments.extend(changed.map(|deployment| Moment::of_deployment(&deployment, at)));
            }
            Change::Registered(entry) => self.registry.apply(index, *entry, true, at, effects),
            Change::Deregistered(entry) => self.registry.apply(index, *entry, false, at, effects),
        }
    }

    fn answer(&mut self, want: Want, outcome: Result<Box<Answer>, Failure>, at: Time, effects: &mut Effects) {
        match &want {
            Want::Service(service) => effects.units.extend([Unit::Service(service.clone())]),
            Want::Job(job) | Want::JobAllocations(job) | Want::JobVersions(job) => {
                self.workload.touch_job(job, effects);
            }
            Want::Allocation(id) => {
                effects.allocations.push(id.clone());
                effects.registrants.push(id.clone());
            }
            Want::Node(_) => effects.units.extend([Unit::Site]),
        }
        let mut read = Read { at, failure: outcome.as_ref().err().cloned(), unlisted: false };
        let workload = &mut self.workload;
        match outcome.map(|answer| *answer) {
            Ok(Answer::Service(service, listing)) => self.registry.list(&service, listing, at, effects),
            Ok(Answer::Job(job, mut listing)) => workload.set_job(listing.index, &job, listing.rows.pop(), effects),
            Ok(Answer::JobAllocations(job, listing)) => {
                // The job itself is read at the same time, and either answer may come first.
                if self.reads.get(&Want::Job(job.clone())).map(|read| read.at)
                    >= workload.deregistered.get(&job).copied()
                {
                    workload.deregistered.remove(&job);
                }
                workload.set_job_allocations(&job, listing, effects);
            }
            Ok(Answer::Allocation(id, listing, spec)) => {
                let exists = !listing.rows.is_empty();
                let edits = workload.allocations.merge(listing, [id.clone()]);
                read.unlisted = exists && workload.allocations.get(&id).is_none();
                workload.allocations_edited(edits, effects);
                if let Some(spec) = spec {
                    workload.learn_spec(spec, effects);
                }
            }
            Ok(Answer::Node(id, listing)) => {
                let edits = workload.nodes.merge(listing, [id]);
                workload.nodes_edited(edits, effects);
            }
            Ok(Answer::JobVersions(job, versions)) => {
                workload.histories.insert(job.clone());
                effects
                    .moments
                    .extend(versions.into_iter().map(|(version, at)| Moment::of_job_version(&job, version, at)));
            }
            Err(_) => {}
        }
        self.reads.insert(want, read);
    }

    fn set_catalog(&mut self, catalog: Catalog, at: Time, effects: &mut Effects) {
        let nodes = catalog.nodes.into_iter().map(|node| (node.name.clone(), node)).collect();
        effects.links |= self.catalog_nodes != nodes;
        self.catalog_nodes = nodes;
        self.registry.replace(catalog.registrations, at, effects);
    }
}
