//! `check-failing`

use crate::diagnosis::rules::prelude::*;
use crate::diagnosis::services::registrations::{instances, subject};

pub static RULE: Rule = Rule {
    id: RuleId::new("check-failing"),
    meaning: "A health check of a registered instance is critical.",
    why: "The task runs, but does not answer as its check expects. Consul takes such an instance out of its answers; \
              Nomad's own registry keeps handing it out.",
    advice: "Read the check's output in the allocation's detail, and the task's log.",
    quiet: "Instances that are starting or stopping, maintenance mode, checks with on_update = \"ignore\", and \
            allocations on a node that is down. Nomad's own checks are read from each client, and again at five a second.",
    grace: seconds(45),
    providers: BOTH,
    needs: &[Source::Jobs, Source::Allocations, Source::Services],
    check: Check::Service(check),
    investigates: Investigates::Tasks,
    breaks: &[Edge::Registers],
    ..Rule::DEFAULTS
};

const STARTING: Duration = seconds(60);
/// How often an allocation's checks are read again, as far as the rate limits allow.
const READ_EVERY: Duration = seconds(10);

/// The names of the entry's checks that fail.
fn failing(cx: &Context, entry: &Registration, owner: Option<&Allocation>, verdict: &mut Verdict) -> Vec<Text> {
    if cx.is_consul() {
        let agent = (entry.failing.is_empty() && entry.allocation.is_none()).then(|| "its node's agent".into());
        let services =
            cx.cluster.owner(cx.site, entry).and_then(|(region, each)| ExpectedServices::of(cx.cluster, region, each));
        let declared = services.as_ref().and_then(|services| services.of_entry(entry)).map(|each| each.declared);
        let counted = entry.failing.iter().filter(|name| declared.is_none_or(|declared| !declared.ignores_check(name)));
        return counted.cloned().chain(agent).filter(|_| entry.health == Health::Critical).collect();
    }
    let Some(allocation) = owner.filter(|each| cx.site.workload.has_nomad_checks(&each.job)) else { return Vec::new() };
    let query = Query::Checks(allocation.id.clone());
    let Some((read, results)) = cx.site.checks.get(&allocation.id) else {
        verdict.unknown_about(&allocation.id, cx.site.why_unread(&query));
        verdict.queries.push((Priority::OtherChecks, query));
        return Vec::new();
    };
    let is_own = |result: &&CheckResult| match ExpectedServices::of(cx.cluster, cx.site, allocation) {
        Some(services) => services.is_check_of(entry, result),
        None => result.service == entry.service.name,
    };
    let own = results.iter().filter(|each| each.health == Health::Critical).filter(is_own);
    let names: Vec<Text> = own.map(|each| each.name.clone()).collect();
    let priority = if names.is_empty() { Priority::CheckSweep } else { Priority::Files };
    verdict.query_at(*read + READ_EVERY, cx.now, priority, query);
    names
}

