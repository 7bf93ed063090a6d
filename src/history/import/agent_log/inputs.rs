//! Gives the log events to an engine, and collects what its rules find.

use super::entry::LogEntry;
use super::hindsight::{LEADERLESS_RUN, lacks_leader};
use crate::client::input::{Event, Input};
use crate::engine::Engine;
use crate::history::prelude::*;

const CLUSTER: &str = "logs";
/// Expired heartbeats that are no further apart than this belong together.
const EXPIRY_RUN: Duration = seconds(60);

/// The rules run only where a line can change their verdict, and see a run of lines once, whole. That keeps the time in
/// proportion to the logs.
struct Judge {
    engine: Engine,
    found: BTreeMap<(Time, Text), Arc<Finding>>,
}

impl Judge {
    fn apply(&mut self, site: &SiteId, entry: &LogEntry, event: LogEvent) {
        self.engine.apply(Input { at: entry.at, event: Event::Logged(site.clone(), entry.server.clone(), event) });
    }

    fn step(&mut self, now: Time) {
        self.engine.step(now);
        for finding in self.engine.findings().filter(|finding| finding.is_confirmed()) {
            let known = self.found.entry((finding.since, finding.id.clone())).or_insert_with(|| Arc::clone(finding));
            // A finding's evidence shrinks again as its events age.
            if finding.signal.evidence.len() >= known.signal.evidence.len() {
                *known = Arc::clone(finding);
            }
        }
    }

    /// No line says that a run has ended.
    fn end_run(&mut self, site: &SiteId, last: &LogEntry, end: LogEvent) {
        self.step(last.at);
        self.apply(site, last, end);
        self.step(last.at);
    }
}

/// Every finding that was confirmed at some point, worst first. `entries` are in the order of their times.
pub fn findings(entries: &[LogEntry], tunings: &Tunings) -> Vec<Arc<Finding>> {
    let cluster = Cluster::new(CLUSTER.into(), [Provider::Nomad, Provider::Consul]);
    let mut judge = Judge { engine: Engine::new(vec![cluster], tunings.clone()), found: BTreeMap::new() };
    let mut expired: HashMap<SiteId, Vec<&LogEntry>> = HashMap::new();
    let mut announced = HashSet::new();
    for (site, entry, ends_run) in with_ends_of_runs(entries) {
        match &entry.event {
            LogEvent::HeartbeatExpired(_) => {
                let run = expired.entry(site.clone()).or_default();
                run.push(entry);
                if ends_run {
                    run.drain(..).for_each(|each| judge.apply(&site, each, each.event.clone()));
                    judge.end_run(&site, entry, LogEvent::NodesUnknown);
                }
            }
            event if lacks_leader(event) => {
                judge.apply(&site, entry, event.clone());
                if ends_run {
                    judge.end_run(&site, entry, LogEvent::LeaderUnknown);
                }
            }
            LogEvent::Announced { name, address } if !announced.insert((name, address)) => {}
            event @ (LogEvent::TookOver | LogEvent::LogReplaced | LogEvent::Announced { .. }) => {
                if ends_run {
                    judge.step(entry.at);
                }
                judge.apply(&site, entry, event.clone());
                judge.step(entry.at);
            }
            event => judge.apply(&site, entry, event.clone()),
        }
    }
    let mut findings: Vec<_> = judge.found.into_values().collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.signal.severity));
    findings
}

/// Each with its site, and whether it ends a run. The win of an election ends a time without a leader.
fn with_ends_of_runs(entries: &[LogEntry]) -> impl Iterator<Item = (SiteId, &LogEntry, bool)> {
    let mut all = Vec::new();
    // Going backwards: when the next line of each kind comes, by site.
    let (mut next_election, mut next_expiry): (HashMap<SiteId, Time>, HashMap<SiteId, Time>) = Default::default();
    for entry in entries.iter().rev().filter(|entry| !entry.is_void) {
        let region = match &entry.event {
            LogEvent::Announced { name, .. } | LogEvent::Left(name) if entry.provider == Provider::Nomad => {
                Text::new(name.rsplit('.').next().unwrap_or_default())
            }
            _ => entry.region.clone().unwrap_or(UNKNOWN_REGION.into()),
        };
        let site = SiteId { cluster: CLUSTER.into(), provider: entry.provider, name: region };
        let is_last = |next: &mut HashMap<SiteId, Time>, run: Duration| {
            next.insert(site.clone(), entry.at).is_none_or(|at| at.since(entry.at) > run)
        };
        let ends_run = match &entry.event {
            LogEvent::TookOver => {
                next_election.insert(site.clone(), entry.at);
                // A new leader starts every node's timer anew.
                next_expiry.remove(&site);
                true
            }
            LogEvent::HeartbeatExpired(_) => is_last(&mut next_expiry, EXPIRY_RUN),
            event => lacks_leader(event) && is_last(&mut next_election, LEADERLESS_RUN),
        };
        all.push((site, entry, ends_run));
    }
    all.into_iter().rev()
}
