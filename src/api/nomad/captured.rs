//! Replies as `nomad operator debug` stores them. A failed call is stored as an object with `Error`.

use serde::de::DeserializeOwned;

use super::allocation::WireAllocation;
use super::job::WireJob;
use super::masking::mask_events;
use super::node::WireNode;
use super::scheduling::{WireDeployment, WireEvaluation};
use crate::api::job_secrets::JobSecrets;
pub use crate::api::status::{captured_health as health, captured_members as members};
use crate::model::{Allocation, Change, Evaluation, Listing, Source, Update};

/// Newer releases write one object a line, and older ones a list. A list is taken to outrank every event.
fn rows<W: DeserializeOwned, T: From<W>>(bytes: &[u8]) -> Option<Listing<T>> {
    let rows: Vec<W> = match bytes.trim_ascii() {
        failed if failed.starts_with(b"{\"Error\"") => return None,
        list @ ([b'[', ..] | b"null") => serde_json::from_slice::<Option<_>>(list).ok()?.unwrap_or_default(),
        lines => serde_json::Deserializer::from_slice(lines).into_iter().collect::<serde_json::Result<_>>().ok()?,
    };
    Some(Listing { index: u64::MAX, rows: rows.into_iter().map(T::from).collect() })
}

/// A bundle's lists hold no job's values.
fn mask_by_shape(allocation: &mut Allocation) {
    mask_events(allocation, Some(&JobSecrets::unknown()));
}

pub fn events(bytes: &[u8]) -> impl Iterator<Item = (u64, Vec<Change>)> {
    super::events::captured(bytes).map(|(index, mut changes)| {
        changes.iter_mut().filter_map(Change::allocation_mut).for_each(mask_by_shape);
        (index, changes)
    })
}

pub fn table(source: Source, bytes: &[u8]) -> Option<Update> {
    Some(match source {
        Source::Nodes => Update::Nodes(rows::<WireNode, _>(bytes)?),
        Source::Jobs => Update::Jobs(rows::<WireJob, _>(bytes)?),
        Source::Allocations => {
            let mut listing = rows::<WireAllocation, _>(bytes)?;
            listing.rows.iter_mut().for_each(mask_by_shape);
            Update::Allocations(listing)
        }
        Source::Deployments => Update::Deployments(rows::<WireDeployment, _>(bytes)?),
        Source::Evaluations => {
            let mut listing = rows::<WireEvaluation, Evaluation>(bytes)?;
            listing.rows.retain(Evaluation::is_worth_keeping);
            Update::Evaluations(listing)
        }
        _ => return None,
    })
}
