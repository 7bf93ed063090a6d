//! Whether a client can be reached, how its heartbeat is, and what it measures. The servers record none of this.

use crate::client::api::wire::whole;
use std::sync::Arc;

use crate::client::api::nomad::prelude::*;
use crate::client::api::transport::route::Route;
use crate::config::Address;

/// A frozen client makes the request hang.
pub const CLIENT_TIMEOUT: Duration = seconds(2);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Agent {
    stats: OrEmpty<Stats>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stats {
    client: OrEmpty<ClientStats>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClientStats {
    node_id: Text,
    last_heartbeat: Text,
    heartbeat_ttl: Text,
}

const SYSTEM_MOUNTS: [&str; 5] = ["/", "/tmp", "/var", "/var/lib", "/var/lib/docker"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireHostStats {
    alloc_dir_stats: OrEmpty<WireDisk>,
    disk_stats: List<WireDisk>,
    memory: OrEmpty<Memory>,
    uptime: u64,
    #[serde(rename = "CPUTicksConsumed")]
    cpu_used: Option<f64>,
    #[serde(rename = "CPU")]
    cores: List<Core>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Core {
    idle: f64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireDisk {
    mountpoint: Text,
    size: u64,
    available: u64,
    inodes_used_percent: f64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Memory {
    total: u64,
    available: u64,
}

impl Region {
    /// Through the servers, over the connection that the client holds open to them.
    pub async fn probe(&self, node: &str) -> Result<Reach> {
        let request = self.get("client/stats").with("node_id", node).needs("node:read").within(CLIENT_TIMEOUT);
        let failure = match self.transport.send(&request).await {
            Ok(mut reply) => return reply.bytes(1 << 20).await.map(|_| Reach::Open),
            Err(failure) => failure,
        };
        match failure.kind {
            _ if failure.message.contains("No path to node") => Ok(Reach::NoPath),
            // Our own link or a server may be what hangs, so the same route must answer something else in time.
            FailureKind::Interrupted | FailureKind::NoPath => {
                self.transport.send(&self.get("status/leader").within(CLIENT_TIMEOUT)).await.map(|_| Reach::NoAnswer)
            }
            _ => Err(failure),
        }
    }

    pub async fn host_stats(&self, node: &str) -> Result<HostStats> {
        let request = self.get("client/stats").with("node_id", node).needs("node:read").within(CLIENT_TIMEOUT);
        let wire: WireHostStats = self.transport.send(&request).await?.json().await?;
        let allocations = WireDisk { mountpoint: Text::default(), ..wire.alloc_dir_stats.0 };
        // Other mounts, such as snaps and images, may be full by design.
        let others = wire.disk_stats.0.into_iter().filter(|disk| SYSTEM_MOUNTS.contains(&&*disk.mountpoint));
        let disk = |WireDisk { mountpoint, size, available, inodes_used_percent }| Disk {
            mount: mountpoint,
            size,
            available,
            inodes_used_percent,
        };
        let mut disks: Vec<Disk> = std::iter::once(allocations).chain(others).map(disk).collect();
        disks.retain(|disk| disk.size > 0);
        disks.dedup_by_key(|disk| disk.size);
        let Memory { total, available } = wire.memory.0;
        Ok(HostStats {
            disks,
            memory_total: total,
            memory_available: available,
            uptime_seconds: wire.uptime,
            cpu_used: wire.cpu_used.map(whole),
            core_percents: wire.cores.0.iter().map(|core| whole(100.0 - core.idle)).collect(),
        })
    }

    /// The way to a client's own agent. No credential goes there unless the user has allowed it.
    pub fn client_route(&self, http_address: &str) -> Result<Arc<Route>> {
        let connection = &self.transport.connection;
        if !connection.ask_clients && (connection.token.is_some() || connection.http_auth.is_some()) {
            return Err(Failure::new(FailureKind::Setup, "--ask-clients lets the token go to the client's own agent"));
        }
        self.route_to_client(http_address)
    }

    /// For a request without credentials.
    pub fn route_to_client(&self, http_address: &str) -> Result<Arc<Route>> {
        let (connection, refuse) = (&self.transport.connection, |why: String| Failure::new(FailureKind::Setup, why));
        let secure = connection.addresses.iter().any(Address::is_tls);
        let (address, _) =
            Address::parse(http_address, Provider::Nomad, secure).map_err(|error| refuse(error.to_string()))?;
        if address.socket.is_some() || address.is_tls() != secure {
            return Err(refuse(format!(
                "the client advertises {address}, whose scheme differs from that of the configured address"
            )));
        }
        self.transport.route_to(address, &format!("client.{}.nomad", self.name))
    }

    pub async fn heartbeat(&self, node: &str, http_address: &str) -> Result<Heartbeat> {
        let route = self.client_route(http_address)?;
        let request = Request::get("agent/self").needs("agent:read").within(CLIENT_TIMEOUT);
        let stats = self.transport.send_to(&route, &request, &[]).await?.json::<Agent>().await?.stats.0.client.0;
        let spans =
            parse_span(&stats.last_heartbeat).zip(parse_span(&stats.heartbeat_ttl)).filter(|_| stats.node_id == node);
        spans
            .map(|(age, ttl)| Heartbeat { age, ttl })
            .ok_or_else(|| Failure::new(FailureKind::Setup, format!("{} is another agent", route.address)))
    }
}
