//! Changes to a group's version or count, by its `update` block.

use super::{Instance, Instances, Need, Outlook, size};
use crate::diagnosis::placement::prediction::change::Deploy;
use crate::diagnosis::placement::prediction::versions::{Record, record_of};
use crate::diagnosis::prelude::*;

impl<'a> Instances<'a> {
    pub fn stop_canaries(&mut self) {
        self.all.retain(|each| !each.is_canary);
    }

    /// Each canary takes the place of an older instance.
    pub fn promote(&mut self) {
        let canaries = self.all.iter().filter(|each| each.is_canary).count();
        let surplus = self.all.len().saturating_sub(self.row.wanted_after).min(canaries);
        let current = Some(self.spec.version);
        self.freed.extend(
            self.all.extract_if(.., |each| each.version != current).take(surplus).filter_map(|each| each.allocation),
        );
        self.all.iter_mut().for_each(|each| each.is_canary = false);
    }

    /// How many instances `group` of `spec` should have.
    fn count_of(&self, spec: &Spec, group: &Group) -> usize {
        if !spec.job.kind.runs_on_every_node() || group.count == 0 {
            return size(group.count).min(Self::MOST);
        }
        let workload = &self.cx.site.workload;
        let on = |is_counted: fn(&Allocation) -> bool| -> BTreeSet<&Text> {
            workload
                .of_job(&spec.job.key)
                .filter(|each| each.group == group.name && is_counted(each))
                .map(|each| &each.node)
                .collect()
        };
        let (runs, ran) = (on(Allocation::is_wanted), on(|_| true));
        let nodes = workload.nodes.iter();
        nodes.filter(|node| runs.contains(&node.id) || spec.belongs_on(group, node, ran.contains(&node.id))).count()
    }

    pub fn deploy(&mut self, deploy: &'a Deploy, group: &'a Group, is_promoted: bool) {
        let Deploy { spec, version, in_place } = deploy;
        self.stop_canaries();
        (self.spec, self.group, self.row.wanted_after) = (spec, group, self.count_of(spec, group));
        let surplus = self.all.split_off(self.row.wanted_after.min(self.all.len()));
        self.freed.extend(surplus.iter().filter_map(|each| each.allocation));
        self.dip_to(self.serving());
        if self.roll_out(*version, in_place, is_promoted) {
            self.fill(*version, None);
        }
    }

    /// Any evaluation carries on a rollout that no deployment holds back.
    pub(super) fn resume_rollout(&mut self) {
        let (spec, workload) = (self.spec, &self.cx.site.workload);
        let has_deployment =
            workload.latest_deployment(&spec.job.key).is_some_and(|each| each.job_version == spec.version);
        let is_older = |each: &Instance| each.version.is_some_and(|version| version < spec.version);
        if spec.job.is_long_running() && !has_deployment && self.all.iter().any(is_older) {
            // It does not wait for the instances that the action has taken down.
            let (worst, already_out) = (self.row.worst, self.serving().saturating_sub(self.row.worst));
            self.row.worst = self.serving();
            self.roll_out(spec.version, &[(self.group.name.clone(), spec.version)].into(), false);
            self.row.worst = self.row.worst.saturating_sub(already_out).min(worst);
        }
    }

    /// Takes each instance to `version`. Returns false if that waits for a promotion.
    fn roll_out(&mut self, version: u64, in_place: &BTreeSet<(Text, u64)>, is_promoted: bool) -> bool {
        let (spec, group) = (self.spec, self.group);
        let stays = |each: &Instance| each.version.is_some_and(|own| in_place.contains(&(group.name.clone(), own)));
        let (kept, mut replaced): (Vec<usize>, Vec<usize>) =
            (0..self.all.len()).partition(|each| stays(&self.all[*each]));
        // Nothing says which go first, so the healthy ones are taken to.
        replaced.sort_by_key(|each| !self.all[*each].outlook.serves());
        let (policy, record) = (group.update, record_of(&self.cx, spec, &group.name));
        let has_canaries = policy.canaries > 0 && policy.max_parallel > 0 && !is_promoted && !replaced.is_empty();
        let (before, at_once) =
            (self.serving(), if policy.max_parallel == 0 { usize::MAX } else { size(policy.max_parallel) });
        // A deployment stops at the first batch that does not become healthy.
        let halts = policy.max_parallel > 0 && !spec.job.kind.runs_on_every_node();
        // With no deployment to go on, Nomad 1.11 updates only that many in each evaluation.
        if spec.job.kind.runs_on_every_node()
            && policy.max_parallel == 0
            && (1..replaced.len()).contains(&size(policy.job_max_parallel))
        {
            self.may_remain.extend(replaced.iter().filter_map(|each| self.all[*each].version));
        }
        let mut out = 0;
        for (turn, position) in replaced.into_iter().enumerate() {
            let (old, freed) = (self.all[position], self.freed.len());
            let mut new = self.new_instance(spec, version, Some(old), Need::PlaceForUpdate);
            let is_spared = has_canaries || (halts && turn >= at_once);
            if (is_spared && record == Record::Failed) || (has_canaries && !policy.auto_promote) {
                self.freed.truncate(freed);
                continue;
            }
            if is_spared && new.outlook == Outlook::Doubtful && old.outlook.serves() {
                new.outlook = old.outlook;
            }
            out += usize::from(old.outlook.serves() && !(has_canaries && turn < size(policy.canaries)));
            self.all[position] = new;
        }
        self.dip_to(before - out.min(at_once));
        for position in kept {
            self.all[position].version = Some(version);
        }
        if has_canaries && !policy.auto_promote {
            self.note(Note::AwaitsPromotion);
        }
        !has_canaries || policy.auto_promote
    }

    /// Places what is missing. With an `obstacle`, Nomad will not.
    pub fn fill(&mut self, version: u64, obstacle: Option<Note>) {
        let missing = self
            .row
            .wanted_after
            .min(Self::MOST)
            .saturating_sub(self.all.iter().filter(|each| !each.is_canary).count());
        let new = match obstacle {
            _ if missing == 0 => return,
            Some(note) => {
                self.note(note);
                Instance {
                    allocation: None,
                    node: None,
                    version: None,
                    outlook: Outlook::Lost,
                    need: Need::Nothing,
                    is_canary: false,
                }
            }
            None => self.new_instance(self.spec, version, None, Need::Place),
        };
        self.all.extend(std::iter::repeat_n(new, missing));
    }

    pub fn evaluate(&mut self, deploy: &'a Deploy, group: &'a Group) {
        let (workload, key) = (&self.cx.site.workload, &self.spec.job.key);
        let deployment = workload.latest_deployment(key).filter(|each| each.job_version == deploy.version);
        let has_failed_one = workload.of_job(key).any(|each| each.group == group.name && each.awaits_replacement());
        match deployment {
            Some(each) if matches!(each.status, DeploymentStatus::Failed | DeploymentStatus::Paused) => {
                self.fill(deploy.version, Some(Note::Halted));
            }
            _ if has_failed_one && group.is_never_rescheduled && !self.spec.job.kind.runs_on_every_node() => {
                self.fill(deploy.version, Some(Note::NeverRescheduled));
            }
            Some(each) if each.is_active() => self.fill(deploy.version, None),
            _ => self.deploy(deploy, group, false),
        }
    }
}
