//! Findings and incidents as the console showed them. Each is written when it changes, under a number that others refer to.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::deferred::Deferred;
use crate::engine::Engine;
use crate::history::prelude::*;

/// What has changed since the last one, as of the last step of its chunk. After a keyframe it is everything.
#[derive(Default)]
pub struct Concluded {
    pub investigations: Vec<(u64, Deferred<Investigation>)>,
    /// Each without its investigation, and with the number of that.
    pub findings: Vec<(u64, Deferred<Finding>, Option<u64>)>,
    pub incidents: Vec<(u64, NumberedIncident)>,
    pub standing: Option<Standing>,
    pub health: Vec<(SiteId, Vec<JobHealth>)>,
    /// Only of findings and incidents. The inputs bring the rest of the timeline.
    pub past: Past,
}

#[derive(Clone, Default, PartialEq)]
pub struct Standing {
    /// Worst first.
    pub incidents: Vec<u64>,
    pub not_checked: Vec<NotChecked>,
    pub synced: bool,
    pub first_read: Option<Time>,
}

/// An `Incident` with a number in place of each finding.
#[derive(Clone, PartialEq)]
pub struct NumberedIncident {
    pub id: Text,
    pub cause_ids: Vec<Text>,
    pub since: Time,
    pub root: u64,
    /// Each with its depth.
    pub findings: Vec<(u64, usize)>,
    pub summary_of_nodes: Option<String>,
    pub last_cause: Option<u64>,
    pub has_lost_cause: bool,
    pub recovering_since: Option<Time>,
    pub worst: Option<WorstMoment>,
}

/// Numbers values, and forgets those that a whole round has not used.
struct Numbering<K, V> {
    last_round: HashMap<K, Vec<(V, u64)>>,
    this_round: HashMap<K, Vec<(V, u64)>>,
    given: u64,
}

impl<K, V> Default for Numbering<K, V> {
    fn default() -> Self {
        Self { last_round: HashMap::default(), this_round: HashMap::default(), given: 0 }
    }
}

impl<K: Hash + Eq, V: Clone> Numbering<K, V> {
    fn begin_round(&mut self) {
        self.last_round = std::mem::take(&mut self.this_round);
    }

    /// With whether it has to be written.
    fn number(&mut self, key: K, value: &V, is_keyframe: bool, is_same: impl Fn(&V, &V) -> bool) -> (u64, bool) {
        let find = |round: &HashMap<K, Vec<(V, u64)>>| {
            round.get(&key)?.iter().find(|(known, _)| is_same(known, value)).map(|(_, number)| *number)
        };
        if let Some(number) = find(&self.this_round) {
            return (number, false);
        }
        let known = find(&self.last_round);
        self.given += u64::from(known.is_none());
        let number = known.unwrap_or(self.given);
        self.this_round.entry(key).or_default().push((value.clone(), number));
        (number, known.is_none() || is_keyframe)
    }
}

/// An observation without the tables, of which a slow disk would otherwise keep every state that they have had.
#[derive(Default)]
pub struct Shown {
    pub observation: Observation,
    sites: Vec<Site>,
}

impl Shown {
    pub fn of(whole: &Observation) -> Self {
        let sites = whole.sites().map(|(_, site)| site.with_health_only()).collect();
        Self { observation: Observation { clusters: Vec::new(), ..whole.clone() }, sites }
    }
}

/// A finding, and the number of its investigation.
type Investigated = (Arc<Finding>, Option<u64>);

#[derive(Default)]
pub struct ConclusionWriter {
    /// By address, so that findings which share one still do when they are read back.
    investigations: Numbering<usize, Arc<Investigation>>,
    findings: Numbering<Text, Investigated>,
    incidents: Numbering<Text, NumberedIncident>,
    standing: Standing,
    last: Shown,
}

