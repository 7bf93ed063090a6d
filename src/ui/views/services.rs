//! `:services`

use std::collections::HashMap;

use super::list::{Origin, list_route};
use crate::ui::pictures::dependency_map;
use crate::ui::prelude::*;
use crate::ui::widgets::status::{by_allocations, count};

pub static ROUTE: Route =
    list_route::<ServiceRow>("services", &["svc"], "Services, with expected and registered instances");

pub struct ServiceRow {
    origin: Arc<Origin>,
    service: Key,
    /// `None` while unread.
    instances: Option<Vec<Arc<Registration>>>,
    /// `None` if no job that we know declares it.
    expected: Option<usize>,
    endpoints: Text,
    has_findings: bool,
    counts: HealthCounts,
}

impl ServiceRow {
    fn instances(&self) -> &[Arc<Registration>] {
        self.instances.as_deref().unwrap_or_default()
    }

    fn is_as_expected(&self) -> bool {
        self.instances.is_none() || self.expected.is_none_or(|expected| expected == self.instances().len())
    }

    /// Down, then with findings, then short or off its count, and then the rest.
    fn rank(&self) -> u8 {
        match () {
            () if self.instances.is_some() && self.counts.healthy + self.counts.unknown == 0 => 0,
            () if self.has_findings => 1,
            () if self.counts.is_short() || !self.is_as_expected() => 2,
            () => 3,
        }
    }

    /// Nomad's registry holds no check results, so an entry there counts by its allocation's health.
    fn picture(&self) -> Cell {
        let wanted = self.expected.unwrap_or(0).max(self.instances().len());
        self.instances.as_ref().map(|_| gauges::allocations(HealthCounts { wanted, ..self.counts })).into()
    }

    fn health(&self) -> Cell {
        let Some(worst) = self.instances().iter().map(|entry| entry.health).max() else { return Cell::NOTHING };
        let missing = self.expected.unwrap_or(0).saturating_sub(self.instances().len());
        if missing > 0 && worst <= Health::Passing && self.counts.healthy == self.counts.wanted {
            return Cell::text(format!("{missing} missing")).toned(Tone::Bad);
        }
        if worst == Health::Unreported {
            return by_allocations(self.counts);
        }
        let count = self.instances().iter().filter(|entry| entry.health == worst).count();
        let text = if worst <= Health::Passing { worst.to_string() } else { format!("{count} {worst}") };
        Cell::text(text).toned(worst)
    }
}

fn all_allocations(region: &Site) -> Vec<&Arc<Allocation>> {
    region.workload.allocations.iter().collect()
}

/// What the jobs ask for, whether or not it runs. A stopped job counts only where nothing else has its service.
fn declared(cluster: &Cluster) -> Vec<(&Site, Key, usize)> {
    let datacenters: Vec<&Site> = cluster.sites_of(Provider::Consul).collect();
    let mut found = Vec::new();
    for region in cluster.sites_of(Provider::Nomad) {
        let jobs = region.workload.jobs.iter().filter(|job| job.is_long_running());
        for spec in jobs.filter_map(|job| region.workload.current_spec(&job.key)) {
            for group in spec.groups.iter().filter(|group| group.count > 0) {
                for (declared, (provider, service)) in group.services.iter().zip(provided_by(&spec.job.key, group)) {
                    let site = match (provider, &datacenters[..]) {
                        (Provider::Nomad, _) => region,
                        (Provider::Consul, [only]) if !declared.in_other_consul => only,
                        (Provider::Consul, _) => continue,
                    };
                    let is_lasting = declared.task.as_ref().is_none_or(|task| group.is_main_task(task));
                    let is_due = !spec.job.stopped || site.registry.instances(&service).is_empty();
                    if is_lasting && is_due && !service.name.contains("${") {
                        found.push((site, service, usize::try_from(group.count).unwrap_or(usize::MAX)));
                    }
                }
            }
        }
    }
    found
}

impl Row for ServiceRow {
    const TITLE: &str = "SERVICES";
    const PICTURE: Option<Picture> = Some(dependency_map::PICTURE);
    const COLUMNS: &[Column<Self>] = &[
        column("SERVICE", 0, |row, _| Cell::text(&row.service.name).toned(Tone::plain_if(!row.has_findings))),
        column("NAMESPACE", 4, |row, _| Cell::text(&row.service.namespace)),
        column("REGION", 1, |row, _| Cell::text(&row.origin.label)),
        column("PROVIDER", 5, |row, _| Cell::text(row.origin.id.provider.program())),
        column("EXPECTED", 0, |row, _| row.expected.map(Cell::number).into()),
        column("REGISTERED", 0, |row, _| match &row.instances {
            Some(instances) => Cell::number(instances.len()).toned(Tone::plain_if(row.is_as_expected())),
            None => Cell::text("?").toned(Tone::Caution),
        }),
        column("", 2, |row, _| row.picture()),
        column("HEALTH", 0, |row, _| row.health()),
        column("ENDPOINTS", 6, |row, _| Cell::text(&row.endpoints)),
    ];

    fn collect(view: &View) -> Vec<Self> {
        let mut expected: HashMap<&SiteId, HashMap<Key, usize>> = HashMap::new();
        for cluster in &view.observation.clusters {
            cluster.each_expected(all_allocations, |site, service, _, _| {
                *expected.entry(&site.id).or_default().entry(service).or_default() += 1;
            });
            let mut wanted: HashMap<(&SiteId, Key), usize> = HashMap::new();
            for (site, service, count) in declared(cluster) {
                let sum = wanted.entry((&site.id, service)).or_default();
                *sum = sum.saturating_add(count);
            }
            // Canaries and system jobs run more than their count.
            for ((site, service), count) in wanted {
                let own = expected.entry(site).or_default().entry(service).or_default();
                *own = count.max(*own);
            }
        }
        let confirmed = view.observation.all_findings().filter(|finding| finding.is_confirmed());
        let troubled: Vec<(&SiteId, &Text)> =
            confirmed.filter_map(|each| Some((&each.site, each.signal.subject.service_name()?))).collect();
        let mut rows = Vec::new();
        for (cluster, site) in view.sites() {
            let (origin, expected) = (Origin::of(site, view), expected.remove(&site.id).unwrap_or_default());
            let unlisted = expected.keys().filter(|service| site.registry.pool(service).is_none());
            for service in site.registry.services().chain(unlisted) {
                let unread = site.registry.pool(service).is_some_and(|pool| pool.unread);
                let endpoints: Vec<_> = site.registry.instances(service).iter().map(|entry| entry.endpoint()).collect();
                rows.push(Self {
                    origin: Arc::clone(&origin),
                    service: service.clone(),
                    instances: (!unread).then(|| site.registry.instances(service).to_vec()),
                    expected: expected.get(service).copied(),
                    endpoints: endpoints.join(" ").into(),
                    counts: site
                        .registry
                        .instances(service)
                        .iter()
                        .map(|entry| count(cluster, site, entry, view.observation.now))
                        .sum(),
                    has_findings: troubled.contains(&(&site.id, &service.name)),
                });
            }
        }
        rows.retain(|row| {
            row.expected.is_some() || row.instances.as_ref().is_none_or(|instances| !instances.is_empty())
        });
        rows.sort_by_cached_key(|row| (row.rank(), row.service.name.clone(), row.origin.label.clone()));
        rows
    }

    fn namespace(&self) -> Option<&Text> {
        Some(&self.service.namespace)
    }
    fn target(&self) -> Target {
        Target::new(&self.origin.id, ObjectRef::Service(self.service.clone()))
    }
}
