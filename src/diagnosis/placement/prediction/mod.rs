//! The one model of what changes do to a region. Plans, `capacity` and the read-back of actions all use it.

pub mod agreement;
mod change;
mod instances;
mod placement;
#[cfg(test)]
mod tests;
mod versions;

use std::collections::btree_map::Entry;

pub use self::change::{Change, Deploy};
use self::instances::Instances;
use crate::diagnosis::jobs::dependencies::{ServiceGraph, provided_by};
use crate::diagnosis::prelude::*;

/// Each change is predicted on the result of the one before, and the first on that of the drains under way.
pub fn predict<'a>(cx: &Context<'a>, changes: &'a [Change]) -> Prediction {
    let mut region = Region {
        cx: *cx,
        groups: BTreeMap::new(),
        touched: BTreeSet::new(),
        gone: BTreeSet::new(),
        unread: BTreeMap::new(),
    };
    if changes.iter().any(Change::may_need_room) {
        let draining = cx.site.workload.nodes.iter().filter(|node| node.draining).map(|node| &node.id);
        region.leave(&draining.collect(), Some(Duration::MAX));
        region.touched.clear();
    }
    for change in changes {
        region.apply(change);
    }
    let placement = region.place();
    let Region { groups, touched, .. } = region;
    let touched = groups.into_iter().filter(|(key, each)| touched.contains(key) && !each.spec.job.is_parent);
    let mut groups: Vec<GroupPrediction> = touched.map(|(_, each)| each.finish()).collect();
    add_callers(cx, &mut groups);
    for group in &mut groups {
        group.notes.sort();
    }
    groups.sort_by_key(|each| {
        (each.is_unharmed(), each.notes.is_empty(), each.notes.first().cloned(), Reverse(each.now - each.worst))
    });
    let empties_node = changes.iter().any(|change| change.job().is_none());
    let unseen = cx.site.visibility.as_ref().err().filter(|_| empties_node).map(|why| why.to_string().into());
    Prediction { groups, placement, unseen }
}

type GroupKey<'a> = (&'a Key, &'a Text);

struct Region<'a> {
    cx: Context<'a>,
    groups: BTreeMap<GroupKey<'a>, Instances<'a>>,
    /// The others move only for drains that began earlier.
    touched: BTreeSet<GroupKey<'a>>,
    gone: BTreeSet<&'a Text>,
    /// How many allocations would move of each group whose specification is not known.
    unread: BTreeMap<GroupKey<'a>, u64>,
}

