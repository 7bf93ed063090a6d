//! What the loss of some nodes costs, and what has been made good.

use crate::diagnosis::prelude::*;

/// A group that runs fewer allocations than it should.
pub struct Shortage {
    pub job: Key,
    pub left: usize,
    pub wanted: usize,
}

pub struct Losses<'a> {
    pub lost: Vec<&'a Arc<Allocation>>,
    replaced: usize,
    blocked: BTreeSet<&'a Key>,
    pub shortages: Vec<Shortage>,
}

impl<'a> Losses<'a> {
    /// What was on these nodes, whether Nomad has marked it lost yet or not.
    pub fn on(region: &'a Site, nodes: &[&Node]) -> Self {
        let (workload, ids) = (&region.workload, nodes.iter().map(|node| &node.id).collect::<HashSet<_>>());
        let lost: Vec<_> = nodes
            .iter()
            .flat_map(|node| {
                // Allocations that an earlier outage of the node took do not count.
                let from = node.down_since().map(|at| at - seconds(5));
                workload
                    .on_node(&node.id)
                    .filter(move |each| each.is_wanted() || (each.was_lost() && Some(each.modified) >= from))
            })
            .collect();

        let is_serving = |each: &Allocation| each.is_live() && !ids.contains(&each.node);
        // A replacement may itself have landed on a dead node, so the chain is followed to its end.
        let is_replaced = |allocation: &&&'a Arc<Allocation>| {
            let chain =
                std::iter::successors(Some(**allocation), |each| workload.allocations.get(each.replacement.as_ref()?));
            chain.skip(1).take(100).any(|each| is_serving(each))
        };
        // Each group, with how many of its allocations on these nodes still count as live.
        let mut groups: foldhash::HashMap<(&Key, &Text), usize> = HashMap::default();
        for each in &lost {
            *groups.entry((&each.job, &each.group)).or_default() += usize::from(each.is_live());
        }
        let shortages = groups.iter().filter_map(|((job, group), doomed)| {
            let spec =
                workload.current_spec(job).filter(|spec| spec.job.kind == JobType::Service && !spec.job.stopped)?;
            let wanted = usize::try_from(spec.group(group)?.count).ok()?;
            let left = workload.live_in(job, group).saturating_sub(*doomed);
            (left < wanted).then(|| Shortage { job: (*job).clone(), left, wanted })
        });
        let mut shortages: Vec<_> = shortages.collect();
        let share = |shortage: &Shortage| (shortage.left * 100 / shortage.wanted, shortage.wanted);
        shortages.sort_unstable_by(|a, b| share(a).cmp(&share(b)).then_with(|| a.job.cmp(&b.job)));
        let waiting = workload.evaluations.iter().filter(|evaluation| evaluation.is_blocked()).map(|each| &each.job);
        let blocked = waiting.filter(|job| shortages.iter().any(|shortage| shortage.job == **job)).collect();
        Self { replaced: lost.iter().filter(is_replaced).count(), lost, blocked, shortages }
    }

    pub fn empties_a_job(&self) -> bool {
        self.shortages.iter().any(|shortage| shortage.left == 0)
    }

    pub fn takes_most_of_a_job(&self) -> bool {
        self.shortages.iter().any(|shortage| shortage.left * 2 < shortage.wanted)
    }

    /// `14 allocations lost, 12 replaced`
    pub fn tally(&self) -> String {
        match self.lost.len() {
            0 => "no allocation lost".into(),
            lost => format!("{} lost, {} replaced", counted(lost, "allocation"), self.replaced),
        }
    }

    pub fn evidence(&self) -> Vec<String> {
        let jobs: BTreeSet<_> = self.lost.iter().map(|allocation| &allocation.job).collect();
        let lost = (!jobs.is_empty()).then(|| format!("{}, of {}", self.tally(), listed(jobs, 8)));
        let blocked =
            (!self.blocked.is_empty()).then(|| format!("no other node can take {}", listed(&self.blocked, 8)));
        lost.into_iter().chain(blocked).collect()
    }

    /// `api runs 1 of 3, mail runs 0 of 1.`, with `verb` in place of "runs".
    pub fn impact(&self, verb: &str) -> String {
        let each =
            self.shortages.iter().map(|short| format!("{} {verb} {} of {}", short.job, short.left, short.wanted));
        if self.shortages.is_empty() {
            format!("Every service job that was there {verb} at its count.")
        } else {
            format!("{}.", listed(each, 6))
        }
    }

    pub fn related(&self) -> impl Iterator<Item = ObjectRef> {
        let jobs = self.shortages.iter().map(|shortage| ObjectRef::Job(shortage.job.clone()));
        let mut lost = self.lost.clone();
        lost.sort_by_key(|allocation| (&allocation.job, &allocation.name, &allocation.id));
        jobs.chain(lost.into_iter().map(|allocation| ObjectRef::Allocation(allocation.id.clone())))
    }
}
