//! The demo's objects as Nomad writes them.

use super::world::Server;
use crate::demo::prelude::*;

const VERSION: &str = "1.11.3";

pub fn time(nanos: i64) -> String {
    jiff::Timestamp::from_nanosecond(nanos.into()).unwrap_or_default().to_string()
}

/// `object` with the fields of `more`, and without `less`.
fn reshaped(mut object: Value, less: &[&str], more: &Value) -> Value {
    if let (Some(fields), Some(more)) = (object.as_object_mut(), more.as_object()) {
        fields.retain(|name, _| !less.contains(&name.as_str()));
        fields.extend(more.clone());
    }
    object
}

pub fn raft_address(server: &Server) -> String {
    format!("{}:4647", server.host)
}

pub fn member(region: &Region, server: &Server) -> Value {
    json!({
        "Name": format!("{}.{}", server.name, region.name), "Addr": server.host, "Port": 4648, "Status": "alive",
        "Tags": {"id": server.id, "region": region.name, "dc": "dc1", "rpc_addr": server.host, "port": "4647", "build": VERSION},
    })
}

pub fn autopilot(region: &Region) -> Value {
    let server = |(position, server): (usize, &Server)| {
        json!({
            "ID": server.id, "Name": format!("{}.{}", server.name, region.name), "Address": raft_address(server),
            "Version": VERSION, "Leader": position == region.leader, "Voter": true, "Healthy": server.healthy,
            "LastTerm": region.term, "LastIndex": region.index, "StableSince": time(server.since),
        })
    };
    let servers: Vec<_> = region.servers.iter().enumerate().map(server).collect();
    json!({"Healthy": region.servers.iter().all(|server| server.healthy), "Servers": servers})
}

pub fn node(node: &Node) -> Value {
    let events: Vec<_> =
        node.events.iter().map(|(at, message)| json!({"Message": message, "Timestamp": time(*at)})).collect();
    json!({
        "ID": node.id, "Name": node.name, "HTTPAddr": format!("127.0.0.1:{}", node.port), "Datacenter": "dc1",
        "NodeClass": "", "NodePool": "default", "Status": node.status, "SchedulingEligibility": if node.eligible { "eligible" } else { "ineligible" },
        "Drain": false, "Events": events, "NodeResources": {"Cpu": {"CpuShares": 6000}, "Memory": {"MemoryMB": 2048}},
        "Drivers": {"docker": {"Detected": true, "Healthy": true}},
        "Attributes": {"nomad.version": VERSION, "consul.datacenter": "dc1", "unique.consul.name": node.name},
    })
}

pub fn node_stub(each: &Node) -> Value {
    reshaped(
        node(each),
        &["HTTPAddr", "Events", "Attributes", "NodeResources"],
        &json!({"Address": "127.0.0.1", "Version": VERSION}),
    )
}

pub fn job(job: &Job) -> Value {
    let checks = job.has_check.then(|| json!([{"Name": "ready", "Interval": 2 * SECOND, "Timeout": SECOND}]));
    let service = json!({
        "Name": job.service, "Provider": job.provider, "PortLabel": "http", "AddressMode": "auto", "Checks": checks,
    });
    let templates = job.upstream.map(|(pool, lookup)| {
        let text = r#"upstream POOL {{ "{" }}{{ range LOOKUP "POOL" }} server {{ .Address }}:{{ .Port }};{{ end }} }"#;
        json!([{"DestPath": "local/upstreams", "EmbeddedTmpl": text.replace("POOL", pool).replace("LOOKUP", lookup)}])
    });
    let update = json!({"MinHealthyTime": 2 * SECOND, "HealthyDeadline": 30 * SECOND});
    let links = (job.id == "orders-db")
        .then(|| json!([{"Label": "Runbook", "Url": "https://wiki.example/runbooks/orders-db"}]));
    let release = job.version - job.scaled_from.len() as u64;
    let config = json!({"image": format!("registry.example/{}:1.{release}", job.id)});
    let task = json!({
        "Name": "main", "Driver": "docker", "Config": config, "Env": {"API_KEY": "made-up"}, "Templates": templates,
        "Resources": {"CPU": 500, "MemoryMB": 256},
    });
    json!({
        "ID": job.id, "Name": job.id, "Namespace": job.namespace, "Region": job.region, "Type": "service",
        "Status": "running", "Stop": false, "Version": job.version, "CreateIndex": 10, "JobModifyIndex": 10 + job.version,
        "SubmitTime": job.submitted, "Datacenters": ["dc1"], "NodePool": "default", "UI": links.map(|links| json!({"Links": links})),
        "TaskGroups": [{"Name": "app", "Count": job.count, "Update": update, "Services": [service], "Tasks": [task]}],
    })
}

