//! Findings as incidents: each cause with its effects, folded into one for each job, service or node.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::chain::subject_of;
use crate::cluster::{Finding, Node, RuleId, Severity, Text, listed};
use crate::diagnosis::context::Context;
use crate::diagnosis::nodes::outages::what_they_share;
use crate::diagnosis::observation::{Observation, RankedFinding};
use crate::diagnosis::rules::{group_unhealthy, node_unreachable};

const FEWEST_MERGED: usize = 4;
const WORST_FEW: usize = 3;

pub struct Incident {
    pub root: RankedFinding,
    /// Each comes after the one that causes it.
    pub effects: Vec<Effect>,
    /// The other causes that the root stands for. Its summary is about them all.
    pub merged: Vec<Text>,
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
    (finding.is_confirmed(), finding.signal.severity, finding.rule == group_unhealthy::RULE.id)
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
    let incident = |(root, effects): (&RankedFinding, Vec<_>)| Incident {
        root: root.clone(),
        effects: fold(observation, &root.finding, &effects),
        merged: Vec::new(),
    };
    merge_silent_nodes(observation, trees.into_iter().map(incident).collect())
}

/// Many nodes of a region that are silent with no known cause are one incident, which says what they share.
fn merge_silent_nodes(observation: &Observation, mut all: Vec<Incident>) -> Vec<Incident> {
    for (cluster, site) in observation.sites() {
        let is_silent = |each: &Incident| {
            let root = &each.root.finding;
            root.rule == node_unreachable::RULE.id
                && root.site == site.id
                && root.investigation.as_ref().is_none_or(|found| !found.is_explained)
        };
        let enough = all.iter().filter(|each| is_silent(each)).count() >= FEWEST_MERGED;
        let Some(position) = all.iter().position(is_silent).filter(|_| enough) else { continue };
        let silent: Vec<Incident> = all.extract_if(.., |each| is_silent(each)).collect();
        let mut nodes: Vec<&Node> = silent
            .iter()
            .filter_map(|each| site.workload.nodes.get(each.root.finding.signal.node()?))
            .map(AsRef::as_ref)
            .collect();
        nodes.sort_by_key(|node| &node.name);
        let shared = what_they_share(&Context { now: observation.now, cluster, site }, &nodes)
            .map(|shared| format!(", {shared}"));
        let summary = format!(
            "{} nodes are silent{}: {}",
            silent.len(),
            shared.unwrap_or_default(),
            listed(nodes.iter().map(|node| &node.name), 3)
        );
        let mut silent = silent.into_iter();
        if let Some(mut first) = silent.next() {
            Arc::make_mut(&mut first.root.finding).signal.summary = summary;
            for each in silent {
                first.merged.push(each.root.finding.id.clone());
                first.effects.extend(each.effects);
            }
            all.insert(position, first);
        }
    }
    all
}

impl Incident {
    /// Keeps the worst few effects of each rule, and says in a sentence what is left out.
    pub fn shorten(&mut self) -> Option<String> {
        let mut by_rule: BTreeMap<RuleId, Vec<(Severity, usize)>> = BTreeMap::new();
        for (position, Effect { shown, .. }) in self.effects.iter().enumerate() {
            by_rule.entry(shown.finding.rule).or_default().push((shown.finding.signal.severity, position));
        }
        let (mut dropped, mut counts) = (BTreeSet::new(), Vec::new());
        for (rule, mut alike) in by_rule.into_iter().filter(|(_, alike)| alike.len() > 2 * WORST_FEW) {
            alike.sort_by_key(|(severity, position)| (Reverse(*severity), *position));
            counts.push(format!("{} more {rule}", alike.len() - WORST_FEW));
            dropped.extend(alike.into_iter().skip(WORST_FEW).map(|(_, position)| position));
        }
        // What lies under an effect that is left out moves up, so that it does not seem to follow from another.
        let mut above: Vec<bool> = Vec::new();
        for (position, mut effect) in std::mem::take(&mut self.effects).into_iter().enumerate() {
            above.truncate(effect.shown.depth.saturating_sub(1));
            effect.shown.depth = 1 + above.iter().filter(|is_kept| **is_kept).count();
            above.push(!dropped.contains(&position));
            self.effects.extend((!dropped.contains(&position)).then_some(effect));
        }
        (!counts.is_empty()).then(|| format!("and {}", counts.join(", ")))
    }
}

/// Each cause, with its effects under it.
pub fn rows_of(incidents: Vec<Incident>) -> Vec<RankedFinding> {
    let rows = |Incident { root, effects, .. }| {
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
