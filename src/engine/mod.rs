//! Applies inputs, runs the rules that are due, and makes snapshots. It has no clock: time comes with each call.

pub mod follow_ups;
pub mod missing_reads;
pub mod not_checked;
mod probes;
mod snapshot;
#[cfg(test)]
mod tests;
pub mod tracker;
pub mod tuning;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::follow_ups::{Agenda, Notes};
pub use self::snapshot::{Ranked, Snapshot, coverage};
use self::tracker::{Progress, Tracker, Transition};
use crate::analysis::context::Context;
use crate::analysis::rule::Rule;
use crate::model::{
    Demand, Failure, FailureKind, Finding, Input, News, Object, Pace, Provider, Severity, SiteId, Source, Text, Time,
    Tunings, seconds,
};
use crate::state::cluster::find_site;
use crate::state::{Blind, Cluster, History, Moment, Site, Timeline, Topic, Unit};

/// Steps come every second. After a longer pause than this we were asleep, and saw nothing.
const LONGEST_STEP: Duration = seconds(15);
/// With more nodes than this, a region's site rules run only once a second.
const LARGE_REGION: usize = 200;
const ENDED_KEPT: usize = 200;
/// How long the first look waits for rate-limited reads once all else is in.
const PROMPT_PATIENCE: Duration = seconds(6);
/// How long it waits for a failure that may pass, such as a stream that the server drops in a storm.
const RETRY_PATIENCE: Duration = seconds(6);

#[derive(Clone, Debug)]
pub enum Event {
    /// Every source has answered or failed. Comes once.
    Synced,
    Finding(Transition, Arc<Finding>),
    Timeline(SiteId, Moment),
}

/// All that it takes to make an engine like another.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Setup {
    pub clusters: Vec<(Text, Vec<Provider>)>,
    pub tunings: Tunings,
    pub so_far: Vec<Input>,
    #[serde(default)]
    pub findings: Vec<Progress>,
    #[serde(default)]
    pub histories: Vec<(SiteId, History)>,
}

#[derive(Clone)]
pub struct Engine {
    clusters: Vec<Cluster>,
    tracker: Tracker,
    timeline: Timeline,
    ended: imbl::Vector<(Time, Arc<Finding>)>,
    agenda: Agenda,
    /// What could be seen of each site at the last step. When that changes, all of it is judged again.
    sights: BTreeMap<SiteId, Vec<bool>>,
    /// Large regions with news that their site rules will see only at the next tick. No proof counts until then.
    behind: HashSet<SiteId>,
    events: Vec<Event>,
    now: Option<Time>,
    sites_judged: Time,
    listed_at: Option<Time>,
    /// When the first look first met a failure that may pass.
    failing_since: Option<Time>,
    synced: bool,
}

impl Engine {
    pub fn new(clusters: Vec<Cluster>, tunings: Tunings) -> Self {
        Self {
            clusters,
            tracker: Tracker::new(tunings),
            timeline: Timeline::default(),
            ended: imbl::Vector::new(),
            agenda: Agenda::default(),
            sights: BTreeMap::new(),
            behind: HashSet::new(),
            events: Vec::new(),
            now: None,
            sites_judged: Time::default(),
            listed_at: None,
            failing_since: None,
            synced: false,
        }
    }

    pub fn from_setup(Setup { clusters, tunings, so_far, findings, histories }: Setup) -> Self {
        let mut engine =
            Self::new(clusters.into_iter().map(|(name, providers)| Cluster::new(name, providers)).collect(), tunings);
        engine.tracker.inherited = findings;
        for input in so_far {
            engine.apply(input);
        }
        for (id, history) in histories {
            if let Some(site) = engine.clusters.iter_mut().find_map(|cluster| cluster.sites.get_mut(&id)) {
                site.restore_history(history);
            }
        }
        engine
    }

    pub fn setup(&self) -> Setup {
        let at = self.now.unwrap_or_default();
        let mutes = Input { at, news: News::Mutes(self.tracker.mutes.clone()) };
        Setup {
            clusters: self
                .clusters
                .iter()
                .map(|cluster| (cluster.name.clone(), cluster.entries.keys().copied().collect()))
                .collect(),
            tunings: self.tracker.tunings.clone(),
            findings: self.tracker.progress(),
            histories: self
                .clusters
                .iter()
                .flat_map(|cluster| &cluster.sites)
                .map(|(id, site)| (id.clone(), site.history()))
                .collect(),
            so_far: self.clusters.iter().flat_map(|cluster| cluster.retell(at)).chain([mutes]).collect(),
        }
    }
    pub fn apply(&mut self, input: Input) {
        match input.news {
            News::Discovery { cluster, provider, outcome } => {
                if let Some(cluster) = self.clusters.iter_mut().find(|own| own.name == cluster) {
                    cluster.discover(provider, outcome);
                }
            }
            News::Focus(nodes) => self.clusters.iter_mut().for_each(|cluster| cluster.focus_on(&nodes)),
            News::Mutes(mutes) => self.tracker.mutes = mutes,
            News::Acknowledged(finding) => self.tracker.acknowledge(&finding),
            News::Acted { site, report, succeeded, repaired } => {
                let severity = if succeeded { Severity::Info } else { Severity::Warning };
                self.timeline.add(&site, &Moment::new(input.at, Topic::Action, severity, report, None));
                if let Some(finding) = repaired {
                    self.tracker.repaired(finding, input.at);
                }
            }
            News::Site(site, update) => {
                let Some(cluster) = self.clusters.iter_mut().find(|own| own.name == site.cluster) else { return };
                for moment in cluster.apply(&site, update, input.at) {
                    // What the first look digs up is history, not news.
                    if self.timeline.add(&site, &moment)
                        && self.listed_at.is_some_and(|at| self.synced && moment.at >= at)
                    {
                        self.events.push(Event::Timeline(site.clone(), moment));
                    }
                }
            }
        }
    }

