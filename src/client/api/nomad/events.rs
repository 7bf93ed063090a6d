//! The event stream. An event's `Type` names the Raft write that caused it, not the change, so `Topic` leads.

use tokio::time::timeout;

use super::allocation::WireAllocation;
use super::job::WireJob;
use super::node::WireNode;
use super::scheduling::{WireDeployment, WireEvaluation};
use super::service::WireRegistration;
use crate::client::api::nomad::prelude::*;
use crate::client::api::transport::body::Lines;

/// Named one by one, since `*` needs a management token.
const TOPICS: [&str; 6] = ["Node", "Job", "Allocation", "Evaluation", "Deployment", "Service"];
/// An accepted stream speaks at once. Nomad 1.11 denies one with status 200 and silence.
const GREETING: Duration = seconds(2);

/// A heartbeat has index 0 and no changes.
pub struct Frame {
    pub index: u64,
    pub changes: Vec<Change>,
}

pub struct EventStream {
    lines: Lines,
    first: Option<Frame>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireFrame {
    index: u64,
    events: List<WireEvent>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireEvent {
    r#type: Text,
    index: u64,
    payload: OrEmpty<Payload>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Payload {
    node: Option<WireNode>,
    job: Option<WireJob>,
    deleted: bool,
    allocation: Option<WireAllocation>,
    evaluation: Option<WireEvaluation>,
    deployment: Option<WireDeployment>,
    service: Option<WireRegistration>,
}

impl WireEvent {
    fn translate(self, index: u64, changes: &mut Vec<Change>) {
        let (kind, payload) = (self.r#type, self.payload.0);
        if let Some(node) = payload.node {
            let removed = kind == "NodeDeregistration";
            changes.push(if removed { Change::NodeRemoved(node.id) } else { Change::Node(Box::new(node.into())) });
        }
        if let Some(spec) = payload.job.map(Spec::from) {
            let key = spec.job.key.clone();
            if payload.deleted {
                changes.push(Change::JobRemoved(key));
            } else {
                changes.push(Change::Job(Box::new(spec)));
                changes.extend(kind.ends_with("Deregistered").then_some(Change::JobDeregistered(key)));
            }
        }
        if let Some(mut allocation) = payload.allocation.map(Allocation::from) {
            // A plan that leaves an allocation running may have moved it to another job version.
            if kind == "PlanResult" && allocation.desired == DesiredStatus::Run {
                allocation.plan_index = index;
            }
            changes.push(Change::Allocation(Box::new(allocation)));
        }
        if let Some(evaluation) = payload.evaluation.map(Evaluation::from) {
            // On Nomad 1.3 this is the only sign of a purge.
            if evaluation.trigger == "job-deregister" {
                changes.push(Change::JobDeregistered(evaluation.job.clone()));
            }
            changes.push(Change::Evaluation(Box::new(evaluation)));
        }
        changes.extend(payload.deployment.map(|deployment| Change::Deployment(Box::new(deployment.into()))));
        if let Some(entry) = payload.service.map(|entry| Box::new(entry.into())) {
            // Only this one write adds entries. Plans, client updates and node purges can only remove them.
            let added = kind == "ServiceRegistration";
            changes.push(if added { Change::Registered(entry) } else { Change::Deregistered(entry) });
        }
    }
}

fn parse(line: &[u8]) -> Result<Frame> {
    let Ok(WireFrame { index, events }) = serde_json::from_slice(line) else {
        let said = Some(line).filter(|line| !line.contains(&b'{')).map(|line| &line[..line.len().min(100)]);
        let said = said.map_or("a line that cannot be read".into(), String::from_utf8_lossy);
        return Err(Failure::new(FailureKind::Interrupted, format!("the event stream ended with: {said}")));
    };
    let mut changes = Vec::new();
    for event in events.0 {
        event.translate(index, &mut changes);
    }
    Ok(Frame { index, changes })
}

impl EventStream {
    /// Reads for long enough to see whether a proxy keeps the end of the server's replay.
    pub async fn arrives_whole(mut self) -> bool {
        let read = async { while self.next().await.is_ok() {} };
        timeout(Lines::MID_LINE + seconds(1), read).await.is_err()
    }
    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<Frame> {
        match self.first.take() {
            Some(frame) => Ok(frame),
            None => parse(self.lines.next().await?),
        }
    }
}

impl Region {
    /// From `index` on, inclusive, if the server's buffer still holds it; else from the start of that buffer.
    pub async fn subscribe(&self, index: u64) -> Result<EventStream> {
        let request = self.transport.in_site(Request::get("event/stream"), &self.name);
        let request = request.with("namespace", self.watched_namespace()).with("index", index);
        let request = TOPICS.iter().fold(request, |request, topic| request.with("topic", topic));
        // A buffering proxy may hold back the headers as well.
        let request = request.needs("read-job and node:read").within(GREETING * 2);
        let silent =
            |_| Failure::stream_held_back("the event stream is silent, as it is when it is denied or buffered");
        let reply = timeout(GREETING * 3 / 2, self.transport.send(&request)).await.map_err(silent)??;
        let mut lines = Lines::new(reply);
        let first = parse(timeout(GREETING, lines.next()).await.map_err(silent)??)?;
        Ok(EventStream { lines, first: Some(first) })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn changes(kind: &str, payload: &serde_json::Value) -> Vec<Change> {
        let frame = json!({"Index": 7, "Events": [{"Type": kind, "Payload": payload}]});
        parse(frame.to_string().as_bytes()).unwrap().changes
    }

    #[test]
    fn a_service_event_of_any_other_type_is_a_removal() {
        let payload = json!({"Service": {"ID": "a"}});
        assert!(matches!(changes("ServiceRegistration", &payload)[..], [Change::Registered(_)]));
        for kind in ["ServiceDeregistration", "PlanResult", "AllocationUpdated"] {
            assert!(matches!(changes(kind, &payload)[..], [Change::Deregistered(_)]), "{kind}");
        }
    }

    #[test]
    fn a_purge_is_told_from_a_stop_only_where_nomad_says_so() {
        let purged = changes("JobDeregistered", &json!({"Job": {"ID": "a"}, "Deleted": true}));
        assert!(matches!(purged[..], [Change::JobRemoved(_)]));
        let either = changes("JobDeregistered", &json!({"Job": {"ID": "a"}}));
        assert!(matches!(either[..], [Change::Job(_), Change::JobDeregistered(_)]));
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_frame_panics_or_lets_an_escape_through(
            kind in "Node|Job|Allocation|Service|Deployment|Evaluation",
            field in "ID|Name|HTTPAddr|Port|SubmitTime|ModifyTime|Version|Events|TaskStates|TaskGroups|Tags",
            value in r#"null|-?[0-9]{1,20}|"(\\u001b|:|\[|é){0,4}"|\[null\]|\{"a":null\}|\[\{"ShutdownDelay":-1,"Tasks":\[\{\}\]\}\]"#,
        ) {
            let line = format!(r#"{{"Index":1,"Events":[{{"Payload":{{"{kind}":{{"{field}":{value}}}}}}}]}}"#);
            let shown = parse(line.as_bytes()).map_or_else(|failure| failure.to_string(), |frame| format!("{:?}", frame.changes));
            proptest::prop_assert!(!shown.contains("u{1b}"), "{}", shown);
        }
    }

    #[test]
    fn unknown_payloads_are_skipped_and_plain_text_ends_the_stream() {
        assert!(changes("Novelty", &json!({"Novelty": {}})).is_empty());
        let failure = parse(b"subscription closed by server").err().unwrap();
        assert!(failure.message.ends_with("subscription closed by server"));
        assert!(!parse(br#"{"Env": {"PASSWORD": "hunter2"#).err().unwrap().message.contains("hunter2"));
    }
}
