//! The result of `check` for some targets alone.

use serde_json::{Value, json};

use super::{Status, json as whole, text, why};
use crate::engine::Observation;
use crate::model::{Severity, listed};
use crate::why::scope::{TargetRef, narrowed};
use crate::why::{Answer, TargetHealth};

pub struct TargetCheck {
    observation: Observation,
    answers: Vec<Answer>,
    /// Why `--wait` ended with a target that is not healthy, and what that makes of the status.
    unfinished: Option<(Status, String)>,
}

impl TargetCheck {
    pub fn new(observation: &Observation, targets: &[TargetRef], unfinished: Option<(Status, String)>) -> Self {
        let answers = targets.iter().filter_map(|(site, object)| Answer::about(observation, site, object)).collect();
        Self { observation: narrowed(observation, targets), answers, unfinished }
    }

    pub fn status(&self) -> Status {
        let has = |health| self.answers.iter().any(|answer| answer.health == health);
        // No rule has a finding for a job that is stopped or scaled to 0.
        let is_switched_off = self.answers.iter().any(|answer| {
            answer.health == TargetHealth::Down && answer.chain.findings.is_empty() && answer.chain.has_cause
        });
        let unfinished = self.unfinished.as_ref().map(|(status, _)| *status);
        match () {
            () if self.observation.confirmed(Severity::Critical) > 0
                || is_switched_off
                || unfinished == Some(Status::Critical) =>
            {
                Status::Critical
            }
            () if self.observation.confirmed(Severity::Warning) > 0 || unfinished.is_some() => Status::Warning,
            () if has(TargetHealth::Unknown) || self.observation.suspected_outage().is_some() => Status::Unknown,
            () if has(TargetHealth::Down) && self.observation.muted.is_empty() => Status::Unknown,
            () => Status::Ok,
        }
    }

    pub fn text(&self) -> String {
        let states = self
            .answers
            .iter()
            .map(|each| format!("{} is {} ({})", each.target.name, each.health.word(), each.target.summary));
        let reason = self.unfinished.as_ref().map(|(_, why)| format!("{why}; ")).unwrap_or_default();
        let is_suspected =
            self.status() == Status::Ok && self.answers.iter().any(|each| each.health != TargetHealth::Healthy);
        let caveat = if is_suspected { ", but no alarm is confirmed" } else { "" };
        let mut parts = vec![format!("{}: {reason}{}{caveat}", self.status().word().to_uppercase(), listed(states, 5))];
        parts.extend(text::incidents_in_brief(&self.observation));
        let unwell =
            self.answers.iter().filter(|each| self.unfinished.is_some() && each.health != TargetHealth::Healthy);
        parts.extend(unwell.map(|answer| why::text(answer, &self.observation)));
        parts.extend(text::not_checked(&self.observation));
        parts.join("\n\n")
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
        value["targets"] = self.answers.iter().map(why::json).map(without_dependents).collect();
        value["unfinished"] = json!(self.unfinished.as_ref().map(|(_, why)| why));
        value
    }
}
