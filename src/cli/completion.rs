//! Completion in the shell, with the names of jobs, services and nodes from the cluster.

use std::ffi::{OsStr, OsString};

use clap::{Args, FromArgMatches};
use clap_complete::env::Shells;
use clap_complete::{ArgValueCompleter, CompleteEnv, CompletionCandidate};
use futures_util::{FutureExt, StreamExt, stream};

use crate::cli::prelude::*;
use crate::client::api::consul::Datacenter;
use crate::client::api::nomad::Region;
use crate::client::api::{self, Link, Transport};
use crate::config::{ClusterSettings, Connection, TokenSource};

const VARIABLE: &str = "NOMADSCOPE_COMPLETE";
const TIME_LIMIT: Duration = seconds(1);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Job,
    Service,
    Node,
}

/// The script only calls the program back, so it stays right across upgrades.
pub fn script(shell: clap_complete::Shell) -> Result<()> {
    let (shells, mut script) = (Shells::builtins(), Vec::new());
    let completer = shells.completer(&shell.to_string()).context("that shell has no completion")?;
    completer.write_registration(VARIABLE, "nomadscope", "nomadscope", "nomadscope", &mut script)?;
    print(&String::from_utf8(script)?).map(drop)
}

/// If the script has called, this answers it and ends the process.
pub fn answer_the_shell(command: fn() -> clap::Command) {
    CompleteEnv::with_factory(|| with_names(command())).var(VARIABLE).complete();
}

fn with_names(command: clap::Command) -> clap::Command {
    let completed = |argument: clap::Arg| {
        let kinds: &'static [Kind] = match argument.get_id().as_str() {
            "target" | "targets" => &[Kind::Job, Kind::Service, Kind::Node],
            "job" => &[Kind::Job],
            "node" | "nodes" | "without" => &[Kind::Node],
            "source" | "destination" => &[Kind::Service],
            _ => return argument,
        };
        argument.add(ArgValueCompleter::new(|start: &OsStr| {
            candidates(kinds, &start.to_string_lossy()).unwrap_or_default()
        }))
    };
    // The first word is far more often a command than a target, and should not wait for the cluster.
    command.mut_subcommands(|own| with_names(own.mut_args(completed)))
}

/// The flags on the line that choose among known clusters. `None` if it names an address, which bash has cut to pieces.
fn typed_flags() -> Option<Flags> {
    let words: Vec<String> =
        std::env::args_os().skip(3).map(|word| word.to_string_lossy().into()).filter(|word| word != "=").collect();
    let mut kept: Vec<OsString> = vec!["nomadscope".into()];
    for (position, word) in words.iter().enumerate() {
        let (flag, value) = word
            .split_once('=')
            .map_or((&**word, words.get(position + 1).map(String::as_str)), |(flag, value)| (flag, Some(value)));
        match flag.strip_prefix('-').map(|name| name.trim_start_matches('-')) {
            Some("address" | "consul-address") => return None,
            Some(name @ ("config" | "cluster" | "region" | "namespace")) => {
                kept.push(format!("--{name}={}", value?).into());
            }
            _ => {}
        }
    }
    Flags::from_arg_matches(&Flags::augment_args(clap::Command::default()).try_get_matches_from(kept).ok()?).ok()
}

/// What has come by the time limit. A name that the shell would read as more than a word is left out.
fn candidates(kinds: &[Kind], start: &str) -> Option<Vec<CompletionCandidate>> {
    let settings = super::parse::settings(typed_flags()?, &Environment::of_process()).ok()?;
    // A token's command may ask for a passphrase, which no press of tab should cause.
    let is_silent = |connection: &&Connection| !matches!(connection.token, Some(TokenSource::Command(_)));
    let connections = settings.clusters.iter().flat_map(ClusterSettings::connections).filter(is_silent);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
    let lists: Vec<Vec<Text>> = runtime.block_on(async {
        let lists = connections.map(|connection| lists_of(connection, kinds, start).boxed_local().flatten_stream());
        stream::select_all(lists).take_until(tokio::time::sleep(TIME_LIMIT)).collect().await
    });
    runtime.shutdown_background();
    let is_offered = |name: &Text| name.starts_with(start) && !name.starts_with('-') && quoted(name) == **name;
    let names: std::collections::BTreeSet<Text> = lists.into_iter().flatten().filter(is_offered).collect();
    Some(names.iter().map(|name| CompletionCandidate::new(&**name)).collect())
}

async fn lists_of<'a>(
    connection: &Connection,
    kinds: &[Kind],
    start: &'a str,
) -> stream::LocalBoxStream<'a, Vec<Text>> {
    let Ok(transport) = Transport::new(connection.clone(), Link::Network) else { return stream::empty().boxed_local() };
    let sites = match &connection.site {
        Some(only) => vec![only.clone()],
        None => transport.sites().await.unwrap_or_default(),
    };
    let reads = sites
        .iter()
        .flat_map(|site| kinds.iter().map(|kind| names(Arc::clone(&transport), site.clone(), *kind, start)));
    reads.collect::<stream::FuturesUnordered<_>>().map(Result::unwrap_or_default).boxed_local()
}

async fn names(transport: Arc<Transport>, site: Text, kind: Kind, start: &str) -> api::Result<Vec<Text>> {
    if transport.connection.provider == Provider::Consul {
        return if kind == Kind::Service {
            Datacenter { transport, name: site }.service_names().await
        } else {
            Ok(Vec::new())
        };
    }
    let region = Region::new(transport, site);
    Ok(match kind {
        Kind::Job => region
            .jobs_starting_with(start)
            .await?
            .rows
            .into_iter()
            .filter(|job| job.parent.is_none())
            .map(|job| job.key.name)
            .collect(),
        Kind::Service => region.service_names().await?.rows.into_iter().map(|service| service.name).collect(),
        Kind::Node => region.nodes().await?.rows.into_iter().map(|node| node.name).collect(),
    })
}
