//! `state-replaced`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("state-replaced"),
    meaning: "Jobs vanished when the region's Raft history was replaced, or the region serves another region's jobs or \
              keys.",
    why: "A snapshot was restored, or a server from another region won an election here and overwrote the state. \
          The region can report full health afterwards. Clients stop what the servers no longer know.",
    advice: "If nobody restored a snapshot on purpose: stop the server that moved, then restore this region's last \
             good snapshot, or submit the vanished jobs again. `explain raft-peer-shared` has the safe way to move \
             a server.",
    quiet: "Garbage collection, purges, a gap in the event stream and a follower that lags. Jobs that vanished \
            before the console started cannot be named. The finding stays until it is acknowledged.",
    grace: Duration::ZERO,
    latches: true,
    needs: &[Source::Leadership],
    check: Check::Site(check),
    judges_logs: true,
    ..Rule::DEFAULTS
};

/// Signs that are this close in time belong to one event, and for this long it counts as going on.
const ONE_EVENT: Duration = seconds(120);

/// Keys are read before jobs, which tell which of two regions with the same keys is the victim.
const READING_JOBS: Duration = seconds(10);

/// Servers took another Raft log just after one that had moved here upset the leader.
fn in_logs(cx: &Context, moved: &MovedServer) -> Option<Signal> {
    let sites = cx.cluster.sites.values().filter(|site| site.id == cx.site.id || site.id.name == UNKNOWN_REGION);
    let all = sites.filter_map(|site| site.logs.as_ref()).flat_map(|logs| &logs.raft_events);
    let mut events: Vec<_> =
        all.filter(|(at, ..)| (moved.at - seconds(5)..=moved.at + ONE_EVENT).contains(at)).collect();
    events.sort_by_key(|(at, ..)| *at);
    events.dedup_by_key(|(_, server, event)| (server, event));
    let (upset, ..) = events.iter().find(|(.., event)| *event != LogEvent::LogReplaced)?;
    let replaced: Vec<_> =
        events.iter().filter(|(at, _, event)| *event == LogEvent::LogReplaced && at >= upset).collect();
    let servers: BTreeSet<_> = replaced.iter().map(|(_, server, _)| server).collect();
    let line =
        |(at, server, event): &&(Time, Text, LogEvent)| Some(format!("{}Z {server}: {}", at.clock(), event.meaning()?));
    let signal = Signal {
        severity: Severity::Critical,
        summary: format!(
            "The state of region {} was likely overwritten with that of region {}, on {}",
            cx.site.id,
            moved.from,
            listed(servers, 7)
        ),
        evidence: events.iter().filter_map(line).take(10).collect(),
        ..Signal::default()
    };
    Some(Signal { since: Some(replaced.first()?.0), ..signal })
}

