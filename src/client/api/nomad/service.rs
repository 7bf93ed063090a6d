//! Nomad's own service registry. It has no list of all registrations, only of names.

use std::sync::Arc;

use crate::client::api::nomad::prelude::*;
use crate::client::api::wire::{tags, unique};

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
    tags: List<Text>,
    create_index: u64,
    modify_index: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Names {
    namespace: Text,
    services: List<WireRegistration>,
}

impl WireRegistration {
    fn with_tags(self, tags: Arc<[Text]>) -> Registration {
        Registration {
            id: self.id,
            service: Key::new(self.namespace, self.service_name),
            node: self.node_id,
            allocation: self.alloc_id.non_empty(),
            address: self.address,
            port: port(self.port),
            tags,
            create_index: self.create_index,
            modify_index: self.modify_index,
            ..Registration::default()
        }
    }
}

impl From<WireRegistration> for Registration {
    fn from(wire: WireRegistration) -> Self {
        let tags = tags(&wire.tags.0);
        wire.with_tags(tags)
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
        // Nearly all instances have the same tags, which are then searched for secrets once.
        let (mut raw, mut masked) = (Vec::new(), Arc::default());
        let convert = |mut wire: WireRegistration| {
            if wire.tags.0 != raw {
                (masked, raw) = (tags(&wire.tags.0), std::mem::take(&mut wire.tags.0));
            }
            wire.with_tags(Arc::clone(&masked))
        };
        self.transport.send(&self.get_named("service", service)).await?.list(convert).await
    }
}
