//! `deployment-stuck`

use crate::diagnosis::jobs::restart_loops::restart_loops;
use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("deployment-stuck"),
    meaning: "A deployment has failed and left the job on its version, is past its deadline, or has placed nothing \
              for ten minutes.",
    why: "The new allocations crash, fail their checks or find no room. The job then stays half rolled out, and \
              Nomad replaces none of the new allocations that fail.",
    advice: "Fix what keeps the allocations from turning healthy and submit the job again, or revert it.",
    quiet: "Healthy canaries that await promotion, paused deployments, and those that were reverted. One that \
            failed by itself while its job runs in full on its version is only info.",
    grace: seconds(10),
    needs: &[Source::Jobs, Source::Allocations, Source::Deployments],
    check: Check::Job(check),
    suggestions: &[Remedy::Revert, Remedy::FailDeployment],
    investigates: Investigates::Tasks,
    ..Rule::DEFAULTS
};

const NOTHING_PLACED: Duration = seconds(590);
/// Nomad takes a moment to fail a deployment that is overdue.
const PAST_DEADLINE: Duration = seconds(50);

/// With the job still on its version.
fn has_failed(deployment: &Deployment, version: u64) -> bool {
    deployment.status == DeploymentStatus::Failed && deployment.job_version == version
}

/// Nomad collects a failed deployment after an hour, and the next evaluation then deploys its version anew.
fn check_collected(cx: &Context, key: &Key, verdict: &mut Verdict) {
    let workload = &cx.site.workload;
    let Some(spec) = workload.current_spec(key).filter(|spec| spec.job.kind == JobType::Service && !spec.stable) else {
        return;
    };
    let is_older = |each: &&Arc<Allocation>| each.is_live() && each.job_version.is_some_and(|own| own < spec.version);
    let old = workload.of_job(key).filter(is_older).count();
    let is_scheduling = workload.evaluations.of_job(key).iter().any(|each| !each.is_finished());
    if old == 0 || is_scheduling || active_job(cx, key).is_none() {
        return;
    }
    if cx.now < spec.job.submitted + NOTHING_PLACED {
        return verdict.ask_again_at(spec.job.submitted + NOTHING_PLACED);
    }
    let signal = Signal {
        subject: ObjectRef::job(key),
        severity: Severity::Warning,
        summary: format!("version {} of {key} was never rolled out, and has no deployment any more", spec.version),
        evidence: vec![format!("{old} of its allocations still run an older version")],
        impact: format!("Any replacement may get version {}.", spec.version),
        next: "Revert to the version that runs, or submit the job again.".into(),
        command: cx.job_command("job history", key),
        ..Signal::default()
    };
    let second_reads = vec![(cx.site.id.clone(), Query::JobAllocations(key.clone()))];
    verdict.flag(Signal { since: Some(spec.job.submitted), second_reads, ..signal });
}

