//! The names of Consul's keys, without their values.

use crate::client::resources::prelude::*;

pub const MOST_KEYS: usize = 5000;

pub struct KeyNames;

impl Resource for KeyNames {
    type Reply = Vec<Text>;

    async fn fetch(datacenter: &Datacenter, (): &()) -> Result<Self::Reply> {
        let mut names = datacenter.key_names().await?;
        names.truncate(MOST_KEYS);
        Ok(names)
    }
}
