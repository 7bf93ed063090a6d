//! The nodes that a group may run on, and how many more of its allocations each can take.

use std::rc::Rc;

use crate::diagnosis::placement::fit::{Obstacle, mismatch};
use crate::diagnosis::prelude::*;

/// Positions in the list of nodes that take work.
#[derive(Default)]
pub struct Candidates {
    pub certain: Vec<usize>,
    /// Nothing that is modelled rules these out, but something else may.
    pub doubtful: Vec<usize>,
    pub doubt: Option<String>,
    pub lacks_details: bool,
    /// What rules out one of the other nodes in its datacenters and pool.
    mismatch: Option<String>,
    /// A bit for each position in either list.
    members: Vec<u64>,
}

impl Candidates {
    /// Groups with the same key have the same candidates.
    pub fn key(spec: &Spec, group: &Group) -> String {
        let volumes: Vec<_> = host_volumes(group).collect();
        let not_modelled = group.placement.as_ref().map(|each| &each.not_modelled);
        format!("{:?}", (&spec.datacenters, &spec.pool, &group.constraints, &group.drivers, volumes, not_modelled))
    }

    pub fn of(spec: &Spec, group: &Group, nodes: &[&Node]) -> Self {
        let mut found = Self { members: vec![0; nodes.len().div_ceil(64)], ..Self::default() };
        for (position, node) in nodes.iter().enumerate().filter(|(_, node)| spec.reaches(node)) {
            if let Some(obstacle) = mismatch(group, node) {
                found.mismatch.get_or_insert_with(|| match obstacle {
                    Obstacle::Unfit(words) => format!("{words} {}", node.name),
                    _ => format!(
                        "there is no healthy {} driver on {}",
                        listed(group.drivers.iter().collect::<BTreeSet<_>>(), 3),
                        node.name
                    ),
                });
                continue;
            }
            found.members[position / 64] |= 1 << (position % 64);
            if let Some(doubt) = doubt(group, node) {
                found.doubtful.push(position);
                found.lacks_details |= node.detail.is_none();
                found.doubt.get_or_insert(doubt);
            } else {
                found.certain.push(position);
            }
        }
        found
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.members.iter().zip(&other.members).any(|(own, others)| own & others != 0)
    }
}

fn host_volumes(group: &Group) -> impl Iterator<Item = &Text> {
    group.dependencies.iter().filter_map(|each| if let Dependency::HostVolume(name) = each { Some(name) } else { None })
}

fn doubt(group: &Group, node: &Node) -> Option<String> {
    let Some(placement) = group.placement.as_ref().filter(|_| node.capacity.is_some()) else {
        return Some("its ports and the nodes' sizes are not known".into());
    };
    if !placement.not_modelled.is_empty() {
        return Some(format!("it asks for {}, which only the scheduler can weigh", listed(&placement.not_modelled, 3)));
    }
    let undecided =
        group.constraints.iter().find(|each| each.operand != "distinct_hosts" && each.allows(node).is_none());
    let is_restricted =
        |name: &&Text| node.detail.as_ref().is_none_or(|detail| detail.restricted_volumes.contains(name));
    undecided
        .map(|each| {
            format!(
                "the constraint {} {} {} cannot be held against {}",
                each.target, each.operand, each.value, node.name
            )
        })
        .or_else(|| {
            host_volumes(group)
                .find(is_restricted)
                .map(|name| format!("whether {} grants the volume {name} is not known", node.name))
        })
}

/// Allocations of one group that need a place.
pub struct Demand<'a> {
    pub spec: &'a Spec,
    pub group: &'a Group,
    pub count: u64,
    pub candidates: Rc<Candidates>,
}

impl Demand<'_> {
    fn static_ports(&self) -> &[u16] {
        self.group.placement.as_ref().map_or(&[], |each| &each.static_ports)
    }

    fn is_one_to_a_node(&self) -> bool {
        !self.static_ports().is_empty() || self.group.needs_distinct_hosts()
    }

    /// The job and group whose allocations keep it off a node. With no group, any of the job's does.
    fn kept_off_by(&self) -> Option<(&Key, Option<&Text>)> {
        let is_by_job = self.group.placement.as_ref().is_some_and(|each| each.is_distinct_in_job);
        self.group.needs_distinct_hosts().then(|| (&self.spec.job.key, (!is_by_job).then_some(&self.group.name)))
    }

    /// The most places that it can lose to one allocation of another group.
    pub fn slots_taken_by(&self, other: &Self) -> u64 {
        let share = |dimension| match self.group.resources.of(dimension) {
            0 => 0,
            own => other.group.resources.of(dimension).div_ceil(own),
        };
        if self.is_one_to_a_node() { 1 } else { Dimension::WITH_DISK.into_iter().map(share).fold(1, u64::max) }
    }
}

#[derive(Clone)]
struct NodeRoom<'a> {
    node: &'a Node,
    free: Capacity,
    /// How many more allocations its client takes.
    free_count: u64,
    ports: HashSet<u16>,
    /// Each job that runs there, both with its group and without.
    tenants: HashSet<(&'a Key, Option<&'a Text>)>,
}

