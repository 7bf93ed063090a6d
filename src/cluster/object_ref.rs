//! Names one thing within a site: the subject of a finding, the selection on a screen, the target of an action.

use crate::cluster::{Allocation, Key, Node, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ObjectRef {
    /// The region or datacenter itself.
    #[default]
    Site,
    /// By Raft address.
    Server(Text),
    Node(Text),
    /// A node of Consul's catalog, by name.
    ConsulNode(Text),
    Job(Key),
    Allocation(Text),
    Service(Key),
    Finding(Text),
    /// A job's task group.
    Group(Key, Text),
    Evaluation(Text),
    Deployment(Text),
    /// An allocation and a path within it.
    Directory(Text, Text),
    File(Text, Text),
    /// What changed from one version of a job to another; `None` for its last two.
    Versions(Key, Option<(u64, u64)>),
    /// A Nomad variable, by its namespace and path.
    Variable(Key),
    ConsulKey(Text),
    /// An entry in Nomad's registry or Consul's catalog.
    Registration(Box<RegistrationRef>),
    /// An entry that an allocation should have, by the id that Nomad would give it.
    MissingRegistration {
        allocation: Text,
        service: Text,
        id: Text,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RegistrationRef {
    pub service: Key,
    pub id: Text,
    /// Only in Consul, where an id is unique only within its node.
    pub consul_node: Option<Text>,
    /// The allocation that the id names. It may be gone, or in another site.
    pub allocation: Option<Text>,
}

impl ObjectRef {
    pub fn job(job: &Key) -> Self {
        Self::Job(job.clone())
    }

    pub fn node(node: &Node) -> Self {
        Self::Node(node.id.clone())
    }

    pub fn allocation(allocation: &Allocation) -> Self {
        Self::Allocation(allocation.id.clone())
    }

    /// The allocation that it is, or that it belongs to.
    pub fn allocation_id(&self) -> Option<&Text> {
        match self {
            Self::Allocation(id) | Self::Directory(id, _) | Self::File(id, _) => Some(id),
            Self::MissingRegistration { allocation, .. } => Some(allocation),
            Self::Registration(entry) => entry.allocation.as_ref(),
            _ => None,
        }
    }

    /// The name of the service that it is, or that it is an entry of.
    pub fn service_name(&self) -> Option<&Text> {
        match self {
            Self::Service(service) => Some(&service.name),
            Self::Registration(entry) => Some(&entry.service.name),
            Self::MissingRegistration { service, .. } => Some(service),
            _ => None,
        }
    }

    pub fn is_registration(&self) -> bool {
        matches!(self, Self::Registration(_) | Self::MissingRegistration { .. })
    }
}
