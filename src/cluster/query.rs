//! Queries: single reads that the engine asks the feeds for.

use crate::cluster::VolumeType;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::cluster::{AgentRef, Key, SiteId, Text};

/// Lists every resource: its variant of `Query` with the fields of its key, and its type in `resources/`.
///
/// A resource is read from a Nomad region, unless its line ends in `from Datacenter`, or in `from SiteApi` for both.
///
/// The list is here so that the state and the rules can name a query without depending on how it is fetched.
macro_rules! with_resources {
    ($declare:ident) => {
        $declare! {
            Service(service: Key) in service::ServiceInstances,
            Job(job: Key) in job::CurrentJob,
            JobAllocations(job: Key) in job_allocations::JobAllocations,
            Allocation(id: Text) in allocation::AllocationWithSpec,
            Node(id: Text) in node::NodeWithDetail,
            JobVersions(job: Key) in job_versions::JobVersions,
            Probe(node: Text) in probe::NodeProbe,
            Heartbeat(node: Text, http_address: Text) in heartbeat::NodeHeartbeat,
            File(allocation: Text, path: Text) in file::RenderedFile,
            Checks(allocation: Text) in checks::AllocationChecks,
            Broker in broker::BrokerPaused,
            LogEnd(allocation: Text, task: Text) in log_end::LogEnd,
            CheckOutput(allocation: Text) in check_output::CheckOutput,
            ConsulCheckOutput(node: Text, address: Text, service_id: Text, region: Text, allocation: Text) in consul_check_output::ConsulCheckOutput from Datacenter,
            FileTime(allocation: Text, path: Text) in file_time::FileTime,
            Usage(allocation: Text) in allocation_usage::AllocationUsage,
            HostStats(node: Text) in host_stats::NodeHostStats,
            ConsulAgent(node: Text, address: Text) in consul_agent::ConsulAgent from Datacenter,
            NodeCheckOutput(node: Text, address: Text) in node_check_output::NodeCheckOutput from Datacenter,
            AgentLog(agent: AgentRef) in agent_log::AgentLog from SiteApi,
            PastLog(agent: AgentRef) in past_log::PastLog from SiteApi,
            Metrics(server: Text) in metrics::Metrics from SiteApi,
            OwnState(server: Text) in own_state::OwnState from SiteApi,
            RaftConfiguration in raft_configuration::RaftConfiguration from SiteApi,
            Certificate(agent: AgentRef) in certificate::AgentCertificate from SiteApi,
            LanMembers in lan_members::LanMembers from Datacenter,
            Variables(prefix: Text) in variables::Variables,
            KeyIndex(key: Text) in key_index::KeyIndex from Datacenter,
            KeyNames in key_names::KeyNames from Datacenter,
            KeyExists(key: Text) in key_exists::KeyExists from Datacenter,
            AclPolicies in acl_objects::AclPolicies from SiteApi,
            AclTokens in acl_objects::AclTokens from SiteApi,
            ScalingEvents(job: Key) in scaling_events::ScalingEvents,
            Intentions in intentions::Intentions from Datacenter,
            IntentionCheck(source: Text, destination: Text) in intention_check::IntentionCheck from Datacenter,
            Volumes(kind: VolumeType) in volumes::Volumes,
            CsiVolume(volume: Key) in csi_volume::CsiVolume,
            Replication in replication::ReplicationState from SiteApi,
            #[cfg(test)] Example(name: Text) in example::Example,
        }
    };
}

pub(crate) use with_resources;

macro_rules! declare_query {
    ($($(#[$attribute:meta])* $variant:ident $(($($field:ident: $type:ty),*))? in $module:ident::$resource:ident $(from $api:ident)?,)*) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Query {
            $($(#[$attribute])* $variant $(($($type),*))?,)*
        }
    };
}

with_resources!(declare_query);

/// A region's first read takes the checks of this many allocations. Past that, one instance speaks for its group
/// until the others have had their turn.
pub const CHECKS_READ_AT_ONCE: u32 = 3000;

/// How soon a query is served, soonest first. Each has a rate limit of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// Part of a full read of a region, so the region's size bounds how many there are.
    FullRead,
    /// A verdict waits for it. Rate-limited.
    Urgent,
    /// The same, for each kind of read that goes on to a client.
    Probe,
    /// The checks of one instance of each group, of a group that has a failing one, and of a job that is asked about.
    Checks,
    /// The first read of any other instance's checks.
    OtherChecks,
    Files,
    Heartbeat,
    /// What agents say of themselves, with or without a finding.
    Servers,
    /// Logs, check output and other reads about a suspect.
    Evidence,
    /// What a screen shows or a command asks for, beyond the evidence of findings.
    Asked,
    /// What an agent's open log has brought. Only its opening is a request, and the first read does not wait for it.
    Listening,
    /// Checks that passed when they were last read.
    CheckSweep,
    /// Good to know. Rate-limited to a trickle.
    Background,
    /// The same, for reads that go on to a client.
    Sweep,
    /// Reads of healthy nodes in a region that has too many for any rate to reach them all soon.
    Trickle,
}

/// Every query that is needed now, most urgent first. A query stays here until the state no longer calls for it.
pub type PendingQueries = BTreeMap<SiteId, Arc<[(Priority, Query)]>>;
