//! Whether a service that the group needs, or Vault, is what fails it.
//!
//! A link needs a mechanism and an order in time: the service has no healthy instance, the symptom is one that a
//! missing service can bring about, and the group was not failing before.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

use super::failing_group::FailingGroup;
use super::inquiry::Inquiry;
use super::spreading;
use crate::cluster::{
    Advice, AllocationHealth, ChainStep, Finding, Group, Health, JobType, Key, ObjectRef, Provider, Query,
    RepairAction, Site, Source, Spec, TaskEventType, Time, UnhealthyReason, counted, seconds,
};
use crate::diagnosis::context::Context;
use crate::diagnosis::jobs::dependencies::{ServiceGraph, ServiceId, needed_by};
use crate::diagnosis::jobs::failures::{FailureMode, TaskFailure};
use crate::diagnosis::jobs::runs::reported_as;
use crate::diagnosis::rules::{service_down, vault_unavailable};

/// A service may stop answering a moment before its task ends, and two nodes' clocks differ.
const SLACK: Duration = seconds(3);
/// Words with which a program, or its check, says that it cannot reach another.
const CONNECTION_WORDS: [&str; 29] = [
    "refused",
    "connect",
    "upstream",
    "backend",
    "dependenc",
    "database",
    "endpoint",
    "server",
    "host",
    "socket",
    "dial",
    "timeout",
    "timed out",
    "deadline",
    "resolv",
    "lookup",
    "reach",
    "unavailable",
    "not ready",
    "unhealthy",
    "gateway",
    "broken pipe",
    "reset by",
    "eof",
    "missing:",
    "500",
    "502",
    "503",
    "504",
];

enum Availability<'a> {
    Serving(usize),
    Unknown(String),
    /// A group provides it, and none of its instances is healthy.
    Down(&'a Spec, &'a Group),
    /// Nomad does not run it, and all its instances fail their checks in this datacenter.
    Failing(&'a Site),
    /// With the job that would provide it, if that is stopped or scaled to zero.
    Absent(Option<&'a Spec>),
}

fn availability<'a>(
    cx: &Context<'a>,
    suspect: &FailingGroup,
    graph: &ServiceGraph<'a>,
    service: &ServiceId,
) -> Availability<'a> {
    let (provider, key) = service;
    let (idle, running): (Vec<_>, Vec<_>) = graph.providers(service).iter().copied().partition(|(spec, group)| {
        group.count == 0 || cx.site.workload.jobs.get(&spec.job.key).is_none_or(|job| !job.is_long_running())
    });
    let (mut serving, mut unknown, mut counted) = (0, None, BTreeSet::new());
    for (spec, group) in &running {
        let health = cx.cluster.counted_group_health(cx.site, spec, group, cx.now);
        for (allocation, health) in health.allocations.iter().chain(&health.canaries) {
            counted.insert(&allocation.id);
            match health {
                AllocationHealth::Unknown(why) => unknown = Some(why.reason(cx.site)),
                AllocationHealth::Healthy => serving += 1,
                // Another service of the same group is what ails it.
                AllocationHealth::Unhealthy(UnhealthyReason::CheckFailing(entry, ..)) if entry.service != *key => {
                    serving += 1
                }
                AllocationHealth::Unhealthy(UnhealthyReason::NotRegistered(declared)) if declared.name != key.name => {
                    serving += 1;
                }
                AllocationHealth::Unhealthy(_) => {}
            }
        }
    }
    let registry = match provider {
        Provider::Nomad => Some(cx.site),
        Provider::Consul => cx.cluster.datacenter_of(cx.site, suspect.leading.allocation),
    };
    let registry = registry.filter(|site| {
        site.require_current(&[Source::Services], cx.now).is_ok()
            && site.registry.pool(key).is_none_or(|pool| !pool.unread)
    });
    let entries = registry.map_or(&[][..], |site| site.registry.instances(key));
    let others = entries.iter().filter(|entry| entry.allocation.as_ref().is_none_or(|id| !counted.contains(id)));
    serving += others.filter(|entry| entry.health < Health::Critical).count();
    match (unknown, running.first(), registry) {
        _ if serving > 0 => Availability::Serving(serving),
        (Some(why), ..) => Availability::Unknown(why),
        (_, Some((spec, group)), _) => Availability::Down(spec, group),
        (.., Some(site)) if !entries.is_empty() => Availability::Failing(site),
        (.., Some(site)) if *provider == Provider::Nomad || site.visibility.is_ok() => {
            Availability::Absent(idle.first().map(|(spec, _)| *spec))
        }
        _ => Availability::Unknown(format!("its entries in {provider} cannot be read")),
    }
}