pub fn job_stub(each: &Job) -> Value {
    reshaped(
        job(each),
        &["Region", "Version", "TaskGroups", "UI"],
        &json!({"Periodic": false, "ParameterizedJob": false}),
    )
}

/// As in an event.
pub fn allocation(allocation: &Allocation) -> Value {
    let Allocation { job, node, status, events, .. } = allocation;
    let is_wanted = allocation.is_wanted();
    let started = events.iter().rev().find(|(_, kind, _)| *kind == "Started").map_or(0, |(at, ..)| *at);
    let listed: Vec<_> =
        events.iter().map(|(at, kind, text)| json!({"Time": at, "Type": kind, "DisplayMessage": text})).collect();
    let task = json!({
        "State": if is_wanted { status } else { "dead" }, "Failed": false, "Restarts": allocation.restarts,
        "StartedAt": time(started), "Events": listed,
    });
    json!({
        "ID": allocation.id, "Name": format!("{}.app[{}]", job.id, allocation.number), "Namespace": job.namespace,
        "JobID": job.id, "TaskGroup": "app", "NodeID": node.id, "NodeName": node.name,
        "DesiredStatus": if is_wanted { "run" } else { "stop" }, "ClientStatus": status,
        "DesiredDescription": if *status == "lost" { "alloc is lost since its node is down" } else { "" },
        "DeploymentStatus": {"Healthy": true},
        "NextAllocation": allocation.next, "CreateTime": allocation.created,
        "ModifyTime": events.last().map_or(0, |(at, ..)| *at), "ModifyIndex": allocation.index,
        "AllocatedResources": {
            "Shared": {"Ports": [{"Label": "http", "HostIP": node.service_host, "Value": allocation.port}]},
            "Tasks": {"main": {"Cpu": {"CpuShares": 500}, "Memory": {"MemoryMB": 256}}},
        },
        "TaskStates": {"main": task},
    })
}

pub fn allocation_stub(each: &Allocation) -> Value {
    reshaped(allocation(each), &[], &json!({"JobVersion": each.job.version}))
}

pub fn allocation_with_job(each: &Allocation) -> Value {
    reshaped(allocation(each), &["NextAllocation", "DesiredDescription"], &json!({"Job": job(&each.job)}))
}

pub fn registration(allocation: &Allocation) -> Value {
    json!({
        "ID": allocation.service_id(), "ServiceName": allocation.job.service, "Namespace": allocation.job.namespace,
        "JobID": allocation.job.id, "NodeID": allocation.node.id, "AllocID": allocation.id, "Tags": [],
        "Address": allocation.node.service_host, "Port": allocation.port,
    })
}

pub fn metrics(product: &str) -> Value {
    let sample = |name: &str, mean: u32| json!({"Name": format!("{product}.raft.{name}"), "Mean": mean});
    let write = fastrand::u32(2..9);
    json!({
        "Timestamp": time(now()),
        "Gauges": [{"Name": format!("{product}.runtime.sys_bytes"), "Value": fastrand::u32(310..330) << 20}],
        "Samples": [sample("commitTime", write + fastrand::u32(3..20)), sample("leader.dispatchLog", write)],
    })
}