    /// Judges what has changed, and returns what has happened since the last step.
    pub fn step(&mut self, now: Time) -> Vec<Event> {
        if self.now.replace(now).is_some_and(|last| now.since(last) > LONGEST_STEP || now < last) {
            self.tracker.hold_all(now);
            self.sights.clear();
            self.sites_judged = Time::default();
        }
        let tick = now.since(self.sites_judged) >= Duration::from_millis(900);
        if tick {
            self.sites_judged = now;
        }
        for position in 0..self.clusters.len() {
            self.judge_cluster(position, now, tick);
        }
        let (clusters, behind) = (&self.clusters, &self.behind);
        let proven = |site: &SiteId, want: &_, asked| {
            !behind.contains(site) && find_site(clusters, site).is_some_and(|site| site.read_since(want, asked))
        };
        for (transition, finding) in self.tracker.advance(now, proven) {
            self.announce(transition, finding, now);
        }
        self.agenda.draw_up(&self.clusters, &self.tracker);
        if !self.synced && self.has_first_look(now) {
            self.synced = true;
            self.events.push(Event::Synced);
        }
        std::mem::take(&mut self.events)
    }

    pub fn demand(&self) -> &Demand {
        &self.agenda.demand
    }

    pub fn snapshot(&self) -> Snapshot {
        let now = self.now.unwrap_or_default();
        Snapshot {
            now,
            synced: self.synced,
            is_recorded: false,
            first_look: self.listed_at,
            clusters: self.clusters.clone(),
            findings: snapshot::rank(self.tracker.findings().filter(|finding| finding.mute.is_none())),
            muted: self.tracker.findings().filter(|finding| finding.mute.is_some()).cloned().collect(),
            gaps: not_checked::collect(&self.clusters, &self.agenda, &self.tracker, now),
            timeline: self.timeline.clone(),
            ended: self.ended.clone(),
        }
    }

    fn judge_cluster(&mut self, position: usize, now: Time, tick: bool) {
        let Some(cluster) = self.clusters.get_mut(position) else { return };
        let (changed, relink) = cluster.take_changes(now);
        if tick {
            cluster.sample(now);
        }
        let mut resighted = Vec::new();
        for site in cluster.sites.values() {
            let sight = sight(site, now);
            if self.sights.get(&site.id) != Some(&sight) {
                self.sights.insert(site.id.clone(), sight);
                resighted.push(&site.id);
            }
        }
        let mut due = Vec::new();
        for site in cluster.sites.values() {
            let mut units = changed.get(&site.id).cloned().unwrap_or_default();
            units.extend(self.agenda.due(&site.id, &changed, now));
            if relink || resighted.iter().any(|other| **other == site.id || other.provider != site.id.provider) {
                units.extend(all_units(site).chain(self.tracker.units_with_findings(&site.id).cloned()));
                units.extend(self.agenda.units(&site.id).cloned());
            }
            if tick {
                units.insert(Unit::Site);
                self.behind.remove(&site.id);
            } else if self.synced && site.workload.nodes.len() > LARGE_REGION && units.remove(&Unit::Site) {
                self.behind.insert(site.id.clone());
            }
            if (tick && self.synced) || site.registry.unread().next().is_none() {
                units.extend(self.agenda.waiting(&site.id).cloned());
            }
            due.push((site.id.clone(), units));
        }
        for (id, units) in due {
            let jobs = units.iter().filter_map(|unit| if let Unit::Job(job) = unit { Some(job) } else { None });
            cluster.count_health(&id, jobs, now);
            if let Some(site) = cluster.sites.get(&id) {
                judge(&Context { now, cluster, site }, units, &mut self.tracker, &mut self.agenda);
            }
        }
    }

