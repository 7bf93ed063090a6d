//! What each scope's last verdict left open: reads that it asked for, and what it could not tell.

use foldhash::HashMap;

use super::tracker::Tracker;
use crate::diagnosis::causes::Investigator;
use crate::engine::prelude::*;

#[derive(Clone, Default, PartialEq)]
pub struct FollowUp {
    pub queries: Vec<(Priority, Query)>,
    /// The reason, the rule, and what it concerns.
    pub unknowns: BTreeSet<(Text, RuleId, Option<Text>)>,
    pub blind_spots: Vec<(BlindSpot, Text, RuleId)>,
    pub watches: Vec<(SiteId, Key)>,
    pub again_at: Option<Time>,
}

#[derive(Clone, Default)]
pub struct FollowUps {
    notes: BTreeMap<SiteId, HashMap<Scope, FollowUp>>,
    pub pending_queries: PendingQueries,
}

impl FollowUps {
    pub fn note(&mut self, site: &SiteId, scope: Scope, notes: FollowUp) {
        if notes != FollowUp::default() {
            self.notes.entry(site.clone()).or_default().insert(scope, notes);
        } else if let Some(scopes) = self.notes.get_mut(site) {
            scopes.remove(&scope);
        }
    }

    pub fn scopes(&self, site: &SiteId) -> impl Iterator<Item = &Scope> {
        self.notes.get(site).into_iter().flat_map(HashMap::keys)
    }

    /// Scopes that wait for data. It may arrive for another scope, so their rules run again without a change.
    pub fn waiting(&self, site: &SiteId) -> impl Iterator<Item = &Scope> {
        let scopes = self.notes.get(site).into_iter().flatten();
        let still_being_read = Unreadable::NotYetRead.to_string();
        scopes
            .filter(move |(_, notes)| {
                notes.blind_spots.iter().any(|(kind, ..)| *kind == BlindSpot::BeingRead)
                    || notes.unknowns.iter().any(|(why, ..)| *why == &*still_being_read)
            })
            .map(|(scope, _)| scope)
    }

    /// Scopes whose time has come, or that watch a service among `changed`.
    pub fn due(&self, site: &SiteId, changed: &BTreeMap<SiteId, Changed>, now: Time) -> Vec<Scope> {
        let has_changed = |(site, service): &(SiteId, Key)| {
            changed.get(site).is_some_and(|changed| changed.scopes.contains(&Scope::Service(service.clone())))
        };
        let is_due =
            |notes: &FollowUp| notes.again_at.is_some_and(|at| at <= now) || notes.watches.iter().any(has_changed);
        self.notes
            .get(site)
            .into_iter()
            .flatten()
            .filter(|(_, notes)| is_due(notes))
            .map(|(scope, _)| scope.clone())
            .collect()
    }

    pub fn unknowns(&self, site: &SiteId) -> impl Iterator<Item = &(Text, RuleId, Option<Text>)> {
        self.notes.get(site).into_iter().flat_map(HashMap::values).flat_map(|notes| &notes.unknowns)
    }

    pub fn blind_spots(&self, site: &SiteId) -> impl Iterator<Item = (&Key, &(BlindSpot, Text, RuleId))> {
        let of_jobs = self
            .notes
            .get(site)
            .into_iter()
            .flatten()
            .filter_map(|(scope, notes)| if let Scope::Job(job) = scope { Some((job, notes)) } else { None });
        of_jobs.flat_map(|(job, notes)| notes.blind_spots.iter().map(move |each| (job, each)))
    }

    /// Gathers the queries of the scopes, the tracker and the investigations. Within a priority, jobs that look troubled
    /// or are asked about go first, and then what was read longest ago.
    pub fn collect_queries(&mut self, clusters: &[Cluster], tracker: &Tracker, investigator: &Investigator) {
        let noted = self.notes.iter().flat_map(|(site, scopes)| {
            scopes.values().flat_map(|notes| &notes.queries).map(move |(priority, query)| (site, *priority, query))
        });
        let second_reads = tracker.awaited_second_reads().filter(|(_, site, query, asked)| {
            find_site(clusters, site).is_some_and(|site| !site.read_since(query, *asked))
        });
        let mut wanted: BTreeMap<&SiteId, HashMap<&Query, Priority>> = BTreeMap::new();
        let second_reads = second_reads.map(|(_, site, query, _)| (site, query.urgent_priority(), query));
        for (site, priority, query) in noted.chain(second_reads).chain(investigator.queries()) {
            let soonest = wanted.entry(site).or_default().entry(query).or_insert(priority);
            *soonest = priority.min(*soonest);
        }
        let ordered = wanted.into_iter().filter_map(|(id, queries)| {
            let site = find_site(clusters, id)?;
            let rank = |(query, priority)| {
                let can_wait = match priority {
                    Priority::FullRead => !is_about_trouble(site, query),
                    _ => investigator.asked.interest.is_elsewhere(id, query),
                };
                // A registration that comes after its allocation shares that one's id, which saves a tenth of its memory.
                let is_late = priority == Priority::FullRead && matches!(query, Query::Service(_));
                (priority, can_wait, is_late, site.reads.get(query).map(|read| read.at), query)
            };
            let mut queries: Vec<_> = queries.into_iter().map(rank).collect();
            queries.sort_unstable();
            Some((id.clone(), queries.into_iter().map(|(priority, .., query)| (priority, query.clone())).collect()))
        });
        self.pending_queries = ordered.collect();
    }
}

/// By the list of allocations alone. Over a long round trip the rest of a full read takes many seconds.
fn is_about_trouble(site: &Site, query: &Query) -> bool {
    let (Query::Job(job) | Query::JobAllocations(job)) = query else { return false };
    let mut meant_to_run =
        site.workload.of_job(job).filter(|each| each.is_wanted() || each.awaits_replacement()).peekable();
    site.coverage.was_read(Source::Allocations)
        && (meant_to_run.peek().is_none() || meant_to_run.any(|each| !each.is_running()))
}
