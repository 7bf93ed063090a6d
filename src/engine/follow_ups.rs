//! What each unit's last judgement left open: reads that it wants, and what it could not tell.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::tracker::Tracker;
use crate::model::{Demand, Key, Pace, SiteId, Text, Time, Want};
use crate::state::cluster::find_site;
use crate::state::{Blind, Cluster, Unit};

#[derive(Clone, Default, PartialEq)]
pub struct Notes {
    pub wants: Vec<(Pace, Want)>,
    /// Reason and rule.
    pub unknowns: BTreeSet<(Text, &'static str)>,
    pub watches: Vec<(SiteId, Key)>,
    pub again_at: Option<Time>,
}

#[derive(Clone, Default)]
pub struct Agenda {
    notes: BTreeMap<SiteId, HashMap<Unit, Notes>>,
    pub demand: Demand,
}

impl Agenda {
    pub fn note(&mut self, site: &SiteId, unit: Unit, notes: Notes) {
        if notes != Notes::default() {
            self.notes.entry(site.clone()).or_default().insert(unit, notes);
        } else if let Some(units) = self.notes.get_mut(site) {
            units.remove(&unit);
        }
    }

    pub fn units(&self, site: &SiteId) -> impl Iterator<Item = &Unit> {
        self.notes.get(site).into_iter().flat_map(HashMap::keys)
    }

    /// Units that wait for data. It may arrive under another unit's name, so they are asked again unprompted.
    pub fn waiting(&self, site: &SiteId) -> impl Iterator<Item = &Unit> {
        let units = self.notes.get(site).into_iter().flatten();
        let still_being_read = Blind::NotYetRead.to_string();
        units
            .filter(move |(_, notes)| notes.unknowns.iter().any(|(why, _)| *why == &*still_being_read))
            .map(|(unit, _)| unit)
    }

    /// Units whose time has come, or that watch a service among `changed`.
    pub fn due(&self, site: &SiteId, changed: &BTreeMap<SiteId, HashSet<Unit>>, now: Time) -> Vec<Unit> {
        let has_changed = |(site, service): &(SiteId, Key)| {
            changed.get(site).is_some_and(|units| !units.is_empty() && units.contains(&Unit::Service(service.clone())))
        };
        let is_due =
            |notes: &Notes| notes.again_at.is_some_and(|at| at <= now) || notes.watches.iter().any(has_changed);
        self.notes
            .get(site)
            .into_iter()
            .flatten()
            .filter(|(_, notes)| is_due(notes))
            .map(|(unit, _)| unit.clone())
            .collect()
    }

    pub fn unknowns(&self, site: &SiteId) -> impl Iterator<Item = &(Text, &'static str)> {
        self.notes.get(site).into_iter().flat_map(HashMap::values).flat_map(|notes| &notes.unknowns)
    }

    /// Gathers the units' wants and the tracker's proofs. Within a pace, what was read longest ago goes first.
    pub fn draw_up(&mut self, clusters: &[Cluster], tracker: &Tracker) {
        let noted = self.notes.iter().flat_map(|(site, units)| {
            units.values().flat_map(|notes| &notes.wants).map(move |(pace, want)| (site, *pace, want))
        });
        let proofs = tracker.awaited_proofs().filter(|(_, site, want, asked)| {
            find_site(clusters, site).is_some_and(|site| !site.read_since(want, *asked))
        });
        let mut wanted: BTreeMap<&SiteId, HashMap<&Want, Pace>> = BTreeMap::new();
        for (site, pace, want) in noted.chain(proofs.map(|(_, site, want, _)| (site, want.urgent_pace(), want))) {
            let soonest = wanted.entry(site).or_default().entry(want).or_insert(pace);
            *soonest = pace.min(*soonest);
        }
        let ordered = wanted.into_iter().filter_map(|(id, wants)| {
            let reads = &find_site(clusters, id)?.reads;
            let mut wants: Vec<_> =
                wants.into_iter().map(|(want, pace)| (pace, reads.get(want).map(|read| read.at), want)).collect();
            wants.sort_unstable();
            Some((id.clone(), wants.into_iter().map(|(pace, _, want)| (pace, want.clone())).collect()))
        });
        self.demand = ordered.collect();
    }
}
