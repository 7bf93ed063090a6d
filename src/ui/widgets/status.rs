//! The state of a node, a server, a service or a run as a cell, for its table and for its detail.

use crate::diagnosis::jobs::runs::Outcome;
use crate::ui::widgets::prelude::*;

/// Nodes on screen are asked every 5 s.
const RECENT_HEARTBEAT: Duration = seconds(12);

pub fn node_status(node: &Node) -> Cell {
    Cell::text(node.standing()).toned(if node.is_ready() && !node.takes_work() {
        Tone::Caution
    } else {
        (&node.status).into()
    })
}

/// The real age where the client could be asked, else what the last probe found, else unknown.
pub fn heartbeat(site: &Site, node: &Node, now: Time) -> Cell {
    let heartbeats = site.heartbeats(&node.id);
    let text = match (heartbeats.heartbeat.filter(|(read, _)| now.since(*read) < RECENT_HEARTBEAT), heartbeats.probe) {
        _ if !node.is_ready() => {
            return node
                .down_since()
                .map(|at| Cell::text(format!("missed {} ago", brief(now.since(at)))).toned(Tone::Faint))
                .into();
        }
        (Some((_, beat)), None | Some((_, Reach::Open))) => format!("{} of {}", brief(beat.age), brief(beat.ttl)),
        (_, Some((at, Reach::Open))) => format!("path ok {} ago", brief(now.since(at))),
        (_, Some((at, reach))) => format!("{reach} {} ago", brief(now.since(at))),
        (None, None) => return Cell::text("unknown").toned(Tone::Faint),
    };
    Cell::text(text).toned(if heartbeats.silent_since().is_some() { Tone::Bad } else { Tone::Plain })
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

pub fn own_report<'a>(site: &Site, server: &'a Server, now: Time) -> Option<&'a OwnRaft> {
    server
        .view
        .as_ref()?
        .own
        .as_ref()
        .filter(|_| site.raft.leader.is_none() && site.require_current(&[Source::Servers], now).is_ok())
}

/// For entries in Nomad's registry.
pub fn by_allocations(HealthCounts { healthy, unknown, wanted }: HealthCounts) -> Cell {
    let amount = |count: usize| if wanted == 1 { String::new() } else { format!("{count} ") };
    match wanted.saturating_sub(healthy + unknown) {
        0 if unknown == 0 => Cell::text("healthy").toned(Tone::Good),
        0 => Cell::text(format!("{}unknown", amount(unknown))).toned(Tone::Caution),
        unhealthy => Cell::text(format!("{}unhealthy", amount(unhealthy))).toned(Tone::Bad),
    }
}

pub fn count(cluster: &Cluster, site: &Site, entry: &Registration, now: Time) -> HealthCounts {
    let (healthy, unknown) = match (entry.health, cluster.owner(site, entry)) {
        (Health::Unreported, Some((region, owner))) if !region.was_counted_healthy(owner) => {
            let health = cluster.health_of(region, owner, now);
            (health.is_healthy(), matches!(health, AllocationHealth::Unknown(_)))
        }
        (Health::Unreported, owner) => (owner.is_some(), owner.is_none()),
        (health, _) => (health <= Health::Warning, false),
    };
    HealthCounts { healthy: healthy.into(), unknown: unknown.into(), wanted: 1 }
}

pub fn outcome_sign(outcome: Outcome) -> (&'static str, &'static str, Tone) {
    match outcome {
        Outcome::Succeeded => ("✓", "succeeded", Tone::Good),
        Outcome::Failed => ("✗", "failed", Tone::Bad),
        Outcome::Running => ("▸", "running", Tone::Accent),
        Outcome::Unplaced => ("□", "not placed", Tone::Caution),
        Outcome::Unknown => ("?", "unknown", Tone::Faint),
    }
}

pub fn next_launch(spec: &Spec, now: Time) -> Option<Time> {
    spec.schedule.as_ref().filter(|schedule| schedule.enabled && !spec.job.stopped)?.next_after(now)
}

pub fn current<'a>(site: &Site, server: &'a Server, now: Time) -> Option<&'a ServerHealth> {
    server.health.as_ref().filter(|_| site.require_current(&[Source::Autopilot], now).is_ok())
}
