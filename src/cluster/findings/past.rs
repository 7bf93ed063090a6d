//! What has happened and is over, which no read of the cluster would bring back.

use std::sync::Arc;

use crate::cluster::{Finding, SiteId, Time, TimelineEntry, Topic};

#[derive(Clone, Debug, Default)]
pub struct Past {
    pub timeline: Vec<(TimelineEntry, SiteId)>,
    /// Alarms that have cleared, and when.
    pub ended: Vec<(Time, Arc<Finding>)>,
}

impl Past {
    /// Takes out what an investigation added to a finding, since that may be a line of a log or a check's output.
    pub fn remove_quotes(&mut self) {
        for (entry, _) in self.timeline.iter_mut().filter(|(entry, _)| entry.topic == Topic::Finding) {
            if let Some((own, _)) = entry.text.split_once("; ") {
                entry.text = own.into();
            }
        }
        for (_, finding) in self.ended.iter_mut().filter(|(_, finding)| finding.investigation.is_some()) {
            let finding = Arc::make_mut(finding);
            if let Some(found) = finding.investigation.take() {
                found.remove_from(&mut finding.signal);
            }
        }
    }
}
