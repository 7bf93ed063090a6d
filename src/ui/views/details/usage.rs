//! The live part of the detail of an allocation, a node or a service: resource use and health checks.

use crate::client::lookup::{ConsulEntries, Measured, Resources, UsageSource, whole};
use crate::ui::prelude::*;
use crate::ui::views::details::context::PageContext;

const MIB: f64 = 1_048_576.0;

/// Polls for as long as it is kept.
pub struct Monitor {
    handles: Handles,
    running: Option<(UsageSource, watch::Receiver<Option<Usage>>, Task<()>)>,
}

impl Monitor {
    pub fn new(handles: &Handles) -> Self {
        Self { handles: handles.clone(), running: None }
    }

    pub fn stop(&mut self) {
        self.running = None;
    }

    pub fn follow(&mut self, target: &Target, view: &View) -> Option<Usage> {
        let connections = &self.handles.runner.connections;
        let wanted = subjects(target, &view.observation)
            .filter(|source| source.measured.is_some() || self.handles.may_quote)
            .filter(|_| !view.is_past && connections.transport(&target.site).is_ok());
        if wanted.as_ref() != self.running.as_ref().map(|(subjects, ..)| subjects) {
            self.running = wanted.map(|subjects| {
                let (sender, latest) = watch::channel(None);
                let polls =
                    connections.clone().watch_usage(subjects.clone(), move |usage| drop(sender.send(Some(usage))));
                (subjects, latest, Task::start_after_rest(&self.handles.redraw, polls))
            });
        }
        self.running.as_ref()?.1.borrow().clone()
    }
}

fn subjects(target: &Target, observation: &Observation) -> Option<UsageSource> {
    let (cluster, site) = observation.site(&target.site)?;
    match &target.object {
        ObjectRef::Node(id) => {
            let measured = Some((site.id.clone(), Measured::Node(id.clone())));
            site.workload.nodes.get(id)?.is_ready().then(|| UsageSource { measured, ..UsageSource::default() })
        }
        ObjectRef::Allocation(id) => {
            let allocation = site.workload.allocations.get(id).filter(|each| each.is_running())?;
            let measured = Some((site.id.clone(), Measured::Allocation(id.clone())));
            Some(UsageSource { measured, ..checks_of(cluster, site, allocation) })
        }
        ObjectRef::Service(service) => {
            let mut instances = site.registry.instances(service).iter();
            instances.find_map(|entry| checks_if_failing(cluster, site, entry))
        }
        _ => None,
    }
}

fn checks_of(cluster: &Cluster, region: &Site, allocation: &Allocation) -> UsageSource {
    let mut declared = region.workload.group_of(allocation).into_iter().flat_map(|group| &group.services);
    let in_consul =
        cluster.registrations(region, &allocation.id).find(|(site, _)| site.id.provider == Provider::Consul);
    UsageSource {
        measured: None,
        allocation: Some((region.id.clone(), allocation.id.clone())),
        has_nomad_checks: declared.any(|each| each.has_checks && each.provider == Provider::Nomad),
        consul: in_consul.map(|(site, entry)| entries_beside(site, entry, &allocation.id)),
    }
}

/// Nomad's registry holds no check results, so an entry there goes by its allocation's health.
fn checks_if_failing(cluster: &Cluster, site: &Site, entry: &Registration) -> Option<UsageSource> {
    let is_failing = entry.health > Health::Passing;
    match cluster.owner(site, entry) {
        Some((region, owner)) => {
            let is_in_doubt =
                entry.health == Health::Unreported && owner.is_running() && !region.was_counted_healthy(owner);
            (is_failing || is_in_doubt).then(|| checks_of(cluster, region, owner))
        }
        None => is_failing
            .then(|| UsageSource { consul: Some(entries_beside(site, entry, &entry.id)), ..UsageSource::default() }),
    }
}

fn entries_beside(datacenter: &Site, entry: &Registration, id: &Text) -> ConsulEntries {
    let address = datacenter.catalog_nodes.get(&entry.node).map(|node| node.address.clone()).unwrap_or_default();
    ConsulEntries { datacenter: datacenter.id.clone(), node: entry.node.clone(), address, id: id.clone() }
}

pub fn add(page: &mut Page, context: PageContext) {
    let Some(usage) = context.usage else { return };
    if let Some((limits, latest)) = usage.limits.zip(usage.samples.last()) {
        let mut chart = |label, of: fn(&Resources) -> f64, unit| {
            let (used, limit) = (of(latest), of(&limits));
            if limit.is_infinite() {
                return page.fact(label, format!("{used:.0} {unit}, with no limit"));
            }
            let strip = sparks::against(limit, usage.samples.iter().map(of));
            // No running process takes no memory: the driver has no way to measure it.
            if latest.memory <= 0.0 {
                return page.toned(label, format!("not measured, of {limit:.0} {unit}"), Tone::Faint);
            }

            let amounts =
                Cell::text(format!("{used:.0} of {limit:.0} {unit}")).toned(Tone::plain_if(used < limit * 0.9));
            page.cells(
                label,
                vec![gauges::gauge(whole(used), whole(limit)), amounts, Cell::text(strip).toned(Tone::Faint)],
            );
        };
        chart("CPU used", |each| each.cpu, "MHz");
        chart("Memory used", |each| each.memory / MIB, "MiB");
        if let Some((used, size)) = latest.disk {
            page.cells(
                "Disk used",
                vec![gauges::gauge(used, size), Cell::text(format!("{} of {} GiB", used >> 30, size >> 30))],
            );
        }
    }
    for failure in &usage.failures {
        page.toned("Not read", failure, Tone::Caution);
    }
    for check in &usage.checks {
        let service = if check.service.is_empty() { String::new() } else { format!(" of {}", check.service) };
        let output = context.cluster.mask_unknown_uuids(&check.output);
        page.toned("Check", format!("{}: {}{service}. {output}", check.health, check.name), check.health);
    }
}
