//! The dashboard: live when there is no subcommand, and on a recording with `replay`.

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::cli::prelude::*;
use crate::cli::runtime::process::terminate_or_hangup;
use crate::cli::runtime::session::{connect, mute_file};
use crate::client::feed::now;
use crate::ui::handles::Handles;
use crate::ui::keymap::Keymap;
use crate::ui::{self, App, Appearance, Banner};

#[derive(Clone, Copy, clap::Args)]
#[group(id = "screen")]
#[expect(clippy::doc_markdown, reason = "each field is a flag with its help text")]
pub struct Options {
    /// Do not record to the state directory; there is then no rewind
    #[arg(long, global = true, help_heading = "Dashboard")]
    no_record: bool,
    /// Do not capture the mouse
    #[arg(long, global = true, help_heading = "Dashboard")]
    no_mouse: bool,
    /// Draw with ASCII alone [default: if the locale is not UTF-8]. NO_COLOR turns colour off
    #[arg(long, global = true, help_heading = "Dashboard")]
    ascii: bool,
}

#[derive(clap::Args)]
pub struct Replay {
    /// Recordings, captures, or a `nomad operator debug` bundle [default: the newest in the state directory]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The same, as the other commands take it
    #[arg(long, value_name = "FILE", num_args = 1..)]
    from: Vec<PathBuf>,
}

impl Options {
    fn appearance(self) -> Result<Appearance> {
        ensure!(
            io::stdin().is_terminal() && io::stdout().is_terminal(),
            "the dashboard needs a terminal; in a script or a pipe, use `nomadscope check` or `nomadscope watch`"
        );
        let environment = Environment::of_process();
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(|name| environment.get(name));
        let is_narrow = locale.is_some_and(|locale| !locale.to_lowercase().contains("utf"));
        Ok(Appearance {
            mouse: !self.no_mouse,
            ascii: self.ascii || is_narrow,
            colour: environment.get("NO_COLOR").is_none(),
        })
    }
}

pub async fn run(options: Options, settings: Settings, demo: bool, target: Option<String>) -> Result<()> {
    let (appearance, stopped) = (options.appearance()?, terminate_or_hangup()?);
    Keymap::new(&settings.keys).map_err(anyhow::Error::msg)?.install();
    start_log();
    let namespaces = settings.clusters.iter().filter_map(|cluster| cluster.nomad.as_ref());
    let banner = Banner {
        demo,
        notice: settings.notify,
        colours: settings.clusters.iter().filter_map(|each| Some((each.name.clone(), each.colour?))).collect(),
        read_only: settings.clusters.iter().filter(|each| each.read_only).map(|each| each.name.clone()).collect(),
        namespaces: namespaces.map(|nomad| nomad.namespace.clone().unwrap_or("*".into())).collect(),
    };
    let (state_directory, mutes) = (settings.state_directory.clone(), mute_file(&settings));
    let destination = state_directory.as_deref().filter(|_| !options.no_record).map(Destination::in_state_directory);
    let recorder = destination.map(|destination| Recorder::start(destination, now())).transpose()?;
    let recorder_status = recorder.as_ref().map(|recorder| recorder.status.clone());
    let may_quote = settings.quoting != Quoting::Off;
    let session = Session::recorded(settings, recorder)?;
    let mut handles = Handles::new(session.runner.clone(), session.sender.0.clone());
    (handles.state_directory, handles.mutes, handles.recorder_status) = (state_directory, mutes, recorder_status);
    handles.may_quote = may_quote;
    let (search, earlier) = (session.history(), Arc::clone(&handles.earlier));
    tokio::spawn(async move {
        let (history, problems) = search.run(Lookback::BRIEF).await;
        for problem in problems {
            tracing::warn!("no history from {problem}");
        }
        history.recording.map(|recording| earlier.set(recording).is_ok())
    });
    tokio::spawn(session.runner.clone().follow_journal());
    let mut app = App::new(banner, handles, session.latest());
    app.wanted = target;
    Ok(ui::run(app, appearance, stopped).await?)
}

pub async fn replay(Replay { mut files, from }: Replay, options: Options, mut settings: Settings) -> Result<()> {
    files.extend(from);
    if files.is_empty() {
        let newest = settings
            .state_directory
            .as_deref()
            .and_then(|state| Destination::all_in_state_directory(state).into_iter().next());
        files.push(newest.context("nothing has been recorded yet; name a file")?);
    }
    let recording = super::inputs::recording(&files, &settings)?;
    let (appearance, stopped) = (options.appearance()?, terminate_or_hangup()?);
    Keymap::new(&settings.keys).map_err(anyhow::Error::msg)?.install();
    // With no cluster in it, a replay has no way to contact one.
    settings.clusters.clear();
    let runner = connect(&settings, tokio::sync::watch::channel(Arc::default()).1)?.0;
    let mut handles = Handles::new(runner, tokio::sync::mpsc::channel(1).0);
    handles.state_directory = settings.state_directory;
    Ok(ui::run(App::replaying(handles, recording), appearance, stopped).await?)
}

/// Only our own lines are kept: a library's may hold request headers.
fn start_log() {
    if tui_logger::init_logger(tui_logger::LevelFilter::Off).is_ok() {
        tui_logger::set_default_level(tui_logger::LevelFilter::Debug);
    }
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), LevelFilter::DEBUG);
    let subscriber = tracing_subscriber::registry().with(tui_logger::TuiTracingSubscriberLayer.with_filter(ours));
    let _ = tracing::subscriber::set_global_default(subscriber);
}