impl<'a> Region<'a> {
    fn group(&mut self, spec: &'a Spec, group: &'a Group) -> &mut Instances<'a> {
        self.touched.insert((&spec.job.key, &group.name));
        self.groups.entry((&spec.job.key, &group.name)).or_insert_with(|| Instances::of(&self.cx, spec, group))
    }

    fn group_of(&mut self, allocation: &Allocation) -> Option<&mut Instances<'a>> {
        let spec = self.cx.site.workload.current_spec(&allocation.job)?;
        Some(self.group(spec, spec.group(&allocation.group)?))
    }

    fn each_group(&mut self, job: &Key, mut change: impl FnMut(&mut Instances<'a>)) {
        let Some(spec) = self.cx.site.workload.current_spec(job) else { return };
        spec.groups.iter().for_each(|group| change(self.group(spec, group)));
    }

    fn one_allocation(&mut self, id: &Text, change: fn(&mut Instances<'a>, &Text)) {
        if let Some(group) = self.cx.site.workload.allocations.get(id).and_then(|each| self.group_of(each)) {
            change(group, id);
        }
    }

    fn apply(&mut self, change: &'a Change) {
        match change {
            Change::Restart(_, id) => self.one_allocation(id, Instances::restart),
            Change::Reschedule(_, id) => self.one_allocation(id, Instances::reschedule),
            Change::Withdraw(_, id) => self.one_allocation(id, Instances::withdraw),
            Change::Readmit(_, id) => self.one_allocation(id, Instances::readmit),
            Change::Drain(node, deadline) => self.leave(&[node].into(), Some(*deadline)),
            Change::Lose(nodes) => self.leave(&nodes.iter().collect(), None),
            Change::Stop(job) => self.each_group(job, Instances::stop),
            Change::FailDeployment(job) => self.each_group(job, Instances::stop_canaries),
            Change::Deploy(deploy) | Change::Evaluate(deploy) | Change::Promote(deploy) => {
                let spec = &*deploy.spec;
                let is_kept = |group: &Group| !spec.job.stopped && spec.group(&group.name).is_some();
                self.each_group(&spec.job.key, |each| {
                    if !is_kept(each.group) {
                        each.stop();
                    }
                });
                for group in spec.groups.iter().filter(|group| is_kept(group)) {
                    let instances = self.group(spec, group);
                    match change {
                        Change::Evaluate(_) => instances.evaluate(deploy, group),
                        Change::Promote(_) => {
                            instances.promote();
                            instances.deploy(deploy, group, true);
                        }
                        _ => instances.deploy(deploy, group, false),
                    }
                }
            }
        }
    }

    fn leave(&mut self, nodes: &BTreeSet<&'a Text>, deadline: Option<Duration>) {
        let workload = &self.cx.site.workload;
        let new: Vec<&Text> = nodes.iter().copied().filter(|node| self.gone.insert(node)).collect();
        let mut seen = BTreeSet::new();
        for allocation in new.into_iter().flat_map(|node| workload.on_node(node)).filter(|each| each.is_wanted()) {
            // A drain leaves batch allocations to run to their end.
            let stays = workload
                .jobs
                .get(&allocation.job)
                .is_some_and(|job| job.stopped || (job.kind.is_batch() && deadline.is_some()));
            let key = (&allocation.job, &allocation.group);
            if stays || seen.contains(&key) {
                continue;
            }
            match self.group_of(allocation) {
                Some(group) => {
                    group.leave(nodes, deadline);
                    seen.insert(key);
                }
                None => *self.unread.entry(key).or_default() += 1,
            }
        }
    }

    fn place(&mut self) -> WhatIf {
        let demands = || {
            self.groups
                .values()
                .map(|each| (each.spec, each.group, each.in_need_of_room()))
                .filter(|(.., count)| *count > 0)
        };
        let freed: Vec<&Allocation> = self.groups.values().flat_map(|each| each.freed.iter().copied()).collect();
        let mut answer = placement::place(&self.cx, &self.gone, &freed, demands().collect());
        let sum = |all: &[Stranded], key: (&Key, &Text), counts: fn(&Stranded) -> bool| -> u64 {
            all.iter().filter(|each| (&each.job, &each.group) == key && counts(each)).map(|each| each.count).sum()
        };
        if let Err(why) = &self.cx.site.visibility {
            for (spec, group, count) in demands() {
                let key = (&spec.job.key, &group.name);
                let rest =
                    count.saturating_sub(sum(&answer.stranded, key, |_| true) + sum(&answer.unknown, key, |_| true));
                let reason = format!("what other namespaces reserve is not known, since {why}");
                answer.unknown.extend((rest > 0).then(|| placement::entry(key.0, key.1, rest, reason)));
            }
        }
        for instances in self.groups.values_mut() {
            let key = instances.key();
            let doubtful = sum(&answer.stranded, key, |each| each.may_be_another) + sum(&answer.unknown, key, |_| true);
            instances.strand(sum(&answer.stranded, key, |each| !each.may_be_another), doubtful);
        }
        let unread = self.unread.iter().map(|((job, group), count)| {
            placement::entry(job, group, *count, "its specification has not been read".into())
        });
        answer.unknown.extend(unread);
        answer
    }
}

/// The groups that need a service of which no instance is left at the worst moment.
fn add_callers(cx: &Context, rows: &mut Vec<GroupPrediction>) {
    let workload = &cx.site.workload;
    let group_of =
        |job: &Key, name: &Text| workload.current_spec(job).and_then(|spec| Some((&**spec, spec.group(name)?)));
    let is_out = |row: &GroupPrediction| row.worst == 0 && row.now > 0;
    if !rows.iter().any(is_out) {
        return;
    }
    let graph = ServiceGraph::of(cx.site);
    let mut by_key: BTreeMap<(Key, Text), GroupPrediction> =
        rows.drain(..).map(|row| ((row.job.clone(), row.group.clone()), row)).collect();
    let serves = |(spec, group): &(&Spec, &Group)| match by_key.get(&(spec.job.key.clone(), group.name.clone())) {
        Some(row) => row.worst > 0,
        None => workload.live_in(&spec.job.key, &group.name) > 0,
    };
    let callers = |row: &GroupPrediction| {
        let (spec, group) = group_of(&row.job, &row.group)?;
        let lost = provided_by(&spec.job.key, group).filter(|service| !graph.providers(service).iter().any(serves));
        Some((row.job.clone(), row.group.clone(), row.least_after == 0, graph.dependent_groups(lost)))
    };
    let outages: Vec<_> = by_key.values().filter(|row| is_out(row)).filter_map(callers).collect();
    for (job, group, lasts, callers) in outages {
        let mut names = BTreeSet::new();
        for (spec, caller) in
            callers.into_iter().filter(|key| *key != (&job, &group)).filter_map(|(job, name)| group_of(job, name))
        {
            let row = match by_key.entry((spec.job.key.clone(), caller.name.clone())) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(_) if workload.live_in(&spec.job.key, &caller.name) == 0 => continue,
                // Whether it recovers is not the action's doing, so nothing waits for it.
                Entry::Vacant(new) => {
                    new.insert(GroupPrediction { goal: 0, ..Instances::of(cx, spec, caller).finish() })
                }
            };
            (row.worst, row.least_after) = (0, if lasts { 0 } else { row.least_after });
            let needs = Note::Needs(job.clone());
            row.notes.extend((!row.notes.contains(&needs)).then_some(needs));
            names.insert(spec.job.key.clone());
        }
        if let Some(row) = by_key.get_mut(&(job, group)).filter(|_| !names.is_empty()) {
            row.notes.push(Note::NeededBy(names.into_iter().collect()));
        }
    }
    rows.extend(by_key.into_values());
}
