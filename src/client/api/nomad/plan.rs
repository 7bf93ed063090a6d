//! Asks the scheduler what a new version of a job would do. Nomad works that out on a copy of its state, so it changes
//! nothing, although it is a POST.

use serde_json::json;

use crate::client::api::nomad::prelude::*;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WirePlan {
    annotations: OrEmpty<Annotations>,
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
}

impl PlannedUpdates {
    pub fn replaces_any(&self) -> bool {
        [self.destructive_update, self.canary, self.migrate] != [0; 3]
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
        self.plan(job, &spec).await
    }

    /// It passes the same admission checks as a registration.
    pub async fn plan(&self, job: &Key, spec: &Value) -> Result<BTreeMap<Text, PlannedUpdates>> {
        let request = self.get_named("job", job).then("plan").needs("submit-job or plan-job").within(seconds(15));
        let request =
            Request { method: reqwest::Method::POST, body: json!({"Job": spec}).to_string().into(), ..request };
        Ok(self.transport.send(&request).await?.json::<WirePlan>().await?.annotations.0.updates.0)
    }
}
