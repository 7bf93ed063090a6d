use super::*;
use crate::client::input::Event;
use crate::cluster::{
    Allocation, Deployment, Health, HealthCounts, Mute, Provider, Query, Severity, Shortfall, TaskState, Text, seconds,
    workload_service_id,
};
use crate::report::Status;
use crate::testing::TestCluster;

fn healthy(count: u16) -> TestCluster {
    let mut cluster = TestCluster::with_job(Provider::Nomad, count);
    for number in 0..count {
        cluster.task_events(number.into(), &["Started"]);
    }
    cluster.pass(40);
    cluster
}

fn crash(cluster: &mut TestCluster, number: usize) {
    cluster.task_events(number, &["Terminated: Exit Code: 1", "Restarting"]).task(number).state = "pending".into();
    cluster.allocations[number].status = "pending".into();
}

fn start(cluster: &mut TestCluster, number: usize) {
    let now = cluster.now;
    let task = cluster.task_events(number, &["Started"]).task(number);
    (task.state, task.started) = ("running".into(), Some(now));
    cluster.allocations[number].status = "running".into();
}

/// Adds a pending allocation with the same name, and returns its position.
fn place_after(cluster: &mut TestCluster, number: usize) -> usize {
    let id: Text = format!("{:08}-1111-1111-1111-111111111111", cluster.allocations.len()).into();
    let task = TaskState { name: "main".into(), state: "pending".into(), ..TaskState::default() };
    let new = Allocation {
        id,
        status: "pending".into(),
        desired: "run".into(),
        created: cluster.now,
        modified: cluster.now,
        tasks: Some([task].into()),
        ..cluster.allocations[number].clone()
    };
    cluster.allocations.push(new);
    cluster.allocations.len() - 1
}

fn fail(cluster: &mut TestCluster, number: usize, event: &str) {
    let task = cluster.task_events(number, &[event, "Not Restarting"]).task(number);
    (task.state, task.failed) = ("dead".into(), true);
    cluster.allocations[number].status = "failed".into();
}

fn deploy(cluster: &mut TestCluster, awaits_promotion: bool) {
    let job = cluster.specs[0].job.key.clone();
    cluster.deployments.push(Deployment {
        id: "d".into(),
        job,
        status: "running".into(),
        awaits_promotion,
        placed: 1,
        ..Deployment::default()
    });
}

#[test]
fn a_group_whose_instances_all_crash_is_never_ok_and_critical_after_ten_seconds() {
    let mut cluster = healthy(2);
    (0..2).for_each(|number| crash(&mut cluster, number));
    assert_eq!(Status::of(&cluster.pass(1).observation()), Status::Unknown);
    let finding = cluster.pass(10).only(RULE.id);
    assert_eq!(finding.signal.summary, "shop.app is down, with 0 of 2 healthy: Exit Code: 1");
    assert_eq!(Status::of(&cluster.observation()), Status::Critical);
}

#[test]
fn one_crash_among_siblings_is_a_warning_only_if_it_lasts() {
    let mut cluster = healthy(3);
    crash(&mut cluster, 0);
    start(cluster.pass(17), 0);
    assert!(cluster.pass(35).open(RULE.id).is_empty() && cluster.alarms().is_empty());
    crash(&mut cluster, 0);
    assert_eq!(cluster.pass(61).only(RULE.id).signal.severity, Severity::Warning);
}

#[test]
fn an_event_of_any_type_that_fails_the_task_is_quoted() {
    let mut cluster = healthy(1);
    fail(&mut cluster, 0, "Failed Validation: No argument named \"argz\"");
    assert!(cluster.pass(11).only(RULE.id).signal.summary.ends_with("No argument named \"argz\""));
}

#[test]
fn one_finding_lasts_through_crashes_short_runs_a_reschedule_and_a_pending_start() {
    let mut cluster = healthy(1);
    crash(&mut cluster, 0);
    let first = cluster.pass(15).only(RULE.id);
    start(&mut cluster, 0);
    cluster.pass(20).only(RULE.id);
    fail(&mut cluster, 0, "Terminated: Exit Code: 1");
    let replacement = place_after(cluster.pass(30), 0);
    cluster.allocations[0].desired = "stop".into();
    let last = cluster.pass(40).only(RULE.id);
    assert_eq!((&last.id, last.since, last.signal.severity), (&first.id, first.since, Severity::Critical));
    assert_eq!(cluster.alarms().iter().filter(|rule| **rule == RULE.id).count(), 1);

    let id = cluster.allocations[replacement].id.clone();
    (cluster.registrations[0].id, cluster.registrations[0].allocation) =
        (workload_service_id(&id, "group-app", "web", "http"), Some(id));
    start(&mut cluster, replacement);
    assert!(cluster.pass(2).open(RULE.id).is_empty());
}

