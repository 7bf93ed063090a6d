//! An action that advice names, with the object that it is for. That is often not the subject of the finding.

use crate::cluster::{Key, SiteId, Text, UNNAMED_CLUSTER, quoted};

#[derive(Clone, Debug, PartialEq)]
pub struct Repair {
    pub site: SiteId,
    pub action: RepairAction,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RepairAction {
    Revert {
        job: Key,
        version: u64,
        with_old_counts: bool,
    },
    Start(Key),
    /// By the node's id.
    Drain(Text),
}

impl Repair {
    /// To paste.
    pub fn command(&self) -> String {
        let (words, namespace, name, version) = match &self.action {
            RepairAction::Revert { job, version, with_old_counts } => {
                let words = if *with_old_counts { "revert --old-counts" } else { "revert" };
                (words, Some(&job.namespace), &job.name, Some(version))
            }
            RepairAction::Start(job) => ("start", Some(&job.namespace), &job.name, None),
            RepairAction::Drain(node) => ("drain", None, node, None),
        };
        let SiteId { cluster, name: region, .. } = &self.site;
        let mut parts = vec![format!("nomadscope act {words}")];
        parts.extend((*cluster != UNNAMED_CLUSTER).then(|| format!("--cluster={}", quoted(cluster))));
        parts.push(format!("--region={}", quoted(region)));
        parts.extend(namespace.map(|namespace| format!("--namespace={}", quoted(namespace))));
        parts.extend(name.starts_with('-').then(|| "--".to_owned()));
        parts.push(quoted(name).into_owned());
        parts.extend(version.map(u64::to_string));
        parts.join(" ")
    }
}
