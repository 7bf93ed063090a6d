//! A site's last five minutes, in ten slots.

use std::collections::VecDeque;
use std::time::Duration;

use crate::cluster::{Time, seconds};

pub const SLOTS: usize = 10;
pub const SLOT: Duration = seconds(30);

/// The worst that was seen in a slot, so that a short dip does not vanish.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    pub leaderless: bool,
    pub elected: bool,
    /// `None` if it could not be seen at some moment.
    pub ready_nodes: Option<usize>,
    pub running: Option<usize>,
}

#[derive(Clone, Default)]
pub struct Trend(VecDeque<(Time, Sample)>);

impl Trend {
    pub(super) fn record(&mut self, sample: Sample, now: Time) {
        match self.0.back_mut().filter(|(start, _)| now.since(*start) < SLOT) {
            Some((_, slot)) => {
                slot.leaderless |= sample.leaderless;
                slot.elected |= sample.elected;
                (slot.ready_nodes, slot.running) =
                    (slot.ready_nodes.min(sample.ready_nodes), slot.running.min(sample.running));
            }
            None => self.0.push_back((now, sample)),
        }
        self.0.retain(|(start, _)| now.since(*start).as_secs() < SLOT.as_secs() * SLOTS as u64);
    }

    /// Oldest first. There are fewer than `SLOTS` just after a start or a sleep.
    pub fn samples(&self) -> impl Iterator<Item = Sample> + Clone {
        self.0.iter().map(|(_, sample)| *sample)
    }
}
