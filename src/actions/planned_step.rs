//! A planned step, with the way to read its effect back.

use std::path::PathBuf;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::actions::outcome::Aftermath;
use crate::actions::prelude::*;
use crate::client::api::job_secrets::JobSecrets;
use crate::client::guard::{Step, Write};
use crate::diagnosis::placement::prediction::Change;
use crate::diagnosis::placement::prediction::agreement::RUNS_FOR;

/// What reading back has found so far.
pub enum Progress {
    Waiting(String),
    /// It looks right, but has not for long enough.
    Holding(String),
    /// Waiting longer cannot help.
    Failed(String),
    /// With the allocation that took the target's place, if one did.
    Reached(String, Option<Text>),
}

impl Progress {
    pub fn when(reached: bool, state: String) -> Self {
        if reached { Self::Reached(state, None) } else { Self::Waiting(state) }
    }
}

/// Reads back, given the reply to the write.
pub type Check = Box<dyn Fn(Value) -> BoxFuture<'static, Result<Progress>> + Send + Sync>;

/// A planned step with the way to verify it.
pub struct PlannedStep {
    pub step: Step,
    pub changes: Vec<Change>,
    pub awaits_prediction: bool,
    pub check: Option<Check>,
    /// How long the change may take to show.
    pub time_limit: Duration,
    pub aftermath: Aftermath,
    /// For a command whose output the user is to see.
    pub shows_output_without: Option<JobSecrets>,
}

impl PlannedStep {
    pub fn new(site: &SiteId, title: String, target: impl Into<Text>, impact: String) -> Self {
        let ((operations, warnings, basis), target) = (Default::default(), target.into());
        let step = Step {
            site: site.clone(),
            namespace: None,
            title,
            names: vec![target.clone()],
            target,
            operations,
            impact,
            warnings,
            basis,
            diff: Vec::new(),
            region: site.clone(),
            prediction: Prediction::default(),
            part_of: None,
            takes_yes: false,
            inverse: Vec::new(),
        };
        Self {
            step,
            changes: Vec::new(),
            awaits_prediction: false,
            check: None,
            time_limit: seconds(30),
            aftermath: Aftermath::default(),
            shows_output_without: None,
        }
    }

    pub fn sending(mut self, write: Write) -> Self {
        self.step.namespace = write.query.iter().find(|(name, _)| *name == "namespace").map(|(_, value)| value.clone());
        self.step.operations.push(Operation::Write(write));
        self
    }

    pub fn saving(mut self, path: PathBuf, stale: bool) -> Self {
        self.step.operations.push(Operation::Save { path, stale });
        self
    }

    pub fn warning(mut self, warnings: impl IntoIterator<Item = String>) -> Self {
        self.step.warnings.extend(warnings);
        self
    }

    /// The runner has it predicted.
    pub fn making(mut self, change: Change) -> Self {
        self.changes.push(change);
        self
    }

    /// The read-back also waits for the cluster to agree with the prediction, for as long as the groups allow.
    pub fn awaiting_health_of(self, groups: &[Group]) -> Self {
        let limit = |group: &Group| {
            group.update.healthy_deadline.saturating_add(group.shutdown_delay).saturating_add(group.stopping_time)
        };
        let longest = groups.iter().map(limit).max().unwrap_or_default();
        Self { awaits_prediction: true, time_limit: longest.saturating_add(RUNS_FOR * 2), ..self }
    }

    pub fn undone_by(mut self, arguments: impl IntoIterator<Item = String>) -> Self {
        self.step.inverse = arguments.into_iter().map(Text::from).collect();
        self
    }

    pub fn resting_on(mut self, basis: impl std::fmt::Debug) -> Self {
        self.step.basis = format!("{basis:?}");
        self
    }

    pub fn taking_up_to(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// `check` gets a copy of `state` each time, and the reply to the write.
    pub fn verified_by<S, F>(self, state: S, check: impl Fn(S, Value) -> F + Send + Sync + 'static) -> Self
    where
        S: Clone + Send + Sync + 'static,
        F: Future<Output = Result<Progress>> + Send + 'static,
    {
        Self { check: Some(Box::new(move |reply| check(state.clone(), reply).boxed())), ..self }
    }
}
