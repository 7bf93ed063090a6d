//! Polls for the changes that no event announces, so that they reach the timeline.

use crate::client::resources::Resource;
use crate::client::resources::acl_objects::AclPolicies;
use crate::diagnosis::context::Context;
use crate::engine::prelude::*;

const EVERY: Duration = seconds(30);
const MOST_KEYS: usize = 8;

pub fn wanted(cx: &Context) -> Vec<(Priority, Query)> {
    let queries: Vec<Query> = if cx.is_consul() {
        let keys = cx.cluster.regions_using(cx.site).flat_map(|region| &region.workload.template_keys).take(MOST_KEYS);
        let has_mesh = cx.site.registry.services().any(|service| service.name.ends_with(SIDECAR));
        keys.cloned().map(Query::KeyIndex).chain(has_mesh.then_some(Query::Intentions)).collect()
    } else {
        vec![Query::Variables(Text::default())]
    };
    // What is denied, or what this release lacks, is asked for again only once that has been forgotten.
    let is_due = |read: &Read| {
        cx.now.since(read.at) >= EVERY
            && read
                .failure
                .as_ref()
                .is_none_or(|failure| !matches!(failure.kind, FailureKind::Denied | FailureKind::NotFound))
    };
    // Without the right to list policies there is none to list tokens.
    let tokens = AclPolicies::latest(cx.site, ()).map(|_| Query::AclTokens);
    let due = queries
        .into_iter()
        .chain([Query::AclPolicies])
        .chain(tokens)
        .filter(|query| cx.site.reads.get(query).is_none_or(is_due));
    due.map(|query| (Priority::Background, query)).collect()
}
