use std::sync::Arc;

use super::*;
use crate::cluster::{Capacity, Deployment, Failure, FailureKind, JobType, Objection, Placement, Provider, seconds};
use crate::testing::{TestCluster, east};

/// Each node has room for two allocations.
fn cluster(count: u16) -> TestCluster {
    let mut cluster = TestCluster::with_job(Provider::Nomad, count);
    let size = |memory| Capacity { cpu: 0, memory, disk: 0 };
    cluster.nodes.iter_mut().for_each(|node| node.capacity = Some(size(200)));
    cluster.allocations.iter_mut().for_each(|each| each.reserved = Some(size(100)));
    cluster.respecify(|group| (group.resources, group.placement) = (size(100), Some(Placement::default())));
    cluster
}

fn predicted(cluster: &mut TestCluster, changes: &[Change]) -> Prediction {
    let observation = cluster.pass(3).observation();
    let (own, site) = observation.site(&east()).unwrap();
    predict(&Context { now: observation.now, cluster: own, site }, changes)
}

fn rows(cluster: &mut TestCluster, changes: &[Change]) -> Vec<String> {
    predicted(cluster, changes).groups.iter().map(|each| each.cells().join(" | ")).collect()
}

fn drain(number: usize, deadline: u64) -> Change {
    Change::Drain(format!("0000000{number}-node").into(), seconds(deadline))
}

/// Version 1 becomes the job's, with a deployment that failed.
fn fail_rollout(cluster: &mut TestCluster, canaries: u64) {
    cluster.specs.push(cluster.specs[0].clone());
    cluster.respecify(|group| group.update.canaries = canaries).specs[0].version = 1;
    let job = cluster.specs[0].job.key.clone();
    let failed = Deployment {
        job,
        job_version: 1,
        status: "failed".into(),
        awaits_promotion: canaries > 0,
        ..Deployment::default()
    };
    cluster.deployments.push(failed);
}

#[test]
fn a_group_that_migrates_one_at_a_time_keeps_serving_unless_the_deadline_is_too_short() {
    let mut cluster = cluster(2);
    assert_eq!(rows(&mut cluster, &[drain(0, 3600), drain(1, 3600)]), ["shop.app | 2/2 | 1/2 | 2/2 | 0 | "]);
    let hasty = predicted(&mut cluster, &[drain(0, 5), drain(1, 5)]);
    assert_eq!(hasty.warnings(), ["This takes the last healthy instance of shop.app."]);
}

#[test]
fn a_second_drain_finds_the_room_that_the_first_leaves() {
    let mut cluster = cluster(3);
    cluster.nodes.truncate(3);
    assert!(predicted(&mut cluster, &[drain(1, 3600)]).placement.stranded.is_empty());
    let together = rows(&mut cluster, &[drain(0, 3600), drain(1, 3600)]);
    assert_eq!(together, ["shop.app | 3/3 | 1/3 | 2/3 | 0 | 1 cannot be placed"]);
    (cluster.nodes[0].draining, cluster.nodes[0].eligible) = (true, false);
    assert_eq!(rows(&mut cluster, &[drain(1, 3600)]), together);
}

#[test]
fn moving_the_only_database_takes_its_callers_down_for_a_while() {
    let mut cluster = cluster(1);
    cluster.add_job("checkout", &[1, 2], &["web"]);
    assert_eq!(
        rows(&mut cluster, &[drain(0, 3600)]),
        [
            "shop.app | 1/1 | 0/1 | 1/1 | 0 | nothing serves at the worst moment; needed by checkout",
            "checkout.app | 2/2 | 0/2 | 2/2 | 0 | needs shop"
        ]
    );
}

#[test]
fn a_move_after_a_failed_rollout_is_refused_unless_only_canaries_had_that_version() {
    for (canaries, is_refused) in [(0, true), (1, false)] {
        let mut cluster = cluster(3);
        fail_rollout(&mut cluster, canaries);
        let job = cluster.specs[0].job.key.clone();
        for change in [Change::Reschedule(job.clone(), cluster.allocations[0].id.clone()), drain(0, 3600)] {
            let prediction = predicted(&mut cluster, &[change]);
            let objection =
                is_refused.then(|| Objection::FailedVersion { job: job.clone(), version: 1, good: Some(0) });
            assert_eq!(prediction.objections(), Vec::from_iter(objection));
            assert_eq!(prediction.groups[0].most_after, if is_refused { 2 } else { 3 });
        }
    }
}

