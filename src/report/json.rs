//! The JSON of `check` and `watch`. Fields may be added; none is ever renamed or removed.

use serde_json::{Value, json};

use super::{Line, Status};
use crate::cluster::{Finding, HealthCounts, Mute, NotChecked, Provider, Site, Source, Time};
use crate::diagnosis::observation::Observation;
use crate::engine::EngineEvent;
use crate::engine::tracker::Transition;

pub(super) const SCHEMA: u32 = 1;

pub fn status(observation: &Observation) -> Value {
    let sites = |provider: Provider| -> Vec<Value> {
        observation
            .sites()
            .filter(|(_, each)| each.id.provider == provider)
            .map(|(_, each)| site(each, observation.now))
            .collect()
    };
    json!({
        "schema": SCHEMA,
        "at": observation.now.to_string(),
        "status": Status::of(observation).word(),
        "regions": sites(Provider::Nomad),
        "datacenters": sites(Provider::Consul),
        "findings": observation.all_findings().map(|each| finding(each)).collect::<Vec<_>>(),
        "not_checked": observation.not_checked.iter().map(unchecked).collect::<Vec<_>>(),
        "ended": observation.ended.iter().map(|(until, each)| json!({"until": until.to_string(), "finding": finding(each)})).collect::<Vec<_>>(),
        "muted": observation.muted.iter().map(|each| finding(each)).collect::<Vec<_>>(),
    })
}

fn site(site: &Site, now: Time) -> Value {
    let unread = Source::core(site.id.provider).iter().filter(|source| !site.coverage.was_read(**source));
    let mut value = json!({
        "cluster": site.id.cluster,
        "name": site.id.name,
        "leader": site.raft.leader,
        "registrations": site.registry.len(),
        "current": site.require_core_current(now).is_ok(),
        "unread": unread.map(|source| source.label()).collect::<Vec<_>>(),
    });
    if site.id.provider == Provider::Nomad {
        value["polling_reason"] = json!(site.coverage.polling_reason().map(|failure| &failure.message));
        let HealthCounts { healthy, unknown, wanted } = site.health();
        value["allocations"] =
            json!({"running": site.workload.running, "healthy": healthy, "unknown": unknown, "wanted": wanted});
    }
    let (ready, total) = site.node_counts();
    value["nodes"] = json!({"ready": ready, "total": total});
    value
}

fn mute(mute: &Mute) -> Value {
    json!({"until": mute.until.to_string(), "reason": mute.reason, "by": mute.by})
}

fn finding(finding: &Finding) -> Value {
    let (signal, found) = (&finding.signal, finding.investigation.as_ref());
    json!({
        "id": finding.id,
        "rule": finding.rule,
        "severity": signal.severity.word(),
        "state": finding.standing,
        "cluster": finding.site.cluster,
        "region": finding.site.name,
        "provider": finding.site.provider,
        "since": finding.since.to_string(),
        "summary": signal.summary,
        "subject": signal.full_names(),
        "evidence": signal.evidence,
        "impact": signal.impact,
        "next": signal.next,
        "command": signal.command,
        "caused_by": finding.cause.as_ref().map(|cause| &cause.finding),
        "cause_is_likely": finding.cause.as_ref().is_some_and(|cause| cause.likely),
        "ruled_out": found.map_or(&[][..], |found| &found.ruled_out),
        "missing": found.map_or(&[][..], |found| &found.missing),
        "unverified_since": finding.unverified_since.map(|at| at.to_string()),
        "faded_at": finding.faded_at.map(|at| at.to_string()),
        "mute": finding.mute.as_ref().map(mute),
    })
}

fn unchecked(unchecked: &NotChecked) -> Value {
    json!({
        "cluster": unchecked.cluster,
        "region": unchecked.site.as_ref().map_or("*", |site| &site.name),
        "rules": unchecked.rules,
        "reason": unchecked.reason,
        "blind_spot": unchecked.blind_spot.is_some(),
    })
}

pub fn line(line: &Line, observation: &Observation, at: Time) -> Value {
    match line {
        Line::Event(EngineEvent::Synced) => {
            let not_checked: Vec<_> = observation.not_checked.iter().map(unchecked).collect();
            json!({"at": at.to_string(), "event": "synced", "not_checked": not_checked})
        }
        Line::Event(EngineEvent::Finding(transition, each)) => {
            json!({"at": at.to_string(), "event": word(*transition), "finding": finding(each)})
        }
        Line::Event(EngineEvent::Timeline(site, entry)) => json!({
            "at": entry.at.to_string(),
            "event": "timeline",
            "cluster": site.cluster,
            "region": site.name,
            "topic": entry.topic.label(),
            "severity": entry.severity.word(),
            "text": entry.text,
        }),
        Line::NotChecked(each) => {
            json!({"at": at.to_string(), "event": "not_checked", "not_checked": [unchecked(each)]})
        }
        Line::CheckedAgain(each) => {
            json!({"at": at.to_string(), "event": "checked_again", "checked_again": [unchecked(each)]})
        }
    }
}

pub(super) fn word(transition: Transition) -> &'static str {
    match transition {
        Transition::Suspected => "suspected",
        Transition::Confirmed => "confirmed",
        Transition::Cleared => "cleared",
    }
}
