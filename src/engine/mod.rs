//! Applies inputs, runs the rules that are due, and makes observations. It has no clock: time comes with each call.

mod agent_reads;
pub mod announcements;
mod change_reads;
pub mod follow_ups;
#[cfg(test)]
mod incident_tests;
mod judging;
mod keyframe;
mod loading;
pub mod missing_reads;
mod mutes;
pub mod not_checked;
mod pacing;
mod prelude;
mod probes;
mod replay;
#[cfg(test)]
mod tests;
pub mod tracker;
pub mod tuning;

use foldhash::HashSet;

use self::follow_ups::FollowUps;
use self::judging::judge;
use self::pacing::Pacing;
use self::tracker::{Progress, Tracker, Transition};
use crate::client::input::{Event, Input};
use crate::client::resources::Reply;
use crate::diagnosis::causes::Investigator;
use crate::diagnosis::observation::Observation;
use crate::engine::announcements::{Announcements, IncidentChange};
use crate::engine::prelude::*;

/// Steps come every second. After a longer pause than this we were asleep, and saw nothing.
const LONGEST_STEP: Duration = seconds(15);
/// Between two runs of the site rules.
const TICK: Duration = Duration::from_millis(900);
const ENDED_KEPT: usize = 200;
/// How long the first read waits for rate-limited reads once all else is in.
const URGENT_READS_TIMEOUT: Duration = seconds(6);
/// How long it waits for a failure that may pass, such as a stream that the server drops in a storm.
const RETRY_TIMEOUT: Duration = seconds(6);

#[derive(Clone, Debug)]
pub enum EngineEvent {
    /// Every source has answered or failed. Comes once.
    Synced,
    Finding(Transition, Arc<Finding>),
    Incident(IncidentChange, Arc<Incident>),
    Timeline(SiteId, TimelineEntry),
}

/// An engine's state, as a keyframe holds it.
#[derive(Clone, Default)]
pub struct Setup {
    pub clusters: Vec<(Text, Vec<Provider>)>,
    pub inputs: Vec<Input>,
    /// This and `findings` come only from recordings before format 3, which hold no conclusions and are judged again.
    pub tunings: Tunings,
    pub findings: Vec<Progress>,
    pub histories: Vec<(SiteId, SiteHistory)>,
    /// When the session began.
    pub began: Option<Time>,
    pub past: Past,
}

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Engine {
    clusters: Vec<Cluster>,
    tracker: Tracker,
    investigator: Investigator,
    timeline: Timeline,
    ended: imbl::Vector<(Time, Arc<Finding>)>,
    ended_incidents: imbl::Vector<(Time, Arc<Incident>)>,
    announcements: Announcements,
    follow_ups: FollowUps,
    /// What could be seen of each site at the last step. When that changes, all of it is judged again.
    readable_sources: BTreeMap<SiteId, Vec<bool>>,
    /// Large regions with changes that their site rules will see only at the next tick. No confirming read counts until
    /// then.
    behind: HashSet<SiteId>,
    pacing: BTreeMap<SiteId, Pacing>,
    events: Vec<EngineEvent>,
    now: Option<Time>,
    began: Option<Time>,
    sites_judged: Time,
    listed_at: Option<Time>,
    /// When the first read ran into a failure that may pass.
    failing_since: Option<Time>,
    synced: bool,
    knows_earlier: bool,
    loads_first: bool,
    /// A recording from an earlier release lacks newer reads, so they are not waited for.
    is_from_recording: bool,
}

impl Engine {
    pub fn new(clusters: Vec<Cluster>, tunings: Tunings) -> Self {
        Self { clusters, tracker: Tracker::new(tunings), ..Self::default() }
    }

    /// Logs and check output are then never asked for.
    pub fn read_no_quotes(&mut self) {
        self.clusters.iter_mut().for_each(|cluster| cluster.without_quotes = true);
    }

    pub fn from_setup(Setup { clusters, tunings, inputs, findings, histories, began, past }: Setup) -> Self {
        let mut engine =
            Self::new(clusters.into_iter().map(|(name, providers)| Cluster::new(name, providers)).collect(), tunings);
        (engine.tracker.inherited, engine.began, engine.is_from_recording) = (findings, began, true);
        engine.set_loading(true);
        for input in inputs {
            engine.apply(input);
        }
        engine.set_loading(false);
        // The state alone dates some entries otherwise, and stands in only where format 1 has no timeline.
        if !past.timeline.is_empty() {
            engine.timeline = Timeline::default();
        }
        engine.add_past(past);
        for (id, history) in histories {
            if let Some(site) = engine.clusters.iter_mut().find_map(|cluster| cluster.sites.get_mut(&id)) {
                site.restore_history(history);
            }
        }
        engine
    }

