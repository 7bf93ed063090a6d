//! Looks into the agents that a finding is about: whose logs to read, and what follows from them.

use super::agent_logs::{Source, quote_lines, quote_logs};
use super::failing_group::FailingGroup;
use super::inquiry::{Inquiry, start_with};
use super::subject::Subject;
use crate::client::resources::node_check_output::NodeCheckOutput;
use crate::diagnosis::graph::{link_to_consul_agent, link_to_consul_node};
use crate::diagnosis::jobs::failures::FailureMode;
use crate::diagnosis::prelude::*;
use crate::diagnosis::rules::{
    consul_node_critical, fingerprint_missing, leader_flapping, no_leader, replication_stalled, server_errors,
    split_brain,
};
use crate::diagnosis::servers::errors::repeating_errors;
use crate::diagnosis::services::consul_agents::awaits_consul;

const REGISTERED_WITHIN: Duration = seconds(10);
const OF_TEMPLATES: [&str; 2] = ["(view)", "(runner)"];
const OF_CONSUL: [&str; 3] = ["consul", ":8500", ":8501"];

fn sources<'a>(cx: &Context<'a>, finding: &Finding) -> Vec<Source<'a>> {
    let (site, subject) = (cx.site, &finding.signal.subject);
    let leader = site.leader_agent().map(|agent| Source::of((site, agent)));
    let mut agents = cx.cluster.agents_of(site, subject).into_iter().map(Source::of);
    match subject {
        ObjectRef::Site
            if [no_leader::RULE.id, split_brain::RULE.id, leader_flapping::RULE.id].contains(&finding.rule) =>
        {
            let mut servers = site.raft.servers();
            servers.sort_by_key(|server| server.view.is_none());
            servers.iter().take(3).map(|server| Source::of((site, site.server_agent(&server.address)))).collect()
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
        ObjectRef::ConsulNode(name) if !site.catalog_nodes.contains_key(name) => {
            leader.map(|leader| leader.peer(&[name])).into_iter().collect()
        }
        ObjectRef::ConsulNode(_) => {
            agents.next().into_iter().chain(agents.map(|client| client.peer(&OF_CONSUL))).collect()
        }
        ObjectRef::MissingRegistration { allocation, .. } | ObjectRef::File(allocation, _) => {
            let node = site.workload.allocations.get(allocation).map(|each| ObjectRef::Node(each.node.clone()));
            let client = node.and_then(|node| cx.cluster.agents_of(site, &node).into_iter().next()).map(Source::of);
            let words = if subject.is_registration() { &["consul", "service", "token"][..] } else { &OF_TEMPLATES };
            client.map(|client| client.peer(words)).into_iter().collect()
        }
        _ => leader.into_iter().collect(),
    }
}

pub fn investigate(inquiry: &mut Inquiry, finding: &Finding) {
    let cx = inquiry.cx;
    if finding.rule == consul_node_critical::RULE.id {
        return quote_node_checks(inquiry, finding);
    }
    if finding.rule == server_errors::RULE.id {
        return quote_repeating(inquiry, finding);
    }
    inquiry.has_cause = finding.signal.is_cause;
    if !finding.signal.is_cause {
        compare_clients(inquiry, finding);
    }
    // The effects of one cause would each have their agent sampled.
    let is_from_logs = finding
        .investigation
        .iter()
        .any(|found| found.candidates.iter().any(|own| Some(own) == finding.cause.as_ref()));
    let has_cause = finding.caused_by().is_some() && !finding.is_likely_an_effect() && !is_from_logs;
    // Every start lacks its registration for a moment.
    let owner = finding.signal.subject.allocation_id().and_then(|id| cx.site.workload.allocations.get(id));
    let has_just_started = |task: &TaskState| task.started.is_none_or(|at| cx.now.since(at) < REGISTERED_WITHIN);
    let may_be_a_start = finding.signal.subject.is_registration()
        && !finding.is_confirmed()
        && owner.is_none_or(|owner| owner.tasks().iter().any(has_just_started));
    if !has_cause && !may_be_a_start {
        let sources = sources(&cx, finding);
        let Some((known, source)) = quote_logs(inquiry, &sources, finding.since) else { return };
        advise(inquiry, finding, known);
        // A symptom that the leader's own error explains belongs to the finding about that error.
        if let AgentRef::Server { address, .. } = &source.agent
            && source.about.is_empty()
            && !matches!(finding.signal.subject, ObjectRef::Server(_))
        {
            for errors in inquiry.along(&cx.link(Edge::ScheduledBy, ObjectRef::Server(address.clone()))) {
                inquiry.add_stated(Cause::Finding(errors.id.clone()), Edge::ScheduledBy, None);
            }
        }
    }
}

