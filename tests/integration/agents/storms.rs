//! Many faults at once, many consoles at once, and a link that breaks in the middle of an action.

use serde_json::json;

use crate::support::console::Console;
use crate::support::jobs::{job, redis};
use crate::support::lab::Lab;
use crate::support::mock::Relay;
use crate::support::until;

#[test]
#[ignore = "needs real agents: run tests/run"]
fn ten_consoles_find_the_same_fault_and_change_nothing() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    server.run(&redis());
    let relay = Relay::to(&server.url);
    let console = Console::at(&relay.url).impatient(&["service-missing"]);
    let watches: Vec<_> = (0..10).map(|_| console.watch(&[])).collect();
    let lost = server.lose("cache", "default");
    let ids: Vec<_> =
        watches.iter().map(|watch| watch.until("confirmed", "service-missing", &lost)["id"].clone()).collect();
    assert_eq!(ids, vec![ids[0].clone(); 10]);
    let requests = &relay.script().requests;
    assert!(requests.iter().all(|request| request.starts_with("GET ")));
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn five_thousand_flapping_instances_end_in_the_right_picture_and_a_short_text() {
    let lab = Lab::new();
    let consul = lab.consul_server();
    let write = |node: usize, status: &str| {
        let name = format!("node-{node}");
        let mut operations =
            vec![json!({"Node": {"Verb": "set", "Node": {"Node": name, "Address": format!("127.8.0.{}", node + 1)}}})];
        for number in node * 25..node * 25 + 25 {
            let (id, service) = (format!("entry-{number}"), format!("service-{}", number % 500));
            let check = json!({"Node": name, "CheckID": id, "Name": "ready", "ServiceID": id, "ServiceName": service, "Status": status});
            operations.push(json!({"Service": {"Verb": "set", "Node": name, "Service": {"ID": id, "Service": service, "Port": 20_000 + number}}}));
            operations.push(json!({"Check": {"Verb": "set", "Check": check}}));
        }
        consul.put("txn", &operations.into());
    };
    let set_all = |status: &str| (0..200).for_each(|node| write(node, status));
    set_all("passing");
    let console = Console::new().with("CONSUL_HTTP_ADDR", &consul.url).impatient(&["service-down", "check-failing"]);
    let watch = console.watch(&["--no-nomad"]);
    ["critical", "passing", "critical"].into_iter().for_each(set_all);
    watch.until("confirmed", "service-down", "service-499");
    let text = console.run(&["check", "--no-nomad", "--settle", "0s"]).out;
    assert!(text.lines().count() < 200 && text.contains("more incidents; -o json has them all"), "{text}");
    set_all("passing");
    until("every alarm to clear", || {
        let mut open = std::collections::HashSet::new();
        for line in watch.0.lines().iter().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()) {
            match (line["event"].as_str(), line["finding"]["id"].to_string()) {
                (Some("confirmed"), id) => _ = open.insert(id),
                (Some("cleared"), id) => _ = open.remove(&id),
                _ => {}
            }
        }
        open.is_empty()
    });
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn a_link_that_breaks_after_the_first_restart_of_a_job_ends_the_plan_there() {
    let lab = Lab::new();
    let server = lab.server();
    let _worker = lab.client("worker", &[&server], json!({}));
    server.run(&job(
        "web",
        3,
        json!({"Update": {"MinHealthyTime": 2_000_000_000_u64, "HealthyDeadline": 8_000_000_000_u64}}),
    ));
    let relay = Relay::to(&server.url);
    let console = Console::at(&relay.url);
    let restarts =
        || relay.script().requests.iter().filter(|request| request.starts_with("PUT /v1/client/allocation")).count();
    let run = std::thread::scope(|scope| {
        scope.spawn(|| {
            until("the first restart", || restarts() == 1);
            relay.script().refusing = true;
            relay.cut();
        });
        console.run(&["act", "restart-job", "web", "--confirm", "web"])
    });
    assert!(run.code == 1 && run.said.contains("2 more were not tried"), "{}", run.said);
    assert_eq!((restarts(), console.audit().len()), (1, 2));
}
