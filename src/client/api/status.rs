//! The endpoints that Nomad and Consul have in common: who is there, who leads, and how the servers are.

use std::sync::PoisonError;

use futures_util::future::select_ok;

use crate::client::api::prelude::*;

const LONG_MEMBER_LIST: usize = 200;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Autopilot {
    servers: List<AutopilotServer>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct AutopilotServer {
    #[serde(rename = "ID")]
    id: Text,
    name: Text,
    address: Text,
    version: Text,
    leader: bool,
    voter: bool,
    healthy: bool,
    last_term: u64,
    last_index: u64,
    stable_since: Stamp,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Members {
    members: List<WireMember>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireMember {
    name: Text,
    addr: Text,
    /// A word in Nomad, a number in Consul.
    status: serde_json::Value,
    tags: super::wire::OrEmpty<Tags>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tags {
    id: Text,
    role: Text,
    region: Text,
    dc: Text,
    rpc_addr: Text,
    acls: Text,
    port: Text,
    build: Text,
    expect: Text,
}

/// Gossip and autopilot put the region or datacenter behind a server's name.
fn without_site(name: &Text, site: &str) -> Text {
    name.strip_suffix(site).and_then(|name| name.strip_suffix('.')).map_or(name.clone(), Text::new)
}

impl Autopilot {
    fn into_health(self, site: &str) -> Vec<ServerHealth> {
        let convert = |server: AutopilotServer| ServerHealth {
            id: server.id,
            name: without_site(&server.name, site),
            address: server.address,
            version: server.version,
            leader: server.leader,
            voter: server.voter,
            healthy: server.healthy,
            term: server.last_term,
            last_index: server.last_index,
            stable_since: server.stable_since.0,
        };
        self.servers.0.into_iter().map(convert).collect()
    }
}

impl WireMember {
    fn into_member(self, provider: Provider) -> Member {
        let tags = self.tags.0;
        let site = if provider == Provider::Nomad { tags.region } else { tags.dc };
        let numbered =
            |number| ["none", "alive", "leaving", "left", "failed"].get(usize::try_from(number).ok()?).copied();
        let status = self.status.as_str().or_else(|| self.status.as_u64().and_then(numbered));
        Member {
            name: without_site(&self.name, &site),
            site,
            id: tags.id,
            address: crate::cluster::endpoint(&self.addr, tags.port.parse().unwrap_or(0)).into(),
            version: tags.build.split(':').next().unwrap_or_default().into(),
            status: status.unwrap_or("unknown").into(),
            host_for_clients: tags.rpc_addr.non_empty().filter(|host| *host != self.addr),
            has_acls: tags.acls.non_empty().map(|mode| mode != "0"),
            expects: tags.expect.parse().unwrap_or(0),
        }
    }
}

/// Another region's request goes to a random server of it, which may be dead: ask again without waiting it out.
async fn hedged<F: Future<Output = Result<Response>>>(attempt: impl Fn() -> F) -> Result<Response> {
    let attempt = &attempt;
    let after = |millis| async move {
        if millis > 0 {
            tokio::time::sleep(Duration::from_millis(millis)).await;
        }
        attempt().await
    };
    Ok(select_ok([0, 600, 1200, 1800].map(after).map(Box::pin)).await?.0)
}

pub async fn read_leader(reply: impl Future<Output = Result<Response>>) -> Result<Option<Text>> {
    match reply.await {
        Ok(reply) => Ok(reply.json::<Text>().await?.non_empty()),
        Err(failure) if failure.kind == FailureKind::NoLeader => Ok(None),
        Err(failure) => Err(failure),
    }
}

async fn read_peers(reply: impl Future<Output = Result<Response>>) -> Result<Vec<Text>> {
    let mut peers = reply.await?.json::<List<Text>>().await?.0;
    peers.sort();
    Ok(peers)
}

impl Transport {
    pub fn in_site(&self, request: Request, site: &str) -> Request {
        request.with(if self.connection.provider == Provider::Nomad { "region" } else { "dc" }, site)
    }

    /// Regions or datacenters. This needs no leader, so it also tells whether the entry point is alive.
    pub async fn sites(&self) -> Result<Vec<Text>> {
        self.sites_at(&self.entry()).await
    }

    async fn sites_at(&self, route: &Route) -> Result<Vec<Text>> {
        let provider = self.connection.provider;
        let request =
            Request::get(if provider == Provider::Nomad { "regions" } else { "catalog/datacenters" }).out_of_turn();
        let reply = self.send_to(route, &request, &[]).await.map_err(|failure| match failure.kind {
            FailureKind::NotFound => {
                let sentence = format!("{} is not {provider}'s API; check the host and the port", route.address);
                Failure::new(FailureKind::Setup, sentence)
            }
            _ => failure,
        })?;
        let date = reply.header("Date").and_then(Time::parse_http_date);
        self.known.lock().unwrap_or_else(PoisonError::into_inner).date = date.map(|date| (date, Instant::now()));
        Ok(reply.json::<List<Text>>().await?.0)
    }

    /// By the entry point's clock, as of the last `sites`. A `Date` is cut to the second, so half of one is added.
    pub fn cluster_time(&self) -> Option<Time> {
        let (date, received) = self.known.lock().unwrap_or_else(PoisonError::into_inner).date?;
        Some(date + Duration::from_millis(500) + received.elapsed())
    }

    /// The servers of every region or datacenter.
    pub async fn members(&self) -> Result<Vec<Member>> {
        let provider = self.connection.provider;
        let request = Request::get("agent/members").needs("node:read");
        let listed = match provider {
            Provider::Nomad => self.send(&request).await?.json::<Members>().await?.members,
            Provider::Consul => self.consul_servers(request).await?,
        };
        let mut members: Vec<_> = listed.0.into_iter().map(|member| member.into_member(provider)).collect();
        members.sort();
        self.known.lock().unwrap_or_else(PoisonError::into_inner).members.clone_from(&members);
        Ok(members)
    }

    /// A client agent is in no WAN pool, and knows only the servers of its own datacenter.
    async fn consul_servers(&self, request: Request) -> Result<List<WireMember>> {
        let wan: List<WireMember> = self.send(&request.clone().with("wan", 1)).await?.json().await?;
        if !wan.0.is_empty() {
            return Ok(wan);
        }
        let mut lan: List<WireMember> =
            self.send(&request.with("filter", r#"Tags.role == "consul""#)).await?.json().await?;
        // An older Consul ignores the filter, and lists every agent.
        let rest = (lan.0.len() > LONG_MEMBER_LIST).then(|| Instant::now() + Duration::from_mins(1));
        self.known.lock().unwrap_or_else(PoisonError::into_inner).members_due = rest;
        lan.0.retain(|member| member.tags.0.role == "consul");
        Ok(lan)
    }

    /// Consul's servers and clients, in the entry point's datacenter.
    pub async fn lan_members(&self) -> Result<Vec<Member>> {
        let reply = self.send(&Request::get("agent/members").needs("node:read").bulky()).await?;
        Ok(reply.list(|member: WireMember| member.into_member(Provider::Consul)).await?.rows)
    }

    /// For polling: a list that is costly to read is reused for a while.
    pub async fn recent_members(&self) -> Result<Vec<Member>> {
        let kept = {
            let known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
            known.members_due.filter(|due| Instant::now() < *due).map(|_| known.members.clone())
        };
        match kept {
            Some(members) => Ok(members),
            None => self.members().await,
        }
    }

    pub async fn leadership(&self, site: &str) -> Result<Leadership> {
        let (leader, peers) = (self.status("leader", site), self.status("peers", site));
        let peers = read_peers(hedged(|| self.send(&peers))).await?;
        // One server that is cut off knows no leader while the others have one, so that answer is checked with another
        // server.
        let leader = match read_leader(hedged(|| self.send(&leader))).await? {
            None => read_leader(self.send(&leader)).await.unwrap_or(None),
            known => known,
        };
        self.known.lock().unwrap_or_else(PoisonError::into_inner).peers.insert(site.into(), peers.clone());
        Ok(Leadership { leader, peers })
    }

    /// As one server sees it.
    pub async fn leader(&self, site: &str) -> Result<Option<Text>> {
        let request = self.status("leader", site);
        read_leader(hedged(|| self.send(&request))).await
    }

    /// The Raft peers of the entry point's own site.
    pub async fn own_peers(&self) -> Result<Vec<Text>> {
        read_peers(self.send(&Request::get("status/peers").stale())).await
    }

    pub fn status(&self, of: &str, site: &str) -> Request {
        self.in_site(Request::get("status").join(of).stale().out_of_turn(), site)
    }

    /// Empty just after an election.
    pub async fn autopilot(&self, site: &str) -> Result<Vec<ServerHealth>> {
        let request =
            self.in_site(Request::get("operator/autopilot/health").needs("operator:read").out_of_turn(), site);
        // "Unhealthy" comes as 429 with the usual body, which Consul does not label as JSON.
        let reply = self.send_accepting(&request, &[429]).await?;
        let throttled = (!reply.status().is_success())
            .then(|| Failure::new(FailureKind::Throttled, "the agent is limiting our requests"));
        let report: Autopilot = reply.json().await.map_err(|failure| throttled.unwrap_or(failure))?;
        Ok(report.into_health(site))
    }

    /// A server's own HTTP API, once it has shown without our credentials that it is that server.
    pub async fn server(&self, site: &str, raft_address: &Text) -> Result<(Arc<Route>, Vec<Text>)> {
        let certified_as = format!("server.{site}.{}", self.connection.provider.program());
        let route = self.beside(host_of(raft_address), &certified_as)?;
        let peers = read_peers(self.send_to(&route, &self.status("peers", site).anonymous(), &[])).await?;
        if !peers.contains(raft_address) {
            return Err(Failure::new(FailureKind::Setup, format!("{} is not a server of {site}", route.address)));
        }
        Ok((route, peers))
    }

    /// Moves to another configured address or, failing that, to any server that we have seen.
    pub async fn fail_over(&self) -> bool {
        let known = self.known.lock().unwrap_or_else(PoisonError::into_inner).peers.clone();
        let servers: Vec<_> =
            known.iter().flat_map(|(site, peers)| peers.iter().map(move |peer| (site, peer))).collect();
        let failed = self.entry();
        let failed = &failed.address;
        let alive = |route: Arc<Route>| async move {
            if route.address == *failed {
                return Err(());
            }
            self.sites_at(&route).await.map(|_| route).map_err(drop)
        };
        let configured: Vec<_> = self.configured.iter().map(|route| Box::pin(alive(Arc::clone(route)))).collect();
        let mut found = select_ok(configured).await.ok().map(|(route, _)| route);
        if found.is_none() && !servers.is_empty() {
            let alive = &alive;
            let mut attempts = Vec::new();
            for (site, address) in servers {
                attempts.push(Box::pin(async move { alive(self.server(site, address).await.map_err(drop)?.0).await }));
            }
            found = select_ok(attempts).await.ok().map(|(route, _)| route);
        }
        found.map(|route| self.enter_through(route)).is_some()
    }
}
