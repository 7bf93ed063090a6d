//! `f`: a directory of an allocation.

use super::Fetched;
use crate::ui::prelude::*;

pub fn directory(site: &SiteId, allocation: &Text, path: &Text, handles: &Handles) -> Fetched {
    let title = format!("FILES {} {path}", allocation.short());
    let about = Target::new(site, ObjectRef::Directory(allocation.clone(), path.clone()));
    let (connections, place) = (handles.runner.connections.clone(), (site.clone(), allocation.clone(), path.clone()));
    let (site, allocation, path) = place.clone();
    let read = async move {
        let mut entries = connections.region(&place.0)?.directory(&place.1, &place.2).await?;
        entries.sort_by_key(|entry| (!entry.is_directory, entry.name.clone()));
        Ok(entries)
    };
    Fetched::new(title, about, handles, read, move |page, entries, _| {
        let rows = entries.iter().map(|entry| {
            let (name, bytes, object) = if entry.is_directory {
                let inner = format!("{path}{}/", entry.name).into();
                (
                    Cell::text(format!("{}/", entry.name)).toned(Tone::Accent),
                    Cell::NOTHING,
                    ObjectRef::Directory(allocation.clone(), inner),
                )
            } else {
                (
                    Cell::text(&entry.name),
                    Cell::number(entry.size),
                    ObjectRef::File(allocation.clone(), format!("{path}{}", entry.name).into()),
                )
            };
            (
                vec![name, bytes, entry.modified.map(Cell::clock).into(), Cell::text(&entry.mode).toned(Tone::Faint)],
                Some(Target::new(&site, object)),
            )
        });
        page.table(
            &match entries.len() {
                1 => "1 entry".into(),
                count => format!("{count} entries"),
            },
            &["NAME", "BYTES", "UTC", "MODE"],
            rows,
        );
        page.toned("", if entries.is_empty() { "This directory is empty." } else { "" }, Tone::Faint);
    })
}
