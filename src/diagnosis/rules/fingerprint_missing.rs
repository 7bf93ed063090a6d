//! `fingerprint-missing`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("fingerprint-missing"),
    meaning: "A ready node has not detected Consul, Vault or the CNI plugins, although it should have.",
    why: "Nomad gives jobs that need one of these an implicit constraint, so they never go to this node. A client that \
          starts before its Consul agent, or while Vault is away, may not look again. A node should have it if it had it \
          before, if Consul lists a node of its name and address, or if a job waits for it and most like nodes have it.",
    advice: "Make sure that the client can reach it, and then reload or restart the client. Its tasks keep running.",
    quiet: "Nodes of another datacenter, pool or class than those that have it, nodes that take no work, and clusters \
            in which no node has it.",
    grace: seconds(60),
    needs: &[Source::Nodes],
    check: Check::Site(check),
    investigates: Investigates::Agents,
    cost: Cost::EveryNode,
    breaks: &[Edge::FitsOn],
    ..Rule::DEFAULTS
};

fn check(cx: &Context, verdict: &mut Verdict) {
    let workload = &cx.site.workload;
    for (name, attribute) in FINGERPRINTS {
        let nodes = workload.nodes.iter().filter(|node| node.takes_work());
        let known = nodes.filter_map(|node| Some((&**node, node.detail.as_ref()?)));
        let (having, lacking): (Vec<_>, Vec<_>) =
            known.partition(|(_, detail)| detail.detected.iter().any(|own| *own == name));
        if lacking.is_empty() || (having.is_empty() && cx.site.node_changes.is_empty()) {
            continue;
        }
        let blocked = workload.evaluations.iter().filter(|each| each.is_blocked());
        let mut shortfalls =
            blocked.flat_map(|each| workload.evaluations.of_job(&each.job)).take(500).flat_map(|each| &each.shortfalls);
        let is_awaited = shortfalls.any(|each| each.reasons.iter().any(|reason| reason.contains(attribute)));
        let lost = lost_fingerprint(name);
        for (node, _) in &lacking {
            let is_like = |(other, _): &&(&Node, _)| {
                (&other.datacenter, &other.pool, &other.class) == (&node.datacenter, &node.pool, &node.class)
            };
            let peers = || having.iter().filter(is_like);
            let had_it =
                cx.site.node_changes.get(&node.id).into_iter().flatten().rfind(|(_, change)| *change == &*lost);
            let agent = cx.cluster.consul_node_of(node).filter(|_| name == "Consul" && peers().next().is_some());
            if had_it.is_none()
                && agent.is_none()
                && !(is_awaited && peers().count() >= lacking.iter().filter(is_like).count())
            {
                continue;
            }
            let mut evidence = vec![format!("{} ({}) has no attribute {attribute}", node.name, node.address)];
            evidence.extend(
                peers()
                    .next()
                    .map(|_| format!("like nodes have it: {}", listed(peers().map(|(peer, _)| &peer.name), 3))),
            );
            evidence.extend(had_it.map(|(at, _)| format!("it had it until {}Z", at.clock_seen_from(cx.now))));
            evidence.extend(agent.map(|(site, _)| format!("{} lists a node with its name and address", site.id)));
            verdict.flag(Signal {
                subject: ObjectRef::node(node),
                severity: Severity::Warning,
                summary: format!("the client on {} has not detected {name}, so it lacks that fingerprint", node.name),
                evidence,
                impact: format!("No job that needs {name} is placed there."),
                next: format!("Make sure that {} can use {name}, and then restart its Nomad client.", node.name),
                command: cx.command("node status -verbose", Some(&node.id)),
                links: agent.and_then(|_| link_to_consul_agent(cx, node)).into_iter().collect(),
                ..Signal::default()
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::cluster::Provider;
    use crate::testing::TestCluster;

    fn without_consul(provider: Provider) -> TestCluster {
        let mut cluster = TestCluster::with_job(provider, 1);
        let detail = cluster.nodes[2].detail.as_mut().unwrap();
        (detail.detected, detail.consul) = (Vec::new(), None);
        cluster
    }

    #[test]
    fn a_client_beside_a_consul_agent_should_have_detected_it() {
        let found = without_consul(Provider::Consul).pass(65).only("fingerprint-missing").signal;
        assert!(found.summary.starts_with("the client on node-2 has not detected Consul"), "{found:?}");
    }

    #[test]
    fn a_client_that_loses_what_it_had_fires() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        cluster.pass(3).nodes[2].detail.as_mut().unwrap().detected.clear();
        assert!(
            cluster
                .pass(65)
                .only("fingerprint-missing")
                .signal
                .evidence
                .iter()
                .any(|line| line.starts_with("it had it until"))
        );
    }

    #[test]
    fn a_node_that_never_had_it_and_holds_nothing_up_stays_quiet() {
        assert!(without_consul(Provider::Nomad).pass(65).observation().incidents.is_empty());
    }
}
