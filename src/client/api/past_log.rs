//! Reads what a Nomad agent logged before now, from its journal or its log file.

use std::collections::VecDeque;

use tokio::time::timeout;

use super::SiteApi;
use super::agent_log::{leading, take_lines};
use super::log_frames::Tail;
use super::nomad::Region;
use crate::client::api::prelude::*;

const LOOKBACK: Duration = seconds(900);
/// A log file is sent from its start, whatever its size.
const TIME_LIMIT: Duration = seconds(5);
const MOST_LINES: usize = 20_000;
const LONGEST_LINE: usize = 1 << 20;

impl SiteApi {
    /// The journal comes first, since only that can be asked for its end.
    pub async fn past_warnings(&self, agent: &AgentRef) -> Result<AgentWarnings> {
        let export = Region::from(self).get("agent/monitor/export").needs("agent:read");
        let since = format!("{}s", LOOKBACK.as_secs());
        let sources =
            [export.clone().with("service_name", "nomad").with("logs_since", since), export.with("on_disk", true)];
        let known = || self.transport.known.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let too_long = || Failure::new(FailureKind::Interrupted, "it is too long to be read in 5 s");
        if known().with_long_logs.contains(agent) {
            return Err(too_long());
        }
        let give_up = |_| {
            known().with_long_logs.push(agent.clone());
            too_long()
        };
        for request in sources {
            match timeout(TIME_LIMIT, self.export(agent, request)).await.map_err(give_up)? {
                Ok(Some(found)) => return Ok(found),
                Err(failure) if failure.kind != FailureKind::Rejected => return Err(failure),
                _ => {}
            }
        }
        Err(Failure::new(FailureKind::NotFound, "the agent has no log_file, and no journal under the unit nomad"))
    }

    /// `None` if no line of an agent came.
    async fn export(&self, agent: &AgentRef, request: Request) -> Result<Option<AgentWarnings>> {
        let reply = match agent {
            AgentRef::NomadClient { node, .. } => self.transport.send(&request.with("node_id", node)).await?,
            // A server that passes this request on to another asks it for the live log.
            _ => self.transport.send_to(&self.at_agent(agent, request.clone()).await?.0, &request, &[]).await?,
        };
        let (mut tail, mut bytes, to) = (Tail::framed(reply), Vec::new(), self.now());
        let (mut kept, mut has_lines) = (VecDeque::new(), false);
        while let Some(more) = tail.frame().await? {
            bytes.extend(more);
            let lines = take_lines(&mut bytes);
            has_lines |= !lines.is_empty();
            let matters = |line: &AgentLine| line.level > Level::Info || line.is_election_win();
            kept.extend(lines.into_iter().filter(|line| line.at >= to - LOOKBACK && matters(line)));
            kept.drain(..kept.len().saturating_sub(MOST_LINES));
            bytes.truncate(LONGEST_LINE);
        }
        let (mut lines, mut patterns) = (Vec::from(kept), LogPatterns::default());
        self.mask_lines(&mut lines).await;
        for line in &lines {
            patterns.add(line);
        }
        let wins = lines.iter().filter(|line| line.is_election_win()).map(|line| line.at).collect();
        Ok(has_lines.then(|| AgentWarnings { patterns: leading(&patterns), from: to - LOOKBACK, to, wins }))
    }
}
