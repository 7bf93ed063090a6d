//! Consul's keys.

use base64::Engine;

use crate::client::api::prelude::*;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireKey {
    value: OrEmpty<String>,
    flags: u64,
    modify_index: u64,
}

#[derive(Clone, Default)]
pub struct StoredKey {
    pub value: Vec<u8>,
    pub flags: u64,
    pub modify_index: u64,
}

impl Datacenter {
    /// As the leader has it now.
    pub async fn key(&self, key: &str) -> Result<Option<StoredKey>> {
        let request = self.scoped(Request::get("kv").then(key).with("consistent", "").needs("key:read"));
        let reply = self.transport.send_accepting(&request, &[404]).await?;
        let found = if reply.status().is_success() { reply.json::<List<WireKey>>().await?.0.pop() } else { None };
        let stored = |WireKey { value, flags, modify_index }| {
            let garbled = |_| Failure::new(FailureKind::Garbled, format!("the key {key} cannot be read"));
            Ok(StoredKey { value: BASE64_STANDARD.decode(value.0).map_err(garbled)?, flags, modify_index })
        };
        found.map(stored).transpose()
    }

    /// The names of all keys.
    pub async fn key_names(&self) -> Result<Vec<Text>> {
        let request = self.scoped(Request::get("kv/").with("keys", "").stale().needs("key:list").bulky());
        let reply = self.transport.send_accepting(&request, &[404]).await?;
        Ok(if reply.status().is_success() { reply.list(|name: Text| name).await?.rows } else { Vec::new() })
    }

    /// The index at which any key last changed.
    pub async fn keys_index(&self) -> Result<u64> {
        let request = self.scoped(Request::get("kv/").with("keys", "").with("separator", "/"));
        Ok(self.transport.send_accepting(&request, &[404]).await?.index().unwrap_or(0))
    }

    /// Of the keys that begin so. `None` if there are none.
    pub async fn key_index(&self, prefix: &str) -> Result<Option<u64>> {
        let reply = self.keys(prefix).await?;
        Ok(reply.index().filter(|_| reply.status().is_success()))
    }

    pub async fn has_key(&self, key: &Text) -> Result<bool> {
        let reply = self.keys(key).await?;
        Ok(reply.status().is_success() && reply.json::<List<Text>>().await?.0.contains(key))
    }

    async fn keys(&self, prefix: &str) -> Result<Response> {
        let request = Request::get("kv").then(prefix.trim_start_matches('/')).with("keys", "").with("separator", "/");
        self.transport.send_accepting(&self.scoped(request.stale().needs("key:list")), &[404]).await
    }
}
