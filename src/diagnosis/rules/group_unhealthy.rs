//! `group-unhealthy`

use crate::diagnosis::jobs::slots::{RECOVERED, UnhealthySlot, unhealthy_slots};
use crate::diagnosis::rules::prelude::*;

mod reads;

pub static RULE: Rule = Rule {
    id: RuleId::new("group-unhealthy"),
    meaning: "A group of a service or system job has fewer healthy allocations than it should, or its new version \
              crashes or is called unhealthy.",
    why: "An allocation is healthy when its main tasks and sidecars run, its node is reachable, its services are \
          registered and their checks pass. This finding lasts as long as the shortfall does, whatever causes it.",
    advice: "Start with the finding that is named as its cause. If there is none, read the events and the log of an \
             unhealthy allocation.",
    quiet: "Allocations that are starting, or restarting on request, for up to the group's healthy_deadline (a minute \
            if nothing else serves and no deployment runs), and maintenance while another instance serves. While \
            some instances are healthy the grace period is up to a minute, and two for a system job.",
    grace: seconds(10),
    needs: &[Source::Nodes, Source::Jobs, Source::Allocations, Source::Services],
    check: Check::Job(check),
    investigates: Investigates::Tasks,
    breaks: &[Edge::Needs],
    ..Rule::DEFAULTS
};

/// A change to a node does not name the system jobs that belong on it.
const SYSTEM_EVERY: Duration = seconds(15);

fn check(cx: &Context, key: &Key, verdict: &mut Verdict) {
    let Some(job) = active_job(cx, key).filter(|job| job.is_long_running()) else { return };
    let Some(spec) = crate::diagnosis::placement::scheduling::spec(cx, job, verdict) else { return };
    if job.kind == JobType::System {
        verdict.ask_again_at(cx.now + SYSTEM_EVERY);
    }
    // The engine has counted already, and nearly every job is whole.
    let is_whole = cx.site.job_health.get(key).is_some_and(|counts| counts.healthy == counts.wanted);
    let is_deploying = cx.site.workload.latest_deployment(key).is_some_and(|each| each.is_active());
    if is_whole && !is_deploying && cx.site.workload.of_job(key).all(|each| recent_crash(cx, each).is_none()) {
        return;
    }
    await_troubled(cx, key, verdict);
    for group in &spec.groups {
        let health = cx.cluster.counted_group_health(cx.site, spec, group, cx.now);
        let (lasting, excused) = match shortfall(cx, spec, &health, verdict) {
            Some(signal) if signal.only_keeps_open => (None, Some(signal)),
            other => (other, None),
        };
        let signal = lasting.or_else(|| failing_version(cx, spec, &health).filter(|_| is_deploying)).or(excused);
        let is_certain = signal.as_ref().is_some_and(|signal| !signal.only_keeps_open);
        reads::ask(cx, &health, is_certain, verdict);
        verdict.signals.extend(signal.or_else(|| recovering(cx, key, &health)));
        for (allocation, _) in health.allocations.iter().chain(&health.canaries) {
            if let Some((_, started)) = recent_crash(cx, allocation) {
                let timeline_entries = [started + RUNNING_AFTER_CRASH, started + RECOVERED];
                verdict.ask_again_at(timeline_entries.into_iter().find(|at| *at > cx.now).unwrap_or(cx.now));
            }
        }
    }
}

/// The crash from which a task of the allocation has only just come back, and when it did.
fn recent_crash<'a>(cx: &Context, allocation: &'a Allocation) -> Option<(&'a TaskEvent, Time)> {
    let mut restarted = allocation.tasks().iter().filter(|task| task.restarts > 0 && allocation.is_wanted());
    restarted.find_map(|task| {
        let started = task.started.filter(|at| *at <= cx.now && cx.now < *at + RECOVERED)?;
        Some((task.last_crash()?, started))
    })
}

fn subject(job: &Key, group: &Group) -> ObjectRef {
    ObjectRef::Group(job.clone(), group.name.clone())
}

