//! Reads of jobs and of their versions.

use serde::de::DeserializeOwned;

use super::job::WireJob;
use super::versions::History;
use crate::client::api::nomad::prelude::*;

/// Nomad takes `job/team/summary` for the summary of `team`, however the slash is escaped. Releases add such words.
pub fn is_misrouted(job: &Key) -> bool {
    job.name.rsplit_once('/').is_some_and(|(_, last)| last.bytes().all(|byte| byte.is_ascii_lowercase()))
}

impl Region {
    pub async fn jobs(&self) -> Result<Listing<Job>> {
        self.jobs_starting_with("").await
    }

    pub async fn jobs_starting_with(&self, prefix: &str) -> Result<Listing<Job>> {
        let request = self.get_all("jobs").needs("list-jobs");
        self.list::<WireJob, Job>(if prefix.is_empty() { request } else { request.with("prefix", prefix) }).await
    }

    /// Those of a periodic or parameterized job that Nomad still lists.
    pub async fn runs_of(&self, parent: &Key) -> Result<Vec<Job>> {
        let request = self.get("jobs").with("namespace", &parent.namespace).with("prefix", format!("{}/", parent.name));
        Ok(self.list::<WireJob, _>(request.needs("list-jobs").bulky()).await?.rows)
    }

    /// The index at which any job last changed.
    pub async fn jobs_index(&self) -> Result<u64> {
        Ok(self.list::<WireJob, Job>(self.get_all("jobs").with("per_page", 1).within(seconds(4))).await?.index)
    }

    pub async fn job(&self, job: &Key) -> Result<Listing<Spec>> {
        self.stored_job::<WireJob, _>(job).await
    }

    /// A job that `is_misrouted` is taken from its versions. Those keep the status that it had when it was submitted.
    pub(super) async fn stored_job<W: DeserializeOwned, T: From<W>>(&self, job: &Key) -> Result<Listing<T>> {
        if !is_misrouted(job) {
            return self.single::<W, T>(self.get_named("job", job)).await;
        }
        let request = self.get("jobs").with("namespace", &job.namespace).with("prefix", &job.name).needs("list-jobs");
        let Listing { index, rows: listed } = self.list::<WireJob, Job>(request).await?;
        let versions = self.single::<Value, Value>(self.get_named("job", job).then("versions")).await?.rows;
        let newest = versions.first().map(|reply| &reply["Versions"][0]).filter(|newest| newest.is_object());
        let current = newest.zip(listed.iter().find(|each| each.key == *job)).map(|(newest, listed)| {
            let mut current = newest.clone();
            current["Status"] = listed.status.as_ref().into();
            serde_json::from_value::<W>(current).map(T::from)
        });
        let garbled = |_| Failure::new(FailureKind::Garbled, format!("the job {job} cannot be read"));
        Ok(Listing { index, rows: current.transpose().map_err(garbled)?.into_iter().collect() })
    }

    /// Newest first. Nomad keeps six.
    pub async fn job_versions(&self, job: &Key) -> Result<Vec<Spec>> {
        Ok(self.job_history(job).await?.0)
    }

    pub async fn job_history(&self, job: &Key) -> Result<(Vec<Spec>, History)> {
        let found = self.single::<Value, Value>(self.get_named("job", job).then("versions")).await?;
        let reply = found.rows.into_iter().next().unwrap_or_default();
        let garbled = |_| Failure::new(FailureKind::Garbled, format!("the versions of {job} cannot be read"));
        let versions = List::<WireJob>::deserialize(&reply["Versions"]).map_err(garbled)?;
        let history = History::of(&reply);
        let with_changes = |wire: WireJob| Spec { changes: history.summary(wire.version), ..wire.into() };
        Ok((versions.0.into_iter().map(with_changes).collect(), history))
    }
}
