//! A lack of CPU or memory as a candidate: the task's own limit, or a neighbour far above its reservation.

use super::failing_group::FailingGroup;
use super::inquiry::Inquiry;
use super::limits;
use super::weighing::Reached;
use crate::diagnosis::jobs::runs::reported_as;
use crate::diagnosis::prelude::*;
use crate::diagnosis::usage;

const NEIGHBOURS_MEASURED: usize = 12;

/// Use is read only where the symptom is one of starving: a check that times out, or a kill.
pub fn weigh(inquiry: &mut Inquiry, failing: &FailingGroup) {
    let (cx, own) = (inquiry.cx, failing.leading.allocation);
    let is_slow = inquiry.unanswered_check == Some(ErrorClass::TimedOut);
    let was_killed = failing
        .leading
        .event()
        .is_some_and(|event| event.is_from_outside() && !event.message.starts_with("Exit Code: 0"));
    if is_slow && limits::measure(inquiry, own) {
        for anomaly in limits::anomalies(&cx, own, None) {
            let sentence = anomaly.sentence(cx.now);
            if !matches!(anomaly.kind, AnomalyKind::Throttled { .. }) || inquiry.has_outside_cause() {
                inquiry.note(sentence);
                continue;
            }
            let next = format!("Raise the cpu of {}, or take away its cpu_hard_limit.", anomaly.task);
            let cpu = failing.group.and_then(|group| group.task(&anomaly.task)).map_or(0, |task| task.cpu);
            let (job, group, task) = (failing.job.clone(), own.group.clone(), anomaly.task.clone());
            let action = match cpu {
                0 => RepairAction::Edit(job),
                _ => RepairAction::Set(job, group, task, TaskResource::Cpu, cpu.saturating_mul(2)),
            };
            inquiry.add(Candidate {
                contrast: Some(Fact::AtLimit),
                mechanism: Some(Fact::ClassFits(ErrorClass::TimedOut)),
                evidence: vec![sentence],
                advice: Some(Advice::to_repair(next, &cx.site.id, action)),
                ..Candidate::new(Cause::Limit(failing.job.clone(), anomaly.task), Edge::HostedBy)
            });
        }
    }
    let lacking = if is_slow { Dimension::Cpu } else { Dimension::Memory };
    let is_busy = usage::host_stats(cx.site, &own.node, cx.now).is_some_and(|stats| limits::is_busy(stats, lacking));
    // A task that waits for something else is slow too, and says so.
    let waits = inquiry.errors.iter().any(|error| ErrorClass::of(error).is_of_a_connection());
    if (is_slow || was_killed) && is_busy && !waits && !inquiry.has_outside_cause() {
        weigh_neighbours(inquiry, failing, lacking);
    }
}

fn weigh_neighbours(inquiry: &mut Inquiry, failing: &FailingGroup, lacking: Dimension) {
    let (cx, own) = (inquiry.cx, failing.leading.allocation);
    let mut neighbours: Vec<_> =
        cx.site.workload.on_node(&own.node).filter(|other| other.is_running() && other.job != own.job).collect();
    neighbours.sort_by_key(|other| (Reverse(other.created), &other.id));
    neighbours.truncate(NEIGHBOURS_MEASURED);
    neighbours.retain(|other| limits::measure(inquiry, other));
    let greedy = |anomaly: Anomaly| match anomaly.kind {
        AnomalyKind::AboveReservation { dimension, used, .. } if dimension == lacking => Some((used, anomaly)),
        _ => None,
    };
    let all = neighbours.iter().flat_map(|other| limits::anomalies(&cx, other, None)).filter_map(greedy);
    let Some((used, anomaly)) = all.max_by_key(|(used, _)| *used) else { return };
    let job = reported_as(&cx, &anomaly.job);
    let cause = Cause::Neighbour(job, own.node_name.clone(), lacking.word().into());
    let (touches, instead) = (|each: &Allocation| each.node == own.node, |each: &Allocation| each.node_name.clone());
    let candidate =
        Reached { cause, edge: Edge::HostedBy, began: None, touches: &touches, instead: &instead }.weigh(failing, &[]);
    // It is the cause only if it takes a good part of what the whole node uses.
    let total =
        usage::host_stats(cx.site, &own.node, cx.now).and_then(HostStats::used).map_or(u64::MAX, |all| all.of(lacking));
    let next = format!("Stop {}, or give it a limit or a reservation that fits what it uses.", anomaly.job);
    inquiry.add(Candidate {
        mechanism: (used >= total / 3).then_some(Fact::AtLimit),
        evidence: vec![anomaly.sentence(cx.now)],
        advice: Some(Advice::to_repair(next, &cx.site.id, RepairAction::Stop(anomaly.job))),
        ..candidate
    });
}