fn check(cx: &Context, verdict: &mut Verdict) {
    if cx.site.logs.is_some() {
        let recent = moved_here(cx).into_iter().filter(|moved| cx.now.since(moved.at) <= ONE_EVENT);
        return verdict.signals.extend(recent.filter_map(|moved| in_logs(cx, &moved)));
    }
    let (site, continuity) = (cx.site, &cx.site.continuity);
    if let Err(why) = site.coverage.check(Source::Jobs, cx.now) {
        return verdict.unknown(why);
    }
    let (sources, mut evidence) = foreign_state(cx);
    let state_loss = continuity
        .state_loss
        .as_ref()
        .filter(|state_loss| !sources.is_empty() || cx.now.since(state_loss.at) < ONE_EVENT);
    let rekeyed = state_loss
        .zip(continuity.rekeyed)
        .is_some_and(|(state_loss, at)| at.max(state_loss.at).since(at.min(state_loss.at)) < ONE_EVENT);
    // Absence alone may be a purge that we missed. It counts only beside a sign that the history itself broke.
    let state_loss =
        state_loss.filter(|each| each.rewound.is_some() || each.has_older_jobs || rekeyed || !sources.is_empty());
    let vanished = state_loss.into_iter().flat_map(|state_loss| &state_loss.vanished);
    let vanished: Vec<(&Key, &Text)> = vanished.filter(|(job, _)| site.workload.jobs.get(job).is_none()).collect();
    if vanished.is_empty() && sources.is_empty() {
        return;
    }
    let keys_alone = vanished.is_empty()
        && continuity.rekeyed.is_none()
        && sources.iter().all(|name| site.workload.jobs_of_region(name).is_empty());
    let is_restore =
        sources.is_empty() && !rekeyed && state_loss.is_some_and(|state_loss| state_loss.rewound.is_some());
    evidence.extend(
        state_loss
            .and_then(|state_loss| state_loss.rewound)
            .map(|(from, to)| format!("the jobs index went back from {from} to {to}")),
    );
    evidence.extend(rekeyed.then(|| "every signing key was exchanged".to_owned()));
    evidence.extend(
        is_restore.then(|| "nothing in it is another region's: this looks like an ordinary restore".to_owned()),
    );
    evidence.extend(vanished.iter().map(|(job, what)| format!("vanished: {job} ({what})")));
    let origin = match () {
        () if is_restore => "was rolled back".into(),
        () if sources.is_empty() => "had its state replaced".into(),
        () => format!("holds the state of {}", listed(&sources, 2)),
    };
    let loss = (!vanished.is_empty()).then(|| {
        format!("; {} vanished: {}", counted(vanished.len(), "job"), listed(vanished.iter().map(|(job, _)| job), 3))
    });
    let signal = Signal {
        severity: Severity::Critical,
        summary: format!("{} {origin}{}", site.id, loss.unwrap_or_default()),
        evidence,
        impact: "Jobs that the servers no longer know are stopped, or run on unmanaged.".into(),
        next: "If this was not intended, stop the server that moved, and restore the last good snapshot.".into(),
        command: cx.command("job status -namespace='*'", None),
        ..Signal::default()
    };
    // A follower that lags also shows an earlier state, so the leader must agree that the jobs are gone.
    let second_reads = vanished
        .iter()
        .take(if sources.is_empty() { 3 } else { 0 })
        .map(|(job, _)| (site.id.clone(), Query::Job((*job).clone())));
    let servers = site.raft.servers().into_iter();
    let links = servers.map(|server| cx.link(Edge::PeersWith, ObjectRef::Server(server.address)).by_timing());
    verdict.flag(Signal {
        since: state_loss.map(|state_loss| state_loss.at),
        extra_grace: if keys_alone { READING_JOBS } else { Duration::ZERO },
        second_reads: second_reads.collect(),
        links: links.collect(),
        ..signal
    });
}

/// The regions whose jobs or keys this one serves, and what shows it.
fn foreign_state<'a>(cx: &Context<'a>) -> (BTreeSet<&'a Text>, Vec<String>) {
    let (site, mut sources, mut evidence) = (cx.site, BTreeSet::new(), Vec::new());
    for other in cx.cluster.sites_of(Provider::Nomad).filter(|other| other.id != site.id) {
        let name = &other.id.name;
        let jobs = site.workload.jobs_of_region(name);
        // Of two regions with the same keys, the one that got them later, or whose jobs are not its own, is the victim.
        let has_own_jobs = [site, other].iter().any(|each| !each.workload.jobs_of_region(&site.id.name).is_empty());
        let is_donor =
            other.continuity.rekeyed > site.continuity.rekeyed || (site.continuity.rekeyed.is_none() && has_own_jobs);
        let shares_keys = !is_donor && !site.continuity.keys.is_disjoint(&other.continuity.keys);
        evidence.extend(
            (!jobs.is_empty()).then(|| format!("it serves jobs that were submitted to {name}: {}", listed(&jobs, 6))),
        );
        evidence.extend(shares_keys.then(|| format!("it serves the same signing keys as {name}")));
        sources.extend((shares_keys || !jobs.is_empty()).then_some(name));
    }
    (sources, evidence)
}

