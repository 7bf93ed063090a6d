//! What has happened and is over, which no read of the cluster would bring back.

use std::sync::Arc;

use crate::cluster::{Finding, Incident, SiteId, Time, TimelineEntry};

#[derive(Clone, Debug, Default)]
pub struct Past {
    pub timeline: Vec<(TimelineEntry, SiteId)>,
    /// Alarms that have cleared, and when.
    pub ended: Vec<(Time, Arc<Finding>)>,
    pub ended_incidents: Vec<(Time, Arc<Incident>)>,
}

impl Past {
    pub fn prepare_to_record(&mut self, keeps_quotes: bool) {
        self.ended.iter_mut().for_each(|(_, finding)| Arc::make_mut(finding).prepare_to_record(keeps_quotes));
        self.ended_incidents
            .iter_mut()
            .for_each(|(_, incident)| Arc::make_mut(incident).prepare_to_record(keeps_quotes));
    }
}
