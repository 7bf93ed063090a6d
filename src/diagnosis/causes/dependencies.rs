//! What a group needs as a candidate: the services that its job names, those that its errors name, and Vault.

use super::caller::is_between_words;
use std::cell::OnceCell;

use super::failing_group::FailingGroup;
use super::inquiry::{Inquiry, start_with};
use super::weighing::Reached;
use crate::diagnosis::jobs::dependencies::{ServiceGraph, ServiceId, needed_by, provided_by, service_id};
use crate::diagnosis::jobs::failures::{FailureMode, TaskFailure};
use crate::diagnosis::jobs::runs::reported_as;
use crate::diagnosis::prelude::*;

/// Each check runs at its own moment, so for three of their usual intervals those that still pass prove nothing.
const SPREADS_FOR: Duration = seconds(30);
const READ_CHECKS_EVERY: Duration = seconds(2);
/// How many services that still serve may lie between an outage and a symptom, which also ends a cycle.
const MOST_BETWEEN: usize = 2;

enum Availability<'a> {
    Serving(usize),
    Unknown(String),
    /// A group provides it, and none of its instances is healthy.
    Down(&'a Spec, &'a Group),
    /// Nomad does not run it, and all its instances fail their checks in this datacenter.
    Failing(&'a Site),
    /// With the job that would provide it, if that is stopped or scaled to zero.
    Absent(Option<(&'a Spec, &'a Group)>),
}

fn availability<'a>(
    cx: &Context<'a>,
    failing: &FailingGroup,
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
                    serving += 1;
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
        Provider::Consul => cx.cluster.datacenter_of(cx.site, failing.leading.allocation),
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
            Availability::Absent(idle.first().copied())
        }
        _ => Availability::Unknown(format!("its entries in {provider} cannot be read")),
    }
}

/// The services whose instance has, or last had, an address that the errors name. No specification need show them.
fn named_by_address(inquiry: &Inquiry, failing: &FailingGroup) -> Vec<(ServiceId, Text)> {
    let workload = &inquiry.cx.site.workload;
    let addresses: BTreeSet<_> = inquiry.errors.iter().flat_map(|error| addresses_in(error)).collect();
    let service = |(host, port): &(Text, u16)| {
        let holder = workload.last_holder_of(host, *port).filter(|holder| holder.job != failing.job)?;
        let label = &holder.ports().iter().find(|own| own.value == *port)?.label;
        let services =
            &workload.group_of(holder).or_else(|| workload.current_spec(&holder.job)?.group(&holder.group))?.services;
        let declared = services.iter().find(|declared| declared.port_label == *label).or(services.first())?;
        Some((service_id(declared.provider, &holder.job, &declared.name), endpoint(host, *port).into()))
    };
    // Consul also has the addresses of services that Nomad does not run.
    let external = |(host, port): &(Text, u16)| {
        let registry = &inquiry.cx.cluster.datacenter_of(inquiry.cx.site, failing.leading.allocation)?.registry;
        let mut entries = registry.services().flat_map(|service| registry.instances(service));
        let entry = entries.find(|entry| {
            entry.allocation.is_none() && !entry.is_nomad_agent() && (&entry.address, entry.port) == (host, *port)
        })?;
        Some(((Provider::Consul, entry.service.clone()), endpoint(host, *port).into()))
    };
    addresses.iter().filter_map(|address| service(address).or_else(|| external(address))).collect()
}

