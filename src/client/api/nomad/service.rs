//! Nomad's own service registry. It has no list of all registrations, only of names.

use crate::client::api::nomad::prelude::*;
use crate::client::api::wire::{sorted, unique};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct WireRegistration {
    #[serde(rename = "ID")]
    id: Text,
    service_name: Text,
    namespace: Text,
    #[serde(rename = "NodeID")]
    node_id: Text,
    #[serde(rename = "AllocID", deserialize_with = "unique")]
    alloc_id: Text,
    address: Text,
    port: i64,
    tags: List<Redacted>,
    create_index: u64,
    modify_index: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Names {
    namespace: Text,
    services: List<WireRegistration>,
}

impl From<WireRegistration> for Registration {
    fn from(wire: WireRegistration) -> Self {
        Self {
            id: wire.id,
            service: Key::new(wire.namespace, wire.service_name),
            node: wire.node_id,
            allocation: wire.alloc_id.non_empty(),
            address: wire.address,
            port: port(wire.port),
            tags: sorted(wire.tags),
            create_index: wire.create_index,
            modify_index: wire.modify_index,
            ..Self::default()
        }
    }
}

impl Region {
    pub async fn service_names(&self) -> Result<Listing<Key>> {
        let Listing { index, rows } = self.list::<Names, Names>(self.get_all("services")).await?;
        let keys = rows.into_iter().flat_map(|Names { namespace, services }| {
            services.0.into_iter().map(move |service| Key::new(&namespace, service.service_name))
        });
        Ok(Listing { index, rows: keys.collect() })
    }

    /// The index at which any registration last changed, from a request for a service that does not exist.
    pub async fn services_index(&self) -> Result<u64> {
        Ok(self.service(&Key::new("default", "nomadscope-index-test")).await?.index)
    }

    /// Needs the real namespace: with `*` Nomad answers with an empty list.
    pub async fn service(&self, service: &Key) -> Result<Listing<Registration>> {
        self.list::<WireRegistration, _>(self.get_named("service", service)).await
    }
}
