//! The guard without a screen: show the plan, require its target, apply it and report.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use anyhow::anyhow;

use crate::actions::{Outcome, Proposal, Report, inverse_command};
use crate::cli::prelude::*;
use crate::report::follow::follow;
use crate::report::plan;

/// The action was taken, and what it was for still holds.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotFixed(String);

#[derive(Clone, Default, clap::Args)]
pub struct Guard {
    /// Print the plan and change nothing
    #[arg(long, global = true)]
    pub dry_run: bool,
    /// The plan's target, which --dry-run prints. Without it nothing is sent
    #[arg(long, global = true, value_name = "TARGET")]
    pub confirm: Option<String>,
    /// Go ahead although the plan is refused for a version that failed, or for what it cannot see
    #[arg(long, global = true)]
    pub force: bool,
    /// The reason, for the audit log, the journal and Nomad's own messages
    #[arg(long, global = true, value_name = "TEXT")]
    pub reason: Option<String>,
    #[arg(short, long, global = true, value_enum, default_value_t)]
    pub output: Format,
}

impl Guard {
    /// `before_sending` runs only once the plan is confirmed.
    pub async fn carry_out(
        &self,
        runner: &ActionRunner,
        proposal: Proposal,
        before_sending: impl Future<Output = ()>,
    ) -> Result<()> {
        let Proposal { mut plan, intents } = proposal;
        plan.is_forced = self.force;
        let (target, is_text) = (plan.target(), self.output == Format::Text);
        if is_text && (self.dry_run || !plan.changes_nothing()) {
            print(&plan::text(&plan))?;
        } else if is_text {
            plan.steps.iter().flat_map(|step| &step.warnings).for_each(|warning| remark(warning));
        }
        if let Some(refusal) = plan.refusal() {
            if !is_text {
                print(&format!("{:#}", plan::json(&plan, &[])))?;
            }
            let instead = plan.safe_way().map(|repair| format!(" Run `{}`.", repair.command())).unwrap_or_default();
            bail!("refused, and nothing was changed: {refusal}.{instead} --force goes ahead all the same");
        }
        let hint = format!("--confirm={}", quoted(&target));
        if self.dry_run {
            let rest = if is_text {
                format!("\nNothing was changed. {hint} applies this plan.")
            } else {
                format!("{:#}", plan::json(&plan, &[]))
            };
            return print(&rest).map(drop);
        }
        let typed = if plan.changes_nothing() { Some(&*target) } else { self.confirm.as_deref() };
        let finding =
            intents.first().and_then(|intent| intent.repairs.as_ref()).map(|each| format!("{} {}", each.rule, each.id));
        let why = [finding, self.reason.clone()].into_iter().flatten().collect::<Vec<_>>().join(": ");
        let why = Text::from(why).non_empty().unwrap_or("asked for on the command line".into());
        let Ok(confirmed) = plan.clone().confirm(typed.unwrap_or_default(), why) else {
            bail!("nothing was changed: this plan needs {hint}");
        };
        let (stopped, last) = (termination()?, Mutex::new(String::new()));
        let progress = |text: String| {
            let mut last = last.lock().unwrap_or_else(PoisonError::into_inner);
            // Several steps take minutes, and each line of their progress is worth keeping.
            if plan.steps.len() > 1 && !plan.changes_nothing() {
                if *last != text && !text.is_empty() {
                    remark(&text);
                }
            } else if io::stderr().is_terminal() && *last != text {
                let line: String = Text::new(&text).chars().take(78).collect();
                let _ = write!(io::stderr(), "\r\x1b[K{line}\r");
            }
            *last = text;
        };
        tokio::pin!(stopped);
        let mut reports = tokio::select! {
            reports = async { before_sending.await; runner.apply(confirmed, intents, &progress).await } => reports,
            () = &mut stopped => bail!("interrupted; if the audit log has a request with no outcome, it may have taken effect"),
        };
        progress(String::new());
        for report in &mut reports {
            let (title, latest) = (report.title.clone(), Mutex::new("it has begun".to_owned()));
            let show = |text: String| {
                remark(&text);
                *latest.lock().unwrap_or_else(PoisonError::into_inner) = text;
            };
            tokio::select! {
              () = follow(runner, report, &show) => {}
              () = &mut stopped => bail!("no longer watching; `{title}` was sent and goes on in the cluster. Last seen: {}", latest.lock().unwrap_or_else(PoisonError::into_inner)),
            }
        }
        let sentences = |succeeded: bool| {
            let those = reports.iter().filter(move |report| report.outcome.succeeded() == succeeded);
            those.map(|report| Report::sentence(report).to_string()).collect::<Vec<_>>()
        };
        print(&if is_text { sentences(true).join("\n") } else { format!("{:#}", plan::json(&plan, &reports)) })?;
        let inverses = reports
            .iter()
            .filter(|_| is_text)
            .filter_map(|report| inverse_command(&report.intent.site, &report.inverse));
        inverses.for_each(|command| remark(&format!("to undo it: {command}")));
        for report in reports.iter().filter(|_| is_text) {
            let aftermath = &report.aftermath;
            let heading = (!aftermath.carry_back.is_empty()).then(|| "To carry back to your repository:".into());
            let lines: Vec<Text> =
                aftermath.output.iter().cloned().chain(heading).chain(aftermath.carry_back.clone()).collect();
            if !lines.is_empty() {
                print(&lines.join("\n"))?;
            }
            for retry in report.retries(&runner.latest()) {
                remark(&format!("allocations still wait for their next try; to end that: {}", retry.command()));
            }
        }
        if let Some((_, Some(problem))) = reports.last().and_then(|last| last.entry.as_ref()) {
            remark(&format!("its summary is {problem}"));
        }
        match (sentences(false), plan.steps.len() - reports.len()) {
            (failures, _) if failures.is_empty() => Ok(()),
            (failures, 0) if reports.iter().any(|report| report.outcome == Outcome::NotFixed) => {
                Err(NotFixed(failures.join("; ")).into())
            }
            (failures, 0) => Err(anyhow!(failures.join("; "))),
            (failures, untried) => Err(anyhow!("{}; {untried} more were not tried", failures.join("; "))),
        }
    }
}
