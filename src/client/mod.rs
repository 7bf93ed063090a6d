//! Talks to Nomad and Consul, and keeps the state current.

pub mod api;
pub mod feed;
pub mod guard;
pub mod input;
pub mod lookup;
pub mod resources;
