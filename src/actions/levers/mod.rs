//! The actions, by the kind of object that they change. Each reads what it needs, refuses or plans, and says how to
//! read the change back.

pub mod allocation;
pub mod deployment;
pub mod job;
pub mod node;
pub mod raft;
pub mod registration;

use std::collections::BTreeSet;

use super::{Refusal, Result};
use crate::api::nomad::Region;
use crate::model::{Allocation, Key, Spec, listed};

async fn current_spec(region: &Region, job: &Key) -> Result<Spec> {
    region.job(job).await?.rows.pop().ok_or_else(|| Refusal(format!("there is no job {job}")))
}

/// How many healthy instances remain while `taken` are out, and a warning for each group that has none left.
async fn remaining(region: &Region, taken: &[Allocation]) -> Result<(String, Vec<String>)> {
    let groups: BTreeSet<_> =
        taken.iter().filter(|each| each.is_serving()).map(|each| (&each.job, &each.group)).collect();
    let (mut counts, mut warnings) = (Vec::new(), Vec::new());
    for (job, group) in groups {
        let mut healthy = region.job_allocations(job).await?.rows;
        healthy.retain(|each| each.group == *group && each.is_serving());
        let left = healthy.iter().filter(|each| !taken.iter().any(|other| other.id == each.id)).count();
        counts.push(format!("{left} of {} of {job}.{group}", healthy.len()));
        warnings.extend((left == 0).then(|| last_instance(job, group)));
    }
    let sentence = if counts.is_empty() {
        "No healthy instance is taken.".into()
    } else {
        format!("Healthy meanwhile: {}.", listed(counts, 8))
    };
    Ok((sentence, warnings))
}

fn last_instance(job: &Key, group: &str) -> String {
    format!("This takes the last healthy instance of {job}.{group}.")
}
