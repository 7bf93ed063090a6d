//! A site's ACL policies and tokens, as far as is needed to notice a change. Neither rules nor secrets are decoded.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::client::api::acl::are_acls_off;
use crate::client::api::transport::request::Request;
use crate::client::api::wire::{OrEmpty, Stamp};
use crate::client::resources::prelude::*;
use crate::client::resources::resource::keep;

/// Past this many, a list of tokens is no longer polled.
const MOST_LISTED: usize = 500;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireObject {
    #[serde(rename = "AccessorID")]
    accessor_id: Text,
    name: Text,
    description: Text,
    modify_index: u64,
    create_time: Stamp,
    expiration_time: Stamp,
    auth_method: Text,
    #[serde(rename = "JobACL")]
    job_acl: OrEmpty<JobAcl>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JobAcl {
    #[serde(rename = "Namespace")]
    namespace: Text,
    #[serde(rename = "JobID")]
    job: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AclObject {
    /// A token's name or description is followed by the start of its accessor id.
    pub name: Text,
    /// Of its last write.
    pub index: u64,
    /// Only a token has one.
    pub created: Option<Time>,
    /// The namespace and the job that a policy is attached to. Without a job, it is for all in the namespace.
    pub attached: Option<(Text, Text)>,
}

impl AclObject {
    pub fn is_attached_to(&self, job: &Key) -> bool {
        self.attached
            .as_ref()
            .is_some_and(|(namespace, name)| *namespace == job.namespace && (name.is_empty() || *name == job.name))
    }

    fn change(&self, kind: ChangeKind, at: Time, what: String) -> ChangeRecord {
        let job = self.attached.iter().find(|(_, job)| !job.is_empty());
        let object = job.map(|(namespace, job)| ObjectRef::Job(Key::new(namespace, job)));
        ChangeRecord { object, ..ChangeRecord::new(at, kind, Key::new("", &self.name), what) }
    }
}

async fn list(site: &SiteApi, path: &'static str) -> Result<Vec<AclObject>> {
    let (transport, off) = (&site.transport, || Failure::new(FailureKind::NotFound, "ACLs are off"));
    let request = Request::get(path).stale().needs("the right to read ACLs");
    let request = match transport.connection.provider {
        Provider::Nomad if path == TOKENS => {
            Region::from(site).get_all(path).with("reverse", true).with("per_page", MOST_LISTED)
        }
        Provider::Consul if transport.is_consul_without_acls(&site.name) => return Err(off()),
        _ => transport.in_site(request, &site.name),
    };
    let reply =
        transport.send(&request).await.map_err(|failure| if are_acls_off(&failure) { off() } else { failure })?;
    let all = reply.list(|wire: WireObject| wire).await?.rows;
    if all.len() >= MOST_LISTED && path == TOKENS {
        return Err(Failure::new(FailureKind::NotFound, format!("there are more than {MOST_LISTED} tokens")));
    }
    let object = |wire: WireObject| {
        let (JobAcl { namespace, job }, name) = (wire.job_acl.0, wire.name.non_empty().unwrap_or(wire.description));
        AclObject {
            name: wire
                .accessor_id
                .non_empty()
                .map_or(name.clone(), |id| format!("{name} ({})", id.short()).trim().into()),
            index: wire.modify_index,
            created: wire.create_time.0,
            attached: namespace.non_empty().map(|namespace| (namespace, job)),
        }
    };
    // Logins and workloads make tokens that come and go all day.
    Ok(all
        .into_iter()
        .filter(|wire| wire.auth_method.is_empty() && wire.expiration_time.0.is_none())
        .map(object)
        .collect())
}

/// Neither product keeps the time of a write, so only a token's creation is known from before the first read.
fn changes(
    kind: ChangeKind,
    known: Option<(Time, &Vec<AclObject>)>,
    listed: &[AclObject],
    at: Time,
) -> Vec<ChangeRecord> {
    let Some((read, known)) = known else {
        return listed.iter().filter_map(|own| Some(own.change(kind, own.created?, "created".into()))).collect();
    };
    let mut before: BTreeMap<&Text, &AclObject> = known.iter().map(|own| (&own.name, own)).collect();
    let lately =
        |own: &AclObject, what| own.change(kind, at, format!("{what} within the last {}", brief(at.since(read))));
    let mut all: Vec<ChangeRecord> = listed
        .iter()
        .filter_map(|own| match before.remove(&own.name) {
            None => {
                Some(own.created.map_or_else(|| lately(own, "created"), |at| own.change(kind, at, "created".into())))
            }
            Some(old) => (old.index != own.index).then(|| lately(own, "written")),
        })
        .collect();
    all.extend(before.into_values().map(|old| lately(old, "deleted")));
    all
}

const TOKENS: &str = "acl/tokens";

pub struct AclPolicies;

impl Resource for AclPolicies {
    type Reply = Vec<AclObject>;
    const URGENT_PRIORITY: Priority = Priority::Evidence;
    const CODEC: Option<Codec<Self>> = Codec::JSON;

    async fn fetch(site: &SiteApi, (): &()) -> Result<Self::Reply> {
        list(site, "acl/policies").await
    }

    fn apply(site: &mut Site, (): (), policies: Self::Reply, at: Time, effects: &mut Effects) {
        effects.changes.extend(changes(ChangeKind::Policy, Self::latest(site, ()), &policies, at));
        keep::<Self>(site, (), policies, at);
    }
}

pub struct AclTokens;

impl Resource for AclTokens {
    type Reply = Vec<AclObject>;
    const CODEC: Option<Codec<Self>> = Codec::JSON;

    async fn fetch(site: &SiteApi, (): &()) -> Result<Self::Reply> {
        list(site, TOKENS).await
    }

    fn shift(tokens: &mut Self::Reply, by: Skew) {
        shift_all(tokens.iter_mut().flat_map(|each| &mut each.created), by);
    }

    fn apply(site: &mut Site, (): (), tokens: Self::Reply, at: Time, effects: &mut Effects) {
        effects.changes.extend(changes(ChangeKind::Token, Self::latest(site, ()), &tokens, at));
        keep::<Self>(site, (), tokens, at);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_a_new_one_and_a_deletion_are_changes_and_the_first_read_is_none() {
        let policy = |name: &str, index| AclObject { name: name.into(), index, ..AclObject::default() };
        let (before, start) = (vec![policy("kept", 1), policy("edited", 2), policy("gone", 3)], Time::default());
        assert!(changes(ChangeKind::Policy, None, &before, start).is_empty());
        let after = [policy("kept", 1), policy("edited", 9), policy("new", 10)];
        let found = changes(ChangeKind::Policy, Some((start, &before)), &after, start + seconds(30));
        let expected = ["edited was written", "new was created", "gone was deleted"];
        assert_eq!(
            found.iter().map(ChangeRecord::summary).collect::<Vec<_>>(),
            expected.map(|what| format!("the ACL policy {what} within the last 30s"))
        );
    }
}
