//! One node, with the events and attributes that the list leaves out. A listing with no rows means that it is gone.

use crate::client::resources::prelude::*;

pub struct NodeWithDetail;

impl Resource for NodeWithDetail {
    type Reply = Listing<Node>;

    async fn fetch(region: &Region, id: &Text) -> Result<Self::Reply> {
        region.node(id).await
    }

    fn shift(listing: &mut Self::Reply, by: Skew) {
        shift_all(&mut listing.rows, by);
    }

    fn apply(site: &mut Site, id: Text, listing: Self::Reply, _: Time, effects: &mut Effects) {
        let edits = site.workload.nodes.merge(listing, [id]);
        site.workload.nodes_edited(edits, effects);
    }
}