pub fn investigate<'a>(inquiry: &mut Inquiry<'a>, suspect: &FailingGroup<'a>, graph: &OnceCell<ServiceGraph<'a>>) {
    let cx = inquiry.cx;
    let vault = inquiry.open(vault_unavailable::RULE.id, &ObjectRef::Site);
    if let Some(vault) =
        vault.filter(|each| each.signal.related.contains(&ObjectRef::Job(reported_as(&cx, &suspect.job))))
    {
        return inquiry.link(vault, false);
    }
    let mut needed: Vec<ServiceId> = suspect.group.iter().flat_map(|group| needed_by(&suspect.job, group)).collect();
    if needed.is_empty() {
        return inquiry.rule_out("a dependency: the job names no other service".into());
    }
    let said = inquiry.what_it_says(suspect);
    let is_named = |(_, key): &ServiceId| {
        said.split(|c: char| !(c.is_alphanumeric() || c == '-')).any(|word| word.eq_ignore_ascii_case(&key.name))
    };
    let may_be_their_doing = match suspect.leading.mode {
        FailureMode::Check(..) => true,
        FailureMode::Crash(_, event)
            if matches!(event.kind, TaskEventType::Terminated | TaskEventType::RestartSignaled) =>
        {
            !event.out_of_memory
        }
        FailureMode::Crash(..) => suspect.leading.message().starts_with("Template"),
        FailureMode::Waiting(event) => {
            suspect.leading.allocation.is_running() || event.is_some_and(|event| event.kind == TaskEventType::Template)
        }
    };
    if !may_be_their_doing {
        return;
    }
    let graph = || graph.get_or_init(|| ServiceGraph::of(cx.site));
    let fails_check = matches!(suspect.leading.mode, FailureMode::Check(..));
    let others_are_well =
        !suspect.well.is_empty() && !needed.iter().any(is_named) && suspect.well.iter().all(|each| each.is_wanted());
    needed.retain(|each| !others_are_well || (fails_check && spreading::origin(inquiry, graph(), each).is_some()));
    if needed.is_empty() {
        return inquiry.rule_out("a dependency: other instances need the same services, and are healthy".into());
    }
    let sounds_like_it = CONNECTION_WORDS.iter().any(|word| said.contains(word));
    let has_own_reason = !inquiry.quotes.is_empty() && !sounds_like_it;
    needed.sort_by_key(|service| Reverse(is_named(service)));
    let graph = graph();
    for service in &needed {
        let name = &service.1.name;
        let likely = others_are_well || !(is_named(service) || (needed.len() == 1 && sounds_like_it));
        match availability(&cx, suspect, graph, service) {
            Availability::Serving(count) => {
                let may_follow = fails_check && !inquiry.has_cause() && (!has_own_reason || is_named(service));
                if !(may_follow && spreading::reaches(inquiry, suspect, graph, service)) {
                    inquiry.rule_out(format!("the service {name}: it has {}", counted(count, "healthy instance")));
                }
            }
            Availability::Unknown(why) => {
                inquiry.found.missing.push(format!("the health of the service {name}: {why}"));
            }
            _ if inquiry.has_cause() => {
                inquiry.found.evidence.push(format!("it also needs {name}, which has no healthy instance"));
            }
            // An empty list of instances can break a rendered file in any words, so only a failing service is excused.
            Availability::Down(..) | Availability::Failing(_) if has_own_reason && !is_named(service) => {
                inquiry.rule_out(format!(
                    "the service {name}: it is down too, but this job's error is about something else"
                ));
            }
            Availability::Down(spec, group) => down(inquiry, suspect, graph, service, (spec, group), likely),
            Availability::Failing(site) => {
                let finding = inquiry.open_in(site, service_down::RULE.id, &ObjectRef::Service(service.1.clone()));
                blame(inquiry, name, finding, likely);
            }
            // A proxy's template may list many services, of which some have had no instance for months.
            Availability::Absent(None) if needed.len() > 1 && likely => {
                inquiry.found.evidence.push(format!("it looks up {name}, which has no instance"));
            }
            Availability::Absent(job) => absent(inquiry, suspect, service, job, likely),
        }
    }
}

