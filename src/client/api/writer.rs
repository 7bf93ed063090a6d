//! The only code that sends a change. It sends each once: a write is never retried.

use sha2::{Digest, Sha256};

use super::shell::Shell;
use super::writes;
use crate::client::api::prelude::*;
use crate::client::guard::{Body, Operation, Permit, Write};
use crate::config::Address;
use crate::config::store::SharedItems;

/// A read-only cluster has none.
pub struct Writer(Arc<Transport>);

impl Writer {
    pub fn new(transport: Arc<Transport>) -> Self {
        Self(transport)
    }

    /// Returns the reply's JSON, or null if it has none.
    pub async fn send(&self, permit: Permit) -> Result<Value> {
        let (site, Operation::Write(write)) = permit.redeem() else { return Err(unsent("that is not a write")) };
        // Nomad answers a check-and-set that has lost with the variable's values, which no message may quote.
        let unquoted: &[u16] = if matches!(write.body, Body::Withheld(..)) { &[409] } else { &[] };
        let (route, request) = self.prepare(&site, write).await?;
        let mut reply = self.0.send_to(&route, &request, unquoted).await?;
        if !reply.status().is_success() {
            return Err(Failure::new(FailureKind::Rejected, "someone else wrote it first, so nothing was changed"));
        }
        let bytes = reply.bytes(1 << 24).await?;
        Ok(serde_json::from_slice(&bytes).unwrap_or_default())
    }

    /// The one write that has no plan: the journal, into the variable that the config names for it. `false` if
    /// someone else has written it since `index`.
    pub async fn share(&self, region: &SiteId, variable: &Key, index: u64, items: &SharedItems) -> Result<bool> {
        let path: Vec<&str> = std::iter::once("var").chain(variable.name.split('/')).collect();
        let body = json!({"Namespace": variable.namespace, "Path": variable.name, "Items": items.0});
        let mut write = writes::put(region, &path, Some(&variable.namespace), body);
        write.query.push(("cas", index.to_string().into()));
        let (route, request) = self.prepare(region, write).await?;
        Ok(self.0.send_to(&route, &request.needs("write on the shared variable"), &[409]).await?.status().is_success())
    }

    pub async fn open_shell(&self, permit: Permit) -> Result<Shell> {
        let (site, Operation::Write(write)) = permit.redeem() else { return Err(unsent("that is not a shell")) };
        let (route, request) = self.prepare(&site, write).await?;
        Shell::over(self.0.send_to(&route, &Request { upgrades: true, ..request }.needs("alloc-exec"), &[101]).await?)
            .await
    }

    async fn prepare(&self, site: &SiteId, write: Write) -> Result<(Arc<Route>, Request)> {
        // An empty or dotted segment would drop out of the URL, and make it mean something else.
        if write.path.iter().any(|segment| matches!(&**segment, "" | "." | "..")) {
            return Err(unsent(format!("{write} has an empty name in it")));
        }
        let body = match write.body {
            Body::None => Vec::new(),
            Body::Json(value) | Body::Withheld(value, _) => value.to_string().into_bytes(),
            Body::File(path, digest) => {
                let bytes =
                    tokio::fs::read(&path).await.map_err(|error| unsent(format!("{}: {error}", path.display())))?;
                Some(bytes)
                    .filter(|bytes| hex::encode(Sha256::digest(bytes)) == digest)
                    .ok_or_else(|| unsent(format!("{} changed", path.display())))?
            }
        };
        let request = Request {
            method: write.method.parse().map_err(|_| unsent(format!("{} is no method", write.method)))?,
            path: std::iter::once("v1".to_owned()).chain(write.path.iter().map(ToString::to_string)).collect(),
            query: write.query.iter().map(|(name, value)| (*name, value.to_string())).collect(),
            body: body.into(),
            ..Request::get("").within(write.time_limit)
        };
        let route = match &write.agent {
            Some(url) => {
                let (address, _) =
                    Address::parse(url, site.provider, false).map_err(|error| unsent(error.to_string()))?;
                let configured = self.0.configured.iter().find(|route| route.address.to_string() == **url).cloned();
                match (configured, site.provider) {
                    (Some(route), _) => route,
                    (None, Provider::Nomad) => self.0.route_to(address, &format!("server.{}.nomad", site.name))?,
                    (None, Provider::Consul) => self.0.consul_agent(address, &site.name)?,
                }
            }
            None => self.0.entry(),
        };
        Ok((route, request))
    }
}

fn unsent(why: impl Into<Text>) -> Failure {
    Failure::new(FailureKind::Setup, why)
}
