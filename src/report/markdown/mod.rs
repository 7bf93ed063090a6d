//! The incident report.

mod document;
mod incident;
mod logs;

use self::document::{Document, plain};
use self::incident::Told;
use crate::diagnosis::changes::Surroundings;
use crate::history::import::LogReport;
use crate::report::prelude::*;

/// Past this many, incidents get a line and no page.
const MOST_IN_FULL: usize = 12;
const MOST_LINES: usize = 40;

/// What a report covers.
#[derive(Default)]
pub struct Scope {
    /// Of jobs, nodes, services and regions, or the start of an id. With none, everything.
    pub names: Vec<Text>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub has_timeline: bool,
    /// Set if earlier recordings were searched.
    pub history: Option<History>,
}

pub struct History {
    /// When nothing watched each site.
    pub gaps: Vec<(SiteId, Vec<(Time, Time)>)>,
    /// Recordings that could not be read.
    pub problems: Vec<String>,
}

impl Scope {
    fn overlaps(&self, from: Time, to: Time) -> bool {
        self.since.is_none_or(|since| to >= since) && self.until.is_none_or(|until| from <= until)
    }

    fn names<'a>(&self, findings: impl IntoIterator<Item = &'a Arc<Finding>>, id: &Text) -> bool {
        let is_id = |id: &Text| self.names.iter().any(|name| name.len() >= 4 && id.starts_with(&**name));
        let is_named = |finding: &Arc<Finding>| {
            is_id(&finding.id)
                || finding.object_names().chain([finding.site.name.clone()]).any(|own| self.names.contains(&own))
        };
        self.names.is_empty() || is_id(id) || findings.into_iter().any(is_named)
    }

    /// Those that are open come first, the worst first, and then those that have ended, the oldest first.
    fn incidents<'a>(&self, observation: &'a Observation) -> Vec<Told<'a>> {
        let open = observation.incidents.iter().map(|incident| Told { incident, ended: None });
        let ended = observation.ended_incidents.iter().rev().map(|(at, incident)| Told { incident, ended: Some(*at) });
        let is_covered = |Told { incident, ended }: &Told| {
            self.overlaps(incident.since, ended.unwrap_or(observation.now))
                && self
                    .names(incident.findings.iter().map(|ranked| &ranked.finding).chain([&incident.root]), &incident.id)
        };
        open.chain(ended).filter(is_covered).collect()
    }

    pub fn has_incident(&self, observation: &Observation) -> bool {
        !self.incidents(observation).is_empty()
    }

    /// For the changes that go with each incident.
    pub fn reads(&self, observation: &Observation) -> Vec<(SiteId, Query)> {
        let all = self.incidents(observation);
        let around = all.iter().take(MOST_IN_FULL).filter_map(|told| told.surroundings(observation));
        let mut seen = std::collections::HashSet::new();
        around.flat_map(|own| Surroundings::reads(&own)).filter(|read| seen.insert(read.clone())).collect()
    }
}

impl Document {
    /// Left out if there is nothing in it.
    fn section(&mut self, title: &str, items: impl IntoIterator<Item = String>) {
        let mut items: Vec<String> = items.into_iter().collect();
        let untold = items.drain(MOST_LINES.min(items.len())..).len();
        if !items.is_empty() {
            self.list(title, items.into_iter().chain((untold > 0).then(|| format!("- and {untold} more"))), "");
        }
    }

