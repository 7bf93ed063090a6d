//! Reads from one Consul datacenter.

mod agent;
mod kv;
mod replication;

use crate::client::api::wire::{OrEmpty, Proxy};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::transport::request::Request;

use super::wire::{List, Redacted, port, tags};
use super::{Result, Transport};
use crate::cluster::{
    Catalog, CatalogNode, CheckResult, Failure, FailureKind, Health, Key, NodeCheck, ObjectRef, Registration, Text,
    allocation_in, seconds,
};

/// How long a blocking query waits for a change.
const WAIT: Duration = seconds(20);

#[derive(Clone)]
pub struct Datacenter {
    pub transport: Arc<Transport>,
    pub name: Text,
}

pub struct CatalogRead {
    pub index: u64,
    pub catalog: Catalog,
    /// Consul 1.11 and later say when ACLs have hidden something.
    pub filtered: Option<Failure>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireNode {
    node: Text,
    address: Text,
    peer_name: Text,
    services: List<WireService>,
    checks: List<WireCheck>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireService {
    #[serde(rename = "ID")]
    id: Text,
    service: Text,
    address: Text,
    port: i64,
    /// From Consul 1.22 on, in place of `port`.
    ports: List<NamedPort>,
    socket_path: Text,
    proxy: OrEmpty<Proxy>,
    tags: List<Text>,
    create_index: u64,
    modify_index: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct NamedPort {
    port: i64,
    default: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireCheck {
    #[serde(rename = "CheckID")]
    check_id: Text,
    #[serde(rename = "ServiceID")]
    service_id: Text,
    service_name: Text,
    name: Redacted,
    status: Text,
    notes: Redacted,
}

/// Read only for a screen or a suspect, since a check may print anything.
#[derive(Deserialize)]
struct CheckWithOutput {
    #[serde(flatten)]
    check: WireCheck,
    #[serde(default, rename = "Output")]
    output: Redacted,
}

impl WireCheck {
    fn health(&self) -> Health {
        match &*self.status {
            _ if self.check_id.starts_with("_service_maintenance") || self.check_id == "_node_maintenance" => {
                Health::Maintenance
            }
            "passing" => Health::Passing,
            "warning" => Health::Warning,
            _ => Health::Critical,
        }
    }
}

impl From<CheckWithOutput> for CheckResult {
    fn from(CheckWithOutput { check, output }: CheckWithOutput) -> Self {
        Self {
            health: check.health(),
            service: check.service_name,
            name: check.name.0,
            output: output.0,
            ..Self::default()
        }
    }
}

impl WireNode {
    fn add_to(self, catalog: &mut Catalog) {
        let checks = self.checks.0;
        for service in self.services.0 {
            let own = checks.iter().filter(|check| check.service_id.is_empty() || check.service_id == service.id);
            let named = service.ports.0.iter().find(|each| each.default).or(service.ports.0.first());
            let address = service.socket_path.non_empty().unwrap_or(service.address);
            catalog.registrations.push(Registration {
                failing: own
                    .clone()
                    .filter(|check| check.health() == Health::Critical && check.check_id != "serfHealth")
                    .map(|check| check.name.0.clone())
                    .collect(),
                health: own.map(WireCheck::health).max().unwrap_or(Health::Passing),
                allocation: allocation_in(&service.id),
                id: service.id,
                service: Key::new("", service.service),
                node: self.node.clone(),
                inherits_address: address.is_empty(),
                address: address.non_empty().unwrap_or_else(|| self.address.clone()),
                port: port(named.filter(|_| service.port == 0).map_or(service.port, |named| named.port)),
                tags: tags(&service.tags.0),
                upstreams: service.proxy.0.local_upstreams().collect(),
                create_index: service.create_index,
                modify_index: service.modify_index,
            });
        }
        let gossip = checks.iter().find(|check| check.check_id == "serfHealth");
        let agent_alive = gossip.map(|check| check.status == "passing");
        let failing = checks
            .into_iter()
            .filter(|check| {
                check.service_id.is_empty() && check.check_id != "serfHealth" && check.health() >= Health::Critical
            })
            .map(|check| NodeCheck {
                is_maintenance: check.health() == Health::Maintenance,
                name: check.name.0,
                notes: check.notes.0,
            });
        catalog.nodes.push(CatalogNode {
            name: self.node,
            address: self.address,
            agent_alive,
            failing: failing.collect(),
        });
    }
}

fn filtered() -> Failure {
    Failure::new(FailureKind::Denied, "the Consul token cannot read every node and service, so some may be hidden")
}

impl Datacenter {
    pub fn scoped(&self, request: Request) -> Request {
        let connection = &self.transport.connection;
        let scopes = [("ns", &connection.namespace), ("partition", &connection.partition)];
        let given = scopes.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        given.fold(self.transport.in_site(request, &self.name), |request, (name, value)| request.with(name, value))
    }

    /// The whole catalog with its health, once its index has passed `after`.
    ///
    /// This is the endpoint behind Consul's own web UI. The documented ones need a request for each node or service
    /// on every change, and give no picture of one moment.
    pub async fn catalog(&self, after: u64) -> Result<CatalogRead> {
        let wait = format!("{}s", WAIT.as_secs());
        self.read_catalog(Request::get("internal/ui/nodes").stale().with("index", after).with("wait", wait)).await
    }

    pub async fn service_names(&self) -> Result<Vec<Text>> {
        let reply = self.transport.send(&self.scoped(Request::get("catalog/services").stale())).await?;
        Ok(reply.json::<std::collections::BTreeMap<Text, Value>>().await?.into_keys().collect())
    }

    /// As the leader has it now.
    pub async fn consistent_catalog(&self) -> Result<CatalogRead> {
        self.read_catalog(Request::get("internal/ui/nodes").with("consistent", "")).await
    }

    /// As the API sends it.
    pub async fn raw(&self, object: &ObjectRef) -> Result<Value> {
        let request = match object {
            ObjectRef::Service(service) => Request::get("health/service").join(&service.name).needs("service:read"),
            ObjectRef::ConsulNode(name) => Request::get("catalog/node").join(name).needs("node:read"),
            ObjectRef::ConsulKey(_) => return Err(Failure::values_have_their_own_page()),
            _ => Request::get("operator/raft/configuration").needs("operator:read"),
        };
        self.transport.send(&self.scoped(request.stale())).await?.json().await
    }

    /// A node's own checks, and those of the entries there whose ids are wanted.
    pub async fn checks(&self, node: &str, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<CheckResult>> {
        let request = self.scoped(Request::get("health/node").join(node).stale().needs("node:read"));
        let mut checks = self.transport.send(&request).await?.list(|check: CheckWithOutput| check).await?.rows;
        checks.retain(|each| each.check.service_id.is_empty() || is_wanted(&each.check.service_id));
        Ok(checks.into_iter().map(CheckResult::from).collect())
    }

    async fn read_catalog(&self, request: Request) -> Result<CatalogRead> {
        let reply = self.transport.send(&self.scoped(request).needs("node:read and service:read").bulky()).await?;
        let filtered = (reply.header("X-Consul-Results-Filtered-By-ACLs") == Some("true")).then(filtered);
        let listing = reply.list(|node: WireNode| node).await?;
        let mut catalog = Catalog::default();
        for node in listing.rows.into_iter().filter(|node| node.peer_name.is_empty()) {
            node.add_to(&mut catalog);
        }
        // The servers are always in the catalog, so an empty one was emptied by ACLs.
        if catalog.nodes.is_empty() {
            let sentence = "Consul shows no nodes; set CONSUL_HTTP_TOKEN to a token with node:read and service:read";
            return Err(Failure::new(FailureKind::Denied, sentence));
        }
        Ok(CatalogRead { index: listing.index, catalog, filtered })
    }

    /// Whether the token may read a service that only a rule for all services can cover.
    pub async fn sees_all_services(&self) -> Result<()> {
        if self.transport.is_consul_without_acls(&self.name) {
            return Ok(());
        }
        let request = self.scoped(Request::get("config/service-defaults/nomadscope-access-test").stale());
        match self.transport.send(&request).await {
            Err(failure) if failure.kind == FailureKind::Denied => Err(filtered()),
            Err(failure) if !failure.message.contains("Config entry not found") => Err(failure),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_service_with_named_ports_is_at_its_default_one() {
        let ports = json!([{"Name": "metrics", "Port": 9100, "Default": false}, {"Name": "http", "Port": 8080, "Default": true}]);
        let node = json!({"Node": "a", "Services": [{"ID": "web", "Service": "web", "Port": 0, "Ports": ports}]});
        let mut catalog = Catalog::default();
        serde_json::from_value::<WireNode>(node).unwrap().add_to(&mut catalog);
        assert_eq!(catalog.registrations[0].port, 8080);
    }
}
