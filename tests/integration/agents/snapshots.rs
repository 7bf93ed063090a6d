//! `snapshot`

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::console::{BINARY, Console};
use crate::support::jobs::job;
use crate::support::lab::Lab;
use crate::support::mock::{Relay, answer};
use crate::support::{items, text, until};

fn files(console: &Console, directory: &str) -> Vec<String> {
    let entries = std::fs::read_dir(console.home().join(directory)).unwrap().map(|entry| entry.unwrap());
    let mut names: Vec<_> =
        entries.filter(|entry| entry.path().is_file()).map(|entry| entry.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_save_is_whole_or_absent_and_works_without_a_leader() {
    let lab = Lab::new();
    let east = lab.region("east", 2, None, &json!({}));
    let _west = lab.region("west", 1, Some(&east[0]), &json!({}));
    let console = Console::at(&east[1].url);
    assert!(console.run(&["snapshot", "save", "a.snap", "--read-only"]).out.contains("nomad east of cluster default"));
    let whole = std::fs::read(console.home().join("a.snap")).unwrap();
    assert_eq!(std::fs::metadata(console.home().join("a.snap")).unwrap().permissions().mode() & 0o777, 0o600);
    console.refuses(&["snapshot", "save", "a.snap"], "never overwritten");
    assert_eq!(console.run(&["snapshot", "save", "--all-regions", "all"]).code, 0);
    assert_eq!(files(&console, "all").len(), 4);

    for (body, words) in
        [(&whole[..whole.len() / 2], "not a complete snapshot"), (&whole[..], "does not match its digest")]
    {
        let relay = Relay::to(&east[1].url);
        relay.forge("GET /v1/operator/snapshot", answer("200 OK", "Digest: sha-256=AAAA\r\n", body));
        console.refuses(&["snapshot", "save", "b.snap", "--address", &relay.url], words);
    }
    // A limit of 512 bytes a file stands in for a full disk, with room for one line in a new audit log.
    let mut full = std::process::Command::new("sh");
    full.args(["-c", "ulimit -f 1; exec \"$0\" snapshot save b.snap", BINARY]).env_clear().envs(&console.variables);
    let full = full.env("XDG_STATE_HOME", console.home().join("other")).current_dir(console.home()).output().unwrap();
    assert!(String::from_utf8_lossy(&full.stderr).contains("cannot write b.snap"), "{full:?}");
    assert_eq!(files(&console, ""), ["a.snap", "a.snap.json"]);

    east[0].kill();
    until("the leader to be missed", || east[1].peek("status/leader?stale") == "");
    console.refuses(&["snapshot", "save", "b.snap"], "--stale");
    assert_eq!(console.run(&["snapshot", "save", "--stale", "b.snap"]).code, 0);
    east[1].kill();
    assert!(console.run(&["snapshot", "verify", "b.snap"]).out.contains("STALE"));
    let verified = console.run(&["snapshot", "verify", "b.snap", "-o", "json"]).out;
    assert_eq!(serde_json::from_str::<serde_json::Value>(&verified).unwrap()["sidecar"]["stale"], true);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_restore_takes_only_the_regions_own_snapshot_and_saves_the_present_first() {
    let lab = Lab::new();
    let east = lab.server();
    let _west = lab.region("west", 1, Some(&east), &json!({}));
    let stranger = lab.nomad("stranger", "east", json!({"server": {"enabled": true, "bootstrap_expect": 1}}));
    until("another cluster", || stranger.peek("status/leader") == stranger.raft_address());
    east.submit(&job("payments", 0, json!({})));
    let console = Console::at(&east.url);
    assert_eq!(console.run(&["snapshot", "save", "east.snap"]).code, 0);
    std::fs::copy(console.home().join("east.snap"), console.home().join("bare.snap")).unwrap();
    east.delete("job/payments?purge=true");

    console.refuses(&["snapshot", "restore", "east.snap"], "--confirm=east");
    console.refuses(&["snapshot", "restore", "east.snap", "--confirm", "east", "--read-only"], "read-only");
    for file in ["east.snap", "bare.snap"] {
        console.refuses(
            &["snapshot", "restore", file, "--region", "west", "--confirm", "west", "--rebuilt"],
            "not of west",
        );
        console.refuses(
            &["snapshot", "restore", file, "--address", &stranger.url, "--confirm", "east"],
            "another cluster's",
        );
    }
    assert_eq!((east.get("jobs"), stranger.get("jobs")), (json!([]), json!([])));
    console.applies(&["snapshot", "restore", "bare.snap"]);
    assert_eq!(files(&console, ".local/state/nomadscope/snapshots").len(), 2);
    let rebuild = console.run(&[
        "snapshot",
        "restore",
        "east.snap",
        "--address",
        &stranger.url,
        "--rebuilt",
        "--confirm",
        "east",
    ]);
    // Between these releases there are root keys, and no snapshot holds them.
    let lacks_keys = !east.is_older_than(&[1, 4]) && east.is_older_than(&[1, 9]);
    assert_eq!(
        (rebuild.code != 0, rebuild.said.contains("lack its keys")),
        (lacks_keys, lacks_keys),
        "{}",
        rebuild.said
    );
    for server in [east, stranger] {
        assert_eq!(items(&server.get("jobs")).iter().map(|each| text(&each["ID"])).collect::<Vec<_>>(), ["payments"]);
    }
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn consul_is_saved_and_restored_and_does_not_take_nomads_snapshot() {
    let lab = Lab::new();
    let (consul, nomad) = (lab.consul_server(), lab.server());
    consul.put("kv/answer", &json!(42));
    let console = Console::at(&nomad.url).with("CONSUL_HTTP_ADDR", &consul.url);
    assert_eq!(
        [&["--consul", "c.snap"][..], &["n.snap"]]
            .map(|rest| console.run(&[&["snapshot", "save"], rest].concat()).code),
        [0, 0]
    );
    consul.delete("kv/answer");
    console.refuses(&["snapshot", "restore", "--consul", "n.snap", "--confirm", "dc1"], "is of nomad east");
    assert_eq!(consul.peek("kv/answer?raw"), Value::Null);
    console.applies(&["snapshot", "restore", "--consul", "c.snap"]);
    assert_eq!(consul.get("kv/answer?raw"), 42);
}
