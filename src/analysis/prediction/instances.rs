//! The instances of one group, as one change after another leaves them.

use std::collections::BTreeSet;
use std::time::Duration;

use super::change::Deploy;
use super::versions::{Record, record_of};
use crate::analysis::context::Context;
use crate::model::{Allocation, DeploymentStatus, Group, GroupPrediction, JobType, Key, Note, Spec, Text, seconds};
use crate::state::AllocationHealth;

/// What a moved instance takes to start, on top of its `min_healthy_time`.
const START: Duration = seconds(5);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outlook {
    Healthy,
    /// Its health is not read, or will not be.
    Unread,
    /// The action starts it, and it may or may not become healthy.
    Doubtful,
    /// The action is meant to fill its place, and will not.
    Lost,
    /// It is unhealthy, and the action leaves it alone.
    Unhealthy,
}

impl Outlook {
    fn serves(self) -> bool {
        matches!(self, Self::Healthy | Self::Unread)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    /// It is new, or its predecessor stops whether or not there is room.
    Place,
    /// Nomad keeps the old allocation if there is no room for its update.
    PlaceForUpdate,
    Nothing,
}

#[derive(Clone, Copy)]
struct Instance<'a> {
    /// `None` for one that the action makes.
    allocation: Option<&'a Allocation>,
    /// `None` if it is not placed, or not known.
    version: Option<u64>,
    outlook: Outlook,
    need: Need,
    is_canary: bool,
}

pub struct Instances<'a> {
    cx: Context<'a>,
    /// What new allocations are placed as.
    pub spec: &'a Spec,
    pub group: &'a Group,
    all: Vec<Instance<'a>>,
    /// Those that give up their room.
    pub freed: Vec<&'a Allocation>,
    /// How many have been taken from draining nodes while healthy.
    drained: usize,
    row: GroupPrediction,
}

fn size(count: u64) -> usize {
    count.try_into().unwrap_or(usize::MAX)
}

/// `web.app[12]` gives 12. Nomad stops the highest first.
fn index_of(allocation: &Allocation) -> Option<u64> {
    allocation.name.strip_suffix(']')?.rsplit_once('[')?.1.parse().ok()
}

impl<'a> Instances<'a> {
    /// No plan could list more, and a count is whatever the user typed.
    const MOST: usize = 100_000;