#[test]
fn allocations_that_find_no_place_count_as_wanted() {
    let mut cluster = healthy(2);
    cluster.respecify(|group| group.count = 5).evaluate("blocked").shortfalls = vec![Shortfall {
        group: "app".into(),
        count: 3,
        reasons: vec!["not enough memory on 5 nodes".into()],
        ..Shortfall::default()
    }];
    let finding = cluster.pass(61).only(RULE.id);
    assert_eq!(cluster.region().health(), HealthCounts { healthy: 2, unknown: 0, wanted: 5 });
    assert_eq!(finding.signal.summary, "shop.app has 2 of 5 healthy: 3 not placed: not enough memory on 5 nodes");
    assert_eq!(finding.caused_by().cloned().unwrap(), cluster.only("placement-blocked").id);
}

#[test]
fn a_sidecar_alone_is_not_healthy() {
    let mut cluster = healthy(2);
    cluster.respecify(|group| group.lifecycle_tasks = vec!["proxy".into()]);
    crash(&mut cluster, 0);
    let sidecar = TaskState { name: "proxy".into(), state: "running".into(), ..TaskState::default() };
    cluster.allocations[0].tasks = Some([cluster.task(0).clone(), sidecar].into());
    cluster.allocations[0].status = "running".into();
    assert_eq!(cluster.pass(2).region().health().to_string(), "1/2");
}

#[test]
fn checks_count_unless_they_are_red_by_design() {
    let mut cluster = TestCluster::with_job(Provider::Consul, 1);
    (cluster.catalog.registrations[0].health, cluster.catalog.registrations[0].failing) =
        (Health::Critical, ["is-primary-0".into()].into());
    assert!(cluster.pass(13).only(RULE.id).signal.summary.ends_with("check \"is-primary-0\" of web fails"));
    cluster.respecify(|group| group.services[0].ignored_checks = vec!["is-primary-${NOMAD_ALLOC_INDEX}".into()]);
    assert_eq!(cluster.pass(2).observation().all_findings().count(), 0);
}

#[test]
fn a_group_service_is_not_due_in_a_poststop_task() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
    cluster.specs[0].job.kind = "batch".into();
    cluster.respecify(|group| group.poststop = vec!["main".into()]).registrations.clear();
    assert_eq!(cluster.pass(30).observation().all_findings().count(), 0);
}

#[test]
fn a_start_in_a_deployment_is_excused_up_to_the_healthy_deadline() {
    let mut cluster = healthy(1);
    deploy(&mut cluster, false);
    place_after(&mut cluster, 0);
    (cluster.allocations[0].desired, cluster.allocations[0].status) = ("stop".into(), "complete".into());
    cluster.registrations.clear();
    assert!(cluster.pass(290).open(RULE.id).is_empty());
    assert_eq!(cluster.pass(15).only(RULE.id).signal.severity, Severity::Critical);
}

#[test]
fn a_restart_on_request_is_no_shortfall() {
    let mut cluster = healthy(1);
    cluster.task_events(0, &["Restart Signaled: User requested restart", "Terminated: Exit Code: 130", "Restarting"]);
    assert!(cluster.pass(20).open(RULE.id).is_empty());
    assert_eq!(cluster.region().health().to_string(), "0/1");
}

#[test]
fn a_crashing_canary_is_a_warning_while_the_old_version_serves() {
    let mut cluster = healthy(2);
    deploy(&mut cluster, true);
    let canary = place_after(&mut cluster, 0);
    cluster.task_events(canary, &["Started"]).allocations[canary].canary = true;
    assert!(cluster.pass(5).open(RULE.id).is_empty());
    crash(&mut cluster, canary);
    assert_eq!(cluster.pass(61).only(RULE.id).signal.summary, "version 0 of shop.app crashes: Exit Code: 1");
    assert_eq!(cluster.region().health().to_string(), "2/2");
}

#[test]
fn a_lost_or_silent_node_is_the_cause() {
    let mut cluster = healthy(2);
    cluster.take_down(0);
    assert_eq!(cluster.pass(61).only(RULE.id).caused_by().cloned().unwrap(), cluster.only("node-down").id);
    let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
    cluster.silent = vec![1];
    assert_eq!(cluster.pass(40).only(RULE.id).caused_by().cloned().unwrap(), cluster.only("node-unreachable").id);
}

#[test]
fn a_system_job_is_judged_by_the_nodes_that_it_should_cover() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 4);
    cluster.specs[0].job.kind = "system".into();
    assert_eq!(cluster.pass(2).region().health().to_string(), "4/5");
    assert!(cluster.pass(121).only(RULE.id).signal.summary.ends_with("it is missing on node-4"));
    cluster.nodes[4].eligible = false;
    assert!(cluster.pass(16).open(RULE.id).is_empty());
}

#[test]
fn checks_that_cannot_be_read_are_unknown_and_neither_raise_nor_clear() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
    cluster.respecify(|group| group.services[0].has_checks = true).unhealthy = vec![0];
    cluster.pass(15).only(RULE.id);
    cluster.refuse = |query| matches!(query, Query::Checks(_));
    assert!(cluster.pass(15).only(RULE.id).unverified_since.is_some());
    assert_eq!(cluster.region().health().to_string(), "0/1, 1 unknown");
    assert_eq!(cluster.unchecked(RULE.id).unwrap(), "the health of shop is not known: the token lacks it");
}

