//! `act`: each action's effect, and its refusal.

use serde_json::{Value, json};

use super::access::{bootstrap, token};
use crate::support::console::Console;
use crate::support::jobs::{SECOND, checked, job, task, with};
use crate::support::lab::{Lab, using};
use crate::support::{items, text, until};

#[test]
#[ignore = "needs real agents: run tests/run"]
fn allocations_are_restarted_signalled_and_rescheduled() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    let listener = task("main", "trap 'echo hup' HUP; while :; do sleep 1; done");
    let ids: Vec<_> =
        server.run(&job("web", 2, json!({"Tasks": [listener]}))).iter().map(|each| text(&each["ID"])).collect();
    let console = Console::at(&server.url);
    let main = |id: &str| server.get(&format!("allocation/{id}"))["TaskStates"]["main"].clone();

    console.refuses(&["act", "restart", &ids[0], &ids[1], "--confirm", &ids[0][..8]], "--confirm='all 2'");
    console.refuses(&["act", "restart", &ids[0], "--task", "other"], "no such task");
    assert!(console.applies(&["act", "restart", &ids[0], &ids[1][..8]]).contains("web.app  2/2  1/2    2/2"));
    assert!(ids.iter().all(|id| main(id)["Restarts"] == 1));

    console.refuses(&["act", "signal", &ids[0], "SIGWHAT"], "not one of the signals");
    console.applies(&["act", "signal", &ids[0], "hup"]);
    assert!(main(&ids[0])["Events"].to_string().contains("Signaling"));

    console.applies(&["act", "reschedule", &ids[0]]);
    assert!(server.running("web").len() == 2 && server.running("web").iter().all(|each| each["ID"] != *ids[0]));
    console.refuses(&["act", "reschedule", &ids[0]], "has already stopped");
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn jobs_and_deployments_are_scaled_promoted_failed_reverted_and_stopped() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    let version = |count, name: &str| job("web", count, json!({"Update": {"Canary": 1}, "Meta": {"v": name}}));
    server.run(&version(1, "first"));
    server.submit(&with(
        job("nightly", 1, json!({"Update": null})),
        json!({"Type": "batch", "Periodic": {"Enabled": true, "Spec": "@yearly", "SpecType": "cron"}}),
    ));
    let console = Console::at(&server.url);
    let deployment = || server.get("job/web/deployment");
    let settle = || until("the deployment to end", || deployment()["Status"] != "running");

    console.refuses(&["act", "scale", "web", "1"], "already has the count");
    assert!(console.run(&["act", "scale", "web", "0", "--dry-run"]).out.contains("last healthy instance"));
    console.applies(&["act", "scale", "web", "2"]);
    assert_eq!(server.running("web").len(), 2);
    settle();
    console.refuses(&["act", "evaluate", "nightly"], "only launches other jobs");
    let evaluations = items(&server.get("job/web/evaluations")).len();
    console.applies(&["act", "evaluate", "web"]);
    assert!(items(&server.get("job/web/evaluations")).len() > evaluations);

    for (action, status) in [("promote", "successful"), ("fail-deployment", "failed")] {
        console.refuses(&["act", action, "web"], "no deployment under way");
        server.submit(&version(2, action));
        until("a healthy canary", || {
            deployment()["Status"] == "running" && deployment()["TaskGroups"]["app"]["HealthyAllocs"] == 1
        });
        console.refuses(&["act", "scale", "web", "3"], "deployment under way");
        console.applies(&["act", action, "web"]);
        settle();
        assert_eq!(deployment()["Status"], status);
    }

    console.refuses(&["act", "revert", "web", "77"], "no earlier version 77");
    console.applies(&["act", "revert", "web", "0"]);
    assert_eq!(server.get("job/web")["TaskGroups"][0]["Meta"]["v"], "first");
    assert!(console.applies(&["act", "stop", "web"]).contains("last healthy instance"));
    assert_eq!((server.get("job/web")["Stop"].clone(), server.running("web")), (json!(true), vec![]));
    console.refuses(&["act", "stop", "web"], "already stopped");
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn nodes_are_cordoned_and_drained_as_far_as_the_token_allows() {
    let (lab, acl) = (Lab::new(), json!({"acl": {"enabled": true}}));
    let server = lab.region("east", 1, None, &acl).remove(0);
    bootstrap(&server);
    let _worker = lab.client("worker", &[&server], acl);
    // With nowhere to go, the second allocation keeps the drain open.
    let id = text(&server.run(&job("web", 2, json!({})))[0]["ID"]);
    let reader = include_str!("../../../assets/nomad-read-only.hcl");
    let console = Console::at(&server.url).with("NOMAD_TOKEN", &token(&server, "reader", reader));
    console.refuses(&["act", "drain", "worker", "--confirm", "worker"], "lacks node:write");
    console.refuses(&["act", "restart", &id, "--dry-run"], "lacks alloc-lifecycle in the namespace default");
    console.refuses(&["snapshot", "save", "a.snap"], "management token");

    let secret = token(&server, "operator", "namespace \"*\" { policy = \"write\" }\nnode { policy = \"write\" }");
    let console = console.with("NOMAD_TOKEN", &secret);
    assert_eq!(console.run(&["act", "restart", &id, "--dry-run"]).code, 0);
    let state = || (text(&server.node("worker")["SchedulingEligibility"]), server.node("worker")["Drain"] == true);
    for (action, eligibility, draining, again) in [
        ("ineligible", "ineligible", false, "already ineligible"),
        ("eligible", "eligible", false, "already eligible"),
        ("drain", "ineligible", true, "already draining"),
        ("cancel-drain", "eligible", false, "not draining"),
    ] {
        let said = console.applies(&["act", action, "worker"]);
        assert_eq!(
            (state(), said.contains("last healthy instance")),
            ((eligibility.into(), draining), draining),
            "{said}"
        );
        console.refuses(&["act", action, "worker"], again);
    }
    assert!(!Value::from(console.audit()).to_string().contains(&secret));
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn leadership_moves_and_only_a_dead_peer_is_removed() {
    let lab = Lab::new();
    let servers = lab.region("east", 3, None, &json!({"autopilot": {"cleanup_dead_servers": false}}));
    let console = Console::at(&servers[0].url);
    if servers[0].is_older_than(&[1, 4]) {
        console.refuses(&["act", "transfer-leadership", &servers[1].name], "needs Nomad 1.7");
    } else {
        console.refuses(&["act", "transfer-leadership", &servers[0].name], "already leads");
        console.applies(&["act", "transfer-leadership", &servers[1].name]);
        assert_eq!(servers[0].get("status/leader"), servers[1].raft_address());
    }
    until("healthy servers", || servers[0].peek("operator/autopilot/health")["FailureTolerance"] == 1);
    let remove = ["act", "remove-peer", &servers[2].name];
    console.refuses(&[&remove[..], &["--confirm", &servers[2].name]].concat(), "is alive");
    servers[2].kill();
    until("gossip to call it failed", || servers[0].get("agent/members").to_string().contains("failed"));
    until("autopilot to call that one, and only that one, unhealthy", || {
        console.run(&[&remove[..], &["--dry-run"]].concat()).code == 0
    });
    console.applies(&remove);
    assert_eq!(items(&servers[0].get("status/peers")).len(), 2);
    let requests: Vec<_> =
        console.audit().iter().rev().take(4).map(|line| text(&line["request"])[..3].to_owned()).collect();
    assert_eq!(requests, ["DEL", "DEL", "GET", "GET"], "the snapshot comes first");
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn several_allocations_are_taken_one_at_a_time_and_only_while_each_comes_back() {
    let lab = Lab::new();
    let (consul, server) = (lab.consul_server(), lab.server());
    let _worker = lab.client("worker", &[&server], using(&consul));
    let fault = lab.directory.path().join("fault");
    let update = json!({"Update": {"HealthyDeadline": 20 * SECOND}});
    let allocations = server.run(&job("web", 3, with(checked("consul", 4, &fault), update)));
    let ids: Vec<_> = allocations.iter().map(|each| text(&each["ID"])).collect();
    let restart = ["act", "restart", &ids[0], &ids[1], &ids[2], "--confirm", "all 3"];
    Console::at(&server.url).refuses(&restart, "CONSUL_HTTP_ADDR");

    let console = Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url);
    let ports: Vec<_> = items(&consul.get("catalog/service/web"))
        .iter()
        .map(|each| format!("127.0.0.1:{}", each["ServicePort"]))
        .collect();
    let listening = || ports.iter().filter(|port| std::net::TcpStream::connect(port).is_ok()).count();
    let (run, fewest) = std::thread::scope(|scope| {
        let (action, mut fewest) = (scope.spawn(|| console.run(&restart)), 3);
        until("the restarts", || {
            fewest = listening().min(fewest);
            action.is_finished()
        });
        (action.join().unwrap(), fewest)
    });
    assert_eq!((run.code, fewest, listening()), (0, 2, 3), "{}", run.said);
    assert!(
        run.said.contains("step 2 of 3, restart web.app[1]") && run.said.contains("check \"alive\" of web fails"),
        "{}",
        run.said
    );

    let main = task(
        "main",
        &format!("[ -e {0}-$NOMAD_ALLOC_ID ] && exit 7; touch {0}-$NOMAD_ALLOC_ID; exec sleep 600", fault.display()),
    );
    let slow = json!({"Attempts": 9, "Delay": 600 * SECOND, "Interval": 86_400 * SECOND, "Mode": "delay"});
    let once = server.run(&job(
        "once",
        2,
        json!({"Tasks": [main], "RestartPolicy": slow, "Update": {"HealthyDeadline": 8 * SECOND}}),
    ));
    let run = console.run(&["act", "restart", &text(&once[0]["ID"]), &text(&once[1]["ID"]), "--confirm", "all 2"]);
    assert!(run.code == 1 && run.said.contains("is not healthy: Exit Code: 7; 1 more were not tried"), "{}", run.said);
    assert_eq!(server.running("once")[0]["TaskStates"]["main"]["Restarts"], 0);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_drain_leaves_batch_allocations_where_they_are_as_its_plan_says() {
    let lab = Lab::new();
    let server = lab.server();
    let _first = lab.client("worker", &[&server], json!({}));
    server.run(&job("web", 1, json!({})));
    let batch = server.run(&with(job("etl", 1, json!({"Update": null})), json!({"Type": "batch"})));
    let _second = lab.client("spare", &[&server], json!({}));
    let said = Console::at(&server.url).applies(&["act", "drain", "worker"]);
    assert!(said.contains("1 batch allocation: not moved") && !said.contains("cannot place"), "{said}");
    until("the service to move", || server.running("web").iter().any(|each| each["NodeName"] == "spare"));
    assert_eq!(server.running("etl")[0]["ID"], batch[0]["ID"]);
}
