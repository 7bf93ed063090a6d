//! The agents in the gossip pool of the entry point's own datacenter.

use crate::client::resources::prelude::*;
use crate::client::resources::resource::keep;

pub struct LanMembers;

impl Resource for LanMembers {
    /// Each one's name, with its host if it is alive. Empty for another datacenter.
    type Reply = Vec<(Text, Option<Text>)>;
    const URGENT_PRIORITY: Priority = Priority::Servers;
    const CODEC: Option<Codec<Self>> = Codec::JSON;

    async fn fetch(datacenter: &Datacenter, (): &()) -> Result<Self::Reply> {
        let own = datacenter.transport.lan_members().await?.into_iter().filter(|member| member.site == datacenter.name);
        Ok(own
            .map(|member| (member.name.clone(), member.is_alive().then(|| host_of(&member.address).into())))
            .collect())
    }

    fn apply(site: &mut Site, (): (), members: Self::Reply, at: Time, effects: &mut Effects) {
        let names = std::sync::Arc::new(members.iter().map(|(name, _)| name.clone()).collect());
        effects.links |= site.gossiping != names;
        site.gossiping = names;
        keep::<Self>(site, (), members, at);
    }
}
