//! Which agents run on a machine: joins Nomad's clients and servers to the nodes of Consul's catalog.

use super::{Cluster, Site};
use crate::cluster::{AgentRef, CatalogNode, Node, ObjectRef, Provider, Query, Release, Text, host_of};

const EXPORTS_LOGS: Release = Release([1, 10, 4]);

impl Site {
    pub fn server_agent(&self, address: &Text) -> AgentRef {
        AgentRef::Server { name: self.raft.server(address).name, address: address.clone() }
    }

    pub fn leader_agent(&self) -> Option<AgentRef> {
        Some(self.server_agent(self.raft.leader.as_ref()?))
    }

    /// The query for an agent's earlier log, if its release can send that.
    pub fn past_log(&self, agent: &AgentRef) -> Option<Query> {
        let version = match agent {
            AgentRef::Server { address, .. } => self.raft.server(address).version()?.clone(),
            AgentRef::NomadClient { node, .. } => self.workload.nodes.get(node)?.version.clone(),
            AgentRef::ConsulNode { .. } => return None,
        };
        let can_export = self.id.provider == Provider::Nomad && Release::parse(&version)? >= EXPORTS_LOGS;
        can_export.then(|| Query::PastLog(agent.clone()))
    }

    /// By its servers' gossip.
    pub fn has_consul_acls(&self) -> bool {
        self.raft.members.iter().any(|member| member.has_acls == Some(true))
    }
}

impl Cluster {
    /// The Consul node of a client: the one that it has detected, or else the one with its name and its address.
    pub fn consul_node_of(&self, node: &Node) -> Option<(&Site, &CatalogNode)> {
        self.sites_of(Provider::Consul).find_map(|datacenter| {
            let found = match node.consul() {
                Some(link) => {
                    datacenter.catalog_nodes.get(&link.node).filter(|_| link.datacenter == datacenter.id.name)
                }
                None => datacenter.catalog_nodes.get(&node.name).filter(|own| own.address == node.address),
            };
            Some((datacenter, found?))
        })
    }

    /// The Nomad client on a Consul node. Of several, as after a new data directory, one that is ready.
    pub fn client_on(&self, datacenter: &Site, consul_node: &CatalogNode) -> Option<(&Site, &Node)> {
        let is_there = |node: &Node| match node.consul() {
            Some(link) => link.node == consul_node.name && link.datacenter == datacenter.id.name,
            None => node.name == consul_node.name && node.address == consul_node.address,
        };
        let nodes =
            self.sites_of(Provider::Nomad).flat_map(|site| site.workload.nodes.iter().map(move |node| (site, &**node)));
        nodes.filter(|(_, node)| is_there(node)).max_by_key(|(_, node)| node.is_ready())
    }

    /// The agent of a server or a node, and then that of the other product on the same machine.
    pub fn agents_of<'a>(&'a self, site: &'a Site, object: &ObjectRef) -> Vec<(&'a Site, AgentRef)> {
        let of_consul = |(site, node): (&'a Site, &CatalogNode)| {
            (site, AgentRef::ConsulNode { name: node.name.clone(), address: node.address.clone() })
        };
        let of_client = |(site, node): (&'a Site, &Node)| {
            let http_address = node.detail.as_ref().map(|detail| detail.http_address.clone()).unwrap_or_default();
            (site, AgentRef::NomadClient { node: node.id.clone(), http_address })
        };
        let (own, other) = match object {
            ObjectRef::Server(address) => {
                let datacenters = self.sites_of(Provider::Consul).filter(|_| site.id.provider == Provider::Nomad);
                let mut nodes = datacenters.flat_map(|each| each.catalog_nodes.values().map(move |node| (each, node)));
                let beside = nodes.find(|(_, node)| node.address == host_of(address) && node.agent_alive.is_some());
                (Some((site, site.server_agent(address))), beside.map(of_consul))
            }
            ObjectRef::Node(id) => {
                let node = site.workload.nodes.get(id);
                (
                    node.map(|node| of_client((site, node))),
                    node.and_then(|node| self.consul_node_of(node)).map(of_consul),
                )
            }
            ObjectRef::ConsulNode(name) => {
                let node = site.catalog_nodes.get(name).filter(|node| node.agent_alive.is_some());
                (
                    node.map(|node| of_consul((site, node))),
                    node.and_then(|node| self.client_on(site, node)).map(of_client),
                )
            }
            _ => (None, None),
        };
        own.into_iter().chain(other).collect()
    }
}
