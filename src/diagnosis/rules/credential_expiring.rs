//! `credential-expiring`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("credential-expiring"),
    meaning: "The console's token, or a certificate of the connection, expires soon.",
    why: "When the console's token or certificate expires, it can no longer read the cluster. When an agent's or the \
          CA's does, clients and servers can no longer talk to each other either.",
    advice: "Renew it. A token file is read again by itself; for new certificate files, restart the console.",
    quiet: "Short-lived credentials that are being renewed: a certificate counts in the last tenth of its life and a \
            token in the last quarter, and neither before its last 14 days. Only the entry point's certificate is \
            seen.",
    grace: Duration::ZERO,
    providers: BOTH,
    needs: &[],
    check: Check::Site(check),
    ..Rule::DEFAULTS
};

const LONGEST_NOTICE: Duration = seconds(14 * 86_400);

fn notice(credential: &Credential) -> Duration {
    (credential.ends.since(credential.began) / if credential.is_token { 4 } else { 10 }).min(LONGEST_NOTICE)
}

fn check(cx: &Context, verdict: &mut Verdict) {
    let provider = cx.site.id.provider;
    // One connection serves all sites, so only the first has the finding.
    let is_first = cx.cluster.sites_of(provider).next().is_some_and(|first| first.id == cx.site.id);
    let Some(entry) = cx.cluster.entry_points.get(&provider).filter(|_| is_first) else { return };
    let cluster_time = cx.now + entry.skew;
    let ending: Vec<&Credential> =
        entry.credentials.iter().filter(|each| each.ends.since(cluster_time) <= notice(each)).collect();
    let Some(soonest) = ending.iter().min_by_key(|each| each.ends) else { return };
    let left = soonest.ends.since(cluster_time);
    let when = if left.is_zero() { "has expired".into() } else { format!("expires in {}", brief(left)) };
    let signal = Signal {
        severity: if !soonest.is_token && left < notice(soonest) / 14 { Severity::Critical } else { Severity::Warning },
        summary: format!("{} {when}", soonest.name),
        evidence: ending
            .iter()
            .map(|each| format!("{} is valid from {} to {}", each.name, each.began, each.ends))
            .collect(),
        impact: format!("After that, nothing that relies on it can reach {provider}."),
        next: "Renew it.".into(),
        command: match (soonest.is_token, provider) {
            (true, Provider::Nomad) => "nomad acl token self".into(),
            (true, Provider::Consul) => "consul acl token read -self".into(),
            (false, _) => format!("{} tls cert create -help", provider.program()),
        },
        ..Signal::default()
    };
    verdict.flag(Signal { since: Some(soonest.ends - notice(soonest) + entry.skew.reversed()), ..signal });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{START, TestCluster};

    fn ending(lived: u64, left: u64) -> Vec<String> {
        let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
        let hours = |count| seconds(count * 3600);
        cluster.credentials = vec![Credential {
            name: "it".into(),
            is_token: false,
            began: START - hours(lived),
            ends: START + hours(left),
        }];
        cluster.pass(1).confirmed(RULE.id).into_iter().map(|each| each.signal.summary).collect()
    }

    #[test]
    fn the_notice_fits_the_lifetime() {
        assert_eq!(ending(8000, 100), ["it expires in 4d"]);
        assert_eq!(ending(70, 2), ["it expires in 1h59m"]);
        assert!(ending(8000, 700).is_empty() && ending(48, 24).is_empty());
    }
}
