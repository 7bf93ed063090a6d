//! The command line: one file a subcommand, and the only place where the parts are wired together.

mod act;
mod capacity;
mod capture;
mod changes;
mod check;
mod completion;
mod dashboard;
mod demo;
mod doctor;
mod evidence;
mod explain;
mod guarded;
mod help;
mod hook;
pub mod inputs;
mod listening;
mod logs;
mod manual;
mod mcp;
mod mute;
mod note;
pub mod output;
pub mod parse;
mod prelude;
mod report;
mod resync;
mod runtime;
mod single_dash_flags;
mod snapshot;
mod targets;
mod top;
mod watch;
mod why;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::cli::parse::settings;
use crate::cli::runtime::process::remark;
use crate::config::{Environment, Flags};

const EXAMPLES: &str = "\
Examples:
  NOMAD_ADDR=https://nomad.example:4646 nomadscope    every federated region, live
  nomadscope demo                                     the same on a built-in cluster
  nomadscope why web                                  from the job that paged to the cause
  nomadscope logs web api --grep req-f3641a9d         in every log file that is left
  nomadscope check web --wait 10m                     a pipeline's gate on one job
  nomadscope capacity --without worker-3              what could not be placed
  nomadscope doctor                                   does each connection work, and what may it do
  nomadscope check -o json                            run once, for scripts and monitors
  nomadscope explain service-missing                  what a finding means
  nomadscope resync 3fa2c1d9 --dry-run                the plan that would repair it
  nomadscope capture web night.capture                one file for a colleague to ask why of
  nomadscope report --from s1.log s2.log s3.log       a report from the servers' logs
  nomadscope snapshot save --region eu eu.snap        a verified snapshot";

/// A terminal operations console for Nomad and Consul: what is wrong, why, and what to do.
#[derive(Parser)]
#[command(name = "nomadscope", version, after_help = EXAMPLES, max_term_width = 110)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// Open the dashboard at this job, service, node, server, allocation id, finding id or ip:port
    target: Option<String>,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    screen: dashboard::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Open the dashboard on a built-in cluster in which incidents unfold
    Demo(demo::Options),
    /// Run once and exit: 0 healthy, 1 warning, 2 critical, 3 unknown
    Check(check::Options),
    /// Follow a job, service or node to the cause of its trouble; exit codes as for check
    Why(why::Options),
    /// List what was changed lately: job versions, counts, variables, keys, intentions and nodes
    Changes(changes::Options),
    /// Print or search the logs of tasks, ended allocations included
    Logs(logs::Options),
    /// List allocations by the CPU and memory that they use
    Top(top::Options),
    /// Show what is reserved, used and free, and what could not be placed without some nodes
    Capacity(capacity::Options),
    /// Print one line for each change, until stopped
    Watch(watch::Options),
    /// Save what the APIs answer now, masked, in one file that check, why, report and replay can read
    Capture(capture::Options),
    /// Open the dashboard on a recording, a capture or a debug bundle
    Replay(dashboard::Replay),
    /// Write an incident report in Markdown
    Report(report::Options),
    /// List the rules, or say what a rule or a finding means and what to do
    Explain(explain::Options),
    /// Silence one finding for a time
    Mute(mute::Options),
    /// Add a note to an incident, a job or a node, for the report and the next shift
    Note(note::Options),
    /// Repair one finding: show the plan, apply it once confirmed, and verify the result
    Resync(resync::Options),
    /// Save, verify or restore a Raft snapshot
    Snapshot(snapshot::Options),
    /// Restart, scale, drain and other actions, each with a plan and a confirmation
    Act(act::Options),
    /// Test each connection, and list the checks and actions that its token allows
    Doctor(doctor::Options),
    /// Answer an AI assistant over the Model Context Protocol, on standard input and output; it changes nothing
    Mcp,
    /// Print the JSON schema of the config file, for an editor
    Schema,
    /// Print a completion script, which also completes the names of jobs, services and nodes
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man {
        /// Write it to this directory, with a page for each command
        directory: Option<PathBuf>,
    },
}

