//! What can be done to a cluster: each action's plan from fresh reads, and the runner that takes it through the guard.

mod allocations;
mod definition;
mod editor;
mod finder;
mod fresh_state;
mod health;
mod in_task;
mod intent;
mod inverse;
mod job_document;
mod jobs;
mod journal;
mod kept_edit;
mod menu;
mod new_version;
mod nodes;
mod of_repair;
mod offers;
pub mod ops;
mod outcome;
mod peers;
mod permission;
pub mod planned_step;
mod predicting;
mod prelude;
mod read_back;
pub mod recheck;
mod runner;
pub mod snapshot;
mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot, watch};

pub use self::definition::CommandLine;
pub use self::finder::Finder;
pub use self::intent::{Input, Intent};
pub use self::inverse::inverse_command;
pub use self::journal::JournalKeeper;
pub use self::menu::Offer;
pub use self::outcome::{Outcome, Report, outcome_sentence};
pub use self::runner::Proposal;
use crate::client::api::Writer;
use crate::client::api::consul::Datacenter;
use crate::client::api::nomad::Region;
pub use crate::client::api::shell::{Shell, ShellOutput};
use crate::client::guard::Audit;
use crate::client::lookup::Connections;
use crate::cluster::{Failure, Provider, SiteId, Text, Time};
use crate::diagnosis::observation::Observation;

/// Why an action is not planned or not sent. Nothing has changed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

impl Refusal {
    fn invalid(typed: &str, what: &str) -> Self {
        Self(format!("{typed:?} is not {what}"))
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self(failure.to_string())
    }
}

pub type Result<T> = std::result::Result<T, Refusal>;

/// Refuses with the message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::actions::Refusal(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// Everything that actions need.
#[derive(Clone)]
pub struct ActionRunner {
    pub connections: Connections,
    /// A read-only cluster has no entry. In a process that only plans, each entry is `None`.
    pub writers: Arc<BTreeMap<(Text, Provider), Option<Writer>>>,
    /// `None` if there is no state directory, in which case nothing can be done.
    pub audit: Option<Audit>,
    pub snapshot_directory: PathBuf,
    pub observations: watch::Receiver<Arc<Observation>>,
    pub clock: fn() -> Time,
    /// The way to the terminal, while the dashboard holds it.
    pub terminal: Option<mpsc::Sender<Handover>>,
    /// A command for the shell.
    pub editor: Option<String>,
    pub edit_directory: PathBuf,
    pub journal: JournalKeeper,
}

impl ActionRunner {
    pub fn latest(&self) -> Arc<Observation> {
        Arc::clone(&self.observations.borrow())
    }

    /// Reads from the leader.
    fn region(&self, site: &SiteId) -> Result<Region> {
        Ok(self.connections.region(site)?.consistent())
    }

    /// Writes to Consul carry no namespace and no partition, so they would miss what was read.
    fn datacenter_to_change(&self, site: &SiteId) -> Result<Datacenter> {
        let datacenter = self.connections.datacenter(site)?;
        let connection = &datacenter.transport.connection;
        require!(
            connection.namespace.is_none() && connection.partition.is_none(),
            "nothing in a Consul namespace or partition is changed from here"
        );
        Ok(datacenter)
    }
}

pub enum Handover {
    Shell(Box<ExecSession>),
    /// A program on this machine, and where to tell how it ended.
    Program(Box<tokio::process::Command>, oneshot::Sender<std::io::Result<std::process::ExitStatus>>),
}

/// A shell that waits for the terminal. Its ending is the exit status, or `None` if the user hung up.
pub struct ExecSession {
    pub shell: Shell,
    pub title: String,
    pub ending: oneshot::Sender<std::result::Result<Option<i64>, Failure>>,
}
