//! `service-zero-port`

use crate::diagnosis::rules::prelude::*;
use crate::diagnosis::services::registrations::GRACE;
use crate::diagnosis::services::registrations::instances;

pub static RULE: Rule = Rule {
    id: RuleId::new("service-zero-port"),
    meaning: "An entry has port 0, although its job names a port or other instances of the service have one.",
    why: "A registrar that read a container while it was stopping found no port and registered it anyway. Nothing \
          owns such an entry any more, so nothing removes it.",
    advice: "Deregister it at the Consul agent that owns it. Removed from the catalog alone, it comes back within \
             two minutes. If Nomad made the entry, restart the allocation; at a container's own address, give the \
             port a `to`.",
    quiet: "Services that have no port by design, and those on a unix socket.",
    grace: GRACE,
    providers: BOTH,
    needs: &[Source::Jobs, Source::Allocations, Source::Services],
    check: Check::Service(check),
    repairs: &[Remedy::RestartAllocation, Remedy::Reschedule, Remedy::RemoveRegistration],
    ..Rule::DEFAULTS
};

fn check(cx: &Context, service: &Key, verdict: &mut Verdict) {
    let all = instances(cx, service, verdict);
    let with_ports = all.clone().filter(|entry| entry.port != 0).count();
    for entry in all.filter(|entry| entry.port == 0 && !entry.address.starts_with('/')) {
        let summary = format!("{} is registered at {}", service.name, entry.endpoint());
        if entry.allocation.is_none() && with_ports > 0 {
            let have = if with_ports == 1 { "has a port" } else { "have ports" };
            let siblings = format!("{} {have}", counted(with_ports, "sibling"));
            let seen = format!("{} has port 0, while {siblings}", entry.id);
            verdict.flag(bad_entry(cx, entry, format!("{summary}; {siblings}"), seen));
        } else if let Some((region, services)) = owners_services(cx, entry, verdict)
            && let Some(expectation) = services.of_entry(entry).filter(|each| !matches!(each.port_label, "" | "0"))
        {
            let seen = format!(
                "{} asks for the port {:?}, but port 0 is registered",
                services.allocation.name, expectation.port_label
            );
            let mut signal = wrong_entry(cx, entry, (region, &services), summary, seen);
            let port = services.allocation.ports().iter().find(|port| port.label == expectation.port_label);
            let is_drivers = |port: &Port| match expectation.declared.addressing {
                Addressing::Inner => true,
                Addressing::HostOrDriver => !entry.inherits_address && entry.address != port.host,
                Addressing::Host | Addressing::Explicit => false,
            };
            if let Some(port) = port.filter(|port| port.to == 0 && is_drivers(port)) {
                let signal = &mut signal;
                signal.evidence.push(
                    "it is registered at the container's address, where the port is that of `to`, which is not set"
                        .into(),
                );
                signal.next = format!(
                    "Set `to` on the port {:?}, or use address_mode \"host\". A restart registers port 0 again.",
                    port.label
                );
                signal.command = Context { site: region, ..*cx }.job_command("job inspect", &services.allocation.job);
                signal.needs_job_change = true;
            }
            verdict.flag(signal);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::cluster::Provider;
    use crate::testing::TestCluster;

    #[test]
    fn a_leftover_beside_a_sibling_with_a_port_is_flagged() {
        let mut cluster = TestCluster::with_job(Provider::Consul, 1);
        cluster.foreign("old", "reco", 0);
        cluster.foreign("new", "reco", 80);
        cluster.foreign("marker", "portless", 0);
        let found = cluster.pass(13).only("service-zero-port");
        assert_eq!(found.signal.names.service_id.as_deref(), Some("old"));
    }

    #[test]
    fn a_labelled_port_of_zero_is_flagged_for_both_providers() {
        for provider in [Provider::Nomad, Provider::Consul] {
            let mut cluster = TestCluster::with_job(provider, 2);
            cluster.entries(provider)[0].port = 0;
            cluster.pass(50).only("service-zero-port");
            assert!(cluster.open("service-address-mismatch").is_empty());
        }
    }

    #[test]
    fn at_a_containers_address_the_job_is_at_fault() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        cluster.specs[0].groups[0].services[0].addressing = crate::cluster::Addressing::Inner;
        cluster.registrations[0].port = 0;
        let found = cluster.pass(15).only("service-zero-port").signal;
        assert!(found.needs_job_change && found.next.starts_with("Set `to`"), "{found:?}");
    }

    #[test]
    fn a_service_without_a_port_label_stays_quiet() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        cluster.specs[0].groups[0].services[0].port_label = "".into();
        let entry = &mut cluster.registrations[0];
        (entry.id, entry.port) = (entry.id.trim_end_matches("http").into(), 0);
        assert!(cluster.pass(20).observation().incidents.is_empty());
    }
}
