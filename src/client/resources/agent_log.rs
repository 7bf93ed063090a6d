//! The warnings and errors of an agent. Its log stays open for as long as it is asked for again.

use crate::client::resources::prelude::*;
use crate::client::resources::resource::Keyed;

pub struct AgentLog;

/// A recording gets only the times and the counts.
pub const fn without_quotes<R: Resource<Reply = AgentWarnings> + Keyed<Key = AgentRef>>() -> Option<Codec<R>> {
    let Some(Codec { decode, .. }) = Codec::<R>::JSON else { return None };
    Some(Codec {
        encode: |agent, reply| serde_json::to_value((agent, reply.map(AgentWarnings::without_quotes))).ok(),
        decode,
    })
}

impl Resource for AgentLog {
    type Reply = AgentWarnings;
    const URGENT_PRIORITY: Priority = Priority::Listening;
    const CODEC: Option<Codec<Self>> = without_quotes();

    async fn fetch(site: &SiteApi, agent: &AgentRef) -> Result<AgentWarnings> {
        site.warnings(agent).await
    }

    fn shift(warnings: &mut AgentWarnings, by: Skew) {
        shift_all([warnings], by);
    }

    /// An agent's last words may say why it no longer answers.
    fn apply_failure(_: &mut Site, _: AgentRef, _: &mut Effects) {}
}