/// Runs the program on the process's own arguments and environment.
#[must_use]
pub fn run() -> ExitCode {
    completion::answer_the_shell(Arguments::command);
    let words = single_dash_flags::rewrite(std::env::args_os(), &Arguments::command());
    let arguments = match Arguments::try_parse_from(&words) {
        Ok(arguments) => arguments,
        Err(error) => {
            // Shortening builds every subcommand, which only a help text is worth.
            let error = help::shortened(Arguments::command()).try_get_matches_from(&words).err().unwrap_or(error);
            let _ = error.print();
            let is_check = words.iter().any(|word| word == "check" || word == "why");
            return if error.use_stderr() { failure(is_check) } else { ExitCode::SUCCESS };
        }
    };
    let is_check = matches!(arguments.command, Some(Command::Check(_) | Command::Why(_)));
    let outcome = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(dispatch(arguments));
        // Long enough for a download to remove its partial file, and no longer, since a name lookup may hang.
        runtime.shutdown_timeout(Duration::from_millis(200));
        outcome
    });
    outcome.unwrap_or_else(|error| {
        remark(&format!("{error:#}"));
        failure(is_check)
    })
}

/// To a monitor, the usual 1 and 2 from `check` or `why` would mean "warning" and "critical".
fn failure(is_check: bool) -> ExitCode {
    if is_check { ExitCode::from(check::UNKNOWN) } else { ExitCode::FAILURE }
}

async fn dispatch(Arguments { command, target, flags, screen }: Arguments) -> Result<ExitCode> {
    if let Some(target) = target.as_ref().filter(|_| command.is_some() || !std::io::stdout().is_terminal()) {
        anyhow::bail!(
            "{target:?} is no command; `nomadscope --help` lists them. As a target for the dashboard it needs a terminal, and no command behind it"
        );
    }
    let environment = Environment::of_process();
    match command {
        None => dashboard::run(screen, settings(flags, &environment)?, false, target).await?,
        Some(Command::Demo(options)) => demo::run(options, screen, flags.read_only).await?,
        Some(Command::Replay(options)) => dashboard::replay(options, screen, settings(flags, &environment)?).await?,
        Some(Command::Report(options)) => report::run(options, settings(flags, &environment)?).await?,
        Some(Command::Check(options)) => return check::run(options, settings(flags, &environment)?).await,
        Some(Command::Why(options)) => return why::run(options, settings(flags, &environment)?).await,
        Some(Command::Changes(options)) => changes::run(options, settings(flags, &environment)?).await?,
        Some(Command::Logs(options)) => logs::run(options, settings(flags, &environment)?).await?,
        Some(Command::Top(options)) => top::run(options, settings(flags, &environment)?).await?,
        Some(Command::Capacity(options)) => capacity::run(options, settings(flags, &environment)?).await?,
        Some(Command::Capture(options)) => capture::run(options, settings(flags, &environment)?).await?,
        Some(Command::Watch(options)) => watch::run(options, settings(flags, &environment)?).await?,
        Some(Command::Explain(options)) => explain::run(&options, || settings(flags, &environment)).await?,
        Some(Command::Mute(options)) => mute::run(options, settings(flags, &environment)?).await?,
        Some(Command::Note(options)) => note::run(options, settings(flags, &environment)?).await?,
        Some(Command::Doctor(options)) => doctor::run(options, settings(flags, &environment)?).await?,
        Some(Command::Mcp) => mcp::run(flags.config.clone(), settings(flags, &environment)?).await?,
        Some(Command::Completions { shell }) => completion::script(shell)?,
        Some(Command::Schema) => drop(output::print(&format!("{:#}", parse::config_schema()))?),
        Some(Command::Man { directory }) => manual::man(help::shortened(Arguments::command()), directory)?,
        Some(Command::Resync(options)) => resync::run(options, settings(flags, &environment)?).await?,
        Some(Command::Act(options)) => act::run(options, settings(flags, &environment)?).await?,
        Some(Command::Snapshot(options)) => snapshot::run(options, flags, &environment).await?,
    }
    Ok(ExitCode::SUCCESS)
}
