//! Lists a Nomad region's tables: once and now and then beside the stream, or by blocking queries in its place.

use crate::client::feed::prelude::*;
use crate::client::feed::site_feed::Depth;

/// Garbage collection sends no events. A list that took 1 s is repeated after this many.
const RELIST_FACTOR: u32 = 600;
const SHORTEST_RELIST: Duration = seconds(60);
const LONGEST_RELIST: Duration = seconds(600);
/// In place of the stream, a table rests this many times as long as its list took.
pub const REST_FACTOR: u32 = 10;

/// Lists every table now, and keeps doing so until the result is dropped.
pub fn keep_listed(feed: &Feed, region: &Region) -> JoinSet<()> {
    let mut tasks: JoinSet<()> =
        Source::TABLES.into_iter().map(|source| keep_one_listed(feed.clone(), region.clone(), source)).collect();
    tasks.spawn(keep_access_tested(feed.clone(), region.clone()));
    tasks
}

/// Lists each table whenever a blocking query says that it has changed, until the result is dropped.
pub fn follow_by_blocking_queries(feed: &Feed, region: &Region) -> JoinSet<()> {
    let mut tasks: JoinSet<()> =
        Source::TABLES.into_iter().map(|source| follow_one(feed.clone(), region.clone(), source)).collect();
    tasks.spawn(keep_access_tested(feed.clone(), region.clone()));
    tasks
}

async fn follow_one(feed: Feed, region: Region, source: Source) {
    let mut backoff = Backoff::up_to(seconds(20));
    let mut listed = None;
    loop {
        let waited = match listed {
            Some(index) => {
                let _permit = feed.budget.waits.acquire().await;
                region.await_change(source, index).await
            }
            None => feed.admitted(region.await_change(source, 0)).await,
        };
        let started = Instant::now();
        let outcome = match waited {
            Ok(index) if Some(index) == listed => Ok(index),
            Ok(index) => match feed.admitted(list(&region, source, &feed.depth, false)).await {
                Ok(update) => {
                    feed.send(update).await;
                    Ok(index)
                }
                Err(failure) => Err(failure),
            },
            Err(failure) => Err(failure),
        };
        listed = outcome.as_ref().ok().copied();
        let mut pause = (started.elapsed() * REST_FACTOR).clamp(seconds(1), seconds(20));
        match outcome {
            Ok(_) => backoff.reset(),
            Err(failure) => {
                pause = pause.max(backoff.after(&failure));
                feed.fail(source, failure).await;
            }
        }
        sleep(pause).await;
    }
}

/// Lists every table once.
pub async fn list_all(feed: &Feed, region: &Region) {
    let lists = Source::TABLES.map(|source| async move {
        match feed.admitted(list(region, source, &feed.depth, false)).await {
            Ok(update) => feed.send(update).await,
            Err(failure) => feed.fail(source, failure).await,
        }
    });
    let (access, _) = tokio::join!(region.sees_all_namespaces(), join_all(lists));
    feed.send(Update::Visibility(access)).await;
}

async fn keep_one_listed(feed: Feed, region: Region, source: Source) {
    let mut backoff = Backoff::up_to(seconds(30));
    let mut repeated = false;
    loop {
        let started = Instant::now();
        let pause = match feed.admitted(list(&region, source, &feed.depth, repeated)).await {
            Ok(update) => {
                feed.send(update).await;
                backoff.reset();
                repeated = true;
                (started.elapsed() * RELIST_FACTOR).clamp(SHORTEST_RELIST, LONGEST_RELIST)
            }
            Err(failure) => {
                let pause = backoff.after(&failure).max(started.elapsed());
                feed.fail(source, failure).await;
                pause
            }
        };
        sleep(pause).await;
    }
}

async fn keep_access_tested(feed: Feed, region: Region) {
    let mut backoff = Backoff::up_to(seconds(30));
    loop {
        let access = feed.admitted(region.sees_all_namespaces()).await;
        let passing = access.as_ref().err().filter(|failure| !failure.is_lasting());
        let pause = passing.map_or(LONGEST_RELIST, |failure| backoff.after(failure));
        feed.send(Update::Visibility(access)).await;
        sleep(pause).await;
    }
}

async fn list(region: &Region, source: Source, depth: &Depth, repeated: bool) -> Result<Update> {
    Ok(match source {
        Source::Nodes => Update::Nodes(region.nodes().await?),
        Source::Jobs if let Depth::Jobs(names) = depth => Update::Jobs(region.jobs_named(names).await?),
        Source::Allocations if let Depth::Jobs(names) = depth => {
            Update::Allocations(region.allocations_of_jobs(names).await?)
        }
        Source::Services if let Depth::Jobs(names) = depth => {
            Update::ServiceNames(region.services_of_jobs(names).await?)
        }
        Source::Jobs => Update::Jobs(region.jobs().await?),
        Source::Allocations if repeated || *depth == Depth::Verdicts => {
            Update::Allocations(region.allocations_in_brief(!repeated).await?)
        }
        Source::Allocations => Update::Allocations(region.allocations().await?),
        Source::Evaluations => Update::Evaluations(region.open_evaluations().await?),
        Source::Deployments => Update::Deployments(region.deployments().await?),
        _ => Update::ServiceNames(region.service_names().await?),
    })
}
