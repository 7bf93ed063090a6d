//! Evaluations and deployments.

use serde::Deserialize;

use super::Region;
use crate::api::Result;
use crate::api::wire::{Map, OrEmpty};
use crate::model::{Deployment, Evaluation, Key, Listing, Text, Time};

/// In a storm there are far more; the stream brings those that change.
const MOST_EVALUATIONS: usize = 2000;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct WireEvaluation {
    #[serde(rename = "ID")]
    id: Text,
    namespace: Text,
    #[serde(rename = "JobID")]
    job_id: Text,
    status: Text,
    triggered_by: Text,
    create_time: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct WireDeployment {
    #[serde(rename = "ID")]
    id: Text,
    namespace: Text,
    #[serde(rename = "JobID")]
    job_id: Text,
    job_version: u64,
    status: Text,
    status_description: Text,
    create_index: u64,
    task_groups: Map<OrEmpty<WireGroup>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireGroup {
    desired_canaries: u64,
    healthy_allocs: u64,
    promoted: bool,
    auto_revert: bool,
}

impl From<WireEvaluation> for Evaluation {
    fn from(wire: WireEvaluation) -> Self {
        Self {
            id: wire.id,
            job: Key::new(wire.namespace, wire.job_id),
            status: wire.status,
            trigger: wire.triggered_by,
            created: Time::from_nanos(wire.create_time),
        }
    }
}

impl From<WireDeployment> for Deployment {
    fn from(wire: WireDeployment) -> Self {
        let groups = || wire.task_groups.0.values().map(|group| &group.0);
        let waiting = || groups().filter(|group| group.desired_canaries > 0 && !group.promoted);
        Self {
            awaits_promotion: waiting().next().is_some(),
            canaries_healthy: waiting().all(|group| group.healthy_allocs >= group.desired_canaries),
            reverts: groups().any(|group| group.auto_revert),
            id: wire.id,
            job: Key::new(wire.namespace, wire.job_id),
            job_version: wire.job_version,
            status: wire.status,
            description: wire.status_description,
            create_index: wire.create_index,
        }
    }
}

impl Region {
    pub async fn unfinished_evaluations(&self) -> Result<Listing<Evaluation>> {
        let unfinished = r#"Status != "complete" and Status != "canceled""#;
        let request = self.get_all("evaluations").with("filter", unfinished).with("per_page", MOST_EVALUATIONS);
        self.list::<WireEvaluation, _>(request).await
    }

    pub async fn evaluation(&self, id: &str) -> Result<Option<Evaluation>> {
        Ok(self.single::<WireEvaluation, _>(self.get("evaluation").join(id).needs("read-job")).await?.rows.pop())
    }

    pub async fn latest_deployment(&self, job: &Key) -> Result<Option<Deployment>> {
        let reply = self.transport.send(&self.get_named("job", job).then("deployment")).await?;
        Ok(reply.json::<Option<WireDeployment>>().await?.map(Deployment::from))
    }

    pub async fn deployments(&self) -> Result<Listing<Deployment>> {
        self.list::<WireDeployment, _>(self.get_all("deployments")).await
    }
}
