//! What was found on looking into a finding that shows only a symptom.

use crate::cluster::{Cause, Diagnosis, ObjectRef, Repair, RepairAction, SiteId, Text};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Investigation {
    /// The few words that say most, to follow the finding's summary.
    pub reason: Option<String>,
    /// The allocation, or the Consul entry with no allocation, that `reason` is about.
    pub sample: Option<Text>,
    pub evidence: Vec<String>,
    /// Findings about a dependency, a node or a parent job. They count after the rule's own causes.
    pub causes: Vec<Cause>,
    /// A cause that has no finding of its own, such as a job version or a service that was stopped.
    pub origin: Option<Step>,
    /// The task's, the check's or Nomad's own words say why it fails.
    pub is_explained: bool,
    /// A service that it needs has just lost one of its own, and its next checks will tell whether that matters.
    pub awaits_checks: bool,
    pub ruled_out: Vec<String>,
    /// What could not be looked at, and why.
    pub missing: Vec<String>,
    pub advice: Option<Advice>,
    /// For a known message in an agent's log. It goes before the advice.
    pub cure: Option<&'static str>,
}

/// One link of the chain from a symptom to its cause.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Step {
    /// `job`, `service`, `node`, `server`, `change` or another plain word.
    pub kind: &'static str,
    pub name: String,
    pub summary: String,
    pub evidence: Vec<String>,
    /// That it causes the step before rests on timing alone.
    pub likely: bool,
    pub object: Option<ObjectRef>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Advice {
    pub next: String,
    pub command: String,
    /// What `command` does, if that is one of the console's own actions.
    pub repair: Option<Repair>,
}

impl Advice {
    pub fn to_repair(next: String, site: &SiteId, action: RepairAction) -> Self {
        let repair = Repair { site: site.clone(), action };
        Self { next, command: repair.command(), repair: Some(repair) }
    }
}

impl Investigation {
    /// The rule's diagnosis with what was found.
    pub fn added_to(&self, reported: &Diagnosis) -> Diagnosis {
        let mut diagnosis = reported.clone();
        let instance = reported.subject.allocation_id().or(reported.names.service_id.as_ref());
        let is_about_sample = instance.zip(self.sample.as_ref()).is_none_or(|(own, sample)| own == sample);
        if let Some(reason) = self.reason.as_ref().filter(|_| is_about_sample) {
            diagnosis.summary = format!("{}; {reason}", diagnosis.summary);
        }
        let origin = self.origin.iter().flat_map(|step| std::iter::once(&step.summary).chain(&step.evidence));
        diagnosis.evidence.splice(0..0, self.evidence.iter().chain(origin).cloned());
        if let Some(Advice { next, command, repair }) = self.advice.clone() {
            (diagnosis.next, diagnosis.command, diagnosis.repair) = (next, command, repair);
        }
        if let Some(cure) = self.cure {
            diagnosis.next = format!("{cure} {}", diagnosis.next);
        }
        diagnosis
    }

    /// Undoes `added_to`, but for the rule's own advice, which is lost.
    pub fn remove_from(&self, diagnosis: &mut Diagnosis) {
        let own = self.reason.as_ref().and_then(|reason| diagnosis.summary.strip_suffix(&format!("; {reason}")));
        diagnosis.summary.truncate(own.map_or(usize::MAX, str::len));
        let added = self.evidence.len() + self.origin.as_ref().map_or(0, |step| 1 + step.evidence.len());
        diagnosis.evidence.drain(..added.min(diagnosis.evidence.len()));
        (diagnosis.next, diagnosis.command, diagnosis.repair) = Default::default();
    }
}
