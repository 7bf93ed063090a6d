//! `service-orphan`

use crate::diagnosis::rules::prelude::*;
use crate::diagnosis::services::registrations::GRACE;
use crate::diagnosis::services::registrations::instances;

pub static RULE: Rule = Rule {
    id: RuleId::new("service-orphan"),
    meaning: "A registration's allocation has ended or no longer exists.",
    why: "The client removes an allocation's registrations. If the client dies first, or the job is purged while \
          it is away, nobody does, and traffic goes to an address where nothing listens.",
    advice: "Delete the registration: in Nomad with `nomad service delete`, in Consul at the agent that owns it.",
    quiet: "Allocations that are pending, unknown or running a poststop task. In Consul, an unknown allocation \
            counts only on a node that a watched Nomad client uses, and only if the token sees every namespace.",
    grace: GRACE,
    providers: BOTH,
    needs: &[Source::Allocations, Source::Services],
    check: Check::Service(check),
    repairs: &[Remedy::RemoveRegistration],
    ..Rule::DEFAULTS
};

/// A client that has just started leaves unknown Consul entries alone for a minute.
const CLIENT_PROBATION: Duration = seconds(45);

fn check(cx: &Context, service: &Key, verdict: &mut Verdict) {
    for entry in instances(cx, service, verdict) {
        let Some(id) = entry.allocation.as_ref().filter(|_| parent_of(cx, entry).is_none()) else { continue };
        let outcome = match cx.cluster.owner(cx.site, entry) {
            // The rule's `needs` have vouched for the site's own allocations.
            Some((_, allocation)) if !cx.is_consul() && !allocation.is_terminal() => continue,
            Some((region, allocation)) => match cx.require_current_allocations(region) {
                Ok(()) if allocation.is_terminal() => {
                    let seen = format!("{} is {}", described(allocation), allocation.status);
                    let mut signal = orphan(cx, entry, region, id, allocation.status.as_ref(), seen);
                    // Nomad's periodic repair is in the grace, so that counts from when we saw the entry.
                    signal.since = Some(allocation.modified).filter(|_| !cx.is_consul());
                    Ok(Some(signal))
                }
                seen => seen.map(|()| None).map_err(|why| why.to_string()),
            },
            None => vanished(cx, entry, id),
        };
        match outcome {
            Ok(signal) => verdict.signals.extend(signal),
            Err(why) => verdict.unknown_about(&entry.id, why),
        }
    }
}

fn vanished(cx: &Context, entry: &Registration, id: &Text) -> Result<Option<Signal>, String> {
    let mut probation = Duration::ZERO;
    let mut regions = vec![cx.site];
    if cx.is_consul() {
        if !cx.cluster.entry_points.contains_key(&Provider::Nomad) {
            return Err("entries that Nomad made: Nomad is not watched".into());
        }
        let clients: Vec<_> = cx.cluster.clients_of(cx.site, &entry.node).collect();
        if clients.is_empty() {
            return Err(
                "entries that Nomad made on nodes that none of the watched Nomad clients is known to use".into()
            );
        }
        let arrivals = clients.iter().flat_map(|(_, node)| node.events()).filter(|event| event.is_arrival());
        if arrivals.map(|event| event.at).max().is_some_and(|at| cx.now.since(at) < CLIENT_PROBATION * 2) {
            probation = CLIENT_PROBATION;
        }
        regions = clients.into_iter().map(|(region, _)| region).collect();
        for region in &regions {
            let seen = cx.require_current_allocations(region).and_then(|()| region.visibility.clone());
            seen.map_err(|why| format!("entries of unknown allocations in {}: {why}", region.id))?;
        }
    }
    if regions.iter().any(|region| region.unlisted_allocations.contains(id)) {
        return Ok(None);
    }
    Ok(regions.first().map(|region| {
        let mut signal = orphan(cx, entry, region, id, "gone", format!("Nomad has no allocation {id}"));
        signal.extra_grace += probation;
        signal
    }))
}

fn orphan(cx: &Context, entry: &Registration, region: &Site, id: &Text, state: &str, seen: String) -> Signal {
    let summary =
        format!("{} still lists {}; allocation {} is {state}", entry.service.name, entry.endpoint(), id.short());
    let mut signal = bad_entry(cx, entry, summary, seen);
    signal.second_reads.push((region.id.clone(), Query::Allocation(id.clone())));
    if cx.is_consul() {
        signal.links = vec![cx.link(Edge::RegisteredThrough, ObjectRef::ConsulNode(entry.node.clone()))];
    }
    signal
}

#[cfg(test)]
mod tests {
    use crate::cluster::{Failure, FailureKind, Provider};
    use crate::testing::TestCluster;

    #[test]
    fn an_ended_allocation_is_flagged_and_keeps_its_id_when_collected() {
        for provider in [Provider::Nomad, Provider::Consul] {
            let mut cluster = TestCluster::with_job(provider, 2);
            cluster.allocations[0].status = "lost".into();
            let ended = cluster.pass(50).only("service-orphan");
            cluster.allocations.remove(0);
            let gone = cluster.pass(5).only("service-orphan");
            assert_eq!((gone.id, gone.since), (ended.id, ended.since));
            assert!(gone.signal.summary.ends_with("00000000 is gone"));
        }
    }

    #[test]
    fn an_old_orphan_needs_no_second_grace() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
        cluster.allocations[0].status = "complete".into();
        cluster.pass(2).only("service-orphan");
    }

    #[test]
    fn allocations_that_may_yet_run_stay_quiet() {
        for (desired, status) in [("run", "pending"), ("run", "unknown"), ("stop", "running")] {
            let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
            (cluster.allocations[0].desired, cluster.allocations[0].status) = (desired.into(), status.into());
            assert!(cluster.pass(20).open("service-orphan").is_empty(), "{status}");
        }
    }

    #[test]
    fn an_unknown_allocation_in_consul_needs_our_node_and_a_whole_view() {
        let traps: [fn(&mut TestCluster); 2] = [
            |cluster| cluster.catalog.registrations[0].node = "someone-elses".into(),
            |cluster| cluster.visibility = Err(Failure::new(FailureKind::Denied, "some namespaces")),
        ];
        for trap in traps {
            let mut cluster = TestCluster::with_job(Provider::Consul, 2);
            cluster.allocations.remove(0);
            trap(&mut cluster);
            assert!(cluster.pass(60).open("service-orphan").is_empty());
            assert!(cluster.unchecked("service-orphan").is_some());
        }
    }

    #[test]
    fn a_failed_read_is_no_proof() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
        cluster.allocations.remove(0);
        cluster.refuse = |query| matches!(query, crate::cluster::Query::Allocation(_));
        assert!(cluster.pass(30).confirmed("service-orphan").is_empty());
        assert_eq!(cluster.open("service-orphan").len(), 1);
        assert!(cluster.unchecked("service-orphan").is_some());
    }
}
