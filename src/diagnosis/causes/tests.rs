use crate::client::input::Event;
use crate::client::resources::Reply;
use crate::cluster::{
    Capacity, Changes, Confidence, ConfigurationFile, Deployment, Driver, FieldChange, Key, Provider, Query,
    RepairAction, Shortfall, Spec, TaskEvent, seconds,
};
use crate::diagnosis::why::TargetHealth;
use crate::report;
use crate::testing::{TestCluster, east};

const REFUSED: &str = "error: connection refused";

/// `front` needs `api`, which needs `db`. Returns the allocation of each, which all run on nodes of their own.
fn three_tiers() -> (TestCluster, [usize; 3]) {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 5);
    let allocations = [("front", 0, &["api"][..]), ("api", 1, &["db"]), ("db", 2, &[])];
    let allocations = allocations.map(|(name, node, needs)| cluster.add_job(name, &[node], needs));
    cluster.pass(2);
    (cluster, allocations)
}

#[test]
fn causes_run_down_the_dependencies_and_impact_runs_up() {
    let (mut cluster, [front, api, db]) = three_tiers();
    cluster
        .fail(db, "PANIC: corrupt journal\nshutting down")
        .pass(2)
        .fail(api, REFUSED)
        .pass(2)
        .fail(front, REFUSED)
        .pass(20);
    let answer = cluster.why("front");
    assert_eq!(
        (answer.health, cluster.chain("front")),
        (TargetHealth::Down, ["front", "api", "db"].map(String::from).into())
    );
    assert!(answer.chain.has_cause && answer.chain.steps[2].1.summary.ends_with("stderr: PANIC: corrupt journal"));
    assert_eq!(cluster.why("db").affects.iter().map(|each| &*each.name).collect::<Vec<_>>(), ["api", "front"]);
    assert_eq!(cluster.observation().incidents.len(), 1);
    assert!(cluster.why("shop").health == TargetHealth::Healthy && cluster.chain("shop").is_empty());
    insta::assert_snapshot!(report::why::text(&answer, &cluster.observation()));
}

#[test]
fn a_dependency_that_serves_or_failed_later_is_no_cause() {
    let (mut cluster, [_, api, db]) = three_tiers();
    cluster.fail(api, "error: bad config").pass(20);
    assert!(cluster.why("api").chain.ruled_out.contains(&"api: the service db: it has 1 healthy instance".into()));
    cluster.fail(db, "PANIC: corrupt").pass(20);
    assert_eq!(cluster.chain("api"), ["api"]);
    assert_eq!(cluster.observation().incidents.len(), 2);
}

#[test]
fn checks_that_have_yet_to_notice_an_outage_rule_nothing_out() {
    for failing_in_api in [0, 1] {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 5);
        let front = cluster.add_job("front", &[0], &["api"]);
        let api = cluster.add_job("api", &[1, 2], &["db"]);
        let db = cluster.add_job("db", &[3], &[]);
        cluster.specs[1..3].iter_mut().for_each(|spec| spec.groups[0].services[0].has_checks = true);
        cluster.unhealthy = [front, api][..=failing_in_api].into();
        let chain = cluster.fail(db, "PANIC: corrupt").pass(8).why("front").chain;
        assert!(!chain.ruled_out.iter().any(|line| line.contains("the service api")), "{:?}", chain.ruled_out);
        if failing_in_api == 0 {
            let is_in_doubt = chain.missing.iter().any(|line| line.ends_with("db, which has only just gone down"));
            assert!(is_in_doubt && !chain.has_cause, "{:?}", chain.missing);
            cluster.unhealthy.push(api);
            cluster.pass(4);
        }
        assert_eq!(cluster.chain("front"), ["front", "api", "db"]);
        assert!(cluster.why("front").chain.steps[1..].iter().all(|(_, step)| step.likely));
        // An instance that still passes by now does without it.
        assert_eq!(cluster.pass(40).chain("front"), ["front"]);
    }
}

