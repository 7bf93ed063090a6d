//! The part of Nomad's HTTP API that the console reads.

use std::collections::BTreeSet;
use std::convert::Infallible;

use axum::body::{Body, Bytes};
use axum::extract::Query;
use axum::http::header::HOST;
use axum::http::{HeaderMap, Method, Uri};
use futures_util::{StreamExt, stream};

use super::script::FAILOVER_SECONDS;
use super::{client, journal, json, snapshot, writes};
use crate::demo::http::segments;
use crate::demo::prelude::*;

const HEARTBEAT: Duration = Duration::from_secs(10);

pub async fn answer(
    State(world): State<Shared>,
    method: Method,
    headers: HeaderMap,
    uri: Uri,
    Query(parameters): Query<Parameters>,
    body: Bytes,
) -> Response {
    let mut world = world.lock();
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()?.split(':').next());
    let home = world.regions.iter().rposition(|region| region.servers.iter().any(|server| Some(&*server.host) == host));
    let path = segments(uri.path());
    let path: Vec<&str> = path.iter().map(String::as_str).collect();
    let Some(position) = parameters
        .get("region")
        .map_or(home.or(Some(0)), |name| world.regions.iter().position(|each| each.name == name))
    else {
        return refusal(StatusCode::INTERNAL_SERVER_ERROR, "No path to region");
    };
    if path == ["operator", "snapshot"] {
        return if method == Method::GET {
            snapshot::save(&mut world.regions[position])
        } else {
            snapshot::restore(&mut world.regions[position], &body)
        };
    }
    if path.first() == Some(&"var") && path[1..].join("/") == journal::SHARED_VARIABLE {
        let written = (method == Method::PUT).then(|| (&parameters, serde_json::from_slice(&body).unwrap_or_default()));
        return journal::answer(&mut world.regions[position], written);
    }
    if method != Method::GET {
        return writes::apply(&mut world.regions[position], &path, &serde_json::from_slice(&body).unwrap_or_default());
    }
    let region = &world.regions[position];
    if path == ["event", "stream"] {
        return events(region);
    }
    if path == ["agent", "monitor"] {
        return super::logs::of_agent();
    }
    if let ["client", rest @ ..] = &path[..] {
        return client::through_servers(&world, region, rest, &parameters);
    }
    let namespace = parameters.get("namespace").map_or("default", String::as_str);
    let index = [("X-Nomad-Index", region.index.to_string())];
    match servers(&world, region, &path).or_else(|| workload(region, namespace, &path)) {
        Some(value) => (index, Json(value)).into_response(),
        None => (index, refusal(StatusCode::NOT_FOUND, "not found")).into_response(),
    }
}

fn servers(world: &World, region: &Region, path: &[&str]) -> Option<Value> {
    Some(match path {
        ["regions"] => world.regions.iter().map(|region| region.name).collect(),
        ["agent", "members"] => {
            let members = world
                .regions
                .iter()
                .flat_map(|region| region.servers.iter().map(|server| json::member(region, server)));
            json!({"Members": members.collect::<Value>()})
        }
        ["acl", "policies"] => json!([]),
        ["acl", "token", "self"] => json!({"AccessorID": "acls-disabled"}),
        ["agent", "self"] => {
            json!({"config": {"Region": region.name, "Server": {"Enabled": true, "FailoverHeartbeatTTL": FAILOVER_SECONDS * 1_000_000_000}}})
        }
        ["metrics"] => json::metrics("nomad"),
        [".well-known", "jwks.json"] => json!({"keys": [{"kid": region.key}]}),
        ["status", "leader"] => json::raft_address(region.servers.get(region.leader)?).into(),
        ["status", "peers"] => region.servers.iter().map(json::raft_address).collect(),
        ["operator", "scheduler", "configuration"] => json!({"SchedulerConfig": {"PauseEvalBroker": false}}),
        ["operator", "autopilot", "health"] => json::autopilot(region),
        _ => return None,
    })
}

fn workload(region: &Region, namespace: &str, path: &[&str]) -> Option<Value> {
    let jobs = || region.jobs.iter().filter(|job| namespace == "*" || job.namespace == namespace);
    let allocations = || region.allocations.iter().filter(|each| namespace == "*" || each.job.namespace == namespace);
    let registered = || allocations().filter(|each| each.registered && each.job.provider == "nomad");
    let namespaces = || jobs().map(|job| job.namespace).collect::<BTreeSet<_>>().into_iter();
    Some(match path {
        ["namespaces"] => json!([{"Name": "default"}, {"Name": "payments"}]),
        ["nodes"] => region.nodes.iter().map(json::node_stub).collect(),
        ["node", id] => json::node(region.nodes.iter().find(|node| node.id == *id)?),
        ["jobs"] => jobs().map(json::job_stub).collect(),
        ["job", id] => json::job(jobs().find(|job| job.id == *id)?),
        ["job", id, "versions"] => {
            let versions: Vec<Value> = jobs().find(|job| job.id == *id)?.versions().iter().map(json::job).collect();
            json!({"Versions": versions})
        }
        ["job", id, "allocations"] => {
            allocations().filter(|each| each.job.id == *id).map(json::allocation_stub).collect()
        }
        ["allocations"] => allocations().map(json::allocation_stub).collect(),
        ["allocation", id] => json::allocation_with_job(region.allocations.iter().find(|each| each.id == *id)?),
        ["job", _, "scale"] => json!({}),
        ["evaluations" | "deployments" | "vars" | "volumes" | "plugins"] => json!([]),
        ["job", _, "deployment"] => Value::Null,
        ["node", id, "allocations"] => {
            region.allocations.iter().filter(|each| each.node.id == *id).map(json::allocation_with_job).collect()
        }
        ["service", name] => registered().filter(|each| each.job.service == *name).map(json::registration).collect(),
        ["services"] => {
            let names = |namespace: &str| {
                let own = registered().filter(|each: &&Allocation| each.job.namespace == namespace);
                let names: BTreeSet<_> = own.map(|each| each.job.service).collect();
                json!({"Namespace": namespace, "Services": names.into_iter().map(|name| json!({"ServiceName": name})).collect::<Value>()})
            };
            namespaces().map(names).collect()
        }
        _ => return None,
    })
}

fn events(region: &Region) -> Response {
    let frames = stream::unfold(region.stream.subscribe(), |mut events| async move {
        let frame = tokio::time::timeout(HEARTBEAT, events.recv()).await.unwrap_or(Ok("{}".into()));
        Some((frame.ok()?, events))
    });
    let lines = stream::iter(["{}".to_owned()]).chain(frames).map(|frame| Ok::<_, Infallible>(frame + "\n"));
    Body::from_stream(lines).into_response()
}