    fn cluster(&mut self, observation: &Observation, scope: &Scope) {
        let all = scope.incidents(observation);
        let (mut in_full, mut others): (Vec<&Told>, Vec<&Told>) =
            all.iter().partition(|told| told.incident.worst.is_some() || told.incident.may_get_worse());
        others.splice(..0, in_full.drain(MOST_IN_FULL.min(in_full.len())..));
        let ended = all.iter().filter(|told| told.ended.is_some()).count();
        let ended =
            if ended > 0 { format!(" {} ended before that.", counted(ended, "incident")) } else { String::new() };
        self.block(format!("At {}: {}.{ended}", observation.now, plain(super::text::headline(observation))));
        if all.is_empty() && !scope.names.is_empty() {
            self.block(format!("No incident is known about {}.", plain(&scope.names[0])));
        }
        for told in &in_full {
            self.incident(told, observation);
        }
        let line = |Told { incident, ended }: &&Told| {
            let badge = incident
                .worst
                .as_ref()
                .map(|worst| worst.severity)
                .or(incident.severity())
                .map_or("SUSPECTED", Severity::badge);
            let end = ended.map(|at| format!(" to {at}")).unwrap_or_default();
            let (rule, site) = (incident.root.rule, plain(observation.label(&incident.root.site)));
            format!("- **{badge}** `{rule}` in {site}, from {}{end}: {}", incident.since, plain(incident.title()))
        };
        self.section("## Other incidents and notices", others.iter().map(line));
        self.ended_findings(observation, scope, &all);
        self.other_actions(observation, scope, &in_full);
        let not_checked = observation
            .not_checked
            .iter()
            .map(|each| format!("- In {} ({})", plain(observation.describe(each)), listed(&each.rules, 4)));
        self.section("## Not checked", not_checked);
        self.gaps(observation, scope);
        let rows = observation
            .sites()
            .map(|(_, site)| format!("| {} |", super::text::site_row(site, observation).map(plain).join(" | ")));
        let head = "| Region | Leader | Nodes | Healthy allocations | Registered | Data |\n|---|---|---|---|---|---|";
        self.list("## Regions", std::iter::once(head.into()).chain(rows), "");
        if scope.has_timeline {
            let entries = observation.timeline.newest_first().filter(|(entry, _)| {
                scope.overlaps(entry.at, entry.at) && (entry.topic != Topic::Task || entry.severity > Severity::Info)
            });
            let rows = folded(entries)
                .into_iter()
                .rev()
                .map(|(entry, site)| (entry.at, observation.label(&site), entry.text.to_string()));
            self.timeline("## Timeline", "Region", rows.collect());
        }
    }

    /// A recording from before incidents were stored has only these.
    fn ended_findings(&mut self, observation: &Observation, scope: &Scope, incidents: &[Told]) {
        let is_told = |at: Time, finding: &Finding| {
            let is_within =
                |told: &Told| told.incident.since <= at && finding.since <= told.ended.unwrap_or(observation.now);
            let shares_object = |told: &Told| {
                told.ended.is_some() || told.incident.findings.iter().any(|own| own.finding.site == finding.site)
            };
            incidents.iter().any(|told| is_within(told) && shares_object(told))
        };
        let untold = observation.ended.iter().rev().filter(|(at, finding)| {
            scope.overlaps(finding.since, *at) && scope.names([finding], &finding.id) && !is_told(*at, finding)
        });
        let line = |(at, finding): &(Time, Arc<Finding>)| {
            let (badge, site, summary) =
                (finding.worst.badge(), plain(observation.label(&finding.site)), plain(finding.summary()));
            format!(
                "- **{badge}** `{}` in {site}, for {} until {at}: {summary}",
                finding.rule,
                brief(at.since(finding.since))
            )
        };
        self.section("## Other findings that have ended", untold.map(line));
    }

