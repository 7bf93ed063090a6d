//! Tests on real Nomad and Consul agents.

mod access;
mod demo_shape;
mod regions;
mod services;
