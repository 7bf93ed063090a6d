use super::*;
use crate::cluster::{Capacity, Constraint, Placement, Provider};
use crate::diagnosis::placement::prediction::{Change, predict};
use crate::testing::{TestCluster, east};

/// `shop` has one allocation of 600 MB on each of the first two nodes, and `mail` one of 300 MB on the first.
fn cluster(memory: [u64; 5]) -> TestCluster {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
    cluster.add_job("mail", &[0], &[]);
    let size = |memory| Capacity { cpu: 0, memory, disk: 0 };
    for (node, memory) in cluster.nodes.iter_mut().zip(memory) {
        node.capacity = Some(size(memory));
    }
    for (spec, memory) in cluster.specs.iter_mut().zip([600, 300]) {
        (spec.groups[0].resources, spec.groups[0].placement) = (size(memory), Some(Placement::default()));
    }
    for (allocation, memory) in cluster.allocations.iter_mut().zip([600, 600, 300]) {
        allocation.reserved = Some(size(memory));
    }
    cluster
}

/// What is stranded and what is unknown without the first node.
fn answer(cluster: &mut TestCluster) -> [Vec<String>; 2] {
    let observation = cluster.pass(2).observation();
    let (own, site) = observation.site(&east()).unwrap();
    let loss = Change::Lose(vec![cluster.nodes[0].id.clone()]);
    let found = predict(&Context { now: observation.now, cluster: own, site }, &[loss]).placement;
    [found.stranded, found.unknown].map(|all| all.iter().map(ToString::to_string).collect())
}

#[test]
fn with_room_for_all_in_any_order_nothing_is_listed() {
    assert_eq!(answer(&mut cluster([1000, 600, 2000, 0, 0])), [[""; 0]; 2]);
}

#[test]
fn what_fits_nowhere_is_stranded_with_the_most_that_is_free() {
    let [stranded, _] = answer(&mut cluster([1000, 1000, 500, 300, 0]));
    assert_eq!(stranded, ["1 of shop.app: needs 600 MB of memory; the most free is 500"]);
}

#[test]
fn room_that_depends_on_the_schedulers_order_is_never_promised() {
    let [stranded, unknown] = answer(&mut cluster([1000, 600, 600, 300, 0]));
    assert_eq!(
        (stranded.len(), &unknown[..]),
        (0, &["1 of shop.app: there is room for 1 allocation, but others that move may take it first".to_owned()][..])
    );
    let [stranded, unknown] = answer(&mut cluster([1000, 600, 600, 0, 0]));
    assert!(
        stranded.len() == 1 && stranded[0].ends_with("one of those instead") && unknown.len() == 1,
        "{stranded:?} {unknown:?}"
    );
}

#[test]
fn a_rule_that_is_not_modelled_gives_unknown() {
    let mut devices = cluster([1000, 9000, 0, 0, 0]);
    devices.specs[0].groups[0].placement.as_mut().unwrap().not_modelled.push("devices".into());
    assert_eq!(answer(&mut devices)[1], ["1 of shop.app: it asks for devices, which only the scheduler can weigh"]);
    let mut spread = cluster([1000, 9000, 0, 0, 0]);
    spread.specs[0].groups[0].constraints.push(Constraint {
        target: "${meta.rack}".into(),
        operand: "distinct_property".into(),
        value: "1".into(),
    });
    assert!(answer(&mut spread)[1][0].contains("distinct_property"));
}

#[test]
fn distinct_hosts_and_static_ports_keep_it_off_its_siblings_node() {
    let mut distinct = cluster([1000, 9000, 0, 0, 0]);
    distinct.nodes.truncate(2);
    distinct.specs[0].groups[0]
        .constraints
        .push(Constraint { operand: "distinct_hosts".into(), ..Constraint::default() });
    assert_eq!(
        answer(&mut distinct)[0],
        ["1 of shop.app: its hosts must be distinct, and no further node is without it"]
    );
    let mut port = cluster([1000, 9000, 9000, 0, 0]);
    port.nodes.truncate(3);
    port.nodes[2].reserved_ports = "22, 20000-20010".into();
    port.specs[0].groups[0].placement.as_mut().unwrap().static_ports.push(20_001);
    assert_eq!(answer(&mut port)[0], ["1 of shop.app: needs the static port 20001, which is free on no further node"]);
}
