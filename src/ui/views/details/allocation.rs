//! An allocation: where it runs, what it should have registered, and what its tasks went through.

use super::links;
use crate::diagnosis::jobs::waits::next_try;
use crate::ui::prelude::*;
use crate::ui::views::details::context::PageContext;
use crate::ui::widgets::page::Link;

pub fn page(context: PageContext, id: &Text) -> Option<Page> {
    let allocation = context.site.workload.allocations.get(id)?;
    let mut page = context.page("ALLOCATION", &allocation.name);
    page.fact("ID", id);
    let canary = if allocation.canary { ", a canary" } else { "" };
    let status = format!("{}, desired {}{canary}", allocation.status, allocation.desired);
    page.toned("Status", status, &allocation.status);
    if allocation.is_wanted() {
        let health = context.cluster.health_of(context.site, allocation, context.observation.now);
        page.toned(
            "Health",
            health.describe(context.site),
            if health.is_healthy() { Tone::Good } else { Tone::Caution },
        );
    }
    if let Some(at) = next_try(&context.site.workload, allocation, context.observation.now) {
        page.toned("Waits", format!("next try in {}", brief(at.since(context.observation.now))), Tone::Caution);
    }
    page.fact("Reason", &allocation.desired_description);
    let version = allocation.job_version.map(|version| format!(" from job version {version}")).unwrap_or_default();
    page.fact("Created", format!("{}Z{version}", allocation.created.clock_seen_from(context.observation.now)));
    page.fact(
        "Ports",
        listed(
            allocation.ports().iter().map(|port| format!("{} {}", port.label, endpoint(&port.host, port.value))),
            12,
        ),
    );

    super::usage::of_allocation(&mut page, context, allocation);
    super::checks::add(&mut page, context);
    let joined = [ObjectRef::Node(allocation.node.clone()), ObjectRef::Job(allocation.job.clone())];
    let joined = joined.into_iter().chain(allocation.replacement.clone().map(ObjectRef::Allocation));
    page.table("Belongs to", &["", "", ""], joined.filter_map(|object| links::to(context, &object)));
    page.table("Registrations", &["SERVICE", "ENDPOINT", "HEALTH", "PROVIDER"], registrations(context, allocation));
    links::findings(&mut page, context, &ObjectRef::allocation(allocation));
    page.table("Tasks", &["TASK", "STATE", "RESTARTS", "STARTED"], allocation.tasks().iter().map(task));
    let mut events: Vec<_> =
        allocation.tasks().iter().flat_map(|task| task.events.iter().map(move |event| (task, event))).collect();
    events.sort_by_key(|(_, event)| event.at);
    let rows = events
        .into_iter()
        .rev()
        .map(|(task, event)| (vec![Cell::clock(event.at), Cell::text(&task.name), Cell::text(&event.message)], None));
    page.table("Events", &["UTC", "TASK", "EVENT"], rows);
    Some(page)
}

fn task(task: &TaskState) -> Link {
    let state = if task.failed { Cell::text("failed").toned(Tone::Bad) } else { Cell::status(&task.state) };
    (vec![Cell::text(&task.name), state, Cell::number(task.restarts), task.started.map(Cell::clock).into()], None)
}

fn registrations(context: PageContext, allocation: &Allocation) -> Vec<Link> {
    let present = |site: &Site, entry: &Registration| {
        let health = Cell::text(entry.health.to_string()).toned(entry.health);
        let cells = vec![
            Cell::text(&entry.service.name),
            Cell::text(entry.endpoint()),
            health,
            Cell::text(site.id.provider.program()),
        ];
        (cells, Some(Target::new(&site.id, ObjectRef::Service(entry.service.clone()))))
    };
    let mut rows: Vec<Link> =
        context.cluster.registrations(context.site, &allocation.id).map(|(site, entry)| present(site, entry)).collect();
    let Some(services) = ExpectedServices::of(context.cluster, context.site, allocation) else { return rows };
    for declared in services.expectations.iter().filter(|each| each.found.is_none()).map(|each| each.declared) {
        let home = context.cluster.home_of(context.site, allocation, declared);
        let state = match &home {
            _ if !services.is_due(declared) => Cell::text("not due").toned(Tone::Faint),
            Some(_) => Cell::text("MISSING").toned(Tone::Bad),
            None => Cell::text("not checked").toned(Tone::Caution),
        };
        let cells = vec![Cell::text(&declared.name), state, Cell::NOTHING, Cell::text(declared.provider.program())];
        rows.push((cells, home.map(|(site, service)| Target::new(&site.id, ObjectRef::Service(service)))));
    }
    rows
}
