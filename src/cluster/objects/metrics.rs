//! The few of a server's metrics that an operator watches.

use serde::{Deserialize, Serialize};

use crate::cluster::Text;

/// Of one interval, which is ten seconds. Recordings store it as it is, so no field may be renamed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerMetrics {
    /// As the agent names it.
    pub interval: Text,
    /// Means, in milliseconds. An interval without a write has none, and only a leader commits.
    pub commit_time: Option<u64>,
    pub log_write_time: Option<u64>,
    pub apply_time: Option<u64>,
    /// Only a Nomad leader has these.
    pub plan_queue: Option<u64>,
    pub ready_evaluations: Option<u64>,
    /// By node id.
    pub rejected_plans: Vec<(Text, u64)>,
    pub rpc_connections: u64,
    /// Past a limit on connections or requests.
    pub refused_requests: u64,
    pub memory_bytes: Option<u64>,
}
