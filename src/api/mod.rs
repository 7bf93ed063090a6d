//! Named Nomad and Consul endpoints, their wire types, and the transport under them.

pub mod acl;
mod body;
pub mod consul;
mod credentials;
mod diagnose;
pub mod nomad;
mod request;
mod route;
mod servers;
pub mod shell;
pub mod snapshot;
mod status;
mod tls;
mod token;
mod transport;
mod wire;
mod writer;
pub mod writes;

pub use transport::Transport;
pub use writer::Writer;

pub type Result<T> = std::result::Result<T, crate::model::Failure>;
