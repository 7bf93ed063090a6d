//! `doctor`: whether each connection works, and what its token allows.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::time::sleep;

use crate::actions::{Operator, Refusal};
use crate::analysis::rule::Rule;
use crate::cli::output::print;
use crate::config::Settings;
use crate::engine::Snapshot;
use crate::feed::clock;
use crate::feed::site_feed::Depth;
use crate::model::{Provider, Skew, Text, listed, seconds};
use crate::runtime::session::Session;
use crate::state::{Currency, Site};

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
        |site: &Site| site.id.provider == Provider::Nomad && site.currency(clock::now()) == Currency::Live;
    session.first_look().await;
    let snapshot = session
        .until(STREAM_TRIAL, |snapshot| snapshot.synced && !snapshot.sites().any(|(_, site)| is_streaming(site)))
        .await;
    // A change to polling lists every table again.
    let is_loading =
        |snapshot: &Snapshot| snapshot.sites().any(|(_, site)| site.currency(snapshot.now) == Currency::Loading);
    let snapshot = if snapshot.sees_everything() {
        snapshot
    } else {
        sleep(seconds(1)).await;
        session.until(seconds(30), |snapshot| !is_loading(snapshot)).await
    };
    for (name, provider, address) in addresses {
        let Some(cluster) = snapshot.clusters.iter().find(|cluster| cluster.name == name) else { continue };
        let failure = cluster.entries.get(&provider).and_then(|entry| entry.failure.as_ref());
        print(&format!(
            "{name}: {provider} at {address}: {}",
            failure.map_or("connected".into(), |failure| format!("FAILED: {failure}"))
        ))?;
        let cluster_time = clock::now() + cluster.entries.get(&provider).map(|entry| entry.skew).unwrap_or_default();
        let skew = Skew::default().updated(clock::wall_clock(), cluster_time);
        if !skew.is_zero() && failure.is_none() {
            print(&format!(
                "  clock skew: this machine is {skew} {provider}. Findings are judged by {provider}'s clock."
            ))?;
        }
        for site in cluster.sites_of(provider) {
            print(&[checks(site, &snapshot), actions(site, &session.operator).await].concat().join("\n"))?;
        }
    }
    ensure!(snapshot.sees_everything(), "not everything can be read");
    Ok(())
}

fn checks(site: &Site, snapshot: &Snapshot) -> Vec<String> {
    let gaps: Vec<_> = snapshot.gaps.iter().filter(|gap| gap.site.as_ref() == Some(&site.id)).collect();
    let all = || Rule::of(site.id.provider);
    let whole = all().filter(|rule| gaps.iter().all(|gap| !gap.rules.contains(&rule.name))).count();
    let title = format!("  {}: {}", site.id, site.currency(snapshot.now));
    let lacking = gaps.iter().map(|gap| format!("    no   {}: {}", listed(&gap.rules, 4), gap.reason));
    [title, format!("    {}  {whole} of {} checks", if whole == 0 { "no " } else { "yes" }, all().count())]
        .into_iter()
        .chain(
            site.sight
                .polling_reason()
                .map(|why| format!("    no   event stream, so blocking queries are used: {why}")),
        )
        .chain(lacking)
        .collect()
}

async fn actions(site: &Site, operator: &Operator) -> Vec<String> {
    let namespaces: BTreeSet<Text> = site.workload.jobs.iter().map(|job| job.key.namespace.clone()).collect();
    let line = |(what, refusal): (&str, Option<Refusal>)| {
        refusal.map_or(format!("    yes  {what}"), |why| format!("    no   {what}: {why}"))
    };
    match operator.rights(&site.id, &namespaces).await {
        Ok(rights) => rights.into_iter().map(line).collect(),
        Err(why) => vec![format!("    ?    actions: the token's rights cannot be read: {why}")],
    }
}
