//! The reads that a group's health waits for, and when the wait is a blind spot.

use crate::diagnosis::rules::prelude::*;

/// Each change to an allocation leaves something to be read for a moment.
const JUST_CHANGED: Duration = seconds(10);
/// A pass that is this much older than another instance's failure is read again.
const OUTDATED_PASS: Duration = seconds(5);

/// `is_certain` says that the group has a finding whatever these reads show.
pub fn ask(cx: &Context, health: &GroupHealth, is_certain: bool, verdict: &mut Verdict) {
    let counts = health.counts();
    let checks_read = |allocation: &Allocation| cx.site.checks.get(&allocation.id).map(|(at, _)| *at);
    let failing =
        health.allocations.iter().filter(|(_, each)| matches!(each.problem(), Some(UnhealthyReason::CheckFailing(..))));
    let failure_read = failing.filter_map(|(allocation, _)| checks_read(allocation)).min();
    let mut needs_sample = counts.healthy == 0;
    for (allocation, each) in health.allocations.iter().chain(&health.canaries) {
        let why = match each {
            AllocationHealth::Unknown(why) => why,
            // What fails one instance's check often fails them all.
            AllocationHealth::Healthy
                if checks_read(allocation)
                    .zip(failure_read)
                    .is_some_and(|(own, other)| own + OUTDATED_PASS < other) =>
            {
                verdict.queries.push((Priority::Files, Query::Checks(allocation.id.clone())));
                continue;
            }
            _ => continue,
        };
        let mut can_wait = false;
        match why {
            UnknownReason::Unread(query @ Query::Checks(_)) => {
                // A client that does not answer must not be the only one that is asked.
                let is_sample = needs_sample && is_being_read(cx, why);
                needs_sample &= !is_sample;
                let is_prompt = is_sample || failure_read.is_some() || allocation.canary;
                verdict.queries.push((if is_prompt { Priority::Checks } else { Priority::OtherChecks }, query.clone()));
                can_wait = !is_prompt && cx.site.checks.len() >= CHECKS_READ_AT_ONCE as usize;
            }
            UnknownReason::Unread(query @ Query::JobAllocations(_)) if allocation.tasks.is_none() => {
                verdict.queries.push((Priority::FullRead, query.clone()));
            }
            _ => {}
        }
        // An open finding is held while a read may still show that it goes on.
        if !is_certain && counts.healthy < counts.wanted && !matches!(why, UnknownReason::NotWatched(_)) {
            verdict.unknown_about(&health.group.name, why.reason(cx.site));
        }
        let has_just_changed = (allocation.modified..allocation.modified + JUST_CHANGED).contains(&cx.now);
        if !is_being_read(cx, why) {
            verdict.blind_spot(BlindSpot::Unreadable, why.reason(cx.site));
        } else if counts.healthy > 0 && (can_wait || has_just_changed) {
            verdict.caveat(why.reason(cx.site));
        } else {
            verdict.blind_spot(BlindSpot::BeingRead, why.reason(cx.site));
        }
    }
}

fn is_being_read(cx: &Context, why: &UnknownReason) -> bool {
    match why {
        UnknownReason::NotWatched(_) => false,
        UnknownReason::Unread(query) => cx.site.why_unread(query) == Unreadable::NotYetRead,
        UnknownReason::Consul(why) => *why == Unreadable::NotYetRead,
    }
}