#[test]
fn a_check_that_has_not_run_since_the_symptom_began_is_awaited() {
    for turns_red in [false, true] {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 5);
        let web = cluster.add_job("front", &[0], &["db"]);
        let db = cluster.add_job("db", &[1], &[]);
        for service in cluster.specs[1..].iter_mut().map(|spec| &mut spec.groups[0].services[0]) {
            (service.has_checks, service.check_period) = (true, crate::cluster::seconds(10));
        }
        cluster.unhealthy = vec![web];
        let awaits = |cluster: &TestCluster| cluster.observation().all_findings().any(|each| each.awaits_checks());
        assert!(awaits(cluster.pass(4)));
        cluster.unhealthy.extend(turns_red.then_some(db));
        assert!(!awaits(cluster.pass(if turns_red { 4 } else { 10 })));
        assert_eq!(cluster.chain("front"), ["front", "db"][..=usize::from(turns_red)]);
    }
}

#[test]
fn checks_are_also_awaited_behind_a_job_that_was_just_stopped() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 5);
    let front = cluster.add_job("front", &[0], &["api"]);
    // Only the first of its instances comes to fail its check.
    let api = cluster.add_job("api", &[1, 2], &["db"]);
    let db = cluster.add_job("db", &[3], &[]);
    cluster.specs[1..3].iter_mut().for_each(|spec| spec.groups[0].services[0].has_checks = true);
    let spec = cluster.specs.last_mut().unwrap();
    (spec.job.stopped, spec.job.status, spec.job.spec_index, spec.version) = (true, "dead".into(), 9, 1);
    let (now, ended) = (cluster.now, &mut cluster.allocations[db]);
    (ended.status, ended.desired, ended.modified) = ("complete".into(), "stop".into(), now);
    cluster.registrations.pop();
    cluster.unhealthy = vec![front];
    let awaits = |cluster: &TestCluster| cluster.observation().all_findings().any(|each| each.awaits_checks());
    assert!(awaits(cluster.pass(8)) && !cluster.why("front").chain.has_cause);
    cluster.unhealthy.push(api);
    assert!(!awaits(cluster.pass(4)));
    assert_eq!(cluster.chain("front"), ["front", "api", "db"]);
}

#[test]
fn the_words_of_an_error_neither_clear_nor_blame_a_dependency() {
    for error in ["fatal: licence expired", "fatal: licence expired for this host", "error: pool exhausted"] {
        for (seconds_between, chain) in [(5, &["api", "db"][..]), (900, &["api"])] {
            let mut cluster = TestCluster::with_job(Provider::Nomad, 5);
            let api = cluster.add_job("api", &[0], &["db", "shop"]);
            let db = cluster.add_job("db", &[1], &[]);
            cluster.pass(2).fail(db, "PANIC: corrupt").pass(seconds_between).fail(api, error).pass(20);
            assert_eq!(cluster.chain("api"), chain, "{error}");
            let candidates = cluster.why("api").chain.candidates;
            let of_db = candidates.iter().find(|candidate| candidate.subject.name == "db").unwrap();
            assert_eq!(of_db.confidence, if chain.len() == 2 { Confidence::Likely } else { Confidence::Possible });
        }
    }
}

#[test]
fn an_address_in_an_error_leads_to_a_job_that_no_specification_names() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
    let payouts = cluster.add_job("payouts", &[1], &[]);
    cluster.pass(2).fail(payouts, "error: dial tcp 10.0.1.0:20000: no luck").pass(20);
    let candidates = cluster.why("payouts").chain.candidates;
    assert_eq!((&*candidates[1].subject.name, candidates[1].confidence), ("shop", Confidence::Possible));
    assert_eq!(candidates[1].speaks_against, ["it has 1 healthy instance"]);

    let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
    let payouts = cluster.add_job("payouts", &[1], &[]);
    cluster.pass(2).fail(0, "PANIC").pass(2).fail(payouts, "error: dial tcp 10.0.1.0:20000: no luck").pass(20);
    assert_eq!(cluster.chain("payouts"), ["payouts", "shop"]);
    assert_eq!(
        cluster.why("payouts").chain.candidates[0].speaks_for.last().unwrap().rsplit(", the").next().unwrap(),
        " error names its address, 10.0.1.0:20000"
    );
}

