//! The agents of Nomad and Consul, and what they say when they are asked themselves.
//!
//! Recordings store these types as they are, so no field may be renamed.

use serde::{Deserialize, Serialize};

use crate::cluster::Text;

/// An agent whose log can be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum AgentRef {
    /// `name` is without the region, and `address` is its Raft address.
    Server {
        name: Text,
        address: Text,
    },
    NomadClient {
        node: Text,
        http_address: Text,
    },
    ConsulNode {
        name: Text,
        address: Text,
    },
}

/// A Consul agent's own view, held against the catalog's at the same moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ConsulAgentReport {
    /// Why it will not show its identity, settings and services.
    pub refusal: Option<Text>,
    /// The name of the agent that answers at the node's address, if that is not the node's.
    pub other_name: Option<Text>,
    /// Its own node id and the catalog's, if they differ.
    pub other_id: Option<(Text, Text)>,
    /// The error with which it fails to pass a request on to a server.
    pub rpc_error: Option<Text>,
    /// It knows of no other member of the gossip pool.
    pub is_alone: bool,
    /// Its `http_max_conns_per_client`.
    pub connection_limit: Option<usize>,
    /// The names of the services that only the agent has, and of those that only the catalog has.
    pub only_at_agent: Vec<Text>,
    pub only_in_catalog: Vec<Text>,
}

impl ConsulAgentReport {
    pub fn is_out_of_sync(&self) -> bool {
        self.rpc_error.is_some()
            || self.other_id.is_some()
            || !(self.only_at_agent.is_empty() && self.only_in_catalog.is_empty())
    }
}

/// What a region or a datacenter takes from the authoritative one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Replication {
    /// `None` if the site replicates from no other.
    pub source: Option<Text>,
    /// Nomad's namespaces and ACL policies, such as `namespace web`, each with the hash of its content.
    pub objects: Vec<(Text, Text)>,
    /// What Consul itself reports, if its last attempt failed.
    pub failure: Option<Text>,
}
