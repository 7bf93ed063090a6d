//! `service-down`

use crate::diagnosis::rules::prelude::*;
use crate::diagnosis::services::registrations::subject;

pub static RULE: Rule = Rule {
    id: RuleId::new("service-down"),
    meaning: "Every instance of a Consul service that Nomad does not run fails a check.",
    why: "Consul leaves failing instances out of its answers, so nothing can find the service.",
    advice: "Read the output of the failing checks, and look at what the instances share.",
    quiet: "Services whose instances are all in maintenance mode, and those of Nomad jobs, which `group-unhealthy` \
            covers. A new instance starts out critical, so a service that was not seen passing gets 45 s.",
    grace: seconds(10),
    providers: &[Provider::Consul],
    needs: &[Source::Services],
    check: Check::Service(check),
    investigates: Investigates::Tasks,
    breaks: &[Edge::Needs],
    ..Rule::DEFAULTS
};

/// A new instance starts out critical.
const FIRST_CHECKS: Duration = seconds(35);

fn check(cx: &Context, service: &Key, verdict: &mut Verdict) {
    let Some(pool) = cx.site.registry.pool(service) else { return };
    let in_use: Vec<&Arc<Registration>> =
        pool.instances.iter().filter(|entry| entry.health != Health::Maintenance).collect();
    let Some(first) = in_use.first() else { return };
    if in_use.iter().any(|entry| entry.health != Health::Critical || entry.allocation.is_some()) {
        return;
    }
    if in_use.iter().all(|entry| parent_of(cx, entry).is_some_and(|parent| parent.health == Health::Critical)) {
        return verdict.ask_again_at(cx.now + RULE.grace);
    }
    let was_passing = pool.changes.iter().any(|(_, entry)| entry.health <= Health::Warning);
    let line = |entry: &&Arc<Registration>| {
        let checks =
            if entry.failing.is_empty() { "the check of its node's agent".into() } else { listed(&entry.failing, 3) };
        format!("{} on {} fails {checks}", entry.id, entry.node)
    };
    let signal = Signal {
        subject: ObjectRef::Service(service.clone()),
        severity: Severity::Critical,
        summary: format!("{} is down, with 0 of {} healthy", service.name, in_use.len()),
        evidence: in_use.iter().take(5).map(line).collect(),
        impact: format!("Nothing can find {}.", service.name),
        next: "Read the output of its checks.".into(),
        command: format!("{} -service={}", cx.command("watch -type=checks", None), quoted(&service.name)),
        related: vec![ObjectRef::Service(service.clone())],
        ..Signal::default()
    };
    verdict.flag(Signal {
        extra_grace: if was_passing { Duration::ZERO } else { FIRST_CHECKS },
        links: vec![cx.link(Edge::Registers, subject(cx, first))],

        ..signal
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestCluster;

    fn with_database(healths: [Health; 2]) -> TestCluster {
        let mut cluster = TestCluster::with_job(Provider::Consul, 1);
        cluster.foreign("db-1", "db", 5432);
        cluster.foreign("db-2", "db", 5433);
        set(&mut cluster, healths);
        cluster
    }

    fn set(cluster: &mut TestCluster, healths: [Health; 2]) {
        for (entry, health) in cluster.catalog.registrations[1..].iter_mut().zip(healths) {
            entry.health = health;
        }
    }

    #[test]
    fn a_service_that_stops_passing_is_critical_after_ten_seconds() {
        let mut cluster = with_database([Health::Passing; 2]);
        set(cluster.pass(3), [Health::Critical, Health::Maintenance]);
        let finding = cluster.pass(12).only(RULE.id);
        assert_eq!(
            (finding.signal.severity, &*finding.signal.summary),
            (Severity::Critical, "db is down, with 0 of 1 healthy")
        );
    }

    #[test]
    fn a_new_service_gets_time_to_pass() {
        let mut cluster = with_database([Health::Critical; 2]);
        assert!(cluster.pass(30).confirmed(RULE.id).is_empty());
        cluster.pass(20).only(RULE.id);
    }

    #[test]
    fn one_passing_instance_or_maintenance_raises_nothing() {
        for healths in [[Health::Critical, Health::Warning], [Health::Maintenance; 2]] {
            assert!(with_database(healths).pass(60).open(RULE.id).is_empty());
        }
    }
}
