//! The live part of an allocation's or a node's detail: resource use and health checks.

use tokio::sync::watch;

use crate::engine::Observation;
use crate::lookup::{Resources, Usage, UsageSource, whole};
use crate::model::{ObjectRef, Provider, Text};
use crate::ui::handles::Handles;
use crate::ui::view::{Target, View};
use crate::ui::views::details::context::PageContext;
use crate::ui::widgets::cell::Cell;
use crate::ui::widgets::page::Page;
use crate::ui::widgets::task::Task;
use crate::ui::widgets::theme::Tone;
use crate::ui::widgets::{gauges, sparks};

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
    let about = |id: &Text, is_node| UsageSource {
        site: site.id.clone(),
        id: id.clone(),
        is_node,
        has_nomad_services: false,
        consul: None,
    };
    match &target.object {
        ObjectRef::Node(id) => site.workload.nodes.get(id)?.is_ready().then(|| about(id, true)),
        ObjectRef::Allocation(id) => {
            let allocation = site.workload.allocations.get(id).filter(|each| each.is_running())?;
            let group = site.workload.group_of(allocation);
            let has_nomad_services = group
                .iter()
                .flat_map(|group| &group.services)
                .any(|each| each.has_checks && each.provider == Provider::Nomad);
            let in_consul = cluster.registrations(site, id).find(|(site, _)| site.id.provider == Provider::Consul);
            Some(UsageSource {
                has_nomad_services,
                consul: in_consul.map(|(site, entry)| (site.id.clone(), entry.node.clone())),
                ..about(id, false)
            })
        }
        _ => None,
    }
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
        let output: String = check.output.chars().take(400).collect();
        page.toned("Check", format!("{}: {}{service}. {output}", check.health, check.name), check.health);
    }
}
