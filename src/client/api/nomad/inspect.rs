//! Whole objects as the API sends them, and the results of checks.

use super::client::CLIENT_TIMEOUT;
use crate::client::api::nomad::prelude::*;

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
            ObjectRef::Variable(_) | ObjectRef::ConsulKey(_) => return Err(Failure::values_have_their_own_page()),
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
