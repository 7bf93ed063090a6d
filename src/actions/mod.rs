//! What can be done to a cluster: each action's plan from fresh reads, and the runner that takes it through the guard.

mod health;
mod intent;
mod offers;
pub mod ops;
mod permission;
pub mod recheck;
mod runner;
pub mod snapshot;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};

pub use self::intent::{Action, Intent};
pub use self::offers::{Offer, repairs};
pub use self::runner::{Outcome, Proposal, Report, outcome_sentence};
use crate::api::Writer;
use crate::api::nomad::Region;
pub use crate::api::shell::{Shell, ShellOutput};
use crate::engine::Snapshot;
use crate::guard::{Audit, Operation, Step, Write};
use crate::lookup::Directory;
use crate::model::{Failure, Provider, SiteId, Text, Time, seconds};

/// Why an action is not planned or not sent. Nothing has changed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self(failure.to_string())
    }
}

type Result<T> = std::result::Result<T, Refusal>;

/// Refuses with the message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::actions::Refusal(format!($($message)+)));
        }
    };
}
use require;

/// Everything that actions need. A read-only cluster has no writer in it.
#[derive(Clone)]
pub struct Operator {
    pub directory: Directory,
    pub writers: Arc<BTreeMap<(Text, Provider), Writer>>,
    /// `None` if there is no state folder, in which case nothing can be done.
    pub audit: Option<Audit>,
    pub snapshot_folder: PathBuf,
    pub snapshots: watch::Receiver<Arc<Snapshot>>,
    pub clock: fn() -> Time,
    /// The way to the terminal, if there is one to run a shell in.
    pub terminal: Option<mpsc::Sender<Seat>>,
}

impl Operator {
    pub fn latest(&self) -> Arc<Snapshot> {
        Arc::clone(&self.snapshots.borrow())
    }

    /// Reads from the leader.
    fn region(&self, site: &SiteId) -> Result<Region> {
        Ok(self.directory.region(site)?.consistent())
    }
}

/// A shell that waits for the terminal. Its ending is the exit status, or `None` if the user hung up.
pub struct Seat {
    pub shell: Shell,
    pub title: String,
    pub ending: oneshot::Sender<std::result::Result<Option<i64>, Failure>>,
}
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
    fn when(reached: bool, state: String) -> Self {
        if reached { Self::Reached(state, None) } else { Self::Waiting(state) }
    }
}

/// Reads back, given the reply to the write.
type Check = Box<dyn Fn(Value) -> BoxFuture<'static, Result<Progress>> + Send + Sync>;

/// A planned step with the way to verify it.
pub struct Draft {
    step: Step,
    check: Option<Check>,
    /// How long the change may take to show.
    patience: Duration,
}

impl Draft {
    fn new(site: &SiteId, title: String, target: impl Into<Text>, impact: String) -> Self {
        let (operations, warnings, basis) = Default::default();
        let step = Step {
            site: site.clone(),
            namespace: None,
            title,
            target: target.into(),
            operations,
            impact,
            warnings,
            basis,
        };
        Self { step, check: None, patience: seconds(30) }
    }

    fn sending(mut self, write: Write) -> Self {
        self.step.namespace = write.query.iter().find(|(name, _)| *name == "namespace").map(|(_, value)| value.clone());
        self.step.operations.push(Operation::Write(write));
        self
    }

    fn saving(mut self, path: PathBuf, stale: bool) -> Self {
        self.step.operations.push(Operation::Save { path, stale });
        self
    }

    fn warning(mut self, warnings: impl IntoIterator<Item = String>) -> Self {
        self.step.warnings.extend(warnings);
        self
    }

    fn resting_on(mut self, basis: impl std::fmt::Debug) -> Self {
        self.step.basis = format!("{basis:?}");
        self
    }

    fn taking_up_to(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// `check` gets a copy of `state` each time, and the reply to the write.
    fn verified_by<S, F>(self, state: S, check: impl Fn(S, Value) -> F + Send + Sync + 'static) -> Self
    where
        S: Clone + Send + Sync + 'static,
        F: Future<Output = Result<Progress>> + Send + 'static,
    {
        Self { check: Some(Box::new(move |reply| check(state.clone(), reply).boxed())), ..self }
    }
}
