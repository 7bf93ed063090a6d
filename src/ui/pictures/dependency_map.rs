//! What needs what, from the jobs that nothing needs down to those that need nothing. The sick paths come first.

use crate::diagnosis::jobs::dependencies::{ServiceId, needed_by};
use crate::ui::prelude::*;

pub const PICTURE: Picture =
    Picture {
        title: "DEPENDENCIES", legend: "─▸ needs  ═▸ needs one that is short", marks_selection: false, draw
    };

const DEEPEST: usize = 6;
const MOST_LINES: usize = 200;

struct Map<'a> {
    cluster: &'a Cluster,
    region: &'a Site,
    graph: ServiceGraph<'a>,
    now: Time,
    /// Each job's own needs are drawn once.
    drawn: HashSet<&'a Key>,
}

/// A service that is needed, with the job that provides it if one does.
struct Need<'a> {
    name: String,
    spec: Option<&'a Spec>,
    counts: HealthCounts,
}

fn needs_of(spec: &Spec) -> BTreeSet<ServiceId> {
    spec.groups.iter().flat_map(|group| needed_by(&spec.job.key, group)).collect()
}

impl<'a> Map<'a> {
    fn job(&self, spec: &'a Spec) -> Need<'a> {
        let counts = self.region.job_health.get(&spec.job.key).copied().unwrap_or_default();
        Need { name: spec.job.key.to_string(), spec: Some(spec), counts }
    }

    fn need(&self, id: &ServiceId) -> Need<'a> {
        let running =
            self.graph.providers(id).iter().map(|(spec, _)| self.job(spec)).filter(|need| need.counts.wanted > 0);
        running.min_by_key(|need| !need.counts.is_short()).unwrap_or_else(|| {
            let sites =
                || self.cluster.sites_of(id.0).filter(|site| id.0 == Provider::Consul || site.id == self.region.id);
            let instances: Vec<_> = sites().flat_map(|site| site.registry.instances(&id.1)).collect();
            let is_known = sites().any(|site| site.require_current(&[Source::Services], self.now).is_ok());
            let healthy = instances.iter().filter(|entry| entry.health < Health::Critical).count();
            Need {
                name: id.1.name.to_string(),
                spec: None,
                counts: HealthCounts { healthy, unknown: (!is_known).into(), wanted: instances.len().max(1) },
            }
        })
    }

    /// Goes on in the last line. Returns whether anything from here down is short.
    fn add(&mut self, need: &Need<'a>, depth: usize, lines: &mut Vec<Line<'static>>) -> bool {
        let Some(line) = lines.last_mut() else { return false };
        let mut is_sick = need.counts.is_short();
        line.push_span(Span::styled(format!("{} ", need.name), if is_sick { Tone::Bad } else { Tone::Plain }));
        line.extend(gauges::allocations(need.counts).spans(self.now));
        let indent = line.width();
        let Some(spec) = need.spec.filter(|spec| depth < DEEPEST && self.drawn.insert(&spec.job.key)) else {
            return is_sick;
        };
        let mut needs: Vec<Need> = needs_of(spec).iter().map(|id| self.need(id)).collect();
        needs.sort_by_key(|each| !each.counts.is_short());
        for (position, next) in needs.iter().enumerate() {
            lines.extend((position > 0).then(|| Line::raw(" ".repeat(indent))));
            let (shaft, tone) = if next.counts.is_short() { ("═", Tone::Bad) } else { ("─", Tone::Faint) };
            let arrow = Span::styled(format!(" {}{shaft}▸ ", if position > 0 { "└" } else { shaft }), tone);
            lines.last_mut().into_iter().for_each(|line| line.push_span(arrow.clone()));
            is_sick |= self.add(next, depth + 1, lines);
        }
        is_sick
    }
}

fn draw(view: &View, _: &Canvas) -> Vec<Line<'static>> {
    let mut trees = Vec::new();
    for (cluster, region) in view.sites().filter(|(_, site)| site.id.provider == Provider::Nomad) {
        let mut map =
            Map { cluster, region, graph: ServiceGraph::of(region), now: view.observation.now, drawn: HashSet::new() };
        let jobs = region.workload.jobs.iter().filter(|job| job.is_long_running());
        let mut specs: Vec<&Spec> = jobs
            .filter_map(|job| Some(&**region.workload.current_spec(&job.key)?))
            .filter(|spec| !needs_of(spec).is_empty())
            .collect();
        // Those that others need come last, and begin a tree of their own only if they are in a cycle.
        let is_needed = |spec: &Spec| {
            spec.groups
                .iter()
                .flat_map(|group| provided_by(&spec.job.key, group))
                .any(|id| !map.graph.readers(&id).is_empty())
        };
        specs.sort_by_cached_key(|spec| (is_needed(spec), &spec.job.key));
        for spec in specs {
            if !map.drawn.contains(&spec.job.key) {
                let mut lines =
                    vec![Line::from(Span::styled(format!("{}  ", view.observation.label(&region.id)), Tone::Faint))];
                trees.push((map.add(&map.job(spec), 0, &mut lines), lines));
            }
        }
    }
    trees.sort_by_key(|(is_sick, _)| !is_sick);
    trees.into_iter().flat_map(|(_, lines)| lines).take(MOST_LINES).collect()
}
