//! What only a screen reads: whole objects, resource use and check results.

use super::client::CLIENT_TIMEOUT;
use crate::client::api::nomad::prelude::*;

/// CPU in MHz and memory in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Resources {
    pub cpu: f64,
    pub memory: f64,
    /// For a node: the used and all bytes of the disk that holds its allocations.
    pub disk: Option<(u64, u64)>,
}

const MIB: f64 = 1_048_576.0;

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the cast saturates, as is wanted")]
pub fn whole(amount: f64) -> u64 {
    amount as u64
}

impl Resources {
    pub fn rounded(self) -> Capacity {
        Capacity { cpu: whole(self.cpu), memory: whole(self.memory / MIB), disk: 0 }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireCheck {
    check: Text,
    service: Text,
    task: Text,
    status: Text,
    mode: Text,
    status_code: u16,
    output: Redacted,
}

fn number(value: &Value, pointer: &str) -> f64 {
    value.pointer(pointer).and_then(Value::as_f64).unwrap_or(0.0)
}

fn limits_of(allocation: &Value) -> Resources {
    let tasks = allocation["AllocatedResources"]["Tasks"].as_object().into_iter().flat_map(|tasks| tasks.values());
    tasks.fold(Resources::default(), |sum, task| Resources {
        disk: None,
        cpu: sum.cpu + number(task, "/Cpu/CpuShares"),
        memory: match number(task, "/Memory/MemoryMaxMB") {
            // -1 stands for no limit.
            most if most < 0.0 => f64::INFINITY,
            most => sum.memory + number(task, "/Memory/MemoryMB").max(most) * MIB,
        },
    })
}

impl Region {
    async fn value(&self, request: Request) -> Result<Value> {
        self.transport.send(&request).await?.json().await
    }

    /// As the API sends it, secrets included.
    pub async fn raw(&self, object: &ObjectRef) -> Result<Value> {
        let by_id = |path, id: &Text, needs| self.get(path).join(id).needs(needs);
        self.value(match object {
            ObjectRef::Node(id) => by_id("node", id, "node:read"),
            ObjectRef::Allocation(id)
            | ObjectRef::Directory(id, _)
            | ObjectRef::File(id, _)
            | ObjectRef::MissingRegistration { allocation: id, .. } => by_id("allocation", id, "read-job"),
            ObjectRef::Evaluation(id) => by_id("evaluation", id, "read-job"),
            ObjectRef::Deployment(id) => by_id("deployment", id, "read-job"),
            ObjectRef::Job(job) | ObjectRef::Group(job, _) => {
                let gone = || Failure::new(FailureKind::NotFound, format!("there is no job {job}"));
                return self.stored_job::<Value, Value>(job).await?.rows.pop().ok_or_else(gone);
            }
            ObjectRef::Versions(job, _) => self.get_named("job", job).then("versions"),
            ObjectRef::Service(service) => self.get_named("service", service),
            ObjectRef::Registration(entry) => self.get_named("service", &entry.service),
            ObjectRef::Site | ObjectRef::Server(_) | ObjectRef::ConsulNode(_) | ObjectRef::Finding(_) => {
                self.get("operator/raft/configuration").needs("a management token")
            }
        })
        .await
    }

    /// Nomad keeps it from 1.6 on, for a version that was submitted with its source.
    pub async fn submission(&self, job: &Key, version: u64) -> Result<Option<Value>> {
        match self.value(self.get_named("job", job).then("submission").with("version", version)).await {
            Err(failure) if failure.kind == FailureKind::NotFound => Ok(None),
            kept => kept.map(Some),
        }
    }

    pub async fn hcl_source(&self, job: &Key) -> Result<Option<String>> {
        let version = self.job(job).await?.rows.pop().map_or(0, |spec| spec.version);
        let kept = self.submission(job, version).await?.unwrap_or_default();
        Ok(kept["Source"].as_str().filter(|source| !source.is_empty() && kept["Format"] != "json").map(str::to_owned))
    }

    pub async fn allocation_limits(&self, id: &Text) -> Result<Resources> {
        let allocation = self.raw(&ObjectRef::Allocation(id.clone())).await?;
        Ok(limits_of(&allocation))
    }

    pub async fn allocation_usage(&self, id: &Text) -> Result<Resources> {
        let stats = self.value(self.get("client/allocation").join(id).then("stats").needs("read-job")).await?;
        // With cgroups v2 there is no RSS.
        let memory = ["RSS", "Usage"].map(|kind| number(&stats, &format!("/ResourceUsage/MemoryStats/{kind}")));
        let memory = memory.into_iter().find(|bytes| *bytes > 0.0).unwrap_or(0.0);
        Ok(Resources { cpu: number(&stats, "/ResourceUsage/CpuStats/TotalTicks"), memory, disk: None })
    }

    /// What is used is measured for the whole machine, whose memory may differ from what the client is set to offer.
    pub async fn node_limits(&self, id: &Text) -> Result<Resources> {
        let node = self.raw(&ObjectRef::Node(id.clone())).await?;
        Ok(Resources {
            cpu: number(&node, "/NodeResources/Cpu/CpuShares"),
            memory: number(&self.node_stats(id).await?, "/Memory/Total"),
            disk: None,
        })
    }

    async fn node_stats(&self, id: &Text) -> Result<Value> {
        self.value(self.get("client/stats").with("node_id", id).needs("node:read")).await
    }

    pub async fn node_usage(&self, id: &Text) -> Result<Resources> {
        let stats = self.node_stats(id).await?;
        let [free, size] = ["Available", "Size"].map(|field| whole(number(&stats, &format!("/AllocDirStats/{field}"))));
        let disk = (size > 0).then(|| (size.saturating_sub(free), size));
        Ok(Resources { cpu: number(&stats, "/CPUTicksConsumed"), memory: number(&stats, "/Memory/Used"), disk })
    }

    /// Only the client knows them.
    pub async fn checks(&self, allocation: &Text) -> Result<Vec<CheckResult>> {
        let request =
            self.get("client/allocation").join(allocation).then("checks").needs("read-job").within(CLIENT_TIMEOUT);
        let checks: Map<WireCheck> = self.transport.send(&request).await?.json().await?;
        let convert = |wire: WireCheck| {
            let health = match (&*wire.status, &*wire.mode) {
                ("success", _) => Health::Passing,
                ("pending", _) => Health::Unreported,
                (_, "readiness") => Health::Warning,
                _ => Health::Critical,
            };
            let output = match wire.status_code {
                0 => wire.output.0,
                code => format!("{code} {}", wire.output.0).into(),
            };
            CheckResult { service: wire.service, task: wire.task, name: wire.check, health, output }
        };
        Ok(checks.0.into_values().map(convert).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_memory_limit_is_the_larger_of_the_two_and_minus_one_is_none() {
        let limit = |most: i64| {
            let task = json!({"Memory": {"MemoryMB": 64, "MemoryMaxMB": most}});
            (limits_of(&json!({"AllocatedResources": {"Tasks": {"a": task, "b": task}}})).memory / MIB).to_string()
        };
        assert_eq!([0, 100, -1].map(limit), ["128", "200", "inf"]);
    }
}
