//! Regions that come, go and lose their leader, and our own link to them.

use serde_json::json;

use crate::support::console::Console;
use crate::support::jobs::{job, redis};
use crate::support::lab::Lab;
use crate::support::mock::Relay;
use crate::support::pty::Terminal;
use crate::support::{items, until};

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_region_that_joins_is_shown_and_is_remembered_when_it_dies() {
    let lab = Lab::new();
    let east = lab.server();
    let _worker = lab.client("worker", &[&east], json!({}));
    east.run(&redis());
    let console = Console::at(&east.url).impatient(&["region-unreachable", "service-missing"]);
    let (watch, mut terminal) = (console.watch(&[]), Terminal::open(&console, &[], 120, 30));
    terminal.shows(&["Nothing is wrong", "east-1", "3/3", "redis version 0 submitted"]);
    let west = lab.region("west", 1, Some(&east), &json!({})).remove(0);
    terminal.shows(&["west-1"]);
    until("watch to read west", || console.check(&[]).code == 0);
    west.kill();
    watch.until("confirmed", "region-unreachable", "west");
    watch.until("confirmed", "service-missing", &east.lose("cache", "default"));
    terminal.shows(&["region-unreachable", "s old", "NOT CHECKED"]);
    assert_eq!(console.check(&[]).only("region-unreachable")["region"], "west");
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn it_outlives_its_entry_server_and_works_without_a_leader() {
    let lab = Lab::new();
    let servers = lab.region("east", 3, None, &json!({}));
    servers[0].submit(&job("idle", 0, json!({})));
    let _worker = lab.client("worker", &servers.iter().collect::<Vec<_>>(), json!({}));
    let watch = Console::at(&servers[0].url).watch(&[]);
    servers[0].kill();
    watch.until("confirmed", "leader-changed", &servers[0].ip);
    servers[1].kill();
    watch.until("confirmed", "no-leader", "east");
    assert!(!watch.alarms().concat().contains("region-unreachable"));

    let report = Console::at(&servers[2].url).impatient(&["no-leader"]).check(&[]);
    let region = &report.json["regions"][0];
    assert_eq!(
        (report.code, &region["leader"], &region["nodes"]["total"], &region["current"]),
        (2, &json!(null), &json!(1), &json!(false))
    );
    assert!(report.json["not_checked"].to_string().contains("without a leader"));
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_node_that_goes_down_is_counted_with_its_losses() {
    let lab = Lab::new();
    let server =
        lab.region("east", 1, None, &json!({"server": {"heartbeat_grace": "5s", "min_heartbeat_ttl": "2s"}})).remove(0);
    let worker = lab.client("worker", &[&server], json!({}));
    server.run(&redis());
    worker.kill();
    until("the loss", || items(&server.get("allocations")).iter().all(|each| each["ClientStatus"] == "lost"));
    let down = Console::at(&server.url).check(&[]).only("node-down");
    assert_eq!(
        (&down["severity"], &down["summary"]),
        (&json!("critical"), &json!("worker is down: 3 allocations lost, 0 replaced"))
    );
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_short_break_resumes_and_a_long_one_lists_again() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    server.run(&redis());
    let relay = Relay::to(&server.url);
    let watch = Console::at(&relay.url).impatient(&["service-missing"]).watch(&[]);
    let asked = |part: &str| relay.script().requests.iter().filter(|request| request.contains(part)).count();
    relay.cut();
    watch.until("confirmed", "service-missing", &server.lose("cache", "default"));
    // The nodes and the allocations, once each.
    assert_eq!((asked("/v1/event/stream"), asked("resources=true")), (2, 2));

    relay.script().refusing = true;
    relay.cut();
    let unseen = server.lose("cache", "default");
    // More than the server's event buffer holds.
    (0..120).for_each(|number| server.submit(&job(&format!("filler-{number}"), 0, json!({}))));
    until("the gap to be announced", || !watch.events("not_checked").is_empty());
    relay.script().refusing = false;
    watch.until("confirmed", "service-missing", &unseen);
    assert!(watch.findings("cleared").all(|finding| finding["rule"] != "service-missing"));
}
