//! Reads the effect of a write back, until it shows or cannot.

use tokio::time::{Instant, sleep};

use super::outcome::{Outcome, Verdict};
use super::planned_step::{PlannedStep, Progress};
use crate::actions::prelude::*;

const EVERY: Duration = Duration::from_millis(700);
/// A repair must still hold this long after it first showed.
const STAYS_FOR: Duration = seconds(3);

pub struct ReadBack<'a> {
    pub runner: &'a ActionRunner,
    pub intent: &'a Intent,
    pub draft: &'a PlannedStep,
    /// Null if none came.
    pub reply: Value,
    pub sent: Time,
}

impl ReadBack<'_> {
    pub async fn once(&self) -> String {
        match self.progress().await {
            Ok(
                Progress::Reached(state, _)
                | Progress::Waiting(state)
                | Progress::Holding(state)
                | Progress::Failed(state),
            )
            | Err(Refusal(state)) => state,
        }
    }

    pub async fn until_decided(&self, progress: &(impl Fn(String) + Sync)) -> Verdict {
        let time_limit = self.draft.time_limit.min(seconds(3600));
        let (deadline, mut reached_at) = (Instant::now() + time_limit, None);
        loop {
            let asked = Instant::now();
            let overdue = asked > deadline;
            match self.progress().await {
                Ok(Progress::Reached(state, _)) if self.intent.repairs.is_none() => return (Outcome::Done, state),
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
                Err(why) if overdue || self.is_locked_out() => {
                    return (Outcome::Unknown, format!("it was accepted, but could not be read back: {why}"));
                }
                Ok(Progress::Waiting(state) | Progress::Holding(state)) | Err(Refusal(state)) => progress(state),
            }
            // A read that is slow, as of a large catalog, is repeated less often.
            sleep((asked.elapsed() * 3).clamp(EVERY, seconds(5))).await;
        }
    }

    /// The token read the jobs for the plan, and no longer does.
    fn is_locked_out(&self) -> bool {
        let observation = self.runner.latest();
        let jobs =
            observation.site(&self.intent.site).map(|(_, site)| site.coverage.check(Source::Jobs, observation.now));
        !self.draft.changes.is_empty()
            && matches!(jobs, Some(Err(Unreadable::Failed(failure))) if failure.kind == FailureKind::Denied)
    }

    async fn progress(&self) -> Result<Progress> {
        let Self { runner, intent, draft, .. } = self;
        let check = draft.check.as_ref().ok_or_else(|| Refusal("there is nothing to read back".into()))?;
        let mut progress = check(self.reply.clone()).await?;
        if draft.awaits_prediction && intent.followed().is_none() && matches!(progress, Progress::Reached(..)) {
            progress = runner.compare(&intent.site, &draft.step.prediction, self.sent).await?;
        }
        let (Progress::Reached(state, successor), Some(finding)) = (&progress, &intent.repairs) else {
            return Ok(progress);
        };
        let holds = runner.holds(finding, successor.as_ref()).await?;
        let verb = if holds { "still holds" } else { "no longer holds" };
        Ok(Progress::when(!holds, format!("{state}, and {} {verb}", finding.rule)))
    }
}
