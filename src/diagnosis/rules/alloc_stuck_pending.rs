//! `alloc-stuck-pending`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("alloc-stuck-pending"),
    meaning: "An allocation has not started its main tasks, and nothing has happened to it for minutes.",
    why: "Its client has not picked it up, or hangs in a step before the start: a volume, the network, a secret \
          or a prestart task.",
    advice: "Read its last event and its client's log. Rescheduling it tries another node.",
    quiet: "Downloads and prestart tasks, which get ten more minutes; the delay before a restart; the wait for a \
            predecessor to stop; nodes that are down; and a wait for a template, which is `template-failing`.",
    grace: seconds(180),
    needs: &[Source::Nodes, Source::Allocations],
    check: Check::Job(check),
    suggestions: &[Remedy::Reschedule],
    investigates: Investigates::Tasks,
    breaks: &[Edge::Runs],
    ..Rule::DEFAULTS
};

const SLOW_STEP: Duration = seconds(600);

/// `group-unhealthy` speaks for the other types of job.
fn is_idle_batch(cx: &Context, job: &Key) -> bool {
    let workload = &cx.site.workload;
    let works = |each: &Allocation| each.is_live() && !has_never_started(cx, each);
    workload.jobs.get(job).is_some_and(|job| job.kind.is_batch()) && !workload.of_job(job).any(|each| works(each))
}

fn check(cx: &Context, job: &Key, verdict: &mut Verdict) {
    let mut predecessors: Option<HashMap<&Text, &Allocation>> = None;
    let workload = &cx.site.workload;
    let may_wait = |each: &Allocation| {
        let has_prestart =
            || workload.group_of(each).is_some_and(|group| group.lifecycle_tasks.len() > group.poststop.len());
        each.status == ClientStatus::Pending
            || (each.is_running() && has_prestart() && (each.tasks.is_none() || has_never_started(cx, each)))
    };
    for allocation in workload.of_job(job).filter(|each| each.desired == DesiredStatus::Run && may_wait(each)) {
        let Some(node) = ready_node(cx, allocation) else { continue };
        if allocation.tasks.is_none() {
            verdict.await_tasks(cx.site, allocation);
            continue;
        }
        let tasks = allocation.tasks().iter();
        let is_explained = tasks
            .filter_map(|task| task.events.last())
            .any(|event| matches!(event.kind, TaskEventType::Restarting | TaskEventType::Template));
        let latest = allocation.latest_event();
        if has_never_started(cx, allocation) && is_idle_batch(cx, job) && verdict.has_lasted(allocation.created, cx.now)
        {
            verdict.blind_spot(BlindSpot::Starting, awaited(cx, allocation, UnhealthyReason::NotRunning(latest)));
        }
        let all =
            || cx.site.workload.of_job(job).filter_map(|each| Some((each.replacement.as_ref()?, &**each))).collect();
        let replaced = predecessors.get_or_insert_with(all).get(&allocation.id).copied();
        let since = latest
            .map_or(allocation.created, |event| event.at)
            .max(replaced.map(|each| each.modified).unwrap_or_default());
        let awaits_its_turn = replaced.is_some_and(|each| each.is_running() && ready_node(cx, each).is_some());
        if is_explained || allocation.is_paused() || awaits_its_turn || !verdict.has_lasted(since, cx.now) {
            continue;
        }
        let prestart = running_prestart(cx, allocation);
        let step = match (prestart, latest) {
            (Some(task), _) => format!("its prestart task {} does not end", task.name),
            (None, Some(event)) => event.message.to_string(),
            (None, None) => "its client has not picked it up".into(),
        };
        let signal = Signal {
            subject: ObjectRef::allocation(allocation),
            severity: Severity::Warning,
            summary: format!("{} {} does not start: {step}", allocation.name, allocation.id.short()),
            evidence: vec![format!(
                "{} is {}, with no progress since {}Z",
                described(allocation),
                allocation.status,
                since.clock_seen_from(cx.now)
            )],
            impact: format!("{job} is one instance short."),
            next: format!("Read the log of {}, or reschedule the allocation.", node.name),
            command: allocation_command(cx.site, "alloc status", allocation),
            ..Signal::default()
        };
        let second_reads = vec![(cx.site.id.clone(), Query::JobAllocations(job.clone()))];
        let extra_grace =
            if prestart.is_some() || latest.is_some_and(is_download) { SLOW_STEP } else { Duration::ZERO };
        verdict.flag(Signal {
            since: Some(since),
            extra_grace,
            second_reads,
            links: links_to_node(cx, node),
            is_cause: prestart.is_some(),
            ..signal
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;
    use crate::testing::TestCluster;

    #[test]
    fn only_a_wait_with_no_known_reason_fires() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 4);
        for (number, event) in
            ["Task Setup: Building Task Directory", "Driver: Downloading image", "Restarting", "Template: Missing: x"]
                .into_iter()
                .enumerate()
        {
            cluster.allocations[number].status = "pending".into();
            cluster.task_events(number, &[event]);
        }
        assert!(cluster.pass(5).open(RULE.id).is_empty());
        let summaries: Vec<_> =
            cluster.pass(200).confirmed(RULE.id).into_iter().map(|each| each.signal.summary).collect();
        assert_eq!(summaries, ["shop.app[0] 00000000 does not start: Building Task Directory"]);
        assert_eq!(cluster.pass(600).confirmed(RULE.id).len(), 2);
    }
}
