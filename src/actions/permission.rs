//! Whether an action is possible at all: a writer, the token's rights, and the servers' version.

use super::intent::{Kind, Permission};
use crate::actions::prelude::*;
use crate::client::api::acl::Grants;

impl ActionRunner {
    /// Each kind of action and of look at a workload, with the reason if it is not possible in all of `namespaces`.
    pub async fn rights(
        &self,
        site: &SiteId,
        namespaces: &BTreeSet<Text>,
    ) -> Result<Vec<(&'static str, Option<Refusal>)>> {
        let transport = self.connections.transport(site)?;
        let read_only =
            (!self.writers.contains_key(&(site.cluster.clone(), site.provider))).then(|| Refusal("read-only".into()));
        if site.provider == Provider::Consul {
            let lacks = async |resource: &str| {
                let allowed = transport.consul_allows_writing(&site.name, resource, "nomadscope-access-test").await?;
                Ok::<_, Failure>((!allowed).then(|| Refusal(format!("the token lacks {resource}:write"))))
            };
            return Ok(vec![
                ("remove any registration", read_only.or(lacks("service").await?)),
                ("save a snapshot", lacks("acl").await?),
            ]);
        }
        let grants = transport.nomad_grants(&site.name).await?;
        let keys: Vec<Key> = namespaces
            .iter()
            .chain(namespaces.is_empty().then_some(&"default".into()))
            .map(|namespace| Key::new(namespace, ""))
            .collect();
        let everywhere = |capabilities| keys.iter().map(|key| Permission::Namespace(key, capabilities)).collect();
        let kinds: [(_, Vec<Permission>, _); 10] = [
            ("read logs", everywhere(&["read-logs", "read-fs"]), false),
            ("read files", everywhere(&["read-fs"]), false),
            ("save a snapshot", vec![Permission::SnapshotSave], false),
            ("restart, signal, reschedule", everywhere(&["alloc-lifecycle"]), true),
            ("open a shell", everywhere(&["alloc-exec"]), true),
            ("resync, scale, revert, stop", everywhere(&["submit-job"]), true),
            ("drain, set eligibility", vec![Permission::NodeWrite], true),
            ("dispatch", everywhere(&["dispatch-job"]), true),
            ("make a server leave", vec![Permission::AgentWrite], true),
            ("change Raft peers, restore", vec![Permission::Management], true),
        ];
        let refusal = |needs: Vec<Permission>| needs.into_iter().find_map(|need| check(grants.as_ref()?, need).err());
        Ok(kinds
            .into_iter()
            .map(|(what, needs, writes)| (what, read_only.clone().filter(|_| writes).or_else(|| refusal(needs))))
            .collect())
    }
    /// Where the token's rights cannot be read, the server has the last word.
    pub async fn allows(&self, intent: &Intent) -> Result<()> {
        let site = &intent.site;
        let has_writer = self.writers.contains_key(&(site.cluster.clone(), site.provider));
        require!(has_writer || intent.action.kind() == Kind::Save, "{} is read-only", site.cluster);
        require!(self.audit.is_some(), "there is no directory for the audit log; set XDG_STATE_HOME");
        let transport = self.connections.transport(site)?;
        if let Some([major, minor]) = intent.action.since_nomad() {
            require!(site.provider == Provider::Nomad, "this is only possible in Nomad");
            let members = transport.members().await.unwrap_or_default();
            let mut servers = members.iter().filter(|member| member.site == site.name && member.is_alive());
            let old = servers.find(|member| is_before(&member.version, [major, minor])).map(|member| &member.version);
            require!(
                old.is_none(),
                "this needs Nomad {major}.{minor}, and a server runs {}",
                old.cloned().unwrap_or_default()
            );
        }
        if site.provider == Provider::Consul {
            let (resource, name) = match intent.action.permission() {
                Permission::Namespace(service, _) => ("service", &*service.name),
                Permission::Consul(resource, name) => (resource, &**name),
                Permission::AgentWrite => ("operator", ""),
                _ => ("acl", ""),
            };
            let allowed = transport.consul_allows_writing(&site.name, resource, name).await;
            require!(allowed.unwrap_or(true), "the Consul token lacks {resource}:write");
            return Ok(());
        }
        self.require_in_nomad(site, intent.action.permission()).await
    }

    /// Also for a right that only some plans of an action need.
    pub(super) async fn require_in_nomad(&self, site: &SiteId, permission: Permission<'_>) -> Result<()> {
        match self.connections.transport(site)?.nomad_grants(&site.name).await {
            Ok(Some(grants)) => check(&grants, permission),
            _ => Ok(()),
        }
    }
}

fn is_before(version: &str, [major, minor]: [u32; 2]) -> bool {
    Release::parse(version).is_some_and(|release| release < Release([major, minor, 0]))
}

fn check(grants: &Grants, need: Permission) -> Result<()> {
    let has = |scope: &str, words: &[&str]| {
        let own = || grants.iter().filter(|(own, _)| own == scope).map(|(_, word)| &**word);
        own().any(|word| words.contains(&word)) && !own().any(|word| word == "deny")
    };
    match need {
        Permission::Namespace(key, capabilities) => {
            // Only the rule that matches most closely counts.
            let wanted = format!("namespace:{}", key.namespace);
            let matching = grants.iter().map(|(scope, _)| scope).filter(|scope| glob(scope, &wanted));
            let closest = matching.max_by_key(|scope| (**scope == wanted, scope.replace('*', "").len()));
            let allowed = closest.is_some_and(|scope| has(scope, capabilities));
            require!(allowed, "the token lacks {} in the namespace {}", capabilities.join(" or "), key.namespace);
        }
        Permission::AgentWrite => require!(has("agent", &["write"]), "the token lacks agent:write"),
        Permission::NodeWrite => require!(has("node", &["write"]), "the token lacks node:write"),
        Permission::OperatorWrite => require!(has("operator", &["write"]), "the token lacks operator:write"),
        Permission::Consul(..) | Permission::Variable => {}
        Permission::SnapshotSave => {
            require!(has("operator", &["write", "snapshot-save"]), "this needs a management token, or snapshot-save");
        }
        Permission::Management => require!(false, "this needs a management token"),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_namespace_rule_decides() {
        let rules = [
            ("*", "submit-job"),
            ("prod-*", "read-job"),
            ("prod-web", "submit-job"),
            ("vault", "submit-job"),
            ("vault", "deny"),
        ];
        let grants = rules.map(|(name, word)| (format!("namespace:{name}"), word.into())).into();
        let allowed =
            |namespace| check(&grants, Permission::Namespace(&Key::new(namespace, "job"), &["submit-job"])).is_ok();
        assert_eq!(["default", "prod-db", "prod-web", "vault"].map(allowed), [true, false, true, false]);
    }

    #[test]
    fn versions_compare_as_numbers() {
        assert_eq!(
            ["1.6.3+ent", "1.11.3", "2.0.0", "dev"].map(|version| is_before(version, [1, 7])),
            [true, false, false, false]
        );
    }
}
