//! Why a job cannot be placed: a job that took its room, a node that is out of service or has shrunk, or a version that asks for more.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::changes::blame;
use super::inquiry::Inquiry;
use crate::cluster::{
    Advice, Allocation, ChainStep, DesiredStatus, FINGERPRINTS, Group, JobVersion, Key, Node, ObjectRef, RuleId,
    Shortfall, Spec, Text, finding_id, listed, seconds,
};
use crate::diagnosis::context::Context;
use crate::diagnosis::jobs::runs::reported_as;
use crate::diagnosis::jobs::tasks::described;
use crate::diagnosis::nodes::hosts::{AN_HOUR, overcommitted, recent_changes};
use crate::diagnosis::placement::fit::{Fit, Obstacle, free};
use crate::diagnosis::placement::scheduling::shortfalls;
use crate::diagnosis::rules::{
    driver_unhealthy, fingerprint_missing, node_down, node_id_duplicate, node_left_ineligible, node_overcommitted,
};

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
    inquiry.found.evidence.extend(holders_of_room(&cx, &fit).into_iter().chain(holders_of_port(&cx, spec, shortfall)));
    let changed = fit.obstacles.values().flatten().flat_map(|node| recent_changes(&cx, node, None, cx.now - AN_HOUR));
    inquiry.found.evidence.extend(changed.take(2));
    link_to_preemption(inquiry, job, &group.name);
    if !inquiry.has_cause() {
        link_to_fingerprints(inquiry, shortfall);
    }
    if !inquiry.has_cause() {
        link_to_nodes(inquiry, &fit, group);
    }
    // Two machines under one id count as one node.
    let mut reached =
        cx.site.workload.nodes.iter().filter(|node| spec.reaches(node) && cx.site.renamings.contains_key(&node.id));
    let cloned = reached.find_map(|node| {
        inquiry.open_with_id(&finding_id(node_id_duplicate::RULE.id, &cx.site.id, &node_id_duplicate::names(&node.id)))
    });
    if let Some(finding) = cloned.filter(|_| !inquiry.has_cause()) {
        inquiry.link(finding, true);
    }
    if !inquiry.has_cause() {
        link_to_version(inquiry, spec);
    }
}

/// What fills the node that comes nearest to having room.
fn holders_of_room(cx: &Context, fit: &Fit) -> Option<String> {
    let full = fit.suitable().filter_map(|(obstacle, node)| {
        if let Obstacle::NoRoom(dimension) = obstacle { Some((*dimension, node)) } else { None }
    });
    let (dimension, node) =
        full.filter(|(_, node)| node.takes_work()).max_by_key(|(dimension, node)| free(cx, node, *dimension))?;
    let mut by_job: BTreeMap<Key, u64> = BTreeMap::new();
    for each in cx.site.workload.on_node(&node.id).filter(|each| each.is_wanted()) {
        let sum = by_job.entry(reported_as(cx, &each.job)).or_default();
        *sum = sum.saturating_add(each.reserved.map_or(0, |reserved| reserved.of(dimension)));
    }
    let mut largest: Vec<_> = by_job.into_iter().filter(|(_, size)| *size > 0).collect();
    largest.sort_by_key(|(_, size)| Reverse(*size));
    let holders = listed(largest.iter().map(|(job, size)| format!("{job} {size}")), 4);
    let left = free(cx, node, dimension).filter(|_| !largest.is_empty())?;
    Some(format!("{} has {left} {} free, and the rest is reserved by {holders}", node.name, dimension.unit()))
}

fn holders_of_port(cx: &Context, spec: &Spec, shortfall: &Shortfall) -> Option<String> {
    let named = shortfall.reasons.iter().find_map(|reason| reason.split_once("port collision ")?.1.split_once('='));
    let port: u16 = named?.1.split(|each: char| !each.is_ascii_digit()).next()?.parse().ok()?;
    let nodes = cx.site.workload.nodes.iter().filter(|node| spec.reaches(node));
    let there = nodes.flat_map(|node| cx.site.workload.on_node(&node.id)).filter(|each| !each.is_terminal());
    let holders: BTreeSet<&Key> =
        there.filter(|each| each.ports().iter().any(|own| own.value == port)).map(|each| &each.job).collect();
    Some(if holders.is_empty() {
        format!(
            "no allocation that the console sees has port {port}, so look for reserved_ports in the clients' configuration"
        )
    } else {
        format!("port {port} is held by {}", listed(holders, 4))
    })
}

