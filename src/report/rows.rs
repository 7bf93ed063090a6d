//! An incident as rows: its cause, and under that one row for each job, service or node that it hurts.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use crate::diagnosis::why::subject_of;
use crate::report::prelude::*;

/// Of the effects of one rule. With more than twice as many, the rest are only counted.
const WORST_FEW: usize = 3;

pub struct Row {
    /// The weightiest of the findings about the same thing.
    pub finding: Arc<Finding>,
    /// It counts rows, and not findings.
    pub depth: usize,
    pub is_likely: bool,
}

fn weight(finding: &Finding) -> impl Ord + use<> {
    (finding.is_confirmed(), finding.signal.severity, matches!(finding.signal.subject, ObjectRef::Group(..)))
}

/// The first is the cause. While that is only suspected, a confirmed finding about the same thing stands for it.
pub fn rows(incident: &Incident, observation: &Observation) -> Vec<Row> {
    let subject = |finding: &Finding| {
        let (site, step) = subject_of(observation, finding);
        (site, step.object)
    };
    let Some(root) = incident.unmuted().next() else { return Vec::new() };
    let of_root = subject(root);
    let confirmed = incident.unmuted().find(|finding| finding.is_confirmed() && subject(finding) == of_root);
    let first = confirmed.unwrap_or(root);
    let mut rows = vec![Row { finding: Arc::clone(first), depth: 0, is_likely: false }];
    // The depth at which the effects of each finding above this one are shown.
    let (mut below, mut positions) = (vec![1], HashMap::new());
    for RankedFinding { finding, depth } in &incident.findings {
        below.truncate(depth + 1);
        let (own, shown_at) = (subject(finding), below.last().copied().unwrap_or(1));
        if finding.id == first.id || finding.mute.is_some() {
            below.push(shown_at);
            continue;
        }
        let is_about_root = own == of_root;
        // Each cause has a repair of its own, so it keeps its row.
        let position = *positions.entry((own, finding.signal.is_cause.then_some(&finding.id))).or_insert(rows.len());
        if position == rows.len() {
            rows.push(Row { finding: Arc::clone(finding), depth: shown_at, is_likely: false });
        }
        let Some(row) = rows.get_mut(position) else { continue };
        row.is_likely |= finding.is_likely_an_effect();
        if weight(finding) > weight(&row.finding) {
            row.finding = Arc::clone(finding);
        }
        below.push(row.depth + usize::from(!is_about_root));
    }
    rows
}

/// Keeps the worst few effects of each rule, and says in a sentence what is left out.
pub fn shorten(rows: &mut Vec<Row>) -> Option<String> {
    let mut by_rule: BTreeMap<RuleId, Vec<(Reverse<Severity>, usize)>> = BTreeMap::new();
    for (position, Row { finding, .. }) in rows.iter().enumerate().skip(1) {
        by_rule.entry(finding.rule).or_default().push((Reverse(finding.signal.severity), position));
    }
    let (mut dropped, mut counts) = (BTreeSet::new(), Vec::new());
    for (rule, mut alike) in by_rule.into_iter().filter(|(_, alike)| alike.len() > 2 * WORST_FEW) {
        alike.sort_unstable();
        counts.push(format!("{} more {rule}", alike.len() - WORST_FEW));
        dropped.extend(alike.into_iter().skip(WORST_FEW).map(|(_, position)| position));
    }
    // What lies under an effect that is left out moves up, so that it does not seem to follow from another.
    let mut above: Vec<bool> = Vec::new();
    for (position, mut row) in std::mem::take(rows).into_iter().enumerate() {
        above.truncate(row.depth);
        row.depth = above.iter().filter(|is_kept| **is_kept).count();
        above.push(!dropped.contains(&position));
        rows.extend((!dropped.contains(&position)).then_some(row));
    }
    (!counts.is_empty()).then(|| format!("and {}", counts.join(", ")))
}
