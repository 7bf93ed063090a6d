//! What was found on looking into a finding that shows only a symptom.

use crate::cluster::{Advice, Candidate, ErrorClass, SiteId, Text, mask_uuids};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Investigation {
    /// The task group and its region, where it is about one.
    pub group: Text,
    pub region: Option<SiteId>,
    /// The few words that say most, to follow the finding's summary.
    pub reason: Option<Evidence>,
    /// The allocation, or the Consul entry with no allocation, that `reason` is about.
    pub sample: Option<Text>,
    pub evidence: Vec<Evidence>,
    /// All that were weighed, best first.
    pub candidates: Vec<Candidate>,
    /// The checks of a service that it needs may have yet to notice an outage, and their next run will tell.
    pub awaits_checks: bool,
    /// The agents whose logs are being followed, and may yet say why.
    pub awaits_logs: Vec<Text>,
    /// What it cannot read or may not do is no fault of the allocation, so a restart or a new one would fare no better.
    pub replacement_would_fail: bool,
    /// Where there was nothing to weigh.
    pub ruled_out: Vec<String>,
    /// What could not be looked at, and why.
    pub missing: Vec<String>,
    /// For when no candidate brings its own.
    pub advice: Option<Advice>,
    /// It holds whatever the cause is, since someone has begun the repair.
    pub repair_under_way: Option<Advice>,
}

/// The console's own words, kept apart from what it quotes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evidence {
    pub text: String,
    pub quote: Option<Quote>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Quote {
    /// `None` in a recording, unless the user has asked for quotes.
    pub line: Option<Text>,
    pub class: ErrorClass,
}

impl Evidence {
    pub fn quoting(text: impl Into<String>, line: Text) -> Self {
        Self { text: text.into(), quote: Some(Quote { class: ErrorClass::of(&line), line: Some(line) }) }
    }
}

impl From<String> for Evidence {
    fn from(text: String) -> Self {
        Self { text, quote: None }
    }
}

impl Investigation {
    /// A recording does not tell which UUIDs are ids, so the quotes that it keeps have none.
    pub fn prepare_to_record(&mut self, keeps_quotes: bool) {
        for quote in self.evidence.iter_mut().chain(&mut self.reason).flat_map(|evidence| &mut evidence.quote) {
            quote.line = quote.line.as_ref().filter(|_| keeps_quotes).map(|line| mask_uuids(line, |_| false));
        }
    }
}
