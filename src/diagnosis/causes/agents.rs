//! Samples the logs of the agents that a finding is about, and quotes what repeats in them.

use super::failing_group::FailingGroup;
use super::inquiry::{Inquiry, start_with};
use crate::client::resources::long_log_sample::LongLogSample;
use crate::client::resources::node_check_output::NodeCheckOutput;
use crate::client::resources::short_log_sample::ShortLogSample;
use crate::diagnosis::graph::{link_to_consul_agent, link_to_consul_node};
use crate::diagnosis::jobs::failures::FailureMode;
use crate::diagnosis::prelude::*;
use crate::diagnosis::rules::{consul_node_critical, fingerprint_missing, no_leader, replication_stalled, split_brain};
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
    if !finding.signal.is_cause {
        compare_clients(inquiry, finding);
    }
    // The effects of one cause would each have their agent sampled.
    let has_cause = finding.caused_by().is_some() && !finding.is_likely_an_effect();
    // Every start lacks its registration for a moment.
    let may_be_a_start = finding.signal.subject.is_registration() && !finding.is_confirmed();
    if !has_cause && !may_be_a_start {
        let known = quote_logs(inquiry, &sources(&cx, finding), finding.since);
        let Advice { next, command, repair } = finding.advice_of_rule();
        inquiry.found.advice = known.map(|known| Advice { next: format!("{} {next}", known.cure), command, repair });
    }
}

/// That the servers cannot reach a node says nothing of why. That its client answers nobody, while another does, says where to look.
fn compare_clients(inquiry: &mut Inquiry, finding: &Finding) {
    let (site, Some(id)) = (inquiry.cx.site, finding.signal.node()) else { return };
    let query =
        |node: &Node| Some(Query::Heartbeat(node.id.clone(), node.detail.as_ref()?.http_address.clone().non_empty()?));
    let failure = site.workload.nodes.get(id).and_then(|node| site.reads.get(&query(node)?)?.failure.as_ref());
    if !failure.is_some_and(|failure| matches!(failure.kind, FailureKind::Unreachable | FailureKind::Interrupted)) {
        return;
    }
    let heard =
        site.workload.nodes.iter().filter(|node| node.is_ready() && site.heartbeats(&node.id).silent_since().is_none());
    let Some((peer, query)) = heard.filter_map(|node| Some((node, query(node)?))).min_by_key(|(node, _)| &node.id)
    else {
        return;
    };
    if site.read_since(&query, finding.since) {
        let reason = format!("its client does not answer at its own address either, while that of {} does", peer.name);
        inquiry.found.reason.get_or_insert(reason.into());
        inquiry.own_error(Some(Fact::AgentDoesNotAnswer));
    } else {
        inquiry.ask(site, query, inquiry.cx.now, None);
    }
}

fn quote_node_checks(inquiry: &mut Inquiry, finding: &Finding) {
    let (cx, ObjectRef::ConsulNode(name)) = (inquiry.cx, &finding.signal.subject) else { return };
    let address = cx.site.catalog_nodes.get(name).map(|node| node.address.clone()).unwrap_or_default();
    let quotes = inquiry.read::<NodeCheckOutput>(cx.site, (name.clone(), address), cx.now, "the output of its checks");
    for quote in quotes.into_iter().flatten().filter(|quote| !quote.output.is_empty()) {
        let output = inquiry.shown(&quote.output);
        let evidence = Evidence::quoting(format!("{} says", quote.check), output);
        inquiry.found.reason.get_or_insert_with(|| evidence.clone());
        inquiry.note(evidence);
    }
}

/// For tasks that wait for Consul, or whose errors name its address.
pub fn weigh_consul_agent(inquiry: &mut Inquiry, failing: &FailingGroup) {
    let (cx, allocation) = (inquiry.cx, failing.leading.allocation);
    let Some(node) = cx.site.workload.nodes.get(&allocation.node) else { return };
    let names_consul =
        |error: &Text| error.contains("kv.block(") || addresses_in(error).any(|(_, port)| matches!(port, 8500 | 8501));
    let link = match failing.leading.mode {
        FailureMode::Check(entry, site) if site.id.provider == Provider::Consul => {
            link_to_consul_node(&Context { site, ..cx }, entry)
        }
        _ => link_to_consul_agent(&cx, node)
            .filter(|_| awaits_consul(allocation) || inquiry.errors.iter().any(names_consul)),
    };
    for (edge, finding) in
        link.iter().flat_map(|link| inquiry.along(link).into_iter().map(|found| (link.edge, found))).collect::<Vec<_>>()
    {
        inquiry.add_stated(
            Cause::Finding(finding.id.clone()),
            edge,
            Some(start_with(&format!("Consul on {}", node.name), finding)),
        );
    }
}

/// A task that does not start has no log of its own, but its client may say what it waits for.
pub fn of_waiting_task(inquiry: &mut Inquiry, failing: &FailingGroup) {
    let (cx, allocation) = (inquiry.cx, failing.leading.allocation);
    let is_stuck = failing.leading.is_lasting || awaits_consul(allocation);
    if matches!(failing.leading.mode, FailureMode::Waiting(_)) && is_stuck {
        let client = cx.cluster.agents_of(cx.site, &ObjectRef::Node(allocation.node.clone())).into_iter().next();
        let words = [&*allocation.id, "(view)", "(runner)"];
        let sources: Vec<AgentLog> = client.map(|client| AgentLog::of(client).peer(&words)).into_iter().collect();
        quote_logs(inquiry, &sources, *failing.began.end());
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
        let text = format!("{} logs, {}", source.name, counted(pattern.count, "time"));
        inquiry.note(Evidence::quoting(text, inquiry.shown(&pattern.example)));
    }
    let (known, source, _) = lines.first()?;
    let (_, known) = (*known)?;
    inquiry.found.reason = Some(format!("by the log of {}, {}", source.name, known.meaning).into());
    inquiry.own_error(Some(Fact::Stated));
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
