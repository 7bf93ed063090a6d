//! When a file of an allocation was last written.

use crate::client::resources::prelude::*;

pub struct FileTime;

impl Resource for FileTime {
    type Reply = Option<Time>;
    const URGENT_PRIORITY: Priority = Priority::Evidence;

    async fn fetch(region: &Region, (allocation, path): &(Text, Text)) -> Result<Self::Reply> {
        region.file_time(allocation, path).await
    }

    fn shift(written: &mut Self::Reply, by: Skew) {
        shift_all(written, by);
    }

    fn to_json(key: &(Text, Text), reply: Option<&Self::Reply>) -> Option<Value> {
        serde_json::to_value((key, reply.copied().flatten())).ok()
    }

    fn from_json(stored: Value) -> Option<((Text, Text), Option<Self::Reply>)> {
        serde_json::from_value(stored).ok().map(|(key, written)| (key, Some(written)))
    }
}
