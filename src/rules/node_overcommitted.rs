//! `node-overcommitted`

use std::collections::BTreeSet;

use crate::analysis::context::Context;
use crate::analysis::hosts::{overcommitted, recent_changes};
use crate::analysis::rule::{Check, NOMAD, Rule};
use crate::analysis::verdict::Verdict;
use crate::model::{Diagnosis, Key, ObjectRef, RuleId, Severity, Source, listed, seconds};

pub static RULE: Rule = Rule {
    id: RuleId::new("node-overcommitted"),
    meaning: "A node's allocations reserve more CPU or memory than the node has.",
    why: "The scheduler never books more than a node has, so the node has shrunk: its client came back with a lower \
          CPU speed, less memory or a larger reserve. Nomad leaves its allocations there, and places nothing more on it.",
    advice: "Set cpu_total_compute or memory_total_mb if the client measures wrongly. Otherwise move some of its work.",
    quiet: "Allocations that are stopping. An excess of less than a tenth is only info while nothing waits for room.",
    grace: seconds(30),
    providers: NOMAD,
    needs: &[Source::Nodes, Source::Allocations, Source::Evaluations],
    check: Check::Site(check),
    ..Rule::DEFAULTS
};

fn check(cx: &Context, verdict: &mut Verdict) {
    let workload = &cx.site.workload;
    for node in workload.nodes.iter().filter(|node| node.is_ready()) {
        let excesses = overcommitted(cx, node);
        if excesses.is_empty() {
            continue;
        }
        let blocked = workload.evaluations.iter().filter(|each| each.is_blocked()).map(|each| &each.job);
        let waiting: BTreeSet<&Key> =
            blocked.filter(|job| workload.current_spec(job).is_some_and(|spec| spec.reaches(node))).collect();
        let is_large = excesses.iter().any(|(_, reserved, total)| reserved - total > total / 10);
        let sizes = excesses.iter().map(|(dimension, reserved, total)| {
            format!("{reserved} {} of {} are reserved, and it has {total}", dimension.unit(), dimension.word())
        });
        let mut evidence = vec!["the scheduler books no more than a node has, so the node has shrunk since".to_owned()];
        evidence.extend(recent_changes(cx, node, None));
        verdict.flag(Diagnosis {
            subject: ObjectRef::node(node),
            severity: if is_large || !waiting.is_empty() { Severity::Warning } else { Severity::Info },
            summary: format!("{} is overcommitted: {}", node.name, listed(sizes, 2)),
            evidence,
            impact: if waiting.is_empty() {
                "It takes no new allocations.".into()
            } else {
                format!("It takes no new allocations, while there is no room for {}.", listed(waiting, 4))
            },
            next: format!("Compare what {} measures with what it has, and correct its client's settings.", node.name),
            command: cx.command("node status -verbose", Some(&node.id)),
            ..Diagnosis::default()
        });
    }
}
