//! `:servers`

use super::list::{Origin, list_route};
use crate::diagnosis::servers::metrics::latest;
use crate::ui::pictures::raft;
use crate::ui::prelude::*;
use crate::ui::widgets::metrics::{COMMIT, LOG_WRITE};
use crate::ui::widgets::status::{current, own_report, server_role};

pub static ROUTE: Route = list_route::<ServerRow>("servers", &["raft"], "Leaders, voters, terms and lag");

/// Intervals in a column. The preview has more.
const CHARTED: usize = 6;

pub struct ServerRow {
    origin: Arc<Origin>,
    server: Server,
    health: Cell,
    /// From autopilot, or without a leader from the server itself.
    term: Option<u64>,
    lag: Option<u64>,
    spare: Option<usize>,
    commit: Option<Cell>,
    log_write: Option<Cell>,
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
        column("COMMIT", 2, |row, _| row.commit.clone().into()),
        column("LOG WRITE", 1, |row, _| row.log_write.clone().into()),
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
                // Autopilot calls a server healthy for as long as it keeps up with the leader's log.
                let alarm = view.observation.all_findings().find(|each| {
                    health.is_some_and(|health| health.healthy)
                        && each.is_confirmed()
                        && each.signal.severity > Severity::Info
                        && each.site == site.id
                        && each.signal.names.server.as_ref() == Some(&server.address)
                });
                let intervals = latest(site, &server.address);
                Self {
                    commit: COMMIT.cell(intervals, CHARTED).filter(|_| server.leader),
                    log_write: LOG_WRITE.cell(intervals, CHARTED),
                    origin: Arc::clone(&origin),
                    health: alarm
                        .map_or_else(|| server_health(site, &server, now), |own| Cell::text(own.rule).toned(&**own)),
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
