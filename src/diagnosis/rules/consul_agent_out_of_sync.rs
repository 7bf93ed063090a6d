//! `consul-agent-out-of-sync`

use crate::diagnosis::rules::prelude::*;
use crate::diagnosis::services::consul_agents::{answer, query, subject};

pub static RULE: Rule = Rule {
    id: RuleId::new("consul-agent-out-of-sync"),
    meaning: "A Consul agent gossips, but reaches no server, or its services or its node id differ from the catalog's.",
    why: "Each agent copies its own services and checks into the catalog. When it cannot, the node looks healthy while \
          the catalog keeps what has gone, and never gets what is new. A blocked server port, a token with no right to \
          write, or a node id that clashes with the catalog's all do this.",
    advice: "Read the agent's log, which the finding quotes where it can. Open the servers' RPC port to the node, or \
             give the agent a token with node:write and service:write.",
    quiet: "The moment between a change at the agent and in the catalog, and one failed request after a server went \
            away. Agents that cannot be asked at their node's address are listed under NOT CHECKED.",
    grace: seconds(20),
    providers: &[Provider::Consul],
    needs: &[Source::Services],
    check: Check::Site(check),
    investigates: Investigates::Agents,
    breaks: &[Edge::RegisteredThrough],
    ..Rule::DEFAULTS
};

fn check(cx: &Context, verdict: &mut Verdict) {
    let (mut unanswered, mut refusal) = (0, None);
    for node in cx.site.catalog_nodes.values().filter(|node| node.agent_alive == Some(true)) {
        match own_report(cx.site, node) {
            Some(report) if report.is_out_of_sync() => verdict.flag(out_of_sync(cx, node, report)),
            Some(report) => refusal = refusal.or(report.refusal.as_ref()),
            None => {
                unanswered += usize::from(answer(cx.site, node).is_some() || cx.site.reads.contains_key(&query(node)));
            }
        }
    }
    if unanswered > 0 {
        let agents = counted(unanswered, "Consul agent");
        verdict.caveat(format!("{agents} cannot be asked directly, on the scheme and port of the configured address"));
    }
    if let Some(why) = refusal {
        verdict.caveat(format!("each agent's own services: {why}"));
    }
}

fn out_of_sync(cx: &Context, node: &CatalogNode, report: &ConsulAgentReport) -> Signal {
    let name = &node.name;
    let (state, next) = match (&report.rpc_error, &report.other_id) {
        (Some(_), _) => (
            "gossips, but its RPC reaches no server",
            format!("Check the path from {name} to the servers' RPC port, 8300 by default, and its TLS settings."),
        ),
        (_, Some(_)) => (
            "has another node id than the catalog has for that name",
            format!("Give {name} its old node id back, or stop it and make the old node leave."),
        ),
        _ => (
            "has other services than the catalog has for it",
            format!("Read the log of the agent on {name}. Its token may lack the right to write them."),
        ),
    };
    let mut evidence = vec![format!("gossip calls {name} ({}) alive", node.address)];
    evidence.extend(report.rpc_error.iter().map(ToString::to_string));
    evidence
        .extend(report.other_id.iter().map(|(own, listed)| format!("its id is {own}, and the catalog has {listed}")));
    let lists = [("only the agent has", &report.only_at_agent), ("only the catalog has", &report.only_in_catalog)];
    evidence.extend(
        lists
            .iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(side, names)| format!("{side} {}", listed(*names, 6))),
    );
    let signal = Signal {
        subject: subject(node),
        severity: Severity::Warning,
        summary: format!("the Consul agent on {name} {state}"),
        evidence,
        impact: format!("What the catalog says of the services on {name} may be out of date."),
        next,
        command: format!("{} -node={}", cx.command("catalog services", None), quoted(name)),
        ..Signal::default()
    };
    Signal { second_reads: vec![(cx.site.id.clone(), query(node))], ..signal }
}

#[cfg(test)]
mod tests {
    use crate::cluster::AgentRef;
    use crate::cluster::{ConsulAgentReport, Provider, Query};
    use crate::testing::TestCluster;

    #[test]
    fn a_stranded_agent_is_the_cause_of_a_missing_registration() {
        let mut cluster = TestCluster::with_job(Provider::Consul, 2);
        cluster.pass(5).catalog.registrations.remove(0);
        let report = ConsulAgentReport {
            rpc_error: Some("rpc error".into()),
            only_at_agent: vec!["web".into()],
            ..ConsulAgentReport::default()
        };
        cluster.consul_agents.insert("node-0", Some(report));
        assert_eq!(cluster.pass(70).chain("shop"), ["shop", "node-0"]);
        assert!(
            cluster.only("consul-agent-out-of-sync").signal.evidence.contains(&"only the agent has web".to_owned())
        );
        cluster.consul_agents.clear();
        assert!(cluster.pass(10).open("consul-agent-out-of-sync").is_empty());
    }

    #[test]
    fn at_rest_agents_are_asked_once_a_minute_and_no_log_is_sampled() {
        let mut cluster = TestCluster::with_job(Provider::Consul, 2);
        cluster.consul_agents.insert("node-3", None);
        assert!(cluster.pass(100).observation().incidents.is_empty());
        assert_eq!(cluster.answered.iter().filter(|each| matches!(each, Query::ConsulAgent(..))).count(), 2 * 5);
        assert!(
            !cluster.answered.iter().any(|each| matches!(
                each,
                Query::AgentLog(AgentRef::ConsulNode { .. } | AgentRef::NomadClient { .. })
            ))
        );
        assert!(cluster.unchecked("consul-agent-out-of-sync").unwrap().starts_with("1 Consul agent cannot be asked"));
    }
}
