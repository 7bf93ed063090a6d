use proptest::prelude::*;

use super::*;
use crate::model::{Answer, Change, Failure, FailureKind, Listing, Provider, Tuning, Update, Want};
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

/// The allocations, the registrations and the findings.
fn contents(stage: &Stage) -> String {
    let region = stage.region();
    let mut allocations: Vec<_> = region.workload.allocations.iter().map(|each| (&each.id, &each.status)).collect();
    allocations.sort();
    let entries: Vec<_> = region.registry.services().flat_map(|service| region.registry.instances(service)).collect();
    let snapshot = stage.snapshot();
    let mut findings: Vec<_> =
        snapshot.all_findings().filter(|each| each.rule.starts_with("service")).map(|each| &each.id).collect();
    findings.sort();
    format!("{allocations:?} {} {entries:?} {findings:?}", region.workload.running)
}

proptest! {
    #![proptest_config(seeded())]

    /// Events are lost, doubled and delayed past lists, reads come late, and the index goes back.
    #[test]
    fn once_the_faults_stop_the_state_equals_a_fresh_read(history in prop::collection::vec((0..5u8, 0..4usize, 0..6u8), 1..30)) {
        let mut stage = Stage::with_job(Provider::Nomad, 4);
        let (entries, allocations) = (stage.registrations.clone(), stage.allocations.clone());
        stage.pass(1).relists = false;
        let (mut late, mut broken) = (Vec::new(), false);
        for (action, at, fault) in history {
            let (entry, mut allocation) = (entries[at].clone(), allocations[at].clone());
            let change = if action < 2 {
                stage.registrations.retain(|other| other.id != entry.id);
                stage.registrations.extend((action == 0).then(|| entry.clone()));
                if action == 0 { Change::Registered(Box::new(entry)) } else { Change::Deregistered(Box::new(entry)) }
            } else {
                allocation.status = ["running", "pending", "failed"][usize::from(action) - 2].into();
                stage.allocations[at] = allocation.clone();
                Change::Allocation(Box::new(allocation))
            };
            let index = stage.next_index();
            let event = Update::Events(index, vec![change]);
            let listing = Listing { index, rows: stage.registrations.clone() };
            let service = entries[0].service.clone();
            let read = Update::Answered(Want::Service(service.clone()), Ok(Box::new(Answer::Service(service, listing))));
            match fault {
                0 => broken = true,
                1 => late.push(event.clone()),
                2 => late.extend([read, Update::Allocations(Listing { index, rows: stage.allocations.clone() })]),
                3 => late.drain(..).rev().for_each(|update| stage.send(update)),
                4 if at == 0 => (stage.index, broken) = (0, true),
                _ => {}
            }
            if !broken {
                stage.send(event);
            }
            stage.engine.step(stage.now);
        }
        for update in late {
            stage.send(update);
        }
        if broken {
            stage.send(Update::Resync);
        }
        stage.relists = broken;
        let mut fresh = Stage::with_job(Provider::Nomad, 4);
        (fresh.registrations, fresh.allocations) = (stage.registrations.clone(), stage.allocations.clone());
        prop_assert_eq!(contents(stage.pass(1)), contents(fresh.pass(1)));
    }
}

/// Every minute an allocation fails, is replaced, is flagged for a while and is collected, under a new service name.
#[test]
fn what_is_retained_does_not_grow_over_a_day() {
    let mut stage = Stage::with_job(Provider::Nomad, 3);
    let mut retained = Vec::new();
    for minute in 0..1440 {
        let id: crate::model::Text = format!("{minute:08}-1111-0000-0000-000000000000").into();
        stage.allocations[0].id = id.clone();
        stage.registrations[0].allocation = Some(id);
        stage.registrations[0].service.name = format!("web-{minute}").into();
        stage.allocations[0].status = if minute % 2 == 0 { "lost" } else { "running" }.into();
        stage.now = stage.pass(1).now + seconds(59);
        if minute % 720 == 719 {
            let (region, engine) = (stage.region(), &stage.engine);
            let notes =
                engine.agenda.units(&region.id).count() + engine.tracker.units_with_findings(&region.id).count();
            retained.push([
                region.reads.len(),
                region.registry.services().count(),
                region.workload.allocations.len(),
                notes,
            ]);
        }
    }
    assert!(retained[0].iter().zip(retained[1]).all(|(noon, midnight)| midnight <= noon + 2), "{retained:?}");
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
fn events_that_the_stream_replays_at_the_start_are_not_recent_changes() {
    let mut stage = Stage::with_job(Provider::Nomad, 2);
    let entry = stage.registrations[0].clone();
    stage.send(Update::Events(1, vec![Change::Registered(Box::new(entry.clone()))]));
    let changes = |stage: &Stage| stage.region().registry.pool(&entry.service).unwrap().changes.len();
    assert_eq!(changes(stage.pass(1)), 0);
    stage.registrations.remove(0);
    assert_eq!(changes(stage.pass(1)), 1);
}

#[test]
fn a_configured_grace_replaces_the_rules_own() {
    let mut stage = Stage::with_job(Provider::Nomad, 2);
    stage.engine.tracker = Tracker::new(
        [("service-missing".to_owned(), Tuning { grace: Some(seconds(100)), ..Tuning::default() })].into(),
    );
    stage.registrations.remove(0);
    assert!(stage.pass(95).confirmed("service-missing").is_empty());
    stage.pass(10).only("service-missing");
}

#[test]
fn the_first_look_waits_a_few_seconds_for_a_failure_that_may_pass() {
    let dropped =
        || Update::Failed(Source::Changes, Failure::new(FailureKind::Interrupted, "event dropped from buffer"));
    for recovers in [true, false] {
        let mut stage = Stage::with_job(Provider::Nomad, 1);
        stage.ignore = |want| matches!(want, Want::Job(_));
        stage.pass(1).ignore = |_| false;
        let step = |stage: &mut Stage, second| {
            stage.send(dropped());
            stage.send(Update::Leadership(stage.leadership.clone()));
            stage.send(Update::Answered(
                Want::Job(stage.specs[0].job.key.clone()),
                Err(Failure::new(FailureKind::Denied, "no")),
            ));
            stage.engine.step(stage.now + seconds(second));
            stage.snapshot().synced
        };
        assert!(!step(&mut stage, 0));
        if recovers {
            assert!(stage.pass(1).snapshot().sees_everything());
        } else {
            assert_eq!([step(&mut stage, 5), step(&mut stage, 7)], [false, true]);
        }
    }
}
