//! What nearly every resource is written with.

pub use crate::client::api::consul::Datacenter;
pub use crate::client::api::nomad::Region;
pub use crate::client::api::{Result, SiteApi};
pub use crate::client::resources::resource::{Codec, Resource};
pub use crate::cluster::*;
