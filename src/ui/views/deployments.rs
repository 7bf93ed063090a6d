//! `:deployments`

use super::list::{Origin, list_route};
use crate::ui::prelude::*;

pub static ROUTE: Route = list_route::<DeploymentRow>("deployments", &[], "Deployments and their progress");

pub struct DeploymentRow(Arc<Origin>, Arc<Deployment>);

impl Row for DeploymentRow {
    const TITLE: &str = "DEPLOYMENTS";
    const PREVIEW_FROM: u16 = 160;
    const COLUMNS: &[Column<Self>] = &[
        column("ID", 4, |Self(_, each), _| Cell::id(&each.id)),
        column("JOB", 0, |Self(_, each), _| Cell::text(each.job.to_string())),
        column("REGION", 2, |Self(origin, _), _| Cell::text(&origin.label)),
        column("VERSION", 3, |Self(_, each), _| Cell::number(each.job_version)),
        column("STATUS", 0, |Self(_, each), _| Cell::status(&each.status)),
        column("HEALTHY", 0, |Self(_, each), _| crate::ui::widgets::gauges::progress(each)),
        column("DESCRIPTION", 1, |Self(_, each), _| Cell::text(&each.description)),
    ];

    fn collect(view: &View) -> Vec<Self> {
        let mut rows = Origin::rows(view, |site| site.workload.deployments.iter().cloned().collect(), Self);
        rows.sort_by_key(|Self(_, each)| (!each.is_active(), Reverse(each.create_index)));
        rows
    }

    fn target(&self) -> Target {
        Target::new(&self.0.id, ObjectRef::Deployment(self.1.id.clone()))
    }

    fn namespace(&self) -> Option<&Text> {
        Some(&self.1.job.namespace)
    }
}
