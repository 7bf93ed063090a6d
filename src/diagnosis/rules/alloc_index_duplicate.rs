//! `alloc-index-duplicate`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("alloc-index-duplicate"),
    meaning: "Two live allocations have the same name and job version.",
    why: "The scheduler gave one index out twice, as some releases do when a count changes during a deployment. \
          Anything that shards or takes a lock by NOMAD_ALLOC_INDEX now does so twice, and another index may be \
          vacant.",
    advice: "Stop the newer one. Its replacement takes a free index.",
    quiet: "System jobs, canaries, and an original on a disconnected node beside its replacement.",
    grace: seconds(60),
    needs: &[Source::Nodes, Source::Jobs, Source::Allocations],
    check: Check::Job(check),
    suggestions: &[Remedy::Reschedule],
    ..Rule::DEFAULTS
};

fn check(cx: &Context, job: &Key, verdict: &mut Verdict) {
    if active_job(cx, job).is_none_or(|job| job.kind.runs_on_every_node()) {
        return;
    }
    let allocations = cx.site.workload.of_job(job);
    let mut live: Vec<_> =
        allocations.filter(|each| each.is_live() && !each.canary && each.job_version.is_some()).collect();
    live.sort_unstable_by_key(|each| (&each.name, each.job_version, each.created, &each.id));
    for [older, newer] in live.array_windows().filter(|[a, b]| a.name == b.name && a.job_version == b.job_version) {
        if ready_node(cx, older).and(ready_node(cx, newer)).is_none() {
            continue;
        }
        let signal = Signal {
            subject: ObjectRef::allocation(newer),
            severity: Severity::Warning,
            summary: format!("{} runs twice: {} and {}", newer.name, older.id.short(), newer.id.short()),
            evidence: vec![format!("{} and {} run the same version", described(older), described(newer))],
            impact: "Both have the same NOMAD_ALLOC_INDEX.".into(),
            next: "Stop the newer one.".into(),
            command: allocation_command(cx.site, "alloc stop", newer),
            related: vec![ObjectRef::Allocation(older.id.clone())],
            ..Signal::default()
        };
        let second_reads = vec![(cx.site.id.clone(), Query::JobAllocations(job.clone()))];
        verdict.flag(Signal { since: Some(newer.modified.max(older.modified)), second_reads, ..signal });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;
    use crate::testing::TestCluster;

    fn twins(change: fn(&mut TestCluster)) -> usize {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 2);
        cluster.allocations[1].name = cluster.allocations[0].name.clone();
        change(&mut cluster);
        cluster.pass(3).confirmed(RULE.id).len()
    }

    #[test]
    fn twins_fire_unless_they_are_by_design() {
        assert_eq!(twins(|_| {}), 1);
        assert_eq!(twins(|cluster| cluster.allocations[1].canary = true), 0);
        assert_eq!(twins(|cluster| cluster.allocations[1].job_version = Some(1)), 0);
        assert_eq!(twins(|cluster| cluster.allocations[0].status = "unknown".into()), 0);
        assert_eq!(twins(|cluster| cluster.specs[0].job.kind = "system".into()), 0);
    }
}
