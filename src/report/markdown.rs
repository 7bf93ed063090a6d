//! The incident report.

use std::collections::BTreeSet;
use std::fmt;
use std::fmt::Write;

use crate::engine::{Ranked, Snapshot};
use crate::import::Story;
use crate::model::{Finding, Severity, Text, Time, brief, counted, listed};
use crate::state::Topic;

const MOST_MOMENTS: usize = 300;
/// Past this many, findings get a line and no section.
const MOST_DETAILED: usize = 40;

/// Text from a cluster stays text: no markup, link, table cell or mention comes of it.
fn plain(text: impl fmt::Display) -> String {
    let mut escaped = String::new();
    for character in Text::from(text.to_string()).chars() {
        match character {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '#' | '&' | '~' | '$' => {
                escaped.extend(['\\', character]);
            }
            '@' => escaped.push_str("@\u{200b}"),
            other => escaped.push(other),
        }
    }
    escaped.replace("://", ":\u{200b}//")
}

fn fenced(command: &str) -> String {
    let fence = "`".repeat(command.split(|character| character != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}sh\n{}\n{fence}", Text::new(command))
}

#[derive(Default)]
struct Document(String);

impl Document {
    fn block(&mut self, text: impl fmt::Display) {
        let _ = write!(self.0, "{text}\n\n");
    }

    /// `items` are Markdown already.
    fn list(&mut self, title: &str, items: impl IntoIterator<Item = String>, if_none: &str) {
        self.block(title);
        let items: Vec<String> = items.into_iter().collect();
        self.block(if items.is_empty() { if_none.to_owned() } else { items.join("\n") });
    }

    fn timeline(&mut self, title: &str, place: &str, mut rows: Vec<(Time, String, String)>) {
        let omitted = rows.drain(..rows.len().saturating_sub(MOST_MOMENTS)).len();
        let head = (!rows.is_empty()).then(|| format!("| UTC | {place} | What |\n|---|---|---|"));
        let rows = rows
            .into_iter()
            .map(|(at, place, text)| format!("| {} | {} | {} |", at.format("%F %T"), plain(place), plain(text)));
        self.list(title, head.into_iter().chain(rows), "Nothing was seen to happen.");
        if omitted > 0 {
            self.block(format!("{omitted} earlier entries are left out."));
        }
    }

    fn cluster(&mut self, snapshot: &Snapshot) {
        self.block(format!("## Summary\n\nAt {}: {}.", snapshot.now, plain(super::text::headline(snapshot))));
        if !snapshot.ended.is_empty() {
            let rules: BTreeSet<_> = snapshot.ended.iter().map(|(_, finding)| format!("`{}`", finding.rule)).collect();
            self.block(format!(
                "{} ended before that, the worst of them {}: {}.",
                counted(snapshot.ended.len(), "finding"),
                snapshot.ended.iter().map(|(_, finding)| finding.worst).max().unwrap_or_default().word(),
                listed(rules, 10)
            ));
        }
        let rows = snapshot
            .sites()
            .map(|(_, site)| format!("| {} |", super::text::site_row(site, snapshot).map(plain).join(" | ")));
        self.block(format!(
            "| Region | Leader | Nodes | Healthy allocations | Registered | Data |\n|---|---|---|---|---|---|\n{}",
            rows.collect::<Vec<_>>().join("\n")
        ));
        let stories = snapshot.findings.iter().map(|Ranked { finding, depth }| {
            let likely = if *depth > 0 && finding.cause.as_ref().is_some_and(|cause| cause.likely) {
                " (likely an effect)"
            } else {
                ""
            };
            format!("{}- {}{likely}", "  ".repeat(*depth), heading(finding, snapshot))
        });
        let muted = snapshot.muted.iter().map(|finding| {
            format!(
                "- Muted ({}): {}",
                plain(finding.mute.as_ref().map_or("", |mute| &mute.reason)),
                heading(finding, snapshot)
            )
        });
        self.list("## Causes and effects", stories.chain(muted), "No finding is open.");
        let ended = snapshot.ended.iter().rev().map(|(at, finding)| {
            format!("- {}, for {} until {at}", heading(finding, snapshot), brief(at.since(finding.since)))
        });
        if !snapshot.ended.is_empty() {
            self.list("## Ended", ended, "");
        }
        if !snapshot.findings.is_empty() || !snapshot.ended.is_empty() {
            self.block("## Evidence");
        }
        let all = snapshot
            .all_findings()
            .map(|finding| (true, finding))
            .chain(snapshot.ended.iter().map(|(_, finding)| (false, finding)));
        for (is_open, finding) in all.take(MOST_DETAILED) {
            let facts = snapshot
                .account(finding)
                .into_iter()
                .filter(|(label, _)| *label != "Run" && (is_open || *label != "Next"));
            let facts = facts.map(|(label, text)| {
                format!("- **{}:** {}", if label.is_empty() { "Seen" } else { label }, plain(text))
            });
            let title = format!(
                "### {} in {}, since {} ({})",
                finding.rule,
                plain(snapshot.label(&finding.site)),
                finding.since,
                finding.id
            );
            self.list(&title, facts, "");
            self.block(if is_open { fenced(&finding.diagnosis.command) } else { "This has ended.".into() });
        }
        let mut moments: Vec<_> = snapshot
            .timeline
            .newest_first()
            .filter(|(moment, _)| moment.topic != Topic::Task || moment.severity > Severity::Info)
            .collect();
        moments.reverse();
        self.timeline(
            "## Timeline",
            "Region",
            moments.iter().map(|(moment, site)| (moment.at, snapshot.label(site), moment.text.to_string())).collect(),
        );
        let actions = moments.iter().filter(|(moment, _)| moment.topic == Topic::Action);
        let actions = actions.map(|(moment, site)| {
            format!("- {} in {}: {}", moment.at, plain(snapshot.label(site)), plain(&moment.text))
        });
        self.list("## Actions taken", actions, "None through nomadscope.");
        let gaps = snapshot
            .gaps
            .iter()
            .map(|gap| format!("- In {} ({})", plain(snapshot.describe(gap)), gap.rules.join(", ")));
        self.list("## Not checked", gaps, "Every rule was judged everywhere.");
    }

    fn logs(&mut self, story: &Story) {
        let conclusions = story.conclusions.iter().flat_map(|each| {
            let title =
                format!("- **{}** `{}` at {}: {}.", each.severity.badge(), each.rule, each.at, plain(&each.summary));
            std::iter::once(title).chain(each.evidence.iter().map(|line| format!("  - Seen: {}", plain(line))))
        });
        self.list(
            "## What the agent logs show",
            conclusions,
            "These lines alone show no lasting loss of the leader, no expired heartbeat and no moved server. \
             Nothing else is looked for.",
        );
        self.timeline(
            "## Timeline of the agent logs",
            "Server",
            story.timeline.iter().map(|(at, server, text)| (*at, server.to_string(), text.clone())).collect(),
        );
        let rows = story
            .files
            .iter()
            .map(|file| format!("| {} | {} | {} | {} |", plain(&file.name), file.lines, file.unread, file.zoneless));
        let head = "| Log | Lines | Could not be read | No time zone, taken as UTC |\n|---|---|---|---|".to_owned();
        self.list("## Logs read", std::iter::once(head).chain(rows), "");
    }
}

fn heading(finding: &Finding, snapshot: &Snapshot) -> String {
    let badge = if finding.is_confirmed() { finding.diagnosis.severity.badge() } else { "SUSPECTED" };
    let earlier = if finding.worst > finding.diagnosis.severity {
        format!(" (was {})", finding.worst.badge())
    } else {
        String::new()
    };
    format!(
        "**{badge}**{earlier} `{}` in {}: {}",
        finding.rule,
        plain(snapshot.label(&finding.site)),
        plain(&finding.diagnosis.summary)
    )
}

pub fn report(snapshot: Option<&Snapshot>, logs: Option<&Story>) -> String {
    let mut document = Document::default();
    let clusters = snapshot
        .map(|snapshot| format!(": {}", plain(listed(snapshot.clusters.iter().map(|cluster| &cluster.name), 5))));
    document.block(format!("# Incident report{}", clusters.unwrap_or_default()));
    if let Some(snapshot) = snapshot {
        document.cluster(snapshot);
    }
    if let Some(story) = logs {
        document.logs(story);
    }
    document.0.trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{News, Provider};
    use crate::testing::{Stage, east};

    #[test]
    fn a_report_tells_the_story_in_order() {
        let mut stage = Stage::with_job(Provider::Nomad, 3);
        let entry = stage.registrations.pop().unwrap();
        stage.pass(30).registrations.push(entry);
        stage.pass(5).elect(1);
        stage.pass(20).take_down(2);
        stage.pass(30).tell(News::Acted {
            site: east(),
            report: "done: drain node-2".into(),
            succeeded: true,
            repaired: None,
        });
        insta::assert_snapshot!(report(Some(&stage.pass(1).snapshot()), None));
    }

    #[test]
    fn a_finding_is_reported_with_its_worst_severity() {
        let mut stage = Stage::with_job(Provider::Nomad, 2);
        for entry in std::mem::take(&mut stage.registrations) {
            stage.pass(15).registrations.push(entry);
        }
        let text = report(Some(&stage.pass(2).snapshot()), None);
        assert!(
            text.contains("the worst of them critical") && text.contains("**WARN** (was CRIT) `service-missing`"),
            "{text}"
        );
    }

    #[test]
    fn a_clusters_text_stays_text() {
        assert_eq!(plain("[a](http://b)|<i>`@all`\n#"), "\\[a\\](http:\u{200b}//b)\\|\\<i\\>\\`@\u{200b}all\\` \\#");
        assert_eq!(fenced("a '```'"), "````sh\na '```'\n````");
    }
}
