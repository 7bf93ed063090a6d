//! Takes intents through the guard: plan, confirm, read again, audit, send once, read back.

use std::time::Duration;

use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};

use super::intent::Kind;
use super::{ActionRunner, Intent, Refusal, Result, require};
use crate::actions::ExecSession;
use crate::actions::planned_step::{PlannedStep, Progress};
use crate::api::Writer;
use crate::engine::Event;
use crate::guard::{Approved, Confirmed, Operation, Permit, Plan, Step};
use crate::model::{Failure, FailureKind, Text, brief, redact, seconds};
use crate::state::Unreadable;

const READ_BACK_EVERY: Duration = Duration::from_millis(700);
/// A repair must still hold this long after it first showed.
const STAYS_FOR: Duration = seconds(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The finding has cleared.
    Fixed,
    /// The change shows when read back.
    Done,
    NotFixed,
    CameBack,
    /// The request may or may not have taken effect.
    Unknown,
    /// The cluster said no, or the request never left.
    Failed,
    /// What the plan rested on has moved, so nothing was sent.
    Moved,
    /// The endings of what was followed, besides `Done` and `Failed`.
    Healthy,
    Stalled,
}
impl Outcome {
    pub fn succeeded(self) -> bool {
        matches!(self, Self::Fixed | Self::Done | Self::Healthy)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Fixed => "fixed",
            Self::Done => "done",
            Self::NotFixed => "not fixed",
            Self::CameBack => "came back",
            Self::Unknown => "outcome unknown",
            Self::Failed => "failed",
            Self::Moved => "not sent",
            Self::Healthy => "healthy",
            Self::Stalled => "stalled",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Report {
    pub intent: Intent,
    pub title: String,
    pub outcome: Outcome,
    pub detail: Text,
    /// The arguments of `act` that undo it, if it took effect and has a plain inverse.
    pub inverse: Vec<Text>,
}

pub fn outcome_sentence(outcome: &str, action: &str, detail: &str) -> Text {
    format!("{outcome}: {}; {detail}", redact(action)).into()
}

impl Report {
    pub fn sentence(&self) -> Text {
        outcome_sentence(self.outcome.word(), &self.title, &self.detail)
    }

    pub fn event(&self, who: &str) -> Event {
        let repaired =
            self.intent.repairs.as_ref().filter(|_| self.outcome == Outcome::Fixed).map(|finding| finding.id.clone());
        Event::Acted {
            site: self.intent.site.clone(),
            report: outcome_sentence(self.outcome.word(), &format!("{} by {who}", self.title), &self.detail),
            succeeded: self.outcome.succeeded(),
            repaired,
        }
    }
}

/// A plan, with the intents from which it is made again just before each request.
#[derive(Clone)]
pub struct Proposal {
    pub plan: Plan,
    pub intents: Vec<Intent>,
}

type Verdict = (Outcome, String);

impl ActionRunner {
    /// Reads, and changes nothing.
    pub async fn propose(&self, mut intents: Vec<Intent>) -> Result<Proposal> {
        let are_several = intents.len() > 1;
        for intent in &mut intents {
            intent.is_one_of_several = are_several;
        }
        let only_saves = intents.iter().all(|intent| intent.action.kind() == Kind::Save);
        require!(!intents.is_empty(), "there is nothing to do");
        let most = intents.iter().map(|intent| intent.action.most_steps()).min().unwrap_or(0);
        require!(only_saves || intents.len() <= most, "one plan takes at most {most} targets");
        let mut steps = Vec::new();
        for intent in &intents {
            self.allows(intent).await?;
            steps.push(self.draft(intent).await?.step);
        }
        Ok(Proposal { plan: Plan { steps }, intents })
    }

    async fn draft(&self, intent: &Intent) -> Result<PlannedStep> {
        let sources = intent.action.needs(intent.site.provider);
        if !sources.is_empty() {
            let latest = self.latest();
            let seen = latest
                .site(&intent.site)
                .map_or(Err(Unreadable::NotYetRead), |(_, site)| site.require_current(sources, latest.now));
            seen.map_err(|why| Refusal(format!("the data of {} is not current: {why}", intent.site)))?;
        }
        if let Some(finding) = &intent.repairs {
            require!(self.holds(finding, None).await?, "{} no longer holds", finding.rule);
        }
        intent.action.plan(self, intent).await
    }

    /// One step at a time, stopping at the first that does not succeed. Saves do not depend on each other.
    pub async fn apply(
        &self,
        confirmed: Confirmed,
        intents: Vec<Intent>,
        progress: &(impl Fn(String) + Sync),
    ) -> Vec<Report> {
        let (mut reports, total) = (Vec::new(), intents.len());
        for ((step, approvals), intent) in confirmed.into_steps().zip(intents) {
            let position = if total > 1 { format!("step {} of {total}, ", reports.len() + 1) } else { String::new() };
            let mut verdict = (Outcome::Failed, String::new());
            for approved in approvals {
                verdict = self
                    .carry_out(approved, &intent, &step, &|text| progress(format!("{position}{}: {text}", step.title)))
                    .await;
                if !verdict.0.succeeded() {
                    break;
                }
            }
            let goes_on = verdict.0.succeeded() || intent.action.kind() == Kind::Save;
            let inverse = if matches!(verdict.0, Outcome::Failed | Outcome::Moved) { Vec::new() } else { step.inverse };
            reports.push(Report { intent, title: step.title, inverse, outcome: verdict.0, detail: verdict.1.into() });
            if !goes_on {
                break;
            }
        }
        reports
    }

    async fn carry_out(
        &self,
        approved: Approved,
        intent: &Intent,
        step: &Step,
        progress: &(impl Fn(String) + Sync),
    ) -> Verdict {
        progress("reading again".into());
        let draft = match self.still_planned(intent, step).await {
            Ok(draft) => draft,
            Err(refusal) => return (Outcome::Moved, refusal.0),
        };
        let Some(audit) = &self.audit else { return (Outcome::Failed, "there is no audit log".into()) };
        let (permit, record) = match audit.permit(approved, (self.clock)()) {
            Ok(permitted) => permitted,
            Err(error) => {
                return (
                    Outcome::Failed,
                    format!("nothing was sent, since {} cannot be written: {error}", audit.path().display()),
                );
            }
        };
        let (outcome, detail) = self.perform(permit, intent, &draft, progress).await;
        match audit.conclude(record, outcome.word(), &detail, (self.clock)()) {
            Ok(()) => (outcome, detail),
            Err(error) => (outcome, format!("{detail} (this outcome could not be written to the audit log: {error})")),
        }
    }
    async fn still_planned(&self, intent: &Intent, confirmed: &Step) -> Result<PlannedStep> {
        if let Some(finding) = &intent.repairs {
            let suspected = self.latest().finding(&finding.id).is_some_and(|live| !live.is_confirmed());
            require!(!suspected, "{} is only suspected so far, and may still clear by itself", finding.rule);
        }
        let draft = self.draft(intent).await?;
        require!(confirmed.is_same_as(&draft.step), "the cluster has changed since the plan was shown");
        Ok(draft)
    }

    async fn perform(
        &self,
        permit: Permit,
        intent: &Intent,
        draft: &PlannedStep,
        progress: &(impl Fn(String) + Sync),
    ) -> Verdict {
        if matches!(permit.operation(), Operation::Save { .. }) {
            return super::snapshot::save(self, permit, progress)
                .await
                .map_or_else(|why| (Outcome::Failed, why.0), |said| (Outcome::Done, said));
        }
        let Some(writer) = self.writers.get(&(intent.site.cluster.clone(), intent.site.provider)) else {
            return (Outcome::Failed, format!("{} is read-only", intent.site.cluster));
        };
        if intent.action.kind() == Kind::Shell {
            return self.run_shell(writer, permit, &draft.step.title).await;
        }
        progress("sending".into());
        match writer.send(permit).await {
            Ok(reply) => self.verify(intent, draft, &reply, progress).await,
            Err(failure) if may_have_arrived(&failure) => {
                let state = match self.read_back(intent, draft, &Value::Null).await {
                    Ok(
                        Progress::Reached(state, _)
                        | Progress::Waiting(state)
                        | Progress::Holding(state)
                        | Progress::Failed(state),
                    ) => state,
                    Err(refusal) => refusal.0,
                };
                (Outcome::Unknown, format!("{failure}. It was not sent again. Read back: {state}"))
            }
            Err(failure) => (Outcome::Failed, failure.to_string()),
        }
    }

    async fn run_shell(&self, writer: &Writer, permit: Permit, title: &str) -> Verdict {
        let Some(terminal) = &self.terminal else { return (Outcome::Failed, "there is no terminal".into()) };
        let shell = match writer.open_shell(permit).await {
            Ok(shell) => shell,
            Err(failure) => {
                return (
                    if may_have_arrived(&failure) { Outcome::Unknown } else { Outcome::Failed },
                    failure.to_string(),
                );
            }
        };
        let (ending, ended) = oneshot::channel();
        let _ = terminal.send(ExecSession { shell, title: title.into(), ending }).await;
        match ended.await {
            Ok(Ok(Some(status))) => (Outcome::Done, format!("it ended with exit status {status}")),
            Ok(Ok(None)) | Err(_) => (Outcome::Unknown, "you disconnected before it ended".into()),
            Ok(Err(failure)) if failure.message.contains("Permission denied") => {
                (Outcome::Failed, "the token lacks alloc-exec, or the alloc-node-exec that raw_exec tasks need".into())
            }
            Ok(Err(failure)) => (Outcome::Unknown, failure.to_string()),
        }
    }
    async fn verify(
        &self,
        intent: &Intent,
        draft: &PlannedStep,
        reply: &Value,
        progress: &(impl Fn(String) + Sync),
    ) -> Verdict {
        let time_limit = draft.time_limit.min(seconds(3600));
        let (deadline, mut reached_at) = (Instant::now() + time_limit, None);
        loop {
            let asked = Instant::now();
            let overdue = asked > deadline;
            match self.read_back(intent, draft, reply).await {
                Ok(Progress::Reached(state, _)) if intent.repairs.is_none() => return (Outcome::Done, state),
                Ok(Progress::Reached(state, _))
                    if reached_at.get_or_insert_with(Instant::now).elapsed() >= STAYS_FOR =>
                {
                    return (Outcome::Fixed, state);
                }
                Ok(Progress::Reached(..)) => progress("the change shows; checking that it lasts".into()),
                Ok(Progress::Waiting(state)) if reached_at.is_some() => return (Outcome::CameBack, state),
                Ok(Progress::Failed(state)) => return (Outcome::NotFixed, state),
                Ok(Progress::Waiting(state)) if overdue => {
                    return (Outcome::NotFixed, format!("after {}, {state}", brief(time_limit)));
                }
                Err(why) if overdue => {
                    return (Outcome::Unknown, format!("it was accepted, but could not be read back: {why}"));
                }
                Ok(Progress::Waiting(state) | Progress::Holding(state)) | Err(Refusal(state)) => progress(state),
            }
            // A read that is slow, as of a large catalog, is repeated less often.
            sleep((asked.elapsed() * 3).clamp(READ_BACK_EVERY, seconds(5))).await;
        }
    }

    async fn read_back(&self, intent: &Intent, draft: &PlannedStep, reply: &Value) -> Result<Progress> {
        let check = draft.check.as_ref().ok_or_else(|| Refusal("there is nothing to read back".into()))?;
        Ok(match (check(reply.clone()).await?, &intent.repairs) {
            (Progress::Reached(state, successor), Some(finding)) => {
                let holds = self.holds(finding, successor.as_ref()).await?;
                Progress::when(
                    !holds,
                    format!("{state}, and {} {}", finding.rule, if holds { "still holds" } else { "no longer holds" }),
                )
            }
            (progress, _) => progress,
        })
    }
}

/// An error from a hop on the way, or none in time, does not say whether the write was applied.
fn may_have_arrived(failure: &Failure) -> bool {
    matches!(failure.kind, FailureKind::Interrupted | FailureKind::NoPath | FailureKind::Garbled)
        || failure.message.contains("leadership lost")
}
