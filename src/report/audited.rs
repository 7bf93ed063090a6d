//! Adds the audit log's actions to a report, whichever console or command took them.

use crate::actions::outcome_sentence;
use crate::client::guard::Record;
use crate::report::prelude::*;

/// How far back a report takes actions from the audit log.
const LOOKBACK: Duration = Duration::from_hours(24);
/// A dashboard puts a plan's steps on its timeline when the last one has ended.
const LONGEST_PLAN: Duration = seconds(3600);

pub fn with_actions(observation: &Observation, records: &[Record]) -> Observation {
    let mut extended = observation.clone();
    for record in records {
        let is_there = |id: &&SiteId| {
            (&id.cluster, &id.name) == (&record.cluster, &record.region) && record.provider == id.provider.program()
        };
        let site = observation.sites().map(|(_, site)| &site.id).find(is_there);
        let at = Time::parse(&record.at).filter(|at| *at <= observation.now && observation.now.since(*at) < LOOKBACK);
        let Some((site, at)) = site.zip(at) else { continue };
        let outcome = record.outcome.as_deref().unwrap_or("no outcome recorded");
        let action = format!("{} by {}", record.action, record.who);
        let text: Text = outcome_sentence(outcome, &action, record.detail.as_deref().unwrap_or_default());
        let mut later = observation.timeline.newest_first().take_while(|(entry, _)| entry.at >= at);
        if !later.any(|(entry, _)| entry.text == text && entry.at.since(at) < LONGEST_PLAN) {
            extended.timeline.add(site, &TimelineEntry::new(at, Topic::Action, Severity::Info, text, None));
        }
    }
    extended
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::input::Event;
    use crate::cluster::Provider;
    use crate::testing::{START, TestCluster, east};

    #[test]
    fn each_action_up_to_the_reports_moment_is_listed_once_with_who_took_it() {
        let record = |action: &str, second| Record {
            at: (START + seconds(second)).to_string().into(),
            who: "ops".into(),
            cluster: "prod".into(),
            provider: "nomad".into(),
            region: "east".into(),
            action: action.into(),
            outcome: Some("done".into()),
            detail: Some("ok".into()),
            ..Record::default()
        };
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.pass(5).tell(Event::Acted {
            site: east(),
            report: "done: drain by ops; ok".into(),
            succeeded: true,
            repaired: None,
        });
        let observation =
            with_actions(&cluster.observation(), &[record("scale", 2), record("drain", 4), record("stop", 9)]);
        let actions = observation.timeline.newest_first().filter(|(entry, _)| entry.topic == Topic::Action);
        assert_eq!(
            actions.map(|(entry, _)| &*entry.text).collect::<Vec<_>>(),
            ["done: drain by ops; ok", "done: scale by ops; ok"]
        );
    }
}
