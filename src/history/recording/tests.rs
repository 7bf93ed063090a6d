use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use proptest::prelude::*;
use serde_json::Value;
use serde_json::value::RawValue;

use super::deferred::Deferred;
use super::entry::Entry;
use super::history::History;
use super::reader::Playhead;
use super::{Destination, Player, Recorder, Recording, format};
use crate::client::resources::example::Example;
use crate::client::resources::{Reply, Resource};
use crate::cluster::{Failure, FailureKind, Provider, Query, RuleId, Text, Unreadable, Update, seconds};
use crate::diagnosis::observation::Observation;
use crate::history::import::{AgentLogs, Past, open};
use crate::report::json;
use crate::testing::{START, TestCluster, archive, east, eventually, seeded};

fn recording(path: &Path) -> Recording {
    let Ok(Some(Past::Recorded(recording))) = open(path, &mut AgentLogs::default()) else { panic!("no recording") };
    recording
}

fn error(bytes: &[u8]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    open(file.path(), &mut AgentLogs::default()).err().unwrap().to_string()
}

fn findings(observation: &Observation) -> Value {
    json::status(observation)["findings"].clone()
}

fn confirmed(observation: &Observation) -> Vec<(RuleId, Text)> {
    observation.all_findings().filter(|each| each.is_confirmed()).map(|each| (each.rule, each.id.clone())).collect()
}

fn rows(observation: &Observation) -> BTreeSet<String> {
    let mut rows = BTreeSet::new();
    for (_, site) in observation.sites() {
        rows.extend(site.workload.allocations.iter().map(|each| format!("{each:?}")));
        let entries = site.registry.services().flat_map(|service| site.registry.instances(service));
        rows.extend(entries.map(|each| format!("{each:?}")));
    }
    rows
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
    fn a_replay_yields_the_same_status_rows_and_history(
        provider in prop::sample::select(&[Provider::Nomad, Provider::Consul]),
        history in prop::collection::vec((0..7u8, 0..3usize, 1..15u64), 1..10),
    ) {
        let (file, mut cluster) = (tempfile::NamedTempFile::new().unwrap(), TestCluster::with_job(provider, 3));
        cluster.record(file.path(), |cluster| live_through(cluster, provider, history));
        let (live, replayed) = (cluster.observation(), recording(file.path()).last_moment());
        prop_assert_eq!(json::status(&replayed), json::status(&live));
        prop_assert_eq!((rows(&replayed), history_of(&replayed)), (rows(&live), history_of(&live)));
    }
}

