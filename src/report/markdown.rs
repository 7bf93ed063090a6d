//! The incident report.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;
use std::fmt::Write;
use std::sync::LazyLock;

use regex::Regex;

use super::details::{Label, details};
use super::rows::{Row, shorten};
use crate::cluster::explain;
use crate::history::import::LogReport;
use crate::report::prelude::*;

const MOST_TIMELINE_ENTRIES: usize = 300;
/// Past this many, findings get a line and no section.
const MOST_DETAILED: usize = 40;
const MOST_CHAINS: usize = 10;
const PATTERNS_LISTED: usize = 25;

/// A word that a renderer would turn into a link or a mention.
static LINK_OR_MENTION: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[^\s`|]*(?:://|@|www\.)[^\s`|]*").ok());

/// Text from a cluster stays text: no markup, link, table cell or mention comes of it.
///
/// A URL goes into a code span, where it is inert and can still be copied whole.
fn plain(text: impl fmt::Display) -> String {
    let (text, mut shown) = (Text::from(text.to_string()), String::new());
    let Some(pattern) = LINK_OR_MENTION.as_ref() else { return shown };
    let spans = pattern.find_iter(&text).map(|found| format!("`{}`", found.as_str())).chain([String::new()]);
    for (between, span) in pattern.split(&text).zip(spans) {
        for character in between.chars() {
            shown.extend("\\`*_[]<>|#&~$".contains(character).then_some('\\'));
            shown.push(character);
        }
        shown.push_str(&span);
    }
    shown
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
        let omitted = rows.drain(..rows.len().saturating_sub(MOST_TIMELINE_ENTRIES)).len();
        let head = (!rows.is_empty()).then(|| format!("| UTC | {place} | What |\n|---|---|---|"));
        let rows = rows
            .into_iter()
            .map(|(at, place, text)| format!("| {} | {} | {} |", at.format("%F %T"), plain(place), plain(text)));
        self.list(title, head.into_iter().chain(rows), "No events were recorded.");
        if omitted > 0 {
            self.block(format!("{omitted} earlier entries are left out."));
        }
    }

    fn cluster(&mut self, observation: &Observation) {
        self.block(format!("## Summary\n\nAt {}: {}.", observation.now, plain(super::text::headline(observation))));
        if !observation.ended.is_empty() {
            let rules: BTreeSet<_> =
                observation.ended.iter().map(|(_, finding)| format!("`{}`", finding.rule)).collect();
            self.block(format!(
                "{} ended before that, the worst of them {}: {}.",
                counted(observation.ended.len(), "finding"),
                observation.ended.iter().map(|(_, finding)| finding.worst).max().unwrap_or_default().word(),
                listed(rules, 10)
            ));
        }
        let rows = observation
            .sites()
            .map(|(_, site)| format!("| {} |", super::text::site_row(site, observation).map(plain).join(" | ")));
        self.block(format!(
            "| Region | Leader | Nodes | Healthy allocations | Registered | Data |\n|---|---|---|---|---|---|\n{}",
            rows.collect::<Vec<_>>().join("\n")
        ));
        self.incidents(observation);
        self.evidence_and_timeline(observation);
    }

    fn incidents(&mut self, observation: &Observation) {
        let incidents = observation.unmuted_incidents().flat_map(|incident| {
            let mut rows = super::rows::rows(incident, observation);
            let rest = shorten(&mut rows).map(|rest| format!("  - {rest}"));
            let title = (incident.root.origin().is_some() || incident.summary_of_nodes.is_some())
                .then(|| format!("- {}", plain(incident.title())));
            let line = |row: &Row| {
                let likely = if row.is_likely { " (likely an effect)" } else { "" };
                format!(
                    "{}- {}{likely}",
                    "  ".repeat(row.depth + usize::from(title.is_some())),
                    heading(&row.finding, observation)
                )
            };
            title.iter().cloned().chain(rows.iter().map(line)).chain(rest).collect::<Vec<_>>()
        });
        let muted = observation.muted.iter().map(|finding| {
            format!(
                "- Muted ({}): {}",
                plain(finding.mute.as_ref().map_or("", |mute| &mute.reason)),
                heading(finding, observation)
            )
        });
        self.list("## Causes and effects", incidents.chain(muted), "No finding is open.");
        self.chains(observation);
        let ended = observation.ended.iter().rev().map(|(at, finding)| {
            format!("- {}, for {} until {at}", heading(finding, observation), brief(at.since(finding.since)))
        });
        let incidents = observation.ended_incidents.iter().rev().filter_map(|(at, incident)| {
            let (worst, site) = (incident.worst.as_ref()?, plain(observation.label(&incident.root.site)));
            let head = format!(
                "- **{}** in {site}, for {} until {at}: {}",
                worst.severity.badge(),
                brief(at.since(incident.since)),
                plain(incident.title())
            );
            Some(format!("{head}\n  - At its worst, at {}: {}", worst.at, plain(worst.summaries.join("; "))))
        });
        if !observation.ended_incidents.is_empty() {
            self.list("## Incidents that have ended", incidents, "");
        }
        if !observation.ended.is_empty() {
            self.list("## Ended", ended, "");
        }
    }

    fn evidence_and_timeline(&mut self, observation: &Observation) {
        if observation.all_findings().next().is_some() || !observation.ended.is_empty() {
            self.block("## Evidence");
        }
        let all = observation
            .all_findings()
            .map(|finding| (true, finding))
            .chain(observation.ended.iter().map(|(_, finding)| (false, finding)));
        for (is_open, finding) in all.take(MOST_DETAILED) {
            let facts = details(finding, observation)
                .into_iter()
                .filter(|(label, _)| *label != Label::Run && (is_open || *label != Label::Next));
            let facts = facts.map(|(label, text)| {
                format!("- **{}:** {}", (if label == Label::More { Label::Seen } else { label }).word(), plain(text))
            });
            let title = format!(
                "### {} in {}, since {} ({})",
                finding.rule,
                plain(observation.label(&finding.site)),
                finding.since,
                finding.id
            );
            self.list(&title, facts, "");
            self.block(if is_open { fenced(&finding.advice().command) } else { "This has ended.".into() });
        }
        let entries = observation.timeline.newest_first();
        let mut timeline_entries: Vec<_> =
            entries.filter(|(entry, _)| entry.topic != Topic::Task || entry.severity > Severity::Info).collect();
        timeline_entries.reverse();
        self.timeline(
            "## Timeline",
            "Region",
            folded(timeline_entries.iter().rev().copied())
                .into_iter()
                .rev()
                .map(|(entry, site)| (entry.at, observation.label(&site), entry.text.to_string()))
                .collect(),
        );
        let actions = timeline_entries.iter().filter(|(entry, _)| entry.topic == Topic::Action);
        let actions = actions.map(|(entry, site)| {
            format!("- {} in {}: {}", entry.at, plain(observation.label(site)), plain(&entry.text))
        });
        self.list("## Actions taken", actions, "None through nomadscope.");
        let not_checked = observation
            .not_checked
            .iter()
            .map(|unchecked| format!("- In {} ({})", plain(observation.describe(unchecked)), unchecked.rule_names()));
        self.list("## Not checked", not_checked, "Every rule was checked in every region.");
    }

    /// For each incident that was looked into: the way from its worst effect to its cause, and what was ruled out.
    fn chains(&mut self, observation: &Observation) {
        let answers = Answer::of_incidents(observation).into_iter();
        let investigated = answers.filter(|answer| answer.chain.steps.len() > 1 || !answer.chain.ruled_out.is_empty());
        for answer in investigated.take(MOST_CHAINS) {
            let steps = answer.chain.steps.iter().enumerate().map(|(position, (_, step))| {
                format!(
                    "{}. **{}:** {}",
                    position + 1,
                    plain(super::why::heading(position, step)),
                    plain(&step.summary)
                )
            });
            self.list(&format!("### Why {} is {}", plain(&answer.target.name), answer.health.word()), steps, "");
            let not_found = (!answer.chain.has_cause).then(|| "- Cause not found.".to_owned());
            let ruled_out = answer.chain.ruled_out.iter().map(|line| format!("- Ruled out for {}", plain(line)));
            let notes: Vec<String> = not_found.into_iter().chain(ruled_out).collect();
            if !notes.is_empty() {
                self.block(notes.join("\n"));
            }
        }
    }

    fn logs(&mut self, log_report: &LogReport) {
        let conclusions = log_report.findings.iter().flat_map(|each| {
            let signal = &each.signal;
            let title = format!(
                "- **{}** `{}` at {}: {}.",
                signal.severity.badge(),
                each.rule,
                each.since,
                plain(&signal.summary)
            );
            std::iter::once(title).chain(signal.evidence.iter().map(|line| format!("  - Seen: {}", plain(line))))
        });
        self.list(
            "## What the agent logs show",
            conclusions,
            "These lines alone show no lasting loss of the leader, no expired heartbeat and no moved server.",
        );
        self.log_patterns(log_report);
        self.timeline(
            "## Timeline of the agent logs",
            "Server",
            log_report.timeline.iter().map(|(at, server, text)| (*at, server.to_string(), text.clone())).collect(),
        );
        let rows = log_report.files.iter().map(|file| {
            let guess = if file.is_named_by_path { ", by its path" } else { "" };
            let servers = if file.lines == 0 { "it is empty".into() } else { plain(listed(&file.servers, 7)) };
            format!(
                "| {} | {} | {} | {} | {servers}{guess} |",
                plain(&file.name),
                file.lines,
                file.unread,
                file.zoneless
            )
        });
        let head = "| Log | Lines | Could not be read | No time zone, taken as UTC | Server |\n|---|---|---|---|---|"
            .to_owned();
        let note = log_report.files.iter().any(|file| file.is_named_by_path).then(|| {
            "\nLines that name no host are taken as one server's, named after their file. If that is wrong, say whose a \
             file is with `--log-of SERVER=PATH`, or collect the logs with host names."
                .to_owned()
        });
        self.list("## Logs read", std::iter::once(head).chain(rows).chain(note), "");
    }

    fn log_patterns(&mut self, log_report: &LogReport) {
        let mut all: Vec<_> =
            log_report.patterns.iter().map(|(server, each)| (explain(&each.example), server, each)).collect();
        all.sort_by_key(|(known, _, each)| {
            (known.map_or(usize::MAX, |(rank, _)| rank), !each.is_error, Reverse(each.count))
        });
        // Each known message is explained once, at the top, and its further patterns stand among the others.
        let mut explained = BTreeSet::new();
        for (known, ..) in &mut all {
            known.take_if(|(rank, _)| !explained.insert(*rank));
        }
        all.sort_by_key(|(known, _, each)| (known.is_none(), !each.is_error, Reverse(each.count)));
        let rest = all.iter().skip(PATTERNS_LISTED).map(|(.., each)| each.count).sum::<usize>() + log_report.ungrouped;
        let items = all.iter().take(PATTERNS_LISTED).map(|(known, server, each)| {
            let span = if each.count > 1 {
                format!("from {} to {}Z", each.first, each.last.clock_seen_from(each.first))
            } else {
                format!("at {}", each.first)
            };
            let meaning = known
                .map(|(_, known)| format!("\n  - This usually means that {}. {}", known.meaning, plain(known.cure)));
            let line = plain(mask_uuids(&each.example, |_| false));
            format!(
                "- {}, {} {span}: {line}{}",
                plain(server),
                counted(each.count, "time"),
                meaning.unwrap_or_default()
            )
        });
        let rest = (rest > 0).then(|| format!("- {} of other patterns", counted(rest, "more line")));
        self.list("## Warnings and errors in the agent logs", items.chain(rest), "There are none.");
    }
}

