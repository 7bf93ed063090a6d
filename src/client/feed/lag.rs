//! Notices an event stream that is open but behind the server, as when a proxy buffers it or a link drops it silently.
//!
//! Many Raft writes have no event, so a Raft index past the stream's is only a reason to look closer.

use crate::client::feed::prelude::*;

const EVERY: Duration = seconds(1);
/// Added where the token may not read the Raft index, so that every round costs two requests.
const WITHOUT_RAFT_INDEX: Duration = seconds(2);
/// The server replays its buffer at once.
const REPLAY: Duration = Duration::from_millis(500);
/// How long the stream may take to deliver an event that is known to exist.
const DELIVERY: Duration = seconds(3);

/// Ends once the stream has failed to deliver an event. `position` is the index of its last frame.
pub async fn noticed(feed: &Feed, region: &Region, mut position: watch::Receiver<u64>) -> Failure {
    let (mut cleared, mut services) = (0, region.services_index().await.ok());
    loop {
        let raft_index = *feed.raft_index.borrow();
        sleep(if raft_index.is_some() { EVERY } else { EVERY + WITHOUT_RAFT_INDEX }).await;
        let reached = *position.borrow();
        if raft_index.is_some_and(|index| index <= reached.max(cleared)) {
            continue;
        }
        let (replayed, current) = tokio::join!(newest_event(region, reached), region.services_index());
        // Every change to the registry has an event, but only for those who see its namespace.
        let registered =
            current.as_ref().ok().copied().filter(|index| services.is_some_and(|before| *index > before.max(replayed)));
        let owed = match registered {
            Some(index) if *position.borrow() >= index => index,
            Some(index) if region.sees_all_namespaces().await.is_ok() => index,
            _ => replayed,
        };
        if timeout(DELIVERY, position.wait_for(|reached| *reached >= owed)).await.is_err() {
            return Failure::stream_held_back("the event stream is behind the server");
        }
        (cleared, services) = (raft_index.unwrap_or(0), current.ok().or(services));
    }
}

/// The index of the newest event that a second subscription gets, or `reached` if it gets none.
async fn newest_event(region: &Region, reached: u64) -> u64 {
    let mut newest = reached;
    if let Ok(mut stream) = region.subscribe(reached.saturating_add(1)).await {
        let read = async {
            while let Ok(frame) = stream.next().await {
                newest = newest.max(frame.index);
            }
        };
        let _ = timeout(REPLAY, read).await;
    }
    newest
}
