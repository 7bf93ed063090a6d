//! `check`: runs once, with a monitoring plugin's exit codes.

use std::collections::HashSet;
use std::process::ExitCode;

use super::evidence::{CHECKS_TIMEOUT, EVIDENCE_TIMEOUT, await_checks};
use crate::cli::prelude::*;
use crate::cli::runtime::process::leave_to_exit;
use crate::report::targets::TargetCheck;
use crate::report::{self, Status};

pub const UNKNOWN: u8 = Status::Unknown as u8;

#[derive(clap::Args)]
pub struct Options {
    /// Only these, and the causes of their trouble: jobs, services, nodes, servers, allocation ids, finding ids or ip:port
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Wait this long for the targets to be healthy, with their deployments ended; then say why they are not
    #[arg(long, value_name = "TIME", requires = "targets", conflicts_with = "from", value_parser = crate::cluster::span_argument)]
    wait: Option<Duration>,
    #[command(flatten)]
    settle: Settle,
    /// Report the last moment of a capture, a recording or a `nomad operator debug` bundle
    #[arg(long, value_name = "FILE", num_args = 1..)]
    from: Vec<PathBuf>,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(clap::Args)]
pub struct Settle {
    /// How long to wait for suspected findings that could change the status or the list of incidents
    #[arg(long, default_value = "60s", value_name = "TIME", value_parser = crate::cluster::span_argument)]
    settle: Duration,
}

impl Settle {
    pub async fn observe(&self, session: &mut Session) -> Arc<Observation> {
        observe(session, self.settle).await
    }
}

/// The first read, once its suspicions and starts have ended or `settle` has passed.
pub async fn observe(session: &mut Session, settle: Duration) -> Arc<Observation> {
    session.first_read().await;
    session.until(settle.min(EVIDENCE_TIMEOUT), |now| !now.awaits_leaders_logs()).await;
    let read = session.until(CHECKS_TIMEOUT, |now| !now.has_blind_spot(BlindSpot::BeingRead)).await;
    let is_spreading = |now: &Observation| now.all_findings().any(|each| each.awaits_checks());
    let first = await_checks(session, &read, is_spreading).await.unwrap_or(read);
    if (!first.incidents.iter().any(|incident| incident.may_get_worse()) && !first.has_blind_spot(BlindSpot::Starting))
        || settle.is_zero()
    {
        return first;
    }
    session.until(settle, has_settled_since(&first, false)).await;
    session.until(EVIDENCE_TIMEOUT, |observation| !observation.awaits_evidence).await
}

/// Whether nothing that was suspected at `first` can still change the status or the list of incidents.
pub fn has_settled_since(first: &Observation, waits_for_all: bool) -> impl Fn(&Observation) -> bool + use<> {
    let suspected: HashSet<Text> =
        first.all_findings().filter(|finding| !finding.is_confirmed()).map(|finding| finding.id.clone()).collect();
    let may_pass = |now: &Observation| {
        Status::of(now) == Status::Unknown
            && [BlindSpot::Starting, BlindSpot::BeingRead].into_iter().any(|kind| now.has_blind_spot(kind))
    };
    move |now| {
        let is_open = |incident: &Arc<Incident>| {
            let matters =
                |finding: &Finding| waits_for_all || finding.signal.severity > incident.severity().unwrap_or_default();
            incident
                .unmuted()
                .any(|finding| !finding.is_confirmed() && suspected.contains(&finding.id) && matters(finding))
        };
        !now.incidents.iter().any(is_open) && !may_pass(now)
    }
}

pub async fn run(Options { targets, wait, settle, from, output }: Options, settings: Settings) -> Result<ExitCode> {
    if !targets.is_empty() {
        let check = if from.is_empty() {
            super::targets::check(settings, &targets, settle.settle, wait).await?
        } else {
            let last = super::inputs::last_moment(&from, &settings, &targets)?;
            TargetCheck::new(&last, &super::targets::resolve(&last, &targets)?, None)
        };
        print(&if output == Format::Text { check.text() } else { format!("{:#}", check.json()) })?;
        return Ok(ExitCode::from(check.status() as u8));
    }
    let last = if from.is_empty() {
        let mut session = Session::start(settings, &Depth::Verdicts)?;
        let last = settle.observe(&mut session).await;
        if output == Format::Text && !last.incidents.is_empty() {
            Arc::new(session.with_journal(&last).await)
        } else {
            last
        }
    } else {
        Arc::new(super::inputs::last_moment(&from, &settings, &[])?)
    };
    print(&match output {
        Format::Text => report::text::status(&last),
        Format::Json => serde_json::to_string_pretty(&report::json::status(&last))?,
    })?;
    let status = Status::of(&last);
    leave_to_exit(last);
    Ok(ExitCode::from(status as u8))
}
