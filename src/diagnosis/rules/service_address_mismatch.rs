//! `service-address-mismatch`

use crate::diagnosis::rules::prelude::*;
use crate::diagnosis::services::registrations::GRACE;
use crate::diagnosis::services::registrations::instances;

pub static RULE: Rule = Rule {
    id: RuleId::new("service-address-mismatch"),
    meaning: "A registration differs from its allocation's port mapping.",
    why: "Something other than the allocation's client wrote the entry, or an old one was restored over it. \
          Callers reach another process, or none.",
    advice: "Restart the allocation, so that it registers again, and find out what else writes that id.",
    quiet: "Services with address_mode driver or alloc, an explicit address or a numeric port, drivers that \
            advertise their own network, and Consul entries that take their node's address.",
    grace: GRACE,
    providers: BOTH,
    needs: &[Source::Jobs, Source::Allocations, Source::Services],
    check: Check::Service(check),
    repairs: &[Remedy::RestartAllocation, Remedy::Reschedule],
    ..Rule::DEFAULTS
};

fn check(cx: &Context, service: &Key, verdict: &mut Verdict) {
    for entry in instances(cx, service, verdict).filter(|entry| entry.port != 0) {
        // Nearly every entry is plainly right, and is spared the pairing with its declaration.
        let plainly_right = cx.cluster.owner(cx.site, entry).is_none_or(|(region, allocation)| {
            let is_own = |port: &Port| fits(entry, port, Addressing::Host) && entry.id.ends_with(&*port.label);
            allocation.ports().iter().any(is_own) && (!cx.is_consul() || cx.require_current_allocations(region).is_ok())
        });
        if !plainly_right
            && let Some((region, services)) = owners_services(cx, entry, verdict)
            && let Some(expectation) = services.of_entry(entry)
            && let Some(port) = services.allocation.ports().iter().find(|port| port.label == expectation.port_label)
            && !fits(entry, port, expectation.declared.addressing)
        {
            let (listed, real) = (entry.endpoint(), endpoint(&port.host, port.value));
            let summary =
                format!("{} lists {listed}, but {} listens on {real}", service.name, services.allocation.id.short());
            let seen = format!("{} has the port {:?} at {real}", services.allocation.name, port.label);
            verdict.flag(wrong_entry(cx, entry, (region, &services), summary, seen));
        }
    }
}

fn fits(entry: &Registration, port: &Port, addressing: Addressing) -> bool {
    let on_host = entry.inherits_address || entry.address.is_empty() || entry.address == port.host;
    match addressing {
        Addressing::Host => on_host && entry.port == port.value,
        Addressing::HostOrDriver => !on_host || entry.port == port.value || entry.port == port.to,
        Addressing::Explicit => entry.port == port.value || entry.port == port.to,
        Addressing::Inner => true,
    }
}

#[cfg(test)]
mod tests {
    use crate::cluster::{Addressing, Provider};
    use crate::testing::TestCluster;

    const RULE: &str = "service-address-mismatch";

    #[test]
    fn a_wrong_port_or_host_is_flagged_for_both_providers() {
        for provider in [Provider::Nomad, Provider::Consul] {
            let mut cluster = TestCluster::with_job(provider, 3);
            cluster.entries(provider)[0].port = 9;
            assert_eq!(
                cluster.pass(50).only(RULE).signal.summary,
                "web lists 10.0.1.0:9, but 00000000 listens on 10.0.1.0:20000"
            );
            cluster.entries(provider)[1].address = "10.9.9.9".into();
            assert_eq!(cluster.pass(50).confirmed(RULE).len(), 2);
        }
    }

    #[test]
    fn other_ways_to_an_address_stay_quiet() {
        for (addressing, port) in
            [(Addressing::Inner, 80), (Addressing::HostOrDriver, 80), (Addressing::Explicit, 20_000)]
        {
            let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
            cluster.specs[0].groups[0].services[0].addressing = addressing;
            (cluster.registrations[0].address, cluster.registrations[0].port) = ("172.17.0.2".into(), port);
            assert!(cluster.pass(20).open(RULE).is_empty(), "{addressing:?}");
        }
    }

    #[test]
    fn a_numeric_port_and_an_inherited_address_stay_quiet() {
        let mut numeric = TestCluster::with_job(Provider::Nomad, 1);
        numeric.specs[0].groups[0].services[0].port_label = "8080".into();
        let entry = &mut numeric.registrations[0];
        (entry.id, entry.port) = (entry.id.replace("http", "8080").into(), 8080);
        let mut inherited = TestCluster::with_job(Provider::Consul, 1);
        let entry = &mut inherited.catalog.registrations[0];
        (entry.address, entry.inherits_address) = ("10.5.5.5".into(), true);
        for mut cluster in [numeric, inherited] {
            assert!(cluster.pass(60).observation().incidents.is_empty());
        }
    }
}
