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
    #[serde(alias = "Config")]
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
    /// As Go prints it: `[{Suffrage:Voter ID:a Address:b} …]`.
    latest_configuration: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Config {
    region: Text,
    datacenter: Text,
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
        let RaftStats { state, term, last_log_index, .. } = self.agent(&route).await?.stats.0.raft.0;
        Ok(OwnRaft {
            state: state.to_lowercase().into(),
            term: term.parse().ok(),
            last_index: last_log_index.parse().ok(),
        })
    }

    /// The entry point if it is one of the site's servers, or else the first that answers.
    async fn any_server(&self, site: &Text) -> Option<Agent> {
        let is_own = |Agent { config, stats }: &Agent| match self.connection.provider {
            Provider::Nomad => config.0.region == *site && config.0.server.0.enabled,
            Provider::Consul => config.0.datacenter == *site && !stats.0.raft.0.state.is_empty(),
        };
        let mut agent = self.agent(&self.entry()).await.ok().filter(is_own);
        for server in self.servers_of(site) {
            if agent.is_none()
                && let Ok((route, _)) = self.server(site, &server).await
            {
                agent = self.agent(&route).await.ok().filter(is_own);
            }
        }
        agent
    }

    async fn server_config(&self, region: &Text) -> Option<Config> {
        Some(self.any_server(region).await?.config.0)
    }

    pub async fn raft_configuration(&self, site: &Text) -> Result<Vec<RaftPeer>> {
        let unasked =
            Failure::new(FailureKind::Setup, "no server answers at its own address, to a token with agent:read");
        let printed = self.any_server(site).await.ok_or(unasked)?.stats.0.raft.0.latest_configuration;
        let peer = |entry: &str| {
            let field = |name| entry.split([' ', '{']).find_map(|word| word.strip_prefix(name));
            let (id, address) = (field("ID:")?.into(), field("Address:")?.into());
            Some(RaftPeer { id, address, is_voter: field("Suffrage:")? == "Voter" })
        };
        Ok(printed.split('}').filter_map(peer).collect())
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
        self.key_ids_at(&self.entry(), region).await
    }

    pub async fn key_ids_at(&self, route: &Route, region: &str) -> Result<BTreeSet<Text>> {
        let request = Request { path: vec![".well-known".into(), "jwks.json".into()], ..Request::get("") };
        match self.send_to(route, &self.in_site(request.stale(), region), &[]).await {
            Ok(reply) => Ok(reply.json::<KeySet>().await?.keys.0.into_iter().map(|key| key.kid).collect()),
            Err(failure) if matches!(failure.kind, FailureKind::NotFound | FailureKind::Setup) => Ok(BTreeSet::new()),
            Err(failure) => Err(failure),
        }
    }
}
