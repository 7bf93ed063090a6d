//! What an action is, and what the user wants done before anything is read.

use crate::actions::outcome::Outcome;
use std::fmt;

use async_trait::async_trait;

use super::planned_step::PlannedStep;
use crate::actions::prelude::*;

#[derive(Clone, Copy)]
pub enum Permission<'a> {
    /// Any one of these capabilities, in the key's namespace. In Consul: `service:write` on its name.
    Namespace(&'a Key, &'static [&'static str]),
    NodeWrite,
    /// In Consul: write on this kind of resource, with this name.
    Consul(&'static str, &'a Text),
    OperatorWrite,
    /// Rules for paths decide it, which are left to the server.
    Variable,
    /// In Consul: `operator:write`.
    AgentWrite,
    SnapshotSave,
    Management,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Write,
    /// It changes nothing in the cluster, so a read-only console may do it, and one failure does not stop the others.
    Save,
    /// Its request opens a connection that the terminal is attached to.
    Shell,
    /// Its request runs a command in a task, and `read_exit` gives the outcome.
    Command,
}

/// What the user must give before an action can be planned.
pub enum Input {
    /// An answer to this question, for `with_answer`. The command line takes it as an argument.
    Line(String),
    /// One of its `choices`.
    Choice,
    /// A text, for which `edited` opens the user's editor.
    Editor,
}

/// Each with its label.
pub type Choices = Vec<(String, Arc<dyn Action>)>;

/// A part of an action that may hold secrets.
#[derive(Clone)]
pub struct Withheld<T>(pub T);

impl<T> fmt::Debug for Withheld<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

/// One thing to do to one object.
#[async_trait]
pub trait Action: fmt::Debug + Send + Sync {
    fn permission(&self) -> Permission<'_>;

    /// Reads what it needs from the leader, and refuses or plans. It is called again just before the request is sent.
    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep>;

    fn kind(&self) -> Kind {
        Kind::Write
    }

    fn read_exit(&self, status: i64, _output: &str) -> (Outcome, String) {
        (Outcome::Done, format!("it ended with exit status {status}"))
    }

    /// It is refused while one of these is not current.
    fn needs(&self, provider: Provider) -> &'static [Source] {
        Source::core(provider)
    }

    /// The first release that has it, for an action that only newer Nomad servers have.
    fn since_nomad(&self) -> Option<[u32; 2]> {
        None
    }

    /// More than this in one plan cannot be read before it is confirmed.
    fn most_steps(&self) -> usize {
        10
    }

    /// The job or node in which it starts something that goes on after the request.
    fn followed(&self) -> Option<ObjectRef> {
        None
    }

    /// The name by which rules refer to it.
    fn remedy(&self) -> Option<Remedy> {
        None
    }

    fn input(&self) -> Option<Input> {
        None
    }

    async fn choices(&self, _runner: &ActionRunner, _site: &SiteId) -> Result<Choices> {
        Ok(Vec::new())
    }

    async fn edited(&self, _runner: &ActionRunner, _site: &SiteId) -> Result<Arc<dyn Action>> {
        Err(Refusal("there is nothing to edit".into()))
    }

    /// Called once it has been carried out, or has failed to be.
    fn concluded(&self, _outcome: Outcome) {}

    fn with_answer(&self, answer: &str) -> Result<Arc<dyn Action>> {
        Err(Refusal::invalid(answer, "expected here"))
    }
}

#[derive(Clone, Debug)]
pub struct Intent {
    pub site: SiteId,
    pub action: Arc<dyn Action>,
    /// It is refused once this no longer holds, and has worked only once this has cleared.
    pub repairs: Option<Arc<Finding>>,
    /// Set when it is planned. The next step then waits until this one's allocation is healthy.
    pub(super) is_one_of_several: bool,
    /// The caller will follow it to its end, so the read-back need only see that it has begun.
    pub is_followed: bool,
}

impl Intent {
    pub fn followed(&self) -> Option<ObjectRef> {
        self.action.followed().filter(|_| self.is_followed)
    }

    pub fn new(site: &SiteId, action: impl Action + 'static) -> Self {
        Self {
            site: site.clone(),
            action: Arc::new(action),
            repairs: None,
            is_one_of_several: false,
            is_followed: false,
        }
    }
}
