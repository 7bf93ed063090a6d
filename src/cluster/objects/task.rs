//! A task of a job's specification: what limits it, and how it is connected.

use std::fmt;

use crate::cluster::Text;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskSpec {
    pub name: Text,
    pub driver: Text,
    pub image: Text,
    /// In megahertz. 0 where it reserves whole cores.
    pub cpu: u64,
    /// In megabytes.
    pub memory: u64,
    /// What it is killed above: `memory_max`, or else `memory`. `None` if nothing limits it.
    pub memory_limit: Option<u64>,
    pub network: NetworkMode,
    /// Its driver's own `network_mode` takes it out of the network that Nomad makes for its group.
    pub leaves_group_network: bool,
    /// The addresses in its environment, each with the variable's name.
    pub addresses: Vec<(Text, Dialled)>,
    /// Empty if it takes its node's.
    pub dns_servers: Vec<Text>,
    /// The labels in Docker's `ports`.
    pub published_ports: Vec<Text>,
    /// The id of the CSI plugin that it is.
    pub csi_plugin: Option<Text>,
    pub has_actions: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum NetworkMode {
    #[default]
    Host,
    /// The `mode` of its group's `network` block, such as `bridge`. The group's tasks share it.
    Group(Text),
    /// The container has one to itself, made by its driver.
    Container(Text),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Dialled {
    Address(Text, u16),
    /// The node's side of one of the allocation's own ports, by its label.
    OwnPort(Text),
}

impl NetworkMode {
    pub fn mode(&self) -> &str {
        match self {
            Self::Host => "host",
            Self::Group(mode) => mode,
            Self::Container(_) => "of the container",
        }
    }

    /// Its loopback address is then not the node's.
    pub fn is_isolated(&self) -> bool {
        *self != Self::Host
    }
}

impl fmt::Display for NetworkMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => write!(f, "host network"),
            Self::Group(mode) => write!(f, "{mode} network"),
            Self::Container(mode) => write!(f, "container network {mode}"),
        }
    }
}
