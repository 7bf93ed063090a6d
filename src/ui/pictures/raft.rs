//! Each region's Raft group on one line.

use crate::ui::prelude::*;

pub const PICTURE: Picture = Picture {
    title: "RAFT",
    legend: "★ leader  ● voter  ○ no vote  ✗ unhealthy  ? unknown",
    marks_selection: false,
    draw,
};

fn sign(site: &Site, server: &Server, now: Time) -> (&'static str, Tone) {
    let health = server.health.as_ref().filter(|_| site.require_current(&[Source::Autopilot], now).is_ok());
    match health {
        Some(health) if !health.healthy => ("✗", Tone::Bad),
        None if server.member.as_ref().is_some_and(|member| !member.is_alive()) => ("✗", Tone::Bad),
        _ if server.leader && site.coverage.check(Source::Leadership, now).is_ok() => ("★", Tone::Accent),
        None => ("?", Tone::Caution),
        Some(_) if server.is_voter() => ("●", Tone::Good),
        Some(_) => ("○", Tone::Plain),
    }
}

/// `★●●`
pub fn voters(site: &Site, now: Time) -> Cell {
    let signs = site.raft.servers().into_iter().filter(Server::is_voter).map(|server| sign(site, &server, now));
    Cell::picture(0, signs.map(|(sign, tone)| (sign.to_owned(), tone)).collect())
}

fn tolerance(site: &Site, now: Time) -> (String, Tone) {
    match (site.coverage.check(Source::Leadership, now), site.require_current(&[Source::Autopilot], now)) {
        (Err(_), _) => ("not read".into(), Tone::Bad),
        _ if site.raft.leader.is_none() => ("NO LEADER".into(), Tone::Bad),
        (_, Err(_)) => ("? may fail".into(), Tone::Caution),
        _ => {
            let (healthy, all) = site.raft.voters();
            (format!("{} may fail", site.raft.spare_voters()), Tone::plain_if(healthy == all))
        }
    }
}

fn draw(view: &View, _: &Canvas) -> Vec<Line<'static>> {
    let (observation, now) = (&view.observation, view.observation.now);
    let label_width = view.sites().map(|(_, site)| observation.label(&site.id).chars().count()).max().unwrap_or(0);
    let line = |site: &Site| {
        let (words, tone) = tolerance(site, now);
        let mut line = Line::from(vec![
            Span::styled(fit(&observation.label(&site.id), label_width + 2), Tone::Strong),
            Span::styled(fit(&words, 12), tone),
        ]);
        for server in site.raft.servers() {
            let (sign, tone) = sign(site, &server, now);
            let lag = server
                .health
                .as_ref()
                .filter(|health| !health.healthy)
                .map(|health| format!(" {} behind", site.raft.lag(health)));
            line.extend([
                Span::styled(sign, tone),
                Span::raw(format!(" {}{}  ", server.name, lag.unwrap_or_default())),
            ]);
        }
        line
    };
    view.sites().map(|(_, site)| line(site)).collect()
}
