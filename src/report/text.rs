//! The plain text of `check` and `watch`.

use unicode_width::UnicodeWidthStr;

use super::details::{Label, details};
use super::story::Story;
use super::{Line, Status};
use crate::report::prelude::*;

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
    let mut all = observation.unmuted_incidents().collect::<Vec<_>>().into_iter();
    let mut parts: Vec<String> =
        all.by_ref().take(TOLD_IN_FULL).map(|incident| in_full(incident, observation)).collect();
    let mut lines: Vec<String> =
        all.by_ref().take(NAMED).map(|incident| incident_line(incident, observation)).collect();
    lines.extend((all.len() > 0).then(|| format!("and {}; -o json has them all", counted(all.len(), "more incident"))));
    parts.extend((!lines.is_empty()).then(|| lines.join("\n")));
    parts
}

pub(super) fn not_checked(observation: &Observation) -> Option<String> {
    let all = observation
        .not_checked
        .iter()
        .map(|each| format!("  {}\n    {}", observation.describe(each), each.rule_names()));
    (!observation.not_checked.is_empty()).then(|| format!("NOT CHECKED\n{}", all.collect::<Vec<_>>().join("\n")))
}

/// Monitors show only this line.
pub(super) fn headline(observation: &Observation) -> String {
    let status = Status::of(observation);
    let suspected = observation
        .unmuted_incidents()
        .filter(|incident| incident.severity().is_none() || (!incident.is_alarm() && incident.may_get_worse()))
        .count();
    let detail = match status {
        Status::Unknown => match observation.suspected_outage() {
            Some(finding) if observation.sees_everything() => {
                format!("suspected, not yet confirmed: {}", finding.summary())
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

fn badge(incident: &Incident) -> &'static str {
    incident.severity().map_or("SUSPECTED", Severity::badge)
}

fn place_and_age(incident: &Incident, observation: &Observation) -> String {
    format!("in {} for {}", observation.label(&incident.root.site), brief(observation.now.since(incident.since)))
}

fn incident_line(incident: &Incident, observation: &Observation) -> String {
    format!("{} {}; {} [{}]", badge(incident), incident.title(), place_and_age(incident, observation), incident.id)
}

fn labelled(lines: impl IntoIterator<Item = (Label, String)>) -> impl Iterator<Item = String> {
    lines.into_iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("  {:<6} {text}", label.word()))
}

fn in_full(incident: &Incident, observation: &Observation) -> String {
    let (story, root) = (Story::of(incident, observation, observation.now), &incident.root);
    let named = |finding: &Finding| format!("{} [{}]", finding.rule, finding.id);
    let hurt = story.hurt.iter().map(|each| {
        if each.finding.id == root.id {
            each.sentence()
        } else {
            format!("{}; {}", each.sentence(), named(&each.finding))
        }
    });
    let rest = story.more_hurt.as_ref().map(|rest| format!("{rest}; -o json has them all"));
    let Advice { next, command, .. } = story.advice.clone().unwrap_or_default();
    let place = format!("{} {}, of the incident [{}]", named(root), place_and_age(incident, observation), incident.id);
    let parts = [
        story.gist.iter().map(|line| (Label::More, line.clone())).collect(),
        story.caveat.iter().cloned().collect(),
        Label::Hurt.part(hurt.chain(rest)),
        vec![(Label::Impact, story.impact.clone())],
        Label::Done.part(story.journal_lines(observation.now)),
        vec![(Label::Next, next), (Label::Run, command)],
        Label::Links.part(story.links.clone()),
        Label::Seen.part(story.seen.clone()),
        Label::Unread.part(story.unread.clone()),
        vec![(Label::Where, place)],
    ];
    let head = format!("{} {}{}", badge(incident), story.cause, story.doubt());
    std::iter::once(head).chain(labelled(parts.concat())).collect::<Vec<_>>().join("\n")
}

fn title(finding: &Finding, observation: &Observation) -> String {
    let badge = if finding.is_confirmed() { finding.signal.severity.badge() } else { "SUSPECTED" };
    let (site, age) = (observation.label(&finding.site), brief(observation.now.since(finding.since)));
    format!("{badge} {} in {site} for {age} [{}]: {}", finding.rule, finding.id, finding.summary())
}

pub fn finding(finding: &Finding, observation: &Observation) -> String {
    let facts = details(finding, observation).into_iter().filter(|(label, _)| *label != Label::Why);
    std::iter::once(title(finding, observation)).chain(labelled(facts)).collect::<Vec<_>>().join("\n")
}

pub fn line(line: &Line, observation: &Observation, at: Time) -> String {
    match line {
        Line::Event(EngineEvent::Synced) => format!("{at} synced      {}", observation.inventory()),
        Line::Event(EngineEvent::Finding(transition, finding)) => {
            let (word, signal) = (super::json::word(*transition), &finding.signal);
            let (badge, site) = (signal.severity.badge(), observation.label(&finding.site));
            format!("{at} {word:<11} {badge} {} in {site} [{}]: {}", finding.rule, finding.id, finding.summary())
        }
        Line::Event(EngineEvent::Incident(change, incident)) => {
            let (site, badge) =
                (&incident.root.site, incident.worst.as_ref().map_or("", |worst| worst.severity.badge()));
            format!(
                "{at} {:<11} {badge} incident in {}/{site} [{}]: {}",
                change.word(),
                site.cluster,
                incident.id,
                incident.title()
            )
        }
        Line::Event(EngineEvent::Timeline(site, entry)) => {
            format!("{} timeline    {}: {}", entry.at, observation.label(site), entry.text)
        }
        Line::NotChecked(unchecked) => {
            format!("{at} not checked {} ({})", observation.describe(unchecked), unchecked.rule_names())
        }
        Line::CheckedAgain(unchecked) => {
            let place = unchecked.site.as_ref().map_or(unchecked.cluster.to_string(), |site| observation.label(site));
            format!("{at} checked     {place}: {}", unchecked.rule_names())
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
