//! Reads all that some changes touch, in any namespace, and has them predicted and checked.

use super::fresh_state::FreshState;
use super::planned_step::{PlannedStep, Progress};
use crate::actions::prelude::*;
use crate::cluster;
use crate::diagnosis::placement::prediction::agreement::{Agreement, agreement};
use crate::diagnosis::placement::prediction::{Change, predict};

impl ActionRunner {
    pub async fn predict(&self, site: &SiteId, changes: &[Change]) -> Result<Prediction> {
        Ok(self.read_for(site, changes).await?.1)
    }

    /// Gives each step the prediction of itself and those before it, and the warnings that it is the first to have.
    pub(super) async fn add_predictions(&self, drafts: &mut [PlannedStep]) -> Result<()> {
        let sites: BTreeSet<SiteId> =
            drafts.iter().filter(|each| !each.changes.is_empty()).map(|each| each.step.region.clone()).collect();
        for site in sites {
            let mut own: Vec<&mut PlannedStep> = drafts.iter_mut().filter(|each| each.step.region == site).collect();
            let changes: Vec<Change> = own.iter().flat_map(|each| each.changes.clone()).collect();
            let (state, whole) = self.read_for(&site, &changes).await?;
            let (mut taken, mut said) = (0, BTreeSet::new());
            for PlannedStep { step, changes: made, .. } in &mut own {
                taken += made.len();
                step.prediction =
                    if taken == changes.len() { whole.clone() } else { predict(&state.context(), &changes[..taken]) };
                step.warnings
                    .extend(step.prediction.warnings().into_iter().filter(|warning| said.insert(warning.clone())));
            }
        }
        Ok(())
    }

    async fn read_for(&self, site: &SiteId, changes: &[Change]) -> Result<(FreshState<'_>, Prediction)> {
        let mut state = self.fresh_state(site)?;
        if changes.iter().any(Change::may_need_room) && state.api.transport.connection.namespace.is_some() {
            state.read_other_namespaces(changes.iter().any(|change| change.job().is_none())).await?;
        }
        let drained =
            || changes.iter().filter_map(|change| if let Change::Drain(node, _) = change { Some(node) } else { None });
        if drained().next().is_some() {
            state.apply(Update::Nodes(state.api.nodes().await?));
        }
        let redeployed = changes.iter().filter(|change| !change.keeps_allocation()).filter_map(Change::job);
        for job in redeployed.collect::<BTreeSet<_>>() {
            state.read(vec![Query::Job(job.clone()), Query::JobVersions(job.clone())]).await?;
            let latest = state.api.latest_deployment(job).await?;
            state.apply(Update::Events(
                u64::MAX,
                latest.into_iter().map(Box::new).map(cluster::Change::Deployment).collect(),
            ));
        }
        let moved = drained().flat_map(|node| state.region.workload.on_node(node)).filter(|each| each.is_wanted());
        let moved: Vec<Key> = moved.map(|each| each.job.clone()).collect();
        state.read_health(&changes.iter().filter_map(Change::job).chain(&moved).collect(), None).await?;

        let mut prediction = predict(&state.context(), changes);
        if prediction.placement.lacks_node_details {
            let unread = state.region.workload.nodes.iter().filter(|node| node.detail.is_none() && node.takes_work());
            // Without them the prediction stands, and says what is unknown.
            if state.read(unread.map(|node| Query::Node(node.id.clone())).collect()).await.is_ok() {
                prediction = predict(&state.context(), changes);
            }
        }
        Ok((state, prediction))
    }

    pub(super) async fn compare(&self, site: &SiteId, prediction: &Prediction, sent: Time) -> Result<Progress> {
        let awaited = prediction.groups.iter().filter(|each| each.goal > 0 || each.wanted_after < each.wanted_now);
        let state = self.read_health(site, &awaited.map(|each| &each.job).collect(), None).await?;
        Ok(match agreement(&state.context(), prediction, sent) {
            Agreement::Agrees(words) => Progress::Reached(words, None),
            Agreement::NotYet(words) => Progress::Waiting(words),
            Agreement::Cannot(words) => Progress::Failed(words),
        })
    }
}

impl FreshState<'_> {
    /// Their allocations take room on the same nodes. `with_specs` is for changes that move them as well.
    async fn read_other_namespaces(&mut self, with_specs: bool) -> Result<()> {
        let all = self.api.in_all_namespaces();
        self.apply(Update::Visibility(all.sees_all_namespaces().await));
        self.apply(Update::Allocations(all.allocations_in_brief(true).await?));
        if with_specs {
            self.apply(Update::Jobs(all.jobs().await?));
            self.apply(Update::Deployments(all.deployments().await?));
            let workload = &self.region.workload;
            let unread =
                workload.jobs.iter().filter(|job| job.needs_spec() && workload.current_spec(&job.key).is_none());
            self.read(unread.map(|job| Query::Job(job.key.clone())).collect()).await?;
        }
        Ok(())
    }
}
