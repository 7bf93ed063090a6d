//! `node-id-duplicate`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("node-id-duplicate"),
    meaning: "One node id alternates between names or addresses.",
    why: "A machine was cloned with its client's data directory, so two clients claim one id. Both run the node's \
              allocations, and the servers know of one.",
    advice: "Stop the client on the clone, empty its data directory and start it again. Keep that directory out of \
             images.",
    quiet: "A rename or a new address that stays. Only changes while the console runs are seen.",
    grace: Duration::ZERO,
    needs: &[Source::Nodes],
    check: Check::Site(check),
    investigates: Investigates::Agents,
    breaks: &[Edge::FitsOn],
    ..Rule::DEFAULTS
};

const WINDOW: Duration = seconds(3600);

fn names(id: &Text) -> SubjectNames {
    SubjectNames { node: Some(id.clone()), ..SubjectNames::default() }
}

fn check(cx: &Context, verdict: &mut Verdict) {
    for (id, changes) in cx.site.renamings.iter() {
        let recent: Vec<_> = changes.iter().filter(|(at, ..)| cx.now.since(*at) < WINDOW).collect();
        let came_back = recent
            .iter()
            .enumerate()
            .any(|(position, (_, _, after))| recent[..position].iter().any(|(_, before, _)| before == after));
        if !came_back || cx.site.workload.nodes.get(id).is_none() {
            continue;
        }
        let identities: BTreeSet<&Text> = recent.iter().flat_map(|(_, before, after)| [before, after]).collect();
        let signal = Signal {
            subject: ObjectRef::Node(id.clone()),
            // Without the node's name, which keeps changing and would change the finding's id.
            names: names(id),
            severity: Severity::Warning,
            summary: format!("the node id {} is claimed by {}", id.short(), listed(identities, 3)),
            evidence: recent.iter().map(|(at, before, after)| format!("{}Z {before} → {after}", at.clock())).collect(),
            impact: "Its allocations may run twice, and their addresses may be the other machine's.".into(),
            next: "Stop the clone's client, empty its data directory and start it again.".into(),
            command: cx.command("node status -verbose", Some(id)),
            ..Signal::default()
        };
        verdict.flag(Signal { since: recent.first().map(|(at, ..)| *at), ..signal });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Provider;
    use crate::testing::TestCluster;

    #[test]
    fn renames_are_quiet_until_an_old_name_returns() {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        for name in ["second", "third", "second"] {
            assert!(cluster.pass(5).open(RULE.id).is_empty());
            cluster.nodes[0].name = name.into();
        }
        assert!(cluster.pass(1).only(RULE.id).signal.summary.contains("second at 10.0.1.0, third at 10.0.1.0"));
    }
}
