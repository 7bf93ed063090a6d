//! Lets a request wait for a connection that is about to be free, in place of opening another.
//!
//! An agent allows one address 100 connections, which the console shares with everything else behind that address. A turn
//! runs out by itself, so a request that hangs delays others only briefly.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;

use super::request::Request;

/// For each site that answers quickly. More would not make it any faster.
const TURNS_NEARBY: usize = 5;
/// For all the others together, where only more connections make up for the round trip.
const TURNS_AFAR: usize = 50;
/// A site is nearby once it has answered within this time, and until it has been asked.
const NEARBY: Duration = Duration::from_millis(20);
/// A server that stalls is not helped by more connections.
const LONGEST_TURN: Duration = Duration::from_millis(1200);
/// What goes on to a client or another agent may hang while the servers are well.
const LONGEST_TURN_ONWARD: Duration = Duration::from_millis(300);
/// In a large region this one list takes seconds while all is well.
const LONGEST_TURN_OF_ALLOCATIONS: Duration = Duration::from_secs(5);

pub struct Turns {
    /// By region or datacenter.
    sites: Mutex<HashMap<String, SiteTurns>>,
    afar: Arc<Semaphore>,
}

struct SiteTurns {
    nearby: Arc<Semaphore>,
    quickest: Option<Duration>,
}

/// Ends when it is dropped.
pub type Turn = oneshot::Receiver<()>;

impl Default for Turns {
    fn default() -> Self {
        Self { sites: Mutex::default(), afar: Arc::new(Semaphore::new(TURNS_AFAR)) }
    }
}

impl Turns {
    fn of_site<T>(&self, request: &Request, work: impl FnOnce(&mut SiteTurns) -> T) -> T {
        let site = request.parameter("region").or(request.parameter("dc")).unwrap_or_default();
        let new = || SiteTurns { nearby: Arc::new(Semaphore::new(TURNS_NEARBY)), quickest: None };
        work(self.sites.lock().unwrap_or_else(PoisonError::into_inner).entry(site.into()).or_insert_with(new))
    }

    /// `None` for a request that is out of turn, or meant to block.
    pub async fn take(&self, request: &Request) -> Option<Turn> {
        let is_afar = |site: &SiteTurns| site.quickest.is_some_and(|quickest| quickest > NEARBY);
        let turns = self.of_site(request, |site| Arc::clone(if is_afar(site) { &self.afar } else { &site.nearby }));
        let permit =
            Some(turns).filter(|_| request.blocks_after().is_none() && !request.is_out_of_turn)?.acquire_owned().await;
        let (mut ended, turn) = oneshot::channel();
        let longest = match request.path.get(1).map(String::as_str) {
            Some("client" | "agent") => LONGEST_TURN_ONWARD,
            Some("allocations") => LONGEST_TURN_OF_ALLOCATIONS,
            _ => LONGEST_TURN,
        };
        tokio::spawn(async move {
            let _ = timeout(longest, ended.closed()).await;
            drop(permit);
        });
        Some(turn)
    }

    pub fn answered(&self, request: &Request, took: Duration) {
        self.of_site(request, |site| site.quickest = Some(site.quickest.map_or(took, |quickest| quickest.min(took))));
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use tokio::time::Instant;

    use super::*;

    /// For so many requests at once, none of which ever ends.
    async fn wait_for_turns(turns: &Turns, region: &str, count: usize) -> Duration {
        let (request, began) = (Request::get("client/stats").with("region", region), Instant::now());
        let _held = join_all((0..count).map(|_| turns.take(&request))).await;
        began.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn requests_that_hang_delay_others_by_one_turn_and_a_far_site_has_more_turns() {
        let turns = Turns::default();
        turns.answered(&Request::get("jobs").with("region", "far"), NEARBY * 5);
        assert_eq!(wait_for_turns(&turns, "near", TURNS_NEARBY).await, Duration::ZERO);
        assert_eq!(wait_for_turns(&turns, "near", TURNS_NEARBY + 1).await, LONGEST_TURN_ONWARD);
        assert_eq!(wait_for_turns(&turns, "far", TURNS_AFAR).await, Duration::ZERO);
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_list_of_allocations_keeps_its_turn() {
        let turns = Turns::default();
        let _list = turns.take(&Request::get("allocations").with("region", "near")).await;
        tokio::time::sleep(LONGEST_TURN * 2).await;
        assert_eq!(wait_for_turns(&turns, "near", TURNS_NEARBY).await, LONGEST_TURN_ONWARD);
    }
}
