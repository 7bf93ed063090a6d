//! `service-missing`

use crate::diagnosis::rules::prelude::*;
use crate::diagnosis::services::registrations::GRACE;
use crate::diagnosis::services::registrations::services;

pub static RULE: Rule = Rule {
    id: RuleId::new("service-missing"),
    meaning: "A running allocation declares a service that its provider does not list.",
    why: "Nomad writes to its own registry once and never checks again, so a registration that is lost, as in a \
          restart on Nomad 1.3 or 1.4, stays lost. In Consul it means that the client cannot reach its agent.",
    advice: "Make the allocation register again. Scaling the group to its present count does so without a restart; \
             restarting the whole allocation does too, but restarting one task does not. For Consul, repair the agent \
             on that node.",
    quiet: "Allocations that are starting, stopping or restarting, tasks that have ended or not yet begun, nodes that \
            are down, and names that the client expands. The grace period is 35 s longer for Consul. If all of a \
            group's own services are gone, as in a restart, it is longer by the group's shutdown_delay and, with \
            several tasks, by their kill_timeout, up to a minute; for the rest of a longer delay the finding is info.",
    grace: GRACE,
    needs: &[Source::Nodes, Source::Jobs, Source::Allocations, Source::Services],
    check: Check::Job(check),
    investigates: Investigates::Agents,
    repairs: &[Remedy::Reregister, Remedy::RestartAllocation, Remedy::Reschedule],
    breaks: &[Edge::Registers],
    ..Rule::DEFAULTS
};

const LONGEST_SILENT_WAIT: Duration = seconds(60);

fn check(cx: &Context, job: &Key, verdict: &mut Verdict) {
    let workload = &cx.site.workload;
    if workload.deregistered.contains_key(job) {
        return verdict.unknown(cx.site.why_unread(&Query::JobAllocations(job.clone())));
    }
    // A healthy allocation has all its registrations.
    let may_lack_one = |allocation: &Allocation| {
        allocation.is_live()
            && !cx.site.was_counted_healthy(allocation)
            && services(cx, cx.site, allocation).ok().is_none_or(|services| {
                services.expectations.iter().any(|each| {
                    !services.is_registered(each.declared)
                        && (allocation.tasks.is_none() || services.is_due(each.declared))
                })
            })
    };
    if !workload.of_job(job).any(|each| may_lack_one(each)) {
        return;
    }
    let mut all_services = Vec::new();
    for allocation in workload.of_job(job).filter(|allocation| allocation.is_live()) {
        match services(cx, cx.site, allocation) {
            _ if workload.nodes.get(&allocation.node).is_some_and(|node| !node.is_ready()) => {}
            Ok(services) => all_services.push(services),
            Err(why) => verdict.unknown_about(&allocation.id, why),
        }
    }
    for services in &all_services {
        let mut seen = HashSet::new();
        for expectation in &services.expectations {
            let declared = expectation.declared;
            if services.is_registered(declared)
                || services.lacks_parent(declared)
                || (services.allocation.tasks.is_some() && !services.is_due(declared))
                || !seen.insert(services.expected_id(declared))
            {
                continue;
            }
            match cx.cluster.registry_for(cx.site, services.allocation, declared, cx.now) {
                Ok(_) if services.allocation.tasks.is_none() => verdict.await_tasks(cx.site, services.allocation),
                Ok(registry) => {
                    let mut signal = missing(cx, services, declared, &all_services, registry);
                    let left_at = last_change(registry, services.allocation, declared);
                    allow_for_restart(cx, &mut signal, restart_delay(services, declared), left_at, verdict);
                    verdict.flag(signal);
                }
                Err(why) => verdict.unknown_about(&services.allocation.id, why.reason(cx.site)),
            }
        }
    }
}

