//! What the feeds report of a cluster and of its sites.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::cluster::{
    Allocation, Catalog, Deployment, Evaluation, Failure, Job, Key, Leadership, Listing, Member, Node, Provider,
    Registration, ServerHealth, ServerView, Skew, Spec, Text, Time,
};

#[derive(Clone, Debug, Default)]
pub struct Discovery {
    /// Regions or datacenters.
    pub sites: Vec<Text>,
    /// Empty where the token may not list them.
    pub members: Vec<Member>,
    /// How long the entry point took to answer from its own memory, which is about our link's round trip.
    pub link: Duration,
    pub credentials: Vec<Credential>,
    /// The one namespace that is watched, if not all are. For Consul, that or else its partition.
    pub namespace: Option<Text>,
    /// How far the cluster's clock is ahead of the console's.
    pub skew: Skew,
    /// Jobs are to be judged without their services in Consul.
    pub no_consul: bool,
}

/// A token or certificate of the connection that has an end.
#[derive(Clone, Debug, PartialEq)]
pub struct Credential {
    pub name: Text,
    pub is_token: bool,
    pub began: Time,
    pub ends: Time,
}

/// The kinds of object that are listed once and then follow the event stream. Each has a file in `state/streamed/`.
///
/// Jobs and registrations are not among them, since their events hold other things than their lists.
macro_rules! with_streamed_kinds {
    ($declare:ident) => {
        $declare! {
            Node in Nodes,
            Allocation in Allocations,
            Evaluation in Evaluations,
            Deployment in Deployments,
        }
    };
}

pub(crate) use with_streamed_kinds;

macro_rules! declare_updates {
    ($($row:ident in $table:ident,)*) => {
        #[derive(Clone, Debug)]
        pub enum Update {
            Leadership(Leadership),
            Autopilot(Vec<ServerHealth>),
            /// How long the leader took to give that report, or to fail at it.
            Timing(Duration),
            /// Of the servers that could be asked directly.
            ServerViews(Vec<ServerView>),
            /// How long a new leader gives nodes, where that is not Nomad's default.
            FailoverTtl(Duration),
            /// The ids of the region's signing keys.
            Keys(BTreeSet<Text>),
            /// Events may have been missed, and indexes may have gone back: every table is about to be listed again.
            Resync,
            /// Changes are reaching us.
            Following(Mode),
            /// Whether lists show all that there is.
            Visibility(Result<(), Failure>),
            $($table(Listing<$row>),)*
            Jobs(Listing<Job>),
            ServiceNames(Listing<Key>),
            /// One frame of the event stream, with its Raft index.
            Events(u64, Vec<Change>),
            Catalog(Catalog),
            Failed(Source, Failure),
        }

        #[derive(Clone, Debug)]
        pub enum Change {
            $($row(Box<$row>),)*
            NodeRemoved(Text),
            Job(Box<Spec>),
            /// Stopped or purged: before Nomad 1.11 the event does not say which.
            JobDeregistered(Key),
            JobRemoved(Key),
            Registered(Box<Registration>),
            Deregistered(Box<Registration>),
        }
    };
}

with_streamed_kinds!(declare_updates);

impl Change {
    pub fn allocation_mut(&mut self) -> Option<&mut Allocation> {
        if let Self::Allocation(allocation) = self { Some(allocation) } else { None }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Streaming,
    /// The event stream is not to be had, so lists are read again and again.
    Polling,
}

/// One thing that is read from a site, and that can fail by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Source {
    Leadership,
    #[strum(serialize = "server health")]
    Autopilot,
    /// Each server, asked at its own address.
    #[strum(serialize = "each server")]
    Servers,
    /// The event stream, or the polling that stands in for it.
    Changes,
    Nodes,
    Jobs,
    Allocations,
    /// Nomad's registry or Consul's catalog.
    Services,
    Evaluations,
    Deployments,
}

impl Source {
    /// Nomad's tables: listed once, then kept current by `Changes`.
    pub const TABLES: [Self; 6] =
        [Self::Nodes, Self::Jobs, Self::Allocations, Self::Services, Self::Evaluations, Self::Deployments];

    /// Without these a site cannot be called healthy.
    pub fn core(provider: Provider) -> &'static [Self] {
        match provider {
            Provider::Nomad => &[Self::Leadership, Self::Nodes, Self::Jobs, Self::Allocations, Self::Services],
            Provider::Consul => &[Self::Leadership, Self::Services],
        }
    }

    pub fn label(self) -> &'static str {
        self.into()
    }
}
