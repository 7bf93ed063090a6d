//! Tasks that crash again and again, counted across reschedules.

use crate::diagnosis::jobs::tasks::{active_job, slots};
use crate::diagnosis::prelude::*;

const WINDOW: Duration = seconds(600);
/// A task that has run this long since its last crash is out of the loop.
const RECOVERED: Duration = seconds(180);
/// On another node it is out of it sooner: after this many of the usual gaps between its crashes, and at least this long.
const RECOVERED_ELSEWHERE: (u32, Duration) = (3, seconds(30));

pub struct Loop<'a> {
    /// The newest in its slot.
    pub allocation: &'a Allocation,
    /// Its own or a predecessor's.
    pub last_crash: (&'a Allocation, &'a TaskEvent),
    pub since: Time,
}

pub fn restart_loops<'a>(cx: &Context<'a>, job: &Key) -> Vec<Loop<'a>> {
    // A loop takes several crashes of one allocation, or one that was replaced.
    let has_crashed = |each: &Arc<Allocation>| {
        each.tasks().iter().flat_map(TaskState::crashes).nth(usize::from(each.is_live())).is_some()
    };
    let job = active_job(cx, job).filter(|_| cx.site.workload.of_job(job).any(has_crashed));
    job.iter().flat_map(|job| slots(cx, job).into_iter().filter_map(|slot| in_slot(cx, job, &slot))).collect()
}

fn in_slot<'a>(cx: &Context<'a>, job: &Job, slot: &[&'a Allocation]) -> Option<Loop<'a>> {
    let newest = *slot.first().filter(|each| {
        each.desired == DesiredStatus::Run && !matches!(each.status, ClientStatus::Complete | ClientStatus::Lost)
    })?;
    let is_delayed = |task: &TaskState| {
        task.state == TaskStatus::Pending
            && task.events.last().is_some_and(|event| event.kind == TaskEventType::Restarting)
    };
    // Between two tries the delay grows to an hour, and the loop is not over for that.
    let waits = (newest.status == ClientStatus::Failed && job.kind == JobType::Service)
        || newest.tasks().iter().any(is_delayed);
    let same_version =
        slot.iter().filter(|each| each.job_version.zip(newest.job_version).is_none_or(|(own, new)| own == new));
    let is_short_lived =
        |each: &Allocation| each.status == ClientStatus::Failed && each.modified.since(each.created) < WINDOW;
    let all =
        same_version.flat_map(|each| each.tasks().iter().flat_map(TaskState::crashes).map(move |event| (*each, event)));
    let end = all.clone().map(|(_, event)| event.at).max().filter(|_| waits).unwrap_or(cx.now);
    let mut crashes: Vec<_> =
        all.filter(|(each, event)| (waits && is_short_lived(each)) || end.since(event.at) < WINDOW).collect();
    crashes.sort_by_key(|(_, event)| event.at);
    let last_crash = *crashes.last()?;
    let (first, last) = (crashes.first()?.1.at, last_crash.1.at);
    // Ten events hold two or three crashes. If they are all that is left of the history, more came before.
    let is_cut =
        |task: &&TaskState| !task.has_full_history() && task.crashes().filter(|event| event.at >= first).count() >= 2;
    let before = |task: &TaskState| task.restarts.saturating_sub(task.crashes().count() as u64);
    let tasks = newest.tasks().iter().filter(is_cut);
    let unseen = tasks
        .filter(|task| task.events.first().is_some_and(|event| first.since(event.at) < RECOVERED))
        .map(before)
        .max();
    let unseen = u32::try_from(unseen.unwrap_or(0)).unwrap_or(u32::MAX);
    let spacing = last.since(first) / u32::try_from(crashes.len() - 1).unwrap_or(u32::MAX).max(1);
    let since = (first - spacing.saturating_mul(unseen)).max(newest.created).min(first);
    let has_moved = newest.is_running() && crashes.iter().all(|(each, _)| each.node != newest.node);
    let (gaps, shortest) = RECOVERED_ELSEWHERE;
    let has_lasted = |task: &TaskState| {
        task.started.is_some_and(|at| cx.now.since(at) >= spacing.saturating_mul(gaps).max(shortest))
    };
    let is_over = cx.now.since(last) >= RECOVERED
        || (has_moved
            && newest.tasks().iter().filter(|task| task.state != TaskStatus::Dead).all(has_lasted)
            && !newest.tasks().is_empty());
    (crashes.len() + usize::from(unseen > 0) >= 3 && (waits || !is_over)).then_some(Loop {
        allocation: newest,
        last_crash,
        since,
    })
}
