//! `replication-stalled`

use crate::client::resources::replication::ReplicationState;
use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("replication-stalled"),
    meaning: "A region's namespaces or ACL policies differ from the authoritative region's, or a secondary datacenter \
              reports that its ACL replication fails.",
    why: "The leader copies them with its replication token. If that is deleted or expired, or the source cannot be \
          reached, it only logs an error. New tokens then fail there, and revoked ones go on working.",
    advice: "Give that site's servers a valid replication token, and check their path to the source.",
    quiet: "Regions that are their own authority, clusters with no ACLs, and the moment after a change. Only what the \
            token may see is compared.",
    grace: seconds(45),
    providers: BOTH,
    needs: &[Source::Leadership],
    check: Check::Site(check),
    investigates: Investigates::Agents,
    ..Rule::DEFAULTS
};

const AT_REST: Duration = seconds(120);
const IN_DOUBT: Duration = seconds(10);

fn state(site: &Site) -> Option<&Replication> {
    ReplicationState::latest(site, ()).map(|(_, state)| state)
}

/// The source's name, and a line for each way in which the replica is behind it.
fn differences<'a>(cx: &Context, replica: &'a Site) -> Option<(&'a Text, Vec<String>)> {
    let own = state(replica)?;
    let name = own.source.as_ref()?;
    let mut lines: Vec<String> = own.failure.iter().map(ToString::to_string).collect();
    if let Some(source) = cx.cluster.site(replica.id.provider, name).and_then(state) {
        let [here, there] =
            [own, source].map(|each| each.objects.iter().map(|(name, hash)| (name, hash)).collect::<BTreeMap<_, _>>());
        let lacking: Vec<_> = there.keys().filter(|each| !here.contains_key(*each)).collect();
        let extra: Vec<_> = here.keys().filter(|each| !there.contains_key(*each)).collect();
        let changed: Vec<_> =
            here.keys().filter(|each| there.get(*each).is_some_and(|hash| Some(hash) != here.get(*each))).collect();
        let kinds = [("it lacks", lacking), ("it still has", extra), ("it has an older", changed)];
        lines.extend(
            kinds
                .into_iter()
                .filter(|(_, names)| !names.is_empty())
                .map(|(words, names)| format!("{words} {}", listed(names, 6))),
        );
    }
    (!lines.is_empty()).then_some((name, lines))
}

fn check(cx: &Context, verdict: &mut Verdict) {
    let sites = || cx.cluster.sites_of(cx.site.id.provider);
    if sites().count() < 2 {
        return;
    }
    let pause = if sites().any(|site| differences(cx, site).is_some()) { IN_DOUBT } else { AT_REST };
    let read = cx.site.reads.get(&Query::Replication);
    verdict.query_at(read.map_or(cx.now, |read| read.at + pause), cx.now, Priority::Evidence, Query::Replication);
    if let Some(failure) = read.and_then(|read| read.failure.as_ref()) {
        return verdict.unknown(failure);
    }
    let Some((source, evidence)) = differences(cx, cx.site) else { return };
    let source_site = cx.cluster.site(cx.site.id.provider, source);
    let signal = Signal {
        severity: Severity::Warning,
        summary: format!("replication from {source} to {} has stalled: {}", cx.site.id, listed(&evidence, 1)),
        evidence,
        impact: format!(
            "Changes to ACLs in {source} do not reach {}: new tokens fail there, and revoked ones work.",
            cx.site.id
        ),
        next: format!("Check the replication token of the servers of {}, and their path to {source}.", cx.site.id),
        command: cx.command("acl policy list", None),
        ..Signal::default()
    };
    let links = source_site.map(|site| Context { site, ..*cx }.link(Edge::LedBy, ObjectRef::Site));
    verdict.flag(Signal { links: links.into_iter().collect(), ..signal });
}

#[cfg(test)]
mod tests {
    use crate::client::input::Event;
    use crate::client::resources::Reply;
    use crate::cluster::{Provider, Replication, SiteId};
    use crate::testing::{TestCluster, east};

    fn with_source(source: Option<&str>, objects: &[(&str, &str)]) -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        let state = |source: Option<&str>, objects: &[(&str, &str)]| {
            let objects = objects.iter().map(|(name, hash)| ((*name).into(), (*hash).into())).collect();
            Reply::Replication((), Ok(Replication { source: source.map(Into::into), objects, failure: None }))
        };
        let hub = state(None, &[("namespace a", "1"), ("ACL policy b", "2")]);
        cluster.tell(Event::Reply(SiteId { name: "hub".into(), ..east() }, Box::new(hub)));
        cluster.reply(state(source, objects));
        cluster
    }

    #[test]
    fn a_replica_that_differs_from_its_source_fires() {
        let found = with_source(Some("hub"), &[("ACL policy b", "1")]).pass(50).only("replication-stalled").signal;
        assert_eq!(found.evidence, ["it lacks namespace a", "it has an older ACL policy b"]);
    }

    #[test]
    fn an_equal_replica_and_an_independent_region_stay_quiet() {
        for mut cluster in
            [with_source(Some("hub"), &[("ACL policy b", "2"), ("namespace a", "1")]), with_source(None, &[])]
        {
            assert!(cluster.pass(50).open("replication-stalled").is_empty());
        }
    }
}
