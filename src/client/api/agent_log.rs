//! Follows or samples the log of an agent of either product.

use tokio::time::timeout_at;

use super::SiteApi;
use super::log_frames::Tail;
use super::nomad::Region;
use crate::client::api::prelude::*;

const LARGEST_SAMPLE: usize = 256 << 10;
const PATTERNS_KEPT: usize = 60;

impl SiteApi {
    /// An agent's log has no history: it begins with the next line.
    pub async fn monitor(&self, agent: &AgentRef, level: &str) -> Result<Tail> {
        match self.transport.connection.provider {
            Provider::Nomad => Region::from(self).monitor(agent, level).await,
            Provider::Consul => Datacenter::from(self).monitor(agent, level).await.map(Tail::plain),
        }
    }

    /// Its warnings and errors for `length`, or until they fill `LARGEST_SAMPLE`.
    pub async fn sample_log(&self, agent: &AgentRef, length: Duration) -> Result<Vec<LogPattern>> {
        let end = Instant::now() + length;
        let silent = |_| Failure::new(FailureKind::Interrupted, "the agent does not answer");
        let mut tail = timeout_at(end, self.monitor(agent, "warn")).await.map_err(silent)??;
        let mut bytes = Vec::new();
        while bytes.len() < LARGEST_SAMPLE {
            match timeout_at(end, tail.next()).await {
                Ok(Ok(more)) => bytes.extend(more),
                Ok(Err(failure)) if bytes.is_empty() => return Err(failure),
                _ => break,
            }
        }
        // What is left of a secret in a line that was cut would not be recognised.
        let text = String::from_utf8_lossy(&bytes);
        let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let lines: Vec<AgentLine> = whole.filter_map(|line| Some(AgentLine::find(line)?.1)).collect();
        let about = |line: &AgentLine| Some(Text::new(line.message.split_once("alloc_id=")?.1.split(' ').next()?));
        let secrets = Region::from(self).secrets_of_allocations(lines.iter().filter_map(about).collect()).await;
        let mut patterns = LogPatterns::default();
        for mut line in lines {
            if about(&line).is_some() {
                line.message = secrets.masked(&line.message);
            }
            patterns.add(&line);
        }
        Ok(patterns.into_sorted().into_iter().take(PATTERNS_KEPT).collect())
    }
}
