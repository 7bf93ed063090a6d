//! `region-unreachable`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("region-unreachable"),
    meaning: "A known region or datacenter cannot be read.",
    why: "Its servers are down, the link between the regions is, or this console's link to the cluster is. Nomad drops \
          a dead region from its list, so other tools simply stop showing it.",
    advice: "If every region is affected, check your own connection first. Otherwise ask one of that region's \
             servers directly.",
    quiet: "Single failures, as when a request is forwarded to the one dead server of three.",
    grace: seconds(10),
    providers: BOTH,
    needs: &[],
    check: Check::Site(check),
    breaks: &[Edge::LedBy],
    ..Rule::DEFAULTS
};

fn check(cx: &Context, verdict: &mut Verdict) {
    let site = cx.site;
    let freshness = site.coverage.of(Source::Leadership);
    let failure = match freshness.and_then(|freshness| freshness.failing.as_ref()) {
        Some(failure) if !failure.is_lasting() && failure.kind != FailureKind::Throttled => failure,
        _ => return site.coverage.check(Source::Leadership, cx.now).unwrap_or_else(|why| verdict.unknown(why)),
    };
    let ours = cx.cluster.entry_points.get(&site.id.provider).is_some_and(|entry| entry.failure.is_some());
    let mut evidence = vec![failure.to_string()];
    evidence.extend(
        freshness.and_then(|own| own.last_good).map(|at| format!("last read at {}Z", at.clock_seen_from(cx.now))),
    );
    let absent = site.raft.members.iter().filter(|member| !member.is_alive());
    let absent = listed(absent.map(|member| format!("{} {}", member.name, member.status)), 7);
    evidence.extend((!absent.is_empty()).then(|| format!("gossip says: {absent}")));
    // Gossip takes most of a minute to notice that a server has died.
    let is_long_out = freshness.and_then(|own| own.last_good).is_none_or(|at| cx.now.since(at) > seconds(60));
    if !ours && is_long_out && absent.is_empty() && !site.raft.members.is_empty() {
        evidence.push(
            "gossip calls all its servers alive; if that lasts, their RPC port is blocked from the entry point's site"
                .into(),
        );
    }
    let how = if ours { "no agent answers this console" } else { "its servers do not answer" };
    let answering = cx.cluster.entry_points.iter().find(|(_, entry)| entry.answered && entry.failure.is_none());
    let next = match answering {
        _ if !ours => "Check its servers, and the link between the sites.".into(),
        Some((other, _)) => {
            format!("{other} still answers this console. Check the {} agent at that address.", site.id.provider)
        }
        None => "Check your own connection first.".into(),
    };
    verdict.flag(Signal {
        severity: Severity::Critical,
        summary: format!("{} cannot be read: {how}", site.id),
        evidence,
        impact: "Unknown. What is shown of it is old, and nothing there is being checked.".into(),
        next,
        command: if cx.is_consul() { "consul members -wan" } else { "nomad server members" }.into(),
        ..Signal::default()
    });
}

#[cfg(test)]
mod tests {
    use crate::client::input::Event;
    use crate::cluster::{Failure, FailureKind, Provider, seconds};
    use crate::testing::{TestCluster, east};

    #[test]
    fn it_fires_and_what_was_found_before_is_held() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
        let lost = cluster.registrations.remove(0);
        cluster.pass(15).cut_off = true;
        cluster.registrations.push(lost);
        cluster.pass(60).only("region-unreachable");
        assert!(cluster.only("service-missing").unverified_since.is_some());
        cluster.cut_off = false;
        assert!(cluster.pass(3).observation().incidents.is_empty());
    }

    #[test]
    fn the_consoles_connection_is_doubted_only_if_nothing_answers_it() {
        let mut cluster = TestCluster::with_job(Provider::Consul, 1);
        cluster.pass(5).cut_off = true;
        let mut next_without = |providers: &[Provider]| {
            cluster.pass(20);
            for provider in providers.iter().copied() {
                let outcome = Err(Failure::new(FailureKind::Unreachable, "it refused the connection"));
                cluster.tell(Event::Discovery { cluster: "prod".into(), provider, outcome });
            }
            cluster.engine.step(cluster.now + seconds(1));
            cluster.open("region-unreachable").into_iter().find(|each| each.site == east()).unwrap().signal.next
        };
        assert!(next_without(&[Provider::Nomad]).starts_with("Consul still answers this console."));
        assert_eq!(next_without(&[Provider::Nomad, Provider::Consul]), "Check your own connection first.");
    }

    #[test]
    fn passing_failures_stay_quiet() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        for _ in 0..10 {
            cluster.pass(1).cut_off = true;
            cluster.pass(6).cut_off = false;
        }
        assert!(cluster.alarms().is_empty());
    }
}