/// When this console saw the allocation's entry leave.
fn last_change(registry: &Site, allocation: &Allocation, declared: &DeclaredService) -> Option<Time> {
    let namespace = if declared.provider == Provider::Consul { "" } else { &allocation.job.namespace };
    let mut changes = registry.registry.pool(&Key::new(namespace, &declared.name))?.changes.iter();
    changes.rfind(|(_, entry)| entry.allocation.as_ref() == Some(&allocation.id)).map(|(at, _)| *at)
}

/// A restart takes all of a group's own services away at once, and has no event until the group's delay is over.
/// When one task's end stops the others, the client reports nothing until the main tasks and then the sidecars are dead.
fn restart_delay(services: &ExpectedServices, declared: &DeclaredService) -> Duration {
    let group = services.group;
    let has_other = services.expectations.iter().any(|each| each.declared.task.is_none() && each.found.is_some());
    match () {
        () if has_other => Duration::ZERO,
        () if group.has_several_tasks() => {
            let rounds = if group.lifecycle_tasks.is_empty() { 1 } else { 2 };
            group.shutdown_delay.saturating_add(group.stopping_time.saturating_mul(rounds))
        }
        () if declared.task.is_some() => Duration::ZERO,
        () => group.shutdown_delay,
    }
}

/// A long delay is not waited out in silence. While it is known to be running, the finding is only info.
fn allow_for_restart(cx: &Context, signal: &mut Signal, delay: Duration, left_at: Option<Time>, verdict: &mut Verdict) {
    signal.extra_grace += delay.min(LONGEST_SILENT_WAIT);
    if delay > LONGEST_SILENT_WAIT {
        signal.evidence.push(format!(
            "a restart or a stop looks the same for up to {}, by the group's shutdown_delay and kill_timeout",
            brief(delay)
        ));
        if let Some(ends) = left_at.map(|at| at + delay + signal.extra_grace).filter(|ends| cx.now < *ends) {
            signal.severity = Severity::Info;
            verdict.ask_again_at(ends);
        }
    }
}

fn missing(
    cx: &Context,
    services: &ExpectedServices,
    declared: &DeclaredService,
    siblings: &[ExpectedServices],
    registry: &Site,
) -> Signal {
    let allocation = services.allocation;
    let alike = siblings.iter().filter(|sibling| sibling.group.name == services.group.name).flat_map(|sibling| {
        sibling.expectations.iter().filter(|each| each.declared == declared && sibling.is_due(declared))
    });
    let (expected, registered) = (alike.clone().count(), alike.filter(|each| each.found.is_some()).count());
    let in_consul = declared.provider == Provider::Consul;
    let service = Key::new(if in_consul { "" } else { &allocation.job.namespace }, &declared.name);
    let service_id = services.expected_id(declared);
    let mut evidence = vec![
        format!(
            "{} ({}) runs on {}, but {} does not list it",
            allocation.name,
            allocation.id.short(),
            allocation.node_name,
            declared.provider
        ),
        format!("expected {service_id}"),
    ];
    let restarted = allocation.tasks().iter().filter(|task| task.restarts > 0).filter_map(|task| task.started).max();
    evidence.extend(restarted.map(|at| format!("it last restarted at {}Z", at.clock_seen_from(cx.now))));
    let is_last = registered == 0 && registry.registry.instances(&service).is_empty();
    let (next, command) = if in_consul {
        let next = format!("Check the Consul agent on {}; Nomad registers again within 30 s.", allocation.node_name);
        (next, cx.command("node status -verbose", Some(&allocation.node)))
    } else {
        (
            "Make it register again: X or `nomadscope resync` does so with no restart, and this command with one."
                .into(),
            allocation_command(cx.site, "alloc restart", allocation),
        )
    };
    let mut second_reads = vec![(cx.site.id.clone(), Query::JobAllocations(allocation.job.clone()))];
    second_reads.extend((!in_consul).then(|| (cx.site.id.clone(), Query::Service(service.clone()))));
    let signal = Signal {
        subject: missing_subject(services, declared),
        severity: if is_last { Severity::Critical } else { Severity::Warning },
        summary: format!(
            "{} has {registered} of {expected} registrations; {} is absent",
            declared.name,
            allocation.id.short()
        ),
        evidence,
        impact: if is_last {
            format!("Nothing can find {}.", declared.name)
        } else {
            format!("This allocation of {} takes no traffic.", allocation.job)
        },
        next,
        command,
        related: if in_consul { Vec::new() } else { vec![ObjectRef::Service(service)] },
        ..Signal::default()
    };
    let node = cx.site.workload.nodes.get(&allocation.node).filter(|_| in_consul);
    let links = node.and_then(|node| link_to_consul_agent(cx, node)).into_iter().collect();
    let started = allocation.tasks().iter().filter_map(|task| task.started).max().unwrap_or(allocation.modified);
    Signal {
        extra_grace: sync_time(declared),
        second_reads,
        links,
        may_be_a_start: cx.now.since(started) < seconds(30),
        ..signal
    }
}