fn check(cx: &Context, key: &Key, verdict: &mut Verdict) {
    let workload = &cx.site.workload;
    let version = workload.current_spec(key).map(|spec| spec.version);
    let Some(deployment) = workload.latest_deployment(key).filter(|each| Some(each.job_version) >= version) else {
        return check_collected(cx, key, verdict);
    };
    if !matches!(deployment.status, DeploymentStatus::Running | DeploymentStatus::Failed) {
        return;
    }
    let Some(job) = active_job(cx, key) else { return };
    let Some(spec) = crate::diagnosis::placement::scheduling::spec(cx, job, verdict) else { return };
    let Deployment { job_version, desired, placed, healthy, unhealthy, progress_by, .. } = **deployment;
    let failed = has_failed(deployment, spec.version);
    let by_hand = failed && !deployment.description.starts_with("Failed due to");
    let (state, since, extra_grace) = match progress_by {
        _ if by_hand => ("was failed by hand", spec.job.submitted, Duration::ZERO),
        _ if failed => {
            ("has failed", progress_by.filter(|at| *at <= cx.now).unwrap_or(spec.job.submitted), Duration::ZERO)
        }
        _ if !deployment.is_active() || workload.is_ready_for_promotion(deployment) => return,
        Some(at) if cx.now < at => return verdict.ask_again_at(at),
        Some(at) => ("is past its deadline", at, PAST_DEADLINE),
        None if placed == 0 && verdict.has_lasted(spec.job.submitted, cx.now) => {
            ("has placed nothing", spec.job.submitted, NOTHING_PLACED)
        }
        None => return,
    };
    let is_new = |each: &&Arc<Allocation>| each.job_version == Some(job_version);
    let (new, old): (Vec<_>, Vec<_>) = workload.of_job(key).filter(|each| each.is_live()).partition(is_new);
    let is_whole = old.is_empty() && new.len() as u64 >= desired && restart_loops(cx, key).is_empty();
    let signal = Signal {
        subject: ObjectRef::job(key),
        severity: if failed && is_whole && !by_hand { Severity::Info } else { Severity::Warning },
        summary: format!(
            "the deployment of {key} version {job_version} {state}: {healthy} of {desired} new allocations became healthy"
        ),
        evidence: vec![format!("{}: {placed} placed, {unhealthy} unhealthy", deployment.description)],
        impact: format!(
            "{} run the new version, and {} an older one. Any replacement may get the new one.",
            new.len(),
            old.len()
        ),
        next: if placed == 0 && !by_hand {
            "Find out why nothing is placed."
        } else if job_version == 0 {
            "Fix the job and submit it again."
        } else {
            "Fix the new version and submit it again, or revert."
        }
        .into(),
        command: command(cx.site, "deployment status", Some(&key.namespace), Some(&deployment.id)),
        related: vec![ObjectRef::Deployment(deployment.id.clone())],
        ..Signal::default()
    };
    let links = std::iter::once(cx.link(Edge::Runs, ObjectRef::job(key))).chain(links_to_scheduler(cx, key)).collect();
    verdict.flag(Signal { since: Some(since), extra_grace, links, ..signal });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;
    use crate::testing::{START, TestCluster};

    fn deploying(change: fn(&mut Deployment)) -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 3);
        let (job, progress_by) = (cluster.specs[0].job.key.clone(), Some(START + seconds(30)));
        let mut deployment = Deployment {
            id: "d".into(),
            job,
            status: "running".into(),
            progress_by,
            desired: 3,
            placed: 3,
            ..Deployment::default()
        };
        change(&mut deployment);
        cluster.deployments.push(deployment);
        cluster
    }

    #[test]
    fn one_bad_deploy_is_one_incident() {
        let mut cluster = deploying(|each| {
            (each.status, each.description) = ("failed".into(), "Failed due to progress deadline".into());
        });
        for _ in 0..4 {
            (0..3).for_each(|number| _ = cluster.crash(number, "Exit Code: 137, OOM Killed"));
            cluster.pass(25);
        }
        let incident: Vec<_> = cluster.ranked().iter().map(|each| (each.depth, each.finding.rule)).collect();
        assert_eq!(incident[0], (0, "task-restart-loop".into()));
        assert!(incident.contains(&(1, RULE.id)) && incident[1..].iter().all(|(depth, _)| *depth == 1), "{incident:?}");
    }

    #[test]
    fn a_deadline_fires_unless_a_person_is_to_act() {
        assert!(deploying(|_| {}).pass(95).only(RULE.id).signal.summary.contains("past its deadline"));
        assert!(
            deploying(|each| (each.progress_by, each.placed) = (None, 0))
                .pass(2)
                .only(RULE.id)
                .signal
                .summary
                .contains("placed nothing")
        );
        let traps: [fn(&mut Deployment); 2] = [
            |each| (each.awaits_promotion, each.canaries_healthy) = (true, true),
            |each| each.status = "paused".into(),
        ];
        assert_eq!(traps.map(|trap| deploying(trap).pass(95).open(RULE.id).len()), [0; 2]);
    }

    #[test]
    fn a_version_that_was_failed_by_hand_is_a_warning_even_once_its_deployment_is_collected() {
        let mut cluster = deploying(|each| {
            (each.status, each.description, each.job_version) =
                ("failed".into(), "Deployment marked as failed".into(), 1);
        });
        cluster.specs.push(cluster.specs[0].clone());
        cluster.respecify(|_| {}).specs[0].version = 1;
        let by_hand = cluster.pass(3).only(RULE.id).signal;
        assert!(by_hand.severity == Severity::Warning && by_hand.summary.contains("version 1 was failed by hand"));
        cluster.deployments.clear();
        assert!(cluster.pass(3).only(RULE.id).signal.summary.contains("version 1 of shop was never rolled out"));
        cluster.allocations.iter_mut().for_each(|each| each.job_version = Some(1));
        assert!(cluster.pass(3).open(RULE.id).is_empty());
    }
}
