//! The secrets of the jobs whose task events have needed masking, so that a storm of one event costs one read a job.

use std::collections::{HashMap, HashSet};

use super::job_secrets::JobSecrets;
use crate::client::api::prelude::*;

const KEPT_FOR: Duration = seconds(600);
/// An allocation's job is not read again sooner than this.
const FRESH_FOR: Duration = seconds(5);
/// Reads are earned back at one in this time, and `MOST_AT_ONCE` may be spent together.
const READ_EVERY: Duration = Duration::from_millis(50);
const MOST_AT_ONCE: u32 = 2000;
const PAUSE_AFTER_FAILURE: Duration = seconds(5);

/// Sentences of Nomad's that have no room for a job's values.
static FIXED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(concat!(
        r#"^(?:Exit Code: -?\d+(?:, Signal: \d+)?(?:, Exit Message: "(?:Docker container exited with non-zero exit code: \d+|OOM Killed)")?"#,
        r"|Sent interrupt(?:\. Waiting \S+ before force killing)?|Task successfully killed|Building Task Directory",
        r"|Template with change_mode restart re-rendered|User requested [\w ]+|Downloading image)$"
    ))
    .ok()
});
/// What differs between two allocations that say the same.
static VARYING: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(&format!(r"{UUID}|\d+(?:\.\d+){{3}}:\d+")).ok());

pub fn may_hold_secrets(event: &TaskEvent) -> bool {
    use TaskEventType::{
        AllocUnhealthy, DownloadingArtifacts, NotRestarting, Received, Restarting, Started, WaitingForShutdownDelay,
    };
    !matches!(
        event.kind,
        Received
            | Started
            | Restarting
            | NotRestarting
            | DownloadingArtifacts
            | AllocUnhealthy
            | WaitingForShutdownDelay
    ) && event.message != event.kind.as_ref()
        && !FIXED.as_ref().is_some_and(|pattern| pattern.is_match(&event.message))
}

fn messages(allocation: &Allocation) -> impl Iterator<Item = String> {
    let events = allocation.tasks().iter().flat_map(|task| &task.events).filter(|event| may_hold_secrets(event));
    events.map(|event| {
        VARYING
            .as_ref()
            .map_or(event.message.to_string(), |pattern| pattern.replace_all(&event.message, "").into_owned())
    })
}

struct OfJob {
    /// Of every version that was read.
    secrets: JobSecrets,
    /// Another message may be from another version, or quote a variable that has changed.
    covered: HashSet<String>,
    first_read: Instant,
    last_read: (Text, Instant),
}

#[derive(Default)]
pub struct KnownSecrets {
    /// By region and job.
    jobs: HashMap<(Text, Key), OfJob>,
    /// When all reads will have been earned back.
    rested_at: Option<Instant>,
    paused_until: Option<Instant>,
}

impl KnownSecrets {
    fn of_job(&self, region: &Text, allocation: &Allocation) -> Option<&OfJob> {
        self.jobs.get(&(region.clone(), allocation.job.clone()))
    }

    /// `None` unless they are known to cover what the allocation says.
    pub fn covering(&self, region: &Text, allocation: &Allocation) -> Option<&JobSecrets> {
        let covers = |known: &&OfJob| {
            (known.last_read.0 == allocation.id && known.last_read.1.elapsed() < FRESH_FOR)
                || messages(allocation).all(|message| known.covered.contains(&message))
        };
        self.of_job(region, allocation).filter(covers).map(|known| &known.secrets)
    }

    pub fn may_read(&mut self) -> bool {
        let now = Instant::now();
        let rested_at = self.rested_at.map_or(now, |at| at.max(now));
        let is_allowed =
            rested_at < now + READ_EVERY * MOST_AT_ONCE && self.paused_until.is_none_or(|until| until <= now);
        if is_allowed {
            self.rested_at = Some(rested_at + READ_EVERY);
        }
        is_allowed
    }

    pub fn pause(&mut self) {
        self.paused_until = Some(Instant::now() + PAUSE_AFTER_FAILURE);
    }

    pub fn learn(&mut self, region: &Text, allocation: &Allocation, secrets: &JobSecrets) {
        let (now, last_read) = (Instant::now(), (allocation.id.clone(), Instant::now()));
        self.jobs.retain(|_, known| known.first_read.elapsed() < KEPT_FOR);
        let first = || OfJob {
            secrets: JobSecrets::default(),
            covered: HashSet::new(),
            first_read: now,
            last_read: last_read.clone(),
        };
        let known = self.jobs.entry((region.clone(), allocation.job.clone())).or_insert_with(first);
        known.secrets.extend(secrets);
        known.covered.extend(messages(allocation));
        known.last_read = last_read;
    }
}
