//! `watch`: one flushed line for each change.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use tokio::net::TcpListener;
use tokio::time::interval;

use crate::actions::ActionRunner;
use crate::cli::output::{Format, print};
use crate::config::Settings;
use crate::feed::now;
use crate::recording::{Destination, Recorder, RecorderStatus};
use crate::report::{Line, NotCheckedWatch};
use crate::runtime::process::{remark, termination};
use crate::runtime::session::Session;

#[derive(clap::Args)]
pub struct Options {
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// Record to this file, for `replay`, `check --from` and `report --from`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Serve Prometheus metrics at /metrics on this address, such as 127.0.0.1:9464
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
}

pub async fn run(options: Options, settings: Settings) -> Result<()> {
    let stopped = termination()?;
    let recorder = options.record.map(|path| Recorder::start(Destination::File(path), now())).transpose()?;
    let (recorder_status, mut problem) = (recorder.as_ref().map(|recorder| recorder.status.clone()), None);
    let (session, mut events) = Session::with_events(settings, recorder)?;
    if let Some(address) = &options.listen {
        serve_metrics(address, session.runner.clone()).await?;
    }
    let (mut not_checked, mut ticks) = (NotCheckedWatch::default(), interval(Duration::from_secs(1)));
    tokio::pin!(stopped);
    loop {
        let mut batch = Vec::new();
        let lines: Vec<Line> = tokio::select! {
            () = &mut stopped => return Ok(()),
            _ = ticks.tick() => not_checked.changes(&session.latest()),
            count = events.recv_many(&mut batch, 1000) => {
                anyhow::ensure!(count > 0, "the engine stopped");
                batch.into_iter().map(Line::Event).collect()
            }
        };
        let current = recorder_status.as_ref().and_then(RecorderStatus::problem);
        if current != problem {
            remark(&current.as_ref().map_or("recording again".into(), |why| format!("not recording: {why}")));
            problem = current;
        }
        let (observation, at) = (session.latest(), now());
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
