//! Corrects what a line seems to say by what was logged around it.

use super::entry::LogEntry;
use crate::history::prelude::*;

/// Signs of a missing leader that are no further apart than this belong together.
pub const LEADERLESS_RUN: Duration = seconds(30);
/// A leader that was frozen acts as one for a moment after it wakes.
const WAKING: Duration = seconds(2);
/// A leader's dials to a peer take this long to fail, and are logged although it has stepped down.
const DIALLING: Duration = seconds(12);
/// A leader logs about a peer that it cannot reach at least this often.
const RETRYING: Duration = seconds(25);

pub fn lacks_leader(event: &LogEvent) -> bool {
    matches!(event, LogEvent::ElectionFailed | LogEvent::NoLeader | LogEvent::CutOff(_))
}

/// `entries` are in the order of their times.
pub fn correct(entries: &mut [LogEntry]) {
    mark_void(entries);
    let mut runs: HashMap<(Provider, Option<Text>), Run> = HashMap::new();
    let mut ended = Vec::new();
    for (position, entry) in entries.iter().enumerate().filter(|(_, entry)| !entry.is_void) {
        let run = runs.entry((entry.provider, entry.region.clone())).or_default();
        let is_over = run.lines.last().is_some_and(|(_, last)| entry.at.since(*last) > LEADERLESS_RUN);
        if is_over || entry.event == LogEvent::TookOver {
            ended.push(std::mem::take(run));
        }
        if lacks_leader(&entry.event) {
            run.lines.push((position, entry.at));
        } else if entry.event == LogEvent::HasLeader && run.lines.first().is_some_and(|(_, at)| entry.at > *at + WAKING)
        {
            run.led = Some((entry.at, entry.server.clone()));
        }
    }
    for Run { lines, led } in ended.into_iter().chain(runs.into_values()) {
        let (Some((led_at, other)), Some((_, last))) = (led, lines.last()) else { continue };
        let until = if last.since(led_at) <= RETRYING { *last } else { led_at };
        for (position, _) in lines.iter().filter(|(_, at)| *at <= until) {
            entries[*position].event = LogEvent::CutOff(other.clone());
        }
    }
}

/// Lines of one site that say that there is no leader.
#[derive(Default)]
struct Run {
    lines: Vec<(usize, Time)>,
    /// The last sign among them that there is one, and whose it is.
    led: Option<(Time, Text)>,
}

/// A leader's lines from just before and after it stepped down changed nothing, and do not show that it led.
fn mark_void(entries: &mut [LogEntry]) {
    mark_near_step_down(entries.iter_mut().rev(), |entry, down| down.since(entry.at) <= WAKING);
    mark_near_step_down(entries.iter_mut(), |entry, down| {
        entry.event == LogEvent::HasLeader && entry.at.since(down) <= DIALLING
    });
}

fn mark_near_step_down<'a>(entries: impl Iterator<Item = &'a mut LogEntry>, is_near: fn(&LogEntry, Time) -> bool) {
    let mut step_downs: HashMap<Text, Time> = HashMap::new();
    for entry in entries {
        match entry.event {
            LogEvent::SteppedDown => drop(step_downs.insert(entry.server.clone(), entry.at)),
            LogEvent::HeartbeatExpired(_) | LogEvent::HasLeader => {
                entry.is_void |= step_downs.get(&entry.server).is_some_and(|at| is_near(entry, *at));
            }
            _ => {}
        }
    }
}
