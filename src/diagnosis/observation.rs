//! Everything that is known at one moment. Screens and reports read nothing else.

use crate::diagnosis::incidents::id_by_subject;
use crate::diagnosis::prelude::*;

#[derive(Clone, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Observation {
    pub now: Time,
    /// Every source has answered or failed at least once.
    pub synced: bool,
    /// When that was so.
    pub first_read: Option<Time>,
    /// When the session began.
    pub began: Time,
    /// What earlier recordings hold has been added to `timeline` and `ended`.
    pub knows_earlier: bool,
    /// A log, a check's output or a node's measurements have been asked for, and have yet to come.
    pub awaits_evidence: bool,
    /// The same for the checks of the jobs that are asked about.
    pub awaits_checks: bool,
    /// As of the last `Event::AskedAbout`.
    pub asked_about: Interest,
    /// Something that it asks for has had no answer yet.
    pub awaits_asked: bool,
    /// Of the targets that it names.
    pub examinations: Vec<((SiteId, ObjectRef), Arc<Examination>)>,
    /// It is from a recording or a bundle, and `now` is long gone.
    pub is_recorded: bool,
    pub clusters: Vec<Cluster>,
    /// Worst first. Those that are muted are among them.
    pub incidents: Vec<Arc<Incident>>,
    /// They are in no other list or count.
    pub muted: Vec<Arc<Finding>>,
    /// Alarms that have cleared, and when, as they were just before. Newest first.
    pub ended: imbl::Vector<(Time, Arc<Finding>)>,
    pub ended_incidents: imbl::Vector<(Time, Arc<Incident>)>,
    pub not_checked: Vec<NotChecked>,
    pub timeline: Timeline,
    /// It is no input of the engine, so no recording holds it.
    pub journal: Arc<Journal>,
}

impl Observation {
    pub fn sites(&self) -> impl Iterator<Item = (&Cluster, &Site)> {
        self.clusters.iter().flat_map(|cluster| cluster.sites.values().map(move |site| (cluster, site)))
    }

    /// The log of some leader is being opened, and has yet to bring its first seconds. Its earlier log does as well.
    pub fn awaits_leaders_logs(&self) -> bool {
        self.sites().any(|(cluster, site)| {
            let is_read = !cluster.without_quotes && site.coverage.check(Source::Leadership, self.now).is_ok();
            let is_awaited = |leader: AgentRef| {
                !site.read_since(&Query::PastLog(leader.clone()), self.began)
                    && !site.reads.contains_key(&Query::AgentLog(leader))
            };
            is_read && site.leader_agent().is_some_and(is_awaited)
        })
    }

    pub fn site(&self, id: &SiteId) -> Option<(&Cluster, &Site)> {
        let cluster = self.clusters.iter().find(|cluster| cluster.name == id.cluster)?;
        Some((cluster, cluster.sites.get(id)?))
    }

    /// With its cluster in front, where there are several.
    pub fn label(&self, site: &SiteId) -> String {
        if self.clusters.len() > 1 { format!("{}/{site}", site.cluster) } else { site.to_string() }
    }

    pub fn freshness(&self, site: &Site) -> String {
        let freshness = site.freshness(self.now);
        format!(
            "{}{freshness}",
            if self.is_recorded && matches!(freshness, Freshness::Live | Freshness::Polled) { "was " } else { "" }
        )
    }
    pub fn describe(&self, unchecked: &NotChecked) -> String {
        match &unchecked.site {
            Some(site) => format!("{}: {}", self.label(site), unchecked.reason),
            None if self.clusters.len() > 1 => format!("{}: {}", unchecked.cluster, unchecked.reason),
            None => unchecked.reason.to_string(),
        }
    }

    /// The message for something that was not found. Where it may be among what could not be read, that comes first.
    pub fn not_found(&self, message: &str) -> String {
        let Some(unread) = self.not_checked.first().map(|first| self.describe(first)) else { return message.into() };
        let was_read = |site: &Site| [Source::Jobs, Source::Services].iter().any(|each| site.coverage.was_read(*each));
        match self.sites().find(|(_, site)| site.require_core_current(self.now).is_err()) {
            _ if self.sees_everything() => format!("{message} (not checked: {unread})"),
            _ if !self.sites().any(|(_, site)| was_read(site)) => format!("the cluster cannot be read: {unread}"),
            site => {
                let own = site
                    .and_then(|(_, site)| self.not_checked.iter().find(|each| each.site.as_ref() == Some(&site.id)));
                let unread = own.map_or(unread, |own| self.describe(own));
                format!("part of the cluster cannot be read: {unread}. In the rest, {message}")
            }
        }
    }

