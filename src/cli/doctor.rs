//! `doctor`: whether each connection works, and what its token allows.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::time::sleep;

use crate::actions::{ActionRunner, Refusal};
use crate::cli::output::print;
use crate::config::Settings;
use crate::engine::Observation;
use crate::feed::clock;
use crate::feed::site_feed::Depth;
use crate::model::{Provider, Skew, Text, listed, seconds};
use crate::rules;
use crate::runtime::session::Session;
use crate::state::{Freshness, Site};

/// Long enough to see that a proxy holds back part of the event stream.
const STREAM_TRIAL: Duration = seconds(5);

pub async fn run(settings: Settings) -> Result<()> {
    let addresses: Vec<_> = settings
        .clusters
        .iter()
        .flat_map(|cluster| {
            cluster.connections().map(|each| (cluster.name.clone(), each.provider, listed(&each.addresses, 3)))
        })
        .collect();
    let mut session = Session::start(settings, Depth::Verdicts)?;
    let is_streaming =
        |site: &Site| site.id.provider == Provider::Nomad && site.freshness(clock::now()) == Freshness::Live;
    session.first_read().await;
    let observation = session
        .until(STREAM_TRIAL, |observation| {
            observation.synced && !observation.sites().any(|(_, site)| is_streaming(site))
        })
        .await;
    // A change to polling lists every table again.
    let is_loading = |observation: &Observation| {
        observation.sites().any(|(_, site)| site.freshness(observation.now) == Freshness::Loading)
    };
    let observation = if observation.sees_everything() {
        observation
    } else {
        sleep(seconds(1)).await;
        session.until(seconds(30), |observation| !is_loading(observation)).await
    };
    for (name, provider, address) in addresses {
        let Some(cluster) = observation.clusters.iter().find(|cluster| cluster.name == name) else { continue };
        let failure = cluster.entry_points.get(&provider).and_then(|entry| entry.failure.as_ref());
        print(&format!(
            "{name}: {provider} at {address}: {}",
            failure.map_or("connected".into(), |failure| format!("FAILED: {failure}"))
        ))?;
        let cluster_time = clock::now() + cluster.skew(provider);
        let skew = Skew::default().updated(clock::wall_clock(), cluster_time);
        if !skew.is_zero() && failure.is_none() {
            print(&format!(
                "  clock skew: this machine is {skew} {provider}. Findings are judged by {provider}'s clock."
            ))?;
        }
        for site in cluster.sites_of(provider) {
            print(&[checks(site, &observation), actions(site, &session.runner).await].concat().join("\n"))?;
        }
    }
    ensure!(observation.sees_everything(), "not everything can be read");
    Ok(())
}

fn checks(site: &Site, observation: &Observation) -> Vec<String> {
    let not_checked: Vec<_> =
        observation.not_checked.iter().filter(|unchecked| unchecked.site.as_ref() == Some(&site.id)).collect();
    let all = || rules::of(site.id.provider);
    let whole = all().filter(|rule| not_checked.iter().all(|unchecked| !unchecked.rules.contains(&rule.id))).count();
    let title = format!("  {}: {}", site.id, site.freshness(observation.now));
    let lacking =
        not_checked.iter().map(|unchecked| format!("    no   {}: {}", listed(&unchecked.rules, 4), unchecked.reason));
    [title, format!("    {}  {whole} of {} checks", if whole == 0 { "no " } else { "yes" }, all().count())]
        .into_iter()
        .chain(
            site.coverage
                .polling_reason()
                .map(|why| format!("    no   event stream, so blocking queries are used: {why}")),
        )
        .chain(lacking)
        .collect()
}

async fn actions(site: &Site, runner: &ActionRunner) -> Vec<String> {
    let namespaces: BTreeSet<Text> = site.workload.jobs.iter().map(|job| job.key.namespace.clone()).collect();
    let line = |(what, refusal): (&str, Option<Refusal>)| {
        refusal.map_or(format!("    yes  {what}"), |why| format!("    no   {what}: {why}"))
    };
    match runner.rights(&site.id, &namespaces).await {
        Ok(rights) => rights.into_iter().map(line).collect(),
        Err(why) => vec![format!("    ?    actions: the token's rights cannot be read: {why}")],
    }
}
