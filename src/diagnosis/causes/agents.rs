//! Samples the logs of the agents that a finding is about, and quotes what repeats in them.

use std::time::Duration;

use super::failing_group::FailingGroup;
use super::inquiry::Inquiry;
use crate::client::resources::Resource;
use crate::client::resources::long_log_sample::LongLogSample;
use crate::client::resources::node_check_output::NodeCheckOutput;
use crate::client::resources::short_log_sample::ShortLogSample;
use crate::cluster::{
    AgentRef, Finding, LogPattern, ObjectRef, Provider, Query, Site, Text, Time, counted, host_of, seconds,
};
use crate::diagnosis::context::Context;
use crate::diagnosis::jobs::failures::FailureMode;
use crate::diagnosis::known_messages::{KnownMessage, explain};
use crate::diagnosis::rules::consul_agent_out_of_sync::agent_as_cause;
use crate::diagnosis::rules::{
    check_failing, consul_node_critical, fingerprint_missing, no_leader, replication_stalled, split_brain,
};
use crate::diagnosis::services::consul_agents::awaits_consul;

const QUOTED: usize = 3;
/// The pause between two samples is half as long as the finding has lasted, within these bounds.
const PAUSE: (Duration, Duration) = (seconds(5), seconds(600));
/// The least pause after a sample that held something to quote.
const AFTER_QUOTES: Duration = seconds(120);
/// A sample that ended longer than this before the finding began is about something else.
const LEAD: Duration = seconds(30);

/// One agent's log, and which of its lines matter.
struct AgentLog<'a> {
    site: &'a Site,
    agent: AgentRef,
    name: String,
    /// A line must hold one of these words. With none, every line counts.
    about: Vec<String>,
    /// It is not the suspect, so `check` does not wait for it.
    is_peer: bool,
}

impl<'a> AgentLog<'a> {
    fn of((site, agent): (&'a Site, AgentRef)) -> Self {
        let name = match &agent {
            AgentRef::Server { name, .. } => name.to_string(),
            AgentRef::ConsulNode { name, .. } => format!("Consul on {name}"),
            AgentRef::NomadClient { node, .. } => {
                format!("Nomad on {}", site.workload.nodes.get(node).map_or(node, |node| &node.name))
            }
        };
        Self { site, agent, name, about: Vec::new(), is_peer: false }
    }

    fn server(site: &'a Site, address: &Text) -> Self {
        Self::of((site, AgentRef::Server { name: site.raft.server(address).name, address: address.clone() }))
    }

    fn about(self, words: &[&str]) -> Self {
        Self { about: words.iter().map(|word| word.to_lowercase()).collect(), ..self }
    }

    fn peer(self, words: &[&str]) -> Self {
        Self { is_peer: true, ..self.about(words) }
    }

    fn matters(&self, pattern: &LogPattern) -> bool {
        let line = pattern.example.to_lowercase();
        // `10.0.0.1` is not in `10.0.0.12`.
        let holds = |word: &String| {
            line.match_indices(word)
                .any(|(start, _)| !line[start + word.len()..].starts_with(|next: char| next.is_ascii_digit()))
        };
        // A failed HTTP request is its sender's trouble, and often this console's own.
        let is_request = line.starts_with("http: request failed") || line.starts_with("agent.http: request error");
        let is_telling = pattern.is_error || pattern.count > 1 || explain(&pattern.example).is_some();
        is_telling && !is_request && (self.about.is_empty() || self.about.iter().any(holds))
    }
}

const OF_CONSUL: [&str; 3] = ["consul", ":8500", ":8501"];

fn sources<'a>(cx: &Context<'a>, finding: &Finding) -> Vec<AgentLog<'a>> {
    let (site, subject) = (cx.site, &finding.signal.subject);
    let leader = site.raft.leader.as_ref().map(|address| AgentLog::server(site, address));
    let mut agents = cx.cluster.agents_of(site, subject).into_iter().map(AgentLog::of);
    match subject {
        ObjectRef::Site if [no_leader::RULE.id, split_brain::RULE.id].contains(&finding.rule) => {
            let mut servers = site.raft.servers();
            servers.sort_by_key(|server| server.view.is_none());
            servers.iter().take(3).map(|server| AgentLog::server(site, &server.address)).collect()
        }
        ObjectRef::Site if finding.rule == replication_stalled::RULE.id => {
            leader.map(|leader| leader.peer(&["replicat", "authoritative"])).into_iter().collect()
        }
        ObjectRef::Server(address) => {
            let name = site.raft.server(address).name;
            agents.next().into_iter().chain(leader.map(|leader| leader.peer(&[host_of(address), &name]))).collect()
        }
        ObjectRef::Node(_) if finding.rule == fingerprint_missing::RULE.id => {
            agents.next().map(|client| client.peer(&["fingerprint"])).into_iter().collect()
        }
        ObjectRef::Node(id) => {
            let address = site.workload.nodes.get(id).map_or(id, |node| &node.address);
            agents.next().into_iter().chain(leader.map(|leader| leader.peer(&[address, id]))).collect()
        }
        ObjectRef::ConsulNode(_) => {
            agents.next().into_iter().chain(agents.map(|client| client.peer(&OF_CONSUL))).collect()
        }
        ObjectRef::MissingRegistration { allocation, .. } => {
            let node = site.workload.allocations.get(allocation).map(|each| ObjectRef::Node(each.node.clone()));
            let client = node.and_then(|node| cx.cluster.agents_of(site, &node).into_iter().next()).map(AgentLog::of);
            client.map(|client| client.peer(&["consul", "service"])).into_iter().collect()
        }
        _ => leader.into_iter().collect(),
    }
}