#[test]
fn one_instance_is_put_down_to_its_node_only_for_an_error_that_a_machine_can_cause() {
    for (error, chain) in
        [("error: address already in use", &["shop", "node-0"][..]), ("error: shard 3 is corrupt", &["shop"])]
    {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 3);
        assert_eq!(cluster.fail(0, error).pass(5).chain("shop"), chain);
    }
}

#[test]
fn a_key_that_changed_just_before_the_first_crash_is_the_cause() {
    for (rendered_ago, steps) in [(2, 2), (1800, 1)] {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        let file = ConfigurationFile {
            change_mode: "restart".into(),
            splay: seconds(5),
            task: "main".into(),
            path: "main/local/conf".into(),
            inputs: vec![crate::cluster::TemplateInput::Key("a".into())],
        };
        cluster.allocations[0].deployment_healthy = Some(true);
        let key = (cluster.allocations[0].id.clone(), file.path.clone());
        cluster.respecify(|group| group.configuration = vec![file]).pass(2).fail(0, "fatal: invalid configuration");
        cluster.reply(Reply::FileTime(key, Ok(Some(cluster.now - seconds(rendered_ago)))));
        assert_eq!(cluster.pass(5).chain("shop"), ["shop", "a change to the Consul key a"][..steps]);
    }
}

/// The first allocation of `shop` has been stopped, and its replacement cannot be placed.
fn displace(cluster: &mut TestCluster, desired: &str, description: String) {
    let allocation = &mut cluster.allocations[0];
    (allocation.status, allocation.desired, allocation.desired_description) =
        ("complete".into(), desired.into(), description.into());
    cluster.registrations.remove(0);
    let reasons = vec!["not enough memory on 1 node".into()];
    cluster.evaluate("blocked").shortfalls =
        vec![Shortfall { group: "app".into(), count: 1, reasons, for_lack_of_room: true }];
}

#[test]
fn the_job_that_preempted_it_is_the_cause_and_an_evicted_batch_job_has_not_succeeded() {
    for (kind, health) in [("service", TargetHealth::Down), ("batch", TargetHealth::Degraded)] {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        let other = cluster.add_job("scanner", &[0], &[]);
        cluster.specs[0].job.kind = kind.into();
        let description = format!("Preempted by alloc ID {}", cluster.allocations[other].id);
        displace(&mut cluster, "evict", description);
        assert_eq!(
            (cluster.pass(20).why("shop").health, cluster.chain("shop")),
            (health, vec!["shop".into(), "scanner".into()])
        );
    }
}

#[test]
fn the_only_node_that_is_large_enough_is_named_when_it_is_out_of_service() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
    for (number, node) in cluster.nodes.iter_mut().enumerate() {
        (node.capacity, node.eligible) =
            (Some(Capacity { cpu: 100, memory: if number == 0 { 2000 } else { 500 }, disk: 0 }), number != 0);
    }
    displace(cluster.respecify(|group| group.resources.memory = 1000), "stop", String::new());
    assert_eq!(cluster.pass(20).chain("shop"), ["shop", "node-0"]);
}

#[test]
fn a_stopped_dependency_is_named_with_the_way_back() {
    let (mut cluster, [_, api, db]) = three_tiers();
    let spec = cluster.specs.last_mut().unwrap();
    (spec.job.stopped, spec.job.status, spec.job.spec_index, spec.version) = (true, "dead".into(), 9, 1);
    (cluster.allocations[db].status, cluster.allocations[db].desired) = ("complete".into(), "stop".into());
    cluster.registrations.pop();
    let answer = cluster.pass(2).fail(api, REFUSED).pass(20).why("api");
    assert_eq!(cluster.chain("api"), ["api", "db"]);
    assert_eq!(
        answer.chain.advice.unwrap().command,
        "nomadscope act start --cluster=prod --region=east --namespace=default db"
    );
}

#[test]
fn a_cycle_ends_at_the_job_that_crashed_first_and_says_so() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 5);
    let (a, b) = (cluster.add_job("a", &[0], &["b"]), cluster.add_job("b", &[1], &["a"]));
    cluster.pass(2).fail(b, REFUSED).pass(1).fail(a, REFUSED).pass(20);
    assert_eq!((cluster.chain("a"), cluster.chain("b")), (vec!["a".into(), "b".into()], vec!["b".into()]));
    assert!(cluster.why("b").chain.steps[0].1.evidence.iter().any(|line| line.contains("needs it in turn")));
}

