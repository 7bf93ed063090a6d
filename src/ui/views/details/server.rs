//! A server and its peers.

use super::links;
use crate::diagnosis::servers::metrics::latest;
use crate::ui::prelude::*;
use crate::ui::views::details::context::PageContext;
use crate::ui::widgets::metrics;
use crate::ui::widgets::status::{own_report, server_role};

pub fn page(context: PageContext, address: &Text) -> Page {
    let (site, now) = (context.site, context.observation.now);
    let server = site.raft.server(address);
    let mut page = context.page("SERVER", &server.name);
    page.fact("Raft address", address);
    for (label, cell) in [("Role", server_role(&server)), ("Health", server_health(site, &server, now))] {
        page.toned(label, cell.show(now), cell.tone);
    }
    page.fact("Version", server.version().cloned().unwrap_or_default());
    page.fact("Gossip", server.member.as_ref().map_or("unknown", |member| member.status.as_ref()));
    match (site.require_current(&[Source::Autopilot], now), &server.health) {
        (Err(why), _) => page.toned("Raft", why, Tone::Caution),
        (Ok(()), None) => page.fact("Raft", "autopilot does not list it"),
        (Ok(()), Some(health)) => {
            page.fact("ID", &health.id);
            page.fact(
                "Raft",
                format!("term {}, index {}, {} behind", health.term, health.last_index, site.raft.lag(health)),
            );
            page.fact(
                "Stable since",
                health.stable_since.map(|at| format!("{}Z", at.clock_seen_from(now))).unwrap_or_default(),
            );
        }
    }
    if let Some(OwnRaft { state, term: Some(term), last_index: Some(index), .. }) = own_report(site, &server, now) {
        page.fact("Reports itself", format!("{state}, term {term}, index {index}"));
    }
    page.fact("Clients use", server.member.as_ref().and_then(|own| own.host_for_clients.clone()).unwrap_or_default());
    let intervals = latest(site, address);
    for (label, cell) in metrics::ALL.iter().filter_map(|chart| Some((chart.label, chart.cell(intervals, usize::MAX)?)))
    {
        page.cells(label, vec![cell]);
    }
    if let Unreadable::Failed(failure) = site.why_unread(&Query::Metrics(address.clone())) {
        page.toned("Metrics", failure, Tone::Caution);
    }
    let (text, tone) = if_stopped(site, &server, now);
    page.toned("If stopped", text, tone);
    links::findings(&mut page, context, &ObjectRef::Server(address.clone()));
    let elections = site
        .raft
        .elections
        .iter()
        .rev()
        .map(|each| (vec![Cell::clock(each.at), Cell::text(site.raft.describe(each))], None));
    page.table("Elections", &["UTC", ""], elections);
    let peers = site.raft.servers().into_iter().filter(|peer| peer.address != *address);
    page.table("Peers", &["", "", ""], peers.filter_map(|peer| links::to(context, &ObjectRef::Server(peer.address))));
    page
}

fn if_stopped(site: &Site, server: &Server, now: Time) -> (String, Tone) {
    let (healthy, all) = site.raft.voters();
    let left = healthy - usize::from(server.is_voter() && server.health.as_ref().is_some_and(|health| health.healthy));
    let election = if server.leader { ", after an election" } else { "" };
    match site.require_current(&[Source::Autopilot], now) {
        Err(_) => ("unknown: the servers' health cannot be read, so do not stop it".into(), Tone::Caution),
        Ok(()) if left > all / 2 => (format!("the quorum holds with {left} of {all} voters{election}"), Tone::Good),
        Ok(()) => (format!("the quorum would be lost, with {left} of {all} voters"), Tone::Caution),
    }
}
