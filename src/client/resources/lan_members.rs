//! The agents that are alive in the gossip pool of the entry point's own datacenter.

use crate::client::resources::prelude::*;

pub struct LanMembers;

impl Resource for LanMembers {
    /// Each one's name and host. Empty for another datacenter.
    type Reply = Vec<(Text, Text)>;
    const URGENT_PRIORITY: Priority = Priority::Servers;
    const CODEC: Option<Codec<Self>> = Codec::JSON;

    async fn fetch(datacenter: &Datacenter, (): &()) -> Result<Self::Reply> {
        let all = datacenter.transport.lan_members().await?.into_iter();
        let alive = all.filter(|member| member.is_alive() && member.site == datacenter.name);
        Ok(alive.map(|member| (member.name, host_of(&member.address).into())).collect())
    }
}
