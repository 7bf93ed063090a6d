//! What the actions on one allocation share.

use crate::actions::prelude::*;

pub async fn read_allocation(region: &Region, id: &str) -> Result<Allocation> {
    region.allocation(id).await?.0.rows.pop().ok_or_else(|| Refusal(format!("there is no allocation {id}")))
}

/// Restarts and signals go through the allocation's client.
pub async fn read_running(region: &Region, id: &str) -> Result<Allocation> {
    let allocation = read_allocation(region, id).await?;
    require!(allocation.is_live(), "{} is {}, desired {}", allocation.name, allocation.status, allocation.desired);
    let reach = region.probe(&allocation.node).await.unwrap_or(Reach::Open);
    require!(
        reach == Reach::Open,
        "the servers find {reach} to {}; only a reschedule works without one",
        allocation.node_name
    );
    Ok(allocation)
}

pub fn title(verb: &str, allocation: &Allocation) -> String {
    format!("{verb} {} ({}) on {}", allocation.name, allocation.id.short(), allocation.node_name)
}

/// The tasks that run now, each with the time of its last start.
pub fn starts(allocation: &Allocation, only: Option<&Text>) -> Vec<(Text, Option<Time>)> {
    let tasks = allocation
        .tasks()
        .iter()
        .filter(|task| task.state == TaskStatus::Running && only.is_none_or(|name| task.name == *name));
    tasks.map(|task| (task.name.clone(), task.started)).collect()
}
