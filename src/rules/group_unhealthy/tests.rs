use super::*;
use crate::model::{
    Allocation, Deployment, Health, Mute, News, Severity, Shortfall, TaskState, Text, Want, seconds,
    workload_service_id,
};
use crate::report::Status;
use crate::rules::Provider;
use crate::state::HealthCounts;
use crate::testing::Stage;

fn healthy(count: u16) -> Stage {
    let mut stage = Stage::with_job(Provider::Nomad, count);
    for number in 0..count {
        stage.task_events(number.into(), &["Started"]);
    }
    stage.pass(40);
    stage
}

fn crash(stage: &mut Stage, number: usize) {
    stage.task_events(number, &["Terminated: Exit Code: 1", "Restarting"]).task(number).state = "pending".into();
    stage.allocations[number].status = "pending".into();
}

fn start(stage: &mut Stage, number: usize) {
    let now = stage.now;
    let task = stage.task_events(number, &["Started"]).task(number);
    (task.state, task.started) = ("running".into(), Some(now));
    stage.allocations[number].status = "running".into();
}

/// Adds a pending allocation with the same name, and returns its position.
fn place_after(stage: &mut Stage, number: usize) -> usize {
    let id: Text = format!("{:08}-1111-1111-1111-111111111111", stage.allocations.len()).into();
    let task = TaskState { name: "main".into(), state: "pending".into(), ..TaskState::default() };
    let new = Allocation {
        id,
        status: "pending".into(),
        desired: "run".into(),
        created: stage.now,
        modified: stage.now,
        tasks: Some([task].into()),
        ..stage.allocations[number].clone()
    };
    stage.allocations.push(new);
    stage.allocations.len() - 1
}

fn fail(stage: &mut Stage, number: usize, event: &str) {
    let task = stage.task_events(number, &[event, "Not Restarting"]).task(number);
    (task.state, task.failed) = ("dead".into(), true);
    stage.allocations[number].status = "failed".into();
}

