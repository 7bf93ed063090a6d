//! The endpoints in a file that a template has rendered. The text itself may hold secrets, and is not kept.

use crate::client::resources::prelude::*;

pub struct RenderedFile;

impl Resource for RenderedFile {
    type Reply = Endpoints;

    const URGENT_PRIORITY: Priority = Priority::Files;

    async fn fetch(region: &Region, (allocation, path): &(Text, Text)) -> Result<Endpoints> {
        Ok(endpoints_in(&region.file(allocation, path).await?))
    }

    fn affects(_: &Site, (allocation, _): &(Text, Text), effects: &mut Effects) {
        effects.registrants.push(allocation.clone());
    }

    fn allocation((allocation, _): &(Text, Text)) -> Option<Text> {
        Some(allocation.clone())
    }
}
