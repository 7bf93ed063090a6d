//! The part of Consul's HTTP API that the console reads. One datacenter serves all three regions.

use axum::extract::Query;
use axum::http::{HeaderMap, Uri};

use super::{logs, snapshot};
use crate::demo::http::segments;
use crate::demo::prelude::*;

const LONGEST_WAIT: Duration = Duration::from_secs(20);
/// The agent that the console talks to, which also holds the entries that Nomad did not make.
const OWN_NODE: &str = "legacy-1";

pub async fn answer(
    State(world): State<Shared>,
    uri: Uri,
    headers: HeaderMap,
    Query(parameters): Query<Parameters>,
) -> Response {
    if let Some(known) = parameters.get("index").and_then(|index| index.parse::<u64>().ok()) {
        let mut index = world.lock().catalog.subscribe();
        let _ = tokio::time::timeout(LONGEST_WAIT, index.wait_for(|index| *index > known)).await;
    }
    let mut world = world.lock();
    let index = *world.catalog.borrow();
    let path = segments(uri.path());

    let host = headers.get("host").and_then(|host| Some(host.to_str().ok()?.rsplit_once(':')?.0));
    let nodes = catalog(&world);
    let own = nodes.iter().find(|node| node["Address"].as_str() == host);
    let services = |node: Option<&Value>| -> Value {
        let all = node.and_then(|node| node["Services"].as_array()).into_iter().flatten();
        all.map(|each| (each["ID"].as_str().unwrap_or_default(), each.clone())).collect()
    };
    if own.is_some_and(|node| node["Checks"][0]["Status"] == "critical") {
        return refusal(StatusCode::BAD_GATEWAY, "the node is down");
    }

    let value = match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["catalog", "datacenters"] => json!(["dc1"]),
        ["status", "leader"] => json!("127.30.0.1:8300"),
        ["status", "peers"] => servers().map(|(_, host)| format!("{host}:8300")).collect(),
        ["agent", "members"] => servers().map(|(number, host)| member(number, &host)).collect(),
        ["operator", "autopilot", "health"] => {
            json!({"Healthy": true, "Servers": servers().map(|(number, host)| health(number, &host, index)).collect::<Value>()})
        }
        ["internal", "ui", "nodes"] => nodes.clone().into(),
        ["health", "node", _] => {
            json!([{"CheckID": "serfHealth", "Name": "Serf Health Status", "Status": "passing", "Output": "Agent alive and reachable"}])
        }
        ["agent", "self"] => json!({"Config": {"NodeName": own.map(|node| &node["Node"]), "Datacenter": "dc1"}}),
        ["agent", "metrics"] => super::json::metrics("consul"),
        ["catalog", "service", "consul"] => {
            servers().map(|(number, _)| json!({"Node": format!("consul-{number}")})).collect()
        }
        ["agent", "services"] => services(own),
        ["agent", "monitor"] => return logs::of_consul_agent(),
        ["catalog", "node", name] => json!({"Services": services(nodes.iter().find(|node| node["Node"] == name))}),
        ["agent", "service", id] if world.foreign.iter().any(|each| each.id == id) => json!({"ID": id}),
        ["agent", "service", "deregister", id] => {
            world.foreign.retain(|each| each.id != id);
            world.catalog.send_modify(|index| *index += 1);
            Value::Null
        }
        ["snapshot"] => return snapshot::of(index, servers().map(|(number, _)| format!("consul-{number}"))),
        ["config", ..] => return refusal(StatusCode::NOT_FOUND, "Config entry not found"),
        _ => return refusal(StatusCode::NOT_FOUND, "not found"),
    };
    ([("X-Consul-Index", index.to_string())], Json(value)).into_response()
}

pub fn servers() -> impl Iterator<Item = (u8, String)> {
    (1..=3).map(|number| (number, format!("127.30.0.{number}")))
}

fn member(number: u8, host: &str) -> Value {
    let tags = json!({"id": format!("consul-{number}"), "dc": "dc1", "port": "8300", "build": "1.7.3:"});
    json!({"Name": format!("consul-{number}.dc1"), "Addr": host, "Status": 1, "Tags": tags})
}

fn health(number: u8, host: &str, index: u64) -> Value {
    json!({
        "ID": format!("consul-{number}"), "Name": format!("consul-{number}"), "Address": format!("{host}:8300"),
        "Version": "1.7.3", "Leader": number == 1, "Voter": true, "Healthy": true, "LastTerm": 12, "LastIndex": index,
    })
}

/// Those of the agents beside the Nomad clients, in the clients' order.
pub fn agents(world: &World) -> impl Iterator<Item = String> {
    (1..).zip(world.regions.iter().flat_map(|region| &region.nodes)).map(|(number, _)| format!("127.31.0.{number}"))
}

fn catalog(world: &World) -> Vec<Value> {
    let service = |id: &str, name: &str, address: &str, port: u16| json!({"ID": id, "Service": name, "Address": address, "Port": port, "Tags": [], "CreateIndex": 7, "ModifyIndex": 7});
    let node = |name: &str, address: &str, alive: bool, services: Value| {
        let gossip =
            json!({"CheckID": "serfHealth", "ServiceID": "", "Status": if alive { "passing" } else { "critical" }});
        json!({"Node": name, "Address": address, "Services": services, "Checks": [gossip]})
    };
    let foreign = world.foreign.iter().map(|each| service(each.id, each.name, each.address, each.port)).collect();
    let mut nodes = vec![node(OWN_NODE, "127.0.0.1", true, foreign)];
    let mut addresses = agents(world);
    for region in &world.regions {
        for client in &region.nodes {
            let allocations = region.allocations.iter();
            let own = allocations
                .filter(|each| each.registered && each.job.provider == "consul" && each.node.id == client.id);
            let services =
                own.map(|each| service(&each.service_id(), each.job.service, &client.service_host, each.port));
            nodes.push(node(
                &client.name,
                &addresses.next().unwrap_or_default(),
                client.status == "ready",
                services.collect(),
            ));
        }
    }
    nodes.extend(servers().map(|(number, host)| node(&format!("consul-{number}"), &host, true, json!([]))));
    nodes
}
