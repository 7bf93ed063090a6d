//! Which objects of a site are read in full: the suspects first, and then an even sample of the rest.

use std::cmp::Reverse;
use std::hash::Hash;

use crate::history::prelude::*;

const JOBS: usize = 30;
const ALLOCATIONS: usize = 60;
const NODES: usize = 20;
/// Of one suspected job: its newest sick allocations, and healthy ones to compare them with.
const SICK: usize = 4;
const HEALTHY: usize = 2;

pub struct Selection<'a> {
    pub jobs: Vec<Key>,
    pub allocations: Vec<&'a Allocation>,
    /// Servers, and then the agents of nodes.
    pub agents: Vec<AgentRef>,
}

/// A fifth of the room is kept for the rest, so that there is something to compare the suspects with.
fn choose<T: Clone, I: Eq + Hash>(suspects: Vec<T>, all: &[T], most: usize, id: impl Fn(&T) -> I) -> Vec<T> {
    let mut seen = HashSet::new();
    let mut chosen: Vec<T> = suspects.into_iter().filter(|each| seen.insert(id(each))).take(most - most / 5).collect();
    let rest: Vec<&T> = all.iter().filter(|each| !seen.contains(&id(each))).collect();
    let step = rest.len().div_ceil(most - chosen.len()).max(1);
    chosen.extend(rest.into_iter().step_by(step).cloned());
    chosen
}

impl<'a> Selection<'a> {
    pub fn of(observation: &Observation, cluster: &Cluster, site: &'a Site, named: &[(SiteId, ObjectRef)]) -> Self {
        let workload = &site.workload;
        let findings = observation.all_findings().filter(|finding| finding.site == site.id);
        let of_findings = findings.flat_map(|finding| {
            let signal = &finding.signal;
            [Some(signal.subject.clone()), signal.job().map(ObjectRef::Job)].into_iter().flatten()
        });
        let named = named.iter().filter(|(own, _)| *own == site.id).map(|(_, object)| object.clone());
        let suspects: Vec<ObjectRef> = named.chain(of_findings).collect();
        let named_allocations =
            || suspects.iter().filter_map(|each| Some(&**workload.allocations.get(each.allocation_id()?)?));

        let named_jobs =
            suspects.iter().filter_map(|each| if let ObjectRef::Job(job) = each { Some(job) } else { None });
        let suspected_jobs: Vec<Key> = named_jobs.chain(named_allocations().map(|each| &each.job)).cloned().collect();
        let mut all_jobs: Vec<Key> = workload.job_keys().cloned().collect();
        all_jobs.sort();
        let jobs = choose(suspected_jobs.clone(), &all_jobs, JOBS, Key::clone);

        let of_jobs = jobs.iter().filter(|job| suspected_jobs.contains(job)).flat_map(|job| {
            let mut own: Vec<&Allocation> = workload.of_job(job).map(AsRef::as_ref).collect();
            own.sort_by_key(|each| Reverse(each.created));
            let (healthy, sick): (Vec<_>, Vec<_>) =
                own.into_iter().partition(|each| each.is_serving() && each.restarts() == 0);
            let room = SICK + HEALTHY - sick.len().min(SICK);
            sick.into_iter().take(SICK).chain(healthy.into_iter().take(room))
        });
        let suspected: Vec<&Allocation> = named_allocations().take(ALLOCATIONS / 3).chain(of_jobs).collect();
        let all: Vec<&Allocation> = jobs.iter().flat_map(|job| workload.of_job(job)).map(AsRef::as_ref).collect();
        let allocations = choose(suspected.clone(), &all, ALLOCATIONS, |each| each.id.clone());

        let is_node = |each: &&ObjectRef| matches!(each, ObjectRef::Node(_) | ObjectRef::ConsulNode(_));
        let hosts = suspected.iter().map(|each| ObjectRef::Node(each.node.clone()));
        let suspected_nodes = suspects.iter().filter(is_node).cloned().chain(hosts).collect();
        let clients = workload.nodes.iter().map(|node| ObjectRef::node(node));
        let all_nodes: Vec<ObjectRef> =
            clients.chain(site.catalog_nodes.keys().map(Text::clone).map(ObjectRef::ConsulNode)).collect();
        let nodes = choose(suspected_nodes, &all_nodes, NODES, ObjectRef::clone);
        let servers: Vec<Text> = site.raft.servers().into_iter().map(|server| server.address).collect();
        let machines = servers.iter().cloned().map(ObjectRef::Server).chain(nodes);
        let agents = machines.flat_map(|each| cluster.agents_of(site, &each)).filter(|(own, _)| own.id == site.id);
        // A Consul server is in the catalog as well.
        let is_repeat = |agent: &AgentRef| matches!(agent, AgentRef::ConsulNode { address, .. } if servers.iter().any(|own| crate::cluster::host_of(own) == &**address));
        Self { jobs, allocations, agents: agents.map(|(_, agent)| agent).filter(|agent| !is_repeat(agent)).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suspects_come_first_and_leave_room_for_a_sample_of_the_rest() {
        let all: Vec<u32> = (0..50_000).collect();
        assert_eq!(choose(vec![7, 49_999, 7], &all, 5, |each| *each), [7, 49_999, 0, 16_667, 33_333]);
        assert_eq!(choose((100..200).collect(), &all, 5, |each| *each), [100, 101, 102, 103, 0]);
        assert_eq!(choose(vec![2], &all[..4], 5, |each| *each), [2, 0, 1, 3]);
    }
}
