//! Finds the recorders in the clusters and the recordings on this machine, and gives the engine what they hold.

use std::cmp::Reverse;
use std::fs::File;

use super::remote_file::RemoteFile;
use crate::cli::runtime::prelude::*;
use crate::history::recording::history::History;
use crate::history::recording::{Destination, Recording, format};

/// A replacement on another node begins a file of its own.
const MOST_ALLOCATIONS: usize = 3;
const MOST_RECORDERS: usize = 10;

/// How far back to look, and at how many sessions at most.
#[derive(Clone, Copy)]
pub struct Lookback {
    pub span: Duration,
    pub sessions: usize,
}

impl Lookback {
    /// For when nobody has asked for history, which must then cost little.
    pub const BRIEF: Self = Self { span: Duration::from_hours(24), sessions: 4 };
}

pub struct Search {
    pub runner: ActionRunner,
    pub sender: InputSender,
    pub state_directory: Option<PathBuf>,
}

impl Search {
    /// Ends once observations hold the history. Also returns what could not be read.
    pub async fn run(mut self, lookback: Lookback) -> (History, Vec<String>) {
        let _ = tokio::time::timeout(FIRST_READ_TIMEOUT, self.runner.observations.wait_for(|now| now.synced)).await;
        let live = self.runner.latest();
        let (remote, mut problems) = self.remote_files(&live).await;
        let (files, state_directory) = (remote.clone(), self.state_directory.take());
        let (done, result) = tokio::sync::oneshot::channel();
        // A thread of the runtime's would hold up the program's exit.
        std::thread::spawn(move || {
            let paths = state_directory.iter().flat_map(|state| Destination::all_in_state_directory(state));
            let local = paths.filter_map(|path| File::open(path).ok()).map(|file| Recording::finished(Arc::new(file)));
            let mut problems = Vec::new();
            let mut recordings = Vec::new();
            for (name, file) in files {
                match format::Chunk::at(&*file, 0) {
                    Ok(_) => recordings.push(Recording::finished(file)),
                    Err(why) => problems.push(format!("{name}: {why}")),
                }
            }
            recordings.extend(local);
            let _ =
                done.send((History::read(recordings, &live, live.now - lookback.span, lookback.sessions), problems));
        });
        let (mut history, unreadable) = result.await.unwrap_or_default();
        problems.extend(unreadable);
        problems.extend(remote.iter().filter_map(|(name, file)| Some(format!("{name}: {}", file.failure()?))));
        self.sender.send(Event::Earlier(Box::new(std::mem::take(&mut history.past)))).await;
        let _ = self.runner.observations.wait_for(|now| now.knows_earlier).await;
        (history, problems)
    }

    async fn remote_files(&self, live: &Observation) -> (Vec<(String, Arc<RemoteFile>)>, Vec<String>) {
        let (mut files, mut problems) = (Vec::new(), Vec::new());
        for (site, allocation, path) in recorders(live) {
            let Ok(region) = self.runner.connections.region(site) else { continue };
            let name = format!("the recorder {} ({})", allocation.job, allocation.id.short());
            for (is_rotated, path) in [(false, path.clone()), (true, format!("{path}.1").into())] {
                match RemoteFile::open(region.clone(), allocation.id.clone(), path).await {
                    Ok(file) => files.push((name.clone(), Arc::new(file))),
                    // Nomad 1.3 has no status of its own for a file that is not there.
                    Err(why)
                        if (is_rotated || !allocation.is_running())
                            && matches!(why.kind, FailureKind::NotFound | FailureKind::Rejected) => {}
                    Err(why) => {
                        problems.push(format!("{name}: {why}"));
                        break;
                    }
                }
            }
        }
        (files, problems)
    }
}

/// The newest allocations of each job whose meta names a recording. One that is restarting is pending, and has its file.
fn recorders(live: &Observation) -> Vec<(&SiteId, &Allocation, &Text)> {
    let jobs = live.sites().flat_map(|(_, site)| {
        site.workload
            .jobs
            .iter()
            .filter_map(move |job| Some((site, &job.key, site.workload.current_spec(&job.key)?.recording.as_ref()?)))
    });
    let mut found = Vec::new();
    for (site, job, path) in jobs.take(MOST_RECORDERS) {
        let mut newest: Vec<&Allocation> = site.workload.of_job(job).map(AsRef::as_ref).collect();
        newest.sort_by_key(|each| Reverse(each.created));
        found.extend(newest.into_iter().take(MOST_ALLOCATIONS).map(|each| (&site.id, each, path)));
    }
    found
}
