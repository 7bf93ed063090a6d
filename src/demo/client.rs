//! The demo's Nomad clients, as asked through the servers and at their own agents.

use super::logs;
use crate::demo::prelude::*;

const TTL_SECONDS: i64 = 16;
const MIB: i64 = 1 << 20;

pub fn through_servers(world: &World, region: &Region, path: &[&str], parameters: &Parameters) -> Response {
    let allocation = region.allocations.iter().find(|each| path.contains(&each.id.as_str()));
    let node = allocation.map(|each| &each.node.id).or(parameters.get("node_id"));
    if !region.nodes.iter().any(|each| Some(&each.id) == node && each.silent_since.is_none()) {
        return refusal(StatusCode::NOT_FOUND, "No path to node");
    }
    let load = 40 + fastrand::i64(0..45);
    match (path, allocation) {
        (["stats"], _) => {
            let is_full = region.nodes.iter().any(|each| Some(&each.id) == node && each.is_disk_full);
            let disk = json!({"Size": 80_000 * MIB, "Available": if is_full { 0 } else { 52_000 * MIB }, "InodesUsedPercent": 4});
            let memory = json!({"Total": 2048 * MIB, "Used": (600 + load) * MIB, "Available": (1448 - load) * MIB});
            Json(json!({"Uptime": 777_600, "CPUTicksConsumed": load * 50, "Memory": memory, "AllocDirStats": disk}))
                .into_response()
        }
        (["allocation", _, "stats"], _) => {
            let usage = json!({"CpuStats": {"TotalTicks": load * 5}, "MemoryStats": {"RSS": (140 + load / 4) * MIB}});
            Json(json!({"Timestamp": now(), "Tasks": {"main": {"ResourceUsage": usage}}})).into_response()
        }
        (["allocation", _, "checks"], Some(allocation)) => {
            let (status, code, output) = match allocation.job.upstream {
                Some((pool, _)) if !region.works(allocation) => {
                    ("failure", 503, format!("no healthy upstream for {pool}"))
                }
                _ => ("success", 200, "nomad: http ok".into()),
            };
            let check = json!({
                "Check": "ready", "Service": allocation.job.service, "Mode": "healthiness", "Status": status,
                "StatusCode": code, "Output": output,
            });
            Json(if allocation.job.has_check { json!({"ready": check}) } else { json!({}) }).into_response()
        }
        (["fs", "logs", _], Some(allocation)) => logs::of_task(allocation, parameters),
        (["fs", verb, _], Some(allocation)) => {
            file(world, allocation, verb, parameters.get("path").map_or("", |path| path.trim_matches('/')))
        }
        _ => refusal(StatusCode::NOT_FOUND, "not found"),
    }
}

fn file(world: &World, allocation: &Allocation, verb: &str, path: &str) -> Response {
    let (name, text) = world
        .render(allocation)
        .map_or(("app.conf", format!("listen = {}\n", allocation.port)), |text| ("upstreams", text));
    let modified = if path == "alloc/logs" { now() } else { allocation.created };
    let entry = |name: &str, size: Option<usize>| {
        let mode = if size.is_some() { "-rw-r--r--" } else { "drwxrwxrwx" };
        json!({"Name": name, "IsDir": size.is_none(), "Size": size.unwrap_or(4096), "FileMode": mode, "ModTime": super::json::time(modified)})
    };
    let is_the_file = path.strip_prefix("main/local/") == Some(name);
    let value = match (verb, path) {
        ("ls", "") => json!([entry("alloc", None), entry("main", None)]),
        ("ls", "alloc") => json!([entry("logs", None)]),
        ("ls", "alloc/logs") => ["main.stdout.0", "main.stderr.0"].map(|name| entry(name, Some(4096))).into(),
        ("ls", "main") => json!([entry("local", None)]),
        ("ls", "main/local") => json!([entry(name, Some(text.len()))]),
        ("stat", _) if is_the_file => entry(name, Some(text.len())),
        ("cat" | "readat", _) if is_the_file => return text.into_response(),
        _ => return refusal(StatusCode::NOT_FOUND, "no such file or directory"),
    };
    Json(value).into_response()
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
