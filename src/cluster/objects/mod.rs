//! Nomad's and Consul's objects: only what a rule or a screen reads, and never a job's secrets.

mod agent;
mod allocation;
mod capacity;
mod changes;
mod constraint;
mod dependency;
mod job;
mod metrics;
mod node;
mod prediction;
mod raft;
mod registration;
mod schedule;
mod scheduling;
mod status;
mod task;
mod template;
mod template_wait;
mod usage;
mod volume;
mod what_if;

pub use self::{
    agent::*, allocation::*, capacity::*, changes::*, constraint::*, dependency::*, job::*, metrics::*, node::*,
    prediction::*, raft::*, registration::*, schedule::*, scheduling::*, status::*, task::*, template::*,
    template_wait::*, usage::*, volume::*, what_if::*,
};
