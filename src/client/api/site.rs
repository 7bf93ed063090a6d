//! The way to one site, whichever product it is of.

use super::nomad::{CLIENT_TIMEOUT, Region};
use super::transport::tls::of_certificate;
use crate::client::api::prelude::*;

#[derive(Clone)]
pub struct SiteApi {
    pub transport: Arc<Transport>,
    pub name: Text,
    /// Whether a region's reads go to its leader.
    pub consistent: bool,
}

impl SiteApi {
    /// The way to an agent's own address, and the request as it may be sent there.
    pub async fn at_agent(&self, agent: &AgentRef, request: Request) -> Result<(Arc<Route>, Request)> {
        match agent {
            AgentRef::Server { address, .. } => Ok((self.transport.server(&self.name, address).await?.0, request)),
            AgentRef::ConsulNode { name, address } => Datacenter::from(self).own_agent(name, address, request).await,
            AgentRef::NomadClient { node, http_address } => {
                let region = Region::from(self);
                // Another machine may have its address by now.
                region.heartbeat(node, http_address).await?;
                Ok((region.client_route(http_address)?, request))
            }
        }
    }

    /// No credential goes with the request, so any agent may be asked.
    pub async fn certificate(&self, agent: &AgentRef) -> Result<Option<Credential>> {
        let request = Request::get("status/peers").stale().anonymous().within(CLIENT_TIMEOUT);
        let route = match agent {
            AgentRef::NomadClient { http_address, .. } => Region::from(self).route_to_client(http_address)?,
            _ => self.at_agent(agent, request.clone()).await?.0,
        };
        let reply = self.transport.send_to(&route, &request, &[403, 500]).await?;
        Ok(reply.certificate().and_then(|der| of_certificate("", der)))
    }
}

impl From<&Datacenter> for SiteApi {
    fn from(datacenter: &Datacenter) -> Self {
        Self { transport: Arc::clone(&datacenter.transport), name: datacenter.name.clone(), consistent: false }
    }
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
