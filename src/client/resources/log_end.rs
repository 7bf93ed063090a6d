//! The line at the end of a task's log that says why it failed. The reply is `None` if the log holds no text.

use crate::client::resources::prelude::*;

pub struct LogEnd;

/// With the stream's name. The line has yet to be masked.
async fn read(
    region: &Region,
    (allocation, task): &(Text, Text),
    stream: &'static str,
) -> Result<Option<(&'static str, String, Gravity)>> {
    let found = error_line(&region.log_end(allocation, task, stream).await?);
    Ok(found.map(|(line, gravity)| (stream, line, gravity)))
}

impl Resource for LogEnd {
    type Reply = Option<LogQuote>;
    const URGENT_PRIORITY: Priority = Priority::Evidence;
    const HOLDS_QUOTES: bool = true;
    const CODEC: Option<Codec<Self>> = Codec::JSON;

    async fn fetch(region: &Region, key: &(Text, Text)) -> Result<Self::Reply> {
        let mut found = read(region, key, "stderr").await?;
        let gravity = |found: &Option<(_, _, Gravity)>| found.as_ref().map(|(.., gravity)| *gravity);
        if gravity(&found) < Some(Gravity::Fatal) {
            let stdout = read(region, key, "stdout").await?;
            if gravity(&stdout) > gravity(&found) {
                found = stdout;
            }
        }
        let Some((stream, line, gravity)) = found else { return Ok(None) };
        let secrets = region.job_secrets(&key.0).await?;
        let (line, is_masked_by_shape) = (quote(&secrets.masked(&line)), secrets.is_incomplete);
        Ok(Some(LogQuote { stream: stream.into(), line, is_error: gravity > Gravity::None, is_masked_by_shape }))
    }
}