#[cfg(test)]
mod tests {
    use crate::cluster::{Failure, FailureKind, Provider, Severity, TaskEvent, seconds};
    use crate::testing::TestCluster;

    fn one_lost(provider: Provider) -> TestCluster {
        let mut cluster = TestCluster::with_job(provider, 3);
        cluster.entries(provider).remove(1);
        cluster
    }

    #[test]
    fn one_of_three_is_a_warning_after_the_grace() {
        let mut cluster = one_lost(Provider::Nomad);
        assert!(cluster.pass(8).confirmed("service-missing").is_empty());
        let found = cluster.pass(5).only("service-missing");
        assert_eq!(found.signal.summary, "web has 2 of 3 registrations; 00000001 is absent");
        assert_eq!(found.signal.severity, Severity::Warning);
    }

    #[test]
    fn task_states_are_asked_for_only_where_something_is_absent() {
        for (mut cluster, asks) in
            [(TestCluster::with_job(Provider::Nomad, 3), false), (one_lost(Provider::Nomad), true)]
        {
            cluster.ignore = |query| matches!(query, crate::cluster::Query::JobAllocations(_));
            for allocation in &mut cluster.allocations {
                allocation.tasks = None;
            }
            assert!(cluster.pass(20).open("service-missing").is_empty());
            assert_eq!((cluster.unchecked("service-missing").is_some(), cluster.observation().synced), (asks, !asks));
        }
    }

