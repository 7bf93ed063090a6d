//! What earlier recordings of the same regions hold, for a console that was started after the trouble began.

use super::Recording;
use crate::history::prelude::*;

/// A recording has a step every second, and its end is read a moment after it was written.
const SHORTEST_GAP: Duration = seconds(10);

#[derive(Default)]
pub struct History {
    pub past: Past,
    /// From when to when each site was watched, in order.
    pub recorded: BTreeMap<SiteId, Vec<(Time, Time)>>,
    /// The files that had something to add, for the rewind.
    pub recording: Option<Recording>,
}

/// A name does not tell: every cluster that is not configured is `default`, and most regions are `global`.
fn is_same(live: &Site, recorded: &Site) -> bool {
    let shares_a_node = || live.workload.nodes.iter().any(|node| recorded.workload.nodes.get(&node.id).is_some());
    let shares_a_key = || !live.continuity.keys.is_disjoint(&recorded.continuity.keys);
    // Consul has neither of those.
    let shares_a_server = || {
        live.id.provider == Provider::Consul
            && live.raft.health.iter().any(|own| recorded.raft.health.iter().any(|other| own.id == other.id))
    };
    (live.id.provider, &live.id.name) == (recorded.id.provider, &recorded.id.name)
        && (shares_a_node() || shares_a_key() || shares_a_server())
}

impl History {
    /// Where recordings overlap, the one that comes first is used. Each session that is read costs about a first read.
    pub fn read(recordings: Vec<Recording>, live: &Observation, since: Time, most_sessions: usize) -> Self {
        let (mut history, mut sessions) = (Self::default(), 0..most_sessions);
        for recording in recordings {
            let Some((first, mut until)) = recording.span() else { continue };
            let (first, mut is_used) = (first.max(since), false);
            while history.lacks_any_of(live, first, until.min(live.began)) && sessions.next().is_some() {
                let moment = recording.moment(until);
                is_used |= history.add(&moment, live);
                if moment.began > until {
                    break;
                }
                until = moment.began - Duration::from_millis(1);
            }
            if is_used {
                history.recording = history.recording.into_iter().chain([recording]).reduce(Recording::then);
            }
        }
        history.mark_gaps(since, live.began);
        history
    }

    /// The stretches between two times in which nothing watched the site.
    fn gaps(&self, site: &SiteId, from: Time, to: Time) -> Vec<(Time, Time)> {
        let (mut gaps, mut reached) = (Vec::new(), from);
        for (began, ended) in self.recorded.get(site).into_iter().flatten().chain([&(to, to)]) {
            gaps.push((reached, to.min(*began)));
            reached = reached.max(*ended);
        }
        gaps.retain(|(began, ended)| began < ended);
        gaps
    }

    fn lacks_any_of(&self, live: &Observation, from: Time, to: Time) -> bool {
        live.sites().any(|(_, site)| !self.gaps(&site.id, from, to).is_empty())
    }

    /// Returns whether the session watched any of the live sites.
    fn add(&mut self, moment: &Observation, live: &Observation) -> bool {
        let mut is_relevant = false;
        for (_, recorded) in moment.sites() {
            let Some((_, site)) = live.sites().find(|(_, site)| is_same(site, recorded)) else { continue };
            let (theirs, ours) = (&recorded.id, &site.id);
            let known = self.recorded.entry(ours.clone()).or_default();
            // What the cluster stamped itself is the same entry in every session, so only the rest could be told twice.
            let is_new =
                |at: Time| at < live.began && !known.iter().any(|(began, ended)| (*began..=*ended).contains(&at));
            let entries = moment.timeline.newest_first().filter(|(entry, own)| own == theirs && is_new(entry.at));
            self.past.timeline.extend(entries.map(|(entry, _)| (entry.clone(), ours.clone())));

            let is_open = |finding: &Finding| {
                live.all_findings()
                    .chain(&live.muted)
                    .any(|own| (own.rule, &own.site, &own.signal.names) == (finding.rule, ours, &finding.signal.names))
            };
            let left_open = moment
                .all_findings()
                .filter(|each| each.is_confirmed() && each.worst > Severity::Info && !is_open(each));
            let left_open =
                left_open.filter(|_| is_new(moment.now + SHORTEST_GAP)).map(|each| (moment.now, unfinished(each)));
            // The live session never saw a finding that cleared during its first read.
            let is_unseen = |at: Time| is_new(at) || (live.began..live.first_read.unwrap_or(live.now)).contains(&at);
            let cleared =
                moment.ended.iter().filter(|(at, _)| is_unseen(*at)).map(|(at, each)| (*at, Finding::clone(each)));
            let own = cleared.chain(left_open).filter(|(_, finding)| finding.site == *theirs);
            self.past.ended.extend(own.map(|(at, finding)| (at, Arc::new(Finding { site: ours.clone(), ..finding }))));

            let ended =
                moment.ended_incidents.iter().filter(|(at, incident)| is_unseen(*at) && incident.root.site == *theirs);
            self.past.ended_incidents.extend(ended.cloned());
            known.push((moment.began, moment.now));
            known.sort();
            is_relevant = true;
        }
        is_relevant
    }

    fn mark_gaps(&mut self, since: Time, until: Time) {
        for (site, spans) in &self.recorded {
            let first = spans.first().map_or(until, |(began, _)| since.max(*began));
            for (from, to) in self.long_gaps(site, first, until) {
                let text = format!("nothing was recorded from here to {}Z", to.clock_seen_from(from));
                let entry = TimelineEntry::new(from, Topic::Connection, Severity::Info, text, None);
                self.past.timeline.push((entry, site.clone()));
            }
        }
    }

    pub fn long_gaps(&self, site: &SiteId, from: Time, to: Time) -> Vec<(Time, Time)> {
        self.gaps(site, from, to).into_iter().filter(|(began, ended)| ended.since(*began) >= SHORTEST_GAP).collect()
    }
}

fn unfinished(finding: &Finding) -> Finding {
    let mut finding = finding.clone();
    finding.signal.summary.push_str(" (still open when the recording stopped; it ended unseen)");
    finding
}
