//! Follows a Consul datacenter's catalog with a blocking query.

use crate::client::api::consul::Datacenter;
use crate::client::feed::prelude::*;

const RETEST_ACCESS: Duration = seconds(60);
/// Each change sends the whole catalog again, so a large one is asked for less often.
const PAUSE_PER_ENTRY: Duration = Duration::from_micros(600);
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = seconds(15);

pub async fn watch(feed: Feed, datacenter: Datacenter) {
    let mut backoff = Backoff::up_to(seconds(10));
    let mut index = 0;
    let (mut access, mut retest_at) = (Ok(()), Instant::now());
    loop {
        if Instant::now() >= retest_at {
            access = datacenter.sees_all_services().await;
            let settled = access.as_ref().err().is_none_or(Failure::is_lasting);
            retest_at = Instant::now() + if settled { RETEST_ACCESS } else { Duration::ZERO };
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
                feed.send(Update::Visibility(read.filtered.map_or(access.clone(), Err))).await;
                feed.send(Update::Catalog(read.catalog)).await;
                backoff.reset();
                (PAUSE_PER_ENTRY * size).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
            }
            Err(failure) => {
                (index, retest_at) = (0, Instant::now());
                let pause = backoff.after(&failure);
                feed.fail(Source::Services, failure).await;
                pause
            }
        };
        sleep(pause).await;
    }
}
