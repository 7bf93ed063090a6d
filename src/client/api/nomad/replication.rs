//! What a region copies from the authoritative one. Nomad reports no status of that, so the copies are compared.

use crate::client::api::nomad::prelude::*;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Replicated {
    name: Text,
    hash: Text,
}

impl Region {
    /// The lists hold only what the token may see, which for a global token is the same in every region.
    pub async fn replication(&self) -> Result<Replication> {
        let mut replication =
            Replication { source: self.transport.authoritative_region(&self.name).await?, ..Replication::default() };
        for (kind, path) in [("namespace", "namespaces"), ("ACL policy", "acl/policies")] {
            let reply = match self.transport.send(&self.get(path)).await {
                Err(failure) if failure.message.contains("ACL support disabled") => return Ok(Replication::default()),
                Err(failure) if failure.kind == FailureKind::Denied => continue,
                reply => reply?,
            };
            let named = |each: Replicated| (format!("{kind} {}", each.name).into(), each.hash);
            replication.objects.extend(reply.list(named).await?.rows);
        }
        Ok(replication)
    }
}