#[cfg(test)]
mod tests {
    use crate::client::input::Event;
    use crate::cluster::{Change, Key, Listing, Provider, Severity, SiteId, Update};
    use crate::testing::{TestCluster, east};

    const RULE: &str = "state-replaced";

    fn settled() -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
        cluster.specs[0].job.create_index = 1;
        cluster.pass(2).relists = false;
        cluster
    }

    /// After a break in the stream, the jobs list is empty.
    fn relist(cluster: &mut TestCluster, index: u64) {
        cluster.send(Update::Resync);
        cluster.send(Update::Jobs(Listing { index, rows: Vec::new() }));
    }

    fn purge_and_relist(cluster: &mut TestCluster, index: u64) {
        cluster.specs.clear();
        relist(cluster, index);
    }

    fn tell_west(cluster: &mut TestCluster, key: &str) {
        cluster.tell(Event::Site(SiteId { name: "west".into(), ..east() }, Update::Keys([key.into()].into())));
    }

    #[test]
    fn a_restore_names_what_vanished_and_stays_until_acknowledged() {
        let mut cluster = settled();
        cluster.specs.clear();
        relist(&mut cluster, 1);
        let found = cluster.pass(300).only(RULE);
        assert_eq!(found.signal.summary, "east was rolled back; 1 job vanished: shop");
        assert!(
            found.signal.evidence.concat().contains("ordinary restorevanished: shop (service, version 0, 2 instances)")
        );
        cluster.tell(Event::Acknowledged(found.id));
        assert!(cluster.pass(1).open(RULE).is_empty());
    }

    #[test]
    fn another_regions_jobs_fire_at_once_and_an_acknowledgement_lowers_them_to_info() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        cluster.specs[0].region = "west".into();
        tell_west(&mut cluster, "w");
        let found = cluster.pass(2).only(RULE);
        assert_eq!(found.signal.summary, "east holds the state of west");
        cluster.tell(Event::Acknowledged(found.id));
        assert_eq!(cluster.pass(2).only(RULE).signal.severity, Severity::Info);
    }

    #[test]
    fn another_regions_keys_fire_where_they_arrived_and_a_rotation_does_not() {
        let mut cluster = settled();
        tell_west(&mut cluster, "w");
        for keys in [vec!["e"], vec!["e", "e2"], vec!["w"]] {
            assert!(cluster.pass(1).open(RULE).is_empty());
            cluster.send(Update::Keys(keys.into_iter().map(Into::into).collect()));
        }
        assert_eq!(cluster.pass(1).only(RULE).site, east());
    }

    #[test]
    fn a_region_that_runs_its_own_jobs_is_not_blamed_for_shared_keys() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        tell_west(&mut cluster, "same");
        cluster.send(Update::Keys(["same".into()].into()));
        assert!(!cluster.pass(20).alarms().contains(&RULE.into()));
    }

    #[test]
    fn a_purge_in_a_gap_a_collection_and_a_lagging_follower_stay_quiet() {
        let traps: [fn(&mut TestCluster); 4] = [
            |cluster| purge_and_relist(cluster, 9999),
            |cluster| {
                let index = cluster.next_index();
                cluster.send(Update::Events(index, vec![Change::JobRemoved(Key::new("default", "shop"))]));
                purge_and_relist(cluster, 1);
            },
            |cluster| {
                (cluster.specs[0].job.kind, cluster.relists) = ("batch".into(), true);
                cluster.pass(1).relists = false;
                purge_and_relist(cluster, 1);
            },
            |cluster| relist(cluster, 1),
        ];
        for (number, trap) in traps.into_iter().enumerate() {
            let mut cluster = settled();
            trap(&mut cluster);
            assert!(!cluster.pass(5).alarms().contains(&RULE.into()), "trap {number}");
        }
    }
}