    /// Those that no incident's page has. The timeline has those of a recording and of the audit log.
    fn other_actions(&mut self, observation: &Observation, scope: &Scope, in_full: &[&Told]) {
        let (journal, now) = (&observation.journal, observation.now);
        let told: Vec<&JournalEntry> =
            in_full.iter().flat_map(|told| journal.about(told.incident, told.ended.unwrap_or(now))).collect();
        let since = scope.since.unwrap_or(now - seconds(86_400));
        let is_covered = |at: Time| since <= at && at <= scope.until.unwrap_or(now);
        let entries = journal.entries.iter().filter(|entry| {
            is_covered(entry.at)
                && !told.contains(entry)
                && observation.site(&entry.site).is_some()
                && (scope.names.is_empty() || entry.names.iter().any(|name| scope.names.contains(name)))
        });
        let entries = entries.map(|entry| {
            let about = if matches!(entry.kind, EntryKind::Action { .. }) {
                String::new()
            } else {
                format!("on {}, ", listed(&entry.names, 2))
            };
            (entry.at, &entry.site, format!("{about}{}", entry.sentence()))
        });
        // From its first action on, the journal has all that was done on this machine.
        let first_entered =
            journal.entries.iter().find(|entry| matches!(entry.kind, EntryKind::Action { .. })).map(|entry| entry.at);
        let earlier = observation.timeline.newest_first().filter(|(entry, _)| {
            entry.topic == Topic::Action
                && scope.names.is_empty()
                && is_covered(entry.at)
                && first_entered.is_none_or(|first| entry.at < first)
        });
        let mut all: Vec<_> =
            entries.chain(earlier.map(|(entry, site)| (entry.at, site, entry.text.to_string()))).collect();
        all.sort_by_key(|(at, ..)| *at);
        let line = |(at, site, text): (Time, &SiteId, String)| {
            format!("- {at} in {}: {}", plain(observation.label(site)), plain(text))
        };
        self.section(
            "## Other actions and notes",
            all.into_iter().map(line).chain(journal.problems.iter().map(|why| format!("- Not known: {}", plain(why)))),
        );
    }

    fn gaps(&mut self, observation: &Observation, scope: &Scope) {
        let Some((History { gaps, problems }, since)) = scope.history.as_ref().zip(scope.since) else { return };
        let gaps = gaps.iter().filter(|(_, spans)| !spans.is_empty()).map(|(site, spans)| {
            let spans = listed(spans.iter().map(|(from, to)| format!("from {from} to {to}")), 10);
            format!(
                "- Nothing recorded {} {spans}. Of that time, this report has only what the cluster still holds.",
                plain(observation.label(site))
            )
        });
        let lines = gaps.chain(problems.iter().map(|problem| format!("- No history from {}", plain(problem))));
        self.list("## Gaps in the history", lines, &format!("None: every region was recorded since {since}."));
    }
}

pub fn report(observation: Option<&Observation>, logs: Option<&LogReport>, scope: &Scope) -> String {
    let mut document = Document::default();
    let clusters = observation
        .map(|observation| format!(": {}", plain(listed(observation.clusters.iter().map(|cluster| &cluster.name), 5))));
    document.block(format!("# Incident report{}", clusters.unwrap_or_default()));
    if let Some(observation) = observation {
        document.cluster(observation, scope);
    }
    if let Some(log_report) = logs {
        document.logs(log_report);
    }
    document.0.trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::input::Event;
    use crate::cluster::Provider;
    use crate::testing::{TestCluster, east};

    #[test]
    fn a_report_lists_events_in_order() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 3);
        let entry = cluster.registrations.pop().unwrap();
        cluster.pass(30).registrations.push(entry);
        cluster.pass(5).fail_over(1, crate::cluster::seconds(20));
        cluster.pass(20).take_down(2);
        cluster.pass(30).tell(Event::Acted {
            site: east(),
            report: "done: drain node-2".into(),
            succeeded: true,
            repaired: None,
        });
        insta::assert_snapshot!(report(
            Some(&cluster.pass(1).observation()),
            None,
            &Scope { has_timeline: true, ..Scope::default() }
        ));
    }

    #[test]
    fn an_incident_that_has_ended_is_told_at_its_worst_and_only_within_its_scope() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
        for entry in std::mem::take(&mut cluster.registrations) {
            cluster.pass(15).registrations.push(entry);
        }
        let observation = cluster.pass(5).observation();
        let text = |scope: Scope| report(Some(&observation), None, &scope);
        let whole = text(Scope { names: vec!["shop".into()], ..Scope::default() });
        assert!(whole.contains("## CRIT, ended") && whole.contains("0 of 2") && !whole.contains("Timeline"), "{whole}");
        let (since, until) = (Some(observation.now), Some(crate::testing::START - seconds(1)));
        let names = vec!["mail".into()];
        for scope in [
            Scope { since, ..Scope::default() },
            Scope { until, ..Scope::default() },
            Scope { names, ..Scope::default() },
        ] {
            assert!(!text(scope).contains("CRIT"));
        }
    }
}
