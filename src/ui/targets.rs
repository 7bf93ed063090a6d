//! From what is selected to what a key is about: a finding's allocation, a service's jobs, an object's command.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::analysis::context::command;
use crate::engine::Observation;
use crate::model::{Allocation, Key, Object, Provider, SiteId, Text, quoted};
use crate::ui::view::Target;

/// For a finding, the most specific object that it names.
pub fn concrete(target: Target, observation: &Observation) -> Target {
    let Object::Finding(id) = &target.object else { return target };
    let (Some(finding), Some((cluster, site))) = (observation.finding(id), observation.site(&target.site)) else {
        return target;
    };
    let subject = &finding.diagnosis.subject;
    let mut regions = std::iter::once(site).chain(cluster.sites_of(Provider::Nomad));
    if let Some(id) = &subject.allocation
        && let Some(region) = regions.find(|region| region.workload.allocations.get(id).is_some())
    {
        return Target::new(&region.id, Object::Allocation(id.clone()));
    }
    let named = [
        finding
            .diagnosis
            .related
            .first()
            .filter(|object| subject.job.is_some() && matches!(object, Object::Allocation(_)))
            .cloned(),
        subject.job_key().map(Object::Job),
        subject.node.clone().map(Object::Node),
        subject.server.clone().map(Object::Server),
        subject.service_key().map(Object::Service),
        finding.diagnosis.related.first().cloned(),
    ];
    Target::new(&site.id, named.into_iter().flatten().next().unwrap_or(Object::Site))
}

pub fn job(target: &Target, observation: &Observation) -> Option<(SiteId, Key)> {
    let workload = &observation.site(&target.site)?.1.workload;
    let job = match &target.object {
        Object::Job(job) | Object::Group(job, _) | Object::Versions(job, _) => job,
        Object::Evaluation(id) => &workload.evaluations.get(id)?.job,
        Object::Deployment(id) => &workload.deployments.get(id)?.job,
        _ => return allocations(target, observation).first().map(|(site, each)| ((*site).clone(), each.job.clone())),
    };
    Some((target.site.clone(), job.clone()))
}

/// With their regions. Those that run come first, and then the newest.
pub fn allocations<'a>(target: &Target, observation: &'a Observation) -> Vec<(&'a SiteId, &'a Arc<Allocation>)> {
    let Some((cluster, site)) = observation.site(&target.site) else { return Vec::new() };
    let (workload, here) = (&site.workload, |allocation| (&site.id, allocation));
    let mut found: Vec<(&SiteId, &Arc<Allocation>)> = match &target.object {
        Object::Allocation(id) | Object::Directory(id, _) | Object::File(id, _) => {
            workload.allocations.get(id).map(here).into_iter().collect()
        }
        Object::Group(job, group) => workload.of_job(job).filter(|each| each.group == *group).map(here).collect(),
        Object::Service(service) => {
            let owners = site.registry.instances(service).iter().filter_map(|entry| cluster.owner(site, entry));
            owners.map(|(region, allocation)| (&region.id, allocation)).collect()
        }
        Object::Job(_) | Object::Versions(..) | Object::Evaluation(_) | Object::Deployment(_) => {
            job(target, observation).into_iter().flat_map(|(_, job)| workload.of_job(&job)).map(here).collect()
        }
        Object::Site | Object::Server(_) | Object::Node(_) | Object::Finding(_) => Vec::new(),
    };
    found.sort_by_key(|(_, each)| (each.is_terminal(), Reverse(each.created), &each.id));
    found.dedup_by_key(|(_, each)| &each.id);
    found
}

/// Its id, or its name if it has none.
pub fn identifier(Target { site, object }: &Target) -> &Text {
    match object {
        Object::Server(id)
        | Object::Node(id)
        | Object::Allocation(id)
        | Object::Evaluation(id)
        | Object::Deployment(id)
        | Object::Finding(id) => id,
        Object::Job(key) | Object::Service(key) | Object::Versions(key, _) | Object::Group(key, _) => &key.name,
        Object::Directory(_, path) | Object::File(_, path) => path,
        Object::Site => &site.name,
    }
}

/// The `nomad` or `consul` command that shows the same.
pub fn cli_command(target: &Target, observation: &Observation) -> Option<String> {
    let site = observation.site(&target.site)?.1;
    let namespace = job(target, observation).map(|(_, job)| job.namespace);
    let about = |words| command(site, words, namespace.as_deref(), Some(identifier(target)));
    Some(match &target.object {
        Object::Finding(id) => observation.finding(id)?.diagnosis.command.clone(),
        Object::Site | Object::Server(_) => command(site, "operator raft list-peers -stale", None, None),
        Object::Service(service) if site.id.provider == Provider::Consul => {
            format!("{} -service={}", command(site, "catalog nodes", None, None), quoted(&service.name))
        }
        Object::Service(service) => command(site, "service info", Some(&service.namespace), Some(&service.name)),
        Object::Node(_) => about("node status"),
        Object::Job(_) | Object::Group(..) => about("job status"),
        Object::Versions(..) => about("job history -p"),
        Object::Allocation(_) => about("alloc status"),
        Object::Evaluation(_) => about("eval status"),
        Object::Deployment(_) => about("deployment status"),
        Object::Directory(id, path) | Object::File(id, path) => {
            format!("{} {}", command(site, "alloc fs", namespace.as_deref(), Some(id)), quoted(path))
        }
    })
}
