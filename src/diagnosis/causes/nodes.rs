//! Whether the trouble lies with where the unwell allocations run.

use std::collections::BTreeMap;

use super::failing_group::FailingGroup;
use super::inquiry::Inquiry;
use crate::client::resources::host_stats::NodeHostStats;
use crate::cluster::{Advice, Allocation, ChainStep, Driver, Node, ObjectRef, counted, endpoint, listed};
use crate::diagnosis::context::allocation_command;
use crate::diagnosis::jobs::runs::reported_as;
use crate::diagnosis::jobs::tasks::described;
use crate::diagnosis::nodes::differences::distinguishing;
use crate::diagnosis::nodes::hosts::{SHORTLY, disk_fault, memory_fault, recent_changes, usage};
use crate::diagnosis::rules::{driver_unhealthy, node_failing};

/// Errors that a machine brings about, where the same program works on another.
const ERRORS_OF_A_HOST: [&str; 16] = [
    "permission denied",
    "not permitted",
    "no such file",
    "not found",
    "already in use",
    "connection refused",
    "no route to host",
    "network is unreachable",
    "no such host",
    "name resolution",
    "no space left",
    "read-only file system",
    "too many open files",
    "cannot allocate",
    "exec format error",
    "x509:",
];

fn nodes_of<'a>(inquiry: &Inquiry<'a>, allocations: impl Iterator<Item = &'a Allocation>) -> Vec<&'a Node> {
    let nodes = allocations.filter_map(|each| inquiry.cx.site.workload.nodes.get(&each.node));
    nodes.map(|node| ((&node.name, &node.id), &**node)).collect::<BTreeMap<_, _>>().into_values().collect()
}

pub fn investigate<'a>(inquiry: &mut Inquiry<'a>, suspect: &FailingGroup<'a>) {
    let (cx, leading) = (inquiry.cx, suspect.leading.allocation);
    let Some(node) = cx.site.workload.nodes.get(&leading.node) else { return };
    let lasting = || suspect.failures.iter().filter(|each| each.is_lasting || each.allocation.id == leading.id);
    let failing = nodes_of(inquiry, lasting().map(|each| each.allocation));
    let good = nodes_of(inquiry, suspect.well.iter().copied().filter(|each| each.job_version == leading.job_version));

    let said = inquiry.what_it_says(suspect);
    inquiry.found.evidence.extend(circumstances(inquiry, suspect, &said));
    let job = ObjectRef::Job(reported_as(&cx, &suspect.job));
    let finding = inquiry.open(node_failing::RULE.id, &ObjectRef::node(node));
    if let Some(finding) = finding.filter(|finding| finding.signal.related.contains(&job)) {
        inquiry.link(finding, good.is_empty());
        return inquiry.start_with(&node.name, finding);
    }
    let is_its_driver = |driver: &Driver| {
        !driver.healthy
            && said.contains(&*driver.name)
            && suspect.group.is_some_and(|group| group.drivers.contains(&driver.name))
    };
    if let Some(finding) = inquiry
        .open(driver_unhealthy::RULE.id, &ObjectRef::node(node))
        .filter(|_| node.drivers.iter().any(is_its_driver))
    {
        inquiry.link(finding, false);
        return inquiry.start_with(&node.name, finding);
    }
    let names = listed(failing.iter().map(|node| &node.name), 3);
    if !good.is_empty() && failing.iter().all(|sick| good.iter().all(|other| other.id != sick.id)) {
        let others = listed(good.iter().map(|node| &node.name), 3);
        let comparison = format!("it fails on {names}, and the same version runs well on {others}");
        let shared = distinguishing(&failing, &good);
        // One instance may fail for a reason of its own, wherever it runs.
        if lasting().count() > 1 && failing.len() > 1 && !shared.is_empty() {
            let name = listed(&shared, 3);
            let summary = format!("it fails only on nodes with {name}");
            let step = ChainStep {
                kind: "nodes",
                name,
                summary: summary.clone(),
                evidence: vec![comparison],
                likely: true,
                object: None,
            };
            return inquiry.set_origin(step, &summary);
        }
        if failing.len() == 1 && ERRORS_OF_A_HOST.iter().any(|words| said.contains(words)) {
            let unlike = (!shared.is_empty()).then(|| format!("unlike those, it has {}", listed(shared, 4)));
            let step = ChainStep {
                kind: "node",
                name: node.name.to_string(),
                summary: comparison,
                evidence: unlike.into_iter().collect(),
                likely: true,
                object: Some(ObjectRef::node(node)),
            };
            inquiry.set_origin(step, &format!("only on {}", node.name));
            inquiry.found.advice = Some(Advice {
                next: format!("Look on {} for what the error names, and compare with {others}.", node.name),
                command: allocation_command(cx.site, "alloc status", leading),
                repair: None,
            });
            return host(inquiry, suspect, node);
        }
        if lasting().count() > 1 || !shared.is_empty() {
            inquiry.found.evidence.push(comparison);
        } else {
            inquiry.rule_out(format!("the job as a whole: the same version runs well on {others}"));
        }
        inquiry
            .found
            .evidence
            .extend((!shared.is_empty()).then(|| format!("unlike those, {names} has {}", listed(shared, 4))));
    } else if failing.len() > 2 {
        return inquiry.rule_out(format!("no single node: it fails on {}", counted(failing.len(), "node")));
    }
    host(inquiry, suspect, node);
}

fn host(inquiry: &mut Inquiry<'_>, suspect: &FailingGroup, node: &Node) {
    let cx = inquiry.cx;
    let what = format!("the disk and memory of {}", node.name);
    let stats = inquiry.read::<NodeHostStats>(cx.site, node.id.clone(), cx.now, &what);
    inquiry.found.evidence.extend(recent_changes(&cx, node, stats, suspect.began_by - SHORTLY));
    if let Some(fault) = stats.and_then(|stats| disk_fault(stats).or_else(|| memory_fault(stats))) {
        return inquiry.found.evidence.push(format!("on {}, {fault}", node.name));
    }
    if let Some(stats) = stats {
        inquiry.rule_out(format!("a full disk or a lack of memory on {}: {}", node.name, usage(stats)));
    }
}

/// Who holds the ports of a task that cannot bind one, and whom a task runs as that is denied something.
fn circumstances(inquiry: &Inquiry, suspect: &FailingGroup, said: &str) -> Option<String> {
    let allocation = suspect.leading.allocation;
    if said.contains("permission denied") {
        let users = suspect.group.map(|group| &group.users).filter(|users| !users.is_empty())?;
        return Some(format!("its tasks run as {}", listed(users, 3)));
    }
    let ports = Some(allocation.ports()).filter(|ports| said.contains("already in use") && !ports.is_empty())?;
    let mut others = inquiry
        .cx
        .site
        .workload
        .on_node(&allocation.node)
        .filter(|each| each.id != allocation.id && !each.is_terminal());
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
