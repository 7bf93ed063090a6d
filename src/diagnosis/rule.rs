//! What a rule is made of.

use std::time::Duration;

use crate::cluster::{Edge, Key, Provider, Repair, RepairAction, RuleId, Scope, Source, SubjectNames};
use crate::diagnosis::context::Context;
use crate::diagnosis::verdict::Verdict;

pub const BOTH: &[Provider] = &[Provider::Nomad, Provider::Consul];

pub struct Rule {
    pub id: RuleId,
    /// When it holds, in a line.
    pub meaning: &'static str,
    pub why: &'static str,
    pub advice: &'static str,
    /// What looks the same and raises no alarm.
    pub quiet: &'static str,
    /// How long the condition must hold before the finding is confirmed.
    pub grace: Duration,
    /// Once confirmed, a finding stays until it is acknowledged, because its signal fades and its harm does not.
    pub latches: bool,
    /// The kinds of site that it judges. By default, Nomad regions.
    pub providers: &'static [Provider],
    /// While one of these is not current, the rule neither raises nor clears anything in that site.
    pub needs: &'static [Source],
    pub check: Check,
    /// It also judges a site that is known only from agent logs, and says no more there than they show.
    pub judges_logs: bool,
    pub cost: Cost,
    /// What is looked into when it has a finding.
    pub investigates: Investigates,
    /// The edges into its subject that are broken while it holds. Its findings are candidates for whatever lies along those.
    pub breaks: &'static [Edge],
    /// Its findings are no cause by themselves, although no task is looked into.
    pub is_symptom: bool,
    /// The actions that make the finding go away, gentlest first. Each is verified by running the rule again.
    pub repairs: &'static [Remedy],
    /// For a rule with no repair: the actions to list first among those for the finding's object.
    pub suggestions: &'static [Remedy],
}

/// What a site check goes through. In a large region a costly one runs less often while nothing changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cost {
    Small,
    /// Every node or every job.
    EveryNode,
    /// Every allocation that is unwell.
    EveryTrouble,
}

/// A rule that sees only a symptom names where its cause is to be looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Investigates {
    Nothing,
    /// The tasks of the finding's group: their logs and checks, their dependencies, their nodes and their version.
    Tasks,
    /// The nodes that the job would fit on, and its last change.
    Placement,
    /// What the tasks of the finding's effects say.
    Effects,
    /// The logs of the agents that the finding is about.
    Agents,
}

/// An action that a rule can name. Each action's own file says which of these it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    Reregister,
    RestartAllocation,
    /// The task that renders the finding's file.
    RestartTask,
    Reschedule,
    Signal,
    /// It is offered only if no repair before it applies: a running allocation's entry is put right, not removed.
    RemoveRegistration,
    Revert,
    FailDeployment,
    Drain,
}

/// Site checks run every second. The others run when their job or service changes, or when they ask to.
pub enum Check {
    Site(fn(&Context, &mut Verdict)),
    Job(fn(&Context, &Key, &mut Verdict)),
    Service(fn(&Context, &Key, &mut Verdict)),
}

impl Rule {
    /// For the fields that most rules leave alone.
    pub const DEFAULTS: Self = Self {
        id: RuleId::new(""),
        meaning: "",
        why: "",
        advice: "",
        quiet: "",
        grace: Duration::ZERO,
        latches: false,
        providers: &[Provider::Nomad],
        needs: &[],
        check: Check::Site(|_, _| {}),
        judges_logs: false,
        cost: Cost::Small,
        investigates: Investigates::Nothing,
        breaks: &[],
        is_symptom: false,
        repairs: &[],
        suggestions: &[],
    };
    pub fn sees_only_symptoms(&self) -> bool {
        self.is_symptom || matches!(self.investigates, Investigates::Tasks | Investigates::Placement)
    }

    pub fn can_judge(&self, cx: &Context) -> bool {
        if cx.site.logs.is_some() { self.judges_logs } else { cx.site.require_current(self.needs, cx.now).is_ok() }
    }

    /// `None` if the rule does not judge that kind of scope.
    pub fn judge(&self, context: &Context, scope: &Scope) -> Option<Verdict> {
        let mut verdict = Verdict::default();
        match (&self.check, scope) {
            (Check::Site(check), Scope::Site) => check(context, &mut verdict),
            (Check::Job(check), Scope::Job(key)) | (Check::Service(check), Scope::Service(key)) => {
                check(context, key, &mut verdict);
            }
            _ => return None,
        }
        verdict.signals.retain_mut(|signal| {
            if signal.names == SubjectNames::default() {
                signal.names = context.names_of(&signal.subject);
            }
            signal.is_cause |= !self.sees_only_symptoms();
            let restarts =
                self.repairs.iter().any(|remedy| matches!(remedy, Remedy::RestartAllocation | Remedy::RestartTask));
            let owner = signal.subject.allocation_id().filter(|_| restarts && !signal.needs_job_change);
            if let Some((region, owner)) =
                owner.and_then(|id| context.cluster.allocation(context.site, id)).filter(|(_, owner)| owner.is_live())
            {
                signal.repair = Some(Repair {
                    site: region.id.clone(),
                    action: RepairAction::Restart(owner.job.clone(), owner.id.clone()),
                });
            }
            context.find_owner(signal)
        });
        Some(verdict)
    }
}