pub fn weigh<'a>(inquiry: &mut Inquiry<'a>, failing: &FailingGroup<'a>, graph: &OnceCell<ServiceGraph<'a>>) {
    let cx = inquiry.cx;
    let job = ObjectRef::Job(reported_as(&cx, &failing.job));
    for vault in inquiry
        .along(&cx.link(Edge::Needs, ObjectRef::Site))
        .into_iter()
        .filter(|vault| vault.signal.related.contains(&job))
    {
        inquiry.add_stated(Cause::Finding(vault.id.clone()), Edge::Needs, None);
    }
    let declared: Vec<ServiceId> = failing.group.iter().flat_map(|group| needed_by(&failing.job, group)).collect();
    let by_address = named_by_address(inquiry, failing);
    let by_name = inquiry.errors.iter().flat_map(|error| Dependency::in_dns_names(error)).filter_map(|dependency| {
        if let Dependency::Service(provider, name) = dependency {
            Some(service_id(provider, &failing.job, &name))
        } else {
            None
        }
    });
    let mut needed: BTreeSet<ServiceId> =
        by_name.chain(declared.clone()).chain(by_address.iter().map(|(id, _)| id.clone())).collect();
    needed.retain(|service| {
        failing.group.is_none_or(|group| provided_by(&failing.job, group).all(|own| own != *service))
    });
    if needed.is_empty() {
        // What it cannot reach is then outside the cluster, or wrongly named.
        let class = inquiry.errors.iter().map(|error| ErrorClass::of(error)).find(|class| class.is_of_a_connection());
        if matches!(failing.leading.mode, FailureMode::Crash(..)) && class.is_some() {
            inquiry.own_error(Some(Fact::ExitsWithError));
        }
        return inquiry.rule_out("a dependency: the job names no other service".into());
    }
    let graph = graph.get_or_init(|| ServiceGraph::of(cx.site));
    for service in &needed {
        let Some(mut candidate) = weigh_service(inquiry, failing, graph, service) else { continue };
        let mut words = inquiry.errors.iter().flat_map(|error| error.split(is_between_words));
        let address = by_address
            .iter()
            .find(|(named, _)| named == service)
            .map(|(_, address)| Fact::AddressInError(address.clone()));
        let named = address
            .or_else(|| words.any(|word| word.eq_ignore_ascii_case(&service.1.name)).then_some(Fact::NameInError));
        if candidate.mechanism != Some(Fact::OtherKindOfFailure) {
            candidate.mechanism = named.or(candidate.mechanism);
        }
        // A proxy's template may list many services, of which some have had no instance for months.
        candidate.contrast = candidate.contrast.or((declared == [service.clone()]).then_some(Fact::OnlyDependency));
        inquiry.add(candidate);
    }
}

fn weigh_service<'a>(
    inquiry: &mut Inquiry<'a>,
    failing: &FailingGroup<'a>,
    graph: &ServiceGraph<'a>,
    service: &ServiceId,
) -> Option<Candidate> {
    let (cx, name, errors) = (inquiry.cx, &service.1.name, inquiry.errors.clone());
    let weigh = |cause, began| Reached::by_all(cause, Edge::Needs, began).weigh(failing, &errors);
    let provider = |(spec, group): (&Spec, &Group), state| {
        Cause::Provider(spec.job.key.clone(), group.name.clone(), name.clone(), state)
    };
    let of_finding = |finding: &Finding, began, evidence| Candidate {
        evidence: vec![evidence],
        advice: Some(start_with(name, finding)),
        ..weigh(Cause::Finding(finding.id.clone()), began)
    };
    let is_down = format!("it needs {name}, which has no healthy instance");
    let fails_check = matches!(failing.leading.mode, FailureMode::Check(..));
    let outage = fails_check.then(|| fresh_outage(inquiry, graph, service, MOST_BETWEEN)).flatten();
    let mut candidate = match availability(&cx, failing, graph, service) {
        Availability::Unknown(why) => {
            inquiry.found.missing.push(format!("the health of the service {name}: {why}"));
            return None;
        }
        Availability::Serving(count) => match (graph.providers(service).first().copied(), &outage) {
            (Some((spec, group)), Some(lost)) => {
                let Some(finding) = inquiry.findings_of(&spec.job.key, &group.name).first().copied() else {
                    await_checks(inquiry, (spec, group), name, lost);
                    return None;
                };
                of_finding(
                    finding,
                    Some(finding.since..=finding.since).filter(|began| began.start() <= failing.began.end()),
                    format!("it needs {name}, whose instances have begun to fail without {lost}"),
                )
            }
            (Some(group), None) => Candidate {
                contrast: Some(Fact::HealthyInstances(count as u64)),
                ..weigh(provider(group, ProviderState::Serving), None)
            },
            (None, _) => {
                inquiry.rule_out(format!("the service {name}: {}", Fact::HealthyInstances(count as u64)));
                return None;
            }
        },
        Availability::Down(spec, group) => {
            let findings = inquiry.findings_of(&spec.job.key, &group.name);
            let seen = inquiry.findings.began(&findings, cx.now);
            let other = FailingGroup::of(&cx, &spec.job.key, &group.name, seen.clone());
            // One that never ran well was absent before its first allocation, too.
            let has_run_well =
                |other: &&FailingGroup| other.allocations.iter().any(|own| own.deployment_healthy == Some(true));
            let began =
                other.as_ref().filter(has_run_well).map_or(Time::default()..=*seen.end(), |other| other.began.clone());
            let mut candidate = match findings.first() {
                Some(finding) => of_finding(finding, Some(began), is_down),
                None => weigh(provider((spec, group), ProviderState::Down), Some(began)),
            };
            let own = failing.group.iter().flat_map(|group| provided_by(&failing.job, group));
            if let Some(other) =
                other.filter(|other| other.job != failing.job && graph.dependents(own).contains(&other.job))
            {
                inquiry.note(format!(
                    "it needs {name}, and {} needs it in turn: perhaps neither can start without the other",
                    other.job
                ));
                inquiry
                    .found
                    .missing
                    .push(format!("which failed first: {} and {} depend on each other", failing.job, other.job));
                if first_to_fail(failing) < first_to_fail(&other) {
                    candidate.order = Some(Fact::FailingBefore);
                }
            }
            candidate
        }
        Availability::Failing(site) => {
            let link = Context { site, ..cx }.link(Edge::Needs, ObjectRef::Service(service.1.clone()));
            let finding = inquiry.along(&link).pop()?;
            of_finding(finding, Some(inquiry.findings.began(&[finding], cx.now)), is_down)
        }
        Availability::Absent(None) => Candidate {
            evidence: namesakes(&cx, service),
            advice: Some(look_for_provider(inquiry, failing, name)),
            ..weigh(Cause::AbsentService(service.1.clone()), None)
        },
        Availability::Absent(Some(provider)) => weigh_idle_provider(inquiry, failing, provider, name),
    };
    candidate.contrast.take_if(|fact| *fact == Fact::HealthyWith && outage.is_some());
    Some(candidate)
}