impl NodeRoom<'_> {
    fn has_twin(&self, demand: &Demand) -> bool {
        demand.kept_off_by().is_some_and(|twin| self.tenants.contains(&twin))
    }

    fn taken_port(&self, demand: &Demand) -> Option<u16> {
        demand.static_ports().iter().copied().find(|port| self.ports.contains(port) || self.node.reserves_port(*port))
    }

    fn slots(&self, demand: &Demand, is_one_to_a_node: bool) -> u64 {
        let fitting = Dimension::WITH_DISK
            .into_iter()
            .filter_map(|each| self.free.of(each).checked_div(demand.group.resources.of(each)));
        let slots = fitting.fold(self.free_count, u64::min);
        if is_one_to_a_node {
            slots.min(u64::from(!self.has_twin(demand) && self.taken_port(demand).is_none()))
        } else {
            slots
        }
    }
}

#[derive(Clone)]
pub struct Room<'a>(Vec<NodeRoom<'a>>);

impl<'a> Room<'a> {
    pub fn of(cx: &Context<'a>, nodes: &[&'a Node], freed: &[&Allocation], demands: &[Demand]) -> Self {
        let workload = &cx.site.workload;
        let needs_tenants = demands.iter().any(Demand::is_one_to_a_node);
        let room = |node: &&'a Node| {
            let leaving: Vec<&Allocation> = freed.iter().copied().filter(|each| each.node == node.id).collect();
            let stays = |id: &Text| leaving.iter().all(|other| other.id != *id);
            let there = || workload.on_node(&node.id).filter(|each| each.is_wanted() && stays(&each.id));
            let reserved = leaving
                .iter()
                .filter_map(|each| each.reserved)
                .fold(workload.reserved_on(&node.id), |sum, own| sum - own);
            let tenants = || needs_tenants.then(there).into_iter().flatten();
            let limit = node.detail.as_ref().map(|detail| detail.most_allocations).filter(|most| *most > 0);
            let unlimited = Capacity { cpu: u64::MAX, memory: u64::MAX, disk: u64::MAX };
            NodeRoom {
                node,
                free: node.capacity.unwrap_or(unlimited) - reserved,
                free_count: limit.map_or(u32::MAX.into(), |most| most.saturating_sub(there().count() as u64)),
                ports: tenants().flat_map(|each| each.ports()).map(|port| port.value).collect(),
                tenants: tenants().flat_map(|each| [(&each.job, None), (&each.job, Some(&each.group))]).collect(),
            }
        };
        Self(nodes.iter().map(room).collect())
    }

    pub fn slots(&self, demand: &Demand, positions: &[usize]) -> u64 {
        let is_one_to_a_node = demand.is_one_to_a_node();
        positions.iter().map(|position| self.0[*position].slots(demand, is_one_to_a_node)).fold(0, u64::saturating_add)
    }

    /// Books what fits on the certain candidates, and returns how many do not.
    pub fn fill(&mut self, demand: &Demand<'a>) -> u64 {
        let (mut left, is_one_to_a_node) = (demand.count, demand.is_one_to_a_node());
        for position in &demand.candidates.certain {
            let room = &mut self.0[*position];
            let placed = room.slots(demand, is_one_to_a_node).min(left);
            if placed > 0 {
                let [cpu, memory, disk] =
                    Dimension::WITH_DISK.map(|each| demand.group.resources.of(each).saturating_mul(placed));
                (room.free, room.free_count, left) =
                    (room.free - Capacity { cpu, memory, disk }, room.free_count - placed, left - placed);
                room.ports.extend(demand.static_ports());
                room.tenants.extend([(&demand.spec.job.key, None), (&demand.spec.job.key, Some(&demand.group.name))]);
            }
            if left == 0 {
                break;
            }
        }
        left
    }

    /// Why no more than `fitting` of its allocations fit.
    pub fn reason(&self, demand: &Demand, fitting: u64) -> String {
        let Candidates { certain, doubtful, mismatch, .. } = &*demand.candidates;
        let rooms = || certain.iter().chain(doubtful).map(|position| &self.0[*position]);
        let open = || rooms().filter(|room| !room.has_twin(demand) && room.taken_port(demand).is_none());
        let needs = demand.group.resources;
        let most_free = |dimension| open().map(|room| room.free.of(dimension)).max().unwrap_or(0);
        let total = |dimension| {
            open()
                .filter_map(|room| room.free.of(dimension).checked_div(needs.of(dimension)))
                .reduce(u64::saturating_add)
        };
        let scarcest = Dimension::WITH_DISK
            .into_iter()
            .min_by_key(|each| total(*each).unwrap_or(u64::MAX))
            .unwrap_or(Dimension::Memory);
        let (need, unit, word) = (needs.of(scarcest), scarcest.unit(), scarcest.word());
        let is_short_of_nodes = demand.is_one_to_a_node() && open().count() as u64 <= fitting;
        match demand.static_ports().first() {
            _ if rooms().next().is_none() => mismatch
                .as_ref()
                .map_or("no other node in its datacenters and pool is ready and eligible".into(), |example| {
                    format!("no other node suits it: {example}")
                }),
            Some(port) if is_short_of_nodes => format!(
                "needs the static port {}, which is free on no further node",
                rooms().find_map(|room| room.taken_port(demand)).unwrap_or(*port)
            ),
            None if is_short_of_nodes => "its hosts must be distinct, and no further node is without it".into(),
            _ if open().all(|room| room.free_count == 0) => {
                "every node that suits it has reached its node_max_allocs".into()
            }
            _ if fitting > 0 => format!("needs {need} {unit} of {word} each; there is room for only {fitting}"),
            _ if most_free(scarcest) < need => {
                format!("needs {need} {unit} of {word}; the most free is {}", most_free(scarcest))
            }
            _ => format!(
                "needs {} MHz of cpu, {} MB of memory and {} MB of disk, and no node has all of that free",
                needs.cpu, needs.memory, needs.disk
            ),
        }
    }
}