#[test]
fn quotes_are_recorded_only_on_request() {
    for keeps_quotes in [false, true] {
        let (file, mut cluster) = (tempfile::NamedTempFile::new().unwrap(), TestCluster::with_job(Provider::Nomad, 1));
        cluster.record(file.path(), |cluster| {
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
        cluster.record(&directory.path().join("a"), |cluster| _ = cluster.pass(60));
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
    cluster.record(file.path(), |cluster| _ = cluster.pass(2));
    let live = confirmed(&cluster.observation());
    let rules: BTreeSet<_> = live.iter().map(|(rule, _)| &**rule).collect();
    assert_eq!(rules, ["control-plane-slow", "leader-changed", "leader-flapping", "node-id-duplicate"].into());
    assert_eq!(confirmed(&recording(file.path()).last_moment()), live);
}

#[test]
fn a_finding_that_cannot_be_verified_is_carried_into_the_next_file() {
    let (file, mut cluster) = (tempfile::NamedTempFile::new().unwrap(), TestCluster::with_job(Provider::Nomad, 3));
    cluster.registrations.pop();
    cluster.pass(20).leadership.leader = None;
    cluster.pass(30).record(file.path(), |cluster| _ = cluster.pass(2));
    assert!(cluster.only("service-missing").unverified_since.is_some());
    assert_eq!(findings(&recording(file.path()).last_moment()), findings(&cluster.observation()));
}

#[test]
fn a_keyframe_adds_no_entry_for_an_allocation_that_changed_after_it_was_lost() {
    let (file, mut cluster) = (tempfile::NamedTempFile::new().unwrap(), TestCluster::with_job(Provider::Nomad, 3));
    cluster.pass(5).take_down(2);
    cluster.pass(5).take_down(2);
    cluster.pass(5).record(file.path(), |cluster| _ = cluster.pass(1));
    assert_eq!(history_of(&recording(file.path()).last_moment()), history_of(&cluster.observation()));
}

#[test]
fn playing_through_keyframes_shows_what_a_seek_does() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (end, recording) = (a_long_session(file.path()).now, recording(file.path()));
    let mut head = Playhead::default();
    while head.advance(&recording, end) {}
    assert!(format::keyframes_until(file.as_file(), end).filter(|chunk| chunk.is_repetition).count() > 1);
    assert_eq!(json::status(&head.observation()), json::status(&recording.last_moment()));
}

#[test]
fn a_finding_that_stays_is_carried_into_the_next_file() {
    let (directory, mut cluster) = (tempfile::tempdir().unwrap(), TestCluster::with_job(Provider::Nomad, 0));
    cluster.specs[0].groups[0].count = 0;
    cluster.pass(3).specs.clear();
    cluster.index = 0;
    cluster.send(Update::Resync);
    let live = cluster.pass(200).only("state-replaced");
    cluster.record(&directory.path().join("a"), |cluster| _ = cluster.pass(5));
    assert_eq!(confirmed(&recording(&directory.path().join("a")).last_moment()), [(live.rule, live.id)]);
}
#[test]
fn a_torn_tail_loses_only_itself_and_a_later_session_plays_on() {
    let (directory, mut cluster) = (tempfile::tempdir().unwrap(), TestCluster::with_job(Provider::Nomad, 3));
    let path = directory.path().join("a");
    cluster.record(&path, |cluster| _ = cluster.pass(5));
    let whole = std::fs::read(&path).unwrap();
    cluster.registrations.pop();
    cluster.record(&path, |cluster| _ = cluster.pass(20));
    let both = std::fs::read(&path).unwrap();
    for length in [whole.len() + 3, whole.len() + 25, both.len() - 1] {
        std::fs::write(&path, &both[..length]).unwrap();
        assert!(recording(&path).last_moment().now >= START + seconds(5));
    }
    cluster.record(&path, |cluster| _ = cluster.pass(20));
    assert_eq!(confirmed(&recording(&path).last_moment()).len(), 2, "the missing registration and its shortfall");

    let player = Player::start(recording(&path), || {});
    for second in [45, 5, 45] {
        player.seek(START + seconds(second));
        let shown =
            eventually(|| player.take().map(|(shown, _)| shown).filter(|each| each.now == START + seconds(second)));
        assert_eq!(confirmed(&shown).len(), if second > 5 { 2 } else { 0 });
    }
}

#[test]
fn a_full_disk_is_told_and_stops_nothing() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
    let mut status = None;
    cluster.record(Path::new("/dev/full"), |cluster| {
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
    let observation = recording(&sample("recording-v1.rec")).last_moment();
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
    assert!(error(b"NMDSCP\0\x04 and so on, as it may be one day").contains("version 4 recording"));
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
    cluster.record(file.path(), |cluster| {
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

/// A registration is lost and comes back, and a task fails for a while. Then twenty minutes pass.
fn a_long_session(path: &Path) -> TestCluster {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 3);
    cluster.record(path, |cluster| {
        let lost = cluster.pass(5).registrations.pop().unwrap();
        cluster.pass(40).registrations.push(lost);
        cluster.pass(1200).take_down(2);
        cluster.pass(70);
    });
    cluster
}

fn history_of(observation: &Observation) -> (Vec<RuleId>, Vec<Text>) {
    let entries = observation.timeline.newest_first().map(|(entry, _)| entry.text.clone());
    (observation.ended.iter().map(|(_, each)| each.rule).collect(), entries.collect())
}

#[test]
fn a_late_moment_needs_only_the_last_keyframe_and_keeps_the_past() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let live = a_long_session(file.path()).observation();
    let last = format::keyframes_until(file.as_file(), live.now).next().unwrap();
    assert!(live.now.since(last.time) <= seconds(600));
    std::fs::write(&file, &std::fs::read(&file).unwrap()[usize::try_from(last.offset).unwrap()..]).unwrap();
    let replayed = recording(file.path()).last_moment();
    assert!(history_of(&live).0.contains(&"service-missing".into()));
    assert_eq!((confirmed(&replayed), history_of(&replayed)), (confirmed(&live), history_of(&live)));
}

#[test]
fn a_keyframe_during_an_incident_adds_nothing_to_its_history() {
    for seconds_before_keyframe in 0..70 {
        let (file, mut cluster) = (tempfile::NamedTempFile::new().unwrap(), TestCluster::with_job(Provider::Nomad, 3));
        cluster.pass(5).take_down(2);
        cluster
            .pass(seconds_before_keyframe)
            .record(file.path(), |cluster| _ = cluster.pass(70 - seconds_before_keyframe));
        let (live, replayed) = (cluster.observation(), recording(file.path()).last_moment());
        assert_eq!(confirmed(&live).len(), 2);
        assert_eq!(history_of(&replayed), history_of(&live), "{seconds_before_keyframe}");
    }
}

#[test]
fn a_file_that_is_cut_anywhere_opens_up_to_the_cut_and_a_damaged_keyframe_is_passed_over() {
    let whole = std::fs::read(sample("recording-v2.rec")).unwrap();
    let (file, source) =
        (tempfile::NamedTempFile::new().unwrap(), std::fs::File::open(sample("recording-v2.rec")).unwrap());
    let chunks: Vec<_> = format::chunks_before(&source, whole.len() as u64).collect();
    let keyframe = chunks.iter().find(|chunk| chunk.is_keyframe).unwrap();
    for length in (keyframe.offset..keyframe.offset + 24).step_by(3).chain([
        keyframe.end() - 1,
        keyframe.end(),
        keyframe.end() + 9,
    ]) {
        std::fs::write(&file, &whole[..usize::try_from(length).unwrap()]).unwrap();
        let expected = chunks.iter().find(|chunk| chunk.end() <= length).unwrap().time;
        assert_eq!(recording(file.path()).last_moment().now, expected, "{length}");
    }
    let mut damaged = whole;
    damaged[usize::try_from(keyframe.end()).unwrap() - 20] ^= 0xff;
    std::fs::write(&file, damaged).unwrap();
    let observation = recording(file.path()).last_moment();
    assert!(observation.not_checked[0].reason.contains("damaged") && observation.sites().count() > 0);
}

fn sample(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(name)
}

#[test]
fn version_2_opens() {
    let observation = recording(&sample("recording-v2.rec")).last_moment();
    let rules: BTreeSet<_> = confirmed(&observation).into_iter().map(|(rule, _)| rule).collect();
    assert!(
        ["service-zero-port", "template-stale", "leader-changed"].iter().all(|rule| rules.contains(&RuleId::new(rule))),
        "{rules:?}"
    );
    assert!(observation.sees_everything() && observation.ended.iter().any(|(_, each)| each.rule == "service-missing"));
}

#[test]
fn version_3_opens_with_the_cause_that_was_shown() {
    let observation = recording(&sample("recording-v3.rec")).last_moment();
    let incident = observation.incidents.iter().find(|each| each.title().contains("orders-db")).unwrap();
    let jobs: BTreeSet<_> = incident.unmuted().filter_map(|each| Some(each.signal.job()?.name.to_string())).collect();
    assert_eq!(Vec::from_iter(jobs), ["orders-api", "orders-db", "orders-web"]);
    assert!(incident.root.has_cause() && incident.worst.is_some() && !incident.title().contains("checkpoint"));
    assert!(observation.sees_everything());
}

#[test]
fn a_finding_that_cannot_be_decoded_is_reported_as_damage() {
    let (file, mut cluster) = (tempfile::NamedTempFile::new().unwrap(), TestCluster::with_job(Provider::Nomad, 2));
    cluster.record(file.path(), |cluster| {
        cluster.registrations.pop();
        cluster.pass(20);
    });
    let sound = File::open(file.path()).unwrap();
    let spoil = |chunk: format::Chunk| {
        let mut entries = chunk.decode(&chunk.body(&sound).unwrap()).unwrap();
        for entry in &mut entries {
            let Entry::Concluded(concluded) = entry else { continue };
            for (_, finding, _) in &mut concluded.findings {
                *finding = Deferred::Stored(RawValue::from_string("1".into()).unwrap(), |_| None);
            }
        }
        format::encode(entries, chunk.time).unwrap()
    };
    let chunks = std::iter::successors(format::chunk_from(&sound, 0), |last| format::chunk_from(&sound, last.end()));
    let spoilt = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&spoilt, chunks.flat_map(spoil).collect::<Vec<u8>>()).unwrap();
    assert_eq!(recording(file.path()).last_moment().incidents.len(), 1);
    let observation = recording(spoilt.path()).last_moment();
    assert!(!observation.synced && observation.not_checked[0].reason.starts_with("the recording is damaged"));
}

#[test]
fn the_past_in_a_keyframe_has_no_quotes_unless_they_are_kept() {
    let (file, mut cluster) = (tempfile::NamedTempFile::new().unwrap(), TestCluster::with_job(Provider::Nomad, 1));
    let healthy = cluster.allocations.clone();
    cluster.record(file.path(), |cluster| {
        cluster.recorder.as_mut().unwrap().keeps_quotes = false;
        cluster.fail(0, "error: private words").pass(200).allocations = healthy;
        cluster.pass(1100);
    });
    let [live, replayed] = [cluster.observation(), recording(file.path()).last_moment()]
        .map(|each| crate::report::markdown::report(Some(&each), None, &crate::report::markdown::Scope::default()));
    assert!(
        live.contains("private words") && replayed.contains(", ended: ") && !replayed.contains("private words"),
        "{replayed}"
    );
}

#[test]
fn history_is_taken_only_from_the_same_cluster_and_its_gaps_are_marked() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let ended = a_long_session(file.path()).now;
    let later = |rename: bool| {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.nodes.iter_mut().filter(|_| rename).for_each(|node| node.id = format!("other-{}", node.id).into());
        let live = cluster.pass(2).observation();
        let (began, now) = (ended + seconds(600), ended + seconds(602));
        History::read(
            vec![recording(file.path())],
            &Observation { began, now, first_read: Some(now), ..live },
            START,
            4,
        )
    };
    let History { past, .. } = later(false);
    let summaries: Vec<_> =
        past.ended.iter().map(|(_, each)| (each.rule, each.signal.summary.ends_with("it ended unseen)"))).collect();
    assert!(
        summaries.contains(&("service-missing".into(), false)) && summaries.contains(&("node-down".into(), true)),
        "{summaries:?}"
    );
    assert!(past.timeline.iter().any(|(entry, _)| entry.at == ended && entry.text.starts_with("nothing was recorded")));
    assert!(later(true).recording.is_none());
}