impl ConclusionWriter {
    /// `None` if nothing has changed.
    pub fn changes(&mut self, shown: Shown, is_keyframe: bool, keeps_quotes: bool) -> Option<Concluded> {
        self.investigations.begin_round();
        self.findings.begin_round();
        self.incidents.begin_round();
        let (before, now) = (Some(&self.last).filter(|_| !is_keyframe), &shown.observation);
        let health_of = |site: &Site| match before.and_then(|before| before.sites.iter().find(|own| own.id == site.id))
        {
            Some(earlier) => (site.id.clone(), site.health_since(earlier)),
            None => (site.id.clone(), site.health_since(&Site::new(site.id.clone()))),
        };
        let mut news = Concluded {
            health: shown.sites.iter().map(health_of).filter(|(_, jobs)| !jobs.is_empty()).collect(),
            past: before.map(|before| past_since(now, &before.observation)).unwrap_or_default(),
            ..Concluded::default()
        };
        let standing = Standing {
            incidents: now.incidents.iter().map(|incident| self.incident(incident, is_keyframe, &mut news)).collect(),
            not_checked: now.not_checked.clone(),
            synced: now.synced,
            first_read: now.first_read,
        };
        if is_keyframe || standing != self.standing {
            (self.standing, news.standing) = (standing.clone(), Some(standing));
        }
        self.last = shown;
        news.past.prepare_to_record(keeps_quotes);
        for found in news.investigations.iter_mut().filter_map(|(_, found)| found.load()) {
            Arc::make_mut(found).prepare_to_record(keeps_quotes);
        }
        let Past { timeline, ended, ended_incidents } = &news.past;
        (news.standing.is_some() || news.health.len() + timeline.len() + ended.len() + ended_incidents.len() > 0)
            .then_some(news)
    }

    fn incident(&mut self, incident: &Incident, is_keyframe: bool, news: &mut Concluded) -> u64 {
        let Incident {
            id,
            cause_ids,
            since,
            root,
            findings,
            summary_of_nodes,
            last_cause,
            has_lost_cause,
            recovering_since,
            worst,
        } = incident.clone();
        let mut number_of = |finding: Arc<Finding>| self.finding(finding, is_keyframe, news);
        let numbered = NumberedIncident {
            root: number_of(root),
            findings: findings.into_iter().map(|ranked| (number_of(ranked.finding), ranked.depth)).collect(),
            last_cause: last_cause.map(number_of),
            id,
            cause_ids,
            since,
            summary_of_nodes,
            has_lost_cause,
            recovering_since,
            worst,
        };
        let (number, is_due) = self.incidents.number(numbered.id.clone(), &numbered, is_keyframe, PartialEq::eq);
        news.incidents.extend(is_due.then_some((number, numbered)));
        number
    }

    fn finding(&mut self, finding: Arc<Finding>, is_keyframe: bool, news: &mut Concluded) -> u64 {
        let investigation = finding.investigation.as_ref().map(|found| {
            let (number, is_due) =
                self.investigations.number(Arc::as_ptr(found).addr(), found, is_keyframe, Arc::ptr_eq);
            news.investigations.extend(is_due.then(|| (number, Deferred::Loaded(Arc::clone(found)))));
            number
        });
        let is_same = |a: &Investigated, b: &Investigated| a.1 == b.1 && (Arc::ptr_eq(&a.0, &b.0) || a.0 == b.0);
        let value = (finding, investigation);
        let (number, is_due) = self.findings.number(value.0.id.clone(), &value, is_keyframe, is_same);
        if is_due {
            let bare = Finding { investigation: None, ..Arc::unwrap_or_clone(value.0) };
            news.findings.push((number, Deferred::Loaded(Arc::new(bare)), investigation));
        }
        number
    }
}

fn past_since(now: &Observation, before: &Observation) -> Past {
    fn ended_since<T>(
        all: &imbl::Vector<(Time, Arc<T>)>,
        known: &imbl::Vector<(Time, Arc<T>)>,
        since: Time,
    ) -> Vec<(Time, Arc<T>)> {
        let is_known = |each: &Arc<T>| known.iter().any(|(_, own)| Arc::ptr_eq(own, each));
        all.iter().take_while(|(at, _)| *at >= since).filter(|(_, each)| !is_known(each)).cloned().collect()
    }
    // The timeline is a set, so it takes no harm from the entries of the last step that was written.
    let entries = now.timeline.newest_first().take_while(|(entry, _)| entry.at >= before.now);
    Past {
        timeline: entries.filter(|(entry, _)| entry.topic == Topic::Finding).cloned().collect(),
        ended: ended_since(&now.ended, &before.ended, before.now),
        ended_incidents: ended_since(&now.ended_incidents, &before.ended_incidents, before.now),
    }
}

