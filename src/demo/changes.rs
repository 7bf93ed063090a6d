//! The changes that Nomad would make to a region, each with its events.

use super::json;
use crate::demo::prelude::*;

impl Region {
    pub fn uuid(&mut self) -> String {
        let digits = format!("{:032x}", self.random.u128(..));
        [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &digits[part]).join("-")
    }

    /// Commits one Raft write, with the events that it causes.
    pub fn publish(&mut self, kind: &str, topic: &str, payload: &Value) {
        self.index += 1;
        let event = json!({"Topic": topic, "Type": kind, "Index": self.index, "Payload": {topic: payload}});
        // There may be no subscriber.
        let _ = self.stream.send(json!({"Index": self.index, "Events": [event]}).to_string());
    }

    pub fn update(&mut self, position: usize, kind: &str, change: impl FnOnce(&mut Allocation)) {
        let Some(allocation) = self.allocations.get_mut(position) else { return };
        let was_registered = allocation.registered;
        change(allocation);
        allocation.index = self.index + 1;
        let allocation = allocation.clone();
        self.publish(kind, "Allocation", &json::allocation(&allocation));
        match (allocation.registered, allocation.job.provider) {
            (registered, _) if registered == was_registered => {}
            (_, "consul") => self.catalog.send_modify(|index| *index += 1),
            (true, _) => self.publish("ServiceRegistration", "Service", &json::registration(&allocation)),
            (false, _) => self.publish("ServiceDeregistration", "Service", &json::registration(&allocation)),
        }
    }

    /// Starts an allocation on the ready node that runs the least, and returns its id.
    pub fn place(&mut self, job: &Job, number: usize, at: i64) -> Option<String> {
        let load = |node: &&Node| {
            let own = || self.allocations.iter().filter(|each| each.node.id == node.id && each.status == "running");
            (own().filter(|each| each.job.id == job.id).count(), own().count())
        };
        let nodes = self.nodes.iter();
        let node = nodes
            .filter(|node| node.status == "ready" && node.eligible && node.silent_since.is_none() && !node.is_disk_full)
            .min_by_key(load)?
            .clone();
        Some(self.place_on(node, job, number, at))
    }

    pub fn place_on(&mut self, node: Node, job: &Job, number: usize, at: i64) -> String {
        let (id, port) = (self.uuid(), self.random.u16(20_000..32_000));
        let events =
            vec![(at, "Received", "Task received by client"), (at + SECOND / 2, "Started", "Task started by client")];
        self.allocations.push(Allocation {
            id: id.clone(),
            job: job.clone(),
            number,
            node,
            port,
            status: "running",
            next: String::new(),
            registered: false,
            stuck_file: None,
            error: None,
            restarts: 0,
            created: at,
            index: 0,
            events,
        });
        self.update(self.allocations.len() - 1, "PlanResult", |allocation| allocation.registered = true);
        id
    }

    /// Ends an allocation with `status`, and places its replacement.
    pub fn replace(&mut self, position: usize, status: &'static str) {
        let Some(old) = self.allocations.get(position).cloned() else { return };
        let next = self.place(&old.job, old.number, now()).unwrap_or_default();
        self.update(position, "PlanResult", |old| {
            (old.status, old.next, old.registered) = (status, next, false);
            old.events.push((now(), "Killing", "Sent interrupt"));
        });
    }

    pub fn restart(&mut self, position: usize, at: i64, registered: bool) {
        self.update(position, "AllocationUpdated", |allocation| {
            allocation.events.push((at, "Restart Signaled", "User requested running tasks to restart"));
            allocation.events.push((at + SECOND / 2, "Started", "Task started by client"));
            (allocation.restarts, allocation.registered) = (allocation.restarts + 1, registered);
        });
    }

    /// The task then waits for its next start, which comes only with the next crash.
    pub fn crash(&mut self, position: usize, error: &'static str) {
        self.update(position, "AllocationUpdated", |allocation| {
            if !allocation.is_wanted() {
                return;
            }
            allocation
                .events
                .extend(allocation.error.map(|_| (now() - SECOND / 2, "Started", "Task started by client")));
            allocation.events.push((now(), "Terminated", "Exit Code: 1"));
            allocation.events.push((now(), "Restarting", "Task restarting after a delay"));
            (allocation.status, allocation.error, allocation.restarts) =
                ("pending", Some(error), allocation.restarts + 1);
        });
    }

    pub fn expire(&mut self, position: usize) {
        self.change_node(position, "Node heartbeat missed", Some("lost"), |node| node.status = "down");
    }

    /// With `ending`, its allocations end with that status and are replaced.
    pub fn change_node(
        &mut self,
        position: usize,
        event: &'static str,
        ending: Option<&'static str>,
        change: impl FnOnce(&mut Node),
    ) {
        let Some(node) = self.nodes.get_mut(position) else { return };
        change(node);
        node.events.push((now(), event));
        let node = node.clone();
        self.publish("NodeStreamEvent", "Node", &json::node(&node));
        let Some(ending) = ending else { return };
        for position in 0..self.allocations.len() {
            if self.allocations[position].node.id == node.id && self.allocations[position].is_wanted() {
                self.replace(position, ending);
            }
        }
    }

    pub fn find(&self, job: &str, number: usize) -> usize {
        self.allocations.iter().position(|each| each.job.id == job && each.number == number).unwrap_or(0)
    }
}
