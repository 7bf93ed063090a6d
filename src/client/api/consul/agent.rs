//! Asks a node's own Consul agent, which knows things that never reach the catalog.

use std::collections::BTreeMap;

use super::CheckWithOutput;
use crate::client::api::SiteApi;
use crate::client::api::prelude::*;
use crate::client::api::status::read_leader;
use crate::client::api::wire::Map;

/// Most agents listen only on their own loopback address, and a firewall may drop the request.
const AGENT_TIMEOUT: Duration = seconds(1);
/// An agent sends a change to the servers at once, and moves on to another server after one failure.
const SETTLING: Duration = Duration::from_millis(1200);
/// Consul sends nothing while it has nothing to log.
const LONGEST_SILENCE: Duration = seconds(3600);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Agent {
    config: AgentConfig,
    debug_config: OrEmpty<DebugConfig>,
    stats: OrEmpty<Stats>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct AgentConfig {
    node_name: Text,
    #[serde(rename = "NodeID")]
    node_id: Text,
    datacenter: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DebugConfig {
    #[serde(rename = "HTTPMaxConnsPerClient")]
    connection_limit: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stats {
    serf_lan: Map<Text>,
}

/// A service or a node.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Identified {
    #[serde(rename = "ID")]
    id: Text,
    service: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct NodeServices {
    node: OrEmpty<Identified>,
    services: Map<Identified>,
}

/// The names of the services whose ids are in `own` and not in `other`. Only the catalog lists Consul itself.
fn names_beyond(own: &BTreeMap<Text, Identified>, other: &BTreeMap<Text, Identified>) -> Vec<Text> {
    let beyond = own.iter().filter(|(id, _)| !other.contains_key(*id) && **id != "consul");
    beyond.map(|(_, each)| each.service.clone()).collect()
}

impl Datacenter {
    /// The way to a node's own agent, and the question as it may be asked there.
    ///
    /// An agent that the user did not name gets no credential, unless the user has allowed that.
    pub async fn own_agent(&self, node: &str, address: &str, question: Request) -> Result<(Arc<Route>, Request)> {
        let transport = &self.transport;
        for route in &transport.configured {
            let Ok(reply) = transport.send_to(route, &Request::get("agent/self"), &[]).await else { continue };
            let agent = reply.json::<Agent>().await.unwrap_or_default().config;
            if agent.node_name == node && agent.datacenter == self.name {
                return Ok((Arc::clone(route), question));
            }
        }
        let address = transport.connection.addresses.iter().find_map(|own| own.beside(address));
        let address = address.ok_or_else(|| {
            Failure::new(FailureKind::Setup, "it cannot be reached, because the console connects through a unix socket")
        })?;
        let is_allowed = transport.connection.ask_clients || transport.connection.addresses.contains(&address);
        Ok((transport.consul_agent(address, &self.name)?, if is_allowed { question } else { question.anonymous() }))
    }

    /// The checks of a node and its chosen entries, as its own agent has them. The catalog gets a new output only every five minutes.
    pub async fn checks_at_agent(
        &self,
        node: &str,
        address: &str,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<CheckResult>> {
        let (route, question) = self.own_agent(node, address, Request::get("agent/checks").within(seconds(2))).await?;
        let checks: Map<CheckWithOutput> = self.transport.send_to(&route, &question, &[]).await?.json().await?;
        Ok(checks
            .0
            .into_values()
            .filter(|each| each.check.service_id.is_empty() || is_wanted(&each.check.service_id))
            .map(CheckResult::from)
            .collect())
    }

    /// The URL of a node's own agent, and whether that agent has the service: `None` if it will not say.
    pub async fn agent_of(&self, node: &CatalogNode, service_id: &str) -> Result<(Text, Option<bool>)> {
        let transport = &self.transport;
        let question = Request::get("agent/service").join(service_id);
        let (route, question) = self.own_agent(&node.name, &node.address, question).await?;
        let has_it = match transport.send_to(&route, &question, &[]).await {
            Ok(_) => Some(true),
            Err(failure) if failure.kind == FailureKind::NotFound => Some(false),
            Err(failure) if failure.kind == FailureKind::Unreachable => return Err(failure),
            Err(_) => None,
        };
        Ok((route.address.to_string().into(), has_it))
    }

    pub async fn agent_report(&self, node: &str, address: &str) -> Result<ConsulAgentReport> {
        let (route, question) = self.own_agent(node, address, Request::get("agent/self").needs("agent:read")).await?;
        let first = self.ask_agent(node, &route, question.anonymous).await?;
        if !first.is_out_of_sync() {
            return Ok(first);
        }
        tokio::time::sleep(SETTLING).await;
        let mut second = self.ask_agent(node, &route, question.anonymous).await?;
        second.rpc_error.take_if(|_| first.rpc_error.is_none());
        second.only_at_agent.retain(|name| first.only_at_agent.contains(name));
        second.only_in_catalog.retain(|name| first.only_in_catalog.contains(name));
        Ok(second)
    }

    async fn ask_agent(&self, node: &str, route: &Route, anonymous: bool) -> Result<ConsulAgentReport> {
        let ask = async |request: Request| {
            self.transport.send_to(route, &Request { anonymous, ..request.within(AGENT_TIMEOUT) }, &[]).await
        };
        let mut report = ConsulAgentReport::default();
        let agent = match ask(Request::get("agent/self").needs("agent:read")).await {
            Ok(reply) => Some(reply.json::<Agent>().await?),
            Err(failure) if failure.kind == FailureKind::Denied => {
                report.refusal = Some(explained(failure, anonymous).message);
                None
            }
            Err(failure) => return Err(failure),
        };
        if let Some(Agent { config, .. }) = agent.as_ref().filter(|agent| agent.config.node_name != node) {
            return Ok(ConsulAgentReport { other_name: Some(config.node_name.clone()), ..report });
        }
        let unanswered = read_leader(ask(Request::get("status/leader").stale())).await.err();
        report.rpc_error = unanswered
            .filter(|failure| matches!(failure.kind, FailureKind::NoPath | FailureKind::Interrupted))
            .map(|failure| failure.message);

        let Some(Agent { config, debug_config, stats }) = agent else { return Ok(report) };
        report.is_alone = stats.0.serf_lan.0.get("members").is_some_and(|count| *count == "1");
        report.connection_limit = usize::try_from(debug_config.0.connection_limit).ok().filter(|limit| *limit > 0);
        // Both sides are asked with the same credential, so that ACLs hide the same services from each.
        let own: Map<Identified> = ask(self.scoped(Request::get("agent/services"))).await?.json().await?;
        let request = Request { anonymous, ..self.scoped(Request::get("catalog/node").join(node).stale()) };
        let Ok(reply) = self.transport.send(&request).await else { return Ok(report) };
        if let Some(NodeServices { node, services }) = reply.json().await? {
            report.other_id = node.0.id.non_empty().filter(|id| *id != config.node_id).map(|id| (config.node_id, id));
            report.only_at_agent = names_beyond(&own.0, &services.0);
            report.only_in_catalog = names_beyond(&services.0, &own.0);
        }
        Ok(report)
    }

    /// No server passes on another agent's log, so it is read at the agent itself.
    pub async fn monitor(&self, agent: &AgentRef, level: &str) -> Result<Response> {
        let request = Request::get("agent/monitor").with("loglevel", level).needs("agent:read");
        let (route, request) = SiteApi::from(self).at_agent(agent, request).await?;
        let reply = self.transport.send_to(&route, &request, &[]).await;
        Ok(reply.map_err(|failure| explained(failure, request.anonymous))?.endless(LONGEST_SILENCE))
    }
}

/// The token may well have the right, but it was not sent.
fn explained(failure: Failure, anonymous: bool) -> Failure {
    if failure.kind == FailureKind::Denied && anonymous {
        Failure::new(
            FailureKind::Denied,
            "the agent wants a token with agent:read; --ask-clients lets the token go there",
        )
    } else {
        failure
    }
}
