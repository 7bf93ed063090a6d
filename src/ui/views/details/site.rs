//! A region or datacenter: how fresh each source is, and all that is not checked.

use super::links;
use crate::engine::Snapshot;
use crate::model::{Gap, Object, Provider, Text};
use crate::state::Blind;
use crate::ui::views::details::scene::Scene;
use crate::ui::widgets::cell::Cell;
use crate::ui::widgets::page::Page;
use crate::ui::widgets::sparks;
use crate::ui::widgets::theme::Tone;

pub fn page(scene: Scene) -> Page {
    let Scene { site, snapshot, .. } = scene;
    let mut page = Page::titled(format!("REGION {}", snapshot.label(&site.id)));
    explain(&mut page, snapshot.gaps.iter().filter(|gap| gap.site.as_ref() == Some(&site.id)));
    if let Some(reason) = site.sight.polling_reason() {
        page.toned("Polling", reason, Tone::Caution);
    }
    let strips = [sparks::leaders(&site.trend), sparks::counts(&site.trend, |sample| sample.ready_nodes)];
    let running = (site.id.provider == Provider::Nomad).then(|| sparks::counts(&site.trend, |sample| sample.running));
    let headings = &["LEADER", "READY NODES", "RUNNING ALLOCATIONS"];
    page.table("The last five minutes", headings, [(strips.into_iter().chain([running.into()]).collect(), None)]);
    let sources = site.sight.sources().map(|source| {
        let state = match site.sight.check(source, snapshot.now) {
            Ok(()) => Cell::text("current").toned(Tone::Good),
            Err(why @ Blind::NotYetRead) => Cell::text(why.to_string()).toned(Tone::Faint),
            Err(why) => Cell::text(why.to_string()).toned(Tone::Caution),
        };
        (vec![Cell::text(source.label()), site.sight.current_at(source).map(Cell::age).into(), state], None)
    });
    page.table("Sources", &["SOURCE", "LAST HEARD", "STATE"], sources);
    let servers =
        site.raft.servers().into_iter().filter_map(|server| links::to(scene, &Object::Server(server.address)));
    page.table("Servers", &["", "", ""], servers);
    links::findings(&mut page, scene, |_| true);
    page
}

/// A cluster of which not even the regions are known.
pub fn unreached(snapshot: &Snapshot, cluster: &Text) -> Page {
    let mut page = Page::titled(format!("CLUSTER {cluster}"));
    explain(&mut page, snapshot.gaps.iter().filter(|gap| gap.cluster == *cluster && gap.site.is_none()));
    page
}

fn explain<'a>(page: &mut Page, gaps: impl Iterator<Item = &'a Gap>) {
    for gap in gaps {
        page.toned("Not checked", &gap.reason, Tone::Caution);
        page.toned("", gap.rules.join(", "), Tone::Faint);
    }
}
