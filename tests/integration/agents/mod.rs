//! Tests on real Nomad and Consul agents.

mod access;
mod actions;
mod agent_faults;
mod bridge;
mod capacity;
mod causes;
mod control_plane;
mod demo_shape;
mod docker;
mod faults;
mod health;
mod levers;
mod looking;
mod prometheus;
mod recordings;
mod regions;
mod registration_shapes;
mod repairs;
mod scheduling;
mod services;
mod snapshots;
mod stream;
mod template_shapes;
mod templates;
mod vault;
