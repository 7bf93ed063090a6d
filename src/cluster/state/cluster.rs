//! One configured cluster: its federated regions, its Consul datacenters, and the joins across them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::skew::Shift;
use super::{Changed, Effects, Scope, Site, TimelineEntry, Topic};
use crate::cluster::{
    Allocation, Credential, Discovery, Failure, Node, Provider, Registration, SiteId, Skew, Text, Time, Update,
    host_of, mask_uuids, seconds,
};

/// What the entry point last said.
#[derive(Clone, Debug, Default)]
pub struct EntryPoint {
    pub answered: bool,
    pub failure: Option<Failure>,
    pub link: Duration,
    pub credentials: Vec<Credential>,
    /// The one namespace that is watched, if not all are.
    pub namespace: Option<Text>,
    /// How far the cluster's clock is ahead of the console's.
    pub skew: Skew,
    /// Jobs are to be judged without their services in Consul.
    pub no_consul: bool,
}

#[derive(Clone)]
pub struct Cluster {
    pub name: Text,
    /// One for each provider that has an address.
    pub entry_points: BTreeMap<Provider, EntryPoint>,
    /// A site that was once seen stays: a dead region drops out of Nomad's own list.
    pub sites: BTreeMap<SiteId, Site>,
    /// The user does not want logs and check output to be read.
    pub without_quotes: bool,
    /// Set where several clusters are watched, since a command to paste must then say which it is for.
    pub addresses: BTreeMap<Provider, Text>,
    /// Regions and the datacenters that they were seen to use. Many unrelated Consuls are called `dc1`.
    ties: BTreeSet<(Text, Text)>,
    /// What has changed since `take_changes`.
    changed: BTreeMap<SiteId, Changed>,
    links_changed: bool,
    /// While it is, no change is followed to what it is joined to, since all of it is about to be judged.
    pub is_loading: bool,
    tidied: Time,
}

impl Cluster {
    pub fn new(name: Text, providers: impl IntoIterator<Item = Provider>) -> Self {
        Self {
            name,
            entry_points: providers.into_iter().map(|provider| (provider, EntryPoint::default())).collect(),
            sites: BTreeMap::new(),
            without_quotes: false,
            addresses: BTreeMap::new(),
            ties: BTreeSet::new(),
            changed: BTreeMap::new(),
            links_changed: false,
            is_loading: false,
            tidied: Time::default(),
        }
    }

    pub fn sites_of(&self, provider: Provider) -> impl Iterator<Item = &Site> {
        self.sites.values().filter(move |site| site.id.provider == provider)
    }

    pub fn site(&self, provider: Provider, name: &Text) -> Option<&Site> {
        self.sites_of(provider).find(|site| site.id.name == *name)
    }

