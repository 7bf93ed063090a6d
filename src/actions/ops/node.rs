//! Drain, cancel a drain, and set eligibility.

use std::time::Duration;

use super::remaining;
use crate::actions::planned_step::{PlannedStep, Progress};
use crate::actions::{ActionRunner, Refusal, Result, require};
use crate::api::nomad::Region;
use crate::api::writes;
use crate::model::{Allocation, JobType, Node, SiteId, Text, brief, counted, seconds};

const LONGEST_DEADLINE: Duration = seconds(30 * 86_400);

async fn read(region: &Region, id: &str) -> Result<Node> {
    region.node(id).await?.rows.pop().ok_or_else(|| Refusal(format!("there is no node {id}")))
}

/// A warning if nothing could be placed without this node.
async fn last_node(region: &Region, node: &Node) -> Result<Option<String>> {
    let has_other =
        region.nodes().await?.rows.iter().any(|other| other.id != node.id && other.is_ready() && other.eligible);
    Ok((!has_other).then(|| "No other node is ready and eligible, so nothing can be placed.".into()))
}

fn verified(
    draft: PlannedStep,
    region: Region,
    node: &Node,
    is_reached: impl Fn(&Node) -> bool + Copy + Send + Sync + 'static,
) -> PlannedStep {
    draft.resting_on((node.eligible, node.draining)).verified_by(
        (region, node.id.clone()),
        move |(region, id), _| async move {
            let node = read(&region, &id).await?;
            let state = if node.draining {
                "draining"
            } else if node.eligible {
                "eligible"
            } else {
                "ineligible"
            };
            Ok(Progress::when(is_reached(&node), format!("{} is {state}", node.name)))
        },
    )
}

pub async fn drain(runner: &ActionRunner, site: &SiteId, id: &Text, deadline: Duration) -> Result<PlannedStep> {
    require!((seconds(1)..=LONGEST_DEADLINE).contains(&deadline), "a drain's deadline lies between 1s and 720h");
    let region = runner.region(site)?;
    let node = read(&region, id).await?;
    require!(!node.draining, "{} is already draining", node.name);
    let mut allocations = region.node_allocations(id).await?.rows;
    allocations.retain(Allocation::is_wanted);
    require!(node.eligible || !allocations.is_empty(), "{} is already empty and ineligible", node.name);
    let jobs = region.jobs().await?.rows;
    let kind_of = |allocation: &Allocation| {
        jobs.iter().find(|job| job.key == allocation.job).map_or(&JobType::Service, |job| &job.kind)
    };
    let (batch, lasting): (Vec<_>, Vec<_>) = allocations.into_iter().partition(|each| kind_of(each).is_batch());
    let system = lasting.iter().filter(|each| *kind_of(each) == JobType::System).count();
    let (left, warnings) = remaining(runner, site, &lasting).await?;
    let fates = [
        (
            lasting.len() - system,
            "service allocation",
            "stopped a few at a time and replaced on other nodes if they fit there, which has not been checked",
        ),
        (batch.len(), "batch allocation", "not moved, but left to run to the end or the deadline"),
        (system, "system allocation", "stopped last, and not replaced"),
    ];
    let fates = fates
        .into_iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(count, noun, fate)| format!("{}: {fate}. ", counted(count, noun)));
    let impact = format!("{}Whatever remains after {} is stopped. {left}", fates.collect::<String>(), brief(deadline));
    let draft = PlannedStep::new(site, format!("drain {}", node.name), &node.name, impact).sending(writes::drain(
        site,
        id,
        Some(deadline),
    ));
    // A drain that has already ended leaves the node ineligible.
    let was_eligible = node.eligible;
    let draft = draft.warning(warnings).warning(last_node(&region, &node).await?);
    Ok(verified(draft, region, &node, move |node| node.draining || (was_eligible && !node.eligible)))
}

pub async fn cancel_drain(runner: &ActionRunner, site: &SiteId, id: &Text) -> Result<PlannedStep> {
    let region = runner.region(site)?;
    let node = read(&region, id).await?;
    require!(node.draining, "{} is not draining", node.name);
    let impact = "What has not yet begun to move stays, and the node takes new allocations again.".into();
    let draft = PlannedStep::new(site, format!("cancel the drain of {}", node.name), &node.name, impact)
        .sending(writes::drain(site, id, None));
    Ok(verified(draft, region, &node, |node| !node.draining && node.eligible))
}

pub async fn set_eligibility(runner: &ActionRunner, site: &SiteId, id: &Text, eligible: bool) -> Result<PlannedStep> {
    let region = runner.region(site)?;
    let node = read(&region, id).await?;
    let (word, impact) = if eligible {
        ("eligible", "It takes new allocations again.")
    } else {
        ("ineligible", "It keeps what runs there, and takes nothing new.")
    };
    require!(node.eligible != eligible, "{} is already {word}", node.name);
    require!(!node.draining, "{} is draining; cancel the drain instead", node.name);
    let draft = PlannedStep::new(site, format!("mark {} {word}", node.name), &node.name, impact.into());
    let draft = draft
        .sending(writes::eligibility(site, id, eligible))
        .warning(last_node(&region, &node).await?.filter(|_| !eligible));
    Ok(verified(draft, region, &node, move |node| node.eligible == eligible))
}
