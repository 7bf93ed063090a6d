//! Builds the requests that change a cluster, and holds those that several actions share. Only `Writer` sends one.

use crate::client::api::prelude::*;
use crate::client::guard::{Body, SignatureField, UNSIGNED, Write};

pub const TIMEOUT: Duration = seconds(20);

pub fn put(site: &SiteId, path: &[&str], namespace: Option<&Text>, body: Value) -> Write {
    let place = (if site.provider == Provider::Nomad { "region" } else { "dc" }, site.name.clone());
    Write {
        method: "PUT",
        path: path.iter().copied().map(Text::new).collect(),
        query: std::iter::once(place).chain(namespace.map(|namespace| ("namespace", namespace.clone()))).collect(),
        body: if body.is_null() { Body::None } else { Body::Json(body) },
        agent: None,
        time_limit: TIMEOUT,
        signed_in: None,
    }
}

pub fn delete(site: &SiteId, path: &[&str], namespace: Option<&Text>) -> Write {
    Write { method: "DELETE", ..put(site, path, namespace, Value::Null) }
}

pub fn on_job(site: &SiteId, job: &Key, verb: &str, body: Value) -> Write {
    put(site, &["job", &job.name, verb], Some(&job.namespace), body)
}

/// Nomad before 1.8.2 ignores the index guard.
pub fn scale(site: &SiteId, spec: &Spec, group: &str, count: u64) -> Write {
    let body =
        json!({"Count": count, "Target": {"Group": group}, "Message": UNSIGNED, "JobModifyIndex": spec.job.spec_index});
    Write { signed_in: Some(SignatureField::Body("/Message")), ..on_job(site, &spec.job.key, "scale", body) }
}

pub fn revert(site: &SiteId, current: &Spec, version: u64) -> Write {
    let job = &current.job.key;
    on_job(
        site,
        job,
        "revert",
        json!({"JobID": job.name, "JobVersion": version, "EnforcePriorVersion": current.version}),
    )
}

/// Submits a stored version of the job, edited, unless the job has changed since `current`.
pub fn register(site: &SiteId, current: &Spec, mut job: Value, submission: Option<&Value>, shown: String) -> Write {
    // A tag names one version, and Nomad's own revert drops it too.
    job.as_object_mut().map(|fields| fields.remove("VersionTag"));
    let body =
        json!({"Job": job, "Submission": submission, "EnforceIndex": true, "JobModifyIndex": current.job.spec_index});
    Write {
        body: Body::Withheld(body, shown.into()),
        ..put(site, &["jobs"], Some(&current.job.key.namespace), Value::Null)
    }
}

pub fn evaluate(site: &SiteId, job: &Key, replaces_failed: bool) -> Write {
    on_job(site, job, "evaluate", json!({"JobID": job.name, "EvalOptions": {"ForceReschedule": replaces_failed}}))
}

/// `None` cancels a drain, and makes the node eligible again.
pub fn drain(site: &SiteId, node: &str, deadline: Option<Duration>) -> Write {
    let spec = deadline.map(|deadline| json!({"Deadline": u64::try_from(deadline.as_nanos()).unwrap_or(0)}));
    let body = json!({"DrainSpec": spec, "MarkEligible": deadline.is_none(), "Meta": {"message": UNSIGNED}});
    Write { signed_in: Some(SignatureField::Body("/Meta/message")), ..put(site, &["node", node, "drain"], None, body) }
}

pub fn with_id(mut write: Write, id: &Text) -> Write {
    write.query.push(("id", id.clone()));
    write
}