pub fn investigate(inquiry: &mut Inquiry, finding: &Finding) {
    let cx = inquiry.cx;
    if finding.rule == consul_node_critical::RULE.id {
        return quote_node_checks(inquiry, finding);
    }
    // The effects of one cause would each have their agent sampled.
    let has_cause = finding.cause.as_ref().is_some_and(|cause| !cause.likely);
    // Every start lacks its registration for a moment.
    let may_be_a_start = finding.signal.subject.is_registration() && !finding.is_confirmed();
    if !has_cause && !may_be_a_start {
        let known = quote_logs(inquiry, &sources(&cx, finding), finding.since);
        inquiry.found.cure = known.map(|known| known.cure);
    }
}

fn quote_node_checks(inquiry: &mut Inquiry, finding: &Finding) {
    let (cx, ObjectRef::ConsulNode(name)) = (inquiry.cx, &finding.signal.subject) else { return };
    let address = cx.site.catalog_nodes.get(name).map(|node| node.address.clone()).unwrap_or_default();
    let quotes = inquiry.read::<NodeCheckOutput>(cx.site, (name.clone(), address), cx.now, "the output of its checks");
    for quote in quotes.into_iter().flatten().filter(|quote| !quote.output.is_empty()) {
        let output = inquiry.shown(&quote.output);
        inquiry.found.evidence.push(format!("{} says: {output}", quote.check));
        inquiry.found.reason.get_or_insert(output.to_string());
    }
}

/// Links tasks that wait for Consul, or complain of it, to a finding about their node's Consul agent.
pub fn link_to_consul_agent(inquiry: &mut Inquiry, suspect: &FailingGroup) {
    let (cx, allocation) = (inquiry.cx, suspect.leading.allocation);
    let Some((datacenter, node)) =
        cx.site.workload.nodes.get(&allocation.node).and_then(|node| cx.cluster.consul_node_of(node))
    else {
        return;
    };
    let said = inquiry.what_it_says(suspect);
    let causes = match suspect.leading.mode {
        FailureMode::Check(entry, site) if site.id.provider == Provider::Consul => {
            check_failing::node_as_cause(&Context { site, ..cx }, entry)
        }
        _ if awaits_consul(allocation) || ["kv.block(", ":8500", ":8501"].iter().any(|word| said.contains(word)) => {
            agent_as_cause(&cx, datacenter, &node.name)
        }
        _ => Vec::new(),
    };
    if let Some(finding) = causes.iter().find_map(|cause| inquiry.open_with_id(&cause.finding)) {
        inquiry.link(finding, false);
        inquiry.start_with(&format!("Consul on {}", node.name), finding);
    }
}

