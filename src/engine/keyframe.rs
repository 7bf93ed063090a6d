//! Turns a cluster's state back into inputs, so that a recording can begin in the middle of a session.

use crate::client::input::{Event, Input};
use crate::client::resources::Reply;
use crate::engine::prelude::*;

impl Cluster {
    /// It leaves out what `Site::history` holds, such as elections.
    pub fn as_inputs(&self, now: Time) -> Vec<Input> {
        // The state is on the console's clock already, so the skew comes only after it.
        let mut inputs = self.discoveries(now, |_| Skew::default());
        for site in self.sites.values() {
            inputs.extend(
                site.as_inputs(now)
                    .into_iter()
                    .map(|(at, update)| Input { at, event: Event::Site(site.id.clone(), update) }),
            );
            let replies = Reply::all_held(site).into_iter();
            inputs
                .extend(replies.map(|reply| Input { at: now, event: Event::Reply(site.id.clone(), Box::new(reply)) }));
        }
        inputs.extend(self.discoveries(now, |skew| skew));
        inputs
    }

    fn discoveries(&self, now: Time, skew: fn(Skew) -> Skew) -> Vec<Input> {
        let mut inputs = Vec::new();
        for (provider, entry) in self.entry_points.iter().filter(|(_, entry)| entry.answered) {
            let found = Discovery {
                sites: self.sites_of(*provider).map(|site| site.id.name.clone()).collect(),
                members: self.sites_of(*provider).flat_map(|site| site.raft.members.clone()).collect(),
                link: entry.link,
                credentials: entry.credentials.clone(),
                namespace: entry.namespace.clone(),
                skew: skew(entry.skew),
                no_consul: entry.no_consul,
            };
            let outcomes = std::iter::once(Ok(found)).chain(entry.failure.clone().map(Err));
            inputs.extend(outcomes.map(|outcome| Input {
                at: now,
                event: Event::Discovery { cluster: self.name.clone(), provider: *provider, outcome },
            }));
        }
        inputs
    }
}

impl Site {
    fn as_inputs(&self, now: Time) -> Vec<(Time, Update)> {
        let reason = self.coverage.polling_reason().cloned().zip(self.coverage.current_at(Source::Changes));
        let mut updates: Vec<_> =
            reason.map(|(failure, at)| (at, Update::Failed(Source::Changes, failure))).into_iter().collect();
        for source in std::iter::once(Source::Changes).chain(self.coverage.sources()) {
            updates.extend(self.coverage.current_at(source).zip(self.content_of(source)));
            let failure = self.coverage.of(source).and_then(|freshness| freshness.failing.clone());
            updates.extend(failure.map(|failure| (now, Update::Failed(source, failure))));
        }
        let mut rest = vec![Update::Keys(self.continuity.keys.clone()), Update::FailoverTtl(self.raft.failover_ttl())];
        match &self.visibility {
            Ok(()) => rest.push(Update::Visibility(Ok(()))),
            Err(Unreadable::Failed(failure)) => rest.push(Update::Visibility(Err(failure.clone()))),
            Err(_) => {}
        }
        updates.extend(rest.into_iter().map(|update| (now, update)));
        updates
    }

    fn content_of(&self, source: Source) -> Option<Update> {
        let (raft, workload, registry) = (&self.raft, &self.workload, &self.registry);
        Some(match source {
            Source::Changes => Update::Following(self.coverage.mode),
            Source::Leadership => {
                Update::Leadership(Leadership { leader: raft.leader.clone(), peers: raft.peers.clone() })
            }
            Source::Autopilot => Update::Autopilot(raft.health.clone()),
            Source::Servers => Update::ServerViews(raft.server_views.clone()),
            Source::Jobs => Update::Jobs(Listing::outranked(workload.jobs.iter())),
            Source::Services if self.id.provider == Provider::Nomad => {
                Update::ServiceNames(Listing { index: 0, rows: registry.services().cloned().collect() })
            }
            Source::Services => Update::Catalog(Catalog {
                nodes: self.catalog_nodes.values().cloned().collect(),
                registrations: Listing::outranked(registry.services().flat_map(|service| registry.instances(service)))
                    .rows,
            }),
            _ => return self.listed(source),
        })
    }
}
