//! The edges of the graph: what one object relies on another for.
//!
//! A rule says which edges into its subject a signal breaks, and a signal lists the edges out of its own. So no rule
//! names another.

use crate::cluster::{ObjectRef, SiteId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edge {
    /// To a job or an allocation, for its tasks to start and keep running.
    Runs,
    /// To a registration, for it to exist and pass its checks.
    Registers,
    /// To a job or a file, for its templates.
    Renders,
    VersionOf,
    /// To a group, a service or Vault.
    Needs,
    /// To a node, a server or all of a region's nodes, for the machine to be up and reachable.
    RunsOn,
    /// To a node, for its drivers, its disks and the rest of its host.
    HostedBy,
    /// To a node, for it to have room and take work; or to a job that takes the room.
    FitsOn,
    /// To a job's evaluations, or to the region's schedulers.
    ScheduledBy,
    /// To a Consul agent, for it to keep the catalog current.
    RegisteredThrough,
    /// To a Consul node, whose own health counts for each of its services.
    CheckedBy,
    /// To a server or a region, for a stable leader.
    LedBy,
    /// To a server or a region, for the servers to agree on who belongs.
    PeersWith,
    /// To a server, for it to write and apply Raft entries in time.
    Commits,
    /// To a server, for the address that it gives to clients.
    Advertises,
    /// To a CSI volume, for a claim on it and for its plugin.
    Mounts,
    /// From a run to its periodic or parameterized job.
    RunOf,
}

/// An edge out of a signal's subject.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub edge: Edge,
    pub site: SiteId,
    pub to: ObjectRef,
    /// The cluster's state shows that the signal comes along this edge. Otherwise only timing can.
    pub is_stated: bool,
}

impl Link {
    pub fn by_timing(self) -> Self {
        Self { is_stated: false, ..self }
    }
}
