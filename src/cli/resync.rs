//! `resync`: the gentlest repair of one finding that can be planned.

use clap::ValueEnum;

use super::guarded::Guard;
use crate::actions::Offer;
use crate::cli::prelude::*;
use crate::diagnosis::rule::Remedy;

#[derive(clap::Args)]
pub struct Options {
    /// A finding's id, from `check`, `watch` or the dashboard
    finding_id: String,
    /// Take this stronger step, after a gentler one did not help
    #[arg(long, value_enum)]
    step: Option<RepairStep>,
    #[command(flatten)]
    guard: Guard,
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

pub async fn run(Options { finding_id, step, guard }: Options, settings: Settings) -> Result<()> {
    let id = super::parse::finding_id(&finding_id);
    let mut session = Session::start(settings, &Depth::Verdicts)?;
    let first = session.first_read().await;
    // Files and probes are read at a limited rate, so a large region's findings can come after the first read.
    let observation = session
        .until(seconds(if first.not_checked.is_empty() { 0 } else { 10 }), |now| {
            now.finding(&now.finding_id(&id)).is_some()
        })
        .await;
    let id = observation.finding_id(&id);
    let finding = observation.finding(&id).with_context(|| observation.no_such_finding(&id))?;
    let repairs_in_order = session.runner.repairs(&observation, finding);
    let runner = session.runner.clone();
    let mut refusals = Vec::new();
    for (position, offer) in
        repairs_in_order.iter().enumerate().filter(|(_, offer)| step.is_none() || step_of(offer) == step)
    {
        let proposal = match runner.propose(offer.intents.clone()).await {
            Ok(proposal) => proposal,
            Err(refusal) => {
                refusals.push(format!("cannot {}: {refusal}", offer.label));
                continue;
            }
        };
        for refusal in &refusals {
            remark(refusal);
        }
        let confirmed = async {
            if !finding.is_confirmed() {
                remark(&format!("waiting for {} to be confirmed", finding.rule));
            }
            session.until(seconds(600), |now| now.finding(&id).is_none_or(|live| live.is_confirmed())).await;
        };
        let stronger = repairs_in_order.get(position + 1).and_then(step_of).and_then(|step| step.to_possible_value());
        return guard.carry_out(&runner, proposal, confirmed).await.map_err(|error| match stronger {
            Some(step) if error.is::<super::guarded::NotFixed>() => {
                anyhow::anyhow!("{error}. The next step is --step {}", step.get_name())
            }
            _ => error,
        });
    }
    if refusals.is_empty() {
        bail!("{} has no such repair. {} {}", finding.rule, finding.advice().next, finding.advice().command);
    }
    bail!(refusals.join("; "))
}
