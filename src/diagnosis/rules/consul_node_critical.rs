//! `consul-node-critical`

use crate::diagnosis::rules::prelude::*;
use crate::diagnosis::services::consul_agents::subject;

pub static RULE: Rule = Rule {
    id: RuleId::new("consul-node-critical"),
    meaning: "A check of a Consul node itself is critical, or the node is in maintenance mode.",
    why: "One such check takes every service of the node out of discovery, however well the services are.",
    advice: "Read the check's notes and output. Repair what it tests, or end the maintenance at that node's agent.",
    quiet: "Nodes with no services. Maintenance is only information, unless it leaves a service with no instance.",
    grace: seconds(30),
    providers: &[Provider::Consul],
    needs: &[Source::Services],
    check: Check::Site(check),
    investigates: Investigates::Agents,
    breaks: &[Edge::CheckedBy],
    ..Rule::DEFAULTS
};

fn check(cx: &Context, verdict: &mut Verdict) {
    let nodes = &cx.site.catalog_nodes;
    if nodes.values().all(|node| node.failing.is_empty()) {
        return;
    }
    for (name, entries) in entries_by_node(cx.site, |name| nodes.get(name).is_some_and(|node| !node.failing.is_empty()))
    {
        let Some(node) = nodes.get(name).filter(|node| node.agent_alive != Some(false)) else { continue };
        let faults: Vec<&NodeCheck> = node.failing.iter().filter(|check| !check.is_maintenance).collect();
        let is_last = |service| cx.site.registry.instances(service).iter().all(|each| each.health >= Health::Critical);
        let leaves_none = entries.iter().any(|entry| is_last(&entry.service));
        let remark =
            |check: &NodeCheck| if check.notes.is_empty() { String::new() } else { format!(": {}", check.notes) };
        let mut signal = Signal {
            subject: subject(node),
            severity: if faults.is_empty() && !leaves_none { Severity::Info } else { Severity::Warning },
            summary: format!(
                "the Consul node {name} fails its own check {}",
                listed(faults.iter().map(|check| &check.name), 2)
            ),
            evidence: node.failing.iter().map(|check| format!("{} is critical{}", check.name, remark(check))).collect(),
            impact: out_of_discovery(&entries),
            next: format!("Repair what the check tests on {name}."),
            command: format!("{} -state=critical", cx.command("watch -type=checks", None)),
            ..Signal::default()
        };
        if let Some(check) = node.failing.first().filter(|_| faults.is_empty()) {
            signal.summary = format!("the Consul node {name} is in maintenance mode{}", remark(check));
            signal.next = format!("If the work is done, run this on {name}.");
            signal.command = "consul maint -disable".into();
        }
        verdict.flag(signal);
    }
}

#[cfg(test)]
mod tests {
    use crate::cluster::{Health, NodeCheck, Provider, Severity};
    use crate::testing::TestCluster;

    #[test]
    fn a_node_check_is_the_cause_of_its_services_failing_and_its_notes_are_shown() {
        let mut cluster = TestCluster::with_job(Provider::Consul, 1);
        cluster.catalog.nodes[0].failing =
            vec![NodeCheck { name: "disk".into(), notes: "over 95%".into(), is_maintenance: false }];
        let entry = &mut cluster.catalog.registrations[0];
        (entry.health, entry.failing) = (Health::Critical, ["disk".into()].into());
        assert_eq!(cluster.pass(50).chain("shop"), ["shop", "node-0"]);
        assert_eq!(cluster.only("consul-node-critical").signal.evidence, ["disk is critical: over 95%"]);
    }

    #[test]
    fn maintenance_is_an_alarm_only_if_it_leaves_no_instance() {
        for (count, severity) in [(2, Severity::Info), (1, Severity::Warning)] {
            let mut cluster = TestCluster::with_job(Provider::Consul, count);
            cluster.catalog.nodes[0].failing = vec![NodeCheck { is_maintenance: true, ..NodeCheck::default() }];
            cluster.catalog.registrations[0].health = Health::Maintenance;
            assert_eq!(cluster.pass(40).only("consul-node-critical").signal.severity, severity);
        }
    }
}
