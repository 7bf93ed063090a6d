//! Turns Consul's maintenance mode on or off, for a node or for one instance on it.

use std::collections::BTreeSet;

use crate::actions::finder::is_id;
use crate::actions::ops::prelude::*;
use crate::client::guard::{SignatureField, UNSIGNED};

pub static DEFINITION: Definition =
    Definition { offers, command: Some(CommandLine::of::<Command>()), ..Definition::DEFAULTS };

#[derive(Clone, Debug)]
pub struct Maintenance {
    node: Text,
    /// The service and the entry's id. `None` for the whole node.
    instance: Option<(Key, Text)>,
    enable: bool,
}

#[async_trait]
impl Action for Maintenance {
    fn permission(&self) -> Permission<'_> {
        self.instance
            .as_ref()
            .map_or(Permission::Consul("node", &self.node), |(service, _)| Permission::Namespace(service, &[]))
    }

    async fn plan(&self, runner: &ActionRunner, intent: &Intent) -> Result<PlannedStep> {
        let (site, Maintenance { node: name, instance, enable }) = (&intent.site, self);
        let datacenter = runner.connections.datacenter(site)?;
        let connection = &datacenter.transport.connection;
        require!(
            connection.namespace.is_none() && connection.partition.is_none(),
            "maintenance in a Consul namespace or partition is not set here"
        );
        let catalog = datacenter.consistent_catalog().await?.catalog;
        let what = instance.as_ref().map_or(name.to_string(), |(_, id)| format!("{id} on {name}"));
        let mut nodes = catalog.nodes.iter();
        let (node, is_on) = nodes
            .find(|node| node.name == *name)
            .zip(self.is_on(&catalog))
            .ok_or_else(|| Refusal(format!("{site} has no {what}")))?;
        let (word, opposite) = if *enable { ("on", "off") } else { ("off", "on") };
        require!(node.agent_alive == Some(true), "{name} has no live agent, and only that can set maintenance");
        require!(
            instance.is_none() || !is_in_maintenance(node),
            "all of {name} is in maintenance; turn that off first"
        );
        require!(is_on != *enable, "maintenance is already {word} for {what}");
        // The request acts on whichever agent gets it.
        let unreachable = |why| {
            Refusal(format!("only the agent on {name} can do that, but {why}; add its address with --consul-address"))
        };
        let other = datacenter.agent_report(name, &node.address).await.map_err(unreachable)?.other_name;
        require!(other.is_none(), "the agent at {} is not {name}; add its address with --consul-address", node.address);
        let (agent, _) = datacenter.agent_of(node, "nomadscope-access-test").await.map_err(unreachable)?;

        let (taken, others): (Vec<_>, Vec<_>) = catalog.registrations.iter().partition(|entry| self.covers(entry));
        let serves = |entry: &&Registration| entry.health <= Health::Warning;
        let services: BTreeSet<&Key> = taken.iter().map(|entry| &entry.service).collect();
        let observation = runner.latest();
        let owner = |entry: &Registration| observation.site(site).and_then(|(cluster, own)| cluster.owner(own, entry));
        // The prediction speaks for those that Nomad is known to run.
        let unowned: BTreeSet<&Key> =
            taken.iter().filter(|entry| owner(entry).is_none()).map(|entry| &entry.service).collect();
        let emptied = unowned.iter().filter(|service| {
            let has_one =
                |entries: &[&Registration]| entries.iter().any(|entry| entry.service == ***service && serves(entry));
            *enable && has_one(&taken) && !has_one(&others)
        });
        let warnings: Vec<_> =
            emptied.map(|service| format!("This takes the last healthy instance of {service}.")).collect();
        let effect = if *enable {
            "leave discovery until it is turned off, also across a restart of the agent"
        } else {
            "return to discovery as their checks allow"
        };
        let names = Text::from(listed(&services, 8)).non_empty().unwrap_or("none".into());
        let impact = format!(
            "Its instances ({names}) {effect}. No task is touched. The request and the token go to the agent on {name}."
        );
        let path = instance
            .as_ref()
            .map_or(vec!["agent", "maintenance"], |(_, id)| vec!["agent", "service", "maintenance", id]);
        let reason = enable.then(|| ("reason", UNSIGNED.into()));
        let query = std::iter::once(("enable", enable.to_string().into())).chain(reason).collect();
        let signed_in = enable.then_some(SignatureField::Query("reason"));
        let request = Write { agent: Some(agent), query, signed_in, ..writes::put(site, &path, None, Value::Null) };
        let inverse = ["maintenance", opposite, name]
            .map(str::to_owned)
            .into_iter()
            .chain(instance.iter().map(|(_, id)| format!("--instance={id}")));
        let target = instance.as_ref().map_or(name, |(service, _)| &service.name);
        let mut draft = PlannedStep::new(site, format!("turn maintenance {word} for {what}"), target, impact)
            .sending(request)
            .warning(warnings)
            .warning((*enable && connection.token.is_some()).then(|| {
                format!(
                    "The agent keeps your token in clear text on the disk of {name}, until maintenance is turned off."
                )
            }))
            .undone_by(inverse);
        let change = if *enable { Change::Withdraw } else { Change::Readmit };
        for (region, allocation) in taken.iter().filter_map(|entry| owner(entry)) {
            draft.step.region = region.id.clone();
            draft = draft.making(change(allocation.job.clone(), allocation.id.clone()));
        }
        Ok(draft.verified_by((datacenter, self.clone()), |(datacenter, self), _| async move {
            let is_on = self.is_on(&datacenter.consistent_catalog().await?.catalog);
            Ok(Progress::when(
                is_on == Some(self.enable),
                format!("maintenance is {}", if is_on == Some(true) { "on" } else { "off" }),
            ))
        }))
    }
}