    pub fn setup(&self) -> Setup {
        let at = self.now.unwrap_or_default();
        Setup {
            clusters: self
                .clusters
                .iter()
                .map(|cluster| (cluster.name.clone(), cluster.entry_points.keys().copied().collect()))
                .collect(),
            histories: self
                .clusters
                .iter()
                .flat_map(|cluster| &cluster.sites)
                .map(|(id, site)| (id.clone(), site.history()))
                .collect(),
            inputs: self.clusters.iter().flat_map(|cluster| cluster.as_inputs(at)).collect(),
            began: self.began,
            past: self.own_past(),
            ..Setup::default()
        }
    }

    /// Without the findings of earlier sessions, which their own recordings hold.
    fn own_past(&self) -> Past {
        let is_own = |at: Time| Some(at) >= self.began;
        let entries =
            self.timeline.newest_first().filter(|(entry, _)| entry.topic != Topic::Finding || is_own(entry.at));
        Past {
            timeline: entries.cloned().collect(),
            ended: self.ended.iter().filter(|(at, _)| is_own(*at)).cloned().collect(),
            ended_incidents: self.ended_incidents.iter().filter(|(at, _)| is_own(*at)).cloned().collect(),
        }
    }

    pub fn add_past(&mut self, Past { timeline, ended, ended_incidents }: Past) {
        for (entry, site) in &timeline {
            self.timeline.add(site, entry);
        }
        keep_newest(&mut self.ended, ended.into_iter().rev());
        keep_newest(&mut self.ended_incidents, ended_incidents.into_iter().rev());
    }

    pub fn apply(&mut self, input: Input) {
        match input.event {
            Event::Discovery { cluster, provider, outcome } => {
                if let Some(cluster) = self.clusters.iter_mut().find(|own| own.name == cluster) {
                    cluster.discover(provider, outcome);
                }
            }
            Event::Focus(nodes) => self.clusters.iter_mut().for_each(|cluster| cluster.focus_on(&nodes)),
            Event::AskedAbout(interest) => self.investigator.ask_about(interest),
            Event::Mutes(mutes) => self.tracker.mutes = mutes,
            Event::Earlier(past) => {
                self.add_past(*past);
                self.knows_earlier = true;
            }
            Event::Acknowledged(finding) => self.tracker.acknowledge(&finding),
            Event::Acted { site, report, succeeded, repaired } => {
                let severity = if succeeded { Severity::Info } else { Severity::Warning };
                self.timeline.add(&site, &TimelineEntry::new(input.at, Topic::Action, severity, report, None));
                if let Some(finding) = repaired {
                    self.tracker.repaired(finding, input.at);
                }
            }
            Event::Site(site, update) => self.change_site(&site, |cluster| cluster.apply(&site, update, input.at)),
            Event::Logged(site, server, event) => {
                // A line whose region is unknown bears on every site.
                self.sites_judged = Time::default();
                self.change_site(&site, |cluster| {
                    cluster.change_site(&site, input.at, |site, effects| {
                        site.apply_logged(&server, event, input.at, effects);
                    })
                });
            }
            Event::Reply(site, reply) => {
                if !self.synced || reply.is_evidence() {
                    self.investigator.note_new_evidence();
                }
                self.change_site(&site, |cluster| reply.apply(cluster, &site, input.at));
            }
        }
    }

    /// A poll that most likely changes nothing, and so can wait for the next tick.
    pub fn is_routine(&self, event: &Event) -> bool {
        match event {
            Event::Site(site, Update::Leadership(leadership)) => find_site(&self.clusters, site)
                .is_some_and(|site| leadership.leader.is_some() && site.raft.leader == leadership.leader),
            Event::Site(_, Update::Events(_, changes)) => changes.is_empty(),
            Event::Site(_, Update::Timing(_) | Update::Autopilot(_) | Update::Keys(_) | Update::ServerViews(_))
            | Event::Discovery { outcome: Ok(_), .. } => true,
            // Only site rules read these, and in a large region those run at the tick anyway.
            Event::Reply(site, reply) => {
                matches!(
                    **reply,
                    Reply::Probe(_, Ok(Reach::Open)) | Reply::Metrics(..) | Reply::AgentLog(AgentRef::Server { .. }, _)
                ) && find_site(&self.clusters, site).is_some_and(Site::is_large)
            }
            _ => false,
        }
    }

