//! Allocations and their tasks.

use std::sync::Arc;
use std::time::Duration;

use crate::cluster::{Capacity, ClientStatus, DesiredStatus, Key, TaskEventType, TaskStatus, Text, Time, seconds};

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
    pub desired: DesiredStatus,
    pub desired_description: Text,
    pub status: ClientStatus,
    pub replacement: Option<Text>,
    pub canary: bool,
    /// Nomad ended it at its `max_run_duration`, and calls it complete.
    pub has_timed_out: bool,
    /// The client's verdict on its first start. It is given with or without a deployment, and never revised.
    pub deployment_healthy: Option<bool>,
    pub created: Time,
    pub modified: Time,
    pub modify_index: u64,
    /// The last plan seen to touch it. A job version read before that may be out of date.
    pub plan_index: u64,
    /// `None` where the reply was asked to leave them out, as with `tasks`.
    pub ports: Option<Arc<[Port]>>,
    pub reserved: Option<Capacity>,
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
    pub state: TaskStatus,
    pub failed: bool,
    pub restarts: u64,
    pub started: Option<Time>,
    /// Oldest first. Nomad keeps ten.
    pub events: Box<[TaskEvent]>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskEvent {
    pub at: Time,
    pub kind: TaskEventType,
    pub message: Text,
    /// The driver says so. Exit code 137 alone is any SIGKILL.
    pub out_of_memory: bool,
    pub fails_task: bool,
    /// Of a `Restarting` event.
    pub start_delay: Duration,
}

impl TaskState {
    /// Whether Nomad cannot have dropped older events.
    pub fn has_full_history(&self) -> bool {
        self.events.len() < 10
    }

    /// Exits and failed starts that nobody asked for, and restarts by a health check. Oldest first.
    ///
    /// Drivers and hooks have event types of their own, so an event is judged by what it led to.
    pub fn crashes(&self) -> impl Iterator<Item = &TaskEvent> + Clone {
        let is_crash = |(position, event): &(usize, &TaskEvent)| {
            let next = self.events.get(position + 1);
            let is_retried = next.is_some_and(|next| next.kind == TaskEventType::Restarting);
            let is_given_up = next.is_some_and(|next| next.kind == TaskEventType::NotRestarting);
            match &event.kind {
                TaskEventType::Terminated => {
                    let before = position.checked_sub(1).and_then(|before| self.events.get(before));
                    let is_failure = is_retried || next.is_some_and(|next| is_given_up && next.fails_task);
                    // A signal to reload is not meant to end a task, unless the task takes it so and exits cleanly.
                    let was_asked = |before: &TaskEvent| {
                        before.kind == TaskEventType::Signaling && (!before.is_by_hook() || event.is_from_outside())
                    };
                    before.is_some_and(|before| !before.begins_shutdown() && !was_asked(before))
                        && (is_failure || !event.message.starts_with("Exit Code: 0"))
                }
                TaskEventType::RestartSignaled => event.message.contains("unhealthy"),
                TaskEventType::Restarting
                | TaskEventType::NotRestarting
                | TaskEventType::Killed
                | TaskEventType::Signaling => false,
                // Recordings of format 1 have no `fails_task`.
                TaskEventType::DriverFailure | TaskEventType::SetupFailure | TaskEventType::FailedArtifactDownload => {
                    true
                }
                _ => event.fails_task || is_retried || is_given_up,
            }
        };
        self.events.iter().enumerate().filter(is_crash).map(|(_, event)| event)
    }

    /// The latest restart that no person asked for and that followed a stable period of at least `stable_for`.
    pub fn sudden_restart(&self, stable_for: Duration) -> Option<&TaskEvent> {
        if self.restarts == 0 {
            return None;
        }
        let by_change =
            self.events.iter().filter(|event| event.kind == TaskEventType::RestartSignaled && event.is_by_hook());
        let mut all: Vec<&TaskEvent> = self.crashes().chain(by_change).collect();
        all.sort_by_key(|event| event.at);
        // What came before the oldest event of a cut history is not known to have been stable.
        let horizon = self.events.first().filter(|_| !self.has_full_history());
        let earlier = std::iter::once(horizon).chain(all.iter().copied().map(Some));
        all.iter()
            .zip(earlier)
            .filter(|(event, earlier)| earlier.is_none_or(|earlier| event.at.since(earlier.at) >= stable_for))
            .map(|(event, _)| *event)
            .last()
    }

    /// When its restart delay ends, if nothing has been tried since that began.
    pub fn next_try(&self) -> Option<Time> {
        let is_aside = |event: &&TaskEvent| {
            matches!(
                event.kind,
                TaskEventType::AllocUnhealthy | TaskEventType::RestartSignaled | TaskEventType::Signaling
            )
        };
        let last = self.events.iter().rfind(|event| !is_aside(event))?;
        (self.state == TaskStatus::Pending && last.kind == TaskEventType::Restarting)
            .then(|| last.at + last.start_delay)
    }

    /// Nomad deregisters a task before it signals it, while its state still says running.
    pub fn is_serving(&self) -> bool {
        let mut since_start = self.events.iter().rev().take_while(|event| event.kind != TaskEventType::Started);
        self.state == TaskStatus::Running && !since_start.any(TaskEvent::begins_shutdown)
    }