#[test]
fn a_mute_of_the_cause_does_not_hide_another_job() {
    let (mut cluster, [_, api, db]) = three_tiers();
    cluster.fail(db, "PANIC").pass(2).fail(api, REFUSED).pass(20);
    let finding = cluster.why("db").chain.findings[0].id.clone();
    let mute =
        crate::cluster::Mute { finding, until: cluster.now + seconds(600), reason: "known".into(), by: "me".into() };
    cluster.tell(Event::Mutes(vec![mute]));
    assert_eq!(cluster.pass(2).only("group-unhealthy").signal.names.job.unwrap(), "api");
    assert_eq!(cluster.why("db").health, TargetHealth::Down);
}

/// Version 1 of `shop`, which its first allocation runs.
fn deploy(cluster: &mut TestCluster, field: &str, became_healthy: bool) {
    cluster.specs[0].stable = true;
    let changes = Changes { fields: vec![FieldChange { field: field.into(), how: "changed".into() }], total: 1 };
    let mut spec = Spec { version: 1, stable: false, changes: Some(changes), ..cluster.specs[0].clone() };
    (spec.job.spec_index, spec.job.submitted) = (5, cluster.now);
    cluster.specs.insert(0, spec);
    let allocation = &mut cluster.allocations[0];
    (allocation.job_version, allocation.created) = (Some(1), cluster.now);
    allocation.deployment_healthy = became_healthy.then_some(true);
}

#[test]
fn a_version_that_never_worked_is_the_cause_and_its_fields_are_on_the_timeline() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 3);
    deploy(cluster.pass(2), "app.main.Env.MODE", false);
    let answer = cluster.pass(1).fail(0, "error: unknown mode").pass(5).why("shop");
    assert_eq!(
        (answer.health, cluster.chain("shop")),
        (TargetHealth::Degraded, vec!["shop".into(), "version 1".into()])
    );
    assert_eq!(
        answer.chain.steps[1].1.evidence,
        ["version 1 changed app.main.Env.MODE", "the job is healthy on version 0"]
    );
    assert!(answer.chain.advice.unwrap().command.ends_with("shop 0"));
    assert!(cluster.observation().timeline.newest_first().any(|(entry, _)| entry.text.contains("Env.MODE")));
}

#[test]
fn an_earlier_crash_of_the_version_that_serves_excuses_nothing() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 3);
    cluster.allocations[1].deployment_healthy = Some(true);
    cluster.crash(1, "Exit Code: 2").task_events(1, &["Started"]).pass(20);
    deploy(&mut cluster, "app.main.Env.MODE", false);
    assert_eq!(cluster.pass(1).fail(0, "error: unknown mode").pass(5).chain("shop"), ["shop", "version 1"]);
}

#[test]
fn a_fix_that_is_healthy_as_a_canary_is_to_be_promoted() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
    cluster.pass(2).fail(1, "error: unknown mode").pass(70);
    deploy(&mut cluster, "app.main.Env.MODE", true);
    cluster.allocations[0].canary = true;
    let job = cluster.specs[0].job.key.clone();
    let deployment = Deployment {
        id: "d".into(),
        job: job.clone(),
        job_version: 1,
        status: "running".into(),
        ..Deployment::default()
    };
    cluster.deployments = vec![Deployment {
        desired: 2,
        placed: 1,
        healthy: 1,
        awaits_promotion: true,
        canaries_healthy: true,
        ..deployment
    }];
    let incident = cluster.pass(5).observation().incidents.remove(0);
    assert_eq!(incident.repair().map(|repair| repair.action), Some(RepairAction::Promote(job)));
}

#[test]
fn a_version_that_was_healthy_first_or_only_changed_the_count_is_ruled_out() {
    for (field, became_healthy) in [("app.main.Env.MODE", true), ("app.Count", false)] {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 3);
        deploy(cluster.pass(2), field, became_healthy);
        let chain = cluster.pass(40).fail(0, "error: disk quota").pass(5).why("shop").chain;
        assert_eq!(cluster.chain("shop"), ["shop"]);
        assert!(chain.ruled_out.iter().any(|line| line.contains("version 1")), "{:?}", chain.ruled_out);
        assert!(!chain.advice.unwrap().next.contains("revert"));
    }
}

