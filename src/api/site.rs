//! The way to one site, whichever product it is of.

use std::sync::Arc;

use super::Transport;
use super::consul::Datacenter;
use super::nomad::Region;
use crate::model::Text;

#[derive(Clone)]
pub struct SiteApi {
    pub transport: Arc<Transport>,
    pub name: Text,
    /// Whether a region's reads go to its leader.
    pub consistent: bool,
}

impl From<&SiteApi> for Region {
    fn from(site: &SiteApi) -> Self {
        let region = Self::new(Arc::clone(&site.transport), site.name.clone());
        if site.consistent { region.consistent() } else { region }
    }
}

impl From<&SiteApi> for Datacenter {
    fn from(site: &SiteApi) -> Self {
        Self { transport: Arc::clone(&site.transport), name: site.name.clone() }
    }
}

impl From<&Region> for SiteApi {
    fn from(region: &Region) -> Self {
        Self { transport: Arc::clone(&region.transport), name: region.name.clone(), consistent: region.consistent }
    }
}

impl From<&Self> for SiteApi {
    fn from(site: &Self) -> Self {
        site.clone()
    }
}
