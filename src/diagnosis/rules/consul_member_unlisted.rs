//! `consul-member-unlisted`

use crate::client::resources::lan_members::LanMembers;
use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("consul-member-unlisted"),
    meaning: "A Consul agent is alive in gossip, but is not in the catalog.",
    why: "The leader adds every member to the catalog, unless another node there has its name or its node id, as a \
          cloned machine does.",
    advice: "Give the agent a node id of its own, by removing `node-id` from its data directory, and restart it.",
    quiet: "Agents that are joining. Only the datacenter of the configured address is compared.",
    grace: seconds(15),
    providers: &[Provider::Consul],
    needs: &[Source::Services],
    check: Check::Site(check),
    investigates: Investigates::Agents,
    breaks: &[Edge::RegisteredThrough],
    ..Rule::DEFAULTS
};

const EVERY: Duration = seconds(300);
const MOST: usize = 20;

fn check(cx: &Context, verdict: &mut Verdict) {
    let (read, members) = LanMembers::latest(cx.site, ()).map_or((cx.now, &[][..]), |(at, all)| (at, all));
    let alive = members.iter().filter_map(|(name, host)| Some((name, host.as_ref()?)));
    let unlisted: Vec<_> = alive.filter(|(name, _)| !cx.site.catalog_nodes.contains_key(*name)).take(MOST).collect();
    let pause = if unlisted.is_empty() { EVERY } else { RULE.grace * 2 };
    if let Some(failure) = verdict.keep_reading(cx, Priority::Servers, Query::LanMembers, (pause, EVERY)) {
        return verdict.unknown(format!("the members of the gossip pool: {failure}"));
    }
    for (name, host) in unlisted {
        verdict.flag(Signal {
            subject: ObjectRef::ConsulNode(name.clone()),
            severity: Severity::Warning,
            summary: format!("the Consul agent on {name} is alive in gossip, but is not in the catalog"),
            evidence: vec![format!("gossip had it at {host} at {}Z", read.clock_seen_from(cx.now))],
            impact: "None of its services can be discovered.".into(),
            next: format!("Check that no other node has the name or the node id of {name}."),
            command: cx.command("catalog nodes -detailed", None),
            links: vec![cx.link(Edge::PeersWith, ObjectRef::Site).by_timing()],
            second_reads: vec![(cx.site.id.clone(), Query::LanMembers)],
            ..Signal::default()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::resources::Reply;
    use crate::testing::TestCluster;

    #[test]
    fn only_a_member_that_the_catalog_lacks_fires() {
        let mut cluster = TestCluster::with_job(Provider::Consul, 0);
        cluster.agents_say = |query, _| {
            let members = ["node-1", "clone"].map(|name| (name.into(), Some("10.0.1.1".into())));
            (*query == Query::LanMembers).then(|| Reply::LanMembers((), Ok(members.into())))
        };
        assert_eq!(cluster.pass(20).only(RULE.id).signal.subject, ObjectRef::ConsulNode("clone".into()));
    }

    #[test]
    fn services_of_an_agent_in_another_consul_of_the_same_name_are_not_missing() {
        let mut cluster = TestCluster::with_job(Provider::Consul, 2);
        cluster.agents_say = |query, _| {
            (*query == Query::LanMembers)
                .then(|| Reply::LanMembers((), Ok(vec![("node-1".into(), Some("10.0.1.1".into()))])))
        };
        cluster.catalog.registrations.remove(0);
        cluster.nodes[0].detail.as_mut().unwrap().consul.as_mut().unwrap().node = "elsewhere".into();
        assert!(cluster.pass(120).alarms().is_empty());
        assert!(cluster.unchecked(RuleId::new("service-missing")).unwrap().contains("another Consul"));
    }
}
