//! Runs a finding's own rule again on reads from the leader, before a repair and after it.

use crate::actions::prelude::*;
use crate::diagnosis::context::Context;
use crate::diagnosis::rule::Check;
use crate::diagnosis::rules;

impl ActionRunner {
    /// Whether the finding holds, for its own subject or for the allocation that replaced it. Not knowing is an error.
    pub(super) async fn holds(&self, finding: &Finding, successor: Option<&Text>) -> Result<bool> {
        let unknown =
            |why: &dyn std::fmt::Display| Refusal(format!("cannot tell whether {} holds: {why}", finding.rule));
        let rule = rules::named(&finding.rule).ok_or_else(|| unknown(&"no such rule"))?;
        let mut cluster =
            self.latest().site(&finding.site).ok_or_else(|| unknown(&"its region is not known"))?.0.clone();
        let (signal, subject) = (&finding.signal, &finding.signal.subject);
        let allocation = successor.or(subject.allocation_id());
        let service =
            subject.service_name().map(|name| Key::new(signal.names.namespace.clone().unwrap_or_default(), name));

        let mut queries: Vec<Query> = signal.job().map(Query::JobAllocations).into_iter().collect();
        queries.extend(allocation.cloned().map(Query::Allocation));
        queries.extend(service.clone().filter(|_| finding.site.provider == Provider::Nomad).map(Query::Service));
        if let ObjectRef::File(_, path) = subject {
            let siblings = signal.related.iter().filter_map(ObjectRef::allocation_id);
            queries.extend(allocation.into_iter().chain(siblings).map(|id| Query::File(id.clone(), path.clone())));
        }
        for region in regions_behind(&cluster, finding) {
            for query in &queries {
                let reply = query.clone().fetch(&(&self.region(&region)?).into()).await;
                if let Some(failure) = reply.failure() {
                    return Err(unknown(failure));
                }
                reply.apply(&mut cluster, &region, (self.clock)());
            }
        }
        for datacenter in datacenters_behind(&cluster, finding) {
            let read = self
                .connections
                .datacenter(&datacenter)?
                .consistent_catalog()
                .await
                .map_err(|failure| unknown(&failure))?;
            cluster.apply(&datacenter, Update::Catalog(read.catalog), (self.clock)());
        }

        let site = cluster.sites.get(&finding.site).ok_or_else(|| unknown(&"its region is not known"))?;
        let cx = Context { now: (self.clock)(), cluster: &cluster, site };
        site.require_current(rule.needs, cx.now).map_err(|why| unknown(&why))?;
        let scope = match rule.check {
            Check::Site(_) => Some(Scope::Site),
            Check::Job(_) => signal.job().map(Scope::Job),
            Check::Service(_) => service.map(Scope::Service),
        };
        let verdict = scope
            .and_then(|scope| rule.judge(&cx, &scope))
            .ok_or_else(|| unknown(&"its subject cannot be checked again"))?;
        let names = SubjectNames { allocation: allocation.cloned(), ..signal.names.clone() };
        let is_it = |other: &SubjectNames| match successor {
            Some(id) => other.involves(id),
            None => finding_id(rule.id, &site.id, other) == finding.id,
        };
        match verdict.unknowns.iter().find(|each| each.covers(&names)) {
            _ if verdict.signals.iter().any(|signal| is_it(&signal.names)) => Ok(true),
            Some(doubt) => Err(unknown(&doubt.reason)),
            None => Ok(false),
        }
    }
}

/// The regions that know of the finding's allocation, or would if it existed.
pub(super) fn regions_behind(cluster: &Cluster, finding: &Finding) -> Vec<SiteId> {
    let subject = &finding.signal.subject;
    let (Provider::Consul, Some(datacenter)) = (finding.site.provider, cluster.sites.get(&finding.site)) else {
        return vec![finding.site.clone()];
    };
    let ObjectRef::Registration(entry) = subject else { return Vec::new() };
    let Some((allocation, node)) = entry.allocation.as_ref().zip(entry.consul_node.as_ref()) else {
        return Vec::new();
    };
    let owners =
        cluster.sites_of(Provider::Nomad).filter(|region| region.workload.allocations.get(allocation).is_some());
    let mut regions: Vec<_> = owners
        .chain(cluster.clients_of(datacenter, node).map(|(region, _)| region))
        .map(|site| site.id.clone())
        .collect();
    regions.dedup();
    regions
}

fn datacenters_behind(cluster: &Cluster, finding: &Finding) -> Vec<SiteId> {
    let Some(site) = cluster.sites.get(&finding.site).filter(|site| site.id.provider == Provider::Nomad) else {
        return vec![finding.site.clone()];
    };
    let subject = &finding.signal.subject;
    let uses_consul = |allocation: &&std::sync::Arc<crate::cluster::Allocation>| {
        let group = site.workload.group_of(allocation);
        let mut declared = group.into_iter().flat_map(|group| &group.services);
        declared.any(|each| each.provider == Provider::Consul && Some(&each.name) == subject.service_name())
    };
    let allocation = subject.allocation_id().and_then(|id| site.workload.allocations.get(id)).filter(uses_consul);
    allocation
        .and_then(|allocation| cluster.datacenter_of(site, allocation))
        .map(|site| site.id.clone())
        .into_iter()
        .collect()
}
