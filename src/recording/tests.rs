use std::collections::BTreeSet;
use std::path::Path;

use proptest::prelude::*;
use serde_json::Value;

use super::{Destination, Player, Recorder, Recording};
use crate::engine::Observation;
use crate::import::{AgentLogs, open};
use crate::model::{Failure, FailureKind, Provider, Query, RuleId, Text, Update, seconds};
use crate::report::json;
use crate::resources::example::Example;
use crate::resources::{Reply, Resource};
use crate::state::Unreadable;
use crate::testing::{START, TestCluster, archive, east, eventually, seeded};

fn recording(path: &Path) -> Recording {
    open(path, &[].into(), &mut AgentLogs::default()).unwrap().unwrap()
}

fn error(bytes: &[u8]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    open(file.path(), &[].into(), &mut AgentLogs::default()).err().unwrap().to_string()
}

/// Ends with the recorder, so that all is on disk.
fn record(cluster: &mut TestCluster, path: &Path, play: impl FnOnce(&mut TestCluster)) {
    let mut recorder = Recorder::start(Destination::File(path.into()), cluster.now).unwrap();
    recorder.keeps_quotes = true;
    recorder.step(&cluster.engine, cluster.now);
    cluster.recorder = Some(recorder);
    play(cluster);
    cluster.recorder = None;
}

fn findings(observation: &Observation) -> Value {
    json::status(observation)["findings"].clone()
}

fn confirmed(observation: &Observation) -> Vec<(RuleId, Text)> {
    observation.all_findings().filter(|each| each.is_confirmed()).map(|each| (each.rule, each.id.clone())).collect()
}

fn live_through(cluster: &mut TestCluster, provider: Provider, history: Vec<(u8, usize, u64)>) {
    for (action, at, wait) in history {
        match action {
            0 => drop(cluster.entries(provider).pop()),
            1 => cluster.elect(at),
            2 => cluster.take_down(at),
            3 => drop(cluster.crash(at, "Exit Code: 1")),
            4 => cluster.cut_off ^= true,
            5 => cluster.silent.push(at),
            _ => drop(cluster.evaluate("pending")),
        }
        cluster.pass(wait);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 25, ..seeded() })]

    #[test]
    fn a_replay_yields_the_same_findings(
        provider in prop::sample::select(&[Provider::Nomad, Provider::Consul]),
        history in prop::collection::vec((0..7u8, 0..3usize, 1..15u64), 1..10),
    ) {
        let (file, mut cluster) = (tempfile::NamedTempFile::new().unwrap(), TestCluster::with_job(provider, 3));
        record(&mut cluster, file.path(), |cluster| live_through(cluster, provider, history));
        prop_assert_eq!(findings(&recording(file.path()).last_moment()), findings(&cluster.observation()));
    }
}

#[test]
fn quotes_are_recorded_only_on_request() {
    for keeps_quotes in [false, true] {
        let (file, mut cluster) = (tempfile::NamedTempFile::new().unwrap(), TestCluster::with_job(Provider::Nomad, 1));
        record(&mut cluster, file.path(), |cluster| {
            cluster.recorder.as_mut().unwrap().keeps_quotes = keeps_quotes;
            cluster.fail(0, "error: private words").pass(5);
        });
        assert!(findings(&cluster.observation()).to_string().contains("private words"));
        assert_eq!(findings(&recording(file.path()).last_moment()).to_string().contains("private words"), keeps_quotes);
    }
}

#[test]
fn a_recording_that_begins_midway_finds_the_same() {
    for provider in [Provider::Nomad, Provider::Consul] {
        let (directory, mut cluster) = (tempfile::tempdir().unwrap(), TestCluster::with_job(provider, 3));
        cluster.entries(provider).pop();
        cluster.pass(3).relists = false;
        record(&mut cluster, &directory.path().join("a"), |cluster| _ = cluster.pass(60));
        let live = ["service-missing", "group-unhealthy"].map(|rule| (rule.into(), cluster.only(rule).id));
        assert_eq!(confirmed(&recording(&directory.path().join("a")).last_moment()), live);
    }
}

#[test]
fn findings_that_rest_on_history_are_carried_into_the_next_file() {
    let (file, mut cluster) = (tempfile::NamedTempFile::new().unwrap(), TestCluster::with_job(Provider::Nomad, 3));
    for (leader, name) in [(1, "clone"), (2, "node-0"), (0, "clone")] {
        cluster.pass(20).elect(leader);
        cluster.nodes[0].name = name.into();
    }
    cluster.pass(5).timing.1 = seconds(1);
    cluster.pass(70);
    record(&mut cluster, file.path(), |cluster| _ = cluster.pass(2));
    let live = confirmed(&cluster.observation());
    let rules: BTreeSet<_> = live.iter().map(|(rule, _)| &**rule).collect();
    assert_eq!(rules, ["control-plane-slow", "leader-changed", "leader-flapping", "node-id-duplicate"].into());
    assert_eq!(confirmed(&recording(file.path()).last_moment()), live);
}