fn shortfall(cx: &Context, spec: &Spec, health: &GroupHealth, verdict: &mut Verdict) -> Option<Signal> {
    let (job, counts) = (&spec.job, Some(health.counts()).filter(|counts| counts.is_short())?);
    let mut all = unhealthy_slots(cx, job, health);
    all.sort_by_key(|each| {
        (each.is_excused(cx.now), rank(each), each.occupant.map(|(allocation, _)| &allocation.name))
    });
    let normal = all.iter().filter(|each| each.is_excused(cx.now));
    for until in normal.clone().filter_map(|each| each.excused_until) {
        verdict.ask_again_at(until);
    }
    let excused = normal.map(|each| each.count).fold(0, usize::saturating_add);
    let is_normal_work = (counts.healthy + counts.unknown).saturating_add(excused) >= counts.wanted;
    let leading = all.first()?;
    // A group that has never run takes nothing away.
    let has_run = cx.site.workload.of_job(&job.key).any(|each| each.group == health.group.name);
    let is_outage = health.is_down() && has_run && !is_normal_work;

    let due = |slot: &UnhealthySlot, is_down: bool| (slot.since, extra_grace(slot, job, health.group, is_down));
    let end = |(since, extra): &(Option<Time>, Duration)| since.unwrap_or(cx.now) + *extra;
    let lasting = || all.iter().filter(|each| !each.is_excused(cx.now));
    let first_gone = lasting().map(|each| due(each, false)).min_by_key(end);
    let last_gone = lasting().map(|each| due(each, true)).max_by_key(end).filter(|_| is_outage);
    let (since, extra_grace) = first_gone.into_iter().chain(last_gone).min_by_key(end).unwrap_or_default();

    let confirmed_at = since.unwrap_or(job.submitted) + RULE.grace + extra_grace;
    if health.is_down() && !is_outage && (is_normal_work || cx.now < confirmed_at) {
        let unplaced = || format!("{} is not placed: {}", health.group.name, placement_reason(cx, &job.key, health));
        verdict.blind_spot(
            BlindSpot::Starting,
            leading.occupant.map_or_else(unplaced, |(each, problem)| awaited(cx, each, problem)),
        );
        verdict.ask_again_at(confirmed_at.max(cx.now + RULE.grace));
    }

    let name = format!("{}.{}", job.key, health.group.name);
    let state = if health.is_down() { "is down, with" } else { "has" };
    let unknown = if counts.unknown > 0 { format!(" and {} unknown", counts.unknown) } else { String::new() };
    let line = |slot: &UnhealthySlot| match slot.occupant {
        Some((allocation, problem)) => format!("{}: {problem}", described(allocation)),
        None => format!("{} not placed: {}", slot.count, placement_reason(cx, &job.key, health)),
    };
    let reason = match leading.occupant {
        Some((each @ Allocation { job_version: Some(version @ 1..), .. }, problem))
            if was_rejected(each) && !matches!(problem, UnhealthyReason::Crashed(_)) =>
        {
            format!("on version {version}, {problem}")
        }
        Some((_, problem)) => problem.to_string(),
        None => line(leading),
    };
    let problem_of = |slot: &UnhealthySlot| slot.occupant.map(|(_, problem)| problem.to_string());
    let (alike, others): (Vec<_>, Vec<_>) =
        all.iter().partition(|slot| slot.occupant.is_some() && problem_of(slot) == problem_of(leading));
    let is_abandoned = !is_normal_work && is_abandoned(cx, &job.key, leading);
    let Advice { next, command, repair } = advice(cx, &job.key, leading, is_abandoned);
    let abandoned =
        is_abandoned.then(|| "no replacement is pending: no evaluation waits, and no deployment is under way".into());
    let shortfalls = shortfalls(cx, &job.key).into_iter().filter(|_| !health.uncovered.is_empty());
    let signal = Signal {
        subject: subject(&job.key, health.group),
        severity: if is_outage { Severity::Critical } else { Severity::Warning },
        summary: format!("{name} {state} {} of {} healthy{unknown}: {reason}", counts.healthy, counts.wanted),
        problem: reason,
        evidence: (!alike.is_empty())
            .then(|| format!("in {}", listed(alike.iter().filter_map(|slot| Some(described(slot.occupant?.0))), 5)))
            .into_iter()
            .chain(others.into_iter().take(5).map(line))
            .chain(shortfalls.map(|shortfall| shortfall.to_string()))
            .chain(abandoned)
            .collect(),
        impact: if health.is_down() {
            format!("No instance of {name} is serving.")
        } else {
            format!("{name} is {} short.", counted(counts.wanted - counts.healthy - counts.unknown, "instance"))
        },
        next,
        command,
        related: all
            .iter()
            .filter_map(|each| each.occupant)
            .take(50)
            .map(|(each, _)| ObjectRef::Allocation(each.id.clone()))
            .collect(),
        ..Signal::default()
    };
    let alike = || all.iter().take_while(|each| rank(each) == rank(leading)).take(10);
    Some(Signal {
        since,
        extra_grace,
        second_reads: second_reads(cx, &job.key, leading)
            .into_iter()
            .map(|query| (cx.site.id.clone(), query))
            .collect(),
        links: alike().flat_map(|slot| links_of_slot(cx, &job.key, slot.occupant)).collect(),
        only_keeps_open: is_normal_work,
        is_cause: is_abandoned && leading.occupant.is_none(),
        repair,
        ..signal
    })
}

