//! A server's metrics, from the server itself: no agent passes that request on.

use super::SiteApi;
use super::wire::{Map, whole};
use crate::client::api::prelude::*;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireMetrics {
    timestamp: Text,
    gauges: List<Metric>,
    counters: List<Metric>,
    samples: List<Metric>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Metric {
    name: String,
    value: f64,
    sum: f64,
    mean: f64,
    labels: Map<Text>,
}

/// A name begins with a prefix that can be configured, and that of a gauge may have the host in it.
fn named<'a>(all: &'a List<Metric>, ends: &'a [&str]) -> impl Iterator<Item = &'a Metric> {
    all.0.iter().filter(|metric| ends.iter().any(|end| metric.name.ends_with(end)))
}

impl From<WireMetrics> for ServerMetrics {
    fn from(WireMetrics { timestamp, gauges, counters, samples }: WireMetrics) -> Self {
        let mean = |ends: &[&str]| named(&samples, ends).map(|sample| whole(sample.mean)).max();
        let gauge = |end| named(&gauges, &[end]).map(|gauge| whole(gauge.value)).max();
        let sum = |ends: &[&str]| whole(named(&counters, ends).map(|counter| counter.sum).sum());
        let by_node = |counter: &Metric| Some((counter.labels.0.get("node_id")?.clone(), whole(counter.sum)));
        Self {
            interval: timestamp,
            commit_time: mean(&[".raft.commitTime"]),
            log_write_time: mean(&[".raft.leader.dispatchLog", ".raft.rpc.appendEntries.storeLogs"]),
            apply_time: mean(&[".raft.fsm.apply"]),
            plan_queue: gauge(".plan.queue_depth"),
            ready_evaluations: gauge(".broker.total_ready"),
            rejected_plans: named(&counters, &[".plan.node_rejected"]).filter_map(by_node).collect(),
            rpc_connections: sum(&[".rpc.accept_conn"]),
            refused_requests: sum(&[".agent.http.exceeded", ".client.rpc.exceeded", ".rpc.rate_limit.exceeded"]),
            memory_bytes: gauge(".runtime.sys_bytes"),
        }
    }
}

impl SiteApi {
    pub async fn metrics(&self, server: &Text) -> Result<ServerMetrics> {
        let request = match self.transport.connection.provider {
            Provider::Nomad => Request::get("metrics"),
            Provider::Consul => Request::get("agent/metrics").needs("agent:read"),
        };
        let (route, _) = self.transport.server(&self.name, server).await?;
        let reply = self.transport.send_to(&route, &request.bulky().within(seconds(4)), &[]).await?;
        Ok(reply.json::<WireMetrics>().await?.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_found_under_any_prefix_and_a_missing_one_is_not_zero() {
        let wire = json!({
            "Gauges": [{"Name": "nomad.host-1.nomad.plan.queue_depth", "Value": 4, "Labels": null}],
            "Counters": [{"Name": "nomad.nomad.plan.node_rejected", "Sum": 3, "Labels": {"node_id": "n1"}}],
            "Samples": [{"Name": "consul.raft.leader.dispatchLog", "Mean": 2003.2}],
        });
        let metrics = ServerMetrics::from(serde_json::from_value::<WireMetrics>(wire).unwrap());
        assert_eq!((metrics.plan_queue, metrics.log_write_time, metrics.commit_time), (Some(4), Some(2003), None));
        assert_eq!(metrics.rejected_plans, [("n1".into(), 3)]);
    }
}
