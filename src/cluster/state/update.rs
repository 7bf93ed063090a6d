//! How each update from the feeds changes a site.

use super::{Effects, Scope, Site, TimelineEntry, Unreadable};
use crate::cluster::{Catalog, Change, Failure, Listing, Mode, Severity, Source, StreamEvent, Time, Topic, Update};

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
            Update::Jobs(listing) => {
                self.continuity.compare(workload, &listing, at);
                let edits = workload.jobs.replace(listing);
                workload.jobs_edited(edits, effects);
                Source::Jobs
            }
            Update::ServiceNames(names) => {
                self.registry.list_names(names, self.coverage.mode, at, effects);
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
                return self.coverage.await_lists();
            }
            Update::Visibility(limit) => return self.visibility = limit.map_err(Unreadable::Failed),

            Update::Failed(source, failure) => return self.coverage.failed(source, failure),
            list => match self.replace_table(list, effects) {
                Some(source) => source,
                None => return,
            },
        };
        self.coverage.succeeded(source, at);
    }

    fn change(&mut self, index: u64, change: Change, at: Time, effects: &mut Effects) {
        if let Some(event) = StreamEvent::of(&change) {
            self.recent_events.add(event, index, at);
        }
        let workload = &mut self.workload;
        match &change {
            Change::Job(_) => self.continuity.observe_job_event(index),
            Change::JobDeregistered(job) | Change::JobRemoved(job) => self.continuity.excuse(job),
            _ => {}
        }
        match change {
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
            Change::Registered(entry) => self.registry.apply(index, *entry, true, at, effects),
            Change::Deregistered(entry) => self.registry.apply(index, *entry, false, at, effects),
            row => self.set_row(index, row, at, effects),
        }
    }

    fn set_catalog(&mut self, catalog: Catalog, at: Time, effects: &mut Effects) {
        let nodes = catalog.nodes.into_iter().map(|node| (node.name.clone(), node)).collect();
        effects.links |= self.catalog_nodes != nodes;
        self.catalog_nodes = nodes;
        self.registry.replace(catalog.registrations, at, effects);
    }
}
