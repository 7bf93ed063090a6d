//! What changed around a target: the reads that complete the sites' lists of changes, and the part that concerns it.

use crate::client::resources::acl_objects::AclPolicies;
use crate::client::resources::file_time::FileTime;
use crate::client::resources::key_index::KeyIndex;
use crate::client::resources::variables::{MOST_VARIABLES, Variables};
use crate::diagnosis::jobs::allocations::allocations_of;
use crate::diagnosis::jobs::dependencies::{ServiceGraph, needed_by, provided_by};
use crate::diagnosis::prelude::*;

/// A file that is written this soon after its allocation was created is the first rendering.
pub const FIRST_RENDERING: Duration = seconds(3);
/// A rendering follows a write within this time, a restart follows that, and so does a crash that comes of it.
pub const SOON_AFTER: Duration = seconds(60);

/// The jobs of one region whose changes may bear on a target: its own, and those that they need.
pub struct Surroundings<'a> {
    cx: Context<'a>,
    /// `None` for the whole region.
    nodes: Option<BTreeSet<&'a Text>>,
    jobs: Vec<&'a Job>,
    since: Time,
}

/// A rendered file that reads Consul keys, in the allocation that has had it for longest.
struct KeyReader<'a> {
    allocation: &'a Allocation,
    file: &'a ConfigurationFile,
    datacenter: &'a Site,
    /// It is rendered again for other reasons too.
    lists_services: bool,
}

impl<'a> Surroundings<'a> {
    pub fn of(cx: Context<'a>, object: &ObjectRef, since: Time) -> Self {
        let workload = &cx.site.workload;
        if *object == ObjectRef::Site {
            let jobs = workload.jobs.iter().filter(|job| job.parent.is_none()).map(AsRef::as_ref).collect();
            return Self { cx, nodes: None, jobs, since };
        }
        let own = allocations_of(&cx, object);
        let mut nodes: BTreeSet<&Text> = own.iter().map(|(_, each)| &each.node).collect();
        let mut jobs: BTreeSet<&Key> = own.iter().map(|(_, each)| &each.job).collect();
        match object {
            ObjectRef::Node(id) => nodes.extend(workload.nodes.get(id).map(|node| &node.id)),
            ObjectRef::Job(job) => jobs.extend(workload.jobs.get(job).map(|job| &job.key)),
            _ => {}
        }
        let (graph, specs) = (ServiceGraph::of(cx.site), jobs.iter().filter_map(|job| workload.current_spec(job)));
        let needed: Vec<_> =
            specs.flat_map(|spec| spec.groups.iter().flat_map(|group| needed_by(&spec.job.key, group))).collect();
        jobs.extend(needed.iter().flat_map(|service| graph.providers(service)).map(|(spec, _)| &spec.job.key));
        let jobs = jobs.into_iter().filter_map(|job| workload.jobs.get(job)).filter(|job| job.parent.is_none());
        Self { cx, nodes: Some(nodes), jobs: jobs.map(AsRef::as_ref).collect(), since }
    }

    fn groups(&self) -> impl Iterator<Item = (&'a Key, &'a Group)> {
        let specs = self.jobs.iter().filter_map(|job| self.cx.site.workload.current_spec(&job.key));
        specs.flat_map(|spec| spec.groups.iter().map(|group| (&spec.job.key, group)))
    }