/// A job that is stopped or scaled to 0.
fn weigh_idle_provider(
    inquiry: &mut Inquiry,
    failing: &FailingGroup,
    (spec, group): (&Spec, &Group),
    service: &Text,
) -> Candidate {
    let cx = inquiry.cx;
    let (job, is_stopped) = (&spec.job.key, cx.site.workload.jobs.get(&spec.job.key).is_some_and(|job| job.stopped));
    let events = cx.site.workload.of_job(job).flat_map(|allocation| allocation.tasks()).flat_map(|task| &task.events);
    let killed = events.filter(|event| event.kind == TaskEventType::Killing).map(|event| event.at).max();
    let ended = cx.site.workload.of_job(job).map(|allocation| allocation.modified).max();
    let (state, cure, action) = if is_stopped {
        (ProviderState::Stopped, "start it", Some(RepairAction::Start(job.clone())))
    } else {
        let revert = spec.version.checked_sub(1).map(|version| RepairAction::Revert(job.clone(), version, true));
        (ProviderState::ScaledToZero, "revert it to the version before", revert)
    };
    let cause = Cause::Provider(job.clone(), group.name.clone(), service.clone(), state);
    let scaled = if is_stopped { None } else { super::changes::scaling(inquiry, spec) };
    let began = ended.map(|ended| killed.unwrap_or_default()..=ended);
    Candidate {
        evidence: ended
            .iter()
            .map(|at| format!("its last allocation ended at {}Z", at.clock_seen_from(cx.now)))
            .chain(scaled)
            .collect(),
        advice: action
            .map(|action| Advice::to_repair(format!("Unless {job} {state} on purpose, {cure}."), &cx.site.id, action)),
        ..Reached::by_all(cause, Edge::Needs, began).weigh(failing, &inquiry.errors)
    }
}

/// The service that has just lost its last healthy instance: this one, or one that it needs.
fn fresh_outage(inquiry: &mut Inquiry, graph: &ServiceGraph, service: &ServiceId, between: usize) -> Option<Text> {
    let cx = inquiry.cx;
    let providers = || graph.providers(service).iter().filter(|(spec, group)| !spec.job.stopped && group.count > 0);
    if providers().next().is_none() {
        return was_just_switched_off(inquiry, graph, service).then(|| service.1.name.clone());
    }
    providers().find_map(|(spec, group)| {
        let findings = inquiry.findings_of(&spec.job.key, &group.name);
        if !findings.is_empty()
            && providers().all(|(spec, group)| cx.cluster.counted_group_health(cx.site, spec, group, cx.now).is_down())
        {
            let seen = inquiry.findings.began(&findings, cx.now);
            let began = FailingGroup::of(&cx, &spec.job.key, &group.name, seen.clone()).map_or(seen, |own| own.began);
            return (cx.now.since(*began.end()) < SPREADS_FOR).then(|| service.1.name.clone());
        }
        let between = between.checked_sub(1)?;
        needed_by(&spec.job.key, group).find_map(|needed| fresh_outage(inquiry, graph, &needed, between))
    })
}

