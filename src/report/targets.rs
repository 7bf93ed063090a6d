//! The result of `check` for some targets alone.

use super::{Status, json as whole, text, why};
use crate::diagnosis::why::TargetHealth;
use crate::diagnosis::why::scope::{TargetRef, narrowed};
use crate::report::prelude::*;

pub struct TargetCheck {
    observation: Observation,
    answers: Vec<Answer>,
    /// How `--wait` ended. That alone decides the status.
    ending: Option<(Status, String)>,
}

impl TargetCheck {
    pub fn new(observation: &Observation, targets: &[TargetRef], ending: Option<(Status, String)>) -> Self {
        let answers = targets.iter().filter_map(|(site, object)| Answer::about(observation, site, object)).collect();
        Self { observation: narrowed(observation, targets), answers, ending }
    }

    pub fn status(&self) -> Status {
        let has = |health| self.answers.iter().any(|answer| answer.health == health);
        // No rule has a finding for a job that is stopped or scaled to 0.
        let is_switched_off = self.answers.iter().any(|answer| {
            answer.health == TargetHealth::Down && answer.chain.findings.is_empty() && answer.chain.has_cause
        });
        match self.ending {
            _ if is_switched_off => Status::Critical,
            Some((Status::Warning, _)) if has(TargetHealth::Down) && self.has_outage() => Status::Critical,
            Some((status, _)) => status,
            None if self.observation.confirmed(Severity::Critical) > 0 => Status::Critical,
            None if self.observation.confirmed(Severity::Warning) > 0 => Status::Warning,
            None if self.answers.iter().any(|answer| answer.is_unproven)
                || self.observation.suspected_outage().is_some() =>
            {
                Status::Unknown
            }
            None if has(TargetHealth::Down) && self.observation.muted.is_empty() => Status::Unknown,
            None => Status::Ok,
        }
    }

    fn has_outage(&self) -> bool {
        let mut all = self.observation.all_findings().chain(&self.observation.muted);
        all.any(|each| each.is_confirmed() && each.signal.severity == Severity::Critical)
    }

    /// A target serves nothing, and no finding says that it should by now.
    pub fn is_starting(&self) -> bool {
        self.status() == Status::Unknown
            && self.answers.iter().any(|answer| answer.health == TargetHealth::Down || answer.is_unproven)
    }

    /// Why `--wait` ended with a target that is not healthy.
    fn unfinished(&self) -> Option<&String> {
        self.ending.as_ref().filter(|(status, _)| *status != Status::Ok).map(|(_, why)| why)
    }

    pub fn text(&self) -> String {
        let answers = self.answers.iter();
        let states =
            answers.map(|each| format!("{} is {} ({})", each.target.name, each.health.word(), each.target.summary));
        let is_doubted =
            self.status() == Status::Ok && self.answers.iter().any(|each| each.health != TargetHealth::Healthy);
        let states = listed(states, 5);
        let first = match &self.ending {
            _ if let Some(why) = self.unfinished() => format!("{why}; {states}"),
            Some((_, words)) if is_doubted => {
                format!("{} passed: {words}", listed(self.answers.iter().map(|each| &each.target.name), 5))
            }
            _ if is_doubted => format!("{states}, but no alarm is confirmed"),
            _ => states,
        };
        let mut parts = vec![format!("{}: {first}", self.status().word().to_uppercase())];
        parts.extend(text::incidents_in_brief(&self.observation));
        let unwell =
            self.answers.iter().filter(|each| self.unfinished().is_some() && each.health != TargetHealth::Healthy);
        parts.extend(unwell.map(|answer| why::text(answer, &self.observation)));
        parts.extend(text::not_checked(&self.observation));
        parts.join("\n\n")
    }

    pub fn summary(&self) -> Value {
        let target = |each: &Answer| json!({"name": each.target.name, "health": each.health.word(), "summary": each.target.summary});
        let mut value = whole::summary(&self.observation, self.status());
        value["targets"] = self.answers.iter().map(target).collect();
        value
    }

    pub fn json(&self) -> Value {
        let mut value = whole::status(&self.observation);
        value["status"] = self.status().word().into();
        // What is not about the targets may not have been read.
        value["regions"] = json!([]);
        value["datacenters"] = json!([]);
        let without_dependents = |mut answer: Value| {
            answer.as_object_mut().map(|fields| fields.remove("affects"));
            answer
        };
        value["targets"] =
            self.answers.iter().map(|answer| without_dependents(why::json(answer, &self.observation))).collect();
        value["unfinished"] = json!(self.unfinished());
        value
    }
}
