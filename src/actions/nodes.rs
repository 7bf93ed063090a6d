//! What the actions on a node share.

use super::planned_step::{PlannedStep, Progress};
use crate::actions::prelude::*;

pub async fn read_node(region: &Region, id: &str) -> Result<Node> {
    region.node(id).await?.rows.pop().ok_or_else(|| Refusal(format!("there is no node {id}")))
}

/// A warning if nothing could be placed without this node.
pub async fn last_node(region: &Region, node: &Node) -> Result<Option<String>> {
    let has_other =
        region.nodes().await?.rows.iter().any(|other| other.id != node.id && other.is_ready() && other.eligible);
    Ok((!has_other).then(|| "No other node is ready and eligible, so nothing can be placed.".into()))
}

/// A warning for the nodes whose clients need Nomad's record of them in order to come back.
pub fn locked_out(forgotten: &[Node]) -> Option<String> {
    let has_identity =
        |node: &&Node| Release::parse(&node.version).is_some_and(|release| release >= Release([1, 11, 0]));
    let names = Text::from(listed(forgotten.iter().filter(has_identity).map(|node| &node.name), 8)).non_empty()?;
    Some(format!(
        "If the servers enforce client introduction, {names} may need a new introduction token to register again."
    ))
}

pub fn verified_by_node(
    draft: PlannedStep,
    region: Region,
    node: &Node,
    is_reached: impl Fn(&Node) -> bool + Copy + Send + Sync + 'static,
) -> PlannedStep {
    draft.resting_on((node.eligible, node.draining)).verified_by(
        (region, node.id.clone()),
        move |(region, id), _| async move {
            let node = read_node(&region, &id).await?;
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
