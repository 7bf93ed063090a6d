//! Findings as incidents: each cause with its effects, folded into one for each job, service or node.

use std::collections::HashMap;
use std::sync::Arc;

use super::chain::subject_of;
use crate::engine::{Observation, RankedFinding};
use crate::model::Finding;
use crate::rules::group_unhealthy;

pub struct Incident {
    pub root: RankedFinding,
    /// Each comes after the one that causes it.
    pub effects: Vec<Effect>,
}

pub struct Effect {
    /// The worst of those about the same thing. Its depth counts folded effects, and not findings.
    pub shown: RankedFinding,
    pub folded: Vec<Arc<Finding>>,
}

impl Effect {
    /// Whether its link to the cause rests on timing alone.
    pub fn is_likely(&self) -> bool {
        self.folded
            .iter()
            .chain([&self.shown.finding])
            .any(|each| each.cause.as_ref().is_some_and(|cause| cause.likely))
    }
}

fn weight(finding: &Finding) -> impl Ord + use<> {
    (finding.is_confirmed(), finding.diagnosis.severity, finding.rule == group_unhealthy::RULE.id)
}

/// Worst first. Findings that share one investigation, such as a failing check on each instance, are one incident.
pub fn incidents(observation: &Observation) -> Vec<Incident> {
    let (mut trees, mut positions): (Vec<(&RankedFinding, Vec<RankedFinding>)>, _) = (Vec::new(), HashMap::new());
    for (root, effects) in observation.findings.chunk_by(|_, next| next.depth > 0).filter_map(<[_]>::split_first) {
        let investigation = root.finding.investigation.as_ref().map(Arc::as_ptr);
        let position = investigation.map_or(trees.len(), |shared| *positions.entry(shared).or_insert(trees.len()));
        match trees.get_mut(position) {
            Some((_, all)) => {
                let deeper = |each: &RankedFinding| RankedFinding { depth: each.depth + 1, ..each.clone() };
                all.extend(std::iter::once(root).chain(effects).map(deeper));
            }
            None => trees.push((root, effects.to_vec())),
        }
    }
    trees
        .into_iter()
        .map(|(root, effects)| Incident { root: root.clone(), effects: fold(observation, &root.finding, &effects) })
        .collect()
}

/// Each cause, with its effects under it.
pub fn rows_of(incidents: Vec<Incident>) -> Vec<RankedFinding> {
    let rows = |Incident { root, effects }| {
        std::iter::once(root).chain(effects.into_iter().map(|effect: Effect| effect.shown))
    };
    incidents.into_iter().flat_map(rows).collect()
}

fn fold(observation: &Observation, root: &Finding, findings: &[RankedFinding]) -> Vec<Effect> {
    let subject = |finding: &Finding| {
        let (site, step) = subject_of(observation, finding);
        (site, step.object)
    };
    let (mut effects, mut positions): (Vec<Effect>, _) = (Vec::new(), HashMap::new());
    // The depth at which the effects of each finding above this one are shown.
    let mut below = vec![1];
    for RankedFinding { finding, depth } in findings {
        below.truncate(*depth);
        let (own, shown_at) = (subject(finding), below.last().copied().unwrap_or(1));
        let is_about_root = own == subject(root);
        let position = *positions.entry(own).or_insert(effects.len());
        match effects.get_mut(position) {
            Some(effect) if weight(finding) > weight(&effect.shown.finding) => {
                effect.folded.push(std::mem::replace(&mut effect.shown.finding, Arc::clone(finding)));
            }
            Some(effect) => effect.folded.push(Arc::clone(finding)),
            None => effects.push(Effect {
                shown: RankedFinding { finding: Arc::clone(finding), depth: shown_at },
                folded: Vec::new(),
            }),
        }
        below.push(effects.get(position).map_or(shown_at, |effect| effect.shown.depth) + usize::from(!is_about_root));
    }
    effects
}
