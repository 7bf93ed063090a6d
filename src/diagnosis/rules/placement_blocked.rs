//! `placement-blocked`

use crate::diagnosis::placement::fit::Fit;
use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("placement-blocked"),
    meaning: "Allocations are queued, because no node fits them.",
    why: "Every node lacks a resource that the group asks for, or is ruled out by a constraint, a datacenter or a \
          pool. Nomad tries again by itself whenever a node changes.",
    advice: "Add or free capacity, make ineligible nodes eligible, or ask for less.",
    quiet: "An evaluation that stays blocked after all was placed. Batch jobs queue by design: they get ten more \
                minutes, and are only info.",
    grace: seconds(60),
    needs: &[Source::Jobs, Source::Allocations, Source::Evaluations, Source::Deployments],
    check: Check::Job(check),
    investigates: Investigates::Placement,
    breaks: &[Edge::ScheduledBy],
    ..Rule::DEFAULTS
};

/// With more open evaluations than this, jobs are not held against every node.
const MOST_WEIGHED: usize = 100;
const BATCH_QUEUE: Duration = seconds(600);
/// A change to a node does not name the jobs that wait for one.
const NODES_EVERY: Duration = seconds(10);

fn check(cx: &Context, key: &Key, verdict: &mut Verdict) {
    let workload = &cx.site.workload;
    let blocked =
        workload.evaluations.of_job(key).iter().filter(|each| each.is_blocked() && each.trigger != "max-plan-attempts");
    if workload.evaluations_are_cut {
        verdict.caveat(crate::diagnosis::placement::scheduling::CUT);
    }
    let Some((evaluation, job)) = blocked.min_by_key(|each| each.created).zip(active_job(cx, key)) else { return };
    let Some(spec) = crate::diagnosis::placement::scheduling::spec(cx, job, verdict) else { return };
    let is_deploying = workload.latest_deployment(key).is_some_and(|each| each.is_active());
    if job.kind == JobType::Service && !is_deploying && !spec.groups.iter().any(|group| is_short(cx, key, group)) {
        return;
    }
    if job.parent.is_none() {
        verdict.ask_again_at(cx.now + NODES_EVERY);
    }
    let (shortfalls, is_batch) = (shortfalls(cx, key), job.kind.is_batch());
    let reason = match shortfalls.iter().find(|each| !each.reasons.is_empty()) {
        // The nodes that lack room have passed every filter. Among filters, the scheduler does not say which matters.
        Some(each) if each.for_lack_of_room => each.reasons.first().map(Text::to_string).unwrap_or_default(),
        Some(each) => listed(&each.reasons, 3),
        None => "no node fits".into(),
    };
    let is_out = shortfalls.iter().any(|each| cx.site.workload.live_in(key, &each.group) == 0);
    let count = shortfalls.iter().map(|each| each.count).fold(0, u64::saturating_add).max(1);
    let is_affordable = job.parent.is_none() && workload.evaluations.iter().nth(MOST_WEIGHED).is_none();
    let groups = shortfalls.iter().filter(|_| is_affordable).filter_map(|each| spec.group(&each.group));
    let remedies =
        groups.filter_map(|group| Some(Fit::of(cx, spec, group)).filter(|fit| fit.others == 0)?.remedy(cx, group));
    let signal = Signal {
        subject: ObjectRef::job(key),
        severity: match () {
            () if is_batch => Severity::Info,
            // A job that has never run takes nothing away.
            () if is_out && job.kind == JobType::Service && workload.of_job(key).next().is_some() => Severity::Critical,
            () => Severity::Warning,
        },
        summary: format!("{key} cannot place {count}: {reason}"),
        evidence: shortfalls
            .iter()
            .map(ToString::to_string)
            .chain(remedies)
            .chain([format!("evaluation {} is blocked", evaluation.id.short())])
            .collect(),
        impact: format!(
            "{}.",
            listed(
                spec.groups.iter().map(|group| {
                    let wanted =
                        if job.kind == JobType::System { String::new() } else { format!(" of {}", group.count) };
                    format!("{key}.{} runs {}{wanted}", group.name, cx.site.workload.live_in(key, &group.name))
                }),
                4
            )
        ),
        next: if reason.contains("port collision") {
            "Free the port, give the job another or a dynamic one, or add a node."
        } else if shortfalls.iter().any(|each| each.for_lack_of_room) {
            "Add or free capacity, or ask for less."
        } else {
            "Correct the job, or add a node that fits it."
        }
        .into(),
        command: command(cx.site, "eval status", Some(&key.namespace), Some(&evaluation.id)),
        related: vec![ObjectRef::Evaluation(evaluation.id.clone())],
        ..Signal::default()
    };
    let links = down_nodes(cx, key).map(|node| cx.link(Edge::RunsOn, ObjectRef::node(node))).collect();
    let extra_grace = if is_batch { BATCH_QUEUE } else { Duration::ZERO };
    verdict.flag(Signal { since: Some(evaluation.created), extra_grace, links, ..signal });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::{Provider, Shortfall};
    use crate::testing::TestCluster;

    fn blocked() -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 3);
        let reasons = vec!["not enough memory on 4 nodes".into()];
        cluster.evaluate("complete").shortfalls =
            vec![Shortfall { group: "app".into(), count: 1, reasons, for_lack_of_room: true }];
        cluster.evaluate("blocked");
        cluster
    }

    #[test]
    fn it_takes_the_reason_from_the_evaluation_before_and_folds_under_the_lost_node() {
        let mut cluster = blocked();
        cluster.pass(1).take_down(2);
        let finding = cluster.pass(130).only(RULE.id);
        assert_eq!(finding.signal.summary, "shop cannot place 1: not enough memory on 4 nodes");
        assert_eq!(finding.caused_by().cloned().unwrap(), cluster.only("node-down").id);
    }

    #[test]
    fn a_reason_that_no_longer_holds_gives_way_to_the_present_one() {
        use crate::cluster::Capacity;
        let mut cluster = blocked();
        cluster.evaluations[0].shortfalls[0].reasons =
            vec!["no node in its datacenters and pool is ready and eligible".into()];
        cluster.nodes.iter_mut().for_each(|node| node.capacity = Some(Capacity { cpu: 100, memory: 300, disk: 0 }));
        cluster.respecify(|group| (group.count, group.resources.memory) = (4, 700));
        assert_eq!(
            cluster.pass(70).only(RULE.id).signal.summary,
            "shop cannot place 1: not enough memory on 5 nodes: it needs 700 MB, and the most free is 300 MB"
        );
    }

    #[test]
    fn a_leftover_evaluation_and_a_batch_queue_are_no_alarm() {
        assert!(blocked().pass(90).open(RULE.id).is_empty());
        let mut cluster = blocked();
        cluster.specs[0].job.kind = "batch".into();
        assert_eq!(cluster.pass(700).only(RULE.id).signal.severity, Severity::Info);
    }
}
