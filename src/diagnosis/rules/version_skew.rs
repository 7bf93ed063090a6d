//! `version-skew`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("version-skew"),
    meaning: "A region's servers run different versions, or a client is newer than they are.",
    why: "An upgrade was left half done, or a new image brought a newer client. New features wait for the oldest \
              server, and a newer client may send what the servers do not understand.",
    advice: "Finish the upgrade: servers first, one at a time, and then the clients.",
    quiet: "Editions such as +ent, regions that differ from each other, and older clients. A difference only in the \
                patch release is info.",
    grace: seconds(600),
    providers: BOTH,
    needs: &[Source::Leadership, Source::Nodes],
    check: Check::Site(check),
    cost: Cost::EveryNode,
    ..Rule::DEFAULTS
};

fn check(cx: &Context, verdict: &mut Verdict) {
    let servers = cx.site.raft.servers();
    let versions: Vec<(Release, &Text)> = servers
        .iter()
        .filter(|server| server.peer)
        .filter_map(|server| Some((Release::parse(server.version()?)?, &server.name)))
        .collect();
    let Some(oldest) = versions.iter().map(|(release, _)| *release).min() else {
        return verdict
            .unknown(cx.site.require_current(&[Source::Autopilot], cx.now).err().unwrap_or(Unreadable::NotYetRead));
    };
    let nodes = cx.site.workload.nodes.iter().filter(|node| node.is_ready());
    let clients = nodes.filter_map(|node| Some((Release::parse(&node.version)?, &node.name)));
    let mut ahead: BTreeMap<(Release, &str), BTreeSet<&Text>> = BTreeMap::new();
    let all = versions
        .iter()
        .map(|(release, name)| (*release, "server", *name))
        .chain(clients.map(|(release, name)| (release, "client", name)));
    for (release, role, name) in all.filter(|(release, ..)| *release > oldest) {
        ahead.entry((release, role)).or_default().insert(name);
    }
    let Some(((newest, role), _)) = ahead.last_key_value() else { return };
    let mut evidence = vec![format!(
        "servers on {oldest}: {}",
        listed(versions.iter().filter(|(release, _)| *release == oldest).map(|(_, name)| name), 7)
    )];
    evidence.extend(ahead.iter().map(|((release, role), names)| format!("{role}s on {release}: {}", listed(names, 7))));
    let signal = Signal {
        severity: if newest.0[..2] == oldest.0[..2] { Severity::Info } else { Severity::Warning },
        summary: format!("a {role} runs {newest}, and the oldest server {oldest}"),
        evidence,
        impact: "What the newer ones send may be dropped or misread.".into(),
        next: "Finish the upgrade, servers first.".into(),
        command: if cx.is_consul() { "consul members" } else { "nomad server members" }.into(),
        ..Signal::default()
    };
    // An upgrade restarts an agent, so the skew is at least as old as the last one to arrive.
    let arrivals = cx
        .site
        .workload
        .nodes
        .iter()
        .filter(|node| Release::parse(&node.version) > Some(oldest))
        .flat_map(|node| node.events())
        .filter(|event| event.is_arrival());
    let since = arrivals.map(|event| event.at).chain(cx.site.raft.last_disturbance()).max();
    verdict.flag(Signal { since, ..signal });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;
    use crate::testing::{START, TestCluster};

    fn skew(server: &str, client: &str) -> Option<Severity> {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        (cluster.health[1].version, cluster.nodes[0].version) = (server.into(), client.into());
        cluster.health[1].stable_since = Some(START - seconds(3600));
        cluster.pass(2).confirmed(RULE.id).pop().map(|each| each.signal.severity)
    }

    #[test]
    fn editions_and_older_clients_are_no_skew() {
        assert_eq!(skew("1.11.3+ent", "1.9.0"), None);
        assert_eq!(skew("1.11.1", "1.11.1"), Some(Severity::Info));
        assert_eq!(skew("1.9.7", "1.9.7"), Some(Severity::Warning));
        assert_eq!(skew("1.11.3", "2.0.0-beta.1"), Some(Severity::Warning));
    }
}
