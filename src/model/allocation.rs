//! Allocations and their tasks.

use std::sync::Arc;

use super::{Key, Text, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Allocation {
    pub id: Text,
    pub name: Text,
    pub job: Key,
    pub group: Text,
    /// Events do not carry it, so it is unknown after a plan until the job's allocations are read again.
    pub job_version: Option<u64>,
    pub node: Text,
    pub node_name: Text,
    pub desired: Text,
    pub desired_description: Text,
    pub status: Text,
    pub replacement: Option<Text>,
    pub canary: bool,
    pub created: Time,
    pub modified: Time,
    pub modify_index: u64,
    /// The last plan seen to touch it. A job version read before that may be out of date.
    pub plan_index: u64,
    /// `None` where the reply was asked to leave them out, as with `tasks`.
    pub ports: Option<Arc<[Port]>>,
    pub tasks: Option<Arc<[TaskState]>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Port {
    pub label: Text,
    pub host: Text,
    pub value: u16,
    /// The port inside the task's network, or 0.
    pub to: u16,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskState {
    pub name: Text,
    pub state: Text,
    pub failed: bool,
    pub restarts: u64,
    pub started: Option<Time>,
    /// Oldest first. Nomad keeps ten.
    pub events: Box<[TaskEvent]>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskEvent {
    pub at: Time,
    pub kind: Text,
    pub message: Text,
}

impl TaskState {
    /// Nomad deregisters a task before it signals it, while its state still says running.
    pub fn is_serving(&self) -> bool {
        let mut since_start = self.events.iter().rev().take_while(|event| event.kind != "Started");
        self.state == "running" && !since_start.any(TaskEvent::begins_shutdown)
    }
}

impl TaskEvent {
    fn begins_shutdown(&self) -> bool {
        matches!(&*self.kind, "Restart Signaled" | "Killing" | "Terminated" | "Waiting for shutdown delay")
    }
}

impl Allocation {
    pub fn is_running(&self) -> bool {
        self.status == "running"
    }

    /// Running, and meant to stay so.
    pub fn is_live(&self) -> bool {
        self.is_running() && self.desired == "run"
    }

    /// Live, with a task that is neither starting nor stopping.
    pub fn is_serving(&self) -> bool {
        self.is_live() && self.tasks().iter().any(TaskState::is_serving)
    }

    pub fn is_terminal(&self) -> bool {
        matches!(&*self.status, "complete" | "failed" | "lost")
    }

    /// A lost allocation turns `complete` when its node returns; only the description still tells.
    pub fn was_lost(&self) -> bool {
        self.status == "lost" || self.desired_description.contains("alloc is lost")
    }

    pub fn ports(&self) -> &[Port] {
        self.ports.as_deref().unwrap_or_default()
    }

    pub fn tasks(&self) -> &[TaskState] {
        self.tasks.as_deref().unwrap_or_default()
    }

    pub fn task(&self, name: &str) -> Option<&TaskState> {
        self.tasks().iter().find(|task| task.name == name)
    }

    pub fn restarts(&self) -> u64 {
        self.tasks().iter().fold(0, |sum, task| sum.saturating_add(task.restarts))
    }
}
