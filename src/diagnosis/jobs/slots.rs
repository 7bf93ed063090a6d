//! Each place in a group that no healthy allocation fills: why, since when, and whether that is normal work.

use crate::diagnosis::jobs::tasks::slots;
use crate::diagnosis::prelude::*;

/// A task that has run this long since its last crash has recovered.
pub const RECOVERED: Duration = seconds(30);
/// How long a start may take outside a deployment, while nothing else of the group serves.
const LONE_START: Duration = seconds(60);
/// The moment between a change to a job or a node and the placement that follows it.
const PLACEMENT: Duration = seconds(10);

pub struct UnhealthySlot<'a> {
    /// The allocation in that place, or the last that was. `None` if nothing was placed.
    pub occupant: Option<(&'a Allocation, UnhealthyReason<'a>)>,
    /// `None` where the cluster keeps no time for it.
    pub since: Option<Time>,
    /// Until then it is part of a deployment, a restart or a placement.
    pub excused_until: Option<Time>,
    /// More than 1 only where nothing was placed.
    pub count: usize,
}

impl UnhealthySlot<'_> {
    pub fn is_excused(&self, now: Time) -> bool {
        self.excused_until.is_some_and(|until| now < until)
    }
}

pub fn unhealthy_slots<'a>(cx: &Context<'a>, job: &Job, health: &GroupHealth<'a>) -> Vec<UnhealthySlot<'a>> {
    let workload = &cx.site.workload;
    let mut slots = slots(cx, job);
    slots.retain(|slot| slot.first().is_some_and(|each| each.group == health.group.name));
    let predecessors: HashMap<&Text, &[&Allocation]> = slots
        .iter()
        .flat_map(|slot| slot.iter().enumerate().map(|(position, each)| (&each.id, &slot[position + 1..])))
        .collect();
    let before = |allocation: &Allocation| predecessors.get(&allocation.id).copied().unwrap_or_default();
    let is_deploying = workload.latest_deployment(&job.key).is_some_and(|each| each.is_active());
    let start_limit = if is_deploying || !health.is_down() { health.group.update.healthy_deadline } else { LONE_START };
    let start_limit =
        start_limit.saturating_add(health.group.shutdown_delay).saturating_add(health.group.stopping_time);

    let unhealthy = health.allocations.iter().filter_map(|(each, health)| Some((*each, health.problem()?)));
    let mut unhealthy_slots: Vec<UnhealthySlot> = unhealthy
        .map(|(allocation, problem)| {
            let (since, excused_until) = match problem {
                UnhealthyReason::Crashed(_) if !health.is_down() && allocation.is_back_after_one_crash() => {
                    let started = allocation.tasks().iter().filter_map(|task| task.started).max();
                    (None, started.map(|at| at + RUNNING_AFTER_CRASH))
                }
                UnhealthyReason::Crashed(_) | UnhealthyReason::NodeDown => {
                    (failing_since(cx, allocation, before(allocation)), None)
                }
                UnhealthyReason::NodeSilent | UnhealthyReason::Stopped => (None, None),
                // Someone took it out on purpose, which does no harm while another instance serves.
                UnhealthyReason::Maintenance => (None, (!health.is_down()).then_some(Time::from_millis(i64::MAX))),
                _ => while_starting(cx, allocation, problem, before(allocation), start_limit),
            };
            UnhealthySlot { occupant: Some((allocation, problem)), since, excused_until, count: 1 }
        })
        .collect();

    let unplaced = health.wanted.saturating_sub(health.allocations.len());
    let is_uncovered =
        |each: &Allocation| job.kind != JobType::System || health.uncovered.iter().any(|node| node.id == each.node);
    let newest = slots.iter().filter_map(|slot| slot.first().copied());
    let mut ended: Vec<&Allocation> =
        newest.filter(|each| (each.awaits_replacement() || each.was_lost()) && is_uncovered(each)).collect();
    ended.sort_by_key(|each| Reverse(each.modified));
    ended.truncate(unplaced);
    unhealthy_slots.extend(ended.iter().map(|allocation| UnhealthySlot {
        occupant: cx.cluster.health_of(cx.site, allocation, cx.now).problem().map(|problem| (*allocation, problem)),
        since: failing_since(cx, allocation, before(allocation)),
        excused_until: None,
        count: 1,
    }));
    if unplaced > ended.len() {
        let stopped = slots.iter().flatten().filter(|each| !each.is_wanted()).map(|each| each.modified);
        // A node that was listed without its events may have joined just now.
        let joined = health.uncovered.iter().map(|node| node.events().last().map(|event| event.at));
        let changes: Option<Vec<Time>> = stopped.map(Some).chain(joined).collect();
        let since = changes.map(|changes| changes.into_iter().fold(job.submitted, Time::max));
        let is_blocked = workload.evaluations.of_job(&job.key).iter().any(|each| each.is_blocked());
        // A deployment with canaries places the rest only after their promotion.
        let awaits_promotion = !is_blocked && !health.canaries.is_empty();
        let excused_until = if awaits_promotion {
            Some(cx.now + PLACEMENT)
        } else {
            since.filter(|at| *at < cx.now + PLACEMENT).map(|at| at + PLACEMENT)
        };
        unhealthy_slots.push(UnhealthySlot { occupant: None, since, excused_until, count: unplaced - ended.len() });
    }
    unhealthy_slots
}

