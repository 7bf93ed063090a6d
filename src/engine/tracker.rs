//! Owns the life of a finding: suspected, confirmed after its grace and its second reads, held while unseen, cleared.

use foldhash::{HashMap, HashSet};

use crate::diagnosis::graph::link_causes;
use crate::diagnosis::incidents::form;
use crate::diagnosis::rule::{Investigates, Rule};
use crate::diagnosis::verdict::Unknown;
use crate::engine::mutes::covering;
use crate::engine::prelude::*;

/// Second reads are asked for this long before the grace ends, so that they add no delay.
const SECOND_READ_LEAD: Duration = seconds(2);
const HEAD_START: Duration = seconds(4);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
    Suspected,
    Confirmed,
    Cleared,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Logged {
    Nothing,
    Quote,
    KnownCause,
}

#[derive(Clone)]
struct Tracked {
    finding: Arc<Finding>,
    /// Since when it has held while its data was readable. Time without data does not count toward the grace period.
    watched_since: Time,
    began: Option<Time>,
    grace: Duration,
    breaks: &'static [Edge],
    second_reads_asked: Option<Time>,
    /// The most that agents' logs have said so far.
    logged: Logged,
}

impl Tracked {
    fn due(&self) -> Time {
        self.began.unwrap_or(self.watched_since) + self.grace
    }

    fn hold(&mut self, now: Time) {
        if self.finding.unverified_since.is_none() {
            Arc::make_mut(&mut self.finding).unverified_since = Some(now);
        }
        self.second_reads_asked = None;
    }
}

/// How far a finding had come at a keyframe from before format 3, after which the rules are about to find it again.
#[derive(Clone)]
pub struct Progress {
    pub finding: Text,
    pub since: Time,
    pub watched_since: Time,
    pub confirmed: bool,
    pub acknowledged: bool,
    pub worst: Severity,
    /// The rule, the site and the diagnosis of a finding that stays, whose signal may have faded.
    pub latched: Option<(Text, SiteId, Signal)>,
}

#[derive(Clone, Default)]
pub struct Tracker {
    /// Counts until the next `advance`.
    pub inherited: Vec<Progress>,
    pub tunings: Tunings,
    pub mutes: Vec<Mute>,
    pub is_first_read: bool,
    /// Worst first, as of the last `advance`.
    pub incidents: Vec<Arc<Incident>>,
    cases: BTreeMap<Text, Tracked>,
    /// The findings that each scope's last verdict left open.
    open: HashMap<RuleId, BTreeMap<SiteId, HashMap<Scope, Vec<Text>>>>,
    /// Findings to announce: new ones, those that got worse or gained a quote from an agent, and latched ones whose fault has happened again.
    opened: Vec<Text>,
    cleared: Vec<Arc<Finding>>,
    repairs: HashMap<Text, Time>,
    /// The findings that `incidents` were formed from, and whether the time before had the same.
    formed_from: (Vec<Arc<Finding>>, bool),
}

impl Tracker {
    pub fn new(tunings: Tunings) -> Self {
        Self { tunings, ..Self::default() }
    }

    pub fn is_switched_off(&self, rule: &Rule) -> bool {
        self.tunings.get(&*rule.id).is_some_and(|tuning| tuning.switched_off)
    }

    pub fn findings(&self) -> impl Iterator<Item = &Arc<Finding>> + Clone {
        self.cases.values().map(|case| &case.finding)
    }

    fn open_in(&self, rule: RuleId, site: &SiteId) -> Option<&HashMap<Scope, Vec<Text>>> {
        self.open.get(&rule)?.get(site)
    }

    pub fn has_findings(&self, rule: RuleId, site: &SiteId) -> bool {
        self.open_in(rule, site).is_some_and(|scopes| !scopes.is_empty())
    }

    pub fn has_findings_in(&self, rule: RuleId, site: &SiteId, scope: &Scope) -> bool {
        self.open_in(rule, site).is_some_and(|scopes| scopes.contains_key(scope))
    }

    pub fn scopes_with_findings<'a>(&'a self, site: &'a SiteId) -> impl Iterator<Item = &'a Scope> {
        self.open.values().filter_map(|sites| sites.get(site)).flat_map(HashMap::keys)
    }

    /// Each second read that a suspicion waits for, with its rule and the time from which a read counts.
    pub fn awaited_second_reads(&self) -> impl Iterator<Item = (RuleId, &SiteId, &Query, Time)> {
        let asking = self.cases.values().filter_map(|case| Some((case, case.second_reads_asked?)));
        asking.flat_map(|(case, asked)| {
            case.finding.signal.second_reads.iter().map(move |(site, query)| (case.finding.rule, site, query, asked))
        })
    }