    pub fn no_such_finding(&self, id: &str) -> String {
        if id.len() < 4 {
            return format!("{id:?} is too short for a finding's id; give at least four characters");
        }
        self.not_found(&format!("no finding has the id {id} now; it may have cleared"))
    }

    /// `2 regions, 40 nodes, 598 allocations, 301 registrations`
    pub fn inventory(&self) -> String {
        inventory(self.sites().map(|(_, site)| site))
    }

    /// By incident, each effect after its cause. It leaves out those that are muted.
    pub fn all_findings(&self) -> impl Iterator<Item = &Arc<Finding>> {
        self.incidents.iter().flat_map(|incident| incident.unmuted())
    }

    pub fn unmuted_incidents(&self) -> impl Iterator<Item = &Arc<Incident>> {
        self.incidents.iter().filter(|incident| incident.unmuted().next().is_some())
    }

    pub fn incident_of(&self, finding: &str) -> Option<&Arc<Incident>> {
        self.incidents.iter().find(|incident| incident.holds(finding))
    }

    /// Another console may know it by an id that it had before its cause was clear, which was that of one of its effects.
    pub fn incident(&self, start_of_id: &str) -> Option<&Arc<Incident>> {
        let fits = |id: &Text| start_of_id.len() >= 4 && id.starts_with(start_of_id);
        let by_effect =
            |incident: &&Arc<Incident>| incident.findings.iter().any(|ranked| fits(&id_by_subject(&ranked.finding)));
        self.incidents
            .iter()
            .find(|incident| incident.ids().any(fits))
            .or_else(|| self.incidents.iter().find(by_effect))
    }

    pub fn finding(&self, id: &str) -> Option<&Arc<Finding>> {
        self.all_findings().chain(&self.muted).find(|finding| finding.id == id)
    }

    /// The whole id of the one finding whose id begins so, or else what was typed.
    pub fn finding_id(&self, start: &Text) -> Text {
        let mut fitting =
            self.all_findings().chain(&self.muted).filter(|each| start.len() >= 4 && each.id.starts_with(&**start));
        fitting.next().filter(|_| fitting.next().is_none()).map_or(start, |only| &only.id).clone()
    }

    /// How many incidents have this severity.
    pub fn confirmed(&self, severity: Severity) -> usize {
        self.incidents.iter().filter(|incident| incident.severity() == Some(severity)).count()
    }

    /// A critical finding that is still in its grace. While there is one, nothing may look healthy.
    pub fn suspected_outage(&self) -> Option<&Arc<Finding>> {
        self.all_findings().find(|each| !each.is_confirmed() && each.signal.severity == Severity::Critical)
    }

    pub fn blind_spots(&self) -> impl Iterator<Item = &NotChecked> {
        self.not_checked.iter().filter(|each| each.blind_spot.is_some())
    }

    pub fn has_blind_spot(&self, kind: BlindSpot) -> bool {
        self.blind_spots().any(|each| each.blind_spot == Some(kind))
    }

    /// Whether "no finding" means that nothing is wrong.
    pub fn has_looked(&self) -> bool {
        self.sees_everything() && self.blind_spots().next().is_none()
    }

    /// Whether every entry point has answered, and the core data of every site is current.
    pub fn sees_everything(&self) -> bool {
        let found = |cluster: &Cluster| {
            cluster.entry_points.keys().all(|provider| cluster.sites_of(*provider).next().is_some())
        };
        self.synced
            && self.clusters.iter().all(found)
            && self.sites().all(|(_, site)| site.require_core_current(self.now).is_ok())
    }
}

pub fn inventory<'a>(sites: impl Iterator<Item = &'a Site>) -> String {
    let mut counts = [(0, "region"), (0, "Consul datacenter"), (0, "node"), (0, "allocation"), (0, "registration")];
    for site in sites {
        counts[usize::from(site.id.provider == Provider::Consul)].0 += 1;
        counts[2].0 += site.workload.nodes.len();
        counts[3].0 += site.workload.running;
        counts[4].0 += site.registry.len();
    }
    let parts: Vec<_> =
        counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun)).collect();
    if parts.is_empty() { "nothing".into() } else { parts.join(", ") }
}
