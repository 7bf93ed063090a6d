//! The actions that are offered for one object.

use std::fmt;

use super::intent::{Action, Input, Intent};
use crate::actions::prelude::*;

#[derive(Clone, Debug)]
pub struct Offer {
    pub label: Text,
    /// The name of what it acts on. Empty if the label says so.
    pub object: Text,
    /// One for each target.
    pub intents: Vec<Intent>,
    /// It repairs the finding, or is what the finding's advice names.
    pub is_recommended: bool,
}

impl fmt::Display for Offer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.object.is_empty() { f.write_str(&self.label) } else { write!(f, "{}: {}", self.label, self.object) }
    }
}

impl Offer {
    pub fn input(&self) -> Option<Input> {
        self.intents.first()?.action.input()
    }

    pub fn remedy(&self) -> Option<Remedy> {
        self.intents.first()?.action.remedy()
    }

    pub fn answered(mut self, answer: &str) -> Result<Vec<Intent>> {
        for intent in &mut self.intents {
            intent.action = intent.action.with_answer(answer.trim())?;
        }
        Ok(self.intents)
    }
}

pub struct Menu<'a> {
    pub runner: &'a ActionRunner,
    pub site: &'a Site,
    pub object: &'a ObjectRef,
    /// The user chose this very object, and no other.
    pub is_only_selection: bool,
    pub offers: Vec<Offer>,
}

impl<'a> Menu<'a> {
    pub fn add(&mut self, label: &str, action: impl Action + 'static) {
        self.add_all(label, vec![Intent::new(&self.site.id, action)]);
    }

    /// For an action that is offered at a server, and is not about that server.
    pub fn add_for_region(&mut self, label: &str, action: impl Action + 'static) {
        let (object, intents) = (self.site.id.to_string().into(), vec![Intent::new(&self.site.id, action)]);
        self.offers.push(Offer { label: label.into(), object, intents, is_recommended: false });
    }

    /// With no intents nothing is offered.
    pub fn add_all(&mut self, label: &str, intents: Vec<Intent>) {
        let object = self.object_name().into();
        self.offers.extend((!intents.is_empty()).then(|| Offer {
            label: label.into(),
            object,
            intents,
            is_recommended: false,
        }));
    }

    fn object_name(&self) -> String {
        let allocation = self.allocation().map(|each| format!("{} ({})", each.name, each.id.short()));
        let job = || self.job().or_else(|| Some(self.deployment()?.job.clone())).map(|job| job.to_string());
        allocation.or_else(job).unwrap_or_else(|| match self.object {
            ObjectRef::Node(id) => self.node().map_or(id, |node| &node.name).to_string(),
            ObjectRef::Server(address) => self.site.raft.server(address).name.to_string(),
            ObjectRef::ConsulNode(name) | ObjectRef::ConsulKey(name) => name.to_string(),
            ObjectRef::Variable(variable) => variable.to_string(),
            other => other.service_name().map_or_else(|| self.site.id.to_string(), Text::to_string),
        })
    }

    pub fn allocation(&self) -> Option<&'a Allocation> {
        self.site.workload.allocations.get(self.object.allocation_id()?).map(AsRef::as_ref)
    }

    pub fn node(&self) -> Option<&'a Node> {
        let ObjectRef::Node(id) = self.object else { return None };
        self.site.workload.nodes.get(id).map(AsRef::as_ref)
    }

    pub fn job(&self) -> Option<Key> {
        match self.object {
            ObjectRef::Job(job) | ObjectRef::Group(job, _) | ObjectRef::Versions(job, _) => Some(job.clone()),
            _ => None,
        }
    }

    /// The same, unless it is stopped.
    pub fn active_job(&self) -> Option<&'a Job> {
        self.site.workload.jobs.get(&self.job()?).map(AsRef::as_ref).filter(|job| !job.stopped)
    }

    /// The same, unless it is one run of another job.
    pub fn changeable_job(&self) -> Option<Key> {
        self.active_job().filter(|job| job.parent_key().is_none()).map(|job| job.key.clone())
    }

    /// The object, or its job's, if it is under way.
    pub fn deployment(&self) -> Option<&'a Deployment> {
        let workload = &self.site.workload;
        let found = match self.object {
            ObjectRef::Deployment(id) => workload.deployments.get(id),
            _ => workload.latest_deployment(&self.job()?),
        };
        found.map(AsRef::as_ref).filter(|each| each.is_active())
    }
}