/// A task that does not start has no log of its own, but its client may say what it waits for.
pub fn of_waiting_task(inquiry: &mut Inquiry, suspect: &FailingGroup) {
    let (cx, allocation) = (inquiry.cx, suspect.leading.allocation);
    let is_stuck = suspect.leading.is_lasting || awaits_consul(allocation);
    if matches!(suspect.leading.mode, FailureMode::Waiting(_)) && is_stuck {
        let client = cx.cluster.agents_of(cx.site, &ObjectRef::Node(allocation.node.clone())).into_iter().next();
        let words = [&*allocation.id, "(view)", "(runner)"];
        let sources: Vec<AgentLog> = client.map(|client| AgentLog::of(client).peer(&words)).into_iter().collect();
        inquiry.found.is_explained |= quote_logs(inquiry, &sources, suspect.began_by).is_some();
    }
}

/// Returns the known message that says most.
fn quote_logs<'a>(inquiry: &mut Inquiry<'a>, sources: &[AgentLog<'a>], since: Time) -> Option<&'static KnownMessage> {
    let mut lines = Vec::new();
    for source in sources {
        let patterns = sample(inquiry, source, since);
        lines.extend(patterns.into_iter().map(|pattern| (explain(&pattern.example), source, pattern)));
    }
    lines.sort_by_key(|(known, source, _)| (known.map_or(usize::MAX, |(rank, _)| rank), source.is_peer));
    lines.dedup_by_key(|(known, source, pattern)| (&source.name, known.map(|(rank, _)| rank).ok_or(&pattern.example)));
    for (_, source, pattern) in lines.iter().take(QUOTED) {
        let line =
            format!("{} logs, {}: {}", source.name, counted(pattern.count, "time"), inquiry.shown(&pattern.example));
        inquiry.found.evidence.push(line);
    }
    let (known, source, _) = lines.first()?;
    let (_, known) = (*known)?;
    inquiry.found.reason = Some(format!("by the log of {}, {}", source.name, known.meaning));
    Some(known)
}

/// The lines that matter in the latest samples. It asks for new ones, ever more rarely.
fn sample<'a>(inquiry: &mut Inquiry<'a>, source: &AgentLog<'a>, since: Time) -> Vec<&'a LogPattern> {
    let (now, site, what) = (inquiry.cx.now, source.site, format!("the log of {}", source.name));
    if !inquiry.may_quote(&what) {
        return Vec::new();
    }
    let samples =
        [LongLogSample::latest(site, source.agent.clone()), ShortLogSample::latest(site, source.agent.clone())];
    let samples: Vec<_> = samples.into_iter().flatten().filter(|(at, _)| *at + LEAD >= since).collect();
    let patterns: Vec<&LogPattern> =
        samples.first().into_iter().flat_map(|(_, patterns)| *patterns).filter(|each| source.matters(each)).collect();

    let (short, long) = (Query::ShortLogSample(source.agent.clone()), Query::LongLogSample(source.agent.clone()));
    let last = |query: &Query| site.reads.get(query).filter(|read| read.at + LEAD >= since);
    let pause = (now.since(since) / 2).clamp(if patterns.is_empty() { PAUSE.0 } else { AFTER_QUOTES }, PAUSE.1);
    let failure = last(&long).or(last(&short)).and_then(|read| read.failure.as_ref());
    match failure {
        Some(failure) => inquiry.found.missing.push(format!("{what}: {failure}")),
        None if patterns.is_empty() && last(&long).is_none() => {
            inquiry.found.missing.push(format!("{what}: a full sample takes half a minute, and none has ended yet"));
        }
        None if patterns.is_empty() => {
            inquiry.rule_out(format!("half a minute of {what} holds no error about this"));
        }
        None => {}
    }
    if !source.is_peer && last(&short).is_none() && last(&long).is_none() {
        inquiry.sample(site, short);
    } else if last(&long).is_none_or(|read| now.since(read.at) >= pause) {
        inquiry.sample(site, long);
    }
    patterns
}
