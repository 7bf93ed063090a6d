//! `task-restart-loop`

use crate::diagnosis::jobs::restart_loops::{Loop, restart_loops};
use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("task-restart-loop"),
    meaning: "A task has crashed three or more times in ten minutes, counted across reschedules.",
    why: "It exits, fails to start, or is restarted by its health check, and Nomad tries again with growing delays. \
              A new version, a dependency that is down and too little memory are the usual reasons.",
    advice: "Read the task's stderr. If a deployment began it, revert the job. If it is out of memory, raise its \
             limit.",
    quiet: "Restarts that a person, a signal or a template asked for, and old ones: Nomad's own count is a lifetime \
                total. Exit code 137 is called out of memory only if the driver says so. It clears three minutes after the \
                last crash, or once a replacement on another node has outlasted three of the usual gaps between crashes.",
    grace: seconds(60),
    needs: &[Source::Jobs, Source::Allocations],
    check: Check::Job(check),
    suggestions: &[Remedy::Revert, Remedy::FailDeployment],
    investigates: Investigates::Tasks,
    breaks: &[Edge::Runs],
    ..Rule::DEFAULTS
};

fn check(cx: &Context, job: &Key, verdict: &mut Verdict) {
    await_troubled(cx, job, verdict);
    let loops = restart_loops(cx, job);
    let latest = loops.iter().map(|each| each.last_crash);
    let Some((worst, crash)) = latest.max_by_key(|(_, crash)| (crash.out_of_memory, crash.at)) else { return };
    verdict.ask_again_at(cx.now + seconds(10));
    let is_looping = |allocation: &Allocation| loops.iter().any(|each| each.allocation.id == allocation.id);
    let allocations = cx.site.workload.of_job(job);
    let stable = allocations.filter(|each| each.group == worst.group && each.is_live() && !is_looping(each)).count();
    let is_service = active_job(cx, job).is_some_and(|job| job.kind == JobType::Service);
    let reason = if crash.out_of_memory { "out of memory" } else { &crash.message };
    let line = |Loop { allocation: newest, last_crash: (crashed, own), .. }: &Loop| {
        let replaced = (newest.id != crashed.id)
            .then(|| format!("; its replacement {} on {} has not crashed so far", newest.id.short(), newest.node_name));
        let (at, replaced) = (own.at.clock_seen_from(cx.now), replaced.unwrap_or_default());
        let other = if own.message == crash.message { String::new() } else { format!(": {}", own.message) };
        format!("{} crashed last at {at}Z{other}{replaced}", described(crashed))
    };
    let task = worst.tasks().iter().find(|task| task.events.iter().any(|event| std::ptr::eq(event, crash)));
    let task = task.map(|task| format!(" {}", quoted(&task.name)));
    let since = loops.iter().map(|each| each.since).min();
    let next = if crash.out_of_memory {
        "Raise the task's memory, or find out why it needs more."
    } else {
        "Read its stderr."
    };
    let signal = Signal {
        subject: ObjectRef::job(job),
        severity: if stable == 0 && is_service { Severity::Critical } else { Severity::Warning },
        summary: format!("{job} keeps crashing in {}: {reason}", counted(loops.len(), "allocation")),
        problem: reason.into(),
        evidence: loops.iter().take(8).map(line).collect(),
        impact: format!("{job}.{} has {}.", worst.group, counted(stable, "stable instance")),
        next: next.into(),
        command: format!("{}{}", allocation_command(cx.site, "alloc logs -stderr", worst), task.unwrap_or_default()),
        related: loops.iter().map(|each| ObjectRef::Allocation(each.allocation.id.clone())).collect(),
        ..Signal::default()
    };
    let template = crash.message.starts_with("Template failed").then(|| cx.link(Edge::Renders, ObjectRef::job(job)));
    let is_in_use = |name| cx.site.workload.group_of(worst).is_some_and(|group| group.drivers.contains(name));
    let driver = crate::diagnosis::jobs::tasks::ready_node(cx, worst)
        .filter(|node| node.drivers.iter().any(|driver| !driver.healthy && is_in_use(&driver.name)))
        .map(|node| cx.link(Edge::HostedBy, ObjectRef::node(node)).by_timing());
    verdict.flag(Signal { since, links: template.into_iter().chain(driver).collect(), ..signal });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;
    use crate::testing::TestCluster;

    fn crashing(times: usize, message: &str) -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 3);
        (0..times).for_each(|_| _ = cluster.crash(0, message).pass(20));
        cluster
    }

    #[test]
    fn a_loop_fires_names_memory_only_on_the_drivers_word_and_ends() {
        let mut cluster = crashing(5, "Exit Code: 137");
        assert_eq!(
            cluster.only(RULE.id).summary(),
            "shop keeps crashing in 1 allocation: Exit Code: 137; killed from outside, perhaps at its memory limit"
        );
        assert!(
            cluster
                .crash(0, "Exit Code: 137, OOM Killed")
                .pass(1)
                .only(RULE.id)
                .signal
                .summary
                .ends_with("out of memory")
        );
        assert!(cluster.pass(200).open(RULE.id).is_empty());
    }

    #[test]
    fn a_replacement_is_not_blamed_and_on_another_node_soon_ends_the_loop() {
        for (node, is_over) in [(1, true), (0, false)] {
            let mut cluster = crashing(5, "Exit Code: 1");
            let signal = cluster.replace(0, node).pass(2).only(RULE.id).signal;
            assert!(signal.evidence[0].starts_with("shop.app[0] (00000000) on node-0 crashed last"), "{signal:?}");
            assert!(signal.evidence[0].ends_with(&format!("00000003 on node-{node} has not crashed so far")));
            assert!(signal.command.contains("00000000-"), "{signal:?}");
            assert_eq!(cluster.pass(70).open(RULE.id).is_empty(), is_over);
        }
    }

    #[test]
    fn an_old_loop_is_confirmed_at_the_first_read() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        for _ in 0..50 {
            cluster.now = cluster.now + seconds(3);
            cluster.crash(0, "Exit Code: 1");
        }
        assert_eq!(cluster.pass(1).only(RULE.id).signal.severity, Severity::Critical);
    }

    #[test]
    fn asked_for_restarts_and_a_lifetime_total_are_no_loop() {
        let mut cluster = crashing(1, "Exit Code: 1");
        cluster.task(0).restarts = 400;
        for _ in 0..6 {
            cluster
                .task_events(
                    1,
                    &["Started", "Restart Signaled: User requested", "Terminated: Exit Code: 130", "Restarting"],
                )
                .pass(10);
        }
        assert!(cluster.open(RULE.id).is_empty());
    }

    #[test]
    fn rare_crashes_and_failed_change_scripts_are_no_loop() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
        for _ in 0..3 {
            cluster.now = cluster.now + seconds(86_400);
            cluster.crash(0, "Exit Code: 1");
        }
        cluster.task(0).state = "pending".into();
        assert!(cluster.task_events(1, &["Task hook failed"; 4]).pass(5).open(RULE.id).is_empty());
    }
}
