//! `raft-peer-shared`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("raft-peer-shared"),
    meaning: "One server is in two regions' Raft peers, or one server id gossips under two regions.",
    why: "A server was restarted under another region's name while its old region still counts it. Raft does not \
          know about regions: within seconds it can overwrite the new region's state with the old one's, or it can \
          stay a healthy-looking voter that does so at a later election. Emptying its data directory does not help, \
          since the old leader fills it again. This rule detects that; nothing can warn of it in time.",
    advice: "Stop that server now, and save a snapshot of both regions. The safe way to move a server: check that \
             the old region keeps its quorum without it; stop it; force-leave it and remove its peer there; wait \
             until list-peers no longer shows it; empty its data directory; only then start it in the new region.",
    quiet: "A clean move, and unrelated clusters that use the same private addresses. The signal fades within a \
            minute, so the finding stays until it is acknowledged.",
    grace: Duration::ZERO,
    latches: true,
    providers: BOTH,
    needs: &[Source::Leadership],
    check: Check::Site(check),
    judges_logs: true,
    breaks: &[Edge::PeersWith],
    ..Rule::DEFAULTS
};

fn subject(address: &Text) -> ObjectRef {
    ObjectRef::Server(address.clone())
}

fn check(cx: &Context, verdict: &mut Verdict) {
    let site = cx.site;
    for MovedServer { at, address, old_name, new_name, from } in moved_here(cx) {
        let signal = Signal {
            subject: subject(address),
            severity: Severity::Critical,
            summary: format!(
                "{old_name} came back as {new_name}: it moved from region {from} to region {} without leaving",
                site.id
            ),
            evidence: vec![format!("{address} is announced under both names")],
            ..Signal::default()
        };
        verdict.flag(Signal { since: Some(at), ..signal });
    }
    for other in cx.cluster.sites_of(site.id.provider).filter(|other| other.id != site.id) {
        for server in site.raft.servers() {
            let address = &server.address;
            let twin = server.member.as_ref().and_then(|member| twin(member, site, other));
            let evidence = [
                is_peer_of_both(address, site, other)
                    .then(|| format!("{address} is a Raft peer of both {} and {}", site.id, other.id)),
                twin.map(|twin| {
                    format!("the server id {} of {address} gossips under both {} and {}", twin.id, site.id, other.id)
                }),
            ];
            let evidence: Vec<String> = evidence.into_iter().flatten().collect();
            if evidence.is_empty() {
                continue;
            }
            let signal = Signal {
                subject: subject(address),
                severity: Severity::Critical,
                summary: format!("{} belongs to both {} and {}", server.name, site.id, other.id),
                evidence,
                impact: "Either region's state can be overwritten by the other's, or already has been.".into(),
                next: format!("Stop {} now, then save a snapshot of both regions.", server.name),
                command: list_peers(cx),
                ..Signal::default()
            };
            // Each region gets its finding, and the two fold into one incident.
            let counterpart = Context { site: other, ..*cx }.link(Edge::PeersWith, subject(address));
            verdict.flag(Signal { links: (other.id < site.id).then_some(counterpart).into_iter().collect(), ..signal });
        }
    }
}

/// The two lists are read at different moments. Each must be newer than the address's arrival in the other.
fn is_peer_of_both(address: &Text, site: &Site, other: &Site) -> bool {
    let arrivals = site.raft.peer_since(address).zip(other.raft.peer_since(address));
    let read = site.coverage.current_at(Source::Leadership).min(other.coverage.current_at(Source::Leadership));
    arrivals.is_some_and(|(here, there)| read >= Some(here.max(there)))
}

/// The same id in the other region, unless it has properly left one of the two.
fn twin<'a>(member: &Member, site: &Site, other: &'a Site) -> Option<&'a Member> {
    let is_gone = |member: &Member, site: &Site| member.has_left() && !site.raft.peers.contains(&member.address);
    let twin = other.raft.members.iter().find(|twin| !twin.id.is_empty() && twin.id == member.id)?;
    ((member.is_alive() || twin.is_alive()) && !is_gone(member, site) && !is_gone(twin, other)).then_some(twin)
}

#[cfg(test)]
mod tests {
    use crate::client::input::Event;
    use crate::cluster::{Discovery, Leadership, Member, Provider, Severity, SiteId, Update};
    use crate::testing::{TestCluster, east};

    const RULE: &str = "raft-peer-shared";

    fn west_has(cluster: &mut TestCluster, peer: &str) {
        let leadership = Leadership { leader: Some(peer.into()), peers: vec![peer.into()] };
        cluster.tell(Event::Site(SiteId { name: "west".into(), ..east() }, Update::Leadership(leadership)));
    }

    fn gossip(cluster: &mut TestCluster, old_status: &str, new_id: &str) {
        let member = |site: &str, id: &str, status: &str| Member {
            site: site.into(),
            id: id.into(),
            address: "10.0.0.9:4647".into(),
            status: status.into(),
            ..Member::default()
        };
        let members = vec![member("east", "one", old_status), member("west", new_id, "alive")];
        let outcome = Ok(Discovery { sites: vec!["east".into(), "west".into()], members, ..Discovery::default() });
        cluster.tell(Event::Discovery { cluster: "prod".into(), provider: Provider::Nomad, outcome });
        west_has(cluster, "10.0.0.9:4647");
    }

    #[test]
    fn a_shared_address_stays_up_until_it_is_acknowledged() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        west_has(cluster.pass(1), "10.0.0.2:4647");
        assert_eq!(cluster.pass(1).confirmed(RULE).len(), 2);
        cluster.leadership.peers.pop();
        west_has(&mut cluster, "10.0.0.2:4647");
        let faded = cluster.pass(3).confirmed(RULE);
        assert!(
            faded.len() == 2
                && faded.iter().all(|each| each.faded_at.is_some() && each.signal.severity == Severity::Critical)
        );
        cluster.tell(Event::Acknowledged(faded[0].id.clone()));
        assert_eq!(cluster.pass(1).open(RULE).len(), 1);
    }

    #[test]
    fn the_server_is_not_called_down_for_it() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        west_has(cluster.pass(1), "10.0.0.2:4647");
        let finding = cluster.pass(1).confirmed(RULE).into_iter().find(|each| each.site == east()).unwrap();
        let headline = crate::report::why::headline(&cluster.why(&finding.id), &cluster.observation());
        assert!(headline.starts_with("CRITICAL: server east-2"), "{headline}");
    }

    #[test]
    fn one_id_under_two_regions_fires() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        gossip(cluster.pass(1), "failed", "one");
        assert_eq!(cluster.pass(1).confirmed(RULE).len(), 2);
    }

    #[test]
    fn a_clean_move_stays_quiet_even_between_two_polls() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.leadership.peers.push("10.0.0.9:4647".into());
        cluster.now = cluster.pass(1).now + crate::cluster::seconds(1);
        cluster.leadership.peers.pop();
        gossip(&mut cluster, "left", "two");
        cluster.engine.step(cluster.now);
        assert!(cluster.pass(3).open(RULE).is_empty());
    }

    #[test]
    fn another_cluster_may_use_the_same_address() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        let clusters = ["prod", "lab"].map(|name| crate::cluster::Cluster::new(name.into(), [Provider::Nomad]));
        cluster.engine = crate::engine::Engine::new(clusters.into(), [].into());
        cluster.tell(Event::Site(
            SiteId { cluster: "lab".into(), ..east() },
            Update::Leadership(cluster.leadership.clone()),
        ));
        assert!(cluster.pass(3).open(RULE).is_empty());
    }
}
