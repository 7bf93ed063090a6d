//! Finds the objects that a command line names, in whichever site they are.

use std::sync::Arc;

use super::Result;
use super::intent::{Action, Intent};
use crate::actions::{ActionRunner, Refusal, require};
use crate::engine::Observation;
use crate::model::{Allocation, Key, SiteId, Text, listed};
use crate::state::Site;

/// Each method makes an intent of the action that `action` builds for the object.
pub struct Finder<'a> {
    pub runner: &'a ActionRunner,
    pub observation: &'a Observation,
}

impl Finder<'_> {
    /// Each by the start of its id.
    pub fn allocations<A: Action + 'static>(
        &self,
        typed: &[String],
        action: impl Fn(&Allocation) -> A,
    ) -> Result<Vec<Intent>> {
        let each = typed.iter().map(|typed| {
            let (site, allocation) = self.only("allocation", typed, |site| {
                let all = site.workload.allocations.iter().filter(|each| is_id(&each.id, typed));
                all.map(|each| (each.id.to_string(), Arc::clone(each))).collect()
            })?;
            Ok(Intent::new(&site, action(&allocation)))
        });
        each.collect()
    }

    /// By its name, with or without its namespace in front.
    pub fn job<A: Action + 'static>(&self, typed: &str, action: impl FnOnce(Key) -> A) -> Result<Vec<Intent>> {
        let (site, job) = self.only("job", typed, |site| {
            let all = site.workload.jobs.iter().filter(|job| job.key.name == typed || job.key.to_string() == typed);
            all.map(|job| (format!("{}/{}", job.key.namespace, job.key.name), job.key.clone())).collect()
        })?;
        Ok(vec![Intent::new(&site, action(job))])
    }

    /// By its name or the start of its id. `action` gets the id.
    pub fn node<A: Action + 'static>(&self, typed: &str, action: impl FnOnce(Text) -> A) -> Result<Vec<Intent>> {
        let (site, node) = self.node_id(typed)?;
        Ok(vec![Intent::new(&site, action(node))])
    }

    pub fn node_id(&self, typed: &str) -> Result<(SiteId, Text)> {
        self.only("node", typed, |site| {
            let all = site.workload.nodes.iter().filter(|node| node.name == typed || is_id(&node.id, typed));
            all.map(|node| (node.id.to_string(), node.id.clone())).collect()
        })
    }

    /// By its name or its Raft address. `action` gets the address.
    pub fn server<A: Action + 'static>(
        &self,
        typed: &str,
        action: impl FnOnce(&SiteId, Text) -> A,
    ) -> Result<Vec<Intent>> {
        let (site, address) = self.only("server", typed, |site| {
            let all = site.raft.servers().into_iter().filter(|server| server.name == typed || server.address == typed);
            all.map(|server| (server.address.to_string(), server.address)).collect()
        })?;
        Ok(vec![Intent::new(&site, action(&site, address))])
    }

    /// The one match in all sites. `matching` gives each match a name that tells it from the others.
    fn only<T>(&self, kind: &str, typed: &str, matching: impl Fn(&Site) -> Vec<(String, T)>) -> Result<(SiteId, T)> {
        let observation = self.observation;
        let mut found: Vec<_> = observation
            .sites()
            .flat_map(|(_, site)| matching(site).into_iter().map(|each| (site.id.clone(), each)))
            .collect();
        let names = listed(found.iter().map(|(site, (name, _))| format!("{name} in {}", observation.label(site))), 6);
        require!(found.len() <= 1, "{typed:?} fits {names}; narrow it with --cluster, --region or --namespace");
        let none = || Refusal(format!("no {kind} is named {typed:?}{}", observation.not_checked_note()));
        found.pop().map(|(site, (_, object))| (site, object)).ok_or_else(none)
    }
}

fn is_id(id: &str, typed: &str) -> bool {
    typed.len() >= 4 && id.starts_with(&typed.to_lowercase())
}