    fn key_readers(&self) -> impl Iterator<Item = KeyReader<'a>> {
        let Context { cluster, site, .. } = self.cx;
        self.groups().flat_map(move |(job, group)| {
            group.configuration.iter().filter(|file| file.keys().next().is_some()).filter_map(move |file| {
                let running = site.workload.of_job(job).filter(|each| each.group == group.name && each.is_wanted());
                let allocation = running.min_by_key(|each| (each.created, &each.id))?;
                let lists_services = group.templates.iter().any(|template| template.path == file.path);
                Some(KeyReader {
                    allocation,
                    file,
                    datacenter: cluster.datacenter_of(site, allocation)?,
                    lists_services,
                })
            })
        })
    }

    /// Which are needed depends on the answers to the first of them.
    pub fn reads(&self) -> Vec<(SiteId, Query)> {
        let (site, everything) = (self.cx.site, Text::default());
        let mut reads = vec![Query::Variables(everything.clone())];
        reads.extend(AclPolicies::latest(site, ()).map(|_| Query::AclTokens));
        // A stopped job's specification alone names the services that it provided.
        let stopped =
            site.workload.jobs.iter().filter(|job| job.stopped && job.parent.is_none() && job.submitted >= self.since);
        reads.extend(stopped.map(|job| Query::Job(job.key.clone())));
        for job in self.jobs.iter().filter(|job| job.submitted >= self.since) {
            reads.extend([Query::JobVersions(job.key.clone()), Query::ScalingEvents(job.key.clone())]);
        }
        if Variables::latest(site, everything).is_some_and(|(_, all)| all.len() >= MOST_VARIABLES) {
            let paths =
                self.groups().flat_map(|(_, group)| &group.configuration).flat_map(ConfigurationFile::variables);
            reads.extend(paths.map(|path| Query::Variables(variable_key(path, "").name)));
        }
        reads.into_iter().map(|query| (site.id.clone(), query)).chain(self.key_reads()).collect()
    }

    /// For `key_writes`.
    pub fn key_reads(&self) -> Vec<(SiteId, Query)> {
        let mut reads = Vec::new();
        for KeyReader { allocation, file, datacenter, .. } in self.key_readers() {
            reads.push((self.cx.site.id.clone(), Query::FileTime(allocation.id.clone(), file.path.clone())));
            reads.extend(file.keys().map(|key| (datacenter.id.clone(), Query::KeyIndex(key.clone()))));
        }
        reads
    }

    /// Consul keeps no time for a key, but the file that was rendered from it has one.
    pub fn key_writes(&self) -> Vec<(&'a SiteId, ChangeRecord)> {
        let write = |KeyReader { allocation, file, datacenter, lists_services }: KeyReader<'a>| {
            let rendered = (*FileTime::latest(self.cx.site, (allocation.id.clone(), file.path.clone()))?.1)?;
            let mut before = [self.cx.site, datacenter]
                .into_iter()
                .flat_map(|site| site.changes.since(allocation.created.max(rendered - SOON_AFTER)));
            let is_explained =
                before.any(|change| file.inputs.iter().any(|input| input.covers(&allocation.job.namespace, change)));
            let started = allocation
                .task(&file.task)
                .into_iter()
                .flat_map(|task| &task.events)
                .find(|event| event.kind == TaskEventType::Started);
            let is_first = rendered
                <= started.map_or(allocation.created + FIRST_RENDERING, |event| {
                    event.at.min(allocation.created + SOON_AFTER)
                });
            let key = file
                .keys()
                .max_by_key(|key| KeyIndex::latest(datacenter, (*key).clone()).and_then(|(_, index)| *index))?;
            let detail = format!("written, to judge by when {} rendered {}", allocation.job, file.path);
            (!lists_services && !is_explained && !is_first && rendered >= self.since)
                .then(|| (&datacenter.id, ChangeRecord::new(rendered, ChangeKind::Key, Key::new("", key), detail)))
        };
        let mut seen = HashSet::new();
        self.key_readers()
            .filter_map(write)
            .filter(|(site, change)| seen.insert((*site, change.subject.clone())))
            .collect()
    }

    fn concerns(&self, change: &ChangeRecord) -> bool {
        let Some(nodes) = &self.nodes else { return true };
        match (&change.object, change.kind) {
            (Some(ObjectRef::Node(id)), _) => nodes.contains(id),
            (_, ChangeKind::Variable | ChangeKind::Key) => self.groups().any(|(job, group)| {
                group
                    .configuration
                    .iter()
                    .flat_map(|file| &file.inputs)
                    .any(|input| input.covers(&job.namespace, change))
            }),
            (Some(ObjectRef::Job(attached)), ChangeKind::Policy) => self.jobs.iter().any(|job| job.key == *attached),
            // Which token a task or an agent uses cannot be seen.
            (_, ChangeKind::Policy | ChangeKind::Token) => true,
            (_, ChangeKind::Intention) => self.groups().any(|(job, group)| {
                provided_by(job, group)
                    .chain(needed_by(job, group))
                    .any(|(_, service)| concerns_service(change, &service))
            }),
            _ => self.jobs.iter().any(|job| job.key == change.subject),
        }
    }

    /// Those of its region, and of the Consul datacenters that the region uses.
    pub fn changes(&self) -> Vec<(&'a SiteId, ChangeRecord)> {
        let Context { cluster, site, .. } = self.cx;
        let is_used =
            |datacenter: &&Site| self.nodes.is_some() && cluster.regions_using(datacenter).any(|own| own.id == site.id);
        let sites = std::iter::once(site).chain(cluster.sites_of(Provider::Consul).filter(is_used));
        let recorded =
            sites.flat_map(|site| folded(site, self.since).into_iter().map(move |change| (&site.id, change)));
        recorded.filter(|(_, change)| self.concerns(change)).chain(self.key_writes()).collect()
    }

    /// What may have changed unseen.
    pub fn missing(&self) -> Vec<String> {
        let site = self.cx.site;
        let listed_all = Variables::latest(site, Text::default()).map(|(_, all)| all);
        let paths = self.groups().flat_map(|(_, group)| &group.configuration).flat_map(ConfigurationFile::variables);
        let is_hidden = |path: &&Text| {
            listed_all.is_some_and(|all| {
                all.len() < MOST_VARIABLES && all.iter().all(|own| !own.path.starts_with(&*variable_key(path, "").name))
            })
        };
        let hidden: BTreeSet<&Text> = paths.filter(is_hidden).collect();
        let has_time = |reader: &KeyReader| !reader.lists_services && !reader.file.path.contains("/secrets/");
        let timeless: BTreeSet<&Text> =
            self.key_readers().filter(|reader| !has_time(reader)).flat_map(|reader| reader.file.keys()).collect();
        [
            (!hidden.is_empty()).then(|| {
                format!("the variables {}: they do not exist, or the token may not list them", listed(hidden, 4))
            }),
            (!timeless.is_empty()).then(|| {
                format!(
                    "when the keys {} were written: Consul keeps no time, and no rendered file tells",
                    listed(timeless, 4)
                )
            }),
            listed_all
                .filter(|all| all.len() >= MOST_VARIABLES)
                .map(|_| format!("variables past the first {MOST_VARIABLES} that no template reads")),
            site.changes
                .cut_at()
                .filter(|at| *at > self.since)
                .map(|at| format!("changes before {at}: only the newest are kept")),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

pub fn concerns_service(change: &ChangeRecord, service: &Key) -> bool {
    let Key { namespace: source, name: destination } = &change.subject;
    change.kind == ChangeKind::Intention && (*destination == "*" || [source, destination].contains(&&service.name))
}

/// A version that scaling made is one change with its event.
pub fn folded(site: &Site, since: Time) -> Vec<ChangeRecord> {
    let mut all: Vec<ChangeRecord> = site.changes.since(since).cloned().collect();
    let versions = site.changes.since(since).filter(|change| change.kind == ChangeKind::Version);
    for (version, event) in
        versions.filter_map(|version| Some((version, site.changes.scaling_at(&version.subject, version.at)?)))
    {
        let is_scaled = site.workload.histories.get(&version.subject).into_iter().flat_map(|all| all.iter());
        let is_scaled = is_scaled
            .filter(|own| Some(own.number) == version.version)
            .all(|own| own.changes_a_count() || own.changes.as_ref().is_none_or(|changes| changes.total == 0));
        if let Some(own) = all.iter_mut().find(|own| *own == event).filter(|_| is_scaled) {
            own.version = version.version;
            all.retain(|other| other != version);
        }
    }
    all
}