fn blame(inquiry: &mut Inquiry, service: &str, cause: Option<&Finding>, likely: bool) {
    inquiry.found.evidence.push(format!("it needs {service}, which has no healthy instance"));
    let Some(cause) = cause else { return };
    inquiry.link(cause, likely);
    inquiry.start_with(service, cause);
}

fn down<'a>(
    inquiry: &mut Inquiry<'a>,
    suspect: &FailingGroup<'a>,
    graph: &ServiceGraph<'a>,
    service: &ServiceId,
    (spec, group): (&'a Spec, &'a Group),
    mut likely: bool,
) {
    let (cx, name, job) = (inquiry.cx, &service.1.name, &spec.job.key);
    let finding = inquiry.shortfall(spec, group);
    let other = FailingGroup::of(&cx, job, &group.name, finding.map_or(cx.now, |finding| finding.since));
    let began_after = other.iter().flat_map(|other| &other.failures).map(TaskFailure::began_after).min();
    // One that never ran well was absent before its first allocation, too.
    let has_run_well =
        other.iter().flat_map(|other| &other.allocations).any(|each| each.deployment_healthy == Some(true));
    if has_run_well && began_after.is_some_and(|after| suspect.began_by + SLACK < after) {
        return inquiry.rule_out(format!("the service {name}: it is down too, but this job was failing before it"));
    }
    if let Some(other) = other.filter(|_| *job != suspect.job && needs_in_turn(&cx, graph, (spec, group), &suspect.job))
    {
        inquiry
            .found
            .evidence
            .push(format!("it needs {name}, and {job} needs it in turn: perhaps neither can start without the other"));
        inquiry.found.missing.push(format!("which failed first: {} and {job} depend on each other", suspect.job));
        if suspicion(suspect) < suspicion(&other) {
            return;
        }
        likely = true;
    }
    blame(inquiry, name, finding, likely);
}

/// Within a cycle, the job that comes first in this order is taken for the cause of the others.
fn suspicion<'a>(suspect: &'a FailingGroup) -> (bool, Option<Time>, &'a Key) {
    let has_exited = suspect.leading.event().is_some_and(|event| event.kind == TaskEventType::Terminated);
    (!has_exited, suspect.failures.iter().filter_map(TaskFailure::began_by).min(), &suspect.job)
}

/// Whether `start` needs `job`, directly or through other jobs that are short of healthy instances.
fn needs_in_turn<'a>(cx: &Context, graph: &ServiceGraph<'a>, start: (&'a Spec, &'a Group), job: &Key) -> bool {
    let (mut unvisited, mut seen) = (vec![start], BTreeSet::new());
    while let Some((spec, group)) = unvisited.pop() {
        for (next, its_group) in needed_by(&spec.job.key, group).flat_map(|service| graph.providers(&service).to_vec())
        {
            if next.job.key == *job {
                return true;
            }
            let is_short = cx.site.job_health.get(&next.job.key).is_some_and(|counts| counts.is_short());
            if is_short && seen.insert((&next.job.key, &its_group.name)) {
                unvisited.push((next, its_group));
            }
        }
    }
    false
}

