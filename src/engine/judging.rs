//! Runs the rules on the scopes that are due, and hands their verdicts to the tracker.

use foldhash::HashSet;
use rayon::prelude::*;

use super::follow_ups::{FollowUp, FollowUps};
use super::pacing::Pacing;
use super::tracker::Tracker;
use super::{missing_reads, tuning};
use crate::diagnosis::rule::{Check, Cost, Rule};
use crate::diagnosis::verdict::Verdict;
use crate::engine::prelude::*;

pub fn judge(
    cx: &Context,
    mut scopes: HashSet<Scope>,
    pacing: &mut Pacing,
    tracker: &mut Tracker,
    follow_ups: &mut FollowUps,
) {
    if scopes.is_empty() {
        return;
    }
    let site = &cx.site.id;
    // The rules about the servers ask for reads of their own, which can run beside the rest.
    let is_due =
        |rule: &&Rule| !cx.cluster.is_loading || matches!((&rule.check, rule.cost), (Check::Site(_), Cost::Small));
    let due = rules::of(site.provider).filter(is_due).filter(|rule| !tracker.is_switched_off(rule));
    let (readable, unreadable): (Vec<_>, Vec<_>) = due.partition(|rule| rule.can_judge(cx));
    for rule in unreadable {
        tracker.hold(rule, site, cx.now);
        pacing.forget(rule.id);
    }
    if scopes.remove(&Scope::Site) {
        follow_ups.note(site, Scope::Site, judge_site(cx, &readable, pacing, tracker));
    }
    let judged: Vec<_> = in_parallel(Vec::from_iter(scopes))
        .map(|scope| {
            // Nearly every verdict is empty, and matters only where it ends a finding.
            let verdicts: Vec<_> = (readable.iter())
                .filter_map(|rule| Some((*rule, rule.judge(cx, &scope)?)))
                .filter(|(rule, verdict)| !verdict.is_empty() || tracker.has_findings_in(rule.id, site, &scope))
                .collect();
            (missing_reads::of(cx, &scope), scope, verdicts)
        })
        .collect();
    for (queries, scope, verdicts) in judged {
        let mut notes = FollowUp { queries, ..FollowUp::default() };
        for (rule, verdict) in verdicts {
            record(verdict, rule, cx, &scope, tracker, &mut notes);
        }
        follow_ups.note(site, scope, notes);
    }
}

fn judge_site(cx: &Context, readable: &[&Rule], pacing: &mut Pacing, tracker: &mut Tracker) -> FollowUp {
    let is_watched = !cx.site.focus.is_empty() || tracker.has_findings(rules::node_unreachable::RULE.id, &cx.site.id);
    pacing
        .run_if_due(None, Cost::EveryNode, is_watched, cx, |notes| notes.queries = missing_reads::of(cx, &Scope::Site));
    for rule in readable.iter().filter(|rule| matches!(rule.check, Check::Site(_))) {
        let has_findings = tracker.has_findings(rule.id, &cx.site.id);
        pacing.run_if_due(Some(rule.id), rule.cost, has_findings, cx, |notes| {
            record(rule.judge(cx, &Scope::Site).unwrap_or_default(), rule, cx, &Scope::Site, tracker, notes);
        });
    }
    pacing.follow_up()
}

fn record(verdict: Verdict, rule: &Rule, cx: &Context, scope: &Scope, tracker: &mut Tracker, notes: &mut FollowUp) {
    tracker.record((rule, &cx.site.id, scope), verdict.signals, &verdict.unknowns, cx.now);
    if !verdict.blind_spots.is_empty()
        && matches!(scope, Scope::Job(job) if !tuning::excludes_job(&tracker.tunings, &rule.id, job))
    {
        notes.blind_spots.extend(verdict.blind_spots.into_iter().map(|(kind, reason)| (kind, reason, rule.id)));
    }
    notes.queries.extend(verdict.queries);
    notes.watches.extend(verdict.watches);
    notes.again_at = notes.again_at.into_iter().chain(verdict.again_at).min();
    notes.unknowns.extend(verdict.unknowns.into_iter().map(|unknown| (unknown.reason, rule.id, unknown.name)));
}
