//! Downloads a Raft snapshot. Status 200 and a clean end prove nothing: a leader that dies halfway gives both.

use base64::prelude::Engine;
use bytes::Bytes;

use crate::client::api::prelude::*;

pub struct Download {
    reply: Response,
    /// Of the whole file, in hex. Consul sends none.
    pub sha256: Option<String>,
}

impl Download {
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        self.reply.chunk().await
    }
}

pub fn path(provider: Provider) -> &'static str {
    if provider == Provider::Nomad { "operator/snapshot" } else { "snapshot" }
}

impl Transport {
    pub async fn snapshot(&self, site: &str, stale: bool) -> Result<Download> {
        // The server writes the whole snapshot before it sends the headers.
        let request =
            Request::get(path(self.connection.provider)).needs("the right to save snapshots").within(seconds(600));
        let reply = self.send(&self.in_site(if stale { request.stale() } else { request }, site)).await?;
        let digest = reply.header("Digest").and_then(|digest| digest.strip_prefix("sha-256="));
        let sha256 = digest.map(|digest| hex::encode(BASE64_STANDARD.decode(digest).unwrap_or_default()));
        Ok(Download { reply: reply.endless(seconds(60)), sha256 })
    }
}
