//! `leader-not-answering`

use crate::diagnosis::rules::prelude::*;

pub static RULE: Rule = Rule {
    id: RuleId::new("leader-not-answering"),
    meaning: "The leader does not answer at its own address, while other servers do at theirs.",
    why: "It keeps the lead over connections that are already open, but takes no new ones: it has run out of file \
          descriptors or connections, or a firewall is in the way.",
    advice: "Check the leader's open files, its connections and its firewall. Restarting it costs one election.",
    quiet: "A leader that has just died, until the next is elected; and a site of which only one server can be asked.",
    grace: seconds(20),
    providers: BOTH,
    needs: &[Source::Leadership, Source::Servers],
    check: Check::Site(check),
    investigates: Investigates::Agents,
    ..Rule::DEFAULTS
};

fn check(cx: &Context, verdict: &mut Verdict) {
    let raft = &cx.site.raft;
    let Some(Server { name, address, view: None, .. }) = raft.leader.as_ref().map(|leader| raft.server(leader)) else {
        return;
    };
    let followers = raft.server_views.iter().filter(|view| view.leadership.leader.as_ref() == Some(&address));
    let followers: Vec<Text> = followers.map(|view| raft.server(&view.server).name).collect();
    // The one server that answers may be the only one that this console is let through to.
    if followers.len() < 2 {
        return;
    }
    verdict.flag(Signal {
        summary: format!("{name} leads, but does not answer at its own address"),
        evidence: vec![format!("{} answer at theirs, and follow {name} ({address})", listed(followers, 6))],
        impact: "Whoever calls it directly fails, and new connections from agents may too.".into(),
        next: format!("Check the open files, the connections and the firewall of {name}."),
        command: list_peers(cx),
        subject: ObjectRef::Server(address),
        severity: Severity::Warning,
        ..Signal::default()
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestCluster;

    #[test]
    fn it_takes_a_silent_leader_and_two_followers_that_answer() {
        for (mute_servers, alarms) in [(vec![0], 1), (vec![1], 0), (vec![0, 1], 0)] {
            let mut cluster = TestCluster::with_job(Provider::Nomad, 0);
            cluster.mute_servers = mute_servers;
            assert_eq!(cluster.pass(30).confirmed(RULE.id).len(), alarms);
        }
    }
}
