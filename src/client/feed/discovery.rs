//! Finds a cluster's regions or datacenters, starts their feeds, and moves on when the entry point dies.

use std::collections::BTreeSet;

use super::{catalog, clock, leadership, queries, servers, stream};
use crate::client::api::SiteApi;
use crate::client::api::consul::Datacenter;
use crate::client::feed::prelude::*;
use crate::client::feed::site_feed::{Depth, InputSender};
use crate::client::input::Event;

const EVERY: Duration = seconds(4);
const CREDENTIALS_EVERY: Duration = seconds(60);

/// Never ends. Dropping it ends every feed that it started.
pub async fn watch_cluster(
    cluster: Text,
    transport: Arc<Transport>,
    depth: Depth,
    sender: InputSender,
    pending_queries: watch::Receiver<PendingQueries>,
) {
    let provider = transport.connection.provider;
    let budget = super::site_feed::ClusterBudget::new();
    let (mut started, mut feeds) = (BTreeSet::new(), JoinSet::new());
    let mut backoff = Backoff::up_to(seconds(5));
    let (mut credentials, mut credentials_due) = (Vec::new(), Instant::now());
    let mut skew = Skew::default();
    loop {
        let asked = Instant::now();
        let mut sites = transport.sites().await;
        let link = asked.elapsed();
        if sites.as_ref().is_err_and(|failure| failure.kind != FailureKind::Throttled) && transport.fail_over().await {
            sites = transport.sites().await;
        }
        let cluster_time = transport.cluster_time().filter(|_| sites.is_ok());
        clock::set(cluster_time);
        skew = cluster_time.map_or(skew, |time| skew.updated(time, clock::now()));
        if sites.is_ok() && asked >= credentials_due {
            (credentials, credentials_due) = (transport.credentials().await, asked + CREDENTIALS_EVERY);
        }
        let outcome = match sites {
            Ok(sites) => discover(&transport, sites, &started).await.map(|found| Discovery {
                link,
                skew,
                no_consul: transport.connection.no_consul,
                credentials: credentials.clone(),
                namespace: transport.connection.namespace.clone().or(transport.connection.partition.clone()),
                ..found
            }),
            Err(failure) => Err(failure),
        };
        sender.send(Event::Discovery { cluster: cluster.clone(), provider, outcome: outcome.clone() }).await;
        match outcome {
            Ok(discovery) => {
                for name in discovery.sites.into_iter().filter(|name| started.insert(name.clone())) {
                    let site = SiteId { cluster: cluster.clone(), provider, name };
                    tracing::info!("watching {site} of {cluster}");
                    start(
                        &Feed::new(site, depth.clone(), sender.clone(), Arc::clone(&budget)),
                        &transport,
                        &pending_queries,
                        &mut feeds,
                    );
                }
                backoff.reset();
                sleep(seconds(1)).await;
                let _ = timeout(EVERY, transport.entry_refused()).await;
            }
            Err(failure) => {
                tracing::warn!("{cluster}: {failure}");
                sleep(backoff.after(&failure)).await;
            }
        }
    }
}

/// Nomad lists a namespace that does not exist as an empty one, which would look healthy.
async fn require_namespace(transport: &Arc<Transport>, regions: &[Text]) -> Result<()> {
    let Some(wanted) = &transport.connection.namespace else { return Ok(()) };
    let lists =
        regions.iter().map(|name| async { Region::new(Arc::clone(transport), name.clone()).namespaces().await });
    let seen: BTreeSet<Text> = join_all(lists).await.into_iter().flatten().flatten().collect();
    if seen.is_empty() || seen.contains(wanted) {
        return Ok(());
    }
    Err(Failure::new(
        FailureKind::Setup,
        format!("there is no namespace {wanted} that we may see; choose from {}", listed(&seen, 10)),
    ))
}

pub async fn discover(transport: &Arc<Transport>, mut sites: Vec<Text>, known: &BTreeSet<Text>) -> Result<Discovery> {
    let members = transport.recent_members().await.unwrap_or_default();
    // A region whose servers have all failed drops out of the list, and only gossip remembers it.
    sites.extend(members.iter().filter(|member| !member.has_left()).map(|member| member.site.clone()));
    sites.extend(known.iter().cloned());
    sites.retain(|site| !site.is_empty());
    sites.sort();
    sites.dedup();
    let connection = &transport.connection;
    let kind = if connection.provider == Provider::Nomad { "region" } else { "datacenter" };
    if connection.provider == Provider::Nomad && known.is_empty() {
        require_namespace(transport, &sites).await?;
    }
    let problem = match &connection.site {
        Some(only) if sites.contains(only) => {
            return Ok(Discovery { sites: vec![only.clone()], members, ..Discovery::default() });
        }
        Some(only) => format!("there is no {kind} {only}; choose from {}", listed(&sites, 10)),
        None if sites.is_empty() => format!("{} knows of no {kind}; check that its servers run", connection.provider),
        None => return Ok(Discovery { sites, members, ..Discovery::default() }),
    };
    Err(Failure::new(FailureKind::Setup, problem))
}

fn start(
    feed: &Feed,
    transport: &Arc<Transport>,
    pending_queries: &watch::Receiver<PendingQueries>,
    feeds: &mut JoinSet<()>,
) {
    let name = feed.site.name.clone();
    feeds.spawn(leadership::watch(feed.clone(), Arc::clone(transport)));
    let api = SiteApi { transport: Arc::clone(transport), name: name.clone(), consistent: false };
    feeds.spawn(queries::serve(feed.clone(), api, pending_queries.clone()));
    match feed.site.provider {
        Provider::Nomad => {
            let region = Region::new(Arc::clone(transport), name);
            feeds.spawn(servers::poll_keys(feed.clone(), Arc::clone(transport)));
            feeds.spawn(stream::watch(feed.clone(), region));
        }
        Provider::Consul => {
            feeds.spawn(catalog::watch(feed.clone(), Datacenter { transport: Arc::clone(transport), name }));
        }
    }
}
