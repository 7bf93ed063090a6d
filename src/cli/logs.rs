//! `logs`: the lines of tasks, from every file that the clients still hold.

use std::collections::HashSet;

use tokio::sync::{Notify, watch};

use super::targets::resolve;
use crate::cli::prelude::*;
use crate::client::lookup::search::{self, DEFAULT_LIMIT, Found, Search, Searched};
use crate::client::lookup::{Follower, LogFeed, LogLine, LogSource, MOST_STREAMS};
use crate::diagnosis::jobs::allocations::newest_allocations;

/// With no pattern every line is kept, and no more than this fits.
const LIMIT_WITHOUT_PATTERN: usize = 4 << 20;

#[derive(clap::Args)]
pub struct Options {
    /// Jobs, services, nodes or allocation ids
    #[arg(required = true)]
    targets: Vec<String>,
    /// Only the lines that match this regular expression. Case counts only if it has a capital letter
    #[arg(long, value_name = "PATTERN", value_parser = search::pattern, allow_hyphen_values = true)]
    grep: Option<regex::Regex>,
    /// How far to look back
    #[arg(long, value_name = "TIME", value_parser = crate::cluster::span_argument)]
    since: Option<Duration>,
    /// The most to read, newest first [default: 64, and 4 without --grep]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u16).range(1..))]
    limit: Option<u16>,
    /// Then print new lines, until stopped
    #[arg(short, long)]
    follow: bool,
}

/// With a sentence for each region that it cannot cover. `limit` is in MiB.
pub fn search_of(
    observation: &Observation,
    typed: &[String],
    pattern: Option<regex::Regex>,
    since: Option<Duration>,
    limit: Option<u16>,
) -> Result<(Search, Vec<String>)> {
    let targets = resolve(observation, typed)?;
    let allocations = newest_allocations(observation, &targets);
    ensure!(
        !allocations.is_empty(),
        observation.not_found(&format!("Nomad lists no allocation of {}", typed.join(", ")))
    );
    let unread = targets.iter().filter_map(|(site, _)| {
        let mut regions = observation.site(site)?.0.sites_of(Provider::Nomad);
        let region = regions.find(|region| !region.coverage.was_read(Source::Allocations))?;
        Some(format!("not searched: {}, whose allocations were not read", region.id))
    });
    let default = if pattern.is_some() { DEFAULT_LIMIT } else { LIMIT_WITHOUT_PATTERN };
    let search = Search {
        allocations: allocations.iter().map(|(region, each)| Searched::new(region, each)).collect(),
        pattern,
        since: since.map(|span| observation.now - span),
        limit: limit.map_or(default, |megabytes| usize::from(megabytes) << 20),
    };
    Ok((search, unread.collect()))
}

pub async fn run(Options { targets, grep, since, limit, follow }: Options, settings: Settings) -> Result<()> {
    let mut session = Session::start(settings, &Depth::Verdicts)?;
    let observation = session.first_read().await;
    let (search, unread) = search_of(&observation, &targets, grep, since, limit)?;
    let found_targets = resolve(&observation, &targets)?;
    for sentence in &unread {
        remark(sentence);
    }
    // It starts first, so that no line falls between the two.
    let (connections, changed) = (session.runner.connections.clone(), Arc::new(Notify::new()));
    let mut follower = Follower::new(connections.clone(), Arc::clone(&changed)).without_history();
    if follow {
        follower.follow(&feeds(&observation, &found_targets, true));
    }
    let (progress, shown) = watch::channel(Found::default());
    tokio::select! {
        () = search.clone().run(&connections, &progress) => {}
        () = show_progress(shown), if io::stderr().is_terminal() => {}
    }
    let found = progress.borrow().clone();
    let is_open = print_lines(found.lines.lines.iter())?;
    remark(&found.summary());
    found.left_out().iter().for_each(|sentence| remark(sentence));
    if found.is_cut_by_the_limit() {
        remark(&format!("to read more: --limit {}", (search.limit >> 20) * 4));
    }
    ensure!(found.bytes_read > 0 || !found.has_failed_reads() || follow, "no log could be read");
    if !(follow && is_open) {
        return Ok(());
    }

    let mut printed: HashSet<_> =
        found.lines.lines.iter().map(|line| (line.label.text.clone(), line.raw.clone())).collect();
    let (mut observations, stopped) = (session.runner.observations.clone(), termination()?);
    tokio::pin!(stopped);
    loop {
        let new = follower.take().lines;
        let (remarks, lines): (Vec<_>, Vec<_>) = new.iter().partition(|line| line.is_remark);
        for line in remarks {
            remark(&format!("{}: {}", line.label.text, line.raw));
        }
        let is_new = |line: &&LogLine| !printed.contains(&(line.label.text.clone(), line.raw.clone()));
        if !print_lines(lines.into_iter().filter(is_new).filter(|line| search.excerpt(&line.raw).is_some()))? {
            return Ok(());
        }
        // Only what came during the search can be in both.
        printed.clear();
        tokio::select! {
            () = &mut stopped => return Ok(()),
            () = changed.notified() => {}
            Ok(()) = observations.changed() => {
                follower = follower.with_history();
                follower.follow(&feeds(&observations.borrow_and_update(), &found_targets, false));
            }
        }
    }
}

fn feeds(observation: &Observation, targets: &[TargetRef], says_what_is_left_out: bool) -> Vec<LogFeed> {
    let mut feeds = Vec::new();
    for (region, allocation) in
        newest_allocations(observation, targets).into_iter().filter(|(_, each)| !each.is_terminal())
    {
        for (task, stream) in
            allocation.tasks().iter().flat_map(|task| ["stdout", "stderr"].map(|stream| (&task.name, stream)))
        {
            let source = LogSource::Task { allocation: allocation.id.clone(), task: task.clone(), stream };
            feeds.push(LogFeed {
                site: region.id.clone(),
                source,
                label: search::label(Some(allocation.id.short()), allocation, task, stream == "stderr"),
            });
        }
    }
    let left_out = feeds.drain(MOST_STREAMS.min(feeds.len())..).len();
    if left_out > 0 && says_what_is_left_out {
        remark(&format!("not followed: {} beyond the newest {MOST_STREAMS}", counted(left_out, "log")));
    }
    feeds
}

/// Returns whether standard output is still open.
fn print_lines<'a>(lines: impl Iterator<Item = &'a LogLine>) -> Result<bool> {
    let plain = |line: &LogLine| without_colours(line.raw.trim_end_matches('\r')).replace('\t', "    ");
    let text: Vec<Text> = lines.map(|line| format!("{} {}", line.label.text, plain(line)).into()).collect();
    if text.is_empty() { Ok(true) } else { print(&text.join("\n")) }
}

async fn show_progress(found: watch::Receiver<Found>) {
    loop {
        tokio::time::sleep(seconds(2)).await;
        remark(&found.borrow().summary());
    }
}