    fn announce(&mut self, transition: Transition, finding: Arc<Finding>, now: Time) {
        let (rule, diagnosis) = (finding.rule, &finding.diagnosis);
        if finding.is_confirmed() && finding.worst > Severity::Info {
            let (severity, text) = match transition {
                Transition::Cleared => (Severity::Info, format!("cleared {rule}: {}", diagnosis.summary)),
                _ => (diagnosis.severity, format!("{rule}: {}", diagnosis.summary)),
            };
            if transition == Transition::Cleared {
                self.ended.push_front((now, Arc::clone(&finding)));
                self.ended.truncate(self.ended.len().min(ENDED_KEPT));
            }
            let object = Some(Object::Finding(finding.id.clone()));
            self.timeline.add(&finding.site, &Moment::new(now, Topic::Finding, severity, text, object));
        }
        self.events.push(Event::Finding(transition, finding));
    }

    /// A time-out of the entry point or a dead region has been waited for already, and is left out.
    fn has_passing_failure(&self, now: Time) -> bool {
        let is_error_reply = |failure: &Failure| matches!(failure.kind, FailureKind::Throttled | FailureKind::Rejected);
        let may_pass = |why: Blind| matches!(why, Blind::Failed(failure) if failure.may_pass());
        let of_site = |site: &Site| match site.sight.check(Source::Leadership, now) {
            Ok(()) => {
                let wants = self.agenda.demand.get(&site.id).into_iter().flat_map(|wants| wants.iter());
                let single = wants.filter(|(pace, _)| *pace == Pace::Sync).map(|(_, want)| site.why_unread(want));
                let tables = Source::TABLES.into_iter().filter_map(|source| site.sees(&[source], now).err());
                tables.chain(single).any(may_pass)
            }
            Err(why) => matches!(why, Blind::Failed(failure) if is_error_reply(&failure)),
        };
        self.clusters.iter().any(|cluster| {
            cluster.entries.values().flat_map(|entry| &entry.failure).any(is_error_reply)
                || cluster.sites.values().any(of_site)
        })
    }

    fn has_first_look(&mut self, now: Time) -> bool {
        if self.has_passing_failure(now) && now.since(*self.failing_since.get_or_insert(now)) < RETRY_PATIENCE {
            return false;
        }
        let sites = || self.clusters.iter().flat_map(|cluster| cluster.sites.values());
        let awaits = |pace: Pace| {
            // Probing a large region takes minutes, so there the first look only says how far it got.
            let is_awaited = |site: &&Site| pace != Pace::Probe || site.workload.nodes.len() <= probes::HANDFUL;
            sites().filter(is_awaited).filter(|site| site.sight.check(Source::Leadership, now).is_ok()).any(|site| {
                let wants = self.agenda.demand.get(&site.id).into_iter().flat_map(|wants| wants.iter());
                wants.filter(|(own, _)| *own == pace).any(|(_, want)| site.why_unread(want) == Blind::NotYetRead)
            })
        };
        let discovered = self.clusters.iter().flat_map(|cluster| cluster.entries.values()).all(|entry| entry.answered);
        if !discovered || !sites().all(|site| site.has_settled(now)) || awaits(Pace::Sync) {
            return false;
        }
        let prompt_pending = [Pace::Prompt, Pace::Probe, Pace::Files].into_iter().any(awaits);
        let listed_at = *self.listed_at.get_or_insert(now);
        !prompt_pending || now.since(listed_at) > PROMPT_PATIENCE
    }
}

fn sight(site: &Site, now: Time) -> Vec<bool> {
    let sources = site.sight.sources().filter(|source| !matches!(source, Source::Autopilot | Source::Servers));
    sources.map(|source| site.sees(&[source], now).is_ok()).chain([site.whole_view.is_ok()]).collect()
}

fn all_units(site: &Site) -> impl Iterator<Item = Unit> {
    let jobs = site.workload.job_keys().cloned().map(Unit::Job);
    jobs.chain(site.registry.services().cloned().map(Unit::Service)).chain([Unit::Site])
}

fn judge(cx: &Context, units: HashSet<Unit>, tracker: &mut Tracker, agenda: &mut Agenda) {
    let site = &cx.site.id;
    let (sighted, blind): (Vec<_>, Vec<_>) = Rule::of(site.provider)
        .filter(|rule| !tracker.is_switched_off(rule))
        .partition(|rule| cx.site.sees(rule.needs, cx.now).is_ok());
    for rule in blind {
        tracker.hold(rule, site, cx.now);
    }
    for unit in units {
        let mut notes = Notes { wants: missing_reads::of(cx, &unit), ..Notes::default() };
        for rule in &sighted {
            let Some(verdict) = rule.judge(cx, &unit) else { continue };
            tracker.record((rule, site, &unit), verdict.violations, &verdict.unknowns, cx.now);
            notes.wants.extend(verdict.wants);
            notes.watches.extend(verdict.watches);
            notes.again_at = notes.again_at.into_iter().chain(verdict.again_at).min();
            notes.unknowns.extend(verdict.unknowns.into_iter().map(|unknown| (unknown.reason, rule.name)));
        }
        agenda.note(site, unit, notes);
    }
}
