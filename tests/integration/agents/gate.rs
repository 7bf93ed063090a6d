//! `check --wait` on each type of job, update strategy, kind of target and outcome.

use serde_json::{Value, json};

use super::access::{bootstrap, token};
use crate::support::console::Console;
use crate::support::jobs::{SECOND, checked, job, one_try, service, with};
use crate::support::lab::{Lab, using};
use crate::support::{items, text, until};

const GOOD: &str = "exec sleep 600";

fn release(name: &str, kind: &str, update: &Value, script: &str) -> Value {
    let mut group =
        with(one_try(script), json!({"Update": update, "Services": [service(&format!("{name}-door"), "nomad")]}));
    if kind.starts_with("sys") {
        group["ReschedulePolicy"] = Value::Null;
    }
    with(job(name, 1, group), json!({"Type": kind}))
}

#[track_caller]
fn assert_gates(console: &Console, limit: &str, cases: &[(String, bool)]) {
    let commands: Vec<_> = cases.iter().map(|(target, _)| vec!["check", target, "--wait", limit]).collect();
    for ((target, is_good), run) in cases.iter().zip(console.run_all(&commands)) {
        assert!(
            if *is_good { run.code == 0 } else { matches!(run.code, 1 | 2) },
            "{target} gave {}: {}",
            run.code,
            run.said
        );
    }
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_release_passes_if_and_only_if_it_is_good_by_job_service_or_deployment() {
    let lab = Lab::new();
    // Thirty gates at once would pass Nomad's limit of 100 connections from one address.
    let server = lab.region("east", 1, None, &json!({"limits": {"http_max_conns_per_client": 0}})).remove(0);
    let _worker = lab.client("worker", &[&server], json!({}));
    let judged =
        json!({"MinHealthyTime": 20 * SECOND, "HealthyDeadline": 40 * SECOND, "ProgressDeadline": 50 * SECOND});
    let kinds = [
        ("rolling", "service", judged.clone()),
        ("canary", "service", with(judged.clone(), json!({"Canary": 1, "AutoPromote": true}))),
        ("reverting", "service", with(judged, json!({"AutoRevert": true}))),
        ("unjudged", "service", json!({"MaxParallel": 0})),
        ("system", "system", json!({"MaxParallel": 0})),
    ];
    let outcomes = [("good", "sleep 601", true), ("bad", "sleep 15; exit 1", false)];
    let all =
        || kinds.iter().flat_map(|kind| outcomes.map(|outcome| (format!("{}-{}", kind.0, outcome.0), kind, outcome)));
    for (name, (_, kind, update), _) in all() {
        server.run(&release(&name, kind, &with(update.clone(), json!({"MinHealthyTime": SECOND})), GOOD));
    }
    let mut cases = Vec::new();
    for (name, (_, kind, update), (_, script, is_good)) in all() {
        server.submit(&release(&name, kind, update, script));
        cases.push((format!("{name}-door"), is_good));
        if update["MaxParallel"] != 0 {
            cases.push((server.deployment(&name, 1, "running"), is_good));
        }
        cases.push((name, is_good));
    }
    for kind in ["batch", "sysbatch"] {
        for (outcome, script, is_good) in [("good", "sleep 8", true), ("bad", "sleep 15; exit 1", false)] {
            server.submit(&release(&format!("{kind}-{outcome}"), kind, &Value::Null, script));
            cases.push((format!("{kind}-{outcome}"), is_good));
        }
    }
    let yearly = json!({"Periodic": {"Enabled": true, "Spec": "@yearly", "SpecType": "cron"}});
    server.submit(&with(release("periodic", "batch", &Value::Null, "exit 1"), yearly));
    server.submit(&with(release("parameterized", "batch", &Value::Null, "true"), json!({"ParameterizedJob": {}})));
    cases.extend([("periodic".into(), true), ("parameterized".into(), true)]);
    let console = Console::at(&server.url);
    assert_gates(&console, "75s", &cases);

    server.deployment("reverting-bad", 2, "successful");
    for finding in items(&console.check(&["--settle", "0s"]).json["findings"]) {
        console.run(&["mute", &text(&finding["id"]), "--for", "1h", "--reason", "known"]);
    }
    assert!(!items(&console.check(&["--settle", "0s"]).json["muted"]).is_empty());
    server.put("job/periodic/periodic/force", &Value::Null);
    until("the run to fail", || server.get("allocations").to_string().contains("periodic/periodic-"));
    let failed = server.deployment("reverting-bad", 1, "failed");
    let later = ["reverting-bad", &failed, "rolling-bad", "batch-bad", "periodic"];
    assert_gates(&console, "20s", &later.map(|target| (target.to_owned(), false)));
    server.put("job/rolling-bad/revert", &json!({"JobID": "rolling-bad", "JobVersion": 0}));
    server.submit(&release("reverting-bad", "service", &json!({}), "sleep 602"));
    assert_gates(&console, "90s", &["rolling-bad", "reverting-bad"].map(|target| (target.to_owned(), true)));
    assert_gates(&console, "5s", &[(failed, false)]);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_token_for_one_namespace_and_no_consul_address_pass_a_good_release_and_a_token_that_ends_ends_the_wait() {
    let lab = Lab::new();
    let acl = json!({"acl": {"enabled": true, "token_ttl": "1s"}});
    let (consul, server) = (lab.consul_server(), lab.region("east", 1, None, &acl).remove(0));
    bootstrap(&server);
    let _worker = lab.client("worker", &[&server], with(using(&consul), acl));
    server.submit(&job("web", 1, checked("consul", 1, &lab.directory.path().join("fault"))));
    let deployer = token(&server, "deployer", r#"namespace "default" { policy = "write" }"#);
    assert_gates(&Console::at(&server.url).with("NOMAD_TOKEN", &deployer), "90s", &[("web".into(), true)]);

    server.run(&job("slow", 1, json!({})));
    server.submit(&job("slow", 1, with(one_try(GOOD), json!({"Update": {"MinHealthyTime": 200 * SECOND}}))));
    server.put(&format!("deployment/fail/{}", server.deployment("slow", 1, "running")), &Value::Null);
    server.submit(&job("slow", 1, json!({})));
    server.deployment("slow", 2, "successful");
    let rules = r#"namespace "*" { policy = "write" } node { policy = "read" }"#;
    let secret = token(&server, "operator", rules);
    let console = Console::at(&server.url).with("NOMAD_TOKEN", &secret);
    let accessor = |each: &Value| (each["Policies"][0] == "operator").then(|| text(&each["AccessorID"]));
    let accessor = items(&server.get("acl/tokens")).iter().find_map(accessor).unwrap();
    std::thread::scope(|scope| {
        let revert =
            scope.spawn(|| console.run(&["act", "revert", "slow", "1", "--wait", "--force", "--confirm", "slow"]));
        server.deployment("slow", 3, "running");
        let gate = scope.spawn(|| console.run(&["check", "slow", "--wait", "150s"]));
        std::thread::sleep(std::time::Duration::from_secs(8));
        server.delete(&format!("acl/token/{accessor}"));
        let (revert, gate) = (revert.join().unwrap(), gate.join().unwrap());
        assert!(revert.said.contains("outcome unknown") && revert.said.contains("token"), "{}", revert.said);
        assert!(gate.code == 3 && !gate.said.contains("after 2m30s"), "{}", gate.said);
    });
}
