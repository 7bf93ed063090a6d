//! The plain text of `check` and `watch`.

use unicode_width::UnicodeWidthStr;

use super::{Line, Status};
use crate::cluster::{
    Finding, HealthCounts, NotChecked, ObjectRef, Provider, Severity, Site, Source, Time, brief, counted,
};
use crate::diagnosis::observation::{Observation, RankedFinding};
use crate::diagnosis::why::{Effect, Incident, incidents};
use crate::engine::EngineEvent;

/// Incidents past these get one line each, and then a count.
const TOLD_IN_FULL: usize = 8;
const NAMED: usize = 20;

pub fn status(observation: &Observation) -> String {
    let when = if observation.is_recorded { format!(" (as recorded at {})", observation.now) } else { String::new() };
    let mut parts = vec![headline(observation) + &when];
    let header = ["REGION", "LEADER", "NODES", "HEALTHY", "REGISTERED", "DATA"].map(str::to_owned);
    let sites: Vec<_> = observation.sites().map(|(_, site)| site_row(site, observation)).collect();
    if !sites.is_empty() {
        parts.push(aligned(&[vec![header], sites].concat()));
    }
    parts.extend(observation.sites().filter_map(|(_, site)| {
        Some(format!("{} is polled: {}", observation.label(&site.id), site.coverage.polling_reason()?))
    }));
    parts.extend(incidents_in_brief(observation));
    parts.extend(not_checked(observation));
    parts.join("\n\n")
}

pub(super) fn incidents_in_brief(observation: &Observation) -> Vec<String> {
    let mut all = incidents(observation).into_iter();
    let in_full = |mut each: Incident| {
        let rest = each.shorten().map(|rest| format!("\n    {rest}; -o json has them all"));
        incident(&each, observation) + &rest.unwrap_or_default()
    };
    let mut parts: Vec<String> = all.by_ref().take(TOLD_IN_FULL).map(in_full).collect();
    let mut lines: Vec<String> = all.by_ref().take(NAMED).map(|each| title(&each.root.finding, observation)).collect();
    lines.extend((all.len() > 0).then(|| format!("and {}; -o json has them all", counted(all.len(), "more incident"))));
    parts.extend((!lines.is_empty()).then(|| lines.join("\n")));
    parts
}

pub(super) fn not_checked(observation: &Observation) -> Option<String> {
    let all =
        observation.not_checked.iter().map(|each| format!("  {}\n    {}", observation.describe(each), rules(each)));
    (!observation.not_checked.is_empty()).then(|| format!("NOT CHECKED\n{}", all.collect::<Vec<_>>().join("\n")))
}

/// Monitors show only this line.
pub(super) fn headline(observation: &Observation) -> String {
    let status = Status::of(observation);
    let suspected = observation.all_findings().filter(|finding| !finding.is_confirmed()).count();
    let detail = match status {
        Status::Unknown => match observation.suspected_outage() {
            Some(finding) if observation.sees_everything() => {
                format!("suspected, not yet confirmed: {}", finding.signal.summary)
            }
            _ => observation
                .not_checked
                .iter()
                .find(|each| each.blind_spot.is_some() == observation.sees_everything())
                .map_or("the first read of the cluster did not finish".into(), |unchecked| {
                    observation.describe(unchecked)
                }),
        },
        Status::Ok if suspected == 0 && observation.muted.is_empty() => {
            format!("nothing wrong in {}", observation.inventory())
        }
        _ => {
            let (critical, warning) =
                (observation.confirmed(Severity::Critical), observation.confirmed(Severity::Warning));
            format!("{critical} critical, {}, {suspected} suspected", counted(warning, "warning"))
        }
    };
    let not_checked = if status == Status::Unknown || observation.not_checked.is_empty() {
        ""
    } else {
        "; some things were not checked"
    };
    let HealthCounts { unknown, wanted, .. } = observation.sites().map(|(_, site)| site.health()).sum();
    let not_checked = match unknown {
        0 => not_checked.to_owned(),
        _ if status == Status::Unknown => String::new(),
        _ => format!("; {} of {wanted} instances were checked", wanted - unknown),
    };
    let muted =
        if observation.muted.is_empty() { String::new() } else { format!(", {} muted", observation.muted.len()) };
    format!("{}: {detail}{muted}{not_checked}", status.word().to_uppercase())
}

