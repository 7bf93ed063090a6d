//! Announces each incident once: when it opens, when it gets worse, spreads or its cause changes, and when it closes.

use crate::engine::prelude::*;

#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum IncidentChange {
    Opened,
    Changed,
    /// With the id of the incident that it has turned out to be a part of, if that is how it ends.
    Closed(Option<Text>),
}

impl IncidentChange {
    pub fn word(&self) -> &'static str {
        self.into()
    }
}

/// The incidents that are announced, each as it was last seen.
#[derive(Clone, Default)]
pub struct Announcements(BTreeMap<Text, Arc<Incident>>);

impl Announcements {
    /// A muted incident gives none, not even its end. It opens again if it outlasts its mute.
    pub fn update(&mut self, incidents: &[Arc<Incident>]) -> Vec<(IncidentChange, Arc<Incident>)> {
        let (mut before, mut changes) = (std::mem::take(&mut self.0), Vec::new());
        for incident in incidents {
            let told = before.remove(&incident.id);
            if incident.unmuted().next().is_none() {
                continue;
            }
            if !incident.is_alarm() {
                changes.extend(told.map(|told| (IncidentChange::Closed(None), Arc::new(told.ended()))));
                continue;
            }
            let news = |incident: &Incident| {
                (
                    incident.worst.as_ref().map(|worst| worst.severity),
                    incident.cause_ids.last().cloned(),
                    incident.worst.as_ref().map(|worst| worst.objects),
                    incident.last_cause.is_some(),
                )
            };
            match told {
                None => changes.push((IncidentChange::Opened, Arc::clone(incident))),
                Some(told) if news(&told) != news(incident) => {
                    changes.push((IncidentChange::Changed, Arc::clone(incident)));
                }
                Some(_) => {}
            }
            self.0.insert(incident.id.clone(), Arc::clone(incident));
        }
        let members = self
            .0
            .values()
            .filter(|_| !before.is_empty())
            .flat_map(|open| open.findings.iter().map(|ranked| (&ranked.finding.id, &open.id)));
        let members: HashMap<&Text, &Text> = members.collect();
        for told in before.into_values() {
            let merged_into = told.findings.iter().find_map(|ranked| members.get(&ranked.finding.id).copied()).cloned();
            changes.push((IncidentChange::Closed(merged_into), Arc::new(told.ended())));
        }
        changes
    }
}
