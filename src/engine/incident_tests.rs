//! One outage is one incident, from its first alert to its end.

use std::collections::BTreeSet;

use super::EngineEvent;
use super::announcements::IncidentChange;
use crate::client::input::Event;
use crate::cluster::{Dependency, Key, Mute, ObjectRef, Provider, Severity, Text, mute_id, seconds};
use crate::diagnosis::observation::Observation;
use crate::diagnosis::why::Answer;
use crate::history::recording::Recording;
use crate::testing::{TestCluster, east};

const REFUSED: &str = "error: connection refused";

/// `api` and `billing` need `db`. Returns the allocations of the three.
fn shared_database() -> (TestCluster, [usize; 3]) {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 5);
    let jobs = [("api", 0, &["db"][..]), ("billing", 1, &["db"]), ("db", 2, &[])];
    let allocations = jobs.map(|(name, node, needs)| cluster.add_job(name, &[node], needs));
    cluster.pass(2);
    (cluster, allocations)
}

fn outage() -> (TestCluster, [usize; 3]) {
    let (mut cluster, [api, billing, db]) = shared_database();
    cluster.fail(db, "PANIC: no space left, customer 7731").pass(2).fail(api, REFUSED).fail(billing, REFUSED).pass(20);
    (cluster, [api, billing, db])
}

fn announced(cluster: &TestCluster, wanted: &IncidentChange) -> Vec<Text> {
    let id = |event: &EngineEvent| match event {
        EngineEvent::Incident(change, incident) if change == wanted => Some(incident.id.clone()),
        _ => None,
    };
    cluster.events.iter().filter_map(id).collect()
}

fn recover(cluster: &mut TestCluster, allocation: usize) {
    let now = cluster.now;
    let task = cluster.task_events(allocation, &["Started"]).task(allocation);
    (task.state, task.started) = ("running".into(), Some(now));
}

fn mute(cluster: &mut TestCluster, id: Text) {
    let mute = Mute { finding: id, until: cluster.now + seconds(3600), reason: "known".into(), by: "me".into() };
    cluster.tell(Event::Mutes(vec![mute]));
}

#[test]
fn it_pages_once_also_while_it_recovers_and_keeps_its_cause_and_its_worst_moment() {
    let (mut cluster, [api, billing, db]) = outage();
    assert_eq!(cluster.observation().confirmed(Severity::Critical), 1);
    recover(&mut cluster, db);
    recover(cluster.pass(40), api);
    recover(&mut cluster, billing);
    let observation = cluster.pass(200).observation();
    let opened = announced(&cluster, &IncidentChange::Opened);
    assert_eq!((opened.len(), announced(&cluster, &IncidentChange::Closed(None))), (1, opened));
    let (_, ended) = &observation.ended_incidents[0];
    assert!(ended.title().contains("PANIC: no space left"), "{}", ended.title());
    assert_eq!(ended.worst.as_ref().map(|worst| (worst.severity, worst.objects)), Some((Severity::Critical, 3)));
}

#[test]
fn what_needed_a_purged_job_is_one_incident_with_one_root_for_each_job() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 3);
    cluster.respecify(|group| {
        group.dependencies = vec![Dependency::Service(Provider::Nomad, "db".into())];
        group.services[0].has_checks = true;
    });
    cluster.unhealthy = vec![0, 1, 2];
    let incidents = cluster.pass(60).observation().incidents;
    assert!(incidents.len() == 1 && incidents[0].title().starts_with("db has no instance"), "{incidents:#?}");
    assert_eq!(cluster.ranked().iter().filter(|ranked| ranked.depth == 0).count(), 1);
}

#[test]
fn a_muted_incident_stays_so_under_every_rule_and_a_muted_job_hides_no_other() {
    let (mut cluster, [.., db]) = outage();
    let id = cluster.observation().incidents[0].id.clone();
    mute(&mut cluster, id);
    let alarms = cluster.alarms().len();
    for _ in 0..4 {
        cluster.fail(db, "PANIC").pass(30);
    }
    assert!(cluster.observation().muted.iter().any(|finding| finding.rule == "task-restart-loop"));
    assert_eq!((cluster.alarms().len(), cluster.observation().all_findings().count()), (alarms, 0));

    mute(&mut cluster, mute_id(&east(), &ObjectRef::Job(Key::new("default", "db"))).unwrap());
    let observation = cluster.pass(2).observation();
    let jobs: BTreeSet<_> =
        observation.all_findings().filter_map(|finding| finding.signal.names.job.as_deref()).collect();
    assert_eq!(jobs, ["api", "billing"].into());
}

#[test]
fn a_muted_node_mutes_what_is_found_about_it() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
    mute(&mut cluster, mute_id(&east(), &ObjectRef::Node("00000004-node".into())).unwrap());
    cluster.silent = vec![4];
    cluster.pass(40).take_down(4);
    assert_eq!((cluster.pass(40).alarms().len(), cluster.observation().muted.len()), (0, 1));
}

#[test]
fn a_recording_without_quotes_gives_the_same_incident_and_the_class_of_its_error() {
    let (mut cluster, [api, _, db]) = shared_database();
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("night.rec");
    cluster.record(&path, |cluster| {
        cluster.recorder.as_mut().unwrap().keeps_quotes = false;
        cluster.fail(db, "PANIC: no space left, customer 7731").pass(2).fail(api, REFUSED).pass(20);
    });
    let replayed = Recording::of(std::fs::File::open(path).unwrap()).unwrap().last_moment();
    let told = |observation: &Observation| {
        let chain = Answer::of_incidents(observation).remove(0).chain;
        let candidates: Vec<_> =
            chain.candidates.into_iter().map(|cause| (cause.subject.name, cause.speaks_for)).collect();
        (observation.incidents[0].id.clone(), chain.has_cause, candidates)
    };
    assert_eq!(told(&replayed), told(&cluster.observation()));
    let title = replayed.incidents[0].title();
    assert!(title.contains("no space") && !title.contains("7731") && replayed.incidents[0].root.has_cause(), "{title}");
}
