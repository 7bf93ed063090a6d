//! A tap on each connection of a session, from which the capture is made.

use tokio::time::Instant;

use super::{Capture, CapturedApi, Origin, masking};
use crate::client::api::Link;
use crate::client::api::captured::Tap;
use crate::client::lookup::Connections;
use crate::config::Settings;
use crate::history::prelude::*;

pub struct Taps {
    pub began: Instant,
    quoting: Quoting,
    /// With the name of the cluster.
    all: Vec<(Text, Connection, Arc<Tap>)>,
}

/// Only `masked` gets at the answers.
pub struct Unmasked {
    capture: Capture,
    tokens: Vec<String>,
    quoting: Quoting,
}

impl Taps {
    pub fn new(settings: &Settings) -> Self {
        let (began, mut all) = (Instant::now(), Vec::new());
        for cluster in &settings.clusters {
            all.extend(
                cluster.connections().map(|each| (cluster.name.clone(), each.clone(), Tap::new(each.provider, began))),
            );
        }
        Self { began, quoting: settings.quoting, all }
    }

    pub fn link(&self, cluster: &Text, provider: Provider) -> Link {
        let own = self.all.iter().find(|(name, connection, _)| name == cluster && connection.provider == provider);
        own.map_or(Link::Network, |(.., tap)| Link::Tapped(Arc::clone(tap)))
    }

    pub fn bytes(&self) -> usize {
        self.all.iter().map(|(.., tap)| tap.bytes()).sum()
    }

    /// Call it while the session still runs, so that its streams count as open to the end.
    pub async fn finish(self, connections: &Connections, now: Time) -> Unmasked {
        let (length, mut tokens) = (self.began.elapsed(), Vec::new());
        let taken =
            |(cluster, connection, tap): (_, _, Arc<Tap>)| CapturedApi { cluster, connection, answers: tap.take() };
        let apis: Vec<CapturedApi> = self.all.into_iter().map(taken).collect();
        for transport in apis.iter().filter_map(|api| connections.of_cluster(&api.cluster, api.connection.provider)) {
            tokens.extend(transport.token_text().await);
        }
        Unmasked {
            capture: Capture { origin: Origin::Capture, began: now - length, length, apis },
            tokens,
            quoting: self.quoting,
        }
    }
}

impl Unmasked {
    pub fn masked(mut self) -> Capture {
        masking::mask(&mut self.capture, &self.tokens, self.quoting);
        self.capture
    }
}
