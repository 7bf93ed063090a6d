//! Evaluations and deployments.

use crate::client::api::nomad::prelude::*;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct WireEvaluation {
    #[serde(rename = "ID")]
    id: Text,
    namespace: Text,
    #[serde(rename = "JobID")]
    job_id: Text,
    status: Text,
    triggered_by: Text,
    create_time: i64,
    status_description: Redacted,
    wait: u64,
    wait_until: Stamp,
    #[serde(rename = "FailedTGAllocs")]
    failures: Map<OrEmpty<Metrics>>,
}

/// How many nodes fell out at each stage of a placement.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct Metrics {
    nodes_evaluated: usize,
    nodes_exhausted: usize,
    coalesced_failures: u64,
    class_filtered: Map<usize>,
    constraint_filtered: Map<usize>,
    dimension_exhausted: Map<usize>,
    quota_exhausted: List<Text>,
}

impl Metrics {
    pub(super) fn into_shortfall(self, group: Text) -> Shortfall {
        let nodes = |count: &usize| counted(*count, "node");
        let quotas = self.quota_exhausted.0.iter().map(|limit| format!("the quota is used up ({limit})"));
        let full = self.dimension_exhausted.0.iter().map(|(dimension, count)| match dimension.split_once(": ") {
            Some((_, clash)) => format!("{clash} on {}", nodes(count)),
            None => format!("not enough {dimension} on {}", nodes(count)),
        });
        let unfit = self.constraint_filtered.0.iter().map(|(constraint, count)| match &**constraint {
            "missing drivers" => format!("no healthy driver on {}", nodes(count)),
            "distinct_hosts" => format!("one already runs on {}, and the hosts must be distinct", nodes(count)),
            other if other.contains("${") => format!("{} {}", ruling_out(other), nodes(count)),
            other => format!("{other} on {}", nodes(count)),
        });
        let mut reasons: Vec<Text> =
            quotas.chain(full).chain(unfit).map(|reason| Text::from(reason).redacted()).collect();
        if reasons.is_empty() {
            let classes = self.class_filtered.0.keys().map(|class| format!("the class {class} is ruled out").into());
            reasons.extend(classes);
        }
        if self.nodes_evaluated == 0 {
            reasons.push("no node in its datacenters and pool is ready and eligible".into());
        }
        let for_lack_of_room = self.nodes_exhausted > 0;
        Shortfall { group, count: self.coalesced_failures.saturating_add(1), reasons, for_lack_of_room }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct WireDeployment {
    #[serde(rename = "ID")]
    id: Text,
    namespace: Text,
    #[serde(rename = "JobID")]
    job_id: Text,
    job_version: u64,
    status: Text,
    status_description: Redacted,
    create_index: u64,
    task_groups: Map<OrEmpty<WireGroup>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireGroup {
    desired_canaries: u64,
    placed_canaries: List<IgnoredAny>,
    healthy_allocs: u64,
    promoted: bool,
    auto_revert: bool,
    desired_total: u64,
    placed_allocs: u64,
    unhealthy_allocs: u64,
    require_progress_by: Stamp,
}

impl From<WireEvaluation> for Evaluation {
    fn from(wire: WireEvaluation) -> Self {
        let created = Time::from_nanos(wire.create_time);
        Self {
            id: wire.id,
            job: Key::new(wire.namespace, wire.job_id),
            status: wire.status.into(),
            trigger: wire.triggered_by,
            created,
            description: wire.status_description.0,
            not_before: wire.wait_until.0.or((wire.wait > 0).then(|| created + Duration::from_nanos(wire.wait))),
            shortfalls: wire.failures.0.into_iter().map(|(group, metrics)| metrics.0.into_shortfall(group)).collect(),
        }
    }
}

impl From<WireDeployment> for Deployment {
    fn from(wire: WireDeployment) -> Self {
        let groups = || wire.task_groups.0.values().map(|group| &group.0);
        let waiting = || groups().filter(|group| group.desired_canaries > 0 && !group.promoted);
        let total = |of: fn(&WireGroup) -> u64| groups().map(of).fold(0, u64::saturating_add);
        let unfinished = groups().filter(|group| group.healthy_allocs < group.desired_total);
        Self {
            progress_by: unfinished.filter_map(|group| group.require_progress_by.0).max(),
            desired: total(|group| group.desired_total),
            placed: total(|group| group.placed_allocs),
            healthy: total(|group| group.healthy_allocs),
            unhealthy: total(|group| group.unhealthy_allocs),
            awaits_promotion: waiting().next().is_some(),
            canaries_healthy: waiting()
                .all(|group| group.healthy_allocs.min(group.placed_canaries.0.len() as u64) >= group.desired_canaries),
            reverts: groups().any(|group| group.auto_revert),
            id: wire.id,
            job: Key::new(wire.namespace, wire.job_id),
            job_version: wire.job_version,
            status: wire.status.into(),
            description: wire.status_description.0,
            create_index: wire.create_index,
        }
    }
}

impl Region {
    /// Those that are unfinished, failed, or left something unplaced.
    pub async fn open_evaluations(&self) -> Result<Listing<Evaluation>> {
        let open = r#"Status != "canceled" and (Status != "complete" or FailedTGAllocs is not empty)"#;
        let request =
            self.get_all("evaluations").with("filter", open).with("reverse", true).with("per_page", MOST_EVALUATIONS);
        let mut listing = self.list::<WireEvaluation, Evaluation>(request).await?;
        // A debug bundle has the list without the filter.
        listing.rows.retain(Evaluation::is_worth_keeping);
        Ok(listing)
    }

    pub async fn evaluation(&self, id: &str) -> Result<Option<Evaluation>> {
        Ok(self.single::<WireEvaluation, _>(self.get("evaluation").join(id).needs("read-job")).await?.rows.pop())
    }

    pub async fn latest_deployment(&self, job: &Key) -> Result<Option<Deployment>> {
        let reply = self.transport.send(&self.get_named("job", job).then("deployment")).await?;
        Ok(reply.json::<Option<WireDeployment>>().await?.map(Deployment::from))
    }

    pub async fn deployments(&self) -> Result<Listing<Deployment>> {
        self.list::<WireDeployment, _>(self.get_all("deployments")).await
    }
}