/// A group's services register before any task starts, and a prestart task or a sidecar makes it "running".
fn is_starting(region: &Site, allocation: &Allocation) -> bool {
    let is_poststop = |task: &TaskState| {
        region.workload.group_of(allocation).is_some_and(|group| group.poststop.contains(&task.name))
    };
    let mut tasks = allocation.tasks().iter();
    tasks.any(|task| task.state == TaskStatus::Pending && task.started.is_none() && !is_poststop(task))
}
fn check(cx: &Context, service: &Key, verdict: &mut Verdict) {
    let all = instances(cx, service, verdict);
    let mut unhealthy = Vec::new();
    for entry in all.clone().filter(|entry| !cx.is_consul() || entry.health == Health::Critical) {
        if parent_of(cx, entry).is_some_and(|parent| parent.health == Health::Critical) {
            verdict.ask_again_at(cx.now + READ_EVERY);
            continue;
        }
        let owner = cx.cluster.owner(cx.site, entry);
        // Until its job is read, a check that fails cannot be told from one that is red by design.
        if cx.is_consul() && owner.is_some() && owners_services(cx, entry, verdict).is_none() {
            continue;
        }
        let names = failing(cx, entry, owner.map(|(_, each)| &**each).filter(|each| each.is_live()), verdict);
        let is_up = |(region, each): (&Site, &Arc<Allocation>)| {
            each.is_live()
                && !is_starting(region, each)
                && region.workload.nodes.get(&each.node).is_none_or(|node| node.is_ready())
        };
        if names.is_empty() {
            continue;
        }
        // A task's start does not count as a change to its service.
        verdict.ask_again_at(cx.now + READ_EVERY);
        if owner.is_none_or(is_up) {
            unhealthy.push((entry, owner, names));
        }
    }
    let (total, left) = (
        all.clone().count(),
        all.filter(|entry| entry.health != Health::Maintenance).count().saturating_sub(unhealthy.len()),
    );
    for (entry, owner, names) in unhealthy {
        let mut signal = Signal {
            subject: subject(cx, entry),
            severity: if left == 0 { Severity::Critical } else { Severity::Warning },
            summary: format!(
                "check {} of {} at {} fails",
                listed(names.iter().map(|name| format!("\"{name}\"")), 2),
                service.name,
                entry.endpoint()
            ),
            problem: format!(
                "check {} fails at {}",
                listed(names.iter().map(|name| format!("\"{name}\"")), 2),
                entry.endpoint()
            ),
            evidence: vec![format!("{} is critical: {}", entry.id, listed(&names, 8))],
            impact: format!("{left} of {total} instances of {service} are healthy."),
            next: "Read the check's output, and the instance's log.".into(),
            command: format!("{} -service={}", cx.command("watch -type=checks", None), quoted(&service.name)),
            related: vec![ObjectRef::Service(service.clone())],
            ..Signal::default()
        };
        let mut links: Vec<Link> = link_to_consul_node(cx, entry).into_iter().collect();
        let (mut second_reads, mut extra_grace) = (Vec::new(), Duration::ZERO);
        if let Some((region, allocation)) = owner {
            signal.command = allocation_command(region, "alloc status", allocation);
            links.push(Context { site: region, ..*cx }.link(Edge::Runs, ObjectRef::job(&allocation.job)));
            second_reads.extend((!cx.is_consul()).then(|| (region.id.clone(), Query::Checks(allocation.id.clone()))));
            let started =
                allocation.tasks().iter().filter_map(|task| task.started).max().unwrap_or(allocation.modified);
            if cx.now.since(started) < STARTING * 2 {
                extra_grace = STARTING;
            }
        }
        verdict.flag(Signal { extra_grace, second_reads, links, may_be_a_start: owner.is_some(), ..signal });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;
    use crate::testing::TestCluster;

    #[test]
    fn consuls_critical_check_fires_but_maintenance_and_start_up_do_not() {
        let mut cluster = TestCluster::with_job(Provider::Consul, 3);
        for (entry, health) in
            cluster.catalog.registrations.iter_mut().zip([Health::Critical, Health::Maintenance, Health::Critical])
        {
            (entry.health, entry.failing) = (health, ["alive".into()].into());
        }
        cluster.task(2).state = "pending".into();
        let confirmed = cluster.pass(60).confirmed(RULE.id);
        assert_eq!(
            confirmed.iter().map(|each| &each.signal.summary).collect::<Vec<_>>(),
            ["check \"alive\" of web at 10.0.1.0:20000 fails"]
        );
    }

    #[test]
    fn nomads_own_check_is_read_from_the_client_and_clears() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
        cluster.respecify(|group| group.services[0].has_checks = true).pass(5).unhealthy = vec![1];
        assert_eq!(cluster.pass(80).only(RULE.id).signal.impact, "1 of 2 instances of web are healthy.");
        cluster.unhealthy.clear();
        assert!(cluster.pass(20).open(RULE.id).is_empty());
        cluster.refuse = |query| matches!(query, Query::Checks(_));
        assert!(cluster.pass(35).unchecked(RULE.id).is_some());
    }

    #[test]
    fn a_consul_finding_names_its_job_under_the_released_id_and_keeps_to_the_chosen_namespace() {
        let failing = |is_ours: bool| {
            let mut cluster = TestCluster::with_job(Provider::Consul, 2);
            let entry = &mut cluster.catalog.registrations[1];
            (entry.health, entry.failing) = (Health::Critical, ["alive".into()].into());
            cluster.namespace = Some("default".into());
            cluster.allocations.truncate(1 + usize::from(is_ours));
            cluster.pass(50).open(RULE.id)
        };
        assert!(failing(false).is_empty());
        let found = failing(true).remove(0);
        assert_eq!(found.signal.full_names().job_key(), Some(Key::new("default", "shop")));
        assert_eq!(found.id, "0c110caa");
    }
}
