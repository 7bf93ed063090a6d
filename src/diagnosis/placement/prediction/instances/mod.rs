//! The instances of one group, as one change after another leaves them.

mod moves;
mod rollouts;

use super::versions::{Record, record_of};
use crate::diagnosis::prelude::*;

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
    /// `None` if the scheduler has yet to choose it.
    node: Option<&'a Text>,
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
    /// Versions that may go on running, though the instances in `all` have others.
    may_remain: BTreeSet<u64>,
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
        let allocations = workload.of_job(key).filter(|each| each.group == group.name && each.is_wanted());
        let mut running: Vec<&Allocation> = allocations.map(AsRef::as_ref).collect();
        running.sort_by_key(|each| (index_of(each), &each.id));
        let instance = |each: &'a Allocation| Instance {
            allocation: Some(each),
            node: Some(&each.node),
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
        let mut found =
            Self { cx: *cx, spec, group, all, freed: Vec::new(), drained: 0, may_remain: BTreeSet::new(), row };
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
        let stays_on_node = self.spec.job.kind.runs_on_every_node();
        let need = if stays_on_node { Need::Nothing } else { need };
        Instance {
            allocation: None,
            node: old.and_then(|old| old.node).filter(|_| stays_on_node),
            version: Some(version),
            outlook,
            need,
            is_canary: old.is_some_and(|old| old.is_canary),
        }
    }

    pub fn stop(&mut self) {
        self.freed.extend(self.all.drain(..).filter_map(|each| each.allocation));
        self.row.wanted_after = 0;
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
        if certain < needy.len() {
            // The scheduler chooses which are left out.
            self.may_remain.extend(needy.iter().filter_map(|each| each.version));
        }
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
            versions_after: self
                .all
                .iter()
                .filter_map(|each| each.version)
                .chain(self.may_remain.iter().copied())
                .collect(),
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
