use proptest::prelude::*;

use super::*;
use crate::client::resources::Reply;
use crate::cluster::{Change, Failure, FailureKind, Listing, Provider, Query, Tuning, Update};
use crate::report::details::Label;
use crate::testing::{TestCluster, east, seeded};

/// What a viewer would see, without the times that depend on when it was first noticed.
fn picture(engine: &Engine) -> (Vec<String>, Vec<crate::cluster::NotChecked>) {
    let observation = engine.observation();
    let describe = |each: &Arc<Finding>| format!("{} {:?} {}", each.id, each.signal, each.unverified_since.is_some());
    let mut findings: Vec<_> = observation.all_findings().map(describe).collect();
    findings.sort();
    (findings, observation.not_checked)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn judging_what_changed_equals_judging_everything(
        in_consul in any::<bool>(),
        history in prop::collection::vec((0..9u8, 0..3usize), 1..25),
    ) {
        let provider = if in_consul { Provider::Consul } else { Provider::Nomad };
        let mut cluster = TestCluster::with_job(provider, 3);
        let original = cluster.entries(provider).clone();
        cluster.pass(1);
        for (action, at) in history {
            let mut entry = original[at].clone();
            cluster.entries(provider).retain(|other| other.id != entry.id || action > 3);
            let change = match action {
                0 => Change::Deregistered(Box::new(entry)),
                1..=3 => {
                    entry.port = [entry.port, 0, 9][usize::from(action) - 1];
                    cluster.entries(provider).push(entry.clone());
                    Change::Registered(Box::new(entry))
                }
                4..=6 => {
                    cluster.allocations[at].status = ["running", "pending", "failed"][usize::from(action) - 4].into();
                    Change::Allocation(Box::new(cluster.allocations[at].clone()))
                }
                _ => {
                    cluster.nodes[at].status = if action == 7 { "down" } else { "ready" }.into();
                    Change::Node(Box::new(cluster.nodes[at].clone()))
                }
            };
            if in_consul && action <= 3 {
                cluster.send_catalog();
            } else {
                let index = cluster.next_index();
                cluster.send(Update::Events(index, vec![change]));
            }
            cluster.now = cluster.now + Duration::from_millis(10);
            cluster.engine.step(cluster.now);
            let incremental = picture(&cluster.engine);
            cluster.engine.readable_sources.clear();
            cluster.engine.step(cluster.now);
            // A failed or lost allocation's count of replacements is refreshed on the tick.
            let settled = |picture: (Vec<String>, _)| {
                (picture.0.into_iter().filter(|line| !line.contains(" is down")).collect::<Vec<_>>(), picture.1)
            };
            prop_assert_eq!(settled(incremental), settled(picture(&cluster.engine)));
        }
    }
}

/// The allocations, the registrations and the findings.
fn contents(cluster: &TestCluster) -> String {
    let region = cluster.region();
    let mut allocations: Vec<_> = region.workload.allocations.iter().map(|each| (&each.id, &each.status)).collect();
    allocations.sort();
    let entries: Vec<_> = region.registry.services().flat_map(|service| region.registry.instances(service)).collect();
    let observation = cluster.observation();
    let mut findings: Vec<_> =
        observation.all_findings().filter(|each| each.rule.starts_with("service")).map(|each| &each.id).collect();
    findings.sort();
    format!("{allocations:?} {} {entries:?} {findings:?}", region.workload.running)
}

proptest! {
    #![proptest_config(seeded())]

    /// Events are lost, doubled and delayed past lists, reads come late, and the index goes back.
    #[test]
    fn once_the_faults_stop_the_state_equals_a_fresh_read(history in prop::collection::vec((0..5u8, 0..4usize, 0..6u8), 1..30)) {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 4);
        let (entries, allocations) = (cluster.registrations.clone(), cluster.allocations.clone());
        cluster.pass(1).relists = false;
        let (mut late, mut broken) = (Vec::new(), false);
        for (action, at, fault) in history {
            let (entry, mut allocation) = (entries[at].clone(), allocations[at].clone());
            let change = if action < 2 {
                cluster.registrations.retain(|other| other.id != entry.id);
                cluster.registrations.extend((action == 0).then(|| entry.clone()));
                if action == 0 { Change::Registered(Box::new(entry)) } else { Change::Deregistered(Box::new(entry)) }
            } else {
                allocation.status = ["running", "pending", "failed"][usize::from(action) - 2].into();
                cluster.allocations[at] = allocation.clone();
                Change::Allocation(Box::new(allocation))
            };
            let index = cluster.next_index();
            let event = Update::Events(index, vec![change]);
            let listing = Listing { index, rows: cluster.registrations.clone() };
            let service = entries[0].service.clone();
            let read = Event::Reply(east(), Box::new(Reply::Service(service, Ok(listing))));
            let of_region = |update| Event::Site(east(), update);
            match fault {
                0 => broken = true,
                1 => late.push(of_region(event.clone())),
                2 => late.extend([read, of_region(Update::Allocations(Listing { index, rows: cluster.allocations.clone() }))]),
                3 => late.drain(..).rev().for_each(|event| cluster.tell(event)),
                4 if at == 0 => (cluster.index, broken) = (0, true),
                _ => {}
            }
            if !broken {
                cluster.send(event);
            }
            cluster.engine.step(cluster.now);
        }
        for event in late {
            cluster.tell(event);
        }
        if broken {
            cluster.send(Update::Resync);
        }
        cluster.relists = broken;
        let mut fresh = TestCluster::with_job(Provider::Nomad, 4);
        (fresh.registrations, fresh.allocations) = (cluster.registrations.clone(), cluster.allocations.clone());
        prop_assert_eq!(contents(cluster.pass(1)), contents(fresh.pass(1)));
    }
}

