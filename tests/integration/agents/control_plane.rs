//! Elections, heartbeats, dead peers, and servers that change region.

use serde_json::{Value, json};

use crate::support::console::Console;
use crate::support::jobs::{job, with};
use crate::support::lab::{Agent, Lab};
use crate::support::pty::Terminal;
use crate::support::{items, text, until};

fn fast_heartbeats() -> Value {
    json!({"server": {"heartbeat_grace": "6s", "min_heartbeat_ttl": "3s", "failover_heartbeat_ttl": "60s"}})
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn nodes_that_fall_silent_at_an_election_are_named_before_they_expire_and_then_fold_into_one_incident() {
    let lab = Lab::new();
    let servers =
        lab.region("east", 3, None, &with(fast_heartbeats(), json!({"autopilot": {"cleanup_dead_servers": false}})));
    let workers = ["healthy", "mute-1", "mute-2", "mute-3"]
        .map(|name| lab.client(name, &servers.iter().collect::<Vec<_>>(), json!({})));
    servers[0].run(&job("web", 4, json!({"Constraints": [{"Operand": "distinct_hosts"}]})));
    let console = Console::at(&servers[1].url);
    let (watch, mut terminal) = (console.watch(&[]), Terminal::open(&console, &[], 120, 30));
    terminal.shows(&["INCIDENTS"]).press(":nodes\r");
    until("four real heartbeat ages", || {
        terminal.screen().lines().filter(|line| line.contains("  ready   ") && line.contains("s of ")).count() == 4
    });
    servers[0].kill();
    workers[1..].iter().for_each(|worker| worker.signal("STOP"));

    let silent = watch.until("confirmed", "node-unreachable", "mute-1");
    assert_eq!(servers[1].node("mute-1")["Status"], "ready");
    assert!(
        text(&silent["summary"]).contains("marked down in")
            && silent["evidence"].to_string().contains("gave every node 1m"),
        "{silent}"
    );
    assert!(text(&silent["impact"]).contains("web would run 1 of 4"), "{silent}");
    let late = console.check(&["--settle", "0s"]).json["findings"].to_string();
    assert!(late.contains("marked down in"), "a console that missed the election still dates it: {late}");

    assert_eq!(watch.until("confirmed", "raft-peer-dead", &servers[0].ip)["severity"], "critical");
    terminal.press(":servers\r/leader\r\r").shows(&["the quorum would be lost"]);
    let storm = watch.until("confirmed", "heartbeat-storm", "east");
    assert_eq!(storm["caused_by"], watch.until("confirmed", "leader-changed", "east")["id"]);
    assert_eq!(watch.until("confirmed", "node-down", "mute-3")["caused_by"], storm["id"]);
    assert!(!watch.alarms().concat().contains("healthy is"), "{:?}", watch.alarms());
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_node_that_keeps_stalling_flaps() {
    let lab = Lab::new();
    let server =
        lab.region("east", 1, None, &json!({"server": {"heartbeat_grace": "2s", "min_heartbeat_ttl": "1s"}})).remove(0);
    let worker = lab.client("worker", &[&server], json!({}));
    for (signal, status) in [("STOP", "down"), ("CONT", "ready")].repeat(3) {
        worker.signal(signal);
        until(status, || server.node("worker")["Status"] == status);
    }
    Console::at(&server.url).check(&["--settle", "0s"]).only("node-flapping");
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn consuls_leaders_and_peers_are_watched_too() {
    let lab = Lab::new();
    let settings = json!({"bootstrap_expect": 3, "autopilot": {"cleanup_dead_servers": false}});
    let first = lab.consul("consul-1", settings.clone());
    let others = ["consul-2", "consul-3"]
        .map(|name| lab.consul(name, with(settings.clone(), json!({"retry_join": [first.ip]}))));
    let servers: Vec<Agent> = [first].into_iter().chain(others).map(Agent::in_catalog).collect();
    let watch =
        Console::new().with("CONSUL_HTTP_ADDR", &servers[0].url).impatient(&["no-leader"]).watch(&["--no-nomad"]);
    let leads = |server: &&Agent| server.peek("status/leader") == format!("{}:8300", server.ip);
    let elections = || watch.events("timeline").iter().filter(|line| text(&line["text"]).contains('→')).count();
    for round in 1..=3 {
        until("all three to be healthy", || servers[0].peek("operator/autopilot/health")["FailureTolerance"] == 1);
        let leader = servers.iter().find(leads).unwrap();
        leader.kill();
        until("the election to be seen", || elections() >= round);
        if round < 3 {
            leader.start();
        } else {
            watch.until("confirmed", "raft-peer-dead", &leader.ip);
            assert!(!watch.0.lines().concat().contains("limiting our requests"), "429 from autopilot is an answer");
        }
    }
    assert_eq!(watch.until("confirmed", "leader-flapping", "dc1")["provider"], "consul");
    servers.iter().find(leads).unwrap().kill();
    watch.until("confirmed", "no-leader", "dc1");
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn two_servers_that_each_bootstrapped_are_a_split_brain() {
    let lab = Lab::new();
    let first = lab.server();
    let second = lab.nomad("east-2", "east", json!({"server": {"enabled": true, "bootstrap_expect": 1}}));
    until("a second leader", || second.peek("status/leader") == second.raft_address());
    second.put(&format!("agent/join?address={}:4648", first.ip), &Value::Null);
    let watch = Console::at(&first.url).impatient(&["split-brain"]).watch(&[]);
    assert_eq!(watch.until("confirmed", "split-brain", "2 leaders")["severity"], "critical");
}

fn move_to(server: &Agent, region: &str, join: &Agent, wipe: bool) {
    server.kill();
    if wipe {
        std::fs::remove_dir_all(server.home.join("data")).unwrap();
    }
    let more = json!({"region": region, "server": {"server_join": {"retry_join": [format!("{}:4648", join.ip)], "retry_interval": "1s"}}});
    server.config.replace_with(|config| with(config.take(), more));
    server.start();
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_careless_move_is_caught_even_with_an_emptied_data_directory_and_a_clean_one_is_not() {
    let lab = Lab::new();
    let old = lab.region("old", 5, None, &json!({}));
    let new = lab.region("new", 3, Some(&old[0]), &json!({}));
    let watch = Console::at(&new[0].url).watch(&[]);

    let peers = old[0].get("operator/raft/configuration");
    let id =
        text(&items(&peers["Servers"]).iter().find(|each| each["Address"] == old[4].raft_address()).unwrap()["ID"]);
    old[4].kill();
    // A leader whose own gossip still calls it alive adds the peer again.
    for server in &old[..4] {
        until("gossip to miss it", || {
            server.put(&format!("agent/force-leave?node={}.old", old[4].name), &Value::Null);
            let members = server.get("agent/members");
            items(&members["Members"]).iter().any(|each| each["Addr"] == *old[4].ip && each["Status"] == "left")
        });
    }
    let _ = old[0].try_call("DELETE", &format!("operator/raft/peer?id={id}"), &Value::Null);
    until("the peer to go", || items(&old[0].get("status/peers")).len() == 4);
    move_to(&old[4], "new", &new[0], true);
    until("the peer to arrive", || items(&new[0].peek("status/peers")).len() == 4);

    move_to(&old[3], "new", &new[0], true);
    assert_eq!(watch.until("confirmed", "raft-peer-shared", &old[3].raft_address())["severity"], "critical");
    let shared = watch.findings("confirmed").filter(|finding| finding["rule"] == "raft-peer-shared");
    assert!(shared.map(|finding| text(&finding["subject"]["server"])).all(|server| server != old[4].raft_address()));
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_restore_and_another_regions_state_are_told_apart_and_a_purge_is_neither() {
    let lab = Lab::new();
    let east = lab.server();
    let west = lab.region("west", 1, Some(&east), &json!({})).remove(0);
    let snapshot = |server: &Agent| server.raw("GET", "operator/snapshot", &Value::Null).unwrap();
    let restore = |bytes| {
        assert!(
            east.http
                .put(format!("{}/v1/operator/snapshot", east.url))
                .body(bytes)
                .send()
                .unwrap()
                .status()
                .is_success()
        );
    };
    let idle = |id| job(id, 0, json!({}));
    east.submit(&idle("payments"));
    west.submit(&idle("mail"));
    let earlier = snapshot(&east);
    east.submit(&idle("newer"));
    east.submit(&idle("purged"));
    let console = Console::at(&east.url);
    let (watch, mut terminal) = (console.watch(&[]), Terminal::open(&console, &[], 150, 40));
    terminal.shows(&["Nothing is wrong"]).press(":jobs\r").shows(&["JOBS 4"]);
    east.delete("job/purged?purge=true");
    terminal.shows(&["JOBS 3"]).press("q");

    restore(earlier);
    let restored = watch.until("confirmed", "state-replaced", "ordinary restore");
    assert_eq!(restored["summary"], "east was rolled back; 1 job vanished: newer");
    restore(snapshot(&west));
    terminal.shows(&["east holds the state of west", "vanished: payments"]);
    assert_eq!(console.check(&[]).only("state-replaced")["region"], "east");
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_log_file_shows_an_election_from_before_the_console_started() {
    let lab = Lab::new();
    let log_file = lab.directory.path().join("nomad.log");
    let server = lab.region("east", 1, None, &json!({"log_file": log_file})).remove(0);
    server.kill();
    server.start();
    until("a second election", || {
        server.peek("operator/autopilot/health")["Servers"][0]["LastTerm"].as_u64() > Some(2)
    });
    let report = Console::at(&server.url).check(&[]);
    assert_eq!(
        (report.code, report.findings("leader-changed").len()),
        (0, usize::from(!server.is_older_than(&[1, 10, 4]))),
        "{}",
        report.json
    );
}
