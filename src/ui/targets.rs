//! From what is selected to what a key is about: a finding's allocation, a service's jobs, an object's command.

use std::sync::Arc;

use crate::cluster::{Allocation, Key, ObjectRef, Provider, SiteId, Text, quoted};
use crate::diagnosis::context::command;
use crate::diagnosis::jobs::allocations::newest_allocations;
use crate::diagnosis::observation::Observation;
use crate::ui::view::Target;

/// For a finding, the most specific object that it names.
pub fn concrete(target: Target, observation: &Observation) -> Target {
    let ObjectRef::Finding(id) = &target.object else { return target };
    let (Some(finding), Some((cluster, site))) = (observation.finding(id), observation.site(&target.site)) else {
        return target;
    };
    let (signal, subject) = (&finding.signal, &finding.signal.subject);
    let mut regions = std::iter::once(site).chain(cluster.sites_of(Provider::Nomad));
    if let Some(id) = subject.allocation_id()
        && let Some(region) = regions.find(|region| region.workload.allocations.get(id).is_some())
    {
        return Target::new(&region.id, ObjectRef::Allocation(id.clone()));
    }
    let object = match (subject, signal.related.first(), signal.job()) {
        (ObjectRef::Registration(entry), ..) => ObjectRef::Service(entry.service.clone()),
        (ObjectRef::Site, Some(related), _) | (_, Some(related @ ObjectRef::Allocation(_)), Some(_)) => related.clone(),
        (.., Some(job)) => ObjectRef::Job(job),
        _ => subject.clone(),
    };
    Target::new(&site.id, object)
}

pub fn job(target: &Target, observation: &Observation) -> Option<(SiteId, Key)> {
    let workload = &observation.site(&target.site)?.1.workload;
    let job = match &target.object {
        ObjectRef::Job(job) | ObjectRef::Group(job, _) | ObjectRef::Versions(job, _) => job,
        ObjectRef::Evaluation(id) => &workload.evaluations.get(id)?.job,
        ObjectRef::Deployment(id) => &workload.deployments.get(id)?.job,
        _ => return allocations(target, observation).first().map(|(site, each)| ((*site).clone(), each.job.clone())),
    };
    Some((target.site.clone(), job.clone()))
}

/// With their regions. Those that run come first, and then the newest.
pub fn allocations<'a>(target: &Target, observation: &'a Observation) -> Vec<(&'a SiteId, &'a Arc<Allocation>)> {
    if matches!(target.object, ObjectRef::Site | ObjectRef::Node(_)) {
        return Vec::new();
    }
    let all = newest_allocations(observation, &[(target.site.clone(), target.object.clone())]);
    all.into_iter().map(|(region, allocation)| (&region.id, allocation)).collect()
}

/// Its id, or its name if it has none.
pub fn identifier(Target { site, object }: &Target) -> &Text {
    match object {
        ObjectRef::Server(id)
        | ObjectRef::ConsulNode(id)
        | ObjectRef::ConsulKey(id)
        | ObjectRef::Node(id)
        | ObjectRef::Allocation(id)
        | ObjectRef::Evaluation(id)
        | ObjectRef::Deployment(id)
        | ObjectRef::MissingRegistration { id, .. }
        | ObjectRef::Finding(id) => id,
        ObjectRef::Registration(entry) => &entry.id,
        ObjectRef::Job(key)
        | ObjectRef::Variable(key)
        | ObjectRef::Service(key)
        | ObjectRef::Versions(key, _)
        | ObjectRef::Group(key, _) => &key.name,
        ObjectRef::Directory(_, path) | ObjectRef::File(_, path) => path,
        ObjectRef::Site => &site.name,
    }
}

/// The `nomad` or `consul` command that shows the same.
pub fn cli_command(target: &Target, observation: &Observation) -> Option<String> {
    let site = observation.site(&target.site)?.1;
    let namespace = job(target, observation).map(|(_, job)| job.namespace);
    let about = |words| command(site, words, namespace.as_deref(), Some(identifier(target)));
    Some(match &target.object {
        ObjectRef::Finding(id) => observation.finding(id)?.advice().command,
        ObjectRef::Site | ObjectRef::Server(_) => command(site, "operator raft list-peers -stale", None, None),
        ObjectRef::Service(service) if site.id.provider == Provider::Consul => {
            format!("{} -service={}", command(site, "catalog nodes", None, None), quoted(&service.name))
        }
        ObjectRef::Service(service) => command(site, "service info", Some(&service.namespace), Some(&service.name)),
        ObjectRef::Registration(entry) => {
            cli_command(&Target::new(&site.id, ObjectRef::Service(entry.service.clone())), observation)?
        }
        ObjectRef::MissingRegistration { allocation, .. } => {
            command(site, "alloc status", namespace.as_deref(), Some(allocation))
        }
        ObjectRef::Node(_) => about("node status"),
        ObjectRef::Variable(variable) => command(site, "var get", Some(&variable.namespace), Some(&variable.name)),
        ObjectRef::ConsulKey(key) => command(site, "kv get", None, Some(key)),
        ObjectRef::ConsulNode(name) => {
            format!("{} -node={}", command(site, "catalog services", None, None), quoted(name))
        }
        ObjectRef::Job(_) | ObjectRef::Group(..) => about("job status"),
        ObjectRef::Versions(..) => about("job history -p"),
        ObjectRef::Allocation(_) => about("alloc status"),
        ObjectRef::Evaluation(_) => about("eval status"),
        ObjectRef::Deployment(_) => about("deployment status"),
        ObjectRef::Directory(id, path) | ObjectRef::File(id, path) => {
            format!("{} {}", command(site, "alloc fs", namespace.as_deref(), Some(id)), quoted(path))
        }
    })
}
