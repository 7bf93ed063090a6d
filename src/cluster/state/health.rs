//! The one definition of a healthy allocation. Rules, tables, plans and the read-back of actions all use it.

use std::fmt;
use std::time::Duration;

use super::expected_services::{ExpectedServices, UnknownReason};
use super::{Cluster, Site};
use crate::cluster::{
    Allocation, ClientStatus, DeclaredService, Group, Health, Provider, Query, Registration, Source, TaskEvent,
    TaskState, TaskStatus, Time, seconds,
};

/// A task in a crash loop runs for a moment between two crashes, and serves nobody in that time.
pub const RUNNING_AFTER_CRASH: Duration = seconds(5);

pub enum AllocationHealth<'a> {
    /// Its main tasks and sidecars run, its node is reachable, its services are registered and their checks pass.
    Healthy,
    Unhealthy(UnhealthyReason<'a>),
    /// Nothing is known to be wrong, but something could not be read.
    Unknown(UnknownReason),
}

#[derive(Clone, Copy)]
pub enum UnhealthyReason<'a> {
    /// With the event that says why, if there is one.
    Crashed(Option<&'a TaskEvent>),
    NodeDown,
    NodeSilent,
    /// It has ended, or was told to.
    Stopped,
    /// A main task or a sidecar has yet to start, or is restarting on request. With the latest event.
    NotRunning(Option<&'a TaskEvent>),
    NotRegistered(&'a DeclaredService),
    /// The registration, its site, and the name of the check.
    CheckFailing(&'a Registration, &'a Site, &'a str),
    CheckPending,
    Maintenance,
}

impl fmt::Display for UnhealthyReason<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Crashed(Some(event)) if event.out_of_memory => f.write_str("out of memory"),
            Self::Crashed(Some(event)) => f.write_str(&event.message),
            Self::Crashed(None) => f.write_str("it has failed"),
            Self::NodeDown => f.write_str("its node went down"),
            Self::NodeSilent => f.write_str("the servers cannot reach its node"),
            Self::Stopped => f.write_str("it was stopped"),
            Self::NotRunning(Some(event)) => write!(f, "a task is not running ({})", event.message),
            Self::NotRunning(None) => f.write_str("a task is not running"),
            Self::NotRegistered(declared) => write!(f, "{} is not registered", declared.name),
            Self::CheckFailing(entry, _, check) => write!(f, "check \"{check}\" of {} fails", entry.service.name),
            Self::CheckPending => f.write_str("its checks have no result yet"),
            Self::Maintenance => f.write_str("it is in maintenance mode"),
        }
    }
}

impl<'a> AllocationHealth<'a> {
    pub fn is_healthy(&self) -> bool {
        matches!(self, Self::Healthy)
    }

    pub fn problem(&self) -> Option<UnhealthyReason<'a>> {
        if let Self::Unhealthy(problem) = self { Some(*problem) } else { None }
    }

    /// `healthy`, or what keeps it from being so.
    pub fn describe(&self, region: &Site) -> String {
        match self {
            Self::Healthy => "healthy".into(),
            Self::Unhealthy(problem) => format!("unhealthy: {problem}"),
            Self::Unknown(why) => format!("unknown: {}", why.reason(region)),
        }
    }
}

impl Cluster {
    pub fn health_of<'a>(&'a self, region: &'a Site, allocation: &'a Allocation, now: Time) -> AllocationHealth<'a> {
        let unread = |query| AllocationHealth::Unknown(UnknownReason::Unread(query));
        if let Some(problem) = placement_problem(region, allocation) {
            return AllocationHealth::Unhealthy(problem);
        }
        let Some(services) = ExpectedServices::of(self, region, allocation) else {
            return match allocation.job_version {
                _ if !allocation.is_running() => AllocationHealth::Unhealthy(UnhealthyReason::NotRunning(None)),
                None => unread(Query::JobAllocations(allocation.job.clone())),
                Some(_) => unread(Query::Allocation(allocation.id.clone())),
            };
        };
        // One running task makes an allocation "running", so the status alone does only for a group of one task.
        let lacks_task_states = allocation.tasks.is_none();
        if lacks_task_states && (services.group.has_several_tasks() || !allocation.is_running()) {
            return unread(Query::JobAllocations(allocation.job.clone()));
        }
        if let Some(problem) = task_problem(allocation, services.group, now).filter(|_| !lacks_task_states) {
            return AllocationHealth::Unhealthy(problem);
        }
        let mut health = AllocationHealth::Healthy;
        for expectation in
            services.expectations.iter().filter(|each| lacks_task_states || services.is_due(each.declared))
        {
            let declared = expectation.declared;
            let outcome = match expectation.found {
                _ if declared.provider == Provider::Consul && self.ignores_consul() => Ok(None),
                Some((site, entry)) if declared.provider == Provider::Consul => {
                    consul_problem(site, entry, declared, now)
                }
                Some((_, entry)) if declared.has_checks => nomad_check_problem(region, &services, entry, now),
                _ if services.is_registered(declared) => Ok(None),
                _ => self
                    .registry_for(region, allocation, declared, now)
                    .map(|_| Some(UnhealthyReason::NotRegistered(declared))),
            };
            match outcome {
                // Its task may be restarting, which only the task states show.
                Ok(Some(_)) if lacks_task_states => return unread(Query::JobAllocations(allocation.job.clone())),
                Ok(Some(problem)) => return AllocationHealth::Unhealthy(problem),
                Ok(None) => {}
                Err(UnknownReason::NotWatched(_)) if !health.is_healthy() => {}
                Err(why) => health = AllocationHealth::Unknown(why),
            }
        }
        health
    }
}

