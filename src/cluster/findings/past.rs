//! What has happened and is over, which no read of the cluster would bring back.

use std::sync::Arc;

use crate::cluster::{Finding, Incident, Investigation, SiteId, Text, Time, TimelineEntry};

#[derive(Clone, Debug, Default)]
pub struct Past {
    pub timeline: Vec<(TimelineEntry, SiteId)>,
    /// Alarms that have cleared, and when.
    pub ended: Vec<(Time, Arc<Finding>)>,
    pub ended_incidents: Vec<(Time, Arc<Incident>)>,
}

/// What the diagnosis concluded. A recording holds it, so that a replay shows what was shown then.
#[derive(Clone, Debug, Default)]
pub struct Concluded {
    /// Each with the ids of the findings that share it.
    pub investigations: Vec<(Vec<Text>, Arc<Investigation>)>,
    pub incidents: Vec<Arc<Incident>>,
}

impl Concluded {
    pub fn prepare_to_record(&mut self, keeps_quotes: bool) {
        self.investigations.iter_mut().for_each(|(_, found)| Arc::make_mut(found).prepare_to_record(keeps_quotes));
        self.incidents.iter_mut().for_each(|incident| Arc::make_mut(incident).prepare_to_record(keeps_quotes));
    }
}

impl Past {
    pub fn prepare_to_record(&mut self, keeps_quotes: bool) {
        self.ended.iter_mut().for_each(|(_, finding)| Arc::make_mut(finding).prepare_to_record(keeps_quotes));
        self.ended_incidents
            .iter_mut()
            .for_each(|(_, incident)| Arc::make_mut(incident).prepare_to_record(keeps_quotes));
    }
}
