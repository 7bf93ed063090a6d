//! Jobs, and the parts of their specifications that rules need.

use crate::cluster::NetworkMode;
use crate::cluster::{JobVersion, TaskSpec};
use std::time::Duration;

use crate::cluster::{
    Capacity, Changes, ConfigurationFile, Constraint, Dependency, JobStatus, JobType, Key, Node, Placement, Provider,
    SIDECAR, Schedule, Template, Text, Time, glob, matches, seconds,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    pub key: Key,
    pub kind: JobType,
    pub status: JobStatus,
    pub stopped: bool,
    /// Periodic or parameterized: it runs nothing itself.
    pub is_parent: bool,
    /// For a run of a periodic or parameterized job: the name of that job.
    pub parent: Option<Text>,
    pub create_index: u64,
    /// Nomad's `JobModifyIndex`, which moves with the specification only.
    pub spec_index: u64,
    pub submitted: Time,
}

impl Job {
    pub fn parent_key(&self) -> Option<Key> {
        Some(Key::new(&self.key.namespace, self.parent.as_ref()?))
    }

    pub fn is_dead(&self) -> bool {
        self.status == JobStatus::Dead
    }

    /// A dead job's specification is not read, unless it is a service that should be running.
    pub fn needs_spec(&self) -> bool {
        !self.is_dead() || (self.kind == JobType::Service && !self.stopped)
    }

    /// Its allocations are meant to keep running.
    pub fn is_long_running(&self) -> bool {
        matches!(self.kind, JobType::Service | JobType::System) && !self.is_parent && !self.stopped
    }
}

/// One version of a job.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spec {
    pub job: Job,
    pub version: u64,
    /// Where it was submitted. Empty for a multi-region job.
    pub region: Text,
    pub groups: Vec<Group>,
    /// Patterns.
    pub datacenters: Vec<Text>,
    pub pool: Text,
    pub version_tag: Option<Text>,
    pub schedule: Option<Schedule>,
    /// Its deployment had succeeded when it was read.
    pub stable: bool,
    /// Only where it was read as part of the job's history, beside the version before.
    pub changes: Option<Changes>,
    /// For a recorder: the path of its recording within each allocation.
    pub recording: Option<Text>,
    /// The labels and URLs in its `ui` block.
    pub links: Vec<(Text, Text)>,
}

impl Spec {
    /// Whether the node is in the job's datacenters and pool.
    pub fn reaches(&self, node: &Node) -> bool {
        self.datacenters.iter().any(|pattern| glob(pattern, &node.datacenter))
            && (matches!(&*self.pool, "" | "all") || self.pool == node.pool)
    }
    /// Whether a system job's group belongs on the node.
    ///
    /// Some constraints only the scheduler can evaluate. With one of those, only a node that ran the group counts.
    pub fn belongs_on(&self, group: &Group, node: &Node, ran_there: bool) -> bool {
        let answers = || group.constraints.iter().map(|constraint| constraint.allows(node));
        let has_driver = |name: &Text| node.drivers.iter().any(|driver| driver.name == *name && driver.healthy);
        node.takes_work()
            && self.reaches(node)
            && group.drivers.iter().all(has_driver)
            && answers().all(|answer| answer != Some(false))
            && (ran_there || (!group.has_other_needs && answers().all(|answer| answer.is_some())))
    }

    pub fn as_version(&self) -> JobVersion {
        let (Job { submitted, stopped, .. }, changes) = (&self.job, self.changes.clone());
        JobVersion { number: self.version, submitted: *submitted, stable: self.stable, stopped: *stopped, changes }
    }

    pub fn template_keys(&self) -> impl Iterator<Item = &Text> {
        self.groups.iter().flat_map(|group| &group.configuration).flat_map(ConfigurationFile::keys)
    }

