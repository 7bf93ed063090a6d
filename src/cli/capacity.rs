//! `capacity`: what is reserved, used and free, and what could not be placed without some nodes.

use crate::diagnosis::usage;
use std::collections::{BTreeMap, BTreeSet};

use crate::actions::Finder;
use crate::cli::prelude::*;
use crate::diagnosis::placement::prediction::Change;
use crate::report::capacity::CapacityReport;

/// Each is a request that the servers pass on to a client.
const MOST_MEASURED: usize = 100;
const MEASURING_TIME: Duration = seconds(3);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    losses: Losses,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(Default, clap::Args, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Losses {
    /// Say what could not be placed without this node; repeat it for several
    #[arg(long, value_name = "NODE")]
    without: Vec<String>,
    /// The same for every node of a datacenter
    #[arg(long, value_name = "NAME")]
    without_datacenter: Vec<String>,
}

pub async fn run(Options { losses, output }: Options, settings: Settings) -> Result<()> {
    let render = |report: &CapacityReport| match output {
        Format::Text => report.text(),
        Format::Json => format!("{:#}", report.json()),
    };
    let mut session = Session::start(settings.in_all_namespaces(), &Depth::Verdicts)?;
    print(&assess(&mut session, &losses, render).await?).map(drop)
}

/// Nodes are shared by all namespaces, so the session must watch them all.
pub async fn assess<T>(session: &mut Session, losses: &Losses, render: impl FnOnce(&CapacityReport) -> T) -> Result<T> {
    let observation = session.first_read().await;
    ensure!(nodes(&observation).next().is_some(), observation.not_found("there is no Nomad node"));
    let mut answers = Vec::new();
    for (site, ids) in leaving(losses, &Finder { runner: &session.runner, observation: &observation, site: None })? {
        if let Some((_, region)) = observation.site(&site)
            && let Err(why) = region.require_core_current(observation.now)
        {
            anyhow::bail!("the data of {site} is not current: {why}");
        }
        let answer = session.runner.predict(&site, &[Change::Lose(ids.into_iter().collect())]).await?;
        answers.push((site, answer));
    }
    Ok(render(&CapacityReport { observation: &observation, used: measure(session, &observation).await, answers }))
}

fn nodes(observation: &Observation) -> impl Iterator<Item = (&SiteId, &Node)> {
    observation.sites().flat_map(|(_, site)| site.workload.nodes.iter().map(move |node| (&site.id, &**node)))
}

/// The ids of the nodes that the flags name, by region.
fn leaving(losses: &Losses, find: &Finder) -> Result<BTreeMap<SiteId, BTreeSet<Text>>> {
    let mut leaving: BTreeMap<SiteId, BTreeSet<Text>> = BTreeMap::new();
    for typed in &losses.without {
        let (site, id) = find.node_id(typed)?;
        leaving.entry(site).or_default().insert(id);
    }
    let known: BTreeSet<&str> = nodes(find.observation).map(|(_, node)| &*node.datacenter).collect();
    for name in &losses.without_datacenter {
        ensure!(known.contains(&**name), "no node is in a datacenter {name:?}; choose from {}", listed(&known, 10));
        for (site, node) in nodes(find.observation).filter(|(_, node)| node.datacenter == &**name) {
            leaving.entry(site.clone()).or_default().insert(node.id.clone());
        }
    }
    Ok(leaving)
}

/// A node that does not answer in time is left out.
async fn measure(session: &mut Session, observation: &Observation) -> BTreeMap<Text, Capacity> {
    let ready: Vec<_> = nodes(observation).filter(|(_, node)| node.is_ready()).collect();
    if ready.len() > MOST_MEASURED {
        return BTreeMap::new();
    }
    let queries = ready.iter().map(|(site, node)| ((*site).clone(), Query::HostStats(node.id.clone())));
    let latest = session.ask(Interest::in_reads(queries), MEASURING_TIME).await;
    let used = |site, node: &Node| usage::host_stats(latest.site(site)?.1, &node.id, latest.now)?.used();
    ready.into_iter().filter_map(|(site, node)| Some((node.id.clone(), used(site, node)?))).collect()
}