/// The most telling kind of slot comes first.
fn rank(slot: &UnhealthySlot) -> u8 {
    match slot.occupant.map(|(_, problem)| problem) {
        Some(UnhealthyReason::Crashed(_)) => 0,
        Some(UnhealthyReason::NodeDown) => 1,
        Some(UnhealthyReason::NodeSilent) => 2,
        None | Some(UnhealthyReason::Stopped) => 3,
        Some(UnhealthyReason::NotRunning(_)) => 4,
        Some(UnhealthyReason::NotRegistered(_)) => 5,
        Some(UnhealthyReason::CheckFailing(..) | UnhealthyReason::CheckPending | UnhealthyReason::Maintenance) => 6,
    }
}

/// While some instances serve, Nomad gets time to put things right.
fn extra_grace(slot: &UnhealthySlot, job: &Job, group: &Group, is_down: bool) -> Duration {
    match slot.occupant.map(|(_, problem)| problem) {
        Some(UnhealthyReason::NotRegistered(declared)) => registration_delay(group, declared),
        // A client whose server went away needs a heartbeat's time to find another.
        Some(UnhealthyReason::NodeSilent) => seconds(25),
        _ if is_down => Duration::ZERO,
        Some(UnhealthyReason::CheckFailing(..) | UnhealthyReason::NotRunning(_))
            if slot.occupant.is_some_and(|(each, _)| was_rejected(each)) =>
        {
            Duration::ZERO
        }
        Some(UnhealthyReason::CheckFailing(..)) => seconds(35),
        _ if job.kind == JobType::System => seconds(110),
        _ => seconds(50),
    }
}

fn placement_reason(cx: &Context, job: &Key, health: &GroupHealth) -> String {
    let own = shortfalls(cx, job).into_iter().find(|each| each.group == health.group.name);
    match own.and_then(|each| each.reasons.into_iter().next()) {
        _ if !health.uncovered.is_empty() => format!(
            "it is missing on {}",
            listed(health.uncovered.iter().map(|node| &node.name).collect::<BTreeSet<_>>(), 3)
        ),
        Some(reason) if is_blocked(cx, job) => reason.to_string(),
        _ => "the scheduler has given no reason".into(),
    }
}

fn is_blocked(cx: &Context, job: &Key) -> bool {
    cx.site.workload.evaluations.of_job(job).iter().any(|each| each.is_blocked())
}

/// Nomad will not fill the place by itself: it has given up on a failed allocation, or nothing has asked it to.
fn is_abandoned(cx: &Context, job: &Key, slot: &UnhealthySlot) -> bool {
    let workload = &cx.site.workload;
    let is_deploying =
        |deployment: &Arc<Deployment>| deployment.is_active() || deployment.status == DeploymentStatus::Failed;
    slot.occupant.is_none_or(|(allocation, _)| allocation.awaits_replacement())
        && workload.evaluations.of_job(job).iter().all(|evaluation| evaluation.is_finished())
        && !workload.latest_deployment(job).is_some_and(is_deploying)
        && !workload.evaluations_are_cut
        && cx.site.require_current(&[Source::Evaluations, Source::Deployments], cx.now).is_ok()
}

fn advice(cx: &Context, job: &Key, slot: &UnhealthySlot, is_abandoned: bool) -> Advice {
    match slot.occupant {
        None if is_abandoned && !shortfalls(cx, job).is_empty() => {
            Advice::new("Make room for it, and evaluate the job again.", cx.job_command("job eval", job))
        }
        _ if is_abandoned => {
            let next = "Nomad will not replace it by itself. Evaluate the job again.";
            Advice::to_repair(next, &cx.site.id, RepairAction::Evaluate(job.clone()))
        }
        None => Advice::new("Find out why the scheduler places nothing.", cx.job_command("job status", job)),
        Some((allocation, UnhealthyReason::NodeDown | UnhealthyReason::NodeSilent)) => Advice::new(
            "Check the node, and whether replacements find room.",
            cx.command("node status", Some(&allocation.node)),
        ),
        Some((allocation, _)) => Advice::new(
            "Read the allocation's events, its checks and its log.",
            allocation_command(cx.site, "alloc status", allocation),
        ),
    }
}

