//! The tables, cut down to the jobs of some names in any namespace. In a large region that is a small part of the work.

use super::service::WireRegistration;
use crate::client::api::nomad::prelude::*;

impl Region {
    pub async fn jobs_named(&self, names: &[String]) -> Result<Listing<Job>> {
        let mut jobs = self.jobs_starting_with(if let [only] = names { only } else { "" }).await?;
        jobs.rows.retain(|job| names.iter().any(|name| job.key.name == &**name));
        Ok(jobs)
    }

    /// A job's own list of allocations has no ports, so this filters the list of its namespace.
    pub async fn allocations_of_jobs(&self, names: &[String]) -> Result<Listing<Allocation>> {
        let jobs = self.jobs_named(names).await?;
        let mut lists = Vec::new();
        for Job { key, .. } in jobs.rows {
            let filter = format!("JobID == {}", serde_json::json!(key.name));
            let request = self.get("allocations").with("namespace", &key.namespace).with("filter", filter);
            lists.push(self.all_allocations(request.with("resources", true).needs("read-job").bulky(), true).await?);
        }
        let index = lists.iter().map(|list| list.index).min().unwrap_or(jobs.index);
        Ok(Listing { index, rows: lists.into_iter().flat_map(|list| list.rows).collect() })
    }

    /// The services that these jobs have registered, and those that share a name with one.
    pub async fn services_of_jobs(&self, names: &[String]) -> Result<Listing<Key>> {
        let (mut services, jobs) = tokio::try_join!(self.service_names(), self.jobs_named(names))?;
        let mut registered = Vec::new();
        for job in jobs.rows {
            let request = self.get_named("job", &job.key).then("services");
            registered.extend(self.list::<WireRegistration, Registration>(request).await?.rows);
        }
        services.rows.retain(|service| {
            names.iter().any(|name| service.name == &**name) || registered.iter().any(|entry| entry.service == *service)
        });
        Ok(services)
    }
}
