//! How each update from the feeds changes a site.

use std::sync::Arc;

use super::site::Read;
use super::{Blind, Effects, Moment, Site, Unit};
use crate::model::{
    Answer, Catalog, Change, Evaluation, Failure, Listing, MOST_EVALUATIONS, Mode, Severity, Source, Time, Update, Want,
};
use crate::state::Topic;
use crate::state::table::Edit;

impl Site {
    pub(super) fn apply(&mut self, update: Update, at: Time, effects: &mut Effects) {
        if !matches!(update, Update::Events(..)) {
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
            Update::Opinions(opinions) => {
                self.raft.opinions = opinions;
                Source::Servers
            }
            Update::Timing(took) => return self.latency.record(took),
            Update::FailoverTtl(ttl) => return self.raft.failover_ttl = Some(ttl),
            Update::Keys(keys) => return self.lineage.observe_keys(keys, at),
            Update::Following(mode) => {
                if mode == Mode::Polling {
                    // With no events to weigh them against, each list is the truth, whatever its index.
                    workload.forget_indexes();
                }
                let was_held_back = self.sight.polling_reason().is_some_and(Failure::is_stream_held_back);
                self.sight.follow(mode);
                let text = match self.sight.polling_reason().filter(|failure| failure.is_stream_held_back()) {
                    Some(failure) if !was_held_back => {
                        Some((Severity::Warning, format!("using blocking queries: {failure}")))
                    }
                    None if was_held_back => Some((Severity::Info, "following the event stream again".into())),
                    _ => None,
                };
                effects
                    .moments
                    .extend(text.map(|(severity, text)| Moment::new(at, Topic::Connection, severity, text, None)));
                Source::Changes
            }
            Update::Nodes(listing) => {
                let edits = workload.nodes.replace(listing);
                workload.nodes_edited(edits, effects);
                Source::Nodes
            }
            Update::Jobs(listing) => {
                self.lineage.compare(workload, &listing, at);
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
                let are_cut = listing.rows.len() >= MOST_EVALUATIONS;
                if std::mem::replace(&mut workload.evaluations_are_cut, are_cut) != are_cut {
                    effects.units.extend(workload.job_keys().cloned().map(Unit::Job));
                }
                workload.evaluations.replace(listing, effects);
                Source::Evaluations
            }
            Update::Deployments(listing) => {
                workload.deployments.replace(listing, effects);
                Source::Deployments
            }
            Update::ServiceNames(names) => {
                self.registry.list_names(names, self.sight.mode, at, effects);
                Source::Services
            }
            Update::Events(index, changes) => {
                for change in changes {
                    self.streamed.add(index, &change, at);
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
        match &change {
            Change::Job(_) => self.lineage.observe_job_event(index),
            Change::JobDeregistered(job) | Change::JobRemoved(job) => self.lineage.excuse(job),
            // What probes showed before it went down says nothing of it once it is back.
            Change::Node(node) if !node.is_ready() => drop(self.pulses.remove(&node.id)),
            _ => {}
        }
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
                workload.evaluations.set(index, &id, Some(evaluation).filter(Evaluation::is_worth_keeping), effects);
            }
            Change::Deployment(deployment) => {
                // Events that the stream replays before the first list are old, and carry no time of their own.
                let is_news = self.sight.check(Source::Deployments, at).is_ok();
                let edit = workload.deployments.set(index, &deployment.id.clone(), Some(deployment), effects);
                if let Some(Edit { before: Some(before), after: Some(after) }) = edit
                    && is_news
                    && before.status != after.status
                {
                    effects.moments.push(Moment::of_deployment(&after, at));
                }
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
            Want::Allocation(id) | Want::Checks(id) => {
                effects.allocations.push(id.clone());
                effects.registrants.push(id.clone());
            }
            Want::Node(_) | Want::Probe(_) | Want::Heartbeat(..) | Want::Broker => {}

            Want::File(id, _) => effects.registrants.push(id.clone()),
        }
        let probed = if let Want::Probe(id) | Want::Heartbeat(id, _) = &want { Some(id) } else { None };
        let was_silent = probed.map(|id| self.pulse(id).silent_since().is_some());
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
                    workload.learn_spec(*spec, effects);
                }
            }
            Ok(Answer::Node(id, listing)) => {
                let edits = workload.nodes.merge(listing, [id]);
                workload.nodes_edited(edits, effects);
            }
            Ok(Answer::JobVersions(job, versions)) => {
                workload.histories.insert(job.clone());
                effects.moments.extend(
                    versions.into_iter().map(|spec| Moment::of_job_version(&job, spec.version, spec.job.submitted)),
                );
            }
            Ok(Answer::Probe(id, reach)) => self.pulses.entry(id).or_default().probed(reach, at),
            Ok(Answer::Heartbeat(id, heartbeat)) => {
                self.pulses.entry(id).or_default().heartbeat = Some((at, heartbeat));
            }
            Ok(Answer::File(id, path, endpoints)) => drop(self.files.insert((id, path), (at, Arc::new(endpoints)))),
            Ok(Answer::Checks(id, results)) => drop(self.checks.insert(id, (at, results.into()))),
            Ok(Answer::Broker { paused }) => self.broker_paused = Some(paused),
            // An older answer would pass for the present one.
            Err(_) => match &want {
                Want::Heartbeat(id, _) => self.pulses.entry(id.clone()).or_default().heartbeat = None,
                Want::Checks(id) => drop(self.checks.remove(id)),

                Want::File(id, path) => drop(self.files.remove(&(id.clone(), path.clone()))),
                _ => {}
            },
        }
        if let Some(id) = probed.filter(|id| was_silent != Some(self.pulse(id).silent_since().is_some())) {
            effects.units.extend(self.workload.on_node(id).map(|each| Unit::Job(each.job.clone())));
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
