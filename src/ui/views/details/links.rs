//! The rows and tables that several details share.

use crate::ui::prelude::*;
use crate::ui::views::details::context::PageContext;
use crate::ui::widgets::page::Link;
use crate::ui::widgets::usage;

/// A row that leads to an object of this site, if it exists.
pub fn to(context: PageContext, object: &ObjectRef) -> Option<Link> {
    let PageContext { site, observation, .. } = context;
    let (kind, name, state) = match object {
        ObjectRef::Site => {
            ("region", observation.label(&site.id), Cell::text(site.freshness(observation.now).to_string()))
        }
        ObjectRef::Server(address) => {
            let server = site.raft.server(address);
            ("server", server.name.to_string(), server_health(site, &server, observation.now))
        }
        ObjectRef::Node(id) => {
            site.workload.nodes.get(id).map(|node| ("node", node.name.to_string(), node_status(node)))?
        }
        ObjectRef::ConsulNode(name) => {
            let is_failed = site.catalog_nodes.get(name)?.agent_alive == Some(false);
            ("Consul node", name.to_string(), Cell::text(if is_failed { "failed" } else { "" }).toned(Tone::Bad))
        }
        ObjectRef::Job(key) => ("job", key.to_string(), Cell::status(&site.workload.jobs.get(key)?.status)),
        ObjectRef::Allocation(id) => {
            let allocation = site.workload.allocations.get(id)?;
            ("allocation", format!("{} {}", id.short(), allocation.name), Cell::status(&allocation.status))
        }
        ObjectRef::Service(key) => {
            ("service", key.to_string(), Cell::text(format!("{} registered", site.registry.instances(key).len())))
        }
        ObjectRef::Deployment(id) => {
            let each = site.workload.deployments.get(id)?;
            ("deployment", format!("version {}: {}", each.job_version, each.description), Cell::status(&each.status))
        }
        ObjectRef::Evaluation(id) => {
            let each = site.workload.evaluations.get(id)?;
            ("evaluation", format!("{} {}", id.short(), each.trigger), Cell::status(&each.status))
        }
        ObjectRef::Variable(key) => ("variable", key.to_string(), Cell::NOTHING),
        ObjectRef::ConsulKey(key) => ("key", key.to_string(), Cell::NOTHING),
        ObjectRef::Group(..)
        | ObjectRef::Directory(..)
        | ObjectRef::File(..)
        | ObjectRef::Versions(..)
        | ObjectRef::Registration(_)
        | ObjectRef::MissingRegistration { .. } => return None,
        ObjectRef::Finding(id) => return observation.finding(id).map(|each| finding(each)),
    };
    Some((vec![Cell::text(kind).toned(Tone::Faint), Cell::text(name), state], Some(context.target(object.clone()))))
}

pub fn finding(finding: &Finding) -> Link {
    let badge = if finding.is_confirmed() { finding.signal.severity.badge() } else { "?" };
    let cells = vec![
        Cell::text(badge).toned(finding),
        Cell::text(finding.rule).toned(finding),
        Cell::text(&*finding.signal.summary),
    ];
    (cells, Some(Target::new(&finding.site, ObjectRef::Finding(finding.id.clone()))))
}

/// The findings whose subject is `about`, or a part of it. Those in Consul count for the allocation that they name, and its job.
pub fn findings(page: &mut Page, context: PageContext, about: &ObjectRef) {
    let is_of_its_entry = |each: &Finding| {
        let owner = each.signal.subject.allocation_id().and_then(|id| context.site.workload.allocations.get(id));
        owner.is_some_and(|owner| match about {
            ObjectRef::Job(job) => owner.job == *job,
            ObjectRef::Allocation(id) => owner.id == *id,
            _ => false,
        })
    };
    let own = context
        .observation
        .all_findings()
        .filter(|each| if each.site == context.site.id { each.signal.is_about(about) } else { is_of_its_entry(each) });
    page.table("Findings", &["", "", ""], own.map(|each| finding(each)));
}

/// Nomad calls an allocation running although its checks fail or its node is silent.
fn status(context: PageContext, allocation: &Allocation) -> Cell {
    let is_judged =
        allocation.is_running() && allocation.is_wanted() && context.site.not_healthy.contains_key(&allocation.job);
    match is_judged.then(|| context.cluster.health_of(context.site, allocation, context.observation.now)) {
        Some(AllocationHealth::Unhealthy(_)) => Cell::text("unhealthy").toned(Tone::Bad),
        _ => Cell::status(&allocation.status),
    }
}

pub fn allocations<'a>(page: &mut Page, context: PageContext, allocations: impl Iterator<Item = &'a Arc<Allocation>>) {
    let mut allocations: Vec<_> = allocations.collect();
    allocations.sort_by_key(|each| (each.is_terminal(), &each.name, each.created));
    let row = |each: &Arc<Allocation>| {
        let (version, restarts) = (each.job_version.map(Cell::number).into(), Cell::number(each.restarts()));
        let used = |dimension| usage::allocation_cell(context.observation, &context.site.id, each, dimension);
        let cells = vec![
            Cell::id(&each.id),
            Cell::text(&each.name),
            status(context, each),
            Cell::text(&each.node_name),
            used(Dimension::Cpu),
            used(Dimension::Memory),
            version,
            restarts,
            Cell::age(each.created),
        ];
        (cells, Some(context.target(ObjectRef::Allocation(each.id.clone()))))
    };
    page.table(
        "Allocations",
        &["ID", "NAME", "STATUS", "NODE", "MHz", "MB", "VERSION", "RESTARTS", "AGE"],
        allocations.into_iter().map(row),
    );
}
