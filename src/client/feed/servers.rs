//! Polls each server's own view of who leads, and the region's signing keys.

use std::collections::BTreeSet;

use super::raft_index::IndexWatch;
use crate::client::feed::prelude::*;

const AT_REST: Duration = seconds(12);
const IN_TROUBLE: Duration = seconds(3);
/// Many users can reach only a load balancer, and that does not change soon.
const OUT_OF_REACH: Duration = seconds(60);
const KEYS_EVERY: Duration = seconds(10);

pub async fn poll_server_views(feed: &Feed, transport: &Transport, mut leader: watch::Receiver<Leader>) {
    let site = &feed.site.name;
    let _ = leader.changed().await;
    loop {
        let leaderless =
            leader.borrow_and_update().as_ref().is_err_and(|failure| failure.kind == FailureKind::NoLeader);
        let servers = transport.servers_of(site);
        // A lone server has nobody to disagree with.
        let asked = servers.iter().filter(|_| servers.len() > 1);
        let outcomes = join_all(asked.map(|server| ask(transport, site, server, leaderless))).await;
        let server_views: Vec<ServerView> = outcomes.iter().flatten().cloned().collect();
        if let Some(led) =
            server_views.iter().find(|each| leaderless && each.leadership.leader.as_ref() == Some(&each.server))
        {
            transport.leave_minority(site, &led.server).await;
        }
        let distinct: BTreeSet<_> =
            server_views.iter().map(|each| (&each.leadership.leader, &each.leadership.peers)).collect();
        let mut pause = if leaderless || distinct.len() > 1 { IN_TROUBLE } else { AT_REST };

        match outcomes.into_iter().find_map(Result::err).filter(|_| server_views.is_empty()) {
            Some(failure) if failure.kind == FailureKind::NotCaptured => {
                feed.send(Update::Failed(Source::Servers, failure)).await;
            }
            Some(failure) => {
                tracing::debug!("{}: {failure}", feed.site);
                let why = "its servers cannot be asked directly, on the scheme and port of the configured address";
                feed.send(Update::Failed(Source::Servers, Failure::new(failure.kind, why))).await;
                pause = OUT_OF_REACH;
            }
            None => feed.send(Update::ServerViews(server_views)).await,
        }
        let _ = timeout(pause, leader.changed()).await;
    }
}

async fn ask(transport: &Transport, site: &str, server: &Text, in_detail: bool) -> Result<ServerView, Failure> {
    let leadership = transport.server_view(site, server).await?;
    let own = if in_detail || leadership.leader.is_none() { transport.own_raft(site, server).await.ok() } else { None };
    Ok(ServerView { server: server.clone(), leadership, own })
}

/// Asks again after each change of leader, which is when it matters and when a new config takes effect.
pub async fn poll_failover_ttl(feed: &Feed, transport: &Transport, mut leader: watch::Receiver<Leader>) {
    while feed.site.provider == Provider::Nomad && leader.changed().await.is_ok() {
        let is_led = leader.borrow_and_update().is_ok();
        if is_led && let Some(ttl) = transport.failover_ttl(&feed.site.name).await {
            feed.send(Update::FailoverTtl(ttl)).await;
        }
    }
}

pub async fn poll_keys(feed: Feed, transport: Arc<Transport>) {
    let mut raft_index = IndexWatch::new(&feed);
    loop {
        // The rule has other signals, so a failure here is not listed under NOT CHECKED.
        if raft_index.may_have_moved()
            && let Ok(ids) = transport.key_ids(&feed.site.name).await
        {
            feed.send(Update::Keys(ids)).await;
        }
        sleep(KEYS_EVERY).await;
    }
}

/// The leader's Raft address, or why none is known.
pub type Leader = Result<Text, Failure>;
