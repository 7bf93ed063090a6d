//! Narrows an observation to some targets: their findings, and the causes of those.

use super::answer::Answer;
use super::chain::causes;
use super::health::findings_about;
use crate::diagnosis::observation::Observation;
use crate::diagnosis::prelude::*;

pub type TargetRef = (SiteId, ObjectRef);

/// The ids of the findings about the targets, muted ones too, and of all their causes.
pub fn findings_of(observation: &Observation, targets: &[TargetRef]) -> HashSet<Text> {
    let mut own = Vec::new();
    for (id, object) in targets {
        let Some((cluster, site)) = observation.site(id) else { continue };
        own.extend(
            findings_about(observation, &Context { now: observation.now, cluster, site }, object).into_iter().cloned(),
        );
        let all = observation.all_findings().chain(&observation.muted);
        own.extend(
            all.filter(|each| {
                each.site == *id
                    && !matches!(object, ObjectRef::Node(_))
                    && (*object == ObjectRef::Site || each.signal.is_about(object))
            })
            .cloned(),
        );
        own.extend(
            Answer::about(observation, id, object)
                .into_iter()
                .flat_map(|answer| [answer.chain.findings, answer.other_findings].concat()),
        );
    }
    own.iter().flat_map(|finding| causes(observation, finding)).map(|finding| finding.id.clone()).collect()
}

pub fn narrowed(observation: &Observation, targets: &[TargetRef]) -> Observation {
    let (ids, mut narrowed) = (findings_of(observation, targets), observation.clone());
    narrowed.incidents.retain(|incident| incident.findings.iter().any(|ranked| ids.contains(&ranked.finding.id)));
    for incident in &mut narrowed.incidents {
        Arc::make_mut(incident).findings.retain(|ranked| ids.contains(&ranked.finding.id));
    }
    narrowed.muted.retain(|each| ids.contains(&each.id));
    let is_relevant = |site: &SiteId| {
        targets.iter().any(|(own, _)| own == site || (own.cluster == site.cluster && own.provider != site.provider))
    };
    narrowed.not_checked.retain(|each| each.site.as_ref().is_none_or(is_relevant));
    narrowed
}

pub fn is_entry_of(observation: &Observation, site: &SiteId, entry: &TimelineEntry, targets: &[TargetRef]) -> bool {
    let allocation = entry
        .object
        .as_ref()
        .and_then(ObjectRef::allocation_id)
        .and_then(|id| observation.site(site)?.1.workload.allocations.get(id));
    let owners =
        allocation.into_iter().flat_map(|each| [ObjectRef::job(&each.job), ObjectRef::Node(each.node.clone())]);
    let objects: Vec<ObjectRef> = owners.chain(entry.object.clone()).chain([ObjectRef::Site]).collect();
    targets.iter().any(|(own, object)| own == site && objects.contains(object))
}
