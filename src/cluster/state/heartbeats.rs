//! What probes have shown of one node. The servers' own `StatusUpdatedAt` does not move with heartbeats.

use std::time::Duration;

use crate::cluster::{Heartbeat, Reach, Time, seconds};

/// A healthy client's age runs right up to its TTL, and the next beat takes a moment to arrive.
const SLACK: Duration = seconds(2);

#[derive(Clone, Copy, Debug, Default)]
pub struct Heartbeats {
    pub probe: Option<(Time, Reach)>,
    pub last_reached: Option<Time>,
    pub pathless_since: Option<Time>,
    /// With the time at which it was read.
    pub heartbeat: Option<(Time, Heartbeat)>,
}

impl Heartbeats {
    pub fn last_beat(&self) -> Option<Time> {
        self.heartbeat.map(|(read, heartbeat)| read - heartbeat.age)
    }

    pub fn is_overdue(&self) -> bool {
        self.heartbeat.is_some_and(|(_, heartbeat)| heartbeat.age > heartbeat.ttl.saturating_add(SLACK))
    }

    /// Since when the servers have had no path to it, or its heartbeat has been overdue.
    pub fn silent_since(&self) -> Option<Time> {
        let overdue = self.heartbeat.filter(|_| self.is_overdue()).map(|(read, beat)| read - beat.age + beat.ttl);
        let pathless = self.pathless_since.filter(|since| self.last_beat() < Some(*since));
        overdue.into_iter().chain(pathless).min()
    }

    pub fn probed(&mut self, reach: Reach, at: Time) {
        self.probe = Some((at, reach));
        if reach == Reach::Open {
            (self.last_reached, self.pathless_since) = (Some(at), None);
        } else {
            // A beat that came after the path was lost outweighs only the probes before it.
            self.pathless_since = self.pathless_since.filter(|since| self.last_beat() < Some(*since)).or(Some(at));
        }
    }
}