/// The start and the excuse of a problem that every allocation has for a while after it starts.
fn while_starting(
    cx: &Context,
    allocation: &Allocation,
    problem: UnhealthyReason,
    predecessors: &[&Allocation],
    limit: Duration,
) -> (Option<Time>, Option<Time>) {
    let tasks = || allocation.tasks().iter();
    let is_running = !matches!(problem, UnhealthyReason::NotRunning(_));
    let requested = tasks().filter_map(TaskState::requested_restart).map(|event| event.at);
    let restarted = tasks().filter(|task| task.restarts > 0).filter_map(|task| task.started);
    let is_first_start = allocation.restarts() == 0 && requested.clone().next().is_none();
    let began = requested.chain(restarted).fold(allocation.created, Time::max);
    if cx.now >= began + limit || (is_first_start && allocation.deployment_healthy.is_some()) {
        // Nothing records when a registration went missing or a check turned red.
        return ((!is_running).then(|| allocation.latest_event().map_or(began, |event| event.at)), None);
    }
    let follows_failure = match predecessors.first() {
        Some(last) if is_first_start => last.status == ClientStatus::Failed || last.was_lost(),
        _ => tasks().filter_map(TaskState::last_crash).any(|crash| cx.now < crash.at + limit),
    };
    if follows_failure {
        (failing_since(cx, allocation, predecessors), None)
    } else {
        (Some(began), Some(began + limit))
    }
}

/// The first of the crashes and lost nodes that have kept this place empty, with no recovery between them.
fn failing_since(cx: &Context, allocation: &Allocation, predecessors: &[&Allocation]) -> Option<Time> {
    let failed = predecessors.iter().copied().take_while(|each| each.status == ClientStatus::Failed || each.was_lost());
    let mut since = None;
    for each in std::iter::once(allocation).chain(failed) {
        let node_down = cx.site.workload.nodes.get(&each.node).and_then(|node| node.down_since());
        if each.was_lost() || node_down.is_some() {
            return Some(node_down.unwrap_or(each.modified));
        }
        let crashes = each.tasks().iter().filter_map(crashing_since).min();
        let ended = each.is_terminal().then_some((each.modified, each.modified.since(each.created) >= RECOVERED));
        if let Some((at, ran_before)) = crashes.or(ended) {
            since = Some(at);
            if ran_before {
                break;
            }
        }
    }
    since
}

/// The first of the task's latest run of crashes, and whether it ran well before that.
pub fn crashing_since(task: &TaskState) -> Option<(Time, bool)> {
    let mut first = None;
    for crash in task.crashes().collect::<Vec<_>>().into_iter().rev() {
        first = Some(crash.at);
        let before = task.events.iter().take_while(|event| !std::ptr::eq(*event, crash));
        let started = before.filter(|event| event.kind == TaskEventType::Started).last();
        if started.is_some_and(|event| crash.at.since(event.at) >= RECOVERED) {
            return Some((crash.at, true));
        }
    }
    first.map(|at| (at, !task.has_full_history()))
}
