//! Named Nomad and Consul endpoints, their wire types, and the transport under them.

mod body;
pub mod consul;
mod diagnose;
pub mod nomad;
mod request;
mod route;
mod servers;
mod status;
mod token;
mod transport;
mod wire;

pub use transport::Transport;

pub type Result<T> = std::result::Result<T, crate::model::Failure>;
