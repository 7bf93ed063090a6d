//! A Nomad region's nodes, jobs and allocations, with the joins between them.

use std::sync::Arc;
use std::time::Duration;

use super::index::Index;
use super::table::{Edit, Row, Table};
use super::{Effects, Map, Scope, TimelineEntry};
use crate::cluster::state::scheduling::JobTable;
use crate::cluster::{
    Allocation, Capacity, ChangeKind, ChangeRecord, Deployment, Evaluation, Group, Job, JobVersion, Key, Listing, Node,
    Provider, Spec, Text, Time, seconds,
};

/// A restart after this long without one goes on the timeline; a sooner one is part of a loop.
pub const STABLE_FOR: Duration = seconds(120);
#[derive(Clone, Default)]
pub struct Workload {
    pub nodes: Table<Node>,
    pub jobs: Table<Job>,
    pub allocations: Table<Allocation>,
    /// Only those that are unfinished, failed, or left something unplaced.
    pub evaluations: JobTable<Evaluation>,
    pub evaluations_are_cut: bool,
    pub deployments: JobTable<Deployment>,
    /// Jobs that were stopped or purged, until a read tells which. A purge takes the allocations without an event.
    pub deregistered: Map<Key, Time>,
    /// The versions that Nomad kept of a job when they were read, newest first.
    pub histories: Map<Key, Arc<[JobVersion]>>,
    /// How many allocations are running.
    pub running: usize,
    /// When each job last had a task restart after a stable period.
    pub sudden_restarts: Map<Key, Time>,
    /// When each job last had an allocation fail, or a task crash and not come back or crash again.
    pub crashes: Map<Key, Time>,
    /// The Consul keys that templates read.
    pub template_keys: imbl::OrdSet<Text>,
    specs: Index<Key, Arc<Spec>>,
    /// The runs of each periodic or parameterized job, by the index of their creation.
    runs: Map<Key, imbl::OrdSet<(u64, Key)>>,
    /// By node: what its pending and running allocations reserve.
    reserved: Map<Text, Capacity>,
    /// Jobs with any known version that names the region.
    by_region: Map<Text, imbl::OrdSet<Key>>,
    /// Holds the rows themselves, since every change has its whole job read.
    by_job: Index<Key, Arc<Allocation>>,
    by_node: Index<Text, Text>,
    /// How many allocations of each job and group are live.
    live: Map<(Key, Text), usize>,
}

