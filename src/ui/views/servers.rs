//! `:servers`

use std::sync::Arc;

use super::list::{Origin, list_route};
use super::route::Route;
use crate::cluster::{ObjectRef, OwnRaft, Server, ServerHealth, Site, Source, Time};
use crate::ui::pictures::raft;
use crate::ui::view::{Target, View};
use crate::ui::widgets::cell::Cell;
use crate::ui::widgets::rows::{Column, Picture, Row, column};
use crate::ui::widgets::theme::Tone;

pub static ROUTE: Route = list_route::<ServerRow>("servers", &["raft"], "Leaders, voters, terms and lag");

pub struct ServerRow {
    origin: Arc<Origin>,
    server: Server,
    health: Cell,
    /// From autopilot, or without a leader from the server itself.
    term: Option<u64>,
    lag: Option<u64>,
    spare: Option<usize>,
}

pub fn server_role(server: &Server) -> Cell {
    match server {
        Server { leader: true, .. } => Cell::text("leader").toned(Tone::Accent),
        Server { peer: false, .. } => Cell::text("no peer").toned(Tone::Faint),
        Server { health: None, .. } => Cell::text("peer"),
        _ => Cell::text(if server.is_voter() { "voter" } else { "non-voter" }),
    }
}

pub fn server_health(site: &Site, server: &Server, now: Time) -> Cell {
    match (current(site, server, now), &server.member) {
        (Some(health), _) if health.healthy => Cell::text("healthy").toned(Tone::Good),
        (Some(_), _) => Cell::text("unhealthy").toned(Tone::Bad),
        (None, _) if let Some(own) = own_report(site, server, now) => Cell::text(&own.state).toned(Tone::Caution),
        (None, Some(member)) if !member.is_alive() => Cell::text(&member.status).toned(Tone::Bad),
        (None, _) => Cell::text("unknown").toned(Tone::Caution),
    }
}

fn current<'a>(site: &Site, server: &'a Server, now: Time) -> Option<&'a ServerHealth> {
    server.health.as_ref().filter(|_| site.require_current(&[Source::Autopilot], now).is_ok())
}

pub fn own_report<'a>(site: &Site, server: &'a Server, now: Time) -> Option<&'a OwnRaft> {
    server
        .view
        .as_ref()?
        .own
        .as_ref()
        .filter(|_| site.raft.leader.is_none() && site.require_current(&[Source::Servers], now).is_ok())
}

impl Row for ServerRow {
    const TITLE: &str = "SERVERS";
    const PICTURE: Option<Picture> = Some(raft::PICTURE);
    const COLUMNS: &[Column<Self>] = &[
        column("REGION", 0, |row, _| Cell::text(&row.origin.label)),
        column("NAME", 0, |row, _| Cell::text(&row.server.name)),
        column("ROLE", 0, |row, _| server_role(&row.server)),
        column("HEALTH", 0, |row, _| row.health.clone()),
        column("TERM", 1, |row, _| row.term.map(Cell::number).into()),
        column("LAG", 1, |row, _| row.lag.map(Cell::number).into()),
        column("MAY FAIL", 1, |row, _| row.spare.map(Cell::number).into()),
        column("VERSION", 2, |row, _| row.server.version().map(Cell::text).into()),
        column("ADDRESS", 3, |row, _| Cell::text(&row.server.address)),
        column("GOSSIP", 4, |row, _| row.server.member.as_ref().map(|member| Cell::text(&member.status)).into()),
    ];

    fn collect(view: &View) -> Vec<Self> {
        let (mut rows, now) = (Vec::new(), view.observation.now);
        for (_, site) in view.sites() {
            let origin = Origin::of(site, view);
            rows.extend(site.raft.servers().into_iter().map(|server| {
                let health = current(site, &server, now);
                Self {
                    origin: Arc::clone(&origin),
                    health: server_health(site, &server, now),
                    term: health.map(|health| health.term).or(own_report(site, &server, now).and_then(|own| own.term)),
                    lag: health.map(|health| site.raft.lag(health)),
                    spare: health.map(|_| site.raft.spare_voters()),
                    server,
                }
            }));
        }
        rows
    }

    fn target(&self) -> Target {
        Target::new(&self.origin.id, ObjectRef::Server(self.server.address.clone()))
    }
}