fn placement_problem<'a>(region: &Site, allocation: &'a Allocation) -> Option<UnhealthyReason<'a>> {
    let is_node_down = || region.workload.nodes.get(&allocation.node).is_some_and(|node| node.is_down());
    if allocation.status == ClientStatus::Failed {
        let failed = allocation.tasks().iter().filter(|task| task.failed).filter_map(|task| task.crashes().last());
        let any = || allocation.tasks().iter().filter_map(|task| task.crashes().last()).max_by_key(|event| event.at);
        Some(UnhealthyReason::Crashed(
            failed.min_by_key(|event| event.at).or_else(any).or_else(|| allocation.latest_event()),
        ))
    } else if allocation.was_lost() {
        Some(UnhealthyReason::NodeDown)
    } else if !allocation.is_wanted() {
        Some(UnhealthyReason::Stopped)
    } else if allocation.status == ClientStatus::Unknown || is_node_down() {
        Some(UnhealthyReason::NodeDown)
    } else {
        region.heartbeats(&allocation.node).silent_since().map(|_| UnhealthyReason::NodeSilent)
    }
}

fn task_problem<'a>(allocation: &'a Allocation, group: &Group, now: Time) -> Option<UnhealthyReason<'a>> {
    let main = || allocation.tasks().iter().filter(|task| group.is_main_task(&task.name));
    let needed = || main().chain(allocation.tasks().iter().filter(|task| group.sidecars.contains(&task.name)));
    // A main task that has done its work does no harm while another one runs.
    let has_finished = |task: &TaskState| task.state == TaskStatus::Dead && !task.failed;
    if allocation.is_running()
        && main().any(TaskState::is_serving)
        && needed().all(|task| task.is_serving() || has_finished(task))
    {
        let is_fresh = |task: &&TaskState| {
            task.restarts > 0 && task.started.is_some_and(|at| at <= now && now < at + RUNNING_AFTER_CRASH)
        };
        return needed()
            .filter(is_fresh)
            .find_map(TaskState::last_crash)
            .map(|crash| UnhealthyReason::Crashed(Some(crash)));
    }
    // A prestart task that crashes holds the main tasks back.
    let stopped = allocation.tasks().iter().filter(|task| !task.is_serving() && !has_finished(task));
    let crash = stopped
        .filter_map(|task| task.last_crash().filter(|crash| Some(crash.at) >= task.started))
        .max_by_key(|crash| crash.at);
    Some(crash.map_or_else(
        || UnhealthyReason::NotRunning(allocation.latest_event()),
        |crash| UnhealthyReason::Crashed(Some(crash)),
    ))
}

fn consul_problem<'a>(
    datacenter: &'a Site,
    entry: &'a Registration,
    declared: &DeclaredService,
    now: Time,
) -> Result<Option<UnhealthyReason<'a>>, UnknownReason> {
    datacenter.require_current(&[Source::Services], now).map_err(UnknownReason::Consul)?;
    let failing = |check| UnhealthyReason::CheckFailing(entry, datacenter, check);
    Ok(match entry.health {
        Health::Maintenance => Some(UnhealthyReason::Maintenance),
        Health::Critical if entry.failing.is_empty() => Some(failing("Serf Health Status")),
        Health::Critical => entry.failing.iter().find(|name| !declared.ignores_check(name)).map(|name| failing(name)),
        _ => None,
    })
}

fn nomad_check_problem<'a>(
    region: &'a Site,
    services: &ExpectedServices,
    entry: &'a Registration,
    now: Time,
) -> Result<Option<UnhealthyReason<'a>>, UnknownReason> {
    let allocation = services.allocation;
    let started = allocation.tasks().iter().filter_map(|task| task.started).filter(|at| *at <= now).max();
    let current = region.checks.get(&allocation.id).filter(|(read, _)| Some(*read) >= started);
    let (_, results) = current.ok_or_else(|| UnknownReason::Unread(Query::Checks(allocation.id.clone())))?;
    let with = |health| results.iter().find(|result| result.health == health && services.is_check_of(entry, result));
    let pending = (results.is_empty() || with(Health::Unreported).is_some()).then_some(UnhealthyReason::CheckPending);
    Ok(with(Health::Critical).map(|result| UnhealthyReason::CheckFailing(entry, region, &result.name)).or(pending))
}
