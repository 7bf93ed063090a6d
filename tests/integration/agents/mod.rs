//! Tests on real Nomad and Consul agents.

mod access;
mod control_plane;
mod demo_shape;
mod regions;
mod services;
mod templates;
