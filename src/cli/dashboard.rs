//! No subcommand: the live dashboard.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use super::session::Session;
use super::termination;
use crate::config::Settings;
use crate::feed::Depth;
use crate::ui::{self, App, Banner, Links};

pub async fn run(settings: Settings, demo: bool) -> Result<()> {
    ensure!(
        io::stdin().is_terminal() && io::stdout().is_terminal(),
        "the dashboard needs a terminal; in a script or a pipe, use `nomadscope check` or `nomadscope watch`"
    );
    start_log();
    let stopped = termination()?;
    let namespaces = settings.clusters.iter().filter_map(|cluster| cluster.nomad.as_ref());
    let banner = Banner {
        demo,
        notice: settings.notify,
        colours: settings.clusters.iter().filter_map(|each| Some((each.name.clone(), each.colour?))).collect(),
        read_only: settings.clusters.iter().filter(|each| each.read_only).map(|each| each.name.clone()).collect(),
        namespaces: namespaces.map(|nomad| nomad.namespace.clone().unwrap_or("*".into())).collect(),
    };
    let (state_folder, mutes) = (settings.state_folder.clone(), super::session::mute_file(&settings));
    let session = Session::start(settings, Depth::History)?;
    let mut links = Links::new(session.operator.clone(), session.outbox.0.clone());
    (links.state_folder, links.mutes) = (state_folder, mutes);
    let app = App::new(banner, links, session.latest());
    Ok(ui::run(app, stopped).await?)
}

/// Only our own lines are kept: a library's may hold request headers.
fn start_log() {
    if tui_logger::init_logger(tui_logger::LevelFilter::Off).is_ok() {
        tui_logger::set_default_level(tui_logger::LevelFilter::Debug);
    }
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), LevelFilter::DEBUG);
    let subscriber = tracing_subscriber::registry().with(tui_logger::TuiTracingSubscriberLayer.with_filter(ours));
    let _ = tracing::subscriber::set_global_default(subscriber);
}
