//! `system-job-missing`

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::{placement_blocked, task_restart_loop};
use crate::cluster::{
    Allocation, ClientStatus, EvaluationStatus, JobType, Key, Node, ObjectRef, Priority, Query, RuleId, Severity,
    Signal, Source, Text, Time, counted, listed, seconds,
};
use crate::diagnosis::context::Context;
use crate::diagnosis::jobs::tasks::active_job;
use crate::diagnosis::placement::scheduling::shortfalls;
use crate::diagnosis::rule::{Check, Investigates, NOMAD, Rule};
use crate::diagnosis::verdict::Verdict;

pub static RULE: Rule = Rule {
    id: RuleId::new("system-job-missing"),
    meaning: "A system job has no live allocation on a node where it should.",
    why: "Nomad never reschedules a system job's failed allocation, and does not queue one that found no room. The \
          node then runs without its log shipper, proxy or agent.",
    advice: "Free room on the node, or fix what made the task fail, and evaluate the job again.",
    quiet: "Nodes that are new, ineligible, or in another datacenter or pool. Constraints on a node's name, id, \
            class, datacenter or pool, and those that the servers add, are evaluated. With any other, only nodes that ran \
            this version count.",
    grace: seconds(120),
    providers: NOMAD,
    needs: &[Source::Nodes, Source::Jobs, Source::Allocations, Source::Evaluations, Source::Deployments],
    check: Check::Job(check),
    investigates: Investigates::Tasks,
    ..Rule::DEFAULTS
};

/// A change to a node does not name the jobs that belong on it.
const EVERY: Duration = seconds(15);

fn check(cx: &Context, key: &Key, verdict: &mut Verdict) {
    let workload = &cx.site.workload;
    let Some(job) = active_job(cx, key).filter(|job| job.kind == JobType::System) else { return };
    verdict.ask_again_at(cx.now + EVERY);
    let Some(spec) = crate::diagnosis::placement::scheduling::spec(cx, job, verdict) else { return };
    if workload.evaluations.of_job(key).iter().any(|each| each.status == EvaluationStatus::Pending)
        || workload.latest_deployment(key).is_some_and(|each| each.is_active())
    {
        return;
    }
    let mut placed: HashMap<(&Text, &Text), Vec<&Allocation>> = HashMap::new();
    for each in workload.of_job(key) {
        placed.entry((&each.group, &each.node)).or_default().push(each);
    }
    let mut lacking: BTreeMap<&Text, (&Node, Time)> = BTreeMap::new();
    for (group, node) in spec
        .groups
        .iter()
        .filter(|group| group.count > 0)
        .flat_map(|group| workload.nodes.iter().map(move |node| (group, node)))
    {
        let there = placed.get(&(&group.name, &node.id)).map_or(&[][..], Vec::as_slice);
        let failed_there =
            there.iter().any(|each| each.status == ClientStatus::Failed && each.job_version == Some(spec.version));
        if there.iter().any(|each| each.is_wanted()) || !spec.belongs_on(group, node, failed_there) {
            continue;
        }
        let changes = there.iter().map(|each| each.modified).chain(node.events().last().map(|event| event.at));
        let since = changes.fold(job.submitted, Time::max);
        if node.detail.is_none() {
            verdict.caveat(cx.site.why_unread(&Query::Node(node.id.clone())));
            verdict.queries.push((Priority::Urgent, Query::Node(node.id.clone())));
        } else if verdict.has_lasted(since, cx.now) {
            lacking.insert(&node.name, (node, since));
        }
    }
    if lacking.is_empty() {
        return;
    }
    let mut evidence = vec![format!("none of its allocations runs on {}", listed(lacking.keys(), 20))];
    evidence.extend(shortfalls(cx, key).iter().map(ToString::to_string));
    let signal = Signal {
        subject: ObjectRef::job(key),
        severity: Severity::Warning,
        summary: format!("{key} is missing on {}: {}", counted(lacking.len(), "node"), listed(lacking.keys(), 3)),
        evidence,
        impact: "The other jobs on those nodes run without it.".into(),
        next: "Make room there or fix the task, and evaluate the job.".into(),
        command: cx.job_command("job eval", key),
        related: lacking.values().take(50).map(|(node, _)| ObjectRef::Node(node.id.clone())).collect(),
        ..Signal::default()
    };
    let causes = [task_restart_loop::RULE.id, placement_blocked::RULE.id]
        .map(|rule| cx.cause(rule, &ObjectRef::job(key), false))
        .into();
    let second_reads = vec![(cx.site.id.clone(), Query::JobAllocations(key.clone()))];
    verdict.flag(Signal { since: lacking.values().map(|(_, since)| *since).min(), causes, second_reads, ..signal });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::{Constraint, Provider};
    use crate::testing::TestCluster;

    fn missing(change: fn(&mut TestCluster)) -> usize {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 4);
        cluster.specs[0].job.kind = "system".into();
        change(&mut cluster);
        cluster.pass(5).confirmed(RULE.id).len()
    }

    fn constrain(cluster: &mut TestCluster, target: &str, operand: &str, value: &str) {
        cluster.specs[0].groups[0].constraints.push(Constraint {
            target: target.into(),
            operand: operand.into(),
            value: value.into(),
        });
    }

    #[test]
    fn a_bare_node_fires_only_where_the_job_surely_belongs() {
        assert_eq!(missing(|_| {}), 1);
        assert_eq!(
            missing(|cluster| {
                constrain(cluster, "${meta.gpu}", "=", "yes");
                cluster.allocations[0].status = "failed".into();
            }),
            1
        );
        let traps: [fn(&mut TestCluster); 7] = [
            |cluster| constrain(cluster, "${node.unique.name}", "!=", "node-4"),
            |cluster| constrain(cluster, "${meta.gpu}", "=", "yes"),
            |cluster| cluster.specs[0].datacenters = vec!["eu-*".into()],
            |cluster| cluster.specs[0].pool = "gpu".into(),
            |cluster| cluster.specs[0].groups[0].drivers = vec!["qemu".into()],
            |cluster| cluster.nodes[4].eligible = false,
            |cluster| cluster.node_event(4, "Node registered"),
        ];
        assert_eq!(traps.map(missing), [0; 7]);
    }
}
