//! Changes to single allocations, and to the nodes that they are on.

use super::{Instance, Instances, Need, Outlook, size};
use crate::diagnosis::prelude::*;

/// What a moved instance takes to start, on top of its `min_healthy_time`.
const START: Duration = seconds(5);

impl Instances<'_> {
    fn position_of(&self, id: &Text) -> Option<usize> {
        self.all.iter().position(|each| each.allocation.is_some_and(|own| own.id == *id))
    }

    pub fn restart(&mut self, id: &Text) {
        let Some(position) = self.position_of(id) else { return };
        let was_serving = self.all[position].outlook.serves();
        self.dip_to(self.serving() - usize::from(was_serving));
        if was_serving && self.count(Outlook::Healthy) == usize::from(self.all[position].outlook == Outlook::Healthy) {
            self.note(Note::MaybeLastInstance);
        }
        self.readmit(id);
    }

    pub fn withdraw(&mut self, id: &Text) {
        self.restart(id);
        if let Some(position) = self.position_of(id) {
            self.all[position].outlook = Outlook::Unhealthy;
        }
    }

    /// Something else may keep it unhealthy.
    pub fn readmit(&mut self, id: &Text) {
        if let Some(position) = self.position_of(id).filter(|position| !self.all[*position].outlook.serves()) {
            self.all[position].outlook = Outlook::Doubtful;
        }
    }

    /// A move is also an upgrade, except beside canaries that were never promoted.
    fn replace(&mut self, position: usize) {
        let (old, workload) = (self.all[position], &self.cx.site.workload);
        let is_canarying = workload
            .latest_deployment(&self.spec.job.key)
            .is_some_and(|each| each.job_version == self.spec.version && each.awaits_promotion);
        let kept = old
            .allocation
            .and_then(|each| workload.spec_of(each))
            .filter(|_| is_canarying && self.group.update.canaries > 0);
        let spec = kept.map_or(self.spec, AsRef::as_ref);
        self.all[position] = self.new_instance(spec, spec.version, Some(old), Need::Place);
        if old.version != Some(spec.version) && self.all[position].outlook != Outlook::Lost {
            self.note(Note::ChangesVersion(spec.version));
        }
    }

    pub fn reschedule(&mut self, id: &Text) {
        self.restart(id);
        if let Some(position) = self.position_of(id) {
            self.replace(position);
            self.resume_rollout();
        }
    }

    /// With no deadline the nodes are lost, and all on them go at once.
    pub fn leave(&mut self, nodes: &BTreeSet<&Text>, deadline: Option<Duration>) {
        let is_there = |each: &Instance| each.node.is_some_and(|own| nodes.contains(own));
        if self.spec.job.kind.runs_on_every_node() {
            self.row.wanted_after =
                self.row.wanted_after.saturating_sub(self.all.extract_if(.., |each| is_there(each)).count());
            return self.resume_rollout();
        }
        let positions: Vec<usize> = (0..self.all.len()).filter(|position| is_there(&self.all[*position])).collect();
        let (serving, leaving) =
            (self.serving(), positions.iter().filter(|each| self.all[**each].outlook.serves()).count());
        self.drained += leaving;
        let at_once = size(self.group.migrate.max_parallel).max(1);
        let waits = u32::try_from(self.drained.div_ceil(at_once).saturating_sub(1)).unwrap_or(u32::MAX);
        let takes = self.group.migrate.min_healthy_time.saturating_add(START).saturating_mul(waits);
        // A group that is short already waits for the deadline, and is then stopped at once.
        let is_paced = deadline.is_some_and(|deadline| takes < deadline) && self.all.len() >= self.row.wanted_after;
        let out = if is_paced { self.drained.min(at_once) } else { self.drained };
        self.dip_to(serving.saturating_sub(out));
        if out > 0 && self.count(Outlook::Healthy) <= out {
            self.note(Note::MaybeLastInstance);
        }
        for position in positions {
            self.replace(position);
        }
        self.resume_rollout();
    }
}
