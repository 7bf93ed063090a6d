//! The plain text of `check` and `watch`.

use unicode_width::UnicodeWidthStr;

use super::{Line, Status};
use crate::engine::{Event, Ranked, Snapshot};
use crate::model::{Gap, Provider, Severity, Source, Time, brief, counted};
use crate::state::Site;

pub fn look(snapshot: &Snapshot) -> String {
    let when = if snapshot.is_recorded { format!(" (as recorded at {})", snapshot.now) } else { String::new() };
    let mut parts = vec![headline(snapshot) + &when];
    let header = ["REGION", "LEADER", "NODES", "HEALTHY", "REGISTERED", "DATA"].map(str::to_owned);
    let sites: Vec<_> = snapshot.sites().map(|(_, site)| site_row(site, snapshot)).collect();
    if !sites.is_empty() {
        parts.push(aligned(&[vec![header], sites].concat()));
    }
    parts.extend(snapshot.sites().filter_map(|(_, site)| {
        Some(format!("{} is polled: {}", snapshot.label(&site.id), site.sight.polling_reason()?))
    }));
    parts.extend(snapshot.findings.iter().map(|ranked| finding(ranked, snapshot)));
    if !snapshot.gaps.is_empty() {
        let gaps = snapshot.gaps.iter().map(|each| format!("  {}\n    {}", snapshot.describe(each), rules(each)));
        parts.push(format!("NOT CHECKED\n{}", gaps.collect::<Vec<_>>().join("\n")));
    }
    parts.join("\n\n")
}

/// Monitors show only this line.
pub(super) fn headline(snapshot: &Snapshot) -> String {
    let status = Status::of(snapshot);
    let suspected = snapshot.all_findings().filter(|finding| !finding.is_confirmed()).count();
    let detail = match status {
        Status::Unknown => match snapshot.suspected_outage() {
            Some(finding) if snapshot.sees_everything() => {
                format!("suspected, not yet confirmed: {}", finding.diagnosis.summary)
            }
            _ => snapshot.gaps.first().map_or("the first look did not end".into(), |gap| snapshot.describe(gap)),
        },
        Status::Ok if suspected == 0 && snapshot.muted.is_empty() => {
            format!("nothing wrong in {}", snapshot.coverage())
        }
        _ => {
            let (critical, warning) = (snapshot.confirmed(Severity::Critical), snapshot.confirmed(Severity::Warning));
            format!("{critical} critical, {}, {suspected} suspected", counted(warning, "warning"))
        }
    };
    let gaps =
        if status == Status::Unknown || snapshot.gaps.is_empty() { "" } else { "; some things were not checked" };
    let muted = if snapshot.muted.is_empty() { String::new() } else { format!(", {} muted", snapshot.muted.len()) };
    format!("{}: {detail}{muted}{gaps}", status.word().to_uppercase())
}

pub(super) fn site_row(site: &Site, snapshot: &Snapshot) -> [String; 6] {
    let if_read = |source, text: String| if site.sight.was_read(source) { text } else { "?".to_owned() };
    let leader = site.raft.leader.as_ref().map_or("NONE".into(), |leader| site.raft.server(leader).name.to_string());
    let (ready, total) = site.node_counts();
    let is_nomad = site.id.provider == Provider::Nomad;
    [
        snapshot.label(&site.id),
        if_read(Source::Leadership, leader),
        if_read(if is_nomad { Source::Nodes } else { Source::Services }, format!("{ready}/{total}")),
        if is_nomad { if_read(Source::Allocations, site.health().to_string()) } else { "-".into() },
        if_read(Source::Services, site.registry.len().to_string()),
        snapshot.currency(site),
    ]
}

fn aligned<const N: usize>(rows: &[[String; N]]) -> String {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let pad = |(cell, width): (&String, usize)| format!("{cell}{}", " ".repeat(width - cell.width()));
    let line = |row: &[String; N]| row.iter().zip(widths).map(pad).collect::<Vec<_>>().join("  ").trim_end().to_owned();
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn finding(Ranked { finding, depth }: &Ranked, snapshot: &Snapshot) -> String {
    let diagnosis = &finding.diagnosis;
    let badge = if finding.is_confirmed() { diagnosis.severity.badge() } else { "SUSPECTED" };
    let (site, age) = (snapshot.label(&finding.site), brief(snapshot.now.since(finding.since)));
    let mut lines =
        vec![format!("{badge} {} in {site} for {age} [{}]: {}", finding.rule, finding.id, diagnosis.summary)];
    let facts = snapshot.account(finding).into_iter().filter(|(label, _)| *label != "Why");
    lines.extend(facts.map(|(label, text)| format!("  {label:<7}{text}")));
    textwrap::indent(&lines.join("\n"), &"    ".repeat(*depth))
}

fn rules(gap: &Gap) -> String {
    gap.rules.join(", ")
}

pub fn line(line: &Line, snapshot: &Snapshot, at: Time) -> String {
    match line {
        Line::Event(Event::Synced) => format!("{at} synced      {}", snapshot.coverage()),
        Line::Event(Event::Finding(transition, finding)) => {
            let (word, diagnosis) = (super::json::word(*transition), &finding.diagnosis);
            let (badge, site) = (diagnosis.severity.badge(), snapshot.label(&finding.site));
            format!("{at} {word:<11} {badge} {} in {site} [{}]: {}", finding.rule, finding.id, diagnosis.summary)
        }
        Line::Event(Event::Timeline(site, moment)) => {
            format!("{} timeline    {}: {}", moment.at, snapshot.label(site), moment.text)
        }
        Line::NotChecked(gap) => format!("{at} not checked {} ({})", snapshot.describe(gap), rules(gap)),
        Line::CheckedAgain(gap) => {
            let place = gap.site.as_ref().map_or(gap.cluster.to_string(), |site| snapshot.label(site));
            format!("{at} checked     {place}: {}", rules(gap))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Stage;

    #[test]
    fn a_look_names_the_rule_and_what_to_do() {
        let mut stage = Stage::with_job(Provider::Consul, 3);
        stage.foreign("old", "reco", 0);
        stage.foreign("new", "reco", 80);
        stage.take_down(0);
        insta::assert_snapshot!(look(&stage.pass(15).snapshot()));
    }

    #[test]
    fn what_could_not_be_seen_is_not_ok() {
        let mut stage = Stage::with_job(Provider::Nomad, 1);
        assert_eq!(Status::of(&stage.pass(1).snapshot()), Status::Ok);
        stage.cut_off = true;
        assert!(look(&stage.pass(1).snapshot()).starts_with("UNKNOWN: east: refused"));
    }
}
