//! `why` on real agents.

use serde_json::{Value, json};

use crate::support::console::Console;
use crate::support::jobs::{SECOND, job, redis, service, task, with};
use crate::support::lab::{Lab, using};
use crate::support::mock::{Relay, answer};
use crate::support::{text, until};

fn retrying() -> Value {
    json!({"Attempts": 100, "Delay": 5 * SECOND, "Interval": 3600 * SECOND, "Mode": "delay"})
}

/// A task that runs until `condition` holds, and then ends with `error` on stderr.
fn failing_when(condition: &str, error: &str) -> Value {
    task(
        "main",
        &format!("until {condition}; do sleep 0.2; done; echo '{error}' >&2; echo 'shutting down' >&2; exit 1"),
    )
}

/// The words of a suggested command of this program.
fn arguments(command: &Value) -> Vec<&str> {
    command.as_str().unwrap().strip_prefix("nomadscope ").unwrap().split(' ').collect()
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_chain_runs_through_both_registries_to_the_line_that_says_why() {
    let lab = Lab::new();
    let (consul, server) = (lab.consul_server(), lab.server());
    let _worker = lab.client("worker", &[&server], using(&consul));
    let fault = lab.directory.path().join("fault");
    let is_broken = format!("[ -e {} ]", fault.display());
    let group =
        |main: Value, provided: Value| json!({"Tasks": [main], "Services": [provided], "RestartPolicy": retrying()});
    let secret = "PANIC: bad journal (pg://admin:made-up-pw@db/main, token 0d6c1e52-7a3b-4c9d-8e1f-0123456789ab)";
    server.run(&job("db", 1, group(failing_when(&is_broken, secret), service("db", "consul"))));
    let api = with(failing_when(&is_broken, "error: connection refused"), json!({"Env": {"DB": "db.service.consul"}}));
    server.run(&job("api", 1, group(api, service("api", "nomad"))));
    let template = json!({"DestPath": "local/up", "EmbeddedTmpl": "{{ nomadService \"api\" }}", "ChangeMode": "noop"});
    let web = with(failing_when(&is_broken, "error: no upstream"), json!({"Templates": [template]}));
    server.run(&job("web", 1, group(web, service("web", "nomad"))));
    let console = Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url);
    assert_eq!(console.why("web", &["\"healthy\""]).code, 0);

    std::fs::write(&fault, "").unwrap();
    let report = console.why("web", &["bad journal", "\"down\""]);
    assert_eq!((report.code, report.chain()), (2, ["web", "api", "db"].map(String::from).into()));
    assert!(!report.json.to_string().contains("made-up-pw") && !report.json.to_string().contains("0d6c1e52"));
    assert_eq!(console.why("db", &[]).json["affects"].as_array().unwrap().len(), 2);
    let id = text(&report.json["findings"][0]);
    assert!(console.run(&["explain", &id]).out.contains("Why it happens"));
    let unknown = console.run(&["why", "wbe"]);
    assert!(unknown.code == 3 && unknown.said.contains("the nearest names are web"), "{}", unknown.said);

    let relay = Relay::to(&server.url);
    relay.forge("GET /v1/client/fs/logs", answer("403 Forbidden", "", "Permission denied"));
    let denied = Console::at(&relay.url).why("db", &["not allowed to read logs"]);
    assert_eq!(denied.json["cause_found"], false);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_bad_version_is_named_with_its_field_and_the_suggested_revert_works() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    let version = |mode: &str| {
        let main = with(failing_when("[ $MODE != plain ]", "error: unknown mode"), json!({"Env": {"MODE": mode}}));
        job("shop", 2, json!({"Tasks": [main], "RestartPolicy": retrying(), "Update": {"Canary": 1}}))
    };
    server.run(&version("plain"));
    server.submit(&version("made-up-value"));
    let console = Console::at(&server.url);
    let report = console.why("shop", &["unknown mode", "changed app.main.Env.MODE"]);
    assert_eq!((report.code, report.chain()), (1, vec!["shop".into(), "version 1".into()]));
    assert!(!report.json.to_string().contains("made-up-value"));
    assert!(console.applies(&arguments(&report.json["command"])).contains("revert shop from version 1 to 0"));
    console.why("shop", &["\"healthy\""]);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn jobs_that_fail_on_one_node_blame_it_even_after_a_huge_binary_log() {
    let lab = Lab::new();
    let server = lab.server();
    let _workers = ["good", "bad"].map(|name| lab.client(name, &[&server], json!({})));
    let fault = lab.directory.path().join("fault");
    for name in ["a", "b"] {
        let condition =
            format!("[ -e {} -a $NODE = bad ] && head -c 3000000 /dev/urandom >&2 && echo >&2", fault.display());
        let main =
            with(failing_when(&condition, "error: stale file handle"), json!({"Env": {"NODE": "${node.unique.name}"}}));
        let apart = json!([{"Operand": "distinct_hosts"}]);
        server.run(&job(name, 2, json!({"Tasks": [main], "RestartPolicy": retrying(), "Constraints": apart})));
    }
    std::fs::write(&fault, "").unwrap();
    let console = Console::at(&server.url);
    let report = console.why("a", &["2 jobs fail on bad", "stale file handle", "% used"]);
    assert_eq!(report.chain(), ["a", "bad"]);
    let plan = console.run(&[&arguments(&report.json["command"])[..], &["--dry-run"]].concat());
    assert!(plan.said.contains("drain bad"), "{}", plan.said);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_periodic_job_is_judged_by_its_runs_and_its_schedule() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    for (name, script) in [("export", "echo 'fatal: no such bucket' >&2; exit 3"), ("stuck", "exec sleep 600")] {
        let once = json!({"RestartPolicy": {"Attempts": 0, "Mode": "fail"}, "ReschedulePolicy": {"Attempts": 0, "Unlimited": false}});
        let group = with(once, json!({"Tasks": [task("main", script)], "Update": null}));
        let schedule = json!({"Enabled": true, "SpecType": "cron", "Spec": "*/4 * * * * * *", "ProhibitOverlap": true});
        server.submit(&with(job(name, 1, group), json!({"Type": "batch", "Periodic": schedule})));
    }
    let console = Console::at(&server.url);
    assert_eq!(console.why("export", &["runs of export failed", "no such bucket"]).chain(), ["export"]);
    console.why("stuck", &["overlap is prohibited"]);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_blocked_placement_gives_the_reason_that_holds_now() {
    let lab = Lab::new();
    let server = lab.server();
    let mut large = redis();
    large["TaskGroups"][0]["Tasks"][0]["Resources"]["MemoryMB"] = json!(700);
    server.submit(&large);
    let console = Console::at(&server.url);
    console.why("redis", &["no node in its datacenters"]);
    let _worker = lab.client("worker", &[&server], json!({"client": {"memory_total_mb": 500}}));
    until("the node", || server.node("worker")["Status"] == "ready");
    let report = console.why("redis", &["it needs 700 MB, and the most free is 500 MB"]);
    assert!(!report.json.to_string().contains("no node in its datacenters"), "{:#}", report.json);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn the_answer_to_a_failing_check_is_quoted_from_either_provider() {
    let lab = Lab::new();
    let (consul, server) = (lab.consul_server(), lab.server());
    let _worker = lab.client("worker", &[&server], using(&consul));
    let console = Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url);
    for provider in ["consul", "nomad"] {
        if provider == "nomad" && server.is_older_than(&[1, 4]) {
            continue;
        }
        let check = json!({"Name": "ready", "Type": "http", "Path": "/absent", "Interval": SECOND, "Timeout": SECOND});
        let main = task("main", "exec python3 -m http.server -b $NOMAD_IP_http $NOMAD_PORT_http");
        server.submit(&job(
            provider,
            1,
            json!({"Tasks": [main], "Services": [with(service("web", provider), json!({"Checks": [check]}))]}),
        ));
        assert_eq!(console.why(&format!("job:{provider}"), &["the check gets", "404"]).json["health"], "down");
    }
}
