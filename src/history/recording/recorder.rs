//! Writes the engine's inputs and steps on a thread of its own. Whatever the disk does, the engine never waits.

use std::sync::MutexGuard;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::Instant;

use super::conclusions::{ConclusionWriter, Shown};
use super::entry::Entry;
use super::{Destination, Recording, format};
use crate::client::input::Input;
use crate::engine::Engine;
use crate::history::prelude::*;

const FLUSH_EVERY: Duration = Duration::from_millis(900);
/// Between two keyframes. Within these, one is written once the inputs since the last take as long to play as that to load.
const KEYFRAME_SPACING: std::ops::Range<Duration> = seconds(30)..seconds(600);
/// A packed byte of inputs takes about this much longer to play than one of a keyframe.
const INPUT_COST: usize = 4;
const RETRY_AFTER: Duration = seconds(10);
/// Steps that may wait for a slow disk.
const QUEUED: usize = 600;
/// For the rewind. Held open, they outlive pruning, so there may not be many.
const FILES_HELD: usize = 7;

#[derive(Default)]
struct Status {
    files: Vec<Arc<File>>,
    problem: Option<Text>,
    /// The writer waits for a keyframe, which is seamless or not.
    wanted: Option<bool>,
}

/// What a recorder has written so far.
#[derive(Clone, Default)]
pub struct RecorderStatus(Arc<Mutex<Status>>);

impl RecorderStatus {
    fn lock(&self) -> MutexGuard<'_, Status> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn recording(&self) -> Recording {
        Recording::over(self.lock().files.clone())
    }

    /// Why nothing is being recorded now.
    pub fn problem(&self) -> Option<Text> {
        self.lock().problem.clone()
    }
}

/// What one step adds.
struct Batch {
    entries: Vec<Entry>,
    shown: Shown,
    keeps_quotes: bool,
}

impl Batch {
    fn is_keyframe(&self) -> bool {
        matches!(self.entries.first(), Some(Entry::Keyframe { .. }))
    }
}

pub struct Recorder {
    pending: Vec<Entry>,
    last_keyframe: Time,
    /// `None` only while it is dropped.
    writer: Option<(SyncSender<Batch>, JoinHandle<()>)>,
    pub status: RecorderStatus,
    /// Whether lines from logs and checks are recorded too.
    pub keeps_quotes: bool,
    /// A played session has no clock to fall behind, so it waits for the disk in place of leaving a gap.
    waits: bool,
}

impl Recorder {
    /// A named file that cannot be opened is an error. The shared directory is tried again and again.
    pub fn start(destination: Destination, now: Time) -> io::Result<Self> {
        let ((batches, queue), status) = (sync_channel(QUEUED), RecorderStatus::default());
        let waits = matches!(destination, Destination::Temporary);
        let named = matches!(destination, Destination::File(_)).then(|| destination.open(now)).transpose()?;
        status.lock().wanted = Some(false);
        let mut writer = Writer {
            destination,
            status: status.clone(),
            file: None,
            retry_at: None,
            until_keyframe: 0,
            conclusions: ConclusionWriter::default(),
        };
        if let Some(file) = named {
            writer.adopt(file);
        }
        let thread = std::thread::spawn(move || writer.run(&queue));
        Ok(Self {
            pending: Vec::new(),
            last_keyframe: now,
            writer: Some((batches, thread)),
            status,
            keeps_quotes: false,
            waits,
        })
    }

    pub fn input(&mut self, input: &Input) {
        self.pending.push(Entry::Input(input.clone()));
    }

    /// Call it after each step, with the engine's observation.
    pub fn step(&mut self, engine: &Engine, shown: &Observation) {
        let (mut entries, now) = (std::mem::take(&mut self.pending), shown.now);
        entries.push(Entry::Step(now));
        let age = now.since(self.last_keyframe);
        let wanted = self.status.lock().wanted.take().filter(|seamless| !seamless || age >= KEYFRAME_SPACING.start);
        if let Some(seamless) = wanted.or((age >= KEYFRAME_SPACING.end).then_some(true)) {
            self.last_keyframe = now;
            let mut setup = engine.setup();
            setup.past.prepare_to_record(self.keeps_quotes);
            if seamless {
                self.hand_over(entries, shown);
            }
            entries = vec![Entry::Keyframe { setup, seamless }, Entry::Step(now)];
        }
        self.hand_over(entries, shown);
    }

