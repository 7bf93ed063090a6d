//! The first screen. Top to bottom: can I trust this, where is it, what is the cause, who is hurt, what do I do.

mod changes;
mod incidents;

use self::incidents::IncidentRow;
use super::preview::Preview;
use crate::ui::pictures::node_map;
use crate::ui::prelude::*;
use crate::ui::views::regions;
use crate::ui::widgets::table::Table;
use crate::ui::widgets::{split_right, split_top};

pub static ROUTE: Route = Route {
    name: "overview",
    aliases: &["incidents", "home"],
    about: "What is wrong, where, and why",
    open: |handles| {
        Box::new(Overview {
            regions: regions::Panel::default(),
            incidents: Table::default(),
            preview: Preview::new(handles),
            changes: changes::Panel::default(),
            map: Derived::default(),
            map_lines: Vec::new(),
        })
    },
};

/// From this width the preview stands beside the incidents, and not under them.
const SIDE_BY_SIDE: u16 = 120;

pub struct Overview {
    regions: regions::Panel,
    incidents: Table<IncidentRow>,
    preview: Preview,
    changes: changes::Panel,
    /// On a quiet day the nodes take the preview's place.
    map: Derived<Canvas, Vec<Line<'static>>>,
    map_lines: Vec<Line<'static>>,
}

impl Overview {
    fn draw_wide(&mut self, frame: &mut Frame, area: Rect, view: &View) {
        let (left, right) = split_right(area, 48);
        let wanted = incidents::height(&self.incidents, frame);
        let (top, bottom) = split_top(
            left,
            if left.height < 20 { usize::MAX } else { wanted.min(usize::from(left.height) * 70 / 100) },
        );
        incidents::draw(&mut self.incidents, frame, top, view);
        self.changes.draw(frame, bottom, view);
        self.preview.draw(frame, right, view, self.selection(), None);
        if self.selection().is_none() {
            let body = panel(frame, right, "NODES", Tone::Accent, node_map::PICTURE.legend).inner(Margin::new(1, 0));
            let canvas = Canvas { width: body.width.into(), height: body.height.into(), target: None, time: None };
            if let Some(drawn) = self.map.update(view, canvas, node_map::PICTURE.draw) {
                self.map_lines = drawn;
            }
            lines(frame, body, self.map_lines.iter().cloned());
        }
    }

    fn draw_narrow(&mut self, frame: &mut Frame, area: Rect, view: &View) {
        let most = panel_rows(frame) + (usize::from(area.height) / 6).max(1) * 2;
        let wanted = incidents::height(&self.incidents, frame);
        let (top, bottom) = split_top(area, if self.selection().is_some() { wanted.min(most) } else { wanted });
        incidents::draw(&mut self.incidents, frame, top, view);
        self.preview.build(view, self.selection(), None, bottom.height);
        let used = self.selection().map_or(0, |_| self.preview.height(frame, bottom.width));
        let is_room_left = used + panel_rows(frame) < bottom.height.into();
        let (own, rest) = split_top(bottom, if is_room_left { used } else { usize::MAX });
        if self.selection().is_some() {
            self.preview.show(frame, own);
        }
        self.changes.draw(frame, rest, view);
    }
}

impl Screen for Overview {
    fn refresh(&mut self, view: &View) {
        self.incidents.refresh(view);
    }

    fn wait_for_rows(&mut self, view: &View) {
        self.incidents.wait_for_rows(view);
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View) {
        let below_regions = self.regions.draw(frame, area, view);
        let rest = draw_not_checked(frame, below_regions, view);
        if area.width >= SIDE_BY_SIDE {
            self.draw_wide(frame, rest, view);
        } else {
            self.draw_narrow(frame, rest, view);
        }
    }

    fn hide(&mut self) {
        self.preview.close();
    }

    fn name(&self) -> String {
        "incidents".into()
    }

    fn interest(&self, view: &View) -> Interest {
        let mut interest = self.preview.interest(view);
        let troubled = self.selection().filter(|target| target.site.provider == Provider::Nomad);
        interest.reads.extend(troubled.map(|target| (target.site, Query::Variables(Text::default()))));
        interest
    }

    fn commands(&self) -> &'static [Command] {
        &[
            Command::Open,
            Command::Actions,
            Command::Why,
            Command::Logs,
            Command::Mute,
            Command::Note,
            Command::NextTab,
            Command::Filter,
            Command::Jump,
            Command::GoTo,
            Command::Region(1),
            Command::Copy,
            Command::Help,
        ]
    }

    fn perform(&mut self, command: Command) -> Option<Effect> {
        self.incidents.perform(command);
        self.selection().filter(|_| command == Command::Open).map(Effect::Open)
    }

    fn filter(&mut self, words: &str) -> bool {
        self.incidents.filter(words)
    }

    fn click(&mut self, at: Position) -> bool {
        self.incidents.click(at)
    }

    fn text(&self, view: &View) -> Vec<String> {
        vec![crate::report::text::status(&view.observation)]
    }
    fn marked(&self) -> Vec<Target> {
        self.incidents.marked()
    }

    fn selection(&self) -> Option<Target> {
        self.incidents.selected().map(Row::target)
    }
}

/// Takes its rows from the bottom, and returns what is left.
fn draw_not_checked(frame: &mut Frame, area: Rect, view: &View) -> Rect {
    let not_checked: Vec<_> = view.not_checked().collect();
    let room = (usize::from(area.height) / 6).max(2);
    let wrapped = not_checked.iter().flat_map(|unchecked| {
        let rules = if unchecked.rules.len() <= 2 {
            unchecked.rule_names()
        } else {
            format!("{} rules", unchecked.rules.len())
        };
        labelled(
            "",
            0,
            &format!("{} ({rules})", view.observation.describe(unchecked)),
            Tone::Caution,
            area.width.saturating_sub(panel_columns(frame)),
        )
    });
    let text: Vec<_> = wrapped.take(room + 1).collect();
    if text.is_empty() {
        return area;
    }
    let note = if text.len() > room { format!("{} in all, see :unchecked", not_checked.len()) } else { String::new() };
    let (rest, own) =
        split_top(area, usize::from(area.height).saturating_sub(text.len().min(room) + panel_rows(frame)));
    let body = panel(frame, own, "NOT CHECKED", Tone::Caution, &note);
    lines(frame, body, text);
    rest
}
