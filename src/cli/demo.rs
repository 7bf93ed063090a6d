//! `demo`: the dashboard on the embedded cluster, or that cluster alone.

use super::dashboard;
use crate::cli::parse::settings;
use crate::cli::prelude::*;
use crate::demo::{Demo, SHARED_VARIABLE};

#[derive(clap::Args)]
pub struct Options {
    /// Only serve the cluster on loopback, and print the variables that point other commands at it
    #[arg(long)]
    serve: bool,
}

pub async fn run(options: Options, screen: dashboard::Options, read_only: bool) -> Result<()> {
    let demo = Demo::start().await.context("cannot serve the demo on loopback")?;
    let variables = [("NOMAD_ADDR", demo.nomad_url.clone()), ("CONSUL_HTTP_ADDR", demo.consul_url.clone())];
    if options.serve {
        let stopped = termination()?;
        print(&variables.map(|(name, value)| format!("export {name}={value}")).join("\n"))?;
        stopped.await;
        return Ok(());
    }
    // The user's own variables and config file describe real clusters, so none of them may apply here.
    let mut settings = settings(Flags { read_only, ..Flags::default() }, &Environment::from_iter(variables))?;
    for cluster in &mut settings.clusters {
        (cluster.name, cluster.shared_variable) = ("demo".into(), Some(Key::new("default", SHARED_VARIABLE)));
    }
    // Rehearsals do not belong in the real audit log.
    let state = tempfile::tempdir().context("cannot make a directory for the demo's audit log")?;
    settings.state_directory = Some(state.path().into());
    dashboard::run(screen, settings, true, None).await
}
