//! Jobs, and the parts of their specifications that rules need.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Key, Provider, Template, Text, Time};
use crate::model::{Node, glob};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    pub key: Key,
    pub kind: Text,
    pub status: Text,
    pub stopped: bool,
    /// Periodic or parameterized: it runs nothing itself.
    pub is_parent: bool,
    pub create_index: u64,
    /// Nomad's `JobModifyIndex`, which moves with the specification only.
    pub spec_index: u64,
    pub submitted: Time,
}

impl Job {
    pub fn is_dead(&self) -> bool {
        self.status == "dead"
    }
}

/// One version of a job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub job: Job,
    pub version: u64,
    /// Where it was submitted. Empty for a multi-region job.
    pub region: Text,
    pub groups: Vec<Group>,
    /// Patterns.
    pub datacenters: Vec<Text>,
    pub pool: Text,
}

impl Spec {
    /// Whether the node is in the job's datacenters and pool.
    pub fn reaches(&self, node: &Node) -> bool {
        self.datacenters.iter().any(|pattern| glob(pattern, &node.datacenter))
            && (matches!(&*self.pool, "" | "all") || self.pool == node.pool)
    }
    pub fn group(&self, name: &str) -> Option<&Group> {
        self.groups.iter().find(|group| group.name == name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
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
    pub drivers: Vec<Text>,
    /// Its own, its job's and its tasks'.
    pub constraints: Vec<Constraint>,
    /// It also needs volumes, devices or a network that only some nodes may have.
    pub has_other_needs: bool,
    /// One task may wait on a template while another makes the allocation "running".
    pub hides_waits: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Constraint {
    pub target: Text,
    pub operand: Text,
    pub value: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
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
}

/// Where a registration's address and port come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
