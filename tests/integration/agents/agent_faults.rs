//! Causes in the agents themselves, and in the links between sites.

use serde_json::{Value, json};

use super::access::bootstrap;
use crate::support::console::Console;
use crate::support::jobs::{job, service, with};
use crate::support::lab::{Agent, Lab, using};
use crate::support::pty::Terminal;
use crate::support::{eventually, items, text, until};

const MASTER: &str = "0d6c1e52-7a3b-4c9d-8e1f-0123456789ab";

fn joining(server: &Agent) -> Value {
    json!({"server": false, "bootstrap_expect": 0, "retry_join": [server.ip], "retry_interval": "1s"})
}

fn consul_alone(server: &Agent) -> Console {
    Console::new().configured(&format!("[[cluster]]\nname = \"lab\"\n[cluster.consul]\naddress = \"{}\"\n", server.url))
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_dead_consul_agent_is_the_cause_of_an_outage_and_then_of_a_lost_fingerprint() {
    let lab = Lab::new();
    let (consul, server) = (lab.consul_server(), lab.server());
    let agent = lab.consul("worker", joining(&consul)).in_catalog();
    let worker = lab.client("client", &[&server], using(&agent));
    server.run(&job("shop", 1, json!({"Services": [service("shop", "consul")]})));
    until("an instance", || consul.instances("shop").len() == 1);
    let console = Console::at(&server.url).with("CONSUL_HTTP_ADDR", &consul.url);
    assert_eq!(console.why("consul-node:worker", &["same services as the catalog"]).code, 0);

    agent.kill();
    let report = console.why("shop", &["the Consul agent on worker is down"]);
    assert_eq!((report.code, report.json["chain"][1]["kind"].as_str()), (2, Some("consul-node")));
    assert_eq!(console.why("client", &["is down"]).json["health"], "degraded");

    let watch = console.watch(&[]);
    worker.restart_keeping_tasks();
    watch.until("suspected", "fingerprint-missing", "has not detected Consul");
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn an_agent_that_may_not_write_its_services_is_found_with_no_nomad_and_gets_the_token_only_if_allowed() {
    let lab = Lab::new();
    let acl = |tokens| json!({"primary_datacenter": "dc1", "acl": {"enabled": true, "default_policy": "deny", "tokens": tokens}});
    let consul = lab.consul("consul-1", acl(json!({"master": MASTER, "agent": MASTER})));
    let agent = lab.consul("worker", with(joining(&consul), acl(json!({"agent_master": "local"}))));
    MASTER.clone_into(&mut consul.token.borrow_mut());
    let consul = consul.in_catalog();
    until("the node", || !consul.peek("catalog/node/worker").is_null());

    agent.kill();
    agent.config.borrow_mut()["services"] = json!([{"name": "web", "port": 80}]);
    agent.start();

    let console = consul_alone(&consul).with("CONSUL_HTTP_TOKEN", MASTER);
    eventually("a note on the flag", || {
        console.check(&[]).json["not_checked"].to_string().contains("--ask-clients").then_some(())
    });
    let allowed = console.with("NOMADSCOPE_ASK_CLIENTS", "1");
    let watch = allowed.watch(&[]);
    watch.until("confirmed", "consul-agent-out-of-sync", "only the agent has web");
    let found = watch.until("confirmed", "consul-agent-out-of-sync", "blocked by ACLs");
    assert!(text(&found["summary"]).contains("its ACL token") && !found.to_string().contains(MASTER), "{found}");
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_nodes_own_check_is_named_with_its_notes_and_its_agents_log_can_be_followed() {
    let lab = Lab::new();
    let consul = lab.consul_server();
    let agent = lab.consul("worker", joining(&consul)).in_catalog();
    agent.register("web-1", "web", 80);
    agent.put("agent/check/register", &json!({"Name": "disk", "TTL": "1h", "Notes": "see the runbook"}));
    agent.raw("PUT", "agent/check/fail/disk?note=97%25%20full", &Value::Null).unwrap();
    let console = consul_alone(&consul);
    let report = console.why("web", &["see the runbook", "97% full"]);
    assert_eq!(report.chain(), ["web", "worker"]);

    let mut terminal = Terminal::open(&console, &[], 120, 40);
    terminal.shows(&["fails its own check disk"]).shows(&["see the runbook"]).press("l").shows(&["LOGS of"]);
    let mut number = 0;
    until("a line of its log", || {
        number += 1;
        agent.register(&format!("probe-{number}"), "probe", 80);
        terminal.screen().contains("Synced service")
    });
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_region_that_no_longer_replicates_is_named_with_what_it_lacks() {
    let lab = Lab::new();
    let settings = |acl| json!({"server": {"authoritative_region": "east"}, "acl": acl});
    let east = lab.region("east", 1, None, &settings(json!({"enabled": true}))).remove(0);
    bootstrap(&east);
    let token = || east.put("acl/token", &json!({"Type": "management", "Global": true}));
    let (link, own) = (token(), text(&token()["SecretID"]));
    let west = lab.nomad(
        "west-1",
        "west",
        with(
            settings(json!({"enabled": true, "replication_token": link["SecretID"]})),
            json!({"server": {"enabled": true, "bootstrap_expect": 1, "server_join": {"retry_join": [format!("{}:4648", east.ip)]}}}),
        ),
    );
    own.clone_into(&mut west.token.borrow_mut());
    east.put("namespace/first", &json!({"Name": "first"}));
    until("working replication", || items(&west.peek("namespaces")).len() == 2);
    let console = Console::at(&east.url).with("NOMAD_TOKEN", &own);
    assert!(console.check(&["--settle", "0s"]).findings("replication-stalled").is_empty());

    east.delete(&format!("acl/token/{}", text(&link["AccessorID"])));
    // The first change may still reach a query that was already waiting.
    for name in ["second", "third"] {
        std::thread::sleep(std::time::Duration::from_secs(2));
        east.put(&format!("namespace/{name}"), &json!({"Name": name}));
    }
    console.why("west", &["replication from east to west has stalled", "namespace third"]);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_secondary_datacenter_with_a_bad_replication_token_is_named() {
    let lab = Lab::new();
    let acl = |more| json!({"primary_datacenter": "dc1", "acl": with(json!({"enabled": true, "default_policy": "allow"}), more)});
    let primary = lab.consul("consul-1", acl(json!({"tokens": {"master": MASTER}}))).in_catalog();
    let replicating =
        acl(json!({"enable_token_replication": true, "tokens": {"replication": MASTER.replace('a', "b")}}));
    let _secondary =
        lab.consul("consul-2", with(replicating, json!({"datacenter": "dc2", "retry_join_wan": [primary.ip]})));
    consul_alone(&primary).why("consul/dc2", &["replication from dc1 to consul/dc2 has stalled"]);
}
