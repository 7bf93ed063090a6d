//! The header and the footer, which every screen shares.

use ratatui::widgets::{Paragraph, Wrap};

use crate::ui::Site;
use crate::ui::prelude::*;
use crate::ui::widgets::theme;

/// Smaller than the 80x24 that the screens are laid out for, but still of use in a split pane.
const SMALLEST: (u16, u16) = (50, 12);

/// What the header says that no observation holds.
#[derive(Default)]
pub struct Banner {
    pub demo: bool,
    /// Names of clusters.
    pub read_only: Vec<Text>,
    pub namespaces: BTreeSet<Text>,
    /// By cluster.
    pub colours: BTreeMap<Text, Colour>,
    pub notice: Notice,
}

pub fn too_small(frame: &mut Frame) -> bool {
    let area = frame.area();
    let too_small = area.width < SMALLEST.0 || area.height < SMALLEST.1;
    if too_small {
        let text =
            format!("This window is {}x{}; nomadscope needs {}x{}.", area.width, area.height, SMALLEST.0, SMALLEST.1);
        frame.render_widget(Paragraph::new(text).wrap(Wrap { trim: true }), area);
    }
    too_small
}

/// `caution` says that the screen does not show the present, or that nothing is recorded.
pub fn header(frame: &mut Frame, area: Rect, banner: &Banner, view: &View, caution: Option<String>) {
    let observation = &view.observation;
    let mut left = vec![Span::styled(" nomadscope ", Tone::Accent.badge())];
    let mut badge = |text: String, tone: Tone| left.extend([Span::raw(" "), Span::styled(text, tone.badge())]);
    if let Some(why) = caution {
        badge(format!(" {why} "), Tone::Caution);
    }
    // Nomad 1.11 also denies a stream by silence, so a proxy is blamed only if the token reads everything else.
    let has_rights = |site: &Site| {
        site.coverage.was_read(Source::Nodes) && (site.visibility.is_ok() || !banner.namespaces.is_empty())
    };
    let mut polled = view.sites().filter_map(|(_, site)| site.coverage.polling_reason().filter(|_| has_rights(site)));
    if polled.any(Failure::is_stream_held_back) && !observation.is_recorded {
        badge(" POLLING: set proxy_buffering off ".into(), Tone::Caution);
    }
    if banner.demo {
        badge(" DEMO ".into(), Tone::Caution);
    }
    match banner.read_only.len() {
        0 => {}
        count if count == observation.clusters.len() => badge(" READ-ONLY ".into(), Tone::Good),
        _ => badge(format!(" READ-ONLY: {} ", listed(&banner.read_only, 2)), Tone::Good),
    }
    let clusters: Vec<&Text> = observation
        .clusters
        .iter()
        .map(|cluster| &cluster.name)
        .filter(|name| view.scope.as_ref().is_none_or(|site| site.cluster == **name))
        .collect();
    for name in clusters.iter().take(3) {
        let coloured =
            banner.colours.get(*name).map(|colour| Span::styled(format!(" {name} "), theme::badge_in(*colour)));
        left.extend([Span::raw(" "), coloured.unwrap_or(Span::styled(name.to_string(), Tone::Strong))]);
    }
    left.extend((clusters.len() > 3).then(|| Span::raw(format!(" and {} more", clusters.len() - 3))));
    left.extend(view.scope.as_ref().map(|site| Span::styled(format!(" › {site}"), Tone::Strong)));
    if let Some(namespace) = &view.namespace {
        left.push(Span::styled(format!("  ns:{namespace}"), Tone::Accent));
    } else if !banner.namespaces.is_empty() {
        left.push(Span::styled(format!("  ns:{}", listed(&banner.namespaces, 2)), Tone::Faint));
    }

    let mut right = vec![Span::raw(" ")];
    for (severity, word) in [(Severity::Critical, "critical"), (Severity::Warning, "warning")] {
        let count = observation.confirmed(severity);
        right.extend((count > 0).then(|| Span::styled(format!("{count} {word}  "), Tone::from(severity))));
    }
    right.extend((!observation.muted.is_empty()).then(|| Span::raw(format!("{} muted  ", observation.muted.len()))));
    right.extend(match () {
        () if !observation.synced => Some(Span::styled("loading  ", Tone::Faint)),
        () if !observation.sees_everything() => Some(Span::styled("incomplete data  ", Tone::Caution)),
        () if right.len() == 1 && observation.suspected_outage().is_some() => {
            Some(Span::styled("outage suspected  ", Tone::Caution))
        }
        () if right.len() == 1 && !observation.has_looked() => Some(Span::styled("health unknown  ", Tone::Caution)),
        () => (right.len() == 1).then(|| Span::styled("no alarms  ", Tone::Good)),
    });
    right.push(Span::raw(format!("{}Z ", observation.now.clock())));
    let right = Line::from(right);
    let width = u16::try_from(right.width()).unwrap_or(u16::MAX).min(area.width);
    let mut room = usize::from(area.width - width);
    let fitted = left.into_iter().map(|span| {
        let own = span.width().min(room);
        room -= own;
        Span::styled(fit(&span.content, own), span.style)
    });
    frame.render_widget(fitted.collect::<Line>(), area);
    frame.render_widget(right, Rect { x: area.right() - width, width, ..area });
}

/// Keys give way from the end of `commands`, but the way out always shows.
pub fn footer(frame: &mut Frame, area: Rect, commands: &[Command], at_top: bool) {
    let hint = |command: &Command| {
        let label = command.label().filter(|_| !command.keys().is_empty())?;
        Some([
            Span::styled(format!(" {}", command.key()), Tone::Accent),
            Span::styled(format!(" {label} "), Tone::Faint),
        ])
    };
    let way_out = if at_top { Command::Leave } else { Command::Back };
    let (help, others): (Vec<Command>, Vec<Command>) = commands.iter().partition(|command| **command == Command::Help);
    let last: Vec<Span> = help.iter().chain([&way_out]).filter_map(hint).flatten().collect();
    let mut room = usize::from(area.width).saturating_sub(last.iter().map(Span::width).sum());
    let fitting = others.iter().filter_map(hint).map_while(|spans| {
        room = room.checked_sub(spans.iter().map(Span::width).sum())?;
        Some(spans)
    });
    frame.render_widget(fitting.flatten().chain(last).collect::<Line>(), area);
}

pub fn notice(frame: &mut Frame, area: Rect, text: &str) {
    // The end of a path or of a command is what tells it from others, so a long text takes more rows.
    let rows = labelled("", 0, &Text::new(text), Tone::Accent, area.width);
    let height = u16::try_from(rows.len()).unwrap_or(1).clamp(1, 4);
    let own = Rect { y: area.bottom().saturating_sub(height), height, ..area };
    frame.render_widget(ratatui::widgets::Clear, own);
    lines(frame, own, rows);
}
