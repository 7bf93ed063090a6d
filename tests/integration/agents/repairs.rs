//! `resync`, for each kind of finding.

use serde_json::{Value, json};

use super::templates::{UPSTREAMS, spread, workers};
use crate::support::console::Console;
use crate::support::jobs::{job, redis, rendering, service, with};
use crate::support::lab::Lab;
use crate::support::{eventually, items, text, until};

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_missing_registration_is_put_back_by_the_gentlest_step_that_is_safe() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    let starts =
        |all: Vec<Value>| all.iter().map(|each| each["TaskStates"]["main"]["StartedAt"].clone()).collect::<Vec<_>>();
    let before = starts(server.run(&redis()));
    let console = Console::at(&server.url).impatient(&["service-missing"]);
    let lose = || {
        server.lose("cache", "default");
        text(&console.check(&[]).only("service-missing")["id"])
    };
    let id = lose();
    console.refuses(&["resync", &id, "--confirm", "redis", "--read-only"], "read-only");
    assert!(console.applies(&["resync", &id]).contains("fixed: register the services of redis again"));
    assert_eq!((server.registrations("cache", "default").len(), starts(server.running("redis"))), (3, before));
    console.refuses(&["resync", &id, "--confirm", "redis"], "may have cleared");

    // With a canary waiting, a new version is not safe, so the restart comes first.
    server.run(&redis());
    let canary = job(
        "redis",
        3,
        json!({"Update": {"Canary": 1}, "Services": redis()["TaskGroups"][0]["Services"], "Meta": {"v": "2"}}),
    );
    server.submit(&canary);
    // A canary registers before the servers learn that it runs, and until then its registration is not missed.
    until("a canary", || server.registrations("cache", "default").len() == 4 && server.running("redis").len() == 4);
    let id = lose();
    let plan = console.run(&["resync", &id, "--dry-run"]).said;
    assert!(plan.contains("has a deployment under way") && plan.contains("/restart"), "{plan}");
    assert!(console.applies(&["resync", &id, "--step", "reschedule"]).contains("its replacement"));
    assert_eq!(server.registrations("cache", "default").len(), 4);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn an_orphan_is_deleted_only_on_proof() {
    let lab = Lab::new();
    let server = lab.region("east", 1, None, &json!({"server": {"heartbeat_grace": "1h"}})).remove(0);
    let worker = lab.client("worker", &[&server], json!({}));
    let allocation = text(&server.run(&redis())[0]["ID"]);
    worker.kill();
    let mut console = Console::at(&server.url).impatient(&["service-orphan"]);
    let relay = crate::support::mock::Relay::to(&server.url);
    server.delete("job/redis?purge=true");
    if server.get("allocations") != json!([]) {
        // Nomad 1.3 keeps a purged job's allocations, so the relay hides them as later versions do.
        let gone = |status, body| crate::support::mock::answer(status, "X-Nomad-Index: 999\r\n", body);
        relay.forge("GET /v1/allocations", gone("200 OK", "[]"));
        relay.forge("GET /v1/job/redis/allocations", gone("200 OK", "[]"));
        relay.forge("GET /v1/allocation/", gone("404 Not Found", "alloc not found"));
    }
    console = console.with("NOMAD_ADDR", &relay.url);
    let report = console.check(&[]);
    let id = text(
        &report.findings("service-orphan").iter().find(|each| each["subject"]["allocation"] == *allocation).unwrap()["id"],
    );
    relay
        .script()
        .forged
        .insert(0, ("GET /v1/allocation/".into(), crate::support::mock::answer("500 Oops", "", "rpc error")));
    console.refuses(&["resync", &id, "--confirm", "cache"], "cannot tell");
    relay.script().forged.remove(0);
    console.applies(&["resync", &id]);
    let left = server.registrations("cache", "default");
    assert!(left.len() == 2 && left.iter().all(|entry| entry["AllocID"] != *allocation));
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_consul_entry_goes_at_its_agent_and_from_the_catalog_only_without_one() {
    let lab = Lab::new();
    let entry = lab.consul_server();
    let owner =
        lab.consul("consul-2", json!({"server": false, "bootstrap_expect": 0, "retry_join": [entry.ip]})).in_catalog();
    // The same id on the entry agent is healthy, and must survive.
    entry.register("host:reco/1", "reco", 80);
    owner.register("host:reco/1", "reco", 0);
    let external = |node: &str, address: &str, id: &str| {
        entry.put("catalog/register", &json!({"Node": node, "Address": address, "SkipNodeUpdate": true, "Service": {"ID": id, "Service": "reco"}}));
    };
    external("external", "127.0.0.1", "agentless");
    until("three entries", || entry.instances("reco").len() == 3);
    let console = Console::new().with("CONSUL_HTTP_ADDR", &entry.ip).impatient(&["service-zero-port"]);
    let id_of = |service_id: &str| {
        let report = console.check(&["--no-nomad", "--settle", "0s"]);
        text(
            &items(&report.json["findings"]).iter().find(|each| each["subject"]["service_id"] == service_id).unwrap()["id"],
        )
    };
    assert!(
        console
            .applies(&["resync", "--no-nomad", &id_of("host:reco/1")])
            .contains(&format!("PUT {}/v1/agent/", owner.url))
    );
    assert!(console.applies(&["resync", "--no-nomad", &id_of("agentless")]).contains("delete-cas"));
    assert_eq!((owner.get("agent/services"), entry.instances("reco")), (json!({}), vec!["host:reco/1".into()]));
    assert!(!entry.get("catalog/node/external").is_null());

    external("consul-2", &owner.ip, "unowned");
    console.refuses(&["resync", "--no-nomad", &id_of("unowned"), "--confirm", "reco"], "by itself");
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_stale_template_is_rescheduled_and_restarted_only_where_that_renders() {
    let lab = Lab::new();
    let (consul, server) = (lab.consul_server(), lab.server());
    let _workers = workers(&lab, &server, &consul);
    consul.register("one", "pool", 7001);
    spread(&server, "plain", UPSTREAMS);
    let task = with(rendering(UPSTREAMS), json!({"RestartPolicy": {"RenderTemplates": true}}));
    server.run(&job("willing", 3, json!({"Tasks": [task], "Constraints": [{"Operand": "distinct_hosts"}]})));
    let renders = server.get("job/willing")["TaskGroups"][0]["Tasks"][0]["RestartPolicy"]["RenderTemplates"] == true;
    consul.register("two", "pool", 7002);
    let console = Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url).impatient(&["template-stale"]);
    let report = eventually("two stale files", || {
        Some(console.check(&[])).filter(|each| each.findings("template-stale").len() == 2)
    });
    for finding in report.findings("template-stale") {
        let name = text(&finding["subject"]["job"]);
        let said = console.applies(&["resync", &text(&finding["id"])]);
        assert!(
            said.contains(if name == "willing" && renders { "fixed: restart the task" } else { "fixed: reschedule" }),
            "{said}"
        );
        for allocation in server.running(&name) {
            let file = server.raw(
                "GET",
                &format!("client/fs/cat/{}?path=main/local/upstreams", text(&allocation["ID"])),
                &Value::Null,
            );
            assert!(String::from_utf8(file.unwrap()).unwrap().contains(":7002"));
        }
    }
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn registering_again_is_offered_only_if_no_allocation_would_be_replaced() {
    let lab = Lab::new();
    let server = lab.server();
    let worker = lab.client("worker", &[&server], json!({"client": {"meta": {"role": "db"}}}));
    let group = json!({
        "Services": [service("cache", "nomad")], "Scaling": {"Enabled": true, "Min": 1, "Max": 3},
        "Constraints": [{"LTarget": "${meta.role}", "Operand": "=", "RTarget": "db"}],
    });
    let id = server.run(&job("ledger", 1, group))[0]["ID"].clone();
    let is_tagged = server.try_call("PUT", "job/ledger/versions/golden/tag", &json!({"Version": 0})).is_ok()
        && !server.get("job/ledger")["VersionTag"].is_null();
    server.lose("cache", "default");
    let console = Console::at(&server.url).impatient(&["service-missing"]);
    let finding = text(&console.check(&[]).only("service-missing")["id"]);
    let plan = console.run(&["resync", &finding, "--dry-run"]).said;
    assert!(
        plan.contains("/scale") && plan.contains("cooldown") && plan.contains("version tag golden") == is_tagged,
        "{plan}"
    );

    worker.config.borrow_mut()["client"]["meta"]["role"] = "spare".into();
    worker.restart_keeping_tasks();
    let node = format!("node/{}", text(&server.node("worker")["ID"]));
    until("the new role", || server.get(&node)["Meta"]["role"] == "spare");
    let plan = console.run(&["act", "scale", "ledger", "2", "--dry-run"]).said;
    assert!(plan.contains("also replaces allocations of ledger.app"), "{plan}");
    server.lose("cache", "default");
    let plan = console.run(&["resync", &finding, "--dry-run"]).said;
    assert!(
        plan.contains("no longer fit their nodes") && plan.contains("/restart") && !plan.contains("/scale"),
        "{plan}"
    );
    assert_eq!((&server.running("ledger")[0]["ID"], &server.get("job/ledger")["Version"]), (&id, &json!(0)));
}
