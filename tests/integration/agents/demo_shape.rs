//! Holds the demo's replies to the shape of real agents': every field that it sends exists there, with that type.

use std::io::{BufRead, BufReader};
use std::mem::discriminant;

use serde_json::{Value, json};

use crate::support::console::Console;
use crate::support::jobs::{job, redis, rendering, service};
use crate::support::lab::{Lab, http, using};
use crate::support::{items, text};

/// Fields that Nomad 1.3 does not have yet.
const NEWER: &[&str] = &["NodePool", "NextAllocation", "UI"];
/// Maps whose keys the job's author chooses.
const FREE_FORM: &[&str] = &["Config", "Env"];

fn differences(demo: &Value, real: &Value, path: &str, found: &mut Vec<String>) {
    match (demo, real) {
        (Value::Object(fields), Value::Object(real)) => {
            for (name, value) in fields {
                // The test's client runs raw_exec alone.
                match real.get(if name == "docker" { "raw_exec" } else { name }) {
                    Some(_) if FREE_FORM.contains(&name.as_str()) => {}
                    Some(real) => differences(value, real, &format!("{path}.{name}"), found),
                    None if NEWER.contains(&name.as_str()) => {}
                    None => found.push(format!("{path}.{name} is not in the real reply")),
                }
            }
        }
        (Value::Array(elements), Value::Array(real)) => match (elements.first(), real.first()) {
            (Some(element), Some(real)) => differences(element, real, &format!("{path}[]"), found),
            (Some(_), None) => found.push(format!("{path} is empty in the real reply, so nothing was compared")),
            _ => {}
        },
        (Value::Null, Value::Array(_)) => {}
        (Value::Array(elements), Value::Null) if elements.is_empty() => {}
        _ if discriminant(demo) == discriminant(real) => {}
        _ => found.push(format!("{path} is {demo} in the demo and {real} in the real reply")),
    }
}

fn fetch(base: &str, path: &str) -> reqwest::blocking::Response {
    http().timeout(std::time::Duration::from_mins(2)).build().unwrap().get(format!("{base}/v1/{path}")).send().unwrap()
}

fn get(base: &str, path: &str) -> Value {
    serde_json::from_reader(fetch(base, path)).unwrap()
}

/// Every reply of one Nomad, named alike for the demo and the real one.
fn nomad_replies(base: &str, region: &str) -> Vec<(&'static str, Value)> {
    let get = |path: &str| get(base, &format!("{path}{}region={region}", if path.contains('?') { '&' } else { '?' }));
    let allocation = get("job/redis/allocations")[0].clone();
    let fixed = [
        "regions",
        "agent/members",
        "status/leader",
        "status/peers",
        "operator/autopilot/health",
        "namespaces",
        "nodes",
        "jobs",
        "job/redis",
        "job/redis/versions",
        "job/edge",
        "agent/self",
        "allocations?resources=true",
        "services",
        "service/redis-cache",
    ];
    let mut replies = fixed.map(|path| (path, get(path))).to_vec();
    let node = get(&format!("node/{}", text(&allocation["NodeID"])));
    replies.push(("a client's agent/self", self::get(&format!("http://{}", text(&node["HTTPAddr"])), "agent/self")));
    replies.push(("client/stats", get(&format!("client/stats?node_id={}", text(&node["ID"])))));
    let edge = text(&get("job/edge/allocations")[0]["ID"]);
    replies.push(("client/fs/stat", get(&format!("client/fs/stat/{edge}?path=main/local/upstreams"))));
    replies.push(("node", get(&format!("node/{}", text(&allocation["NodeID"])))));
    replies.push(("allocation", get(&format!("allocation/{}", text(&allocation["ID"])))));
    replies
}

fn first_node_event(base: &str, query: &str) -> Value {
    let lines = BufReader::new(fetch(base, &format!("event/stream?topic=Node&{query}"))).lines();
    let mut frames = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    frames.find(|frame| items(&frame["Events"]).first().is_some_and(|event| event["Topic"] == "Node")).unwrap()
}

#[test]
#[ignore = "needs real agents: run tests/run"]
fn the_demo_answers_in_the_shape_of_real_agents() {
    let lab = Lab::new();
    let (consul, server) = (lab.consul_server(), lab.server());
    let _worker = lab.client("worker", &[&server], using(&consul));
    let mut cache = redis();
    cache["TaskGroups"][0]["Services"] = json!([service("redis-cache", "nomad")]);
    server.run(&cache);
    server.run(&job(
        "edge",
        1,
        json!({"Services": [service("web", "consul")], "Tasks": [rendering("{{ service \"web\" }}")]}),
    ));
    let (console, _demo) = Console::new().with_demo();
    let (demo_nomad, demo_consul) = (&console.variables["NOMAD_ADDR"], &console.variables["CONSUL_HTTP_ADDR"]);

    let mut found = Vec::new();
    for ((name, demo), (_, real)) in nomad_replies(demo_nomad, "us-east").iter().zip(nomad_replies(&server.url, "east"))
    {
        differences(demo, &real, name, &mut found);
    }
    for path in [
        "catalog/datacenters",
        "status/leader",
        "status/peers",
        "agent/members?wan=1",
        "operator/autopilot/health",
        "internal/ui/nodes",
    ] {
        differences(&get(demo_consul, path), &consul.get(path), path, &mut found);
    }
    differences(
        &first_node_event(demo_nomad, "region=eu-west"),
        &first_node_event(&server.url, ""),
        "event",
        &mut found,
    );
    assert_eq!(found, [""; 0]);
}
