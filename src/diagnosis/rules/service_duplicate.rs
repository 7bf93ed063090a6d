//! `service-duplicate`

use std::net::IpAddr;

use crate::diagnosis::rules::prelude::*;
use crate::diagnosis::services::registrations::GRACE;
use crate::diagnosis::services::registrations::instances;

pub static RULE: Rule = Rule {
    id: RuleId::new("service-duplicate"),
    meaning: "One name, address and port is registered under several ids.",
    why: "Two registrars manage the same workload, or an old entry outlived its container and a new one took its \
          port. That endpoint gets a double share of the traffic, and one of the entries will never be removed.",
    advice: "Remove the older entry, and find out who registered it.",
    quiet: "Aliases with other tags, port 0, the overlap in a deployment, addresses that the job fixes itself, and \
            loopback addresses on different nodes.",
    grace: GRACE,
    providers: BOTH,
    needs: &[Source::Jobs, Source::Allocations, Source::Services],
    check: Check::Service(check),
    repairs: &[Remedy::RestartAllocation, Remedy::Reschedule, Remedy::RemoveRegistration],
    ..Rule::DEFAULTS
};

/// What makes two entries the same. Every node has loopback addresses of its own.
fn likeness(entry: &Registration) -> (u16, &Text, &[Text], Option<&Text>) {
    let is_local = entry.address.is_empty()
        || entry.address == "localhost"
        || entry.address.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified());
    (entry.port, &entry.address, &entry.tags, is_local.then_some(&entry.node))
}

fn check(cx: &Context, service: &Key, verdict: &mut Verdict) {
    let all = instances(cx, service, verdict).filter(|entry| entry.port != 0 && !entry.is_nomad_agent());
    let mut entries: Vec<_> = all.map(|entry| (likeness(entry), entry)).collect();
    entries.sort_by_key(|(likeness, _)| *likeness);
    for twins in entries.chunk_by(|a, b| a.0 == b.0).filter(|twins| twins.len() > 1) {
        let mut twins: Vec<_> =
            twins.iter().map(|(_, entry)| *entry).filter(|entry| counts(cx, entry, verdict)).collect();
        // The one to keep is Nomad's own, or else the newest.
        twins.sort_by_key(|entry| (entry.allocation.is_some(), entry.create_index));
        let Some(kept) = twins.pop() else { continue };
        let by_design = |entry: &&Registration| {
            entry.id == kept.id || (entry.allocation.is_some() && entry.allocation == kept.allocation)
        };
        for extra in twins.into_iter().filter(|entry| !by_design(entry)) {
            let summary = format!("{} lists {} more than once", service.name, extra.endpoint());
            let mut signal = bad_entry(cx, extra, summary, format!("{} has the same address, port and tags", kept.id));
            signal.impact = format!("{} gets a double share of the traffic.", extra.endpoint());
            verdict.flag(signal);
        }
    }
}

/// Nomad's entries count only where the allocation is live and got that port on the host.
fn counts(cx: &Context, entry: &Registration, verdict: &mut Verdict) -> bool {
    entry.allocation.is_none()
        || owners_services(cx, entry, verdict).is_some_and(|(_, services)| {
            let on_host =
                services.allocation.ports().iter().any(|port| port.value == entry.port && port.host == entry.address);
            on_host && services.of_entry(entry).is_some_and(|each| each.declared.addressing != Addressing::Explicit)
        })
}

#[cfg(test)]
mod tests {
    use crate::cluster::{Addressing, Provider};
    use crate::testing::TestCluster;

    fn twins() -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Consul, 0);
        cluster.foreign("old", "reco", 80);
        cluster.foreign("new", "reco", 80);
        cluster
    }

    /// Two allocations that hold one port on one host.
    fn collision() -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
        cluster.allocations[1].ports = cluster.allocations[0].ports.clone();
        (cluster.registrations[1].address, cluster.registrations[1].port) = ("10.0.1.0".into(), 20_000);
        cluster
    }

    #[test]
    fn the_older_twin_is_flagged() {
        let found = twins().pass(13).only("service-duplicate");
        assert_eq!(found.signal.names.service_id.as_deref(), Some("old"));
        collision().pass(13).only("service-duplicate");
    }

    #[test]
    fn aliases_portless_entries_and_loopback_stay_quiet() {
        let traps: [fn(&mut TestCluster); 3] = [
            |cluster| cluster.catalog.registrations[0].tags = ["alias".into()].into(),
            |cluster| cluster.catalog.registrations.iter_mut().for_each(|entry| entry.port = 0),
            |cluster| {
                for entry in &mut cluster.catalog.registrations {
                    (entry.address, entry.node) = ("127.0.0.1".into(), entry.id.clone());
                }
            },
        ];
        for (number, trap) in traps.into_iter().enumerate() {
            let mut cluster = twins();
            trap(&mut cluster);
            assert!(cluster.pass(20).open("service-duplicate").is_empty(), "trap {number}");
        }
    }

    #[test]
    fn a_deployments_overlap_and_a_fixed_address_stay_quiet() {
        let traps: [fn(&mut TestCluster); 2] = [
            |cluster| cluster.allocations[0].desired = "stop".into(),
            |cluster| cluster.specs[0].groups[0].services[0].addressing = Addressing::Explicit,
        ];
        for trap in traps {
            let mut cluster = collision();
            trap(&mut cluster);
            assert!(cluster.pass(20).open("service-duplicate").is_empty());
        }
    }
}