    pub fn group(&self, name: &str) -> Option<&Group> {
        self.groups.iter().find(|group| group.name == name)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Group {
    pub name: Text,
    pub count: u64,
    pub shutdown_delay: Duration,
    /// Of the group and of its tasks.
    pub services: Vec<DeclaredService>,
    pub templates: Vec<Template>,
    /// The longest that any of its tasks may take to stop, after `shutdown_delay`.
    pub stopping_time: Duration,
    /// Tasks that run once the others have ended.
    pub poststop: Vec<Text>,
    /// Tasks with a `lifecycle` block: prestart, poststart and poststop tasks, and sidecars.
    pub lifecycle_tasks: Vec<Text>,
    /// Those of them that run for as long as the main tasks do.
    pub sidecars: Vec<Text>,
    pub update: UpdatePolicy,
    pub migrate: MigratePolicy,
    /// Its `reschedule` block allows no attempt.
    pub is_never_rescheduled: bool,
    /// It has an enabled scaling policy.
    pub is_autoscaled: bool,
    pub drivers: Vec<Text>,
    /// Empty in old recordings.
    pub tasks: Vec<TaskSpec>,
    /// Its own, its job's and its tasks'.
    pub constraints: Vec<Constraint>,
    /// It also needs volumes, devices or a network that only some nodes may have.
    pub has_other_needs: bool,
    /// One task may wait on a template while another makes the allocation "running".
    pub hides_waits: bool,
    /// Sorted.
    pub dependencies: Vec<Dependency>,
    /// Those that its tasks name.
    pub users: Vec<Text>,
    /// Its templates that read keys, variables or secrets.
    pub configuration: Vec<ConfigurationFile>,
    /// What each of its allocations asks for, without reserved cores.
    pub resources: Capacity,
    /// `None` in old recordings.
    pub placement: Option<Placement>,
}

impl Group {
    pub fn is_main_task(&self, name: &Text) -> bool {
        !self.lifecycle_tasks.contains(name) && !self.poststop.contains(name)
    }

    pub fn task(&self, name: &Text) -> Option<&TaskSpec> {
        self.tasks.iter().find(|task| task.name == *name)
    }

    /// Nomad makes it for each allocation, as in bridge mode.
    pub fn has_own_network(&self) -> bool {
        self.tasks.iter().any(|task| matches!(task.network, NetworkMode::Group(_)))
    }

    pub fn needs_distinct_hosts(&self) -> bool {
        self.constraints.iter().any(|each| each.operand == "distinct_hosts" && each.value != "false")
    }

    pub fn has_several_tasks(&self) -> bool {
        self.drivers.len() > 1
    }
}

/// From the group's `update` block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UpdatePolicy {
    pub min_healthy_time: Duration,
    pub healthy_deadline: Duration,
    /// With 0 there is no deployment, and all are replaced at once.
    pub max_parallel: u64,
    pub canaries: u64,
    pub auto_promote: bool,
    /// Of the job's own block. It limits a system group whose `max_parallel` is 0.
    pub job_max_parallel: u64,
}

impl Default for UpdatePolicy {
    /// Nomad's own defaults.
    fn default() -> Self {
        Self {
            min_healthy_time: seconds(10),
            healthy_deadline: seconds(300),
            max_parallel: 1,
            canaries: 0,
            auto_promote: false,
            job_max_parallel: 0,
        }
    }
}

/// From the group's `migrate` block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MigratePolicy {
    pub max_parallel: u64,
    pub min_healthy_time: Duration,
}

impl Default for MigratePolicy {
    /// Nomad's own defaults.
    fn default() -> Self {
        Self { max_parallel: 1, min_healthy_time: seconds(10) }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeclaredService {
    /// With the variables that the job itself settles filled in.
    pub name: Text,
    /// As written. The client expands each `${...}`, so any text may stand there.
    pub pattern: Text,
    pub provider: Provider,
    /// `None` for a service of the group.
    pub task: Option<Text>,
    pub port_label: Text,
    pub addressing: Addressing,
    /// In a Consul namespace or cluster of its own, which the catalog that we read does not show.
    pub in_other_consul: bool,
    pub has_checks: bool,
    /// As written. Empty in old recordings.
    pub check_names: Vec<Text>,
    /// The names of its checks with `on_update = "ignore"`, which may be red by design.
    pub ignored_checks: Vec<Text>,
    /// The longest interval plus timeout of its checks: a result may be this old.
    pub check_period: Duration,
    /// The entry that Consul adds for a service's Connect proxy. Its port label is that service's.
    pub is_sidecar: bool,
}

impl DeclaredService {
    pub fn sidecar(&self) -> Self {
        Self {
            name: format!("{}{SIDECAR}", self.name).into(),
            pattern: format!("{}{SIDECAR}", self.pattern).into(),
            addressing: Addressing::Inner,
            // This check only repeats those of the service itself.
            ignored_checks: self
                .ignored_checks
                .iter()
                .cloned()
                .chain(["Connect Sidecar Aliasing ${id}".into()])
                .collect(),
            is_sidecar: true,
            ..self.clone()
        }
    }

    pub fn ignores_check(&self, name: &str) -> bool {
        self.ignored_checks.iter().any(|pattern| matches(pattern, name))
    }
}

/// Where a registration's address and port come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Addressing {
    /// The allocation's port mapping on the host.
    #[default]
    Host,
    /// The host, unless the task's driver advertises a network of its own.
    HostOrDriver,
    /// The job names the address; the port is the host's.
    Explicit,
    /// The container's or the allocation's own network.
    Inner,
}
