//! What a rule found.

use std::sync::Arc;

use serde::Serialize;

use crate::cluster::{
    Advice, Candidate, Cause, Confidence, Evidence, Investigation, RuleId, Severity, Signal, SiteId, Text, Time, listed,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FindingState {
    Suspected,
    Confirmed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub id: Text,
    pub rule: RuleId,
    pub site: SiteId,
    pub standing: FindingState,
    pub since: Time,
    pub signal: Signal,
    /// The highest severity that it has had since it was confirmed.
    pub worst: Severity,
    /// The candidate that leads, if one does.
    pub cause: Option<Candidate>,
    pub investigation: Option<Arc<Investigation>>,
    /// Set while the data behind it cannot be read: it is neither known to hold nor known to be over.
    pub unverified_since: Option<Time>,
    /// When its signal went away, for a finding that stays until it is acknowledged.
    pub faded_at: Option<Time>,
    pub acknowledged: bool,
    /// When it was repaired, if it has come back since.
    pub repaired_at: Option<Time>,
    pub mute: Option<crate::cluster::Mute>,
}

impl Finding {
    pub fn awaits_checks(&self) -> bool {
        self.investigation.as_ref().is_some_and(|found| found.awaits_checks)
    }

    pub fn is_confirmed(&self) -> bool {
        self.standing == FindingState::Confirmed
    }

    pub fn caused_by(&self) -> Option<&Text> {
        self.cause.as_ref()?.finding()
    }

    pub fn is_likely_an_effect(&self) -> bool {
        self.cause
            .as_ref()
            .is_some_and(|leader| leader.finding().is_some() && leader.confidence() < Confidence::Confirmed)
    }

    /// Its cause, if that lies outside it and is no finding.
    pub fn origin(&self) -> Option<&Candidate> {
        self.leader().filter(|leader| !matches!(leader.cause, Cause::Finding(_) | Cause::OwnError))
    }

    /// Its cause, past the other findings about the same tasks.
    pub fn leader(&self) -> Option<&Candidate> {
        match &self.cause {
            Some(near) if near.is_same_symptom() => Candidate::leader(self.investigation.as_ref()?.candidates.iter()),
            other => other.as_ref(),
        }
    }

    /// For the last finding of a chain: whether it shows more than a symptom.
    pub fn has_cause(&self) -> bool {
        // Candidates that are too close to choose from still show that the cause lies further on.
        let mut candidates = self.investigation.iter().flat_map(|found| &found.candidates);
        let is_cause = self.signal.is_cause && candidates.all(|candidate| candidate.confidence() < Confidence::Likely);
        self.cause.as_ref().map_or(is_cause, |leader| leader.cause.explains_itself())
    }

    /// The words that say most, unless they are another instance's.
    pub fn reason(&self) -> Option<&Evidence> {
        let found = self.investigation.as_ref()?;
        let instance = self.signal.subject.allocation_id().or(self.signal.names.service_id.as_ref());
        found.reason.as_ref().filter(|_| instance.zip(found.sample.as_ref()).is_none_or(|(own, sample)| own == sample))
    }

    pub fn advice(&self) -> Advice {
        let (found, signal) = (self.investigation.as_deref(), &self.signal);
        let of_cause = || self.leader()?.advice.as_ref();
        let of_output = || {
            found?
                .advice
                .as_ref()
                .filter(|own| own.repair.is_some() || signal.repair.is_none() || self.replacement_would_fail())
        };
        let best = found.and_then(|found| found.repair_under_way.as_ref()).or_else(of_cause).or_else(of_output);
        best.cloned().unwrap_or_else(|| self.advice_of_rule())
    }

    pub fn replacement_would_fail(&self) -> bool {
        self.investigation.as_ref().is_some_and(|found| found.replacement_would_fail)
    }

    pub fn advice_of_rule(&self) -> Advice {
        let Signal { next, command, repair, .. } = &self.signal;
        Advice { next: next.clone(), command: command.clone(), repair: repair.clone() }
    }

    pub fn prepare_to_record(&mut self, keeps_quotes: bool) {
        if let Some(found) = &mut self.investigation {
            Arc::make_mut(found).prepare_to_record(keeps_quotes);
        }
    }
}

/// Why a job may be down with no finding to say so. While there is one, nothing is called OK.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BlindSpot {
    /// The read has failed, or is of a Consul that is not watched.
    Unreadable,
    /// Nothing of a group serves, and its start is not yet overdue.
    Starting,
    BeingRead,
}

/// Rules that could not be judged somewhere, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotChecked {
    pub cluster: Text,
    /// `None` where not even the regions are known.
    pub site: Option<SiteId>,
    pub rules: Vec<RuleId>,
    pub reason: Text,
    pub blind_spot: Option<BlindSpot>,
}

impl NotChecked {
    /// `node-down, node-flapping`
    pub fn rule_names(&self) -> String {
        listed(&self.rules, usize::MAX)
    }
}
