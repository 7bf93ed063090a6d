//! What an action is expected to do to each group that it touches.

use std::collections::BTreeSet;
use std::fmt;

use crate::cluster::{Key, Text, WhatIf, counted, listed};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prediction {
    /// The most harmed first.
    pub groups: Vec<GroupPrediction>,
    pub placement: WhatIf,
    /// Why a node may hold allocations that are not among `groups`.
    pub unseen: Option<Text>,
}

/// Instances count as healthy unless they are known not to be. `Note::UnknownHealth` says how many were not read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupPrediction {
    pub job: Key,
    pub group: Text,
    pub versions_now: BTreeSet<u64>,
    pub versions_after: BTreeSet<u64>,
    pub wanted_now: usize,
    pub wanted_after: usize,
    pub now: usize,
    pub worst: usize,
    pub least_after: usize,
    /// With those that may or may not become healthy.
    pub most_after: usize,
    /// How many must be healthy for the action to be done: all but those that are unhealthy and that it leaves alone.
    pub goal: usize,
    pub notes: Vec<Note>,
}

/// The most serious first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Note {
    /// Healthy instances give way to a version that failed. `good` is the one to go back to.
    ReplacedByFailed {
        version: u64,
        good: Option<u64>,
    },
    /// The same version fills places that are empty or unhealthy.
    GetsFailed {
        version: u64,
        good: Option<u64>,
    },
    Stranded(usize),
    LastInstance,
    /// Only instances of unknown health are left at the worst moment.
    MaybeLastInstance,
    /// A service that it needs has no instance at the worst moment.
    Needs(Key),
    NeededBy(Vec<Key>),
    MaybeStranded(usize),
    /// Nomad places nothing while a deployment is failed or paused.
    Halted,
    NeverRescheduled,
    ChangesVersion(u64),
    AwaitsPromotion,
    /// No instance of the version is healthy now.
    Unproven(u64),
    UnknownHealth(usize),
}

/// Harm that an action's name does not imply. The plan is refused unless the user overrides it.
#[derive(Clone, Debug, PartialEq)]
pub enum Objection {
    FailedVersion {
        job: Key,
        version: u64,
        good: Option<u64>,
    },
    /// A revert, of a job whose instances all run a later version that works.
    BackToFailed {
        job: Key,
        version: u64,
    },
    Unseen(Text),
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ReplacedByFailed { version, .. } => write!(f, "would be replaced by version {version}, which failed"),
            Self::GetsFailed { version, .. } => write!(f, "gets version {version}, which failed"),
            Self::Stranded(count) => write!(f, "{count} cannot be placed"),
            Self::LastInstance => f.write_str("nothing serves at the worst moment"),
            Self::MaybeLastInstance => f.write_str("nothing may serve at the worst moment"),
            Self::Needs(job) => write!(f, "needs {job}"),
            Self::NeededBy(jobs) => write!(f, "needed by {}", listed(jobs, 3)),
            Self::MaybeStranded(count) => write!(f, "{count} perhaps cannot be placed"),
            Self::Halted => f.write_str("Nomad places nothing while its deployment is failed or paused"),
            Self::NeverRescheduled => f.write_str("its reschedule block allows no replacement"),
            Self::ChangesVersion(version) => write!(f, "gets version {version}"),
            Self::AwaitsPromotion => f.write_str("only canaries start until they are promoted"),
            Self::Unproven(version) => write!(f, "no instance shows that version {version} works"),
            Self::UnknownHealth(count) => write!(f, "{} of unknown health", counted(*count, "instance")),
        }
    }
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FailedVersion { job, version, good: Some(good) } => {
                write!(f, "{job} would get version {version}, which failed; version {good} is the one to revert to")
            }
            Self::FailedVersion { job, version, good: None } => {
                write!(f, "{job} would get version {version}, which failed; submit one that works first")
            }
            Self::BackToFailed { job, version } => {
                write!(f, "version {version} of {job} failed when it was rolled out")
            }
            Self::Unseen(why) => write!(f, "this also moves what the plan cannot see: {why}"),
        }
    }
}

