//! One row for each region and datacenter. A number that was never read shows as `?`, and an old one is dim.

use super::list::list_route;
use crate::ui::pictures::raft;
use crate::ui::prelude::*;
use crate::ui::widgets::grid::Grid;
use crate::ui::widgets::split_top;

pub static ROUTE: Route =
    list_route::<SiteRow>("regions", &["datacenters", "dc"], "Each region's sources and their age");

/// They are the last ones.
const TREND_COLUMNS: usize = 3;
const NEW_FOR: Duration = seconds(600);
/// From this height every region has a row of its own.
const ROOM_TO_SPARE: u16 = 44;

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
            let elected = raft.elections.last().map(|election| now.since(election.at)).filter(|age| *age < NEW_FOR);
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

    /// Health needs a read of each job and service. Until those are in, the list of allocations says what runs.
    fn health(&self, now: Time) -> Option<Cell> {
        let share = |site: &Site| match site.health() {
            HealthCounts { unknown: 1.., wanted, .. } if site.freshness(now) == Freshness::Loading => {
                let running = site.workload.running.min(wanted);
                Cell::text(format!("{running}/{wanted} running")).toned(if running < wanted {
                    Tone::Caution
                } else {
                    Tone::Faint
                })
            }
            counts => Cell::from(counts),
        };
        self.is_nomad().then(|| self.from(Source::Allocations, now, share))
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

    /// More than its one word on the line of quiet regions can.
    fn has_something_to_say(&self, now: Time) -> bool {
        let Site { raft, workload, .. } = &self.site;
        let ((ready, nodes), (healthy, voters)) = (self.site.node_counts(), raft.voters());
        !matches!(self.site.freshness(now), Freshness::Live | Freshness::Polled)
            || raft.leader.is_none()
            || raft.elections.last().is_some_and(|election| now.since(election.at) < NEW_FOR)
            || (!raft.health.is_empty() && healthy < voters)
            || ready < nodes
            || workload
                .nodes
                .iter()
                .any(|node| node.is_ready() && self.site.heartbeats(&node.id).silent_since().is_some())
    }

    /// `1 east 8/12 ★●● east-1 live`
    fn in_brief(&self, observation: &Observation) -> Vec<Span<'static>> {
        let (site, now) = (&self.site, observation.now);
        let health = self.health(now);
        let name = [
            Cell::number(self.number).toned(Tone::Accent),
            Cell::text(observation.label(&site.id)).toned(Tone::Strong),
        ];
        let trust = Cell::text(observation.freshness(site)).toned(if observation.is_recorded {
            Tone::Plain
        } else {
            Tone::Good
        });
        let cells = name.into_iter().chain(health).chain([raft::voters(site, now), self.leader(now), trust]);
        cells.flat_map(|cell| std::iter::once(Span::raw(" ")).chain(cell.spans(observation.now))).collect()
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
        column("HEALTHY", 3, |row, observation| row.health(observation.now).into()),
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
    building: Derived<(u16, usize, bool), Vec<Line<'static>>>,
    lines: Vec<Line<'static>>,
}

impl Panel {
    /// Takes up to a third of the rows, from the top, and returns what is left.
    pub fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View) -> Rect {
        let size = (
            area.width.saturating_sub(panel_columns(frame)),
            (usize::from(area.height) / 4).max(3) - 1,
            area.height >= ROOM_TO_SPARE,
        );
        if let Some(built) =
            self.building.update(view, size, |view, (width, room, has_room)| build(view, *width, *room, *has_room))
        {
            self.lines = built;
        }
        if self.lines.is_empty() {
            return area;
        }
        let is_framed = area.height >= ROOM_TO_SPARE;
        let (own, rest) = split_top(area, self.lines.len() + if is_framed { 2 } else { 0 });
        let body = if is_framed { panel(frame, own, "REGIONS", Tone::Accent, "") } else { own };
        lines(frame, body, self.lines.iter().cloned());
        rest
    }
}

/// A table of those that have something to say, and then the others side by side.
fn build(view: &View, width: u16, room: usize, has_room_to_spare: bool) -> Vec<Line<'static>> {
    let all = SiteRow::collect(view);
    let is_roomy = has_room_to_spare && all.len() <= room;
    let (loud, quiet): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|row| is_roomy || row.has_something_to_say(view.observation.now));
    let mut side_by_side: Vec<Line> = Vec::new();
    for (position, row) in quiet.iter().enumerate() {
        let (own, is_full) =
            (Line::from(row.in_brief(&view.observation)), side_by_side.len() >= room.saturating_sub(loud.len()).max(1));
        match side_by_side.last_mut().filter(|line| line.width() + 2 + own.width() <= width.into()) {
            Some(line) => line.extend(std::iter::once(Span::raw("  ")).chain(own.spans)),
            None if is_full => {
                let rest =
                    format!(" and {} more, each with a leader and current data; see :regions", quiet.len() - position);
                side_by_side.push(Line::styled(rest, Tone::Faint));
                break;
            }
            None => side_by_side.push(own),
        }
    }
    [table(view, loud, width, room), side_by_side].concat()
}

/// A header and at most `room` rows. Those with no finding give way first.
fn table(view: &View, mut rows: Vec<SiteRow>, width: u16, room: usize) -> Vec<Line<'static>> {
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
    // A line that is flat in every region says nothing.
    let is_flat = rows.iter().all(|row| sparks::is_flat(&row.site.trend));
    let columns = &SiteRow::COLUMNS[..SiteRow::COLUMNS.len() - if is_flat { TREND_COLUMNS } else { 0 }];
    let headings: Vec<_> = columns.iter().map(|column| column.heading).collect();
    let cells = |row: &SiteRow| columns.iter().map(|column| (column.cell)(row, &view.observation)).collect();
    let cells: Vec<Vec<Cell>> = rows.iter().map(cells).collect();
    let grid = Grid::new(&headings, &cells, width, view.observation.now);
    [grid.header(&headings)].into_iter().chain(cells.iter().map(|row| grid.row(row, false))).chain(more).collect()
}
