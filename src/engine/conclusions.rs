//! Hands what the diagnosis concluded to a recording, and takes it back in a replay, which has no quotes to conclude it from.

use std::collections::HashSet;

use crate::engine::prelude::*;

#[derive(Clone, Default)]
pub struct Conclusions {
    /// Of the last step.
    pub latest: Concluded,
    /// By finding. `None` in a live session, and in a recording from before format 3.
    recorded: Option<HashMap<Text, Arc<Investigation>>>,
}

impl Concluded {
    /// Findings that share an investigation still do when it is read back.
    pub fn of<'a>(
        investigated: impl Iterator<Item = (&'a Text, &'a Arc<Investigation>)>,
        incidents: Vec<Arc<Incident>>,
    ) -> Self {
        let (mut investigations, mut positions) = (Vec::new(), HashMap::new());
        for (finding, found) in investigated {
            let position = *positions.entry(Arc::as_ptr(found)).or_insert(investigations.len());
            if position == investigations.len() {
                investigations.push((Vec::new(), Arc::clone(found)));
            }
            investigations.get_mut(position).into_iter().for_each(|(findings, _)| findings.push(finding.clone()));
        }
        Self { investigations, incidents }
    }
}

impl Conclusions {
    /// Each recorded incident takes the place of the one that the replay has formed, so its id and its past are those of then.
    pub fn take_back(&mut self, Concluded { investigations, incidents }: Concluded, open: &mut Vec<Arc<Incident>>) {
        let recorded = self.recorded.get_or_insert_default();
        for (findings, found) in investigations {
            recorded.extend(findings.into_iter().map(|finding| (finding, Arc::clone(&found))));
        }
        let causes: HashSet<&Text> = incidents.iter().filter_map(|incident| incident.cause_ids.last()).collect();
        open.retain(|incident| incident.cause_ids.last().is_none_or(|cause| !causes.contains(cause)));
        open.extend(incidents);
    }

    /// In a replay: each finding whose investigation is not the recorded one.
    pub fn replayed<'a>(
        &self,
        findings: impl Iterator<Item = &'a Arc<Finding>>,
    ) -> Option<Vec<(Text, Arc<Investigation>)>> {
        let recorded = self.recorded.as_ref()?;
        let news = |finding: &Arc<Finding>| {
            let found = recorded
                .get(&finding.id)
                .filter(|found| finding.investigation.as_ref().is_none_or(|held| !Arc::ptr_eq(held, found)))?;
            Some((finding.id.clone(), Arc::clone(found)))
        };
        Some(findings.filter_map(news).collect())
    }

    pub fn forget(&mut self, finding: &Text) {
        self.recorded.iter_mut().for_each(|recorded| drop(recorded.remove(finding)));
    }
}