fn heading(finding: &Finding, observation: &Observation) -> String {
    let badge = if finding.is_confirmed() { finding.signal.severity.badge() } else { "SUSPECTED" };
    let earlier = if finding.worst > finding.signal.severity {
        format!(" (was {})", finding.worst.badge())
    } else {
        String::new()
    };
    format!(
        "**{badge}**{earlier} `{}` in {}: {}",
        finding.rule,
        plain(observation.label(&finding.site)),
        plain(finding.summary())
    )
}

/// The time that `report --since` covers.
pub struct Period {
    pub since: Time,
    /// When nothing watched each site.
    pub gaps: Vec<(SiteId, Vec<(Time, Time)>)>,
    /// Recordings that could not be read.
    pub problems: Vec<String>,
}

pub fn report_of_period(observation: &Observation, Period { since, gaps, problems }: &Period) -> String {
    let mut within = Observation { timeline: Timeline::default(), ..observation.clone() };
    within.ended.retain(|(at, _)| at >= since);
    within.ended_incidents.retain(|(at, _)| at >= since);
    for (entry, site) in observation.timeline.newest_first().take_while(|(entry, _)| entry.at >= *since) {
        within.timeline.add(site, entry);
    }
    let gaps = gaps.iter().filter(|(_, spans)| !spans.is_empty()).map(|(site, spans)| {
        let spans = listed(spans.iter().map(|(from, to)| format!("from {from} to {to}")), 10);
        format!(
            "- Nothing recorded {} {spans}. Of that time, this report has only what the cluster still holds.",
            plain(observation.label(site))
        )
    });
    let lines = gaps.chain(problems.iter().map(|problem| format!("- No history from {}", plain(problem))));
    let mut document = Document(report(Some(&within), None) + "\n\n");
    document.list("## Gaps in the history", lines, &format!("None: every region was recorded since {since}."));
    document.0.trim_end().to_owned()
}

