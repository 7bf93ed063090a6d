//! Where the failing allocations run as a candidate: one node, or what several share.

use super::failing_group::FailingGroup;
use super::inquiry::{Inquiry, start_with};
use super::weighing::Reached;
use crate::client::resources::host_stats::NodeHostStats;
use crate::diagnosis::jobs::failures::{FailureMode, TaskFailure};
use crate::diagnosis::jobs::runs::reported_as;
use crate::diagnosis::jobs::tasks::described;
use crate::diagnosis::nodes::differences::distinguishing;
use crate::diagnosis::nodes::hosts::{SHORTLY, disk_fault, memory_fault, recent_changes, usage};
use crate::diagnosis::prelude::*;

fn nodes_of<'a>(inquiry: &Inquiry<'a>, allocations: impl Iterator<Item = &'a Allocation>) -> Vec<&'a Node> {
    let nodes = allocations.filter_map(|each| inquiry.cx.site.workload.nodes.get(&each.node));
    nodes.map(|node| ((&node.name, &node.id), &**node)).collect::<BTreeMap<_, _>>().into_values().collect()
}

pub fn weigh<'a>(inquiry: &mut Inquiry<'a>, group: &FailingGroup<'a>) {
    let (cx, leading) = (inquiry.cx, group.leading.allocation);
    let Some(node) = cx.site.workload.nodes.get(&leading.node) else { return };
    // One that has had as long to start as the leading one fails as much as that does.
    let is_as_old = |other: &Allocation| other.is_wanted() && other.created <= leading.created + seconds(5);
    let counts = |failure: &&TaskFailure| {
        failure.is_lasting
            || failure.allocation.id == leading.id
            || (is_as_old(failure.allocation) && matches!(failure.mode, FailureMode::Check(..)))
    };
    let lasting = || group.failures.iter().filter(counts);
    let failing = nodes_of(inquiry, lasting().map(|failure| failure.allocation));
    let good = nodes_of(inquiry, group.well.iter().copied().filter(|well| well.job_version == leading.job_version));
    inquiry.found.evidence.extend(circumstances(inquiry, group).map(Evidence::from));
    let (errors, instead) = (inquiry.errors.clone(), |allocation: &Allocation| allocation.node_name.clone());
    let weigh = |cause, touches| {
        Reached { cause, edge: Edge::HostedBy, began: None, touches, instead: &instead }.weigh(group, &errors)
    };
    let is_there = |allocation: &Allocation| allocation.node == node.id;
    let is_its_driver = |driver: &Driver| {
        let is_named = errors.iter().any(|error| error.to_lowercase().contains(&*driver.name));
        !driver.healthy && is_named && group.group.is_some_and(|group| group.drivers.contains(&driver.name))
    };
    let findings = inquiry.along(&cx.link(Edge::HostedBy, ObjectRef::node(node)));
    for finding in &findings {
        let mut candidate = weigh(Cause::Finding(finding.id.clone()), &is_there);
        if finding.signal.related.contains(&ObjectRef::Job(reported_as(&cx, &group.job)))
            || node.drivers.iter().any(is_its_driver)
        {
            // Other nodes may be broken in the same way, and each has its own finding.
            candidate.contrast.take_if(|fact| fact.weight() < 0);
            candidate.mechanism = Some(Fact::Stated);
        }
        let evidence = vec![format!("it runs on {}, which has {}", node.name, finding.rule)];
        inquiry.add(Candidate { evidence, advice: Some(start_with(&node.name, finding)), ..candidate });
    }
    let others = listed(good.iter().map(|node| &node.name), 3);
    if !good.is_empty() && failing.iter().all(|sick| good.iter().all(|other| other.id != sick.id)) {
        let shared = distinguishing(&failing, &good);
        let names = listed(failing.iter().map(|node| &node.name), 3);
        let mut evidence = vec![format!("it fails on {names}, and the same version runs well on {others}")];
        if failing.len() > 1 && !shared.is_empty() {
            let is_alike = |allocation: &Allocation| failing.iter().any(|node| node.id == allocation.node);
            let mut candidate = weigh(Cause::Nodes(listed(shared.iter().map(|each| &each.words), 3).into()), &is_alike);
            if shared.iter().all(|each| !each.is_significant) {
                candidate.contrast = Some(Fact::DiffersFrom(others.as_str().into()));
            }
            evidence.push(format!("unlike those, they have {}", listed(shared, 4)));
            return inquiry.add(Candidate { evidence, ..candidate });
        }
        evidence.extend((!shared.is_empty()).then(|| format!("unlike those, {names} has {}", listed(shared, 4))));
        if failing.len() > 1 {
            inquiry.found.evidence.extend(evidence.into_iter().map(Evidence::from));
        } else if findings.is_empty() {
            let next = format!("Look on {} for what the error names, and compare with {others}.", node.name);
            let advice = Some(Advice::new(next, allocation_command(cx.site, "alloc status", leading)));
            // One instance may fail for a reason of its own, wherever it runs.
            let contrast = Some(Fact::DiffersFrom(others.as_str().into()));
            inquiry.add(Candidate {
                contrast,
                evidence,
                advice,
                ..weigh(Cause::Node(node.id.clone(), node.name.clone(), None), &is_there)
            });
        }
    } else if failing.len() > 2 {
        return inquiry.rule_out(format!("no single node: it fails on {}", counted(failing.len(), "node")));
    }
    // In a storm the leading allocation changes with each crash, and so would the node that is read.
    if group.leading.is_lasting || !inquiry.is_storm() {
        host(inquiry, group, node);
    }
}

