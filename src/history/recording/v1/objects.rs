//! The stored forms of a cluster's objects.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::convert::{Stores, stored_enum, stored_struct};
use crate::cluster::{self, Text, Time};

stored_enum! {
    #[derive(Default)]
    #[serde(rename_all = "lowercase")]
    Provider for cluster::Provider { #[default] Nomad, Consul }

    #[derive(Default)]
    Addressing for cluster::Addressing { #[default] Host, HostOrDriver, Explicit, Inner }

    #[derive(Default)]
    Health for cluster::Health { #[default] Unreported, Passing, Warning, Critical, Maintenance }

    #[derive(Default)]
    Lists for cluster::Lists { #[default] Unknown, AtLeastOne, All }

    #[derive(Default)]
    Prints for cluster::Prints { #[default] Endpoint, HostThenPort, PortThenHost, Host(port: Option<u16>), Port(host: Text) }

    FailureKind for cluster::FailureKind {
        Unreachable, Interrupted, NoPath, Setup, Denied, NotFound, NoLeader, Throttled, Rejected, Garbled, NotCaptured,
    }

    NetworkMode for cluster::NetworkMode { Host, Group(mode: Text), Container(mode: Text) }
    Dialled for cluster::Dialled { Address(host: Text, port: u16), OwnPort(label: Text) }
    Reach for cluster::Reach { Open, NoPath, NoAnswer }
    Dependency for cluster::Dependency { Service(provider: Provider, name: Text), HostVolume(name: Text), CsiVolume(name: Text), Vault }
}

stored_struct! {
    Failure for cluster::Failure { kind: FailureKind, message: Text }

    SiteId for cluster::SiteId { cluster: Text, provider: Provider, name: Text }

    #[derive(Default)]
    #[serde(default)]
    Key for cluster::Key { namespace: Text, name: Text }

    #[derive(Default)]
    #[serde(default)]
    Allocation for cluster::Allocation {
        id: Text, name: Text, job: Key, group: Text, job_version: Option<u64>, node: Text, node_name: Text,
        desired: Text, desired_description: Text, status: Text, replacement: Option<Text>, canary: bool,
        has_timed_out: bool,
        deployment_healthy: Option<bool>, created: Time, modified: Time, modify_index: u64, plan_index: u64,
        ports: Option<Vec<Port>>, reserved: Option<Capacity>, tasks: Option<Vec<TaskState>>,
    }

    #[derive(Default)]
    #[serde(default)]
    Port for cluster::Port { label: Text, host: Text, value: u16, to: u16 }

    #[derive(Default)]
    #[serde(default)]
    TaskState for cluster::TaskState {
        name: Text, state: Text, failed: bool, restarts: u64, started: Option<Time>, events: Vec<TaskEvent>,
    }

    #[derive(Default)]
    #[serde(default)]
    TaskEvent for cluster::TaskEvent { at: Time, kind: Text, message: Text, out_of_memory: bool, fails_task: bool, start_delay: Duration }

    #[derive(Default)]
    #[serde(default)]
    Job for cluster::Job {
        key: Key, kind: Text, status: Text, stopped: bool, is_parent: bool, parent: Option<Text>, create_index: u64, spec_index: u64,
        submitted: Time,
    }

    #[derive(Default)]
    #[serde(default)]
    Spec for cluster::Spec {
        job: Job, version: u64, region: Text, groups: Vec<Group>, datacenters: Vec<Text>, pool: Text,
        version_tag: Option<Text>, schedule: Option<Schedule>, stable: bool, changes: Option<Changes>,
        recording: Option<Text>, #[serde(default, skip_serializing_if = "Vec::is_empty")] links: Vec<(Text, Text)>,
    }

    #[derive(Default)]
    #[serde(default)]
    Group for cluster::Group {
        name: Text, count: u64, shutdown_delay: Duration, services: Vec<DeclaredService>, templates: Vec<Template>,
        stopping_time: Duration, poststop: Vec<Text>, lifecycle_tasks: Vec<Text>, sidecars: Vec<Text>,
        update: UpdatePolicy, migrate: MigratePolicy, is_never_rescheduled: bool,
        is_autoscaled: bool, drivers: Vec<Text>, constraints: Vec<Constraint>, has_other_needs: bool, hides_waits: bool,
        dependencies: Vec<Dependency>, users: Vec<Text>, configuration: Vec<ConfigurationFile>, resources: Capacity,
        placement: Option<Placement>, tasks: Vec<TaskSpec>,
    }
    TaskSpec for cluster::TaskSpec {
        name: Text, driver: Text, image: Text, cpu: u64, memory: u64, memory_limit: Option<u64>, network: NetworkMode,
        dns_servers: Vec<Text>, published_ports: Vec<Text>, csi_plugin: Option<Text>, leaves_group_network: bool,
        addresses: Vec<(Text, Dialled)>, #[serde(default)] has_actions: bool,
    }

    #[serde(default)]
    UpdatePolicy for cluster::UpdatePolicy {
        min_healthy_time: Duration, healthy_deadline: Duration, max_parallel: u64, canaries: u64, auto_promote: bool,
        job_max_parallel: u64,
    }

    MigratePolicy for cluster::MigratePolicy { max_parallel: u64, min_healthy_time: Duration }

    #[derive(Default)]
    #[serde(default)]
    Constraint for cluster::Constraint { target: Text, operand: Text, value: Text }

    #[derive(Default)]
    #[serde(default)]
    DeclaredService for cluster::DeclaredService {
        name: Text, pattern: Text, provider: Provider, task: Option<Text>, port_label: Text, addressing: Addressing,
        in_other_consul: bool, has_checks: bool, check_names: Vec<Text>, ignored_checks: Vec<Text>,
        check_period: Duration, is_sidecar: bool,
    }

    #[derive(Default)]
    #[serde(default)]
    Template for cluster::Template {
        task: Text, path: Text, digest: Text, queries: Vec<TemplateQuery>, literals: BTreeSet<Text>,
        has_computed_queries: bool, selective: bool, renders_on_restart: bool, opaque: Option<Text>,
        wait: (Duration, Duration), reads_other_data: bool,
    }

    #[derive(Default)]
    #[serde(default)]
    TemplateQuery for cluster::TemplateQuery {
        provider: Provider, name: Text, tag: Option<Text>, site: Option<Text>, health: Vec<Health>, chooses: bool,
        lists: Lists, prints: Prints,
    }

    #[derive(Default)]
    #[serde(default)]
    Node for cluster::Node {
        id: Text, name: Text, address: Text, datacenter: Text, class: Text, pool: Text, version: Text, status: Text,
        eligible: bool, draining: bool, drain_began: Option<Time>, drivers: Vec<Driver>, capacity: Option<Capacity>,
        reserved_ports: Text, drain_message: Text, drain_by: Option<Text>,
        detail: Option<NodeDetail>,
    }

    #[derive(Default)]
    #[serde(default)]
    NodeDetail for cluster::NodeDetail {
        http_address: Text, consul: Option<ConsulLink>, events: Vec<NodeEvent>, host_volumes: Vec<Text>,
        architecture: Text, kernel: Text, docker_version: Text, detected: Vec<Text>,
        attributes: BTreeMap<Text, Text>,
        meta: Option<BTreeMap<Text, Text>>,
        restricted_volumes: Vec<Text>,
        most_allocations: u64,
    }

    #[derive(Default)]
    #[serde(default)]
    Driver for cluster::Driver { name: Text, healthy: bool, has_worked: bool, problem: Text, failing_since: Option<Time> }

    #[derive(Default)]
    Capacity for cluster::Capacity { cpu: u64, memory: u64, #[serde(default)] disk: u64 }
    Placement for cluster::Placement { static_ports: Vec<u16>, is_distinct_in_job: bool, not_modelled: Vec<Text> }
    Schedule for cluster::Schedule { crons: Vec<Text>, time_zone: Text, enabled: bool, prohibit_overlap: bool }
    Changes for cluster::Changes { fields: Vec<FieldChange>, total: u64 }
    ConfigurationFile for cluster::ConfigurationFile { task: Text, path: Text, inputs: Vec<TemplateInput>,
        #[serde(default)] change_mode: Text, #[serde(default)] splay: Duration }
    FieldChange for cluster::FieldChange { field: Text, how: Text }
    ConsulLink for cluster::ConsulLink { datacenter: Text, node: Text }

    NodeEvent for cluster::NodeEvent { at: Time, message: Text }

    Heartbeat for cluster::Heartbeat { age: Duration, ttl: Duration }

    #[derive(Default)]
    #[serde(default)]
    Evaluation for cluster::Evaluation {
        id: Text, job: Key, status: Text, trigger: Text, created: Time, description: Text, not_before: Option<Time>,
        shortfalls: Vec<Shortfall>,
    }

    #[derive(Default)]
    #[serde(default)]
    Shortfall for cluster::Shortfall { group: Text, count: u64, reasons: Vec<Text>, for_lack_of_room: bool }

    #[derive(Default)]
    #[serde(default)]
    Deployment for cluster::Deployment {
        id: Text, job: Key, job_version: u64, status: Text, description: Text, create_index: u64,
        awaits_promotion: bool, canaries_healthy: bool, reverts: bool, progress_by: Option<Time>, desired: u64,
        placed: u64, healthy: u64, unhealthy: u64,
    }

    #[derive(Default)]
    #[serde(default)]
    Registration for cluster::Registration {
        id: Text, service: Key, node: Text, allocation: Option<Text>, address: Text, inherits_address: bool, port: u16,
        tags: Vec<Text>, health: Health, failing: Vec<Text>, create_index: u64, modify_index: u64, upstreams: Vec<Text>,
    }

    #[derive(Default)]
    #[serde(default)]
    CheckResult for cluster::CheckResult { service: Text, task: Text, name: Text, health: Health, output: Text }

    #[derive(Default)]
    #[serde(default)]
    CatalogNode for cluster::CatalogNode { name: Text, address: Text, agent_alive: Option<bool>, failing: Vec<NodeCheck> }

    #[derive(Default)]
    #[serde(default)]
    NodeCheck for cluster::NodeCheck { name: Text, notes: Text, is_maintenance: bool }

    #[derive(Default)]
    #[serde(default)]
    Catalog for cluster::Catalog { nodes: Vec<CatalogNode>, registrations: Vec<Registration> }

    #[derive(Default)]
    #[serde(default)]
    Leadership for cluster::Leadership { leader: Option<Text>, peers: Vec<Text> }

    ServerView for cluster::ServerView { server: Text, leadership: Leadership, own: Option<OwnRaft> }

    OwnRaft for cluster::OwnRaft { state: Text, term: Option<u64>, last_index: Option<u64> }

    #[derive(Default)]
    #[serde(default)]
    ServerHealth for cluster::ServerHealth {
        id: Text, name: Text, address: Text, version: Text, leader: bool, voter: bool, healthy: bool, term: u64,
        last_index: u64, stable_since: Option<Time>,
    }

    #[derive(Default)]
    #[serde(default)]
    Member for cluster::Member { site: Text, name: Text, id: Text, address: Text, version: Text, status: Text, host_for_clients: Option<Text>, #[serde(default)] expects: usize, has_acls: Option<bool> }
}

/// The first recordings have none, and Nomad's own defaults stand in.
impl Default for UpdatePolicy {
    fn default() -> Self {
        Self::store(cluster::UpdatePolicy::default())
    }
}

impl Default for MigratePolicy {
    fn default() -> Self {
        Self::store(cluster::MigratePolicy::default())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Listing<S> {
    index: u64,
    rows: Vec<S>,
}

impl<M, S: Stores<M>> Stores<cluster::Listing<M>> for Listing<S> {
    fn store(cluster::Listing { index, rows }: cluster::Listing<M>) -> Self {
        Self { index, rows: Stores::store(rows) }
    }

    fn load(self) -> cluster::Listing<M> {
        cluster::Listing { index: self.index, rows: self.rows.load() }
    }
}

/// Stored as it is worded, since format 1 had only the words.
#[derive(Serialize, Deserialize)]
pub struct TemplateInput(Text);

const KEY: &str = "the Consul key ";
const VARIABLE: &str = "the variable ";
const SECRET: &str = "the Vault secret ";

impl Stores<cluster::TemplateInput> for TemplateInput {
    fn store(input: cluster::TemplateInput) -> Self {
        use cluster::TemplateInput::{Key, Secret, Variable};
        Self(
            match input {
                Key(name) => format!("{KEY}{name}"),
                Variable(name) => format!("{VARIABLE}{name}"),
                Secret(name) => format!("{SECRET}{name}"),
            }
            .into(),
        )
    }

    fn load(self) -> cluster::TemplateInput {
        use cluster::TemplateInput::{Key, Secret, Variable};
        let after = |words| self.0.strip_prefix(words).map(Text::new);
        after(KEY)
            .map(Key)
            .or(after(VARIABLE).map(Variable))
            .unwrap_or_else(|| Secret(after(SECRET).unwrap_or_default()))
    }
}
