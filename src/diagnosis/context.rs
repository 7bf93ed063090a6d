//! What a rule may look at.

use crate::cluster::{
    Allocation, Cluster, Edge, Key, Link, ObjectRef, Provider, Signal, Site, SiteId, Source, SubjectNames, Text, Time,
    Unreadable, quoted,
};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub now: Time,
    pub cluster: &'a Cluster,
    pub site: &'a Site,
}

impl<'a> Context<'a> {
    pub fn of(clusters: &'a [Cluster], site: &SiteId, now: Time) -> Option<Self> {
        let cluster = clusters.iter().find(|cluster| cluster.name == site.cluster)?;
        Some(Self { now, cluster, site: cluster.sites.get(site)? })
    }

    pub fn is_consul(&self) -> bool {
        self.site.id.provider == Provider::Consul
    }

    /// Whether a region's allocations can be trusted. A rule's `needs` cover only its own site.
    pub fn require_current_allocations(&self, region: &Site) -> Result<(), Unreadable> {
        region.require_current(&[Source::Jobs, Source::Allocations], self.now)
    }

    /// What finding ids are made of, so no name may be added or dropped.
    pub fn names_of(&self, subject: &ObjectRef) -> SubjectNames {
        let (workload, none) = (&self.site.workload, SubjectNames::default());
        let of_allocation =
            |id: &Text| workload.allocations.get(id).map(|each| SubjectNames::of_allocation(each)).unwrap_or_default();
        match subject.clone() {
            ObjectRef::Server(address) => SubjectNames { server: Some(address), ..none },
            ObjectRef::Node(id) => SubjectNames {
                node_name: workload.nodes.get(&id).map(|node| node.name.clone()),
                node: Some(id),
                ..none
            },
            ObjectRef::ConsulNode(name) => SubjectNames { node_name: Some(name), ..none },
            ObjectRef::Job(job) => SubjectNames::of_job(&job),
            ObjectRef::Group(job, group) => SubjectNames { group: Some(group), ..SubjectNames::of_job(&job) },
            ObjectRef::Allocation(id) => of_allocation(&id),
            ObjectRef::File(id, path) => SubjectNames { file: Some(path), ..of_allocation(&id) },
            ObjectRef::Service(service) => {
                SubjectNames { namespace: service.namespace.non_empty(), service: Some(service.name), ..none }
            }
            ObjectRef::MissingRegistration { allocation, service, id } => {
                SubjectNames { service: Some(service), service_id: Some(id), ..of_allocation(&allocation) }
            }
            // With no job or Nomad node, so that the finding keeps its id when the allocation is garbage collected.
            ObjectRef::Registration(entry) => SubjectNames {
                allocation: entry.allocation,
                node_name: entry.consul_node,
                service_id: Some(entry.id),
                ..self.names_of(&ObjectRef::Service(entry.service))
            },
            // No rule has these as its subject. One that does must give them names here.
            ObjectRef::Site
            | ObjectRef::Finding(_)
            | ObjectRef::Evaluation(_)
            | ObjectRef::Deployment(_)
            | ObjectRef::Variable(_)
            | ObjectRef::ConsulKey(_)
            | ObjectRef::Directory(..)
            | ObjectRef::Versions(..) => none,
        }
    }

    /// Fills in the job behind a registration. Returns false for a Consul entry of a namespace that is not watched.
    pub fn find_owner(&self, signal: &mut Signal) -> bool {
        let ObjectRef::Registration(entry) = &signal.subject else { return true };
        let Some(id) = &entry.allocation else { return true };
        signal.owner = self.cluster.allocation(self.site, id).map(|(_, allocation)| allocation.job.clone());
        let is_narrowed =
            self.cluster.entry_points.get(&Provider::Nomad).is_some_and(|entry| entry.namespace.is_some());
        signal.owner.is_some() || !(self.is_consul() && is_narrowed)
    }

    /// An edge to an object of this site.
    pub fn link(&self, edge: Edge, to: ObjectRef) -> Link {
        Link { edge, site: self.site.id.clone(), to, is_stated: true }
    }

    pub fn job_command(&self, words: &str, job: &Key) -> String {
        command(self.site, words, Some(&job.namespace), Some(&job.name))
    }
    /// A command to paste for this site. `words` are ours; `argument` is the cluster's, and gets quoted.
    pub fn command(&self, words: &str, argument: Option<&str>) -> String {
        command(self.site, words, None, argument)
    }

    /// The command that shows a client's warnings.
    pub fn monitor_command(&self, node: &Text) -> String {
        self.command(&format!("monitor -log-level=warn -node-id={}", quoted(node)), None)
    }
}

pub fn allocation_command(region: &Site, words: &str, allocation: &Allocation) -> String {
    command(region, words, Some(&allocation.job.namespace), Some(&allocation.id))
}

pub fn command(site: &Site, words: &str, namespace: Option<&str>, argument: Option<&str>) -> String {
    let provider = site.id.provider;
    let (flag, address_flag) =
        if provider == Provider::Nomad { ("region", "address") } else { ("datacenter", "http-addr") };
    let mut parts = vec![format!("{} {words} -{flag}={}", provider.program(), quoted(&site.id.name))];
    parts.extend(site.address.as_ref().map(|address| format!("-{address_flag}={}", quoted(address))));
    parts.extend(namespace.map(|namespace| format!("-namespace={}", quoted(namespace))));
    parts.extend(argument.filter(|argument| argument.starts_with('-')).map(|_| "--".to_owned()));
    parts.extend(argument.map(|argument| quoted(argument).into_owned()));
    parts.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::east;

    #[test]
    fn a_name_can_be_neither_shell_syntax_nor_a_flag() {
        let pasted = command(&Site::new(east()), "job status", Some("a b"), Some("-x;$(id)"));
        assert_eq!(pasted, "nomad job status -region=east -namespace='a b' -- '-x;$(id)'");
        let one_of_several = Site::at(east(), Some(&"https://prod:4646".into()));
        assert!(command(&one_of_several, "status", None, None).ends_with(" -address=https://prod:4646"));
    }
}