    pub fn record(
        &mut self,
        place: (&Rule, &SiteId, &Scope),
        mut signals: Vec<Signal>,
        unknowns: &[Unknown],
        now: Time,
    ) {
        let (rule, site, scope) = place;
        if signals.is_empty() && !self.has_findings_in(rule.id, site, scope) {
            return;
        }
        super::tuning::apply(&self.tunings, &rule.id, &mut signals);
        signals
            .retain(|each| !each.only_keeps_open || self.cases.contains_key(&finding_id(rule.id, site, &each.names)));
        let before =
            self.open.get_mut(&rule.id).and_then(|sites| sites.get_mut(site)?.remove(scope)).unwrap_or_default();
        let mut open: Vec<Text> =
            signals.into_iter().map(|signal| self.open_or_update(rule, site, signal, now)).collect();
        open.sort();
        open.dedup();
        let absent: Vec<Text> = before.into_iter().filter(|id| open.binary_search(id).is_err()).collect();
        for id in absent {
            let Some(case) = self.cases.get_mut(&id) else { continue };
            if unknowns.iter().any(|unknown| unknown.covers(&case.finding.signal.names)) {
                case.hold(now);
                open.push(id);
            } else if rule.latches && case.finding.is_confirmed() && !case.finding.acknowledged {
                let finding = Arc::make_mut(&mut case.finding);
                (finding.faded_at, finding.unverified_since) = (finding.faded_at.or(Some(now)), None);
                open.push(id);
            } else {
                self.cleared.extend(self.cases.remove(&id).map(|case| case.finding));
            }
        }
        if !open.is_empty() {
            self.open.entry(rule.id).or_default().entry(site.clone()).or_default().insert(scope.clone(), open);
        }
    }

    /// The rule cannot be judged in that site: its findings stand as they are.
    pub fn hold(&mut self, rule: &Rule, site: &SiteId, now: Time) {
        for id in
            self.open.get(&rule.id).and_then(|sites| sites.get(site)).into_iter().flat_map(HashMap::values).flatten()
        {
            if let Some(case) = self.cases.get_mut(id) {
                case.hold(now);
            }
        }
    }

    /// A finding whose signal has faded ends. One that still holds stays on as info.
    pub fn acknowledge(&mut self, id: &Text) {
        let latches = |case: &&mut Tracked| rules::named(&case.finding.rule).is_some_and(|rule| rule.latches);
        let Some(case) = self.cases.get_mut(id).filter(latches) else { return };
        let finding = Arc::make_mut(&mut case.finding);
        (finding.acknowledged, finding.signal.severity) = (true, Severity::Info);
        if finding.faded_at.is_some() {
            self.cleared.extend(self.cases.remove(id).map(|case| case.finding));
        }
    }

    pub fn investigated(&mut self, id: &Text, found: Arc<Investigation>) {
        if let Some(case) = self.cases.get_mut(id) {
            // An agent may take longer to log the cause than the finding takes to be confirmed.
            let samples_logs =
                rules::named(&case.finding.rule).is_some_and(|rule| rule.investigates == Investigates::Agents);
            let logged = if found.reason.is_some() { Logged::KnownCause } else { Logged::Quote };
            if samples_logs && !found.evidence.is_empty() && logged > case.logged {
                case.logged = logged;
                self.opened.extend(case.finding.is_confirmed().then(|| id.clone()));
            }
            Arc::make_mut(&mut case.finding).investigation = Some(found);
        }
    }

    /// If the finding opens again, it says that it came back.
    pub fn repaired(&mut self, id: Text, at: Time) {
        self.repairs.insert(id, at);
    }

    /// The console was not running for a while, as when the machine slept.
    pub fn hold_all(&mut self, now: Time) {
        self.cases.values_mut().for_each(|case| case.hold(now));
    }

