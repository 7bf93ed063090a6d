//! A resource that only tests have. It shows that this file and one line are enough to have it kept and recorded.

use crate::client::resources::prelude::*;

/// Whether a namespace of this name exists.
pub struct Example;

impl Resource for Example {
    type Reply = bool;

    async fn fetch(region: &Region, name: &Text) -> Result<bool> {
        Ok(region.namespaces().await?.contains(name))
    }

    fn to_json(name: &Text, exists: Option<&bool>) -> Option<Value> {
        serde_json::to_value((name, exists)).ok()
    }

    fn from_json(stored: Value) -> Option<(Text, Option<bool>)> {
        serde_json::from_value(stored).ok()
    }
}
