//! An intention as a candidate, for a service whose Connect proxy has upstreams.

use super::caller::is_between_words;
use super::failing_group::FailingGroup;
use super::inquiry::Inquiry;
use crate::client::resources::intention_check::IntentionCheck;
use crate::client::resources::intentions::Intentions;
use crate::diagnosis::jobs::failures::FailureMode;
use crate::diagnosis::prelude::*;

const MOST_UPSTREAMS: usize = 6;
/// An intention that is older than this has not kept the service from being healthy.
const LATELY: Duration = seconds(3600);

pub fn of_group<'a>(inquiry: &mut Inquiry<'a>, failing: &FailingGroup<'a>) {
    let (cx, allocation) = (inquiry.cx, failing.leading.allocation);
    let has_run = match failing.leading.mode {
        FailureMode::Crash(_, event) => {
            matches!(event.kind, TaskEventType::Terminated | TaskEventType::RestartSignaled) && !event.out_of_memory
        }
        FailureMode::Check(..) => true,
        FailureMode::Waiting(_) => allocation.is_running(),
    };
    let proxies =
        cx.cluster.registrations(cx.site, &allocation.id).filter(|(_, entry)| has_run && !entry.upstreams.is_empty());
    for (datacenter, proxy) in proxies {
        weigh(inquiry, datacenter, proxy, Some(failing));
    }
}

/// `entry` is the service's own or its proxy's.
pub fn weigh<'a>(
    inquiry: &mut Inquiry<'a>,
    datacenter: &'a Site,
    entry: &Registration,
    failing: Option<&FailingGroup>,
) {
    let now = inquiry.cx.now;
    let source: Text = entry.service.name.strip_suffix(SIDECAR).unwrap_or(&entry.service.name).into();
    let proxies = datacenter.registry.instances(&Key::new("", format!("{source}{SIDECAR}")));
    let upstreams = proxies.iter().find(|proxy| proxy.node == entry.node).map_or(&[][..], |proxy| &proxy.upstreams);
    let is_healthy = |own: &Arc<Registration>| own.health < Health::Critical;
    let has_healthy = failing.map_or(datacenter.registry.instances(&entry.service).iter().any(is_healthy), |group| {
        group.well.iter().any(|well| well.is_wanted() && well.job_version == group.leading.allocation.job_version)
    });
    for destination in upstreams.iter().take(MOST_UPSTREAMS) {
        let Some(all) = inquiry.read::<Intentions>(datacenter, (), now, "Consul's intentions") else { return };
        let deciding = all.iter().filter(|own| own.applies(&source, destination)).max_by_key(|own| own.precedence);
        let what = format!("whether {source} may call {destination}");
        let allows = match deciding {
            Some(intention) => intention.allows,
            None => {
                inquiry.read::<IntentionCheck>(datacenter, (source.clone(), destination.clone()), now, &what).copied()
            }
        };
        if allows != Some(false) {
            inquiry.found.ruled_out.extend(allows.map(|_| format!("an intention: {source} may call {destination}")));
            continue;
        }
        let written = deciding.and_then(|own| own.updated);
        let evidence = match (deciding, written) {
            (None, _) => format!("no intention allows {source} to call {destination}, and Consul's default is to deny"),
            (Some(own), None) => format!("the intention {} => {} denies", own.source, own.destination),
            (Some(own), Some(at)) => format!(
                "the intention {} => {} denies, since {}Z",
                own.source,
                own.destination,
                at.clock_seen_from(now)
            ),
        };
        let is_named =
            inquiry.errors.iter().any(|error| error.split(is_between_words).any(|word| *destination == word));
        let classes = || inquiry.errors.iter().map(|error| ErrorClass::of(error));
        let fitting = classes().find(|class| class.is_of_a_connection());
        // A task that exits without a word of any connection has not got as far as a call.
        let is_crash = failing.is_some_and(|group| matches!(group.leading.mode, FailureMode::Crash(_, event) if event.kind == TaskEventType::Terminated));
        if !is_named && fitting.is_none() && (is_crash || classes().any(ErrorClass::says_what_to_change)) {
            inquiry.note(evidence);
            continue;
        }
        let never_worked =
            failing.is_some_and(|group| group.allocations.iter().all(|own| own.deployment_healthy != Some(true)));
        let order = match written {
            Some(at) if failing.is_some_and(|group| *group.began.end() + seconds(3) < at) => Some(Fact::FailingBefore),
            Some(at) if now.since(at) < LATELY => Some(Fact::BeganJustBefore),
            _ => never_worked.then_some(Fact::NotHealthySince),
        };
        let next = format!("Allow {source} to call {destination}, unless it is denied on purpose.");
        inquiry.add(Candidate {
            order,
            contrast: if has_healthy {
                Some(Fact::HealthyWith)
            } else {
                (upstreams.len() == 1).then_some(Fact::OnlyDependency)
            },
            mechanism: if is_named { Some(Fact::NameInError) } else { fitting.map(Fact::ClassFits) },
            evidence: vec![evidence],
            advice: Some(Advice::to_repair(
                next,
                &datacenter.id,
                RepairAction::AllowCalls(source.clone(), destination.clone()),
            )),
            ..Candidate::new(Cause::Intention(source.clone(), destination.clone()), Edge::Needs)
        });
    }
}
