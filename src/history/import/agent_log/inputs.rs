//! Gives the log events to an engine, and collects what its rules find.

use super::entry::LogEntry;
use crate::client::input::{Event, Input};
use crate::diagnosis::rules::node_down;
use crate::engine::Engine;
use crate::history::prelude::*;

const CLUSTER: &str = "logs";
/// Failed elections, and expired heartbeats, that are no further apart than this belong together.
const ELECTION_RUN: Duration = seconds(30);
const EXPIRY_RUN: Duration = seconds(60);

/// Every finding that was confirmed at some point, worst first. `entries` are in the order of their times.
pub fn findings(entries: &[LogEntry], tunings: &Tunings) -> Vec<Arc<Finding>> {
    let mut engine =
        Engine::new(vec![Cluster::new(CLUSTER.into(), [Provider::Nomad, Provider::Consul])], tunings.clone());
    let mut found: BTreeMap<(Time, Text), Arc<Finding>> = BTreeMap::new();
    let mut step = |engine: &mut Engine, now: Time| {
        engine.step(now);
        for finding in engine.findings().filter(|finding| finding.is_confirmed()) {
            let known = found.entry((finding.since, finding.id.clone())).or_insert_with(|| Arc::clone(finding));
            // A finding's evidence shrinks again as its events age.
            if finding.signal.evidence.len() >= known.signal.evidence.len() {
                *known = Arc::clone(finding);
            }
        }
    };
    let inputs = inputs(entries);
    // The rules run once for all the lines of a second, and before a line that ends what they would find.
    let is_end = |input: &Input| {
        matches!(input.event, Event::Logged(.., LogEvent::TookOver | LogEvent::LeaderUnknown | LogEvent::NodesUnknown))
    };
    for batch in inputs.chunk_by(|a, b| a.at.millis() / 1000 == b.at.millis() / 1000 && !is_end(a) && !is_end(b)) {
        for input in batch {
            if is_end(input) {
                step(&mut engine, input.at);
            }
            engine.apply(input.clone());
        }
        step(&mut engine, batch.last().map(|input| input.at).unwrap_or_default());
    }
    // A storm names its nodes itself.
    let is_in_storm = |finding: &Finding| finding.rule == node_down::RULE.id && finding.caused_by().is_some();
    let mut findings: Vec<_> = found.into_values().filter(|finding| !is_in_storm(finding)).collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.signal.severity));
    findings
}

/// With an event at the end of each run, since no line says that it has ended.
fn inputs(entries: &[LogEntry]) -> Vec<Input> {
    let mut inputs = Vec::new();
    // Going backwards: when the next line of each kind comes, by region.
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
        let end = match entry.event {
            LogEvent::TookOver => next_election.insert(site.clone(), entry.at).and(None),
            LogEvent::ElectionFailed => is_last(&mut next_election, ELECTION_RUN).then_some(LogEvent::LeaderUnknown),
            LogEvent::HeartbeatExpired(_) => is_last(&mut next_expiry, EXPIRY_RUN).then_some(LogEvent::NodesUnknown),
            _ => None,
        };

        let input = |event| Input { at: entry.at, event: Event::Logged(site.clone(), entry.server.clone(), event) };
        inputs.extend(end.into_iter().chain([entry.event.clone()]).map(input));
    }
    inputs.reverse();
    inputs
}
