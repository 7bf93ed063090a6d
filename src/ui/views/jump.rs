//! `@`: every object in one list.

use super::list::Origin;
use crate::ui::prelude::*;

struct Entry {
    kind: &'static str,
    name: Text,
    id: Text,
    address: Text,
    object: ObjectRef,
}

pub struct JumpRow(Arc<Origin>, Entry);

fn entries(site: &Site) -> Vec<Entry> {
    let entry = |kind, name: &Text, id: Option<&Text>, address: Text, object| Entry {
        kind,
        name: name.clone(),
        id: id.cloned().unwrap_or_default(),
        address,
        object,
    };
    let (workload, none) = (&site.workload, Text::default);
    let jobs = workload.jobs.iter();
    let mut all: Vec<_> =
        jobs.map(|job| entry("job", &job.key.name, None, none(), ObjectRef::Job(job.key.clone()))).collect();
    all.extend(
        workload.nodes.iter().map(|node| {
            entry("node", &node.name, Some(&node.id), node.address.clone(), ObjectRef::Node(node.id.clone()))
        }),
    );
    all.extend(
        site.raft
            .servers()
            .into_iter()
            .map(|each| entry("server", &each.name, None, each.address.clone(), ObjectRef::Server(each.address))),
    );
    let alone = site.catalog_nodes.values().map(|node| {
        entry("consul node", &node.name, None, node.address.clone(), ObjectRef::ConsulNode(node.name.clone()))
    });
    all.extend(alone);
    for service in site.registry.services() {
        // An endpoint that has an allocation leads to that.
        let unowned = site
            .registry
            .instances(service)
            .iter()
            .filter(|each| each.allocation.is_none())
            .map(|each| each.endpoint());
        all.push(entry(
            "service",
            &service.name,
            None,
            listed(unowned, 500).into(),
            ObjectRef::Service(service.clone()),
        ));
    }
    all.sort_by(|a, b| a.name.cmp(&b.name));
    let mut allocations: Vec<_> = workload.allocations.iter().collect();
    allocations.sort_by_key(|each| (each.is_terminal(), &each.name));
    all.extend(allocations.into_iter().map(|each| {
        let ports = each.ports().iter().filter(|_| !each.is_terminal()).map(|port| endpoint(&port.host, port.value));
        entry(
            "allocation",
            &each.name,
            Some(&each.id),
            listed(ports, 20).into(),
            ObjectRef::Allocation(each.id.clone()),
        )
    }));
    all
}

impl Row for JumpRow {
    const TITLE: &str = "JUMP";
    const FUZZY: bool = true;
    const PREVIEW_FROM: u16 = 160;
    const COLUMNS: &[Column<Self>] = &[
        column("NAME", 0, |Self(_, each), _| Cell::text(&each.name)),
        column("KIND", 0, |Self(_, each), _| Cell::text(each.kind).toned(Tone::Faint)),
        column("ID", 2, |Self(_, each), _| each.id.clone().non_empty().as_ref().map(Cell::id).into()),
        column("ADDRESS", 1, |Self(_, each), _| Cell::text(&each.address)),
        column("REGION", 0, |Self(origin, _), _| Cell::text(&origin.label)),
    ];

    fn collect(view: &View) -> Vec<Self> {
        Origin::rows(view, entries, Self)
    }

    fn target(&self) -> Target {
        Target::new(&self.0.id, self.1.object.clone())
    }
}