fn advise(inquiry: &mut Inquiry, finding: &Finding, known: &KnownMessage) {
    let Advice { next, command, repair } = finding.advice_of_rule();
    if known.is_symptom && inquiry.has_cause {
        return;
    }
    let allocation = finding.signal.subject.allocation_id().and_then(|id| inquiry.cx.site.workload.allocations.get(id));
    match allocation.filter(|_| known.holds_for_any_task) {
        Some(allocation) => advise_for_task(inquiry, allocation, known),
        None => inquiry.found.advice = Some(Advice { next: format!("{} {next}", known.cure), command, repair }),
    }
}

fn advise_for_task(inquiry: &mut Inquiry, allocation: &Allocation, known: &KnownMessage) {
    let follow = inquiry.cx.monitor_command(&allocation.node);
    inquiry.found.advice = Some(Advice::new(known.cure, follow));
    inquiry.found.replacement_would_fail |= known.holds_for_any_task;
}

/// The leader also logs about others' trouble. Errors that are all about other findings are their effect.
fn quote_repeating(inquiry: &mut Inquiry, finding: &Finding) {
    let cx = inquiry.cx;
    let Some(leader) = cx.site.leader_agent() else { return };
    let of_agents = inquiry.findings.by_subject.iter().filter(|((site, subject), _)| {
        *site == cx.site.id && matches!(subject, Subject::Agents(id) if *id != finding.id)
    });
    let mut others: Vec<(&Finding, Source)> = Vec::new();
    for other in of_agents.flat_map(|(_, findings)| findings) {
        let about_it = sources(&cx, other).into_iter().filter(|own| own.agent == leader && !own.about.is_empty());
        others.extend(about_it.map(|source| (*other, source)));
    }
    for site in cx.cluster.sites.values().filter(|site| site.id != cx.site.id) {
        let outages = inquiry.along(&Context { site, ..cx }.link(Edge::LedBy, ObjectRef::Site));
        let about_it = || Source::of((cx.site, leader.clone())).peer(&[&site.id.name]);
        others.extend(outages.into_iter().map(|outage| (outage, about_it())));
    }
    let explaining = |pattern: &LogPattern| {
        let rank = |line: &str| explain(line).map(|(rank, _)| rank);
        let logs_the_same = |other: &Finding| {
            let mut quotes = other
                .investigation
                .iter()
                .flat_map(|found| &found.evidence)
                .filter_map(|own| own.quote.as_ref()?.line.as_ref());
            pattern.is_known && quotes.any(|line| rank(line) == rank(&pattern.example))
        };
        others.iter().find(|(other, source)| source.matters(pattern) || logs_the_same(other))
    };
    let (explained, own): (Vec<_>, Vec<_>) =
        repeating_errors(&cx).into_iter().partition(|each| explaining(each).is_some());
    if let Some((cause, _)) = explained.first().and_then(|first| explaining(first)).filter(|_| own.is_empty()) {
        return inquiry.add_stated(Cause::Finding(cause.id.clone()), Edge::RunsOn, None);
    }
    let source = Source::of((cx.site, leader));
    inquiry.has_read = true;
    if let Some((known, _)) = quote_lines(inquiry, own.iter().map(|pattern| (&source, *pattern)).collect()) {
        advise(inquiry, finding, known);
    } else if let Some(first) = own.first() {
        inquiry.found.reason = Some(Evidence::quoting("its log says", inquiry.shown(&first.example)));
        inquiry.own_error(Some(Fact::NewErrorInItsLog));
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
    let names_consul = |error: &Text| addresses_in(error).any(|(_, port)| matches!(port, 8500 | 8501));
    let reads = failing.leading.event().map(TaskEvent::template_reads).unwrap_or_default();
    let reads_key = reads.iter().any(|read| matches!(read, TemplateRead::Key(_) | TemplateRead::InDatacenter(_)));
    let link = match failing.leading.mode {
        FailureMode::Check(entry, site) if site.id.provider == Provider::Consul => {
            link_to_consul_node(&Context { site, ..cx }, entry)
        }
        _ => link_to_consul_agent(&cx, node)
            .filter(|_| reads_key || awaits_consul(allocation) || inquiry.errors.iter().any(names_consul)),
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
        let reads = failing.leading.event().and_then(|event| event.message.strip_prefix("Missing: "));
        // Another task's template may fail on the same node, and a client names the read in each of its warnings.
        let words: Vec<&str> = reads.into_iter().flat_map(|reads| reads.split(", ")).chain([&*allocation.id]).collect();
        let sources: Vec<Source> = client.map(|client| Source::of(client).peer(&words)).into_iter().collect();
        if let Some((known, _)) = quote_logs(inquiry, &sources, *failing.began.end()) {
            advise_for_task(inquiry, allocation, known);
        }
    }
}
