//! Which jobs provide a service, and which jobs need one.

use crate::diagnosis::prelude::*;

/// A service as its registry names it: with the job's namespace in Nomad's, and with none in Consul.
pub type ServiceId = (Provider, Key);

pub fn service_id(provider: Provider, job: &Key, name: &Text) -> ServiceId {
    (provider, Key::new(if provider == Provider::Nomad { &job.namespace } else { "" }, name))
}

pub fn provided_by<'a>(job: &'a Key, group: &'a Group) -> impl Iterator<Item = ServiceId> + use<'a> {
    group.services.iter().map(|each| service_id(each.provider, job, &each.name))
}

/// Leaves out the group's own services, through which the members of a cluster find each other.
pub fn needed_by<'a>(job: &'a Key, group: &'a Group) -> impl Iterator<Item = ServiceId> + use<'a> {
    let services = group.dependencies.iter().filter_map(|each| match each {
        Dependency::Service(provider, name) => Some(service_id(*provider, job, name)),
        _ => None,
    });
    services.filter(|needed| provided_by(job, group).all(|own| own != *needed))
}

/// Of one region, by the current version of each job.
#[derive(Default)]
pub struct ServiceGraph<'a> {
    providers: HashMap<ServiceId, Vec<(&'a Spec, &'a Group)>>,
    dependents: HashMap<ServiceId, Vec<(&'a Spec, &'a Group)>>,
}

impl<'a> ServiceGraph<'a> {
    pub fn of(region: &'a Site) -> Self {
        let mut graph = Self::default();
        let jobs = region.workload.jobs.iter().filter(|job| job.parent.is_none());
        let mut specs: Vec<&Spec> = jobs.filter_map(|job| Some(&**region.workload.current_spec(&job.key)?)).collect();
        specs.sort_by_key(|spec| &spec.job.key);
        for (spec, group) in specs.into_iter().flat_map(|spec| spec.groups.iter().map(move |group| (spec, group))) {
            for service in provided_by(&spec.job.key, group) {
                graph.providers.entry(service).or_default().push((spec, group));
            }
            for service in needed_by(&spec.job.key, group).filter(|_| !spec.job.stopped) {
                graph.dependents.entry(service).or_default().push((spec, group));
            }
        }
        graph
    }

    /// Stopped jobs are among them, if their specification was read.
    pub fn providers(&self, service: &ServiceId) -> &[(&'a Spec, &'a Group)] {
        self.providers.get(service).map_or(&[], Vec::as_slice)
    }

    /// The jobs that need the service themselves.
    pub fn readers(&self, service: &ServiceId) -> BTreeSet<&'a Key> {
        self.dependents.get(service).into_iter().flatten().map(|(spec, _)| &spec.job.key).collect()
    }

    /// The jobs that need any of these services, directly or through others.
    pub fn dependents(&self, services: impl IntoIterator<Item = ServiceId>) -> BTreeSet<&'a Key> {
        self.dependent_groups(services).into_iter().map(|(job, _)| job).collect()
    }

    /// The same, by job and group.
    pub fn dependent_groups(&self, services: impl IntoIterator<Item = ServiceId>) -> BTreeSet<(&'a Key, &'a Text)> {
        let (mut unvisited, mut seen): (Vec<ServiceId>, _) = (services.into_iter().collect(), BTreeSet::new());
        while let Some(service) = unvisited.pop() {
            for (spec, group) in self.dependents.get(&service).into_iter().flatten() {
                if seen.insert((&spec.job.key, &group.name)) {
                    unvisited.extend(provided_by(&spec.job.key, group));
                }
            }
        }
        seen
    }
}