pub fn report(observation: Option<&Observation>, logs: Option<&LogReport>) -> String {
    let mut document = Document::default();
    let clusters = observation
        .map(|observation| format!(": {}", plain(listed(observation.clusters.iter().map(|cluster| &cluster.name), 5))));
    document.block(format!("# Incident report{}", clusters.unwrap_or_default()));
    if let Some(observation) = observation {
        document.cluster(observation);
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
        insta::assert_snapshot!(report(Some(&cluster.pass(1).observation()), None));
    }

    #[test]
    fn a_finding_is_reported_with_its_worst_severity() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
        for entry in std::mem::take(&mut cluster.registrations) {
            cluster.pass(15).registrations.push(entry);
        }
        let text = report(Some(&cluster.pass(2).observation()), None);
        assert!(
            text.contains("the worst of them critical") && text.contains("**WARN** (was CRIT) `service-missing`"),
            "{text}"
        );
    }

    #[test]
    fn a_clusters_text_stays_text() {
        assert_eq!(plain("[a](b)|<i>`#\n*"), "\\[a\\](b)\\|\\<i\\>\\`\\# \\*");
        assert_eq!(plain("get http://a/b_c?d&e for @all|www.x"), "get `http://a/b_c?d&e` for `@all`\\|`www.x`");
        assert_eq!(fenced("a '```'"), "````sh\na '```'\n````");
    }
}