    /// Confirms what is due and was read again, forms incidents, and returns what changed since the last call.
    pub fn advance(
        &mut self,
        now: Time,
        clusters: &[Cluster],
        was_read_again: impl Fn(&SiteId, &Query, Time) -> bool,
    ) -> Vec<(Transition, Arc<Finding>)> {
        for progress in std::mem::take(&mut self.inherited) {
            self.resume(progress, now);
        }
        let mut confirmed = Vec::new();
        for (id, case) in &mut self.cases {
            let finding = &case.finding;
            let is_open_question =
                !finding.signal.only_keeps_open && !finding.is_confirmed() && finding.unverified_since.is_none();
            if !is_open_question || now + SECOND_READ_LEAD < case.due() {
                continue;
            }
            let asked = *case.second_reads_asked.get_or_insert(now);
            if now >= case.due()
                && finding.signal.second_reads.iter().all(|(site, query)| was_read_again(site, query, asked))
            {
                case.second_reads_asked = None;
                Arc::make_mut(&mut case.finding).standing = FindingState::Confirmed;
                confirmed.push(id.clone());
            }
        }
        self.form_incidents(clusters, now);
        let mut seen = HashSet::default();
        let changed = confirmed.into_iter().chain(self.opened.drain(..)).filter(|id| seen.insert(id.clone()));
        let changed = changed.filter_map(|id| self.cases.get(&id)).map(|Tracked { finding, .. }| {
            (if finding.is_confirmed() { Transition::Confirmed } else { Transition::Suspected }, Arc::clone(finding))
        });
        let cleared = self.cleared.drain(..).map(|finding| (Transition::Cleared, finding));
        cleared.chain(changed).filter(|(_, finding)| finding.mute.is_none()).collect()
    }

    /// An incident goes on from the one before, so only a second round with the same findings is sure to change nothing.
    fn form_incidents(&mut self, clusters: &[Cluster], now: Time) {
        let (before, has_settled) = &self.formed_from;
        let is_unchanged = self.findings().map(Arc::as_ptr).eq(before.iter().map(Arc::as_ptr));
        let depends_on_more =
            |incident: &Arc<Incident>| incident.recovering_since.is_some() || incident.summary_of_nodes.is_some();
        let has_mutes = !self.mutes.is_empty() || self.findings().any(|finding| finding.mute.is_some());
        if is_unchanged && *has_settled && !has_mutes && !self.incidents.iter().any(depends_on_more) {
            return;
        }
        self.link_causes();
        let mut incidents = form(self.findings(), &self.incidents, clusters, now);
        if self.apply_mutes(&incidents, clusters, now) {
            incidents = form(self.findings(), &self.incidents, clusters, now);
        }
        let is_steady = is_unchanged && !self.incidents.iter().any(depends_on_more);
        (self.incidents, self.formed_from) = (incidents, (self.findings().cloned().collect(), is_steady));
    }

    fn open_or_update(&mut self, rule: &Rule, site: &SiteId, mut signal: Signal, now: Time) -> Text {
        let Signal { since, extra_grace, only_keeps_open, .. } = signal;
        let id = finding_id(rule.id, site, &signal.names);
        let known = self.cases.remove(&id);
        let began = since.map(|since| since.min(now));
        let earlier = known.as_ref().map(|case| &case.finding);
        signal.owner = signal.owner.or_else(|| earlier?.signal.owner.clone());
        // An acknowledgement covers what had happened by then, and not a later repeat.
        let is_repeat = rule.latches && known.as_ref().is_some_and(|case| since > case.finding.signal.since);
        let acknowledged = !is_repeat && earlier.is_some_and(|finding| finding.acknowledged);
        if acknowledged {
            signal.severity = Severity::Info;
        }
        let worst_so_far = earlier.filter(|finding| finding.is_confirmed()).map(|finding| finding.worst);
        let has_worsened = worst_so_far.is_some_and(|worst| signal.severity > worst);
        // How long an outage had lasted before the console started is not known, but it is seldom that it had just begun.
        let head_start =
            if self.is_first_read && signal.severity == Severity::Critical { HEAD_START } else { Duration::ZERO };
        let finding = Finding {
            investigation: earlier.and_then(|finding| finding.investigation.clone()),
            worst: signal.severity.max(worst_so_far.unwrap_or_default()),
            id: id.clone(),
            rule: rule.id,
            site: site.clone(),
            standing: earlier.map_or(FindingState::Suspected, |finding| finding.standing),
            since: earlier.map_or(now, |finding| finding.since).min(began.unwrap_or(now)),
            signal,
            cause: earlier.and_then(|finding| finding.cause.clone()),
            unverified_since: None,
            faded_at: None,
            repaired_at: earlier.map_or_else(|| self.repairs.get(&id).copied(), |finding| finding.repaired_at),
            acknowledged,
            mute: earlier.and_then(|finding| finding.mute.clone()),
        };
        if known.is_none() || has_worsened || (is_repeat && finding.is_confirmed()) {
            self.opened.push(id.clone());
        }
        // One that is as it was keeps its address, by which the recorder and the screen know that quickly.
        let finding = earlier.filter(|earlier| ***earlier == finding).cloned().unwrap_or_else(|| Arc::new(finding));
        let logged = known.as_ref().map_or(Logged::Nothing, |case| case.logged);
        let watched = known.filter(|case| case.finding.unverified_since.is_none());
        let case = Tracked {
            finding,
            watched_since: watched.as_ref().map_or(now - head_start, |case| case.watched_since),
            // A server whose clock is ahead of ours must not put the end of the grace off for ever.
            began: began.filter(|began| *began < now).min(watched.as_ref().map(|case| case.watched_since).or(began)),
            grace: self
                .tunings
                .get(&*rule.id)
                .and_then(|tuning| tuning.grace)
                .unwrap_or(rule.grace)
                .saturating_add(extra_grace),
            breaks: rule.breaks,
            second_reads_asked: watched.and_then(|case| case.second_reads_asked).filter(|_| !only_keeps_open),
            logged,
        };
        self.cases.insert(id.clone(), case);
        id
    }

