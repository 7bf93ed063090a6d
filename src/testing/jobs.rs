//! More jobs than `shop`, for the tests of causes.

use super::cluster::{START, TestCluster};
#[allow(clippy::wildcard_imports, reason = "it builds nearly every type")]
use crate::cluster::*;

impl TestCluster {
    /// A job that provides the service of its own name, with one allocation on each of `nodes`. Returns the first.
    pub fn add_job(&mut self, name: &str, nodes: &[usize], needs: &[&str]) -> usize {
        let (key, first) = (Key::new("default", name), self.allocations.len());
        let service = DeclaredService { name: name.into(), pattern: name.into(), ..DeclaredService::default() };
        let group = Group {
            name: "app".into(),
            count: nodes.len() as u64,
            services: vec![service],
            dependencies: needs.iter().map(|name| Dependency::Service(Provider::Nomad, (*name).into())).collect(),
            ..Group::default()
        };
        let job = Job { key: key.clone(), submitted: START - seconds(3600), ..self.specs[0].job.clone() };
        self.specs.push(Spec { job, groups: vec![group], ..self.specs[0].clone() });
        for (number, node) in nodes.iter().enumerate() {
            let allocation = self.add_allocation(&key, number, *node);
            (allocation.created, allocation.modified) = (START - seconds(3600), START - seconds(3600));
            let (id, node) = (allocation.id.clone(), allocation.node.clone());
            self.registrations.push(Registration {
                id: workload_service_id(&id, "group-app", name, ""),
                service: key.clone(),
                node,
                allocation: Some(id),
                ..Registration::default()
            });
        }
        first
    }

    fn add_allocation(&mut self, job: &Key, number: usize, node: usize) -> &mut Allocation {
        let task = TaskState { name: "main".into(), state: "running".into(), ..TaskState::default() };
        self.allocations.push_mut(Allocation {
            id: format!("{:08}-1111-0000-0000-000000000000", self.allocations.len()).into(),
            name: format!("{}.app[{number}]", job.name).into(),
            job: job.clone(),
            group: "app".into(),
            job_version: Some(0),
            node: self.nodes[node].id.clone(),
            node_name: self.nodes[node].name.clone(),
            desired: "run".into(),
            status: "running".into(),
            deployment_healthy: Some(true),
            created: self.now,
            modified: self.now,
            tasks: Some([task].into()),
            ..Allocation::default()
        })
    }

    /// Stops the allocation and starts its successor on that node, as a drain does.
    pub fn replace(&mut self, allocation: usize, node: usize) -> &mut Self {
        let (now, old) = (self.now, &mut self.allocations[allocation]);
        (old.desired, old.status, old.modified) = ("stop".into(), "complete".into(), now);
        let old = old.clone();
        let new = self.add_allocation(&old.job, 0, node);
        new.name = old.name;
        let (id, node) = (new.id.clone(), new.node.clone());
        self.task(self.allocations.len() - 1).started = Some(now);
        for entry in self.registrations.iter_mut().filter(|entry| entry.allocation.as_ref() == Some(&old.id)) {
            (entry.id, entry.node) = (entry.id.replace(&*old.id, &id).into(), node.clone());
            entry.allocation = Some(id.clone());
        }
        self
    }

    /// The task exits with this at the end of its stderr, and waits to be started again.
    pub fn fail(&mut self, allocation: usize, stderr: &'static str) -> &mut Self {
        self.crash(allocation, "Exit Code: 1").task(allocation).state = "pending".into();
        self.logs.insert(allocation, stderr);
        self
    }

    /// Makes `shop` a parent that is launched each minute, with no allocation of its own.
    pub fn make_periodic(&mut self, prohibit_overlap: bool) {
        let spec = &mut self.specs[0];
        (spec.job.kind, spec.job.is_parent) = ("batch".into(), true);
        spec.schedule =
            Some(Schedule { crons: vec!["* * * * *".into()], enabled: true, prohibit_overlap, ..Schedule::default() });
        spec.groups[0].services.clear();
        self.allocations.clear();
        self.registrations.clear();
    }

    /// A run of `shop` whose allocation has this status. `kind` is `periodic` or `dispatch`.
    pub fn launch(&mut self, kind: &str, status: &str) -> &mut Self {
        let key = Key::new("default", format!("shop/{kind}-{}", self.now.millis() / 1000));
        let (parent, create_index) = (Some("shop".into()), self.next_index());
        let state = if status == "running" { "running" } else { "dead" }.into();
        let job = Job {
            key: key.clone(),
            is_parent: false,
            parent,
            status: state,
            create_index,
            ..self.specs[0].job.clone()
        };
        self.specs.push(Spec { job, schedule: None, ..self.specs[0].clone() });
        self.add_allocation(&key, 0, 0).status = status.into();
        if status == "failed" {
            let last = self.allocations.len() - 1;
            self.task_events(last, &["Started", "Terminated: Exit Code: 3", "Not Restarting"]).task(last).failed = true;
            self.logs.insert(last, "fatal: no such bucket");
        }
        self
    }
}
