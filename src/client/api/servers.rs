//! Asks each server directly, since the entry point tells only its own side of a disagreement.

use std::collections::BTreeSet;
use std::sync::PoisonError;

use super::status::read_leader;
use crate::client::api::prelude::*;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Agent {
    #[serde(alias = "Stats")]
    stats: OrEmpty<Stats>,
    config: OrEmpty<Config>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stats {
    raft: OrEmpty<RaftStats>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RaftStats {
    state: Text,
    term: Text,
    last_log_index: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Config {
    region: Text,
    server: OrEmpty<ServerConfig>,
    #[serde(rename = "ACL")]
    acl: OrEmpty<AclConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct AclConfig {
    enabled: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ServerConfig {
    #[serde(rename = "Enabled")]
    enabled: bool,
    /// 0 where it is left at its default.
    #[serde(rename = "FailoverHeartbeatTTL")]
    failover_heartbeat_ttl: u64,
    #[serde(rename = "AuthoritativeRegion")]
    authoritative_region: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct KeySet {
    keys: List<SigningKey>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SigningKey {
    kid: Text,
}

impl Transport {
    /// Raft addresses of a site's peers, and of servers that only gossip puts in it.
    pub fn servers_of(&self, site: &Text) -> BTreeSet<Text> {
        let known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let gossiped = known.members.iter().filter(|member| member.site == *site && member.is_alive());
        known.peers.get(site).into_iter().flatten().chain(gossiped.map(|member| &member.address)).cloned().collect()
    }

    /// Needs no token.
    pub async fn server_view(&self, site: &str, server: &Text) -> Result<Leadership> {
        let (route, peers) = self.server(site, server).await?;
        let leader = read_leader(self.send_to(&route, &self.status("leader", site).anonymous(), &[])).await?;
        Ok(Leadership { leader, peers })
    }

    /// The only source of a term and an index while there is no leader.
    pub async fn own_raft(&self, site: &str, server: &Text) -> Result<OwnRaft> {
        let (route, _) = self.server(site, server).await?;
        let RaftStats { state, term, last_log_index } = self.agent(&route).await?.stats.0.raft.0;
        Ok(OwnRaft {
            state: state.to_lowercase().into(),
            term: term.parse().ok(),
            last_index: last_log_index.parse().ok(),
        })
    }

    /// As the entry point is configured if it is one of the region's servers, or else the first that answers.
    async fn server_config(&self, region: &Text) -> Option<Config> {
        let own =
            |agent: Agent| Some(agent.config.0).filter(|config| config.region == *region && config.server.0.enabled);
        let mut config = self.agent(&self.entry()).await.ok().and_then(own);
        for server in self.servers_of(region) {
            if config.is_none()
                && let Ok((route, _)) = self.server(region, &server).await
            {
                config = self.agent(&route).await.ok().and_then(own);
            }
        }
        config
    }

    /// The URL of one of the region's servers, unless the entry point is itself a server or cannot say what it is.
    pub async fn server_in_place_of_client(&self, region: &Text) -> Result<Option<Text>> {
        if self.agent(&self.entry()).await.map_or(true, |agent| agent.config.0.server.0.enabled) {
            return Ok(None);
        }
        for server in self.servers_of(region) {
            if let Ok((route, _)) = self.server(region, &server).await {
                return Ok(Some(route.address.to_string().into()));
            }
        }
        let why = "the agent that is asked is a client, and no server answers on its scheme and port; give the address of one";
        Err(Failure::new(FailureKind::Setup, why))
    }

    pub async fn failover_ttl(&self, region: &Text) -> Option<Duration> {
        let config = self.server_config(region).await?;
        Some(Duration::from_nanos(config.server.0.failover_heartbeat_ttl)).filter(|ttl| !ttl.is_zero())
    }

    /// The other region that this one replicates from. Nomad replicates only with ACLs on.
    pub async fn authoritative_region(&self, region: &Text) -> Result<Option<Text>> {
        let entry = self.agent(&self.entry()).await?.config.0;
        if !entry.acl.0.enabled {
            return Ok(None);
        }
        let config = self.server_config(region).await.ok_or_else(|| {
            let why = "its servers cannot be asked directly, on the scheme and port of the configured address";
            Failure::new(FailureKind::Setup, why)
        })?;
        Ok(config.server.0.authoritative_region.non_empty().filter(|source| source != region))
    }

    async fn agent(&self, route: &Route) -> Result<Agent> {
        self.send_to(route, &Request::get("agent/self").needs("agent:read"), &[]).await?.json().await
    }

    /// Moves the entry point to `server`, if the present one is cut off from its own leader.
    pub async fn leave_minority(&self, site: &str, server: &Text) {
        let own_leader = read_leader(self.send(&Request::get("status/leader").stale())).await;
        if let (Ok(None), Ok((route, _))) = (own_leader, self.server(site, server).await)
            && route.address != self.entry().address
        {
            self.enter_through(route);
        }
    }

    /// The ids of a Nomad region's signing keys, which are as good as a fingerprint. Empty before Nomad 1.7.
    pub async fn key_ids(&self, region: &str) -> Result<BTreeSet<Text>> {
        let request = Request { path: vec![".well-known".into(), "jwks.json".into()], ..Request::get("") };
        match self.send(&self.in_site(request.stale(), region)).await {
            Ok(reply) => Ok(reply.json::<KeySet>().await?.keys.0.into_iter().map(|key| key.kid).collect()),
            Err(failure) if matches!(failure.kind, FailureKind::NotFound | FailureKind::Setup) => Ok(BTreeSet::new()),
            Err(failure) => Err(failure),
        }
    }
}
