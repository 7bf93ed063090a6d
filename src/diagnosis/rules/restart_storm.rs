//! `restart-storm`

use crate::diagnosis::rules::prelude::*;
use crate::diagnosis::services::template_queries;

pub static RULE: Rule = Rule {
    id: RuleId::new("restart-storm"),
    meaning: "Most of a group, or five or more jobs, restarted within a minute.",
    why: "They share something that changed or went away: a template that restarts its task, a secret, or a \
              dependency that their health checks test.",
    advice: "Find what they share. Give templates a splay or a signal in place of a restart, and keep dependencies out \
                 of check_restart.",
    quiet: "A group of one, deployments, restarts and signals that a person sent, and tasks that were in a loop \
            already. Tasks that a template or a new secret restarted are only info once they are healthy again.",
    grace: seconds(60),
    needs: &[Source::Jobs, Source::Allocations],
    check: Check::Site(check),
    investigates: Investigates::Tasks,
    cost: Cost::EveryNode,
    ..Rule::DEFAULTS
};

const TOGETHER: Duration = seconds(60);
const SHOWN_FOR: Duration = seconds(300);
const MANY_JOBS: usize = 5;

/// The longest run that fits into `TOGETHER`.
fn densest<T>(mut events: Vec<(Time, T)>) -> Vec<(Time, T)> {
    events.sort_by_key(|(at, _)| *at);
    let end_of = |start: usize| {
        let limit = events[start].0 + TOGETHER;
        events.partition_point(|(at, _)| *at <= limit)
    };
    let best = (0..events.len()).map(|start| start..end_of(start)).max_by_key(ExactSizeIterator::len).unwrap_or(0..0);
    events.drain(best).collect()
}

fn latest_restart(allocation: &Allocation) -> Option<&TaskEvent> {
    allocation.tasks().iter().filter_map(|task| task.sudden_restart(STABLE_FOR)).max_by_key(|event| event.at)
}

/// A template restarted the task because a service that it lists has changed, which is what it is there for.
fn follows_pool(cx: &Context, allocation: &Allocation, restart: &TaskEvent) -> bool {
    let Some(group) = cx.site.workload.group_of(allocation).filter(|_| restart.message.starts_with("Template")) else {
        return false;
    };
    let mut queries = group.templates.iter().flat_map(|template| &template.queries);
    let has_changed = |query| {
        let changes = template_queries::answer(cx, allocation, query).map(|answer| answer.changed).unwrap_or_default();
        changes.values().any(|at| *at <= restart.at + seconds(2) && restart.at.since(*at) < SHOWN_FOR)
    };
    if group.configuration.is_empty() { queries.next().is_some() } else { queries.any(has_changed) }
}

/// A template or a new secret asked for its restart, and it is back. One that follows a service need not be yet.
fn is_routine(cx: &Context, allocation: &Allocation) -> bool {
    let is_back =
        || allocation.last_failure().is_none() && cx.cluster.health_of(cx.site, allocation, cx.now).problem().is_none();
    latest_restart(allocation).is_none_or(|restart| follows_pool(cx, allocation, restart) || is_back())
}

fn check(cx: &Context, verdict: &mut Verdict) {
    let workload = &cx.site.workload;
    let is_deploying = |job: &Key| workload.latest_deployment(job).is_some_and(|each| each.is_active());
    let recent =
        workload.sudden_restarts.iter().filter(|(job, at)| cx.now.since(**at) < SHOWN_FOR && !is_deploying(job));
    let recent: Vec<(Time, &Key)> = recent.map(|(job, at)| (*at, job)).collect();
    let is_routine = |job: &Key| workload.of_job(job).all(|allocation| is_routine(cx, allocation));
    let mut together = densest(recent.iter().copied().filter(|(_, job)| !is_routine(job)).collect());
    if together.len() < MANY_JOBS {
        return recent.into_iter().for_each(|(_, job)| check_job(cx, job, verdict));
    }
    let since = together.first().map(|(at, _)| *at);
    together.sort_by_key(|(_, job)| *job);
    let signal = Signal {
        severity: Severity::Warning,
        summary: format!("{} restarted within a minute", counted(together.len(), "job")),
        evidence: vec![format!(
            "tasks of {} restarted without anyone asking for it",
            listed(together.iter().map(|(_, job)| job), 12)
        )],
        impact: "Each of them was short of instances for a moment.".into(),
        next: "Find what these jobs share, and what changed just before.".into(),
        command: cx.command("job status -namespace='*'", None),
        related: together.iter().take(50).map(|(_, job)| ObjectRef::Job((*job).clone())).collect(),
        ..Signal::default()
    };
    verdict.flag(Signal { since, ..signal });
}

