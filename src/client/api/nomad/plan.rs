//! Asks the scheduler what a new version of a job would do. Nomad works that out on a copy of its state, so it changes
//! nothing, although it is a POST.

use serde_json::json;

use super::job::WireJob;
use super::plan_diff::WireDiff;
use super::scheduling::Metrics;
use crate::client::api::nomad::prelude::*;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WirePlan {
    annotations: OrEmpty<Annotations>,
    diff: OrEmpty<WireDiff>,
    #[serde(rename = "FailedTGAllocs")]
    failures: Map<OrEmpty<Metrics>>,
    warnings: Redacted,
}

pub struct JobPlan {
    /// By group.
    pub updates: BTreeMap<Text, PlannedUpdates>,
    /// Nomad's own diff, without any value that may be secret.
    pub changes: Vec<FieldChange>,
    pub shortfalls: Vec<Shortfall>,
    pub warnings: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Annotations {
    #[serde(rename = "DesiredTGUpdates")]
    updates: Map<PlannedUpdates>,
}

/// How many of a group's allocations the scheduler would treat in each way.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct PlannedUpdates {
    pub in_place_update: u64,
    destructive_update: u64,
    canary: u64,
    migrate: u64,
    place: u64,
    stop: u64,
    preemptions: u64,
}

impl PlannedUpdates {
    pub fn replaces_any(&self) -> bool {
        [self.destructive_update, self.canary, self.migrate] != [0; 3]
    }

    /// In the words of `nomad job plan`.
    pub fn summary(&self) -> String {
        let counts = [
            (self.canary, "canary"),
            (self.place, "create"),
            (self.destructive_update, "create/destroy update"),
            (self.in_place_update, "in-place update"),
            (self.migrate, "migrate"),
            (self.stop, "destroy"),
            (self.preemptions, "preemption"),
        ];
        listed(counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")), 7)
    }
}

impl Region {
    /// By group. Any new version makes the scheduler check every allocation against its node again.
    pub async fn plan_new_version(&self, job: &Key) -> Result<BTreeMap<Text, PlannedUpdates>> {
        let mut spec = self.raw(&ObjectRef::Job(job.clone())).await?;
        // A plan of the unchanged job makes no version and skips that check, so this changes what no task sees.
        for group in spec.get_mut("TaskGroups").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(deadline) = group.pointer_mut("/Migrate/HealthyDeadline") {
                *deadline = deadline.as_u64().unwrap_or(0).saturating_add(1).into();
            }
        }
        Ok(self.plan(job, &spec).await?.updates)
    }

    /// It passes the same admission checks as a registration.
    pub async fn plan(&self, job: &Key, spec: &Value) -> Result<JobPlan> {
        let request = self.get_named("job", job).then("plan").needs("submit-job or plan-job").within(seconds(15));
        let wire: WirePlan =
            self.transport.send(&request.posting(&json!({"Job": spec, "Diff": true}))).await?.json().await?;
        Ok(JobPlan {
            updates: wire.annotations.0.updates.0,
            changes: wire.diff.0.changes(),
            shortfalls: wire.failures.0.into_iter().map(|(group, metrics)| metrics.0.into_shortfall(group)).collect(),
            warnings: wire.warnings.0,
        })
    }

    /// Has the agent turn HCL into a job, which stores nothing. `variables` is written as a `-var-file`.
    pub async fn parse_job(&self, job: &Key, source: &str, variables: &str) -> Result<Value> {
        let request = self.get("jobs/parse").with("namespace", &job.namespace).needs("parse-job or submit-job");
        let body = json!({"JobHCL": source, "Variables": variables, "Canonicalize": true});
        self.transport.send(&request.posting(&body)).await?.json().await
    }
}

/// Of a job that Nomad has yet to store.
pub fn spec_of(job: &Value) -> Result<Spec> {
    fn drop_nulls(value: &mut Value) {
        match value {
            Value::Object(members) => members.retain(|_, member| {
                drop_nulls(member);
                !member.is_null()
            }),
            Value::Array(items) => items.iter_mut().for_each(drop_nulls),
            _ => {}
        }
    }
    let mut job = job.clone();
    drop_nulls(&mut job);
    let garbled = |_| Failure::new(FailureKind::Garbled, "the new specification cannot be read");
    WireJob::deserialize(&job).map(Spec::from).map_err(garbled)
}
