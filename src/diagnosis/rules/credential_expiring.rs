//! `credential-expiring`

use crate::client::resources::certificate::AgentCertificate;
use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("credential-expiring"),
    meaning: "The console's token, a certificate of the connection, or that of an agent expires soon.",
    why: "When the console's token or certificate expires, it can no longer read the cluster. When an agent's or the \
          CA's does, clients and servers can no longer talk to each other either.",
    advice: "Renew it. A token file is read again by itself; for new certificate files, restart the console.",
    quiet: "Short-lived credentials that are being renewed: a certificate counts in the last tenth of its life and a \
            token in the last quarter, and neither before its last 14 days.",
    grace: Duration::ZERO,
    providers: BOTH,
    needs: &[],
    check: Check::Site(check),
    cost: Cost::EveryNode,
    ..Rule::DEFAULTS
};

const LONGEST_NOTICE: Duration = seconds(14 * 86_400);

fn notice(credential: &Credential) -> Duration {
    (credential.ends.since(credential.began) / if credential.is_token { 4 } else { 10 }).min(LONGEST_NOTICE)
}

/// A reply is forgotten after ten minutes.
const EVERY: Duration = seconds(540);
/// Of the clients, in a large site.
const MOST_ASKED: usize = 40;

/// The certificates of the site's servers, and of the clients that answer at their own addresses.
fn of_agents(cx: &Context, verdict: &mut Verdict) -> Vec<Credential> {
    let site = cx.site;
    let servers = site.raft.servers().into_iter().filter(|server| server.view.is_some());
    let servers = servers.map(|server| (server.name, ObjectRef::Server(server.address)));
    let nodes = site.workload.nodes.iter().filter(|node| node.is_ready() && node.detail.is_some());
    let consul_nodes = site.catalog_nodes.values().filter(|node| {
        node.agent_alive == Some(true) && site.raft.peers.iter().all(|peer| host_of(peer) != &*node.address)
    });
    let mut clients: Vec<_> = nodes.map(|node| (node.name.clone(), ObjectRef::node(node))).collect();
    clients.extend(consul_nodes.map(|node| (node.name.clone(), ObjectRef::ConsulNode(node.name.clone()))));
    clients.sort_by(|a, b| a.0.cmp(&b.0));
    let (mut found, mut unasked) = (Vec::new(), clients.len().saturating_sub(MOST_ASKED));
    for (name, object) in servers.chain(clients.into_iter().take(MOST_ASKED)) {
        let Some((_, agent)) = cx.cluster.agents_of(site, &object).into_iter().next() else { continue };
        // Many clients cannot be reached, and the first read of a large site does not wait to learn that.
        let is_prompt = matches!(agent, AgentRef::Server { .. }) || site.node_counts().1 <= 8;
        let priority = if is_prompt { Priority::Servers } else { Priority::Sweep };
        let failure = verdict.keep_reading(cx, priority, Query::Certificate(agent.clone()), (EVERY, EVERY));
        unasked += usize::from(failure.is_some());
        if let Some((_, Some((began, ends)))) = AgentCertificate::latest(site, agent) {
            found.push(Credential {
                name: format!("the certificate of {name}").into(),
                is_token: false,
                began: *began,
                ends: *ends,
            });
        }
    }
    if unasked > 0 {
        verdict.caveat(format!("the certificates of {} were not seen", counted(unasked, "agent")));
    }
    found
}

fn check(cx: &Context, verdict: &mut Verdict) {
    let provider = cx.site.id.provider;
    let Some(entry) = cx.cluster.entry_points.get(&provider) else { return };
    let has_tls = entry.credentials.iter().any(|each| !each.is_token);
    let of_agents = if has_tls { of_agents(cx, verdict) } else { Vec::new() };
    // One connection serves all sites, so only the first has the finding about it.
    let is_first = cx.cluster.sites_of(provider).next().is_some_and(|first| first.id == cx.site.id);
    let all = of_agents.iter().chain(entry.credentials.iter().filter(|_| is_first));
    let cluster_time = cx.now + entry.skew;
    let ending: Vec<&Credential> = all.filter(|each| each.ends.since(cluster_time) <= notice(each)).collect();
    let Some(soonest) = ending.iter().min_by_key(|each| each.ends) else { return };
    let left = soonest.ends.since(cluster_time);
    let when = if left.is_zero() { "has expired".into() } else { format!("expires in {}", brief(left)) };
    let signal = Signal {
        severity: if !soonest.is_token && left < notice(soonest) / 14 { Severity::Critical } else { Severity::Warning },
        summary: format!("{} {when}", soonest.name),
        evidence: ending
            .iter()
            .take(8)
            .map(|each| format!("{} is valid from {} to {}", each.name, each.began, each.ends))
            .collect(),
        impact: format!("After that, nothing that relies on it can reach {provider}."),
        next: "Renew it.".into(),
        command: match (soonest.is_token, provider) {
            (true, Provider::Nomad) => "nomad acl token self".into(),
            (true, Provider::Consul) => "consul acl token read -self".into(),
            (false, _) => format!("{} tls cert create -help", provider.program()),
        },
        ..Signal::default()
    };
    verdict.flag(Signal { since: Some(soonest.ends - notice(soonest) + entry.skew.reversed()), ..signal });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::resources::Reply;
    use crate::testing::{START, TestCluster};

    fn ending(lived: u64, left: u64) -> Vec<String> {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        let hours = |count| seconds(count * 3600);
        cluster.credentials = vec![Credential {
            name: "it".into(),
            is_token: false,
            began: START - hours(lived),
            ends: START + hours(left),
        }];
        cluster.pass(1).confirmed(RULE.id).into_iter().map(|each| each.signal.summary).collect()
    }

    #[test]
    fn a_clients_certificate_is_seen_too() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        let ends = START + seconds(9000 * 3600);
        cluster.credentials = vec![Credential { name: "ours".into(), is_token: false, began: START, ends }];
        cluster.agents_say = |query, _| match query {
            Query::Certificate(agent @ AgentRef::NomadClient { node, .. }) if *node == "00000003-node" => {
                Some(Reply::Certificate(agent.clone(), Ok(Some((START - seconds(9000 * 3600), START + seconds(7300))))))
            }
            _ => None,
        };
        assert_eq!(cluster.pass(3).only(RULE.id).signal.summary, "the certificate of node-3 expires in 2h01m");
    }

    #[test]
    fn the_notice_fits_the_lifetime() {
        assert_eq!(ending(8000, 100), ["it expires in 4d"]);
        assert_eq!(ending(70, 2), ["it expires in 1h59m"]);
        assert!(ending(8000, 700).is_empty() && ending(48, 24).is_empty());
    }
}
