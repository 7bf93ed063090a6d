//! Every request that changes a cluster. These only describe one; `Writer` sends it.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::guard::{Body, Write};
use crate::model::{Allocation, Deployment, Key, Provider, Registration, SiteId, Spec, Text, seconds};

const TIMEOUT: Duration = seconds(20);

fn put(site: &SiteId, path: &[&str], namespace: Option<&Text>, body: Value) -> Write {
    let place = (if site.provider == Provider::Nomad { "region" } else { "dc" }, site.name.clone());
    Write {
        method: "PUT",
        path: path.iter().copied().map(Text::new).collect(),
        query: std::iter::once(place).chain(namespace.map(|namespace| ("namespace", namespace.clone()))).collect(),
        body: if body.is_null() { Body::None } else { Body::Json(body) },
        agent: None,
        time_limit: TIMEOUT,
    }
}

fn delete(site: &SiteId, path: &[&str], namespace: Option<&Text>) -> Write {
    Write { method: "DELETE", ..put(site, path, namespace, Value::Null) }
}

fn on_job(site: &SiteId, job: &Key, verb: &str, body: Value) -> Write {
    put(site, &["job", &job.name, verb], Some(&job.namespace), body)
}

/// The call lasts as long as the tasks take to stop.
pub fn restart(site: &SiteId, allocation: &Allocation, task: Option<&Text>, stopping: Duration) -> Write {
    let body = task.map_or_else(|| json!({}), |task| json!({"TaskName": task}));
    let write = put(site, &["client", "allocation", &allocation.id, "restart"], Some(&allocation.job.namespace), body);
    Write { time_limit: stopping.saturating_add(TIMEOUT * 3), ..write }
}

pub fn signal(site: &SiteId, allocation: &Allocation, signal: &str) -> Write {
    put(
        site,
        &["client", "allocation", &allocation.id, "signal"],
        Some(&allocation.job.namespace),
        json!({"Signal": signal}),
    )
}

/// A GET, for all that it can do.
pub fn exec(site: &SiteId, allocation: &Allocation, task: &Text, command: &[&str]) -> Write {
    let mut write =
        put(site, &["client", "allocation", &allocation.id, "exec"], Some(&allocation.job.namespace), Value::Null);
    write.query.extend([
        ("task", task.clone()),
        ("tty", "true".into()),
        ("command", json!(command).to_string().into()),
    ]);
    Write { method: "GET", ..write }
}
pub fn reschedule(site: &SiteId, allocation: &Allocation) -> Write {
    put(site, &["allocation", &allocation.id, "stop"], Some(&allocation.job.namespace), Value::Null)
}

/// Nomad 1.3 ignores the index guard.
pub fn scale(site: &SiteId, spec: &Spec, group: &str, count: u64) -> Write {
    let body = json!({"Count": count, "Target": {"Group": group}, "Message": "nomadscope", "JobModifyIndex": spec.job.spec_index});
    on_job(site, &spec.job.key, "scale", body)
}

pub fn evaluate(site: &SiteId, job: &Key) -> Write {
    on_job(site, job, "evaluate", json!({"JobID": job.name}))
}

pub fn stop(site: &SiteId, job: &Key) -> Write {
    delete(site, &["job", &job.name], Some(&job.namespace))
}

pub fn revert(site: &SiteId, spec: &Spec, version: u64) -> Write {
    let job = &spec.job.key;
    on_job(site, job, "revert", json!({"JobID": job.name, "JobVersion": version, "EnforcePriorVersion": spec.version}))
}

pub fn promote(site: &SiteId, deployment: &Deployment) -> Write {
    let body = json!({"DeploymentID": deployment.id, "All": true});
    put(site, &["deployment", "promote", &deployment.id], Some(&deployment.job.namespace), body)
}

pub fn fail(site: &SiteId, deployment: &Deployment) -> Write {
    put(site, &["deployment", "fail", &deployment.id], Some(&deployment.job.namespace), Value::Null)
}

/// `None` cancels a drain, and makes the node eligible again.
pub fn drain(site: &SiteId, node: &str, deadline: Option<Duration>) -> Write {
    let spec = deadline.map(|deadline| json!({"Deadline": u64::try_from(deadline.as_nanos()).unwrap_or(0)}));
    put(site, &["node", node, "drain"], None, json!({"DrainSpec": spec, "MarkEligible": deadline.is_none()}))
}

pub fn eligibility(site: &SiteId, node: &str, eligible: bool) -> Write {
    put(
        site,
        &["node", node, "eligibility"],
        None,
        json!({"Eligibility": if eligible { "eligible" } else { "ineligible" }}),
    )
}

fn with_id(mut write: Write, id: &Text) -> Write {
    write.query.push(("id", id.clone()));
    write
}

pub fn transfer_leadership(site: &SiteId, server_id: &Text) -> Write {
    with_id(put(site, &["operator", "raft", "transfer-leadership"], None, Value::Null), server_id)
}

pub fn remove_peer(site: &SiteId, server_id: &Text) -> Write {
    with_id(delete(site, &["operator", "raft", "peer"], None), server_id)
}

pub fn restore(site: &SiteId, file: &Path, sha256: &str) -> Write {
    let path = super::snapshot::path(site.provider).split('/').collect::<Vec<_>>();
    Write {
        body: Body::File(file.into(), sha256.into()),
        time_limit: seconds(600),
        ..put(site, &path, None, Value::Null)
    }
}

pub fn delete_registration(site: &SiteId, entry: &Registration) -> Write {
    delete(site, &["service", &entry.service.name, &entry.id], Some(&entry.service.namespace))
}

pub fn deregister_at_agent(site: &SiteId, entry: &Registration, agent: Text) -> Write {
    Write {
        agent: Some(agent),
        query: Vec::new(),
        ..put(site, &["agent", "service", "deregister", &entry.id], None, Value::Null)
    }
}

/// A transaction, since the catalog's own deregister has no index guard, and with an empty id deletes the node.
pub fn deregister_in_catalog(site: &SiteId, entry: &Registration) -> Write {
    let service = json!({"ID": entry.id, "Service": entry.service.name, "ModifyIndex": entry.modify_index});
    put(site, &["txn"], None, json!([{"Service": {"Verb": "delete-cas", "Node": entry.node, "Service": service}}]))
}
