//! Plans, and their confirmation.

use std::fmt;
use std::path::PathBuf;

use super::Write;
use crate::model::{SiteId, Text, WhatIf};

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
    /// For a step that needs room on other nodes.
    pub placement: Option<WhatIf>,
    /// The name to type for a plan that has only steps of this one object.
    pub part_of: Option<Text>,
    /// The arguments of `act` that undo it. Empty if nothing plainly does.
    pub inverse: Vec<Text>,
    /// What else the plan rests on, such as a job's version. It is compared, not shown.
    pub basis: String,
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
            .chain([("Impact", self.impact.clone())]);
        lines
            .chain(self.warnings.iter().map(|warning| ("WARNING", warning.clone())))
            .map(|(label, text)| (label, text.into()))
            .collect()
    }

    /// Whether a plan made later is still the one that was confirmed. Counts in `impact` may move; a warning may not.
    pub fn is_same_as(&self, later: &Self) -> bool {
        (&self.site, &self.operations, &self.basis) == (&later.site, &later.operations, &later.basis)
            && later.warnings.iter().all(|warning| self.warnings.contains(warning))
    }
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub steps: Vec<Step>,
}

impl Plan {
    pub fn changes_nothing(&self) -> bool {
        self.steps.iter().flat_map(|step| &step.operations).all(|each| matches!(each, Operation::Save { .. }))
    }

    /// The text to type.
    pub fn target(&self) -> Text {
        match &self.steps[..] {
            _ if self.changes_nothing() => "yes".into(),
            [Step { part_of: Some(whole), .. }, rest @ ..]
                if rest.iter().all(|step| step.part_of.as_ref() == Some(whole)) =>
            {
                whole.clone()
            }
            [only] => only.target.clone(),
            several => format!("all {}", several.len()).into(),
        }
    }

    /// Gives the plan back unless `typed` is its target.
    pub fn confirm(self, typed: &str, why: Text) -> Result<Confirmed, Self> {
        let agreed = self.target() == typed.trim() || (self.changes_nothing() && typed.trim() == "y");
        if agreed && !typed.trim().is_empty() { Ok(Confirmed { steps: self.steps, why }) } else { Err(self) }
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
