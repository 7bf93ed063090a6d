//! `job-under-replicated`

use super::{eval_failing, task_restart_loop};
use crate::cluster::{
    EvaluationStatus, Group, JobType, Key, ObjectRef, Query, RuleId, Severity, Signal, Source, listed, seconds,
};
use crate::diagnosis::context::Context;
use crate::diagnosis::jobs::tasks::{active_job, await_troubled};
use crate::diagnosis::placement::scheduling::{down_nodes, is_short};
use crate::diagnosis::rule::{Check, Investigates, NOMAD, Rule};
use crate::diagnosis::verdict::Verdict;

pub static RULE: Rule = Rule {
    id: RuleId::new("job-under-replicated"),
    meaning: "A service job has fewer allocations than its count, and no replacement is pending.",
    why: "Its allocations failed and it has used up its reschedule attempts, a failed deployment holds replacements \
              back, or an evaluation was lost.",
    advice: "Evaluate the job again; with -force-reschedule that also replaces failed allocations.",
    quiet: "A wait before a reschedule, deployments, batch, parent and stopped jobs, and any shortage that another \
                finding explains. Allocations are counted, since Nomad's summaries drift.",
    grace: seconds(120),
    providers: NOMAD,
    needs: &[Source::Nodes, Source::Jobs, Source::Allocations, Source::Evaluations, Source::Deployments],
    check: Check::Job(check),
    investigates: Investigates::Tasks,
    ..Rule::DEFAULTS
};

fn is_explained(cx: &Context, job: &Key, version: u64) -> bool {
    let workload = &cx.site.workload;
    workload.evaluations.of_job(job).iter().any(|each| {
        matches!(each.status, EvaluationStatus::Pending | EvaluationStatus::Blocked)
            && each.trigger != "max-plan-attempts"
    }) || workload
        .latest_deployment(job)
        .is_some_and(|each| each.is_active() || super::deployment_stuck::has_failed(each, version))
        || down_nodes(cx, job).next().is_some()
        || !task_restart_loop::loops(cx, job).is_empty()
        || !super::template_failing::failures(cx, job).is_empty()
}

fn check(cx: &Context, key: &Key, verdict: &mut Verdict) {
    let workload = &cx.site.workload;
    let Some(job) = active_job(cx, key).filter(|job| job.kind == JobType::Service && !job.is_parent) else { return };
    let Some(spec) = crate::diagnosis::placement::scheduling::spec(cx, job, verdict) else { return };
    let short: Vec<&Group> = spec.groups.iter().filter(|group| is_short(cx, key, group)).collect();
    if short.is_empty() {
        return;
    }
    await_troubled(cx, key, verdict);
    if workload.evaluations_are_cut {
        verdict.unknown(crate::diagnosis::placement::scheduling::CUT);
    }
    // An explanation may end with no change to the job.
    verdict.ask_again_at(cx.now + seconds(10));
    let ended =
        || workload.of_job(key).filter(|each| !each.is_wanted() && short.iter().any(|group| group.name == each.group));
    let last_ended = ended().max_by_key(|each| each.modified);
    let since = last_ended.map_or(job.submitted, |each| each.modified.max(job.submitted));
    if !verdict.unknowns.is_empty() || is_explained(cx, key, spec.version) || !verdict.has_lasted(since, cx.now) {
        return;
    }
    let counts: Vec<_> = short
        .iter()
        .map(|group| {
            format!("{key}.{} runs {} of {}", group.name, cx.site.workload.live_in(key, &group.name), group.count)
        })
        .collect();
    let mut evidence = vec!["no evaluation is pending or blocked, and no deployment is under way".to_owned()];
    evidence.extend(last_ended.map(|each| {
        format!(
            "{} ({}) is {} since {}Z",
            each.name,
            each.id.short(),
            each.status,
            each.modified.clock_seen_from(cx.now)
        )
    }));
    let signal = Signal {
        subject: ObjectRef::job(key),
        severity: if short.iter().any(|group| cx.site.workload.live_in(key, &group.name) == 0) {
            Severity::Critical
        } else {
            Severity::Warning
        },
        summary: format!("{}, and no replacement is pending", listed(&counts, 3)),
        evidence,
        impact: "It stays below its count until someone acts.".into(),
        next: "Evaluate the job again.".into(),
        command: cx.job_command("job eval -force-reschedule", key),
        related: last_ended.map(|each| ObjectRef::Allocation(each.id.clone())).into_iter().collect(),
        ..Signal::default()
    };
    let second_reads =
        [Query::Job(key.clone()), Query::JobAllocations(key.clone())].map(|query| (cx.site.id.clone(), query)).into();
    let causes = vec![cx.cause(eval_failing::RULE.id, &ObjectRef::job(key), false)];
    verdict.flag(Signal { since: Some(since), second_reads, causes, ..signal });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;
    use crate::testing::{START, TestCluster};

    fn short(change: fn(&mut TestCluster)) -> Vec<String> {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 3);
        cluster.allocations[2].status = "failed".into();
        change(&mut cluster);
        cluster.pass(3).confirmed(RULE.id).into_iter().map(|each| each.signal.summary).collect()
    }

    #[test]
    fn an_old_shortage_is_confirmed_at_once_unless_something_explains_it() {
        assert_eq!(short(|_| {}), ["shop.app runs 2 of 3, and no replacement is pending"]);
        let traps: [fn(&mut TestCluster); 5] = [
            |cluster| cluster.evaluate("pending").not_before = Some(START + seconds(900)),
            |cluster| cluster.allocations[2].status = "pending".into(),
            |cluster| cluster.specs[0].job.kind = "batch".into(),
            |cluster| cluster.specs[0].job.stopped = true,
            |cluster| cluster.specs[0].job.is_parent = true,
        ];
        assert_eq!(traps.map(|trap| short(trap).len()), [0; 5]);
    }
}
