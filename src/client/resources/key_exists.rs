//! Whether Consul has a key. No value is read.

use crate::client::resources::prelude::*;

pub struct KeyExists;

impl Resource for KeyExists {
    type Reply = bool;
    const URGENT_PRIORITY: Priority = Priority::Evidence;
    const CODEC: Option<Codec<Self>> = Codec::JSON;

    async fn fetch(datacenter: &Datacenter, key: &Text) -> Result<Self::Reply> {
        datacenter.has_key(key).await
    }
}
