//! `template-failing`

use crate::diagnosis::jobs::tasks::slots;
use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("template-failing"),
    meaning: "A task waits for something that its template reads, or was killed by its template.",
    why: "A task does not start until every key, variable, secret and service in its templates exists and may be read. \
              Nomad waits for that for ever, and kills the task on an error.",
    advice: "Create what is missing, or give the task's identity the right to read it. Revert the job if the template \
                 itself is wrong.",
    quiet: "A short wait for something that starts at the same time, and old events of a task that has since started.",
    grace: seconds(60),
    needs: &[Source::Jobs, Source::Allocations],
    check: Check::Job(check),
    suggestions: &[Remedy::Revert, Remedy::FailDeployment],
    investigates: Investigates::Tasks,
    breaks: &[Edge::Runs, Edge::Renders],
    ..Rule::DEFAULTS
};

fn failure(task: &TaskState) -> Option<&TaskEvent> {
    // A restarted client renders again for a task that runs on, and says the same things meanwhile.
    let mut since_start = task
        .events
        .iter()
        .rev()
        .filter(|_| task.state != TaskStatus::Running)
        // No event says that the wait has ended, but the driver begins only after it has.
        .take_while(|event| {
            !matches!(event.kind, TaskEventType::Started | TaskEventType::Driver | TaskEventType::DriverFailure)
        });
    since_start.find(|event| event.is_held_by_template())
}

/// The allocations that are held up now, each with the event that says why.
fn failures<'a>(cx: &Context<'a>, job: &Key) -> Vec<(&'a Allocation, &'a TaskEvent)> {
    let has_any = cx.site.workload.of_job(job).flat_map(|each| each.tasks()).any(|task| failure(task).is_some());
    let Some(job) = active_job(cx, job).filter(|_| has_any) else { return Vec::new() };
    let is_current = |each: &&Allocation| {
        each.is_wanted() || (each.awaits_replacement() && (job.kind == JobType::Service || !job.is_dead()))
    };
    let newest = slots(cx, job).into_iter().filter_map(|slot| slot.first().copied()).filter(is_current);
    newest.filter_map(|each| Some((each, each.tasks().iter().find_map(failure)?))).collect()
}

fn check(cx: &Context, job: &Key, verdict: &mut Verdict) {
    await_troubled(cx, job, verdict);
    let failures = failures(cx, job);
    let Some((first, event)) = failures.iter().min_by_key(|(_, event)| event.at) else { return };
    let siblings = cx.site.workload.of_job(job).filter(|each| each.group == first.group);
    let serving = siblings.filter(|each| cx.cluster.health_of(cx.site, each, cx.now).problem().is_none()).count();
    let is_service = active_job(cx, job).is_some_and(|job| job.kind == JobType::Service);
    let line = |(each, event): &(&Allocation, &TaskEvent)| format!("{}: {}", described(each), event.message);
    let signal = Signal {
        subject: ObjectRef::job(job),
        severity: if serving == 0 && is_service { Severity::Critical } else { Severity::Warning },
        summary: format!("{job} is held up by a template: {}", event.message),
        evidence: failures.iter().take(8).map(line).collect(),
        impact: format!(
            "{} cannot run, and {job}.{} has {serving} healthy.",
            counted(failures.len(), "allocation"),
            first.group
        ),
        next: if event.is_template_wait() {
            "Create what the template reads, or let the task read it."
        } else {
            "Fix what the template's error names."
        }
        .into(),
        command: allocation_command(cx.site, "alloc status", first),
        related: failures.iter().map(|(each, _)| ObjectRef::Allocation(each.id.clone())).collect(),
        ..Signal::default()
    };
    verdict.flag(Signal { since: Some(event.at), ..signal });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;
    use crate::testing::TestCluster;

    #[test]
    fn a_lasting_wait_or_a_kill_fires_and_a_start_ends_it() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
        cluster.task(0).state = "pending".into();
        cluster.task_events(0, &["Template: Missing: kv.block(db/url)"]).pass(30).task(0).state = "running".into();
        assert!(cluster.pass(90).alarms().is_empty());
        cluster.task(1).state = "dead".into();
        cluster.task_events(1, &["Started", "Killing: Template failed: permission denied"]).allocations[1].status =
            "failed".into();
        assert!(cluster.pass(200).only(RULE.id).signal.summary.contains("permission denied"));
    }

    #[test]
    fn a_slow_pull_after_the_wait_is_not_the_templates_doing() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        cluster.task_events(0, &["Template: Missing: kv.block(a)", "Driver: Downloading image"]);
        (cluster.task(0).state, cluster.allocations[0].status) = ("pending".into(), "pending".into());
        assert!(cluster.pass(90).open("template-failing").is_empty());
    }
}
