//! What the merged signs add up to.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use super::sign::Sign;
use super::{Sighting, Tally};
use crate::model::{Severity, Text, Time, brief, counted, listed, seconds};

/// Signs of one kind that are no further apart belong together.
const TOGETHER: Duration = seconds(60);
/// A new leader gives every node 300 s, and then a little jitter passes.
const FAILOVER: std::ops::Range<Duration> = seconds(295)..seconds(330);

pub struct Conclusion {
    pub at: Time,
    /// The rule that would have said so.
    pub rule: &'static str,
    pub severity: Severity,
    pub summary: String,
    pub evidence: Vec<String>,
}

pub struct Story {
    /// Worst first.
    pub conclusions: Vec<Conclusion>,
    /// When, on which server, and what.
    pub timeline: Vec<(Time, Text, String)>,
    pub files: Vec<Tally>,
}

impl Story {
    pub fn of(all: &[Sighting], files: Vec<Tally>) -> Self {
        let mut conclusions: Vec<_> =
            [moves, expiries, leaderless_spells, flapping].into_iter().flat_map(|find| find(all)).collect();
        conclusions.sort_by_key(|each| (Reverse(each.severity), each.at));
        Self { conclusions, timeline: timeline(all), files }
    }
}

fn between(all: &[Sighting], from: Time, to: Time) -> &[Sighting] {
    &all[all.partition_point(|each| each.at < from)..all.partition_point(|each| each.at <= to.max(from))]
}

/// A leader that was frozen wakes to find every timer run out, and learns at once that it no longer leads.
fn is_void(all: &[Sighting], expiry: &Sighting) -> bool {
    between(all, expiry.at, expiry.at + seconds(2))
        .iter()
        .any(|each| each.server == expiry.server && each.sign == Sign::SteppedDown)
}

/// Each server that gossip announced at the address of one from another region, which had not left.
fn moves(all: &[Sighting]) -> Vec<Conclusion> {
    let (mut holders, mut seen, mut found) = (HashMap::<&Text, &Text>::new(), HashSet::new(), Vec::new());
    let region_of = |name: &'_ Text| name.rsplit('.').next().unwrap_or_default().to_owned();
    for each in all {
        match &each.sign {
            Sign::Left(name) => holders.retain(|_, holder| *holder != name),
            // A server that starts hears of old members again.
            Sign::Announced { name, address } if seen.insert((name, address)) => {
                let Some(old) = holders.insert(address, name).filter(|old| region_of(old) != region_of(name)) else {
                    continue;
                };
                let (from, to) = (region_of(old), region_of(name));
                let summary =
                    format!("{old} came back as {name}: it moved from region {from} to region {to} without leaving");
                let evidence = vec![format!("{address} is announced under both names")];
                found.push(Conclusion {
                    at: each.at,
                    rule: "raft-peer-shared",
                    severity: Severity::Critical,
                    summary,
                    evidence,
                });
                found.extend(overwrite(between(all, each.at - seconds(5), each.at + TOGETHER * 2), &from, &to));
            }
            _ => {}
        }
    }
    found
}

fn overwrite(aftermath: &[Sighting], from: &str, to: &str) -> Option<Conclusion> {
    let in_region = || aftermath.iter().filter(|each| each.region.as_ref().is_none_or(|region| *region == to));
    let upset = in_region().find(|each| matches!(each.sign, Sign::NewcomerAhead | Sign::TookOver))?;
    let replaced: Vec<_> = in_region().filter(|each| each.sign == Sign::LogReplaced && each.at >= upset.at).collect();
    let victims: BTreeSet<_> = replaced.iter().map(|each| &each.server).collect();
    let steps =
        in_region().filter(|each| matches!(each.sign, Sign::NewcomerAhead | Sign::TookOver | Sign::LogReplaced));
    Some(Conclusion {
        at: replaced.first()?.at,
        rule: "state-replaced",
        severity: Severity::Critical,
        summary: format!(
            "The state of region {to} was likely overwritten with that of region {from}, on {}",
            listed(victims, 7)
        ),
        evidence: steps
            .take(10)
            .filter_map(|each| Some(format!("{}Z {}: {}", each.at.clock(), each.server, meaning(&each.sign)?)))
            .collect(),
    })
}

fn expiries(all: &[Sighting]) -> Vec<Conclusion> {
    let mut elected: HashMap<&Text, Time> = HashMap::new();
    let mut expired: Vec<(Time, &Text, Option<Time>, &Text)> = Vec::new();
    for each in all {
        match &each.sign {
            Sign::TookOver => drop(elected.insert(&each.server, each.at)),
            Sign::HeartbeatExpired(node) if !is_void(all, each) => {
                expired.push((
                    each.at,
                    node,
                    elected.get(&each.server).copied().filter(|at| FAILOVER.contains(&each.at.since(*at))),
                    &each.server,
                ));
            }
            _ => {}
        }
    }
    let conclude = |run: &[(Time, &Text, Option<Time>, &Text)]| {
        let (&(at, _, election, leader), nodes) =
            (run.first()?, run.iter().map(|(_, node, ..)| *node).collect::<BTreeSet<_>>());
        let count = counted(nodes.len(), "node");
        let summary = match election {
            Some(election) => format!(
                "The heartbeats of {count} expired {} s after {leader} won the election at {}Z. A new leader gives \
                 every node five minutes, so they had likely been silent since then, while they looked ready",
                at.since(election).as_secs(),
                election.clock()
            ),
            None => format!("{count} missed the heartbeat, which makes a leader mark a node down"),
        };
        let is_storm = nodes.len() >= 3;
        Some(Conclusion {
            at,
            rule: if is_storm { "heartbeat-storm" } else { "node-down" },
            severity: if is_storm || election.is_some() { Severity::Critical } else { Severity::Warning },
            summary,
            evidence: vec![format!("{leader} logged \"TTL expired\" for {}", listed(nodes, 20))],
        })
    };
    expired.chunk_by(|a, b| b.0.since(a.0) <= TOGETHER && a.2 == b.2).filter_map(conclude).collect()
}

