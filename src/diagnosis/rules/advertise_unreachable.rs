//! `advertise-unreachable`

use crate::client::resources::agent_log::AgentLog;
use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("advertise-unreachable"),
    meaning: "A server tells clients to reach it at another address than its own, and they do not get through.",
    why: "With each heartbeat, a client replaces its list of servers by their `advertise.rpc` addresses. So it registers \
          through the address in its own configuration, and then loses the servers.",
    advice: "Correct `advertise.rpc` and restart the server. Clients that have lost all servers may need a restart too.",
    quiet: "A second network for clients, for as long as a node is ready, or the nodes' logs blame something else.",
    grace: Duration::ZERO,
    needs: &[Source::Leadership, Source::Nodes],
    check: Check::Site(check),
    cost: Cost::EveryNode,
    breaks: &[Edge::Advertises],
    ..Rule::DEFAULTS
};

fn check(cx: &Context, verdict: &mut Verdict) {
    let servers = cx.site.raft.servers();
    let told = |server: &Server| server.member.as_ref()?.host_for_clients.clone();
    if servers.iter().all(|server| told(server).is_none()) {
        return;
    }
    let nodes = &cx.site.workload.nodes;
    let down: Vec<&Arc<Node>> = nodes.iter().filter(|node| node.eligible && node.is_down()).collect();
    let agents =
        down.iter().filter_map(|node| cx.cluster.agents_of(cx.site, &ObjectRef::node(node)).into_iter().next());
    let logs = agents.filter_map(|(_, client)| AgentLog::latest(cx.site, client));
    let errors: Vec<&LogPattern> = logs.flat_map(|(_, log)| &log.patterns).filter(|pattern| pattern.is_known).collect();
    let are_all_lost = !down.is_empty() && nodes.iter().all(|node| !node.is_ready());
    let do_all_tell = servers.iter().all(|server| told(server).is_some());
    for (server, host) in servers.iter().filter_map(|server| Some((server, told(server)?))) {
        let is_in_errors = errors.iter().any(|error| error.is_of_a_connection && error.hosts.contains(&host));
        if !(is_in_errors && (do_all_tell || are_all_lost) || errors.is_empty() && do_all_tell && are_all_lost) {
            continue;
        }
        let Server { name, address, .. } = server;
        let mut evidence = vec![format!("its address in Raft and gossip is {address}")];
        evidence.extend(is_in_errors.then(|| format!("clients log that they cannot connect to {host}")));
        verdict.flag(Signal {
            subject: ObjectRef::Server(address.clone()),
            severity: if are_all_lost { Severity::Critical } else { Severity::Warning },
            summary: format!("{name} advertises {host} to its clients, and {} of {} are down", down.len(), nodes.len()),
            evidence,
            impact: "A client that has learnt that address sends no more heartbeats.".into(),
            next: format!(
                "Check that clients can reach {host}. If not, correct advertise.rpc on {name}, and restart it."
            ),
            command: cx.command("server members -verbose", None),
            since: down.iter().filter_map(|node| node.down_since()).max(),
            ..Signal::default()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestCluster;

    fn with_second_network() -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        let member = |server: &ServerHealth| Member {
            site: "east".into(),
            name: server.name.clone(),
            address: server.address.clone(),
            status: "alive".into(),
            host_for_clients: Some("10.9.9.9".into()),
            ..Member::default()
        };
        cluster.health.truncate(1);
        cluster.leadership.peers.truncate(1);
        cluster.members = cluster.health.iter().map(member).collect();
        cluster.pass(2);
        cluster
    }

    #[test]
    fn the_address_is_the_cause_of_the_lost_nodes() {
        let mut cluster = with_second_network();
        (0..5).for_each(|number| cluster.take_down(number));
        let incidents = cluster.pass(30).observation().incidents;
        assert_eq!(incidents.len(), 1);
        assert_eq!(incidents[0].root.signal.summary, "east-0 advertises 10.9.9.9 to its clients, and 5 of 5 are down");
    }

    #[test]
    fn it_is_not_blamed_for_one_dead_node_or_for_a_certificate() {
        let mut cluster = with_second_network();
        cluster.take_down(0);
        assert!(cluster.pass(30).open(RULE.id).is_empty());
        cluster
            .agent_logs
            .insert("00000000-node", "[ERROR] client.rpc: server=10.9.9.9:4647 x509: certificate has expired");
        cluster.pass(10);
        (1..5).for_each(|number| cluster.take_down(number));
        assert!(cluster.pass(30).open(RULE.id).is_empty());
    }
}
