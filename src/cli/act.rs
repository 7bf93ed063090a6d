//! `act`: the dashboard's levers, for scripts.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Subcommand;

use super::guarded::Guard;
use crate::actions::{Action, ActionRunner, Intent};
use crate::cli::parse::span;
use crate::config::Settings;
use crate::engine::Observation;
use crate::feed::site_feed::Depth;
use crate::model::{Key, SiteId, Text, listed};
use crate::runtime::session::Session;
use crate::state::Site;

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    subcommand: Subcommands,
    #[command(flatten)]
    guard: Guard,
}

/// Allocations are named by the start of their id, nodes by name or the start of their id, servers by name or address.
#[derive(Subcommand)]
enum Subcommands {
    /// Restart allocations in place, one at a time
    Restart {
        #[arg(required = true)]
        allocations: Vec<String>,
        /// Only this task
        #[arg(long)]
        task: Option<String>,
    },
    /// Send a signal to an allocation's tasks
    Signal { allocation: String, signal: String },
    /// Stop allocations, one at a time, so that new ones are placed
    Reschedule {
        #[arg(required = true)]
        allocations: Vec<String>,
    },
    /// Set a group's count
    Scale {
        job: String,
        count: u64,
        /// Needed if the job has several
        #[arg(long)]
        group: Option<String>,
    },
    /// Have the scheduler look at a job again
    Evaluate { job: String },
    /// Stop a job, without purging it
    Stop { job: String },
    /// Go back to an earlier version of a job
    Revert {
        job: String,
        #[arg(value_name = "VERSION")]
        to: u64,
    },
    /// Promote the canaries of a job's deployment
    Promote { job: String },
    /// Fail a job's deployment
    FailDeployment { job: String },
    /// Move everything off a node
    Drain {
        node: String,
        /// What has not moved by then is stopped
        #[arg(long, default_value = "1h", value_name = "TIME", value_parser = span)]
        deadline: Duration,
    },
    /// End a drain, and make the node eligible again
    CancelDrain { node: String },
    /// Allow placements on a node
    Eligible { node: String },
    /// Stop new placements on a node
    Ineligible { node: String },
    /// Make a server the leader
    TransferLeadership { server: String },
    /// Remove a dead server from Raft, after saving a snapshot
    RemovePeer { server: String },
}

pub async fn run(Options { subcommand, guard }: Options, settings: Settings) -> Result<()> {
    let mut session = Session::start(settings, Depth::Verdicts)?;
    let observation = session.first_read().await;
    let proposal = session.runner.propose(intents(subcommand, &observation, &session.runner)?).await?;
    guard.carry_out(&session.runner, proposal, async {}).await
}

fn intents(subcommand: Subcommands, observation: &Observation, runner: &ActionRunner) -> Result<Vec<Intent>> {
    let on_allocations = |typed: &[String], action: &dyn Fn(Key, Text) -> Action| {
        let each = typed.iter().map(|typed| {
            let (site, (job, id)) = find(observation, "allocation", typed, |site| {
                let all = site.workload.allocations.iter().filter(|each| is_id(&each.id, typed));
                all.map(|each| (each.id.to_string(), (each.job.clone(), each.id.clone()))).collect()
            })?;
            Ok(Intent::new(&site, action(job, id)))
        });
        each.collect::<Result<Vec<_>>>()
    };
    let job = |typed: &str| {
        find(observation, "job", typed, |site| {
            let all = site.workload.jobs.iter().filter(|job| job.key.name == typed || job.key.to_string() == typed);
            all.map(|job| (format!("{}/{}", job.key.namespace, job.key.name), job.key.clone())).collect()
        })
    };
    let node = |typed: &str| {
        find(observation, "node", typed, |site| {
            let all = site.workload.nodes.iter().filter(|node| node.name == typed || is_id(&node.id, typed));
            all.map(|node| (node.id.to_string(), node.id.clone())).collect()
        })
    };
    let server = |typed: &str| {
        find(observation, "server", typed, |site| {
            let all = site.raft.servers().into_iter().filter(|server| server.name == typed || server.address == typed);
            all.map(|server| (server.address.to_string(), server.address)).collect()
        })
    };
    match subcommand {
        Subcommands::Restart { allocations, task } => on_allocations(&allocations, &|job, allocation| {
            Action::Restart { job, allocation, task: task.as_deref().map(Text::new) }
        }),
        Subcommands::Signal { allocation, signal } => on_allocations(&[allocation], &|job, allocation| {
            Action::Signal { job, allocation, signal: Text::new(&signal) }
        }),
        Subcommands::Reschedule { allocations } => on_allocations(&allocations, &Action::Reschedule),
        Subcommands::Scale { job: name, count, group } => {
            one(job(&name), |job| Action::Scale { job, group: group.map(Text::from), count })
        }
        Subcommands::Evaluate { job: name } => one(job(&name), Action::Evaluate),
        Subcommands::Stop { job: name } => one(job(&name), Action::Stop),
        Subcommands::Revert { job: name, to } => one(job(&name), |job| Action::Revert(job, to)),
        Subcommands::Promote { job: name } => one(job(&name), Action::Promote),
        Subcommands::FailDeployment { job: name } => one(job(&name), Action::FailDeployment),
        Subcommands::Drain { node: name, deadline } => one(node(&name), |node| Action::Drain(node, deadline)),
        Subcommands::CancelDrain { node: name } => one(node(&name), Action::CancelDrain),
        Subcommands::Eligible { node: name } => one(node(&name), |node| Action::SetEligibility(node, true)),
        Subcommands::Ineligible { node: name } => one(node(&name), |node| Action::SetEligibility(node, false)),
        Subcommands::TransferLeadership { server: name } => one(server(&name), Action::TransferLeadership),
        Subcommands::RemovePeer { server: name } => {
            let (site, server) = server(&name)?;
            Ok(vec![Intent::new(&site, Action::RemovePeer { server, backup: runner.snapshot_path(&site) })])
        }
    }
}

fn one<T>(found: Result<(SiteId, T)>, action: impl FnOnce(T) -> Action) -> Result<Vec<Intent>> {
    found.map(|(site, object)| vec![Intent::new(&site, action(object))])
}

fn is_id(id: &str, typed: &str) -> bool {
    typed.len() >= 4 && id.starts_with(&typed.to_lowercase())
}

/// The one object that `matching` finds in all sites, which gives each with a name that tells it from the others.
fn find<T>(
    observation: &Observation,
    kind: &str,
    typed: &str,
    matching: impl Fn(&Site) -> Vec<(String, T)>,
) -> Result<(SiteId, T)> {
    let mut found: Vec<_> = observation
        .sites()
        .flat_map(|(_, site)| matching(site).into_iter().map(|each| (site.id.clone(), each)))
        .collect();
    if found.len() > 1 {
        let names = listed(found.iter().map(|(site, (name, _))| format!("{name} in {}", observation.label(site))), 6);
        bail!("{typed:?} fits {names}; narrow it with --cluster, --region or --namespace");
    }
    let unseen = observation
        .not_checked
        .first()
        .map(|unchecked| format!(" (not checked: {})", observation.describe(unchecked)))
        .unwrap_or_default();
    found
        .pop()
        .map(|(site, (_, object))| (site, object))
        .with_context(|| format!("no {kind} is named {typed:?}{unseen}"))
}
