//! The templates that read a Nomad variable or a Consul key.

use crate::diagnosis::prelude::*;

/// One template of one group, for one thing that it names.
pub struct Reader<'a> {
    pub region: &'a Site,
    pub job: &'a Key,
    pub group: &'a Group,
    pub file: &'a ConfigurationFile,
    /// Those that render it, or have failed and are yet to be replaced.
    pub allocations: Vec<&'a Allocation>,
    pub named: ObjectRef,
}

impl Reader<'_> {
    /// A template may name a prefix, as with `tree` or `nomadVarList`.
    pub fn reads(&self, object: &ObjectRef) -> bool {
        let is_within = |prefix: &str, path: &str| {
            path.strip_prefix(prefix.trim_end_matches('/')).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        match (&self.named, object) {
            (ObjectRef::ConsulKey(prefix), ObjectRef::ConsulKey(key)) => is_within(prefix, key),
            (ObjectRef::Variable(prefix), ObjectRef::Variable(variable)) => {
                prefix.namespace == variable.namespace && is_within(&prefix.name, &variable.name)
            }
            _ => false,
        }
    }

    /// `api.app, task main`
    pub fn name(&self) -> String {
        format!("{}.{}, task {}", self.job, self.group.name, self.file.task)
    }
}

/// Of a region's variables, or of a datacenter's keys.
pub fn all_readers<'a>(cluster: &'a Cluster, site: &'a Site) -> Vec<Reader<'a>> {
    let of_keys = site.id.provider == Provider::Consul;
    let mut found: BTreeMap<_, Reader> = BTreeMap::new();
    for region in cluster.sites_of(Provider::Nomad).filter(|region| of_keys || region.id == site.id) {
        let workload = &region.workload;
        let mut add = |job: &'a Key, group: &'a Group, allocation: Option<&'a Allocation>| {
            for file in &group.configuration {
                let objects = file.inputs.iter().filter_map(|input| input.object(&job.namespace));
                for named in objects.filter(|object| matches!(object, ObjectRef::ConsulKey(_)) == of_keys) {
                    let key = (&region.id, job, &group.name, &file.path, named.clone());
                    let new = || Reader { region, job, group, file, allocations: Vec::new(), named };
                    found.entry(key).or_insert_with(new).allocations.extend(allocation);
                }
            }
        };
        let uses_site =
            |each: &Allocation| !of_keys || cluster.datacenter_of(region, each).is_none_or(|own| own.id == site.id);
        for job in workload.jobs.iter().filter(|job| !job.stopped) {
            let current = workload.of_job(&job.key).filter(|each| each.is_wanted() || each.awaits_replacement());
            let mut current = current.peekable();
            if let (None, Some(spec)) = (current.peek(), workload.current_spec(&job.key).filter(|_| !job.is_dead())) {
                spec.groups.iter().for_each(|group| add(&job.key, group, None));
            }
            for allocation in current {
                if let Some(group) =
                    workload.group_of(allocation).filter(|own| !own.configuration.is_empty() && uses_site(allocation))
                {
                    add(&job.key, group, Some(allocation));
                }
            }
        }
    }
    found.into_values().collect()
}

pub fn readers_of<'a>(cluster: &'a Cluster, site: &'a Site, object: &ObjectRef) -> Vec<Reader<'a>> {
    let mut all = all_readers(cluster, site);
    all.retain(|reader| reader.reads(object));
    all.dedup_by(|one, other| std::ptr::eq(one.file, other.file));
    all
}
