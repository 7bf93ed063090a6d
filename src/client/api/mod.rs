//! Named Nomad and Consul endpoints, their wire types, and the transport under them.

pub mod acl;
mod agent_log;
pub mod captured;
pub mod consul;
mod credentials;
pub mod hcl_secrets;
pub mod job_secrets;
pub mod known_secrets;
mod listeners;
pub mod log_frames;
mod metrics;
pub mod nomad;
mod past_log;
mod prelude;
pub mod secrets;
mod servers;
pub mod shell;
mod site;
pub mod snapshot;
mod status;
pub mod transport;
pub mod wire;
mod writer;
pub mod writes;

pub use site::SiteApi;
pub use transport::{Link, Transport};
pub use writer::Writer;

pub type Result<T, E = crate::cluster::Failure> = std::result::Result<T, E>;
