//! Takes intents through the guard: plan, confirm, read again, audit, send once, read back.

use super::intent::{Input, Kind, Permission};
use super::outcome::{Aftermath, Outcome, Report, Verdict};
use super::read_back::ReadBack;
use crate::actions::planned_step::PlannedStep;
use crate::actions::prelude::*;
use crate::client::api::Writer;
use crate::client::guard::{Approved, Confirmed, Permit, Plan, Step};

/// A plan, with the intents from which it is made again just before each request.
#[derive(Clone)]
pub struct Proposal {
    pub plan: Plan,
    pub intents: Vec<Intent>,
}

impl ActionRunner {
    /// Reads, and changes nothing.
    pub async fn propose(&self, mut intents: Vec<Intent>) -> Result<Proposal> {
        for intent in &mut intents {
            self.complete(intent).await?;
        }
        self.sync_journal(false).await;
        let mut drafts = self.draft_all(&mut intents).await?;
        self.add_predictions(&mut drafts).await?;
        Ok(Proposal {
            plan: Plan { steps: drafts.into_iter().map(|each| each.step).collect(), is_forced: false },
            intents,
        })
    }

    /// Takes the only choice, and has the user write what is to be written.
    async fn complete(&self, intent: &mut Intent) -> Result<()> {
        if matches!(intent.action.input(), Some(Input::Choice)) {
            let mut choices = intent.action.choices(self, &intent.site).await?;
            require!(choices.len() <= 1, "name one of: {}", listed(choices.iter().map(|(label, _)| label), 12));
            intent.action = choices.pop().ok_or_else(|| Refusal("there is nothing to choose from".into()))?.1;
        }
        if matches!(intent.action.input(), Some(Input::Editor)) {
            self.allows(intent).await?;
            self.writer(&intent.site)?;
            intent.action = intent.action.edited(self, &intent.site).await?;
        }
        Ok(())
    }

    pub(super) async fn draft_all(&self, intents: &mut [Intent]) -> Result<Vec<PlannedStep>> {
        let are_several = intents.len() > 1;
        for intent in &mut *intents {
            intent.is_one_of_several = are_several;
        }
        let only_saves = intents.iter().all(|intent| intent.action.kind() == Kind::Save);
        require!(!intents.is_empty(), "there is nothing to do");
        let most = intents.iter().map(|intent| intent.action.most_steps()).min().unwrap_or(0);
        require!(only_saves || intents.len() <= most, "one plan takes at most {most} targets");
        let mut drafts = Vec::new();
        for intent in &*intents {
            self.allows(intent).await?;
            drafts.push(self.draft(intent).await?);
        }
        Ok(drafts)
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
        let mut draft = intent.action.plan(self, intent).await?;
        let names = &mut draft.step.names;
        match intent.action.permission() {
            Permission::Namespace(object, _) => *names = vec![object.to_string().into()],
            Permission::OperatorWrite | Permission::Management => names.push(intent.site.name.clone()),
            _ => {}
        }
        names.extend(draft.aftermath.cured.iter().map(|(_, job)| Text::from(job.to_string())));
        let others = self.acts_of_others(&draft.step).filter(|_| intent.action.kind() == Kind::Write);
        Ok(draft.warning(others))
    }

    /// Others learn of it as it begins, since it may take minutes.
    pub async fn apply(
        &self,
        confirmed: Confirmed,
        intents: Vec<Intent>,
        progress: &(impl Fn(String) + Sync),
    ) -> Vec<Report> {
        let Some(mut entry) = self.entry_of_plan(&confirmed) else {
            return self.take_steps(confirmed, intents, progress).await;
        };
        self.sync_journal(false).await;
        let (_, mut reports) = tokio::join!(self.enter(&entry), self.take_steps(confirmed, intents, progress));
        if let Some(last) = reports.last_mut() {
            let problem = self.enter_outcome(&mut entry, last.outcome.word()).await;
            last.entry = Some((entry, problem));
        }
        reports
    }

    /// One at a time, stopping at the first that does not succeed. Saves do not depend on each other.
    async fn take_steps(
        &self,
        confirmed: Confirmed,
        intents: Vec<Intent>,
        progress: &(impl Fn(String) + Sync),
    ) -> Vec<Report> {
        let (mut reports, total) = (Vec::new(), intents.len());
        for ((step, approvals), intent) in confirmed.into_steps().zip(intents) {
            let position = if total > 1 { format!("step {} of {total}, ", reports.len() + 1) } else { String::new() };
            let sent = (self.clock)();
            let mut aftermath = Aftermath::default();
            let verdict = self
                .carry_out(approvals, &intent, &step, &mut aftermath, &|text| {
                    progress(format!("{position}{}: {text}", step.title));
                })
                .await;
            let goes_on = verdict.0.succeeded() || intent.action.kind() == Kind::Save;
            intent.action.concluded(verdict.0);
            let Step { title, mut inverse, prediction, .. } = step;
            if matches!(verdict.0, Outcome::Failed | Outcome::Moved) {
                (inverse, aftermath) = Default::default();
            }
            reports.push(Report {
                intent,
                title,
                inverse,
                prediction,
                sent,
                aftermath,
                entry: None,
                outcome: verdict.0,
                detail: verdict.1.into(),
            });
            if !goes_on {
                break;
            }
        }
        reports
    }

