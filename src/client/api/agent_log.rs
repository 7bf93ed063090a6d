//! Follows the log of an agent of either product, and groups its warnings and errors.

use std::collections::HashMap;
use std::sync::{MutexGuard, PoisonError};

use tokio::time::{sleep, sleep_until, timeout};

use super::SiteApi;
use super::listeners::Listener;
use super::log_frames::Tail;
use super::nomad::Region;
use crate::client::api::prelude::*;

/// The first answer waits this long for lines.
const FIRST_WAIT: Duration = seconds(3);
/// A log that nobody has asked for in this time is closed.
const UNASKED: Duration = seconds(25);
/// Past so many bytes in `BUDGET_TIME`, the log is closed for the rest of that time.
const BUDGET: usize = 256 << 10;
const BUDGET_TIME: Duration = seconds(20);
const REOPEN_AFTER: Duration = seconds(2);
const REMEMBERED: Duration = seconds(300);
const PATTERNS_KEPT: usize = 60;

pub fn leading(patterns: &LogPatterns) -> Vec<LogPattern> {
    let mut all = patterns.sorted();
    all.sort_by_key(|pattern| (pattern.is_about_others, !pattern.is_known));
    all.truncate(PATTERNS_KEPT);
    all
}

/// Takes the whole lines out of `bytes`. What is left of a secret in a line that was cut would not be recognised.
pub fn take_lines(bytes: &mut Vec<u8>) -> Vec<AgentLine> {
    let rest = bytes.split_off(memchr::memrchr(b'\n', bytes).map_or(0, |end| end + 1));
    let whole = std::mem::replace(bytes, rest);
    String::from_utf8_lossy(&whole).lines().filter_map(|line| Some(AgentLine::find(line)?.1)).collect()
}

impl SiteApi {
    /// It begins with the next line that is logged.
    pub async fn monitor(&self, agent: &AgentRef, level: &str) -> Result<Tail> {
        match self.transport.connection.provider {
            Provider::Nomad => Region::from(self).monitor(agent, level).await,
            Provider::Consul => Datacenter::from(self).monitor(agent, level).await.map(Tail::plain),
        }
    }

    /// Those of the last minutes, since it was first asked for. Times are by the entry point's clock.
    pub async fn warnings(&self, agent: &AgentRef) -> Result<AgentWarnings> {
        let key = (self.name.clone(), agent.clone());
        let known = self.listeners().get(&key).map(|listener| listener.opened);
        let opened = if let Some(opened) = known { opened } else { self.open(&key).await? };
        sleep_until(opened + FIRST_WAIT).await;
        let mut listeners = self.listeners();
        let listener = listeners.get_mut(&key).ok_or(Failure::new(FailureKind::Interrupted, "its log has ended"))?;
        let to = listener.closed.unwrap_or(self.now());
        listener.asked = Instant::now();
        listener.patterns.forget_before(to - REMEMBERED);
        Ok(AgentWarnings { patterns: leading(&listener.patterns), from: listener.from, to, wins: Vec::new() })
    }

    /// Masks the secrets of the jobs that the lines are about.
    pub(super) async fn mask_lines(&self, lines: &mut [AgentLine]) {
        let about = |line: &AgentLine| Some(Text::new(line.message.split_once("alloc_id=")?.1.split(' ').next()?));
        let secrets = Region::from(self).secrets_of_allocations(lines.iter().filter_map(about).collect()).await;
        for line in lines.iter_mut().filter(|line| about(line).is_some()) {
            line.message = secrets.masked(&line.message);
        }
    }

    pub(super) fn now(&self) -> Time {
        self.transport.cluster_time().unwrap_or_default()
    }

    fn listeners(&self) -> MutexGuard<'_, HashMap<(Text, AgentRef), Listener>> {
        self.transport.listeners.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn open(&self, key: &(Text, AgentRef)) -> Result<Instant> {
        let (opened, from) = (Instant::now(), self.now());
        let silent = |_| Failure::new(FailureKind::Interrupted, "the agent does not answer");
        let tail = timeout(FIRST_WAIT, self.monitor(&key.1, "warn")).await.map_err(silent)??;
        self.listeners().entry(key.clone()).or_insert_with(|| {
            tokio::spawn(self.clone().listen(key.clone(), tail));
            Listener { patterns: LogPatterns::default(), opened, from, closed: None, asked: opened }
        });
        Ok(opened)
    }

    async fn listen(self, key: (Text, AgentRef), tail: Tail) {
        let follow = async {
            let mut tail = Ok(tail);
            while let Ok(open) = tail {
                let rest_until = self.read_within_budget(&key, open).await;
                self.listeners().entry(key.clone()).and_modify(|listener| listener.closed = Some(self.now()));
                sleep_until(rest_until).await;
                tail = self.monitor(&key.1, "warn").await;
            }
        };
        let unasked = async {
            while self.listeners().get(&key).is_some_and(|listener| listener.asked.elapsed() < UNASKED) {
                sleep(UNASKED / 5).await;
            }
        };
        tokio::select! {
            () = follow => {}
            () = unasked => {}
        }
        self.listeners().remove(&key);
    }

    /// Returns when the log may be opened again.
    async fn read_within_budget(&self, key: &(Text, AgentRef), mut tail: Tail) -> Instant {
        let (mut bytes, mut spent, mut renewed) = (Vec::new(), 0, Instant::now() + BUDGET_TIME);
        self.listeners().entry(key.clone()).and_modify(|listener| listener.closed = None);
        while let Ok(more) = tail.next().await {
            if Instant::now() >= renewed {
                (spent, renewed) = (0, Instant::now() + BUDGET_TIME);
            }
            spent += more.len();
            bytes.extend(more);
            // The agent's own clock may be wrong, and its lines may have no zone.
            let (mut lines, at) = (take_lines(&mut bytes), self.now());
            self.mask_lines(&mut lines).await;
            if let Some(listener) = self.listeners().get_mut(key) {
                for line in lines {
                    listener.patterns.add(&AgentLine { at, ..line });
                }
            }
            if spent > BUDGET || bytes.len() > BUDGET {
                return renewed;
            }
        }
        Instant::now() + REOPEN_AFTER
    }
}