impl GroupPrediction {
    pub fn name(&self) -> String {
        format!("{}.{}", self.job, self.group)
    }

    /// The name, and healthy of wanted now, at worst and after, with the versions and the notes.
    pub fn cells(&self) -> [String; 6] {
        let is_doubted = self.notes.iter().any(|note| matches!(note, Note::UnknownHealth(_)));
        let share =
            |healthy: usize, wanted| format!("{healthy}/{wanted}{}", if is_doubted && healthy > 0 { "?" } else { "" });
        let least = if self.least_after < self.most_after { format!("{}–", self.least_after) } else { String::new() };
        let named = |versions: &BTreeSet<u64>| Text::from(listed(versions, 3)).non_empty().unwrap_or("none".into());
        let (before, after) = (named(&self.versions_now), named(&self.versions_after));
        [
            self.name(),
            share(self.now, self.wanted_now),
            share(self.worst, self.wanted_now.min(self.wanted_after).max(self.worst).max(self.wanted_now.min(1))),
            least + &share(self.most_after, self.wanted_after),
            if before == after { before.to_string() } else { format!("{before} → {after}") },
            self.notes.iter().map(Note::to_string).collect::<Vec<_>>().join("; "),
        ]
    }

    /// Something keeps serving, and it ends no worse than it began.
    pub fn is_unharmed(&self) -> bool {
        self.notes.iter().all(|note| matches!(note, Note::UnknownHealth(_)))
            && self.wanted_after == self.wanted_now
            && self.least_after >= self.now
    }
}

impl Prediction {
    pub const HEADINGS: [&'static str; 6] = ["JOB", "NOW", "WORST", "AFTER", "VERSION", "NOTE"];
    const ROWS: usize = 8;

    /// Every group that is harmed and a few that are not, and a line for the rest.
    pub fn rows(&self) -> (Vec<&GroupPrediction>, Option<String>) {
        let shown = self.groups.iter().filter(|each| !each.is_unharmed()).count().max(Self::ROWS);
        let rest = self.groups.len().checked_sub(shown).filter(|rest| *rest > 0);
        (self.groups.iter().take(shown).collect(), rest.map(|rest| format!("{rest} more, unharmed")))
    }

    fn notes(&self) -> impl Iterator<Item = (&GroupPrediction, &Note)> {
        self.groups.iter().flat_map(|group| group.notes.iter().map(move |note| (group, note)))
    }

    /// Harm that the action's name implies. They hold no count, since those move between a plan and its confirmation.
    pub fn warnings(&self) -> Vec<String> {
        let warning = |(group, note): (&GroupPrediction, &Note)| {
            let name = group.name();
            Some(match note {
                Note::LastInstance => format!("This takes the last healthy instance of {name}."),
                Note::MaybeLastInstance => {
                    format!("This may take the last healthy instance of {name}: the health of the others is unknown.")
                }
                Note::NeededBy(jobs) => format!("{} may go down with {}.", listed(jobs, 8), group.job),
                Note::Stranded(_) => format!("Allocations of {name} cannot be placed."),
                Note::GetsFailed { version, .. } => {
                    format!("New allocations of {name} get version {version}, which failed.")
                }
                Note::Halted | Note::NeverRescheduled => format!("{name} stays short: {note}."),
                _ => return None,
            })
        };
        self.notes().filter_map(warning).collect()
    }

    pub fn objections(&self) -> Vec<Objection> {
        let mut all: Vec<Objection> = Vec::new();
        for (group, note) in self.notes() {
            if let Note::ReplacedByFailed { version, good } = *note {
                let job = group.job.clone();
                let objection = if good > Some(version) && group.versions_now.iter().copied().eq(good) {
                    Objection::BackToFailed { job, version }
                } else {
                    Objection::FailedVersion { job, version, good }
                };
                all.extend((!all.contains(&objection)).then_some(objection));
            }
        }
        all.extend(self.unseen.clone().map(Objection::Unseen));
        all
    }
}
