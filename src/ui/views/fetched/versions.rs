//! `v`: what changed between two versions of a job.

use super::Fetched;
use crate::client::lookup::{Alteration, History};
use crate::ui::prelude::*;

pub fn versions(site: &SiteId, job: &Key, pair: Option<(u64, u64)>, handles: &Handles) -> Fetched {
    let about = Target::new(site, ObjectRef::Versions(job.clone(), pair));
    let (connections, place, site, job) =
        (handles.runner.connections.clone(), (site.clone(), job.clone()), site.clone(), job.clone());
    let read = async move { connections.history(&place.0, &place.1).await };
    Fetched::new(
        format!("VERSIONS of {job} in {site}"),
        about,
        handles,
        read,
        move |page, history: &History, reveal| {
            let numbers: Vec<u64> = history.0.iter().map(|version| version.number).collect();
            let link = |from, to| Target::new(&site, ObjectRef::Versions(job.clone(), Some((from, to))));
            let pair = pair.or(numbers.get(1).copied().zip(numbers.first().copied()));
            let rows = history.0.iter().enumerate().map(|(position, version)| {
                let stable = Cell::text(if version.stable { "stable" } else { "" }).toned(Tone::Good);
                let before = numbers.get(position + 1).map(|before| link(*before, version.number));
                (
                    vec![
                        Cell::number(version.number),
                        Cell::clock(version.submitted),
                        Cell::age(version.submitted),
                        stable,
                    ],
                    before,
                )
            });
            page.table("Each version compared with the one before", &["VERSION", "SUBMITTED", "AGE", ""], rows);
            page.verbatim(Text::default(), Tone::Plain);
            let Some((from, to)) = pair else {
                return page.verbatim("There is no other version to compare with.".into(), Tone::Faint);
            };
            page.verbatim(format!("From version {from} to {to}").into(), Tone::Strong);
            match history.changes(from, to, reveal) {
                None => page.toned("", "Nomad no longer keeps both.", Tone::Caution),
                Some(changes) if changes.is_empty() => page.toned("", "The two are the same.", Tone::Faint),
                Some(changes) => changes.into_iter().for_each(|change| add(page, change)),
            }
            let others = numbers.iter().filter(|other| ![from, to].contains(other));
            let rows = others.map(|other| (vec![Cell::text(format!("version {other}"))], Some(link(*other, to))));
            page.table(&format!("Compare {to} with"), &[""], rows);
        },
    )
}

fn add(page: &mut Page, Alteration { field, before, after }: Alteration) {
    page.verbatim(field, Tone::Plain);
    for (sign, value, tone) in [("  -", before, Tone::Caution), ("  +", after, Tone::Good)] {
        page.toned(sign, value.unwrap_or_default(), tone);
    }
}
