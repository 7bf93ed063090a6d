//! `capture`: saves what the APIs answer, for `--from`.

use std::cell::Cell;
use std::io::Write;
use std::path::Path;

use tokio::time::{Instant, sleep};

use super::check::has_settled_since;
use super::evidence::{ask_about_jobs, read_evidence};
use crate::cli::prelude::*;
use crate::client::feed;
use crate::config::store;
use crate::history::capture::{Capture, Contents, Round, Sweep, Taps, format};

/// Of the answers in memory, before they are packed.
const LARGEST: usize = 512 << 20;
/// Between two samples. Later ones are further apart, since the first few show the rates.
const PAUSES: [Duration; 3] = [seconds(5), seconds(5), seconds(20)];
const TICK: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub struct Options {
    /// A job, service, node, server, allocation id, finding id or ip:port that is read in full before any other
    target: Option<String>,
    /// The new file
    file: PathBuf,
    /// Take samples for at least this long
    #[arg(long, default_value = "10s", value_name = "TIME", value_parser = crate::cluster::span_argument)]
    duration: Duration,
    /// Go on for up to this long while the findings that were suspected at the start are neither confirmed nor cleared
    #[arg(long, default_value = "60s", value_name = "TIME", value_parser = crate::cluster::span_argument)]
    settle: Duration,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    FirstRead,
    Objects,
    Samples,
    Settling,
}

pub async fn run(options: Options, settings: Settings) -> Result<()> {
    let path = &options.file;
    ensure!(
        options.duration.max(options.settle) <= format::LONGEST,
        "a capture lasts at most an hour; `watch --record` has no such limit"
    );
    ensure!(path.symlink_metadata().is_err(), "{} exists, and is not overwritten", path.display());
    let unwritable = || format!("cannot write {}", path.display());
    let (mut file, stopped) = (store::partial_file_beside(path).with_context(unwritable)?, termination()?);

    let (taps, with_logs) = (Taps::new(&settings), settings.quoting != Quoting::Off);
    let mut session =
        Session::over(&|cluster, provider| taps.link(cluster, provider), settings, &Depth::Verdicts, None, None)?;
    let (sweep, stage) = (Sweep::new(session.runner.connections.clone(), with_logs), Cell::new(Stage::FirstRead));
    let ended_early = tokio::select! {
        outcome = sample(&mut session, &sweep, &options, &stage) => outcome.map(|()| None),
        () = show_progress(&taps, &stage) => Ok(Some("it reached the limit of 512 MiB of answers")),
        () = stopped => Ok(Some("it was interrupted")),
    };
    clear_progress();
    if let Some(why) = ended_early? {
        ensure!(stage.get() != Stage::FirstRead, "nothing was saved: {why} before the cluster had been read");
        remark(&format!("the capture ends early, because {why}"));
    }

    let unmasked = taps.finish(&session.runner.connections, feed::now()).await;
    drop((session, sweep));
    remark("masking secrets");
    let capture = unmasked.masked();
    format::write(&capture, &mut file).and_then(|()| file.as_file().sync_all()).with_context(unwritable)?;
    let bytes = file.persist_noclobber(path).with_context(unwritable)?.metadata()?.len();
    print(&summary(path, bytes, &capture)).map(drop)
}

fn summary(path: &Path, bytes: u64, capture: &Capture) -> String {
    let (name, contents) = (Text::new(&path.to_string_lossy()), Contents::of(capture));
    format!(
        "{name} ({} KiB) holds:\n{contents}The jobs' secrets are masked. Names, addresses and whatever else the tasks logged are not.\n\
         To read it: nomadscope why --from {}",
        bytes.div_ceil(1024),
        quoted(&name)
    )
}

/// A full round at each end, and samples between them.
async fn sample(session: &mut Session, sweep: &Sweep, options: &Options, stage: &Cell<Stage>) -> Result<()> {
    if options.target.is_some() {
        ask_about_jobs(session, options.target.as_slice()).await;
    }
    let mut first = session.first_read().await;
    if first.sites().next().is_none() {
        let why = first.not_checked.first().map(|each| first.describe(each));
        bail!("there is nothing to capture: {}", why.as_deref().unwrap_or("no agent has answered"));
    }
    let target =
        options.target.as_ref().map(|typed| find_target(&first, typed)).transpose().map_err(anyhow::Error::msg)?;
    if let Some(target) = &target {
        first = read_evidence(session, first, target).await;
    }
    let (began, has_settled) = (Instant::now(), has_settled_since(&first, true));
    let is_over = |now: &Observation| {
        began.elapsed() >= options.duration
            && (began.elapsed() >= options.settle || (has_settled(now) && !now.awaits_evidence))
    };
    let run = async |round, now: Arc<Observation>| sweep.run(round, &now, &named(&now, target.as_ref())).await;
    stage.set(Stage::Objects);
    run(Round::First, first).await;
    for pause in PAUSES.into_iter().chain(std::iter::repeat(PAUSES[2])) {
        stage.set(if began.elapsed() < options.duration { Stage::Samples } else { Stage::Settling });
        let now = session.until(pause, is_over).await;
        if is_over(&now) {
            break;
        }
        run(Round::Sample, now).await;
    }
    stage.set(Stage::Samples);
    run(Round::Last, session.latest()).await;
    Ok(())
}

/// The target, and the jobs on the way to its cause.
fn named(observation: &Observation, target: Option<&TargetRef>) -> Vec<TargetRef> {
    let jobs = target.and_then(|(site, object)| Answer::about(observation, site, object)).map(|answer| answer.jobs());
    target
        .cloned()
        .into_iter()
        .chain(jobs.into_iter().flatten().map(|(site, job)| (site, ObjectRef::Job(job))))
        .collect()
}

/// Ends when the capture is too large. Without a terminal, it writes a line only when there is something new to say.
async fn show_progress(taps: &Taps, stage: &Cell<Stage>) {
    let mut last = None;
    while taps.bytes() < LARGEST {
        let doing = match stage.get() {
            Stage::FirstRead => "reading the cluster",
            Stage::Objects => "reading jobs, allocations, logs and agents",
            Stage::Samples => "taking samples",
            Stage::Settling => "waiting for suspected findings; Ctrl-C saves now",
        };
        if io::stderr().is_terminal() {
            let _ = write!(
                io::stderr(),
                "\r\x1b[K{}, {} KiB read: {doing}",
                brief(taps.began.elapsed()),
                taps.bytes() >> 10
            );
        } else if last.replace(doing) != Some(doing) {
            remark(doing);
        }
        sleep(TICK).await;
    }
}

fn clear_progress() {
    if io::stderr().is_terminal() {
        let _ = write!(io::stderr(), "\r\x1b[K");
    }
}