#[test]
fn a_finding_that_stays_is_carried_into_the_next_file() {
    let (directory, mut cluster) = (tempfile::tempdir().unwrap(), TestCluster::with_job(Provider::Nomad, 0));
    cluster.specs[0].groups[0].count = 0;
    cluster.pass(3).specs.clear();
    cluster.index = 0;
    cluster.send(Update::Resync);
    let live = cluster.pass(200).only("state-replaced");
    record(&mut cluster, &directory.path().join("a"), |cluster| _ = cluster.pass(5));
    assert_eq!(confirmed(&recording(&directory.path().join("a")).last_moment()), [(live.rule, live.id)]);
}
#[test]
fn a_torn_tail_loses_only_itself_and_a_later_session_plays_on() {
    let (directory, mut cluster) = (tempfile::tempdir().unwrap(), TestCluster::with_job(Provider::Nomad, 3));
    let path = directory.path().join("a");
    record(&mut cluster, &path, |cluster| _ = cluster.pass(5));
    let whole = std::fs::read(&path).unwrap();
    cluster.registrations.pop();
    record(&mut cluster, &path, |cluster| _ = cluster.pass(20));
    let both = std::fs::read(&path).unwrap();
    for length in [whole.len() + 3, whole.len() + 25, both.len() - 1] {
        std::fs::write(&path, &both[..length]).unwrap();
        assert!(recording(&path).last_moment().now >= START + seconds(5));
    }
    record(&mut cluster, &path, |cluster| _ = cluster.pass(20));
    assert_eq!(confirmed(&recording(&path).last_moment()).len(), 2, "the missing registration and its shortfall");

    let player = Player::start(recording(&path), || {});
    for second in [45, 5, 45] {
        player.seek(START + seconds(second));
        let shown = eventually(|| player.take().filter(|each| each.now == START + seconds(second)));
        assert_eq!(confirmed(&shown).len(), if second > 5 { 2 } else { 0 });
    }
}

#[test]
fn a_full_disk_is_told_and_stops_nothing() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
    let mut status = None;
    record(&mut cluster, Path::new("/dev/full"), |cluster| {
        status = cluster.pass(3).recorder.as_ref().map(|recorder| recorder.status.clone());
    });
    assert!(status.unwrap().problem().unwrap().contains("No space left"));
}

#[test]
fn a_file_that_is_busy_or_something_else_is_not_recorded_to() {
    let directory = tempfile::tempdir().unwrap();
    let start = |name: &str| {
        Recorder::start(Destination::File(directory.path().join(name)), START).map_err(|error| error.to_string())
    };
    let _first = start("busy").unwrap();
    assert!(start("busy").err().unwrap().ends_with("another console is recording to it"));
    std::fs::write(directory.path().join("notes"), "mine").unwrap();
    assert!(start("notes").err().unwrap().ends_with("is not a recording"));
}

#[test]
fn version_1_opens() {
    let observation =
        recording(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/recording-v1.rec")).last_moment();
    assert!(observation.sees_everything());
    let rules: BTreeSet<_> = confirmed(&observation).into_iter().map(|(rule, _)| rule).collect();
    assert!(
        ["service-missing", "service-zero-port", "template-stale", "state-replaced", "heartbeat-storm"]
            .iter()
            .all(|rule| rules.contains(&RuleId::new(rule))),
        "{rules:?}"
    );
}

#[test]
fn other_files_get_a_clear_error() {
    assert!(error(b"NMDSCP\0\x02 and so on, as it may be one day").contains("version 2 recording"));
    assert!(error(b"NMDSCP\0\x01 cut").contains("no complete chunk"));
    assert!(error(&archive(&[("meta.json", "{}")])).contains("no cluster/agent-self.json"));
    for bytes in [&b"hello\n"[..], b"\x89PNG\0\0"] {
        assert!(error(bytes).contains("not a recording"));
    }
}

#[test]
fn a_resource_that_the_format_has_no_type_for_is_recorded_too() {
    let (file, mut cluster) = (tempfile::NamedTempFile::new().unwrap(), TestCluster::with_job(Provider::Nomad, 1));
    let denied = Failure::new(FailureKind::Denied, "no");
    cluster.pass(1).reply(Reply::Example("before".into(), Ok(true)));
    record(&mut cluster, file.path(), |cluster| {
        cluster.reply(Reply::Example("during".into(), Ok(false)));
        cluster.reply(Reply::Example("denied".into(), Err(denied.clone())));
        cluster.pass(1);
    });
    let replayed = recording(file.path()).last_moment();
    let region = replayed.site(&east()).unwrap().1;
    let latest = |name: &str| Example::latest(region, name.into()).map(|(_, exists)| *exists);
    assert_eq!(["before", "during", "denied"].map(latest), [Some(true), Some(false), None]);
    assert_eq!(region.why_unread(&Query::Example("denied".into())), Unreadable::Failed(denied));
}
