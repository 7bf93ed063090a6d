//! `snapshot`: save, verify and restore. None of them waits for the rest of the cluster to be read.

use clap::Subcommand;
use serde_json::json;

use super::guarded::Guard;
use crate::actions::ops::restore_snapshot::RestoreSnapshot;
use crate::actions::ops::save_snapshot::SaveSnapshot;
use crate::actions::{Intent, snapshot};
use crate::cli::parse::settings;
use crate::cli::prelude::*;
use crate::cli::runtime::session::{NamedTransport, connect};
use crate::client::feed::now;

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    verb: Verb,
    /// Use Consul instead of Nomad
    #[arg(long, global = true)]
    consul: bool,
    #[command(flatten)]
    guard: Guard,
}

#[derive(Subcommand)]
enum Verb {
    /// Save a verified snapshot, of the agent's own region unless one is named
    Save {
        /// The file to make; with --all-regions, the directory to make them in
        file: PathBuf,
        /// Let any server answer, which works with no leader
        #[arg(long)]
        stale: bool,
        /// Save every region, or with --consul every datacenter, of every cluster
        #[arg(long)]
        all_regions: bool,
    },
    /// Check a snapshot's checksums, offline
    Verify {
        /// The snapshot
        file: PathBuf,
    },
    /// Replace a region's whole state, after saving the present one; needs --confirm REGION
    Restore {
        /// The snapshot, with its sidecar beside it
        file: PathBuf,
        /// Accept a snapshot although none of its servers exists any more, as after rebuilding the cluster
        #[arg(long)]
        rebuilt: bool,
    },
}

pub async fn run(Options { verb, consul, guard }: Options, flags: Flags, environment: &Environment) -> Result<()> {
    if let Verb::Verify { file } = &verb {
        let (contents, sidecar) = snapshot::verify(file)?;
        if guard.output == Format::Json {
            let verified = json!({"file": file.display().to_string(), "index": contents.index, "sha256": contents.sha256, "sidecar": sidecar});
            return print(&format!("{verified:#}")).map(drop);
        }
        let origin = sidecar.map_or("it has no sidecar to say where it is from".into(), |sidecar| sidecar.origin());
        return print(&format!("{} is whole: index {}, {origin}", file.display(), contents.index)).map(drop);
    }
    let provider = if consul || flags.no_nomad { Provider::Consul } else { Provider::Nomad };
    let (runner, mut transports) =
        connect(&settings(flags, environment)?, tokio::sync::watch::channel(Arc::default()).1)?;
    transports.retain(|(_, transport)| transport.connection.provider == provider);
    ensure!(!transports.is_empty(), "no {provider} address is given");
    let intents = match verb {
        Verb::Save { file, stale, all_regions: true } => {
            let mut intents = Vec::new();
            for named in &transports {
                let save = |site: &SiteId| {
                    Intent::new(site, SaveSnapshot { path: file.join(snapshot::file_name(site, now())), stale })
                };
                intents.extend(sites(named).await?.iter().map(save));
            }
            intents
        }
        Verb::Save { file, stale, .. } => {
            vec![Intent::new(&one_site(&transports).await?, SaveSnapshot { path: file, stale })]
        }
        Verb::Restore { file, rebuilt } => {
            let site = one_site(&transports).await?;
            vec![Intent::new(&site, RestoreSnapshot { path: file, backup: runner.snapshot_path(&site), rebuilt })]
        }
        Verb::Verify { .. } => Vec::new(),
    };
    // One region that cannot be saved must not cost the others their snapshots.
    let (mut possible, mut refusals) = (Vec::new(), Vec::new());
    for intent in intents {
        match runner.propose(vec![intent.clone()]).await {
            Ok(_) => possible.push(intent),
            Err(refusal) => refusals.push(refusal.0),
        }
    }
    if !possible.is_empty() {
        let outcome = guard.carry_out(&runner, runner.propose(possible).await?, async {}).await;
        refusals.extend(outcome.err().map(|error| error.to_string()));
    }
    ensure!(refusals.is_empty(), refusals.join("; "));
    Ok(())
}

async fn sites((cluster, transport): &NamedTransport) -> Result<Vec<SiteId>> {
    if transport.sites().await.is_err() {
        transport.fail_over().await;
    }
    let discovery = crate::client::feed::discover(transport, transport.sites().await?, &[].into()).await?;
    let provider = transport.connection.provider;
    Ok(discovery.sites.into_iter().map(|name| SiteId { cluster: cluster.clone(), provider, name }).collect())
}

/// The one that is named, or the entry point's own.
async fn one_site(transports: &[NamedTransport]) -> Result<SiteId> {
    let [named] = transports else {
        bail!("name one cluster with --cluster: {}", listed(transports.iter().map(|(name, _)| name), 10))
    };
    let (sites, transport) = (sites(named).await?, &named.1);
    let own = transport.own_peers().await;
    let mut found = sites.first().filter(|_| sites.len() == 1);
    for site in sites.iter().filter(|_| sites.len() > 1) {
        if transport.leadership(&site.name).await.is_ok_and(|leadership| Ok(leadership.peers) == own) {
            found = Some(site);
            break;
        }
    }
    found
        .cloned()
        .with_context(|| format!("name one region or datacenter: {}", listed(sites.iter().map(|site| &site.name), 10)))
}
