//! What the engine has made of a `TestCluster`.

use super::cluster::{TestCluster, east};
use crate::cluster::{Finding, RankedFinding, RuleId, Severity, Site, Text};
use crate::diagnosis::observation::Observation;
use crate::diagnosis::why::{Answer, find_target};
use crate::engine::EngineEvent;
use crate::engine::tracker::Transition;

impl TestCluster {
    pub fn observation(&self) -> Observation {
        self.engine.observation()
    }

    pub fn why(&self, target: &str) -> Answer {
        let observation = self.observation();
        let (site, object) = find_target(&observation, target).unwrap();
        Answer::about(&observation, &site, &object).unwrap()
    }

    /// The names of the steps from the target to its cause.
    pub fn chain(&self, target: &str) -> Vec<String> {
        self.why(target).chain.steps.into_iter().map(|(_, step)| step.name).collect()
    }

    /// Each incident's findings, causes first.
    pub fn ranked(&self) -> Vec<RankedFinding> {
        self.observation().incidents.iter().flat_map(|incident| incident.findings.clone()).collect()
    }

    pub fn region(&self) -> Site {
        self.observation().site(&east()).unwrap().1.clone()
    }

    /// Suspected or confirmed.
    pub fn open(&self, rule: impl Into<RuleId>) -> Vec<Finding> {
        let rule = rule.into();
        self.observation()
            .all_findings()
            .filter(|finding| finding.rule == rule)
            .map(|each| Finding::clone(each))
            .collect()
    }

    pub fn confirmed(&self, rule: impl Into<RuleId>) -> Vec<Finding> {
        let rule = rule.into();
        self.open(rule).into_iter().filter(Finding::is_confirmed).collect()
    }

    /// The rule's one finding, which must be confirmed.
    #[track_caller]
    pub fn only(&self, rule: impl Into<RuleId>) -> Finding {
        let rule = rule.into();
        let mut open = self.open(rule);
        assert!(open.len() == 1 && open[0].is_confirmed(), "{rule}: {open:#?}\n{:?}", self.observation().not_checked);
        open.remove(0)
    }

    /// The rules of all that was ever confirmed above info.
    pub fn alarms(&self) -> Vec<RuleId> {
        let alarm = |event: &EngineEvent| match event {
            EngineEvent::Finding(Transition::Confirmed, each) if each.signal.severity > Severity::Info => {
                Some(each.rule)
            }
            _ => None,
        };
        self.events.iter().filter_map(alarm).collect()
    }

    pub fn unchecked(&self, rule: impl Into<RuleId>) -> Option<Text> {
        let rule = rule.into();
        self.observation()
            .not_checked
            .into_iter()
            .find(|unchecked| unchecked.rules.contains(&rule))
            .map(|unchecked| unchecked.reason)
    }
}
