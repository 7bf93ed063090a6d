//! One row for each region and datacenter. A number that was never read shows as `?`, and an old one is dim.

use super::list::list_route;
use crate::ui::pictures::raft;
use crate::ui::prelude::*;
use crate::ui::widgets::grid::Grid;
use crate::ui::widgets::split_top;

pub static ROUTE: Route =
    list_route::<SiteRow>("regions", &["datacenters", "dc"], "Each region's sources and their age");

pub struct SiteRow {
    /// The key that selects it.
    number: usize,
    site: Site,
}

impl SiteRow {
    fn is_nomad(&self) -> bool {
        self.site.id.provider == Provider::Nomad
    }

    fn from(&self, source: Source, now: Time, cell: impl FnOnce(&Site) -> Cell) -> Cell {
        match self.site.coverage.check(source, now).and(self.site.coverage.check(Source::Leadership, now)) {
            _ if !self.site.coverage.was_read(source) => Cell::text("?").toned(Tone::Caution),
            Ok(()) => cell(&self.site),
            Err(_) => cell(&self.site).toned(Tone::Faint),
        }
    }

    fn leader(&self, now: Time) -> Cell {
        self.from(Source::Leadership, now, |Site { raft, .. }| {
            let elected =
                raft.elections.last().map(|election| now.since(election.at)).filter(|age| *age < seconds(600));
            match (&raft.leader, elected) {
                (None, _) => Cell::text(format!("NONE for {}", brief(now.since(raft.leaderless_since.unwrap_or(now)))))
                    .toned(Tone::Bad),
                (Some(leader), Some(age)) => {
                    Cell::text(format!("{}, new {}", raft.server(leader).name, brief(age))).toned(Tone::Caution)
                }
                (Some(leader), None) => Cell::text(raft.server(leader).name),
            }
        })
    }

    fn voters(&self, now: Time) -> Cell {
        self.from(Source::Leadership, now, |site| {
            let (healthy, all) = site.raft.voters();
            if site.require_current(&[Source::Autopilot], now).is_err() || site.raft.health.is_empty() {
                return Cell::text(format!("?/{all}")).toned(Tone::Caution);
            }
            Cell::text(format!("{healthy}/{all} spare {}", site.raft.spare_voters()))
                .toned(Tone::plain_if(healthy == all))
        })
    }

    fn registered(&self, observation: &Observation) -> Cell {
        self.from(Source::Services, observation.now, |site| {
            let findings = observation.all_findings().chain(&observation.muted);
            let confirmed = findings.filter(|each| each.is_confirmed() && each.site == site.id);
            let wrong = confirmed.filter(|finding| finding.signal.subject.is_registration()).count();
            match (site.registry.unread().next(), site.registry.len()) {
                (Some(_), count) => Cell::text(format!("{count}+")).toned(Tone::Faint),
                (None, count) if wrong > 0 => Cell::text(format!("{count}, {wrong} wrong")).toned(Tone::Caution),
                (None, count) => Cell::number(count),
            }
        })
    }

    fn is_troubled(&self, observation: &Observation) -> bool {
        self.site.require_core_current(observation.now).is_err()
            || observation.all_findings().any(|each| each.is_confirmed() && each.site == self.site.id)
    }
}

