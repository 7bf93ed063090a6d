//! Starts the feeds and the engine, and paces the engine's steps.

use anyhow::Context;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout_at};

use super::history::Search;
use super::process::remark;
use super::step_timer::{LULL, StepTimer};
use crate::actions::JournalKeeper;
use crate::cli::runtime::prelude::*;
use crate::client::api::{Transport, Writer};
use crate::client::feed;
use crate::client::guard::Audit;
use crate::client::input::Input;
use crate::client::lookup::Connections;
use crate::config::Connection;
use crate::config::store::MuteFile;
use crate::engine::{Engine, EngineEvent};

const QUEUED_INPUTS: usize = 1024;
/// Past this a reader that does not keep up stops the engine, and through it the stream: nothing is dropped.
const QUEUED_EVENTS: usize = 100_000;

/// Gives the link to each cluster's Nomad and Consul.
pub type Links<'a> = &'a dyn Fn(&Text, Provider) -> Link;

/// Everything stops when it is dropped.
pub struct Session {
    pub runner: ActionRunner,
    pub sender: InputSender,
    state_directory: Option<PathBuf>,
    _tasks: JoinSet<()>,
}

impl Session {
    pub fn start(settings: Settings, depth: &Depth) -> Result<Self> {
        Self::over(&|_, _| Link::Network, settings, depth, None, None)
    }

    pub fn recorded(settings: Settings, recorder: Option<Recorder>) -> Result<Self> {
        Self::over(&|_, _| Link::Network, settings, &Depth::History, None, recorder)
    }

    pub fn with_events(settings: Settings, recorder: Option<Recorder>) -> Result<(Self, mpsc::Receiver<EngineEvent>)> {
        let (listener, events) = mpsc::channel(QUEUED_EVENTS);
        Ok((Self::over(&|_, _| Link::Network, settings, &Depth::History, Some(listener), recorder)?, events))
    }

    pub fn over(
        links: Links,
        settings: Settings,
        depth: &Depth,
        listener: Option<mpsc::Sender<EngineEvent>>,
        mut recorder: Option<Recorder>,
    ) -> Result<Self> {
        let (sender, inputs) = mpsc::channel(QUEUED_INPUTS);
        let sender = InputSender(sender);
        let pending_queries = watch::Sender::new(PendingQueries::new());
        let (mut tasks, mut clusters) = (JoinSet::new(), Vec::new());
        let (publisher, observations) = watch::channel(Arc::default());
        let (runner, transports) = connect_over(links, &settings, observations)?;
        for (cluster, transport) in transports {
            tasks.spawn(feed::watch_cluster(
                cluster,
                transport,
                depth.clone(),
                sender.clone(),
                pending_queries.subscribe(),
            ));
        }
        for cluster in &settings.clusters {
            let mut own = Cluster::new(cluster.name.clone(), cluster.connections().map(|each| each.provider));
            let first = |each: &Connection| Some((each.provider, each.addresses.first()?.to_string().into()));
            own.addresses = cluster.connections().filter(|_| settings.clusters.len() > 1).filter_map(first).collect();
            clusters.push(own);
        }
        let mutes = mute_file(&settings);
        let mut engine = Engine::new(clusters, settings.tunings);
        if settings.quoting == Quoting::Off {
            engine.read_no_quotes();
        }
        if *depth == Depth::Verdicts {
            engine.load_before_judging();
        }
        if let Some(recorder) = &mut recorder {
            recorder.keeps_quotes = settings.quoting == Quoting::Recorded;
        }
        if let Some(file) = mutes {
            // With a file that cannot be read nothing is muted, which errs on the loud side.
            let known = file.read().inspect_err(|error| remark(&error.to_string())).unwrap_or_default();
            let _ = sender.0.try_send(Input { at: feed::now(), event: Event::Mutes(known.clone()) });
            tasks.spawn(follow_mutes(file, known, sender.clone()));
        }
        engine.step(feed::now());
        publisher.send_replace(Arc::new(engine.observation()));
        tasks.spawn(drive(
            engine,
            inputs,
            Outputs { publisher, pending_queries, listener, recorder, journal: runner.journal.latest.subscribe() },
        ));
        Ok(Self { runner, sender, state_directory: settings.state_directory, _tasks: tasks })
    }

    pub fn history(&self) -> Search {
        Search {
            runner: self.runner.clone(),
            sender: self.sender.clone(),
            state_directory: self.state_directory.clone(),
        }
    }

    pub fn latest(&self) -> Arc<Observation> {
        self.runner.latest()
    }

    /// For a command that runs once.
    pub async fn with_journal(&self, observation: &Observation) -> Observation {
        Observation { journal: self.runner.sync_journal(false).await, ..observation.clone() }
    }

    /// Once every source has answered or failed. One that does neither in time is reported as not checked.
    pub async fn first_read(&mut self) -> Arc<Observation> {
        self.until(FIRST_READ_TIMEOUT, |observation| observation.synced).await
    }

    /// Once all that it calls for has answered or failed, or when time is up.
    pub async fn ask(&mut self, interest: Interest, time_limit: Duration) -> Arc<Observation> {
        self.sender.send(Event::AskedAbout(interest.clone())).await;
        self.until(time_limit, |now| now.asked_about == interest && !now.awaits_evidence && !now.awaits_asked).await
    }

