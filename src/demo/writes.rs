//! The changes that repair the demo's incidents.

use super::json;
use crate::demo::prelude::*;

pub fn apply(region: &mut Region, path: &[&str], body: &Value) -> Response {
    let allocation = region.allocations.iter().position(|each| path.contains(&each.id.as_str()));
    let node = region.nodes.iter().position(|each| path.contains(&each.id.as_str()));
    match (path, allocation, node) {
        (["job", id, "scale"], ..) => {
            scale(region, id, body["Count"].as_u64().and_then(|count| count.try_into().ok()).unwrap_or(0));
        }
        (["job", id, "plan"], ..) => {
            let running =
                region.allocations.iter().filter(|each| each.job.id == *id && each.status == "running").count();
            return Json(json!({"Annotations": {"DesiredTGUpdates": {"app": {"InPlaceUpdate": running}}}}))
                .into_response();
        }
        (["client", "allocation", _, "restart"], Some(position), _) => region.restart(position, now(), true),
        (["allocation", _, "stop"], Some(position), _) => region.replace(position, "complete"),
        (["node", _, "drain"], _, Some(position)) => {
            region.change_node(position, "Node drain complete", Some("complete"), |node| node.eligible = false);
        }
        (["node", _, "eligibility"], _, Some(position)) => {
            region.change_node(position, "Node eligibility changed", None, |node| {
                node.eligible = body["Eligibility"] == "eligible";
            });
        }
        _ => return refusal(StatusCode::NOT_IMPLEMENTED, "the demo cluster does not act this out"),
    }
    Json(json!({})).into_response()
}

fn scale(region: &mut Region, id: &str, count: usize) {
    let Some(job) = region.jobs.iter_mut().find(|job| job.id == id) else { return };
    let before = std::mem::replace(&mut job.count, count.min(100));
    job.scaled_from.push((job.submitted, before));
    (job.version, job.submitted) = (job.version + 1, now());
    let job = job.clone();
    region.publish("JobRegistered", "Job", &json::job(&job));
    for position in 0..region.allocations.len() {
        if region.allocations[position].job.id == id && region.allocations[position].status == "running" {
            region.update(position, "PlanResult", |allocation| {
                (allocation.job, allocation.registered) = (job.clone(), allocation.number < job.count);
                allocation.status = if allocation.registered { "running" } else { "complete" };
            });
        }
    }
    for number in before..job.count {
        region.place(&job, number, now());
    }
}