    fn change_site(&mut self, site: &SiteId, change: impl FnOnce(&mut Cluster) -> Vec<TimelineEntry>) {
        let Some(cluster) = self.clusters.iter_mut().find(|own| own.name == site.cluster) else { return };
        for entry in change(cluster) {
            // Entries from before the first full read are history, and `watch` does not announce them.
            if self.timeline.add(site, &entry) && self.listed_at.is_some_and(|at| self.synced && entry.at >= at) {
                self.events.push(EngineEvent::Timeline(site.clone(), entry));
            }
        }
    }

    /// Judges what has changed, and returns what has happened since the last step.
    pub fn step(&mut self, now: Time) -> Vec<EngineEvent> {
        self.began.get_or_insert(now);
        if self.now.replace(now).is_some_and(|last| now.since(last) > LONGEST_STEP || now < last) {
            self.tracker.hold_all(now);
            self.readable_sources.clear();
            self.sites_judged = Time::default();
        }
        let tick = now.since(self.sites_judged) >= TICK;
        if tick {
            self.sites_judged = now;
        }
        self.tracker.is_first_read = !self.synced;
        let is_loading = self.is_loading(now);
        self.set_loading(is_loading);
        for position in 0..self.clusters.len() {
            self.judge_cluster(position, now, tick);
        }
        let watched_since = self.listed_at.filter(|_| self.synced);
        let investigated = self.investigator.update(&self.clusters, self.tracker.findings(), now, watched_since);
        for (finding, found) in investigated {
            self.tracker.investigated(&finding, found);
        }
        let (clusters, behind) = (&self.clusters, &self.behind);
        let was_read_again = |site: &SiteId, query: &_, asked| {
            !behind.contains(site) && find_site(clusters, site).is_some_and(|site| site.read_since(query, asked))
        };
        let announced = self.announced_before_keyframe();
        for (transition, finding) in self.tracker.advance(now, clusters, was_read_again) {
            if transition == Transition::Confirmed && announced.contains(&finding.id) {
                continue;
            }
            self.announce(transition, finding, now);
        }
        self.follow_ups.collect_queries(&self.clusters, &self.tracker, &self.investigator);
        if !self.synced && !is_loading && self.has_first_read(now) {
            self.synced = true;
            self.events.push(EngineEvent::Synced);
        }
        // Until the first read has brought its evidence, one outage may still look like several.
        let changes = if self.synced { self.announcements.update(&self.tracker.incidents) } else { Vec::new() };
        for (change, incident) in changes {
            if change == IncidentChange::Closed(None) {
                keep_newest(&mut self.ended_incidents, [(now, Arc::clone(&incident))]);
            }
            self.events.push(EngineEvent::Incident(change, incident));
        }
        std::mem::take(&mut self.events)
    }

    pub fn findings(&self) -> impl Iterator<Item = &Arc<Finding>> {
        self.tracker.findings()
    }

    pub fn pending_queries(&self) -> &PendingQueries {
        &self.follow_ups.pending_queries
    }

    pub fn observation(&self) -> Observation {
        let now = self.now.unwrap_or_default();
        Observation {
            now,
            synced: self.synced,
            awaits_evidence: self.awaits(Priority::Evidence, now),
            awaits_checks: self.investigator.unread_checks.iter().any(|(site, query)| {
                find_site(&self.clusters, site).is_some_and(|site| site.why_unread(query) == Unreadable::NotYetRead)
            }),
            asked_about: self.investigator.asked.interest.clone(),
            examinations: self.investigator.asked.examinations.clone(),
            awaits_asked: self.awaits(Priority::Asked, now),
            is_recorded: false,
            first_read: self.listed_at,
            began: self.began.unwrap_or(now),
            knows_earlier: self.knows_earlier,
            clusters: self.clusters.clone(),
            incidents: self.tracker.incidents.clone(),
            muted: self.tracker.findings().filter(|finding| finding.mute.is_some()).cloned().collect(),
            not_checked: not_checked::collect(&self.clusters, &self.follow_ups, &self.tracker, now),
            timeline: self.timeline.clone(),
            ended: self.ended.clone(),
            ended_incidents: self.ended_incidents.clone(),
            journal: Arc::default(),
        }
    }

