//! What the token may change. Nomad has no way to ask, so its policies are read; Consul has one.

use crate::client::api::prelude::*;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Token {
    #[serde(rename = "AccessorID")]
    accessor_id: Text,
    r#type: Text,
    policies: List<Text>,
    roles: List<Link>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Link {
    #[serde(rename = "ID")]
    id: Text,
    name: Text,
    policies: List<Link>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WirePolicy {
    #[serde(rename = "RulesJSON")]
    rules: Option<Policy>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Policy {
    namespaces: List<Grant>,
    node: OrEmpty<Grant>,
    operator: OrEmpty<Grant>,
    agent: OrEmpty<Grant>,
}

/// Nomad has already expanded a namespace's `policy` into its capabilities.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Grant {
    name: Text,
    policy: Text,
    capabilities: List<Text>,
}

/// Pairs of a scope (`node`, `operator`, `agent`, or `namespace:` and a pattern) and a capability or policy word.
pub type Grants = Vec<(String, Text)>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Decision {
    allow: bool,
}

pub fn are_acls_off(failure: &Failure) -> bool {
    failure.message.contains("ACL support disabled")
}

impl Transport {
    /// By its servers' gossip. Consul logs an error for each question that needs them.
    pub fn is_consul_without_acls(&self, datacenter: &str) -> bool {
        let known = self.known.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let mut servers =
            known.members.iter().filter(|member| member.site == datacenter && member.is_alive()).peekable();
        servers.peek().is_some() && servers.all(|member| member.has_acls == Some(false))
    }

    /// `None` if everything is allowed.
    pub async fn nomad_grants(&self, region: &str) -> Result<Option<Grants>> {
        let get = |path: &str, name: &str| self.in_site(Request::get(path).join(name).stale(), region);
        let token: Token = match self.send(&get("acl/token", "self")).await {
            Err(failure) if are_acls_off(&failure) => return Ok(None),
            // A workload identity is no ACL token, and Nomad says of it what it says of one that has expired.
            Err(failure) if failure.message.contains("does not know the token") => {
                let Ok(reply) = self.send(&get("acl/policy", "self")).await else {
                    let why = "it is no ACL token that Nomad knows; the rights of a workload identity show from Nomad 1.10.2 on";
                    return Err(Failure::new(FailureKind::Denied, why));
                };
                let policies = reply.json::<List<Link>>().await?.0.into_iter().map(|policy| policy.name);
                Token { policies: OrEmpty(policies.collect()), ..Token::default() }
            }
            reply => reply?.json().await?,
        };
        if token.r#type == "management" || token.accessor_id == "acls-disabled" {
            return Ok(None);
        }
        let mut names = token.policies.0;
        for role in token.roles.0 {
            let role: Link = self.send(&get("acl/role", &role.id)).await?.json().await?;
            names.extend(role.policies.0.into_iter().map(|policy| policy.name));
        }
        let mut grants = Grants::new();
        for name in names {
            let policy: WirePolicy = self.send(&get("acl/policy", &name)).await?.json().await?;
            let policy =
                policy.rules.ok_or_else(|| Failure::new(FailureKind::Garbled, "a policy came without its rules"))?;
            let namespaces = policy.namespaces.0.into_iter().map(|grant| (format!("namespace:{}", grant.name), grant));
            for (scope, grant) in namespaces.chain([
                ("node".into(), policy.node.0),
                ("operator".into(), policy.operator.0),
                ("agent".into(), policy.agent.0),
            ]) {
                grants.extend(grant.capabilities.0.into_iter().chain([grant.policy]).map(|word| (scope.clone(), word)));
            }
        }
        Ok(Some(grants))
    }

    /// This POST only asks.
    pub async fn consul_allows_writing(&self, datacenter: &str, resource: &str, name: &str) -> Result<bool> {
        let body = json!([{"Resource": resource, "Segment": name, "Access": "write"}]);
        let request = Request::get("internal/acl/authorize").posting(&body);
        let decisions: List<Decision> = match self.send(&self.in_site(request, datacenter)).await {
            Err(failure) if are_acls_off(&failure) => return Ok(true),
            reply => reply?.json().await?,
        };
        Ok(decisions.0.iter().all(|decision| decision.allow))
    }
}