/// Where only an absence speaks, an event may have been missed.
fn second_reads(cx: &Context, job: &Key, slot: &UnhealthySlot) -> Vec<Query> {
    let allocations = Query::JobAllocations(job.clone());
    match slot.occupant {
        None if is_blocked(cx, job) => Vec::new(),
        None | Some((_, UnhealthyReason::NotRunning(_))) => vec![allocations],
        Some((_, UnhealthyReason::NotRegistered(declared))) if declared.provider == Provider::Nomad => {
            vec![allocations, Query::Service(Key::new(&job.namespace, &declared.name))]
        }
        Some((allocation, UnhealthyReason::CheckFailing(_, site, _))) if site.id == cx.site.id => {
            vec![Query::Checks(allocation.id.clone())]
        }
        Some(_) => Vec::new(),
    }
}

/// The old version may serve in full while the new one crashes or fails its checks.
fn failing_version(cx: &Context, spec: &Spec, health: &GroupHealth) -> Option<Signal> {
    let job = &spec.job.key;
    let new = cx.site.workload.of_job(job).filter(|each| {
        each.group == health.group.name
            && each.job_version == Some(spec.version)
            && (each.is_wanted() || each.awaits_replacement())
    });
    let failing = new.filter(|each| each.canary || was_rejected(each)).filter_map(|each| {
        match cx.cluster.health_of(cx.site, each, cx.now).problem() {
            Some(problem @ UnhealthyReason::Crashed(_)) => Some((each, "crashes", problem.to_string())),
            _ if !was_rejected(each) => None,
            Some(problem) => Some((each, "is unhealthy", problem.to_string())),
            None => Some((each, "is unhealthy", "it was not healthy by its healthy_deadline".to_owned())),
        }
    });
    let (allocation, state, problem) = failing.min_by_key(|(each, ..)| each.created)?;
    let (counts, role) = (health.counts(), if allocation.canary { "canary" } else { "new allocation" });
    let signal = Signal {
        subject: subject(job, health.group),
        severity: Severity::Warning,
        summary: format!("version {} of {job}.{} {state}: {problem}", spec.version, health.group.name),
        evidence: vec![format!("in the {role} {}", described(allocation))],
        problem,
        impact: format!(
            "{} of {} instances are healthy, and the deployment cannot go on.",
            counts.healthy, counts.wanted
        ),
        next: format!("Read the {role}'s events and its log. Fail the deployment if the version is at fault."),
        command: allocation_command(cx.site, "alloc status", allocation),
        related: vec![ObjectRef::Allocation(allocation.id.clone())],
        ..Signal::default()
    };
    let crashed = allocation.tasks().iter().flat_map(TaskState::crashes).map(|event| event.at).min();

    Some(Signal {
        since: crashed.or(Some(allocation.modified)),
        extra_grace: if was_rejected(allocation) { Duration::ZERO } else { seconds(50) },
        links: vec![cx.link(Edge::Runs, ObjectRef::job(job))],
        ..signal
    })
}

/// Nomad has called it unhealthy, which it never takes back.
fn was_rejected(allocation: &Allocation) -> bool {
    allocation.deployment_healthy == Some(false)
}

/// Keeps one finding open through a loop of crashes and short runs.
fn recovering(cx: &Context, job: &Key, health: &GroupHealth) -> Option<Signal> {
    let mut all = health.allocations.iter().chain(&health.canaries);
    let (allocation, (crash, _)) = all.find_map(|(each, _)| Some((*each, recent_crash(cx, each)?)))?;
    let signal = Signal {
        subject: subject(job, health.group),
        severity: Severity::Warning,
        summary: format!("{job}.{} runs again after a crash: {}", health.group.name, crash.message),
        evidence: vec![format!("{} crashed at {}Z", described(allocation), crash.at.clock_seen_from(cx.now))],
        impact: format!("This clears once it has run for {}.", brief(RECOVERED)),
        next: "Read the allocation's events and its log.".into(),
        command: allocation_command(cx.site, "alloc status", allocation),
        ..Signal::default()
    };

    Some(Signal { links: vec![cx.link(Edge::Runs, ObjectRef::job(job))], only_keeps_open: true, ..signal })
}

#[cfg(test)]
mod tests;