    /// The first observation for which `done` holds, or the latest when time is up.
    pub async fn until(
        &mut self,
        time_limit: Duration,
        mut done: impl FnMut(&Observation) -> bool,
    ) -> Arc<Observation> {
        let _ =
            tokio::time::timeout(time_limit, self.runner.observations.wait_for(|observation| done(observation))).await;
        self.latest()
    }
}

pub fn mute_file(settings: &Settings) -> Option<MuteFile> {
    Some(MuteFile::new(settings.state_directory.as_ref()?, settings.user.clone()))
}

/// Another console may change them.
async fn follow_mutes(file: MuteFile, mut known: Vec<Mute>, sender: InputSender) {
    loop {
        sleep(seconds(2)).await;
        if let Some(mutes) = file.read().ok().filter(|mutes| *mutes != known) {
            known.clone_from(&mutes);
            sender.send(Event::Mutes(mutes)).await;
        }
    }
}
/// With the name of its cluster.
pub type NamedTransport = (Text, Arc<Transport>);

/// Makes the transports, and a writer for each that is not read-only. Nothing is contacted yet.
pub fn connect(
    settings: &Settings,
    observations: watch::Receiver<Arc<Observation>>,
) -> Result<(ActionRunner, Vec<NamedTransport>)> {
    connect_over(&|_, _| Link::Network, settings, observations)
}

fn connect_over(
    links: Links,
    settings: &Settings,
    observations: watch::Receiver<Arc<Observation>>,
) -> Result<(ActionRunner, Vec<NamedTransport>)> {
    let (mut connections, mut writers, mut transports) = (Connections::default(), BTreeMap::new(), Vec::new());
    for cluster in &settings.clusters {
        for connection in cluster.connections() {
            let transport = Transport::new(connection.clone(), links(&cluster.name, connection.provider))
                .with_context(|| format!("cluster {}", cluster.name))?;
            connections.add(&cluster.name, Arc::clone(&transport));
            if !cluster.read_only {
                let writer = (!settings.only_plans).then(|| Writer::new(Arc::clone(&transport)));
                writers.insert((cluster.name.clone(), connection.provider), writer);
            }
            transports.push((cluster.name.clone(), transport));
        }
        let of = |provider| connections.of_cluster(&cluster.name, provider);
        if let Some((consul, nomad)) = of(Provider::Consul).zip(of(Provider::Nomad)) {
            consul.nomad.get_or_init(|| nomad);
        }
    }
    let variables =
        settings.clusters.iter().filter_map(|each| Some((each.name.clone(), each.shared_variable.clone()?)));
    let runner = ActionRunner {
        connections,
        writers: Arc::new(writers),
        audit: settings.state_directory.as_ref().map(|directory| Audit::new(directory, settings.user.clone())),
        snapshot_directory: settings.state_directory.clone().unwrap_or_default().join("snapshots"),
        observations,
        clock: feed::now,
        terminal: None,
        editor: settings.editor.clone(),
        edit_directory: settings.state_directory.clone().unwrap_or_default().join("edits"),
        journal: JournalKeeper::new(settings.state_directory.as_deref(), settings.user.clone(), variables.collect()),
    };
    Ok((runner, transports))
}

struct Outputs {
    publisher: watch::Sender<Arc<Observation>>,
    pending_queries: watch::Sender<PendingQueries>,
    listener: Option<mpsc::Sender<EngineEvent>>,
    recorder: Option<Recorder>,
    journal: watch::Receiver<Arc<Journal>>,
}

async fn drive(mut engine: Engine, mut inputs: mpsc::Receiver<Input>, mut outputs: Outputs) {
    // A recording's times must never go back.
    while !clock::is_set() {
        sleep(LULL).await;
    }
    let mut timer = StepTimer::new();
    loop {
        let mut has_news = false;
        while let Ok(input) = timeout_at(timer.next, inputs.recv()).await {
            let Some(mut input) = input else { return };
            if let Event::Mutes(mutes) = &mut input.event {
                let skew = Skew::default().updated(clock::now(), clock::wall_clock());
                for mute in mutes {
                    mute.until = mute.until + skew;
                }
            }
            if let Some(recorder) = &mut outputs.recorder {
                recorder.input(&input);
            }
            if input.event.may_be_a_fault() {
                timer.hurry();
            }
            let (is_routine, is_reply) = (engine.is_routine(&input.event), matches!(input.event, Event::Reply(..)));
            engine.apply(input);
            if !((is_routine || is_reply) && engine.is_loading(feed::now())) {
                has_news = true;
                timer.note_input(is_routine);
            }
            if timer.is_due(inputs.is_empty()) {
                break;
            }
        }
        let began = Instant::now();
        let now = feed::now();
        let events = engine.step(now);
        let took = began.elapsed();
        let observation = Observation { journal: Arc::clone(&outputs.journal.borrow()), ..engine.observation() };
        if let Some(recorder) = &mut outputs.recorder {
            recorder.step(&engine, &observation);
        }
        let synced = observation.synced;
        if *outputs.pending_queries.borrow() != *engine.pending_queries() {
            outputs.pending_queries.send_replace(engine.pending_queries().clone());
        }
        // While an observation is held, each table is copied as it grows.
        if has_news || !engine.is_loading(now) {
            outputs.publisher.send_replace(Arc::new(observation));
        }
        if let Some(listener) = &outputs.listener {
            for event in events {
                let _ = listener.send(event).await;
            }
        }
        timer.note_step(took, synced);
    }
}