#[test]
fn a_rollout_takes_max_parallel_at_a_time_and_an_update_in_place_takes_none() {
    let mut cluster = cluster(4);
    cluster.respecify(|group| group.update.max_parallel = 3);
    let deploy = Deploy { spec: Arc::new(cluster.specs[0].clone()), version: 1, in_place: [].into() };
    assert_eq!(rows(&mut cluster, &[Change::Deploy(deploy.clone())]), ["shop.app | 4/4 | 1/4 | 4/4 | 0 → 1 | "]);
    let in_place = Deploy { in_place: [("app".into(), 0)].into(), ..deploy };
    assert_eq!(rows(&mut cluster, &[Change::Deploy(in_place)]), ["shop.app | 4/4 | 4/4 | 4/4 | 0 → 1 | "]);
}

#[test]
fn a_token_that_sees_only_some_namespaces_is_promised_no_room_and_refused_a_drain() {
    let mut cluster = cluster(2);
    cluster.visibility = Err(Failure::new(FailureKind::Denied, "some may be hidden"));
    let prediction = predicted(&mut cluster, &[drain(0, 3600)]);
    assert_eq!(prediction.objections(), [Objection::Unseen("some may be hidden".into())]);
    assert_eq!((prediction.placement.unknown.len(), prediction.groups[0].least_after), (1, 1));
    assert_eq!(predicted(&mut cluster, &[drain(4, 3600)]).objections().len(), 1, "though the node looks empty");
}

#[test]
fn maintenance_takes_instances_out_for_good_and_registering_again_may_bring_one_back() {
    let mut cluster = cluster(2);
    let each = |change: fn(Key, Text) -> Change| -> Vec<Change> {
        cluster.allocations.iter().map(|each| change(each.job.clone(), each.id.clone())).collect()
    };
    let (withdrawn, readmitted) = (each(Change::Withdraw), each(Change::Readmit));
    assert_eq!(rows(&mut cluster, &withdrawn[..1]), ["shop.app | 2/2 | 1/2 | 1/2 | 0 | "]);
    assert_eq!(predicted(&mut cluster, &withdrawn).warnings(), ["This takes the last healthy instance of shop.app."]);
    cluster.registrations.pop();
    assert_eq!(rows(&mut cluster, &readmitted), ["shop.app | 1/2 | 1/2 | 1–2/2 | 0 | "]);
}

#[test]
fn a_system_instance_that_one_drain_gets_updated_still_leaves_with_its_own_node() {
    let mut cluster = cluster(3);
    cluster.specs[0].job.kind = JobType::System;
    cluster.specs.push(cluster.specs[0].clone());
    cluster.respecify(|_| {}).specs[0].version = 1;
    let group = predicted(&mut cluster, &[drain(0, 3600), drain(1, 3600)]).groups.remove(0);
    assert_eq!((group.wanted_now - group.wanted_after, group.versions_after), (2, [1].into()));
}

#[test]
fn a_rollout_that_a_reschedule_resumes_does_not_wait_for_the_replacement() {
    let mut cluster = cluster(3);
    cluster.specs.push(cluster.specs[0].clone());
    cluster.respecify(|group| group.update.max_parallel = 1).specs[0].version = 1;
    cluster.specs[0].stable = true;
    let change = Change::Reschedule(cluster.specs[0].job.key.clone(), cluster.allocations[0].id.clone());
    assert_eq!(predicted(&mut cluster, &[change]).groups[0].worst, 1);
}

#[test]
fn a_system_group_that_only_its_job_limits_may_stay_partly_on_the_old_version() {
    for (limit, versions) in [(0, vec![1]), (1, vec![0, 1]), (3, vec![1])] {
        let mut cluster = cluster(3);
        cluster.specs[0].job.kind = JobType::System;
        cluster.respecify(|group| (group.update.max_parallel, group.update.job_max_parallel) = (0, limit));
        let deploy = Deploy { spec: Arc::new(cluster.specs[0].clone()), version: 1, in_place: [].into() };
        let group = predicted(&mut cluster, &[Change::Deploy(deploy)]).groups.remove(0);
        assert_eq!(Vec::from_iter(group.versions_after), versions);
    }
}
