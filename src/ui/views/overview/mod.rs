//! The first screen. Top to bottom: can I trust this, where is it, what is the cause, who is hurt, what do I do.

pub mod evidence;
mod findings;

use std::time::Duration;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

pub use self::findings::FindingRow;
use crate::model::Severity;
use crate::state::Topic;
use crate::ui::commands::Command;
use crate::ui::view::{Target, View};
use crate::ui::views::regions;
use crate::ui::views::route::Route;
use crate::ui::views::screen::{Effect, Screen};
use crate::ui::widgets::rows::Row;
use crate::ui::widgets::table::Table;
use crate::ui::widgets::theme::Tone;
use crate::ui::widgets::{fit, labelled, lines, section, split_top};

pub static ROUTE: Route = Route {
    name: "overview",
    aliases: &["findings", "home"],
    about: "What is wrong, where, and why",
    open: |_| Box::new(Overview::default()),
};

/// From this width the timeline sits beside the evidence, and not under it.
const SIDE_BY_SIDE: u16 = 120;
const DAY: Duration = Duration::from_hours(24);

#[derive(Default)]
pub struct Overview {
    findings: Table<FindingRow>,
}

impl Screen for Overview {
    fn refresh(&mut self, view: &View) {
        self.findings.refresh(view);
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, view: &View) {
        let below_regions = regions::draw(frame, area, view);
        let rest = draw_not_checked(frame, below_regions, view);
        let height = usize::from(rest.height);
        let wanted = if self.findings.len() == 0 { 4 } else { self.findings.len() + 1 };
        let (top, bottom) = split_top(rest, wanted.min(height * 45 / 100).max(3));
        findings::draw(&mut self.findings, frame, top, view);
        let Some(selected) = self.findings.selected() else { return draw_timeline(frame, bottom, view) };
        if area.width >= SIDE_BY_SIDE {
            let [left, right] =
                Layout::horizontal([Constraint::Percentage(56), Constraint::Fill(1)]).spacing(1).areas(bottom);
            evidence::draw(frame, left, &selected.0.finding, view);
            draw_timeline(frame, right, view);
        } else {
            let (upper, _) = split_top(bottom, usize::from(bottom.height).saturating_sub(3).max(5));
            let used = evidence::draw(frame, upper, &selected.0.finding, view);
            draw_timeline(frame, split_top(bottom, used).1, view);
        }
    }

    fn commands(&self) -> &'static [Command] {
        &[
            Command::Open,
            Command::Why,
            Command::Actions,
            Command::Logs,
            Command::Filter,
            Command::GoTo,
            Command::Region(1),
            Command::Copy,
            Command::Mute,
            Command::Jump,
            Command::Help,
        ]
    }

    fn perform(&mut self, command: Command) -> Option<Effect> {
        self.findings.perform(command);
        self.selection().filter(|_| command == Command::Open).map(Effect::Open)
    }

    fn filter(&mut self, words: &str) -> bool {
        self.findings.filter(words)
    }

    fn click(&mut self, row: u16) -> bool {
        self.findings.click(row)
    }

    fn text(&self, view: &View) -> Vec<String> {
        vec![crate::report::text::status(&view.observation)]
    }
    fn marked(&self) -> Vec<Target> {
        self.findings.marked()
    }

    fn selection(&self) -> Option<Target> {
        self.findings.selected().map(Row::target)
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
        labelled("", 0, &format!("{} ({rules})", view.observation.describe(unchecked)), Tone::Caution, area.width)
    });
    let text: Vec<_> = wrapped.take(room + 1).collect();
    if text.is_empty() {
        return area;
    }
    let note = if text.len() > room { format!("{} in all, see :unchecked", not_checked.len()) } else { String::new() };
    let (rest, own) = split_top(area, usize::from(area.height).saturating_sub(text.len().min(room) + 1));
    let body = section(frame, own, "NOT CHECKED", Tone::Caution, &note);
    lines(frame, body, text);
    rest
}

/// Leaves out routine task events, which `:timeline` has, unless there is room for them all.
fn draw_timeline(frame: &mut Frame, area: Rect, view: &View) {
    let (observation, body) = (&view.observation, section(frame, area, "TIMELINE", Tone::Accent, "UTC"));
    let all = || {
        observation.timeline.newest_first().filter(|(entry, site)| view.covers(site) && entry.topic != Topic::Finding)
    };
    let crowded = all().nth(body.height.into()).is_some();
    let notable = all().filter(|(entry, _)| !crowded || entry.topic != Topic::Task || entry.severity > Severity::Info);
    let shown: Vec<_> =
        notable.take(body.height.into()).map(|(entry, site)| (entry, observation.label(site))).collect();
    let label_width = shown.iter().map(|(_, label)| label.chars().count()).max().unwrap_or(0).min(20);
    let line = |(entry, label): &(&crate::state::TimelineEntry, String)| {
        let when = if observation.now.since(entry.at) < DAY { entry.at.clock() } else { entry.at.format("%b %d  ") };
        let prefix = format!(" {when} {} ", fit(label, label_width));
        let text = fit(&entry.text, usize::from(body.width).saturating_sub(prefix.chars().count()));
        Line::from(vec![Span::styled(prefix, Tone::Faint), Span::styled(text, Tone::from(entry.severity))])
    };
    lines(frame, body, shown.iter().map(line));
}
