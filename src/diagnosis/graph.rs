//! The graph: the edges out of a symptom, and the findings that break the edges into an object.

use crate::diagnosis::nodes::outages::longest_ttl;
use crate::diagnosis::prelude::*;
use crate::diagnosis::services::registrations;

/// Where the causes of a place that no healthy allocation fills can lie.
pub fn links_of_slot(cx: &Context, job: &Key, occupant: Option<(&Allocation, UnhealthyReason)>) -> Vec<Link> {
    let of_job = |edge| cx.link(edge, ObjectRef::job(job));
    let Some((allocation, reason)) = occupant else { return links_to_scheduler(cx, job).into() };
    let node = cx.link(Edge::RunsOn, ObjectRef::Node(allocation.node.clone()));
    match reason {
        UnhealthyReason::Crashed(_) => vec![of_job(Edge::Runs)],
        UnhealthyReason::NotRunning(_) => {
            vec![of_job(Edge::Runs), cx.link(Edge::Runs, ObjectRef::allocation(allocation))]
        }
        UnhealthyReason::NodeDown => vec![node, of_job(Edge::ScheduledBy)],
        UnhealthyReason::NodeSilent => vec![node],
        UnhealthyReason::NotRegistered(declared) => ExpectedServices::of(cx.cluster, cx.site, allocation)
            .map(|services| cx.link(Edge::Registers, registrations::missing_subject(&services, declared)))
            .into_iter()
            .collect(),
        UnhealthyReason::CheckFailing(entry, site, _) => {
            let there = Context { site, ..*cx };
            let check = there.link(Edge::Registers, registrations::subject(&there, entry));
            [of_job(Edge::Runs), check].into_iter().chain(link_to_consul_node(&there, entry)).collect()
        }
        UnhealthyReason::Maintenance => {
            let entries = cx.cluster.registrations(cx.site, &allocation.id);
            entries.filter_map(|(site, entry)| link_to_consul_node(&Context { site, ..*cx }, entry)).collect()
        }
        UnhealthyReason::Stopped | UnhealthyReason::CheckPending => Vec::new(),
    }
}

pub fn links_to_scheduler(cx: &Context, job: &Key) -> [Link; 2] {
    [cx.link(Edge::ScheduledBy, ObjectRef::job(job)), cx.link(Edge::ScheduledBy, ObjectRef::Site).by_timing()]
}

/// What may keep a site's servers from committing writes in time.
pub fn links_to_servers(cx: &Context) -> Vec<Link> {
    let peers = cx.site.raft.peers.iter();
    peers.map(|address| cx.link(Edge::Commits, ObjectRef::Server(address.clone())).by_timing()).collect()
}

/// To the servers that tell clients another address than their own.
pub fn links_to_advertisers(cx: &Context) -> impl Iterator<Item = Link> {
    let members = cx.site.raft.members.iter().filter(|member| member.host_for_clients.is_some());
    members.map(|member| cx.link(Edge::Advertises, ObjectRef::Server(member.address.clone())))
}

/// What may keep a node from doing as it is told.
pub fn links_to_node(cx: &Context, node: &Node) -> Vec<Link> {
    [Edge::RunsOn, Edge::HostedBy].map(|edge| cx.link(edge, ObjectRef::node(node)).by_timing()).into()
}

/// For an entry that is critical only because its Consul node is.
pub fn link_to_consul_node(cx: &Context, entry: &Registration) -> Option<Link> {
    let node = cx.site.catalog_nodes.get(&entry.node)?;
    let is_the_nodes = entry.failing.iter().all(|name| node.failing.iter().any(|check| check.name == *name));
    // The checks of an agent that has failed keep the last state that it reported.
    (is_the_nodes || node.agent_alive == Some(false))
        .then(|| cx.link(Edge::CheckedBy, ObjectRef::ConsulNode(node.name.clone())))
}

pub fn link_to_consul_agent(cx: &Context, node: &Node) -> Option<Link> {
    let (site, agent) = cx.cluster.consul_node_of(node)?;
    Some(Context { site, ..*cx }.link(Edge::RegisteredThrough, ObjectRef::ConsulNode(agent.name.clone())))
}

/// To the winner of the last election, if a node that expires at `at` was still on the timer that it set. One that has
/// registered since was not.
pub fn link_to_election(cx: &Context, node: &Node, at: Time) -> Option<Link> {
    let raft = &cx.site.raft;
    let election = raft.elections.last().filter(|election| election.at <= at + seconds(5))?;
    let mut events = node.detail.iter().flat_map(|detail| &detail.events);
    if events.any(|event| event.is_arrival() && (election.at - seconds(1)..at).contains(&event.at)) {
        return None;
    }
    let in_window = at.since(election.at) <= raft.failover_ttl().saturating_add(longest_ttl(cx));
    in_window.then(|| cx.link(Edge::LedBy, ObjectRef::Server(election.to.clone())).by_timing())
}

