//! Which mute covers each finding: its own, or that of its incident, its job or its node.

use crate::engine::prelude::*;

/// Empty if no mute is in force.
pub fn covering<'a>(
    mutes: &'a [Mute],
    incidents: &'a [Arc<Incident>],
    clusters: &[Cluster],
    now: Time,
) -> HashMap<&'a Text, &'a Mute> {
    let in_force: HashMap<&Text, &Mute> =
        mutes.iter().filter(|mute| now < mute.until).map(|mute| (&mute.finding, mute)).collect();
    let mut covered = HashMap::new();
    for incident in incidents.iter().filter(|_| !in_force.is_empty()) {
        let whole = incident.ids().find_map(|id| in_force.get(id));
        let all = || incident.findings.iter().map(|ranked| &ranked.finding);
        let of_findings: Vec<_> =
            all().filter_map(|finding| Some((&finding.signal, in_force.get(&finding.id)?))).collect();
        for finding in all() {
            let signal = &finding.signal;
            // Several rules see one fault of a job or a service, and none of them may bring it back.
            let is_same_fault = |other: &Signal| {
                let is_same_service = other.names.service.is_some() && other.names.service == signal.names.service;
                other.severity >= signal.severity
                    && signal.job().map_or(is_same_service, |job| other.job() == Some(job))
                    && (signal.subject.allocation_id().is_none()
                        || other.subject.allocation_id().is_none_or(|id| Some(id) == signal.subject.allocation_id()))
            };
            let of_object =
                || owners(clusters, finding).iter().find_map(|(site, object)| in_force.get(&mute_id(site, object)?));
            let of_sibling = || of_findings.iter().find(|(other, _)| is_same_fault(other)).map(|(_, mute)| *mute);
            let mute = in_force.get(&finding.id).or(whole).or_else(of_object).or_else(of_sibling);
            covered.extend(mute.map(|mute| (&finding.id, *mute)));
        }
    }
    covered
}

/// The job and the node that a finding is about, each in its region.
fn owners(clusters: &[Cluster], finding: &Finding) -> Vec<(SiteId, ObjectRef)> {
    let (signal, own) = (&finding.signal, &finding.site);
    let Some((cluster, site)) = clusters.iter().find_map(|cluster| Some((cluster, cluster.sites.get(own)?))) else {
        return Vec::new();
    };
    let allocation = signal.subject.allocation_id().and_then(|id| cluster.allocation(site, id));
    let region = allocation.map_or(own, |(region, _)| &region.id);
    let node = signal.node().or(allocation.map(|(_, allocation)| &allocation.node)).cloned().map(ObjectRef::Node);
    let mut all: Vec<_> =
        signal.job().map(ObjectRef::Job).into_iter().chain(node).map(|object| (region.clone(), object)).collect();
    if let ObjectRef::ConsulNode(name) = &signal.subject {
        all.extend(cluster.clients_of(site, name).map(|(region, client)| (region.id.clone(), ObjectRef::node(client))));
        all.push((own.clone(), signal.subject.clone()));
    }
    all
}