    pub fn of(cx: &Context<'a>, spec: &'a Spec, group: &'a Group) -> Self {
        let (key, workload) = (&spec.job.key, &cx.site.workload);
        let has_canaries =
            workload.latest_deployment(key).is_some_and(|each| each.is_active() && each.awaits_promotion);
        let mut running: Vec<&Allocation> = workload
            .of_job(key)
            .filter(|each| each.group == group.name && each.is_wanted())
            .map(AsRef::as_ref)
            .collect();
        running.sort_by_key(|each| (index_of(each), &each.id));
        let instance = |each: &'a Allocation| Instance {
            allocation: Some(each),
            version: each.job_version,
            outlook: match cx.cluster.counted_health_of(cx.site, each, cx.now) {
                AllocationHealth::Healthy => Outlook::Healthy,
                AllocationHealth::Unknown(_) => Outlook::Unread,
                AllocationHealth::Unhealthy(_) => Outlook::Unhealthy,
            },
            need: Need::Nothing,
            is_canary: each.canary && has_canaries,
        };
        let all: Vec<Instance> = running.into_iter().map(instance).collect();
        let current = workload.current_spec(key).filter(|current| !current.job.stopped);
        let wanted = match current.and_then(|current| Some((current, current.group(&group.name)?))) {
            Some((current, own)) if current.job.kind == JobType::Service => size(own.count),
            Some((current, own)) if current.job.kind == JobType::System => {
                cx.cluster.counted_group_health(cx.site, current, own, cx.now).wanted
            }
            _ => all.len(),
        };
        let row = GroupPrediction {
            job: key.clone(),
            group: group.name.clone(),
            versions_now: all.iter().filter_map(|each| each.version).collect(),
            wanted_now: wanted,
            wanted_after: wanted,
            ..GroupPrediction::default()
        };
        let mut found = Self { cx: *cx, spec, group, all, freed: Vec::new(), drained: 0, row };
        (found.row.now, found.row.worst) = (found.serving().min(wanted), found.serving().min(wanted));
        let unread = found.count(Outlook::Unread);
        found.row.notes.extend((unread > 0).then_some(Note::UnknownHealth(unread)));
        found
    }

    fn count(&self, outlook: Outlook) -> usize {
        self.all.iter().filter(|each| each.outlook == outlook).count()
    }

    fn serving(&self) -> usize {
        self.all.iter().filter(|each| each.outlook.serves()).count()
    }

    fn dip_to(&mut self, serving: usize) {
        self.row.worst = self.row.worst.min(serving);
    }

    pub fn note(&mut self, note: Note) {
        if !self.row.notes.contains(&note) {
            self.row.notes.push(note);
        }
    }

    fn position_of(&self, id: &Text) -> Option<usize> {
        self.all.iter().position(|each| each.allocation.is_some_and(|own| own.id == *id))
    }

    /// The version that the healthy instances run, or else the last that was stable.
    fn good_version(&self, failed: u64) -> Option<u64> {
        let serving = self.all.iter().filter(|each| each.outlook.serves()).filter_map(|each| each.version);
        let stable = || self.cx.site.workload.last_stable_version(&self.spec.job.key);
        serving.filter(|version| *version != failed).max().or_else(stable).filter(|version| *version != failed)
    }

    /// A new instance of `spec`, which Nomad numbers `version`, in the place of `old`.
    fn new_instance(&mut self, spec: &Spec, version: u64, old: Option<Instance<'a>>, need: Need) -> Instance<'a> {
        let lost = old.filter(|old| old.outlook.serves());
        let outlook = match record_of(&self.cx, spec, &self.group.name) {
            Record::Failed if lost.is_none_or(|old| old.version != Some(spec.version)) => {
                let (version, good) = (spec.version, self.good_version(spec.version));
                let is_chosen = good.is_some()
                    && self.cx.site.workload.current_spec(&spec.job.key).is_some_and(|own| own.version != version);
                self.note(if lost.is_some() || is_chosen {
                    Note::ReplacedByFailed { version, good }
                } else {
                    Note::GetsFailed { version, good }
                });
                Outlook::Lost
            }
            Record::Failed | Record::Unproven => {
                self.note(Note::Unproven(spec.version));
                Outlook::Doubtful
            }
            Record::Unread => Outlook::Unread,
            Record::Works => Outlook::Healthy,
        };
        self.freed.extend(old.and_then(|old| old.allocation));
        let need = if self.spec.job.kind.runs_on_every_node() { Need::Nothing } else { need };
        Instance {
            allocation: None,
            version: Some(version),
            outlook,
            need,
            is_canary: old.is_some_and(|old| old.is_canary),
        }
    }

    pub fn restart(&mut self, id: &Text) {
        let Some(position) = self.position_of(id) else { return };
        let was_serving = self.all[position].outlook.serves();
        self.dip_to(self.serving() - usize::from(was_serving));
        if was_serving && self.count(Outlook::Healthy) == usize::from(self.all[position].outlook == Outlook::Healthy) {
            self.note(Note::MaybeLastInstance);
        }
        if !was_serving {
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
        let is_there = |each: &Instance| each.allocation.is_some_and(|own| nodes.contains(&own.node));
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

    pub fn stop(&mut self) {
        self.freed.extend(self.all.drain(..).filter_map(|each| each.allocation));
        self.row.wanted_after = 0;
    }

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
        workload
            .nodes
            .iter()
            .filter(|node| runs.contains(&node.id) || spec.belongs_on(group, node, ran.contains(&node.id)))
            .count()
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
    fn resume_rollout(&mut self) {
        let (spec, workload) = (self.spec, &self.cx.site.workload);
        let has_deployment =
            workload.latest_deployment(&spec.job.key).is_some_and(|each| each.job_version == spec.version);
        let is_older = |each: &Instance| each.version.is_some_and(|version| version < spec.version);
        if spec.job.is_long_running() && !has_deployment && self.all.iter().any(is_older) {
            self.roll_out(spec.version, &[(self.group.name.clone(), spec.version)].into(), false);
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

    pub fn in_need_of_room(&self) -> u64 {
        self.all.iter().filter(|each| each.need != Need::Nothing).count() as u64
    }

    /// Of those that need a place, `certain` find none, and `doubtful` more may not.
    pub fn strand(&mut self, certain: u64, doubtful: u64) {
        let (certain, doubtful) = (size(certain), size(doubtful));
        if certain + doubtful > 0 {
            // A drain waits for a replacement that never comes, and stops the rest at its deadline.
            self.dip_to(self.serving().saturating_sub(self.drained));
        }
        let mut needy: Vec<&mut Instance> = self.all.iter_mut().filter(|each| each.need != Need::Nothing).collect();
        needy.sort_by_key(|each| each.need);
        for (turn, instance) in needy.into_iter().enumerate().take(certain.saturating_add(doubtful)) {
            if turn < certain && instance.need == Need::Place {
                (instance.outlook, instance.version) = (Outlook::Lost, None);
            } else if instance.outlook != Outlook::Lost {
                instance.outlook = Outlook::Doubtful;
            }
        }
        self.row.notes.extend((certain > 0).then_some(Note::Stranded(certain)));
        self.row.notes.extend((doubtful > 0).then_some(Note::MaybeStranded(doubtful)));
    }

    pub fn finish(self) -> GroupPrediction {
        let capped = |count: usize| count.min(self.row.wanted_after);
        let least = self.serving();
        let mut row = GroupPrediction {
            versions_after: self.all.iter().filter_map(|each| each.version).collect(),
            worst: self.row.worst.min(least),
            least_after: capped(least),
            most_after: capped(least + self.count(Outlook::Doubtful)),
            goal: capped(self.all.len() - self.count(Outlook::Unhealthy)),
            ..self.row
        };
        let is_doubted = row.worst > 0 && row.notes.iter().any(|note| matches!(note, Note::UnknownHealth(_)));
        let is_refused = row.notes.iter().any(|note| matches!(note, Note::ReplacedByFailed { .. }));
        row.notes.retain(|note| match note {
            Note::MaybeLastInstance => is_doubted,
            Note::GetsFailed { .. } => !is_refused,
            _ => true,
        });
        row.notes.extend((row.worst == 0 && row.now > 0).then_some(Note::LastInstance));
        row
    }

    pub fn key(&self) -> (&Key, &Text) {
        (&self.row.job, &self.row.group)
    }
}
