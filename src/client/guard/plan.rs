//! Plans, and their confirmation.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use super::Write;
use crate::cluster::{Objection, Prediction, Repair, RepairAction, SiteId, Text};

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Write(Write),
    /// Changes nothing in the cluster, but copies its secrets to disk.
    Save {
        path: PathBuf,
        stale: bool,
    },
}

impl Operation {
    /// With secrets masked: a command for a task may hold one.
    pub fn for_audit(&self) -> Text {
        let mut masked = self.clone();
        if let Self::Write(write) = &mut masked {
            for (_, value) in write.query.iter_mut().filter(|(name, _)| *name == "command") {
                let words: Vec<String> = serde_json::from_str(value).unwrap_or_default();
                let typed = Text::from(words.join(" "));
                let redacted = typed.clone().redacted();
                if redacted != typed {
                    *value = redacted;
                }
            }
        }
        masked.to_string().into()
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write(write) => write.fmt(f),
            Self::Save { path, stale } => {
                write!(f, "GET a {}snapshot > {}", if *stale { "stale " } else { "" }, path.display())
            }
        }
    }
}

/// One action on one target.
#[derive(Clone, Debug)]
pub struct Step {
    pub site: SiteId,
    pub namespace: Option<Text>,
    pub title: String,
    /// The name to type.
    pub target: Text,
    pub operations: Vec<Operation>,
    pub impact: String,
    pub warnings: Vec<String>,
    /// Each field of the job that it changes.
    pub diff: Vec<Text>,
    /// Where the groups are that it touches: `site`, unless that is a Consul datacenter.
    pub region: SiteId,
    /// For this step together with those before it in that region.
    pub prediction: Prediction,
    /// The name to type for a plan that has only steps of this one object.
    pub part_of: Option<Text>,
    /// It changes nothing by itself, so `yes` confirms it.
    pub takes_yes: bool,
    /// The arguments of `act` that undo it. Empty if nothing plainly does.
    pub inverse: Vec<Text>,
    /// What else the plan rests on, such as a job's version. It is compared, not shown.
    pub basis: String,
    /// Of what it acts on, for the journal.
    pub names: Vec<Text>,
}

impl Step {
    /// All that the user must see before confirming, as labels and text.
    pub fn details(&self) -> Vec<(&'static str, Text)> {
        let namespace = self.namespace.as_ref().map(|namespace| format!(", namespace {namespace}")).unwrap_or_default();
        let place = format!("cluster {}, {} {}{namespace}", self.site.cluster, self.site.provider, self.site.name);
        let requests = self.operations.iter().map(|operation| ("Request", operation.to_string()));
        let lines = [("Action", self.title.clone()), ("Where", place)]
            .into_iter()
            .chain(requests)
            .chain(self.diff.iter().map(|change| ("Change", change.to_string())))
            .chain([("Impact", self.impact.clone())]);
        lines
            .chain(self.warnings.iter().map(|warning| ("WARNING", warning.clone())))
            .map(|(label, text)| (label, text.into()))
            .collect()
    }

    /// Whether a plan made later is still the one that was confirmed. Counts in `impact` may move; a warning may not.
    pub fn is_same_as(&self, later: &Self) -> bool {
        let foreseen = self.prediction.warnings();
        (&self.site, &self.operations, &self.basis) == (&later.site, &later.operations, &later.basis)
            && later.warnings.iter().all(|warning| self.warnings.contains(warning) || foreseen.contains(warning))
            && later.prediction.objections().iter().all(|each| self.prediction.objections().contains(each))
    }
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// The user has chosen to go ahead in spite of its objections.
    pub is_forced: bool,
}

impl Plan {
    /// For each site that it changes groups in: the prediction of all its steps.
    pub fn predictions(&self) -> impl Iterator<Item = (&SiteId, &Prediction)> {
        let last: BTreeMap<_, _> = self.steps.iter().map(|step| (&step.region, &step.prediction)).collect();
        last.into_iter()
    }

    pub fn objections(&self) -> impl Iterator<Item = (&SiteId, Objection)> {
        self.predictions()
            .flat_map(|(site, each)| each.objections().into_iter().map(move |objection| (site, objection)))
    }

    /// Why it cannot be confirmed.
    pub fn refusal(&self) -> Option<String> {
        let all: Vec<String> = self.objections().map(|(_, each)| each.to_string()).collect();
        (!all.is_empty() && !self.is_forced).then(|| all.join("; "))
    }

    /// What to do first, so that there is no objection.
    pub fn safe_way(&self) -> Option<Repair> {
        self.objections().find_map(|(site, objection)| match objection {
            Objection::FailedVersion { job, good: Some(version), .. } => {
                Some(Repair { site: site.clone(), action: RepairAction::Revert(job, version, false) })
            }
            _ => None,
        })
    }

    pub fn changes_nothing(&self) -> bool {
        self.steps.iter().flat_map(|step| &step.operations).all(|each| matches!(each, Operation::Save { .. }))
    }

    fn takes_yes(&self) -> bool {
        self.changes_nothing() || self.steps.iter().all(|step| step.takes_yes)
    }

    /// The text to type.
    pub fn target(&self) -> Text {
        match &self.steps[..] {
            _ if self.takes_yes() => "yes".into(),
            [Step { part_of: Some(whole), .. }, rest @ ..]
                if rest.iter().all(|step| step.part_of.as_ref() == Some(whole)) =>
            {
                whole.clone()
            }
            [only] => only.target.clone(),
            several => format!("all {}", several.len()).into(),
        }
    }

    /// Gives the plan back if it is refused, or if `typed` is not its target.
    pub fn confirm(self, typed: &str, why: Text) -> Result<Confirmed, Self> {
        let agreed = self.target() == typed.trim() || (self.takes_yes() && typed.trim() == "y");
        if !agreed || typed.trim().is_empty() || self.refusal().is_some() {
            return Err(self);
        }
        let overridden = self.objections().next().map(|(_, first)| format!("{why}; forced, although {first}").into());
        Ok(Confirmed { steps: self.steps, why: overridden.unwrap_or(why) })
    }
}

pub struct Confirmed {
    steps: Vec<Step>,
    why: Text,
}

/// One operation of a confirmed step. It cannot be cloned, so it is sent at most once.
pub struct Approved {
    pub(super) step: Step,
    pub(super) operation: Operation,
    pub(super) why: Text,
}

impl Confirmed {
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn why(&self) -> &Text {
        &self.why
    }

    pub fn into_steps(self) -> impl Iterator<Item = (Step, Vec<Approved>)> {
        self.steps.into_iter().map(move |step| {
            let approve = |operation: &Operation| Approved {
                step: step.clone(),
                operation: operation.clone(),
                why: self.why.clone(),
            };
            let approved = step.operations.iter().map(approve).collect();
            (step, approved)
        })
    }
}
