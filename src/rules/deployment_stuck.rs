//! `deployment-stuck`

use std::sync::Arc;
use std::time::Duration;

use super::{eval_backlog, placement_blocked, task_restart_loop};
use crate::analysis::context::{Context, command};
use crate::analysis::rule::{Check, Investigates, NOMAD, Remedy, Rule};
use crate::analysis::tasks::active_job;
use crate::analysis::verdict::{Verdict, Violation};
use crate::model::{
    Allocation, Deployment, DeploymentStatus, Diagnosis, Key, ObjectRef, RuleId, Severity, Source, seconds,
};

pub static RULE: Rule = Rule {
    id: RuleId::new("deployment-stuck"),
    meaning: "A deployment has failed and left the job on its version, is past its deadline, or has placed nothing \
              for ten minutes.",
    why: "The new allocations crash, fail their checks or find no room. The job then stays half rolled out, and \
              Nomad replaces none of the new allocations that fail.",
    advice: "Fix what keeps the allocations from turning healthy and submit the job again, or revert it.",
    quiet: "Healthy canaries that await promotion, paused deployments, those that a person failed, and those that \
            reverted by themselves. A failed one whose job runs in full on its version is only info.",
    grace: seconds(60),
    providers: NOMAD,
    needs: &[Source::Jobs, Source::Allocations, Source::Deployments],
    check: Check::Job(check),
    suggestions: &[Remedy::Revert, Remedy::FailDeployment],
    investigates: Investigates::Tasks,
    ..Rule::DEFAULTS
};

const NOTHING_PLACED: Duration = seconds(540);

/// By itself, and with the job still on its version.
pub fn has_failed(deployment: &Deployment, version: u64) -> bool {
    deployment.status == DeploymentStatus::Failed
        && deployment.job_version == version
        && deployment.description.starts_with("Failed due to")
}

fn check(cx: &Context, key: &Key, verdict: &mut Verdict) {
    let workload = &cx.site.workload;
    let Some(deployment) = workload
        .latest_deployment(key)
        .filter(|each| matches!(each.status, DeploymentStatus::Running | DeploymentStatus::Failed))
    else {
        return;
    };
    let Some(job) = active_job(cx, key) else { return };
    let Some(spec) = crate::analysis::scheduling::spec(cx, job, verdict) else { return };
    let Deployment { job_version, desired, placed, healthy, unhealthy, progress_by, .. } = **deployment;
    let failed = has_failed(deployment, spec.version);
    let (state, since, extra_grace) = match progress_by {
        _ if failed => {
            ("has failed", progress_by.filter(|at| *at <= cx.now).unwrap_or(spec.job.submitted), Duration::ZERO)
        }
        _ if !deployment.is_active() || (deployment.awaits_promotion && deployment.canaries_healthy) => return,
        Some(at) if cx.now < at => return verdict.ask_again_at(at),
        Some(at) => ("is past its deadline", at, Duration::ZERO),
        None if placed == 0 && verdict.has_lasted(spec.job.submitted, cx.now) => {
            ("has placed nothing", spec.job.submitted, NOTHING_PLACED)
        }
        None => return,
    };
    let is_new = |each: &&Arc<Allocation>| each.job_version == Some(job_version);
    let (new, old): (Vec<_>, Vec<_>) = workload.of_job(key).filter(|each| each.is_live()).partition(is_new);
    let is_whole = old.is_empty() && new.len() as u64 >= desired && task_restart_loop::loops(cx, key).is_empty();
    let diagnosis = Diagnosis {
        subject: ObjectRef::job(key),
        severity: if failed && is_whole { Severity::Info } else { Severity::Warning },
        summary: format!(
            "the deployment of {key} version {job_version} {state}: {healthy} of {desired} new allocations became healthy"
        ),
        evidence: vec![format!("{}: {placed} placed, {unhealthy} unhealthy", deployment.description)],
        impact: format!("{} run the new version, and {} an older one.", new.len(), old.len()),
        next: if placed == 0 {
            "Find out why nothing is placed."
        } else if job_version == 0 {
            "Fix the job and submit it again."
        } else {
            "Fix the new version and submit it again, or revert."
        }
        .into(),
        command: command(cx.site, "deployment status", Some(&key.namespace), Some(&deployment.id)),
        related: vec![ObjectRef::Deployment(deployment.id.clone())],
        ..Diagnosis::default()
    };
    let own = [task_restart_loop::RULE.id, super::template_failing::RULE.id, placement_blocked::RULE.id]
        .map(|rule| cx.cause(rule, &ObjectRef::job(key), false));
    let causes = own.into_iter().chain([cx.cause(eval_backlog::RULE.id, &ObjectRef::Site, true)]).collect();
    verdict.flag(Violation { since: Some(since), extra_grace, causes, ..diagnosis.into() });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Provider;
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
        let incident: Vec<_> =
            cluster.observation().findings.iter().map(|each| (each.depth, each.finding.rule)).collect();
        assert_eq!(incident[0], (0, "task-restart-loop".into()));
        assert!(incident.contains(&(1, RULE.id)) && incident[1..].iter().all(|(depth, _)| *depth == 1), "{incident:?}");
    }

    #[test]
    fn a_deadline_fires_unless_a_person_is_to_act() {
        assert!(deploying(|_| {}).pass(95).only(RULE.id).diagnosis.summary.contains("past its deadline"));
        assert!(
            deploying(|each| (each.progress_by, each.placed) = (None, 0))
                .pass(2)
                .only(RULE.id)
                .diagnosis
                .summary
                .contains("placed nothing")
        );
        let traps: [fn(&mut Deployment); 3] = [
            |each| (each.awaits_promotion, each.canaries_healthy) = (true, true),
            |each| each.status = "paused".into(),
            |each| (each.status, each.description) = ("failed".into(), "Deployment marked as failed".into()),
        ];
        assert_eq!(traps.map(|trap| deploying(trap).pass(95).open(RULE.id).len()), [0; 3]);
    }
}
