//! When a file of an allocation was last written.

use crate::client::resources::prelude::*;

pub struct FileTime;

impl Resource for FileTime {
    type Reply = Option<Time>;
    const URGENT_PRIORITY: Priority = Priority::Evidence;
    const CODEC: Option<Codec<Self>> = Codec::JSON;

    async fn fetch(region: &Region, (allocation, path): &(Text, Text)) -> Result<Self::Reply> {
        region.file_time(allocation, path).await
    }

    fn shift(written: &mut Self::Reply, by: Skew) {
        shift_all(written, by);
    }
}
