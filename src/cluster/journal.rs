//! What people did and noted, at this console and at those that share a variable with it.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::cluster::{
    ChangeKind, ChangeRecord, Finding, Incident, Key, ObjectRef, Provider, SiteId, Text, Time, seconds,
};

/// Whatever its writer asked for, a mute that others see ends after this.
pub const LONGEST_SHARED_MUTE: Duration = seconds(7 * 86_400);
/// In bytes. It also limits a reason.
pub const LONGEST_NOTE: usize = 1000;
/// An action this long before an incident may have caused it, and a note this long after it still tells of it.
const AROUND_INCIDENT: Duration = seconds(300);

#[derive(Clone, Debug, PartialEq)]
pub struct JournalEntry {
    pub id: Text,
    /// An action is entered when it begins, and again with each outcome. The highest counts.
    pub revision: u32,
    pub at: Time,
    pub who: Text,
    pub site: SiteId,
    /// Of incidents, findings and mutes. Those depend on the cluster's name, so they may be of no use to a reader.
    pub ids: Vec<Text>,
    /// Of the jobs, nodes, variables and other objects that it is about.
    pub names: Vec<Text>,
    pub kind: EntryKind,
    /// The note, or the reason.
    pub text: Text,
    /// It is meant to be shared, and has not been.
    pub is_unshared: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EntryKind {
    Note,
    /// One that ends as it begins ends the mutes before it.
    Mute {
        until: Time,
    },
    Action {
        title: Text,
        outcome: Option<Text>,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Journal {
    /// Oldest first.
    pub entries: Vec<JournalEntry>,
    /// Why something could not be read, stored or shared.
    pub problems: Vec<Text>,
    /// Those through which it is shared.
    pub variables: Vec<Key>,
}

impl Finding {
    /// As a journal's entries name what it is about.
    pub fn object_names(&self) -> impl Iterator<Item = Text> {
        let names = &self.signal.names;
        let job = self.signal.job().map(|job| job.to_string().into());
        let region =
            matches!(self.signal.subject, ObjectRef::Site | ObjectRef::Server(_)).then(|| self.site.name.clone());
        [job, names.node_name.clone(), names.service.clone(), region].into_iter().flatten()
    }
}

impl JournalEntry {
    pub fn sentence(&self) -> String {
        let Self { who, text, at, .. } = self;
        let said = if text.is_empty() { String::new() } else { format!(": {text}") };
        let unshared = if self.is_unshared { " (not shared)" } else { "" };
        match &self.kind {
            EntryKind::Note => format!("{who} noted{said}{unshared}"),
            EntryKind::Mute { until } if until <= at => format!("{who} ended the mute{unshared}"),
            EntryKind::Mute { until } => {
                format!("{who} muted it until {}Z{said}{unshared}", until.clock_seen_from(*at))
            }
            EntryKind::Action { title, outcome } => {
                let why = if text.is_empty() { String::new() } else { format!("; why{said}") };
                format!("{who}: {title}, {}{why}{unshared}", outcome.as_deref().unwrap_or("no outcome yet"))
            }
        }
    }

    /// What happens in Consul bears on every region of its cluster.
    pub fn is_near(&self, site: &SiteId) -> bool {
        self.site == *site
            || (self.site.cluster == site.cluster && [self.site.provider, site.provider].contains(&Provider::Consul))
    }
}

impl Journal {
    /// `until` is the incident's end, or the present.
    pub fn about(&self, incident: &Incident, until: Time) -> Vec<&JournalEntry> {
        if self.entries.is_empty() {
            return Vec::new();
        }
        let findings = || incident.findings.iter().map(|ranked| &ranked.finding).chain([&incident.root]);
        let ids: BTreeSet<&Text> = incident.ids().chain(findings().map(|finding| &finding.id)).collect();
        let names: BTreeSet<Text> = findings().flat_map(|finding| finding.object_names()).collect();
        let is_about = |entry: &&JournalEntry| {
            let last = if let EntryKind::Mute { until } = entry.kind { until } else { entry.at + AROUND_INCIDENT };
            let by_name = || entry.is_near(&incident.root.site) && entry.names.iter().any(|name| names.contains(name));
            last >= incident.since
                && entry.at <= until + AROUND_INCIDENT
                && if entry.ids.is_empty() { by_name() } else { entry.ids.iter().any(|id| ids.contains(id)) }
        };
        self.entries.iter().filter(is_about).collect()
    }

    /// Who has muted it on their own console.
    pub fn muted_by(&self, incident: &Incident, now: Time) -> Option<&Text> {
        // A mute of a job that it only hurts says nothing of its cause.
        let is_of_cause = |entry: &JournalEntry| {
            !entry.ids.is_empty() || incident.root.object_names().any(|name| entry.names.contains(&name))
        };
        let mut all = self.about(incident, now).into_iter();
        let last = all.rfind(|entry| matches!(entry.kind, EntryKind::Mute { .. }) && is_of_cause(entry))?;
        matches!(last.kind, EntryKind::Mute { until } if now < until).then_some(&last.who)
    }

    /// Its own writes are no news.
    pub fn has_caused(&self, change: &ChangeRecord) -> bool {
        change.kind == ChangeKind::Variable && self.variables.contains(&change.subject)
    }
}
