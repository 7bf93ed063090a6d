//! The row of tabs, with the breadcrumbs behind it.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::navigation::Navigation;
use crate::ui::prelude::*;
use crate::ui::views::TABS;
use crate::ui::widgets::theme::SELECTED;

/// Returns the columns of each tab, for the mouse.
pub fn draw(frame: &mut Frame, area: Rect, navigation: &Navigation, view: &View) -> Vec<Range<usize>> {
    let incidents = view.observation.incidents.iter();
    let shown = incidents
        .filter(|incident| incident.is_alarm() && incident.unmuted().any(|finding| view.covers(&finding.site)));
    let alarm =
        shown.filter_map(|incident| incident.severity()).max().map(|worst| Span::styled("! ", Tone::from(worst)));
    let (mut line, mut columns) = (Line::default(), Vec::new());
    for (position, (title, _)) in TABS.iter().enumerate() {
        let (start, is_active) = (line.width(), position == navigation.active());
        // With no colour and no attributes, the brackets still tell.
        line.push_span(if is_active {
            Span::styled(format!("[{title}]"), SELECTED.bold())
        } else {
            Span::raw(format!(" {title} "))
        });
        line.extend(alarm.clone().filter(|_| position == 0));
        columns.push(start..line.width());
        line.push_span(Span::styled(if position + 1 < TABS.len() { "│" } else { " " }, Tone::Faint));
    }
    let (mut crumbs, room) = (navigation.breadcrumbs(), usize::from(area.width).saturating_sub(line.width()));
    let trail = |crumbs: &[String]| crumbs.iter().flat_map(|crumb| [" ▸ ", crumb]).collect::<String>();
    while crumbs.len() > 1 && trail(&crumbs).width() > room {
        crumbs.remove(0);
    }
    line.push_span(Span::styled(fit(&trail(&crumbs), room), Tone::Accent));
    frame.render_widget(line, area);
    columns
}
