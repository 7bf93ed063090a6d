//! Polls leadership and server health, which have no events.

use std::collections::BTreeSet;

use super::raft_index::IndexWatch;
use super::servers;
use crate::client::feed::prelude::*;
use crate::client::feed::servers::Leader;

const EVERY: Duration = seconds(2);
/// In a busy region, for as long as autopilot reports the same servers.
const PEERS_EVERY: Duration = seconds(10);

/// The Raft addresses in autopilot's last report.
type Reported = BTreeSet<Text>;

pub async fn watch(feed: Feed, transport: Arc<Transport>) {
    let leader = watch::Sender::new(Err(Failure::new(FailureKind::NoLeader, "")));
    let reported = watch::Sender::new(BTreeSet::new());
    tokio::join!(
        poll_leader(&feed, &transport, &leader, reported.subscribe()),
        poll_health(&feed, &transport, leader.subscribe(), &reported),
        servers::poll_failover_ttl(&feed, &transport, leader.subscribe()),
        servers::poll_server_views(&feed, &transport, leader.subscribe())
    );
}

async fn poll_leader(
    feed: &Feed,
    transport: &Transport,
    leader: &watch::Sender<Leader>,
    reported: watch::Receiver<Reported>,
) {
    let mut backoff = Backoff::up_to(seconds(4));
    let (mut raft_index, mut known) = (IndexWatch::new(feed), None::<Leadership>);
    let mut peers_read = Instant::now();
    loop {
        let is_borne_out = |known: &Leadership| {
            peers_read.elapsed() < PEERS_EVERY
                && known.peers.iter().cloned().collect::<Reported>() == *reported.borrow()
        };
        let still_known = known.filter(|known| is_borne_out(known) || !raft_index.may_have_moved());
        if still_known.is_none() {
            peers_read = Instant::now();
        }
        let outcome = read_leadership(feed, transport, still_known).await;
        known = outcome.clone().ok();
        let none = || Failure::new(FailureKind::NoLeader, "only a leader can report the servers' health");
        let current = outcome.clone().and_then(|leadership| leadership.leader.ok_or_else(none));
        let pause = match outcome {
            Ok(leadership) => {
                feed.send(Update::Leadership(leadership)).await;
                backoff.reset();
                EVERY
            }
            Err(failure) => {
                let pause = backoff.after(&failure);
                feed.fail(Source::Leadership, failure).await;
                pause
            }
        };
        leader.send_if_modified(|known| std::mem::replace(known, current.clone()) != current);
        sleep(pause).await;
    }
}

/// A change of peers is a Raft write, so with `known` they are read only if the leader is no longer the same.
async fn read_leadership(feed: &Feed, transport: &Transport, known: Option<Leadership>) -> Result<Leadership, Failure> {
    match known.filter(|known| known.leader.is_some()) {
        Some(known) if transport.leader(&feed.site.name).await? == known.leader => Ok(known),
        _ => transport.leadership(&feed.site.name).await,
    }
}

/// Asks only while there is a leader: without one the server holds each request for five seconds.
async fn poll_health(
    feed: &Feed,
    transport: &Transport,
    mut leader: watch::Receiver<Leader>,
    reported: &watch::Sender<Reported>,
) {
    let mut backoff = Backoff::up_to(seconds(30));
    let _ = leader.changed().await;
    loop {
        let current = leader.borrow_and_update().clone();
        if let Err(failure) = current {
            feed.raft_index.send_replace(None);
            feed.send(Update::Failed(Source::Autopilot, failure)).await;
            let _ = leader.changed().await;
            continue;
        }
        let asked = Instant::now();
        let outcome = transport.autopilot(&feed.site.name).await;
        if outcome.as_ref().err().is_none_or(|failure| failure.kind == FailureKind::Interrupted) {
            feed.send(Update::Timing(asked.elapsed())).await;
        }
        feed.raft_index.send_replace(outcome.iter().flatten().map(|server| server.last_index).max());
        reported.send_replace(outcome.iter().flatten().map(|server| server.address.clone()).collect());
        let pause = match outcome {
            Ok(servers) => {
                feed.send(Update::Autopilot(servers)).await;
                backoff.reset();
                EVERY
            }
            Err(failure) => {
                let pause = backoff.after(&failure);
                feed.fail(Source::Autopilot, failure).await;
                pause
            }
        };
        let _ = timeout(pause, leader.changed()).await;
    }
}