fn leaderless_spells(all: &[Sighting]) -> Vec<Conclusion> {
    let mut by_region: BTreeMap<Option<&Text>, Vec<&Sighting>> = BTreeMap::new();
    for each in all.iter().filter(|each| matches!(each.sign, Sign::ElectionFailed | Sign::TookOver)) {
        by_region.entry(each.region.as_ref()).or_default().push(each);
    }
    let conclude = |spell: &[&Sighting]| {
        let (first, last) = (spell.first()?, spell.last()?);
        let end = if last.sign == Sign::TookOver {
            format!("{} took over", last.server)
        } else {
            "the attempts stop, or the logs do".into()
        };
        let losers: BTreeSet<_> =
            spell.iter().filter(|each| each.sign == Sign::ElectionFailed).map(|each| &each.server).collect();
        (last.at.since(first.at) >= seconds(10)).then(|| Conclusion {
            at: first.at,
            rule: "no-leader",
            severity: Severity::Critical,
            summary: format!("{} could elect no leader for {}", listed(losers, 5), brief(last.at.since(first.at))),
            evidence: vec![format!(
                "{} failed; at {}Z {end}",
                counted(spell.len() - usize::from(last.sign == Sign::TookOver), "election"),
                last.at.clock()
            )],
        })
    };
    by_region
        .values()
        .flat_map(|signs| signs.chunk_by(|a, b| a.sign != Sign::TookOver && b.at.since(a.at) < TOGETHER / 2))
        .filter_map(conclude)
        .collect()
}

fn flapping(all: &[Sighting]) -> Vec<Conclusion> {
    let mut wins: Vec<_> = all.iter().filter(|each| each.sign == Sign::TookOver).collect();
    wins.sort_by_key(|each| &each.region);
    let conclude = |run: &[&Sighting]| {
        let [first, _, _, .., last] = run else { return None };
        Some(Conclusion {
            at: first.at,
            rule: "leader-flapping",
            severity: Severity::Warning,
            summary: format!("The leader changed {} times in {}", run.len() - 1, brief(last.at.since(first.at))),
            evidence: vec![listed(run.iter().map(|each| format!("{} at {}Z", each.server, each.at.clock())), 10)],
        })
    };
    wins.chunk_by(|a, b| a.region == b.region && b.at.since(a.at) < TOGETHER * 2).filter_map(conclude).collect()
}

fn meaning(sign: &Sign) -> Option<String> {
    Some(match sign {
        Sign::TookOver => "won the election and leads".into(),
        Sign::SteppedDown => "no longer leads".into(),
        Sign::HandedOver => "handed the leadership over, as it was asked to".into(),
        Sign::LostQuorum => "cannot reach a quorum, and steps down".into(),
        Sign::LeaderSilent => "hears no leader, and calls an election".into(),
        Sign::ElectionFailed => "its election found no majority".into(),
        Sign::Stopped => "shuts down".into(),
        Sign::HeartbeatExpired(node) => format!("the heartbeat of node {} expired", node.short()),
        Sign::LogReplaced => "took the leader's Raft log in place of its own".into(),
        Sign::NewcomerAhead => {
            "a server that has just joined has a higher term, so it brings another Raft history".into()
        }
        Sign::Failed(name) => format!("gossip calls {name} failed"),
        Sign::Left(name) => format!("{name} has left"),
        Sign::Announced { .. } => return None,
    })
}

/// What a server repeats, and what gossip tells every server, stands once.
fn timeline(all: &[Sighting]) -> Vec<(Time, Text, String)> {
    let (mut last_told, mut entries) = (HashMap::new(), Vec::new());
    for each in all {
        let text = match &each.sign {
            Sign::HeartbeatExpired(_) if is_void(all, each) => {
                Some("woke to expired heartbeats after it had lost the leadership; no node went down".into())
            }
            Sign::Announced { name, address } => Some(format!("gossip announces {name} at {address}")),
            other => meaning(other),
        };
        let Some(text) = text else { continue };
        let is_gossip = matches!(each.sign, Sign::Announced { .. } | Sign::Failed(_) | Sign::Left(_));
        let earlier = last_told.insert((text.clone(), (!is_gossip).then_some(&each.server)), each.at);
        let is_repeat = |earlier: Time| match each.sign {
            Sign::TookOver | Sign::SteppedDown => false,
            Sign::Announced { .. } => true,
            _ => each.at.since(earlier) < TOGETHER / 4,
        };
        entries.extend((!earlier.is_some_and(is_repeat)).then(|| (each.at, each.server.clone(), text)));
    }
    entries
}