fn check_job(cx: &Context, job: &Key, verdict: &mut Verdict) {
    await_troubled(cx, job, verdict);
    let mut groups: BTreeMap<&Text, Vec<&Allocation>> = BTreeMap::new();
    for allocation in cx.site.workload.of_job(job).filter(|each| each.is_wanted()) {
        groups.entry(&allocation.group).or_default().push(allocation);
    }
    for (group, members) in groups {
        let restarts = members.iter().filter_map(|each| latest_restart(each));
        let is_routine = members.iter().all(|member| is_routine(cx, member));
        let together = densest(
            restarts.filter(|event| cx.now.since(event.at) < SHOWN_FOR).map(|event| (event.at, event)).collect(),
        );
        let Some((since, first)) =
            together.first().filter(|_| together.len() >= 2 && together.len() * 2 > members.len())
        else {
            continue;
        };
        let signal = Signal {
            subject: ObjectRef::job(job),
            severity: if is_routine { Severity::Info } else { Severity::Warning },
            summary: format!("{} of {} of {job}.{group} restarted within a minute", together.len(), members.len()),
            evidence: vec![format!("the first at {}Z: {}", since.clock(), first.message)],
            impact: format!("{job}.{group} had few or no instances for a moment."),
            next: "Find what they share; a template needs a splay, or a signal in place of a restart.".into(),
            command: cx.job_command("job status", job),
            ..Signal::default()
        };
        let links = vec![cx.link(Edge::Runs, ObjectRef::job(job))];
        return verdict.flag(Signal { since: Some(*since), links, ..signal });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;
    use crate::testing::TestCluster;

    fn restarting(count: u16, restarted: usize, why: &str) -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Nomad, count);
        for number in 0..restarted {
            cluster
                .task_events(
                    number,
                    &[
                        "Started",
                        &format!("Restart Signaled: {why}"),
                        "Terminated: Exit Code: 130",
                        "Restarting",
                        "Started",
                    ],
                )
                .pass(2);
        }
        cluster.pass(65);
        cluster
    }

    #[test]
    fn most_of_a_group_is_a_storm_that_fades() {
        let mut cluster = restarting(4, 3, "Template with change_mode restart re-rendered");
        assert_eq!(cluster.only(RULE.id).signal.summary, "3 of 4 of shop.app restarted within a minute");
        assert!(cluster.pass(300).open(RULE.id).is_empty());
    }

    #[test]
    fn restarts_by_vault_and_by_an_identity_count() {
        for why in ["Vault: new Vault token acquired", "Identity[vault_default]: new token acquired"] {
            assert_eq!(
                restarting(4, 3, why).only(RULE.id).signal.summary,
                "3 of 4 of shop.app restarted within a minute"
            );
        }
    }

    #[test]
    fn many_jobs_are_one_storm() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 5);
        for number in 0..5 {
            cluster.allocations[number].job.name = format!("job-{number}").into();
            cluster.crash(number, "Exit Code: 1").pass(3);
        }
        assert_eq!(cluster.pass(60).only(RULE.id).signal.summary, "5 jobs restarted within a minute");
    }

    #[test]
    fn a_group_of_one_a_minority_and_a_persons_restarts_are_none() {
        for cluster in [restarting(1, 1, "Template"), restarting(5, 2, "Template"), restarting(3, 3, "User requested")]
        {
            assert!(cluster.open(RULE.id).is_empty());
        }
    }
}