fn host(inquiry: &mut Inquiry<'_>, failing: &FailingGroup, node: &Node) {
    let cx = inquiry.cx;
    let what = format!("the disk and memory of {}", node.name);
    let stats = inquiry.read::<NodeHostStats>(cx.site, node.id.clone(), cx.now, &what);
    inquiry
        .found
        .evidence
        .extend(recent_changes(&cx, node, stats, *failing.began.end() - SHORTLY).into_iter().map(Evidence::from));
    if let Some(fault) = stats.and_then(|stats| disk_fault(stats).or_else(|| memory_fault(stats))) {
        return inquiry.note(format!("on {}, {fault}", node.name));
    }
    if let Some(stats) = stats {
        inquiry.rule_out(format!("{} itself running out of disk or memory: {}", node.name, usage(stats)));
    }
}

/// Who holds the ports of a task that cannot bind one, and whom a task runs as that is denied something.
fn circumstances(inquiry: &Inquiry, failing: &FailingGroup) -> Option<String> {
    let allocation = failing.leading.allocation;
    let says = |class| inquiry.errors.iter().any(|error| ErrorClass::of(error) == class);
    if says(ErrorClass::Denied) {
        let users = failing.group.map(|group| &group.users).filter(|users| !users.is_empty())?;
        return Some(format!("its tasks run as {}", listed(users, 3)));
    }
    let ports = Some(allocation.ports()).filter(|ports| says(ErrorClass::AddressInUse) && !ports.is_empty())?;
    let allocations = inquiry.cx.site.workload.on_node(&allocation.node);
    let mut others = allocations.filter(|each| each.id != allocation.id && !each.is_terminal());
    let holder = others.find(|each| {
        each.ports().iter().any(|theirs| ports.iter().any(|own| (&own.host, own.value) == (&theirs.host, theirs.value)))
    });
    let given = listed(ports.iter().map(|port| endpoint(&port.host, port.value)), 3);
    Some(match holder {
        Some(other) => format!("it was given {given}, which {} has too", described(other)),
        None => format!(
            "it was given {given}, which no other allocation has; a process outside Nomad holds it, or the task binds another port"
        ),
    })
}
