//! `watch`: one flushed line for each change.

use std::collections::HashSet;

use axum::Router;
use tokio::net::TcpListener;
use tokio::time::interval;

use super::hook::Hook;
use crate::cli::prelude::*;
use crate::client::feed::now;
use crate::diagnosis::why::scope::{findings_of, is_entry_of};
use crate::engine::EngineEvent;
use crate::engine::announcements::IncidentChange;
use crate::engine::tracker::Transition;
use crate::history::recording::RecorderStatus;
use crate::report::{Line, NotCheckedWatch};

#[derive(clap::Args)]
pub struct Options {
    /// Only these, and the causes of their trouble
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Only findings and timeline entries that are at least this severe
    #[arg(long, default_value = "info", value_name = "info|warning|critical", value_parser = severity)]
    severity: Severity,
    /// Run this shell command when a finding above info is confirmed or clears, with that event as JSON on its input
    #[arg(long, value_name = "COMMAND")]
    on_finding: Option<String>,
    /// Run this shell command when an incident opens, changes or closes, with that event as JSON on its input
    #[arg(long, value_name = "COMMAND")]
    on_incident: Option<String>,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// Record to this file, for `replay`, `check --from` and `report --from`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Serve Prometheus metrics at /metrics on this address, such as 127.0.0.1:9464
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
}

fn severity(typed: &str) -> Result<Severity, &'static str> {
    [Severity::Info, Severity::Warning, Severity::Critical]
        .into_iter()
        .find(|each| each.word() == typed)
        .ok_or("choose info, warning or critical")
}

struct Filter {
    targets: Vec<TargetRef>,
    severity: Severity,
    /// Findings and incidents that were printed. Their end is printed too, whatever they have become.
    announced: HashSet<Text>,
}

impl Filter {
    fn keep(&mut self, events: &mut Vec<EngineEvent>, observation: &Observation) {
        let mut relevant = None;
        events.retain_mut(|event| match event {
            EngineEvent::Synced => true,
            EngineEvent::Timeline(site, entry) => {
                entry.severity >= self.severity
                    && (self.targets.is_empty() || is_entry_of(observation, site, entry, &self.targets))
            }
            EngineEvent::Incident(IncidentChange::Closed(_), incident) => self.announced.remove(&incident.id),
            EngineEvent::Incident(change, incident) => {
                let is_wanted = self.announced.contains(&incident.id)
                    || incident.unmuted().any(|finding| {
                        finding.is_confirmed()
                            && finding.signal.severity >= self.severity
                            && (self.targets.is_empty()
                                || relevant
                                    .get_or_insert_with(|| findings_of(observation, &self.targets))
                                    .contains(&finding.id))
                    });
                // An incident that has only now come to concern this watch opens for it now.
                if is_wanted {
                    *change = if self.announced.insert(incident.id.clone()) {
                        IncidentChange::Opened
                    } else {
                        IncidentChange::Changed
                    };
                }
                is_wanted
            }
            EngineEvent::Finding(Transition::Cleared, finding) => {
                self.announced.remove(&finding.id) || (self.targets.is_empty() && self.severity == Severity::Info)
            }
            EngineEvent::Finding(_, finding) => {
                let is_wanted = finding.signal.severity >= self.severity
                    && (self.targets.is_empty()
                        || relevant
                            .get_or_insert_with(|| findings_of(observation, &self.targets))
                            .contains(&finding.id));
                self.announced.extend(is_wanted.then(|| finding.id.clone()));
                is_wanted
            }
        });
    }
}

pub async fn run(options: Options, settings: Settings) -> Result<()> {
    let stopped = termination()?;
    let recorder = options.record.map(|path| Recorder::start(Destination::File(path), now())).transpose()?;
    let (recorder_status, mut problem) = (recorder.as_ref().map(|recorder| recorder.status.clone()), None);
    let (mut session, mut events) = Session::with_events(settings, recorder)?;
    if let Some(address) = &options.listen {
        serve_metrics(address, session.runner.clone()).await?;
    }
    let targets = if options.targets.is_empty() {
        Vec::new()
    } else {
        super::targets::resolve(&*session.first_read().await, &options.targets)?
    };
    let mut filter = Filter { targets, severity: options.severity, announced: HashSet::new() };
    let on_finding = options.on_finding.map(|command| Hook::start("--on-finding", command));
    let on_incident = options.on_incident.map(|command| Hook::start("--on-incident", command));
    let (mut not_checked, mut ticks) = (NotCheckedWatch::default(), interval(Duration::from_secs(1)));
    tokio::pin!(stopped);
    loop {
        let mut batch = Vec::new();
        let lines: Vec<Line> = tokio::select! {
            () = &mut stopped => return Ok(()),
            _ = ticks.tick() => not_checked.changes(&session.latest()),
            count = events.recv_many(&mut batch, 1000) => {
                anyhow::ensure!(count > 0, "the engine stopped");
                filter.keep(&mut batch, &session.latest());
                batch.into_iter().map(Line::Event).collect()
            }
        };
        let current = recorder_status.as_ref().and_then(RecorderStatus::problem);
        if current != problem {
            remark(&current.as_ref().map_or("recording again".into(), |why| format!("not recording: {why}")));
            problem = current;
        }
        let (observation, at) = (session.latest(), now());
        for line in &lines {
            let hook = match line {
                Line::Event(EngineEvent::Finding(_, finding))
                    if finding.is_confirmed() && finding.worst > Severity::Info =>
                {
                    &on_finding
                }
                Line::Event(EngineEvent::Incident(..)) => &on_incident,
                _ => &None,
            };
            if let Some(hook) = hook {
                hook.call(crate::report::json::line(line, &observation, at).to_string());
            }
        }
        let render = |line: &Line| match options.output {
            Format::Text => crate::report::text::line(line, &observation, at),
            Format::Json => crate::report::json::line(line, &observation, at).to_string(),
        };
        if !lines.is_empty() && !print(&lines.iter().map(render).collect::<Vec<_>>().join("\n"))? {
            return Ok(());
        }
    }
}

async fn serve_metrics(address: &str, runner: ActionRunner) -> Result<()> {
    use anyhow::Context;

    let whole = if address.starts_with(':') { format!("0.0.0.0{address}") } else { address.to_owned() };
    let listener = TcpListener::bind(&whole).await.with_context(|| format!("cannot listen on {address}"))?;
    let metrics = async move || {
        ([("Content-Type", "text/plain; version=0.0.4")], crate::report::metrics::render(&runner.latest()))
    };
    let router = Router::new().route("/metrics", axum::routing::get(metrics));
    tokio::spawn(async move { axum::serve(listener, router).await });
    Ok(())
}
