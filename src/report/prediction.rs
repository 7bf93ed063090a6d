//! A prediction as a table, and as JSON.

use super::text::aligned;
use crate::report::prelude::*;

/// `None` if it touches no group.
pub fn table(prediction: &Prediction) -> Option<String> {
    let (rows, rest) = prediction.rows();
    let lines: Vec<_> =
        std::iter::once(Prediction::HEADINGS.map(str::to_owned)).chain(rows.iter().map(|each| each.cells())).collect();
    (!rows.is_empty()).then(|| aligned(&lines) + &rest.map(|rest| format!("\n{rest}")).unwrap_or_default())
}

pub fn groups<'a>(predictions: impl Iterator<Item = (&'a SiteId, &'a Prediction)>) -> Value {
    let all = predictions.flat_map(|(site, prediction)| prediction.groups.iter().map(move |each| (site, each)));
    all.map(|(site, each)| {
        json!({
            "cluster": site.cluster, "region": site.name, "namespace": each.job.namespace, "job": each.job.name, "group": each.group,
            "now": {"healthy": each.now, "wanted": each.wanted_now, "versions": each.versions_now},
            "worst": {"healthy": each.worst},
            "after": {"least_healthy": each.least_after, "most_healthy": each.most_after, "wanted": each.wanted_after, "versions": each.versions_after},
            "notes": each.notes.iter().map(Note::to_string).collect::<Vec<_>>(),
        })
    })
    .collect()
}
