//! Why a job finds no place: a node that is gone or has shrunk, or a version that asks for more.

use std::collections::BTreeSet;
use std::time::Duration;

use super::changes::blame;
use super::inquiry::Inquiry;
use crate::analysis::fit::{Fit, Obstacle};
use crate::analysis::hosts::{overcommitted, recent_changes};
use crate::analysis::scheduling::shortfalls;
use crate::model::{JobVersion, Key, Node, ObjectRef, Spec, listed, seconds};
use crate::rules::{driver_unhealthy, node_down, node_overcommitted};

/// A version is blamed only for a blocked evaluation that followed it within this time.
const SOON_AFTER: Duration = seconds(120);
/// Parts of the names of the fields that decide where a group fits.
const PLACEMENT_FIELDS: [&str; 8] =
    ["Count", "Resources", "Constraints", "Datacenters", "NodePool", "Volumes", "Networks", "Driver"];

pub fn investigate(inquiry: &mut Inquiry, job: &Key) {
    let cx = inquiry.cx;
    let shortfalls = shortfalls(&cx, job);
    inquiry.found.is_explained = shortfalls.iter().any(|each| !each.reasons.is_empty());
    let Some(spec) = cx.site.workload.current_spec(job).filter(|spec| spec.job.parent.is_none()) else { return };
    let Some((shortfall, group)) = shortfalls.iter().find_map(|each| Some((each, spec.group(&each.group)?))) else {
        return;
    };
    let fit = Fit::of(&cx, spec, group);
    if fit.obstacles.is_empty() && fit.others == 0 {
        let places: BTreeSet<String> = cx
            .site
            .workload
            .nodes
            .iter()
            .map(|node| format!("{} (pool {})", node.datacenter, node.pool).replace(" (pool )", ""))
            .collect();
        let pool = Some(&spec.pool).filter(|pool| !pool.is_empty()).map(|pool| format!(" and the pool {pool}"));
        inquiry.found.evidence.push(format!(
            "it asks for the datacenters {}{}, and the nodes are in {}",
            listed(&spec.datacenters, 4),
            pool.unwrap_or_default(),
            if places.is_empty() { "none".into() } else { listed(places, 6) }
        ));
    } else if fit.others == 0 {
        let now = fit.reasons(&cx, group).into_iter().filter(|reason| !shortfall.reasons.contains(reason));
        inquiry.found.evidence.extend(now.take(3).map(|reason| format!("now: {reason}")));
    }
    let changed = fit.obstacles.values().flatten().flat_map(|node| recent_changes(&cx, node, None));
    inquiry.found.evidence.extend(changed.take(2));
    link_to_nodes(inquiry, &fit);
    if !inquiry.has_cause() {
        link_to_version(inquiry, spec);
    }
}

/// One broken node among many full ones is not why nothing fits, so at least half of them must be broken.
fn link_to_nodes<'a>(inquiry: &mut Inquiry<'a>, fit: &Fit<'a>) {
    let cx = inquiry.cx;
    let finding = |(obstacle, node): (&Obstacle, &Node)| {
        let rule = match obstacle {
            Obstacle::NoRoom(lacking) if overcommitted(&cx, node).iter().any(|(each, ..)| each == lacking) => {
                node_overcommitted::RULE.id
            }
            Obstacle::Unavailable(_) => node_down::RULE.id,
            _ => return None,
        };
        inquiry.open(rule, &ObjectRef::node(node))
    };
    let broken: Vec<_> = fit.suitable().filter_map(finding).collect();
    let suitable = fit.suitable().count() + fit.others;
    let mut without_driver = fit
        .obstacles
        .iter()
        .filter(|(obstacle, _)| matches!(obstacle, Obstacle::NoDriver(_)))
        .flat_map(|(_, nodes)| nodes);
    let driver = without_driver.find_map(|node| inquiry.open(driver_unhealthy::RULE.id, &ObjectRef::node(node)));
    match broken.first() {
        Some(first) if broken.len() * 2 >= suitable => inquiry.link(first, broken.len() < suitable),
        _ => driver.filter(|_| suitable == 0).into_iter().for_each(|finding| inquiry.link(finding, false)),
    }
}

fn link_to_version(inquiry: &mut Inquiry, spec: &Spec) {
    let (workload, job) = (&inquiry.cx.site.workload, &spec.job.key);
    let blocked =
        workload.evaluations.of_job(job).iter().filter(|each| each.is_blocked()).map(|each| each.created).min();
    if spec.version == 0 || blocked.is_none_or(|at| at.since(spec.job.submitted) > SOON_AFTER) {
        return;
    }
    let Some(history) = inquiry.history(job) else { return };
    let asks_for_other_nodes = |version: &&JobVersion| {
        let mut fields = version.changes.iter().flat_map(|changes| &changes.fields);
        fields.any(|change| change.field.split('.').any(|part| PLACEMENT_FIELDS.contains(&part)))
    };
    match history.iter().find(|each| each.number == spec.version).filter(asks_for_other_nodes) {
        Some(version) => blame(inquiry, spec, &[version], workload.last_stable_version(job), false),
        None => inquiry.rule_out(format!("version {}: it asks for the same as the one before", spec.version)),
    }
}
