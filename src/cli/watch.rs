//! `watch`: one flushed line for each change.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use tokio::net::TcpListener;
use tokio::time::interval;

use crate::actions::Operator;
use crate::cli::output::{Format, print};
use crate::config::Settings;
use crate::feed::now;
use crate::recording::{Recorder, Reel, Shelf};
use crate::report::{GapWatch, Line};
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
    let recorder = options.record.map(|path| Recorder::start(Shelf::File(path), now())).transpose()?;
    let (reel, mut problem) = (recorder.as_ref().map(|recorder| recorder.reel.clone()), None);
    let (session, mut events) = Session::with_events(settings, recorder)?;
    if let Some(address) = &options.listen {
        serve_metrics(address, session.operator.clone()).await?;
    }
    let (mut gaps, mut ticks) = (GapWatch::default(), interval(Duration::from_secs(1)));
    tokio::pin!(stopped);
    loop {
        let mut batch = Vec::new();
        let lines: Vec<Line> = tokio::select! {
            () = &mut stopped => return Ok(()),
            _ = ticks.tick() => gaps.changes(&session.latest()),
            count = events.recv_many(&mut batch, 1000) => {
                anyhow::ensure!(count > 0, "the engine stopped");
                batch.into_iter().map(Line::Event).collect()
            }
        };
        let current = reel.as_ref().and_then(Reel::problem);
        if current != problem {
            remark(&current.as_ref().map_or("recording again".into(), |why| format!("not recording: {why}")));
            problem = current;
        }
        let (snapshot, at) = (session.latest(), now());
        let render = |line: &Line| match options.output {
            Format::Text => crate::report::text::line(line, &snapshot, at),
            Format::Json => crate::report::json::line(line, &snapshot, at).to_string(),
        };
        if !lines.is_empty() && !print(&lines.iter().map(render).collect::<Vec<_>>().join("\n"))? {
            return Ok(());
        }
    }
}

async fn serve_metrics(address: &str, operator: Operator) -> Result<()> {
    use anyhow::Context;

    let whole = if address.starts_with(':') { format!("0.0.0.0{address}") } else { address.to_owned() };
    let listener = TcpListener::bind(&whole).await.with_context(|| format!("cannot listen on {address}"))?;
    let metrics = async move || {
        ([("Content-Type", "text/plain; version=0.0.4")], crate::report::metrics::render(&operator.latest()))
    };
    let router = Router::new().route("/metrics", axum::routing::get(metrics));
    tokio::spawn(async move { axum::serve(listener, router).await });
    Ok(())
}
