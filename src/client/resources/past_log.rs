//! What a Nomad agent logged in the last quarter of an hour.

use super::agent_log::without_quotes;
use crate::client::resources::prelude::*;
use crate::client::resources::resource::keep;

pub struct PastLog;

impl Resource for PastLog {
    type Reply = AgentWarnings;
    const URGENT_PRIORITY: Priority = Priority::Evidence;
    const CODEC: Option<Codec<Self>> = without_quotes();

    async fn fetch(site: &SiteApi, agent: &AgentRef) -> Result<AgentWarnings> {
        site.past_warnings(agent).await
    }

    fn shift(warnings: &mut AgentWarnings, by: Skew) {
        shift_all([warnings], by);
    }

    fn apply(site: &mut Site, agent: AgentRef, warnings: AgentWarnings, at: Time, effects: &mut Effects) {
        if let AgentRef::Server { address, .. } = &agent {
            warnings.wins.iter().for_each(|won| site.raft.observe_earlier_win(address, *won, effects));
        }
        keep::<Self>(site, agent, warnings, at);
    }
}
