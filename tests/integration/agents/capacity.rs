//! Holds the what-if to the real scheduler, on seeded random jobs and nodes of several sizes and kinds.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::console::Console;
use crate::support::jobs::{idle_task, job, with};
use crate::support::lab::{Agent, Lab};
use crate::support::{items, text, until};

const NODES: [&str; 4] = ["n0", "n1", "n2", "n3"];
const ROUNDS: u64 = 12;

fn random_job(random: &mut fastrand::Rng, id: &str) -> Value {
    let size =
        json!({"Resources": {"CPU": random.u64(1..8) * 100, "MemoryMB": random.u64(1..7) * 100}, "KillTimeout": 1});
    let mut group = json!({"Tasks": [with(idle_task(), size)], "Update": {"MaxParallel": 0}});
    match random.u8(0..8) {
        0 => group["Constraints"] = json!([{"Operand": "distinct_hosts"}]),
        1 => group["Constraints"] = json!([{"LTarget": "${meta.rack}", "Operand": "=", "RTarget": "r1"}]),
        2 => group["Constraints"] = json!([{"LTarget": "${node.class}", "Operand": "regexp", "RTarget": "^c[01]$"}]),
        3 => group["Networks"] = json!([{"ReservedPorts": [{"Label": "fixed", "Value": 19_001}]}]),
        4 => group["Volumes"] = json!({"data": {"Type": "host", "Source": "data"}}),
        _ => {}
    }
    let datacenters = if random.u8(0..4) == 0 { json!(["dc1"]) } else { json!(["dc1", "dc2"]) };
    with(job(id, random.u64(1..3), group), json!({"Datacenters": datacenters}))
}

/// How many allocations each job has, once the scheduler has done all that it can.
fn placed(server: &Agent) -> BTreeMap<String, u64> {
    until("the scheduler", || items(&server.get("evaluations?status=pending")).is_empty());
    let mut counts = BTreeMap::new();
    for each in items(&server.get("allocations")).iter().filter(|each| each["DesiredStatus"] == "run") {
        *counts.entry(text(&each["JobID"])).or_default() += 1;
    }
    counts
}

fn stop(server: &Agent, ids: &(impl Iterator<Item = String> + Clone)) {
    ids.clone().for_each(|id| server.delete(&format!("job/{id}")));
    let is_over = |each: &Value| ids.clone().all(|id| each["JobID"] != id) || each["ClientStatus"] == "complete";
    until("the jobs to stop", || items(&server.get("allocations")).iter().all(is_over));
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn what_is_said_to_fit_is_placed_and_what_is_said_to_be_stranded_is_not() {
    let (lab, mut random) = (Lab::new(), fastrand::Rng::with_seed(4646));
    let server = lab.server();
    let _clients: Vec<Agent> = NODES.iter().enumerate().map(|(number, name)| {
        let volumes = if number < 2 { json!([{"data": [{"path": lab.directory.path()}]}]) } else { json!([]) };
        let client = json!({
            "memory_total_mb": random.u64(8..16) * 100, "cpu_total_compute": random.u64(15..30) * 100, "host_volume": volumes,
            "node_class": format!("c{}", number % 3), "meta": {"rack": format!("r{}", number % 2)},
        });
        lab.client(name, &[&server], json!({"datacenter": if number == 3 { "dc2" } else { "dc1" }, "client": client}))
    }).collect();
    let console = Console::at(&server.url);
    let (mut fitted, mut stranded) = (0, 0);
    for round in 0..ROUNDS {
        let jobs: Vec<Value> =
            (0..random.u8(3..7)).map(|number| random_job(&mut random, &format!("r{round}-{number}"))).collect();
        for job in &jobs {
            server.submit(job);
        }
        let mut before = placed(&server);
        // One that waits for a place would take the room first.
        let is_whole =
            |job: &&Value| before.get(&text(&job["ID"])).is_some_and(|count| job["TaskGroups"][0]["Count"] == *count);
        let (whole, short): (Vec<_>, Vec<_>) = jobs.iter().partition(is_whole);
        stop(&server, &short.iter().map(|job| text(&job["ID"])));
        before = placed(&server);
        let node = NODES[random.usize(..NODES.len())];
        let answer: Value =
            serde_json::from_str(&console.run(&["capacity", "--without", node, "-o", "json"]).out).unwrap();

        let id = text(&server.node(node)["ID"]);
        let moving: Vec<String> = items(&server.get(&format!("node/{id}/allocations")))
            .iter()
            .filter(|each| each["DesiredStatus"] == "run")
            .map(|each| text(&each["JobID"]))
            .collect();
        server.put(&format!("node/{id}/drain"), &json!({"DrainSpec": {"Deadline": -1}}));
        until("the drain", || {
            items(&server.get(&format!("node/{id}/allocations"))).iter().all(|each| each["DesiredStatus"] != "run")
        });
        let after = placed(&server);
        for (job, count) in before.iter().filter(|(job, _)| moving.contains(job)) {
            let sum = |list: &str, is_certain: bool| -> u64 {
                let own = items(&answer[list])
                    .iter()
                    .filter(|each| each["job"] == **job && !(is_certain && text(&each["reason"]).contains("instead")));
                own.map(|each| each["count"].as_u64().unwrap()).sum()
            };
            let (least, most) = (sum("stranded", true), sum("stranded", false) + sum("unknown", false));
            let lost = count - after.get(job).unwrap_or(&0);
            assert!(
                (least..=most).contains(&lost),
                "round {round}: {job} lost {lost} without {node}: {answer:#}\n{jobs:?}"
            );
            (fitted, stranded) = (fitted + u64::from(most == 0), stranded + u64::from(least > 0));
        }
        stop(&server, &whole.iter().map(|job| text(&job["ID"])));
        until("the drain to end", || server.node(node)["Drain"] == false);
        server.put(&format!("node/{id}/eligibility"), &json!({"Eligibility": "eligible"}));
    }
    eprintln!("certain answers: {fitted} fitted, {stranded} stranded");
    assert!(fitted > 0 && stranded > 0, "{fitted} fitted, {stranded} stranded");
    console.refuses(&["capacity", "--without", "n9"], "no node is named");
    console.refuses(&["capacity", "--without-datacenter", "dc9"], "choose from dc1, dc2");
    assert!(console.run(&["capacity", "--without-datacenter", "dc2"]).out.contains("east: Nothing needs a new place."));
}
