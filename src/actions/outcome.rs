//! How a step ended.

use crate::actions::prelude::*;
use crate::client::input::Event;
use crate::diagnosis::jobs::waits;
use crate::diagnosis::observation::Observation;

/// With what was found.
pub type Verdict = (Outcome, String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    /// The finding has cleared.
    Fixed,
    /// The change shows when read back.
    Done,
    #[strum(serialize = "not fixed")]
    NotFixed,
    #[strum(serialize = "came back")]
    CameBack,
    /// The request may or may not have taken effect.
    #[strum(serialize = "outcome unknown")]
    Unknown,
    /// The cluster said no, or the request never left.
    Failed,
    /// What the plan rested on has moved, so nothing was sent.
    #[strum(serialize = "not sent")]
    Moved,
    /// The endings of what was followed, besides `Done` and `Failed`.
    Healthy,
    Stalled,
}
impl Outcome {
    pub fn succeeded(self) -> bool {
        matches!(self, Self::Fixed | Self::Done | Self::Healthy)
    }

    pub fn word(self) -> &'static str {
        self.into()
    }
}

/// What goes with an outcome, and is never stored.
#[derive(Clone, Debug, Default)]
pub struct Aftermath {
    /// For an inverse that holds a value, and so cannot be written as arguments.
    pub undo: Option<Intent>,
    /// The diff to make in the user's own copy of the job.
    pub carry_back: Vec<Text>,
    /// What a command printed, masked.
    pub output: Vec<Text>,
    /// The jobs that it may have cured, whose allocations may still sit out a delay.
    pub cured: Vec<(SiteId, Key)>,
}

#[derive(Clone, Debug)]
pub struct Report {
    pub intent: Intent,
    pub title: String,
    pub outcome: Outcome,
    pub detail: Text,
    /// The arguments of `act` that undo it, if it took effect and has a plain inverse.
    pub inverse: Vec<Text>,
    /// For whoever follows it to its end: what was predicted, and when the step began.
    pub prediction: Prediction,
    pub sent: Time,
    pub aftermath: Aftermath,
    /// In the last report of a plan: its entry in the journal, and why that is not kept or not shared.
    pub entry: Option<(JournalEntry, Option<String>)>,
}

pub fn outcome_sentence(outcome: &str, action: &str, detail: &str) -> Text {
    format!("{outcome}: {}; {detail}", redact(action)).into()
}

impl Report {
    pub fn sentence(&self) -> Text {
        outcome_sentence(self.outcome.word(), &self.title, &self.detail)
    }

    pub fn can_be_undone(&self) -> bool {
        !self.inverse.is_empty() || self.aftermath.undo.is_some()
    }

    /// What is left to do before the jobs that it has cured run again.
    pub fn retries(&self, observation: &Observation) -> Vec<Repair> {
        let is_held_back = |(site, job): &&(SiteId, Key)| {
            observation.site(site).is_some_and(|(_, Site { workload, .. })| {
                workload.jobs.get(job).is_some_and(|job| job.is_long_running())
                    && workload.of_job(job).any(|each| waits::is_held_back(workload, each, observation.now))
            })
        };
        let retry =
            |(site, job): &(SiteId, Key)| Repair { site: site.clone(), action: RepairAction::Retry(job.clone()) };
        self.aftermath.cured.iter().filter(is_held_back).map(retry).collect()
    }

    pub fn event(&self, who: &str) -> Event {
        let repaired =
            self.intent.repairs.as_ref().filter(|_| self.outcome == Outcome::Fixed).map(|finding| finding.id.clone());
        Event::Acted {
            site: self.intent.site.clone(),
            report: outcome_sentence(self.outcome.word(), &format!("{} by {who}", self.title), &self.detail),
            succeeded: self.outcome.succeeded(),
            repaired,
        }
    }
}
