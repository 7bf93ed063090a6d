//! `alloc-wont-stop`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("alloc-wont-stop"),
    meaning: "An allocation was told to stop, and still runs past its timeouts.",
    why: "Its client has not heard, or hangs in the driver or in an unmount. It keeps its ports and its share of the \
              node, and a replacement that waits for it does not start.",
    advice: "Check the client and its driver on that node. Restarting the client makes it try again.",
    quiet: "Poststop tasks, and nodes that are down or disconnected. The grace period is extended by the shutdown \
            delays and the kill timeout.",
    grace: seconds(60),
    needs: &[Source::Nodes, Source::Jobs, Source::Allocations],
    check: Check::Job(check),
    suggestions: &[Remedy::Signal],
    ..Rule::DEFAULTS
};

fn check(cx: &Context, job: &Key, verdict: &mut Verdict) {
    let workload = &cx.site.workload;
    for allocation in workload.of_job(job).filter(|each| {
        each.desired != DesiredStatus::Run && matches!(each.status, ClientStatus::Running | ClientStatus::Pending)
    }) {
        let Some(node) = ready_node(cx, allocation).filter(|_| verdict.has_lasted(allocation.modified, cx.now)) else {
            continue;
        };
        let query = Query::Allocation(allocation.id.clone());
        let Some(group) = workload.group_of(allocation).filter(|_| allocation.tasks.is_some()) else {
            verdict.unknown_about(&allocation.id, cx.site.why_unread(&query));
            verdict.queries.push((Priority::Urgent, query));
            continue;
        };
        if allocation
            .tasks()
            .iter()
            .any(|task| task.state == TaskStatus::Running && group.poststop.contains(&task.name))
        {
            continue;
        }
        let mut evidence = vec![format!(
            "{} is {}, and has not changed since {}Z",
            described(allocation),
            allocation.status,
            allocation.modified.clock_seen_from(cx.now)
        )];
        evidence.extend(allocation.desired_description.clone().non_empty().map(|why| format!("it is to stop: {why}")));
        evidence.extend(allocation.latest_event().map(|event| format!("its last event: {}", event.message)));
        let signal = Signal {
            subject: ObjectRef::allocation(allocation),
            severity: Severity::Warning,
            summary: format!("{} {} was told to stop, and has not", allocation.name, allocation.id.short()),
            evidence,
            impact: "It may still take traffic or hold locks, and it keeps its resources.".into(),
            next: format!("Check the client and its driver on {}.", node.name),
            command: allocation_command(cx.site, "alloc status", allocation),
            ..Signal::default()
        };
        let extra_grace = group.shutdown_delay.saturating_add(group.stopping_time);
        verdict.flag(Signal {
            since: Some(allocation.modified),
            extra_grace,
            second_reads: vec![(cx.site.id.clone(), query)],
            links: links_to_node(cx, node),
            ..signal
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::{Group, Provider};
    use crate::testing::TestCluster;

    fn stopping(change: impl FnOnce(&mut Group)) -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        (cluster.allocations[0].desired, cluster.allocations[0].modified) = ("stop".into(), cluster.now);
        cluster.respecify(change);
        cluster
    }

    #[test]
    fn it_fires_after_the_groups_own_timeouts() {
        let mut cluster = stopping(|group| group.stopping_time = seconds(100));
        assert!(cluster.pass(150).confirmed(RULE.id).is_empty());
        cluster.pass(15).only(RULE.id);
    }

    #[test]
    fn a_poststop_task_and_a_disconnected_node_are_no_alarm() {
        assert!(stopping(|group| group.poststop = vec!["main".into()]).pass(90).open(RULE.id).is_empty());
        let mut cluster = stopping(|_| {});
        cluster.nodes[0].status = "disconnected".into();
        assert!(cluster.pass(90).open(RULE.id).is_empty());
    }
}