pub(super) fn site_row(site: &Site, observation: &Observation) -> [String; 6] {
    let if_read = |source, text: String| if site.coverage.was_read(source) { text } else { "?".to_owned() };
    let leader = site.raft.leader.as_ref().map_or("NONE".into(), |leader| site.raft.server(leader).name.to_string());
    let (ready, total) = site.node_counts();
    let is_nomad = site.id.provider == Provider::Nomad;
    [
        observation.label(&site.id),
        if_read(Source::Leadership, leader),
        if_read(if is_nomad { Source::Nodes } else { Source::Services }, format!("{ready}/{total}")),
        if is_nomad { if_read(Source::Allocations, site.health().to_string()) } else { "-".into() },
        if_read(Source::Services, site.registry.len().to_string()),
        observation.freshness(site),
    ]
}

pub(super) fn aligned<const N: usize>(rows: &[[String; N]]) -> String {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let pad = |(cell, width): (&String, usize)| format!("{cell}{}", " ".repeat(width - cell.width()));
    let line = |row: &[String; N]| row.iter().zip(widths).map(pad).collect::<Vec<_>>().join("  ").trim_end().to_owned();
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The cause in full, and a line for each job, service or node that it hurts.
fn incident(Incident { root, effects, .. }: &Incident, observation: &Observation) -> String {
    let effect = |effect: &Effect| {
        let Effect { shown: RankedFinding { finding: shown, depth }, folded } = effect;
        let likely = if effect.is_likely() { " (likely an effect)" } else { "" };
        let more = if folded.is_empty() {
            String::new()
        } else {
            format!(" (and {} about it)", counted(folded.len(), "more finding"))
        };
        let is_control_plane = matches!(shown.signal.subject, ObjectRef::Site | ObjectRef::Server(_));
        let text =
            if is_control_plane { finding(shown, observation) } else { title(shown, observation) + likely + &more };
        textwrap::indent(&text, &"    ".repeat(*depth))
    };
    std::iter::once(finding(&root.finding, observation))
        .chain(effects.iter().map(effect))
        .collect::<Vec<_>>()
        .join("\n")
}

fn title(finding: &Finding, observation: &Observation) -> String {
    let badge = if finding.is_confirmed() { finding.signal.severity.badge() } else { "SUSPECTED" };
    let (site, age) = (observation.label(&finding.site), brief(observation.now.since(finding.since)));
    format!("{badge} {} in {site} for {age} [{}]: {}", finding.rule, finding.id, finding.signal.summary)
}

pub fn finding(finding: &Finding, observation: &Observation) -> String {
    let facts = observation.details(finding).into_iter().filter(|(label, _)| *label != "Why");
    let lines = facts.map(|(label, text)| format!("  {label:<7}{text}"));
    std::iter::once(title(finding, observation)).chain(lines).collect::<Vec<_>>().join("\n")
}

fn rules(unchecked: &NotChecked) -> String {
    unchecked.rule_names()
}

pub fn line(line: &Line, observation: &Observation, at: Time) -> String {
    match line {
        Line::Event(EngineEvent::Synced) => format!("{at} synced      {}", observation.inventory()),
        Line::Event(EngineEvent::Finding(transition, finding)) => {
            let (word, signal) = (super::json::word(*transition), &finding.signal);
            let (badge, site) = (signal.severity.badge(), observation.label(&finding.site));
            format!("{at} {word:<11} {badge} {} in {site} [{}]: {}", finding.rule, finding.id, signal.summary)
        }
        Line::Event(EngineEvent::Timeline(site, entry)) => {
            format!("{} timeline    {}: {}", entry.at, observation.label(site), entry.text)
        }
        Line::NotChecked(unchecked) => {
            format!("{at} not checked {} ({})", observation.describe(unchecked), rules(unchecked))
        }
        Line::CheckedAgain(unchecked) => {
            let place = unchecked.site.as_ref().map_or(unchecked.cluster.to_string(), |site| observation.label(site));
            format!("{at} checked     {place}: {}", rules(unchecked))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestCluster;

    #[test]
    fn the_report_names_the_rule_and_what_to_do() {
        let mut cluster = TestCluster::with_job(Provider::Consul, 3);
        cluster.foreign("old", "reco", 0);
        cluster.foreign("new", "reco", 80);
        cluster.take_down(0);
        insta::assert_snapshot!(status(&cluster.pass(15).observation()));
    }

    #[test]
    fn what_could_not_be_seen_is_not_ok() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 1);
        assert_eq!(Status::of(&cluster.pass(1).observation()), Status::Ok);
        cluster.cut_off = true;
        assert!(status(&cluster.pass(1).observation()).starts_with("UNKNOWN: east: refused"));
    }
}
