//! Tells `watch` when something stops or starts being checked, since silence would look like health.

use super::Line;
use crate::report::prelude::*;

/// Anything shorter is the ordinary wait for a read.
const WORTH_A_LINE: Duration = seconds(3);

/// Keyed by place and rules, since a reason may hold a changing age.
type WatchKey = (Text, Option<SiteId>, Vec<RuleId>);

#[derive(Default)]
pub struct NotCheckedWatch {
    /// With the time first seen, and whether it was announced.
    open: BTreeMap<WatchKey, (NotChecked, Time, bool)>,
}

impl NotCheckedWatch {
    pub fn changes(&mut self, observation: &Observation) -> Vec<Line> {
        let mut before = std::mem::take(&mut self.open);
        let mut lines = Vec::new();
        for unchecked in observation.not_checked.iter().filter(|_| observation.synced) {
            let key = (unchecked.cluster.clone(), unchecked.site.clone(), unchecked.rules.clone());
            if self.open.contains_key(&key) {
                continue;
            }
            let (since, announced) =
                before.remove(&key).map_or((observation.now, false), |(_, since, said)| (since, said));
            let due = observation.now.since(since) >= WORTH_A_LINE;
            lines.extend((due && !announced).then(|| Line::NotChecked(unchecked.clone())));
            self.open.insert(key, (unchecked.clone(), since, due || announced));
        }
        for (key, (mut unchecked, since, _)) in before.into_iter().filter(|(_, (_, _, announced))| *announced) {
            let others = observation
                .not_checked
                .iter()
                .filter(|other| other.cluster == unchecked.cluster && other.site == unchecked.site);
            let still: Vec<_> = others.flat_map(|other| &other.rules).collect();
            if unchecked.rules.iter().all(|rule| still.contains(&rule)) {
                self.open.insert(key, (unchecked, since, true));
            } else {
                unchecked.rules.retain(|rule| !still.contains(&rule));
                lines.push(Line::CheckedAgain(unchecked));
            }
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;
    use crate::testing::TestCluster;

    #[test]
    fn a_rule_that_stays_unchecked_is_announced_once_and_so_is_its_end() {
        let (mut cluster, mut not_checked) = (TestCluster::with_job(Provider::Nomad, 1), NotCheckedWatch::default());
        let mut during = |cluster: &mut TestCluster| {
            (0..8).flat_map(|_| not_checked.changes(&cluster.pass(1).observation())).collect::<Vec<_>>()
        };
        assert!(during(&mut cluster).is_empty());
        let leader = cluster.leadership.leader.take();
        assert!(matches!(during(&mut cluster)[..], [Line::NotChecked(_)]));
        cluster.leadership.leader = leader;
        assert!(matches!(during(&mut cluster)[..], [Line::CheckedAgain(_)]));
    }
}