#[test]
fn muting_the_cause_mutes_the_shortfall_until_that_gets_worse() {
    let mut cluster = healthy(2);
    cluster.registrations.remove(0);
    let finding = cluster.pass(12).only("service-missing").id;
    cluster.tell(Event::Mutes(vec![Mute {
        finding,
        until: cluster.now + seconds(600),
        reason: "known".into(),
        by: "me".into(),
    }]));
    assert_eq!(Status::of(&cluster.pass(1).observation()), Status::Ok);
    cluster.task_events(1, &["Restart Signaled: User requested restart"]);
    assert_eq!(cluster.pass(1).only(RULE.id).signal.severity, Severity::Critical);
}

#[test]
fn a_first_start_is_unknown_and_says_what_it_waits_for_and_a_batch_job_is_not_left_waiting_for_ever() {
    for kind in ["service", "batch"] {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        cluster.specs[0].job.kind = kind.into();
        cluster.respecify(|group| group.lifecycle_tasks = vec!["migrate".into()]);
        let task =
            |name: &str, state: &str| TaskState { name: name.into(), state: state.into(), ..TaskState::default() };
        cluster.allocations[0].tasks = Some([task("migrate", "running"), task("main", "pending")].into());
        cluster.allocations[0].created = cluster.now;
        assert_eq!(
            crate::report::text::status(&cluster.pass(15).observation()).lines().next().unwrap(),
            "UNKNOWN: east: nothing of shop serves yet: shop.app[0] waits for its prestart task migrate to end"
        );
        assert!(cluster.alarms().is_empty());
        let stuck = cluster.pass(780).only("alloc-stuck-pending").signal.summary;
        assert!(stuck.ends_with("its prestart task migrate does not end"), "{stuck}");
    }
}

#[test]
fn checks_that_are_unread_or_unreadable_are_never_ok() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
    cluster.respecify(|group| group.services[0].has_checks = true);
    cluster.ignore = |query| matches!(query, Query::Checks(id) if id.starts_with("00000001"));
    assert!(cluster.pass(10).observation().has_blind_spot(BlindSpot::BeingRead));
    cluster.refuse = cluster.ignore;
    cluster.ignore = |_| false;
    let observation = cluster.pass(2).observation();
    assert!(observation.has_blind_spot(BlindSpot::Unreadable) && Status::of(&observation) == Status::Unknown);
    cluster.refuse = |_| false;
    assert_eq!(Status::of(&cluster.pass(2).observation()), Status::Ok);
}

#[test]
fn past_a_few_thousand_one_instance_speaks_for_its_group_and_the_first_line_says_so() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 3010);
    cluster.respecify(|group| group.services[0].has_checks = true);
    cluster.ignore = |query| matches!(query, Query::Checks(id) if id.starts_with("0000300"));
    let text = crate::report::text::status(&cluster.pass(8).observation());
    let first = text.lines().next().unwrap();
    assert!(first.starts_with("OK: ") && first.ends_with("; 3000 of 3010 instances were checked"), "{first}");
}

#[test]
fn a_canary_that_nomad_calls_unhealthy_degrades_its_job_and_names_the_version() {
    let mut cluster = healthy(2);
    deploy(&mut cluster, true);
    let canary = place_after(&mut cluster, 0);
    cluster.allocations[canary].canary = true;
    start(&mut cluster, canary);
    assert!(cluster.pass(20).open(RULE.id).is_empty());
    cluster.allocations[canary].deployment_healthy = Some(false);
    assert!(cluster.pass(2).only(RULE.id).signal.summary.starts_with("version 0 of shop.app is unhealthy"));
    assert_eq!(cluster.why("shop").health, crate::diagnosis::why::TargetHealth::Degraded);
}

#[test]
fn a_sidecar_that_waits_to_restart_makes_its_allocation_unhealthy() {
    let mut cluster = healthy(1);
    cluster.respecify(|group| (group.lifecycle_tasks, group.sidecars) = (vec!["proxy".into()], vec!["proxy".into()]));
    let main = cluster.task(0).clone();
    cluster.allocations[0].tasks = Some([TaskState { name: "proxy".into(), ..main.clone() }, main].into());
    cluster.crash(0, "Exit Code: 1").task(0).state = "pending".into();
    assert_eq!(cluster.pass(12).only(RULE.id).signal.severity, Severity::Critical);
}

#[test]
fn a_task_that_its_schedule_has_paused_is_no_outage_until_it_should_run() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
    cluster.pass(5).task_events(0, &["Started", "Pausing: Pausing due to schedule", "Killing", "Terminated", "Killed"]);
    (cluster.task(0).state, cluster.allocations[0].status) = ("pending".into(), "pending".into());
    cluster.registrations.clear();
    assert!(cluster.pass(900).observation().incidents.is_empty());
    cluster.task_events(0, &["Pausing", "Killed", "Running: Running due to schedule"]);
    assert!(cluster.pass(900).alarms().iter().any(|rule| *rule == "group-unhealthy"));
}
