//! The levers on jobs, nodes and members, following them to their end, and their inverses.

use serde_json::{Value, json};

use super::access::{bootstrap, token};
use crate::support::console::Console;
use crate::support::jobs::{SECOND, checked, job, redis, task, with};
use crate::support::lab::{Agent, Lab};
use crate::support::mock::Relay;
use crate::support::pty::Terminal;
use crate::support::{items, text, until};

fn runs(server: &Agent, parent: &str) -> Vec<Value> {
    items(&server.get("jobs")).iter().filter(|each| each["ParentID"] == parent).cloned().collect()
}

fn batch(id: &str, more: Value) -> Value {
    with(with(job(id, 1, json!({"Update": null})), json!({"Type": "batch"})), more)
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_job_is_restarted_stopped_started_run_and_dispatched() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    server.run(&job("web", 2, checked("nomad", 1, &lab.directory.path().join("fault"))));
    let console = Console::at(&server.url);
    console.refuses(&["act", "restart-job", "web", "--confirm", "all 2"], "--confirm=web");
    console.applies(&["act", "restart-job", "web"]);
    assert!(server.running("web").iter().all(|each| each["TaskStates"]["main"]["Restarts"] == 1));

    console.refuses(&["act", "start", "web"], "is not stopped");
    assert!(
        console.applies(&["act", "stop", "web"]).contains("to undo it: nomadscope act start default/web --region=east")
    );
    console.refuses(&["act", "restart-job", "web"], "has no running allocation");
    assert!(console.applies(&["act", "start", "default/web", "--wait"]).contains("healthy: start web; 2 of 2 healthy"));

    let yearly = json!({"Enabled": true, "Spec": "@yearly", "SpecType": "cron", "ProhibitOverlap": true});
    server.submit(&batch("nightly", json!({"Periodic": yearly})));
    console.refuses(&["act", "run-now", "web"], "not a periodic job");
    console.applies(&["act", "run-now", "nightly"]);
    assert_eq!(runs(&server, "nightly").len(), 1);
    assert!(console.run(&["act", "run-now", "nightly", "--dry-run"]).out.contains("prohibits an overlap"));

    server.submit(&batch(
        "export",
        json!({"ParameterizedJob": {"MetaRequired": ["day"], "MetaOptional": ["api_token"]}}),
    ));
    console.write("small", "s3cr3t-payload");
    console.write("large", &"x".repeat(16 * 1024 + 1));
    let dispatch = |more: &[&'static str]| [&["act", "dispatch", "export"], more].concat();
    console.refuses(&["act", "dispatch", "nightly"], "not a parameterized job");
    console.refuses(&dispatch(&[]), "requires the meta day");
    console.refuses(&dispatch(&["--meta", "dya=1"]), "no meta key \"dya\"; it takes day, api_token");
    console.refuses(&dispatch(&["--meta", "day"]), "is not KEY=VALUE");
    console.refuses(&dispatch(&["--meta", "day=1", "--payload", "large"]), "limit of 16 KiB");
    assert!(runs(&server, "export").is_empty());
    let said = console.applies(&dispatch(&["--meta", "day=a=b", "--meta", "api_token=hunter22", "--payload", "small"]));
    let run = server.get(&format!("job/{}", text(&runs(&server, "export")[0]["ID"])));
    assert_eq!((&run["Meta"]["day"], &run["Payload"]), (&json!("a=b"), &json!("czNjcjN0LXBheWxvYWQ=")));
    let shown = format!("{said} {:?}", console.audit());
    assert!(!shown.contains("hunter22") && !shown.contains("czNjcjN0"), "{shown}");
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_rollout_is_followed_to_healthy_stalled_or_failed_and_a_gate_waits_for_it() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({"client": {"memory_total_mb": 100}}));
    let console = Console::at(&server.url).impatient(&["placement-blocked"]);
    let once = json!({"Attempts": 0, "Mode": "fail"});
    let version = |script| {
        let update = json!({"HealthyDeadline": 4 * SECOND, "ProgressDeadline": 6 * SECOND});
        job("web", 1, json!({"Tasks": [task("main", script)], "RestartPolicy": once, "Update": update}))
    };
    server.run(&version("exec sleep 600"));
    server.submit(&version("echo 'FATAL: no licence' >&2; exit 1"));
    let gate = console.run(&["check", "web", "--wait", "90s"]);
    assert!(
        gate.code == 2 && gate.out.contains("cannot become healthy") && gate.out.contains("no licence"),
        "{}",
        gate.said
    );
    assert!(
        console.applies(&["act", "revert", "web", "0", "--wait"]).contains("healthy: revert web from version 1 to 0")
    );
    console.refuses(&["act", "revert", "web", "1", "--confirm", "web"], "failed when it was rolled out. --force");
    console.refuses(&["act", "revert", "web", "1", "--force", "--wait", "--confirm", "web"], "failed: revert web");
    console.applies(&["act", "revert", "web", "0"]);
    assert_eq!(console.run(&["check", "web", "--wait", "90s"]).code, 0);

    server.run(&job("pool", 1, json!({})));
    let planned = console.run(&["act", "scale", "pool", "4", "--dry-run", "-json"]).out;
    assert_eq!(serde_json::from_str::<Value>(&planned).unwrap()["stranded"][0]["count"], 2, "{planned}");
    console.refuses(
        &["act", "scale", "pool", "4", "--wait", "--confirm", "pool"],
        "stalled: scale pool.app from 1 to 4; pool cannot place 2",
    );
    assert!(
        console.check(&["pool"]).only("placement-blocked")["evidence"]
            .to_string()
            .contains("it would fit on worker with 28 MB of memory more")
    );
    assert_eq!(
        [&["check", "web"][..], &["check", "web", "pool"], &["check", "wbe"]].map(|words| console.run(words).code),
        [0, 1, 3]
    );
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_drain_is_followed_on_screen_and_a_scaling_is_undone_from_its_outcome_and_from_the_audit_log() {
    let lab = Lab::new();
    let server = lab.server();
    let _old = lab.client("old", &[&server], json!({}));
    server.run(&job("web", 1, json!({"Migrate": {"MinHealthyTime": SECOND}})));
    let _new = lab.client("new", &[&server], json!({}));
    let console = Console::at(&server.url);
    let mut terminal = Terminal::open(&console, &["old"], 120, 50);
    super::looking::select(terminal.shows(&["NODE old", "Nomad can place all"]).press("X"), "drain the node");
    terminal.press("\r").shows(&["After how long"]).press("1h\r").confirm("old");
    terminal.shows(&["FOLLOWING"]).shows(&["HEALTHY", "old is empty, and what moved is healthy"]);
    assert_eq!(server.running("web")[0]["NodeName"], "new");

    super::looking::select(terminal.press("q:jobs\r").shows(&["JOBS 1"]).press("X"), "scale a group");
    terminal.press("\r").shows(&["To what count"]).press("2\r").confirm("web");
    terminal.shows(&["HEALTHY", "2 of 2 healthy", "u undo"]).press("u").shows(&["from 2 to 1"]).confirm("web");
    terminal
        .shows(&["OUTCOME", "1 of 1 healthy"])
        .press("q:audit\r")
        .shows(&["To undo"])
        .press("u")
        .shows(&["from 1 to 2", "To go ahead"]);
    assert_eq!(server.running("web").len(), 1);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_dead_node_is_purged_garbage_is_collected_and_a_failed_server_is_made_to_leave() {
    let lab = Lab::new();
    let settings = json!({"acl": {"enabled": true}, "server": {"heartbeat_grace": "1s", "min_heartbeat_ttl": "2s"}, "autopilot": {"cleanup_dead_servers": false}});
    let servers = lab.region("east", 3, None, &settings);
    let server = &servers[0];
    bootstrap(server);
    let worker = lab.client("worker", &[server], json!({"acl": {"enabled": true}}));
    let console = Console::at(&server.url).with("NOMAD_TOKEN", &server.token.borrow());
    let reader = Console::at(&server.url)
        .with("NOMAD_TOKEN", &token(server, "reader", include_str!("../../../assets/nomad-read-only.hcl")));
    let follower = &servers[2];
    console.refuses(&["act", "force-leave", &follower.name], "only a failed member");
    console.refuses(&["act", "purge", "worker"], "only a node that is down");
    console.refuses(&["act", "purge", "wroker"], "no node is named");
    follower.kill();
    server.run(&job("old", 1, json!({})));
    server.delete("job/old");
    until("the job to end", || server.get("job/old")["Status"] == "dead");
    reader.refuses(&["act", "gc"], "management token");
    assert!(console.applies(&["act", "gc"]).contains("old can no longer be started"));
    assert!(server.peek("job/old").is_null());

    worker.kill();
    until("the node to be down", || server.node("worker")["Status"] == "down");
    console.applies(&["act", "purge", "worker"]);
    assert!(server.node("worker").is_null());

    let status = || {
        items(&server.get("agent/members")["Members"])
            .iter()
            .find(|each| each["Addr"] == *follower.ip)
            .map(|each| text(&each["Status"]))
    };
    until("gossip to notice", || status().as_deref() == Some("failed"));
    reader.refuses(&["act", "force-leave", &follower.name], "agent:write");
    console.applies(&["act", "force-leave", &follower.name]);
    assert_eq!(status().as_deref(), Some("left"));
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn consul_maintenance_reaches_the_right_agent_and_a_failed_agent_is_made_to_leave() {
    let lab = Lab::new();
    let server = lab.consul_server();
    let agent =
        lab.consul("edge", json!({"server": false, "bootstrap_expect": 0, "retry_join": [server.ip]})).in_catalog();
    agent.register("web-1", "web", 80);
    let console = Console::new().with("CONSUL_HTTP_ADDR", &server.url);
    let act = |words: &[&'static str]| [&["--no-nomad", "act"], words].concat();
    let checks = |node: &str| server.get(&format!("health/node/{node}")).to_string();
    console.refuses(&act(&["maintenance", "off", "edge"]), "already off");
    console.refuses(&act(&["maintenance", "on", "edge", "--instance", "db"]), "no instance on edge is named");
    assert!(
        console
            .applies(&act(&["maintenance", "on", "edge", "--instance", "web"]))
            .contains("last healthy instance of web")
    );
    assert!(checks("edge").contains("_service_maintenance:web-1"));
    console.applies(&act(&["maintenance", "off", "edge", "--instance=web-1"]));
    console.applies(&act(&["maintenance", "on", "edge"]));
    assert!(checks("edge").contains("_node_maintenance") && !checks("consul-1").contains("maintenance"));
    console.applies(&act(&["maintenance", "off", "edge"]));
    assert!(!checks("edge").contains("maintenance"));

    console.refuses(&act(&["force-leave", "edge"]), "only a failed member");
    agent.kill();
    until("gossip to notice", || checks("edge").contains("critical"));
    console.refuses(&act(&["maintenance", "on", "edge"]), "no live agent");
    console.applies(&act(&["force-leave", "edge"]));
    assert!(server.instances("web").is_empty());
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_gate_on_a_healthy_job_reads_no_other_job_and_still_sees_its_faults() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    server.run(&redis());
    server.run(&job("mail", 1, json!({})));
    let relay = Relay::to(&server.url);
    let console = Console::at(&relay.url).impatient(&["service-missing"]);
    let lists_every_allocation = || {
        let requests = std::mem::take(&mut relay.script().requests);
        requests.iter().any(|each| each.starts_with("GET /v1/allocations?") && !each.contains("filter="))
    };
    until("a gate that reads its job alone", || {
        let gate = console.run(&["check", "redis"]);
        !lists_every_allocation() && gate.out.starts_with("OK: redis is healthy (3 of 3 healthy)")
    });

    let lost = server.lose("cache", "default");
    assert_eq!(console.check(&["redis"]).only("service-missing")["subject"]["allocation"], lost);
    assert!(lists_every_allocation());
    assert_eq!(console.run(&["check", "mail"]).code, 0);
}
