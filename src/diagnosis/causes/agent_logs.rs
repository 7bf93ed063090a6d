//! Listens to agents' logs for an investigation, and quotes what matters in them.

use super::inquiry::Inquiry;
use crate::client::resources::agent_log::AgentLog;
use crate::client::resources::past_log::PastLog;
use crate::diagnosis::prelude::*;

const QUOTED: usize = 3;
/// Most of an agent's retries come at least this often.
pub const FULL_LISTEN: Duration = seconds(32);
/// The wait for a log that can only make a cause more exact.
const BRIEF_LISTEN: Duration = seconds(6);
/// A line that last came longer than this before the finding began is about something else.
const LEAD: Duration = seconds(45);

/// One agent's log, and which of its lines matter.
pub struct Source<'a> {
    pub site: &'a Site,
    pub agent: AgentRef,
    name: String,
    /// A line must hold one of these words. With none, every line counts.
    pub about: Vec<String>,
    /// It is not the suspect, so the first read does not wait for it.
    is_peer: bool,
}

impl<'a> Source<'a> {
    pub fn of((site, agent): (&'a Site, AgentRef)) -> Self {
        let name = match &agent {
            AgentRef::Server { name, .. } => name.to_string(),
            AgentRef::ConsulNode { name, .. } => format!("Consul on {name}"),
            AgentRef::NomadClient { node, .. } => {
                format!("Nomad on {}", site.workload.nodes.get(node).map_or(node, |node| &node.name))
            }
        };
        Self { site, agent, name, about: Vec::new(), is_peer: false }
    }

    pub fn peer(self, words: &[&str]) -> Self {
        Self { is_peer: true, about: words.iter().map(|word| word.to_lowercase()).collect(), ..self }
    }

    pub fn matters(&self, pattern: &LogPattern) -> bool {
        let line = pattern.example.to_lowercase();
        // `10.0.0.1` is not in `10.0.0.12`.
        let holds = |word: &String| {
            line.match_indices(word)
                .any(|(start, _)| !line[start + word.len()..].starts_with(|next: char| next.is_ascii_digit()))
        };
        let is_telling = pattern.is_error || pattern.count > 1 || pattern.is_known;
        is_telling && !pattern.is_about_others && (self.about.is_empty() || self.about.iter().any(holds))
    }
}

pub type Line<'a, 's> = (&'s Source<'a>, &'a LogPattern);

/// Quotes the lines that say most. Returns the known message among them, with the agent that logged it.
pub fn quote_logs<'a, 's>(
    inquiry: &mut Inquiry<'a>,
    sources: &'s [Source<'a>],
    since: Time,
) -> Option<(&'static KnownMessage, &'s Source<'a>)> {
    let mut lines = Vec::new();
    for source in sources {
        lines.extend(listen(inquiry, source, since).into_iter().map(|pattern| (source, pattern)));
    }
    let known = quote_lines(inquiry, lines);
    if known.is_some() {
        inquiry.found.awaits_logs.clear();
    }
    known
}

pub fn quote_lines<'a, 's>(
    inquiry: &mut Inquiry<'a>,
    lines: Vec<Line<'a, 's>>,
) -> Option<(&'static KnownMessage, &'s Source<'a>)> {
    let mut lines: Vec<_> = lines.into_iter().map(|(source, each)| (explain(&each.example), source, each)).collect();
    lines.sort_by_key(|(known, source, _)| (known.map_or(usize::MAX, |(rank, _)| rank), source.is_peer));
    let mut seen = HashSet::new();
    lines.retain(|(known, source, each)| seen.insert((&source.name, known.map(|(rank, _)| rank).ok_or(&each.example))));
    for (_, source, pattern) in lines.iter().take(QUOTED) {
        let text = format!("{} logs, {}", source.name, times(pattern.count));
        inquiry.note(Evidence::quoting(text, inquiry.shown(&pattern.example)));
    }
    let (known, source, _) = lines.first()?;
    let (_, known) = (*known)?;
    inquiry.found.reason = Some(format!("by the log of {}, {}", source.name, known.meaning).into());
    inquiry.own_error(Some(Fact::Stated));
    Some((known, source))
}

/// Coarse past a few, so that a line that keeps coming does not change the investigation each time.
fn times(count: usize) -> String {
    match count {
        ..10 => counted(count, "time"),
        _ => format!("{} times or more", 10_usize.pow(count.ilog10())),
    }
}

/// The lines that matter, from the open log and from the earlier one.
fn listen<'a>(inquiry: &mut Inquiry<'a>, source: &Source<'a>, since: Time) -> Vec<&'a LogPattern> {
    let (now, site, what) = (inquiry.cx.now, source.site, format!("the log of {}", source.name));
    if !inquiry.may_quote(&what) {
        return Vec::new();
    }
    let (live, past) = (AgentLog::latest(site, source.agent.clone()), PastLog::latest(site, source.agent.clone()));
    let (live, past) = (live.filter(|(at, _)| *at + LEAD >= since), past.filter(|(at, _)| *at + LEAD >= since));
    let heard = past.iter().chain(&live).flat_map(|(_, warnings)| &warnings.patterns);
    let patterns: Vec<&LogPattern> = heard.filter(|each| each.last + LEAD >= since && source.matters(each)).collect();

    let query = Query::AgentLog(source.agent.clone());
    let read = site.reads.get(&query).filter(|read| read.at + LEAD >= since);
    let is_complete = past.is_some() || live.is_some_and(|(_, own)| own.to.since(own.from) >= FULL_LISTEN);
    match read.and_then(|read| read.failure.as_ref()) {
        Some(failure) if past.is_none() => inquiry.found.missing.push(format!("{what}: {failure}")),
        _ if !is_complete => {
            let is_new = live.is_none_or(|(_, own)| own.to.since(own.from) < BRIEF_LISTEN);
            let is_awaited =
                if source.is_peer { !inquiry.has_cause && patterns.is_empty() } else { !inquiry.has_cause || is_new };
            inquiry.found.awaits_logs.extend(is_awaited.then(|| source.name.as_str().into()));
            let why = "an error may come only twice a minute, and it has not been followed for that long";
            inquiry.found.missing.extend(patterns.is_empty().then(|| format!("{what}: {why}")));
        }
        _ if patterns.is_empty() => inquiry.rule_out(format!("{what} holds no error about this")),
        _ => {}
    }
    // Past the first answer, a request is only made to open a log that has failed.
    let pause = match read {
        Some(read) if read.failure.is_some() => (now.since(since) / 2).clamp(seconds(10), seconds(600)),
        _ if is_complete => seconds(5),
        _ => seconds(1),
    };
    let priority = if source.is_peer || read.is_some() { Priority::Listening } else { Priority::Evidence };
    inquiry.has_read = true;
    if read.is_none_or(|read| now.since(read.at) >= pause) {
        inquiry.ask_now(site, priority, query);
    }
    let is_followed = live.is_some_and(|(_, own)| own.from + LEAD <= since);
    if let Some(query) = site.past_log(&source.agent).filter(|query| !is_followed && !site.reads.contains_key(query)) {
        inquiry.ask_now(site, Priority::Evidence, query);
    }
    patterns
}
