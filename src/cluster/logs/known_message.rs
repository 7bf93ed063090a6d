//! Warnings and errors of Nomad's and Consul's agents that have one usual meaning. All others are only quoted.

use std::sync::LazyLock;

use regex::RegexSet;

pub struct KnownMessage {
    pattern: &'static str,
    /// A clause that can follow the agent's name and a colon.
    pub meaning: &'static str,
    pub cure: &'static str,
    /// It is about a token or a route that any task there would need too.
    pub holds_for_any_task: bool,
    /// It only says that the other side is not there.
    pub is_symptom: bool,
}

impl KnownMessage {
    const fn symptom(self) -> Self {
        Self { is_symptom: true, ..self }
    }

    const fn for_any_task(self) -> Self {
        Self { holds_for_any_task: true, ..self }
    }
}

const fn known(pattern: &'static str, meaning: &'static str, cure: &'static str) -> KnownMessage {
    KnownMessage { pattern, meaning, cure, holds_for_any_task: false, is_symptom: false }
}

/// Causes come before the symptoms that they bring with them.
#[rustfmt::skip]
static KNOWN: [KnownMessage; 27] = [
    known("no space left on device|disk quota exceeded", "its disk is full",
        "Free space under its data directory. Do not delete the Raft log."),
    known("input/output error|read-only file system", "its disk fails or is read-only",
        "Check the disk under its data directory."),
    known("too many open files", "it has run out of file descriptors",
        "Raise its limit on open files, and find out what holds so many."),
    known("x509: certificate has expired|tls: expired certificate", "a TLS certificate has expired or is not yet valid",
        "Renew the certificate and reload the agent. Check the clocks too."),
    known("x509: |tls: (bad|unknown) certificate|tls: certificate required|tls: client didn't provide", "a TLS certificate is rejected",
        "Check that both sides trust the same CA, and that the certificate names the right role and region."),
    known("non-TLS connection attempted|first record does not look like a TLS|TLS connection attempted, server not configured", "one side uses TLS and the other does not",
        "Give all agents the same TLS settings."),
    known("no installed keys could decrypt|encryption is (not )?configured", "the gossip keys differ",
        "Give the agent the same gossip key as the others. An old key stays in the keyring file of its data directory."),
    known("keyring.*failed to fetch key|no such key .* in keyring", "the keyring lacks a root key that the state names",
        "Copy the keystore directory from a server or a backup that has it, or let the servers reach their KMS. Until then no workload identity is signed and no variable is read."),
    known("node secret ID does not match", "the client's secret differs from the one that the servers hold for its node id",
        "Restore its data directory, or purge the node so that it can register anew."),
    known("Node name .* is reserved by node|conflicting node ID|conflicts with another node|Conflicting address for", "its node name or id clashes with one that the cluster already has",
        "Give each agent a name and a node id of its own, or make the old one leave."),
    known("in bootstrap mode\\. only one|both in bootstrap mode|nodes are in bootstrap mode|conflicting expect value", "the servers' bootstrap settings conflict",
        "Give all servers the same bootstrap_expect, and none the bootstrap flag."),
    known("part of wrong datacenter|in wrong datacenter|No path to (region|datacenter)", "it names a region or datacenter that the others do not know",
        "Check the region or datacenter in its configuration, and the link between the sites.").for_any_task(),
    known("(authoritative region|replicat).*(denied|not found|expired)", "the replication token is rejected",
        "Create a new replication token in the authoritative site, and give it to this site's servers."),
    known("vault.*(permission denied|invalid token|bad token)", "Vault rejects the token, or it lacks a right",
        "Check the Vault role or token, and that its policies cover the path in the message.").for_any_task(),
    known("blocked by ACLs|ACL not found|ACL token not found|403.*(Permission denied|ACL)", "its ACL token is unknown or lacks a right",
        "Give it a token that may write its node and its services, and read what the templates read.").for_any_task(),
    known("(register|heartbeat).*Permission denied", "the servers reject the client's identity",
        "Check whether the servers' state was replaced, or the client's identity or introduction token has expired."),
    known("too many concurrent connections|:850[01].*(EOF|reset by peer)", "the Consul agent drops connections, as it does past its limit",
        "Raise limits.http_max_conns_per_client on that Consul agent, and reload it."),
    known("(too many|maximum) RPC connections|rpc_max_conns_per_client|rate limit exceeded", "a limit on connections or requests is reached",
        "Raise that limit, or find the client that uses it up."),
    known(":850[01].*connection refused", "its Consul agent refuses connections",
        "Start the Consul agent there, or correct the address in Nomad's consul block."),
    known("Vault is sealed", "Vault is sealed", "Unseal Vault.").for_any_task(),
    known("Cannot connect to the Docker daemon", "the Docker daemon is not running", "Start Docker on that node."),
    known("plan for node rejected", "the leader rejects every plan for a node",
        "Make that node ineligible, and look for a port or a core that it has given out twice."),
    known("dial .*(no such host|server misbehaving)|Failed to resolve", "a name does not resolve",
        "Check the name, and the DNS settings of that machine."),
    known("dial .*(i/o timeout|no route to host|network is unreachable)", "connections get no answer, as when a firewall drops them",
        "Check the route and the firewall for the address and port in the message."),
    known("dial .*connection refused", "connections are refused",
        "Check that the agent at the address in the message runs, and that no firewall rejects the port.").symptom(),
    known("but (other|UDP) probes failed", "gossip gets through over TCP, but not over UDP",
        "Open the gossip port for UDP in both directions."),
    known("No known Consul servers|no servers", "it knows no server",
        "Check its retry_join or servers setting, and that the servers are up."),
];

static PATTERNS: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSet::new(KNOWN.iter().map(|each| format!("(?i){}", each.pattern))).unwrap_or_default());

/// With its rank. The lowest is the most likely to be the cause of the others.
pub fn explain(message: &str) -> Option<(usize, &'static KnownMessage)> {
    let rank = PATTERNS.matches(message).into_iter().next()?;
    Some((rank, KNOWN.get(rank)?))
}

#[cfg(test)]
mod tests {
    use super::explain;

    #[test]
    fn the_cause_within_a_message_counts_before_its_symptom() {
        let meaning = |message| explain(message).map(|(_, known)| known.meaning);
        assert_eq!(meaning("failed to append: write raft.db: no space left on device"), Some("its disk is full"));
        assert_eq!(
            meaning("dial tcp 127.0.0.1:8500: connect: connection refused"),
            Some("its Consul agent refuses connections")
        );
        assert_eq!(meaning("dial tcp 10.0.0.1:4647: connect: connection refused"), Some("connections are refused"));
        assert_eq!(meaning("something that nobody has seen"), None);
    }
}