#[derive(Default)]
pub struct ConclusionReader {
    investigations: HashMap<u64, Deferred<Investigation>>,
    findings: HashMap<u64, (Deferred<Finding>, Option<u64>)>,
    incidents: HashMap<u64, NumberedIncident>,
    standing: Standing,
}

impl ConclusionReader {
    /// `None` if it refers to something that was never read.
    pub fn read(&mut self, concluded: Concluded, engine: &mut Engine) -> Option<()> {
        let Concluded { investigations, findings, incidents, standing, health, past } = concluded;
        for (site, jobs) in &health {
            engine.set_health(site, jobs);
        }
        engine.add_past(past);
        let Some(standing) = standing else { return Some(()) };
        self.investigations.extend(investigations);
        self.findings.extend(findings.into_iter().map(|(number, finding, found)| (number, (finding, found))));
        self.incidents.extend(incidents);
        self.standing = standing;
        self.forget_unused()
    }

    /// Decodes what is still standing. `None` if any of it cannot be.
    pub fn load(&mut self) -> Option<()> {
        self.investigations.par_iter_mut().try_for_each(|(_, found)| found.load().map(drop))?;
        self.findings.par_iter_mut().try_for_each(|(_, (finding, found))| {
            let finding = finding.load()?;
            if let Some(number) = found.filter(|_| finding.investigation.is_none()) {
                Arc::make_mut(finding).investigation = Some(Arc::clone(self.investigations.get(&number)?.loaded()?));
            }
            Some(())
        })
    }

    fn incident(&self, number: u64) -> Option<Incident> {
        let NumberedIncident {
            id,
            cause_ids,
            since,
            root,
            findings,
            summary_of_nodes,
            last_cause,
            has_lost_cause,
            recovering_since,
            worst,
        } = self.incidents.get(&number)?.clone();
        let finding = |number: u64| self.findings.get(&number)?.0.loaded().cloned();
        let ranked = |(number, depth)| Some(RankedFinding { finding: finding(number)?, depth });
        Some(Incident {
            root: finding(root)?,
            findings: findings.into_iter().map(ranked).collect::<Option<_>>()?,
            last_cause: last_cause.and_then(finding),
            id,
            cause_ids,
            since,
            summary_of_nodes,
            has_lost_cause,
            recovering_since,
            worst,
        })
    }

    /// `None` if something that is used is missing.
    fn forget_unused(&mut self) -> Option<()> {
        let open: HashSet<u64> = self.standing.incidents.iter().copied().collect();
        self.incidents.retain(|number, _| open.contains(number));
        let mut used = HashSet::default();
        for incident in self.incidents.values() {
            used.extend(
                incident.findings.iter().map(|(number, _)| *number).chain([incident.root]).chain(incident.last_cause),
            );
        }
        self.findings.retain(|number, _| used.contains(number));
        let investigated: HashSet<u64> = self.findings.values().filter_map(|(_, found)| *found).collect();
        self.investigations.retain(|number, _| investigated.contains(number));
        (self.incidents.len() == open.len() && self.findings.len() == used.len()).then_some(())
    }

    /// Puts the conclusions that are loaded beside the state of the same moment.
    pub fn shown_with(&self, state: Observation) -> Observation {
        let Standing { incidents, not_checked, synced, first_read } = self.standing.clone();
        let incidents: Vec<_> =
            incidents.into_iter().filter_map(|number| self.incident(number)).map(Arc::new).collect();
        let findings = incidents.iter().flat_map(|incident| &incident.findings).map(|ranked| &ranked.finding);
        let mut muted: Vec<Arc<Finding>> = findings.filter(|finding| finding.mute.is_some()).cloned().collect();
        muted.sort_by(|a, b| a.id.cmp(&b.id));
        Observation { synced, first_read, incidents, muted, not_checked, ..state }
    }
}
