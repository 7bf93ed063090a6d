//! A failed connection as a candidate: one of the task's own, or that of its check.

use super::caller::{Caller, Explanation};
use super::failing_group::FailingGroup;
use super::inquiry::Inquiry;
use crate::diagnosis::jobs::failures::FailureMode;
use crate::diagnosis::jobs::tasks::described;
use crate::diagnosis::prelude::*;

/// Why a check gets no answer from a task that runs.
fn of_check(inquiry: &Inquiry, failing: &FailingGroup) -> Option<Explanation> {
    let (read, group) = (inquiry.log?, failing.group?);
    let (allocation, spec) = (read.allocation, group.task(&read.task.name)?);
    let (task, network) = (&spec.name, &spec.network);
    let name = if let FailureMode::Check(entry, _) = failing.leading.mode { Some(&entry.service.name) } else { None };
    let checked = || group.services.iter().filter(|service| service.has_checks && !service.is_sidecar);
    let service = checked().find(|service| Some(&service.name) == name).or_else(|| checked().next())?;
    let port = allocation.ports().iter().find(|port| port.label == service.port_label)?;
    let (label, outside) = (&port.label, endpoint(&port.host, port.value));
    let inside = if port.to > 0 && network.is_isolated() { port.to } else { port.value };
    // What a task said at its start tells nothing once it has been healthy there.
    if allocation.deployment_healthy == Some(true) {
        return None;
    }
    // With several main tasks, nothing says which of them a service of the group is served by.
    if service.task.is_none() && group.tasks.iter().filter(|own| group.is_main_task(&own.name)).count() > 1 {
        return None;
    }
    if spec.leaves_group_network {
        let text = format!(
            "the network_mode of task {task} puts it in the {network}, outside its group's network, which {outside} leads to"
        );
        return Some(Explanation::cause(
            text,
            format!("Remove network_mode from the config of task {task}, or the mode from its group's network."),
        ));
    }
    if matches!(network, NetworkMode::Container(mode) if *mode == "bridge")
        && service.addressing != Addressing::Inner
        && group.tasks.iter().all(|own| !own.published_ports.contains(label))
    {
        let text =
            format!("the port {label} is not in the ports of task {task}, so its container does not publish {outside}");
        return Some(Explanation::cause(text, format!("Add \"{label}\" to ports in the config of task {task}.")));
    }
    let is_own_host = |host: &Text| matches!(&**host, "" | "0.0.0.0" | "::") || is_loopback(host) || *host == port.host;
    let has_other_label = |number: u16| {
        number != inside
            && allocation.ports().iter().any(|own| own.label != *label && [own.value, own.to].contains(&number))
    };
    let listens: Vec<_> = read
        .log
        .iter()
        .flat_map(|log| &log.listens)
        .filter(|(host, number)| is_own_host(host) && !has_other_label(*number))
        .collect();
    let hosts: Vec<&Text> = listens.iter().filter(|(_, own)| *own == inside).map(|(host, _)| host).collect();
    match hosts.first() {
        Some(host)
            if hosts.iter().all(|own| is_loopback(own)) && (network.is_isolated() || !is_loopback(&port.host)) =>
        {
            Some(Explanation::cause(
                format!(
                    "task {task} listens only on the loopback address {} of its {network}, which its check at {outside} cannot reach",
                    endpoint(host, inside)
                ),
                format!("Have task {task} listen on 0.0.0.0."),
            ))
        }
        None if !listens.is_empty() => {
            let ports = listed(listens.iter().map(|(_, port)| port).collect::<BTreeSet<_>>(), 3);
            let mapping = if inside == port.value { format!("is {outside}") } else { format!("leads to {inside}") };
            let next = if network.is_isolated() {
                format!("Set `to` of the port {label} to where task {task} listens.")
            } else {
                format!("Have task {task} listen on NOMAD_PORT_{label}.")
            };
            Some(Explanation::cause(
                format!("task {task} says that it listens on port {ports}, but its port {label} {mapping}"),
                next,
            ))
        }
        _ if network.is_isolated() => {
            Some(Explanation::circumstance(format!("{outside} leads to port {inside} in the {network} of task {task}")))
        }
        _ => None,
    }
}

/// From outside, a task that does not listen looks like a mapping that does not work.
fn test_from_inside(cx: &Context, failing: &FailingGroup) -> Option<Advice> {
    let (allocation, FailureMode::Check(entry, _)) = (failing.leading.allocation, failing.leading.mode) else {
        return None;
    };
    failing.group.filter(|group| group.tasks.iter().any(|task| task.network.is_isolated()))?;
    let port = allocation.ports().iter().find(|port| port.value == entry.port)?;
    let inside: Text = endpoint("127.0.0.1", if port.to > 0 { port.to } else { port.value }).into();
    let next = format!(
        "Test its port from inside. If that accepts, look at the port mapping and the firewall of {}.",
        allocation.node_name
    );
    Some(Advice::new(
        next,
        act_command(&cx.site.id, "test-connection", Some(&allocation.job), &[&allocation.id, &inside]),
    ))
}

pub fn replace_for_network(inquiry: &Inquiry, allocation: &Allocation) -> Advice {
    let next =
        "Replace the allocation. Nomad builds its network only once, so a restart in place does not bring that back.";
    Advice::to_repair(
        next,
        &inquiry.cx.site.id,
        RepairAction::Reschedule(allocation.job.clone(), allocation.id.clone()),
    )
}

/// What is found here makes the task's own error the cause, so a cause outside it still comes first.
pub fn weigh(inquiry: &mut Inquiry, failing: &FailingGroup) {
    let (cx, allocation) = (inquiry.cx, failing.leading.allocation);
    // A node always has a route to its own bridge, unless the allocation is no longer on it.
    if inquiry.unanswered_check == Some(ErrorClass::NoRoute) && failing.group.is_some_and(Group::has_own_network) {
        inquiry.note(format!("{} has no route to its bridge network any more", described(allocation)));
        inquiry.own_error(Some(Fact::SettingsExplain));
        inquiry.found.advice = Some(replace_for_network(inquiry, allocation));
        return;
    }
    if inquiry.unanswered_check.is_some() && inquiry.errors.is_empty() && inquiry.found.advice.is_none() {
        inquiry.found.advice = test_from_inside(&cx, failing);
    }
    let caller = inquiry.log.and_then(|read| Caller::of(cx, read.allocation, &read.task.name));
    let of_errors = inquiry.errors.iter().filter_map(|error| caller.as_ref()?.explain(error));
    let of_check = inquiry
        .unanswered_check
        .filter(|class| *class != ErrorClass::TimedOut)
        .and_then(|_| of_check(inquiry, failing));
    let Some(Explanation { text, next }) =
        of_check.into_iter().chain(of_errors).min_by_key(|found| found.next.is_none())
    else {
        return;
    };
    let leader = Candidate::leader(inquiry.found.candidates.iter()).map(|leader| leader.edge);
    // A task whose dependency has gone dials whatever its template falls back on.
    if leader == Some(Edge::Needs) {
        return;
    }
    let Some(next) = next else { return inquiry.note(text) };
    inquiry.own_error(Some(Fact::SettingsExplain));
    inquiry.found.reason = Some(text.into());
    inquiry.found.advice = Some(inquiry.edit(next, &failing.job));
}
