//! `raft-slow`

use crate::diagnosis::rules::prelude::*;
use crate::diagnosis::servers::metrics::{Excess, of_servers};

pub static RULE: Rule = Rule {
    id: RuleId::new("raft-slow"),
    meaning: "A server takes half a second to write or apply a Raft entry, or the leader a whole second to commit one.",
    why: "Every write waits for the leader's disk, and then for the network and the disks of a majority. The leader keeps \
          its lead meanwhile, since heartbeats need no disk.",
    advice: "Check the part that the finding names. If only the leader's disk is slow, move the leadership.",
    quiet: "One slow interval of ten seconds. A site that writes nothing has no such figures.",
    grace: Duration::ZERO,
    providers: BOTH,
    needs: &[Source::Leadership],
    check: Check::Site(check),
    breaks: &[Edge::Commits],
    ..Rule::DEFAULTS
};

/// In milliseconds. A healthy server takes a few.
const SLOW_STEP: u64 = 500;
const SLOW_COMMIT: u64 = 1000;
const TRANSFERS_LEADERSHIP: Release = Release([1, 7, 0]);

fn check(cx: &Context, verdict: &mut Verdict) {
    let servers = of_servers(cx, verdict);
    let write_time = |intervals: &[ServerMetrics]| intervals.iter().rev().find_map(|each| each.log_write_time);
    for (server, intervals) in &servers {
        let Server { name, address, leader, .. } = server;
        let others = || servers.iter().filter(|(other, _)| other.address != *address);
        let mut successor = None;
        let (excess, fault, next) = if let Some(slow) = Excess::of(intervals, SLOW_STEP, |own| own.log_write_time) {
            let is_fast = |own| write_time(own).is_some_and(|time| time < SLOW_STEP);
            successor =
                others().find(|(other, own)| *leader && other.is_voter() && is_fast(own)).map(|(other, _)| other);
            let hand_over = if successor.is_some() { " Meanwhile, let another server lead." } else { "" };
            let fault = format!("the disk of {name} is slow: a write to its Raft log takes {} ms", slow.figure);
            (
                slow,
                fault,
                format!("Check the disk under the data directory of {name}, and its limit on IOPS.{hand_over}"),
            )
        } else if let Some(slow) = Excess::of(intervals, SLOW_STEP, |own| own.apply_time) {
            let fault = format!("{name} takes {} ms to apply a Raft entry", slow.figure);
            (slow, fault, format!("Check the CPU and the memory of {name}, and what writes such large entries."))
        } else if let Some(slow) = Excess::of(intervals, SLOW_COMMIT, |own| own.commit_time).filter(|_| *leader) {
            let fault = format!("{name} takes {} ms to commit a write, although its own disk is fast", slow.figure);
            (slow, fault, "Check the network between the servers, and the followers' disks and CPU.".into())
        } else {
            continue;
        };
        let writes = others().filter_map(|(other, own)| Some(format!("{} ms on {}", write_time(own)?, other.name)));
        let commit = intervals.last().and_then(|own| own.commit_time).map(|time| format!("a commit takes {time} ms"));
        let writes = Some(listed(writes, 6)).filter(|writes| !writes.is_empty());
        let waits_for_others = *leader && write_time(intervals).is_none_or(|time| time < SLOW_STEP);
        let followers = others().map(|(other, _)| cx.link(Edge::Commits, ObjectRef::Server(other.address.clone())));
        let repair = successor
            .filter(|_| {
                !cx.is_consul() && server.version().and_then(|own| Release::parse(own)) >= Some(TRANSFERS_LEADERSHIP)
            })
            .map(|other| Repair {
                site: cx.site.id.clone(),
                action: RepairAction::TransferLeadership(other.address.clone()),
            });
        let signal = Signal {
            subject: ObjectRef::Server(address.clone()),
            severity: Severity::Warning,
            summary: fault,
            evidence: commit
                .into_iter()
                .chain(writes.map(|writes| format!("a write to the Raft log takes {writes}")))
                .collect(),
            impact: if *leader {
                format!("It leads, so every write in {} waits that long.", cx.site.id)
            } else {
                "Writes wait for it whenever the quorum needs it.".into()
            },
            next,
            command: repair.as_ref().map_or_else(|| list_peers(cx), Repair::command),
            repair,
            links: followers.filter(|_| waits_for_others).collect(),
            ..Signal::default()
        };
        excess.flag(cx, verdict, address, signal);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{START, TestCluster, metrics_of};

    fn writing(log_write_time: u64, commit_time: u64) -> ServerMetrics {
        ServerMetrics {
            log_write_time: Some(log_write_time),
            commit_time: Some(commit_time),
            ..ServerMetrics::default()
        }
    }

    #[test]
    fn a_slow_disk_is_named_and_a_leader_that_waits_for_it_is_its_effect() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.agents_say = |query, now| {
            metrics_of("10.0.0.0:4647", query, now, writing(2, 2100)).or(metrics_of(
                "10.0.0.1:4647",
                query,
                now,
                writing(2000, 0),
            ))
        };
        let found: Vec<_> = cluster.pass(20).ranked().iter().map(|each| (each.depth, each.finding.summary())).collect();
        assert!(
            matches!(&found[..], [(0, disk), (1, leader)]
            if disk.starts_with("the disk of east-1 is slow") && leader.contains("2100 ms to commit")),
            "{found:?}"
        );
        assert_eq!(cluster.confirmed(RULE.id).len(), 2);
    }

    #[test]
    fn one_slow_interval_raises_no_alarm() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.agents_say = |query, now| {
            metrics_of("10.0.0.0:4647", query, now, writing(if now < START + seconds(10) { 900 } else { 3 }, 5))
        };
        assert_eq!(cluster.pass(5).open(RULE.id).len(), 1);
        assert!(cluster.pass(60).alarms().is_empty() && cluster.open(RULE.id).is_empty());
    }
}
