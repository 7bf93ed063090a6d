//! The candidates behind a CSI volume: a claim of an allocation that has ended, and a plugin that is down.

use super::inquiry::{Inquiry, start_with};
use crate::client::resources::csi_volume::CsiVolume;
use crate::diagnosis::context::command;
use crate::diagnosis::jobs::tasks::described;
use crate::diagnosis::prelude::*;

const MOST_VOLUMES: usize = 4;
/// Stopped jobs whose specification is read, in search of a plugin's.
const MOST_STOPPED: usize = 3;

/// For a group that cannot be placed, or whose allocation does not start. `reasons` are the scheduler's or the client's.
pub fn weigh(inquiry: &mut Inquiry, job: &Key, group: &Group, reasons: &[Text]) {
    // What fails for another reason has not got as far as its volumes.
    if !reasons.is_empty() && !reasons.iter().any(|reason| reason.contains("CSI") || reason.contains("volume")) {
        return;
    }
    let cx = inquiry.cx;
    let ids =
        group.dependencies.iter().filter_map(|need| if let Dependency::CsiVolume(id) = need { Some(id) } else { None });
    for key in ids.take(MOST_VOLUMES).map(|id| Key::new(&job.namespace, id)) {
        match inquiry.read::<CsiVolume>(cx.site, key.clone(), cx.now, &format!("the volume {key}")) {
            None => {}
            Some(None) => {
                inquiry.note(format!("no CSI volume {} is registered in the namespace {}", key.name, key.namespace));
            }
            Some(Some(volume)) => {
                let (healthy, expected) = volume.plugin_health.nodes;
                let is_blamed = healthy < expected && reasons.iter().any(|reason| reason.contains(&*volume.plugin));
                if volume.plugin_health.is_down() || is_blamed {
                    weigh_plugin(inquiry, volume);
                } else {
                    weigh_claims(inquiry, job, volume);
                }
            }
        }
    }
}

fn weigh_plugin(inquiry: &mut Inquiry, volume: &Volume) {
    let (cx, plugin) = (inquiry.cx, &volume.plugin);
    let workload = &cx.site.workload;
    let mut stopped: Vec<_> = workload.jobs.iter().filter(|job| job.stopped && !job.kind.is_batch()).collect();
    stopped.sort_by_key(|job| Reverse(job.spec_index));
    for job in stopped.into_iter().take(MOST_STOPPED).filter(|job| workload.current_spec(&job.key).is_none()) {
        inquiry.ask(cx.site, Query::Job(job.key.clone()), cx.now, None);
    }
    let specs = workload.jobs.iter().filter_map(|job| workload.current_spec(&job.key));
    let groups = specs.flat_map(|spec| spec.groups.iter().map(move |group| (&spec.job, group)));
    let runners: Vec<_> =
        groups.filter(|(_, group)| group.tasks.iter().any(|task| task.csi_plugin.as_ref() == Some(plugin))).collect();
    let mut evidence = vec![format!(
        "the volume {} needs the CSI plugin {plugin}, which is healthy on {}",
        volume.key, volume.plugin_health
    )];
    let finding = runners.iter().find_map(|(job, group)| inquiry.findings_of(&job.key, &group.name).first().copied());
    let (cause, advice) = match (finding, runners.iter().find(|(job, _)| job.stopped)) {
        (Some(finding), _) => {
            (Cause::Finding(finding.id.clone()), start_with(&format!("the plugin {plugin}"), finding))
        }
        (None, Some((job, _))) => {
            evidence.push(format!("its job {} is stopped", job.key));
            let next = format!("Unless {} is stopped on purpose, start it.", job.key);
            (Cause::Plugin(plugin.clone()), Advice::to_repair(next, &cx.site.id, RepairAction::Start(job.key.clone())))
        }
        (None, None) => {
            let next = format!("Run the plugin {plugin} again, or find out why it is unhealthy.");
            (Cause::Plugin(plugin.clone()), Advice::new(next, cx.command("plugin status", Some(plugin))))
        }
    };
    inquiry.add(Candidate {
        mechanism: Some(Fact::Stated),
        evidence,
        advice: Some(advice),
        ..Candidate::new(cause, Edge::Mounts)
    });
}

fn weigh_claims(inquiry: &mut Inquiry, job: &Key, volume: &Volume) {
    let (cx, key) = (inquiry.cx, &volume.key);
    let Some(claim) = volume.blocking_claims().next() else {
        return inquiry.rule_out(format!("the volume {key}: its plugin is healthy, and no claim stands in the way"));
    };
    let holder = cx.site.workload.allocations.get(claim);
    if let Some(holder) = holder.filter(|holder| !holder.is_terminal()) {
        let is_in_the_way = holder.job != *job || inquiry.found.sample.as_ref() != Some(claim);
        return inquiry.found.evidence.extend(
            is_in_the_way
                .then(|| format!("the volume {key} takes one writer, and {} has it", described(holder)).into()),
        );
    }
    let evidence = holder.map_or(format!("Nomad no longer lists {claim}"), |holder| {
        format!("{} is {} since {}Z", described(holder), holder.status, holder.modified.clock_seen_from(cx.now))
    });
    let next = format!(
        "Read the log of the plugin {} for why it does not detach the volume. Once it can, Nomad releases the claim within ten minutes, and `act release-claim` at once.",
        volume.plugin
    );
    let advice = Advice::new(next, command(cx.site, "volume status", Some(&key.namespace), Some(&key.name)));
    inquiry.add(Candidate {
        mechanism: Some(Fact::Stated),
        evidence: vec![evidence, format!("its access mode is {}", volume.access_mode)],
        advice: Some(advice),
        ..Candidate::new(Cause::StaleClaim(key.clone(), claim.clone()), Edge::Mounts)
    });
}
