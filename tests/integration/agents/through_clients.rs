//! The address is that of a client agent, as it is by default on a node.

use serde_json::json;

use crate::support::console::Console;
use crate::support::lab::Lab;
use crate::support::pki::Authority;
use crate::support::{eventually, items, text, until};

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_consul_client_knows_that_a_server_is_alive_and_that_a_snapshot_is_its_own() {
    let lab = Lab::new();
    let server = lab.consul_server();
    let client =
        lab.consul("edge", json!({"server": false, "bootstrap_expect": 0, "retry_join": [server.ip]})).in_catalog();
    let console = Console::new().with("CONSUL_HTTP_ADDR", &client.url).with("CONSUL_HTTP_TOKEN", "made-up");
    assert_eq!(console.run(&["--no-nomad", "snapshot", "save", "own.snap"]).code, 0);
    let restore = console.run(&["--no-nomad", "snapshot", "restore", "own.snap", "--dry-run"]);
    assert_eq!(restore.code, 0, "{}", restore.said);
    assert!(
        console.run(&["--no-nomad", "act", "maintenance", "on", "edge", "--dry-run"]).out.contains("keeps your token")
    );
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_force_leave_through_a_nomad_client_goes_to_a_server_and_a_purge_says_what_the_client_then_needs() {
    let lab = Lab::new();
    let settings = json!({"autopilot": {"cleanup_dead_servers": false}, "server": {"heartbeat_grace": "1s", "min_heartbeat_ttl": "2s"}});
    let servers = lab.region("east", 3, None, &settings);
    let [client, dead] = ["worker", "dead"].map(|name| lab.client(name, &[&servers[0]], json!({})));
    servers[2].kill();
    dead.kill();
    let has_status = |status: &str| {
        items(&servers[0].get("agent/members")["Members"])
            .iter()
            .any(|each| each["Addr"] == *servers[2].ip && each["Status"] == status)
    };
    until("gossip to notice", || has_status("failed") && servers[0].node("dead")["Status"] == "down");
    let console = Console::at(&client.url);
    until("a client that reaches a live server", || console.run(&["act", "purge", "dead", "--dry-run"]).code == 0);
    console.applies(&["act", "force-leave", &servers[2].name]);
    until("the server to have left", || has_status("left"));
    let has_identity = text(&servers[0].node("dead")["Version"]).starts_with("1.11");
    assert_eq!(console.run(&["act", "purge", "dead", "--dry-run"]).out.contains("introduction token"), has_identity);
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_clients_tls_name_is_not_expected_of_the_servers() {
    let lab = Lab::new();
    let authority = Authority::new(lab.directory.path());
    let tls = |name: &str| {
        let (cert, key) = authority.issue(name);
        json!({"tls": {"http": true, "ca_file": authority.certificate, "cert_file": cert, "key_file": key}})
    };
    let servers = lab.region("east", 3, None, &tls("server.east.nomad"));
    let client = lab.client("worker", &[&servers[0]], tls("client.east.nomad"));
    let console = Console::at(&client.url)
        .with("NOMAD_CACERT", &authority.certificate)
        .with("NOMAD_TLS_SERVER_NAME", "client.east.nomad");
    eventually("each server to be asked", || {
        let report = console.check(&["--settle", "0s"]);
        (report.code == 0 && !report.json["not_checked"].to_string().contains("split-brain")).then_some(())
    });
}
