//! Whether the trouble lies with where the unwell allocations run.

use std::collections::BTreeMap;

use super::inquiry::Inquiry;
use super::suspect::Suspect;
use crate::analysis::differences::distinguishing;
use crate::analysis::hosts::{disk_fault, memory_fault, recent_changes, usage};
use crate::analysis::runs::reported_as;
use crate::analysis::troubles::is_well;
use crate::model::{Allocation, Node, ObjectRef, Step, counted, listed};
use crate::resources::host_stats::NodeHostStats;
use crate::rules::node_failing;

fn nodes_of<'a>(inquiry: &Inquiry<'a>, allocations: impl Iterator<Item = &'a Allocation>) -> Vec<&'a Node> {
    let nodes = allocations.filter_map(|each| inquiry.cx.site.workload.nodes.get(&each.node));
    nodes.map(|node| ((&node.name, &node.id), &**node)).collect::<BTreeMap<_, _>>().into_values().collect()
}

pub fn investigate<'a>(inquiry: &mut Inquiry<'a>, suspect: &Suspect<'a>) {
    let (cx, leading) = (inquiry.cx, suspect.leading.allocation);
    let Some(node) = cx.site.workload.nodes.get(&leading.node) else { return };
    let lasting = || suspect.troubles.iter().filter(|each| each.is_lasting || each.allocation.id == leading.id);
    let failing = nodes_of(inquiry, lasting().map(|each| each.allocation));
    let good = nodes_of(inquiry, suspect.well.iter().copied().filter(|each| each.job_version == leading.job_version));

    let job = ObjectRef::Job(reported_as(&cx, &suspect.job));
    let finding = inquiry.open(node_failing::RULE.id, &ObjectRef::node(node));
    if let Some(finding) = finding.filter(|finding| finding.diagnosis.related.contains(&job)) {
        return inquiry.link(finding, good.is_empty());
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
            let step = Step {
                kind: "nodes",
                name,
                summary: summary.clone(),
                evidence: vec![comparison],
                likely: true,
                object: None,
            };
            return inquiry.set_origin(step, &summary);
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

fn host(inquiry: &mut Inquiry<'_>, suspect: &Suspect, node: &Node) {
    let cx = inquiry.cx;
    let what = format!("the disk and memory of {}", node.name);
    let stats = inquiry.read::<NodeHostStats>(cx.site, node.id.clone(), cx.now, &what);
    inquiry.found.evidence.extend(recent_changes(&cx, node, stats));
    if let Some(fault) = stats.and_then(|stats| disk_fault(stats).or_else(|| memory_fault(stats))) {
        return inquiry.found.evidence.push(format!("on {}, {fault}", node.name));
    }
    let others = cx.site.workload.on_node(&node.id).filter(|each| each.is_wanted() && each.job != suspect.job);
    let well = others.filter(|each| is_well(&cx, each)).count();
    let neighbours = (well > 0).then(|| format!("{} of other jobs well there", counted(well, "allocation")));
    let facts: Vec<String> = stats.map(usage).into_iter().chain(neighbours).collect();
    if !facts.is_empty() {
        inquiry.rule_out(format!("a fault of {} as a whole: {}", node.name, facts.join("; ")));
    }
}
