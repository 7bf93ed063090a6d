//! A search of logs whose lines leave the machine, and so are masked as quotes are.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::MOST_ITEMS;
use super::span::Span;
use crate::cli::prelude::*;
use crate::client::lookup::search::{self, Found, Gap};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogSearch {
    /// A job, service, node or allocation id
    target: String,
    /// A regular expression. Case counts only if it has a capital letter
    grep: Option<String>,
    /// How far to look back, such as 10m
    since: Option<Span>,
}

impl LogSearch {
    pub async fn run(self, session: &mut Session, quoting: Quoting) -> Result<Value> {
        ensure!(quoting != Quoting::Off, "quote_output is off in the config file");
        let pattern = self.grep.as_deref().map(search::pattern).transpose()?;
        let since = self.since.map(|span| span.0);
        let observation = session.first_read().await;
        let (search, mut missing) = crate::cli::logs::search_of(&observation, &[self.target], pattern, since, None)?;
        let (connections, progress) = (&session.runner.connections, tokio::sync::watch::Sender::new(Found::default()));
        search.clone().run(connections, &progress).await;
        let mut found = progress.borrow().clone();
        ensure!(
            found.bytes_read > 0 || !found.has_failed_reads(),
            "no log could be read: {}",
            found.left_out().join("; ")
        );
        // A count of matches would let a secret be guessed, one letter at a time.
        found.gaps.retain(|gap| !matches!(gap, Gap::TooOld(_) | Gap::Timeless(_)));
        missing.extend(found.left_out());
        // Said whether or not there is such a line, for the same reason.
        missing.extend(self.grep.map(|_| "not shown: a line that matches only in what is masked as a secret".into()));
        missing.extend(since.map(|_| "a line with no time may be older than was asked for".into()));

        let (mut secrets, mut lines) = (BTreeMap::new(), Vec::new());
        for line in found.lines.lines.iter().rev() {
            let mut searched = search.allocations.iter();
            let Some(from) = searched.find(|each| line.label.allocation == each.allocation.id.short()) else {
                continue;
            };
            let id = &from.allocation.id;
            if !secrets.contains_key(id) {
                let read = connections.region(&from.site)?.job_secrets(id).await;
                let unmasked =
                    |why| format!("not shown: the lines of {}, whose secrets cannot be read: {why}", id.short());
                secrets.insert(id, read.map_err(|why| missing.push(unmasked(why))).ok());
            }
            let Some((known, (cluster, _))) = secrets[id].as_ref().zip(observation.site(&from.site)) else { continue };
            // What is left of a secret at the cut of a long line would not be recognised.
            let whole = line.raw.strip_prefix('…').map_or(&*line.raw, |cut| cut.trim_start_matches(|each| each != ' '));
            let masked = known.masked(whole);
            if search.excerpt(&masked).is_none() {
                continue;
            }
            if lines.len() == MOST_ITEMS {
                missing.push("not shown: older lines that match".into());
                break;
            }
            lines.push(json!({"from": line.label.text, "line": cluster.mask_unknown_uuids(&quote(&masked))}));
        }
        lines.reverse();
        Ok(json!({"lines": lines, "allocations_searched": found.allocations, "missing": missing}))
    }
}
