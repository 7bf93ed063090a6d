//! The JSON of `check` and `watch`. Fields may be added; none is ever renamed or removed.

use super::{Line, Status};
use crate::engine::announcements::IncidentChange;
use crate::engine::tracker::Transition;
use crate::report::prelude::*;

pub(super) const SCHEMA: u32 = 1;

pub fn status(observation: &Observation) -> Value {
    let now = observation.now;
    let ended =
        |(until, each): &(Time, Arc<Finding>)| json!({"until": until.to_string(), "finding": finding(each, now)});
    let mut value = overview(observation, Status::of(observation));
    value["ended_incidents"] =
        observation.ended_incidents.iter().map(|(until, ended)| incident(ended, Some(*until))).collect();
    value["findings"] = observation.all_findings().map(|each| finding(each, now)).collect();
    value["ended"] = observation.ended.iter().map(ended).collect();
    value["muted"] = observation.muted.iter().map(|each| finding(each, now)).collect();
    value
}

/// For an assistant. Of the findings it has only those that no listed incident holds.
pub fn summary(observation: &Observation, status: Status) -> Value {
    let brief = |each: &Arc<Finding>| {
        let severity = each.signal.severity.word();
        json!({"id": each.id, "rule": each.rule, "severity": severity, "state": each.standing, "summary": each.summary()})
    };
    let others = observation.incidents.iter().filter(|open| !open.is_alarm()).flat_map(|open| open.unmuted());
    let mut value = overview(observation, status);
    value["other_findings"] = others.map(brief).collect();
    value["muted"] = observation.muted.iter().map(brief).collect();
    value
}

fn overview(observation: &Observation, status: Status) -> Value {
    let sites = |provider: Provider| -> Value {
        let own = observation.sites().filter(|(_, each)| each.id.provider == provider);
        own.map(|(_, each)| site(each, observation.now)).collect()
    };
    json!({
        "schema": SCHEMA,
        "at": observation.now.to_string(),
        "status": status.word(),
        "regions": sites(Provider::Nomad),
        "datacenters": sites(Provider::Consul),
        "incidents": observation.unmuted_incidents().filter(|open| open.is_alarm()).map(|open| incident(open, None)).collect::<Value>(),
        "not_checked": observation.not_checked.iter().map(unchecked).collect::<Value>(),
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

fn incident(incident: &Incident, until: Option<Time>) -> Value {
    let (site, worst) = (&incident.root.site, incident.worst.as_ref());
    let severity = incident.severity().filter(|_| until.is_none()).or(worst.map(|worst| worst.severity));
    let advice = (until.is_none() && !incident.has_lost_cause).then(|| incident.to_repair().advice());
    let repair = incident.repair().filter(|_| until.is_none());
    json!({
        "id": incident.id,
        "severity": severity.unwrap_or_default().word(),
        "title": incident.title(),
        "cluster": site.cluster,
        "region": site.name,
        "since": incident.since.to_string(),
        "until": until.map(|at| at.to_string()),
        "cause_found": incident.root.has_cause(),
        "recovering": incident.has_lost_cause,
        "findings": incident.unmuted().map(|finding| &finding.id).collect::<Vec<_>>(),
        "next": advice.as_ref().map(|advice| &advice.next),
        "command": advice.as_ref().map(|advice| &advice.command),
        "repair": repair.map(|repair| json!({"arguments": repair.arguments()})),
        "worst": worst.map(|worst| json!({"at": worst.at.to_string(), "severity": worst.severity.word(), "summaries": worst.summaries})),
    })
}

fn finding(finding: &Finding, now: Time) -> Value {
    let advice = finding.advice();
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
        "summary": finding.summary(),
        "subject": signal.full_names(),
        "evidence": finding.evidence(now),
        "impact": signal.impact,
        "next": advice.next,
        "command": advice.command,
        "caused_by": finding.caused_by(),
        "cause_is_likely": finding.is_likely_an_effect(),
        "ruled_out": finding.ruled_out(),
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
            json!({"at": at.to_string(), "event": word(*transition), "finding": finding(each, observation.now)})
        }
        Line::Event(EngineEvent::Incident(change, own)) => {
            let (until, merged_into) =
                if let IncidentChange::Closed(into) = change { (Some(at), into.as_ref()) } else { (None, None) };
            json!({
                "at": at.to_string(),
                "event": format!("incident_{}", change.word()),
                "incident": incident(own, until),
                "merged_into": merged_into,
            })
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
