//! One of the config file's own commands, with the names of the row that it is for.

use crate::config::{CustomCommand, RowName};
use crate::ui::prelude::*;

#[derive(Clone, Debug, PartialEq)]
pub struct Invocation {
    pub command: &'static CustomCommand,
    names: BTreeMap<RowName, Text>,
}

impl Invocation {
    /// The error says which name the row lacks.
    pub fn new(command: &'static CustomCommand, selected: Target, observation: &Observation) -> Result<Self, String> {
        let names = names(selected, observation);
        match command.needs.iter().find(|needed| !names.contains_key(needed)) {
            Some(missing) => Err(format!("this row has no {missing}, which {} needs", command.name)),
            None => Ok(Self { command, names }),
        }
    }

    /// Names reach it through the environment alone, so none is ever read as shell text.
    pub fn process(&self) -> tokio::process::Command {
        let mut process = tokio::process::Command::new("sh");
        process.arg("-c").arg(&self.command.run).kill_on_drop(true);
        for name in <RowName as strum::IntoEnumIterator>::iter() {
            match self.names.get(&name) {
                Some(value) => process.env(name.variable(), &**value),
                None => process.env_remove(name.variable()),
            };
        }
        process
    }

    pub fn question(&self) -> String {
        let on = self.command.needs.last().and_then(|name| self.names.get(name));
        let on = on.or(self.names.get(&RowName::Region)).map(|name| format!(" on {name}"));
        format!("run {}{}? ", self.command.name, on.unwrap_or_default())
    }
}

fn names(selected: Target, observation: &Observation) -> BTreeMap<RowName, Text> {
    let incident = if let ObjectRef::Finding(id) = &selected.object { observation.incident_of(id) } else { None };
    let target = targets::concrete(selected, observation);
    let workload = observation.site(&target.site).map(|(_, site)| &site.workload);
    let allocation = target.object.allocation_id().and_then(|id| workload?.allocations.get(id));
    let job = targets::job(&target, observation).map(|(_, job)| job);
    let (mut node_id, mut node_name) = allocation.map(|own| (own.node.clone(), own.node_name.clone())).unzip();
    let (mut service, mut server) = (None, None);
    match &target.object {
        ObjectRef::Node(id) => {
            (node_id, node_name) = (Some(id.clone()), workload.and_then(|own| Some(own.nodes.get(id)?.name.clone())));
        }
        ObjectRef::ConsulNode(name) => node_name = Some(name.clone()),
        ObjectRef::Service(key) => service = Some(key.name.clone()),
        ObjectRef::Registration(entry) => service = Some(entry.service.name.clone()),
        ObjectRef::Server(address) => server = Some(address.clone()),
        _ => {}
    }
    let all = [
        (RowName::Cluster, Some(target.site.cluster.clone())),
        (RowName::Region, Some(target.site.name.clone())),
        (RowName::Namespace, job.as_ref().map(|job| job.namespace.clone())),
        (RowName::Job, job.map(|job| job.name)),
        (RowName::Allocation, allocation.map(|own| own.id.clone())),
        (RowName::Node, node_name),
        (RowName::NodeId, node_id),
        (RowName::Service, service),
        (RowName::Server, server),
        (RowName::Incident, incident.map(|own| own.id.clone())),
    ];
    all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