#[test]
fn what_the_failing_nodes_share_is_the_cause_only_if_that_is_more_than_chance() {
    for (failing, chain) in [(2, &["shop"][..]), (4, &["shop", "Nomad 1.9.0"])] {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 2 * failing + 1);
        let spare = cluster.nodes[0].clone();
        cluster.nodes.resize(9, spare);
        for (number, allocation) in cluster.allocations.iter_mut().enumerate() {
            let node = &mut cluster.nodes[number];
            (node.id, node.name) = (format!("{number:08}-node").into(), format!("node-{number}").into());
            (allocation.node, allocation.node_name) = (node.id.clone(), node.name.clone());
        }
        cluster.nodes.truncate(cluster.allocations.len());
        for number in 0..failing.into() {
            cluster.nodes[number].version = "1.9.0".into();
            cluster.fail(number, "error: bad flag");
        }
        assert_eq!(cluster.pass(5).chain("shop"), chain);
        assert!(cluster.why("shop").chain.candidates.iter().any(|candidate| candidate.subject.name == "Nomad 1.9.0"));
    }
}

#[test]
fn with_no_error_in_the_log_the_cause_is_not_found() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
    let answer = cluster.fail(0, "serving").pass(5).why("shop");
    assert!(!answer.chain.has_cause && report::why::text(&answer, &cluster.observation()).contains("cause not found"));
}

#[test]
fn an_old_error_does_not_explain_a_kill() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
    cluster.logs.insert(0, "error: slow client");
    cluster.crash(0, "Exit Code: 137, Signal: 9").task(0).state = "pending".into();
    let chain = cluster.pass(5).why("shop").chain;
    assert!(!chain.has_cause && !chain.steps[0].1.summary.contains("slow client"));
}

#[test]
fn a_log_that_may_not_be_read_is_said_to_be_missing() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
    cluster.refuse = |query| matches!(query, Query::LogEnd(..));
    assert!(cluster.fail(0, "error: x").pass(5).why("shop").chain.missing[0].contains("not allowed to read logs"));

    let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
    cluster.engine.read_no_quotes();
    assert!(cluster.fail(0, "error: x").pass(5).why("shop").chain.missing[0].contains("quote_output is off"));
    assert!(!cluster.answered.iter().any(|query| matches!(query, Query::LogEnd(..))));
}

#[test]
fn a_storm_costs_a_bounded_number_of_reads_and_the_job_that_is_asked_about_is_read() {
    let is_evidence = |query: &&Query| matches!(query, Query::LogEnd(..) | Query::HostStats(_));
    let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
    let firsts: Vec<usize> = (0..40).map(|number| cluster.add_job(&format!("job-{number}"), &[0, 1, 2], &[])).collect();
    cluster.pass(2);
    assert_eq!(cluster.answered.iter().filter(is_evidence).count(), 0);
    for _ in 0..4 {
        for allocation in firsts[0]..cluster.allocations.len() {
            cluster.fail(allocation, "error: out of luck");
        }
        cluster.pass(10);
    }
    assert_eq!(cluster.answered.iter().filter(is_evidence).count(), super::SUBJECTS_READ);
    assert!(cluster.why("job-9").chain.missing[0].contains("so many jobs"));
    cluster.tell(Event::AskedAbout(crate::cluster::Interest::in_jobs(vec![(east(), Key::new("default", "job-9"))])));
    assert!(cluster.pass(1).why("job-9").chain.has_cause);
}

#[test]
fn logs_that_cannot_be_read_are_not_tried_again_for_each_allocation_that_crashes() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
    let first = cluster.add_job("api", &[0, 1, 2, 0, 1, 2], &[]);
    cluster.pass(2).refuse = |query| matches!(query, Query::LogEnd(..));
    for allocation in (first..first + 6).rev() {
        cluster.fail(allocation, "error: out of luck").pass(2);
    }
    let tried: std::collections::BTreeSet<_> =
        cluster.answered.iter().filter(|query| matches!(query, Query::LogEnd(..))).collect();
    assert_eq!(tried.len(), 2, "{tried:?}");
}