/// A job that is stopped or scaled to 0 has no finding, so the end of its allocations dates the outage.
fn was_just_switched_off(inquiry: &mut Inquiry, graph: &ServiceGraph, service: &ServiceId) -> bool {
    let (cx, workload) = (inquiry.cx, &inquiry.cx.site.workload);
    let has_just_ended =
        |job: &Key| workload.of_job(job).any(|each| !each.is_wanted() && cx.now.since(each.modified) < SPREADS_FOR);
    if graph.providers(service).is_empty() {
        read_stopped_jobs(inquiry, &service.1.name, has_just_ended);
    }
    graph.providers(service).iter().any(|(spec, _)| has_just_ended(&spec.job.key))
}

/// Nomad announces no check results. One instance that fails is enough to tell.
fn await_checks(inquiry: &mut Inquiry, (spec, group): (&Spec, &Group), service: &str, lost: &str) {
    let site = inquiry.cx.site;
    inquiry
        .found
        .missing
        .push(format!("the health of the service {service}: it depends on {lost}, which has only just gone down"));
    inquiry.found.awaits_checks = true;
    let mut instances =
        site.workload.of_job(&spec.job.key).filter(|instance| instance.group == group.name && instance.is_live());
    if let Some(sample) = instances.find(|instance| site.checks.get(&instance.id).is_some()) {
        inquiry.ask_every(READ_CHECKS_EVERY, Query::Checks(sample.id.clone()));
    }
}

/// A dependency's check may have passed before the symptom began, and then clears it only once it has run again.
pub fn await_next_checks(inquiry: &mut Inquiry, failing: &FailingGroup) {
    let (site, began) = (inquiry.cx.site, *failing.began.end());
    if !matches!(failing.leading.mode, FailureMode::Check(..)) || inquiry.cx.now.since(began) >= SPREADS_FOR {
        return;
    }
    let in_doubt = |candidate: &Candidate| {
        let Cause::Provider(job, group, service, ProviderState::Serving) = &candidate.cause else { return None };
        let mut instances = site.workload.of_job(job).filter(|each| each.group == *group && each.is_live());
        let (sample, (read, _)) = instances.find_map(|each| Some((each, site.checks.get(&each.id)?)))?;
        let declared = site.workload.group_of(sample)?.services.iter().find(|own| own.name == *service)?;
        (read.since(began) < declared.check_period).then(|| (service.clone(), sample.id.clone()))
    };
    for (service, sample) in inquiry.found.candidates.iter().filter_map(in_doubt).collect::<Vec<_>>() {
        let why = "its checks may not have run since this began";
        inquiry.found.missing.push(format!("the present health of the service {service}: {why}"));
        inquiry.found.awaits_checks = true;
        inquiry.ask_every(READ_CHECKS_EVERY, Query::Checks(sample));
    }
}

/// Within a cycle, the job that comes first in this order is taken for the cause of the others.
fn first_to_fail<'a>(group: &'a FailingGroup) -> (bool, Option<Time>, &'a Key) {
    let has_exited = group.leading.event().is_some_and(|event| event.kind == TaskEventType::Terminated);
    (!has_exited, group.failures.iter().filter_map(TaskFailure::began_by).min(), &group.job)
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

/// A stopped job's specification is not read otherwise, and only that names its services.
fn read_stopped_jobs(inquiry: &mut Inquiry, service: &Text, may_provide: impl Fn(&Key) -> bool) {
    let cx = inquiry.cx;
    let stopped = cx.site.workload.jobs.iter().filter(|job| job.stopped && job.kind == JobType::Service);
    let mut stopped: Vec<_> = stopped.filter(|job| may_provide(&job.key)).collect();
    stopped.sort_by_key(|job| (job.key.name != *service, Reverse(job.spec_index)));
    for job in stopped.into_iter().take(3).filter(|job| cx.site.workload.current_spec(&job.key).is_none()) {
        inquiry.ask(cx.site, Query::Job(job.key.clone()), cx.now, None);
    }
}

fn look_for_provider(inquiry: &mut Inquiry, failing: &FailingGroup, service: &Text) -> Advice {
    let cx = inquiry.cx;
    read_stopped_jobs(inquiry, service, |_| true);
    let next = format!("Start what should provide {service}, or correct the name in {}.", failing.job);
    Advice::new(next, cx.job_command("job inspect", &failing.job))
}