fn deploy(stage: &mut Stage, awaits_promotion: bool) {
    let job = stage.specs[0].job.key.clone();
    stage.deployments.push(Deployment {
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
    let mut stage = healthy(2);
    (0..2).for_each(|number| crash(&mut stage, number));
    assert_eq!(Status::of(&stage.pass(1).snapshot()), Status::Unknown);
    let finding = stage.pass(10).only(RULE.name);
    assert_eq!(finding.diagnosis.summary, "shop.app is down, with 0 of 2 healthy: Exit Code: 1");
    assert_eq!(Status::of(&stage.snapshot()), Status::Critical);
}

#[test]
fn one_crash_among_siblings_is_a_warning_only_if_it_lasts() {
    let mut stage = healthy(3);
    crash(&mut stage, 0);
    start(stage.pass(17), 0);
    assert!(stage.pass(35).open(RULE.name).is_empty() && stage.alarms().is_empty());
    crash(&mut stage, 0);
    assert_eq!(stage.pass(61).only(RULE.name).diagnosis.severity, Severity::Warning);
}

#[test]
fn an_event_of_any_type_that_fails_the_task_is_quoted() {
    let mut stage = healthy(1);
    fail(&mut stage, 0, "Failed Validation: No argument named \"argz\"");
    assert!(stage.pass(11).only(RULE.name).diagnosis.summary.ends_with("No argument named \"argz\""));
}

#[test]
fn one_finding_lasts_through_crashes_short_runs_a_reschedule_and_a_pending_start() {
    let mut stage = healthy(1);
    crash(&mut stage, 0);
    let first = stage.pass(15).only(RULE.name);
    start(&mut stage, 0);
    stage.pass(20).only(RULE.name);
    fail(&mut stage, 0, "Terminated: Exit Code: 1");
    let replacement = place_after(stage.pass(30), 0);
    stage.allocations[0].desired = "stop".into();
    let last = stage.pass(40).only(RULE.name);
    assert_eq!((&last.id, last.since, last.diagnosis.severity), (&first.id, first.since, Severity::Critical));
    assert_eq!(stage.alarms().iter().filter(|rule| **rule == RULE.name).count(), 1);

    let id = stage.allocations[replacement].id.clone();
    (stage.registrations[0].id, stage.registrations[0].allocation) =
        (workload_service_id(&id, "group-app", "web", "http"), Some(id));
    start(&mut stage, replacement);
    assert!(stage.pass(2).open(RULE.name).is_empty());
}

#[test]
fn allocations_that_find_no_place_count_as_wanted() {
    let mut stage = healthy(2);
    stage.respecify(|group| group.count = 5).evaluate("blocked").shortfalls = vec![Shortfall {
        group: "app".into(),
        count: 3,
        reasons: vec!["not enough memory on 5 nodes".into()],
        ..Shortfall::default()
    }];
    let finding = stage.pass(61).only(RULE.name);
    assert_eq!(stage.region().health(), HealthCounts { healthy: 2, unknown: 0, wanted: 5 });
    assert_eq!(finding.diagnosis.summary, "shop.app has 2 of 5 healthy: 3 not placed: not enough memory on 5 nodes");
    assert_eq!(finding.cause.unwrap().finding, stage.only("placement-blocked").id);
}

#[test]
fn a_sidecar_alone_is_not_healthy() {
    let mut stage = healthy(2);
    stage.respecify(|group| group.lifecycle_tasks = vec!["proxy".into()]);
    crash(&mut stage, 0);
    let sidecar = TaskState { name: "proxy".into(), state: "running".into(), ..TaskState::default() };
    stage.allocations[0].tasks = Some([stage.task(0).clone(), sidecar].into());
    stage.allocations[0].status = "running".into();
    assert_eq!(stage.pass(2).region().health().to_string(), "1/2");
}

#[test]
fn checks_count_unless_they_are_red_by_design() {
    let mut stage = Stage::with_job(Provider::Consul, 1);
    (stage.catalog.registrations[0].health, stage.catalog.registrations[0].failing) =
        (Health::Critical, ["is-primary-0".into()].into());
    assert!(stage.pass(13).only(RULE.name).diagnosis.summary.ends_with("web fails is-primary-0"));
    stage.respecify(|group| group.services[0].ignored_checks = vec!["is-primary-${NOMAD_ALLOC_INDEX}".into()]);
    assert_eq!(stage.pass(2).snapshot().findings.len(), 0);
}

#[test]
fn a_group_service_is_not_due_in_a_poststop_task() {
    let mut stage = Stage::with_job(Provider::Nomad, 1);
    stage.specs[0].job.kind = "batch".into();
    stage.respecify(|group| group.poststop = vec!["main".into()]).registrations.clear();
    assert_eq!(stage.pass(30).snapshot().findings.len(), 0);
}

#[test]
fn a_start_in_a_deployment_is_excused_up_to_the_healthy_deadline() {
    let mut stage = healthy(1);
    deploy(&mut stage, false);
    place_after(&mut stage, 0);
    (stage.allocations[0].desired, stage.allocations[0].status) = ("stop".into(), "complete".into());
    stage.registrations.clear();
    assert!(stage.pass(290).open(RULE.name).is_empty());
    assert_eq!(stage.pass(15).only(RULE.name).diagnosis.severity, Severity::Critical);
}

#[test]
fn a_restart_on_request_is_no_shortfall() {
    let mut stage = healthy(1);
    stage.task_events(0, &["Restart Signaled: User requested restart", "Terminated: Exit Code: 130", "Restarting"]);
    assert!(stage.pass(20).open(RULE.name).is_empty());
    assert_eq!(stage.region().health().to_string(), "0/1");
}

#[test]
fn a_crashing_canary_is_a_warning_while_the_old_version_serves() {
    let mut stage = healthy(2);
    deploy(&mut stage, true);
    let canary = place_after(&mut stage, 0);
    stage.task_events(canary, &["Started"]).allocations[canary].canary = true;
    assert!(stage.pass(5).open(RULE.name).is_empty());
    crash(&mut stage, canary);
    assert_eq!(stage.pass(61).only(RULE.name).diagnosis.summary, "version 0 of shop.app crashes: Exit Code: 1");
    assert_eq!(stage.region().health().to_string(), "2/2");
}

#[test]
fn a_lost_or_silent_node_is_the_cause() {
    let mut stage = healthy(2);
    stage.take_down(0);
    assert_eq!(stage.pass(61).only(RULE.name).cause.unwrap().finding, stage.only("node-down").id);
    let mut stage = Stage::with_job(Provider::Nomad, 2);
    stage.silent = vec![1];
    assert_eq!(stage.pass(40).only(RULE.name).cause.unwrap().finding, stage.only("node-unreachable").id);
}

#[test]
fn a_system_job_is_judged_by_the_nodes_that_it_should_cover() {
    let mut stage = Stage::with_job(Provider::Nomad, 4);
    stage.specs[0].job.kind = "system".into();
    assert_eq!(stage.pass(2).region().health().to_string(), "4/5");
    assert!(stage.pass(121).only(RULE.name).diagnosis.summary.ends_with("nothing runs on node-4"));
    stage.nodes[4].eligible = false;
    assert!(stage.pass(16).open(RULE.name).is_empty());
}

#[test]
fn checks_that_cannot_be_read_are_unknown_and_neither_raise_nor_clear() {
    let mut stage = Stage::with_job(Provider::Nomad, 1);
    stage.respecify(|group| group.services[0].has_checks = true).unhealthy = vec![0];
    stage.pass(15).only(RULE.name);
    stage.refuse = |want| matches!(want, Want::Checks(_));
    assert!(stage.pass(15).only(RULE.name).unverified_since.is_some());
    assert_eq!(stage.region().health().to_string(), "0/1, 1 unknown");
    assert_eq!(stage.gap(RULE.name).unwrap(), "the token lacks it");
}

#[test]
fn muting_the_cause_mutes_the_shortfall_until_that_gets_worse() {
    let mut stage = healthy(2);
    stage.registrations.remove(0);
    let finding = stage.pass(12).only("service-missing").id;
    stage.tell(News::Mutes(vec![Mute {
        finding,
        until: stage.now + seconds(600),
        reason: "known".into(),
        by: "me".into(),
    }]));
    assert_eq!(Status::of(&stage.pass(1).snapshot()), Status::Ok);
    stage.task_events(1, &["Restart Signaled: User requested restart"]);
    assert_eq!(stage.pass(1).only(RULE.name).diagnosis.severity, Severity::Critical);
}
