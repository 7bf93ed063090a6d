//! A resource that only tests have. It shows that this file and one line are enough to have it kept and recorded.

use crate::client::resources::prelude::*;

/// Whether a namespace of this name exists.
pub struct Example;

impl Resource for Example {
    type Reply = bool;
    const CODEC: Option<Codec<Self>> = Codec::JSON;

    async fn fetch(region: &Region, name: &Text) -> Result<bool> {
        Ok(region.namespaces().await?.contains(name))
    }
}