impl Row for SiteRow {
    const TITLE: &str = "REGIONS";
    const PREVIEW_FROM: u16 = 160;
    const COLUMNS: &[Column<Self>] = &[
        column("#", 0, |row, _| Cell::number(row.number).toned(Tone::Accent)),
        column("REGION", 0, |row, observation| Cell::text(observation.label(&row.site.id)).toned(Tone::Strong)),
        column("LEADER", 0, |row, observation| row.leader(observation.now)),
        column("", 5, |row, observation| raft::voters(&row.site, observation.now)),
        column("VOTERS", 2, |row, observation| row.voters(observation.now)),
        column("NODES", 1, |row, observation| {
            let (ready, all) = row.site.node_counts();
            let nodes = row.site.workload.nodes.iter().filter(|node| node.is_ready());
            let cell = match nodes.filter(|node| row.site.heartbeats(&node.id).silent_since().is_some()).count() {
                0 => Cell::share(ready, all),
                silent => Cell::text(format!("{ready}/{all}, {silent} silent")).toned(Tone::Caution),
            };
            row.from(if row.is_nomad() { Source::Nodes } else { Source::Services }, observation.now, |_| cell)
        }),
        column("HEALTHY", 3, |row, observation| {
            let share = |site: &Site| Cell::from(site.health());
            row.is_nomad().then(|| row.from(Source::Allocations, observation.now, share)).into()
        }),
        column("REGISTERED", 4, SiteRow::registered),
        column("DATA", 0, |row, observation| {
            let freshness = row.site.freshness(observation.now);
            Cell::text(observation.freshness(&row.site)).toned(match freshness {
                Freshness::Live | Freshness::Polled if observation.is_recorded => Tone::Plain,
                Freshness::Live | Freshness::Polled => Tone::Good,
                Freshness::Loading => Tone::Faint,
                Freshness::Follower(_) => Tone::Caution,
                Freshness::Old(_) | Freshness::PartlyRead | Freshness::Unread => Tone::Bad,
            })
        }),
        column("MEMORY RESERVED", 6, |row, _| gauges::reserved(row.site.total_booking(), Dimension::Memory)),
        column("5m: LEADER", 8, |row, _| sparks::leaders(&row.site.trend)),
        column(" 5m: NODES", 7, |row, _| sparks::counts(&row.site.trend, |sample| sample.ready_nodes)),
        column("5m: ALLOCS", 9, |row, _| {
            if row.is_nomad() { sparks::counts(&row.site.trend, |sample| sample.running) } else { Cell::text(" ") }
        }),
    ];

    fn is_large(_: &View) -> bool {
        false
    }

    fn collect(view: &View) -> Vec<Self> {
        let numbered = (1..).zip(view.observation.sites()).filter(|(_, (_, site))| view.covers(&site.id));
        numbered.map(|(number, (_, site))| Self { number, site: site.clone() }).collect()
    }

    fn target(&self) -> Target {
        Target::new(&self.site.id, ObjectRef::Site)
    }
}

/// The regions above the incidents.
#[derive(Default)]
pub struct Panel {
    building: Derived<(u16, usize), Vec<Line<'static>>>,
    lines: Vec<Line<'static>>,
}

impl Panel {
    /// Takes up to a third of the rows, from the top, and returns what is left.
    pub fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View) -> Rect {
        let size = (area.width.saturating_sub(panel_columns(frame)), (usize::from(area.height) / 3).max(3) - 1);
        if let Some(built) = self.building.update(view, size, |view, (width, room)| build(view, *width, *room)) {
            self.lines = built;
        }
        if self.lines.is_empty() {
            return area;
        }
        let is_framed = panel_rows(frame) > 1;
        let (own, rest) = split_top(area, self.lines.len() + if is_framed { 2 } else { 0 });
        let body = if is_framed { panel(frame, own, "REGIONS", Tone::Accent, "") } else { own };
        lines(frame, body, self.lines.iter().cloned());
        rest
    }
}

/// A header and at most `room` rows. Quiet regions give way first.
fn build(view: &View, width: u16, room: usize) -> Vec<Line<'static>> {
    let mut rows = SiteRow::collect(view);
    if rows.is_empty() {
        return Vec::new();
    }
    let mut more = None;
    if rows.len() > room {
        rows.sort_by_cached_key(|row| !row.is_troubled(&view.observation));
        let hidden = rows.split_off(room - 1);
        let troubled = hidden.iter().filter(|row| row.is_troubled(&view.observation)).count();
        let text = format!(" and {} more, {troubled} of them in trouble; see :regions", hidden.len());
        more = Some(Line::styled(text, if troubled == 0 { Tone::Faint } else { Tone::Caution }));
        rows.sort_by_key(|row| row.number);
    }
    let headings: Vec<_> = SiteRow::COLUMNS.iter().map(|column| column.heading).collect();
    let cells = |row: &SiteRow| SiteRow::COLUMNS.iter().map(|column| (column.cell)(row, &view.observation)).collect();
    let cells: Vec<Vec<Cell>> = rows.iter().map(cells).collect();
    let grid = Grid::new(&headings, &cells, width, view.observation.now);
    [grid.header(&headings)].into_iter().chain(cells.iter().map(|row| grid.row(row, false))).chain(more).collect()
}
