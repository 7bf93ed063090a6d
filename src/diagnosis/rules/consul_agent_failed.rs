//! `consul-agent-failed`

use crate::diagnosis::rules::prelude::*;
use crate::diagnosis::services::consul_agents::{answer, query, subject};

pub static RULE: Rule = Rule {
    id: RuleId::new("consul-agent-failed"),
    meaning: "Gossip calls a Consul agent failed, on a node that has services or a ready Nomad client.",
    why: "The agent has stopped, or it runs and its gossip does not get through. Either way Consul takes every service \
          of the node out of discovery, although the tasks may be well. The agent is asked directly to tell the two apart.",
    advice: "Start the agent if it has stopped. If it runs, open port 8301 for TCP and UDP in both directions, and \
             compare its gossip key with the others'.",
    quiet: "Agents that left in good order, external nodes, and failed nodes with nothing on them, which Consul keeps \
            for three days. A machine whose Nomad client is down too is `node-down`.",
    grace: seconds(20),
    providers: &[Provider::Consul],
    needs: &[Source::Services],
    check: Check::Site(check),
    investigates: Investigates::Agents,
    breaks: &[Edge::RegisteredThrough, Edge::CheckedBy],
    ..Rule::DEFAULTS
};

fn check(cx: &Context, verdict: &mut Verdict) {
    let nodes = &cx.site.catalog_nodes;
    let failed: Vec<&CatalogNode> = nodes.values().filter(|node| node.agent_alive == Some(false)).collect();
    if failed.is_empty() {
        return;
    }
    let entries = entries_by_node(cx.site, |name| nodes.get(name).is_some_and(|node| node.agent_alive == Some(false)));
    // Where agents listen only on their loopback address, one that does not answer may well run.
    let others_answer = nodes.values().any(|node| own_report(cx.site, node).is_some());
    for node in failed {
        let entries = entries.get(&node.name).map_or(&[][..], Vec::as_slice);
        let client = cx.cluster.client_on(cx.site, node);
        let has_ready_client = client.is_some_and(|(_, client)| client.is_ready());
        let has_own_services = entries.iter().any(|entry| entry.allocation.is_none() || client.is_none());
        if !has_ready_client && !has_own_services && own_report(cx.site, node).is_none() {
            continue;
        }
        let (state, next) = state_and_cure(cx, node, others_answer);
        let mut evidence = vec![format!("gossip calls {} ({}) failed", node.name, node.address), agent_state(cx, node)];
        evidence.extend(client.map(|(_, client)| format!("its Nomad client is {}", client.status)));
        let signal = Signal {
            subject: subject(node),
            severity: Severity::Warning,
            summary: format!("the Consul agent on {} {state}", node.name),
            evidence,
            impact: out_of_discovery(entries),
            next,
            command: "consul members -status=failed".into(),
            ..Signal::default()
        };
        let of_client =
            client.map(|(site, client)| Context { site, ..*cx }.link(Edge::RunsOn, ObjectRef::node(client)));
        let servers = cx.site.raft.peers.iter().filter(|peer| node.address == host_of(peer));
        let of_server = servers.map(|peer| cx.link(Edge::RunsOn, ObjectRef::Server(peer.clone())));
        verdict.flag(Signal { links: of_client.into_iter().chain(of_server).collect(), ..signal });
    }
}

fn state_and_cure(cx: &Context, node: &CatalogNode, others_answer: bool) -> (String, String) {
    let name = &node.name;
    let was_asked = cx.site.reads.contains_key(&query(node));
    let (state, next) = match answer(cx.site, node) {
        Some(report) => match &report.other_name {
            Some(other) => {
                let next = format!("If {name} was renamed or replaced, make it leave with consul force-leave.");
                return (format!("is gone, and {other} now has its address"), next);
            }
            None if report.is_alone => (
                "answers, but has not joined the gossip pool again",
                format!("Check retry_join and the gossip key on {name}, and that port 8301 is open."),
            ),
            None => (
                "answers, but gossip calls it failed",
                format!(
                    "Check that port 8301 is open to and from {name}, for TCP and UDP, and that its gossip key is right."
                ),
            ),
        },
        None if others_answer && was_asked => (
            "is down or unreachable: it neither gossips nor answers",
            format!("Check that Consul runs on {name}, and that the machine is on the network."),
        ),
        None => (
            "is down, or cut off from gossip",
            format!("Check that Consul runs on {name}. If it does, check that port 8301 is open."),
        ),
    };
    (state.into(), next)
}

#[cfg(test)]
mod tests {
    use crate::cluster::{Health, Provider};
    use crate::testing::TestCluster;

    fn failed() -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Consul, 1);
        cluster.catalog.nodes[0].agent_alive = Some(false);
        cluster.catalog.registrations[0].health = Health::Critical;
        cluster
    }

    #[test]
    fn an_agent_that_answers_is_told_from_one_that_is_down() {
        let summary = |mut cluster: TestCluster| cluster.pass(25).only("consul-agent-failed").signal.summary;
        assert_eq!(summary(failed()), "the Consul agent on node-0 answers, but gossip calls it failed");
        let mut cluster = failed();
        cluster.consul_agents.insert("node-0", None);
        assert!(summary(cluster).contains("is down or unreachable"));
        let mut cluster = failed();
        cluster.consul_agents = ["node-0", "node-1", "node-2", "node-3", "node-4"].map(|name| (name, None)).into();
        assert!(summary(cluster).contains("is down, or cut off from gossip"));
    }

    #[test]
    fn it_is_the_cause_of_the_outage_and_its_log_is_quoted() {
        let mut cluster = failed();
        cluster
            .agent_logs
            .insert("node-0", "[ERROR] memberlist: failed to receive: No installed keys could decrypt the message");
        assert_eq!(cluster.pass(50).chain("shop"), ["shop", "node-0"]);
        let found = cluster.only("consul-agent-failed");
        assert!(
            found.summary().ends_with("the gossip keys differ") && found.advice().next.starts_with("Give the agent"),
            "{found:?}"
        );
    }

    #[test]
    fn a_node_that_is_gone_with_nothing_on_it_stays_quiet() {
        let mut cluster = TestCluster::with_job(Provider::Consul, 1);
        cluster.nodes.pop();
        cluster.catalog.nodes[4].agent_alive = Some(false);
        cluster.consul_agents.insert("node-4", None);
        assert!(cluster.pass(60).observation().incidents.is_empty());
    }
}
