//! How a secondary datacenter's replication of ACLs is going.

use crate::client::api::prelude::*;
use crate::client::api::wire::Redacted;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Status {
    enabled: bool,
    source_datacenter: Text,
    last_success: Stamp,
    last_error: Stamp,
    last_error_message: Redacted,
}

impl Datacenter {
    pub async fn replication(&self) -> Result<Replication> {
        let request = self.transport.in_site(Request::get("acl/replication"), &self.name);
        let status: Status = match self.transport.send(&request).await {
            Err(failure) if failure.message.contains("ACL support disabled") => Status::default(),
            reply => reply?.json().await?,
        };
        let failure = status.last_error.0.filter(|at| Some(*at) > status.last_success.0).map(|at| {
            let success =
                status.last_success.0.map_or("none has succeeded".into(), |at| format!("the last success was at {at}"));
            format!("its last attempt, at {at}, failed; {success}. {}", status.last_error_message.0).trim_end().into()
        });
        let source = status.source_datacenter.non_empty().filter(|_| status.enabled);
        Ok(Replication { source, failure, objects: Vec::new() })
    }
}
