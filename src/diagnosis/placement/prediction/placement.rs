//! What could not be placed, by Nomad's rules of feasibility and fit.
//!
//! Identical allocations fill a node in only one way, so the answer for a group by itself is exact. Where groups compete
//! for the same room the scheduler's order decides, and the answer says so.

mod room;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use self::room::{Candidates, Demand, Room};
use crate::diagnosis::prelude::*;

pub fn entry(job: &Key, group: &Text, count: u64, reason: String) -> Stranded {
    Stranded { job: job.clone(), group: group.clone(), count, reason, may_be_another: false }
}

/// Each group comes with how many of its allocations need a place. Those in `freed` give theirs up first.
pub fn place(cx: &Context, gone: &BTreeSet<&Text>, freed: &[&Allocation], wanted: Vec<(&Spec, &Group, u64)>) -> WhatIf {
    if wanted.is_empty() {
        return WhatIf::default();
    }
    let mut nodes: Vec<&Node> = cx.site.workload.nodes.iter().map(AsRef::as_ref).collect();
    nodes.retain(|node| node.takes_work() && !gone.contains(&node.id));
    nodes.sort_by_key(|node| (&node.name, &node.id));
    // Most groups ask the same of a node, and holding each against every node would take seconds.
    let mut alike: HashMap<String, Rc<Candidates>> = HashMap::new();
    let demand = |(spec, group, count)| {
        let candidates =
            alike.entry(Candidates::key(spec, group)).or_insert_with(|| Rc::new(Candidates::of(spec, group, &nodes)));
        Demand { spec, group, count, candidates: Rc::clone(candidates) }
    };
    let mut demands: Vec<Demand> = wanted.into_iter().map(demand).collect();
    let before = Room::of(cx, &nodes, freed, &demands);
    let alone = |demand: &Demand| before.slots(demand, &demand.candidates.certain);
    // Those with the least choice go first, as they would have to for all to fit.
    demands.sort_by_cached_key(|each| (alone(each), Reverse(each.group.resources.memory)));
    let (mut room, mut answer) = (before.clone(), WhatIf::default());
    for demand in &demands {
        let about = |count, reason| entry(&demand.spec.job.key, &demand.group.name, count, reason);
        let (certain, unplaced) = (alone(demand), room.fill(demand));
        let at_most = certain.saturating_add(before.slots(demand, &demand.candidates.doubtful));
        let doubt = demand.candidates.doubt.as_ref().filter(|_| at_most > certain);
        if at_most < demand.count {
            answer.stranded.push(about(demand.count - at_most, before.reason(demand, at_most)));
        }
        let in_question = unplaced.saturating_sub(demand.count.saturating_sub(at_most));
        match doubt {
            Some(doubt) if in_question > 0 => {
                answer.lacks_node_details |= demand.candidates.lacks_details;
                answer.unknown.push(about(in_question, doubt.clone()));
            }
            None if in_question > 0 => {
                let reason = format!(
                    "{}, once the others that move have their place; Nomad may leave out one of those instead",
                    room.reason(demand, 0)
                );
                answer.stranded.push(Stranded { may_be_another: true, ..about(in_question, reason) });
            }
            _ if unplaced < demand.count && !is_safe(demand, certain, &demands) => {
                let reason = format!(
                    "there is room for {}, but others that move may take it first",
                    counted(usize::try_from(certain).unwrap_or(usize::MAX), "allocation")
                );
                answer.unknown.push(about(demand.count - unplaced, reason));
            }
            _ => {}
        }
        answer.placed += demand.count - unplaced;
    }
    answer.stranded.sort_by(|a, b| (&a.job, &a.group).cmp(&(&b.job, &b.group)));
    answer
}

/// Whether it keeps its places in whatever order the scheduler takes the others, and wherever it puts them.
fn is_safe(demand: &Demand, slots: u64, all: &[Demand]) -> bool {
    let rivals = all.iter().filter(|other| !std::ptr::eq(*other, demand));
    let rivals = rivals.filter(|other| {
        Rc::ptr_eq(&other.candidates, &demand.candidates) || other.candidates.overlaps(&demand.candidates)
    });
    let taken =
        rivals.map(|other| other.count.saturating_mul(demand.slots_taken_by(other))).fold(0, u64::saturating_add);
    slots.saturating_sub(taken) >= demand.count.min(slots)
}