    fn judge_cluster(&mut self, position: usize, now: Time, tick: bool) {
        let Some(cluster) = self.clusters.get_mut(position) else { return };
        let (changed, relink) = cluster.take_changes(now);
        if tick {
            cluster.sample(now);
        }
        let mut newly_readable = Vec::new();
        for site in cluster.sites.values() {
            let coverage = coverage(site, now);
            if self.readable_sources.get(&site.id) != Some(&coverage) {
                self.readable_sources.insert(site.id.clone(), coverage);
                newly_readable.push(&site.id);
            }
        }
        let mut due = Vec::new();
        for site in cluster.sites.values() {
            let mut scopes = changed.get(&site.id).map(|changed| changed.scopes.clone()).unwrap_or_default();
            scopes.extend(self.follow_ups.due(&site.id, &changed, now));
            let is_all_due =
                relink || newly_readable.iter().any(|other| **other == site.id || other.provider != site.id.provider);
            if is_all_due {
                scopes.extend(all_scopes(site).chain(self.tracker.scopes_with_findings(&site.id).cloned()));
                scopes.extend(self.follow_ups.scopes(&site.id).cloned());
            }
            if tick {
                scopes.insert(Scope::Site);
                self.behind.remove(&site.id);
            } else if self.synced && site.is_large() && scopes.remove(&Scope::Site) {
                self.behind.insert(site.id.clone());
            }
            if (tick && self.synced) || site.registry.unread().next().is_none() {
                scopes.extend(self.follow_ups.waiting(&site.id).cloned());
            }
            due.push((site.id.clone(), scopes, is_all_due));
        }
        let unchanged = Changed::default();
        for (id, scopes, is_all_due) in due {
            let changed = changed.get(&id).unwrap_or(&unchanged);
            let jobs = scopes.iter().filter_map(|scope| if let Scope::Job(job) = scope { Some(job) } else { None });
            if !cluster.is_loading {
                cluster.count_health(&id, jobs, Some(changed).filter(|_| !is_all_due), now);
            }
            if let Some(site) = cluster.sites.get(&id) {
                let pacing = self.pacing.entry(id).or_default();
                let is_large = self.synced && site.is_large();
                pacing.begin_step(changed, tick, is_large && !is_all_due);
                judge(&Context { now, cluster, site }, scopes, pacing, &mut self.tracker, &mut self.follow_ups);
            }
        }
    }

    /// The rules find these anew in the first step after a keyframe, but nothing has happened at that moment.
    fn announced_before_keyframe(&self) -> BTreeSet<Text> {
        let confirmed: BTreeSet<&Text> =
            self.tracker.inherited.iter().filter(|each| each.confirmed).map(|each| &each.finding).collect();
        if confirmed.is_empty() {
            return BTreeSet::new();
        }
        let listed = self.timeline.newest_first().filter_map(|(entry, _)| match &entry.object {
            Some(ObjectRef::Finding(id)) => Some(id),
            _ => None,
        });
        listed.filter(|id| confirmed.contains(id)).cloned().collect()
    }

    fn announce(&mut self, transition: Transition, finding: Arc<Finding>, now: Time) {
        let (rule, signal) = (finding.rule, &finding.signal);
        if finding.is_confirmed() && finding.worst > Severity::Info {
            let (severity, text) = match transition {
                Transition::Cleared => (Severity::Info, format!("cleared {rule}: {}", signal.summary)),
                _ => (signal.severity, format!("{rule}: {}", signal.summary)),
            };
            if transition == Transition::Cleared {
                keep_newest(&mut self.ended, [(now, Arc::clone(&finding))]);
            }
            let entry =
                TimelineEntry::new(now, Topic::Finding, severity, text, Some(ObjectRef::Finding(finding.id.clone())));
            let name = [&signal.names.job, &signal.names.node_name, &signal.names.service].into_iter().flatten().next();
            self.timeline.add(&finding.site, &entry.in_burst(name.unwrap_or(&finding.site.name), &rule));
        }
        self.events.push(EngineEvent::Finding(transition, finding));
    }

