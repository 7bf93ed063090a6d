//! The config file's own commands, on the selected row.

use super::{App, Question, Request};
use crate::config::{CustomCommand, RowName};
use crate::ui::keymap::Keymap;
use crate::ui::prelude::*;

#[derive(Clone, Debug, PartialEq)]
pub struct Invocation {
    pub command: &'static CustomCommand,
    names: BTreeMap<RowName, Text>,
}

impl Invocation {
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
            (node_id, node_name) = (Some(id.clone()), workload.and_then(|own| Some(own.nodes.get(id)?.name.clone())))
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

impl App {
    /// The error says why it does not apply to the selection.
    fn invocation(&mut self, command: &'static CustomCommand) -> Result<Invocation, String> {
        let selected = self.top().subject().ok_or("nothing is selected")?;
        if !command.harmless && (self.time.is_past() || self.banner.read_only.contains(&selected.site.cluster)) {
            let mode = if self.time.is_past() { "a recording" } else { "read-only" };
            return Err(format!("this is {mode}, and {} is not marked as harmless", command.name));
        }
        let names = names(selected, &self.shown);
        match command.needs.iter().find(|needed| !names.contains_key(needed)) {
            Some(missing) => Err(format!("this row has no {missing}, which {} needs", command.name)),
            None => Ok(Invocation { command, names }),
        }
    }

    /// Those that apply to the selection.
    pub(super) fn custom_commands(&mut self) -> Vec<Command> {
        let all = Keymap::installed().custom.iter().enumerate();
        all.filter(|(_, own)| self.invocation(own).is_ok()).map(|(position, _)| Command::Custom(position)).collect()
    }

    pub(super) fn run_custom(&mut self, position: usize) -> Option<Request> {
        match self.invocation(Keymap::installed().custom.get(position)?) {
            Ok(invocation) if invocation.command.harmless => return Some(Request::Run(invocation)),
            Ok(invocation) => self.ask(Question::Run(invocation)),
            Err(why) => self.notify(why),
        }
        None
    }
}