/// A cause may be noticed this long after its effect, as a node is that a new leader gives five minutes.
const NOTICED_WITHIN: Duration = seconds(360);

/// A finding, with the edges that its rule breaks.
pub type Breaker<'a> = (&'static [Edge], &'a Finding);

/// The open findings, by the object whose edges they break.
#[derive(Default)]
pub struct Graph<'a>(HashMap<(&'a SiteId, &'a ObjectRef), Vec<Breaker<'a>>>);

impl<'a> Graph<'a> {
    pub fn of(findings: impl Iterator<Item = Breaker<'a>>) -> Self {
        let mut graph = Self::default();
        for (edges, finding) in findings.filter(|(edges, _)| !edges.is_empty()) {
            graph.0.entry((&finding.site, &finding.signal.subject)).or_default().push((edges, finding));
        }
        // Of two that are as good, the one that is confirmed is the first candidate.
        graph.0.values_mut().for_each(|all| all.sort_by_key(|(_, finding)| !finding.is_confirmed()));
        graph
    }

    pub fn along(&self, Link { edge, site, to, .. }: &Link) -> Vec<&'a Finding> {
        let breakers = self.0.get(&(site, to)).into_iter().flatten();
        breakers.filter(|(edges, _)| edges.contains(edge)).map(|(_, finding)| *finding).collect()
    }

    /// The findings that lie along the symptom's own links, weighed.
    fn candidates(&self, symptom: &Finding) -> Vec<Candidate> {
        let mut all = Vec::new();
        for link in &symptom.signal.links {
            for cause in self.along(link).into_iter().filter(|cause| cause.id != symptom.id) {
                let is_late = cause.since.since(symptom.since) > NOTICED_WITHIN;
                all.push(Candidate {
                    order: (!link.is_stated).then_some(if is_late {
                        Fact::FailingBefore
                    } else {
                        Fact::BeganJustBefore
                    }),
                    mechanism: link.is_stated.then_some(Fact::Stated),
                    ..Candidate::new(Cause::Finding(cause.id.clone()), link.edge)
                });
            }
        }
        all
    }
}

/// The leading candidate of each finding that has one. A link that would close a cycle is left out.
pub fn link_causes<'a>(findings: &'a [Breaker<'a>], is_open: impl Fn(&Text) -> bool) -> HashMap<&'a Text, Candidate> {
    let graph = Graph::of(findings.iter().copied());
    let mut causes: HashMap<&Text, Candidate> = HashMap::new();
    let mut siblings: HashMap<*const Investigation, Vec<Breaker>> = HashMap::new();
    for (breaks, finding) in findings {
        let is_usable = |candidate: &&Candidate| {
            let mut above = std::iter::successors(candidate.finding(), |id| causes.get(id)?.finding());
            candidate.finding().is_none_or(&is_open) && above.all(|id| *id != finding.id)
        };
        let near = graph.candidates(finding);
        let far = finding.investigation.iter().flat_map(|found| &found.candidates);
        // What the rule itself has seen of the way to the cause comes first.
        let stated = near.iter().filter(is_usable).find(|candidate| candidate.confidence() == Confidence::Confirmed);
        let leader = stated.or_else(|| Candidate::leader(near.iter().chain(far).filter(is_usable))).cloned();
        if let Some(found) =
            finding.investigation.as_ref().filter(|_| leader.as_ref().and_then(Candidate::finding).is_none())
        {
            siblings.entry(Arc::as_ptr(found)).or_default().push((breaks, finding));
        }
        causes.extend(leader.map(|leader| (&finding.id, leader)));
    }
    // Each instance may have a finding, and all have one cause. The one that says most stands for them.
    for mut alike in siblings.into_values() {
        alike.sort_by_key(|(breaks, finding)| {
            (
                finding.signal.severity == Severity::Info,
                !finding.signal.is_cause,
                breaks.is_empty(),
                finding.reason().is_none(),
                !finding.is_confirmed(),
                Reverse(finding.signal.severity),
            )
        });
        let Some(((_, first), rest)) = alike.split_first() else { continue };
        let same =
            Candidate { mechanism: Some(Fact::Stated), ..Candidate::new(Cause::Finding(first.id.clone()), Edge::Runs) };
        causes.extend(rest.iter().map(|(_, finding)| (&finding.id, same.clone())));
    }
    causes
}