    fn hand_over(&self, entries: Vec<Entry>, shown: &Observation) {
        let Some((batches, _)) = &self.writer else { return };
        let batch = Batch { entries, shown: Shown::of(shown), keeps_quotes: self.keeps_quotes };
        if if self.waits { batches.send(batch).is_err() } else { batches.try_send(batch).is_err() } {
            self.status.lock().wanted = Some(false);
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        if let Some((batches, thread)) = self.writer.take() {
            drop(batches);
            let _ = thread.join();
        }
    }
}

struct Writer {
    destination: Destination,
    status: RecorderStatus,
    /// With the time at which it was begun.
    file: Option<(Arc<File>, Instant)>,
    retry_at: Option<Instant>,
    /// Bytes of inputs that may still follow the last keyframe.
    until_keyframe: usize,
    conclusions: ConclusionWriter,
}

impl Writer {
    fn run(mut self, queue: &Receiver<Batch>) {
        let (mut gathered, mut due) = (None::<Batch>, Instant::now() + FLUSH_EVERY);
        loop {
            let received = queue.recv_timeout(due.saturating_duration_since(Instant::now()));
            let has_ended = matches!(received, Err(RecvTimeoutError::Disconnected));
            match received {
                // A keyframe is a chunk of its own, so that it can begin a file, and be skipped unread.
                Ok(keyframe) if keyframe.is_keyframe() => {
                    gathered.take().into_iter().chain([keyframe]).for_each(|batch| self.flush(batch));
                }
                Ok(batch) => {
                    let mut entries = gathered.take().map(|earlier| earlier.entries).unwrap_or_default();
                    entries.extend(batch.entries);
                    gathered = Some(Batch { entries, ..batch });
                }
                Err(_) => {}
            }
            if has_ended || Instant::now() >= due || matches!(self.destination, Destination::Temporary) {
                gathered.take().into_iter().for_each(|batch| self.flush(batch));
                due = Instant::now() + FLUSH_EVERY;
            }
            if has_ended {
                return;
            }
        }
    }

    fn adopt(&mut self, file: File) {
        let (file, mut status) = (Arc::new(file), self.status.lock());
        if matches!(self.destination, Destination::File(_)) {
            status.files.clear();
        } else if status.files.len() >= FILES_HELD {
            status.files.remove(0);
        }
        status.files.push(Arc::clone(&file));
        self.file = Some((file, Instant::now()));
    }

    fn close(&mut self) {
        if let Some((file, _)) = self.file.take() {
            let _ = file.unlock();
        }
    }

    fn is_full(&self) -> bool {
        self.file.as_ref().is_some_and(|(file, begun)| {
            self.destination.is_full(file.metadata().map_or(0, |facts| facts.len()), begun.elapsed())
        })
    }

    fn flush(&mut self, batch: Batch) {
        let (opens, time) = (batch.is_keyframe(), batch.shown.observation.now);
        if let Some(at) = self.retry_at.filter(|_| !opens) {
            if at <= Instant::now() {
                (self.status.lock().wanted, self.retry_at) = (Some(false), Some(at + RETRY_AFTER));
            }
            return;
        }
        let Batch { mut entries, shown, keeps_quotes } = batch;
        let concluded = self.conclusions.changes(shown, opens, keeps_quotes).map(Entry::Concluded);
        // After the inputs that it is about, and before a keyframe's step, which then runs no rules.
        let before_last_step = entries.len().saturating_sub(1);
        entries.splice(before_last_step..before_last_step, concluded);
        let problem = self.write(entries, time, opens).err().map(|error| Text::from(error.to_string()));
        self.retry_at = problem.as_ref().map(|_| Instant::now() + RETRY_AFTER);
        let mut status = self.status.lock();
        if let Some(problem) = problem.as_ref().filter(|_| status.problem.is_none()) {
            tracing::warn!("not recording: {problem}");
        }
        if problem.is_none() && (self.is_full() || self.until_keyframe == 0) {
            status.wanted.get_or_insert(true);
        }
        status.problem = problem;
    }

    fn write(&mut self, entries: Vec<Entry>, time: Time, opens: bool) -> io::Result<()> {
        if self.file.is_none() || (opens && self.is_full()) {
            self.close();
            self.adopt(self.destination.open(time)?);
        }
        let Some((file, _)) = &self.file else { return Ok(()) };
        let (before, chunk) = (file.metadata()?.len(), format::encode(entries, time)?);
        self.until_keyframe =
            if opens { chunk.len() / INPUT_COST } else { self.until_keyframe.saturating_sub(chunk.len()) };
        // Half a chunk would only waste what little room there is.
        (&**file).write_all(&chunk).inspect_err(|_| drop(file.set_len(before)))
    }
}
