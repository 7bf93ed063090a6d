//! Tells `watch` when something stops or starts being checked, since silence would look like health.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Line;
use crate::engine::Snapshot;
use crate::model::{Gap, SiteId, Text, Time, seconds};

/// Shorter gaps are the ordinary wait for a read.
const WORTH_A_LINE: Duration = seconds(3);

/// Keyed by place and rules, since a reason may hold a changing age.
type Place = (Text, Option<SiteId>, Vec<&'static str>);

#[derive(Default)]
pub struct GapWatch {
    /// With the time first seen, and whether it was announced.
    open: BTreeMap<Place, (Gap, Time, bool)>,
}

impl GapWatch {
    pub fn changes(&mut self, snapshot: &Snapshot) -> Vec<Line> {
        let mut before = std::mem::take(&mut self.open);
        let mut lines = Vec::new();
        for gap in snapshot.gaps.iter().filter(|_| snapshot.synced) {
            let place = (gap.cluster.clone(), gap.site.clone(), gap.rules.clone());
            if self.open.contains_key(&place) {
                continue;
            }
            let (since, announced) =
                before.remove(&place).map_or((snapshot.now, false), |(_, since, said)| (since, said));
            let due = snapshot.now.since(since) >= WORTH_A_LINE;
            lines.extend((due && !announced).then(|| Line::NotChecked(gap.clone())));
            self.open.insert(place, (gap.clone(), since, due || announced));
        }
        for (place, (mut gap, since, _)) in before.into_iter().filter(|(_, (_, _, announced))| *announced) {
            let others = snapshot.gaps.iter().filter(|other| other.cluster == gap.cluster && other.site == gap.site);
            let still: Vec<_> = others.flat_map(|other| &other.rules).collect();
            if gap.rules.iter().all(|rule| still.contains(&rule)) {
                self.open.insert(place, (gap, since, true));
            } else {
                gap.rules.retain(|rule| !still.contains(&rule));
                lines.push(Line::CheckedAgain(gap));
            }
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Provider;
    use crate::testing::Stage;

    #[test]
    fn a_lasting_gap_is_announced_once_and_so_is_its_end() {
        let (mut stage, mut gaps) = (Stage::with_job(Provider::Nomad, 1), GapWatch::default());
        let mut during =
            |stage: &mut Stage| (0..8).flat_map(|_| gaps.changes(&stage.pass(1).snapshot())).collect::<Vec<_>>();
        assert!(during(&mut stage).is_empty());
        let leader = stage.leadership.leader.take();
        assert!(matches!(during(&mut stage)[..], [Line::NotChecked(_)]));
        stage.leadership.leader = leader;
        assert!(matches!(during(&mut stage)[..], [Line::CheckedAgain(_)]));
    }
}