    /// The latest restart or signal that a person, a template or a new secret asked for.
    pub fn requested_restart(&self) -> Option<&TaskEvent> {
        self.events.iter().rfind(|event| {
            event.kind == TaskEventType::Signaling
                || (event.kind == TaskEventType::RestartSignaled && !event.message.contains("unhealthy"))
        })
    }

    /// The signal of a template or a new secret that this exit followed at once.
    pub fn signal_before(&self, exit: &TaskEvent) -> Option<&TaskEvent> {
        let before = self.events.windows(2).find(|pair| pair[1] == *exit).map(|pair| &pair[0]);
        before.filter(|event| {
            event.kind == TaskEventType::Signaling && event.is_by_hook() && exit.at.since(event.at) < seconds(10)
        })
    }

    /// The latest crash, unless a restart was asked for since.
    pub fn last_crash(&self) -> Option<&TaskEvent> {
        let requested = self.requested_restart().map(|event| event.at);
        self.crashes().last().filter(|crash| Some(crash.at) >= requested)
    }
}

impl TaskEvent {
    /// A clean exit, or one by SIGKILL or SIGTERM, other than at the task's own memory limit.
    pub fn is_from_outside(&self) -> bool {
        let code = self.message.strip_prefix("Exit Code: ").and_then(|rest| rest.split(',').next());
        self.kind == TaskEventType::Terminated && !self.out_of_memory && matches!(code, Some("0" | "137" | "143"))
    }

    /// A template, Vault or an identity brought it about, and no person.
    fn is_by_hook(&self) -> bool {
        ["Template", "Vault", "Identity["].iter().any(|hook| self.message.starts_with(hook))
    }

    fn begins_shutdown(&self) -> bool {
        matches!(
            self.kind,
            TaskEventType::RestartSignaled
                | TaskEventType::Killing
                | TaskEventType::Terminated
                | TaskEventType::WaitingForShutdownDelay
        )
    }
}

impl Allocation {
    pub fn is_running(&self) -> bool {
        self.status == ClientStatus::Running
    }

    /// Running, and meant to stay so.
    pub fn is_live(&self) -> bool {
        self.is_running() && self.desired == DesiredStatus::Run
    }

    /// Pending or running, and meant to be.
    pub fn is_wanted(&self) -> bool {
        self.desired == DesiredStatus::Run && !self.is_terminal()
    }

    pub fn awaits_replacement(&self) -> bool {
        self.status == ClientStatus::Failed && self.desired == DesiredStatus::Run && self.replacement.is_none()
    }

    /// A task of it is kept from running by its schedule, or by an operator.
    pub fn is_paused(&self) -> bool {
        self.tasks().iter().any(|task| {
            let mut since_start = task
                .events
                .iter()
                .rev()
                .take_while(|event| !matches!(event.kind, TaskEventType::Running | TaskEventType::Started));
            since_start.any(|event| event.kind == TaskEventType::Pausing)
        })
    }

    pub fn latest_event(&self) -> Option<&TaskEvent> {
        self.tasks().iter().filter_map(|task| task.events.last()).max_by_key(|event| event.at)
    }
    /// Live, with a task that is neither starting nor stopping.
    pub fn is_serving(&self) -> bool {
        self.is_live() && self.tasks().iter().any(TaskState::is_serving)
    }

    /// One that was drained, preempted or stopped ends as `complete` too, with its work not done.
    pub fn has_succeeded(&self) -> bool {
        let was_killed = |task: &TaskState| task.events.iter().any(|event| event.kind == TaskEventType::Killing);
        self.status == ClientStatus::Complete
            && !self.has_timed_out
            && (self.desired == DesiredStatus::Run || !self.tasks().iter().any(was_killed) && self.tasks.is_some())
    }

    pub fn is_terminal(&self) -> bool {
        matches!(self.status, ClientStatus::Complete | ClientStatus::Failed | ClientStatus::Lost)
    }

    /// A lost allocation turns `complete` when its node returns; only the description still tells.
    pub fn was_lost(&self) -> bool {
        self.status == ClientStatus::Lost || self.desired_description.contains("alloc is lost")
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

    /// A task is back after its only crash that Nomad still lists. That happens all day in a large cluster.
    pub fn is_back_after_one_crash(&self) -> bool {
        let crashed = || self.tasks().iter().filter(|task| task.restarts > 0);
        self.is_live() && crashed().all(TaskState::is_serving) && crashed().flat_map(TaskState::crashes).count() == 1
    }

    /// When it failed, or else when one of its tasks last crashed.
    pub fn last_failure(&self) -> Option<Time> {
        if self.status == ClientStatus::Failed {
            return Some(self.modified);
        }
        self.tasks().iter().filter(|task| task.restarts > 0).filter_map(|task| Some(task.last_crash()?.at)).max()
    }

    pub fn restarts(&self) -> u64 {
        self.tasks().iter().fold(0, |sum, task| sum.saturating_add(task.restarts))
    }
}
