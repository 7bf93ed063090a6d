//! Applies the config file's changes to a rule's violations.

use crate::cluster::{EVERY_RULE, Key, Signal, SubjectNames, Tuning, Tunings, glob};

/// Drops what is excluded, and sets the severity of the rest.
pub fn apply(tunings: &Tunings, rule: &str, signals: &mut Vec<Signal>) {
    for tuning in [rule, EVERY_RULE].into_iter().filter_map(|name| tunings.get(name)) {
        signals.retain(|signal| !excludes(tuning, &signal.full_names()));
        for signal in &mut *signals {
            signal.severity = tuning.severity.unwrap_or(signal.severity);
        }
    }
}

pub fn excludes_job(tunings: &Tunings, rule: &str, job: &Key) -> bool {
    let mut own = [rule, EVERY_RULE].into_iter().filter_map(|name| tunings.get(name));
    own.any(|tuning| excludes(tuning, &SubjectNames::of_job(job)))
}

fn excludes(tuning: &Tuning, names: &SubjectNames) -> bool {
    let pairs = [
        (&tuning.exclude_jobs, &names.job),
        (&tuning.exclude_namespaces, &names.namespace),
        (&tuning.exclude_services, &names.service),
    ];
    pairs
        .into_iter()
        .any(|(patterns, name)| name.as_ref().is_some_and(|name| patterns.iter().any(|pattern| glob(pattern, name))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::input::Event;
    use crate::cluster::{Mute, Provider, Severity, seconds};
    use crate::testing::TestCluster;

    fn lost_registration(rule: &'static str, tuning: Tuning) -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 3).tuned(rule, tuning);
        cluster.registrations.pop();
        cluster.pass(15);
        cluster
    }

    #[test]
    fn a_rule_can_be_graded_excluded_or_switched_off() {
        let graded =
            Tuning { severity: Some(Severity::Critical), exclude_jobs: vec!["shop-*".into()], ..Tuning::default() };
        assert_eq!(
            lost_registration("service-missing", graded).only("service-missing").signal.severity,
            Severity::Critical
        );
        for (rule, excluded) in [
            ("service-missing", Tuning { exclude_jobs: vec!["sh*".into()], ..Tuning::default() }),
            ("service-missing", Tuning { exclude_services: vec!["web".into()], ..Tuning::default() }),
            (EVERY_RULE, Tuning { exclude_namespaces: vec!["*fault".into()], ..Tuning::default() }),
        ] {
            assert!(lost_registration(rule, excluded).open("service-missing").is_empty());
        }
        let off = lost_registration("service-missing", Tuning { switched_off: true, ..Tuning::default() });
        assert!(off.open("service-missing").is_empty());
        assert_eq!(off.unchecked("service-missing").unwrap(), "switched off in the config file");
    }

    #[test]
    fn a_mute_hides_a_finding_until_it_ends() {
        let mut cluster = lost_registration("service-missing", Tuning::default());
        let finding = cluster.only("service-missing").id;
        cluster.tell(Event::Mutes(vec![Mute {
            finding,
            until: cluster.now + seconds(60),
            reason: "known".into(),
            by: "ops".into(),
        }]));
        let observation = cluster.pass(5).observation();
        assert_eq!(
            (observation.all_findings().count(), observation.muted.len(), cluster.alarms().len()),
            (0, 2, 2),
            "with its shortfall"
        );
        assert!(cluster.pass(60).only("service-missing").mute.is_none());
        assert_eq!(cluster.alarms().len(), 4);
    }
}
