use proptest::prelude::*;

use super::*;
use crate::model::{Change, Provider, Update};
use crate::testing::{Stage, seeded};

/// What a viewer would see, without the times that depend on when it was first noticed.
fn picture(engine: &Engine) -> (Vec<String>, Vec<crate::model::Gap>) {
    let snapshot = engine.snapshot();
    let describe =
        |each: &Arc<Finding>| format!("{} {:?} {}", each.id, each.diagnosis, each.unverified_since.is_some());
    let mut findings: Vec<_> = snapshot.all_findings().map(describe).collect();
    findings.sort();
    (findings, snapshot.gaps)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn judging_what_changed_equals_judging_everything(
        in_consul in any::<bool>(),
        history in prop::collection::vec((0..9u8, 0..3usize), 1..25),
    ) {
        let provider = if in_consul { Provider::Consul } else { Provider::Nomad };
        let mut stage = Stage::with_job(provider, 3);
        let original = stage.entries(provider).clone();
        stage.pass(1);
        for (action, at) in history {
            let mut entry = original[at].clone();
            stage.entries(provider).retain(|other| other.id != entry.id || action > 3);
            let change = match action {
                0 => Change::Deregistered(Box::new(entry)),
                1..=3 => {
                    entry.port = [entry.port, 0, 9][usize::from(action) - 1];
                    stage.entries(provider).push(entry.clone());
                    Change::Registered(Box::new(entry))
                }
                4..=6 => {
                    stage.allocations[at].status = ["running", "pending", "failed"][usize::from(action) - 4].into();
                    Change::Allocation(Box::new(stage.allocations[at].clone()))
                }
                _ => {
                    stage.nodes[at].status = if action == 7 { "down" } else { "ready" }.into();
                    Change::Node(Box::new(stage.nodes[at].clone()))
                }
            };
            if in_consul && action <= 3 {
                stage.send_catalog();
            } else {
                let index = stage.next_index();
                stage.send(Update::Events(index, vec![change]));
            }
            stage.now = stage.now + Duration::from_millis(10);
            stage.engine.step(stage.now);
            let incremental = picture(&stage.engine);
            stage.engine.sights.clear();
            stage.engine.step(stage.now);
            // A failed or lost allocation's count of replacements is refreshed on the tick.
            let settled = |picture: (Vec<String>, _)| {
                (picture.0.into_iter().filter(|line| !line.contains(" is down")).collect::<Vec<_>>(), picture.1)
            };
            prop_assert_eq!(settled(incremental), settled(picture(&stage.engine)));
        }
    }
}

#[test]
fn a_sleep_is_a_gap_and_not_a_long_grace() {
    let mut stage = Stage::with_job(Provider::Nomad, 2);
    stage.registrations.remove(0);
    stage.now = stage.pass(3).now + seconds(3600);
    stage.engine.step(stage.now);
    assert!(!stage.snapshot().sees_everything());
    assert!(stage.gap("service-missing").unwrap().starts_with("nothing heard for 1h"));
    assert!(stage.pass(5).confirmed("service-missing").is_empty());
    stage.pass(8).only("service-missing");
}

#[test]
fn a_removal_that_the_stream_invented_is_not_confirmed() {
    let mut stage = Stage::with_job(Provider::Nomad, 2);
    stage.pass(1).relists = false;
    let (index, entry) = (stage.next_index(), stage.registrations[0].clone());
    stage.send(Update::Events(index, vec![Change::Deregistered(Box::new(entry))]));
    assert_eq!(stage.pass(2).open("service-missing").len(), 1);
    assert!(stage.pass(15).open("service-missing").is_empty());
    assert!(stage.alarms().is_empty());
}

#[test]
fn a_purge_that_takes_allocations_without_events_raises_nothing() {
    let mut stage = Stage::with_job(Provider::Nomad, 2);
    stage.pass(1).relists = false;
    let mut changes = vec![Change::JobDeregistered(stage.specs.remove(0).job.key)];
    changes.extend(stage.registrations.drain(..).map(|entry| Change::Deregistered(Box::new(entry))));
    stage.allocations.clear();
    let index = stage.next_index();
    stage.send(Update::Events(index, changes));
    assert!(stage.pass(20).alarms().is_empty());
    assert_eq!((stage.region().workload.jobs.len(), stage.region().workload.allocations.len()), (0, 0));
}

#[test]
fn an_entry_that_returns_after_its_repair_says_so() {
    let mut stage = Stage::with_job(Provider::Consul, 0);
    stage.foreign("new", "reco", 80);
    stage.foreign("old", "reco", 0);
    let repaired = Some(stage.pass(12).only("service-zero-port").id);
    stage.catalog.registrations.pop();
    stage.pass(1).tell(News::Acted { site: crate::testing::dc1(), report: "fixed".into(), succeeded: true, repaired });
    stage.pass(90).foreign("old", "reco", 0);
    let finding = stage.pass(12).only("service-zero-port");
    assert_eq!(stage.snapshot().account(&finding)[0], ("Again", "it came back after the repair at 17:00:13Z".into()));
}

#[test]
fn a_configured_grace_replaces_the_rules_own() {
    let mut stage = Stage::with_job(Provider::Nomad, 2);
    stage.engine.tracker = Tracker::new([("service-missing".to_owned(), seconds(100))].into());
    stage.registrations.remove(0);
    assert!(stage.pass(95).confirmed("service-missing").is_empty());
    stage.pass(10).only("service-missing");
}
