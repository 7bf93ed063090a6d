//! A capture of real agents.

use serde_json::{Value, json};

use super::access::{bootstrap, token};
use crate::captures::unpacked;
use crate::support::console::{Console, Report};
use crate::support::jobs::{job, one_try, redis, task, with};
use crate::support::lab::Lab;
use crate::support::{items, text};

/// A live `check` does not wait for the effects to be confirmed.
fn finding_ids(report: &Report) -> Vec<String> {
    let mut ids: Vec<String> = items(&report.json["findings"]).iter().map(|finding| text(&finding["id"])).collect();
    ids.sort();
    ids
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_capture_with_the_read_only_token_says_what_the_cluster_said_and_holds_no_secret() {
    let lab = Lab::new();
    let acl = json!({"acl": {"enabled": true}});
    let server = lab.region("east", 1, None, &acl).remove(0);
    bootstrap(&server);
    let worker = lab.client("worker", &[&server], acl);
    server.run(&redis());
    let script = r#"echo "fatal: the bucket refuses $X and $DB_PASS" >&2; exit 3"#;
    let main = with(task("main", script), json!({"Env": {"X": "kq7fern", "DB_PASS": "heron"}}));
    server.submit(&job("shop", 1, with(one_try(""), json!({"Tasks": [main]}))));
    server.lose("cache", "default");
    let reader = token(&server, "reader", include_str!("../../../assets/nomad-read-only.hcl"));
    let console =
        Console::at(&server.url).with("NOMAD_TOKEN", &reader).impatient(&["group-unhealthy", "deployment-stuck"]);
    let live = console.why("shop", &["the bucket refuses"]);

    let run = console.run(&["capture", "night.capture", "--duration", "3s"]);
    assert!(run.code == 0 && run.out.contains("the token was denied"), "{}", run.said);
    let report = console.check(&[]);
    [worker, server].iter().for_each(crate::support::lab::Agent::kill);

    let stored = unpacked(console.home().join("night.capture"));
    assert_eq!(["kq7fern", "heron", &reader].iter().find(|secret| stored.contains(**secret)), None);
    let played = console.check(&["--from", "night.capture"]);
    assert_eq!((played.code, finding_ids(&played)), (report.code, finding_ids(&report)), "{:#}", played.json);
    assert_eq!(played.only("service-missing")["state"], "confirmed");
    let why = console.run(&["why", "shop", "-o", "json", "--from", "night.capture"]);
    let why: Value = serde_json::from_str(&why.out).expect(&why.said);
    assert_eq!((&why["health"], &why["cause_found"]), (&live.json["health"], &json!(true)));
    assert!(why["chain"].to_string().contains("the bucket refuses •••"), "{why:#}");
}
