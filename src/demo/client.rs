//! The demo's Nomad clients, as asked through the servers and at their own agents.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::world::{Region, SECOND, World, now};
use super::{Parameters, Shared, refusal};

const TTL_SECONDS: i64 = 16;

pub fn through_servers(world: &World, region: &Region, path: &[&str], parameters: &Parameters) -> Response {
    let allocation = region.allocations.iter().find(|each| path.contains(&each.id.as_str()));
    let node = allocation.map(|each| &each.node.id).or(parameters.get("node_id"));
    if !region.nodes.iter().any(|each| Some(&each.id) == node && each.silent_since.is_none()) {
        return refusal(StatusCode::NOT_FOUND, "No path to node");
    }
    match (path, allocation.and_then(|each| world.render(each))) {
        (["stats"], _) => Json(json!({"Uptime": 777_600})).into_response(),
        (["fs", "stat", _], Some(text)) => Json(json!({"Name": "upstreams", "Size": text.len()})).into_response(),
        (["fs", "cat", _], Some(text)) => text.into_response(),
        _ => refusal(StatusCode::NOT_FOUND, "no such file or directory"),
    }
}

pub async fn own_agent(State((world, id)): State<(Shared, String)>) -> Response {
    let world = world.lock();
    let Some(node) = world.regions.iter().flat_map(|region| &region.nodes).find(|node| node.id == id) else {
        return refusal(StatusCode::NOT_FOUND, "not found");
    };
    let phase = (now() / SECOND + i64::from(node.port)) % TTL_SECONDS;
    let age = node.silent_since.map_or(phase, |since| (now() - since) / SECOND + TTL_SECONDS / 2);
    let client =
        json!({"node_id": id, "last_heartbeat": format!("{age}s"), "heartbeat_ttl": format!("{TTL_SECONDS}s")});
    Json(json!({"stats": {"client": client}})).into_response()
}
