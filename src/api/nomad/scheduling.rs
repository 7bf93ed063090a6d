//! Evaluations and deployments.

use serde::Deserialize;

use super::Region;
use crate::api::Result;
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
        Self {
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

    pub async fn deployments(&self) -> Result<Listing<Deployment>> {
        self.list::<WireDeployment, _>(self.get_all("deployments")).await
    }
}
