//! Finds the objects that a command line names, in whichever site they are.

use super::intent::{Action, Intent};
use super::jobs::job_argument;
use crate::actions::prelude::*;
use crate::diagnosis::observation::Observation;
use crate::diagnosis::why::readings;

/// Each method makes an intent of the action that `action` builds for the object.
pub struct Finder<'a> {
    pub runner: &'a ActionRunner,
    pub observation: &'a Observation,
    /// The only site to look in.
    pub site: Option<&'a SiteId>,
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

    pub fn job<A: Action + 'static>(&self, typed: &str, action: impl FnOnce(Key) -> A) -> Result<Vec<Intent>> {
        let (site, job) = self.job_key(typed)?;
        Ok(vec![Intent::new(&site, action(job))])
    }

    /// By its name, with or without its namespace in front, or by the start of the id of its deployment that is under way.
    pub fn job_key(&self, typed: &str) -> Result<(SiteId, Key)> {
        self.named("job", typed, |site, typed| {
            let keys = site.workload.jobs.iter().map(|job| &job.key);
            let mut found: Vec<&Key> = keys.filter(|job| job.name == typed || job_argument(job) == typed).collect();
            if found.is_empty() {
                found.extend(
                    site.workload
                        .deployments
                        .iter()
                        .filter(|each| each.is_active() && is_id(&each.id, typed))
                        .map(|each| &each.job),
                );
            }
            found.into_iter().map(|job| (job_argument(job), job.clone())).collect()
        })
    }

    /// The one Nomad region that is watched.
    pub fn region(&self) -> Result<SiteId> {
        self.only_site(Provider::Nomad, "Nomad region", "--region")
    }

    pub fn datacenter(&self) -> Result<SiteId> {
        self.only_site(Provider::Consul, "Consul datacenter", "--consul-datacenter")
    }

    fn only_site(&self, provider: Provider, kind: &str, flag: &str) -> Result<SiteId> {
        let sites =
            self.observation.sites().map(|(_, site)| &site.id).filter(|id| self.site.is_none_or(|only| only == *id));
        match sites.filter(|id| id.provider == provider).collect::<Vec<_>>()[..] {
            [] => Err(Refusal(self.observation.not_found(&format!("no {kind} is watched")))),
            [only] => Ok(only.clone()),
            ref several => Err(Refusal(format!(
                "name one {kind} with {flag}: {}",
                listed(several.iter().map(|id| self.observation.label(id)), 10)
            ))),
        }
    }

    /// For an object that no list here holds: the namespace that is watched, or else Nomad's default.
    pub fn namespace(&self, region: &SiteId) -> Result<Text> {
        let watched = self.runner.connections.transport(region)?.connection.namespace.clone();
        Ok(watched.unwrap_or("default".into()))
    }

    /// By its name or the start of its id. `action` gets the id.
    pub fn node<A: Action + 'static>(&self, typed: &str, action: impl FnOnce(Text) -> A) -> Result<Vec<Intent>> {
        let (site, node) = self.node_id(typed)?;
        Ok(vec![Intent::new(&site, action(node))])
    }

    pub fn node_id(&self, typed: &str) -> Result<(SiteId, Text)> {
        self.named("node", typed, |site, typed| {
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

    /// As `only`, for a name that may be written as a target of `why`.
    fn named<T>(
        &self,
        kind: &str,
        typed: &str,
        matching: impl Fn(&Site, &str) -> Vec<(String, T)>,
    ) -> Result<(SiteId, T)> {
        let in_site = |site: &Site, (own, name, label): (&str, &str, &str)| {
            let fits = ["", kind].contains(&own) && (label.is_empty() || self.observation.label(&site.id) == label);
            if fits { matching(site, name) } else { Vec::new() }
        };
        let mut all = readings(typed).into_iter();
        let reading = all.find(|reading| self.observation.sites().any(|(_, site)| !in_site(site, *reading).is_empty()));
        self.only(kind, typed, |site| reading.map(|reading| in_site(site, reading)).unwrap_or_default())
    }

    /// The one match in all sites. `matching` gives each match a name that tells it from the others.
    pub fn only<T>(
        &self,
        kind: &str,
        typed: &str,
        matching: impl Fn(&Site) -> Vec<(String, T)>,
    ) -> Result<(SiteId, T)> {
        let observation = self.observation;
        let sites = observation.sites().filter(|(_, site)| self.site.is_none_or(|only| *only == site.id));
        let mut found: Vec<_> =
            sites.flat_map(|(_, site)| matching(site).into_iter().map(|each| (site.id.clone(), each))).collect();
        let names = listed(found.iter().map(|(site, (name, _))| format!("{name} in {}", observation.label(site))), 6);
        require!(found.len() <= 1, "{typed:?} fits {names}; narrow it with --cluster, --region or --namespace");
        let none = || Refusal(observation.not_found(&format!("no {kind} is named {typed:?}")));
        found.pop().map(|(site, (_, object))| (site, object)).ok_or_else(none)
    }
}

pub fn is_id(id: &str, typed: &str) -> bool {
    typed.len() >= 4 && id.starts_with(&typed.to_lowercase())
}
