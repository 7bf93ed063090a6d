//! The part of a report that comes from agents' logs.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::document::{Document, plain};
use crate::cluster::explain;
use crate::history::import::LogReport;
use crate::report::prelude::*;

const PATTERNS_LISTED: usize = 25;

impl Document {
    pub fn logs(&mut self, log_report: &LogReport) {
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