fn link_to_preemption(inquiry: &mut Inquiry, job: &Key, group: &Text) {
    let (cx, workload) = (inquiry.cx, &inquiry.cx.site.workload);
    let evicted = workload.of_job(job).filter(|each| each.group == *group && each.desired == DesiredStatus::Evict);
    let is_replaced =
        |old: &Allocation| workload.of_job(job).any(|each| each.name == old.name && each.created > old.created);
    let found = evicted.filter(|each| !is_replaced(each)).find_map(|each| {
        let id = each.desired_description.strip_prefix("Preempted by alloc ID ")?;
        Some((each, workload.allocations.get(&id.into()).filter(|other| other.is_wanted())?))
    });
    let Some((own, other)) = found else { return };
    let step = ChainStep {
        kind: "job",
        name: other.job.name.to_string(),
        summary: format!("{} has a higher priority, and preempted it on {}", other.job, own.node_name),
        evidence: vec![format!("{} was placed there at {}Z", described(other), other.created.clock_seen_from(cx.now))],
        likely: false,
        object: Some(ObjectRef::job(&other.job)),
    };
    inquiry.set_origin(step, &format!("{} preempted it", other.job));
    inquiry.found.advice = Some(Advice {
        next: format!("Add capacity, or lower what {} asks for or its priority.", other.job),
        command: cx.job_command("job status", &other.job),
        repair: None,
    });
}

/// The scheduler says that it left nodes out for lack of an attribute, and some node should have had it.
fn link_to_fingerprints(inquiry: &mut Inquiry, shortfall: &Shortfall) {
    for (name, _) in
        FINGERPRINTS.iter().filter(|(_, attribute)| shortfall.reasons.iter().any(|reason| reason.contains(attribute)))
    {
        let mut findings = inquiry
            .cx
            .site
            .workload
            .nodes
            .iter()
            .filter(|node| node.detail.as_ref().is_some_and(|detail| detail.detected.iter().all(|own| own != name)))
            .filter_map(|node| inquiry.open(fingerprint_missing::RULE.id, &ObjectRef::node(node)));
        if let Some(finding) = findings.next() {
            inquiry.link(finding, false);
            return inquiry.start_with(finding.signal.names.node_name.as_deref().unwrap_or("that node"), finding);
        }
    }
}

/// One such node among many full ones is not why nothing fits, so they must be at least half of those that would do.
fn link_to_nodes<'a>(inquiry: &mut Inquiry<'a>, fit: &Fit<'a>, group: &Group) {
    let cx = inquiry.cx;
    let all = || fit.obstacles.iter().flat_map(|(obstacle, nodes)| nodes.iter().map(move |node| (obstacle, *node)));
    let has_shrunk = |(obstacle, node): &(&Obstacle, &Node)| matches!(obstacle, Obstacle::NoRoom(lacking) | Obstacle::TooSmall(lacking) if overcommitted(&cx, node).iter().any(|(each, ..)| each == lacking));
    let lost: Vec<_> = all().filter(|each| has_shrunk(each) || matches!(each.0, Obstacle::Unavailable(_))).collect();
    let rest = fit.others
        + fit.suitable().filter(|each| !has_shrunk(each) && !matches!(each.0, Obstacle::Unavailable(_))).count();
    let finding = |rules: &[RuleId], node| rules.iter().find_map(|rule| inquiry.open(*rule, &ObjectRef::node(node)));
    let Some((obstacle, node)) = lost.first().filter(|_| lost.len() >= rest && fit.others == 0) else {
        let mut without_driver = all().filter(|(obstacle, _)| matches!(obstacle, Obstacle::NoDriver(_)) && rest == 0);
        if let Some(finding) = without_driver.find_map(|(_, node)| finding(&[driver_unhealthy::RULE.id], node)) {
            inquiry.link(finding, false);
        }
        return;
    };
    let likely = rest > 0
        || group.constraints.iter().any(|each| each.operand != "distinct_hosts" && each.allows(node).is_none());
    let rules = [node_overcommitted::RULE.id, node_down::RULE.id, node_left_ineligible::RULE.id];
    if let Some(finding) = lost.iter().find_map(|(_, node)| finding(&rules, node)) {
        return inquiry.link(finding, likely);
    }
    // A drain is meant to move work away. What is wrong is that it finds no room elsewhere.
    let (Obstacle::Unavailable(state), false) = (obstacle, node.draining && rest > 0) else { return };
    let summary = format!("{} would fit it, but is {state}", node.name);
    let events = node.events().iter().rev().take(2).rev();
    let step = ChainStep {
        kind: "node",
        name: node.name.to_string(),
        summary: summary.clone(),
        evidence: events.map(|event| format!("{}Z {}", event.at.clock_seen_from(cx.now), event.message)).collect(),
        likely,
        object: Some(ObjectRef::node(node)),
    };
    inquiry.set_origin(step, &summary);
    inquiry.found.advice = Some(Advice {
        next: format!("Bring {} back into service, or add a node like it.", node.name),
        command: if *state == "ineligible" {
            cx.command("node eligibility -enable", Some(&node.id))
        } else {
            cx.command("node status", None)
        },
        repair: None,
    });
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
