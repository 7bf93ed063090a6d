//! A region or datacenter: how fresh each source is, and all that is not checked.

use super::links;
use crate::ui::prelude::*;
use crate::ui::views::details::context::PageContext;

pub fn page(context: PageContext) -> Page {
    let PageContext { site, observation, .. } = context;
    let mut page = Page::titled(format!("REGION {}", observation.label(&site.id)));
    explain(&mut page, observation.not_checked.iter().filter(|unchecked| unchecked.site.as_ref() == Some(&site.id)));
    if let Some(reason) = site.coverage.polling_reason() {
        page.toned("Polling", reason, Tone::Caution);
    }
    let strips = [sparks::leaders(&site.trend), sparks::counts(&site.trend, |sample| sample.ready_nodes)];
    let running = (site.id.provider == Provider::Nomad).then(|| sparks::counts(&site.trend, |sample| sample.running));
    let headings = &["LEADER", "READY NODES", "RUNNING ALLOCATIONS"];
    page.table("The last five minutes", headings, [(strips.into_iter().chain([running.into()]).collect(), None)]);
    let sources = site.coverage.sources().map(|source| {
        let state = match site.coverage.check(source, observation.now) {
            Ok(()) => Cell::text("current").toned(Tone::Good),
            Err(why @ Unreadable::NotYetRead) => Cell::text(why.to_string()).toned(Tone::Faint),
            Err(why) => Cell::text(why.to_string()).toned(Tone::Caution),
        };
        (vec![Cell::text(source.label()), site.coverage.current_at(source).map(Cell::age).into(), state], None)
    });
    page.table("Sources", &["SOURCE", "LAST HEARD", "STATE"], sources);
    let servers =
        site.raft.servers().into_iter().filter_map(|server| links::to(context, &ObjectRef::Server(server.address)));
    page.table("Servers", &["", "", ""], servers);
    links::findings(&mut page, context, &ObjectRef::Site);
    page
}

/// A cluster of which not even the regions are known.
pub fn unreached(observation: &Observation, cluster: &Text) -> Page {
    let mut page = Page::titled(format!("CLUSTER {cluster}"));
    explain(
        &mut page,
        observation.not_checked.iter().filter(|unchecked| unchecked.cluster == *cluster && unchecked.site.is_none()),
    );
    page
}

fn explain<'a>(page: &mut Page, not_checked: impl Iterator<Item = &'a NotChecked>) {
    for unchecked in not_checked {
        page.toned("Not checked", &unchecked.reason, Tone::Caution);
        page.toned("", unchecked.rule_names(), Tone::Faint);
    }
}
