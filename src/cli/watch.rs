//! `watch`: one flushed line for each change.

use std::time::Duration;

use anyhow::Result;
use tokio::time::interval;

use super::session::Session;
use super::{Format, print, termination};
use crate::config::Settings;
use crate::feed::now;
use crate::report::{GapWatch, Line};

#[derive(clap::Args)]
pub struct Options {
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub async fn run(options: Options, settings: Settings) -> Result<()> {
    let stopped = termination()?;
    let (session, mut events) = Session::with_events(settings)?;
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