impl Workload {
    pub fn of_job<'a>(&'a self, job: &Key) -> impl Iterator<Item = &'a Arc<Allocation>> + use<'a> {
        self.by_job.get(job).iter()
    }

    pub fn on_node<'a>(&'a self, node: &Text) -> impl Iterator<Item = &'a Arc<Allocation>> + use<'a> {
        self.by_node.get(node).iter().filter_map(|id| self.allocations.get(id))
    }

    /// Listed jobs, and those known only through their allocations.
    /// The allocation that has the address, or else the last that had it. It goes through all of them.
    pub fn last_holder_of(&self, host: &Text, port: u16) -> Option<&Arc<Allocation>> {
        let holds =
            |allocation: &&Arc<Allocation>| allocation.ports().iter().any(|own| own.value == port && own.host == *host);
        self.allocations.iter().filter(holds).max_by_key(|allocation| (!allocation.is_terminal(), allocation.created))
    }

    pub fn job_keys(&self) -> impl Iterator<Item = &Key> {
        let unlisted = self.by_job.keys().filter(|key| self.jobs.get(key).is_none());
        self.jobs.iter().map(|job| &job.key).chain(unlisted)
    }

    pub fn live_in(&self, job: &Key, group: &Text) -> usize {
        self.live.get(&(job.clone(), group.clone())).copied().unwrap_or(0)
    }

    fn recount(&mut self, before: Option<&Allocation>, after: Option<&Allocation>) {
        fn place(row: Option<&Allocation>) -> Option<(&Key, &Text)> {
            row.filter(|each| each.is_live()).map(|each| (&each.job, &each.group))
        }
        let (before, after) = (place(before), place(after));
        if before == after {
            return;
        }
        let owned = |(job, group): (&Key, &Text)| (job.clone(), group.clone());
        if let Some(group) = before.map(owned)
            && let Some(count) = self.live.remove(&group).filter(|count| *count > 1)
        {
            self.live.insert(group, count - 1);
        }
        if let Some(group) = after.map(owned) {
            *self.live.or_default(&group) += 1;
        }
    }

    pub fn reserved_on(&self, node: &Text) -> Capacity {
        self.reserved.get(node).copied().unwrap_or_default()
    }

    fn rebook(&mut self, before: Option<&Allocation>, after: Option<&Allocation>) {
        fn booking(row: Option<&Allocation>) -> Option<(&Text, Capacity)> {
            row.filter(|each| each.is_wanted()).and_then(|each| Some((&each.node, each.reserved?)))
        }
        let (before, after) = (booking(before), booking(after));
        if before == after {
            return;
        }
        if let Some((node, size)) = before
            && let Some(rest) =
                self.reserved.remove(node).map(|sum| sum - size).filter(|rest| *rest != Capacity::default())
        {
            self.reserved.insert(node.clone(), rest);
        }
        if let Some((node, size)) = after {
            let sum = self.reserved.or_default(node);
            *sum = *sum + size;
        }
    }

    /// The runs of a periodic or parameterized job that Nomad still lists, newest first.
    pub fn runs_of<'a>(&'a self, parent: &Key) -> impl Iterator<Item = &'a Arc<Job>> + use<'a> {
        self.runs.get(parent).into_iter().flat_map(|runs| runs.iter().rev()).filter_map(|(_, run)| self.jobs.get(run))
    }

    /// The job's history, if it was read since the current version was submitted.
    pub fn history(&self, job: &Key) -> Option<&[JobVersion]> {
        let (history, current) = (self.histories.get(job)?, self.current_spec(job)?);
        history.first().is_none_or(|newest| newest.number >= current.version).then_some(&**history)
    }

    /// The newest version before the current one whose deployment succeeded.
    pub fn last_stable_version(&self, job: &Key) -> Option<u64> {
        let current = self.current_spec(job)?.version;
        let found = self.history(job)?.iter().find(|each| each.number < current && each.stable && !each.stopped);
        found.map(|version| version.number)
    }

    pub fn ready_nodes(&self) -> usize {
        self.nodes.iter().filter(|node| node.is_ready()).count()
    }

    pub fn current_spec(&self, key: &Key) -> Option<&Arc<Spec>> {
        let job = self.jobs.get(key)?;
        self.specs.get(key).iter().find(|spec| spec.job.spec_index == job.spec_index)
    }

    /// The version that the allocation runs, which beside a canary is not the current one.
    pub fn spec_of(&self, allocation: &Allocation) -> Option<&Arc<Spec>> {
        self.specs.get(&allocation.job).iter().find(|spec| Some(spec.version) == allocation.job_version)
    }

    /// Whether any version that we know of the job renders a service into a file.
    pub fn has_templates(&self, job: &Key) -> bool {
        self.specs.get(job).iter().flat_map(|spec| &spec.groups).any(|group| !group.templates.is_empty())
    }

    /// Jobs whose current version says that it was submitted to `region`, sorted.
    pub fn jobs_of_region(&self, region: &Text) -> Vec<&Key> {
        let still_is = |key: &&Key| self.current_spec(key).is_some_and(|spec| spec.region == *region);
        self.by_region.get(region).into_iter().flatten().filter(still_is).collect()
    }

    /// Whether any version that we know of the job has a check that only its clients know the result of.
    pub fn has_nomad_checks(&self, job: &Key) -> bool {
        let mut services = self.specs.get(job).iter().flat_map(|spec| &spec.groups).flat_map(|group| &group.services);
        services.any(|service| service.has_checks && service.provider == Provider::Nomad)
    }

    /// Whether any version that we know of the job declares a service by this very name.
    pub fn declares_service(&self, job: &Key, name: &Text) -> bool {
        let mut services = self.specs.get(job).iter().flat_map(|spec| &spec.groups).flat_map(|group| &group.services);
        services.any(|service| service.name == *name)
    }

    /// The group as the allocation runs it.
    pub fn group_of(&self, allocation: &Allocation) -> Option<&Group> {
        self.spec_of(allocation)?.group(&allocation.group)
    }
    pub fn latest_deployment(&self, job: &Key) -> Option<&Arc<Deployment>> {
        self.deployments.of_job(job).iter().max_by_key(|each| each.create_index)
    }

    /// Its canaries are placed, and Nomad calls each of them healthy.
    pub fn is_ready_for_promotion(&self, deployment: &Deployment) -> bool {
        let mut canaries = self.of_job(&deployment.job).filter(|each| each.canary && each.is_wanted());
        deployment.awaits_promotion
            && deployment.canaries_healthy
            && canaries.all(|each| each.deployment_healthy == Some(true))
    }

    /// The scheduler has yet to act on a change to the job.
    pub fn is_being_scheduled(&self, job: &Key) -> bool {
        let mut allocations = self.evaluations.of_job(job).iter();
        allocations.any(|each| !each.is_finished() && !each.is_blocked() && each.not_before.is_none())
    }

    pub(super) fn count_template_keys(&mut self) {
        let specs = self.jobs.iter().filter(|job| !job.stopped).filter_map(|job| self.current_spec(&job.key));
        self.template_keys = specs.flat_map(|spec| spec.template_keys()).cloned().collect();
    }

    pub(super) fn forget_indexes(&mut self) {
        self.nodes.forget_indexes();
        self.jobs.forget_indexes();
        self.allocations.forget_indexes();
        self.evaluations.forget_indexes();
        self.deployments.forget_indexes();
    }

    pub fn nodes_edited(&mut self, edits: impl IntoIterator<Item = Edit<Node>>, effects: &mut Effects) {
        for Edit { before, after } in edits {
            effects.scopes.insert(Scope::Site);
            effects.nodes = true;
            let standing = |row: &Option<Arc<Node>>| {
                row.as_ref().map(|node| (node.status.clone(), node.consul().cloned(), node.down_since()))
            };
            if let Some(node) = after.as_ref().or(before.as_ref()).filter(|_| standing(&before) != standing(&after)) {
                effects.links = true;
                for allocation in self.on_node(&node.id) {
                    effects.scopes.insert(Scope::Job(allocation.job.clone()));
                    effects.allocations.push(allocation.id.clone());
                }
            }
            effects.timeline_entries.extend(after.iter().flat_map(|node| TimelineEntry::of_node(node)));
            if let Some(node) =
                after.as_ref().filter(|new| before.as_ref().is_none_or(|old| old.drain_began != new.drain_began))
            {
                effects.changes.extend(node.drain_began.map(|at| {
                    let reason = node.drain_message.clone().non_empty().map(|message| format!(": {message}"));
                    let detail = format!("a drain began{}", reason.unwrap_or_default());
                    ChangeRecord {
                        by: node.drain_by.clone(),
                        ..ChangeRecord::of_node(at, ChangeKind::Drain, node, detail)
                    }
                }));
            }
            if let Some((old, new)) = before.as_ref().zip(after.as_ref()) {
                let changes = new.changes_since(old);
                effects.node_changes.extend((!changes.is_empty()).then(|| (new.id.clone(), changes.join(", ").into())));
            }
            if let Some((old, new)) =
                before.zip(after).filter(|(old, new)| (&old.name, &old.address) != (&new.name, &new.address))
            {
                let identity = |node: &Node| Text::from(format!("{} at {}", node.name, node.address));
                effects.renamed.push((new.id.clone(), identity(&old), identity(&new)));
            }
        }
    }

    pub(super) fn jobs_edited(&mut self, edits: impl IntoIterator<Item = Edit<Job>>, effects: &mut Effects) {
        for Edit { before, after } in edits {
            let Some(job) = after.as_ref().or(before.as_ref()) else { continue };
            // A job that is purged and submitted again counts its versions from 0 again.
            let incarnation = after.as_ref().map(|job| job.create_index);
            self.specs.remove(&job.key, |spec| Some(spec.job.create_index) != incarnation);
            self.index_run(before.as_deref(), after.as_deref());
            if before.as_ref().map(|job| job.create_index) != incarnation {
                self.histories.remove(&job.key);
            }
            if after.is_none() {
                for region in self.by_region.keys().cloned().collect::<Vec<_>>() {
                    self.by_region.or_default(&region).remove(&job.key);
                }
            }
            self.touch_job(&job.key, effects);
        }
    }

    fn index_run(&mut self, before: Option<&Job>, after: Option<&Job>) {
        let entry = |job: &Job| Some((job.parent_key()?, (job.create_index, job.key.clone())));
        if let Some((parent, run)) = before.and_then(entry)
            && let Some(rest) = self.runs.remove(&parent).map(|runs| runs.without(&run)).filter(|rest| !rest.is_empty())
        {
            self.runs.insert(parent, rest);
        }
        if let Some((parent, run)) = after.and_then(entry) {
            self.runs.or_default(&parent).insert(run);
        }
    }

    pub fn allocations_edited(&mut self, edits: impl IntoIterator<Item = Edit<Allocation>>, effects: &mut Effects) {
        let edits: Vec<_> = edits.into_iter().collect();
        let changed = edits.iter().filter_map(|Edit { before, after }| Some((before.as_deref(), after.as_deref()?)));
        effects.timeline_entries.extend(TimelineEntry::of_allocations(changed));
        for Edit { before, after } in edits {
            let both = before.as_ref().zip(after.as_ref());
            let moved = both.is_none_or(|(old, new)| (&old.job, &old.node) != (&new.job, &new.node));
            self.recount(before.as_deref(), after.as_deref());
            self.rebook(before.as_deref(), after.as_deref());
            if let Some(old) = &before {
                self.running -= usize::from(old.is_running());

                if moved {
                    self.by_job.remove(&old.job, |each| each.id == old.id);
                    self.by_node.remove(&old.node, |id| *id == old.id);
                    effects.scopes.insert(Scope::Job(old.job.clone()));
                    effects.allocations.push(old.id.clone());
                }
            }
            if let Some(new) = &after {
                self.running += usize::from(new.is_running());

                if let Some(at) =
                    new.tasks().iter().filter_map(|task| task.sudden_restart(STABLE_FOR)).map(|event| event.at).max()
                {
                    let latest = self.sudden_restarts.or_default(&new.job);
                    *latest = at.max(*latest);
                }
                if let Some(at) = new.last_failure().filter(|_| !new.is_back_after_one_crash()) {
                    let latest = self.crashes.or_default(&new.job);
                    *latest = at.max(*latest);
                }
                if moved {
                    self.by_job.add(&new.job, Arc::clone(new));
                    self.by_node.add(&new.node, new.id.clone());
                    effects.scopes.insert(Scope::Job(new.job.clone()));
                } else {
                    self.by_job.update(&new.job, Arc::clone(new), |each| each.id == new.id);
                    effects.edited.push((new.job.clone(), new.id.clone()));
                }
                if !before.as_ref().is_some_and(|old| differs_only_in_tasks(old, new)) {
                    effects.allocations.push(new.id.clone());
                }
            }
        }
    }

    pub fn set_job(&mut self, index: u64, key: &Key, spec: Option<Spec>, effects: &mut Effects) {
        let edit = self.jobs.set(index, key, spec.as_ref().map(|spec| spec.job.clone()));
        self.jobs_edited(edit, effects);
        if let Some(spec) = spec {
            self.learn_spec(spec, effects);
        }
    }

    pub fn set_job_allocations(&mut self, job: &Key, listing: Listing<Allocation>, effects: &mut Effects) {
        let edits = self.allocations.merge(listing, self.by_job.get(job).iter().map(|each| each.id.clone()));
        self.allocations_edited(edits, effects);
    }

    pub fn learn_spec(&mut self, spec: Spec, effects: &mut Effects) {
        let key = spec.job.key.clone();
        let listed = self.jobs.get(&key).map(|job| (job.create_index, job.spec_index));
        if listed.is_some_and(|(create_index, _)| spec.job.create_index < create_index) {
            return;
        }
        let is_current = |known: &Spec| listed.is_some_and(|(_, current)| current == known.job.spec_index);
        let settled = |known: &Spec| known.job.spec_index == spec.job.spec_index || is_current(known);
        if self.specs.get(&key).iter().any(|known| known.version == spec.version && settled(known)) {
            return;
        }
        effects.changes.push(ChangeRecord::of_version(&key, &spec.as_version()));
        self.template_keys.extend(spec.template_keys().cloned());
        let in_use: Vec<_> = self.of_job(&key).filter(|a| !a.is_terminal()).map(|a| a.job_version).collect();
        self.specs.remove(&key, |known| {
            let needed = is_current(known)
                || in_use.iter().any(|version| version.is_none_or(|version| version == known.version));
            known.version == spec.version || !needed
        });
        self.by_region.or_default(&spec.region).insert(key.clone());
        self.specs.add(&key, Arc::new(spec));
        self.touch_job(&key, effects);
    }

    pub fn touch_job(&self, job: &Key, effects: &mut Effects) {
        effects.scopes.insert(Scope::Job(job.clone()));
        effects.allocations.extend(self.of_job(job).map(|each| each.id.clone()));
    }
}

/// A restart storm is made of such changes, and no rule about a service's entries reads task states.
fn differs_only_in_tasks(old: &Allocation, new: &Allocation) -> bool {
    let placed = |each: &Allocation| (each.job_version, each.ports.clone(), each.is_live(), each.status.clone());
    placed(old) == placed(new) && !new.is_terminal()
}

impl Row for Job {
    type Id = Key;

    fn id(&self) -> &Key {
        &self.key
    }
}
