//! A group's `update`, `migrate` and `reschedule` blocks.

use crate::client::api::nomad::prelude::*;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Update {
    min_healthy_time: i64,
    healthy_deadline: i64,
    max_parallel: u64,
    canary: u64,
    auto_promote: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Migrate {
    max_parallel: u64,
    min_healthy_time: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Reschedule {
    attempts: i64,
    unlimited: bool,
}

pub fn nanos(count: i64) -> Duration {
    Duration::from_nanos(count.try_into().unwrap_or(0))
}

impl Update {
    pub fn policy(&self, of_job: &Self) -> UpdatePolicy {
        let own = UpdatePolicy {
            max_parallel: self.max_parallel,
            canaries: self.canary,
            auto_promote: self.auto_promote,
            job_max_parallel: of_job.max_parallel,
            ..UpdatePolicy::default()
        };
        match self.healthy_deadline {
            ..=0 => own,
            deadline => UpdatePolicy {
                min_healthy_time: nanos(self.min_healthy_time),
                healthy_deadline: nanos(deadline),
                ..own
            },
        }
    }
}

impl From<&Migrate> for MigratePolicy {
    fn from(wire: &Migrate) -> Self {
        Self { max_parallel: wire.max_parallel, min_healthy_time: nanos(wire.min_healthy_time) }
    }
}

impl Reschedule {
    pub fn allows_none(&self) -> bool {
        self.attempts <= 0 && !self.unlimited
    }
}
