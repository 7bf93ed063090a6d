//! What a resource is made of.

use std::sync::Arc;

use serde_json::Value;

use crate::client::api::Result;

use crate::cluster::{Effects, KeptReply, Priority, Query, Site, Skew, Text, Time};

/// Implemented for each resource by its line in the list.
pub trait Keyed {
    /// The one field of its query, or a tuple of them.
    type Key: Clone;
    /// `Region`, `Datacenter`, or `SiteApi` for both.
    type Api;

    fn query(key: Self::Key) -> Query;
    fn key(query: &Query) -> Option<Self::Key>;
}

/// Something that is read when the engine asks for it. Only `fetch` is required: by default the latest reply is kept
/// as it is, for `latest` to return, and a failed read drops it.
pub trait Resource: Keyed {
    type Reply: Clone + Send + Sync + 'static;

    /// The priority while a finding waits for it. A read that the servers pass on to a client can hang, so each kind of
    /// those has a priority, and thus a queue, of its own.
    const URGENT_PRIORITY: Priority = Priority::Urgent;

    /// It holds what a task or a check printed, so it has no `to_json`. A recording gets what was concluded from it.
    const HOLDS_QUOTES: bool = false;

    fn fetch(api: &Self::Api, key: &Self::Key) -> impl Future<Output = Result<Self::Reply>> + Send;

    /// Marks the jobs and services whose rules must run again, whatever the outcome. Site rules always do.
    fn affects(_site: &Site, _key: &Self::Key, _effects: &mut Effects) {}

    /// Moves the reply's timestamps from the cluster's clock to the console's.
    fn shift(_reply: &mut Self::Reply, _by: Skew) {}

    fn apply(site: &mut Site, key: Self::Key, reply: Self::Reply, at: Time, _effects: &mut Effects) {
        let kept = KeptReply { at, reply: Arc::new(reply), allocation: Self::allocation(&key) };
        site.replies.insert(Self::query(key), kept);
    }

    /// An older reply must not pass for the present one.
    fn apply_failure(site: &mut Site, key: Self::Key, _effects: &mut Effects) {
        site.replies.remove(&Self::query(key));
    }

    /// A kept reply stays for as long as this allocation runs. With none, it stays for ten minutes after its last read.
    fn allocation(_key: &Self::Key) -> Option<Text> {
        None
    }

    /// The kept reply, and when it was read.
    fn latest(site: &Site, key: Self::Key) -> Option<(Time, &Self::Reply)> {
        let kept = site.replies.get(&Self::query(key))?;
        Some((kept.at, kept.reply.downcast_ref()?))
    }

    /// The replies that would rebuild what the site holds of it, for a recording that begins in mid-session.
    fn held(site: &Site) -> Vec<(Self::Key, Self::Reply)> {
        let keys = site.replies.keys().filter_map(Self::key);
        keys.filter_map(|key| Some((key.clone(), Self::latest(site, key)?.1.clone()))).collect()
    }

    /// The stored form of a resource that `recording/v1` has no type for. The reply is `None` after a failure. Users'
    /// files then depend on it, and on the name of the resource's query.
    fn to_json(_key: &Self::Key, _reply: Option<&Self::Reply>) -> Option<Value> {
        None
    }

    fn from_json(_stored: Value) -> Option<(Self::Key, Option<Self::Reply>)> {
        None
    }
}
