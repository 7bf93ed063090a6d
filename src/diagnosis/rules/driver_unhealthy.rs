//! `driver-unhealthy`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("driver-unhealthy"),
    meaning: "A task driver that was healthy, or that is in use, is not.",
    why: "The daemon behind it, such as Docker, has stopped or hangs. The node stays ready, gets no more work for that \
              driver, and cannot restart or stop what it runs with it.",
    advice: "Fix the daemon on that node, or drain the node.",
    quiet: "Drivers that were never installed or never worked, and nodes that are down. One that has been absent \
            since its client started counts only if an unhealthy allocation there uses it.",
    grace: seconds(60),
    needs: &[Source::Nodes, Source::Jobs, Source::Allocations],
    check: Check::Site(check),
    investigates: Investigates::Agents,
    cost: Cost::EveryNode,
    breaks: &[Edge::HostedBy, Edge::FitsOn],
    ..Rule::DEFAULTS
};

fn check(cx: &Context, verdict: &mut Verdict) {
    let workload = &cx.site.workload;
    flag_absent(cx, verdict);
    for node in
        workload.nodes.iter().filter(|node| node.drivers.iter().any(|driver| !driver.healthy) && node.is_ready())
    {
        let users = |driver: &Driver| {
            let groups =
                workload.on_node(&node.id).filter(|each| each.is_wanted()).filter_map(|each| workload.group_of(each));
            groups.filter(|group| group.drivers.contains(&driver.name)).count()
        };
        let unhealthy: Vec<&Driver> =
            node.drivers.iter().filter(|driver| !driver.healthy && (driver.has_worked || users(driver) > 0)).collect();
        let Some(first) = unhealthy.first() else { continue };
        let signal = Signal {
            subject: ObjectRef::node(node),
            severity: Severity::Warning,
            summary: format!(
                "{} is unhealthy on {}: {}",
                listed(unhealthy.iter().map(|driver| &driver.name), 3),
                node.name,
                first.problem
            ),
            evidence: unhealthy.iter().map(|driver| format!("{}: {}", driver.name, driver.problem)).collect(),
            impact: format!(
                "{} there cannot be restarted or stopped.",
                counted(unhealthy.iter().map(|driver| users(driver)).sum(), "allocation")
            ),
            next: format!("Fix {} on {}, or drain the node.", first.name, node.name),
            command: cx.command("node status -verbose", Some(&node.id)),
            ..Signal::default()
        };
        verdict.flag(Signal { since: unhealthy.iter().filter_map(|driver| driver.failing_since).min(), ..signal });
    }
}

/// A client that starts while the daemon is down does not detect the driver, although it has tasks that use it.
fn flag_absent(cx: &Context, verdict: &mut Verdict) {
    let workload = &cx.site.workload;
    for allocation in cx.site.some_unhealthy() {
        let node = ready_node(cx, allocation).filter(|node| node.drivers.iter().all(|driver| driver.healthy));
        let Some((node, group)) = node.zip(workload.group_of(allocation)) else { continue };
        let Some(name) = group.drivers.iter().find(|name| node.drivers.iter().all(|own| own.name != **name)) else {
            continue;
        };
        verdict.flag(Signal {
            subject: ObjectRef::node(node),
            severity: Severity::Warning,
            summary: format!("{name} is not detected on {}, which has tasks that use it", node.name),
            evidence: vec![format!("{} needs it", described(allocation))],
            impact: "Those tasks cannot run there.".into(),
            next: format!("Start {name} on {}, or drain the node.", node.name),
            command: cx.command("node status -verbose", Some(&node.id)),
            ..Signal::default()
        });
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::cluster::Provider;
    use crate::testing::TestCluster;

    #[test]
    fn only_a_driver_that_worked_or_is_in_use_fires() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        let docker = |healthy| {
            vec![Driver {
                name: "docker".into(),
                healthy,
                has_worked: healthy,
                problem: "no socket".into(),
                failing_since: None,
            }]
        };
        (cluster.nodes[0].drivers, cluster.nodes[1].drivers, cluster.nodes[2].drivers) =
            (docker(false), docker(false), docker(true));
        assert!(cluster.pass(70).open(RULE.id).is_empty());
        cluster.nodes[2].drivers = docker(false);
        cluster.respecify(|group| group.drivers = vec!["docker".into()]).pass(70);
        let nodes: BTreeSet<_> =
            cluster.confirmed(RULE.id).into_iter().map(|each| each.signal.names.node_name.unwrap()).collect();
        assert_eq!(nodes, ["node-0".into(), "node-2".into()].into());
    }

    #[test]
    fn a_driver_that_is_absent_counts_once_a_task_there_needs_it() {
        let mut cluster = TestCluster::with_job(crate::cluster::Provider::Nomad, 1);
        cluster.respecify(|group| group.drivers = vec!["docker".into()]);
        (cluster.task(0).state, cluster.allocations[0].status) = ("pending".into(), "pending".into());
        assert!(
            cluster.pass(65).only("driver-unhealthy").signal.summary.starts_with("docker is not detected on node-0")
        );
    }
}
