//! Whether a job's rollout or a node's drain has ended, and how.

use std::mem::{Discriminant, discriminant};

use super::health::findings_about;
use super::release::{Release, Rollout};
use crate::diagnosis::observation::Observation;
use crate::diagnosis::prelude::*;
use crate::diagnosis::rules::drain_stuck;

/// Not the nodes, which a token for one namespace may not read.
const SOURCES_OF_JOB: [Source; 5] =
    [Source::Jobs, Source::Allocations, Source::Services, Source::Evaluations, Source::Deployments];

/// Nomad takes a moment between two steps of its work, so an ending counts only once it has lasted this long.
const LASTS_FOR: Duration = seconds(3);

pub struct RolloutWatch {
    site: SiteId,
    object: ObjectRef,
    /// The job's version that is being rolled out.
    version: u64,
    has_seen_drain: bool,
    ended_at: Option<(Discriminant<Rollout>, Time)>,
}

impl RolloutWatch {
    pub fn new(site: &SiteId, object: &ObjectRef, version: u64) -> Self {
        Self { site: site.clone(), object: object.clone(), version, has_seen_drain: false, ended_at: None }
    }

    pub fn update(&mut self, observation: &Observation) -> Rollout {
        let (now, state) = (observation.now, self.state(observation));
        let (Rollout::Healthy(words) | Rollout::Stalled(words) | Rollout::Failed(words) | Rollout::Denied(words)) =
            &state
        else {
            self.ended_at = None;
            return state;
        };
        self.ended_at.take_if(|(kind, _)| *kind != discriminant(&state));
        let (_, since) = *self.ended_at.get_or_insert((discriminant(&state), now));
        if now.since(since) < LASTS_FOR { Rollout::UnderWay(words.clone()) } else { state }
    }

    fn state(&mut self, observation: &Observation) -> Rollout {
        let Some((cluster, site)) = observation.site(&self.site) else {
            return Rollout::UnderWay("its region is not known".into());
        };
        let nodes = matches!(self.object, ObjectRef::Node(_)).then_some(Source::Nodes);
        let sources: Vec<Source> = SOURCES_OF_JOB.into_iter().chain(nodes).collect();
        if let Err(why) = site.require_current(&sources, observation.now) {
            let is_denied = matches!(&why, Unreadable::Failed(failure) if failure.kind == FailureKind::Denied);
            let words = format!("{} cannot be read: {why}", site.id);
            return if is_denied { Rollout::Denied(words) } else { Rollout::Unknown(words) };
        }
        let cx = Context { now: observation.now, cluster, site };
        match self.object.clone() {
            ObjectRef::Job(job) => Release { observation, cx, job: &job, version: Some(self.version) }.state(),
            ObjectRef::Node(id) => self.of_drain(observation, &cx, &id),
            _ => Rollout::Failed("only a job or a node can be followed".into()),
        }
    }

    fn of_drain(&mut self, observation: &Observation, cx: &Context, id: &Text) -> Rollout {
        let workload = &cx.site.workload;
        let Some(node) = workload.nodes.get(id) else {
            return Rollout::Failed("Nomad no longer lists the node".into());
        };
        self.has_seen_drain |= !node.eligible;
        if node.eligible {
            return if self.has_seen_drain {
                Rollout::Failed("the drain was cancelled".into())
            } else {
                Rollout::UnderWay("the drain has yet to show".into())
            };
        }
        let was_moved = |each: &Allocation| {
            each.desired != DesiredStatus::Run && Some(each.modified + seconds(2)) >= node.drain_began
        };
        let moved: BTreeSet<&Key> = workload.on_node(id).filter(|each| was_moved(each)).map(|each| &each.job).collect();
        let services = moved.into_iter().filter(|job| {
            workload.jobs.get(job).is_some_and(|job| job.is_long_running() && !job.kind.runs_on_every_node())
        });
        let mut waiting = None;
        for job in services {
            match (Release { observation, cx: *cx, job, version: None }).state() {
                Rollout::Healthy(_) => {}
                Rollout::UnderWay(words) | Rollout::Unknown(words) | Rollout::Denied(words) => {
                    waiting = Some(format!("{job}: {words}"));
                }
                Rollout::Stalled(why) | Rollout::Failed(why) => return Rollout::Stalled(format!("{job}: {why}")),
            }
        }
        let stuck = findings_about(observation, cx, &self.object)
            .into_iter()
            .find(|each| each.rule == drain_stuck::RULE.id && each.is_confirmed());
        let left = workload.on_node(id).filter(|each| !each.is_terminal()).count();
        match (stuck, waiting) {
            (Some(finding), _) => Rollout::Stalled(finding.signal.summary.clone()),
            _ if node.draining || left > 0 => {
                Rollout::UnderWay(format!("{} still has {}", node.name, counted(left, "allocation")))
            }
            (_, Some(words)) => Rollout::UnderWay(words),
            _ => Rollout::Healthy(format!("{} is empty, and what moved is healthy", node.name)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;
    use crate::testing::{TestCluster, east};

    #[test]
    fn a_drain_stalls_on_a_crash_of_the_replacement_and_not_on_those_that_it_was_to_end() {
        for crashes_again in [false, true] {
            let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
            (0..5).for_each(|_| _ = cluster.crash(0, "Exit Code: 1").pass(20));
            cluster.nodes[0].eligible = false;
            let mut watch = RolloutWatch::new(&east(), &ObjectRef::node(&cluster.nodes[0]), 0);
            cluster.replace(0, 1);
            let mut after = |cluster: &mut TestCluster, count| {
                (0..count).map(|_| watch.update(&cluster.pass(1).observation())).last().unwrap()
            };
            let early = after(&mut cluster, 20);
            assert!(matches!(&early, Rollout::UnderWay(words) if words.ends_with("no longer crashes")), "{early:?}");
            if crashes_again {
                cluster.crash(2, "Exit Code: 1");
            }
            match after(&mut cluster, 60) {
                Rollout::Stalled(_) if crashes_again => {}
                Rollout::Healthy(_) if !crashes_again => {}
                other => panic!("{other:?}"),
            }
        }
    }
}