    /// A step is planned again before its first write, and read back after its last.
    async fn carry_out(
        &self,
        approvals: Vec<Approved>,
        intent: &Intent,
        step: &Step,
        aftermath: &mut Aftermath,
        progress: &(impl Fn(String) + Sync),
    ) -> Verdict {
        let Some(audit) = &self.audit else { return (Outcome::Failed, "there is no audit log".into()) };
        let (total, mut begun, mut verdict) = (approvals.len(), None, (Outcome::Failed, String::new()));
        for (position, approved) in approvals.into_iter().enumerate() {
            let has_written = begun.is_some();
            let draft = match begun.take() {
                Some(draft) => draft,
                None => match self.still_planned(intent, step, progress).await {
                    Ok(draft) => draft,
                    Err(refusal) => return (Outcome::Moved, refusal.0),
                },
            };
            let in_part = |(outcome, detail): Verdict| match outcome {
                Outcome::Failed if has_written => {
                    (Outcome::NotFixed, format!("{position} of its {total} requests took effect; then {detail}"))
                }
                _ => (outcome, detail),
            };
            let (permit, record) = match audit.permit(approved, (self.clock)()) {
                Ok(permitted) => permitted,
                Err(error) => {
                    let path = audit.path().display();
                    return in_part((
                        Outcome::Failed,
                        format!("nothing was sent, since {path} cannot be written: {error}"),
                    ));
                }
            };
            let is_write = matches!(permit.operation(), Operation::Write(_));
            aftermath.clone_from(&draft.aftermath);
            verdict = match intent.action.kind() {
                Kind::Shell | Kind::Command => self.run_in_task(permit, intent, &draft, &mut aftermath.output).await,
                _ => self.perform(permit, intent, &draft, position + 1 == total, progress).await,
            };
            if let Err(error) = audit.conclude(record, verdict.0.word(), &verdict.1, (self.clock)()) {
                verdict.1 = format!("{} (this outcome could not be written to the audit log: {error})", verdict.1);
            }
            if !verdict.0.succeeded() {
                return in_part(verdict);
            }
            begun = is_write.then_some(draft);
        }
        verdict
    }

    async fn still_planned(
        &self,
        intent: &Intent,
        confirmed: &Step,
        progress: &(impl Fn(String) + Sync),
    ) -> Result<PlannedStep> {
        progress("reading again".into());
        if let Some(finding) = &intent.repairs {
            let suspected = self.latest().finding(&finding.id).is_some_and(|live| !live.is_confirmed());
            require!(!suspected, "{} is only suspected so far, and may still clear by itself", finding.rule);
        }
        let mut draft = self.draft(intent).await?;
        self.add_predictions(std::slice::from_mut(&mut draft)).await?;
        require!(confirmed.is_same_as(&draft.step), "the cluster has changed since the plan was shown");
        Ok(draft)
    }

    async fn perform(
        &self,
        permit: Permit,
        intent: &Intent,
        draft: &PlannedStep,
        is_last: bool,
        progress: &(impl Fn(String) + Sync),
    ) -> Verdict {
        if matches!(permit.operation(), Operation::Save { .. }) {
            return super::snapshot::save(self, permit, progress)
                .await
                .map_or_else(|why| (Outcome::Failed, why.0), |said| (Outcome::Done, said));
        }
        let writer = match self.writer(&intent.site) {
            Ok(writer) => writer,
            Err(refusal) => return (Outcome::Failed, refusal.0),
        };
        progress("sending".into());
        let mut read_back = ReadBack { runner: self, intent, draft, reply: Value::Null, sent: (self.clock)() };
        match writer.send(permit).await {
            Ok(_) if !is_last => (Outcome::Done, "it was accepted".into()),
            Ok(reply) => {
                read_back.reply = reply;
                read_back.until_decided(progress).await
            }
            Err(failure) if may_have_arrived(&failure) => {
                (Outcome::Unknown, format!("{failure}. It was not sent again. Read back: {}", read_back.once().await))
            }
            Err(failure) => (Outcome::Failed, failure.to_string()),
        }
    }

    pub(super) fn writer(&self, site: &SiteId) -> Result<&Writer> {
        let writer = self.writers.get(&(site.cluster.clone(), site.provider));
        let writer = writer.ok_or_else(|| Refusal(format!("{} is read-only", site.cluster)))?;
        writer.as_ref().ok_or_else(|| Refusal("a person has to run this command".into()))
    }
}

/// An error from a hop on the way, or none in time, does not say whether the write was applied.
pub(super) fn may_have_arrived(failure: &Failure) -> bool {
    matches!(failure.kind, FailureKind::Interrupted | FailureKind::NoPath | FailureKind::Garbled)
        || failure.message.contains("leadership lost")
}
