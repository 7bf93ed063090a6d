//! Turns a cluster's state back into inputs, so that a recording can begin in the middle of a session.

use std::sync::Arc;

use super::{Cluster, Site};
use crate::model::{
    Catalog, Discovery, Endpoints, Event, Input, Leadership, Listing, Provider, Query, Reply, Skew, Source, Spec, Time,
    Update,
};
use crate::state::Unreadable;

/// At index 0, so that whatever comes next outranks it.
fn listing<'a, T: Clone + 'a>(rows: impl IntoIterator<Item = &'a Arc<T>>) -> Listing<T> {
    Listing { index: 0, rows: rows.into_iter().map(|row| T::clone(row)).collect() }
}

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
            updates.extend(self.coverage.current_at(source).map(|at| (at, self.content_of(source))));
            let failure = self.coverage.of(source).and_then(|freshness| freshness.failing.clone());
            updates.extend(failure.map(|failure| (now, Update::Failed(source, failure))));
        }
        let mut rest = vec![Update::Keys(self.continuity.keys.clone()), Update::FailoverTtl(self.raft.failover_ttl())];
        match &self.visibility {
            Ok(()) => rest.push(Update::Visibility(Ok(()))),
            Err(Unreadable::Failed(failure)) => rest.push(Update::Visibility(Err(failure.clone()))),
            Err(_) => {}
        }
        rest.extend(
            self.single_reads().into_iter().map(|(query, answer)| Update::Replied(query, Ok(Box::new(answer)))),
        );
        updates.extend(rest.into_iter().map(|update| (now, update)));
        updates
    }

    fn content_of(&self, source: Source) -> Update {
        let (raft, workload, registry) = (&self.raft, &self.workload, &self.registry);
        match source {
            Source::Changes => Update::Following(self.coverage.mode),
            Source::Leadership => {
                Update::Leadership(Leadership { leader: raft.leader.clone(), peers: raft.peers.clone() })
            }
            Source::Autopilot => Update::Autopilot(raft.health.clone()),
            Source::Servers => Update::ServerViews(raft.server_views.clone()),
            Source::Nodes => Update::Nodes(listing(workload.nodes.iter())),
            Source::Jobs => Update::Jobs(listing(workload.jobs.iter())),
            Source::Allocations => Update::Allocations(listing(workload.allocations.iter())),
            Source::Evaluations => Update::Evaluations(listing(workload.evaluations.iter())),
            Source::Deployments => Update::Deployments(listing(workload.deployments.iter())),
            Source::Services if self.id.provider == Provider::Nomad => {
                Update::ServiceNames(Listing { index: 0, rows: registry.services().cloned().collect() })
            }
            Source::Services => Update::Catalog(Catalog {
                nodes: self.catalog_nodes.values().cloned().collect(),
                registrations: listing(registry.services().flat_map(|service| registry.instances(service))).rows,
            }),
        }
    }

    fn single_reads(&self) -> Vec<(Query, Reply)> {
        let (workload, mut reads) = (&self.workload, Vec::new());
        for service in self.registry.services().filter(|_| self.id.provider == Provider::Nomad) {
            let pool = self.registry.pool(service).filter(|pool| !pool.unread);
            reads.extend(pool.map(|pool| {
                (Query::Service(service.clone()), Reply::Service(service.clone(), listing(&pool.instances)))
            }));
        }
        for job in workload.job_keys() {
            let current = workload.current_spec(job);
            reads.extend(current.map(|spec| (Query::Job(job.clone()), Reply::Job(job.clone(), listing([spec])))));
            for allocation in workload.of_job(job).filter(|each| !each.is_terminal()) {
                let older = workload
                    .spec_of(allocation)
                    .filter(|spec| current.is_none_or(|current| current.version != spec.version));
                let answer = |spec: &Arc<Spec>| {
                    Reply::Allocation(allocation.id.clone(), listing([allocation]), Some(Box::new(Spec::clone(spec))))
                };
                reads.extend(older.map(|spec| (Query::Allocation(allocation.id.clone()), answer(spec))));
            }
        }
        for ((id, path), (_, endpoints)) in &self.files {
            reads.push((
                Query::File(id.clone(), path.clone()),
                Reply::File(id.clone(), path.clone(), Endpoints::clone(endpoints)),
            ));
        }
        for (id, heartbeats) in &self.heartbeats {
            reads
                .extend(heartbeats.probe.map(|(_, reach)| (Query::Probe(id.clone()), Reply::Probe(id.clone(), reach))));
        }
        for (id, (_, results)) in &self.checks {
            reads.push((Query::Checks(id.clone()), Reply::Checks(id.clone(), results.to_vec())));
        }
        reads.extend(self.broker_paused.map(|paused| (Query::Broker, Reply::Broker { paused })));
        reads
    }
}
