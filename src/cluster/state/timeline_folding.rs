//! Folds a burst of like timeline entries into one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::timeline::TimelineEntry;
use crate::cluster::{SiteId, listed, seconds};

const FEWEST_FOLDED: usize = 8;
/// A longer pause ends a burst.
const LONGEST_PAUSE: Duration = seconds(60);

/// Both are newest first. A burst stands at the time of its first entry, since that is when the trouble began.
pub fn folded<'a>(entries: impl Iterator<Item = &'a (TimelineEntry, SiteId)>) -> Vec<(TimelineEntry, SiteId)> {
    let mut bursts: Vec<Vec<&(TimelineEntry, SiteId)>> = Vec::new();
    let mut latest: BTreeMap<_, usize> = BTreeMap::new();
    for item @ (entry, site) in entries {
        let kind = entry.burst.0.as_ref().map(|(_, what)| (site, entry.topic, entry.severity, what));
        let burst = kind.as_ref().and_then(|kind| bursts.get_mut(*latest.get(kind)?));
        if let Some(burst) =
            burst.filter(|burst| burst.last().is_some_and(|(later, _)| later.at.since(entry.at) <= LONGEST_PAUSE))
        {
            burst.push(item);
        } else {
            latest.extend(kind.map(|kind| (kind, bursts.len())));
            bursts.push(vec![item]);
        }
    }
    let mut rows = Vec::new();
    for burst in bursts {
        match &burst[..] {
            [(last, _), .., (first, site)] if burst.len() >= FEWEST_FOLDED => {
                let subjects: BTreeSet<_> =
                    burst.iter().filter_map(|(entry, _)| Some(&entry.burst.0.as_ref()?.0)).collect();
                let text = format!(
                    "{} like this: {} (until {}, of {})",
                    burst.len(),
                    first.text,
                    last.at.clock_seen_from(first.at),
                    listed(subjects, 3)
                );
                rows.push((TimelineEntry { text: text.into(), ..first.clone() }, site.clone()));
            }
            _ => rows.extend(burst.into_iter().cloned()),
        }
    }
    rows.sort_by(|a, b| b.cmp(a));
    rows
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::{Severity, Timeline, Topic};
    use crate::testing::{START, east};

    #[test]
    fn a_burst_is_one_row_and_leaves_the_election_that_began_it() {
        let mut timeline = Timeline::default();
        let mut add = |second, topic, text: String| {
            let entry = TimelineEntry::new(START + seconds(second), topic, Severity::Info, &*text, None);
            timeline.add(
                &east(),
                &text.split_once(": ").into_iter().fold(entry, |entry, (node, what)| entry.in_burst(node, what)),
            )
        };
        add(0, Topic::Raft, "leader a → b".into());
        for number in 0..20 {
            add(1 + number, Topic::Node, format!("n{number:02}: Node heartbeat missed"));
        }
        add(5, Topic::Node, "n30: Node drain strategy set".into());
        add(300, Topic::Node, "n31: Node heartbeat missed".into());
        let rows: Vec<String> =
            folded(timeline.newest_first()).iter().map(|(entry, _)| entry.text.to_string()).collect();
        assert_eq!(rows.len(), 4, "{rows:?}");
        assert!(
            rows[2].starts_with("20 like this: n00: Node heartbeat missed (until 17:00:20, of n00, n01, n02"),
            "{rows:?}"
        );
    }

    #[test]
    fn ten_thousand_dispatched_jobs_push_nothing_else_out() {
        let mut timeline = Timeline::default();
        timeline.add(&east(), &TimelineEntry::new(START, Topic::Raft, Severity::Info, "leader a → b", None));
        for number in 0..10_000 {
            let run = crate::cluster::Key::new("default", format!("etl/dispatch-17{number}-ab"));
            timeline.add(&east(), &TimelineEntry::of_job_version(&run, 0, START + seconds(1 + number / 100)));
        }
        let topics: Vec<Topic> = folded(timeline.newest_first()).iter().map(|(entry, _)| entry.topic).collect();
        assert_eq!(topics, [Topic::Job, Topic::Raft]);
    }
}