    fn resume(
        &mut self,
        Progress { finding: id, since, watched_since, confirmed, acknowledged, worst, latched }: Progress,
        now: Time,
    ) {
        if let Some((name, site, signal)) = latched.filter(|_| !self.cases.contains_key(&id))
            && let Some(rule) = rules::named(&name)
        {
            let id = self.open_or_update(rule, &site, signal, now);
            self.open.entry(rule.id).or_default().entry(site).or_default().entry(Scope::Site).or_default().push(id);
        }
        let Some(case) = self.cases.get_mut(&id) else { return };
        let finding = Arc::make_mut(&mut case.finding);
        (finding.since, finding.acknowledged, case.watched_since) = (since, acknowledged, watched_since);
        finding.worst = finding.worst.max(worst);
        finding.standing = if confirmed { FindingState::Confirmed } else { FindingState::Suspected };
    }
    /// Returns whether any changed. A finding whose mute has ended is announced again.
    fn apply_mutes(&mut self, incidents: &[Arc<Incident>], clusters: &[Cluster], now: Time) -> bool {
        let (covered, mut has_changed) = (covering(&self.mutes, incidents, clusters, now), false);
        for (id, case) in &mut self.cases {
            let mute = covered.get(id).copied();
            if case.finding.mute.as_ref() != mute {
                self.opened.extend(mute.is_none().then(|| id.clone()));
                (Arc::make_mut(&mut case.finding).mute, has_changed) = (mute.cloned(), true);
            }
        }
        has_changed
    }

    fn link_causes(&mut self) {
        let findings: Vec<_> = self.cases.values().map(|case| (case.breaks, &*case.finding)).collect();
        let mut causes = link_causes(&findings, |id| self.cases.contains_key(id));
        let all = self.cases.iter().map(|(id, case)| (id, case, causes.remove(id)));
        let changed: Vec<_> = all
            .filter(|(_, case, cause)| case.finding.cause != *cause)
            .map(|(id, _, cause)| (id.clone(), cause))
            .collect();
        for (id, cause) in changed {
            if let Some(case) = self.cases.get_mut(&id) {
                Arc::make_mut(&mut case.finding).cause = cause;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::{Link, ObjectRef, Provider, SubjectNames};
    use crate::testing::{START, TestCluster, east};

    #[test]
    fn a_cycle_of_causes_keeps_one_root() {
        let rule = rules::named("node-down").unwrap();
        let subject =
            |number: usize| SubjectNames { node: Some((number % 3).to_string().into()), ..SubjectNames::default() };
        let node = |number: usize| ObjectRef::Node((number % 3).to_string().into());
        let signal = |number| Signal {
            links: vec![Link { edge: Edge::RunsOn, site: east(), to: node(number + 1), is_stated: true }],
            subject: node(number),
            names: subject(number),
            ..Signal::default()
        };
        let mut tracker = Tracker::default();
        tracker.record((rule, &east(), &Scope::Site), (0..3).map(signal).collect(), &[], START);
        tracker.advance(START, &[], |_, _, _| true);
        let roots = tracker.findings().filter(|finding| finding.cause.is_none()).count();
        assert_eq!((tracker.findings().count(), roots), (3, 1));
    }

    #[test]
    fn a_finding_that_gets_worse_is_announced_again_and_remembers_its_worst() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
        let announced =
            |cluster: &TestCluster| cluster.alarms().iter().filter(|rule| **rule == "service-missing").count();
        cluster.registrations.pop();
        assert_eq!(announced(cluster.pass(15)), 1);
        let last = cluster.registrations.remove(0);
        cluster.pass(1).registrations.push(last);
        let finding = cluster.pass(1).only("service-missing");
        assert_eq!(
            (announced(&cluster), finding.signal.severity, finding.worst),
            (2, Severity::Warning, Severity::Critical)
        );
    }
}
