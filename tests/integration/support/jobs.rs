//! Job specifications, in the API's JSON.

use std::path::Path;

use serde_json::{Value, json};

use super::items;

pub const SECOND: u64 = 1_000_000_000;

/// `base` with the fields of `more`. Objects are merged at every depth.
pub fn with(mut base: Value, more: Value) -> Value {
    let Value::Object(fields) = more else { return more };
    if !base.is_object() {
        base = json!({});
    }
    for (name, value) in fields {
        base[&name] = with(base[&name].take(), value);
    }
    base
}

pub fn service(name: &str, provider: &str) -> Value {
    json!({"Name": name, "Provider": provider, "PortLabel": "http"})
}

pub fn task(name: &str, script: &str) -> Value {
    json!({
        "Name": name, "Driver": "raw_exec", "Config": {"command": "/bin/sh", "args": ["-c", script]},
        "Resources": {"CPU": 20, "MemoryMB": 32}, "LogConfig": {"MaxFiles": 1, "MaxFileSizeMB": 1},
    })
}

pub fn idle_task() -> Value {
    task("main", "exec sleep 600")
}

/// A task that renders `text` into `local/upstreams`.
pub fn rendering(text: &str) -> Value {
    with(
        idle_task(),
        json!({"Templates": [{"DestPath": "local/upstreams", "EmbeddedTmpl": text, "ChangeMode": "noop"}]}),
    )
}

/// A service job of one group, with the fields of `group`.
pub fn job(id: &str, count: u64, group: Value) -> Value {
    let defaults = json!({
        "Name": "app", "Count": count, "Tasks": [idle_task()], "EphemeralDisk": {"SizeMB": 10}, "Constraints": [],
        "Networks": [{"DynamicPorts": [{"Label": "http"}]}], "Update": {"MinHealthyTime": SECOND, "MaxParallel": count.max(1)},
    });
    let mut group = with(defaults, group);
    if items(&group["Services"]).iter().any(|service| service["Provider"] == "consul") {
        // Newer Nomads ask for Consul 1.8 unless the job has a constraint of its own.
        let any = json!({"LTarget": "${attr.consul.version}", "Operand": "semver", "RTarget": ">= 1.7.0"});
        group["Constraints"].as_array_mut().unwrap().push(any);
    }
    json!({"ID": id, "Name": id, "Namespace": "default", "Type": "service", "Datacenters": ["dc1"], "TaskGroups": [group]})
}

/// Three allocations with the service `cache` in Nomad's registry.
pub fn redis() -> Value {
    job("redis", 3, json!({"Services": [service("cache", "nomad")]}))
}

/// A group that serves HTTP behind a check in `provider`. It listens `warm_up` seconds after each start, and exits
/// whenever the file `fault` exists.
pub fn checked(provider: &str, warm_up: u64, fault: &Path) -> Value {
    let script = format!(
        "sleep {warm_up}; [ -e {fault} ] && exit 1
         python3 -m http.server -b $NOMAD_IP_http $NOMAD_PORT_http & trap 'kill $!' EXIT INT TERM
         while [ ! -e {fault} ] && kill -0 $!; do sleep 0.2; done; exit 1",
        fault = fault.display()
    );
    let check = json!({"Name": "alive", "Type": "tcp", "Interval": SECOND, "Timeout": SECOND});
    json!({"Tasks": [task("main", &script)], "Services": [with(service("web", provider), json!({"Checks": [check]}))]})
}

/// A group whose task runs `script` once, and is neither restarted nor rescheduled.
pub fn one_try(script: &str) -> Value {
    json!({
        "Tasks": [task("main", script)], "RestartPolicy": {"Attempts": 0, "Mode": "fail"},
        "ReschedulePolicy": {"Attempts": 0, "Unlimited": false},
    })
}
