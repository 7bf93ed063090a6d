//! What was found on looking into a finding that shows only a symptom.

use crate::cluster::{Cause, ObjectRef, Repair, RepairAction, Signal, SiteId, Text};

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
    pub origin: Option<ChainStep>,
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
pub struct ChainStep {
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
    pub fn added_to(&self, reported: &Signal) -> Signal {
        let mut signal = reported.clone();
        let instance = reported.subject.allocation_id().or(reported.names.service_id.as_ref());
        let is_about_sample = instance.zip(self.sample.as_ref()).is_none_or(|(own, sample)| own == sample);
        if let Some(reason) = self.reason.as_ref().filter(|_| is_about_sample) {
            signal.summary = format!("{}; {reason}", signal.summary);
        }
        let origin = self.origin.iter().flat_map(|step| std::iter::once(&step.summary).chain(&step.evidence));
        signal.evidence.splice(0..0, self.evidence.iter().chain(origin).cloned());
        if let Some(Advice { next, command, repair }) = self.advice.clone() {
            (signal.next, signal.command, signal.repair) = (next, command, repair);
        }
        if let Some(cure) = self.cure {
            signal.next = format!("{cure} {}", signal.next);
        }
        signal
    }

    /// Undoes `added_to`, but for the rule's own advice, which is lost.
    pub fn remove_from(&self, signal: &mut Signal) {
        let own = self.reason.as_ref().and_then(|reason| signal.summary.strip_suffix(&format!("; {reason}")));
        signal.summary.truncate(own.map_or(usize::MAX, str::len));
        let added = self.evidence.len() + self.origin.as_ref().map_or(0, |step| 1 + step.evidence.len());
        signal.evidence.drain(..added.min(signal.evidence.len()));
        (signal.next, signal.command, signal.repair) = Default::default();
    }
}
