//! How each update from the feeds changes a site.

use super::{Effects, Scope, Site, TimelineEntry, Unreadable};
use crate::cluster::state::table::Edit;
use crate::cluster::{
    Catalog, Change, Evaluation, Failure, Listing, MOST_EVALUATIONS, Mode, Severity, Source, Time, Topic, Update,
};

impl Site {
    pub(super) fn apply(&mut self, update: Update, at: Time, effects: &mut Effects) {
        if !matches!(update, Update::Events(..)) {
            effects.scopes.insert(Scope::Site);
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
            Update::ServerViews(server_views) => {
                self.raft.server_views = server_views;
                Source::Servers
            }
            Update::Timing(took) => return self.latency.record(took),
            Update::FailoverTtl(ttl) => return self.raft.failover_ttl = Some(ttl),
            Update::Keys(keys) => return self.continuity.observe_keys(keys, at),
            Update::Following(mode) => {
                if mode == Mode::Polling {
                    // With no events to weigh them against, each list is the truth, whatever its index.
                    workload.forget_indexes();
                }
                let was_held_back = self.coverage.polling_reason().is_some_and(Failure::is_stream_held_back);
                self.coverage.follow(mode);
                let text = match self.coverage.polling_reason().filter(|failure| failure.is_stream_held_back()) {
                    Some(failure) if !was_held_back => {
                        Some((Severity::Warning, format!("using blocking queries: {failure}")))
                    }
                    None if was_held_back => Some((Severity::Info, "following the event stream again".into())),
                    _ => None,
                };
                effects.timeline_entries.extend(
                    text.map(|(severity, text)| TimelineEntry::new(at, Topic::Connection, severity, text, None)),
                );
                Source::Changes
            }
            Update::Nodes(listing) => {
                let edits = workload.nodes.replace(listing);
                workload.nodes_edited(edits, effects);
                Source::Nodes
            }
            Update::Jobs(listing) => {
                self.continuity.compare(workload, &listing, at);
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
                    effects.scopes.extend(workload.job_keys().cloned().map(Scope::Job));
                }
                workload.evaluations.replace(listing, effects);
                Source::Evaluations
            }
            Update::Deployments(listing) => {
                workload.deployments.replace(listing, effects);
                Source::Deployments
            }
            Update::ServiceNames(names) => {
                self.registry.list_names(names, self.coverage.mode, at, effects);
                Source::Services
            }
            Update::Events(index, changes) => {
                for change in changes {
                    self.recent_events.add(index, &change, at);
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
                return self.coverage.await_lists();
            }
            Update::Visibility(limit) => return self.visibility = limit.map_err(Unreadable::Failed),

            Update::Failed(source, failure) => return self.coverage.failed(source, failure),
        };
        self.coverage.succeeded(source, at);
    }

    fn change(&mut self, index: u64, change: Change, at: Time, effects: &mut Effects) {
        let workload = &mut self.workload;
        match &change {
            Change::Job(_) => self.continuity.observe_job_event(index),
            Change::JobDeregistered(job) | Change::JobRemoved(job) => self.continuity.excuse(job),
            // What probes showed before it went down says nothing of it once it is back.
            Change::Node(node) if !node.is_ready() => drop(self.heartbeats.remove(&node.id)),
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
                let is_live_change = self.coverage.check(Source::Deployments, at).is_ok();
                let edit = workload.deployments.set(index, &deployment.id.clone(), Some(deployment), effects);
                if let Some(Edit { before: Some(before), after: Some(after) }) = edit
                    && is_live_change
                    && before.status != after.status
                {
                    effects.timeline_entries.push(TimelineEntry::of_deployment(&after, at));
                }
            }
            Change::Registered(entry) => self.registry.apply(index, *entry, true, at, effects),
            Change::Deregistered(entry) => self.registry.apply(index, *entry, false, at, effects),
        }
    }

    fn set_catalog(&mut self, catalog: Catalog, at: Time, effects: &mut Effects) {
        let nodes = catalog.nodes.into_iter().map(|node| (node.name.clone(), node)).collect();
        effects.links |= self.catalog_nodes != nodes;
        self.catalog_nodes = nodes;
        self.registry.replace(catalog.registrations, at, effects);
    }
}
