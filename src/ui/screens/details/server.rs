//! A server and its peers.

use super::{Scene, links};
use crate::model::{Object, Source, Text};
use crate::ui::screens::lists::{server_health, server_role};
use crate::ui::theme::Tone;
use crate::ui::widgets::page::Page;

pub fn page(scene: Scene, address: &Text) -> Page {
    let (site, now) = (scene.site, scene.snapshot.now);
    let server = site.raft.server(address);
    let mut page = scene.page("SERVER", &server.name);
    page.fact("Raft address", address);
    for (label, cell) in [("Role", server_role(&server)), ("Health", server_health(site, &server, now))] {
        page.toned(label, cell.show(now), cell.tone);
    }
    page.fact("Version", server.version().cloned().unwrap_or_default());
    page.fact("Gossip", server.member.as_ref().map_or("unknown", |member| &member.status));
    match (site.sees(&[Source::Autopilot], now), &server.health) {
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
    links::findings(&mut page, scene, |subject| subject.server.as_ref() == Some(address));
    let peers = site.raft.servers().into_iter().filter(|peer| peer.address != *address);
    page.table("Peers", &["", "", ""], peers.filter_map(|peer| links::to(scene, &Object::Server(peer.address))));
    page
}
