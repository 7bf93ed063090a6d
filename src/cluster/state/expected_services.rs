//! Pairs the services that an allocation declares with the registrations that it has.

use std::sync::Arc;

use super::{Cluster, Site};
use crate::cluster::{
    Allocation, CheckResult, DeclaredService, Group, Key, Provider, Query, Registration, SIDECAR, Source, TaskState,
    Text, Time, Unreadable, matches, workload_service_id,
};

pub struct Expectation<'a> {
    pub declared: &'a DeclaredService,
    pub found: Option<(&'a Site, &'a Arc<Registration>)>,
    /// The port label as the client expanded it.
    pub port_label: &'a str,
}

/// One allocation's declared services, each with its registration if it has one.
pub struct ExpectedServices<'a> {
    pub allocation: &'a Allocation,
    pub group: &'a Group,
    pub expectations: Vec<Expectation<'a>>,
}

impl<'a> ExpectedServices<'a> {
    /// `None` while the job version that the allocation runs is unknown.
    pub fn of(cluster: &'a Cluster, region: &'a Site, allocation: &'a Allocation) -> Option<Self> {
        let group = region.workload.spec_of(allocation)?.group(&allocation.group)?;
        let unmatched =
            |declared: &'a DeclaredService| Expectation { declared, found: None, port_label: &declared.port_label };
        let mut expectations: Vec<_> = group.services.iter().map(unmatched).collect();
        let mut entries: Vec<_> = cluster.registrations(region, &allocation.id).collect();
        // Exact names go first, so that a wildcard cannot take another service's entry.
        for exact in [true, false] {
            for expectation in expectations.iter_mut().filter(|each| each.found.is_none()) {
                let declared = expectation.declared;
                let found = entries.iter().enumerate().find_map(|(position, (site, entry))| {
                    let label =
                        label_in(entry, declared, &group.name).filter(|_| site.id.provider == declared.provider)?;
                    let fits = if exact {
                        entry.service.name == declared.name && declared.port_label == label
                    } else {
                        matches(&declared.pattern, &entry.service.name) && matches(&declared.port_label, label)
                    };
                    fits.then_some((position, label))
                });
                if let Some((position, label)) = found {
                    expectation.found = Some(entries.swap_remove(position));
                    expectation.port_label = label;
                }
            }
        }
        Some(Self { allocation, group, expectations })
    }

    pub fn of_entry(&self, entry: &Registration) -> Option<&Expectation<'a>> {
        self.expectations.iter().find(|each| each.found.is_some_and(|(_, found)| found.is_same_entry(entry)))
    }

    /// Nomad names a check's service, but several registrations of one allocation may share that name.
    pub fn is_check_of(&self, entry: &Registration, result: &CheckResult) -> bool {
        let declares = |each: &&Expectation| {
            let DeclaredService { has_checks, check_names, .. } = each.declared;
            each.found.is_some_and(|(_, found)| found.service.name == result.service)
                && *has_checks
                && (check_names.is_empty() || check_names.iter().any(|name| matches(name, &result.name)))
        };
        let is_of_task = |each: &Expectation| each.declared.task.as_deref().unwrap_or_default() == &*result.task;
        let mut candidates = self.expectations.iter().filter(declares);
        match self.of_entry(entry).filter(|_| candidates.clone().next().is_some()) {
            Some(own) => declares(&own) && (is_of_task(own) || !candidates.any(is_of_task)),
            None => entry.service.name == result.service,
        }
    }

    /// Whether the service should be registered at this moment.
    pub fn is_due(&self, declared: &DeclaredService) -> bool {
        let tasks = self.allocation.tasks();
        self.allocation.is_live()
            && match &declared.task {
                Some(name) => self.allocation.task(name).is_some_and(TaskState::is_serving),
                // Nomad deregisters a group's services before its poststop tasks run.
                None => tasks.iter().any(|task| task.is_serving() && self.group.is_main_task(&task.name)),
            }
    }

    /// The same declaration twice makes one registration.
    pub fn is_registered(&self, declared: &DeclaredService) -> bool {
        self.expectations.iter().any(|other| other.found.is_some() && other.declared == declared)
    }

    /// A sidecar whose own service is not registered either.
    pub fn lacks_parent(&self, declared: &DeclaredService) -> bool {
        let parent = declared.name.strip_suffix(SIDECAR).filter(|_| declared.is_sidecar);
        self.expectations.iter().any(|other| {
            parent == Some(&other.declared.name)
                && other.declared.port_label == declared.port_label
                && other.found.is_none()
        })
    }

    pub fn expected_id(&self, declared: &DeclaredService) -> Text {
        let owner = declared.task.as_ref().map_or_else(|| format!("group-{}", self.group.name), Text::to_string);
        match declared.name.strip_suffix(SIDECAR).filter(|_| declared.is_sidecar) {
            Some(name) => {
                workload_service_id(&self.allocation.id, &owner, name, &format!("{}{SIDECAR}", declared.port_label))
            }
            None => workload_service_id(&self.allocation.id, &owner, &declared.name, &declared.port_label),
        }
    }
}

