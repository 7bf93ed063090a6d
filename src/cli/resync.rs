//! `resync`: the gentlest repair of one finding that can be planned.

use clap::ValueEnum;

use super::guarded::Guard;
use crate::actions::{Offer, Proposal};
use crate::cli::prelude::*;
use crate::diagnosis::rule::Remedy;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    repair: ChosenRepair,
    #[command(flatten)]
    guard: Guard,
}

#[derive(clap::Args)]
pub struct ChosenRepair {
    /// A finding's id, from `check`, `watch` or the dashboard
    finding_id: String,
    /// Take this stronger step, after a gentler one did not help
    #[arg(long, value_enum)]
    step: Option<RepairStep>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum RepairStep {
    Restart,
    Reschedule,
}

fn step_of(offer: &Offer) -> Option<RepairStep> {
    match offer.remedy()? {
        Remedy::RestartAllocation | Remedy::RestartTask => Some(RepairStep::Restart),
        Remedy::Reschedule => Some(RepairStep::Reschedule),
        _ => None,
    }
}

pub struct PlannedRepair {
    pub proposal: Proposal,
    finding: Arc<Finding>,
    /// Why each gentler repair cannot be planned.
    pub refusals: Vec<String>,
    stronger: Option<RepairStep>,
}

impl ChosenRepair {
    pub async fn plan(&self, session: &mut Session) -> Result<PlannedRepair> {
        let id = super::parse::finding_id(&self.finding_id);
        let first = session.first_read().await;
        // Files and probes are read at a limited rate, so a large region's findings can come after the first read.
        let patience = seconds(if first.not_checked.is_empty() { 0 } else { 10 });
        let observation = session.until(patience, |now| now.finding(&now.finding_id(&id)).is_some()).await;
        let id = observation.finding_id(&id);
        let finding = observation.finding(&id).with_context(|| observation.no_such_finding(&id))?;
        let (offers, mut refusals) = (session.runner.repairs(&observation, finding), Vec::new());
        let is_chosen = |(_, offer): &(usize, &Offer)| self.step.is_none() || step_of(offer) == self.step;
        for (position, offer) in offers.iter().enumerate().filter(is_chosen) {
            match session.runner.propose(offer.intents.clone()).await {
                Ok(proposal) => {
                    let stronger = offers.get(position + 1).and_then(step_of);
                    return Ok(PlannedRepair { proposal, finding: Arc::clone(finding), refusals, stronger });
                }
                Err(refusal) => refusals.push(format!("cannot {}: {refusal}", offer.label)),
            }
        }
        if refusals.is_empty() {
            bail!("{} has no such repair. {} {}", finding.rule, finding.advice().next, finding.advice().command);
        }
        bail!(refusals.join("; "))
    }
}

pub async fn run(Options { repair, guard }: Options, settings: Settings) -> Result<()> {
    let mut session = Session::start(settings, &Depth::Verdicts)?;
    let PlannedRepair { proposal, finding, refusals, stronger } = repair.plan(&mut session).await?;
    for refusal in &refusals {
        remark(refusal);
    }
    let runner = session.runner.clone();
    let confirmed = async {
        if !finding.is_confirmed() {
            remark(&format!("waiting for {} to be confirmed", finding.rule));
        }
        session.until(seconds(600), |now| now.finding(&finding.id).is_none_or(|live| live.is_confirmed())).await;
    };
    let stronger = stronger.and_then(|step| step.to_possible_value());
    guard.carry_out(&runner, proposal, confirmed).await.map_err(|error| match stronger {
        Some(step) if error.is::<super::guarded::NotFixed>() => {
            anyhow::anyhow!("{error}. The next step is --step {}", step.get_name())
        }
        _ => error,
    })
}
