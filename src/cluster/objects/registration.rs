//! Entries in Nomad's service registry and in Consul's catalog.

use std::sync::Arc;

use crate::cluster::{Key, Text, endpoint};

/// Nomad starts every workload's service id with this, for both providers.
const WORKLOAD_PREFIX: &str = "_nomad-task-";
/// Consul adds this to the name and to the id of a service for the entry of its Connect proxy.
pub const SIDECAR: &str = "-sidecar-proxy";
const ALLOCATION_ID_LENGTH: usize = 36;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registration {
    pub id: Text,
    pub service: Key,
    /// Nomad's node id, or Consul's node name. In Consul an id is unique only within its node.
    pub node: Text,
    pub allocation: Option<Text>,
    /// In Consul an empty address stands for the node's, which is then filled in here.
    pub address: Text,
    pub inherits_address: bool,
    pub port: u16,
    /// Sorted.
    pub tags: Arc<[Text]>,
    pub health: Health,
    /// The names of its own checks that are critical.
    pub failing: Box<[Text]>,
    /// Of a Connect proxy: the services in its own datacenter that it calls.
    pub upstreams: Box<[Text]>,
    pub create_index: u64,
    pub modify_index: u64,
}

/// The worst of an entry's checks and its node's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Health {
    /// Nomad's registry holds no check results.
    #[default]
    #[strum(serialize = "not reported")]
    Unreported,
    Passing,
    Warning,
    Critical,
    Maintenance,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CheckResult {
    pub service: Text,
    /// Empty for a service of the group.
    pub task: Text,
    pub name: Text,
    pub health: Health,
    pub output: Text,
}
impl Registration {
    pub fn endpoint(&self) -> String {
        endpoint(&self.address, self.port)
    }

    pub fn is_same_entry(&self, other: &Self) -> bool {
        self.id == other.id && self.node == other.node
    }

    /// Registered by a Nomad agent for itself, not for a workload.
    pub fn is_nomad_agent(&self) -> bool {
        self.id.starts_with("_nomad-server-") || self.id.starts_with("_nomad-client-")
    }

    /// What follows the allocation in the id: `<task or group-NAME>-<service>-<port label>`.
    pub fn id_suffix(&self) -> Option<&str> {
        self.id.strip_prefix(WORKLOAD_PREFIX)?.get(ALLOCATION_ID_LENGTH..)?.strip_prefix('-')
    }
}

/// The allocation that a service id names, if Nomad made the id.
pub fn allocation_in(service_id: &str) -> Option<Text> {
    let id = service_id.strip_prefix(WORKLOAD_PREFIX)?.get(..ALLOCATION_ID_LENGTH)?;
    id.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit()).then(|| Text::new(id))
}

/// The id that Nomad gives a workload's registration.
pub fn workload_service_id(allocation: &str, owner: &str, service: &str, port_label: &str) -> Text {
    format!("{WORKLOAD_PREFIX}{allocation}-{owner}-{service}-{port_label}").into()
}

/// A node in Consul's catalog.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CatalogNode {
    pub name: Text,
    pub address: Text,
    /// Whether gossip calls its agent alive; `None` for an external node, which has no agent.
    pub agent_alive: Option<bool>,
    /// Its own checks that are critical, other than gossip's. Each takes all its services out of discovery.
    pub failing: Vec<NodeCheck>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeCheck {
    pub name: Text,
    /// For maintenance mode, the reason that was given.
    pub notes: Text,
    pub is_maintenance: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub nodes: Vec<CatalogNode>,
    pub registrations: Vec<Registration>,
}