/// Why a registry cannot speak for a declared service.
pub enum UnknownReason {
    /// It is in a Consul that this console does not watch, so waiting does not help.
    NotWatched(&'static str),
    /// This read of the allocation's region is missing.
    Unread(Query),
    Consul(Unreadable),
}

impl UnknownReason {
    pub fn reason(&self, region: &Site) -> String {
        match self {
            Self::NotWatched(reason) => (*reason).to_owned(),
            Self::Unread(query) => region.why_unread(query).to_string(),
            Self::Consul(why) => format!("services in Consul: {why}"),
        }
    }
}

impl Cluster {
    /// The site in which the service should be listed, if absence there proves something.
    pub fn registry_for<'a>(
        &'a self,
        region: &'a Site,
        allocation: &Allocation,
        declared: &DeclaredService,
        now: Time,
    ) -> Result<&'a Site, UnknownReason> {
        if declared.provider == Provider::Nomad {
            let unread = region.registry.unread_like(&allocation.job.namespace, &declared.pattern);
            return unread.map_or(Ok(region), |service| Err(UnknownReason::Unread(Query::Service(service.clone()))));
        }
        if self.ignores_consul() {
            return Err(UnknownReason::NotWatched("services in Consul: left out by --no-consul"));
        }
        if !self.entry_points.contains_key(&Provider::Consul) {
            return Err(UnknownReason::NotWatched(
                "services in Consul: no Consul address is given; set CONSUL_HTTP_ADDR, or pass --no-consul if that is meant",
            ));
        }
        let is_elsewhere = self
            .entry_points
            .get(&Provider::Consul)
            .and_then(|entry| entry.namespace.as_ref())
            .is_some_and(|name| *name != "default");
        if declared.in_other_consul || is_elsewhere {
            return Err(UnknownReason::NotWatched("services in another Consul namespace, partition or cluster"));
        }
        if region.workload.nodes.get(&allocation.node).is_none_or(|node| node.detail.is_none()) {
            return Err(UnknownReason::Unread(Query::Node(allocation.node.clone())));
        }
        let untied = UnknownReason::NotWatched(
            "services in Consul: no datacenter that we can read is known to serve this region; check that \
             CONSUL_HTTP_ADDR is the nodes' Consul, and that their Consul agents have an agent token",
        );
        let datacenter = self.datacenter_of(region, allocation).ok_or(untied)?;
        let seen = datacenter.require_current(&[Source::Services], now).and_then(|()| datacenter.visibility.clone());
        seen.map_err(UnknownReason::Consul)?;
        let node = region.workload.nodes.get(&allocation.node);
        let partition = node.and_then(|node| node.detail.as_ref()?.attributes.get("consul.partition"));
        let is_stranger = |name: &Text| {
            !datacenter.catalog_nodes.contains_key(name)
                && !datacenter.gossiping.is_empty()
                && !datacenter.gossiping.contains(name)
        };
        if partition.is_some_and(|name| *name != "default")
            || node.and_then(|node| node.consul()).is_some_and(|link| is_stranger(&link.node))
        {
            return Err(UnknownReason::NotWatched(
                "services in Consul: a node's agent is neither in the catalog nor in gossip; it has not joined, or is in \
                 another partition or another Consul with the same datacenter name",
            ));
        }
        Ok(datacenter)
    }

    /// The site and service under which a declared service belongs, if we watch that site.
    pub fn home_of<'a>(
        &'a self,
        region: &'a Site,
        allocation: &Allocation,
        declared: &DeclaredService,
    ) -> Option<(&'a Site, Key)> {
        match declared.provider {
            Provider::Nomad => Some((region, Key::new(&allocation.job.namespace, &declared.name))),
            Provider::Consul if declared.in_other_consul => None,
            Provider::Consul => Some((self.datacenter_of(region, allocation)?, Key::new("", &declared.name))),
        }
    }

    /// Calls `visit` for each registration that the chosen allocations should have now, with the site and service where
    /// it belongs.
    pub fn each_expected<'a>(
        &'a self,
        chosen_in: impl Fn(&'a Site) -> Vec<&'a Arc<Allocation>>,
        mut visit: impl FnMut(&'a Site, Key, (&'a Site, &'a Allocation), bool),
    ) {
        for region in self.sites_of(Provider::Nomad) {
            let on_ready_node =
                |each: &&Arc<Allocation>| region.workload.nodes.get(&each.node).is_none_or(|node| node.is_ready());
            let live = chosen_in(region).into_iter().filter(|each| each.is_live()).filter(on_ready_node);
            for services in live.filter_map(|allocation| ExpectedServices::of(self, region, allocation)) {
                for Expectation { declared, found, .. } in
                    services.expectations.iter().filter(|each| services.is_due(each.declared))
                {
                    let listed = found.map(|(site, entry)| (site, entry.service.clone()));
                    if let Some((site, service)) =
                        listed.or_else(|| self.home_of(region, services.allocation, declared))
                    {
                        visit(site, service, (region, services.allocation), found.is_some());
                    }
                }
            }
        }
    }
}

/// The port label in an entry's id, if the id names the service's owner. Names hold dashes, so it cannot be split.
fn label_in<'a>(entry: &'a Registration, declared: &DeclaredService, group: &str) -> Option<&'a str> {
    let suffix = entry.id_suffix()?;
    let after_owner = match &declared.task {
        Some(task) => suffix.strip_prefix(&**task)?,
        None => suffix.strip_prefix("group-")?.strip_prefix(group)?,
    };
    let added = if declared.is_sidecar { SIDECAR } else { "" };
    let name = entry.service.name.strip_suffix(added)?;
    after_owner.strip_prefix('-')?.strip_prefix(name)?.strip_prefix('-')?.strip_suffix(added)
}
