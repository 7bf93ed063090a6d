//! The rules about scheduling, tasks, checks and credentials.

use std::time::Duration;

use serde_json::{Value, json};

use super::access::bootstrap;
use crate::support::console::Console;
use crate::support::jobs::{SECOND, idle_task, job, redis, rendering, service, task, with};
use crate::support::lab::{Lab, using};
use crate::support::mock::{Relay, answer};
use crate::support::pki::Authority;
use crate::support::pty::Terminal;
use crate::support::{items, text, until};

fn on(node: &str) -> Value {
    json!([{"LTarget": "${node.unique.name}", "Operand": "=", "RTarget": node}])
}

fn system(id: &str, group: Value) -> Value {
    let mut job = with(job(id, 1, group), json!({"Type": "system"}));
    job["TaskGroups"][0]["Update"] = Value::Null;
    job
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn jobs_that_cannot_run_each_get_their_finding_and_its_cause() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    let rules = [
        "placement-blocked",
        "task-restart-loop",
        "template-failing",
        "deployment-stuck",
        "group-unhealthy",
        "eval-backlog",
    ];
    let console = Console::at(&server.url).impatient(&rules);
    let watch = console.watch(&[]);
    let giant = with(idle_task(), json!({"Resources": {"MemoryMB": 10_000_000}}));
    let retrying = json!({"Attempts": 100, "Delay": 2 * SECOND, "Interval": 3600 * SECOND, "Mode": "delay"});
    let hasty = json!({"MinHealthyTime": 3 * SECOND, "HealthyDeadline": 8 * SECOND, "ProgressDeadline": 10 * SECOND});
    let once = json!({
    "Tasks": [task("main", "sleep 6; exit 1")], "RestartPolicy": {"Attempts": 0, "Mode": "fail"},
    });
    server.submit(&job("giant", 1, json!({"Tasks": [giant]})));
    server.submit(&job("misfit", 1, json!({"Constraints": on("nowhere")})));
    server.submit(&job(
        "crasher",
        1,
        json!({"Tasks": [task("main", "exit 3")], "RestartPolicy": retrying, "Update": hasty}),
    ));
    server.submit(&job(
        "waiter",
        1,
        json!({"Tasks": [rendering("{{ with nomadVar \"nomad/jobs/waiter\" }}{{ .key }}{{ end }}")]}),
    ));
    server.submit(&job(
        "quitter",
        1,
        with(once.clone(), json!({"ReschedulePolicy": {"Attempts": 0, "Unlimited": false}})),
    ));
    server.submit(&system("shipper", once));

    watch.until("confirmed", "placement-blocked", "giant cannot place 1: not enough memory on 1 node");
    watch.until("confirmed", "placement-blocked", "the constraint ${node.unique.name} = nowhere rules out 1 node");
    watch.until("confirmed", "template-failing", "waiter");
    let crashes = watch.until("confirmed", "task-restart-loop", "Exit Code: 3");
    assert_eq!(watch.until("confirmed", "deployment-stuck", "crasher")["caused_by"], crashes["id"]);
    let short = watch.until("confirmed", "group-unhealthy", "act evaluate --region=east --namespace=default quitter");
    watch.until("confirmed", "group-unhealthy", "shipper.app is down");

    server.put("operator/scheduler/configuration", &json!({"PauseEvalBroker": true}));
    let first_read = console.check(&["--settle", "5s"]);
    assert!(rules.iter().all(|rule| !first_read.findings(rule).is_empty()), "{:#}", first_read.json);

    let id = text(&short["id"]);
    console.refuses(&["mute", &id, "--for", "1h"], "--reason");
    assert_eq!(console.run(&["mute", &id, "--for", "1h", "--reason", "INC-7"]).code, 0);
    let muted = console.check(&["--settle", "0s"]);
    assert!(
        !muted.json["findings"].to_string().contains("quitter") && muted.json["muted"][0]["mute"]["reason"] == "INC-7"
    );
    let mut terminal = Terminal::open(&console, &[], 120, 40);
    // The key mutes the whole incident: the blocked evaluation, and the shortfall that it explains.
    terminal.shows(&[" muted"]).press("/giant\r").shows(&["›WARN"]).press("m2h too big\r").shows(&["INCIDENTS 0 of"]);
    terminal
        .press(":muted\r")
        .shows(&["INC-7", "too big"])
        .press("/giant\r")
        .shows(&["/giant", "too big"])
        .press("m")
        .shows(&["MUTED 0 of"]);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_stalled_drain_a_frozen_client_and_a_clone_are_named() {
    let lab = Lab::new();
    let server = lab.region("east", 1, None, &json!({"server": {"heartbeat_grace": "10m"}})).remove(0);
    let [drained, frozen, cloned] = ["drained", "frozen", "cloned"].map(|name| lab.client(name, &[&server], json!({})));
    server.run(&job("pinned", 2, json!({"Constraints": on(&drained.name)})));
    server.run(&job("old", 1, json!({"Constraints": on("frozen")})));
    let rules = ["drain-stuck", "placement-blocked", "alloc-stuck-pending", "alloc-wont-stop", "node-left-ineligible"];
    let watch = Console::at(&server.url).impatient(&rules).watch(&[]);
    let node = |name: &str| text(&server.node(name)["ID"]);
    server.put(&format!("node/{}/drain", node("drained")), &json!({"DrainSpec": {"Deadline": 3600 * SECOND}}));
    server.put(&format!("node/{}/eligibility", node("cloned")), &json!({"Eligibility": "ineligible"}));
    frozen.signal("STOP");
    server.delete("job/old");
    server.submit(&job("new", 1, json!({"Constraints": on("frozen")})));
    watch.until("confirmed", "node-left-ineligible", "cloned");
    for name in ["twin", "cloned"] {
        cloned.kill();
        cloned.config.borrow_mut()["name"] = json!(name);
        cloned.start();
        until("the other name", || !server.node(name).is_null());
    }
    watch.until("confirmed", "node-id-duplicate", "twin");
    let blocked = watch.until("confirmed", "placement-blocked", "pinned");
    assert_eq!(watch.until("confirmed", "drain-stuck", "1 allocation left")["caused_by"], blocked["id"]);
    watch.until("confirmed", "alloc-stuck-pending", "its client has not picked it up");
    watch.until("confirmed", "alloc-wont-stop", "old.app[0]");
    frozen.signal("CONT");
    watch.until("cleared", "alloc-stuck-pending", "new.app[0]");
    watch.until("cleared", "alloc-wont-stop", "old.app[0]");
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn failing_checks_and_a_template_that_restarts_a_whole_group() {
    let lab = Lab::new();
    let (consul, server) = (lab.consul_server(), lab.server());
    let _worker = lab.client("worker", &[&server], using(&consul));
    let console =
        Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url).impatient(&["check-failing", "restart-storm"]);
    let watch = console.watch(&[]);
    let check = json!({"Checks": [{"Name": "listens", "Type": "tcp", "Interval": SECOND, "Timeout": SECOND}]});
    let has_own_checks = !server.is_older_than(&[1, 4]);
    let providers = if has_own_checks { &["consul", "nomad"][..] } else { &["consul"] };
    for provider in providers {
        let name = format!("deaf-{provider}");
        server.submit(&job(&name, 1, json!({"Services": [with(service(&name, provider), check.clone())]})));
    }

    let mut edge = rendering("{{ range service \"pool\" }}{{ .Port }}{{ end }}");
    edge["Templates"][0] = with(edge["Templates"][0].take(), json!({"ChangeMode": "restart", "Splay": 0}));
    server.submit(&job("edge", 3, json!({"Tasks": [edge]})));
    until("edge's deployment", || server.peek("job/edge/deployment")["Status"] == "successful");
    consul.register("pool-1", "pool", 8080);
    watch.until("confirmed", "restart-storm", "of 3 of edge.app");

    for provider in providers {
        watch.until("confirmed", "check-failing", &format!("deaf-{provider} at "));
    }
    let mut terminal = Terminal::open(&console, &[], 140, 40);
    terminal
        .shows(&["east"])
        .press(":allocations\r/deaf-consul\r")
        .shows(&["deaf-consul.app[0]"])
        .press("\r")
        .shows(&["critical: listens of deaf-consul", "Agent alive and reachable"]);
    if has_own_checks {
        terminal.press("@deaf-nomad.app\r").shows(&["critical: listens of deaf-nomad", "connection refused"]);
    }
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn states_that_cannot_be_staged_are_found_in_altered_replies() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    server.run(&redis());
    let relay = Relay::to(&server.url);
    let alter = |path: &str, query: &str, change: &dyn Fn(&mut Value)| {
        let mut reply = server.get(&format!("{path}{query}"));
        change(&mut reply);
        relay.forge(&format!("GET /v1/{path}?"), answer("200 OK", "X-Nomad-Index: 9999\r\n", reply.to_string()));
    };
    let sicken = |node: &mut Value| {
        *node = with(
            node.take(),
            json!({"Version": "9.0.0", "Drivers": {"raw_exec": {"Healthy": false, "HealthDescription": "it broke"}}}),
        );
    };
    alter("nodes", "", &|nodes| sicken(&mut nodes[0]));
    alter(&format!("node/{}", text(&server.node("worker")["ID"])), "", &sicken);
    let twin =
        |all: &mut Value| all.as_array_mut().unwrap().iter_mut().for_each(|each| each["Name"] = json!("redis.app[0]"));
    alter("allocations", "?resources=true", &twin);
    alter("job/redis/allocations", "", &twin);
    alter("evaluations", "", &|all| {
        let failed = |number| {
            with(
                all[0].clone(),
                json!({"ID": format!("e{number}"), "Status": "failed", "StatusDescription": "maximum attempts reached (5)"}),
            )
        };
        *all = (0..3).map(failed).collect();
    });
    let rules = ["driver-unhealthy", "version-skew", "alloc-index-duplicate", "eval-failing"];
    let report = Console::at(&relay.url).impatient(&rules).check(&[]);
    assert_eq!(rules.map(|rule| report.findings(rule).len()), [1, 1, 2, 1], "{:#}", report.json);

    relay.script().delayed = Some(("autopilot/health", Duration::from_millis(2500)));
    Console::at(&relay.url).impatient(&["control-plane-slow"]).watch(&[]).until(
        "confirmed",
        "control-plane-slow",
        "east",
    );
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_certificate_and_a_token_that_end_soon_are_named() {
    let lab = Lab::new();
    let authority = Authority::new(lab.directory.path());
    let (cert, key) = authority.issue_for("server.east.nomad", Duration::from_hours(60));
    let tls = json!({"http": true, "ca_file": authority.certificate, "cert_file": cert, "key_file": key});
    let server = lab.region("east", 1, None, &json!({"acl": {"enabled": true}, "tls": tls})).remove(0);
    bootstrap(&server);
    let console = Console::at(&server.url)
        .with("NOMAD_CACERT", &authority.certificate)
        .with("NOMAD_TLS_SERVER_NAME", "server.east.nomad");
    let token = server.put("acl/token", &json!({"Type": "management", "ExpirationTTL": "1m"}));
    let console = console.with("NOMAD_TOKEN", &text(&token["SecretID"]));
    let summary = || text(&console.check(&["--settle", "0s"]).only("credential-expiring")["summary"]);
    assert_eq!(summary(), format!("the certificate of {} expires in 2d", server.url));
    // Tokens have had an end since Nomad 1.4.
    if token["ExpirationTime"].is_string() {
        std::thread::sleep(Duration::from_secs(44));
        until("the token's last quarter", || summary().starts_with("our Nomad token expires in"));
    }
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn routine_operations_raise_no_alarm() {
    let lab = Lab::new();
    let servers = lab.region("east", 3, None, &json!({}));
    let (server, all) = (&servers[0], servers.iter().collect::<Vec<_>>());
    let _workers = ["one", "two"].map(|name| lab.client(name, &all, json!({})));
    let rules = [
        "placement-blocked",
        "deployment-stuck",
        "alloc-index-duplicate",
        "drain-stuck",
        "eval-backlog",
        "task-restart-loop",
        "restart-storm",
    ];
    let graces: Vec<_> = rules.iter().map(|rule| format!("[rules.{rule}]\ngrace = '15s'")).collect();
    let watch = Console::at(&server.url).configured(&graces.join("\n")).watch(&[]);
    let batch = |id, more| {
        let mut batch =
            with(job(id, 1, json!({"Tasks": [task("main", "sleep 1")]})), with(json!({"Type": "batch"}), more));
        batch["TaskGroups"][0]["Update"] = Value::Null;
        batch
    };
    server.submit(&batch(
        "nightly",
        json!({"Periodic": {"Enabled": true, "SpecType": "cron", "Spec": "*/10 * * * * * *"}}),
    ));
    server.submit(&batch("worker", json!({"ParameterizedJob": {}})));
    server.put("job/worker/dispatch", &json!({}));
    server.submit(&system("everywhere", json!({})));
    server.submit(&system("only-one", json!({"Constraints": on("one")})));
    let web = job(
        "web",
        2,
        json!({"Services": [service("web", "nomad")], "Update": {"Canary": 2}, "Migrate": {"MinHealthyTime": SECOND}}),
    );
    server.run(&web);
    server.submit(&with(web, json!({"Meta": {"release": "2"}})));
    until("healthy canaries", || {
        server.peek("job/web/deployment")["TaskGroups"]["app"]["PlacedCanaries"]
            .as_array()
            .is_some_and(|ids| ids.len() == 2)
    });
    std::thread::sleep(Duration::from_secs(17));
    let deployment = text(&server.get("job/web/deployment")["ID"]);
    until("promotion", || {
        server
            .try_call(
                "PUT",
                &format!("deployment/promote/{deployment}"),
                &json!({"DeploymentID": deployment, "All": true}),
            )
            .is_ok()
    });
    until("the rollout", || server.peek("job/web/deployment")["Status"] == "successful");
    // A drain that begins while the old version is still stopping really does stall.
    until("the old version to end", || {
        items(&server.get("job/web/allocations")).iter().filter(|each| each["ClientStatus"] == "running").count() == 2
    });
    server.put(
        &format!("node/{}/drain", text(&server.node("two")["ID"])),
        &json!({"DrainSpec": {"Deadline": 3600 * SECOND}}),
    );
    until("the drain", || server.node("two")["Drain"] == false);
    for restarted in servers.iter().rev() {
        restarted.kill();
        restarted.start();
        let peers = all.iter().map(|each| format!("address={}:4648", each.ip)).collect::<Vec<_>>().join("&");
        until("gossip", || restarted.try_call("PUT", &format!("agent/join?{peers}"), &Value::Null).is_ok());
        until("its return", || !restarted.peek("nodes").is_null());
        until("healthy servers", || restarted.peek("operator/autopilot/health")["Healthy"] == true);
    }
    std::thread::sleep(Duration::from_secs(20));
    assert_eq!(watch.alarms(), [""; 0]);
}
