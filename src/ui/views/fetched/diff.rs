//! A stale file against a fresh sibling's. The text may hold secrets, so it is fetched only on request.

use super::Fetched;
use crate::ui::prelude::*;

/// `None` unless the finding is about a file.
pub fn diff(finding: &Finding, handles: &Handles) -> Option<Fetched> {
    let ObjectRef::File(stale, path) = finding.signal.subject.clone() else { return None };
    let Some(ObjectRef::Allocation(fresh)) = finding.signal.related.first().cloned() else { return None };
    let site = finding.site.clone();
    let title = format!("DIFF {path}: - stale {}, + fresh {}", stale.short(), fresh.short());
    let (connections, about) =
        (handles.runner.connections.clone(), Target::new(&site, ObjectRef::Allocation(stale.clone())));
    let read = async move { connections.diff(&site, &path, &stale, &fresh).await };
    Some(Fetched::new(title, about, handles, read, |page, lines, reveal| {
        if lines.is_empty() {
            page.verbatim("The two files are the same now.".into(), Tone::Good);
        }
        for (masked, raw) in lines {
            let line = if reveal { raw } else { masked };
            let tones = [('-', Tone::Bad), ('+', Tone::Good), ('@', Tone::Faint)];
            page.verbatim(
                line.clone(),
                tones.into_iter().find(|(sign, _)| line.starts_with(*sign)).unwrap_or_default().1,
            );
        }
    }))
}
