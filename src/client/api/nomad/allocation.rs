//! Allocations.

use super::capacity::{WireCapacity, capacity};
use super::job::WireJob;
use crate::client::api::nomad::prelude::*;
use crate::client::api::wire::{unique, word};

/// A row of a list, an event's payload or a whole allocation: each lacks something that another has.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct WireAllocation {
    #[serde(rename = "ID", deserialize_with = "unique")]
    id: Text,
    #[serde(deserialize_with = "unique")]
    name: Text,
    namespace: Text,
    #[serde(rename = "JobID")]
    job_id: Text,
    job_version: Option<u64>,
    job: Option<Box<WireJob>>,
    task_group: Text,
    #[serde(rename = "NodeID")]
    node_id: Text,
    node_name: Text,
    #[serde(deserialize_with = "word")]
    desired_status: DesiredStatus,
    desired_description: Text,
    #[serde(deserialize_with = "word")]
    client_status: ClientStatus,
    client_description: Text,
    next_allocation: Text,
    deployment_status: OrEmpty<DeploymentStatus>,
    create_time: i64,
    modify_time: i64,
    modify_index: u64,
    allocated_resources: Option<Resources>,
    task_states: Map<OrEmpty<WireTask>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct DeploymentStatus {
    canary: bool,
    healthy: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Resources {
    shared: OrEmpty<Shared>,
    tasks: Map<OrEmpty<WireCapacity>>,
    task_lifecycles: Map<OrEmpty<Lifecycle>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Lifecycle {
    hook: Text,
    sidecar: bool,
}

impl Resources {
    fn reserved(&self) -> Capacity {
        Capacity::of_tasks(self.tasks.0.iter().map(|(name, own)| {
            let lifecycle = self.task_lifecycles.0.get(name).map(|each| &each.0);
            (lifecycle.map_or("", |each| &each.hook), lifecycle.is_some_and(|each| each.sidecar), (&own.0).into())
        })) + capacity(0, 0, self.shared.0.disk)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Shared {
    ports: List<WirePort>,
    #[serde(rename = "DiskMB")]
    disk: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WirePort {
    label: Text,
    #[serde(rename = "HostIP")]
    host_ip: Text,
    value: i64,
    to: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireTask {
    #[serde(deserialize_with = "word")]
    state: TaskStatus,
    failed: bool,
    restarts: u64,
    started_at: Stamp,
    events: List<WireEvent>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireEvent {
    r#type: Text,
    time: i64,
    display_message: Redacted,
    fails_task: bool,
    details: OrEmpty<Details>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    oom_killed: Text,
    /// In nanoseconds.
    start_delay: Text,
}

impl From<WirePort> for Port {
    fn from(wire: WirePort) -> Self {
        Self { label: wire.label, host: wire.host_ip, value: port(wire.value), to: port(wire.to) }
    }
}

impl From<WireEvent> for TaskEvent {
    fn from(wire: WireEvent) -> Self {
        let message = wire.display_message.0.non_empty().unwrap_or_else(|| wire.r#type.clone());
        // Docker's driver repeats the exit code in words.
        let message = message
            .split_once(", Exit Message: \"Docker container exited with")
            .map_or(message.clone(), |(code, _)| code.into());
        Self {
            at: Time::from_nanos(wire.time),
            kind: wire.r#type.into(),
            message,
            out_of_memory: wire.details.0.oom_killed == "true",
            fails_task: wire.fails_task,
            start_delay: Duration::from_nanos(wire.details.0.start_delay.parse().unwrap_or(0)),
        }
    }
}

impl From<WireAllocation> for Allocation {
    fn from(wire: WireAllocation) -> Self {
        let task = |(name, OrEmpty(task)): (Text, OrEmpty<WireTask>)| TaskState {
            name,
            state: task.state,
            failed: task.failed,
            restarts: task.restarts,
            started: task.started_at.0,
            events: task.events.convert(),
        };
        Self {
            id: wire.id,
            name: wire.name,
            job: Key::new(wire.namespace, wire.job_id),
            group: wire.task_group,
            job_version: wire.job_version.or(wire.job.map(|job| job.version)),
            node: wire.node_id,
            node_name: wire.node_name,
            desired: wire.desired_status,
            desired_description: wire.desired_description,
            status: wire.client_status,
            has_timed_out: wire.client_description.contains("exceeded max_run_duration"),
            replacement: wire.next_allocation.non_empty(),
            canary: wire.deployment_status.0.canary,
            deployment_healthy: wire.deployment_status.0.healthy,
            created: Time::from_nanos(wire.create_time),
            modified: Time::from_nanos(wire.modify_time),
            modify_index: wire.modify_index,
            plan_index: 0,
            reserved: wire.allocated_resources.as_ref().map(Resources::reserved),
            ports: wire.allocated_resources.map(|resources| resources.shared.0.ports.convert()),
            tasks: Some(wire.task_states.0.into_iter().map(task).collect()),
        }
    }
}

impl Region {
    /// In one piece: Nomad scans the whole table again for each page.
    pub async fn allocations(&self) -> Result<Listing<Allocation>> {
        self.all_allocations(self.get_all("allocations").with("resources", true), true).await
    }

    /// Without task states, which are more than half of the list. With no ports either, it is a quarter.
    pub async fn allocations_in_brief(&self, with_ports: bool) -> Result<Listing<Allocation>> {
        self.all_allocations(
            self.get_all("allocations").with("task_states", false).with("resources", with_ports),
            false,
        )
        .await
    }

    pub(super) async fn all_allocations(&self, request: Request, with_tasks: bool) -> Result<Listing<Allocation>> {
        let convert = |wire: WireAllocation| {
            let allocation = Allocation::from(wire);
            Allocation { tasks: allocation.tasks.filter(|_| with_tasks), ..allocation }
        };
        Ok(self.masked(self.transport.send(&request).await?.list(convert).await?).await)
    }

    async fn masked(&self, mut listing: Listing<Allocation>) -> Listing<Allocation> {
        self.mask_task_events(listing.rows.iter_mut()).await;
        listing
    }

    pub async fn job_allocations(&self, job: &Key) -> Result<Listing<Allocation>> {
        self.all_allocations(self.get_named("job", job).then("allocations").with("all", true).bulky(), true).await
    }

    pub async fn node_allocations(&self, node: &str) -> Result<Listing<Allocation>> {
        self.all_allocations(self.get("node").join(node).then("allocations").needs("node:read").bulky(), false).await
    }

    /// With the version of the job that it runs, which the job's own history may have dropped.
    pub async fn allocation(&self, id: &str) -> Result<(Listing<Allocation>, Option<Spec>)> {
        let request = self.get("allocation").join(id).needs("read-job");
        let Listing { index, mut rows } = self.single::<WireAllocation, WireAllocation>(request).await?;
        let spec = rows.first_mut().and_then(|wire| {
            let spec = Spec::from(*wire.job.take()?);
            wire.job_version = Some(spec.version);
            Some(spec)
        });
        Ok((self.masked(Listing { index, rows: rows.into_iter().map(Allocation::from).collect() }).await, spec))
    }
}