    /// A time-out of the entry point or a dead region has been waited for already, and is left out.
    fn has_passing_failure(&self, now: Time) -> bool {
        let is_error_reply = |failure: &Failure| matches!(failure.kind, FailureKind::Throttled | FailureKind::Rejected);
        let may_pass = |why: Unreadable| matches!(why, Unreadable::Failed(failure) if failure.may_pass());
        let of_site = |site: &Site| match site.coverage.check(Source::Leadership, now) {
            Ok(()) => {
                let queries =
                    self.follow_ups.pending_queries.get(&site.id).into_iter().flat_map(|queries| queries.iter());
                let single = queries
                    .filter(|(priority, _)| *priority == Priority::FullRead)
                    .map(|(_, query)| site.why_unread(query));
                let tables = Source::TABLES.into_iter().filter_map(|source| site.require_current(&[source], now).err());
                tables.chain(single).any(may_pass)
            }
            Err(why) => matches!(why, Unreadable::Failed(failure) if is_error_reply(&failure)),
        };
        self.clusters.iter().any(|cluster| {
            cluster.entry_points.values().flat_map(|entry| &entry.failure).any(is_error_reply)
                || cluster.sites.values().any(of_site)
        })
    }

    /// Whether a query of this priority has had no answer yet, in a site that can be reached.
    fn awaits(&self, priority: Priority, now: Time) -> bool {
        // Probing a large region takes minutes, so there the first read only says how far it got.
        let is_awaited = |site: &&Site| priority != Priority::Probe || site.workload.nodes.len() <= probes::HANDFUL;
        let sites = self.clusters.iter().flat_map(|cluster| cluster.sites.values()).filter(is_awaited);
        sites.filter(|site| site.coverage.check(Source::Leadership, now).is_ok()).any(|site| {
            let queries = self.follow_ups.pending_queries.get(&site.id).into_iter().flat_map(|queries| queries.iter());
            // Whoever asks about a job in a large region should not wait while the findings of others are confirmed.
            let is_for_later = |query: &Query| {
                priority == Priority::Urgent
                    && site.is_large()
                    && self.investigator.asked.interest.is_elsewhere(&site.id, query)
            };
            queries
                .filter(|(own, query)| *own == priority && !is_for_later(query))
                .any(|(_, query)| site.why_unread(query) == Unreadable::NotYetRead)
        })
    }

    fn has_first_read(&mut self, now: Time) -> bool {
        if self.has_passing_failure(now) && now.since(*self.failing_since.get_or_insert(now)) < RETRY_TIMEOUT {
            return false;
        }
        let sites = || self.clusters.iter().flat_map(|cluster| cluster.sites.values());
        let awaits = |priority| self.awaits(priority, now);
        let discovered =
            self.clusters.iter().flat_map(|cluster| cluster.entry_points.values()).all(|entry| entry.answered);
        if !discovered || !sites().all(|site| site.has_settled(now)) || awaits(Priority::FullRead) {
            return false;
        }
        let prompt_pending =
            [Priority::Urgent, Priority::Probe, Priority::Checks, Priority::OtherChecks, Priority::Files]
                .into_iter()
                .chain([Priority::Servers, Priority::Evidence].into_iter().filter(|_| !self.is_from_recording))
                .any(awaits);
        let listed_at = *self.listed_at.get_or_insert(now);
        !prompt_pending || now.since(listed_at) > URGENT_READS_TIMEOUT
    }
}

fn keep_newest<T: Clone>(kept: &mut imbl::Vector<(Time, T)>, more: impl IntoIterator<Item = (Time, T)>) {
    for item in more {
        kept.insert(kept.iter().take_while(|(at, _)| *at > item.0).count(), item);
    }
    kept.truncate(kept.len().min(ENDED_KEPT));
}

fn coverage(site: &Site, now: Time) -> Vec<bool> {
    let sources = site.coverage.sources().filter(|source| !matches!(source, Source::Autopilot | Source::Servers));
    sources.map(|source| site.require_current(&[source], now).is_ok()).chain([site.visibility.is_ok()]).collect()
}

fn all_scopes(site: &Site) -> impl Iterator<Item = Scope> {
    let jobs = site.workload.job_keys().cloned().map(Scope::Job);
    jobs.chain(site.registry.services().cloned().map(Scope::Service)).chain([Scope::Site])
}
