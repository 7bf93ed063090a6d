//! The line at the end of a task's log that says why it failed. The reply is `None` if the log holds no text.

use serde_json::Value;

use super::resource::Resource;
use crate::api::Result;
use crate::api::nomad::Region;
use crate::model::{LogQuote, Priority, Text, error_line, mask_uuids, quote};

pub struct LogEnd;

async fn read(region: &Region, (allocation, task): &(Text, Text), stream: &str) -> Result<Option<LogQuote>> {
    let found = error_line(&region.log_end(allocation, task, stream).await?);
    Ok(found.map(|(line, is_error)| LogQuote { stream: stream.into(), line: quote(&line), is_error }))
}

impl Resource for LogEnd {
    type Reply = Option<LogQuote>;
    const URGENT_PRIORITY: Priority = Priority::Evidence;
    const HOLDS_QUOTES: bool = true;

    async fn fetch(region: &Region, key: &(Text, Text)) -> Result<Self::Reply> {
        let stderr = read(region, key, "stderr").await?;
        if stderr.as_ref().is_some_and(|quote| quote.is_error) {
            return Ok(stderr);
        }
        let stdout = read(region, key, "stdout").await?;
        Ok(if stdout.as_ref().is_some_and(|quote| quote.is_error) { stdout } else { stderr.or(stdout) })
    }

    fn to_json(key: &(Text, Text), reply: Option<&Self::Reply>) -> Option<Value> {
        let masked = |quote: &LogQuote| LogQuote { line: mask_uuids(&quote.line, |_| false), ..quote.clone() };
        serde_json::to_value((key, reply.and_then(Option::as_ref).map(masked))).ok()
    }

    fn from_json(stored: Value) -> Option<((Text, Text), Option<Self::Reply>)> {
        serde_json::from_value(stored).ok().map(|(key, quote)| (key, Some(quote)))
    }
}
