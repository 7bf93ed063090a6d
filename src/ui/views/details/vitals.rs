//! The live part of an allocation's or a node's detail: resource use and health checks.

use tokio::sync::watch;

use crate::engine::Snapshot;
use crate::lookup::{Resources, Subjects, Vitals};
use crate::model::{Object, Provider, Text};
use crate::ui::handles::Links;
use crate::ui::view::{Target, View};
use crate::ui::views::details::scene::Scene;
use crate::ui::widgets::page::Page;
use crate::ui::widgets::sparks;
use crate::ui::widgets::task::Task;
use crate::ui::widgets::theme::Tone;

const MIB: f64 = 1_048_576.0;

/// Polls for as long as it is kept.
pub struct Monitor {
    links: Links,
    running: Option<(Subjects, watch::Receiver<Option<Vitals>>, Task<()>)>,
}

impl Monitor {
    pub fn new(links: &Links) -> Self {
        Self { links: links.clone(), running: None }
    }

    pub fn follow(&mut self, target: &Target, view: &View) -> Option<Vitals> {
        let directory = &self.links.operator.directory;
        let wanted =
            subjects(target, &view.snapshot).filter(|_| !view.is_past && directory.transport(&target.site).is_ok());
        if wanted.as_ref() != self.running.as_ref().map(|(subjects, ..)| subjects) {
            self.running = wanted.map(|subjects| {
                let (sender, latest) = watch::channel(None);
                let polls =
                    directory.clone().watch_vitals(subjects.clone(), move |vitals| drop(sender.send(Some(vitals))));
                (subjects, latest, Task::start(&self.links.redraw, polls))
            });
        }
        self.running.as_ref()?.1.borrow().clone()
    }
}

fn subjects(target: &Target, snapshot: &Snapshot) -> Option<Subjects> {
    let (cluster, site) = snapshot.site(&target.site)?;
    let about = |id: &Text, is_node| Subjects {
        site: site.id.clone(),
        id: id.clone(),
        is_node,
        has_nomad_services: false,
        consul: None,
    };
    match &target.object {
        Object::Node(id) => site.workload.nodes.get(id)?.is_ready().then(|| about(id, true)),
        Object::Allocation(id) => {
            let allocation = site.workload.allocations.get(id).filter(|each| each.is_running())?;
            let group = site.workload.group_of(allocation);
            let has_nomad_services = group
                .iter()
                .flat_map(|group| &group.services)
                .any(|each| each.has_checks && each.provider == Provider::Nomad);
            let in_consul = cluster.registrations(site, id).find(|(site, _)| site.id.provider == Provider::Consul);
            Some(Subjects {
                has_nomad_services,
                consul: in_consul.map(|(site, entry)| (site.id.clone(), entry.node.clone())),
                ..about(id, false)
            })
        }
        _ => None,
    }
}

pub fn add(page: &mut Page, scene: Scene) {
    let Some(vitals) = scene.vitals else { return };
    if let Some((limits, latest)) = vitals.limits.zip(vitals.usage.last()) {
        let mut chart = |label, of: fn(&Resources) -> f64, unit| {
            let (used, limit) = (of(latest), of(&limits));
            let strip = sparks::against(limit, vitals.usage.iter().map(of));
            // No running process takes no memory: the driver has no way to measure it.
            if latest.memory <= 0.0 {
                return page.toned(label, format!("not measured, of {limit:.0} {unit}"), Tone::Faint);
            }
            page.toned(
                label,
                format!("{:<20} {strip}", format!("{used:.0} of {limit:.0} {unit}")),
                Tone::plain_if(used < limit * 0.9),
            );
        };
        chart("CPU", |each| each.cpu, "MHz");
        chart("Memory", |each| each.memory / MIB, "MiB");
    }
    for failure in &vitals.failures {
        page.toned("Not read", failure, Tone::Caution);
    }
    for check in &vitals.checks {
        let service = if check.service.is_empty() { String::new() } else { format!(" of {}", check.service) };
        let output: String = check.output.chars().take(400).collect();
        page.toned("Check", format!("{}: {}{service}. {output}", check.health, check.name), check.health);
    }
}