/// Services of that name that the lookup does not see: in another namespace, registry, region or datacenter.
fn namesakes(cx: &Context, (_, service): &ServiceId) -> Vec<String> {
    let all = cx.cluster.sites.values().flat_map(|site| site.registry.services().map(move |key| (site, key)));
    let found = all.filter(|(site, key)| key.name == service.name && !site.registry.instances(key).is_empty());
    let place = |(site, key): (&Site, &Key)| match site.id.provider {
        Provider::Nomad => format!("{} is registered in Nomad's namespace {} in {}", key.name, key.namespace, site.id),
        Provider::Consul => format!("{} is registered in Consul's datacenter {}", key.name, site.id.name),
    };
    found.take(3).map(|each| format!("{}, where this lookup does not see it", place(each))).collect()
}

fn absent(inquiry: &mut Inquiry, suspect: &FailingGroup, service: &ServiceId, provider: Option<&Spec>, likely: bool) {
    let (cx, name) = (inquiry.cx, &service.1.name);
    let Some(spec) = provider else {
        // A stopped job's specification is not read otherwise, and only that names its services.
        let mut stopped: Vec<_> =
            cx.site.workload.jobs.iter().filter(|job| job.stopped && job.kind == JobType::Service).collect();
        stopped.sort_by_key(|job| (job.key.name != *name, Reverse(job.spec_index)));
        for job in stopped.into_iter().take(3).filter(|job| cx.site.workload.current_spec(&job.key).is_none()) {
            inquiry.ask(cx.site, Query::Job(job.key.clone()), cx.now, None);
        }
        let place = match service.0 {
            Provider::Nomad => format!("Nomad's namespace {}", service.1.namespace),
            Provider::Consul => "Consul".into(),
        };
        let summary =
            format!("it needs the service {name}, which has no instance in {place}, and no job provides it there");
        let step = ChainStep {
            kind: "service",
            name: name.to_string(),
            summary,
            evidence: namesakes(&cx, service),
            likely,
            object: None,
        };
        inquiry.found.advice = Some(Advice {
            next: format!("Start what should provide {name}, or correct the name in {}.", suspect.job),
            command: cx.job_command("job inspect", &suspect.job),
            repair: None,
        });
        return inquiry.set_origin(step, &format!("{name} has no instance"));
    };
    let job = &spec.job.key;
    let last_ended = cx.site.workload.of_job(job).map(|each| each.modified).max();
    let is_stopped = cx.site.workload.jobs.get(job).is_some_and(|job| job.stopped);
    let state = if is_stopped { "stopped" } else { "scaled to 0" };
    let when = last_ended.map(|at| format!("its last allocation ended at {}Z", at.clock_seen_from(cx.now)));
    let killed = cx.site.workload.of_job(job).flat_map(|each| each.tasks()).flat_map(|task| &task.events);
    let stop_began = killed.filter(|event| event.kind == TaskEventType::Killing).map(|event| event.at).max();
    if stop_began.is_some_and(|at| suspect.began_by + SLACK < at) {
        return inquiry.rule_out(format!("the service {name}: {job} is {state}, but this job was failing before that"));
    }
    let step = ChainStep {
        kind: "job",
        name: job.name.to_string(),
        summary: format!("it needs the service {name}, and the job {job}, which provides it, is {state}"),
        evidence: when.into_iter().collect(),
        likely,
        object: Some(ObjectRef::job(job)),
    };
    inquiry.set_origin(step, &format!("{job}, which it needs, is {state}"));
    let (cure, action) = if is_stopped {
        ("start it", Some(RepairAction::Start(job.clone())))
    } else {
        let revert = |version| RepairAction::Revert { job: job.clone(), version, with_old_counts: true };
        ("revert it to the version before", spec.version.checked_sub(1).map(revert))
    };
    let next = format!("Unless {job} is meant to be {state}, {cure}.");
    inquiry.found.advice = action.map(|action| Advice::to_repair(next, &cx.site.id, action));
}