    #[test]
    fn the_last_one_is_critical() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        cluster.registrations.clear();
        assert_eq!(cluster.pass(15).only("service-missing").signal.severity, Severity::Critical);
    }

    #[test]
    fn consul_gets_time_for_nomads_own_repair() {
        let mut cluster = one_lost(Provider::Consul);
        assert!(cluster.pass(43).confirmed("service-missing").is_empty());
        cluster.pass(5).only("service-missing");
    }

    #[test]
    fn the_shutdown_delay_is_waited_out() {
        let mut cluster = one_lost(Provider::Nomad);
        cluster.specs[0].groups[0].shutdown_delay = seconds(60);
        assert!(cluster.pass(68).confirmed("service-missing").is_empty());
        cluster.pass(5).only("service-missing");
    }

    #[test]
    fn tasks_that_are_being_killed_after_their_leader_are_waited_out() {
        let mut cluster = one_lost(Provider::Nomad);
        let group = &mut cluster.specs[0].groups[0];
        (group.drivers, group.stopping_time) = (vec!["exec".into(), "exec".into()], seconds(30));
        assert!(cluster.pass(38).confirmed("service-missing").is_empty());
        cluster.pass(5).only("service-missing");
    }

    #[test]
    fn a_long_shutdown_delay_hides_nothing_and_raises_no_alarm_until_it_is_over() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 3);
        cluster.specs[0].groups[0].shutdown_delay = seconds(300);
        cluster.pass(5).registrations.remove(1);
        assert_eq!(cluster.pass(75).only("service-missing").signal.severity, Severity::Info);
        assert_eq!(cluster.pass(290).only("service-missing").signal.severity, Severity::Warning);
    }

    #[test]
    fn healthy_absences_stay_quiet() {
        let traps: [fn(&mut TestCluster); 7] = [
            |cluster| cluster.allocations[1].status = "pending".into(),
            |cluster| cluster.allocations[1].desired = "stop".into(),
            |cluster| cluster.task(1).state = "pending".into(),
            |cluster| cluster.task(1).state = "dead".into(),
            |cluster| {
                cluster.task(1).events = [TaskEvent { kind: "Restart Signaled".into(), ..TaskEvent::default() }].into();
            },
            |cluster| cluster.nodes[1].status = "disconnected".into(),
            |cluster| {
                let mut old = cluster.specs[0].clone();
                (old.version, old.job.spec_index) = (7, 7);
                old.groups[0].services.clear();
                cluster.specs.push(old);
                cluster.allocations[1].job_version = Some(7);
            },
        ];
        for (number, trap) in traps.into_iter().enumerate() {
            let mut cluster = one_lost(Provider::Nomad);
            trap(&mut cluster);
            assert!(cluster.pass(20).open("service-missing").is_empty(), "trap {number}");
            assert!(cluster.unchecked("service-missing").is_none(), "trap {number}");
        }
    }

    #[test]
    fn a_name_that_the_client_expands_is_matched() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
        let declared = &mut cluster.specs[0].groups[0].services[0];
        (declared.name, declared.pattern) = ("w${attr.x}".into(), "w${attr.x}".into());
        assert!(cluster.pass(20).open("service-missing").is_empty());
    }

    #[test]
    fn a_filtered_or_foreign_consul_proves_nothing() {
        let mut filtered = one_lost(Provider::Consul);
        filtered.visibility = Err(Failure::new(FailureKind::Denied, "hidden"));
        let mut foreign = one_lost(Provider::Consul);
        foreign.catalog.nodes.clear();
        for mut cluster in [filtered, foreign] {
            assert!(cluster.pass(60).open("service-missing").is_empty());
            assert!(cluster.unchecked("service-missing").is_some());
        }
    }

    /// Two allocations, each with the entry of a Connect proxy behind its own.
    fn meshed() -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Consul, 2);
        cluster.respecify(|group| group.services.push(group.services[0].sidecar()));
        for mut entry in cluster.catalog.registrations.clone() {
            (entry.id, entry.service.name) = (format!("{}-sidecar-proxy", entry.id).into(), "web-sidecar-proxy".into());
            entry.port += 100;
            cluster.catalog.registrations.push(entry);
        }
        cluster
    }

    #[test]
    fn a_lost_sidecar_is_noticed_and_never_doubles_its_parents_finding() {
        assert!(meshed().pass(60).observation().incidents.is_empty());
        let mut cluster = meshed();
        let lost = cluster.catalog.registrations.remove(2);
        assert_eq!(cluster.pass(60).only("service-missing").signal.names.service_id, Some(lost.id));
        cluster.catalog.registrations.remove(0);
        assert_eq!(cluster.pass(60).only("service-missing").signal.names.service.unwrap(), "web");

        let mut cluster = meshed();
        for (position, check) in [(0, "alive"), (2, "Connect Sidecar Listening")] {
            let entry = &mut cluster.catalog.registrations[position];
            (entry.health, entry.failing) = (crate::cluster::Health::Critical, [check.into()].into());
        }
        assert_eq!(cluster.pass(120).only("check-failing").signal.names.service.unwrap(), "web");
        cluster.allocations[0].status = "complete".into();
        assert_eq!(cluster.pass(60).only("service-orphan").signal.names.service.unwrap(), "web");
    }

    #[test]
    fn absence_from_one_consul_namespace_proves_nothing() {
        let mut cluster = TestCluster::with_job(Provider::Consul, 2);
        cluster.namespace = Some("team".into());
        cluster.catalog.registrations.clear();
        assert!(cluster.pass(60).alarms().is_empty());
        assert!(cluster.unchecked("service-missing").unwrap().contains("another Consul namespace"));
    }
}
