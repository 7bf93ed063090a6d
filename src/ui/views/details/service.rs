//! A service: each instance that is registered, and each that should be.

use super::links;
use crate::ui::prelude::*;
use crate::ui::views::details::context::PageContext;
use crate::ui::widgets::page::Link;
use crate::ui::widgets::status::{by_allocations, count};

pub fn page<'a>(context: PageContext<'a>, service: &Key) -> Page {
    let (mut expected, mut absent) = (0, Vec::new());
    let instances = context.site.registry.instances(service);
    // A job that computes the name is known by its instances.
    let owners: HashSet<&Key> =
        instances.iter().filter_map(|entry| Some(&context.cluster.owner(context.site, entry)?.1.job)).collect();
    let concerned = |Site { workload, .. }: &'a Site| {
        let jobs = workload.jobs.iter().map(|job| &job.key);
        let jobs = jobs.filter(|job| owners.contains(job) || workload.declares_service(job, &service.name));
        jobs.flat_map(|job| workload.of_job(job)).collect()
    };
    context.cluster.each_expected(concerned, |site, key, owner, found| {
        if site.id == context.site.id && key == *service {
            expected += 1;
            absent.extend((!found).then_some(owner));
        }
    });
    absent.sort_by_key(|(_, allocation)| &allocation.name);
    let mut page = context.page("SERVICE", service);
    page.fact("Provider", context.site.id.provider);
    page.fact(
        "Expected",
        if expected == 0 { "no running allocation declares it".into() } else { expected.to_string() },
    );
    page.toned("Registered", instances.len(), Tone::plain_if(expected == 0 || expected == instances.len()));
    if context.checks.is_some_and(|checks| !checks.as_ref().is_ok_and(Vec::is_empty)) {
        page.blank();
        page.indented(0, "The checks of one instance that is not healthy:", Tone::Faint);
        super::checks::add(&mut page, context);
    }
    let rows = absent.into_iter().map(missing).chain(instances.iter().map(|entry| present(context, entry)));
    page.table("Instances", &["ADDRESS", "PORT", "OWNER", "HEALTH", "NODE", "TAGS"], rows);
    let failing = instances.iter().filter(|entry| !entry.failing.is_empty());
    page.table(
        "Failing checks",
        &["", ""],
        failing.map(|entry| {
            (vec![Cell::text(entry.endpoint()), Cell::text(listed(&entry.failing, 3)).toned(Tone::Bad)], None)
        }),
    );
    links::findings(&mut page, context, &ObjectRef::Service(service.clone()));
    page.table("Read by", &["", ""], readers(context, service));
    page
}

/// The jobs that look it up, with the allocations whose rendered copy is stale.
fn readers(context: PageContext, service: &Key) -> Vec<Link> {
    let (id, mut rows) = ((context.site.id.provider, service.clone()), Vec::new());
    let sites = context.cluster.sites_of(Provider::Nomad);
    let regions = sites.filter(|region| id.0 == Provider::Consul || region.id == context.site.id);
    for region in regions {
        for job in ServiceGraph::of(region).readers(&id) {
            let findings = context
                .observation
                .all_findings()
                .filter(|each| each.site == region.id && each.signal.job().as_ref() == Some(job));
            let stale = findings.filter_map(|each| {
                if let ObjectRef::File(allocation, _) = &each.signal.subject { Some(allocation.short()) } else { None }
            });
            let stale = Text::from(listed(stale, 3))
                .non_empty()
                .map(|ids| Cell::text(format!("a stale file in {ids}")).toned(Tone::Bad));
            rows.push((
                vec![Cell::text(job.to_string()), stale.into()],
                Some(Target::new(&region.id, ObjectRef::job(job))),
            ));
        }
    }
    rows
}

fn owner_link(region: &Site, allocation: &Allocation) -> (Cell, Option<Target>) {
    let target = Target::new(&region.id, ObjectRef::Allocation(allocation.id.clone()));
    (Cell::text(format!("{} {}", allocation.id.short(), allocation.name)), Some(target))
}

fn missing((region, allocation): (&Site, &Allocation)) -> Link {
    let (owner, target) = owner_link(region, allocation);
    (
        vec![
            Cell::text("MISSING").toned(Tone::Bad),
            Cell::NOTHING,
            owner,
            Cell::NOTHING,
            Cell::text(&allocation.node_name),
            Cell::NOTHING,
        ],
        target,
    )
}

fn present(context: PageContext, entry: &Registration) -> Link {
    let (owner, target) = match (context.cluster.owner(context.site, entry), &entry.allocation) {
        (Some((region, allocation)), _) => owner_link(region, allocation),
        (None, Some(id)) => (Cell::text(format!("{} unknown", id.short())).toned(Tone::Caution), None),
        (None, None) => (Cell::text(&entry.id), None),
    };
    let node = context.site.workload.nodes.get(&entry.node).map_or(&entry.node, |node| &node.name);
    let health = match entry.health {
        Health::Unreported => by_allocations(count(context.cluster, context.site, entry, context.observation.now)),
        reported => Cell::text(reported.to_string()).toned(reported),
    };
    let port = Cell::number(entry.port).toned(Tone::plain_if(entry.port != 0));
    (
        vec![
            Cell::text(&entry.address),
            port,
            owner,
            health,
            Cell::text(node),
            Cell::text(listed(entry.tags.iter(), 8)),
        ],
        target,
    )
}