    /// The allocation behind an entry of `site`'s registry, and its region.
    pub fn owner<'a>(&'a self, site: &'a Site, entry: &Registration) -> Option<(&'a Site, &'a Arc<Allocation>)> {
        self.allocation(site, entry.allocation.as_ref()?)
    }

    /// In `site` if that is a region, and otherwise in any region.
    pub fn allocation<'a>(&'a self, site: &'a Site, id: &Text) -> Option<(&'a Site, &'a Arc<Allocation>)> {
        let find = |region: &'a Site| Some((region, region.workload.allocations.get(id)?));
        match site.id.provider {
            Provider::Nomad => find(site),
            Provider::Consul => self.sites_of(Provider::Nomad).find_map(find),
        }
    }

    /// An allocation's entries in its region's registry and in any Consul datacenter.
    pub fn registrations<'a>(
        &'a self,
        region: &'a Site,
        allocation: &'a Text,
    ) -> impl Iterator<Item = (&'a Site, &'a Arc<Registration>)> {
        let registries = std::iter::once(region).chain(self.sites_of(Provider::Consul));
        registries.flat_map(|site| site.registry.of_allocation(allocation).iter().map(move |entry| (site, entry)))
    }

    /// A UUID that is not the id of an object may be a token.
    pub fn mask_unknown_uuids(&self, quote: &str) -> Text {
        mask_uuids(quote, |id| {
            self.sites.values().map(|site| &site.workload).any(|workload| {
                workload.allocations.get(id).is_some()
                    || workload.nodes.get(id).is_some()
                    || workload.evaluations.get(id).is_some()
                    || workload.deployments.get(id).is_some()
            })
        })
    }

    /// The Nomad clients that register with a node of this datacenter.
    pub fn clients_of<'a>(
        &'a self,
        datacenter: &'a Site,
        consul_node: &'a Text,
    ) -> impl Iterator<Item = (&'a Site, &'a Arc<Node>)> {
        let nodes = self.sites_of(Provider::Nomad).flat_map(|site| site.workload.nodes.iter().map(move |n| (site, n)));
        nodes.filter(move |(_, node)| {
            node.consul().is_some_and(|link| link.node == *consul_node && link.datacenter == datacenter.id.name)
        })
    }

    /// The Consul datacenter that an allocation's node registers with, if it is one of ours.
    pub fn datacenter_of(&self, region: &Site, allocation: &Allocation) -> Option<&Site> {
        let link = region.workload.nodes.get(&allocation.node)?.consul();
        let mut tied = self.ties.iter().filter(|(name, _)| *name == region.id.name).map(|(_, datacenter)| datacenter);
        self.site(Provider::Consul, tied.find(|name| link.is_none_or(|link| link.datacenter == **name))?)
    }

    /// The regions whose clients register with this datacenter.
    pub fn regions_using<'a>(&'a self, datacenter: &'a Site) -> impl Iterator<Item = &'a Site> {
        let tied = self.ties.iter().filter(|(_, name)| *name == datacenter.id.name);
        tied.filter_map(|(region, _)| self.site(Provider::Nomad, region))
    }

    pub fn discover(&mut self, provider: Provider, outcome: Result<Discovery, Failure>) {
        let entry = self.entry_points.entry(provider).or_default();
        entry.answered = true;
        entry.failure = outcome.as_ref().err().cloned();
        let Ok(discovery) = outcome else { return };
        (entry.link, entry.credentials, entry.namespace) = (discovery.link, discovery.credentials, discovery.namespace);
        (entry.skew, entry.no_consul) = (discovery.skew, discovery.no_consul);
        for name in discovery.sites {
            let id = SiteId { cluster: self.name.clone(), provider, name };
            self.sites.entry(id.clone()).or_insert_with(|| Site::at(id, self.addresses.get(&provider)));
        }
        if !discovery.members.is_empty() {
            for site in self.sites.values_mut().filter(|site| site.id.provider == provider) {
                site.raft.members = discovery.members.iter().filter(|m| m.site == site.id.name).cloned().collect();
            }
        }
    }

    /// Returns the moments that belong on the timeline.
    pub fn apply(&mut self, id: &SiteId, update: Update, at: Time) -> Vec<TimelineEntry> {
        let (link, skew) =
            self.entry_points.get(&id.provider).map(|entry| (entry.link, entry.skew)).unwrap_or_default();
        let mut update =
            if let Update::Timing(took) = update { Update::Timing(took.saturating_sub(link)) } else { update };
        if !skew.is_zero() {
            update.shift(skew.reversed());
        }
        self.change_site(id, at, |site, effects| site.apply(update, at, effects))
    }

    pub fn ignores_consul(&self) -> bool {
        self.entry_points.get(&Provider::Nomad).is_some_and(|entry| entry.no_consul)
    }

    pub fn skew(&self, provider: Provider) -> Skew {
        self.entry_points.get(&provider).map(|entry| entry.skew).unwrap_or_default()
    }

    /// Notes what the change affects, in this site and in those that it is joined to.
    pub fn change_site(
        &mut self,
        id: &SiteId,
        at: Time,
        change: impl FnOnce(&mut Site, &mut Effects),
    ) -> Vec<TimelineEntry> {
        let mut effects = Effects::default();
        let site =
            self.sites.entry(id.clone()).or_insert_with(|| Site::at(id.clone(), self.addresses.get(&id.provider)));
        change(site, &mut effects);
        site.note_identities(std::mem::take(&mut effects.renamed), at);
        site.note_changes(at, &mut effects);
        self.links_changed |= effects.links;
        let changed = self.changed.entry(id.clone()).or_default();
        effects.scopes.into_iter().for_each(|scope| changed.add_scope(scope));
        changed.nodes |= effects.nodes || effects.timeline_entries.iter().any(|entry| entry.topic == Topic::Raft);
        effects.edited.iter().for_each(|(job, id)| changed.add_allocation(job, id));
        let joins = !self.is_loading && effects.allocations.len() + effects.registrants.len() > 0;
        for site in
            self.sites.values().filter(|_| joins).filter(|site| site.id == *id || site.id.provider != id.provider)
        {
            let entries = effects.allocations.iter().flat_map(|allocation| site.registry.of_allocation(allocation));
            let owners = effects.registrants.iter().filter_map(|allocation| site.workload.allocations.get(allocation));
            let changed = self.changed.entry(site.id.clone()).or_default();
            entries.for_each(|entry| changed.add_scope(Scope::Service(entry.service.clone())));
            owners.for_each(|allocation| changed.add_allocation(&allocation.job, &allocation.id));
        }
        effects.timeline_entries
    }

    /// The scopes that changed, and whether everything that joins Nomad to Consul must be judged again.
    pub fn take_changes(&mut self, now: Time) -> (BTreeMap<SiteId, Changed>, bool) {
        if now.since(self.tidied) > seconds(60) {
            self.tidied = now;
            self.sites.values_mut().for_each(|site| site.forget_old_reads(now));
        }
        let relink = std::mem::take(&mut self.links_changed) && self.entry_points.len() > 1;
        if relink {
            self.find_ties();
        }
        (std::mem::take(&mut self.changed), relink)
    }

    pub fn sample(&mut self, now: Time) {
        self.sites.values_mut().for_each(|site| site.sample(now));
    }

    pub fn focus_on(&mut self, nodes: &[(SiteId, Text)]) {
        for site in self.sites.values_mut() {
            site.focus = nodes.iter().filter(|(own, _)| *own == site.id).map(|(_, node)| node.clone()).collect();
            self.changed.entry(site.id.clone()).or_default().add_scope(Scope::Site);
        }
    }

    fn find_ties(&mut self) {
        let mut found = Vec::new();
        for region in self.sites_of(Provider::Nomad) {
            for datacenter in self.sites_of(Provider::Consul) {
                if is_tied(region, datacenter) {
                    found.push((region.id.name.clone(), datacenter.id.name.clone()));
                }
            }
        }
        self.ties.extend(found);
    }
}

/// A client's Consul agent is in the catalog, or one of the region's servers has advertised itself there.
fn is_tied(region: &Site, datacenter: &Site) -> bool {
    let mut links = region.workload.nodes.iter().filter_map(|node| node.consul());
    let registry = &datacenter.registry;
    let mut agents = registry.services().flat_map(|key| registry.instances(key)).filter(|each| each.is_nomad_agent());
    links.any(|link| link.datacenter == datacenter.id.name && datacenter.catalog_nodes.contains_key(&link.node))
        || agents.any(|agent| region.raft.peers.iter().any(|peer| agent.address == host_of(peer)))
}

pub fn find_site<'a>(clusters: &'a [Cluster], site: &SiteId) -> Option<&'a Site> {
    clusters.iter().find(|cluster| cluster.name == site.cluster)?.sites.get(site)
}
