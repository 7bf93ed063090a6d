//! The registration rules.

use std::time::Duration;

use serde_json::json;

use crate::support::console::Console;
use crate::support::jobs::{SECOND, idle_task, job, redis, service, task, with};
use crate::support::lab::{Lab, using};
use crate::support::{text, until};

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_lost_registration_is_found_and_clears_and_a_purge_leaves_orphans() {
    let lab = Lab::new();
    let server = lab.region("east", 1, None, &json!({"server": {"heartbeat_grace": "1h"}})).remove(0);
    let worker = lab.client("worker", &[&server], json!({}));
    server.run(&redis());
    let console = Console::at(&server.url).impatient(&["service-missing", "service-orphan"]);
    let watch = console.watch(&[]);
    assert_eq!(console.check(&[]).code, 0);

    let allocation = server.lose("cache", "default");
    let report = console.check(&[]);
    assert_eq!((report.code, &report.only("service-missing")["subject"]["allocation"]), (1, &json!(allocation)));
    watch.until("confirmed", "service-missing", &allocation);
    server.put("job/redis/scale", &json!({"Count": 3, "Target": {"Group": "app"}}));
    watch.until("cleared", "service-missing", &allocation);

    worker.kill();
    server.delete("job/redis?purge=true");
    until("the purge to be seen", || {
        // Nomad 1.3 keeps the allocations of a purged job until their node is marked down.
        let kept = server.get("allocations") != json!([]);
        kept || watch.findings("confirmed").filter(|finding| finding["rule"] == "service-orphan").count() == 3
    });
    assert_eq!(watch.alarms().iter().filter(|alarm| alarm.starts_with("service-missing")).count(), 1);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn consul_alone_shows_leftovers_and_twins_in_every_datacenter() {
    let lab = Lab::new();
    let first = lab.consul_server();
    let console =
        Console::new().with("CONSUL_HTTP_ADDR", &first.ip).impatient(&["service-zero-port", "service-duplicate"]);
    let watch = console.watch(&["--no-nomad"]);
    let second = lab.consul("consul-2", json!({"datacenter": "dc2", "retry_join_wan": [first.ip]})).in_catalog();
    first.register("marker", "portless", 0);
    for (id, port) in [("leftover", 0), ("older", 80), ("newer", 80)] {
        second.register(id, "reco", port);
    }
    assert_eq!(watch.until("confirmed", "service-zero-port", "leftover")["region"], "dc2");
    assert_eq!(watch.until("confirmed", "service-duplicate", "reco")["subject"]["service_id"], "older");
    assert_eq!(watch.alarms().len(), 2, "{:?}", watch.alarms());
}

/// Nomad repairs its Consul entries within 30 s, so its client is frozen while they are spoilt.
#[test]
#[ignore = "needs real agents: run tests/run"]
fn nomads_entries_in_consul_are_held_to_their_allocations() {
    let lab = Lab::new();
    let consul = lab.consul_server();
    let server = lab.region("east", 1, None, &json!({"server": {"heartbeat_grace": "1h"}})).remove(0);
    let worker = lab.client("worker", &[&server], using(&consul));
    server.run(&job("web", 4, json!({"Services": [service("web", "consul")]})));
    until("entries", || consul.instances("web").len() == 4);
    let console = Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url);
    assert_eq!(console.check(&[]).json["findings"], json!([]));

    let watch = console.watch(&[]);
    worker.signal("STOP");
    let ids = consul.instances("web");
    let stray = "_nomad-task-00000000-0000-0000-0000-000000000000-group-app-web-http";
    consul.put(&format!("agent/service/deregister/{}", ids[0]), &json!(null));
    for (id, port) in [(&*ids[1], 0), (&*ids[2], 9), (stray, 10)] {
        consul.register(id, "web", port);
    }
    watch.until("suspected", "service-orphan", stray);
    for (rule, id) in ["service-missing", "service-zero-port", "service-address-mismatch"].into_iter().zip(&ids) {
        assert_eq!(watch.until("confirmed", rule, id)["subject"]["service_id"], *id);
    }
    assert!(!watch.0.lines().concat().contains(&ids[3]));
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn awkward_but_healthy_jobs_raise_no_alarm() {
    let lab = Lab::new();
    let (consul, server) = (lab.consul_server(), lab.server());
    let _worker = lab.client("worker", &[&server], using(&consul));
    let watch = Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url).watch(&[]);
    server.put("namespace/late", &json!({"Name": "late"}));
    let portless = |provider| with(service("beacon", provider), json!({"PortLabel": ""}));
    let hook = |name, script| {
        with(task(name, script), json!({"Lifecycle": {"Hook": name}, "Services": [service(name, "nomad")]}))
    };
    let main = with(idle_task(), json!({"Services": [service("phases", "nomad")]}));
    let fixed = with(service("fixed", "nomad"), json!({"Address": "db.example", "PortLabel": "5432"}));
    let named = job(
        "named",
        2,
        json!({"Services": [service("api-${NOMAD_META_tier}", "nomad"), service("at-${node.unique.name}", "nomad")]}),
    );
    let mut named = with(named, json!({"Namespace": "late", "Meta": {"tier": "gold"}}));
    server.submit(&job(
        "phases",
        1,
        json!({"Tasks": [hook("prestart", "sleep 12"), main, hook("poststop", "sleep 3")]}),
    ));
    server.submit(&job("odd", 2, json!({"Services": [portless("nomad"), fixed]})));
    server.submit(&job("odd-c", 2, json!({"Services": [portless("consul"), service("odd-c", "consul")]})));
    server.submit(&job(
        "lingering",
        2,
        json!({"ShutdownDelay": 12 * SECOND, "Services": [service("lingering", "nomad")]}),
    ));
    server.run(&named);

    server.put(&format!("allocation/{}/stop", text(&server.running("lingering")[0]["ID"])), &json!({}));
    named["TaskGroups"][0]["Tasks"][0]["Env"] = json!({"RELEASE": "2"});
    server.submit(&named);
    for path in ["job/phases", "job/odd?purge=true", "job/odd-c?purge=true"] {
        server.delete(path);
    }
    std::thread::sleep(Duration::from_secs(15));
    server.put("system/gc", &json!(null));
    std::thread::sleep(Duration::from_secs(35));
    assert_eq!(watch.alarms(), [""; 0]);
    // Silence counts only if the console was looking, and in the namespace that came late.
    watch.until("confirmed", "service-missing", &server.lose("api-gold", "late"));
}
