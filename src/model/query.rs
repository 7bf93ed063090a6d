//! Single reads that the engine asks the feeds for, and their answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Allocation, Endpoints, Heartbeat, Key, Listing, Node, Reach, Registration, SiteId, Spec, Text};
use crate::model::CheckResult;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Query {
    /// The instances of one service in Nomad's registry.
    Service(Key),
    /// A job with its current specification.
    Job(Key),
    JobAllocations(Key),
    /// An allocation with the specification that it runs.
    Allocation(Text),
    Node(Text),
    JobVersions(Key),
    /// Whether the servers have a path to a node.
    Probe(Text),
    /// From a node's own agent, at this HTTP address.
    Heartbeat(Text, Text),
    /// The endpoints in a file of an allocation.
    File(Text, Text),
    /// The results of an allocation's checks in Nomad's own registry.
    Checks(Text),
    /// Whether the evaluation broker is paused.
    Broker,
}

impl Query {
    /// The pace at which it serves as a proof. Those that go on to a client can hang, and keep to lanes of their own.
    pub fn urgent_priority(&self) -> Priority {
        match self {
            Self::Probe(_) => Priority::Probe,
            Self::Heartbeat(..) => Priority::Heartbeat,
            Self::File(..) | Self::Checks(_) => Priority::Files,
            _ => Priority::Urgent,
        }
    }
}

/// How soon a want is served, soonest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// Part of a full read of a region, so the region's size bounds how many there are.
    FullRead,
    /// A verdict waits for it. Rate-limited.
    Urgent,
    /// The same, for each kind of read that goes on to a client.
    Probe,
    Files,
    Heartbeat,
    /// Good to know. Rate-limited to a trickle.
    Background,
    /// The same, for reads that go on to a client.
    Sweep,
}

/// Everything that is wanted now, most urgent first. A want stays here until the state no longer calls for it.
pub type PendingQueries = BTreeMap<SiteId, Arc<[(Priority, Query)]>>;

/// A listing with no rows means that the object does not exist.
#[derive(Clone, Debug)]
pub enum Reply {
    Service(Key, Listing<Registration>),
    Job(Key, Listing<Spec>),
    JobAllocations(Key, Listing<Allocation>),
    Allocation(Text, Listing<Allocation>, Option<Box<Spec>>),
    Node(Text, Listing<Node>),
    JobVersions(Key, Vec<Spec>),
    Probe(Text, Reach),
    Heartbeat(Text, Heartbeat),
    File(Text, Text, Endpoints),
    /// Without their output, which may hold anything.
    Checks(Text, Vec<CheckResult>),
    Broker {
        paused: bool,
    },
}
