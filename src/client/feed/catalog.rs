//! Follows a Consul datacenter's catalog with a blocking query.

use std::collections::HashSet;

use crate::client::api::consul::Datacenter;
use crate::client::feed::prelude::*;

/// Each test makes the agent log an error. It is made sooner when a service vanishes, as it would with a narrower token.
const RETEST_ACCESS: Duration = seconds(600);
/// Each change sends the whole catalog again, so a large one is asked for less often.
const PAUSE_PER_ENTRY: Duration = Duration::from_micros(600);
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = seconds(15);

pub async fn watch(feed: Feed, datacenter: Datacenter) {
    let mut backoff = Backoff::up_to(seconds(10));
    let mut index = 0;
    let (mut access, mut tested, mut names) = (Ok(()), None::<Instant>, HashSet::new());
    loop {
        if tested.is_none_or(|at| at.elapsed() >= RETEST_ACCESS) {
            (access, tested) = test_access(&datacenter).await;
        }
        let outcome = tokio::select! {
            outcome = datacenter.catalog(index) => outcome,
            () = datacenter.transport.rerouted() => continue,
        };
        let pause = match outcome {
            Ok(read) => {
                // An index that went back, as after a restore, would make every later query wait in vain.
                index = if read.index < index { 0 } else { read.index };
                let size = u32::try_from(read.catalog.registrations.len()).unwrap_or(u32::MAX);
                let before = std::mem::replace(
                    &mut names,
                    read.catalog.registrations.iter().map(|entry| entry.service.name.clone()).collect(),
                );
                let may_differ =
                    !before.is_empty() && if access.is_ok() { !before.is_subset(&names) } else { before != names };
                if may_differ {
                    (access, tested) = test_access(&datacenter).await;
                }
                feed.send(Update::Visibility(read.filtered.map_or(access.clone(), Err))).await;
                feed.send(Update::Catalog(read.catalog)).await;
                backoff.reset();
                (PAUSE_PER_ENTRY * size).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
            }
            Err(failure) => {
                (index, tested) = (0, None);
                let pause = backoff.after(&failure);
                feed.fail(Source::Services, failure).await;
                pause
            }
        };
        sleep(pause).await;
    }
}

/// With the time of the test, unless it settled nothing.
async fn test_access(datacenter: &Datacenter) -> (Result<(), Failure>, Option<Instant>) {
    let access = datacenter.sees_all_services().await;
    let is_settled = access.as_ref().err().is_none_or(Failure::is_lasting);
    (access, is_settled.then(Instant::now))
}
