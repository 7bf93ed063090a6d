//! Whether the servers have the keys that their state names.

use crate::client::api::nomad::prelude::*;

impl Region {
    /// No endpoint says so. The public keys show it from Nomad 1.7 on, and before that only a read of a variable does.
    pub async fn keyring_failure(&self) -> Option<Failure> {
        let outcomes = [self.transport.key_ids(&self.name).await.map(drop), self.read_any_variable().await];
        outcomes.into_iter().filter_map(Result::err).find(|failure| failure.message.contains("keyring"))
    }

    async fn read_any_variable(&self) -> Result<()> {
        let listed =
            self.list::<Value, Value>(self.in_all_namespaces().get_all("vars").with("per_page", 1)).await?.rows;
        let Some((namespace, path)) =
            listed.first().and_then(|first| first["Namespace"].as_str().zip(first["Path"].as_str()))
        else {
            return Ok(());
        };
        self.single::<Value, Value>(self.get_named("var", &Key::new(namespace, path))).await.map(drop)
    }
}