#[test]
fn in_a_large_regions_storm_warnings_leave_the_rate_for_evidence_to_outages() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
    let node = |number: usize| crate::cluster::Node { id: number.to_string().into(), ..cluster.nodes[0].clone() };
    cluster.nodes = (0..201).map(node).collect();
    let degraded: Vec<usize> = (0..15).map(|number| cluster.add_job(&format!("job-{number}"), &[0, 1], &[])).collect();
    let down = cluster.add_job("db", &[2], &[]);
    cluster.pass(10).ignore = |query| matches!(query, Query::LogEnd(..));
    for allocation in degraded.into_iter().chain([down]) {
        cluster.fail(allocation, "error: out of luck");
    }
    let pending = cluster.pass(90).engine.pending_queries()[&east()].clone();
    let logs = pending.iter().filter(|(_, query)| matches!(query, Query::LogEnd(..)));
    let priorities: Vec<_> = logs.map(|(priority, _)| *priority).collect();
    assert_eq!(priorities[..2], [crate::cluster::Priority::Evidence, crate::cluster::Priority::Background]);
}

#[test]
fn a_variable_outside_the_jobs_own_path_may_be_denied() {
    for (path, is_foreign) in [("nomad/jobs/shop/app", false), ("nomad/jobs/shopping", true), ("team/keys", true)] {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        cluster.allocations[0].status = "pending".into();
        let message = format!("Missing: nomad.var.block({path}@default.east)").into();
        let event = TaskEvent { at: cluster.now, kind: "Template".into(), message, ..TaskEvent::default() };
        (cluster.task(0).state, cluster.task(0).events) = ("pending".into(), [event].into());
        let said = report::why::text(&cluster.pass(90).why("shop"), &cluster.observation());
        assert_eq!(said.contains(&format!("{path} may exist and be denied")), is_foreign, "{said}");
    }
}

#[test]
fn a_task_that_never_started_is_not_said_to_have_a_log() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
    cluster.allocations[0].status = "pending".into();
    cluster.task_events(0, &["Driver Failure", "Restarting", "Driver Failure", "Restarting"]);
    let task = cluster.task(0);
    (task.state, task.started, task.restarts) = ("pending".into(), None, 2);
    let advice = cluster.pass(20).why("shop").chain.advice.unwrap();
    assert!(advice.next.contains("has no log") && advice.command.contains("alloc status"), "{advice:?}");
}

#[test]
fn a_filter_is_not_named_alone_when_others_rule_out_nodes_too() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
    displace(&mut cluster, "stop", String::new());
    let shortfall = &mut cluster.evaluations[0].shortfalls[0];
    shortfall.reasons = vec!["the constraint x rules out 1 node".into(), "no healthy driver on 2 nodes".into()];
    shortfall.for_lack_of_room = false;
    let summary = cluster.pass(70).only("placement-blocked").signal.summary;
    assert!(summary.contains("the constraint x") && summary.contains("no healthy driver"), "{summary}");
}

#[test]
fn an_unhealthy_driver_is_the_cause_only_of_an_error_that_names_it() {
    for (event, chain) in [
        ("Driver Failure: Cannot connect to the Docker daemon", &["shop", "node-0"][..]),
        ("Setup Failure: bad artifact", &["shop"]),
    ] {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        cluster.respecify(|group| group.drivers = vec!["docker".into()]);
        let driver = Driver { name: "docker".into(), has_worked: true, ..Driver::default() };
        (cluster.nodes[0].drivers, cluster.allocations[0].status) = ([driver].into(), "pending".into());
        cluster.task_events(0, &[event, "Restarting", event, "Restarting"]).task(0).state = "pending".into();
        assert_eq!(cluster.pass(70).chain("shop"), chain);
    }
}

#[test]
fn a_region_with_a_job_that_is_down_is_not_healthy() {
    let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
    assert_eq!(cluster.pass(5).why("east").health, TargetHealth::Healthy);
    assert_eq!(cluster.fail(0, "error: x").pass(30).why("east").health, TargetHealth::Degraded);
    assert_eq!(cluster.chain("east"), ["east", "shop"]);
}
