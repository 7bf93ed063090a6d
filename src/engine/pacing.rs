//! Spaces out the site rules of a large region: those that go through every node run often only when there is a reason.

use super::follow_ups::FollowUp;
use crate::diagnosis::rule::Cost;
use crate::engine::prelude::*;

/// In ticks, which come once a second: between two runs while jobs change, and while nothing does.
const WHILE_JOBS_CHANGE: u64 = 4;
const AT_REST: u64 = 15;

#[derive(Clone, Default)]
struct LastRun {
    tick: u64,
    at: Time,
    notes: FollowUp,
}

#[derive(Clone, Default)]
pub struct Pacing {
    tick: u64,
    /// Otherwise every rule is due.
    is_paced: bool,
    /// The first tick to see the latest change of each kind.
    nodes_changed: u64,
    jobs_changed: u64,
    /// `None` stands for the choice of nodes to read and probe.
    runs: BTreeMap<Option<RuleId>, LastRun>,
}

impl Pacing {
    pub fn begin_step(&mut self, changed: &Changed, is_tick: bool, is_paced: bool) {
        let next = self.tick + 1;
        if changed.nodes {
            self.nodes_changed = next;
        }
        if changed.scopes.iter().any(|scope| matches!(scope, Scope::Job(_))) {
            self.jobs_changed = next;
        }
        (self.tick, self.is_paced) = (self.tick + u64::from(is_tick), is_paced);
    }

    /// The rule cannot be judged, so what it last asked for no longer counts.
    pub fn forget(&mut self, rule: RuleId) {
        self.runs.remove(&Some(rule));
    }

    /// `is_watched` says that it has findings, whose countdowns and confirming reads cannot wait.
    pub fn run_if_due(
        &mut self,
        rule: Option<RuleId>,
        cost: Cost,
        is_watched: bool,
        cx: &Context,
        run: impl FnOnce(&mut FollowUp),
    ) {
        if let Some(last) = self.runs.get_mut(&rule).filter(|_| self.is_paced) {
            let is_prompt = is_watched || self.nodes_changed > last.tick;
            let pause = match cost {
                Cost::Small => 0,
                Cost::EveryNode if is_prompt => 0,
                _ if is_prompt || self.jobs_changed > last.tick || !last.notes.queries.is_empty() => WHILE_JOBS_CHANGE,
                _ => AT_REST,
            };
            if self.tick < last.tick + pause && last.notes.again_at.is_none_or(|at| cx.now < at) {
                last.notes.queries.retain(|(_, query)| cx.site.reads.get(query).is_none_or(|read| read.at < last.at));
                return;
            }
        }
        let mut notes = FollowUp::default();
        run(&mut notes);
        self.runs.insert(rule, LastRun { tick: self.tick, at: cx.now, notes });
    }

    /// What the latest run of each rule left open.
    pub fn follow_up(&self) -> FollowUp {
        let all = || self.runs.values().map(|run| &run.notes);
        FollowUp {
            queries: all().flat_map(|notes| &notes.queries).cloned().collect(),
            unknowns: all().flat_map(|notes| &notes.unknowns).cloned().collect(),
            blind_spots: Vec::new(),
            watches: all().flat_map(|notes| &notes.watches).cloned().collect(),
            again_at: all().filter_map(|notes| notes.again_at).min(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::{Key, Provider};
    use crate::testing::{TestCluster, east};

    /// The ticks, of the first 20, in which a rule runs. `changed` happens before each.
    fn runs(cost: Cost, is_watched: bool, changed: &Changed) -> Vec<u64> {
        let observation = TestCluster::with_job(Provider::Nomad, 1).pass(1).observation();
        let (cluster, site) = observation.site(&east()).unwrap();
        let (cx, mut pacing, mut ticks) = (Context { now: observation.now, cluster, site }, Pacing::default(), vec![]);
        for tick in 1..=20 {
            pacing.begin_step(changed, true, true);
            pacing.run_if_due(None, cost, is_watched, &cx, |_| ticks.push(tick));
        }
        ticks
    }

    #[test]
    fn a_rule_that_goes_through_every_node_runs_as_often_as_there_is_a_reason() {
        let [nothing, mut a_job, mut a_node]: [Changed; 3] = Default::default();
        a_job.scopes.insert(Scope::Job(Key::new("default", "shop")));
        a_node.nodes = true;
        assert_eq!(runs(Cost::EveryNode, false, &nothing), [1, 16]);
        assert_eq!(runs(Cost::EveryNode, false, &a_job), [1, 5, 9, 13, 17]);
        assert_eq!(runs(Cost::EveryNode, false, &a_node).len(), 20);
        assert_eq!(runs(Cost::EveryNode, true, &nothing).len(), 20);
        assert_eq!(runs(Cost::Small, false, &nothing).len(), 20);
    }
}
