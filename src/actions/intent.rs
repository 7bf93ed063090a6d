//! What the user wants done, before anything is read.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::ops::{allocation, deployment, job, node, raft, registration};
use super::permission::Permission;
use super::{ActionRunner, Result, snapshot};
use crate::actions::planned_step::PlannedStep;
use crate::model::{Finding, Key, SiteId, Text};

#[derive(Clone, Debug)]
pub struct Intent {
    pub site: SiteId,
    pub action: Action,
    /// It is refused once this no longer holds, and has worked only once this has cleared.
    pub repairs: Option<Arc<Finding>>,
    /// Set when it is planned. The next step then waits until this one's allocation is healthy.
    pub(super) is_one_of_several: bool,
}

/// Allocations are named by their job and id, nodes by id, and servers by Raft address.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Reregister(Key, Text),
    Restart {
        job: Key,
        allocation: Text,
        task: Option<Text>,
    },
    Signal {
        job: Key,
        allocation: Text,
        signal: Text,
    },
    Reschedule(Key, Text),
    Exec {
        job: Key,
        allocation: Text,
        task: Text,
        command: Text,
    },
    /// `node` tells Consul's entries of one id apart.
    Deregister {
        service: Key,
        id: Text,
        node: Option<Text>,
    },
    /// A job of one group needs no group's name.
    Scale {
        job: Key,
        group: Option<Text>,
        count: u64,
    },
    Evaluate(Key),
    Stop(Key),
    Revert(Key, u64),
    Promote(Key),
    FailDeployment(Key),
    Drain(Text, Duration),
    CancelDrain(Text),
    SetEligibility(Text, bool),
    TransferLeadership(Text),
    RemovePeer {
        server: Text,
        backup: PathBuf,
    },
    Save {
        path: PathBuf,
        stale: bool,
    },
    Restore {
        path: PathBuf,
        backup: PathBuf,
        rebuilt: bool,
    },
}

impl Intent {
    pub fn new(site: &SiteId, action: Action) -> Self {
        Self { site: site.clone(), action, repairs: None, is_one_of_several: false }
    }

    pub(super) fn need(&self) -> Permission<'_> {
        use Action as A;
        match &self.action {
            A::Restart { job, .. } | A::Signal { job, .. } | A::Reschedule(job, _) => {
                Permission::Namespace(job, &["alloc-lifecycle"])
            }
            A::Exec { job, .. } => Permission::Namespace(job, &["alloc-exec"]),
            A::Reregister(job, _) | A::Scale { job, .. } => Permission::Namespace(job, &["submit-job", "scale-job"]),
            A::Evaluate(job) => Permission::Namespace(job, &["submit-job", "evaluate-job"]),
            A::Stop(job) => Permission::Namespace(job, &["submit-job", "deregister-job", "purge-job"]),
            A::Revert(job, _) => Permission::Namespace(job, &["submit-job", "revert-job"]),
            A::Promote(job) => Permission::Namespace(job, &["submit-job", "promote-deployment"]),
            A::FailDeployment(job) => Permission::Namespace(job, &["submit-job", "fail-deployment"]),
            A::Deregister { service, .. } => {
                Permission::Namespace(service, &["submit-job", "delete-service-registration"])
            }
            A::Drain(..) | A::CancelDrain(_) | A::SetEligibility(..) => Permission::NodeWrite,
            A::TransferLeadership(_) | A::RemovePeer { .. } | A::Restore { .. } => Permission::Management,
            A::Save { .. } => Permission::SnapshotSave,
        }
    }

    pub(super) async fn draft(&self, runner: &ActionRunner) -> Result<PlannedStep> {
        use Action as A;
        let (o, site) = (runner, &self.site);
        match &self.action {
            A::Reregister(key, id) => registration::reregister(o, site, key, id).await,
            A::Restart { allocation: id, task, .. } => allocation::restart(o, self, id, task.as_ref()).await,
            A::Signal { allocation: id, signal, .. } => allocation::signal(o, self, id, signal).await,
            A::Reschedule(_, id) => allocation::reschedule(o, self, id).await,
            A::Exec { allocation: id, task, command, .. } => allocation::exec(o, site, id, task, command).await,
            A::Deregister { service, id, node: None } => registration::delete(o, site, service, id).await,
            A::Deregister { id, node: Some(node), .. } => registration::deregister(o, site, node, id).await,
            A::Scale { job: key, group, count } => job::scale(o, site, key, group.as_ref(), *count).await,
            A::Evaluate(key) => job::evaluate(o, site, key).await,
            A::Stop(key) => job::stop(o, site, key).await,
            A::Revert(key, version) => job::revert(o, site, key, *version).await,
            A::Promote(key) => deployment::promote(o, site, key).await,
            A::FailDeployment(key) => deployment::fail(o, site, key).await,
            A::Drain(id, deadline) => node::drain(o, site, id, *deadline).await,
            A::CancelDrain(id) => node::cancel_drain(o, site, id).await,
            A::SetEligibility(id, eligible) => node::set_eligibility(o, site, id, *eligible).await,
            A::TransferLeadership(server) => raft::transfer_leadership(o, site, server).await,
            A::RemovePeer { server, backup } => raft::remove_peer(o, site, server, backup).await,
            A::Save { path, stale } => snapshot::plan_save(o, site, path, *stale).await,
            A::Restore { path, backup, rebuilt } => snapshot::plan_restore(o, site, path, backup, *rebuilt).await,
        }
    }
}