/// Every minute an allocation fails, is replaced, is flagged for a while and is collected, under a new service name.
#[test]
fn what_is_retained_does_not_grow_over_a_day() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 3);
    let mut retained = Vec::new();
    for minute in 0..1440 {
        let id: crate::cluster::Text = format!("{minute:08}-1111-0000-0000-000000000000").into();
        cluster.allocations[0].id = id.clone();
        cluster.registrations[0].allocation = Some(id);
        cluster.registrations[0].service.name = format!("web-{minute}").into();
        cluster.allocations[0].status = if minute % 2 == 0 { "lost" } else { "running" }.into();
        cluster.now = cluster.pass(1).now + seconds(59);
        if minute % 720 == 719 {
            let (region, engine) = (cluster.region(), &cluster.engine);
            let notes =
                engine.follow_ups.scopes(&region.id).count() + engine.tracker.scopes_with_findings(&region.id).count();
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
fn time_asleep_does_not_count_as_grace() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
    cluster.registrations.remove(0);
    cluster.now = cluster.pass(3).now + seconds(3600);
    cluster.engine.step(cluster.now);
    assert!(!cluster.observation().sees_everything());
    assert!(cluster.unchecked("service-missing").unwrap().starts_with("nothing heard for 1h"));
    assert!(cluster.pass(5).confirmed("service-missing").is_empty());
    cluster.pass(8).only("service-missing");
}

#[test]
fn a_removal_that_the_stream_invented_is_not_confirmed() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
    cluster.pass(1).relists = false;
    let (index, entry) = (cluster.next_index(), cluster.registrations[0].clone());
    cluster.send(Update::Events(index, vec![Change::Deregistered(Box::new(entry))]));
    assert_eq!(cluster.pass(2).open("service-missing").len(), 1);
    assert!(cluster.pass(15).open("service-missing").is_empty());
    assert!(cluster.alarms().is_empty());
}

#[test]
fn a_suspected_cause_is_listed_before_its_effect() {
    // Ids decide a tie, and they differ with the allocation.
    for lost in 0..8 {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 8);
        cluster.registrations.remove(lost);
        let observation = cluster.pass(2).observation();
        let rules: Vec<_> = observation.all_findings().map(|each| each.rule.to_string()).collect();
        assert_eq!(rules, ["service-missing", "group-unhealthy"]);
    }
}

#[test]
fn a_purge_that_takes_allocations_without_events_raises_nothing() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
    cluster.pass(1).relists = false;
    let mut changes = vec![Change::JobDeregistered(cluster.specs.remove(0).job.key)];
    changes.extend(cluster.registrations.drain(..).map(|entry| Change::Deregistered(Box::new(entry))));
    cluster.allocations.clear();
    let index = cluster.next_index();
    cluster.send(Update::Events(index, changes));
    assert!(cluster.pass(20).alarms().is_empty());
    assert_eq!((cluster.region().workload.jobs.len(), cluster.region().workload.allocations.len()), (0, 0));
}

#[test]
fn an_entry_that_returns_after_its_repair_says_so() {
    let mut cluster = TestCluster::with_job(Provider::Consul, 0);
    cluster.foreign("new", "reco", 80);
    cluster.foreign("old", "reco", 0);
    let repaired = Some(cluster.pass(12).only("service-zero-port").id);
    cluster.catalog.registrations.pop();
    cluster.pass(1).tell(Event::Acted {
        site: crate::testing::dc1(),
        report: "fixed".into(),
        succeeded: true,
        repaired,
    });
    cluster.pass(90).foreign("old", "reco", 0);
    let finding = cluster.pass(12).only("service-zero-port");
    assert_eq!(
        crate::report::details::details(&finding, &cluster.observation())[0],
        (Label::Returned, "it came back after the repair at 17:00:13Z".into())
    );
}

#[test]
fn events_that_the_stream_replays_at_the_start_are_not_recent_changes() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
    let entry = cluster.registrations[0].clone();
    cluster.send(Update::Events(1, vec![Change::Registered(Box::new(entry.clone()))]));
    let changes = |cluster: &TestCluster| cluster.region().registry.pool(&entry.service).unwrap().changes.len();
    assert_eq!(changes(cluster.pass(1)), 0);
    cluster.registrations.remove(0);
    assert_eq!(changes(cluster.pass(1)), 1);
}

#[test]
fn a_configured_grace_replaces_the_rules_own() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
    cluster.engine.tracker = Tracker::new(
        [("service-missing".to_owned(), Tuning { grace: Some(seconds(100)), ..Tuning::default() })].into(),
    );
    cluster.registrations.remove(0);
    assert!(cluster.pass(95).confirmed("service-missing").is_empty());
    cluster.pass(10).only("service-missing");
}

#[test]
fn the_first_read_waits_a_few_seconds_for_a_failure_that_may_pass() {
    let dropped =
        || Update::Failed(Source::Changes, Failure::new(FailureKind::Interrupted, "event dropped from buffer"));
    for recovers in [true, false] {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        cluster.ignore = |query| matches!(query, Query::Job(_));
        cluster.pass(1).ignore = |_| false;
        let step = |cluster: &mut TestCluster, second| {
            cluster.send(dropped());
            cluster.send(Update::Leadership(cluster.leadership.clone()));
            cluster.reply(Reply::Job(cluster.specs[0].job.key.clone(), Err(Failure::new(FailureKind::Denied, "no"))));
            cluster.engine.step(cluster.now + seconds(second));
            cluster.observation().synced
        };
        assert!(!step(&mut cluster, 0));
        if recovers {
            assert!(cluster.pass(1).observation().sees_everything());
        } else {
            assert_eq!([step(&mut cluster, 5), step(&mut cluster, 7)], [false, true]);
        }
    }
}
