//! When the connection's token and certificates end.

use super::transport::tls::of_certificate;
use crate::client::api::prelude::*;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct OwnToken {
    create_time: Stamp,
    expiration_time: Stamp,
}

impl Transport {
    /// Those that have an end. A token that cannot read itself is left out: every other read will say what is wrong.
    pub async fn credentials(&self) -> Vec<Credential> {
        let mut found = self.trust.credentials.clone();
        let (provider, entry) = (self.connection.provider, self.entry());
        if entry.address.is_tls()
            && let Ok(reply) = self.send(&Request::get("status/peers").stale()).await
        {
            found.extend(
                reply
                    .certificate()
                    .and_then(|der| of_certificate(&format!("the certificate of {}", entry.address), der)),
            );
        }
        if self.connection.token.is_some()
            && let Ok(reply) = self.send(&Request::get("acl/token/self").stale()).await
            && let Ok(OwnToken { create_time: Stamp(Some(began)), expiration_time: Stamp(Some(ends)) }) =
                reply.json().await
        {
            found.push(Credential { name: format!("our {provider} token").into(), is_token: true, began, ends });
        }
        found
    }
}