fn is_in_maintenance(node: &CatalogNode) -> bool {
    node.failing.iter().any(|check| check.is_maintenance)
}

impl Maintenance {
    fn covers(&self, entry: &Registration) -> bool {
        entry.node == self.node && self.instance.as_ref().is_none_or(|(_, id)| entry.id == *id)
    }

    /// `None` if the catalog does not have it.
    fn is_on(&self, catalog: &Catalog) -> Option<bool> {
        match self.instance {
            Some(_) => catalog
                .registrations
                .iter()
                .find(|entry| self.covers(entry))
                .map(|entry| entry.health == Health::Maintenance),
            None => catalog.nodes.iter().find(|node| node.name == self.node).map(is_in_maintenance),
        }
    }
}

fn offers(menu: &mut Menu) {
    let observation = menu.runner.latest();
    let Some((cluster, site)) = observation.site(&menu.site.id) else { return };
    let object = menu.object;
    let of_node = match object {
        ObjectRef::ConsulNode(name) => site.catalog_nodes.get(name).map(|node| (site, node)),
        _ => menu.node().and_then(|node| cluster.consul_node_of(node)),
    };
    let mut add = |site: &Site, what: &str, action: Maintenance| {
        let label = format!("turn Consul maintenance {} for {what}", if action.enable { "on" } else { "off" });
        menu.add_all(&label, vec![Intent::new(&site.id, action)]);
    };
    if let Some((site, node)) = of_node.filter(|(_, node)| node.agent_alive == Some(true)) {
        return add(
            site,
            "the node",
            Maintenance { node: node.name.clone(), instance: None, enable: !is_in_maintenance(node) },
        );
    }
    for (site, entry) in instances(cluster, site, object) {
        let instance = Some((entry.service.clone(), entry.id.clone()));
        add(
            site,
            &format!("{} at {}", entry.service, entry.endpoint()),
            Maintenance { node: entry.node.clone(), instance, enable: entry.health != Health::Maintenance },
        );
    }
}

/// The entries in Consul of an allocation, or a few of those of a service, the ones in maintenance first.
fn instances<'a>(cluster: &'a Cluster, site: &'a Site, object: &'a ObjectRef) -> Vec<(&'a Site, &'a Registration)> {
    const MOST_OFFERED: usize = 5;
    let of_service = |service| site.registry.instances(service).iter().map(|entry| (site, &**entry));
    let mut all: Vec<_> = match object {
        ObjectRef::Allocation(id) => cluster.registrations(site, id).map(|(site, entry)| (site, &**entry)).collect(),
        ObjectRef::Service(service) => of_service(service).collect(),
        ObjectRef::Registration(wanted) => of_service(&wanted.service)
            .filter(|(_, entry)| entry.id == wanted.id && Some(&entry.node) == wanted.consul_node.as_ref())
            .collect(),
        _ => Vec::new(),
    };
    all.retain(|(site, _)| site.id.provider == Provider::Consul);
    all.sort_by_key(|(_, entry)| entry.health != Health::Maintenance);
    all.truncate(MOST_OFFERED);
    all
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Switch {
    On,
    Off,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Take a Consul node or one instance out of discovery, or put it back
    Maintenance {
        #[arg(value_enum)]
        switch: Switch,
        /// Its name in Consul
        node: String,
        /// Only this instance: its id, the start of its allocation's id, or its service's name
        #[arg(long, value_name = "ID")]
        instance: Option<String>,
    },
}

impl ActCommand for Command {
    fn intents(self, find: &Finder) -> Result<Vec<Intent>> {
        let Self::Maintenance { switch, node, instance } = self;
        let (site, node) = find.only("Consul node", &node, |site| {
            site.catalog_nodes.get(&*node).map(|each| (node.clone(), each.name.clone())).into_iter().collect()
        })?;
        let find_instance = |typed: &String| {
            find.only(&format!("instance on {node}"), typed, |own| {
                let services = own.registry.services();
                let there = services
                    .flat_map(|key| own.registry.instances(key))
                    .filter(|entry| own.id == site && entry.node == node);
                let is_named = |entry: &Registration| {
                    entry.id == &**typed
                        || entry.service.name == &**typed
                        || entry.allocation.as_ref().is_some_and(|id| is_id(id, typed))
                };
                let mut found: Vec<_> = there
                    .filter(|entry| is_named(entry))
                    .map(|entry| (entry.id.to_string(), (entry.service.clone(), entry.id.clone())))
                    .collect();
                if found.iter().any(|(id, _)| id == typed) {
                    found.retain(|(id, _)| id == typed);
                }
                found
            })
        };
        let instance = instance.as_ref().map(find_instance).transpose()?.map(|(_, found)| found);
        Ok(vec![Intent::new(&site, Maintenance { node, instance, enable: switch == Switch::On })])
    }
}
