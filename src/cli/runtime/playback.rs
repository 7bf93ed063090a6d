//! Runs a session on a capture. Its clock jumps from one timer to the next, so a minute takes a moment.

use anyhow::anyhow;

use super::session::Session;
use crate::cli::runtime::prelude::*;
use crate::client::api::captured::Playback;
use crate::config::ClusterSettings;
use crate::history::capture::{Capture, CapturedApi, Origin};

/// `drive` gets the session, and the moment at which the capture ends. Of `settings`, only those of the rules count.
pub fn play<T: Send>(
    capture: Capture,
    settings: &Settings,
    depth: &Depth,
    recorder: Option<Recorder>,
    drive: impl AsyncFnOnce(Session, Instant) -> T + Send,
) -> Result<T> {
    let run = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
        runtime.block_on(async {
            let began = Instant::now();
            clock::play(capture.began, began);
            // The same back-off each time.
            fastrand::seed(0);
            let (mut clusters, mut links) = (Vec::new(), BTreeMap::new());
            for CapturedApi { cluster, connection, answers } in capture.apis {
                let (provider, source) = (connection.provider, capture.origin.name());
                let playback = Playback { provider, answers, began, length: capture.length, source };
                links.insert((cluster.clone(), provider), Arc::new(playback));
                if !clusters.iter().any(|own: &ClusterSettings| own.name == cluster) {
                    let name = cluster.clone();
                    clusters.push(ClusterSettings {
                        name,
                        nomad: None,
                        consul: None,
                        read_only: true,
                        colour: None,
                        shared_variable: None,
                    });
                }
                for own in clusters.iter_mut().filter(|own| own.name == cluster) {
                    *(if provider == Provider::Nomad { &mut own.nomad } else { &mut own.consul }) =
                        Some(connection.clone());
                }
            }
            let link = |cluster: &Text, provider| Link::Played(Arc::clone(&links[&(cluster.clone(), provider)]));
            let settings = Settings { clusters, state_directory: None, ..settings.clone() };
            let has_task_states = links.values().all(|playback| playback.answers.has_task_states());
            let depth = match capture.origin {
                // It has no job's own list, from which task states would otherwise be read.
                Origin::DebugBundle => &Depth::History,
                Origin::Capture if has_task_states => depth,
                Origin::Capture => &Depth::Verdicts,
            };
            Ok(drive(Session::over(&link, settings, depth, None, recorder)?, began + capture.length).await)
        })
    };
    std::thread::scope(|scope| scope.spawn(run).join()).map_err(|_| anyhow!("the capture could not be played"))?
}
