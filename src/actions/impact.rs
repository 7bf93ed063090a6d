//! What a plan says of the instances that stay healthy while it runs.

use std::collections::BTreeSet;

use super::Result;
use crate::actions::ActionRunner;
use crate::model::{Allocation, Key, SiteId, listed};

/// How many healthy instances remain while `taken` are out, and a warning for each group that has none left.
pub async fn remaining(runner: &ActionRunner, site: &SiteId, taken: &[Allocation]) -> Result<(String, Vec<String>)> {
    let state = runner.read_health(site, &taken.iter().map(|each| &each.job).collect(), None).await?;
    let groups: BTreeSet<_> = taken.iter().map(|each| (&each.job, &each.group)).collect();
    let (mut counts, mut warnings) = (Vec::new(), Vec::new());
    for (job, group) in groups {
        let serving = state.serving(job).into_iter().filter(|each| each.group == *group);
        let (out, left): (Vec<_>, Vec<_>) = serving.partition(|each| taken.iter().any(|other| other.id == each.id));
        if out.is_empty() {
            continue;
        }
        let healthy = left.iter().filter(|each| state.health(each).is_healthy()).count();
        let unknown = if healthy < left.len() {
            format!(" ({} more of unknown health)", left.len() - healthy)
        } else {
            String::new()
        };
        counts.push(format!("{healthy} of {} of {job}.{group}{unknown}", out.len() + left.len()));
        if left.is_empty() {
            warnings.push(last_instance(job, group));
        } else if healthy == 0 {
            warnings.push(format!(
                "This may take the last healthy instance of {job}.{group}: the health of the others is unknown."
            ));
        }
    }
    let sentence = if counts.is_empty() {
        "No healthy instance is taken.".into()
    } else {
        format!("Healthy meanwhile: {}.", listed(counts, 8))
    };
    Ok((sentence, warnings))
}

pub fn last_instance(job: &Key, group: &str) -> String {
    format!("This takes the last healthy instance of {job}.{group}.")
}
